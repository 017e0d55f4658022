//! One snapshot of a function and its callees, decoded and ready to run.

use std::sync::Arc;

use super::memory::Image;
use super::outcome::Outcome;
use super::{Input, Modules, Recording, Stop, Subject, ir, machine};
use crate::code::Language;

/// One function at one point of the pipeline.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub function: &'a str,
    pub lines: &'a [Arc<str>],
}

/// Decodes the first listing, and those of its callees that can be. A call of any other stops the run.
pub(super) fn with_callees<'a, 'b, Function>(
    listings: &'a [Listing<'b>],
    decode: impl Fn(&'a Listing<'b>) -> Result<Function, Stop>,
) -> Result<Vec<Function>, Stop> {
    let (own, callees) = listings.split_first().ok_or_else(|| Stop::unknown("no code"))?;
    let mut functions = vec![decode(own)?];
    functions.extend(callees.iter().filter_map(|listing| decode(listing).ok()));
    Ok(functions)
}

#[derive(PartialEq)]
pub(super) enum Decoded {
    Ir(ir::Program),
    Machine(machine::Program),
}

/// Equal ones leave the same on every input. Many passes change only what no run sees: names, flags,
/// waits or encodings.
#[derive(PartialEq)]
pub struct Program(pub(super) Decoded);

/// All that a run depends on, beside its code.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub subject: &'a Subject,
    pub input: &'a Input,
    pub image: &'a Image,
    pub most_steps: u64,
    /// Chooses what registers hold before they are written.
    pub junk: u64,
}

impl Program {
    /// The subject's listing comes first. `is_just_selected` is for machine code straight from the
    /// selector, in which SCC is copied as a lane mask.
    pub fn new(
        subject: &Subject,
        modules: &Modules,
        language: Language,
        listings: &[Listing],
        is_just_selected: bool,
    ) -> Result<Self, Stop> {
        Ok(Self(match language {
            Language::Ir => Decoded::Ir(ir::Program::new(subject, modules, listings, false)?),
            Language::Mir => {
                Decoded::Machine(machine::Program::new(subject, listings, is_just_selected)?)
            }
        }))
    }

    /// The module's own IR, with all that its metadata and attributes promise.
    pub fn reference(subject: &Subject, modules: &Modules) -> Result<Self, Stop> {
        let names = || [&subject.name].into_iter().chain(subject.callees());
        let lines_of = |name: &String| {
            modules.input.function(name).unwrap_or("").lines().map(Arc::from).collect()
        };
        let texts: Vec<Vec<Arc<str>>> = names().map(lines_of).collect();
        let listings: Vec<Listing> =
            names().zip(&texts).map(|(function, lines)| Listing { function, lines }).collect();
        Ok(Self(Decoded::Ir(ir::Program::new(subject, modules, &listings, true)?)))
    }

    /// The first thing in it that is not understood, whether or not a run gets there.
    pub fn unknown(&self) -> Option<&Stop> {
        match &self.0 {
            Decoded::Ir(program) => program.unknown(),
            Decoded::Machine(program) => program.unknown(),
        }
    }

    /// Equal for two programs that must round alike: they have the same float operations, or both
    /// are machine code, in which no pass may choose.
    pub fn roundings(&self) -> u64 {
        match &self.0 {
            Decoded::Ir(program) => program.roundings(),
            Decoded::Machine(_) => u64::MAX,
        }
    }

    pub(super) fn size(&self) -> usize {
        match &self.0 {
            Decoded::Ir(program) => program.size(),
            Decoded::Machine(program) => program.size(),
        }
    }

    pub(super) fn run(&self, run: Run, recording: Option<&mut Recording>) -> Result<Outcome, Stop> {
        match &self.0 {
            Decoded::Ir(program) => program.run(run, recording),
            Decoded::Machine(program) => program.run(run, recording),
        }
    }
}
