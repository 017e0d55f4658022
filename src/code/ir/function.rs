//! One function, and what can be asked of it. Ids stay valid through every edit, erasure included.

use std::iter::successors;
use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::edit::Journal;
use super::float_literal::FloatFormat;
use super::names::{Names, suffixed};
use super::{Attributes, Constant, Opcode, Operation, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstId(u32);
entity_impl!(InstId, "inst");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ArgumentId(u32);
entity_impl!(ArgumentId, "argument");

/// Equal texts have equal ids, except for scalars of different float types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstantId(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TypeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Inst(InstId),
    Argument(ArgumentId),
    Block(BlockId),
    Constant(ConstantId),
}

/// In the order of the constants of [`Value`].
pub(super) const COMMON_CONSTANTS: [&str; 5] =
    ["poison", "undef", "true", "false", "zeroinitializer"];

impl Value {
    pub const POISON: Self = Self::Constant(ConstantId(0));
    pub const UNDEF: Self = Self::Constant(ConstantId(1));
    pub const TRUE: Self = Self::Constant(ConstantId(2));
    pub const FALSE: Self = Self::Constant(ConstantId(3));
    pub const ZEROS: Self = Self::Constant(ConstantId(4));

    pub fn inst(self) -> Option<InstId> {
        if let Self::Inst(inst) = self { Some(inst) } else { None }
    }

    pub fn block(self) -> Option<BlockId> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }

    pub fn is_constant(self) -> bool {
        matches!(self, Self::Constant(_))
    }
}

impl From<InstId> for Value {
    fn from(inst: InstId) -> Self {
        Self::Inst(inst)
    }
}

impl From<BlockId> for Value {
    fn from(block: BlockId) -> Self {
        Self::Block(block)
    }
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub user: InstId,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Phi,
    Plain,
    Terminator,
    /// A debug record, comment or blank line. It is printed, but is no instruction and no user.
    Note,
}

#[derive(Clone, Debug)]
pub(super) struct Inst {
    pub role: Role,
    /// `None` for the two spaces that LLVM prints.
    pub indent: Option<Box<str>>,
    pub name: Option<Arc<str>>,
    pub operation: Operation,
    pub ty: Option<TypeId>,
    pub operands: Vec<Value>,
    /// Empty for a PHI, and for an opaque instruction.
    pub operand_types: Box<[TypeId]>,
    /// The block of each operand of a PHI.
    pub sources: Vec<BlockId>,
    /// The entries that LLVM would have room for in this PHI. Growing reorders use lists.
    pub capacity: u32,
    /// Such as `, !dbg !7, !tbaa !3`.
    pub attachments: Box<str>,
    pub comment: Box<str>,
    pub lines: Range<u32>,
    pub block: BlockId,
    pub is_erased: bool,
    pub previous: Option<InstId>,
    pub next: Option<InstId>,
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub name: Arc<str>,
    /// The blank lines and comments above the label.
    pub lead: String,
    /// The label's line as it was read, until its predecessors change.
    pub label: Option<Box<str>>,
    /// Empty for an entry block without a label.
    pub lines: Range<u32>,
    pub first: Option<InstId>,
    pub last: Option<InstId>,
    pub previous: Option<BlockId>,
    pub next: Option<BlockId>,
}

#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub name: Arc<str>,
    /// `None` if its type is not known.
    pub declared: Option<(Type, Attributes)>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub(super) header: String,
    /// What follows the last instruction: `uselistorder` directives and the closing brace.
    pub(super) footer: String,
    pub(super) footer_line: u32,
    pub(super) arguments: PrimaryMap<ArgumentId, Argument>,
    pub(super) blocks: PrimaryMap<BlockId, Block>,
    pub(super) insts: PrimaryMap<InstId, Inst>,
    pub(super) constants: IndexMap<(Box<str>, Option<FloatFormat>), Constant, FxBuildHasher>,
    pub(super) types: IndexSet<Type, FxBuildHasher>,
    pub(super) names: Names,
    /// One entry for each use of a local value, oldest first.
    pub(super) uses: FxHashMap<Value, Vec<Use>>,
    pub(super) journal: Journal,
}

impl Function {
    pub fn entry(&self) -> BlockId {
        self.blocks.keys().next().unwrap_or(BlockId(0))
    }

    /// In layout order.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + '_ {
        successors(Some(self.entry()), |&block| self.blocks[block].next)
    }

    pub(super) fn items(&self, block: BlockId) -> impl Iterator<Item = InstId> + '_ {
        successors(self.blocks[block].first, |&inst| self.insts[inst].next)
    }

    pub(super) fn is_real(&self, inst: InstId) -> bool {
        self.insts[inst].role != Role::Note
    }

    pub fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> + '_ {
        self.items(block).filter(|&inst| self.is_real(inst))
    }

    pub fn all_insts(&self) -> impl Iterator<Item = InstId> + '_ {
        self.blocks().flat_map(|block| self.insts(block))
    }

    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = InstId> + '_ {
        self.insts(block).take_while(|&inst| self.is_phi(inst))
    }

    pub fn first_non_phi(&self, block: BlockId) -> Option<InstId> {
        self.insts(block).find(|&inst| !self.is_phi(inst))
    }

    /// The instruction above `inst` in its block.
    pub fn previous(&self, inst: InstId) -> Option<InstId> {
        let above = |&inst: &InstId| self.insts[inst].previous;
        successors(above(&inst), above).find(|&inst| self.is_real(inst))
    }

    /// The instruction below `inst` in its block.
    pub fn next(&self, inst: InstId) -> Option<InstId> {
        let below = |&inst: &InstId| self.insts[inst].next;
        successors(below(&inst), below).find(|&inst| self.is_real(inst))
    }

    /// `None` while a pass has the block cut open.
    pub fn terminator(&self, block: BlockId) -> Option<InstId> {
        self.blocks[block].last.filter(|&last| self.is_terminator(last))
    }

    /// One for each edge, in the terminator's order.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        let operands = self.terminator(block).map_or(&[][..], |last| self.operands(last));
        operands.iter().filter_map(|operand| operand.block())
    }

    /// One for each edge, newest first, as LLVM has them.
    pub fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        self.users(block).map(|terminator| self.block_of(terminator))
    }

    /// Newest first, as LLVM has them.
    pub fn uses<V: Into<Value>>(&self, value: V) -> impl Iterator<Item = Use> + use<'_, V> {
        let uses = self.uses.get(&value.into()).map_or(&[][..], Vec::as_slice);
        uses.iter().rev().copied().filter(|used| self.is_real(used.user))
    }

    /// One for each use.
    pub fn users<V: Into<Value>>(&self, value: V) -> impl Iterator<Item = InstId> + use<'_, V> {
        self.uses(value).map(|used| used.user)
    }

    pub fn is_used(&self, inst: InstId) -> bool {
        self.users(inst).next().is_some()
    }

    pub fn block_of(&self, inst: InstId) -> BlockId {
        self.insts[inst].block
    }

    pub fn is_phi(&self, inst: InstId) -> bool {
        self.insts[inst].role == Role::Phi
    }

    pub fn as_phi(&self, value: Value) -> Option<InstId> {
        value.inst().filter(|&inst| self.is_phi(inst))
    }

    pub fn is_terminator(&self, inst: InstId) -> bool {
        self.insts[inst].role == Role::Terminator
    }

    pub fn is_erased(&self, inst: InstId) -> bool {
        self.insts[inst].is_erased
    }

    pub fn has_result(&self, inst: InstId) -> bool {
        self.insts[inst].name.is_some()
    }

    /// In the order of the text. An opaque instruction has only the local values that it mentions.
    pub fn operands(&self, inst: InstId) -> &[Value] {
        &self.insts[inst].operands
    }

    /// The operands that are results of instructions.
    pub fn operand_insts(&self, inst: InstId) -> impl Iterator<Item = InstId> + '_ {
        self.operands(inst).iter().filter_map(|operand| operand.inst())
    }

    pub fn incoming(&self, phi: InstId) -> impl Iterator<Item = (Value, BlockId)> + '_ {
        let phi = &self.insts[phi];
        phi.operands.iter().copied().zip(phi.sources.iter().copied())
    }

    pub fn incoming_from(&self, phi: InstId, source: BlockId) -> Option<Value> {
        self.incoming(phi).find(|&(_, block)| block == source).map(|(value, _)| value)
    }

    /// The condition and the two targets, if `block` ends in a conditional `br`.
    pub fn conditional_branch(&self, block: BlockId) -> Option<(Value, [BlockId; 2])> {
        let branch = self.terminator(block).filter(|&last| self.opcode(last) == Opcode::Br)?;
        let &[condition, on_true, on_false] = self.operands(branch) else { return None };
        Some((condition, [on_true.block()?, on_false.block()?]))
    }

    /// As an operand spells it. An instruction with no result goes by its opcode.
    pub fn name(&self, value: impl Into<Value>) -> &str {
        match value.into() {
            Value::Inst(inst) => {
                self.insts[inst].name.as_deref().unwrap_or_else(|| self.opcode_name(inst))
            }
            Value::Argument(argument) => &self.arguments[argument].name,
            Value::Block(block) => &self.blocks[block].name,
            Value::Constant(constant) => {
                self.constants.get_index(constant.0 as usize).map_or("", |((text, _), _)| text)
            }
        }
    }

    /// The name that LLVM asks for when it derives a value from this one: `%v.bc`.
    pub fn derived_name(&self, value: impl Into<Value>, suffix: &str) -> String {
        suffixed(self.name(value), suffix)
    }

    pub fn value_named(&self, name: &str) -> Option<Value> {
        self.names.get(name)
    }

    /// The id of the line that defines `value`: its index in the input, or a later number for a new
    /// line. What has no line of its own has the header's.
    pub fn line_of(&self, value: impl Into<Value>) -> u32 {
        match value.into() {
            Value::Inst(inst) => self.insts[inst].lines.start,
            Value::Block(block) => self.blocks[block].lines.end - 1,
            Value::Argument(_) | Value::Constant(_) => 0,
        }
    }
}
