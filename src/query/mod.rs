//! The queries behind both front ends: one directory for each command, above a few shared ones.
//!
//! A query takes a compilation and returns typed results, which its `text.rs` formats. It starts no
//! process, and reads code only through the typed model.

pub mod blame;
pub mod check;
pub mod compare;
pub mod emit;
pub mod lit;
pub mod passes;
pub mod report;
pub mod run;
pub mod trace;
pub mod tune;
pub mod why;

pub mod allocation;
pub mod assembly;
mod attributes;
mod divergence;
pub mod error;
mod explanation;
pub mod fix;
mod links;
pub mod names;
mod numbering;
pub mod occupancy;
mod phrases;
pub mod registers;
mod remarks;
mod reproducer;
mod source;
mod triton;

pub use assembly::{Assembly, Loop, find_loops, format_loop_change, get_assembly, get_wait_counts};
pub use attributes::{STRATEGY, WAVES_PER_EU, WORKGROUP_SIZE};
pub use compare::{Cause, Comparison, compare_function, find_counterpart};
pub use divergence::{Divergence, compute_divergence};
pub use explanation::{Answer, Event, Explanation};
pub use fix::{Fix, find_ignored_attributes};
pub use links::{compute_links, trace_isel};
pub use names::format_function_title;
pub use remarks::{WaitNote, compute_wait_notes};
pub use reproducer::build_reproducer;
pub use run::text::NOT_CHECKED;
pub use run::{
    CheckStatus, Execution, Miscompile, RunOptions, RunReport, record_execution, run_function,
};
pub use source::{Freshness, FunctionSource, SourceFile, load_function_source};
pub use trace::find_stale_flips;
pub use triton::compare_with_triton;
pub use tune::{Row, Tuning, tune_function};
pub use why::NameLocation;
