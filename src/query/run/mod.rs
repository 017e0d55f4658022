//! `run`: whether the code computes the same after each pass, and if not, which pass changed that.
//!
//! A function is `wrong` only if an input stays wrong from some pass to the last snapshot that ran
//! it. A difference that disappears again may be the interpreter's fault, so that is `unchecked`.

mod checking;
mod execution;
mod first_value;
mod miscompile;
mod result;
mod stages;
pub mod text;
mod validation;

pub use execution::{Execution, record_execution};
pub use result::{
    Caveat, CheckStatus, FirstValue, FixingDecision, Miscompile, RunOptions, RunReport,
};
pub use validation::{for_each_run, run_function};
