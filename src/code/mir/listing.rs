//! A function as numbered lines, and its edits as edits of those lines.
//!
//! The labels and attributes of all blocks are numbered first, then the instructions by their ids.

use std::sync::Arc;

use cranelift_entity::EntityRef;

use super::function::Edit;
use super::{Function, InstId, Operand};
use crate::code::LineEdit;

impl Function {
    /// Top to bottom.
    pub fn lines(&self) -> impl Iterator<Item = (u32, String)> {
        self.blocks().flat_map(|id| {
            let block = &self[id];
            let attributes = block.attributes.iter().map(|line| format!("  {line}"));
            let header = [block.label.clone()].into_iter().chain(attributes);
            let insts = self.insts(id).map(|inst| (self.line_of(inst), self.line(&self[inst])));
            (block.first_line..).zip(header).chain(insts)
        })
    }

    pub fn line_of(&self, inst: InstId) -> u32 {
        self.header_lines + inst.index() as u32
    }

    /// An instruction goes by its first result, or else by its opcode.
    pub fn name(&self, id: InstId) -> Arc<str> {
        let inst = &self[id];
        match (inst.result(), inst.operands.first()) {
            (Some(reg), _) => self[reg].name.clone(),
            (None, Some(first @ Operand::Reg(_))) if inst.result_count() > 0 => {
                self.spell(first).into()
            }
            _ => inst.opcode.to_string().into(),
        }
    }

    /// The edits since the last call.
    pub fn take_edits(&mut self) -> Vec<LineEdit> {
        let edits = std::mem::take(&mut self.journal).into_iter().map(|edit| match edit {
            Edit::Inserted { inst, block, after } => {
                let header = self[block].first_line + self[block].attributes.len() as u32;
                let after = after.map_or(header, |above| self.line_of(above));
                LineEdit::Place { line: self.line_of(inst), after, text: self.line(&self[inst]) }
            }
            Edit::Changed(inst) => {
                LineEdit::Rewrite { line: self.line_of(inst), text: self.line(&self[inst]) }
            }
            Edit::Erased(inst) => LineEdit::Remove(self.line_of(inst)),
        });
        edits.collect()
    }

    /// Takes the function as it stands for the one that edits start from.
    pub(super) fn start_listing(&mut self) {
        self.journal.clear();
        for block in self.blocks.values_mut() {
            block.first_line = self.header_lines;
            self.header_lines += 1 + block.attributes.len() as u32;
        }
    }
}
