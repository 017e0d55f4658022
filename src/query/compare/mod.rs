//! `compare`: two LLVMs, two sets of flags or two files, and the passes behind their difference.
//!
//! The first pass at which two compiles differ is seldom the one that matters. So one pipeline runs
//! up to a pass and the other from there, and that point is bisected until the metric changes sides.

mod bisection;
mod causes;
mod comparison;
mod inference;
mod points;
mod result;
pub mod text;

pub use causes::{find_causes, select_for_cause_search};
pub use comparison::{compare_all, compare_function, find_counterpart, find_unmatched_functions};
pub use result::{Cause, Comparison, Evidence};
