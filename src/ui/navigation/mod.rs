//! Choosing the position in a function: at startup, at a breakpoint, and after a reload.

mod anchor;
mod breakpoints;
mod initial;

pub use anchor::{find_nearest_line, find_nearest_step};
pub use breakpoints::{Breakpoint, BreakpointHit, BreakpointSearch, Direction};
pub use initial::{find_initial_function, find_initial_pass, find_initial_step};
