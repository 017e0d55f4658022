//! The mappings between the instructions before and after one pass.

use crate::timeline::events::TimelineEntry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MappingKind {
    /// The same instruction, perhaps with other operands.
    Same,
    Moved,
    /// A new instruction that implements the old one.
    Replaced,
    /// One of several new instructions that implement the old one.
    Expanded,
    /// The pass decided that it should exist.
    Created,
}

/// The origin of one instruction after the pass.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub kind: MappingKind,
    /// The instruction before the pass. A created instruction may also replace one.
    pub source: Option<usize>,
    /// More instructions that it replaces, or may replace if the mapping is uncertain.
    pub other_sources: Vec<usize>,
    pub is_certain: bool,
}

impl Mapping {
    pub(super) fn new(kind: MappingKind, source: impl Into<Option<usize>>) -> Self {
        Self { kind, source: source.into(), other_sources: Vec::new(), is_certain: true }
    }
}

/// The line of a machine instruction, and that of the IR instruction with its debug location.
#[derive(Clone, Copy, Debug)]
pub struct IselMapping {
    pub machine: usize,
    pub ir: usize,
    /// The number of other IR instructions with that location.
    pub ambiguous_count: usize,
}

/// Indexed by line.
pub struct PassMappings {
    backward: Vec<Option<Mapping>>,
    forward: Vec<Vec<usize>>,
}

impl PassMappings {
    /// `mappings` has one item for each instruction, and refers to instructions by their ordinal.
    pub(super) fn new(entry: &TimelineEntry, mappings: impl Iterator<Item = Mapping>) -> Self {
        let old_lines: Vec<usize> =
            entry.before.iter_instructions().map(|(line, _)| line).collect();
        let mut backward: Vec<Option<Mapping>> = vec![None; entry.after.lines.len()];
        let mut forward: Vec<Vec<usize>> = vec![Vec::new(); entry.before.lines.len()];
        for ((line, _), mut mapping) in entry.after.iter_instructions().zip(mappings) {
            for old in mapping.source.iter_mut().chain(&mut mapping.other_sources) {
                *old = old_lines[*old];
            }
            if let Some(source) = mapping.source {
                forward[source].push(line);
            }
            backward[line] = Some(mapping);
        }
        Self { backward, forward }
    }

    /// Returns `None` if `new_line` is not an instruction.
    pub fn get(&self, new_line: usize) -> Option<&Mapping> {
        self.backward.get(new_line)?.as_ref()
    }

    /// The lines after the pass whose source is `old_line`.
    pub fn iter_derived(&self, old_line: usize) -> impl Iterator<Item = (usize, &Mapping)> {
        let lines = self.forward.get(old_line).into_iter().flatten();
        lines.filter_map(|&line| Some((line, self.get(line)?)))
    }

    /// Returns the line after the pass of the same instruction as `old_line`.
    pub fn find_kept(&self, old_line: usize) -> Option<(usize, &Mapping)> {
        self.iter_derived(old_line)
            .find(|(_, mapping)| matches!(mapping.kind, MappingKind::Same | MappingKind::Moved))
    }
}
