//! From a cost to its cause and to a remedy, through the real binary in a pseudo-terminal.

use crate::support::samples::{EAGER, HEIRS, MAKERS};
use crate::support::{TempDir, phrases};
use crate::ui::support::{ESCAPE, LARGE, SMALL, collapse_whitespace, open, start};

#[apply(test!)]
fn an_attribute_is_a_what_if_that_says_how_to_export_it() {
    let mut terminal = start(&[MAKERS, "--function", "crowded"], LARGE);
    terminal.press("Anonsense\r").wait_for("`nonsense`");
    terminal.press("\x15waves=1\r").wait_until_idle("what-if: waves-per-eu=1");
    let screen = terminal.press("W").wait_until_idle(phrases::EXPORT_HEADING);
    assert!(screen.contains("__attribute__((amdgpu_waves_per_eu(1)))"), "{screen}");
    assert!(
        collapse_whitespace(&screen).contains("llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900"),
        "{screen}"
    );
    terminal
        .press("\x7f")
        .wait_until("no what-if", |terminal| !terminal.text().contains("waves-per-eu=1"));
}

#[apply(test!)]
fn a_row_of_tune_becomes_the_what_if() {
    let directory = TempDir::new();
    let config = directory.write("config.ron", "(limits: (candidates: 2))");
    let mut terminal = start(&[MAKERS, "--function", "crowded", "--config", &config], SMALL);
    let screen = terminal.press("\x14").wait_until_idle(phrases::TUNE_BUDGET_USED);
    assert!(
        screen.contains(phrases::BASELINE) && screen.contains("amdgpu-waves-per-eu=9"),
        "{screen}"
    );
    terminal.press("j\r").wait_until_idle("waves-per-eu=9");
    terminal
        .press("u")
        .wait_until("no what-if", |terminal| !terminal.text().contains("waves-per-eu=9"));
}

#[apply(test!)]
fn one_key_compares_with_the_last_save() {
    let (directory, text) = (TempDir::new(), include_str!("../fixtures/causes/eager.ll"));
    let file = directory.write("eager.ll", text);
    let mut terminal = start(&[&file], LARGE);
    terminal.press("S").wait_for(phrases::FILE_UNCHANGED);
    directory.write("eager.ll", text.replace("%sum, %v0", "%sum, %sum"));
    terminal.wait_until_idle(phrases::RELOADED);
    let screen = terminal.press("S").wait_until_idle(phrases::INSTRUCTION_COUNT_CAUSE);
    assert!(
        screen.contains(phrases::PREVIOUS_SAVE) && screen.contains(phrases::INFERRED),
        "{screen}"
    );
    terminal
        .press(ESCAPE)
        .wait_until("the panes", |terminal| !terminal.text().contains(phrases::INFERRED));
    assert!(
        terminal
            .press(&format!("={EAGER}\r"))
            .wait_until_idle(phrases::INFERRED)
            .contains("eager.ll")
    );
}

#[apply(test!)]
fn why_takes_a_number_under_the_cursor_as_this_passs() {
    let mut terminal = open(&[HEIRS, "--pass", "lro"], LARGE);
    let screen = terminal.press("2/fmul\ry\r").wait_until_idle(phrases::INPUT_VALUE_16);
    assert!(screen.contains(phrases::INPUT_VALUE_16), "{screen}");
}
