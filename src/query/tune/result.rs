//! The results of `tune`, and how they are ranked.

use crate::code::asm::{AsmFunction, Resources};
use crate::compile::WhatIf;
use crate::query::assembly::count_innermost_instructions;
use crate::query::fix::Fix;

/// The state of the search.
#[derive(Clone)]
pub struct Tuning {
    pub baseline: Row,
    /// What a user can apply, by descending occupancy, but last those that add scratch.
    pub fixes: Vec<Row>,
    /// What only a changed LLVM gives, and no fix dominates.
    pub patches: Vec<Row>,
    /// The candidates on which LLVM fails.
    pub failures: Vec<Row>,
    pub compile_count: usize,
    pub budget: usize,
    /// The list of fixes is final.
    pub has_all_fixes: bool,
    pub caveats: Vec<Caveat>,
}

#[derive(Clone)]
pub enum Caveat {
    UntriedSettings(usize),
    UntriedPatches { count: usize, total: usize },
    NoBudgetForPatches,
    MeasuredWithClang,
}

#[derive(Clone)]
pub struct Row {
    pub trial: Trial,
    /// The what-if that the search started from, with the changes of `trial`.
    pub what_if: WhatIf,
    pub fix: Fix,
    pub(super) baseline: Usage,
    pub(super) max_waves: Option<u32>,
}

/// A combination of changes, and its result.
#[derive(Clone)]
pub struct Trial {
    /// Empty for the baseline.
    pub changes: Vec<Change>,
    /// The error is LLVM's message.
    pub outcome: Result<Usage, String>,
    /// The result of llc, if `outcome` is that of clang and differs.
    pub llc_usage: Option<Usage>,
    /// No argument of clang gives `outcome`: the attributes must be written in the source.
    pub(super) needs_source_edit: bool,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub kind: ChangeKind,
    /// Two changes of one group are not combined.
    pub group: Option<&'static str>,
    pub requirement: Requirement,
    pub what_if: WhatIf,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ChangeKind {
    /// An option, or an attribute's `NAME=VALUE`.
    Setting(String),
    Rule(&'static str, &'static str),
    /// Flips each decision of the kind `question` that has `outcome`.
    FlipAll {
        pass: String,
        question: &'static str,
        outcome: &'static str,
    },
    Flip {
        pass: String,
        step: usize,
        prompt: String,
        old: &'static str,
        new: &'static str,
    },
}

/// What applying a change takes. A trial is only dominated by one that takes no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Requirement {
    None,
    SmallerWorkgroup,
    ChangedLlvm,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    pub resources: Resources,
    pub innermost_instructions: u32,
}

/// Negated occupancy, scratch, vector registers and instructions. Less is better in each.
pub type Score = [i64; 4];

impl Usage {
    pub(super) fn measure(code: &AsmFunction) -> Self {
        Self {
            resources: code.resources.clone(),
            innermost_instructions: count_innermost_instructions(code),
        }
    }

    pub(super) fn count_vector_registers(&self) -> u32 {
        self.resources.vgprs.unwrap_or(0) + self.resources.agprs.unwrap_or(0)
    }

    /// Counts the instructions in innermost loops, or all if `baseline` has no loop.
    pub(super) fn compute_score(&self, baseline: &Self) -> Score {
        let Resources { occupancy, scratch_bytes, instructions, .. } = self.resources;
        let hot = if baseline.innermost_instructions > 0 {
            self.innermost_instructions
        } else {
            instructions
        };
        let [waves, scratch]: [i64; 2] = [occupancy, scratch_bytes].map(|n| n.unwrap_or(0).into());
        [-waves, scratch, self.count_vector_registers().into(), hot.into()]
    }
}

impl Trial {
    pub(super) fn new(changes: &[Change], outcome: Result<Usage, String>) -> Self {
        Self { changes: changes.to_vec(), outcome, llc_usage: None, needs_source_edit: false }
    }

    pub(super) fn get_requirement(&self) -> Requirement {
        self.changes.iter().map(|change| change.requirement).max().unwrap_or(Requirement::None)
    }
}
