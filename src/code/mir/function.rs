//! One machine function, with use lists that follow every edit and a journal of those edits.

use std::collections::BTreeMap;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

use super::yaml::Yaml;
use super::{Flags, Inst, Operand, Reg, RegId, RegOperand};
use crate::gpu::{Class, PhysReg};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstId(u32);
entity_impl!(InstId, "inst");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

/// A place where a register is read. It names the position, whatever stands there later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    pub inst: InstId,
    pub index: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Edit {
    Inserted { inst: InstId, block: BlockId, after: Option<InstId> },
    Changed(InstId),
    Erased(InstId),
}

#[derive(Clone, Debug, Default)]
pub struct Register {
    /// With its `%`.
    pub name: Arc<str>,
    /// `None` for a class that is not known, or a GlobalISel bank.
    pub class: Option<Class>,
    pub(super) class_name: Arc<str>,
    /// The physical register that the allocator should prefer, for a register made here.
    pub(super) hint: Option<PhysReg>,
    /// A GlobalISel type such as `(p4)`.
    pub(super) ty: Option<Arc<str>>,
    defs: Vec<InstId>,
    /// Keyed by when each use was made, which is the order in which LLVM walks them.
    uses: BTreeMap<u32, Use>,
    debug_uses: BTreeMap<u32, Use>,
    may_be_killed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The N of `bb.N`.
    pub number: u32,
    /// The whole line that opens it.
    pub label: String,
    /// Its `successors:` and `liveins:` lines.
    pub attributes: Vec<String>,
    pub successors: Vec<BlockId>,
    /// The blank lines below it.
    pub(super) trailer: String,
    /// The number of its label in the listing.
    pub(super) first_line: u32,
    first: Option<InstId>,
    last: Option<InstId>,
}

impl Block {
    /// That of its IR block, such as `%loop`, or else `%bb.3`.
    pub fn name(&self) -> String {
        let label = regex::regex!(r"^bb\.\d+\.(.+?)(?: \(.*\))?:$");
        let name = label.captures(&self.label).and_then(|found| found.get(1));
        name.map_or_else(|| format!("%bb.{}", self.number), |name| format!("%{}", name.as_str()))
    }

    pub fn live_ins(&self) -> impl Iterator<Item = PhysReg> {
        let lists = self.attributes.iter().filter_map(|line| line.strip_prefix("liveins:"));
        let names = lists.flat_map(|list| list.split(',')).filter_map(|reg| reg.split(':').next());
        names.filter_map(|name| PhysReg::parse(name.trim().strip_prefix('$')?))
    }
}

#[derive(Clone, Debug)]
struct Node {
    inst: Inst,
    block: BlockId,
    previous: Option<InstId>,
    next: Option<InstId>,
    is_erased: bool,
    /// For each operand, its key in its register's use list.
    stamps: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub(super) yaml: Yaml,
    pub(super) blocks: PrimaryMap<BlockId, Block>,
    pub(super) registers: PrimaryMap<RegId, Register>,
    /// The number of the next new register.
    pub(super) next_number: u64,
    /// The registers that the input did not have.
    pub(super) made: Vec<RegId>,
    nodes: PrimaryMap<InstId, Node>,
    clock: u32,
    pub(super) journal: Vec<Edit>,
    /// How many lines of the listing are labels and attributes.
    pub(super) header_lines: u32,
}

impl std::ops::Index<InstId> for Function {
    type Output = Inst;

    fn index(&self, id: InstId) -> &Inst {
        &self.nodes[id].inst
    }
}

impl std::ops::Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id]
    }
}

impl std::ops::Index<RegId> for Function {
    type Output = Register;

    fn index(&self, id: RegId) -> &Register {
        &self.registers[id]
    }
}

impl Function {
    /// In layout order; the first is the entry.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + use<> {
        self.blocks.keys()
    }

    pub fn block_numbered(&self, number: u32) -> Option<BlockId> {
        self.blocks.iter().find(|(_, block)| block.number == number).map(|(id, _)| id)
    }

    pub fn registers(&self) -> impl ExactSizeIterator<Item = RegId> + use<> {
        self.registers.keys()
    }

    pub fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        std::iter::successors(self.blocks[block].first, |&inst| self.nodes[inst].next)
    }

    pub fn all_insts(&self) -> impl Iterator<Item = InstId> {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// The rest of the block. From an erased instruction, what was below it.
    pub fn below(&self, inst: InstId) -> impl Iterator<Item = InstId> {
        std::iter::successors(self.nodes[inst].next, |&inst| self.nodes[inst].next)
    }

    /// The start of the block, upwards.
    pub fn above(&self, inst: InstId) -> impl Iterator<Item = InstId> {
        std::iter::successors(self.nodes[inst].previous, |&inst| self.nodes[inst].previous)
    }

    pub fn block_of(&self, inst: InstId) -> BlockId {
        self.nodes[inst].block
    }

    pub fn is_erased(&self, inst: InstId) -> bool {
        self.nodes[inst].is_erased
    }

    pub fn defs(&self, reg: RegId) -> &[InstId] {
        &self.registers[reg].defs
    }

    pub fn def(&self, reg: RegId) -> Option<InstId> {
        self.defs(reg).first().copied()
    }

    /// Debug instructions are left out.
    pub fn uses(&self, reg: RegId) -> impl ExactSizeIterator<Item = Use> {
        self.registers[reg].uses.values().copied()
    }

    pub fn operand(&self, at: Use) -> Option<&Operand> {
        self[at.inst].operands.get(at.index)
    }

    /// The class of the whole register that `operand` names.
    pub fn class_of(&self, operand: &RegOperand) -> Option<Class> {
        match operand.reg {
            Reg::Virtual(reg) => self[reg].class,
            Reg::Physical(reg) => Class::from_physical(reg),
            Reg::Other(_) => None,
        }
    }

    /// The class of the part that `operand` reads.
    pub fn class_read_by(&self, operand: &RegOperand) -> Option<Class> {
        self.class_of(operand)?.part(operand.lanes)
    }

    pub fn new_register(&mut self, class: Class, hint: Option<PhysReg>) -> RegId {
        let mut reg = Register { hint, ..Register::named(&format!("%{}", self.next_number)) };
        reg.set_class(&class.to_string());
        self.next_number += 1;
        self.made.push(self.registers.next_key());
        self.registers.push(reg)
    }

    pub fn set_class(&mut self, reg: RegId, class: Class) {
        self.registers[reg].set_class(&class.to_string());
        self.note_class_shown(reg);
    }

    pub fn append(&mut self, block: BlockId, inst: Inst) -> InstId {
        self.insert(block, self.blocks[block].last, inst)
    }

    pub fn insert_before(&mut self, place: InstId, inst: Inst) -> InstId {
        self.insert(self.nodes[place].block, self.nodes[place].previous, inst)
    }

    /// Puts `inst` below `after`, or at the top of the block.
    pub fn insert(&mut self, block: BlockId, after: Option<InstId>, inst: Inst) -> InstId {
        let id = self.nodes.next_key();
        let next = self.link_down(block, after).replace(id);
        *self.link_up(block, next) = Some(id);
        let (empty, stamps) = (Inst::default(), Vec::new());
        self.nodes.push(Node {
            inst: empty,
            block,
            previous: after,
            next,
            is_erased: false,
            stamps,
        });
        self.journal.push(Edit::Inserted { inst: id, block, after });
        self.relink(id, inst);
        id
    }

    /// The instruction can still be read afterwards.
    pub fn erase(&mut self, id: InstId) {
        let Node { block, previous, next, is_erased: false, .. } = self.nodes[id] else { return };
        *self.link_down(block, previous) = next;
        *self.link_up(block, next) = previous;
        let inst = self.relink(id, Inst::default());
        self.journal.push(Edit::Erased(id));
        for reg in inst.regs().filter(|reg| reg.is_def()).filter_map(RegOperand::id) {
            self.note_class_shown(reg);
        }
        self.nodes[id].inst = inst;
        self.nodes[id].is_erased = true;
    }

    pub fn replace(&mut self, id: InstId, inst: Inst) {
        if !self.is_erased(id) {
            self.relink(id, inst);
            self.journal.push(Edit::Changed(id));
        }
    }

    pub fn edit(&mut self, id: InstId, change: impl FnOnce(&mut Inst)) {
        let mut inst = self[id].clone();
        change(&mut inst);
        self.replace(id, inst);
    }

    /// Makes every reader of `old`, debug instructions included, read `new`.
    pub fn replace_uses(&mut self, old: RegId, new: RegId) {
        let Register { uses, debug_uses, .. } = &self.registers[old];
        let uses: Vec<Use> = uses.values().chain(debug_uses.values()).copied().collect();
        for at in uses {
            self.edit(at.inst, |inst| {
                if let Some(operand) = inst.reg_mut(at.index) {
                    operand.reg = Reg::Virtual(new);
                }
            });
        }
    }

    /// Takes `killed` off every use.
    pub fn clear_kills(&mut self, reg: RegId) {
        let register = &mut self.registers[reg];
        if !std::mem::take(&mut register.may_be_killed) {
            return;
        }
        for at in register.uses.values() {
            let operand = self.nodes[at.inst].inst.reg_mut(at.index);
            if let Some(operand) = operand.filter(|operand| operand.flags.has(Flags::KILLED)) {
                operand.flags.set(Flags::KILLED, false);
                self.journal.push(Edit::Changed(at.inst));
            }
        }
    }

    /// Journals the lines that print the class of `reg`: its definition, or failing that its uses.
    fn note_class_shown(&mut self, reg: RegId) {
        let Register { defs, uses, debug_uses, .. } = &self.registers[reg];
        self.journal.extend(defs.iter().copied().map(Edit::Changed));
        if defs.is_empty() {
            let readers = uses.values().chain(debug_uses.values());
            self.journal.extend(readers.map(|at| Edit::Changed(at.inst)));
        }
    }

    fn link_down(&mut self, block: BlockId, from: Option<InstId>) -> &mut Option<InstId> {
        from.map_or(&mut self.blocks[block].first, |inst| &mut self.nodes[inst].next)
    }

    fn link_up(&mut self, block: BlockId, from: Option<InstId>) -> &mut Option<InstId> {
        from.map_or(&mut self.blocks[block].last, |inst| &mut self.nodes[inst].previous)
    }

    /// Swaps in a new instruction. An operand that names another register than before goes to the
    /// end of that register's use list.
    fn relink(&mut self, id: InstId, new: Inst) -> Inst {
        let mention = |inst: &Inst, index| {
            let operand = inst.reg(index)?;
            Some((operand.id()?, operand.is_def()))
        };
        let node = &mut self.nodes[id];
        let old = std::mem::replace(&mut node.inst, new);
        let length = old.operands.len().max(node.inst.operands.len());
        node.stamps.resize(length, 0);
        for (index, stamp) in node.stamps.iter_mut().enumerate() {
            let (before, after) = (mention(&old, index), mention(&node.inst, index));
            if let (Some((reg, _)), Some(operand)) = (after, node.inst.reg(index)) {
                self.registers[reg].may_be_killed |= operand.flags.has(Flags::KILLED);
            }
            if before == after {
                continue;
            }
            match before {
                Some((reg, true)) => self.registers[reg].defs.retain(|&def| def != id),
                Some((reg, false)) => drop(self.registers[reg].list_for(&old).remove(stamp)),
                None => {}
            }
            self.clock += 1;
            *stamp = self.clock;
            match after {
                Some((reg, true)) => self.registers[reg].defs.push(id),
                Some((reg, false)) => {
                    self.registers[reg]
                        .list_for(&node.inst)
                        .insert(*stamp, Use { inst: id, index });
                }
                None => {}
            }
        }
        old
    }
}

impl Register {
    /// Its class, or for one that is not known, a class of the same bank and width.
    pub fn widest_class(&self) -> Option<Class> {
        self.class.or_else(|| {
            let mut words = self.class_name.split('_');
            Class::named(&format!("{}_{}", words.next()?, words.next()?))
        })
    }

    pub(super) fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(super) fn set_class(&mut self, name: &str) {
        (self.class, self.class_name) = (Class::named(name), name.into());
    }

    fn list_for(&mut self, reader: &Inst) -> &mut BTreeMap<u32, Use> {
        if reader.is_debug() { &mut self.debug_uses } else { &mut self.uses }
    }
}
