//! Finds the first pass and the first decision at which two compiles differ.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::result::Comparison;
use crate::code::asm::{AsmFunction, AsmLine};
use crate::code::{IgnoreFlags, normalize_line};
use crate::compile::{Compilation, Error, collect_timelines, optional};
use crate::gpu::Gpu;
use crate::parallel::join;
use crate::query::error::QueryError;
use crate::timeline::{Diff, Timeline, find_first_difference};
use crate::trace::{Decision, Step, Trace};

/// Returns the function of `right` with the name `function`, or the only one if both have only one.
pub fn find_counterpart<'a>(
    left: &[String],
    right: &'a [String],
    function: &str,
) -> Option<&'a str> {
    let only: Option<&String> = right.first().filter(|_| left.len() == 1 && right.len() == 1);
    right.iter().find(|other| *other == function).or(only).map(String::as_str)
}

pub fn find_unmatched_functions<'a>(left: &'a [String], right: &[String]) -> Vec<&'a String> {
    left.iter().filter(|name| find_counterpart(left, right, name).is_none()).collect()
}

pub fn compare_function(
    left: &Compilation,
    right: &Compilation,
    function: &str,
) -> Result<Comparison, Error> {
    let other: &str = find_counterpart(&left.module.functions, &right.module.functions, function)
        .map_or_else(|| right.module.find_function(function), Ok)?;
    let (left, right) = (left.for_function(function), right.for_function(other));
    let timelines = join(|| left.get_timeline(function), || right.get_timeline(other));
    compare_timelines([&left, &right], [function, other], [timelines.0?, timelines.1?])
}

/// Compares every function that both sides have, from one compile of each side.
pub fn compare_all(left: &Compilation, right: &Compilation) -> Result<Vec<Comparison>, Error> {
    let timelines = join(|| collect_timelines(left), || collect_timelines(right));
    let timelines = [timelines.0?, timelines.1?];
    let comparisons = left.module.functions.iter().filter_map(|function| {
        let other: &str =
            find_counterpart(&left.module.functions, &right.module.functions, function)?;
        let pair = [timelines[0].get(function)?, timelines[1].get(other)?].map(Arc::clone);
        Some(compare_timelines([left, right], [function, other], pair))
    });
    comparisons.collect()
}

fn compare_timelines(
    sides @ [left, right]: [&Compilation; 2],
    functions: [&str; 2],
    timelines: [Arc<Timeline>; 2],
) -> Result<Comparison, Error> {
    let get_code = |side: usize| get_comparable_assembly(sides[side], functions[side]);
    let code = join(|| get_code(0), || get_code(1));
    // Two releases print much equal code differently, so equal assembly is decisive.
    let is_equal: bool = left.module.get_toolchain_release()
        != right.module.get_toolchain_release()
        && sides.iter().all(|side| side.module.ends_in_assembly())
        && matches!(&code, (Ok(left), Ok(right)) if left.has_same_instructions(right));
    let gpu: Gpu = right.module.get_target(functions[1], &right.module.source_module.module).gpu;
    let difference =
        (!is_equal).then(|| find_first_difference(&timelines[0], &timelines[1], &gpu)).flatten();
    let mut first_decisions: Option<[Option<String>; 2]> = None;
    if let Some((entry, _)) = difference.filter(|(entry, _)| left.module.has_stepper(&entry.pass)) {
        let [left, right] = [0, 1].map(|side| {
            let pass = sides[side].module.find_pass(&entry.pass.id);
            optional(pass.and_then(|pass| sides[side].get_trace(functions[side], pass)))
        });
        first_decisions =
            left?.zip(right?).and_then(|(l, r)| find_first_decisions([&l.trace, &r.trace]));
    }
    if left.cancel.is_cancelled() {
        return Err(Error::Cancelled);
    }
    Ok(Comparison {
        functions: functions.map(str::to_owned),
        first_difference: difference.map(|(entry, _)| entry.pass.clone()),
        diff: difference.map(|(_, [left, right])| Diff::between(left, right)),
        first_decisions,
        left: code.0,
        right: code.1,
        timelines,
    })
}

/// An LLVM that lacks an intrinsic may compile it as a call, which is no basis for a comparison.
fn get_comparable_assembly(side: &Compilation, function: &str) -> Result<Arc<AsmFunction>, Error> {
    let code: Arc<AsmFunction> = side.get_function_assembly(function)?;
    if let Some(name) = code.lines.iter().find_map(AsmLine::find_intrinsic) {
        let toolchain: String = side.module.get_toolchain_label();
        return Err(QueryError::MissingIntrinsic { toolchain, name }.into());
    }
    Ok(code)
}

/// Returns the first decision with opposite outcomes, or else the first that only one side makes.
fn find_first_decisions(traces: [&Trace; 2]) -> Option<[Option<String>; 2]> {
    let sides = traces.map(index_decisions);
    let is_taken = |step: &Step| step.decision.as_deref().is_some_and(Decision::taken);
    let opposed = sides[0].keys().find(|key| {
        sides[1].get(*key).is_some_and(|right| is_taken(right) != is_taken(sides[0][*key]))
    });
    let find_unmatched = |side: usize| {
        let unmatched = sides[side].iter().filter(|(key, _)| !sides[1 - side].contains_key(*key));
        // An unmatched "no" leaves the code as the other side has it.
        unmatched.min_by_key(|(_, step)| !is_taken(step)).map(|(key, _)| key)
    };
    let key = opposed.or_else(|| find_unmatched(0)).or_else(|| find_unmatched(1))?;
    Some(sides.each_ref().map(|side| side.get(key).map(|step| step.text.clone())))
}

/// Keys each decision by its kind, its subjects without their numbers, and its occurrence count.
/// Decision ids cannot be used: their fingerprints depend on a release's syntax.
fn index_decisions(trace: &Trace) -> IndexMap<(String, usize), &Step> {
    let mut counts: FxHashMap<String, usize> = FxHashMap::default();
    let keyed = trace.decisions().map(|(index, decision)| {
        let step: &Step = &trace.steps[index];
        let names = step.subjects.iter().map(|subject| &subject.name);
        let subjects = names.map(|name| normalize_line(name, IgnoreFlags::VALUE_NUMBERS));
        let key: String = std::iter::once(decision.question.name.into()).chain(subjects).collect();
        let count: usize = *counts.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        ((key, count), step)
    });
    keyed.collect()
}
