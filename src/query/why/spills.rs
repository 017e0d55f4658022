//! Connects a spill or reload with the value that it holds.

use super::result::Cause;
use crate::code::asm::{AsmFunction, Spill};
use crate::compile::{Error, optional};
use crate::query::allocation::{Allocation, Spilled, compute_allocations};
use crate::query::remarks::FunctionContext;
use crate::timeline::{Change, InstructionHistory};

pub fn explain_spill_instruction(
    context: FunctionContext,
    assembly: &AsmFunction,
    index: usize,
) -> Result<Option<Cause>, Error> {
    let marker: Option<Spill> = assembly.lines[index].spill;
    if marker.is_none() && !assembly.lines[index].is_lane_or_agpr_move() {
        return Ok(None);
    }
    let lineage = context.compilation.get_provenance(context.function)?;
    let changes: Vec<Change> =
        InstructionHistory::from_assembly(&lineage, assembly, index).map_or_default(|t| t.changes);
    let pseudo = changes.iter().find_map(|change| {
        let line = change.entry.after.line(change.after);
        Some((change, line.mir_opcode()?.spill()?.is_save, Some(line.stack_slot_number()?)))
    });
    let marked =
        changes.first().zip(marker).map(|(first, kind)| (first, kind != Spill::Reload, None));
    let Some((change, is_save, slot)) = pseudo.or(marked) else { return Ok(None) };
    let pass = change.entry.pass.clone();
    let slot =
        find_slot(context, |spilled| Some(spilled.slot) == slot && spilled.pass.id == pass.id)?;
    Ok(Some(Cause::SpillInstruction { pass, is_save, is_certain: change.is_certain, slot }))
}

/// `value` is a name of the input file.
pub fn explain_spilled_value(
    context: FunctionContext,
    value: &str,
) -> Result<Option<Cause>, Error> {
    let assembly = optional(context.compilation.get_function_assembly(context.function))?;
    if assembly.is_none_or(|code| code.resources.spills.unwrap_or(0) == 0) {
        return Ok(None);
    }
    let slot = find_slot(context, |spilled| spilled.value.name.as_deref() == Some(value))?;
    Ok(slot.map(|(allocation, index)| Cause::SpilledValue { allocation, index }))
}

fn find_slot(
    context: FunctionContext,
    predicate: impl Fn(&Spilled) -> bool,
) -> Result<Option<(Box<Allocation>, usize)>, Error> {
    let allocations = optional(compute_allocations(context.compilation, &[context.function]))?;
    Ok(allocations.into_iter().flatten().find_map(|allocation| {
        allocation.spilled.iter().position(&predicate).map(|index| (Box::new(allocation), index))
    }))
}
