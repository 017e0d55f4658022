//! Following one instruction through the passes that created and changed it.

use super::events::TimelineEntry;
use super::links::map_assembly_lines;
use super::provenance::{InstructionProvenance, IselMapping, Mapping, MappingKind, PassMappings};
use crate::code::asm::AsmFunction;
use crate::code::{IgnoreFlags, normalize_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Created,
    /// Created from IR.
    Selected {
        /// The number of other IR instructions with the same debug location.
        ambiguous_count: usize,
    },
    Moved,
    Changed,
    Replaced,
    Expanded,
}

/// What one pass did to the instruction.
pub struct Change<'a> {
    pub entry: &'a TimelineEntry,
    pub kind: ChangeKind,
    /// Its line in `entry.before`, or for a created instruction the line that it replaces.
    pub before: Option<usize>,
    /// More lines that it replaces, or may replace if `is_guess`.
    pub other_sources: Vec<usize>,
    /// Its line in `entry.after`.
    pub after: usize,
    /// This mapping and every later one is certain.
    pub is_certain: bool,
    /// This mapping itself is uncertain.
    pub is_guess: bool,
}

impl Change<'_> {
    pub fn is_creation(&self) -> bool {
        matches!(self.kind, ChangeKind::Created | ChangeKind::Selected { .. })
    }
}

pub struct InstructionHistory<'a> {
    /// Oldest first.
    pub changes: Vec<Change<'a>>,
    /// The line of the timeline's input that the instruction derives from.
    pub input: Option<usize>,
    pub is_certain: bool,
}

impl<'a> InstructionHistory<'a> {
    /// Returns `None` if `line` of `assembly` cannot be matched with one machine instruction.
    pub fn from_assembly(
        provenance: &'a InstructionProvenance,
        assembly: &AsmFunction,
        line: usize,
    ) -> Option<Self> {
        let entries: &[TimelineEntry] = &provenance.timeline.entries;
        let line: usize = (*map_assembly_lines(&entries.last()?.after, assembly).get(line)?)?;
        Some(Self::trace_back(provenance, entries.len(), line))
    }

    /// Starts at `line` of the snapshot after the first `entry_count` entries.
    pub fn trace_back(
        provenance: &'a InstructionProvenance,
        entry_count: usize,
        line: usize,
    ) -> Self {
        let mut history: Self = Self { changes: Vec::new(), input: Some(line), is_certain: true };
        for (index, entry) in
            provenance.iter_changed_entries().rev().filter(|(index, _)| *index < entry_count)
        {
            let Some(after) = history.input else { break };
            let (kind, before, sources, is_guess) = if entry.before.language == entry.after.language
            {
                let Some(mapping) = provenance.get_mappings(index).get(after) else { break };
                (
                    classify_change(entry, mapping, after),
                    mapping.source,
                    mapping.other_sources.clone(),
                    !mapping.is_certain,
                )
            } else {
                let source: Option<&IselMapping> =
                    provenance.isel_mappings.iter().find(|source| source.machine == after);
                let kind: ChangeKind = ChangeKind::Selected {
                    ambiguous_count: source.map_or(0, |source| source.ambiguous_count),
                };
                (Some(kind), source.map(|source| source.ir), Vec::new(), false)
            };
            history.is_certain &= !is_guess;
            let is_certain: bool = history.is_certain;
            history.changes.extend(kind.map(|kind| Change {
                entry,
                kind,
                before,
                other_sources: sources,
                after,
                is_certain,
                is_guess,
            }));
            history.is_certain &=
                !matches!(kind, Some(ChangeKind::Selected { ambiguous_count: 1.. }));
            history.input = before;
        }
        history.changes.reverse();
        history
    }

    /// Returns the index of the last change that created the instruction.
    pub fn find_origin(&self) -> Option<usize> {
        self.changes.iter().rposition(Change::is_creation)
    }
}

/// Returns `None` if the line is certainly the same, and unchanged.
fn classify_change(entry: &TimelineEntry, mapping: &Mapping, new: usize) -> Option<ChangeKind> {
    let ignored: IgnoreFlags = IgnoreFlags::renumbering(entry.after.language)
        | IgnoreFlags::LIVENESS
        | IgnoreFlags::LOCATIONS;
    let is_unchanged: bool = mapping.source.is_some_and(|old| {
        normalize_line(&entry.before.lines[old], ignored)
            == normalize_line(&entry.after.lines[new], ignored)
    });
    match mapping.kind {
        MappingKind::Created => Some(ChangeKind::Created),
        MappingKind::Expanded => Some(ChangeKind::Expanded),
        MappingKind::Moved if is_unchanged => Some(ChangeKind::Moved),
        _ if is_unchanged => (!mapping.is_certain).then_some(ChangeKind::Changed),
        MappingKind::Replaced => Some(ChangeKind::Replaced),
        MappingKind::Same | MappingKind::Moved => Some(ChangeKind::Changed),
    }
}

pub struct Merge<'a> {
    pub entry: &'a TimelineEntry,
    /// The line of the merged instruction in `entry.after`.
    pub line: usize,
}

/// Finds the first pass after `entry_index` that merges the instruction at `line` with others.
pub fn find_merge(
    provenance: &InstructionProvenance,
    entry_index: usize,
    mut line: usize,
) -> Option<Merge<'_>> {
    for (index, entry) in
        provenance.iter_changed_entries().filter(|(index, _)| *index > entry_index)
    {
        let mappings: &PassMappings = provenance.get_mappings(index);
        if let Some((kept, _)) = mappings.find_kept(line).filter(|(_, mapping)| mapping.is_certain)
        {
            line = kept;
            continue;
        }
        let is_merge = |mapping: &Mapping| {
            (mapping.kind, mapping.is_certain, mapping.other_sources.is_empty())
                == (MappingKind::Created, true, false)
                && (mapping.source == Some(line) || mapping.other_sources.contains(&line))
        };
        if let Some(line) =
            (0..entry.after.lines.len()).find(|&new| mappings.get(new).is_some_and(is_merge))
        {
            return Some(Merge { entry, line });
        }
        (line, _) = mappings
            .iter_derived(line)
            .find(|(_, mapping)| mapping.kind == MappingKind::Replaced && mapping.is_certain)?;
    }
    None
}
