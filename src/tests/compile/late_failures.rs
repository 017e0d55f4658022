//! Failures outside the stepped passes: every command tells of them, and keeps what it can.

use crate::support::{assert_text_snapshot, gfxstep, list_llvms, phrases, require_llc};
use crate::ui::support::{LARGE, start};

const CRASH: &str = "src/tests/fixtures/failures/crashes-late.ll";
const COPY: &str = "src/tests/fixtures/failures/scalar-argument.ll";
const PHI: &str = "src/tests/fixtures/failures/flag-through-a-phi.ll";

/// The function and the pass of each row of `check` that says that LLVM failed.
fn list_failed_rows(arguments: &[&str]) -> Vec<String> {
    let rows = gfxstep(&[&["check", "--json"], arguments].concat()).expect_status(1).json();
    let failed = rows.iter().filter(|row| row["verdict"] == "llvm-failed");
    failed.map(|row| format!("{} {}", row["function"], row["pass"]).replace('"', "")).collect()
}

fn list_failing_passes(arguments: &[&str]) -> Vec<String> {
    let rows = gfxstep(&[&["passes", "--json"], arguments].concat()).expect_status(1).json();
    let marked = rows.iter().filter(|row| row["culprit"] == true);
    marked.map(|row| row["pass"].as_str().unwrap().to_owned()).collect()
}

#[apply(test!)]
fn every_command_names_the_pass_of_a_late_crash() {
    let on = |command: &[&str]| gfxstep(&[command, &[CRASH, "--llvm", "embedded"]].concat());
    assert!(
        list_failed_rows(&[CRASH, "--llvm", "embedded"])
            .contains(&"crossed branch-relaxation".to_owned())
    );
    for (command, status) in [
        (&["passes"][..], 1),
        (&["report"], 1),
        (&["emit", "--asm"], 1),
        (&["trace", "--pass", "lro"], 0),
        (&["emit", "--pass", "sink"], 0),
    ] {
        let told = on(command).expect_status(status).stderr;
        assert!(told.contains(phrases::FAILED_IN_BRANCH_RELAXATION), "{command:?}: {told}");
    }
}

#[apply(test!)]
fn the_functions_that_do_not_crash_keep_their_assembly() {
    let emitted = gfxstep(&["emit", CRASH, "--asm", "--llvm", "embedded"]).expect_status(1);
    assert!(emitted.stdout.contains("\ndoubled:") && !emitted.stdout.contains("\ncaller:"));
    assert!(emitted.stderr.contains(phrases::WITHOUT_CRASHING_FUNCTION), "{}", emitted.stderr);

    let mut terminal = start(&[CRASH, "--function", "doubled"], LARGE);
    let screen = terminal.wait_until_idle("v_add_f32_e32 v0, v0, v0");
    assert!(screen.contains(phrases::FAILED_IN_BRANCH_RELAXATION), "{screen}");
    terminal.press(":postrapseudos\r").wait_until_idle("V_ADD_F32_e32");
}

#[apply(test!)]
fn an_illegal_copy_is_attributed_to_the_pass_that_made_it() {
    // LLVM 23 calls in a waterfall loop instead.
    for (_, llc) in list_llvms().filter(|(release, _)| *release < 23) {
        assert_eq!(
            list_failed_rows(&[COPY, "--llvm", &llc]),
            ["signal_lane si-insert-waitcnts", "signal_lane amdgpu-isel"]
        );
    }
    let llc = require_llc(22);
    assert_eq!(list_failing_passes(&[COPY, "--llvm", &llc]), ["amdgpu-isel"]);
    assert_eq!(
        list_failing_passes(&[COPY, "--llvm", &llc, "--", "-verify-machineinstrs"]),
        ["amdgpu-isel"]
    );
    let emitted = gfxstep(&["emit", COPY, "--asm", "--llvm", &llc]).expect_status(1);
    assert!(emitted.stdout.contains("; illegal copy"), "{}", emitted.stdout);
    assert_text_snapshot("illegal-copy", emitted.stderr);
}

#[apply(test!)]
fn global_isel_is_told_on_with_no_crash_report_and_our_probe_refuses_none_of_its_options() {
    let llc = require_llc(22);
    let arguments = [PHI, "--llvm", &llc, "--", "-O0", "-global-isel"];
    assert_eq!(list_failing_passes(&arguments), ["instruction-select"]);
    assert_eq!(
        list_failed_rows(&arguments),
        ["is_large si-insert-waitcnts", "is_large instruction-select"]
    );
    gfxstep(&[&["passes"], &arguments[..], &["-new-reg-bank-select"]].concat()).expect_status(0);
}
