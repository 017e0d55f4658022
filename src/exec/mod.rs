//! Running IR and MIR on a simulated workgroup, and comparing what two runs leave behind.
//!
//! It touches no process, file or clock. It never guesses: an opcode or an operand bit that is not
//! understood stops the run as [`Stop::Unknown`].
//!
//! A [`Subject`] is a function, apart from any one snapshot of it. It makes [`Trial`]s: an input,
//! and what the reference leaves for it, with every bit that the language leaves open marked as
//! such. A [`Follower`] takes one trial through the [`Program`] of each snapshot.
#![allow(
    unpredictable_function_pointer_comparisons,
    reason = "two steps that are taken for unlike only cost a run"
)]

mod alu;
mod atomic;
mod cell;
mod denormal_mode;
mod float;
mod follower;
mod globals;
mod input;
mod ir;
mod lanes;
mod launch;
mod machine;
mod memory;
mod outcome;
mod program;
mod races;
mod random;
mod record;
mod search;
mod shape;
mod subject;

pub use follower::{Follower, Judgement};
pub use globals::Modules;
pub use input::{Fixed, Input};
pub use outcome::{Compared, Difference, Output};
pub use program::{Listing, Program};
pub use record::{Executed, Produced, Recording};
pub use search::{Search, Trial};
pub use subject::{Subject, Target};

/// Why a run did not get to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The interpreter cannot go on, for this reason.
    #[error("{0}")]
    Unknown(String),
    /// The reference does what has no one result, in these lanes.
    #[error("{why}")]
    Undefined { why: &'static str, lanes: u64 },
    #[error("it is compiled to a trap")]
    Trap,
    /// With the lanes that were still running.
    #[error("it does not end")]
    OutOfSteps(u64),
    #[error("it needs too much memory")]
    TooLarge,
}

impl Stop {
    pub fn unknown(what: impl std::fmt::Display) -> Self {
        Self::Unknown(format!("{what} is not understood"))
    }

    pub fn unreadable(error: impl std::fmt::Display) -> Self {
        Self::Unknown(format!("the code cannot be read: {error}"))
    }

    fn no_callee() -> Self {
        Self::Unknown(
            "it calls code that is not in the module, or not the same in every lane".to_owned(),
        )
    }
}

/// How far a wave got in its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    AtBarrier,
    Ended,
}

/// The most calls that may be open at once.
const MAX_CALL_DEPTH: usize = 64;
