//! What went wrong is in sight on a small screen: known bugs, refusals, remarks and crashes.

use crate::support::samples::{ARM_ORDER, BYTE_LOOP, CALLS};
use crate::support::terminal::{Terminal, command};
use crate::support::{PROGRAM, TempDir, phrases, require_llc};
use crate::ui::support::{SMALL, build_ui_command, open};

/// LLVM 22 folds this to `%0`.
const ALL_ONES: &str = "\
name: all_ones
body: |
  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_32 = S_MOV_B32 -1
    %2:vgpr_32 = V_OR_B32_e64 %1, %0, implicit $exec
    S_ENDPGM 0, implicit %2
";

const LIVE_FLAG: &str = "\
name: live_flag
tracksRegLiveness: true
body: |
  bb.0:
    %0:sreg_32 = S_MOV_B32 5
    %1:sreg_32 = S_MOV_B32 3
    %2:sreg_32 = S_XOR_B32 %0, %1, implicit-def $scc
    %3:sreg_32 = S_CSELECT_B32 1, 2, implicit $scc
    S_ENDPGM 0, implicit %2, implicit %3
";

/// The UI on si-fold-operands for a MIR file of `functions`.
fn start_on_fold(directory: &TempDir, functions: &[&str], arguments: &[&str]) -> Terminal {
    let text = format!("---\n{}...\n", functions.join("...\n---\n"));
    let file = directory.write("functions.mir", text);
    let arguments = [&[&*file, "--mcpu", "gfx900", "--pass", "fold"], arguments].concat();
    let mut terminal = Terminal::start(command(PROGRAM, &arguments), SMALL);
    terminal.wait_until_idle("step 1/");
    terminal
}

#[apply(test!)]
fn a_known_bug_is_named_beside_the_verdict_and_a_key_or_a_breakpoint_leads_to_it() {
    let (llc, directory) = (require_llc(22), TempDir::new());
    let mut terminal =
        start_on_fold(&directory, &[ALL_ONES], &["--llvm", &llc, "--break", "warning"]);
    let screen = terminal.text();
    assert!(screen.contains(phrases::VERDICT_WITH_WARNING), "{screen}");
    let there = terminal.press("!").wait_for(phrases::WRONG_CODE_WARNING);
    assert!(!there.contains(phrases::WARNING_AT_STEP), "{there}");
    terminal.press("{").wait_for("step 1/");
    assert!(
        terminal.press("c").wait_for(phrases::STOPPED_AT_WARNING).contains(phrases::WRONG_CODE)
    );
}

#[apply(test!)]
fn refusals_follow_the_function_and_a_forced_one_is_marked() {
    let directory = TempDir::new();
    let mut terminal = start_on_fold(&directory, &[ALL_ONES, LIVE_FLAG], &["--llvm", "embedded"]);
    terminal.wait_for(phrases::MATCHES_LLVM);
    terminal.press("rflive\r").wait_until_idle("[legality: ");
    let flipped = terminal.press("w").wait_until_idle(phrases::CODE_REJECTED);
    assert!(flipped.contains(phrases::ONLY_REFUSALS) && flipped.contains("▸3 ≠"), "{flipped}");
    terminal.press("w").wait_until_idle("3 ✗ %2");
}

#[apply(test!)]
fn with_no_refusal_to_list_all_the_steps_are_listed() {
    let mut terminal = open(&[BYTE_LOOP, "--pass", "structurize"], SMALL);
    let screen = terminal.press("r").wait_for(phrases::NO_REFUSALS);
    assert!(screen.contains("▸ 1 "), "{screen}");
}

#[apply(test!)]
fn the_rules_open_at_those_of_the_pass() {
    let mut terminal = open(&[ARM_ORDER, "--pass", "structurize"], SMALL);
    terminal.press("W").wait_for("▸ structurize.");
}

#[apply(test!)]
fn the_assembly_shows_its_cursor_once_it_has_the_focus() {
    open(&[BYTE_LOOP], SMALL).press("3").wait_for("│> ");
}

#[apply(test!)]
fn a_crash_shows_its_pass_in_the_timeline_and_its_message_once() {
    let file = "src/tests/fixtures/failures/cannot-select.ll";
    let mut terminal = Terminal::start(build_ui_command(&[file]), SMALL);
    terminal.wait_until_idle(phrases::FAILED_MARK);
    let messages = terminal.press("M").wait_for("Messages");
    assert_eq!(messages.matches("Cannot select").count(), 1, "{messages}");
    let screen = terminal.press("q:amdgpu-isel\r").wait_until_idle(phrases::FAILED_IN_THIS_PASS);
    assert!(!screen.contains(phrases::TOGGLE_PASS_HINT) && !screen.contains("MIR"), "{screen}");
}

#[apply(test!)]
fn the_remarks_of_a_pass_are_shown() {
    let file = CALLS;
    let mut terminal = open(&[file, "--", "-pass-remarks-analysis=prolog-epilog"], SMALL);
    terminal.press(":prolog-epilog\r").wait_until_idle("messages (1)");
    let screen = terminal.press("M").wait_for(phrases::MESSAGES_OF_FRAME_LOWERING);
    assert!(screen.contains("stack bytes"), "{screen}");
}
