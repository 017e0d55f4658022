//! Explains a stepper's remark: checks it against the machine code, compiles its suggested changes,
//! and maps its values to the input file and the source.

mod context;
mod result;
mod sources;
mod suggestions;
mod text;
mod waits;

pub(super) use context::FunctionContext;
pub use result::ExplainedRemark;
pub(super) use waits::WaitMapping;
pub use waits::{WaitNote, compute_wait_notes};

use std::sync::Arc;

use itertools::Itertools;

use crate::code::asm::Unit;
use crate::code::{Line, line};
use crate::compile::{Error, PassTrace, optional};
use crate::query::numbering::InputNumbering;
use crate::trace::{Conclusion, Outcome, Topic};
use result::SelectionCheck;

/// Explains the remark at `index` of `traced`. With `is_brief`, no suggested change is compiled.
pub(super) fn explain_remark(
    context: FunctionContext,
    traced: &Arc<PassTrace>,
    index: usize,
    is_brief: bool,
) -> Result<ExplainedRemark, Error> {
    let mut explained: ExplainedRemark = ExplainedRemark::new(traced, index, is_brief);
    let remark: &Conclusion = &traced.trace.conclusions[index];
    match remark.topic {
        Topic::Load => explained.selection = check_selection(context, traced, remark)?,
        Topic::Alloca if !is_brief => {
            explained.suggestions = suggestions::try_suggestions(context, traced, remark)?;
        }
        _ => {}
    }
    explained.sources = sources::find_sources(context, &explained)?;
    map_numbers(context, &mut explained)?;
    Ok(explained)
}

/// Returns the outcome of a load that was selected as an instruction of `unit`.
pub(super) fn get_load_outcome(unit: Unit) -> Outcome {
    if unit == Unit::ScalarMemory { Outcome::ScalarLoad } else { Outcome::VectorLoad }
}

/// The stepper only knows the conditions of instruction selection, so the machine code overrides it.
fn check_selection(
    context: FunctionContext,
    traced: &PassTrace,
    load: &Conclusion,
) -> Result<SelectionCheck, Error> {
    let pointer: Option<String> = context.parse_input(traced).and_then(|function| {
        let (pointer, _) = function.address(function.value_named(&load.subject.name)?.inst()?)?;
        Some(function.name(pointer).to_owned())
    });
    let machine: Option<Arc<PassTrace>> = context.find_trace(Topic::Wait)?;
    let lines = machine.iter().flat_map(|machine| &machine.trace.lines);
    let loads = lines.map(|line| Line::mir(&line.text)).filter(|line| {
        let mut operands = line.memory_operands();
        pointer.is_some() && operands.any(|read| read.loads() && read.pointer_name() == pointer)
    });
    let selected: Vec<Outcome> =
        loads.filter_map(waits::get_memory_unit).map(get_load_outcome).collect();
    Ok(match selected.first() {
        None => SelectionCheck::NotFound,
        Some(_) if selected.contains(&load.outcome) => SelectionCheck::Agrees,
        Some(&other) => SelectionCheck::Differs(other),
    })
}

fn map_numbers(context: FunctionContext, explained: &mut ExplainedRemark) -> Result<(), Error> {
    let names = explained.iter_stepper_texts().flat_map(line::names);
    let numbers: Vec<String> =
        names.filter(|name| line::is_numbered(name)).unique().map(str::to_owned).collect();
    if numbers.is_empty() {
        return Ok(());
    }
    let FunctionContext { compilation, function } = context;
    let Some(numbering) = optional(InputNumbering::new(compilation, function))? else {
        return Ok(());
    };
    // Machine code refers to the IR as it was at instruction selection.
    let mut passes = numbering.lineage.timeline.entries.iter().map(|entry| &entry.pass);
    let last: usize = explained.traced.pass.index;
    if let Some((index, pass)) = passes.find_position(|p| p.index >= last || p.reads != p.writes) {
        let map = |name: String| numbering.find_file_name(index, &name).map(|file| (name, file));
        explained.file_names = numbers.into_iter().filter_map(map).collect();
        explained.numbering_pass = pass.clone();
    }
    Ok(())
}
