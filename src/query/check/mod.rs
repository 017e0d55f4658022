//! `check`: every stepper's verdict on every function.

mod result;
pub mod text;

pub use result::{Check, CheckNote};

use itertools::Itertools;

use super::error::QueryError;
use super::names::resolve_passes;
use super::trace::trace_if_reached;
use crate::code::Language;
use crate::compile::{Compilation, Error, LoadedModule, Verdict, map_batches, optional};
use crate::llvm::Pass;
use crate::parallel::{join, parallel_map};
use crate::timeline::Failure;

/// Returns the stepped passes that `name` selects, or all of them.
pub fn select_passes<'a>(
    module: &'a LoadedModule,
    name: Option<&str>,
) -> Result<Vec<&'a Pass>, Error> {
    let Some(name) = name else { return Ok(module.list_stepped_passes().collect()) };
    let (pass, instances): (&Pass, Vec<&Pass>) =
        (module.find_pass(name)?, resolve_passes(module, name)?);
    if !module.has_stepper(pass) {
        return Err(QueryError::NoStepper(&pass.name).into());
    }
    Ok(module.list_stepped_passes().filter(|pass| instances.contains(pass)).collect())
}

/// Returns a check for each pass and each function that reaches it, in pipeline order. With
/// `has_pass_filter`, other passes get no check. Calls `on_progress` for each function and pass.
pub fn check_functions<'a>(
    compilation: &'a Compilation,
    functions: &[&str],
    passes: &[&'a Pass],
    has_pass_filter: bool,
    on_progress: impl Fn() + Sync,
) -> Result<(Vec<Check<'a>>, Vec<CheckNote>), Error> {
    let module: &LoadedModule = &compilation.module;
    let mut notes: Vec<CheckNote> =
        Vec::from_iter(passes.is_empty().then_some(CheckNote::NoSteppedPass(module.mode)));
    if !has_pass_filter {
        notes.extend(module.find_missing_stepped_passes().map(CheckNote::MissingPass));
    }
    let check_batch = |compilation: &Compilation, batch: &[&str]| {
        let shared: Compilation = compilation.with_shared_capture(passes);
        let check_pass = |pass: &&'a Pass| -> Result<Vec<Option<Check>>, Error> {
            let functions = batch.iter().inspect(|_| on_progress());
            functions.map(|function| check_function(&shared, function, pass)).collect()
        };
        let (failure, by_pass) =
            join(|| optional(shared.find_failure()), || parallel_map(passes, check_pass));
        let (failure, mut by_pass): (_, Vec<Vec<_>>) =
            (failure?.flatten(), by_pass.into_iter().try_collect()?);
        let take_checks =
            |index: usize| by_pass.iter_mut().filter_map(|row| row[index].take()).collect();
        Ok((0..batch.len()).map(take_checks).map(|checks| (checks, failure.clone())).collect())
    };
    let (mut checks, mut failure): (Vec<Check>, Option<Failure>) = Default::default();
    let collect = |function: &str, (new, new_failure): (Vec<Check<'a>>, Option<Failure>)| {
        if new.is_empty() && !passes.is_empty() {
            notes.push(CheckNote::RemovedFunction(function.to_owned()));
        }
        checks.extend(new);
        failure = failure.take().or(new_failure);
        Ok::<(), Error>(())
    };
    map_batches(compilation, functions, check_batch, collect)?;
    checks.sort_by_key(|check| check.pass.index);
    for check in checks.iter_mut().filter(|check| matches!(check.verdict, Verdict::LlvmFailed(_))) {
        // LLVM may have failed on another function, without which it compiles this one.
        let without_failing: Compilation =
            compilation.without_crashing_functions(&check.function)?;
        if let Some(retry) = check_function(&without_failing, &check.function, check.pass)? {
            *check = retry;
        }
    }
    match failure.and_then(|failure| convert_failure(module, failure, &checks)) {
        // Where MIR enters the pipeline is only a guess, unless a RUN line says.
        Some(Check { function, verdict, .. })
            if has_pass_filter
                || !function.is_empty() && !functions.contains(&&*function)
                || module.language == Language::Mir && module.provenance.run_line.is_none() =>
        {
            notes
                .push(CheckNote::CompileFails(verdict.get_detail().unwrap_or_default().to_owned()));
        }
        check => checks.extend(check),
    }
    Ok((checks, notes))
}

/// Returns `None` if `function` does not reach `pass`.
fn check_function<'a>(
    compilation: &Compilation,
    function: &str,
    pass: &'a Pass,
) -> Result<Option<Check<'a>>, Error> {
    let Some(traced) = trace_if_reached(compilation, function, pass) else { return Ok(None) };
    compilation.evict_trace(function, pass);
    Ok(Some(match traced {
        Ok(traced) => Check {
            changed: Some(traced.changed),
            observed_count: traced.observed_decisions,
            version_warning: traced.version_warning.clone(),
            ..Check::new(function, pass, traced.verdict.clone())
        },
        Err(Error::Llvm(message)) => Check::new(function, pass, Verdict::LlvmFailed(message)),
        Err(error @ (Error::Cancelled | Error::Input { .. })) => return Err(error),
        Err(error) => Check::new(function, pass, Verdict::Unchecked(error.to_string())),
    }))
}

/// Returns a check for the pass in which LLVM fails, unless `checks` has one.
fn convert_failure<'a>(
    module: &'a LoadedModule,
    failure: Failure,
    checks: &[Check],
) -> Option<Check<'a>> {
    let failing =
        module.pipeline.passes.iter().find(|pass| Some(&pass.id) == failure.failing_pass.as_ref());
    // A failure after the last pass is the assembly printer's.
    let pass: &Pass = failing.or(module.pipeline.find_assembly_printer())?;
    let function: String = failure.function.unwrap_or_default();
    let is_reported: bool = checks.iter().any(|check| {
        (matches!(check.verdict, Verdict::LlvmFailed(_)) && check.pass == pass)
            && (check.function == function || function.is_empty())
    });
    (!is_reported).then(|| Check::new(&function, pass, Verdict::LlvmFailed(failure.message)))
}
