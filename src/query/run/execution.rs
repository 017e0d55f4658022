//! Records the execution of one snapshot on one input.

use super::result::RunOptions;
use super::stages::{EntryModules, Stages};
use crate::compile::{Compilation, Error};
use crate::exec::{Input, Modules, Program, Recording, Stop, Trial};
use crate::llvm::Pass;
use crate::query::error::QueryError;
use crate::timeline::Snapshot;

const MAX_REFERENCE_STEPS: u64 = 200_000;

pub struct Execution {
    /// The output of the pass.
    pub code: Snapshot,
    pub recording: Recording,
    /// Why the execution ended before the function did.
    pub stop: Option<Stop>,
    pub input: Input,
    pub wave_size: usize,
    /// For each lane, the arguments that are not pointers: `%a = 3`.
    pub arguments: Vec<Vec<String>>,
}

/// Without `input`, uses the first one that `options` generate.
pub fn record_execution(
    compilation: &Compilation,
    function: &str,
    pass: &Pass,
    input: Option<&Input>,
    options: &RunOptions,
) -> Result<Execution, Error> {
    let to_error = |stop: Stop| QueryError::NotRunnable { function, stop };
    let (entry, timeline) = (EntryModules::load(compilation)?, compilation.get_timeline(function)?);
    let modules: Modules = entry.parse();
    let stages: Stages = Stages::new(compilation, &entry, &modules, function, &timeline, options)?
        .map_err(to_error)?;
    let Stages { subject, reference, arguments, .. } = &stages;
    let index: Option<usize> = timeline.entries.iter().position(|entry| entry.pass.id == pass.id);
    let index: usize = index.ok_or(QueryError::PassNotReached { function, pass: &pass.id })?;
    let code: Snapshot = timeline.entries[index].after.clone();
    let program: Program = stages.decode(index, &code).map_err(to_error)?;
    let input =
        input.cloned().or_else(|| stages.generate_test_cases(options.seed).example().cloned());
    let case =
        input.and_then(|input| Trial::new(subject, reference, input, MAX_REFERENCE_STEPS).ok());
    stages.check_cancelled()?;
    // An execution without a defined result is still shown, up to its undefined behaviour.
    let case: Trial = case
        .map_or_else(|| Trial::unjudged(subject, options.seed, arguments), Ok)
        .map_err(to_error)?;
    let (recording, stop) = case.record(subject, &program);
    let list_arguments = |lane: usize| {
        let scalars = case.input.scalars(subject, lane).into_iter();
        scalars.map(|[name, value, _]| format!("{name} = {value}")).collect()
    };
    let arguments: Vec<Vec<String>> = (0..subject.wave()).map(list_arguments).collect();
    Ok(Execution { code, recording, stop, input: case.input, wave_size: subject.wave(), arguments })
}
