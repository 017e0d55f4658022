//! The interpreter for IR. A function is decoded into steps on single scalars, and a wave takes each
//! step for all the lanes that are at it.
//!
//! As the reference, it also keeps track of what the language leaves open, and refuses a run that
//! has no defined result. As a later snapshot it goes on with the likely bits, and tracks only poison.

mod access;
mod decode;
mod exchange;
mod floats;
mod frame;
mod instructions;
mod integers;
mod intrinsics;
mod order;
mod pure;
mod run;
mod target;

use std::sync::Arc;

use super::cell::Cell;
use super::outcome::Outcome;
use super::program::{Run, with_callees};
use super::races::Races;
use super::shape::Scalar;
use super::{Listing, Modules, Recording, Stop, Subject};
pub use access::FirstRead;
pub use pure::is_excluded;

/// A scalar across the wave, by its index in the frame; or with [`CONSTANT`] set, one constant.
type Row = u32;
const CONSTANT: Row = 1 << 31;
/// The first constant of every function.
const ZERO: Row = CONSTANT;

#[derive(PartialEq)]
enum Op {
    Nothing,
    Pure(pure::Pure),
    /// Bits of several rows: each row, where they start in it, how many, and where they go.
    Repack(Box<[(Row, u32, u32, u32)]>),
    /// The row that the first source names.
    Pick(Box<[Row]>, u32),
    /// The sources are an index, a new element and the old one.
    Replace {
        position: u128,
        count: u128,
        bits: u32,
    },
    Divide {
        is_signed: bool,
        is_remainder: bool,
        is_exact: bool,
        bits: u32,
    },
    CastSpace {
        from: u32,
        to: u32,
    },
    Assume,
    Access(access::Access),
    /// With the width of its result.
    Exchange(exchange::Exchange, u32),
    ThreadId(usize),
    GroupId(usize),
    /// The first source is the callee.
    Call {
        arguments: Box<[Row]>,
        results: u32,
    },
    Barrier,
    /// By the first source. The last edge is for any other value.
    Jump(Box<[(u128, Edge)]>),
    Return,
    Unreachable,
    Stop(Stop),
}

#[derive(PartialEq)]
struct Edge {
    /// The slot in which the lanes wait.
    slot: u32,
    /// For the PHIs: to which row, and from which.
    moves: Vec<(Row, Row)>,
}

struct Step {
    op: Op,
    result: Row,
    sources: [Row; 3],
    /// It feeds a `strict.wwm`, so every lane takes it.
    is_whole_wave: bool,
    /// For the last step of an instruction.
    shown: Option<Box<Shown>>,
}

/// An instruction, as a recording has it.
struct Shown {
    line: usize,
    name: Arc<str>,
    rows: Vec<(Row, Scalar)>,
}

struct Function {
    address: u64,
    steps: Vec<Step>,
    constants: Vec<Cell>,
    /// The result's come first, then those of the arguments.
    rows: u32,
    results: u32,
    /// The first step of each slot, and the position of its block.
    slots: Vec<(usize, usize)>,
    blocks: usize,
    /// LLVM may choose which lanes are together in it.
    has_open_convergence: bool,
    /// A sum over its float operations.
    roundings: u64,
}

/// Whether they run alike. What a recording shows does not count.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        let frame =
            |it: &Self| (it.address, it.rows, it.results, it.has_open_convergence, it.roundings);
        let is_same = |(a, b): (&Step, &Step)| {
            (&a.op, a.result, a.sources, a.is_whole_wave)
                == (&b.op, b.result, b.sources, b.is_whole_wave)
        };
        frame(self) == frame(other)
            && (&self.slots, &self.constants) == (&other.slots, &other.constants)
            && self.steps.len() == other.steps.len()
            && self.steps.iter().zip(&other.steps).all(is_same)
    }
}

/// The subject comes first.
#[derive(PartialEq)]
pub struct Program(Vec<Function>);

/// What a run of the reference found.
pub struct Seen {
    pub outcome: Outcome,
    pub first_reads: Vec<FirstRead>,
    pub races: Races,
    pub is_weak: bool,
}

impl Program {
    pub fn new(
        subject: &Subject,
        modules: &Modules,
        listings: &[Listing],
        is_reference: bool,
    ) -> Result<Self, Stop> {
        let decode = |listing| decode::function(subject, modules, listing, is_reference);
        with_callees(listings, decode).map(Self)
    }

    pub fn unknown(&self) -> Option<&Stop> {
        self.0.iter().flat_map(|function| &function.steps).find_map(|step| match &step.op {
            Op::Stop(stop) if *stop != Stop::Trap => Some(stop),
            _ => None,
        })
    }

    pub fn roundings(&self) -> u64 {
        self.0.iter().fold(0, |sum: u64, function| sum.wrapping_add(function.roundings)) >> 1
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|function| function.steps.len()).sum()
    }

    pub fn blocks(&self) -> usize {
        self.0[0].blocks
    }

    pub(super) fn run(&self, run: Run, recording: Option<&mut Recording>) -> Result<Outcome, Stop> {
        Ok(run::workgroup(self, run, None, recording)?.outcome)
    }

    /// `races` are those of an earlier run on the same input.
    pub(super) fn run_as_reference(&self, run: Run, races: &Races) -> Result<Seen, Stop> {
        run::workgroup(self, run, Some(races), None)
    }
}
