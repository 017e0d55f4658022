//! Whole screens, against the snapshots beside this file.

use regex::regex;

use crate::support::samples::{ARM_ORDER, BYTE_LOOP, ONE_MORE_WAVE};
use crate::support::terminal::Terminal;
use crate::support::{assert_text_snapshot, phrases, require};
use crate::ui::support::build_ui_command;

/// The snapshots hold the code that this release makes.
const RELEASE: &str = "LLVM 23.";

/// `keys` are pressed in turn, each until the screen has the text that goes with it.
fn assert_screens(name: &str, arguments: &[&str], keys: &[(&str, &str)]) {
    for (columns, rows) in [(80, 24), (120, 35), (200, 50)] {
        let mut terminal = Terminal::start(build_ui_command(arguments), (columns, rows));
        let screen = terminal.wait_until_idle("(embedded)");
        require(screen.contains(RELEASE), "a Rust toolchain with LLVM 23");
        for (key, text) in keys {
            terminal.press(key).wait_until_idle(text);
        }
        let screen = terminal.text();
        let screen = regex!(r"(\(embedded\)) +").replace(&screen, "$1 ");
        assert_text_snapshot(&format!("{name}-{columns}x{rows}"), screen);
    }
}

#[apply(test!)]
fn packing_a_vector() {
    assert_screens("lro", &[BYTE_LOOP], &[]);
}

#[apply(test!)]
fn ordering_the_arms_of_a_branch() {
    assert_screens("structurize", &[ARM_ORDER], &[]);
}

#[apply(test!)]
fn folding_a_constant() {
    assert_screens("fold", &["examples/constant-bus.ll"], &[]);
}

#[apply(test!)]
fn a_refusal_explained() {
    assert_screens("explanation", &["examples/constant-bus.ll"], &[("DK", "Explanation")]);
}

#[apply(test!)]
fn a_diff_with_moves() {
    assert_screens("moves", &[BYTE_LOOP], &[(":machine-scheduler\r", phrases::MOVED)]);
}

#[apply(test!)]
fn instruction_selection() {
    let keys = [(":amdgpu-isel\r", phrases::PLAY_HINT), ("#22\r", "step 22/")];
    assert_screens("selection", &[BYTE_LOOP], &keys);
}

#[apply(test!)]
fn a_crash() {
    assert_screens("crash", &["src/tests/fixtures/failures/cannot-select.ll"], &[]);
}

#[apply(test!)]
fn the_peak_of_pressure() {
    assert_screens("peak", &[ONE_MORE_WAVE], &[("^", "%gains")]);
}

#[apply(test!)]
fn the_report() {
    assert_screens("report", &[ONE_MORE_WAVE], &[("0", phrases::FINDING)]);
}

#[apply(test!)]
fn a_what_if() {
    assert_screens("what-if", &[BYTE_LOOP], &[("w", "(flipped)")]);
}
