//! Getting code out of LLVM: a [`CaptureRequest`] says what is needed, the planner chooses the
//! invocations, and the [`Runner`] executes them. It knows no stepper, query or failure analysis.

mod dumps;
mod output;
mod plan;
mod request;
mod runner;

pub use dumps::{DumpIndex, Progress};
pub use output::InvocationOutput;
pub use plan::needs_complete_run;
pub use request::{CaptureRequest, DumpSelection, PassBoundary, Product, Segment};
pub use runner::{Capture, InvocationCache, Runner};
