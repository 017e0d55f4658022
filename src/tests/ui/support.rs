//! Helpers that start the UI and read its screen.

use portable_pty::CommandBuilder;
use serde_json::Value;

use crate::support::terminal::{Size, Terminal, command};
use crate::support::{PROGRAM, gfxstep};

pub const SMALL: Size = (80, 24);
pub const LARGE: Size = (160, 48);
/// How the status line starts while a step is shown.
pub const ANY_STEP: &str = "\n step ";
pub const ESCAPE: &str = "\x1b";

pub fn build_ui_command(arguments: &[&str]) -> CommandBuilder {
    command(PROGRAM, &[&["--llvm", "embedded"], arguments].concat())
}

/// The UI once it has loaded everything, where it opens.
#[track_caller]
pub fn start(arguments: &[&str], size: Size) -> Terminal {
    let mut terminal = Terminal::start(build_ui_command(arguments), size);
    terminal.wait_until_idle(ANY_STEP);
    terminal
}

/// The same, on the first step.
#[track_caller]
pub fn open(arguments: &[&str], size: Size) -> Terminal {
    let mut terminal = start(arguments, size);
    terminal.press("{").wait_for("step 1/");
    terminal
}

/// Returns the rows of `trace --json`.
pub fn get_steps(file: &str, pass: &str) -> Vec<Value> {
    gfxstep(&["trace", file, "--pass", pass, "--llvm", "embedded", "--json"])
        .expect_status(0)
        .json()
}

/// Returns the number of the first step whose string at the JSON `pointer` contains `text`.
pub fn find_step_number(steps: &[Value], pointer: &str, text: &str) -> usize {
    let is_match = |step: &Value| {
        step.pointer(pointer).and_then(Value::as_str).is_some_and(|field| field.contains(text))
    };
    steps.iter().position(is_match).unwrap() + 1
}

pub fn collapse_whitespace(screen: &str) -> String {
    screen.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether a row that starts with `mark` has `text` right after its gutter.
pub fn is_marked(terminal: &Terminal, mark: &str, text: &str) -> bool {
    let row = format!(r"{}[ \d^│┊╭╰┃]*{}", regex::escape(mark), regex::escape(text));
    regex::Regex::new(&row).unwrap().is_match(&terminal.text())
}
