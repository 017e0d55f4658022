//! Maps IR names at some pass back to the input file's. Nearly every pass renumbers `%12`.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::code::{Language, line};
use crate::compile::{Compilation, Error};
use crate::timeline::{
    ChangeKind, InstructionHistory, InstructionProvenance, Snapshot, TimelineEntry, find_definition,
};

/// The number of a block's instructions that are traced back to identify the block.
const BLOCK_SAMPLE_SIZE: usize = 15;

/// An `index` selects the input of that timeline entry.
pub struct InputNumbering {
    pub lineage: Arc<InstructionProvenance>,
    /// From LLVM's numbers to the file's, if the file skips numbers. LLVM closes those gaps.
    file_numbers: FxHashMap<String, String>,
}

impl InputNumbering {
    pub fn new(compilation: &Compilation, function: &str) -> Result<Self, Error> {
        let lineage: Arc<InstructionProvenance> = compilation.get_provenance(function)?;
        let first: Option<&TimelineEntry> = lineage.timeline.entries.first();
        let input: String = first.map_or_default(|entry| entry.before.lines.join("\n"));
        let file: &str = compilation.module.source_module.module.function(function).unwrap_or("");
        let [input, file]: [Vec<String>; 2] = [&input, file].map(line::find_numbered_definitions);
        let is_renumbered: bool = input.len() == file.len() && input != file;
        let file_numbers = input.into_iter().zip(file).filter(|_| is_renumbered);
        Ok(Self { lineage, file_numbers: file_numbers.collect() })
    }

    pub fn convert_to_file(&self, input_name: &str) -> String {
        self.file_numbers.get(input_name).map_or(input_name, String::as_str).to_owned()
    }

    pub fn convert_to_input<'a>(&'a self, file_name: &'a str) -> &'a str {
        let found = self.file_numbers.iter().find(|(_, name)| *name == file_name);
        found.map_or(file_name, |(input_name, _)| input_name)
    }

    pub fn get_snapshot(&self, index: usize) -> &Snapshot {
        let entries: &[TimelineEntry] = &self.lineage.timeline.entries;
        index.checked_sub(1).map_or(&entries[0].before, |previous| &entries[previous].after)
    }

    /// Returns the first index at which the instruction `name` exists, and its name there.
    pub fn find_first_definition(&self, index: usize, name: &str) -> Option<(usize, String)> {
        let code: &Snapshot = self.get_snapshot(index);
        let trail: InstructionHistory =
            InstructionHistory::trace_back(&self.lineage, index, find_instruction(code, name)?);
        let creation = trail.changes.iter().rfind(|change| {
            matches!(change.kind, ChangeKind::Created | ChangeKind::Replaced | ChangeKind::Expanded)
        });
        let (index, line): (usize, usize) = match creation {
            Some(change) => {
                let mut entries = self.lineage.timeline.entries.iter();
                (entries.position(|entry| entry.pass.id == change.entry.pass.id)? + 1, change.after)
            }
            None => (0, trail.input?),
        };
        Some((index, line::defined_names(&self.get_snapshot(index).lines[line]).next()?.to_owned()))
    }

    /// Returns the file's name for the value `name`, or `None` if a pass created it.
    pub fn find_file_value(&self, index: usize, name: &str) -> Option<String> {
        // An argument and the entry block have no defining line.
        if find_definition(self.get_snapshot(index), name).is_none() {
            return Some(self.convert_to_file(name));
        }
        let (first_index, name): (usize, String) = self.find_first_definition(index, name)?;
        (first_index == 0).then(|| self.convert_to_file(&name))
    }

    /// As [`Self::find_file_value`]. A block maps to the one that most of its instructions come from.
    pub fn find_file_name(&self, index: usize, name: &str) -> Option<String> {
        let code: &Snapshot = self.get_snapshot(index);
        let is_instruction = |line: &usize| line::is_instruction(&code.lines[*line]);
        let Some(label) = find_definition(code, name).filter(|line| !is_instruction(line)) else {
            return self.find_file_value(index, name);
        };
        let find_input_block = |line: usize| {
            let input_line: usize =
                InstructionHistory::trace_back(&self.lineage, index, line).input?;
            let mut lines_above = self.get_snapshot(0).lines[..input_line].iter().rev();
            Some(lines_above.find_map(|text| line::label(Language::Ir, text)))
        };
        let sample = (label + 1..code.lines.len()).take_while(is_instruction);
        let blocks: Vec<Option<String>> =
            sample.take(BLOCK_SAMPLE_SIZE).filter_map(find_input_block).collect();
        let (block, _) = blocks.iter().counts().into_iter().find(|(_, n)| 2 * n > blocks.len())?;
        Some(self.convert_to_file(block.as_ref()?))
    }
}

/// Returns the line of the instruction that defines `name`.
pub fn find_instruction(code: &Snapshot, name: &str) -> Option<usize> {
    find_definition(code, name).filter(|&line| line::is_instruction(&code.lines[line]))
}
