//! The timeline misses no pass, and no change to attributes or globals.

use serde_json::Value;

use crate::support::samples::{BYTE_LOOP, WAIT_COUNTS};
use crate::support::{TempDir, gfxstep, list_llvms, run_llc};

const SURROUNDINGS: &str = "src/tests/fixtures/pipeline/surroundings.ll";

fn changes(function: &str, pass: &str, options: &[&str]) -> Vec<String> {
    let arguments = ["trace", SURROUNDINGS, "--json", "--pass", pass];
    let steps = gfxstep(&[&arguments, options].concat()).expect_status(0).json();
    let own = steps.iter().filter(|step| step["function"] == function);
    let edits = own.flat_map(|step| step["edits"].as_array().cloned().unwrap_or_default());
    let text = |field: &Value| field.as_str().unwrap().to_owned();
    edits.map(|edit| format!("{} {}", text(&edit["op"]), text(&edit["line"]))).collect()
}

#[apply(test!)]
fn every_pass_that_llc_runs_is_listed_in_its_order() {
    for (_, llc) in list_llvms() {
        for option in ["-O2", "-O0", "-global-isel"] {
            let listed =
                gfxstep(&["passes", WAIT_COUNTS, "--all", "--json", "--llvm", &llc, "--", option]);
            let log = run_llc(&llc, &[WAIT_COUNTS, option, "-debug-pass=Executions"]).stderr;
            let mut executed: Vec<&str> = log
                .lines()
                .filter_map(|line| {
                    Some(line.split_once("Executing Pass '")?.1.split_once("' on ")?.0)
                })
                .filter(|title| !title.ends_with("Pass Manager"))
                .collect();
            // At -O0 only a module pass of LLVM 23 asks for this, outside the pipeline.
            executed.retain(|title| option != "-O0" || *title != "Scalar Evolution Analysis");
            let listed = listed.expect_status(0);
            let mut titles = listed.field("title");
            // A pass on a loop, a region or a part of the call graph runs once for each.
            titles.dedup();
            executed.dedup();
            let mut rest = executed.iter();
            let stray = titles.iter().find(|title| !rest.any(|output| output == title));
            let missing =
                executed.iter().find(|output| !titles.iter().any(|title| title == *output));
            assert_eq!((stray, missing), (None, None), "{llc} {option}");

            let arguments = log.lines().next().unwrap().split(" -").skip(1).collect::<Vec<_>>();
            let names =
                listed.field("pass").into_iter().map(|id| id.split(',').next().unwrap().to_owned());
            let names: Vec<String> = names.filter(|name| arguments.contains(&&**name)).collect();
            assert!(names.len() > 50, "{llc} {option}: {names:?}");
            assert_eq!(names, arguments[arguments.len() - names.len()..], "{llc} {option}");
        }
    }
}

#[apply(test!)]
fn a_pass_that_changes_only_attributes_is_a_change() {
    for (_, llc) in list_llvms() {
        for only in [&[][..], &["--function", "stream"]] {
            let options = [&["--llvm", &llc], only].concat();
            assert_eq!(
                changes("stream", "amdgpu-perf-hint", &options),
                [
                    r#"add attribute "amdgpu-memory-bound"="true""#,
                    r#"add attribute "amdgpu-wave-limiter"="true""#
                ],
                "{options:?}"
            );
        }
    }
}

#[apply(test!)]
fn a_changed_global_shows_in_the_functions_that_it_concerns() {
    let pass = "amdgpu-lower-module-lds";
    for only in [&[][..], &["--function", "tiled"]] {
        let tiled = changes("tiled", pass, only);
        for start in ["remove @tile =", "add @llvm.amdgcn.kernel.tiled.lds ="] {
            assert!(tiled.iter().any(|change| change.starts_with(start)), "{start}: {tiled:#?}");
        }
    }
    for only in [&[][..], &["--function", "stream"]] {
        assert_eq!(changes("stream", pass, only), [""; 0]);
    }
    let isolated = changes("tiled", pass, &["--mode", "isolated"]);
    assert!(isolated.iter().any(|change| change.starts_with("remove @tile =")), "{isolated:#?}");
}

#[apply(test!)]
fn a_change_by_a_pass_with_no_name_is_its_own() {
    let file = TempDir::new();
    let module = "declare void @log(i32, ...)
define void @f() {\n  call void (i32, ...) @log(i32 1, i32 2)\n  ret void\n}\n";
    let changed = gfxstep(&["passes", &file.write("variadic.ll", module), "--json"]);
    assert_eq!(changed.expect_status(0).field("title")[0], "Expand variadic functions");
}

#[apply(test!)]
fn the_module_can_be_emitted_at_an_analysis() {
    let emit = |pass, side: &[&str]| {
        gfxstep(&[&["emit", BYTE_LOOP, "--pass", pass], side].concat()).expect_status(0).stdout
    };
    assert_eq!(emit("regions", &[]), emit("structurizecfg", &["--before"]));
}
