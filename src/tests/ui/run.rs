//! Running the code in the UI: the marks, the values, and the verdict on a what-if.

use crate::support::samples::{BYTE_LOOP, WRONG_BYTE};
use crate::support::terminal::{Terminal, command};
use crate::support::{EMBEDDED, PROGRAM, phrases, require_llc};
use crate::ui::support::{ESCAPE, LARGE, SMALL, collapse_whitespace, open};

#[apply(test!)]
fn the_example_opens_on_the_instruction_that_computes_the_wrong_value() {
    let mut terminal = Terminal::start(command(PROGRAM, &[WRONG_BYTE, "--llvm", EMBEDDED]), LARGE);
    terminal.wait_until_idle("VGPRs");
    let screen = terminal.press("X").wait_until_idle("after amdgpu-isel ✗");
    let current = screen.lines().find(|line| line.contains(" 0 ▸"));
    assert!(current.is_some_and(|line| line.contains("V_DOT4_U32_U8")), "{screen}");
    let screen = terminal.press("I0, 0x123, 0, 2, 0\r").wait_until_idle("70 ▸");
    assert!(collapse_whitespace(&screen).contains(phrases::WRONG_BYTE_VALUE), "{screen}");
}

#[apply(test!)]
fn a_miscompile_opens_on_its_first_wrong_value_and_a_what_if_fixes_it() {
    let llc = require_llc(22);
    let program = command(PROGRAM, &["src/tests/fixtures/run/signed-byte.ll", "--llvm", &llc]);
    let mut terminal = Terminal::start(program, LARGE);
    terminal.wait_until_idle("VGPRs");
    let screen = terminal.press("X").wait_until_idle("after si-peephole-sdwa ✗");
    let current = screen.lines().find(|line| line.contains("-128 ▸"));
    assert!(current.is_some_and(|line| line.contains("V_ADD_U32_sdwa")), "{screen}");
    let screen = terminal.press("I2, -32768, -1, 0\r").wait_until_idle("-127 ▸");
    assert!(collapse_whitespace(&screen).contains(phrases::WRONG_SIGNED_VALUE), "{screen}");
    assert!(!terminal.press(",").wait_until_idle(" ✓  step 1/").contains("V_ADD_U32_sdwa"));
    terminal.press("!").wait_until_idle("-127 ▸");
    let screen = terminal.press(ESCAPE).wait_until_idle("✗ si-peep");
    assert!(screen.contains(phrases::WRONG_AFTER_SDWA), "{screen}");
    terminal.press("x").wait_until_idle(phrases::SDWA_OFF_AGREES);
}

#[apply(test!)]
fn a_run_steps_both_ways_in_any_lane_and_refuses_arguments_that_do_not_fit() {
    let mut terminal = open(&[BYTE_LOOP], SMALL);
    terminal.press("X").wait_until_idle("✓  step 1/");
    let second = terminal.press("s").wait_until_idle("✓  step 2/");
    assert!(second.contains(phrases::RUN_AGREES) && second.contains("exec 0xffff"), "{second}");
    terminal.press("}s").wait_for(phrases::RUN_ENDED);
    terminal.press("{ssp").wait_for("✓  step 2/");
    terminal.press("h").wait_for("lane 63");
    terminal.press("Ix\r").wait_until_idle(phrases::INVALID_ARGUMENT);
}
