//! The function, pass and step that the UI opens on.

use std::sync::Arc;

use regex::regex;

use super::breakpoints::Breakpoint;
use crate::compile::{Compilation, Error, LoadedModule, ModuleState, optional};
use crate::llvm::{Pass, PassKind};
use crate::trace::{Step, Trace};

/// Returns the first kernel or shader, or else the first function.
pub fn find_initial_function(state: &ModuleState) -> Option<&str> {
    let functions: Vec<&str> = state.list_functions();
    let is_entry = |name: &&str| -> bool { state.module.entry_convention(name).is_some() };
    functions.iter().copied().find(is_entry).or(functions.first().copied())
}

/// Returns the pass named by `--pass` or by the file's `OPEN:` line. Otherwise returns the first
/// stepped pass in which a decision leads to an edit, or else that changes `function`, or refuses to.
pub fn find_initial_pass(compilation: &Compilation, function: &str) -> Result<Pass, Error> {
    let module: &LoadedModule = &compilation.module;
    if let Some(requested) = &module.request.pass {
        return module.find_pass(requested).cloned();
    }
    if let Some((pass, _)) = read_open_directive(module) {
        return Ok(pass.clone());
    }
    let [mut first_changing, mut first_refusing]: [Option<&Pass>; 2] = [None; 2];
    // The file as written shows which passes have nothing to do, without waiting for LLVM.
    let is_candidate = |pass: &&Pass| -> bool {
        pass.kind == PassKind::Analysis || pass.could_change(&[module.source_module.module.text()])
    };
    for pass in module.list_stepped_passes().filter(is_candidate) {
        let Some(traced) = optional(compilation.get_trace(function, pass))? else { continue };
        if traced.changed && find_decision_before_edit(&traced.trace).is_some() {
            return Ok(pass.clone());
        }
        first_changing = first_changing.or(traced.changed.then_some(pass));
        first_refusing =
            first_refusing.or(traced.trace.steps.iter().any(is_refusal).then_some(pass));
    }
    let stepped: Option<&Pass> =
        first_changing.or(first_refusing).or(module.list_stepped_passes().next());
    Ok(stepped.unwrap_or(&module.get_passes()[0]).clone())
}

/// Returns the pass and the conditions of a comment such as `; OPEN: fold refusal %5`, or `None` if
/// the file has no such line or that pass does not run.
fn read_open_directive(module: &LoadedModule) -> Option<(&Pass, Vec<Breakpoint>)> {
    let text: Arc<str> = module.source_module.get_text();
    let line: &str = regex!("(?m)^[;#] *OPEN:(.*)").captures(&text)?.get(1)?.as_str();
    let mut words = line.split_whitespace();
    let pass: &Pass = module.find_pass(words.next()?).ok()?;
    Some((pass, words.filter_map(|word| word.parse().ok()).collect()))
}

/// Returns the first step that meets every condition of the file's `OPEN:` line for `pass`. Otherwise
/// returns the first decision that leads to an edit, or else the first edit, or the first refusal.
pub fn find_initial_step(module: &LoadedModule, pass: &Pass, trace: &Trace) -> usize {
    let find_first = |predicate: &dyn Fn(&Step) -> bool| trace.steps.iter().position(predicate);
    read_open_directive(module)
        .filter(|(named, conditions)| *named == pass && !conditions.is_empty())
        .and_then(|(_, conditions)| {
            find_first(&|step| {
                conditions.iter().all(|condition| condition.matches_step(trace, step))
            })
        })
        .or_else(|| find_decision_before_edit(trace))
        .or_else(|| find_first(&|step| step.edits_code && !step.observed))
        .or_else(|| find_first(&is_refusal))
        .or_else(|| find_first(&|step| step.edits_code))
        .unwrap_or(0)
}

/// Returns the outermost decision of the first top-level step that decides and then edits. Nested
/// decisions only supply its reasons.
fn find_decision_before_edit(trace: &Trace) -> Option<usize> {
    let mut outermost: Option<(u8, usize)> = None;
    for (index, step) in trace.steps.iter().enumerate() {
        outermost = outermost.filter(|_| step.depth > 0);
        if step.decision.is_some() && !is_refusal(step) {
            outermost = outermost.into_iter().chain([(step.depth, index)]).min();
        }
        if let Some((_, decision)) = outermost.filter(|_| step.edits_code) {
            return Some(decision);
        }
    }
    None
}

fn is_refusal(step: &Step) -> bool {
    step.decision.as_ref().is_some_and(|decision| decision.refusal().is_some())
}
