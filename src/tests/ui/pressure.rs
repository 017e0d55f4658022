//! Pressure, waves, loops and the report, on the screen.

use crate::support::phrases;
use crate::support::samples::ONE_MORE_WAVE;
use crate::ui::support::{LARGE, SMALL, start};

fn find_line<'a>(screen: &'a str, text: &str) -> &'a str {
    screen
        .lines()
        .find(|line| line.contains(text))
        .unwrap_or_else(|| panic!("no {text}:\n{screen}"))
}

#[apply(test!)]
fn the_assembly_says_what_limits_the_waves_and_draws_its_loop() {
    let mut terminal = start(&[ONE_MORE_WAVE], LARGE);
    let screen = terminal.press("3/loop .L\r").wait_until_idle("; loop .L");
    assert!(find_line(&screen, "3 Assembly").contains(phrases::OCCUPANCY_SUMMARY), "{screen}");
    assert!(
        find_line(&screen, "; loop .LBB0_1").contains("╭; loop .LBB0_1, 37 instructions"),
        "{screen}"
    );
    assert!(
        start(&[ONE_MORE_WAVE], SMALL)
            .wait_until_idle(phrases::OCCUPANCY_SUMMARY_START)
            .contains(phrases::OCCUPANCY_SUMMARY_END)
    );
}

#[apply(test!)]
fn a_key_goes_to_the_peak_and_enter_to_where_a_live_value_is_made() {
    let mut terminal = start(&[ONE_MORE_WAVE], SMALL);
    let screen = terminal.press("^").wait_until_idle("%gains");
    assert!(
        find_line(&screen, "%gains").starts_with("  16 ") && find_line(&screen, "│>").contains('^'),
        "{screen}"
    );
    terminal.press("7jj").wait_for(">  8 %spare");
    terminal.press("\r").wait_until("the load", |terminal| {
        terminal
            .text()
            .lines()
            .any(|line| line.contains("│>") && line.contains("global_load_dwordx4"))
    });
    terminal.press("%").wait_for(phrases::PRESSURE_COUNTS_SGPRS);
    terminal.press("7z").wait_for(phrases::SGPR_PRESSURE_TITLE);
}

#[apply(test!)]
fn a_register_tells_what_it_holds_and_for_how_long() {
    let mut terminal = start(&[ONE_MORE_WAVE], LARGE);
    terminal.press("3/v_xor\r").wait_for(phrases::FIRST_MATCH);
    let screen = terminal.press("lll").wait_for(phrases::REGISTER_CONTENT);
    assert!(screen.matches('┃').count() > 10, "{screen}");
    terminal.press("\r").wait_until("the load", |terminal| {
        terminal.text().lines().any(|line| line.contains(">┃") && line.contains("global_load"))
    });
}

#[apply(test!)]
fn each_line_of_the_report_leads_to_its_location() {
    let mut terminal = start(&[ONE_MORE_WAVE, "--attr", "amdgpu-waves-per-eu=6,6"], LARGE);
    terminal.wait_until_idle(phrases::LOOP_SIZE_UNCHANGED);
    terminal.press("0").wait_until_idle(phrases::SPILL_FINDING);
    let screen = terminal.press("\r").wait_until_idle("SI_SPILL_V128_SAVE");
    assert!(
        screen.lines().any(|line| line.contains("│>") && line.contains("SI_SPILL")),
        "{screen}"
    );
    assert!(
        screen.contains("greedy,2") && find_line(&screen, " VGPRs  ").contains('█'),
        "{screen}"
    );
    terminal.press("0").wait_until_idle("Report");
    terminal.press("G\r").wait_until("the loop", |terminal| {
        terminal.text().lines().any(|line| line.contains("│>") && line.contains(".LBB0_1:"))
    });
}
