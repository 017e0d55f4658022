//! Each built-in example opens at the step that it is about, on the toolchain's own LLVM.

use gfxstep::input::EXAMPLES;

use crate::support::assert_text_snapshot;
use crate::ui::support::{ANY_STEP, LARGE, collapse_whitespace, start};

#[apply(test!)]
fn each_example_opens_at_the_step_that_it_is_about() {
    let describe_opening = |name: &str| {
        let screen = start(&[&format!("examples/{name}")], LARGE).text();
        let (_, status) = screen.trim_end().rsplit_once(ANY_STEP).unwrap();
        let (status, _footer) = status.rsplit_once('\n').unwrap();
        format!("{name}: step {}", collapse_whitespace(status))
    };
    let openings: Vec<_> = EXAMPLES.iter().map(|example| describe_opening(example.name)).collect();
    assert_text_snapshot("opening-steps", openings.join("\n"));
}
