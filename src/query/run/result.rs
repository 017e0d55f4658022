//! The options and results of `run`.

use crate::exec::{Compared, Difference, Input, Stop};
use crate::trace::DecisionId;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunOptions {
    pub seed: u64,
    /// The scalar arguments, as the user typed them. `_` leaves one to be generated.
    pub arguments: Vec<String>,
    /// Only find the pass: do not shrink the input, and do not flip decisions.
    pub is_brief: bool,
    /// The number of decisions to flip. The default falls as the function grows.
    pub max_flips: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum CheckStatus {
    #[strum(serialize = "agrees")]
    Agrees,
    Unchecked,
    Wrong,
}

#[derive(Clone, Debug)]
pub struct RunReport {
    pub function: String,
    pub status: CheckStatus,
    pub miscompile: Option<Miscompile>,
    pub coverage: Coverage,
    /// Each pass of the timeline, by its id.
    pub passes: Vec<(String, CheckStatus)>,
    pub caveats: Vec<Caveat>,
    /// An input worth looking at: the counter-example, if there is one.
    pub example: Option<Input>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    pub snapshots: usize,
    pub snapshots_run: usize,
    pub blocks: usize,
    pub blocks_reached: usize,
    pub inputs: usize,
    /// Returned or stored, over all inputs.
    pub bytes: Compared,
}

/// What could not be checked. Passes are given by their ids.
#[derive(Clone, Debug)]
pub enum Caveat {
    /// LLVM crashed or reported an error, in this pass if it is known.
    LlvmFailed(Option<String>),
    InputNotRunnable(Stop),
    InputPartlyRunnable(Stop),
    /// `stops` are why inputs were rejected.
    NothingToCompare {
        has_test_cases: bool,
        stops: Vec<Stop>,
    },
    Unchecked {
        reason: UncheckedReason,
        passes: Vec<String>,
    },
    /// A result has the right bits after this pass, but is poison.
    Poison(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum UncheckedReason {
    Stopped(Stop),
    TransientMismatch,
    RoundingDiverged,
}

#[derive(Clone, Debug)]
pub struct Miscompile {
    /// The first pass after which the input is wrong.
    pub pass: String,
    /// The passes just before it whose outputs could not be run. Any of them may be the cause.
    pub unchecked_before: Vec<String>,
    pub input: Input,
    pub is_kernel: bool,
    /// The index in the workgroup, and in the wave.
    pub thread: usize,
    pub lane: usize,
    /// That thread's scalar arguments: the name, the readable value, and the bits.
    pub arguments: Vec<[String; 3]>,
    /// Its first reads from memory: the symbolic address, and the value.
    pub memory: Vec<[String; 2]>,
    /// After `pass`, and in the last snapshot that ran. `None` if the execution does not end.
    pub differences: [Option<Difference>; 2],
    /// The symbolic address of a wrong output in memory.
    pub address: Option<String>,
    pub ends_in_machine_code: bool,
    pub first_value: Option<FirstValue>,
    pub decisions: Vec<FixingDecision>,
    pub untried_flip_count: usize,
}

#[derive(Clone, Debug)]
pub struct FirstValue {
    /// An index into the recording of the first wrong snapshot.
    pub step: usize,
    pub code: String,
    pub name: String,
    pub value: String,
    /// The value in the pass's input. If `None`, this is only the last value equal to the wrong result.
    pub before: Option<String>,
}

/// A decision whose flip fixes the result.
#[derive(Clone, Debug)]
pub struct FixingDecision {
    pub id: DecisionId,
    pub step: usize,
    pub text: String,
}

impl RunReport {
    pub fn get_status_after(&self, pass: &str) -> Option<CheckStatus> {
        self.passes.iter().find(|(id, _)| id == pass).map(|(_, status)| *status)
    }

    pub fn is_finding(&self) -> bool {
        self.miscompile.is_some() || matches!(self.caveats[..], [Caveat::LlvmFailed(_), ..])
    }
}
