//! A function's assembly: its loops, and what a what-if changes in it.

mod function;
mod loops;
mod text;

pub use function::*;
pub use loops::{Loop, count_innermost_instructions, find_loops};
pub use text::format_loop_change;
