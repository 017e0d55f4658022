//! The snapshots of one function that are run, each with those of its callees.

use std::sync::Arc;

use super::result::RunOptions;
use super::text::{MISSING_ENTRY_STATE, format_unknown_gpu};
use crate::code::{Language, mir};
use crate::compile::{Compilation, Error, ModuleState, optional};
use crate::exec::{Fixed, Listing, Modules, Program, Search, Stop, Subject};
use crate::llvm::{Pass, PassRole, Pipeline, Side};
use crate::parallel::join;
use crate::query::error::QueryError;
use crate::timeline::{Snapshot, Timeline, TimelineEntry};

/// The input module, and the module after instruction selection.
pub struct EntryModules {
    input: Arc<ModuleState>,
    selected: Option<Arc<ModuleState>>,
}

impl EntryModules {
    pub fn load(compilation: &Compilation) -> Result<Self, Error> {
        let isel: Option<&Pass> =
            compilation.module.get_passes().iter().find(|pass| pass.reads != pass.writes);
        let selected =
            isel.map_or(Ok(None), |pass| optional(compilation.capture_module(pass, Side::After)))?;
        Ok(Self { input: compilation.read_input()?, selected })
    }

    pub fn parse(&self) -> Modules<'_> {
        Modules::new(&self.input.module, self.selected.as_ref().map(|state| &state.module))
    }

    /// Also returns why the function's machine code cannot be run, if it cannot.
    pub fn build_subject(
        &self,
        compilation: &Compilation,
        modules: &Modules,
        function: &str,
    ) -> Result<(Subject, Option<Stop>), Stop> {
        let target = compilation.module.get_target(function, &self.input.module);
        let file = self.selected.as_ref().unwrap_or(&self.input).machine.as_ref();
        let document: Result<mir::Function, Stop> =
            match file.and_then(|file| file.function(function)) {
                None => Err(Stop::Unknown(MISSING_ENTRY_STATE.to_owned())),
                Some(_) if !target.gpu.is_known || target.gpu.is_hybrid => {
                    Err(Stop::unknown(format_unknown_gpu(&target.gpu)))
                }
                Some(text) => mir::Function::parse(text).map_err(Stop::unreadable),
            };
        if self.input.machine.is_some() {
            return Ok((Subject::from_mir(function, modules, &document?, target), None));
        }
        Ok((Subject::from_ir(function, modules, document.as_ref().ok(), target)?, document.err()))
    }
}

pub fn parse_arguments(subject: &Subject, options: &RunOptions) -> Result<Fixed, Error> {
    Ok(Fixed::parse(&options.arguments, subject).map_err(QueryError::BadArguments)?)
}

pub struct Stage<'a> {
    pub pass: &'a Pass,
    /// An index into the timeline.
    pub entry: usize,
    pub code: &'a Snapshot,
}

pub struct Stages<'a> {
    pub compilation: &'a Compilation,
    pub function: &'a str,
    pub subject: Subject,
    pub arguments: Fixed,
    pub reference: Program,
    pub timeline: &'a Timeline,
    /// After each pass that changes the function or a callee, or else after the last pass.
    pub all: Vec<Stage<'a>>,
    /// The number of timeline entries before any failure of LLVM.
    pub entry_count: usize,
    modules: &'a Modules<'a>,
    callees: Vec<(String, Arc<Timeline>)>,
    /// Why no machine code can be run.
    machine_stop: Option<Stop>,
}

impl<'a> Stages<'a> {
    /// The inner error says why not even the input can be run.
    pub fn new(
        compilation: &'a Compilation,
        entry_modules: &EntryModules,
        modules: &'a Modules<'a>,
        function: &'a str,
        timeline: &'a Timeline,
        options: &RunOptions,
    ) -> Result<Result<Self, Stop>, Error> {
        let decode_input = || -> Result<(Program, Subject, Option<Stop>), Stop> {
            let (subject, stop) = entry_modules.build_subject(compilation, modules, function)?;
            let reference: Program = match timeline.entries.first() {
                Some(TimelineEntry { pass, before, .. }) if before.language == Language::Mir => {
                    let listing: Listing = Listing { function, lines: &before.lines };
                    let is_raw: bool = is_raw_isel_output(&compilation.module.pipeline, pass.index);
                    Program::new(&subject, modules, Language::Mir, &[listing], is_raw)?
                }
                _ => Program::reference(&subject, modules)?,
            };
            Ok((reference, subject, stop))
        };
        let (reference, subject, machine_stop) = match decode_input() {
            Ok(decoded) => decoded,
            Err(stop) => return Ok(Err(stop)),
        };
        let mut callees: Vec<(String, Arc<Timeline>)> = Vec::new();
        for name in subject.callees() {
            callees.extend(
                optional(compilation.get_timeline(name))?.map(|found| (name.clone(), found)),
            );
        }
        let entry_count: usize = find_failing_entry(timeline).unwrap_or(timeline.entries.len());
        let is_changed = |timeline: &Timeline, index: usize| {
            timeline.entries.get(index).is_some_and(|e| e.changed)
        };
        let stages =
            timeline.entries[..entry_count].iter().enumerate().filter(|&(index, entry)| {
                entry.changed
                    || index + 1 == entry_count
                        && !timeline.entries.iter().any(|entry| entry.changed)
                    || callees.iter().any(|(_, callee)| is_changed(callee, index))
            });
        Ok(Ok(Self {
            all: stages.map(|(entry, e)| Stage { pass: &e.pass, entry, code: &e.after }).collect(),
            arguments: parse_arguments(&subject, options)?,
            compilation,
            function,
            subject,
            reference,
            timeline,
            entry_count,
            modules,
            callees,
            machine_stop,
        }))
    }

    pub fn generate_test_cases(&self, seed: u64) -> Search {
        let Self { subject, reference, arguments, compilation, .. } = self;
        Search::new(subject, reference, seed, arguments, &compilation.cancel, run_on_two_threads)
    }

    pub fn decode_stage(&self, stage: usize) -> Result<Program, Stop> {
        self.decode(self.all[stage].entry, self.all[stage].code)
    }

    /// Decodes `code` as if it were the output of the timeline entry at index `entry`.
    pub fn decode(&self, entry: usize, code: &Snapshot) -> Result<Program, Stop> {
        if let Some(stop) = self.machine_stop.as_ref().filter(|_| code.language == Language::Mir) {
            return Err(stop.clone());
        }
        let mut listings: Vec<Listing> =
            vec![Listing { function: self.function, lines: &code.lines }];
        listings.extend(self.callees.iter().filter_map(|(function, timeline)| {
            let callee: &Snapshot = &timeline.entries.get(entry)?.after;
            (callee.language == code.language).then_some(Listing { function, lines: &callee.lines })
        }));
        let next_pass: usize = self.timeline.entries[entry].pass.index + 1;
        let is_raw: bool = is_raw_isel_output(&self.compilation.module.pipeline, next_pass);
        Program::new(&self.subject, self.modules, code.language, &listings, is_raw)
    }

    pub fn check_cancelled(&self) -> Result<(), Error> {
        if self.compilation.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// More threads would exceed 1 GiB, since one execution may take 400 MB.
pub fn run_on_two_threads(work: &(dyn Fn() + Sync)) {
    join(work, work);
}

/// After it reports an error, LLVM continues with arbitrary code.
pub fn find_failing_entry(timeline: &Timeline) -> Option<usize> {
    let failing: Option<&String> =
        timeline.failure.as_ref().and_then(|failure| failure.failing_pass.as_ref());
    timeline.entries.iter().position(|entry| Some(&entry.pass.id) == failing || entry.has_error())
}

/// Whether the input of the pass at `index` still has SelectionDAG's illegal SGPR copies.
fn is_raw_isel_output(Pipeline { passes, .. }: &Pipeline, index: usize) -> bool {
    passes[index..].iter().any(|pass| pass.has_role(PassRole::SgprCopyFixup))
        && !passes.iter().any(Pass::is_global_isel_selector)
}
