//! `tune`: searches options, attributes, rules and flips for Pareto-optimal configurations.
//!
//! Nothing runs on a GPU, so nothing is known of speed.

mod changes;
mod result;
mod search;
pub mod text;

pub use result::{Caveat, Row, Tuning};
pub use search::{assign_budgets, tune_function};
