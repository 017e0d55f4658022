//! Finding the pass at fault when LLVM fails. That is often not the pass that was running.

use std::sync::Arc;

use super::illegal_copy::find_illegal_copy;
use super::verifier::{
    InvalidOutput, bisect_invalid_ir, describe_invalid_code, find_invalid_mir_pass, verify_module,
};
use crate::compile::capture::{Capture, InvocationOutput, Product};
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::load::Mode;
use crate::compile::recording::{Recording, select_all_passes};
use crate::compile::step::{
    capture_assembly, capture_stop, get_pass_result, is_cut_at, list_cuts_before,
};
use crate::llvm::{Failure, Format, Pass, Side};
use crate::timeline::{self, PassEvent};

pub struct FailureAttribution<'a> {
    pub failing_pass: Option<&'a Pass>,
    pub message: String,
    /// Where LLVM itself failed, if that was later and the code up to there is reliable.
    pub crashing_pass: Option<&'a Pass>,
}

impl<'a> FailureAttribution<'a> {
    fn new(failing_pass: Option<&'a Pass>, message: String) -> Self {
        Self { failing_pass, message, crashing_pass: None }
    }

    fn from_running_pass(pass: &'a Pass, message: &str) -> Self {
        Self::new(Some(pass), format!("LLVM failed in {}:\n{message}", pass.name))
    }
}

/// Replaces an [`Error::Unattributed`] by an error that names its cause: the file, or a pass.
pub fn attribute_error(context: &CompileContext, error: Error) -> Error {
    let Error::Unattributed(failure, end) = error else { return error };
    match attribute_failure(context, &failure, end) {
        Ok(attributed) => Error::Llvm(attributed.message),
        Err(earlier @ Error::Unattributed(_, cut)) if cut < end => {
            attribute_error(context, earlier)
        }
        Err(Error::Unattributed(..)) => Error::Llvm(failure.message.clone()),
        Err(other) => other,
    }
}

/// The invocation that ends in assembly, if it succeeds.
pub fn compile_to_assembly(context: &CompileContext) -> Result<Arc<InvocationOutput>, Error> {
    let result = capture_assembly(context).and_then(|finished| match &finished.output.failure {
        Some(failure) => {
            Err(Error::Unattributed(failure.clone().into(), context.get_pipeline_end()?))
        }
        None => Ok(finished),
    });
    result.map_err(|error: Error| attribute_error(context, error))
}

/// The failure in the listed passes or after them, on the way to the assembly.
pub fn find_failure(context: &CompileContext) -> Result<Option<timeline::Failure>, Error> {
    let module = &context.module;
    let finished: Arc<InvocationOutput> = if module.ends_in_assembly() {
        capture_assembly(context)?
    } else if module.mode == Mode::Pipeline && !context.is_what_if() {
        module.run_listed_passes(&context.cancel)?.1
    } else {
        return Ok(None);
    };
    let failure: Option<&Failure> = finished.output.failure.as_ref();
    failure.map(|failure| attribute_failure(context, failure, module.end_pass)).transpose()
}

/// `end` is the index at which LLVM was to stop. A cut from there on may be waiting for this
/// result, so none is evaluated.
fn attribute_failure(
    context: &CompileContext,
    failure: &Failure,
    end: usize,
) -> Result<timeline::Failure, Error> {
    let module = &context.module;
    context.read_input()?;
    let key = (context.config.clone(), failure.message.clone(), end);
    module.caches.failures.get(&key, &context.cancel, || {
        let mut attribution = attribute_by_report(context, failure, module.first_pass, end)?;
        let mut function: Option<String> = failure.function.clone();
        // LLVM's report may name no pass, or one that failed on the output of another.
        let is_certain: bool = (attribution.failing_pass)
            .is_some_and(|pass: &Pass| pass.writes == Format::Ir || is_cut_at(context, pass));
        if !is_certain && !failure.timed_out && module.mode != Mode::Isolated {
            let known = function.as_ref().filter(|name| module.functions.contains(name));
            let selection = select_all_passes(context, known.map(String::as_str));
            let mut recording: Recording = Recording::record(context, selection, end, None)?;
            if let Some(failing) = recording.dumps.latest_function.clone() {
                let events: Vec<PassEvent> = recording.dumps.take_events(&failing);
                let reached = events.iter().rposition(|event| event.has_run).map_or(0, |i| i + 1);
                attribution = attribute_by_events(context, failure, &events, reached, end)?;
                function = function.or((!failure.is_recoverable).then_some(failing));
            }
        }
        let culprit = attribution.failing_pass.map(|pass: &Pass| pass.id.clone());
        Ok(timeline::Failure { failing_pass: culprit, function, message: attribution.message })
    })
}

/// The attribution in the timeline of `function`, which ran up to the index `reached`. It has no
/// pass if LLVM failed on another function.
pub fn attribute_in_timeline<'a>(
    context: &'a CompileContext,
    function: &str,
    failure: &Failure,
    events: &[PassEvent],
    reached: usize,
) -> Result<FailureAttribution<'a>, Error> {
    let (module, end) = (&context.module, context.module.pipeline.passes.len());
    let is_in_other_function: bool = (failure.function.as_ref())
        .is_some_and(|other: &String| other != function && module.functions.contains(other));
    if is_in_other_function && !events.iter().any(has_error_diagnostic) {
        return Ok(FailureAttribution::new(
            None,
            attribute_failure(context, failure, end)?.message,
        ));
    }
    attribute_by_events(context, failure, events, reached, end)
}

/// After an error that is only a diagnostic, LLVM continues to the end.
fn has_error_diagnostic(event: &PassEvent) -> bool {
    event.messages.iter().any(|message: &String| message.starts_with("error: "))
}

/// `events` are of the function that LLVM failed on, which ran up to the index `reached`.
fn attribute_by_events<'a>(
    context: &'a CompileContext,
    failure: &Failure,
    events: &[PassEvent],
    reached: usize,
    end: usize,
) -> Result<FailureAttribution<'a>, Error> {
    let pipeline = &context.module.pipeline;
    let last_finished: usize = reached.saturating_sub(1).max(context.module.first_pass);
    let reported: FailureAttribution = attribute_by_report(context, failure, last_finished, end)?;
    if reported.failing_pass.is_some_and(|pass: &Pass| is_cut_at(context, pass)) {
        return Ok(reported);
    }
    let diagnosing = events.iter().position(has_error_diagnostic).map(|i| &pipeline.passes[i]);
    let unfinished = pipeline
        .find_transform_from(reached)
        .filter(|pass| !failure.is_recoverable && pass.index < end);
    let crashing_pass: Option<&Pass> = diagnosing.or(unfinished);
    let earlier: &[PassEvent] = &events[..crashing_pass.map_or(0, |pass: &Pass| pass.index)];
    if let Some((pass, copy)) = find_illegal_copy(pipeline, earlier).filter(|_| !failure.timed_out)
    {
        let location: String = (crashing_pass.filter(|_| !failure.is_invalid_mir()))
            .map_or_default(|pass: &Pass| format!(" in {}", pass.id));
        let message: String = format!(
            "{} made a copy from a VGPR to an SGPR, which no GPU can do: {copy}\nLLVM then failed{location}:\n{}",
            pass.id, failure.message
        );
        return Ok(FailureAttribution { failing_pass: Some(pass), message, crashing_pass });
    }
    let message: &str = &reported.message;
    Ok(match crashing_pass.filter(|_| reported.failing_pass.is_none()) {
        None => reported,
        Some(pass) if diagnosing.is_some() || !failure.timed_out && !failure.crashed => {
            FailureAttribution::from_running_pass(pass, message)
        }
        Some(pass) => FailureAttribution::new(
            Some(pass),
            format!("{} is the first pass that was not seen to finish:\n{message}", pass.id),
        ),
    })
}

/// `reached` is the index of the first pass that is not known to have finished.
fn attribute_by_report<'a>(
    context: &'a CompileContext,
    failure: &Failure,
    reached: usize,
    end: usize,
) -> Result<FailureAttribution<'a>, Error> {
    for pass in list_cuts_before(context, if failure.timed_out { 0 } else { end }) {
        let Some(result) = optional(get_pass_result(context, pass))? else { break };
        if let Some(error) = verify_module(context, result.get_buffer())? {
            let message: String =
                format!("LLVM rejects the code that the what-if gives in {}:\n{error}", pass.id);
            return Ok(FailureAttribution::new(Some(pass), message));
        }
    }
    let passes: &[Pass] = &context.module.pipeline.passes[reached..];
    let running: Option<&Pass> = (failure.running.as_ref())
        .and_then(|running| passes.iter().find(|pass: &&Pass| pass.title == running.title));
    let invalid: InvalidOutput = match running {
        _ if failure.timed_out => None,
        _ if failure.is_invalid_ir() => bisect_invalid_ir(context, end)?,
        _ if failure.is_invalid_mir() => find_invalid_mir_pass(context, failure)?,
        Some(pass) if pass.reads == Format::Ir => bisect_invalid_ir(context, pass.index.min(end))?,
        Some(pass) => {
            match optional(capture_stop(context, (pass, Side::Before), Product::VerifiedStop))? {
                Some(Some(Capture { module: Some(Err(earlier)), .. })) => {
                    find_invalid_mir_pass(context, &earlier)?
                }
                _ => None,
            }
        }
        None => None,
    };
    Ok(match (invalid, running) {
        (Some((pass, error)), _) => {
            FailureAttribution::new(Some(pass), describe_invalid_code(pass, &error))
        }
        (None, Some(pass)) => FailureAttribution::from_running_pass(pass, &failure.message),
        (None, None) => FailureAttribution::new(None, failure.message.clone()),
    })
}
