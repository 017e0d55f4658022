//! Text primitives: styling, wrapping, scrolling and drawing. None depends on the UI's state.

pub mod draw;
mod scroll;
mod styled;
mod syntax;

pub use scroll::{Scroll, get_row_delta, shift_columns};
pub use styled::{Lines, Styled, clip_lines, elide_middle, find_line_breaks, pack_rows};
pub use syntax::{Highlighter, Syntax};
