//! Finding a way for a value into an operand: as the instruction stands, or after rewriting it.
//!
//! A plan is made on a copy of the instruction, so nothing changes unless the fold is chosen.

use std::rc::Rc;

use super::legality::Refusal;
use super::pass::Pass;
use crate::code::mir::{Inst, Operand};
use crate::gpu::{Class, Constants, Signature, Slot, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Plain,
    Commuted,
    /// Commuted, and then to be replaced by its short encoding.
    Shrunk,
    /// To be put in place with no further check.
    Unchecked,
}

pub struct Plan {
    pub rewritten: Option<Inst>,
    /// Where the value goes, after any rewrite.
    pub index: usize,
    pub manner: Manner,
    pub reason: String,
}

impl Plan {
    pub fn plain(index: usize, reason: impl Into<String>) -> Self {
        Self { rewritten: None, index, manner: Manner::Plain, reason: reason.into() }
    }

    pub fn unchecked(index: usize) -> Self {
        Self { manner: Manner::Unchecked, ..Self::plain(index, "") }
    }
}

pub struct Failure {
    pub refusal: Refusal,
    /// LLVM does not undo one of its attempts.
    pub left_swapped: Option<Box<Inst>>,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, left_swapped: None }
    }
}

impl Pass<'_> {
    pub fn plan(
        &self,
        inst: &Inst,
        index: usize,
        value: &Operand,
        may_commute: bool,
    ) -> Result<Plan, Failure> {
        let signature = self.signature(inst)?;
        if let Some(plan) = self.replace_embedded(inst, index, value) {
            return Ok(plan);
        }
        let Err(refusal) = self.check(inst, index, value) else {
            let plain = || Plan::plain(index, self.why_legal(&signature, index, value));
            return Ok(self.embed_factor(inst, index, value).unwrap_or_else(plain));
        };
        if self.has_op_sel(inst, &signature, index, value) {
            return Ok(Plan::plain(index, "op_sel may yet make an inline constant of it"));
        }
        if let Some(twin) = self.three_address(inst).filter(|twin| !twin.is("V_MAD_LEGACY_F32_e64"))
        {
            return match self.check(&twin, index, value) {
                Ok(()) => Ok(rewriting(twin, index, "whose addend is not tied")),
                Err(refusal) => Err(refusal.into()),
            };
        }
        match self.scalar_twin(inst, index, value) {
            Some(plan) => Ok(plan),
            None if may_commute => self.plan_commuted(inst, &signature, index, value, refusal),
            None => Err(refusal.into()),
        }
    }

    /// A tied addend is untied first, so that only the rule named in the refusal is broken.
    pub fn plan_by_force(&self, inst: &Inst, index: usize) -> Plan {
        let is_tied =
            |signature: Rc<Signature>| signature.slot(index).is_some_and(|slot| slot.is_tied);
        let rewritten =
            self.three_address(inst).filter(|_| self.signature(inst).is_ok_and(is_tied));
        Plan { rewritten, ..Plan::unchecked(index) }
    }

    fn why_legal(&self, signature: &Signature, index: usize, value: &Operand) -> String {
        let Some(slot) = signature.slot(index) else { return String::new() };
        match value.reg().and_then(|reg| self.func.class_of(reg)) {
            Some(class) => format!("{} takes {}", slot.role, class.banks()),
            None if self.is_literal(value, slot) => "there is room for a literal".into(),
            None => "an inline constant is free".into(),
        }
    }

    pub fn three_address(&self, inst: &Inst) -> Option<Inst> {
        let opcode = inst.opcode.three_address(self.gpu.release)?;
        let count = opcode.form(self.gpu.release).map_or(0, |form| form.fields.len());
        let mut twin = Inst { opcode, ..inst.clone() };
        // Some twins have an `op_sel` besides.
        if twin.explicit_count() + 1 == count {
            twin.operands.insert(count - 1, Operand::Imm(0));
        }
        Some(twin)
    }

    /// The scalar opcodes that have a twin with the constant built in.
    fn scalar_twin(&self, inst: &Inst, index: usize, value: &Operand) -> Option<Plan> {
        value.imm()?;
        let opcode = match index {
            3 if inst.is("S_FMAC_F32") => "S_FMAAK_F32",
            _ if inst.is("S_SETREG_B32") => "S_SETREG_IMM32_B32",
            _ => inst.is("S_SETREG_B32_mode").then_some("S_SETREG_IMM32_B32_mode")?,
        };
        let twin = Inst { opcode: opcode.into(), ..inst.clone() };
        let manner = if index == 3 {
            self.check(&twin, index, value).ok().map(|()| Manner::Plain)?
        } else {
            Manner::Unchecked
        };
        Some(Plan { manner, ..rewriting(twin, index, "which holds the constant itself") })
    }

    /// Up to LLVM 20, a constant factor turns `S_FMAC_F32` into `S_FMAMK_F32`.
    fn embed_factor(&self, inst: &Inst, index: usize, value: &Operand) -> Option<Plan> {
        let [_, first, second, ..] = &inst.operands[..] else { return None };
        let is_square = index == 1 && first.is_same_value(second);
        if self.since(21) || !inst.is("S_FMAC_F32") || value.imm().is_none() || is_square {
            return None;
        }
        let mut twin = Inst { opcode: "S_FMAMK_F32".into(), ..inst.clone() };
        if index == 1 {
            twin.operands.swap(1, 2);
        }
        Some(rewriting(twin, 2, "which holds the constant itself"))
    }

    /// Up to LLVM 20, a literal takes the place of an embedded constant that could be inline.
    fn replace_embedded(&self, inst: &Inst, index: usize, value: &Operand) -> Option<Plan> {
        let is_inline = |value| Type::F32.is_inline(value, &self.gpu);
        let twins = ["S_FMAMK_F32", "S_FMAAK_F32"];
        let held = inst.imm(2 + twins.iter().position(|twin| inst.is(twin))?)?;
        if self.since(21) || !is_inline(held) || is_inline(value.imm()?) {
            return None;
        }
        let place = index.max(2);
        let mut twin = Inst { opcode: twins.get(place - 2).copied()?.into(), ..inst.clone() };
        twin.operands.swap(index, place);
        Some(Plan {
            manner: Manner::Unchecked,
            ..rewriting(twin, place, "which holds the constant itself")
        })
    }

    fn plan_commuted(
        &self,
        inst: &Inst,
        signature: &Signature,
        index: usize,
        value: &Operand,
        mut refusal: Refusal,
    ) -> Result<Plan, Failure> {
        let other = match signature.source_pair() {
            Some([own, other] | [other, own]) if own.index == index => other.index,
            _ => return Err(refusal.into()),
        };
        let are_distinct = inst.reg(other).is_some()
            && !(self.since(21) && inst.operands[index].is_same_value(&inst.operands[other]));
        let Some(swapped) = self.commuted(inst).filter(|_| are_distinct) else {
            let takes_more = |slot: &Slot| slot.constants == Constants::Literal;
            if signature.slot(other).is_some_and(takes_more)
                && !signature.slot(index).is_some_and(takes_more)
            {
                refusal.reason.push_str("; the sources cannot be exchanged");
            }
            return Err(refusal.into());
        };
        let plan = |manner, reason: &str| Plan {
            rewritten: Some(swapped.clone()),
            index: other,
            manner,
            reason: reason.into(),
        };
        if self.check(&swapped, other, value).is_ok() {
            return Ok(plan(Manner::Commuted, "it fits once src0 and src1 are exchanged"));
        }
        let carries = ["V_ADD_CO_U32_e64", "V_SUB_CO_U32_e64", "V_SUBREV_CO_U32_e64"];
        if !inst.is_any(&carries) || value.reg().is_some() {
            Err(refusal.into())
        } else if swapped.reg(index).is_some_and(|reg| self.is_in_bank(reg, Class::is_vgpr)) {
            Ok(plan(Manner::Shrunk, "the short encoding has room for a literal"))
        } else {
            refusal.reason.push_str("; the short encoding needs a VGPR beside it");
            Err(Failure { refusal, left_swapped: Some(Box::new(swapped)) })
        }
    }

    /// `inst` with src0 and src1 exchanged, if each may stand in the other's place.
    pub fn commuted(&self, inst: &Inst) -> Option<Inst> {
        let signature = self.signature(inst).ok()?;
        let [first, second] = signature.source_pair()?;
        let fits = |from: &Slot, to: &Slot| match &inst.operands[from.index] {
            // Up to LLVM 21 src0 is taken to accept any register, which is wrong for DPP.
            Operand::Reg(reg) => (to == first && !self.since(22)) || self.fit(reg, to).is_ok(),
            value => {
                to == first || (to.constants != Constants::None && !self.is_literal(value, to))
            }
        };
        let opcode =
            signature.mirror.clone().filter(|_| fits(first, second) && fits(second, first))?;
        let mut swapped = Inst { opcode, ..inst.clone() };
        swapped.operands.swap(first.index, second.index);
        if let Some((first, second)) = first.modifiers.zip(second.modifiers) {
            swapped.operands.swap(first, second);
        }
        Some(swapped)
    }
}

fn rewriting(twin: Inst, index: usize, why: &str) -> Plan {
    let reason = format!("as {}, {why}", twin.opcode);
    Plan { rewritten: Some(twin), ..Plan::plain(index, reason) }
}
