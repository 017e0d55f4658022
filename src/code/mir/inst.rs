//! One machine instruction. Hand-written MIR may lack any operand, so every accessor is optional.

use std::sync::Arc;

use super::{Flags, Operand, RegId, RegOperand};
use crate::gpu::{Lanes, Opcode, PhysReg};

/// What a flag in front of the opcode promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    NoExceptions,
    NoSignedZeros,
    NotConvergent,
}

impl Promise {
    fn flag(self) -> &'static str {
        match self {
            Self::NoExceptions => "nofpexcept",
            Self::NoSignedZeros => "nsz",
            Self::NotConvergent => "noconvergent",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Bundling {
    #[default]
    Alone,
    Opens,
    Inside,
    /// The line that holds the `}`.
    Closes,
}

#[derive(Clone, Debug, Default)]
pub struct Inst {
    /// `nofpexcept`, `nsz` and the like.
    pub flags: Vec<Arc<str>>,
    pub opcode: Opcode,
    /// Results first and implicit registers last, numbered as LLVM numbers them.
    pub operands: Vec<Operand>,
    /// `debug-location !7` and the like.
    pub attachments: Vec<Arc<str>>,
    /// What follows the `::`.
    pub memory: Option<Arc<str>>,
    pub bundling: Bundling,
}

impl Inst {
    pub fn new(opcode: impl Into<Opcode>, operands: impl Into<Vec<Operand>>) -> Self {
        Self { opcode: opcode.into(), operands: operands.into(), ..Self::default() }
    }

    /// Takes the source location of `other`.
    pub fn located_at(mut self, other: &Self) -> Self {
        let location = other.attachments.iter().filter(|text| text.contains("debug-location"));
        self.attachments = location.cloned().collect();
        self
    }

    pub fn is(&self, opcode: &str) -> bool {
        self.opcode.is(opcode)
    }

    pub fn is_any(&self, opcodes: &[&str]) -> bool {
        opcodes.iter().any(|opcode| self.is(opcode))
    }

    pub fn is_debug(&self) -> bool {
        self.opcode.is_debug()
    }

    /// Whether a walk along the block stops here. A bundle counts once, at its head.
    pub fn is_walked(&self) -> bool {
        !self.is_debug() && matches!(self.bundling, Bundling::Alone | Bundling::Opens)
    }

    pub fn promises(&self, promise: Promise) -> bool {
        self.flags.iter().any(|own| **own == *promise.flag())
    }

    pub fn withdraw(&mut self, promise: Promise) {
        self.flags.retain(|own| **own != *promise.flag());
    }

    /// The operands that name any part of `whole`.
    pub fn mentions(&self, whole: PhysReg) -> impl Iterator<Item = &RegOperand> {
        self.regs().filter(move |reg| reg.physical().is_some_and(|reg| reg.overlaps(whole)))
    }

    pub fn reads(&self, reg: PhysReg) -> bool {
        self.mentions(reg).any(|reg| !reg.is_def())
    }

    pub fn is_call(&self) -> bool {
        self.operands.iter().any(|operand| matches!(operand, Operand::RegMask(_)))
    }

    /// Whether it may write a register that no call preserves, such as exec, vcc or m0.
    pub fn clobbers(&self, reg: PhysReg) -> bool {
        self.is_call() || self.mentions(reg).any(RegOperand::is_def)
    }

    /// Whether operand `field` is there, and a number other than 0.
    pub fn is_set(&self, field: Option<usize>) -> bool {
        field.and_then(|index| self.imm(index)).is_some_and(|value| value != 0)
    }

    pub fn reg(&self, index: usize) -> Option<&RegOperand> {
        self.operands.get(index)?.reg()
    }

    pub fn reg_mut(&mut self, index: usize) -> Option<&mut RegOperand> {
        match self.operands.get_mut(index)? {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// The virtual register in an operand.
    pub fn id(&self, index: usize) -> Option<RegId> {
        self.reg(index)?.id()
    }

    pub fn imm(&self, index: usize) -> Option<i64> {
        self.operands.get(index)?.imm()
    }

    pub fn lanes(&self, index: usize) -> Option<Lanes> {
        match self.operands.get(index)? {
            Operand::Lanes(lanes) => Some(*lanes),
            _ => None,
        }
    }

    pub fn regs(&self) -> impl Iterator<Item = &RegOperand> {
        self.operands.iter().filter_map(Operand::reg)
    }

    /// The first result, if it is a virtual register.
    pub fn result(&self) -> Option<RegId> {
        self.reg(0).filter(|reg| reg.is_def())?.id()
    }

    /// How many operands stand left of the `=`.
    pub fn result_count(&self) -> usize {
        let is_result = |reg: &RegOperand| reg.is_def() && !reg.is_implicit();
        self.operands.iter().take_while(|operand| operand.reg().is_some_and(is_result)).count()
    }

    /// How many operands come before the implicit registers.
    pub fn explicit_count(&self) -> usize {
        let is_implicit = |operand: &Operand| operand.reg().is_some_and(RegOperand::is_implicit);
        self.operands.iter().position(is_implicit).unwrap_or(self.operands.len())
    }

    pub fn set(&mut self, index: usize, operand: Operand) {
        if let Some(place) = self.operands.get_mut(index) {
            *place = operand;
        }
    }

    pub fn set_flag(&mut self, index: usize, flag: Flags, on: bool) {
        if let Some(reg) = self.reg_mut(index) {
            reg.flags.set(flag, on);
        }
    }

    /// Makes a register operand name what `other` names. It keeps its own flags.
    pub fn repoint(&mut self, index: usize, other: &RegOperand) {
        if let Some(operand) = self.reg_mut(index) {
            (operand.reg, operand.lanes) = (other.reg.clone(), other.lanes);
        }
    }

    /// Makes an operand read `value`. A register is not killed in its new place.
    pub fn take_value(&mut self, index: usize, value: &Operand) {
        match value {
            Operand::Reg(reg) => self.repoint(index, reg),
            _ => self.set(index, value.clone()),
        }
        self.set_flag(index, Flags::KILLED, false);
    }

    pub fn remove(&mut self, index: usize) {
        if index < self.operands.len() {
            self.operands.remove(index);
        }
    }

    /// Adds the registers that the opcode always reads.
    pub fn add_implicit_reads(&mut self, release: u32) {
        let reads = self.opcode.form(release).into_iter().flat_map(|form| &form.reads);
        self.operands.extend(reads.map(|&reg| Operand::physical(reg, Flags::IMPLICIT)));
    }
}
