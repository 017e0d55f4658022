//! Links between code and assembly, from debug locations alone.
//!
//! The locations come from a second compile of the module with a location on every instruction. Its
//! snapshots match the plain ones instruction for instruction; wherever they do not, there is no link.

use std::collections::HashMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::events::{Timeline, TimelineEntry};
use super::provenance::IselMapping;
use super::snapshot::Snapshot;
use crate::code::Line;
use crate::code::asm::{AsmFunction, AsmLine};
pub use crate::code::ir::annotate_locations;
pub use crate::code::line::Location;
use crate::llvm::Pass;
use crate::trace::{LineId, StepRange, Trace};

type LineFilter = fn(StepRange) -> bool;

/// The source location of each instruction of a function, at every pass.
pub struct Locations {
    located: Timeline,
    by_assembly_line: Vec<Option<Location>>,
}

/// The links of one trace.
#[derive(Debug, Default)]
pub struct Links {
    by_code_line: FxHashMap<LineId, Location>,
    by_assembly_line: Vec<Option<Location>>,
    assembly_lines: HashMap<Location, Vec<usize>>,
}

impl Locations {
    /// `located` is the timeline of the second compile, and `assembly` the plain one's.
    pub fn new(located: Timeline, assembly: &AsmFunction) -> Self {
        let by_assembly_line: Vec<Option<Location>> =
            located.entries.last().map_or_default(|last| {
                let lines = map_compiled_lines(&last.after, assembly).into_iter();
                lines.map(|line| last.after.line(line?).location()).collect()
            });
        Self { located, by_assembly_line }
    }

    pub fn link_trace(&self, pass: &Pass, trace: &Trace) -> Links {
        let mut by_code_line: FxHashMap<LineId, Location> = FxHashMap::default();
        if let Some(entry) = self.located.find_entry(pass) {
            let sides: [(&Snapshot, LineFilter); 2] =
                [(&entry.after, StepRange::is_final), (&entry.before, StepRange::is_initial)];
            for (located, is_on_side) in sides {
                let lines = trace.lines.iter().filter(|line| is_on_side(line.life));
                by_code_line.extend(locate(
                    lines.map(|line| (line.id, Line::new(located.language, &line.text))),
                    located,
                ));
            }
        }
        let lines = self.by_assembly_line.iter().enumerate();
        let assembly_lines =
            lines.filter_map(|(line, location)| Some(((*location)?, line))).into_group_map();
        Links { by_code_line, by_assembly_line: self.by_assembly_line.clone(), assembly_lines }
    }

    /// Returns the IR instruction of each machine instruction that has a location, for isel's `entry`.
    pub fn map_isel_sources(&self, entry: &TimelineEntry) -> Vec<IselMapping> {
        let Some(located) = self.located.find_entry(&entry.pass) else { return Vec::new() };
        let sources = locate(entry.before.iter_instructions(), &located.before).into_iter();
        let sources: HashMap<Location, Vec<usize>> =
            sources.map(|(line, location)| (location, line)).into_group_map();
        // Code that passes add takes the location of the instruction below it.
        let mappings = locate(entry.after.iter_instructions(), &located.after)
            .into_iter()
            .filter_map(|(machine, location)| {
                let (&ir, others) = sources.get(&location)?.split_last()?;
                Some(IselMapping { machine, ir, ambiguous_count: others.len() })
            });
        mappings.collect()
    }

    /// The function as it entered the pipeline, with its locations.
    pub fn input(&self) -> Option<&Snapshot> {
        self.located.entries.first().map(|entry| &entry.before)
    }

    /// The location of each line of `code`, which is what `pass` left in the plain compile.
    pub fn locate_after(&self, pass: &Pass, code: &Snapshot) -> FxHashMap<usize, Location> {
        let entry = self.located.find_entry(pass).into_iter();
        entry.flat_map(|entry| locate(code.iter_instructions(), &entry.after)).collect()
    }

    pub fn bytes(&self) -> usize {
        self.located.get_byte_count() + size_of_val(&*self.by_assembly_line)
    }

    pub fn linked_lines(&self) -> Vec<bool> {
        self.by_assembly_line.iter().map(Option::is_some).collect()
    }
}

impl Links {
    pub fn assembly_locations(&self) -> &[Option<Location>] {
        &self.by_assembly_line
    }

    pub fn locations(&self) -> impl Iterator<Item = (LineId, Location)> {
        self.by_code_line.iter().map(|(line, location)| (*line, *location))
    }

    pub fn find_assembly_lines(&self, line: LineId) -> Vec<usize> {
        let lines =
            self.by_code_line.get(&line).and_then(|location| self.assembly_lines.get(location));
        lines.cloned().unwrap_or_default()
    }

    pub fn find_code_lines(&self, assembly_line: usize) -> Vec<LineId> {
        let expected: Option<Location> =
            self.by_assembly_line.get(assembly_line).copied().flatten();
        let lines = self.locations().filter(|(_, location)| Some(*location) == expected);
        lines.map(|(line, _)| line).sorted_by_key(|line| line.0).collect()
    }
}

/// Returns the location of each instruction in `lines`: that of the same instruction in `located`.
fn locate<'a, K>(
    lines: impl Iterator<Item = (K, Line<'a>)>,
    located: &Snapshot,
) -> Vec<(K, Location)> {
    let lines: Vec<(K, Line)> = lines.filter(|(_, line)| line.is_instruction()).collect();
    if lines.len() != located.iter_instructions().count() {
        return Vec::new();
    }
    let pairs = lines.into_iter().zip(located.iter_instructions());
    let pairs = pairs.filter(|((_, line), (_, other))| line.mnemonic() == other.mnemonic());
    pairs.filter_map(|((key, _), (_, other))| Some((key, other.location()?))).collect()
}

/// Returns the line in `last`, the last snapshot, for each line of `assembly` but inline assembly.
/// Empty if their instruction counts differ.
pub fn map_compiled_lines(last: &Snapshot, assembly: &AsmFunction) -> Vec<Option<usize>> {
    let emitted: Vec<usize> = last.iter_lines().positions(Line::is_emitted).collect();
    let is_compiled = |line: &AsmLine| line.is_instruction && !line.is_inline;
    if emitted.len() != assembly.lines.iter().filter(|line| is_compiled(line)).count() {
        return Vec::new();
    }
    let mut emitted = emitted.into_iter();
    assembly.lines.iter().map(|line| is_compiled(line).then(|| emitted.next())?).collect()
}

/// As above, and also maps inline assembly to its `INLINEASM` where that is unambiguous.
pub fn map_assembly_lines(last: &Snapshot, assembly: &AsmFunction) -> Vec<Option<usize>> {
    let mut lines: Vec<Option<usize>> = map_compiled_lines(last, assembly);
    let statements: Vec<(usize, usize)> = last
        .iter_instructions()
        .filter_map(|(index, line)| Some((index, line.count_inline_instructions()?)))
        .collect();
    let mut start: usize = 0;
    while start < lines.len() && !statements.is_empty() {
        let end: usize =
            (start..lines.len()).find(|&line| lines[line].is_some()).unwrap_or(lines.len());
        let above: Option<usize> = start.checked_sub(1).and_then(|line| lines[line]);
        let below: usize = lines.get(end).copied().flatten().unwrap_or(usize::MAX);
        let between = statements.iter().filter(|(line, _)| above < Some(*line) && *line < below);
        let inline: Vec<usize> =
            (start..end).filter(|&line| assembly.lines[line].is_instruction).collect();
        let sources: Vec<usize> = match between.exactly_one() {
            Ok(&(line, _)) => vec![line; inline.len()],
            Err(several) => several.flat_map(|&(line, count)| vec![line; count]).collect(),
        };
        if sources.len() == inline.len() {
            for (line, source) in inline.into_iter().zip(sources) {
                lines[line] = Some(source);
            }
        }
        start = end + 1;
    }
    lines
}
