//! Editing a function. Use lists stay in LLVM's order, and a journal says which lines changed.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use indexmap::map::Entry;

use super::float_literal::FloatFormat;
use super::function::{Block, COMMON_CONSTANTS, ConstantId, Inst, Role, TypeId};
use super::{
    BlockId, Constant, Detail, Function, InstId, NewInst, Opcode, Operation, Predicate, Type, Use,
    Value,
};
use crate::code::LineEdit;

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Before(InstId),
    After(InstId),
    Top(BlockId),
    AfterPhis(BlockId),
    End(BlockId),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Journal {
    /// An instruction or block with the line that it was put below, or `None` if it was erased.
    moves: Vec<(Value, Option<u32>)>,
    rewritten: IndexSet<Value, FxBuildHasher>,
    next_line: u32,
    pub is_edited: bool,
}

impl Journal {
    pub fn after_lines(count: u32) -> Self {
        Self { next_line: count, ..Self::default() }
    }

    fn new_lines(&mut self, count: u32) -> Range<u32> {
        self.next_line += count;
        self.next_line - count..self.next_line
    }

    fn moved(&mut self, item: impl Into<Value>, after: Option<u32>) {
        self.is_edited = true;
        self.moves.push((item.into(), after));
    }

    pub fn rewrote(&mut self, item: impl Into<Value>) {
        self.is_edited = true;
        self.rewritten.insert(item.into());
    }
}

impl Function {
    /// The edits since the last call.
    pub fn take_edits(&mut self) -> Vec<LineEdit> {
        let mut edits = Vec::new();
        for (item, after) in std::mem::take(&mut self.journal.moves) {
            edits.extend(self.numbered_lines(item).scan(after, |after, (line, text)| {
                let Some(after) = after else { return Some(LineEdit::Remove(line)) };
                Some(LineEdit::Place { line, after: std::mem::replace(after, line), text })
            }));
        }
        for item in std::mem::take(&mut self.journal.rewritten) {
            edits.extend(
                self.numbered_lines(item).map(|(line, text)| LineEdit::Rewrite { line, text }),
            );
        }
        edits
    }

    /// Interns `constant`, which must not be a scalar float: its value would depend on a type.
    pub fn constant(&mut self, constant: &Constant) -> Value {
        self.intern_constant(&Type::Void, &constant.to_string())
    }

    pub(super) fn intern_constant(&mut self, ty: &Type, text: &str) -> Value {
        let format: Option<FloatFormat> =
            FloatFormat::from_type(ty).filter(|_| !COMMON_CONSTANTS.contains(&text));
        let entry: Entry<_, Constant> = self.constants.entry((text.into(), format));
        let id: ConstantId = ConstantId(entry.index() as u32);
        entry.or_insert_with(|| Constant::parse(ty, text));
        Value::Constant(id)
    }

    pub(super) fn type_id(&mut self, ty: Type) -> TypeId {
        TypeId(self.types.insert_full(ty).0 as u32)
    }

    /// Adds an instruction with a result. A name that is taken gets a suffix.
    pub fn insert(&mut self, place: Place, name: Option<&str>, new: NewInst) -> InstId {
        let inst = self.create(place, Role::Plain, new);
        self.insts[inst].name = Some(self.names.fresh(name, inst.into()));
        inst
    }

    /// Adds a PHI with no entries yet.
    pub fn insert_phi(&mut self, place: Place, name: Option<&str>, ty: &Type) -> InstId {
        let phi = self.insert(place, name, NewInst::plain(Opcode::Phi, ty.clone(), []));
        self.insts[phi].role = Role::Phi;
        phi
    }

    pub fn append_jump(&mut self, block: BlockId, target: BlockId) -> InstId {
        let jump = NewInst::plain(Opcode::Br, Type::Void, [(Type::Label, target.into())]);
        self.create(Place::End(block), Role::Terminator, jump)
    }

    pub fn append_branch(
        &mut self,
        block: BlockId,
        condition: Value,
        targets: [BlockId; 2],
    ) -> InstId {
        let [on_true, on_false] = targets.map(|target| (Type::Label, target.into()));
        let branch =
            NewInst::plain(Opcode::Br, Type::Void, [(Type::BOOL, condition), on_true, on_false]);
        self.create(Place::End(block), Role::Terminator, branch)
    }

    /// Adds an empty block above `below`, or just below it if that is the entry.
    pub fn insert_block(&mut self, name: &str, below: BlockId) -> BlockId {
        let previous = self.blocks[below].previous.unwrap_or(below);
        let next = self.blocks[previous].next;
        let block = self.blocks.push(Block {
            name: self.names.fresh(Some(name), self.blocks.next_key().into()),
            lead: "\n".to_owned(),
            label: None,
            lines: self.journal.new_lines(2),
            first: None,
            last: None,
            previous: Some(previous),
            next,
        });
        self.blocks[previous].next = Some(block);
        if let Some(next) = next {
            self.blocks[next].previous = Some(block);
        }
        self.journal.moved(block, Some(self.line_below(previous, self.blocks[previous].last)));
        block
    }

    pub fn move_inst(&mut self, inst: InstId, place: Place) {
        self.unlink(inst);
        self.link(inst, place);
    }

    /// Whatever still mentions the instruction, such as a debug record, gets `poison`.
    pub fn erase(&mut self, inst: InstId) {
        if self.is_erased(inst) {
            return;
        }
        self.replace_uses(inst, Value::POISON);
        for index in 0..self.operands(inst).len() {
            self.drop_use(inst, index);
        }
        self.unlink(inst);
        self.insts[inst].is_erased = true;
        if let Some(name) = &self.insts[inst].name {
            self.names.release(name);
        }
        self.journal.moved(inst, None);
    }

    pub fn set_operand(&mut self, inst: InstId, index: usize, value: Value) {
        self.drop_use(inst, index);
        self.insts[inst].operands[index] = value;
        self.add_use(inst, index);
        self.journal.rewrote(inst);
    }

    pub fn replace_operand(&mut self, inst: InstId, old: Value, new: Value) {
        for index in 0..self.operands(inst).len() {
            if self.operands(inst)[index] == old {
                self.set_operand(inst, index, new);
            }
        }
    }

    /// The uses move one at a time, newest first, which reverses their order.
    pub fn replace_uses(&mut self, old: InstId, new: Value) {
        for used in self.uses.remove(&old.into()).unwrap_or_default().into_iter().rev() {
            self.set_operand(used.user, used.index, new);
        }
    }

    pub fn add_incoming(&mut self, phi: InstId, value: Value, source: BlockId) {
        let count = self.operands(phi).len();
        if count == self.insts[phi].capacity as usize {
            self.insts[phi].capacity = (count + count / 2).max(2) as u32;
            for index in 0..count {
                self.set_operand(phi, index, self.operands(phi)[index]);
            }
        }
        self.insts[phi].operands.push(value);
        self.insts[phi].sources.push(source);
        self.add_use(phi, count);
        self.journal.rewrote(phi);
    }

    /// Removes a PHI's first entry for `source`. The last entry fills the hole, unless the others are
    /// to `keep_order`.
    pub fn remove_incoming(
        &mut self,
        phi: InstId,
        source: BlockId,
        keep_order: bool,
    ) -> Option<Value> {
        let (mut hole, (value, _)) =
            self.incoming(phi).enumerate().find(|(_, (_, from))| *from == source)?;
        let last = self.operands(phi).len() - 1;
        while hole < last {
            let next = if keep_order { hole + 1 } else { last };
            self.set_operand(phi, hole, self.operands(phi)[next]);
            self.insts[phi].sources.swap(hole, next);
            hole = next;
        }
        self.drop_use(phi, last);
        self.insts[phi].operands.pop();
        self.insts[phi].sources.pop();
        self.journal.rewrote(phi);
        Some(value)
    }

    pub fn set_predicate(&mut self, compare: InstId, predicate: Predicate) {
        if let Detail::Compare(old) = &mut self.insts[compare].operation.detail {
            *old = predicate;
            self.journal.rewrote(compare);
        }
    }

    pub fn set_alignment(&mut self, inst: InstId, bytes: u64) {
        if let Detail::Access(access) = &mut self.insts[inst].operation.detail {
            access.alignment = Some(bytes);
            self.journal.rewrote(inst);
        }
    }

    fn create(&mut self, place: Place, role: Role, new: NewInst) -> InstId {
        let data = Inst {
            operation: new.operation,
            ty: Some(self.type_id(new.ty)),
            operands: new.operands.iter().map(|&(_, value)| value).collect(),
            operand_types: new.operands.into_iter().map(|(ty, _)| self.type_id(ty)).collect(),
            ..Inst::blank(role, self.entry(), self.journal.new_lines(1))
        };
        let inst = self.insts.push(data);
        self.link(inst, place);
        for index in 0..self.operands(inst).len() {
            self.add_use(inst, index);
        }
        inst
    }

    /// The last line of `above`, or of the block's label.
    fn line_below(&self, block: BlockId, above: Option<InstId>) -> u32 {
        above.map_or(&self.blocks[block].lines, |above| &self.insts[above].lines).end - 1
    }

    fn link(&mut self, inst: InstId, place: Place) {
        let (block, previous) = match place {
            Place::Before(below) => (self.block_of(below), self.insts[below].previous),
            Place::After(above) => (self.block_of(above), Some(above)),
            Place::Top(block) => (block, None),
            Place::AfterPhis(block) => (block, self.phis(block).last()),
            Place::End(block) => (block, self.blocks[block].last),
        };
        self.link_below(inst, block, previous);
        self.journal.moved(inst, Some(self.line_below(block, previous)));
    }

    pub(super) fn link_below(&mut self, inst: InstId, block: BlockId, previous: Option<InstId>) {
        let next = self.link_down_from(block, previous).replace(inst);
        *self.link_up_from(block, next) = Some(inst);
        let linked = &mut self.insts[inst];
        (linked.block, linked.previous, linked.next) = (block, previous, next);
    }

    fn unlink(&mut self, inst: InstId) {
        let Inst { block, previous, next, .. } = self.insts[inst];
        *self.link_down_from(block, previous) = next;
        *self.link_up_from(block, next) = previous;
    }

    fn link_down_from(&mut self, block: BlockId, inst: Option<InstId>) -> &mut Option<InstId> {
        inst.map_or(&mut self.blocks[block].first, |inst| &mut self.insts[inst].next)
    }

    fn link_up_from(&mut self, block: BlockId, inst: Option<InstId>) -> &mut Option<InstId> {
        inst.map_or(&mut self.blocks[block].last, |inst| &mut self.insts[inst].previous)
    }

    fn add_use(&mut self, user: InstId, index: usize) {
        let value = self.operands(user)[index];
        if !value.is_constant() {
            self.uses.entry(value).or_default().push(Use { user, index });
            self.refresh_label(value);
        }
    }

    fn drop_use(&mut self, user: InstId, index: usize) {
        let value = self.operands(user)[index];
        if let Some(uses) = self.uses.get_mut(&value)
            && let Some(position) = uses.iter().rposition(|&other| other == Use { user, index })
        {
            uses.remove(position);
            self.refresh_label(value);
        }
    }

    fn refresh_label(&mut self, value: Value) {
        if let Value::Block(block) = value {
            self.blocks[block].label = None;
        }
    }
}

impl Inst {
    pub(super) fn blank(role: Role, block: BlockId, lines: Range<u32>) -> Self {
        Self {
            role,
            indent: None,
            name: None,
            ty: None,
            operation: Operation::plain(Opcode::Unknown),
            operand_types: Box::default(),
            operands: Vec::new(),
            sources: Vec::new(),
            capacity: 0,
            attachments: "".into(),
            comment: "".into(),
            lines,
            block,
            is_erased: false,
            previous: None,
            next: None,
        }
    }
}
