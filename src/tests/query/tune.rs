//! Attributes as a what-if, the search for trade-offs, and taking them home.

use std::process::Command;

use gfxstep::code::asm;
use gfxstep::steppers::{Judge, STEPPERS};
use serde_json::Value;

use crate::support::samples::{EAGER, MAKERS, ONE_MORE_WAVE};
use crate::support::{TempDir, assert_text_snapshot, gfxstep, require_llc, require_tool, run};

fn cost(assembly: &str, function: &str) -> Value {
    serde_json::to_value(&asm::File::new(assembly).function(function).unwrap().resources).unwrap()
}

fn words(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

#[apply(test!)]
fn an_attribute_is_set_or_removed_on_the_function_that_is_named() {
    let spills = |more: &[&str]| {
        let printed = gfxstep(&[&["emit", MAKERS, "--asm", "--llvm", "embedded"], more].concat());
        printed.expect_status(0).stdout.matches("Spill").count()
    };
    let (plain, nine) = (spills(&[]), spills(&["--attr", "amdgpu-waves-per-eu=9"]));
    assert!(0 < nine && nine < plain);
    assert_eq!(spills(&["--attr", "amdgpu-waves-per-eu=", "--function", "@crowded"]), 0);
    let other = ["--pass", "lro", "--attr", "amdgpu-waves-per-eu=3", "--function", "swap"];
    let module = gfxstep(&[&["emit", MAKERS, "--llvm", "embedded"], &other[..]].concat()).stdout;
    let waves = |function| {
        gfxstep::code::ir::Module::new(&*module)
            .string_attribute(function, "amdgpu-waves-per-eu")
            .map(str::to_owned)
    };
    assert_eq!(
        ["crowded", "swap", "overwritten"].map(waves),
        [Some("10".into()), Some("3".into()), None]
    );
}

#[apply(test!)]
fn an_attribute_that_llvm_would_ignore_or_misread_is_pointed_out() {
    let emit =
        |attribute| gfxstep(&["emit", EAGER, "--asm", "--llvm", "embedded", "--attr", attribute]);
    assert!(emit("amdgpu-sched-strategy=max-ipl").stderr.contains("`max-ilp`"));
    assert!(emit("amdgpu_waves_per_eu=4").stderr.contains("`amdgpu-waves-per-eu`"));
    for malformed in ["amdgpu-waves-per-eu", "=4", "a=\" } nonsense \"b"] {
        assert!(emit(malformed).expect_status(2).stderr.contains("NAME=VALUE"));
    }
}

#[apply(test!)]
fn plain_llc_gives_the_cost_of_each_row_and_none_beats_another() {
    let llc = require_llc(22);
    let ask = ["tune", MAKERS, "--function", "crowded", "--budget", "6", "--json", "--llvm", &llc];
    let rows = gfxstep(&ask).expect_status(0).json();
    assert_ne!(rows[0]["cost"]["spills"], 0);
    assert_text_snapshot("baseline", rows[0]["text"].as_str().unwrap());
    assert!(rows.iter().any(|row| row["cost"]["spills"] == 0));
    let (directory, text) = (TempDir::new(), include_str!("../fixtures/causes/makers.ll"));
    for row in &rows {
        let waves = row["attributes"]["amdgpu-waves-per-eu"].as_str().unwrap_or("10");
        let file =
            directory.write("row.ll", text.replace("-eu\"=\"10\"", &format!("-eu\"=\"{waves}\"")));
        let plain = run(Command::new(&llc).args(words(&row["llc_args"])).args([&file, "-o", "-"]));
        assert_eq!(cost(&plain.stdout, "crowded"), row["cost"], "{row}");
    }
    let score = |row: &Value| {
        let figure = |name| row["cost"][name].as_i64().unwrap();
        [-figure("occupancy"), figure("vgprs"), figure("scratch_bytes"), figure("instructions")]
    };
    for (row, other) in rows[1..].iter().flat_map(|row| rows.iter().map(move |other| (row, other)))
    {
        assert!(
            row == other || score(row).iter().zip(score(other)).any(|(left, right)| *left < right)
        );
    }
}

#[apply(test!)]
fn what_takes_a_changed_llvm_is_ranked_apart_and_names_the_function() {
    let llc = require_llc(21);
    let ask = ["tune", "examples/same-block-user.ll", "--budget", "24", "--json", "--llvm", &llc];
    let rows = gfxstep(&ask).expect_status(0).json();
    let first = rows.iter().position(|row| !row["upstream"].is_null()).unwrap();
    let (remedy, patch) = (&rows[first - 1], &rows[first]);
    assert!(first > 1 && patch["cost"]["vgprs"].as_u64() < remedy["cost"]["vgprs"].as_u64());
    assert!(patch["source"].as_str().unwrap().contains("LiveRegOptimizer::"), "{patch}");
    let rules = words(&patch["rules"]).into_iter().flat_map(|rule| ["--rule", rule]);
    let flips = words(&patch["flips"]).into_iter().flat_map(|flip| ["--flip", flip]);
    let attributes = patch["attributes"].as_object().unwrap().iter();
    let attributes: Vec<_> = attributes
        .map(|(name, value)| format!("--attr={name}={}", value.as_str().unwrap()))
        .collect();
    let again = ["emit", "examples/same-block-user.ll", "--asm", "--llvm", &llc]
        .into_iter()
        .chain(rules)
        .chain(flips);
    let again = again
        .chain(attributes.iter().map(String::as_str))
        .chain(["--"])
        .chain(words(&patch["llc_args"]));
    assert_eq!(cost(&gfxstep(&again.collect::<Vec<_>>()).stdout, "unmask"), patch["cost"]);
}

#[apply(test!)]
fn a_candidate_that_crashes_llvm_is_listed_as_such() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let fragile = directory.script(
        "llc",
        &format!("case \"$*\" in *disable-lsr*) kill -SEGV $$;; esac\nexec {llc} \"$@\""),
    );
    let printed =
        gfxstep(&["tune", EAGER, "--budget", "5", "--json", "--llvm", &fragile]).expect_status(0);
    let rows = printed.json();
    let failure = rows.iter().find(|row| row["failure"].is_string()).unwrap();
    assert!(failure["cost"].is_null() && words(&failure["llc_args"]).contains(&"-disable-lsr"));
    assert_text_snapshot("rows-with-a-crash", printed.field("text").join("\n"));
    assert_text_snapshot("exhausted-budget", printed.stderr);
}

/// Writes the first remedy on the kernel, and gives it to clang, and holds both against its cost.
fn assert_exported_fix_has_its_cost(
    extension: &str,
    source: impl Fn(&str) -> String,
    target: &str,
) {
    let clang = require_tool("clang", 22);
    let directory = TempDir::new();
    let file = directory.write(&format!("crowded.{extension}"), source(""));
    let ask =
        ["tune", &file, "--function", "crowded", "--mcpu", "gfx900", "--budget", "1", "--json"];
    let rows = gfxstep(&[&ask[..], &["--clang", &clang]].concat()).expect_status(0).json();
    assert!(rows[1]["cost"]["occupancy"].as_u64() > rows[0]["cost"]["occupancy"].as_u64());
    let attribute = words(&rows[1]["source_attributes"])[0];
    let written = directory.write(&format!("written.{extension}"), source(attribute));
    for (file, arguments) in [(&written, Vec::new()), (&file, words(&rows[1]["clang_args"]))] {
        let options = target.split(' ').chain(["-nogpulib", "-O3", "-S", "-o", "-", file]);
        let built = run(Command::new(&clang).args(options).args(arguments)).expect_status(0);
        assert_eq!(cost(&built.stdout, "crowded"), rows[1]["cost"]);
    }
}

const CROWDED: &str =
    "{ p += __builtin_amdgcn_workitem_id_x(); int16 a = *p, b = *p; *p = b; *p = a; }";

#[apply(test!)]
fn for_opencl_the_cost_is_that_of_the_attribute_as_it_is_written() {
    let source = |attribute: &str| {
        format!("{attribute} kernel void crowded(volatile global int16 *p) {CROWDED}")
    };
    assert_exported_fix_has_its_cost("cl", source, "-target amdgcn-amd-amdhsa -mcpu=gfx900");
}

#[apply(test!)]
fn for_hip_the_cost_is_that_of_the_attribute_as_it_is_written() {
    let source = |attribute: &str| {
        format!(
            "typedef int int16 __attribute__((ext_vector_type(16)));
             extern \"C\" __attribute__((global)) {attribute} void crowded(volatile int16 *p) {CROWDED}"
        )
    };
    assert_exported_fix_has_its_cost(
        "hip",
        source,
        "--offload-arch=gfx900 --offload-device-only -nogpuinc",
    );
}

#[apply(test!)]
fn remedies_that_add_scratch_come_last() {
    let llc = require_llc(22);
    let ask = ["tune", ONE_MORE_WAVE, "--budget", "12", "--json", "--llvm", &llc];
    let rows = gfxstep(&ask).expect_status(0).json();
    let remedies = rows[1..].iter().filter(|row| row["upstream"].is_null());
    let spills: Vec<bool> = remedies.map(|row| row["cost"]["scratch_bytes"] != 0).collect();
    assert!(spills.is_sorted() && spills.contains(&true) && spills.contains(&false), "{spills:?}");
}

#[apply(test!)]
fn every_rule_that_tune_tries_has_its_upstream_function() {
    let editors = STEPPERS.iter().filter(|stepper| matches!(stepper.judge(), Judge::Code(_)));
    for rule in editors.flat_map(|stepper| stepper.rules()) {
        assert!(rule.upstream_function().is_some(), "{}", rule.name);
    }
}
