//! `trace`: the steps of one pass.

pub mod text;

use std::sync::Arc;

use crate::compile::{Compilation, Error, ModuleState, PassTrace, for_each_timeline, optional};
use crate::llvm::{Pass, Side};
use crate::trace::{DecisionId, Mark, Trace};

/// Calls `consume` for every function that reaches `pass`.
pub fn for_each_trace<E: From<Error>>(
    compilation: &Compilation,
    pass: &Pass,
    mut consume: impl FnMut(&str, Result<Arc<PassTrace>, Error>) -> Result<(), E>,
) -> Result<(), E> {
    if compilation.module.has_stepper(pass) {
        return compilation.module.functions.iter().try_for_each(|function| {
            trace_if_reached(compilation, function, pass)
                .map_or(Ok(()), |traced| consume(function, traced))
        });
    }
    for_each_timeline(compilation, |function, timeline| {
        match PassTrace::from_timeline(&timeline, function, pass) {
            Err(Error::Unavailable(_)) => Ok(()),
            traced => consume(function, traced.map(Arc::new)),
        }
    })
}

/// Returns `None` if `function` no longer exists when `pass` runs, as after inlining.
pub(super) fn trace_if_reached(
    compilation: &Compilation,
    function: &str,
    pass: &Pass,
) -> Option<Result<Arc<PassTrace>, Error>> {
    let traced: Result<Arc<PassTrace>, Error> = compilation.get_trace(function, pass);
    let is_removed = |input: Arc<ModuleState>| input.get_code(function).is_none();
    (traced.is_ok() || !compilation.capture_module(pass, Side::Before).is_ok_and(is_removed))
        .then_some(traced)
}

/// Returns the lines that each step adds and removes.
pub fn group_edits_by_step(trace: &Trace) -> Vec<Vec<(Mark, &str)>> {
    let mut edits: Vec<Vec<(Mark, &str)>> = vec![Vec::new(); trace.steps.len()];
    for line in trace.lines.iter().filter(|line| !line.text.trim().is_empty()) {
        for (mark, step) in
            [(Mark::Added, line.life.made_at()), (Mark::Removed, line.life.removed_at())]
        {
            step.inspect(|&step| edits[step].push((mark, line.text.trim())));
        }
    }
    edits
}

/// Returns the flips of the what-if that match no decision.
pub fn find_stale_flips(compilation: &Compilation) -> Result<Vec<DecisionId>, Error> {
    let mut stale: Vec<DecisionId> = Vec::new();
    for flip in &compilation.what_if().flips {
        let is_stale: bool = match compilation.module.locate_flip(flip) {
            Some((function, _)) if !compilation.contains_function(function) => false,
            Some((function, pass)) => {
                optional(compilation.get_trace(function, pass))?.is_some_and(|traced| {
                    let mut decisions = traced.trace.decisions().map(|(_, decision)| decision);
                    !decisions.any(|decision| {
                        decision.flipped && decision.id.identity() == flip.identity()
                    })
                })
            }
            None => true,
        };
        stale.extend(is_stale.then(|| flip.clone()));
    }
    Ok(stale)
}
