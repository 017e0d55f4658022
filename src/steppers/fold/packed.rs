//! Packed 16-bit operands, where `op_sel` can turn a literal into an inline constant.

use super::apply::Entry;
use super::pass::Pass;
use crate::code::mir::{Inst, Operand};
use crate::gpu::{Role, Signature, Slot, Type};

/// The modifier bits that make the low and the high lane read the operand's high half.
const LOW_READS_HIGH: i64 = 4;
pub const HIGH_READS_HIGH: i64 = 8;

impl Pass<'_> {
    /// Whether `value` is a constant for an operand whose halves can be chosen.
    pub fn has_op_sel(
        &self,
        inst: &Inst,
        signature: &Signature,
        index: usize,
        value: &Operand,
    ) -> bool {
        let Some(value) = value.imm() else { return false };
        let is_risky_dot = inst.opcode.is_dot_product() && self.gpu.has_dot_op_sel_hazard();
        let are_unlike = value as u16 != (value >> 16) as u16;
        let ignores_op_sel =
            self.since(21) && are_unlike && inst.opcode.ignores_op_sel_on_constants();
        signature.slot(index).is_some_and(|slot| slot.ty.is_packed_16() && slot.modifiers.is_some())
            && !is_risky_dot
            && !ignores_op_sel
    }

    /// Folds `value` as an inline constant with other modifiers, if there is such a pair.
    pub fn fold_with_op_sel(&mut self, entry: &Entry, value: i64) -> bool {
        let Some(inst) = self.with_op_sel(entry, value) else { return false };
        let (at, was) = (entry.at, &self.func[entry.at.inst]);
        let negated =
            if inst.opcode == was.opcode { String::new() } else { format!(" in {}", inst.opcode) };
        let inline = self.spell(&inst.operands[at.index]);
        let text = format!(
            "{} is now {inline}{negated}, with op_sel set to stand for {value:#x}",
            self.use_name(at)
        );
        self.func.replace(at.inst, inst);
        self.step(&[at.inst, entry.offer.def], text);
        true
    }

    fn with_op_sel(&self, entry: &Entry, value: i64) -> Option<Inst> {
        let (mut inst, index) = (self.func[entry.at.inst].clone(), entry.at.index);
        let signature = self.signature(&inst).ok()?;
        let Slot { ty, role, .. } = *signature.slot(index)?;
        if !self.has_op_sel(&inst, &signature, index, &entry.offer.value)
            || ty.is_inline(value, &self.gpu)
        {
            return None;
        }
        let modifiers = inst.imm(index - 1)?;
        let half = |bit: i64| (value >> if modifiers & bit == 0 { 0 } else { 16 }) as u16;
        let (low, high) = (half(LOW_READS_HIGH), half(HIGH_READS_HIGH));
        let (constant, op_sel) = self.inline_halves(ty, low, high).or_else(|| {
            let twins = ["V_PK_ADD_U16", "V_PK_SUB_U16"];
            inst.opcode = twins[1 - twins.iter().position(|twin| inst.is(twin))?].into();
            let can_negate = role == Role::Source(1) && inst.imm(index + 1) == Some(0);
            self.inline_halves(ty, low.wrapping_neg(), high.wrapping_neg()).filter(|_| can_negate)
        })?;
        inst.set(index - 1, Operand::Imm(modifiers & !(LOW_READS_HIGH | HIGH_READS_HIGH) | op_sel));
        inst.set(index, Operand::Imm(constant));
        Some(inst)
    }

    /// An inline constant and the `op_sel` bits under which the lanes read `low` and `high`.
    fn inline_halves(&self, ty: Type, low: u16, high: u16) -> Option<(i64, i64)> {
        let pair = |low: u16, high: u16| i64::from(high) << 16 | i64::from(low);
        let are_equal = low == high;
        let candidates = [
            (true, pair(low, high), HIGH_READS_HIGH),
            (are_equal, low.into(), 0),
            (are_equal, (low as i16).into(), 0),
            (are_equal && ty == Type::PackedI16, pair(0, low), LOW_READS_HIGH | HIGH_READS_HIGH),
            (!are_equal, pair(high, low), LOW_READS_HIGH),
        ];
        let mut fitting = candidates.into_iter().filter(|(applies, ..)| *applies);
        fitting
            .find(|(_, value, _)| ty.is_inline(*value, &self.gpu))
            .map(|(_, value, op_sel)| (value, op_sel))
    }
}
