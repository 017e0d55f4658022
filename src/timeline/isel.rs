//! Instruction selection as a trace: one step for each IR instruction, with its MIR under it.
//!
//! Line ids are those of an observed trace.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::events::TimelineEntry;
use super::observed::{list_subjects, record_observation};
use super::provenance::IselMapping;
use super::snapshot::Snapshot;
use crate::code::line::is_numbered;
use crate::code::{Language, Line, ir};
use crate::trace::{LineId, Recorder, Trace, counted};

/// The maximum number of opcodes in a sentence.
const MAX_LISTED_OPCODES: usize = 6;

/// The line index of a machine instruction, and whether it has a debug location. One without is
/// listed with its first user.
type Listed = (usize, bool);

/// `located` is the IR and the MIR of a compile in which each IR instruction had a unique debug
/// location. Returns `None` unless they have the opcodes of `entry`.
pub fn build_isel_trace(entry: &TimelineEntry, located: [&Snapshot; 2]) -> Option<Trace> {
    let (ir, mir): (&Snapshot, &Snapshot) = (&entry.before, &entry.after);
    let mut groups = group_by_source(&map_isel_sources(entry, located)?, mir);
    let mut trace: Recorder =
        Recorder::new(Language::Ir, (0..).map(LineId).zip(ir.lines.iter().cloned()));
    let summary: String = format!(
        "{} turned {} into {}; each step sets under one the MIR with its debug location",
        entry.pass.title,
        counted(ir.iter_instructions().count(), "IR instruction"),
        counted(entry.instructions, "machine instruction"),
    );
    record_observation(&mut trace, &[], &summary);
    let insert_group = |trace: &mut Recorder, below: usize, group: &[Listed]| {
        let mut above: LineId = LineId(below as u32);
        for &(line, _) in group {
            let id: LineId = LineId((ir.lines.len() + line) as u32);
            trace.place_line(id, Some(above), format!("  {}", mir.lines[line]));
            above = id;
        }
    };
    for (index, line) in ir.iter_instructions() {
        let group: Vec<Listed> = groups.remove(&Some(index)).unwrap_or_default();
        insert_group(&mut trace, index + ir.iter_continuation(index).count(), &group);
        record_observation(
            &mut trace,
            &list_subjects(LineId(index as u32), line),
            &describe_group(line, &group, mir),
        );
    }
    if let Some(rest) = groups.remove(&None) {
        insert_group(&mut trace, ir.lines.len() - 1, &rest);
        let opcodes: String = format_opcodes(rest.iter(), mir);
        record_observation(
            &mut trace,
            &[],
            &format!("no debug location leads back to the IR from {opcodes}"),
        );
    }
    Some(trace.finish())
}

/// Returns the IR instruction of each machine instruction that has a location. `located` is as above.
pub fn map_isel_sources(
    entry: &TimelineEntry,
    [ir, mir]: [&Snapshot; 2],
) -> Option<Vec<IselMapping>> {
    let sources: FxHashMap<&str, usize> = iter_debug_nodes(&entry.before, ir)?.collect();
    let mappings = iter_debug_nodes(&entry.after, mir)?.filter_map(|(node, machine)| {
        Some(IselMapping { machine, ir: *sources.get(node)?, ambiguous_count: 0 })
    });
    Some(mappings.collect())
}

/// Each debug location in `located`, with the line index of the same instruction in `code`.
fn iter_debug_nodes<'a>(
    code: &Snapshot,
    located: &'a Snapshot,
) -> Option<impl Iterator<Item = (&'a str, usize)>> {
    let nodes = located.iter_instructions().map(|(index, line)| {
        [line].into_iter().chain(located.iter_continuation(index)).find_map(Line::debug_node)
    });
    let pairs =
        nodes.zip(code.iter_instructions()).filter_map(|(node, (index, _))| Some((node?, index)));
    code.has_same_opcodes(located).then_some(pairs)
}

/// Returns the machine instructions of each IR line, in order. Those of no line are under `None`.
fn group_by_source(
    mappings: &[IselMapping],
    mir: &Snapshot,
) -> FxHashMap<Option<usize>, Vec<Listed>> {
    let sources: FxHashMap<usize, usize> =
        mappings.iter().map(|mapping| (mapping.machine, mapping.ir)).collect();
    let mut first_user: FxHashMap<&str, usize> = FxHashMap::default();
    let mut groups: FxHashMap<Option<usize>, Vec<Listed>> = FxHashMap::default();
    for (index, line) in
        mir.iter_lines().enumerate().rev().filter(|(_, line)| line.is_instruction())
    {
        let located: Option<&usize> = sources.get(&index);
        let source: Option<usize> =
            located.or_else(|| line.results().find_map(|name| first_user.get(name))).copied();
        let registers = line.names().filter(|name| is_numbered(name));
        first_user.extend(registers.filter_map(|register| Some((register, source?))));
        groups.entry(source).or_default().push((index, located.is_some()));
    }
    for group in groups.values_mut() {
        group.reverse();
    }
    groups
}

fn describe_group(source: Line, group: &[Listed], mir: &Snapshot) -> String {
    let opcode: &str =
        if source.ir_opcode() == Some(ir::Opcode::Call) { "call" } else { source.mnemonic() };
    let source: String = ["the", opcode].into_iter().chain(source.result()).join(" ");
    let [located, unlocated]: [String; 2] = [true, false].map(|expected| {
        format_opcodes(group.iter().filter(|(_, is_located)| *is_located == expected), mir)
    });
    match (located.is_empty(), unlocated.is_empty()) {
        (true, _) => format!("{source} left no MIR of its own: it is part of another's, or free"),
        (false, true) => format!("{source} became {located}"),
        (false, false) => {
            format!("{source} became {located}; it also uses {unlocated}, with no location")
        }
    }
}

fn format_opcodes<'a>(group: impl Iterator<Item = &'a Listed>, mir: &Snapshot) -> String {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for &(line, _) in group {
        *counts.entry(mir.line(line).mnemonic()).or_default() += 1;
    }
    let listed = counts.iter().take(MAX_LISTED_OPCODES).map(|(opcode, count)| match count {
        1 => (*opcode).to_owned(),
        _ => format!("{count} × {opcode}"),
    });
    let omitted: usize = counts.values().skip(MAX_LISTED_OPCODES).sum();
    listed.chain((omitted > 0).then(|| format!("{omitted} more"))).join(", ")
}
