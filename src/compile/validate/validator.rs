//! Comparing a stepper's outcome with LLVM's.

use std::sync::Arc;

use crate::compile::capture::Product;
use crate::compile::context::CompileContext;
use crate::compile::error::Error;
use crate::compile::failure::{attribute_error, verify_function};
use crate::compile::module_state::ModuleState;
use crate::compile::step::{capture_module, capture_stop, create_stepper};
use crate::compile::verdict::Verdict;
use crate::llvm::{Pass, Side};
use crate::parallel::join;
use crate::steppers::{Answers, Code, Facts, Judge, Outcome, Stepped, Stepper};
use crate::timeline::Snapshot;
use crate::trace::MAX_STEPS;

pub struct Validation {
    pub stepped: Stepped,
    pub verdict: Verdict,
    /// The function before and after the pass. `None` if the trace is truncated.
    pub snapshots: Option<[Snapshot; 2]>,
}

/// Steps `function` while LLVM runs `pass`, and compares the two.
pub fn validate_stepper(
    context: &CompileContext,
    stepper: &dyn Stepper,
    function: &str,
    pass: &Pass,
) -> Result<Validation, Error> {
    let reference = &CompileContext { cancel: context.cancel.create_child(), ..context.clone() };
    let step = || {
        let stepped = capture_module(context, pass, Side::Before).and_then(|input| {
            let pass_stepper = create_stepper(context, stepper, pass)?;
            Ok((pass_stepper.step_truncated(context.what_if(), &input, function)?, input))
        });
        // What is too much for the stepper may keep LLVM busy for minutes, with nothing to compare.
        if match &stepped {
            Ok(((stepped, _), _)) => stepped.trace.is_cut_short,
            Err(error) => matches!(error, Error::PastLimit(_)),
        } {
            reference.cancel.cancel();
        }
        stepped
    };
    let (after, stepped) = join(|| capture_module(reference, pass, Side::After), step);
    let ((stepped, analyses), before): ((Stepped, Answers), Arc<ModuleState>) = stepped?;
    if stepped.trace.is_cut_short {
        let verdict = Verdict::Unchecked(format!("only the start of over {MAX_STEPS} steps"));
        return Ok(Validation { stepped, verdict, snapshots: None });
    }
    let after = after.map_err(|error: Error| attribute_error(context, error));
    let input: Code =
        before.get_code(function).ok_or_else(|| Error::missing_function(function, pass))?;
    let expected: Result<Code, Error> = (after.as_ref().map_err(Clone::clone)).and_then(|after| {
        after.get_code(function).ok_or_else(|| Error::missing_function(function, pass))
    });
    let difference: Result<Option<String>, Error> =
        (expected.clone()).and_then(|expected: Code| {
            find_difference(stepper, &stepped, &analyses, [input, expected])
        });
    let output: &str = expected.ok().map(|code| code.text).or(stepped.code()).unwrap_or(input.text);
    let snapshots =
        [input.text, output].map(|code| Snapshot::from_text(stepped.trace.language, code));

    let is_skipped: bool = after.is_ok()
        && snapshots[0].is_same_code(&snapshots[1])
        && is_skipped_by_option(context, function, pass)?;
    let unsupported_reason: Option<String> =
        is_skipped.then(|| "LLVM was told to skip this pass".to_owned()).or(stepped.gap.clone());
    let is_what_if: bool = context.overrides_rule_of(stepper)
        || stepped.trace.decisions().any(|(_, decision)| decision.flipped);
    let verdict: Verdict = match (difference, unsupported_reason) {
        (Err(Error::Cancelled), _) => return Err(Error::Cancelled),
        (difference, _) if is_what_if => {
            Verdict::WhatIf { same_as_llvm: difference.ok().map(|found| found.is_none()) }
        }
        (Err(Error::Llvm(message)), _) => Verdict::LlvmFailed(message),
        (Err(error), _) => Verdict::Unchecked(error.to_string()),
        (Ok(_), _)
            if stepped.trace.fault().is_some()
                && let Some(message) = verify_function(context, &*after?, function, pass)? =>
        {
            Verdict::LlvmFailed(message)
        }
        (Ok(_), Some(reason)) => Verdict::Unchecked(reason),
        (Ok(difference), None) => difference.map_or(Verdict::Match, Verdict::Differs),
    };
    Ok(Validation { stepped, verdict, snapshots: Some(snapshots) })
}

/// Whether the user's own `-opt-bisect` or `-opt-disable` kept `pass` from running on `function`.
fn is_skipped_by_option(
    context: &CompileContext,
    function: &str,
    pass: &Pass,
) -> Result<bool, Error> {
    let options = context.module.base.options.iter().map(|option| option.trim_start_matches('-'));
    let disabled = options.clone().filter_map(|option: &str| option.strip_prefix("opt-disable="));
    if disabled.flat_map(|names: &str| names.split(',')).any(|name: &str| name == pass.name) {
        return Ok(true);
    }
    if !options.clone().any(|option: &str| option.starts_with("opt-bisect")) {
        return Ok(false);
    }
    // The log must end at the pass, so this takes no shared capture.
    let capture = capture_stop(&context.with_config(|_| ()), (pass, Side::After), Product::Module)?;
    let log: &str = capture.as_ref().map_or("", |capture| &capture.finished.output.log);
    let suffixes =
        [&pass.name, &pass.title].map(|name| format!(") {name} on function ({function})"));
    let last = log.lines().rfind(|line| suffixes.iter().any(|suffix| line.ends_with(suffix)));
    Ok(last.is_some_and(|line: &str| line.starts_with("BISECT: NOT")))
}

/// `sides` is the function as LLVM has it before and after the pass.
fn find_difference(
    stepper: &dyn Stepper,
    stepped: &Stepped,
    analyses: &Answers,
    sides @ [before, after]: [Code; 2],
) -> Result<Option<String>, Error> {
    if stepped.trace.fault().is_some() {
        return Ok(Some("the stepper ends in a fault, but LLVM's output is valid".to_owned()));
    }
    let difference: Option<Option<String>> = match (stepper.judge(), &stepped.outcome) {
        (Judge::Code(compare), Outcome::Code(text)) => {
            Some(compare(Code { text, module: before.module }, after))
        }
        (Judge::Facts(read), Outcome::Facts(actual)) => {
            read(sides, analyses).map(|expected: Facts| find_differing_fact(actual, &expected))
        }
        _ => None,
    };
    difference.ok_or_else(|| Error::Unavailable("LLVM does not say what it found".to_owned()))
}

fn find_differing_fact(actual: &Facts, expected: &Facts) -> Option<String> {
    let mut names = actual.keys().chain(expected.keys());
    let name = names.find(|&name| actual.get(name) != expected.get(name))?;
    let [actual, expected]: [&str; 2] =
        [actual, expected].map(|facts: &Facts| facts.get(name).map_or("nothing", String::as_str));
    Some(format!("of {name}:\nstepper: {actual}\nLLVM:    {expected}"))
}
