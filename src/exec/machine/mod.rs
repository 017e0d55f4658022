//! The interpreter for machine code, from selection to the last pass. One register file holds the
//! virtual registers beside the physical ones, and each instruction is decoded into a few steps.
//!
//! It tracks no undefined bits, since masks are often partly undefined, and rightly so. A register
//! that was never written holds seeded junk.

mod accesses;
mod compute;
mod control;
mod decode;
mod entry;
mod moves;
mod operands;
mod operations;
mod registers;
mod run;
mod transfer;

use std::sync::Arc;

use super::outcome::Outcome;
use super::program::{Run, with_callees};
use super::{Listing, Recording, Stop, Subject};
use crate::gpu::{Lanes, PhysReg};
use registers::{Operand, Place};

#[derive(PartialEq)]
enum Op {
    Nothing,
    /// The start of the block at this position.
    Enter(usize),
    Copy {
        to: Place,
        from: Operand,
    },
    Compute(Box<compute::Compute>),
    Access(Box<transfer::Access>),
    /// With no `lane`, the first that is on.
    ReadLane {
        to: Place,
        from: Operand,
        lane: Option<Operand>,
    },
    WriteLane {
        to: Place,
        from: Operand,
        lane: Operand,
    },
    /// `ds_bpermute`, or with `scatters` `ds_permute`.
    Permute {
        to: Place,
        from: Operand,
        address: Operand,
        offset: u64,
        scatters: bool,
    },
    Indexed(Box<transfer::Indexed>),
    /// To the block at this position, if a mask has a lane on, or if it has none.
    Branch {
        mask: Operand,
        wants_any: bool,
        target: usize,
    },
    Call {
        callee: Operand,
        results: Vec<Place>,
    },
    TailCall(Operand),
    /// With the registers that the instruction names.
    Return(Vec<Place>),
    EndProgram(Vec<Place>),
    Barrier,
    SetMode {
        from: Operand,
        shift: u32,
        bits: u32,
    },
    GetMode {
        to: Place,
        shift: u32,
        bits: u32,
    },
    Stop(Stop),
}

struct Step {
    op: Op,
    /// Every lane takes it, whatever exec says.
    is_whole_wave: bool,
    /// For the last step of an instruction.
    shown: Option<Box<Shown>>,
}

/// An instruction, as a recording has it.
struct Shown {
    line: usize,
    values: Vec<(Name, Place)>,
}

enum Name {
    Virtual(Arc<str>, Option<Lanes>),
    Physical(PhysReg),
    Stored,
}

/// A stack object whose address is taken before the frame is laid out.
#[derive(PartialEq)]
struct Local {
    /// The register that holds its address.
    place: Place,
    /// From the incoming stack pointer if it is an argument, else from the first local.
    offset: i64,
    is_argument: bool,
}

struct Function {
    address: u64,
    steps: Vec<Step>,
    /// The first step of each block.
    blocks: Vec<usize>,
    /// What seeds the junk in each register after the physical ones.
    registers: Vec<u64>,
    locals: Vec<Local>,
    /// The bytes of the arguments on the stack and of the locals, and the locals' alignment.
    stack: [u64; 3],
}

impl Function {
    fn effects(&self) -> impl Iterator<Item = (&Op, bool)> {
        let steps = self.steps.iter().filter(|step| step.op != Op::Nothing);
        steps.map(|step| (&step.op, step.is_whole_wave))
    }
}

/// Whether they run alike. What a recording shows does not count.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        (self.address, self.stack, &self.locals, &self.registers)
            == (other.address, other.stack, &other.locals, &other.registers)
            && self.effects().eq(other.effects())
    }
}

/// The subject comes first.
#[derive(PartialEq)]
pub struct Program(Vec<Function>);

impl Program {
    pub fn new(
        subject: &Subject,
        listings: &[Listing],
        is_just_selected: bool,
    ) -> Result<Self, Stop> {
        let decode = |listing| decode::function(subject, listing, is_just_selected);
        with_callees(listings, decode).map(Self)
    }

    pub fn unknown(&self) -> Option<&Stop> {
        self.0.iter().flat_map(|function| &function.steps).find_map(|step| match &step.op {
            Op::Stop(stop) if *stop != Stop::Trap => Some(stop),
            _ => None,
        })
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|function| function.steps.len()).sum()
    }

    pub fn blocks(&self) -> usize {
        self.0[0].blocks.len()
    }

    pub(super) fn run(&self, run: Run, recording: Option<&mut Recording>) -> Result<Outcome, Stop> {
        run::workgroup(self, run, recording)
    }
}
