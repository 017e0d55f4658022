//! The trace of a stepped pass, with its verdict and what is observed beside it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cross_function_state::matches_when_alone;
use super::validator::{Validation, validate_stepper};
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::module_state::ModuleState;
use crate::compile::pass_trace::PassTrace;
use crate::compile::step::{capture_module, create_stepper};
use crate::compile::verdict::Verdict;
use crate::compile::what_if::WhatIf;
use crate::gpu::Gpu;
use crate::llvm::{Pass, Side};
use crate::steppers::{NEWEST_RULES, Stepper};
use crate::timeline::{FunctionState, PassEvent, Snapshot, TimelineBuilder, build_observed_trace};
use crate::trace::Trace;

pub fn trace_pass(
    context: &CompileContext,
    stepper: &dyn Stepper,
    function: &str,
    pass: &Pass,
) -> Result<PassTrace, Error> {
    let Validation { stepped, mut verdict, snapshots } =
        validate_stepper(context, stepper, function, pass)?;
    let (has_code, mut trace): (bool, Trace) = (stepped.code().is_some(), stepped.trace);
    let Some([before, after]) = snapshots else { return Ok(PassTrace::new(pass, trace, verdict)) };
    if let Verdict::Differs(difference) = &verdict
        && let Some(state) = stepper.leak(context.module.get_toolchain_release())
        && optional(matches_when_alone(context, stepper, function, pass))? == Some(true)
    {
        verdict = Verdict::Unchecked(format!(
            "{state}; with @{function} alone LLVM's output is the stepper's\n\
             In this module they differ {difference}"
        ));
    }
    let input: Arc<ModuleState> = capture_module(context, pass, Side::Before)?;
    let is_what_if: bool = matches!(verdict, Verdict::WhatIf { .. });
    let mut diverging: Vec<usize> = Vec::new();
    if is_what_if {
        let pass_stepper = create_stepper(context, stepper, pass)?;
        let plain = optional(pass_stepper.step_function(&WhatIf::default(), &input, function))?;
        diverging = plain.map_or_default(|plain| find_diverging_steps(&trace, &plain.trace));
    }
    let achievements: Vec<String> = stepper.achievements(&trace);
    let changed: bool = !before.is_same_code(&after);
    if changed && !has_code && !is_what_if {
        trace.append_rewrite(observe_rewrite(pass, before, after));
    }
    if let Verdict::Differs(difference) = &verdict {
        trace.append_observation(format!("LLVM's output differs from the stepper's: {difference}"));
    }
    let novelty = get_version_warning(&context.module.get_target(function, &input.module).gpu);
    Ok(PassTrace {
        changed,
        summary_lines: achievements,
        diverging,
        version_warning: novelty,
        ..PassTrace::new(pass, trace, verdict)
    })
}

fn get_version_warning(gpu: &Gpu) -> Option<String> {
    let release = (gpu.release > NEWEST_RULES).then(|| format!("LLVM {}", gpu.release));
    let newer: String = release.or_else(|| (!gpu.is_known).then(|| gpu.name.clone()))?;
    Some(format!("{newer} is newer than the stepper"))
}

/// LLVM's own edits, for a stepper that only decides.
fn observe_rewrite(pass: &Pass, before: Snapshot, after: Snapshot) -> Trace {
    let [before, after] = [before, after].map(|code| FunctionState { code, context: None });
    let event: PassEvent = PassEvent { after: Some(after), ..PassEvent::default() };
    build_observed_trace(
        &TimelineBuilder::new(before).finish([(pass, event)], &|_| false).entries[0],
    )
}

/// The steps of `trace` whose decision has another outcome in `plain`.
fn find_diverging_steps(trace: &Trace, plain: &Trace) -> Vec<usize> {
    let outcomes: FxHashMap<_, _> =
        plain.decisions().map(|(_, decision)| (&decision.id, decision.taken())).collect();
    let diverging = trace.decisions().filter(|(_, decision)| {
        outcomes.get(&decision.id).is_some_and(|taken| *taken != decision.taken())
    });
    diverging.map(|(step, _)| step).collect()
}
