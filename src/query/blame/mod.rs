//! `blame`: the pass that created a line of the assembly, and what later passes did to it.

mod result;
pub mod text;
mod token_diff;

pub use result::{Blame, BlameEntry};

use std::sync::Arc;

use itertools::Itertools;

use crate::code::{IgnoreFlags, Language, line, normalize_line};
use crate::compile::{Compilation, Error, optional};
use crate::timeline::{Change, InstructionHistory, build_observed_trace};
use crate::trace::{LineId, LineVersion, Trace};

/// `assembly_line` indexes the lines of the function's assembly.
pub fn blame_instruction(
    compilation: &Compilation,
    function: &str,
    assembly_line: usize,
) -> Result<Blame, Error> {
    // LLVM may crash on another function before it reaches this one.
    let compilation: &Compilation = &compilation.without_crashing_functions(function)?;
    let (assembly, lineage) =
        (compilation.get_function_assembly(function)?, compilation.get_provenance(function)?);
    let Some(trail) = InstructionHistory::from_assembly(&lineage, &assembly, assembly_line) else {
        return Ok(Blame::default());
    };
    let history = trail.changes.iter().map(|change| build_entry(compilation, function, change));
    let input = trail.input.zip(lineage.timeline.entries.first());
    Ok(Blame {
        is_matched: true,
        history: history.try_collect()?,
        origin: trail.find_origin(),
        input: input.map(|(line, first)| Arc::clone(&first.before.lines[line])),
        is_certain: trail.is_certain,
        has_addresses: lineage.has_addresses,
    })
}

fn build_entry(
    compilation: &Compilation,
    function: &str,
    change: &Change,
) -> Result<BlameEntry, Error> {
    let Change { entry, kind, is_certain, is_guess, .. } = *change;
    let (mut step, mut stepper_step) = (None, None);
    if compilation.module.get_passes().iter().any(|pass| pass.id == entry.pass.id) {
        if compilation.find_stepper(&entry.pass).is_none() {
            step = find_observed_step(change);
        } else if let Some(traced) = optional(compilation.get_trace(function, &entry.pass))? {
            step = find_writing_step(&traced.trace, change);
            stepper_step = step.map(|index| traced.trace.steps[index].clone());
        }
    }
    let get_old_line = |line: &usize| Arc::clone(&entry.before.lines[*line]);
    Ok(BlameEntry {
        pass: entry.pass.clone(),
        kind,
        before: change.before.as_ref().map(get_old_line),
        others: change.other_sources.iter().map(get_old_line).collect(),
        after: Arc::clone(&entry.after.lines[change.after]),
        step,
        stepper_step,
        is_certain,
        is_guess,
    })
}

fn find_observed_step(change: &Change) -> Option<usize> {
    let id: LineId = LineId((change.entry.before.lines.len() + change.after) as u32);
    let trace: Trace = build_observed_trace(change.entry);
    trace.lines.iter().find(|line| line.life.is_final() && line.id == id)?.life.made_at()
}

/// Returns the step of a stepper that gave the changed line its final text.
fn find_writing_step(trace: &Trace, Change { entry, after, .. }: &Change) -> Option<usize> {
    // A stepper's listing has another syntax than a dump, but the same instructions.
    let output = trace.lines.iter().filter(|line| line.life.is_final());
    let output: Vec<&LineVersion> =
        output.filter(|line| line::is_instruction(&line.text)).collect();
    let position: usize = entry.after.iter_instructions().position(|(line, _)| line == *after)?;
    let last: &LineVersion = (output.len() == entry.instructions).then(|| output[position])?;
    // A later step may only have cleared a `killed` flag.
    let mut ignored: IgnoreFlags = IgnoreFlags::LIVENESS;
    ignored.set(IgnoreFlags::VALUE_NUMBERS, trace.language == Language::Ir);
    let versions = trace.lines.iter().filter(|line| {
        line.id == last.id
            && normalize_line(&line.text, ignored) == normalize_line(&last.text, ignored)
    });
    versions.filter_map(|line| line.life.made_at()).min()
}
