//! The results of `compare`.

use std::sync::Arc;

use serde::Serialize;

use crate::code::asm::{AsmFunction, Resources};
use crate::code::line;
use crate::compile::{Compilation, Error};
use crate::llvm::Pass;
use crate::timeline::{Diff, Timeline};
use crate::trace::Mark;

pub struct Comparison {
    /// The function's name on each side.
    pub functions: [String; 2],
    pub first_difference: Option<Pass>,
    /// From the left side's output of that pass to the right side's.
    pub diff: Option<Diff>,
    /// The text of each side's step at the first decision that differs, if that side makes it.
    pub first_decisions: Option<[Option<String>; 2]>,
    pub left: Result<Arc<AsmFunction>, Error>,
    pub right: Result<Arc<AsmFunction>, Error>,
    pub(super) timelines: [Arc<Timeline>; 2],
}

/// One side of a comparison.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub compilation: &'a Compilation,
    pub function: &'a str,
    pub timeline: &'a Timeline,
    pub resources: &'a Resources,
}

/// A field of [`Resources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Vgprs,
    Instructions,
    Spills,
    ScratchBytes,
    Agprs,
    Occupancy,
    Sgprs,
    LdsBytes,
}

#[derive(Clone, Debug)]
pub struct Cause {
    pub metric: Metric,
    /// Pass ids, in pipeline order. Never empty.
    pub passes: Vec<String>,
    /// The left side's value minus the right side's.
    pub gap: i64,
    /// The part of `gap` that arises in `passes`: above 1 if other passes undo some of it.
    pub share: f64,
    pub is_certain: bool,
    pub evidence: Evidence,
}

#[derive(Clone, Debug)]
pub enum Evidence {
    Bisection(Transition),
    /// The gap in a proxy of the metric grows most at the pass.
    Proxy(Proxy, Obstacle),
    /// The pass is only the first one that can be the cause.
    FirstCandidate(Obstacle),
}

/// Two adjacent usable switch points between which the metric changes.
#[derive(Clone, Debug)]
pub struct Transition {
    pub positions: std::ops::Range<usize>,
    /// How much more the left side's passes in that range give.
    pub delta: i64,
    /// The side that ran before the switch.
    pub first_side: usize,
    /// Each side, stopped and resumed by itself at both positions, shows no such change.
    pub is_controlled: bool,
    /// The effect of stopping and resuming was subtracted at each position.
    pub is_corrected: bool,
    /// `None` if the other direction fails to compile.
    pub holds_in_reverse: Option<bool>,
}

/// What represents a metric in the dumps.
#[derive(Clone, Copy, Debug)]
pub enum Proxy {
    Instructions,
    Spills,
    StackObjects,
    Pressure,
}

/// Why bisection gives no answer.
#[derive(Clone, Debug)]
pub enum Obstacle {
    DifferentTargets,
    DifferentInputs,
    PartialPipeline,
    /// No switch point works between these two passes.
    NoUsablePoint(String, String),
}

impl Metric {
    pub fn get_value(self, resources: &Resources) -> Option<i64> {
        let value: Option<u32> = match self {
            Self::Vgprs => resources.vgprs,
            Self::Instructions => Some(resources.instructions),
            Self::Spills => resources.spills,
            Self::ScratchBytes => resources.scratch_bytes,
            Self::Agprs => resources.agprs,
            Self::Occupancy => resources.occupancy,
            Self::Sgprs => resources.sgprs,
            Self::LdsBytes => resources.lds_bytes,
        };
        value.map(i64::from)
    }
}

impl Transition {
    /// A mixed pipeline can be far worse than either side.
    pub fn is_reliable(&self, gap: i64) -> bool {
        self.is_controlled
            && (self.holds_in_reverse == Some(true) || self.delta.abs() <= 2 * gap.abs())
    }
}

impl Comparison {
    pub fn compute_assembly_diff(&self) -> Option<Diff> {
        Some(Diff::between_assemblies(self.left.as_ref().ok()?, self.right.as_ref().ok()?))
    }

    pub fn has_difference(&self) -> bool {
        self.first_difference.is_some()
            || match (&self.left, &self.right) {
                (Ok(left), Ok(right)) => {
                    !left.has_same_instructions(right) || self.get_distance() > 0
                }
                (left, right) => left.is_ok() != right.is_ok(),
            }
    }

    /// Returns the sum of each metric's difference, in thousandths of the larger value.
    pub fn get_distance(&self) -> u64 {
        let (Ok(left), Ok(right)) = (&self.left, &self.right) else { return 0 };
        let pairs = left.resources.figures().into_iter().zip(right.resources.figures());
        let distances =
            pairs.filter_map(|((_, left), (_, right))| left.zip(right)).map(|(left, right)| {
                (1000 * u64::from(left.abs_diff(right))).div_ceil(left.max(right).max(1).into())
            });
        distances.sum()
    }

    /// Returns the added and removed lines of `diff`, without comments.
    pub fn get_edits(&self) -> Vec<(Mark, &str)> {
        let rows = self.diff.iter().flat_map(|diff| &diff.rows);
        let edits = rows.map(|row| (row.mark, line::code(&row.text).trim()));
        edits.filter(|(mark, code)| *mark != Mark::Kept && !code.is_empty()).collect()
    }
}
