//! What a pass did, step by step, in a form that needs no knowledge of the pass or its language.
//!
//! A stepper writes into a [`Recorder`] once. Every version of a line and every item of a
//! collection is stored once, with the steps that it lives through, so the state at any step is a
//! filter over the finished [`Trace`]: going back or jumping costs the same as going on.

mod collections;
mod conclusion;
mod decision;
mod listing;
mod recorder;
mod step;

pub use collections::{
    CELL_SEPARATOR, Collection, Entry, GraphRole, List, Map, Op, Set, Shape, Table,
};
pub use conclusion::{Adjustment, Conclusion, Lever, Outcome, Topic};
pub use decision::{Decision, DecisionId, Finding, Kind, Question};
pub use listing::{LineId, LineVersion};
pub use recorder::{FIRST_STEPS, Fault, MAX_STEPS, Recorder};
pub use step::{Change, Mark, Step, StepRange, Subject, Trace, counted};
