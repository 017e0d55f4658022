//! The operands of a machine instruction.

use std::sync::Arc;

use cranelift_entity::entity_impl;

use crate::gpu::{Lanes, PhysReg};

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegId(u32);
entity_impl!(RegId, "reg");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    Virtual(RegId),
    Physical(PhysReg),
    /// Any other name with a `$`, such as `$noreg` or the placeholder `$sp_reg`.
    Other(Arc<str>),
}

impl Reg {
    /// `name` has its `$`.
    pub(super) fn named(name: &str) -> Self {
        let physical = name.strip_prefix('$').and_then(PhysReg::parse);
        physical.map_or_else(|| Self::Other(name.into()), Self::Physical)
    }
}

/// The words in front of a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u16);

impl Flags {
    pub const DEF: Self = Self(1);
    pub const IMPLICIT: Self = Self(2);
    pub const DEAD: Self = Self(4);
    pub const KILLED: Self = Self(8);
    pub const UNDEF: Self = Self(16);
    pub const EARLY_CLOBBER: Self = Self(32);
    /// The allocator chose it.
    pub const RENAMABLE: Self = Self(128);

    /// In the order in which llc prints them.
    pub(super) const WORDS: [(&str, Self); 10] = [
        ("implicit-def", Self::IMPLICIT.with(Self::DEF)),
        ("implicit", Self::IMPLICIT),
        ("def", Self::DEF),
        ("internal", Self(64)),
        ("dead", Self::DEAD),
        ("killed", Self::KILLED),
        ("undef", Self::UNDEF),
        ("early-clobber", Self::EARLY_CLOBBER),
        ("renamable", Self::RENAMABLE),
        ("debug-use", Self(256)),
    ];

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn set(&mut self, other: Self, on: bool) {
        self.0 = if on { self.0 | other.0 } else { self.0 & !other.0 };
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegOperand {
    pub reg: Reg,
    pub lanes: Option<Lanes>,
    pub flags: Flags,
    /// A tie that the opcode does not imply: `(tied-def 3)`.
    pub tied_to: Option<u32>,
}

impl RegOperand {
    pub fn read(reg: RegId, lanes: Option<Lanes>) -> Self {
        Self { reg: Reg::Virtual(reg), lanes, flags: Flags::default(), tied_to: None }
    }

    pub fn id(&self) -> Option<RegId> {
        match self.reg {
            Reg::Virtual(id) => Some(id),
            _ => None,
        }
    }

    pub fn physical(&self) -> Option<PhysReg> {
        match self.reg {
            Reg::Physical(reg) => Some(reg),
            _ => None,
        }
    }

    pub fn is_def(&self) -> bool {
        self.flags.has(Flags::DEF)
    }

    pub fn is_implicit(&self) -> bool {
        self.flags.has(Flags::IMPLICIT)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(RegOperand),
    Imm(i64),
    /// `%subreg.sub0`.
    Lanes(Lanes),
    /// `%stack.0` or `%fixed-stack.1`.
    Frame(Arc<str>),
    /// `@table + 8`, with any target flags.
    Global(Arc<str>),
    /// `%bb.3`, by the number in its label.
    Block(u32),
    /// The registers that a call preserves.
    RegMask(Arc<str>),
    Other(Arc<str>),
}

impl Operand {
    pub fn read(reg: RegId) -> Self {
        Self::Reg(RegOperand::read(reg, None))
    }

    pub fn write(reg: RegId) -> Self {
        Self::Reg(RegOperand { flags: Flags::DEF, ..RegOperand::read(reg, None) })
    }

    pub fn physical(reg: PhysReg, flags: Flags) -> Self {
        Self::Reg(RegOperand { reg: Reg::Physical(reg), lanes: None, flags, tied_to: None })
    }

    pub fn reg(&self) -> Option<&RegOperand> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    pub fn imm(&self) -> Option<i64> {
        match self {
            Self::Imm(value) => Some(*value),
            _ => None,
        }
    }

    /// Whether both stand for the same value, whatever their flags.
    pub fn is_same_value(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Reg(a), Self::Reg(b)) => a.reg == b.reg && a.lanes == b.lanes,
            _ => self == other,
        }
    }
}
