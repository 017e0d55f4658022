//! The text commands, against what llc itself prints.

use std::process::Command;

use crate::support::samples::{BYTE_LOOP, BYTE_LOOP_TEXT, CALLS};
use crate::support::{
    EMBEDDED, TempDir, gfxstep, instructions, list_llvms, list_modules, program, require_llc, run,
    run_llc, skip_test,
};

#[apply(test!)]
fn both_engines_emit_what_llc_emits() {
    for (_, llc) in list_llvms() {
        let expected = run_llc(&llc, &[BYTE_LOOP, "-mcpu=gfx90a"]).stdout;
        assert_eq!(
            gfxstep(&["emit", BYTE_LOOP, "--asm", "--llvm", &llc]).expect_status(0).stdout,
            expected
        );

        if llc == EMBEDDED {
            continue;
        }
        let real_path = std::fs::canonicalize(&llc).unwrap();
        let linked = run(Command::new("ldd").arg(real_path)).stdout;
        if let Some(library) = linked.split_whitespace().find(|word| word.contains("/libLLVM")) {
            assert_eq!(
                gfxstep(&["emit", BYTE_LOOP, "--asm", "--llvm", library]).expect_status(0).stdout,
                expected
            );
        }
    }
}

#[apply(test!)]
fn with_no_llc_on_the_path_every_example_is_stepped_and_none_differs() {
    for example in list_modules("examples") {
        let checked =
            run(program().env("PATH", "").args(["check", &example, "--json"])).expect_status(0);
        let verdicts = checked.field("verdict");
        let expected = if example.to_lowercase().ends_with(".mir") {
            ["match", "unchecked"]
        } else {
            ["match"; 2]
        };
        assert!(
            !verdicts.is_empty()
                && verdicts.iter().all(|verdict| expected.contains(&verdict.as_str())),
            "{example}: {verdicts:?}"
        );
    }
}

#[apply(test!)]
fn the_timeline_has_each_pass_that_llc_dumps_in_llcs_order() {
    for (_, llc) in list_llvms() {
        let dumps = run_llc(&llc, &[BYTE_LOOP, "-mcpu=gfx90a", "-print-after-all"]).stderr;
        // A call-graph pass also prints for the graph's root, and a region pass once for each region.
        let dumps =
            dumps.split("*** IR Dump After ").filter(|dump| !dump.contains("Printing <null>"));
        let mut expected: Vec<&str> = dumps
            .filter_map(|dump| Some(dump.split_once(") ***")?.0.rsplit_once('(')?.1))
            .collect();
        expected.dedup();
        assert!(expected.len() > 100, "{expected:?}");

        let listed = gfxstep(&["passes", BYTE_LOOP, "--all", "--json", "--llvm", &llc])
            .expect_status(0)
            .field("pass");
        let names = listed.iter().map(|id| id.split(',').next().unwrap());
        assert_eq!(names.filter(|name| expected.contains(name)).collect::<Vec<_>>(), expected);
        assert!(listed.contains(&"si-fold-operands,1".to_owned()));
    }
}

#[apply(test!)]
fn an_llc_without_a_library_gives_the_same_timeline() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let wrapper = directory.script("llc", &format!("exec '{llc}' \"$@\""));
    let timeline = |llvm: &str| {
        gfxstep(&["passes", CALLS, "--all", "--json", "--llvm", llvm]).expect_status(0).stdout
    };
    assert_eq!(timeline(&wrapper), timeline(&llc));
}

#[apply(test!)]
fn a_function_is_found_whatever_its_name() {
    let all = gfxstep(&["passes", CALLS, "--json", "--llvm", "embedded"]).expect_status(0).json();
    for name in ["größe, in bytes", "two words", "__unnamed_1", "clear\x1b[2J\u{9b}"] {
        let alone = gfxstep(&["passes", CALLS, "--json", "--llvm", "embedded", "--function", name])
            .expect_status(0)
            .json();
        assert!(alone.iter().any(|row| row["pass"] == "amdgpu-isel"), "{name}");
        assert_eq!(
            alone,
            all.iter().filter(|row| row["function"] == name).cloned().collect::<Vec<_>>()
        );
        let assembly = gfxstep(&["emit", CALLS, "--asm", "--llvm", "embedded", "--function", name])
            .expect_status(0);
        assert_eq!(assembly.stdout.matches("; NumVgprs").count(), 1);
    }
}

#[apply(test!)]
fn the_target_comes_from_the_flags_the_file_or_its_run_line() {
    let directory = TempDir::new();
    let plain = "define void @f() {\n  ret void\n}\n";
    let with_run_line = format!(
        "; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 < %s; touch {}\n{plain}",
        directory.path("ran")
    );
    let with_attribute = plain.replace("@f()", "@f() \"target-cpu\"=\"gfx908\"");
    for (text, flags, cpu) in [
        (plain, &[][..], "gfx900"),
        (&with_run_line, &[], "gfx1030"),
        (&with_attribute, &[], "gfx908"),
        (&with_attribute, &["-mcpu=gfx1100"], "gfx1100"),
        (&with_attribute, &["--", "-mcpu", "gfx942"], "gfx942"),
    ] {
        let file = directory.write("f.ll", text);
        let emit = |what: &[&str]| {
            run(program().args(["emit", &file, "--llvm", "embedded"]).args(what).args(flags))
                .expect_status(0)
                .stdout
        };
        assert!(emit(&["--asm"]).contains(&format!("-{cpu}\"")), "{cpu}");
        assert!(emit(&["--pass", "sink"]).contains(&format!("\"target-cpu\"=\"{cpu}\"")), "{cpu}");
    }
    assert!(!std::path::Path::new(&directory.path("ran")).exists());
}

#[apply(test!)]
fn a_run_line_of_one_pass_isolates_it() {
    let directory = TempDir::new();
    let file = directory
        .write("test.ll", format!("; RUN: opt -S -passes=structurizecfg %s\n{BYTE_LOOP_TEXT}"));
    let passes = |flags: &[&str]| {
        run(program().args(["passes", &file, "--all", "--json", "--llvm", "embedded"]).args(flags))
            .field("pass")
    };
    assert_eq!(passes(&[]), ["structurizecfg"]);
    assert_eq!(passes(&["--pass", "lro"]), ["amdgpu-late-codegenprepare"]);
    assert!(passes(&["--mode", "pipeline"]).len() > 100);
}

#[apply(test!)]
fn what_emit_prints_llc_reads_back() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    // gfx1030 is wave32, where llc does not accept all the MIR that it prints.
    for (pass, id, name) in [
        ("lro", "amdgpu-late-codegenprepare", "a.ll"),
        ("lcssa,1", "lcssa", "b.ll"),
        ("fold,1", "si-fold-operands,1", "c.mir"),
    ] {
        let module =
            gfxstep(&["emit", BYTE_LOOP, "--pass", pass, "--mcpu", "gfx1030", "--llvm", &llc])
                .expect_status(0)
                .stdout;
        let resumed = run_llc(
            &llc,
            &[
                &directory.write(name, module),
                "-mtriple=amdgcn-amd-amdhsa",
                "-mcpu=gfx1030",
                &format!("-start-after={id}"),
            ],
        );
        assert!(instructions(&resumed.expect_status(0).stdout).contains(&"s_endpgm"));
    }
}

#[apply(test!)]
fn emit_reaches_a_pass_at_which_llvm_cannot_stop() {
    let emit = |flags: &[&str]| {
        run(program()
            .args(["emit", BYTE_LOOP, "--pass", "lcssa", "--llvm", "embedded"])
            .args(flags))
        .expect_status(0)
        .stdout
    };
    assert!(emit(&[]).contains("%mixed.lcssa = phi") && !emit(&["--before"]).contains(".lcssa"));
}

/// LiveRegOptimizer names the twins of nameless PHIs in the order of their addresses.
#[apply(test!)]
fn names_are_the_same_from_run_to_run() {
    if !Command::new("setarch").args(["-R", "true"]).status().is_ok_and(|status| status.success()) {
        skip_test("a system that lets a process fix its addresses");
    }
    let phi =
        |n: usize| format!("  %{n} = phi <4 x i8> [ %0, %entry ], [ %{}, %loop ]\n", n % 40 + 1);
    let ring: String = (1..=40).map(phi).collect();
    let text = format!(
        "define void @ring(ptr addrspace(1) %data, i1 %again) {{
entry:\n  %0 = load <4 x i8>, ptr addrspace(1) %data\n  br label %loop
loop:\n{ring}  br i1 %again, label %loop, label %done
done:\n  store <4 x i8> %1, ptr addrspace(1) %data\n  ret void\n}}\n"
    );
    let directory = TempDir::new();
    let file = directory.write("ring.ll", text);
    let emit = |()| {
        gfxstep(&["emit", &file, "--before", "--pass", "structurize", "--llvm", "embedded"]).stdout
    };
    let [first, others @ ..] = [(); 4].map(emit);
    assert!(first.contains("%.tc") && others.iter().all(|other| *other == first));
}

#[apply(test!)]
fn a_pass_with_no_stepper_plays_its_edits_and_what_llvm_printed() {
    let flags = [
        "--pass",
        "prologepilog",
        "--json",
        "--llvm",
        "embedded",
        "--",
        "-pass-remarks-analysis=prolog-epilog",
    ];
    let steps = run(program().args(["trace", CALLS]).args(flags)).expect_status(0).json();
    assert!(steps.iter().all(|step| step["observed"] == true && step["verdict"] == "observed"));
    assert!(
        steps.iter().any(|step| step["text"].as_str().unwrap().contains("stack bytes in function"))
    );
    assert!(steps.iter().any(|step| step["edits"][0]["op"] == "add"));
}

#[apply(test!)]
fn options_for_llvm_reach_it_or_are_refused() {
    let passes = |flag: &str| {
        gfxstep(&["passes", BYTE_LOOP, "--all", "--json", "--llvm", "embedded", "--", flag])
    };
    let has_second_fold = |flag| {
        passes(flag).expect_status(0).field("pass").contains(&"si-fold-operands,1".to_owned())
    };
    assert!(
        has_second_fold("-O3")
            && !has_second_fold("-O1")
            && !has_second_fold("-amdgpu-sdwa-peephole=false")
    );
    for flag in ["-no-such-option", "-amdgpu-sdwa-peephole=maybe", "-enable-new-pm"] {
        let name = flag[1..].split('=').next().unwrap();
        assert!(passes(flag).expect_status(2).stderr.contains(name), "{flag}");
    }
}

#[apply(test!)]
fn rules_have_the_defaults_of_the_engine() {
    for (release, llc) in list_llvms() {
        let rules = gfxstep(&["rules", "--json", "--llvm", &llc]).expect_status(0).json();
        let visited = rules.iter().find(|rule| rule["name"] == "lro.visited").unwrap();
        assert_eq!(visited["default"], if release < 21 { "shared" } else { "per-root" });
    }
}

#[apply(test!)]
fn the_manual_page_and_completions_name_the_commands() {
    for command in [&["man"][..], &["completions", "zsh"]] {
        let text = gfxstep(command).expect_status(0).stdout;
        assert!(["passes", "blame", "mcpu"].iter().all(|word| text.contains(word)), "{command:?}");
    }
}

#[apply(test!)]
fn a_watched_command_runs_again_after_a_save() {
    use std::io::BufRead;
    let directory = TempDir::new();
    let file = directory.write("k.ll", BYTE_LOOP_TEXT);
    let mut command = program();
    command
        .args(["check", &file, "--watch", "--pass", "lro", "--llvm", "embedded"])
        .stdout(std::process::Stdio::piped());
    let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    let mut lines =
        std::io::BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("@blend_rows")));
    std::fs::rename(directory.write("new", BYTE_LOOP_TEXT.replace("blend_rows", "renamed")), &file)
        .unwrap();
    assert!(lines.any(|line| line.contains("@renamed")));
    child.kill().unwrap();
    child.wait().unwrap();
}
