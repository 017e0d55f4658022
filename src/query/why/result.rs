//! The results of `why`.

use std::sync::Arc;

use crate::compile::{Error, LoadedModule};
use crate::gpu::PhysReg;
use crate::llvm::Pass;
use crate::query::allocation::Allocation;
use crate::query::blame::Blame;
use crate::query::remarks::ExplainedRemark;

pub struct ValueExplanation {
    pub function: String,
    /// The requested name.
    pub value: String,
    pub causes: Vec<Cause>,
    /// In pipeline order.
    pub events: Vec<PassEvent>,
    /// About the MIR register that has the same number as the requested IR value.
    pub mir_register_events: Vec<PassEvent>,
    pub note: Option<ValueNote>,
}

pub enum ValueNote {
    /// With the similar names that the function has.
    NotFound(Vec<String>),
    /// The input file has this name for the value.
    Renumbered(String),
    /// A pass created the value, with this number.
    NotInFile(String),
}

pub enum LineExplanation {
    Causes(Vec<Cause>),
    /// An `s_nop` that `pass` inserted between two instructions.
    Nop {
        pass: Pass,
        is_certain: bool,
        previous: Option<String>,
        next: Option<String>,
    },
    Blame(Blame),
}

/// About the instructions from one source line.
pub struct LinesExplanation {
    pub instruction_count: usize,
    /// Each with its instruction: spills and allocas, then loads, then waits.
    pub causes: Vec<(Cause, String)>,
    /// Some instructions were not examined. `explain_assembly_line` examines any one.
    pub is_truncated: bool,
}

pub enum Cause {
    Remark(Box<ExplainedRemark>),
    /// The requested value is in the spill slot at `index` of [`Allocation::spilled`].
    SpilledValue {
        allocation: Box<Allocation>,
        index: usize,
    },
    /// The requested line saves or reloads a register, which is that slot's value if it is known.
    SpillInstruction {
        pass: Pass,
        is_save: bool,
        is_certain: bool,
        slot: Option<(Box<Allocation>, usize)>,
    },
    /// The value does not reach `missed_pass`. `replacements` are in the input file's numbering.
    Removal {
        event: Box<PassEvent>,
        missed_pass: Option<Pass>,
        replacements: Vec<ValueRef>,
    },
}

pub struct PassEvent {
    pub pass: Pass,
    /// An index into the trace of `pass`.
    pub step: Option<usize>,
    pub is_certain: bool,
    pub kind: EventKind,
}

pub enum EventKind {
    /// The text of a stepper's step.
    Step(String),
    StepperFailed(Error),
    Renamed {
        file_name: String,
        name: String,
    },
    NotVisited(String),
    MoreDecisions {
        count: usize,
        registers: Vec<String>,
    },
    Created(Arc<str>),
    Redefined([Arc<str>; 2]),
    Removed {
        value: ValueRef,
        replacements: Vec<ValueRef>,
        missed_pass: Option<Pass>,
    },
    BlockRemoved(ValueRef),
    /// `users` were deleted with the value, or with `is_rewritten`, compute their results otherwise.
    Deleted {
        value: ValueRef,
        users: Vec<ValueRef>,
        is_rewritten: bool,
    },
    /// Each replacement has its users.
    Replaced {
        value: ValueRef,
        is_kept: bool,
        replacements: Vec<(ValueRef, Vec<ValueRef>)>,
    },
    Rebuilt(ValueRef, Arc<str>),
    MovedToBlock(ValueRef, String),
    Selected(ValueRef, Vec<Arc<str>>),
    Merged(ValueRef, Arc<str>),
    Spilled(Vec<String>),
    Assigned(Vec<PhysReg>),
}

#[derive(Clone, PartialEq)]
pub enum ValueRef {
    /// A name, a number of the input file, a register or a constant.
    Name(String),
    /// A number that only holds at this pass.
    LocalNumber(String),
    Definition(Arc<str>),
    /// An instruction without a result.
    Opcode(String),
}

impl PassEvent {
    pub fn new(pass: &Pass, kind: EventKind) -> Self {
        Self { pass: pass.clone(), step: None, is_certain: true, kind }
    }
}

impl ValueExplanation {
    /// Keeps what concerns `pass`, and the earlier edits that explain why it never saw the value.
    pub fn restrict_to_pass(&mut self, module: &LoadedModule, pass: &Pass) {
        self.events.retain(|event| {
            event.pass.name == pass.name
                || (!module.has_stepper(&event.pass) && event.pass.index < pass.index)
        });
        self.causes
            .retain(|cause| !matches!(cause, Cause::Remark(r) if r.traced.pass.name != pass.name));
        self.mir_register_events.retain(|event| event.pass.name == pass.name);
    }
}
