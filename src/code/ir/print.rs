//! Printing a function. What was read and not edited comes out byte for byte.

use std::fmt::{self, Write};

use super::function::Role;
use super::names::number;
use super::operation::HOLE;
use super::print_inst::Spelling;
use super::{BlockId, Function, InstId, Type, Value};

/// Where LLVM starts the comment on a label's line.
const COMMENT_COLUMN: usize = 50;

impl Function {
    /// An instruction from its opcode on, without its attachments.
    fn text(&self, inst: InstId) -> String {
        let mut text = self.spelled(inst, |value| self.name(value));
        for (position, (value, source)) in self.incoming(inst).enumerate() {
            let comma = if position == 0 { "" } else { "," };
            let _ = write!(text, "{comma} [ {}, {} ]", self.name(value), self.name(source));
        }
        text
    }

    /// An instruction's text with a hole for each local value, up to a PHI's entries.
    pub(super) fn unnamed_text(&self, inst: InstId) -> String {
        self.spelled(inst, |value| if value.is_constant() { self.name(value) } else { HOLE })
    }

    fn spelled<'f>(&'f self, inst: InstId, name: impl Fn(Value) -> &'f str) -> String {
        let data = &self.insts[inst];
        // The text of an opaque instruction holds its types.
        let ty = data.ty.map_or(&Type::Void, |ty| self.type_at(ty));
        let operands = data.operands.iter().enumerate().map(|(index, &value)| {
            (self.operand_type(inst, index).unwrap_or(&Type::Void), name(value))
        });
        let mut text = String::with_capacity(80);
        let _ = Spelling { operation: &data.operation, ty }.write(&mut text, operands);
        text
    }

    pub(super) fn inst_lines(&self, inst: InstId) -> String {
        let data = &self.insts[inst];
        let (name, equals) = data.name.as_deref().map_or(("", ""), |name| (name, " = "));
        let indent = data.indent.as_deref().unwrap_or("  ");
        [indent, name, equals, &self.text(inst), &data.attachments, &data.comment].concat()
    }

    /// One instruction in brief: its first line, without metadata.
    pub fn brief(&self, inst: InstId) -> String {
        let line = self.inst_lines(inst);
        let end = [", align ", ", !", "\n", " ;"].iter().filter_map(|end| line.find(end)).min();
        line[..end.unwrap_or(line.len())].trim().to_owned()
    }

    fn label_lines(&self, block: BlockId) -> String {
        let data = &self.blocks[block];
        if let Some(label) = &data.label {
            return format!("{}{label}", data.lead);
        }
        let label = format!("{}:", &data.name[1..]);
        let sources: Vec<_> = self.predecessors(block).map(|source| self.name(source)).collect();
        let comment = match sources[..] {
            [] if block == self.entry() => return format!("{}{label}", data.lead),
            [] => "No predecessors!".to_owned(),
            _ => format!("preds = {}", sources.join(", ")),
        };
        format!("{}{label:<width$} ; {comment}", data.lead, width = COMMENT_COLUMN - 1)
    }

    /// The lines of an instruction or a label, with their ids.
    pub(super) fn numbered_lines(
        &self,
        item: Value,
    ) -> impl Iterator<Item = (u32, String)> + use<> {
        let (ids, text) = match item {
            Value::Inst(inst) => (self.insts[inst].lines.clone(), self.inst_lines(inst)),
            Value::Block(block) => (self.blocks[block].lines.clone(), self.label_lines(block)),
            Value::Argument(_) | Value::Constant(_) => (0..0, String::new()),
        };
        let lines =
            if ids.len() == 1 { vec![text] } else { text.split('\n').map(str::to_owned).collect() };
        ids.zip(lines)
    }

    fn body(&self) -> impl Iterator<Item = Value> + '_ {
        let with_items =
            |block| [Value::Block(block)].into_iter().chain(self.items(block).map(Value::Inst));
        self.blocks().flat_map(with_items)
    }

    /// Every line with its id, top to bottom.
    pub fn lines(&self) -> impl Iterator<Item = (u32, String)> + '_ {
        // A directive lists every use of a value, so any edit may spoil it.
        let footer = (self.footer_line..)
            .zip(self.footer.lines().map(str::to_owned))
            .filter(|(_, line)| !self.journal.is_edited || line.starts_with('}'));
        let body = self.body().flat_map(|item| self.numbered_lines(item));
        [(0, self.header.clone())].into_iter().chain(body).chain(footer)
    }

    /// The text with its unnamed values numbered in order, as LLVM requires. If the input stated the
    /// order of uses, so does the result.
    pub fn into_renumbered_text(mut self) -> String {
        let mut next =
            self.arguments.values().filter_map(|argument| number(&argument.name)).count();
        let mut has_changed = false;
        for item in self.body().collect::<Vec<_>>() {
            let name = match item {
                Value::Inst(inst) if self.insts[inst].role != Role::Note => {
                    self.insts[inst].name.as_mut()
                }
                Value::Block(block) => Some(&mut self.blocks[block].name),
                _ => None,
            };
            if let Some(name) = name.filter(|name| number(name).is_some()) {
                has_changed |= number(name) != Some(next as u32);
                *name = format!("%{next}").into();
                next += 1;
            }
        }
        if has_changed {
            self.blocks.values_mut().for_each(|block| block.label = None);
        }
        let mut text: String = self.to_string();
        if self.journal.is_edited && self.footer.contains("uselistorder") {
            text.insert_str(text.rfind("\n}").map_or(0, |end| end + 1), &self.format_use_order());
        }
        text
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().try_for_each(|(_, line)| writeln!(f, "{line}"))
    }
}
