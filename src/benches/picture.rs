//! Takes the README's picture of the real UI: `cargo bench --bench picture [-- FILE]`.
#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../tests/support/terminal.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod terminal;

use std::fmt::Write;

use terminal::{Terminal, command};
use vt100::{Cell, Color};

const SIZE: (u16, u16) = (132, 34);
const CELL: (u16, u16) = (9, 18);

fn main() {
    let arguments = ["examples/one-more-wave.ll", "--llvm", "embedded"];
    let mut screen = Terminal::start(command(env!("CARGO_BIN_EXE_gfxstep"), &arguments), SIZE);
    screen.wait_until_idle("fewer give");
    screen.press("^").wait_until_idle("%gains");
    let given = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/screen.svg");
    std::fs::write(given.as_deref().unwrap_or(own), svg(screen.screen())).unwrap();
}

fn svg(screen: &vt100::Screen) -> String {
    let (width, height) = (SIZE.0 * CELL.0, SIZE.1 * CELL.1);
    let mut out = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" font-family=\"DejaVu Sans Mono,Menlo,Consolas,monospace\" font-size=\"15\" xml:space=\"preserve\">\n"
    );
    let look = |cell: &Cell| (colour(cell.fgcolor()), colour(cell.bgcolor()), cell.bold());
    let mut texts = String::new();
    for row in 0..SIZE.1 {
        let cells: Vec<(u16, &Cell)> =
            (0..SIZE.0).filter_map(|column| Some((column, screen.cell(row, column)?))).collect();
        for run in cells.chunk_by(|one, other| look(one.1).1 == look(other.1).1) {
            let (x, y, length) = (run[0].0 * CELL.0, row * CELL.1, run.len() as u16 * CELL.0);
            let _ = writeln!(
                out,
                "<rect x=\"{x}\" y=\"{y}\" width=\"{length}\" height=\"{}\" fill=\"{}\"/>",
                CELL.1 + 1,
                look(run[0].1).1
            );
        }
        for run in cells.chunk_by(|one, other| look(one.1) == look(other.1)) {
            let text: String = run
                .iter()
                .map(|(_, cell)| if cell.has_contents() { cell.contents() } else { " " })
                .collect();
            let ((fill, _, is_bold), length) = (look(run[0].1), run.len() as u16 * CELL.0);
            if !text.trim().is_empty() {
                let (x, y, weight) = (
                    run[0].0 * CELL.0,
                    row * CELL.1 + 14,
                    if is_bold { " font-weight=\"bold\"" } else { "" },
                );
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                let _ = writeln!(
                    texts,
                    "<text x=\"{x}\" y=\"{y}\" textLength=\"{length}\" fill=\"{fill}\"{weight}>{text}</text>"
                );
            }
        }
    }
    format!("{out}{texts}</svg>\n")
}

/// The default theme uses only the cube and the greys of the 256 colours.
fn colour(colour: Color) -> String {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let [red, green, blue] = match colour {
        Color::Idx(grey @ 232..) => [8 + 10 * (grey - 232); 3],
        Color::Idx(index @ 16..) => [36, 6, 1].map(|weight| level((index - 16) / weight % 6)),
        Color::Rgb(red, green, blue) => [red, green, blue],
        Color::Idx(_) | Color::Default => [28; 3],
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}
