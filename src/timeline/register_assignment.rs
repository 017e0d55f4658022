//! Tracking the result of selected instructions to the physical registers assigned to it.
//!
//! A virtual register may come to hold other values too, so what is tracked is the set of operands
//! that write or read this value.

use indexmap::IndexSet;
use itertools::Itertools;

use super::events::TimelineEntry;
use super::provenance::{InstructionProvenance, Mapping, MappingKind, PassMappings};
use super::snapshot::Snapshot;
use crate::code::line::is_numbered;
use crate::gpu::PhysReg;

/// What one machine pass does with the value.
pub struct RegisterAssignment<'a> {
    pub entry: &'a TimelineEntry,
    /// The virtual registers that hold it before the pass.
    pub virtual_registers: Vec<String>,
    /// The registers that the pass assigns to it.
    pub physical_registers: Vec<PhysReg>,
    /// The stack slots that the pass spills it to.
    pub spill_slots: Vec<String>,
    pub is_certain: bool,
}

/// A line index, and an index into the explicit registers of that line.
type Operand = (usize, usize);

/// Returns the registers that `lines` define for other instructions to read, and those that they
/// are only copied or assembled from.
pub fn find_result_registers(code: &Snapshot, lines: &[usize]) -> Vec<String> {
    let (mut results, mut inputs): (Vec<String>, Vec<&str>) = Default::default();
    for line in lines.iter().rev().map(|&index| code.line(index)) {
        let (registers, result_count) = line.explicit_registers();
        let (written, read) = registers.split_at(result_count);
        let result: Option<&&str> =
            written.first().filter(|name| is_numbered(name) && !inputs.contains(name));
        if result.is_none() || !matches!(line.mnemonic(), "COPY" | "REG_SEQUENCE" | "PHI" | "G_PHI")
        {
            inputs.extend(read);
        }
        results.extend(result.map(ToString::to_string));
    }
    results
}

/// Returns one item for each entry after `entry_index`, while virtual registers hold the value
/// that `registers` hold after that entry.
pub fn track_registers<'a>(
    provenance: &'a InstructionProvenance,
    entry_index: usize,
    registers: &[String],
) -> Vec<RegisterAssignment<'a>> {
    let entries: &[TimelineEntry] = &provenance.timeline.entries;
    let registers: Vec<&str> = registers.iter().map(String::as_str).collect();
    let mut operands: IndexSet<Operand> =
        find_operands(&entries[entry_index].after, &registers).collect();
    extend_operands(&entries[entry_index].after, &mut operands);
    let (mut assignments, mut is_certain): (Vec<RegisterAssignment>, bool) = (Vec::new(), true);
    for (index, entry) in entries.iter().enumerate().skip(entry_index + 1) {
        if operands.is_empty() {
            break;
        }
        let virtual_registers: Vec<String> =
            iter_names(&entry.before, &operands).map_into().collect();
        let (mut physical_registers, mut spill_slots): (Vec<PhysReg>, Vec<String>) =
            Default::default();
        if entry.changed {
            let mappings: &PassMappings = provenance.get_mappings(index);
            let mapped = operands.iter().flat_map(|&operand| map_operand(entry, mappings, operand));
            operands = mapped
                .inspect(|(_, is_exact)| is_certain &= is_exact)
                .map(|(operand, _)| operand)
                .collect();
            extend_operands(&entry.after, &mut operands);
            let names: Vec<&str> = iter_names(&entry.after, &operands).collect();
            physical_registers = merge_ranges(
                names.iter().filter_map(|name| PhysReg::parse(name.strip_prefix('$')?)),
            );
            spill_slots = find_spill_slots(entry, mappings, &names);
            operands.retain(|&operand| get_name(&entry.after, operand).is_some_and(is_numbered));
        }
        assignments.push(RegisterAssignment {
            entry,
            virtual_registers,
            physical_registers,
            spill_slots,
            is_certain,
        });
    }
    assignments
}

fn get_name(code: &Snapshot, (line, index): Operand) -> Option<&str> {
    code.line(line).explicit_registers().0.get(index).copied()
}

fn iter_names<'a>(
    code: &'a Snapshot,
    operands: &IndexSet<Operand>,
) -> impl Iterator<Item = &'a str> {
    operands.iter().filter_map(|&operand| get_name(code, operand)).unique()
}

fn find_operands(code: &Snapshot, registers: &[&str]) -> impl Iterator<Item = Operand> {
    let lines = code
        .iter_instructions()
        .filter(|(_, line)| registers.iter().any(|name| line.mentions(name)));
    lines.flat_map(move |(index, line)| {
        let names = line.explicit_registers().0.into_iter();
        names
            .positions(move |name| registers.contains(&name))
            .map(move |position| (index, position))
    })
}

/// Adds every operand of each register that holds no other value: one that only `operands` write,
/// or a copy of one of them. A pass may add readers of such a register, and erase its old ones.
fn extend_operands(code: &Snapshot, operands: &mut IndexSet<Operand>) {
    let is_write = |&(line, index): &Operand| index < code.line(line).explicit_registers().1;
    let (mut visited, mut next): (Vec<&str>, usize) = (Vec::new(), 0);
    while let Some(&(line, index)) = operands.get_index(next) {
        next += 1;
        let is_copied: bool = index == 1 && code.line(line).mnemonic() == "COPY";
        let writer: Operand = (line, if is_copied { 0 } else { index });
        if let Some(name) = get_name(code, writer)
            && is_write(&writer)
            && is_numbered(name)
            && !visited.contains(&name)
        {
            let all: Vec<Operand> = find_operands(code, &[name]).collect();
            if all
                .iter()
                .all(|other| *other == writer || operands.contains(other) || !is_write(other))
            {
                operands.extend(all);
            }
            visited.push(name);
        }
    }
}

/// Returns what an operand becomes in the pass, and whether each mapping is certain.
fn map_operand(
    entry: &TimelineEntry,
    mappings: &PassMappings,
    (line, index): Operand,
) -> Vec<(Operand, bool)> {
    let (old, old_results) = entry.before.line(line).explicit_registers();
    let Some(name) = old.get(index) else { return Vec::new() };
    let is_result: bool = index < old_results;
    let map_to = |(new_line, mapping): (usize, &Mapping)| {
        let (new, new_results) = entry.after.line(new_line).explicit_registers();
        let is_aligned: bool = match mapping.kind {
            MappingKind::Same | MappingKind::Moved => {
                old.len() == new.len() || is_result && old_results == new_results
            }
            MappingKind::Replaced => is_result && index == 0 && new_results > 0,
            MappingKind::Expanded | MappingKind::Created => false,
        };
        let mut candidates = [index].into_iter().chain(0..new.len());
        let by_name: Option<usize> = candidates
            .find(|&other| (other < new_results) == is_result && new.get(other) == Some(name));
        // If the line already read the new register, operands were swapped, and this is another value.
        let is_renamed: bool =
            is_aligned && (is_result || !old[old_results..].contains(&new[index]));
        Some(((new_line, by_name.or(is_renamed.then_some(index))?), mapping.is_certain))
    };
    mappings.iter_derived(line).filter_map(map_to).collect()
}

/// Merges overlapping and adjacent registers.
fn merge_ranges(registers: impl Iterator<Item = PhysReg>) -> Vec<PhysReg> {
    let get_end = |reg: PhysReg| reg.first() + reg.bits.div_ceil(32);
    let merged = registers.sorted().dedup().coalesce(|range, next| {
        if next.bank != range.bank || next.first() > get_end(range) {
            return Err((range, next));
        }
        Ok(PhysReg::new(
            range.bank,
            range.first(),
            32 * (get_end(range).max(get_end(next)) - range.first()),
        ))
    });
    merged.collect()
}

/// Returns the slots of the new spill instructions that save or reload one of `names`.
fn find_spill_slots(entry: &TimelineEntry, mappings: &PassMappings, names: &[&str]) -> Vec<String> {
    let spills = entry.after.iter_instructions().filter(|(index, line)| {
        mappings.get(*index).is_some_and(|mapping| mapping.kind == MappingKind::Created)
            && line.mir_opcode().is_some_and(|opcode| opcode.spill().is_some())
            && line.explicit_registers().0.first().is_some_and(|name| names.contains(name))
    });
    spills.filter_map(|(_, line)| line.stack_slot()).unique().map_into().collect()
}
