//! Divergence, waits and the answers of `why`, on the screen.

use crate::support::samples::{VECTOR_LOAD, WAIT_COUNTS};
use crate::support::terminal::{Terminal, command};
use crate::support::{PROGRAM, phrases, require_llc};
use crate::ui::support::{SMALL, start};

const WIDE: (u16, u16) = (200, 50);

/// The names that the rows with a `~` in their margin define.
fn tinted(screen: &str) -> Vec<&str> {
    let row = regex::regex!(r"~ +(%[\w.]+) = ");
    row.captures_iter(screen).map(|found| found.get(1).unwrap().as_str()).collect()
}

#[apply(test!)]
fn a_key_tints_the_divergent_values_in_the_diff_of_any_pass() {
    let mut terminal = start(&[VECTOR_LOAD], WIDE);
    assert_eq!(
        tinted(&terminal.press(":codegenprepare\r").wait_until_idle(phrases::WHOLE_DIFF)),
        [] as [&str; 0]
    );
    let screen = terminal.press("~").wait_until_idle(phrases::DIVERGENCE_LEGEND);
    let tinted = tinted(&screen);
    assert!(tinted.contains(&"%picked") && !tinted.contains(&"%first"), "{screen}");
    assert!(
        !terminal
            .press("~")
            .wait_until_idle(phrases::DIVERGENCE_OFF)
            .contains(phrases::DIVERGENCE_LEGEND)
    );
}

#[apply(test!)]
fn the_search_for_joins_has_its_labels_on_the_picture() {
    let mut terminal =
        start(&[VECTOR_LOAD, "--pass", "uniformity", "--break", "JoinDivBlocks+="], WIDE);
    assert_eq!(tinted(&terminal.text()), [] as [&str; 0]);
    let screen = terminal.press("c").wait_until_idle(phrases::LABEL_LEGEND);
    assert!(screen.contains("□ %join ← %join"), "{screen}");
    assert!(
        tinted(&screen).contains(&"%is.low") && !tinted(&screen).contains(&"%picked"),
        "{screen}"
    );
}

#[apply(test!)]
fn a_wait_marks_its_load_and_two_keys_lead_to_its_step() {
    let mut terminal = start(&[WAIT_COUNTS], SMALL);
    terminal.press("3z/vmcnt(2)\r").wait_until_idle(phrases::WAIT_COMMENT);
    let screen = terminal.text();
    let marked: Vec<_> = screen.lines().filter(|line| line.contains('▹')).collect();
    assert!(matches!(marked[..], [load] if load.contains("global_load_dword v4")), "{screen}");
    terminal.press("y").wait_until_idle(phrases::WAIT_COUNT_REASON);
    // The palette's action goes to the focused pane, as its key does.
    terminal.press("q").wait_until("the menu to close", |terminal| {
        !terminal.text().contains(phrases::WAIT_COUNT_REASON)
    });
    terminal.press(":Why\r").wait_until_idle(phrases::WAIT_COUNT_REASON);
    terminal.press("y").wait_until_idle("si-insert-waitcnts");
    terminal.press("2]").wait_until_idle("S_WAITCNT .Vmcnt_2");
    let llc = require_llc(22);
    let mut terminal = Terminal::start(command(PROGRAM, &[WAIT_COUNTS, "--llvm", &llc]), SMALL);
    terminal.wait_until_idle("S_WAITCNT vmcnt(2)");
    terminal.press("t").wait_until_idle("S_WAITCNT 3954 /* vmcnt(2) */");
}
