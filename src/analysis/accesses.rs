//! Which parts of which registers each machine instruction reads and writes.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use crate::code::mir::{BlockId, Bundling, Flags, Function, Inst, InstId, Operand, Reg, RegId};
use crate::gpu::{Bank, Class, PhysReg};

/// The holders of the physical registers of each kind.
const PHYSICAL: [(Kind, Bank, Range<usize>); 3] = [
    (Kind::Vgpr, Bank::Vgpr, 0..1024),
    (Kind::Agpr, Bank::Agpr, 1024..1280),
    (Kind::Sgpr, Bank::Sgpr, 1280..1386),
];
/// The holders of virtual registers follow those.
pub(super) const FIRST_VIRTUAL: usize = PHYSICAL[2].2.end;

/// The register file that a value takes room in. One that may be in either vector file is a VGPR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Vgpr,
    Agpr,
    Sgpr,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Vgpr, Self::Agpr, Self::Sgpr];

    pub fn name(self) -> &'static str {
        ["VGPR", "AGPR", "SGPR"][self as usize]
    }
}

/// A virtual register, or one physical register of 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegUnit(u32);
entity_impl!(RegUnit);

/// Parts of a holder, a bit for each 16 of its bits.
pub type Mask = u64;

/// How many registers of 32 bits `mask` takes.
pub fn dwords(mask: Mask) -> u32 {
    ((mask | mask >> 1) & 0x5555_5555_5555_5555).count_ones()
}

fn mask_of(offset: u16, bits: u16) -> Mask {
    let ones = Mask::MAX >> (64 - u32::from(bits).div_ceil(16).clamp(1, 64));
    ones.checked_shl(u32::from(offset) / 16).unwrap_or(0)
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub holder: RegUnit,
    pub mask: Mask,
    pub is_write: bool,
    /// A write after which the holder's other parts have no value.
    pub forgets_the_rest: bool,
    /// A write that happens before the instruction has read its operands.
    pub is_early: bool,
}

impl Access {
    /// The parts whose earlier value a write ends.
    pub fn ends(&self) -> Mask {
        if self.forgets_the_rest { Mask::MAX } else { self.mask }
    }
}

/// What one operand says of one holder, whatever the code around its instruction.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    /// Its mask is all ones for the whole of a virtual register.
    access: Access,
    /// A read that takes no value.
    is_idle: bool,
    is_renamable: bool,
    /// For an operand of a PHI, the number of the block that it comes from.
    source: Option<u32>,
    /// The class of a virtual register, where the line gives it.
    class: Option<Class>,
}

/// A bundle's head only repeats those inside it.
pub(super) fn runs(inst: &Inst) -> bool {
    !inst.is_debug()
        && inst.bundling != Bundling::Closes
        && !inst.is_any(&["BUNDLE", "CFI_INSTRUCTION"])
}

/// Returns where in `all` it has put them.
pub(super) fn add_mentions(
    all: &mut Vec<Mention>,
    function: &Function,
    inst: &Inst,
    holder_of: impl Fn(RegId) -> RegUnit,
) -> Range<usize> {
    let (is_phi, first) = (inst.is("PHI"), all.len());
    for (index, operand) in inst.operands.iter().enumerate() {
        let Operand::Reg(operand) = operand else { continue };
        let (is_write, is_undef) = (operand.is_def(), operand.flags.has(Flags::UNDEF));
        let lanes = operand.lanes.map_or(Mask::MAX, |it| mask_of(it.offset, it.bits));
        let parts = operand.id().map(|reg| (holder_of(reg), lanes)).into_iter();
        let parts = parts.chain(operand.physical().into_iter().flat_map(RegUnit::parts_of));
        all.extend(parts.map(|(holder, mask)| Mention {
            access: Access {
                holder,
                mask,
                is_write,
                forgets_the_rest: is_write && is_undef,
                is_early: operand.flags.has(Flags::EARLY_CLOBBER),
            },
            is_idle: is_undef && !is_write,
            is_renamable: operand.flags.has(Flags::RENAMABLE),
            source: match inst.operands.get(index + 1) {
                Some(Operand::Block(source)) if is_phi => Some(*source),
                _ => None,
            },
            class: operand.id().and_then(|reg| function[reg].widest_class()),
        }));
    }
    first..all.len()
}

impl RegUnit {
    /// That of a virtual register of the function whose accesses were computed.
    pub fn from_virtual(reg: RegId) -> Self {
        Self::new(FIRST_VIRTUAL + reg.index())
    }

    /// The holders that a physical register covers, and the parts of each.
    pub fn parts_of(reg: PhysReg) -> impl Iterator<Item = (Self, Mask)> {
        let mask = if reg.bits == 16 { mask_of(reg.offset_in_dword(), 16) } else { 0b11 };
        let bank = PHYSICAL.into_iter().find(|(_, bank, _)| *bank == reg.bank);
        let holders = bank.map_or(0..0, |(.., holders)| holders).skip(reg.first().into());
        holders.take(reg.bits.div_ceil(32).into()).map(move |holder| (Self::new(holder), mask))
    }

    pub fn register(self) -> Reg {
        match self.bank() {
            Some((_, bank, holders)) => {
                Reg::Physical(PhysReg::new(bank, (self.index() - holders.start) as u16, 32))
            }
            None => Reg::Virtual(RegId::new(self.index() - FIRST_VIRTUAL)),
        }
    }

    pub(super) fn physical_kind(self) -> Option<Kind> {
        self.bank().map(|(kind, ..)| kind)
    }

    fn bank(self) -> Option<(Kind, Bank, Range<usize>)> {
        PHYSICAL.into_iter().find(|(.., holders)| holders.contains(&self.index()))
    }
}

/// The instructions that run are *points*, numbered in layout order.
pub struct Accesses {
    /// Empty where only figures are wanted.
    pub insts: Vec<InstId>,
    pub points_of: SecondaryMap<BlockId, Range<usize>>,
    pub(super) all: Vec<Access>,
    /// Where each point's accesses start in `all`, and where the last one's end.
    starts: Vec<usize>,
    /// What each block must hand to the PHIs of its successors.
    pub(super) phi_reads: Vec<(BlockId, RegUnit, Mask)>,
    classes: SecondaryMap<RegUnit, Option<Class>>,
    /// For each kind, whether its registers have been assigned.
    pub is_assigned: [bool; 3],
}

impl Accesses {
    /// `None` while a register has no class, as in GlobalISel's generic code.
    pub fn compute(function: &Function) -> Option<Self> {
        let insts: Vec<InstId> = function.all_insts().filter(|&id| runs(&function[id])).collect();
        let mut mentions = Vec::new();
        let add = |&id: &InstId| {
            add_mentions(&mut mentions, function, &function[id], RegUnit::from_virtual)
        };
        let spans: Vec<Range<usize>> = insts.iter().map(add).collect();
        let points = insts.iter().zip(spans);
        let points: Vec<_> =
            points.map(|(&id, span)| (function.block_of(id), &mentions[span])).collect();
        Some(Self { insts, ..Self::gather(function, &points)? })
    }

    /// `points` are in the layout order of the blocks of `function`.
    pub(super) fn gather(function: &Function, points: &[(BlockId, &[Mention])]) -> Option<Self> {
        let everywhere = || points.iter().flat_map(|(_, mentions)| *mentions);
        let mut classes: SecondaryMap<RegUnit, Option<Class>> = SecondaryMap::new();
        for Mention { access, class, .. } in everywhere().filter(|it| it.class.is_some()) {
            if access.is_write || classes[access.holder].is_none() {
                classes[access.holder] = *class;
            }
        }
        let blocks: FxHashMap<u32, BlockId> =
            function.blocks().map(|block| (function[block].number, block)).collect();
        let mut all = Vec::with_capacity(points.iter().map(|(_, mentions)| mentions.len()).sum());
        let (mut starts, mut phi_reads) = (Vec::with_capacity(points.len() + 1), Vec::new());
        starts.push(0);
        let (mut has_virtual, mut has_renamable) = ([false; 3], [false; 3]);
        for (_, mentions) in points {
            for mention in *mentions {
                let mut access = mention.access;
                if access.holder.index() >= FIRST_VIRTUAL {
                    let class = classes[access.holder]?;
                    has_virtual[kind_of(class) as usize] = true;
                    access.mask &= mask_of(0, class.bits);
                } else if let Some(kind) = access.holder.physical_kind() {
                    has_renamable[kind as usize] |= mention.is_renamable;
                }
                match mention.source {
                    _ if mention.is_idle => {}
                    Some(source) => phi_reads
                        .extend(blocks.get(&source).map(|&it| (it, access.holder, access.mask))),
                    None => all.push(access),
                }
            }
            starts.push(all.len());
        }
        let mut points_of = SecondaryMap::new();
        let mut end = 0;
        for block in function.blocks() {
            let start = end;
            end += points[start..].iter().take_while(|(it, _)| *it == block).count();
            points_of[block] = start..end;
        }
        let mut is_assigned: [bool; 3] = std::array::from_fn(|kind| {
            !has_virtual[kind] && (has_renamable[kind] || has_virtual == [false; 3])
        });
        // An AGPR may stand where a virtual register of either vector kind stood.
        is_assigned[Kind::Agpr as usize] &= !has_virtual[Kind::Vgpr as usize];
        Some(Self { insts: Vec::new(), points_of, all, starts, phi_reads, classes, is_assigned })
    }

    pub(super) fn iter_holders(&self) -> impl Iterator<Item = RegUnit> {
        (0..self.classes.keys().len().max(FIRST_VIRTUAL)).map(RegUnit::new)
    }

    pub fn point_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn at(&self, point: usize) -> &[Access] {
        &self.all[self.span(point)]
    }

    pub(super) fn span(&self, point: usize) -> Range<usize> {
        self.starts[point]..self.starts[point + 1]
    }

    /// All the parts of a virtual register.
    pub fn whole(&self, holder: RegUnit) -> Mask {
        self.classes[holder].map_or(0, |class| mask_of(0, class.bits))
    }

    /// The kind that `holder` counts towards. Until a kind is assigned, its physical registers only
    /// carry arguments and results, and LLVM does not count them.
    pub fn counts_as(&self, holder: RegUnit) -> Option<Kind> {
        let assigned = || holder.physical_kind().filter(|&kind| self.is_assigned[kind as usize]);
        self.classes[holder].map(kind_of).or_else(assigned)
    }

    pub(super) fn takes_either_vector_file(&self, holder: RegUnit) -> bool {
        self.classes[holder].is_some_and(Class::takes_either_vector_bank)
    }
}

fn kind_of(class: Class) -> Kind {
    match (class.is_scalar(), class.is_agpr()) {
        (true, _) => Kind::Sgpr,
        (_, true) => Kind::Agpr,
        _ => Kind::Vgpr,
    }
}
