//! The result of `report`.

use std::sync::Arc;

use crate::code::asm::{AsmFunction, Resources};
use crate::compile::Error;
use crate::llvm::Pass;
use crate::query::allocation::Allocation;
use crate::query::assembly::Loop;
use crate::query::occupancy::Occupancy;
use crate::query::remarks::ExplainedRemark;

pub struct Report {
    pub allocation: Allocation,
    /// Under a what-if: the assembly without it.
    pub baseline: Option<Arc<AsmFunction>>,
    /// `None` for a callable function.
    pub occupancy: Option<Occupancy>,
    pub loops: Vec<Loop>,
    /// For allocas, loads and waits in turn.
    pub causes: Vec<CauseGroup>,
    pub caveats: Vec<Caveat>,
}

/// The remarks on one topic that a change of the code could avoid.
pub struct CauseGroup {
    pub remarks: Vec<ExplainedRemark>,
    /// The number of further such remarks. `why` explains any of them.
    pub omitted_count: usize,
}

/// Something that the report cannot show. A `String` says which pass the pipeline lacks.
pub enum Caveat {
    UnknownLimits(Error),
    NoPeak,
    NoNames,
    IncompleteResources,
    UnknownScratch(u32, Option<String>),
    UnknownSpills(Option<String>),
    DynamicStack,
    UnknownCauses(Error),
}

/// What a line of the report refers to.
#[derive(Clone)]
pub enum JumpTarget {
    /// A line index.
    Assembly(usize),
    /// An instruction of the pass's output, by its index, or else the pass's diff.
    Code(Pass, Option<usize>),
    Step(Pass, usize),
    /// An IR value, for `why`.
    Value(String),
}

impl Report {
    /// Includes any LDS that is allocated at launch, and the resulting occupancy.
    pub fn get_resources(&self) -> &Resources {
        self.occupancy.as_ref().map_or(&self.allocation.code.resources, |found| &found.resources)
    }
}
