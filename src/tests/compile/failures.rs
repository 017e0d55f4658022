//! When LLVM crashes, hangs or leaves invalid code, the pass to blame is named.

use std::fmt::Write;
use std::process::Stdio;

use crate::support::samples::pad_module;
use crate::support::{
    TempDir, find_llc, gfxstep, phrases, program, require_llc, run, signal, wait_until,
};

const FIXTURES: &str = "src/tests/fixtures/failures";

/// The culprit and the message, having checked that the timeline ends at the one.
fn failure(arguments: &[&str]) -> (String, String) {
    let output =
        run(program().args(["passes", "--all", "--json"]).args(arguments)).expect_status(1);
    let last = output.json().pop().unwrap();
    assert_eq!(last["culprit"], true, "{}", output.stderr);
    let culprit = last["pass"].as_str().unwrap().to_owned();
    assert!(output.stderr.contains(culprit.split(',').next().unwrap()), "{}", output.stderr);
    (culprit, output.stderr)
}

/// Wide divisions, which LLVM expands into minutes of work.
fn format_slow_module() -> String {
    let mut text = "define <32 x i128> @slow(<32 x i128> %v0, <32 x i128> %by) {\n".to_owned();
    for step in 0..40 {
        writeln!(text, "  %v{} = udiv <32 x i128> %v{step}, %by", step + 1).unwrap();
    }
    text + "  ret <32 x i128> %v40\n}\n"
}

#[apply(test!)]
fn the_pass_that_failed_is_named_on_both_engines() {
    for llvm in find_llc(22).iter().map(String::as_str).chain(["embedded"]) {
        for (file, pass, words) in [
            ("odd-lanes.ll", "amdgpu-late-codegenprepare", phrases::INVALID_IR),
            ("cannot-select.ll", "amdgpu-isel", "sdot4"),
        ] {
            // LLVM 23 leaves odd lanes alone.
            if (file, llvm) == ("odd-lanes.ll", "embedded") {
                continue;
            }
            let file = format!("{FIXTURES}/{file}");
            let (culprit, message) = failure(&[&file, "--llvm", llvm]);
            assert!(culprit == pass && message.contains(words), "{culprit}: {message}");
            assert!(
                gfxstep(&["emit", &file, "--asm", "--llvm", llvm])
                    .expect_status(1)
                    .stderr
                    .contains(pass)
            );
        }
    }
}

#[apply(test!)]
fn the_passes_before_a_crash_still_step() {
    let checked = gfxstep(&[
        "check",
        &format!("{FIXTURES}/cannot-select.ll"),
        "--json",
        "--llvm",
        "embedded",
    ])
    .expect_status(1);
    let rows: Vec<_> = checked.field("pass").into_iter().zip(checked.field("verdict")).collect();
    let verdict = |pass: &str| &*rows.iter().find(|(id, _)| id == pass).unwrap().1;
    let passes = ["structurizecfg", "amdgpu-isel", "si-fold-operands"];
    assert_eq!(passes.map(verdict), ["match", "llvm-failed", "llvm-failed"]);
}

#[apply(test!)]
fn an_error_that_llvm_only_reports_is_a_failure_too() {
    let output = gfxstep(&["passes", &format!("{FIXTURES}/too-much-lds.ll"), "--llvm", "embedded"])
        .expect_status(1);
    assert!(
        output.stderr.contains("local memory") && output.stdout.contains("amdgpu-isel"),
        "{}",
        output.stderr
    );
}

#[apply(test!)]
fn the_pass_that_left_invalid_mir_is_named() {
    let llc = require_llc(19);
    let file = format!("{FIXTURES}/either-bank.mir");
    for flags in [&[][..], &["--mode", "pipeline", "--", "-verify-machineinstrs"]] {
        let (culprit, message) = failure(&[&[&file, "--llvm", &llc], flags].concat());
        assert!(
            culprit == "si-fold-operands" && message.contains(phrases::INVALID_MIR),
            "{culprit}: {message}"
        );
    }
}

#[apply(test!)]
fn code_that_a_what_if_breaks_is_attributed_to_it() {
    let llc = require_llc(22);
    let file = "examples/constant-bus.ll";
    let steps = gfxstep(&["trace", file, "--pass", "fold", "--json", "--llvm", &llc]).json();
    let refusal = steps.iter().find(|step| step["decision"]["refusal"] == "CONSTANT_BUS").unwrap();
    let what_if = [file, "--llvm", &llc, "--flip", refusal["decision"]["id"].as_str().unwrap()];
    let (culprit, message) = failure(&what_if);
    let emitted = run(program().args(["emit", "--asm"]).args(what_if)).expect_status(1);
    assert_eq!(culprit, "si-fold-operands");
    for message in [message, emitted.stderr] {
        assert!(
            message.contains(phrases::CAUSED_BY_WHAT_IF) && message.contains("constant bus"),
            "{message}"
        );
    }
}

#[apply(test!)]
fn a_run_that_takes_too_long_is_stopped_and_keeps_its_timeline() {
    let directory = TempDir::new();
    let (_, message) = failure(&[
        &directory.write("slow.ll", format_slow_module()),
        "--llvm",
        "embedded",
        "--time-limit",
        "2",
    ]);
    assert!(message.contains(phrases::TIME_LIMIT), "{message}");
}

#[apply(test!)]
#[cfg(target_os = "linux")]
fn llvm_does_not_outlive_the_program() {
    let directory = TempDir::new();
    let file = directory.write("slow.ll", format_slow_module());
    for name in ["-TERM", "-KILL"] {
        let mut gfxstep = program()
            .args(["emit", &file, "--asm", "--llvm", "embedded"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let process = |id: &str, file: &str| {
            std::fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default()
        };
        let parent = gfxstep.id().to_string();
        let is_compiling = |id: &&str| {
            process(id, "cmdline").contains("\"options\":[]")
                && process(id, "cmdline").contains("Compile")
        };
        let mut child = None;
        wait_until("a compile", || {
            let threads = std::fs::read_dir(format!("/proc/{parent}/task")).unwrap().flatten();
            let children = threads.map(|thread| {
                process(&parent, &format!("task/{}/children", thread.file_name().display()))
            });
            child = children
                .collect::<String>()
                .split_whitespace()
                .find(is_compiling)
                .map(str::to_owned);
            child.is_some()
        });
        signal(name, &parent);
        gfxstep.wait().unwrap();
        let child = child.unwrap();
        wait_until("its end", || process(&child, "cmdline").is_empty());
    }
}

#[apply(test!)]
fn check_gives_a_slow_module_the_rows_and_the_failure_that_it_gives_a_quick_one() {
    let directory = TempDir::new();
    let failing = std::fs::read_to_string(format!("{FIXTURES}/cannot-select.ll")).unwrap();
    for (text, status) in [(crate::generators::large_modules::module(1, 1, 1), 0), (failing, 1)] {
        let rows = |text: String| {
            let file = directory.write("module.ll", text);
            let printed = gfxstep(&["check", &file, "--json", "--llvm", "embedded"]);
            let printed = printed.expect_status(status);
            (printed.field("pass"), printed.field("verdict"))
        };
        assert_eq!(rows(pad_module(&text)), rows(text));
    }
}
