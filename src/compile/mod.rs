//! One module under one configuration: the code around each pass, timelines, stepped passes,
//! verdicts and what-ifs. It draws nothing and knows no query.
//!
//! [`open_module`] gives a [`LoadedModule`], of which a [`Compilation`] is made for each what-if.
//! Results are computed on demand and cached, so any call may block on LLVM.
//!
//! Each layer uses only those before it: `capture`, `load`, `context`, `step`, `recording`,
//! `failure`, `observe`, `validate`, `compilation`, `batches`.

mod attributes;
mod batches;
mod cache;
mod capture;
mod compilation;
mod config;
mod context;
mod crossing;
mod error;
mod failure;
mod load;
mod module_state;
mod observe;
mod pass_trace;
mod recording;
mod step;
mod suggestions;
mod validate;
mod verdict;
mod what_if;

pub use attributes::OPENCL_BODY_PREFIX;
pub use batches::{collect_timelines, for_each_timeline, map_batches};
pub use capture::{DumpIndex, DumpSelection, InvocationOutput};
pub use compilation::Compilation;
pub use error::{Error, escape_control_characters, format_suggestion, optional};
pub use failure::PartialAssembly;
pub use load::{
    Driver, GpuSource, LoadedModule, Mode, Opened, Provenance, Request, Requirement, open_module,
    open_other_side, open_pair, reopen_with_flags,
};
pub use module_state::ModuleState;
pub use observe::AllocationDumps;
pub use pass_trace::{PassTrace, format_observed_note};
pub use verdict::Verdict;
pub use what_if::{Attribute, WhatIf};
