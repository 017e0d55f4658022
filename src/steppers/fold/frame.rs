//! Frame indices: as addresses of stack accesses, and in additions.

use super::definition::Round;
use super::legality::Refusal;
use super::pass::{Pass, SIMPLIFY};
use super::rules::FRAME_INDEX_ADD;
use super::uses::Offer;
use crate::code::mir::{Flags, Inst, InstId, Operand, RegOperand, Use};
use crate::gpu::{Bitwise, Class, Feature, Memory, Opcode, PhysReg, Role, Type};
use crate::trace::{Fault, Question};

static FOLD_FRAME_ADD: Question =
    SIMPLIFY.in_function("SIFoldOperandsImpl::foldCopyToVGPROfScalarAddOfFrameIndex");

impl Pass<'_> {
    /// Whether a frame index may go into `at` although the operand takes no such literal.
    pub fn is_frame_address(&self, offer: &Offer, at: Use) -> bool {
        let inst = &self.func[at.inst];
        if !matches!(offer.value, Operand::Frame(_)) {
            return false;
        }
        let is_short = inst.is_any(&["S_ADD_I32", "V_ADD_U32_e32", "V_ADD_CO_U32_e32"])
            || (self.since(21) && inst.is("S_ADD_U32"))
            || (self.gpu.release == 20 && inst.is_any(&["S_OR_B32", "S_AND_B32"]));
        if is_short || inst.is_any(&["V_ADD_U32_e64", "V_ADD_CO_U32_e64"]) {
            let first = if is_short { 1 } else { 2 };
            let other = if at.index == first { first + 1 } else { first };
            let reg = inst.id(at.index);
            let is_sole_use = reg.is_some_and(|reg| self.func.uses(reg).len() == 1);
            return self.is_on(&FRAME_INDEX_ADD) && is_sole_use && inst.imm(other).is_some();
        }
        let Ok(signature) = self.signature(inst) else { return false };
        let address =
            signature.with_role(Role::ScalarAddress).or(signature.with_role(Role::Address));
        address.is_some_and(|slot| slot.index == at.index)
            && matches!(inst.opcode.memory(), Some(Memory::Buffer | Memory::Scratch))
    }

    pub fn fold_frame_address(
        &mut self,
        offer: &Offer,
        at: Use,
        round: &mut Round,
    ) -> Result<(), Fault> {
        let mut inst = self.func[at.inst].clone();
        if let Err(refusal) = self.check_stack_access(&inst) {
            return self.refuse_use(offer, at, refusal, round);
        }
        let mut reason = "frame lowering will make an offset of it".to_owned();
        if let Some(twin) = inst.opcode.with_scalar_address() {
            inst.opcode = twin;
            reason = format!("it becomes {}, which takes a frame index", inst.opcode);
        }
        if self.choose_use(offer, at, reason, round) {
            inst.set(at.index, offer.value.clone());
            self.func.replace(at.inst, inst);
            self.amend();
        }
        Ok(())
    }

    fn check_stack_access(&self, inst: &Inst) -> Result<(), Refusal> {
        let signature = self.signature(inst)?;
        let Some(slot) = signature.with_role(Role::Descriptor) else { return Ok(()) };
        let (held, stack) = (inst.reg(slot.index), self.func.scratch_descriptor());
        let reason = if let Some(held) = held.filter(|held| held.reg != stack) {
            let stack = self.spell(&Operand::Reg(RegOperand { reg: stack, ..held.clone() }));
            format!("its descriptor is not the stack's, {stack}")
        } else if inst.imm(slot.index + 1) != Some(0) {
            "its soffset is not 0".into()
        } else {
            return Ok(());
        };
        Err(Refusal::new("NOT_STACK_ACCESS", reason))
    }

    /// Turns scalar arithmetic on a frame index, read only by the VGPR `copy`, into the VALU's.
    pub fn move_frame_arithmetic_to_valu(&mut self, copy: InstId) -> Result<bool, Fault> {
        let Some((scalar, mut vector)) = self.vector_frame_arithmetic(copy) else {
            return Ok(false);
        };
        let proposal =
            self.propose(&[copy, scalar], format!("compute {} in the VALU?", self.name(copy)));
        if vector.is("V_ADD_CO_U32_e32")
            && let Err(refusal) = self.check_vcc_is_dead(scalar)
        {
            return self.refuse(proposal, refusal).map(|()| false);
        }
        let reason = format!(
            "only this copy reads {}, so one {} does for both",
            self.name(scalar),
            vector.opcode
        );
        if !self.choose(&FOLD_FRAME_ADD, &proposal, reason) {
            return Ok(false);
        }
        if vector.is("V_ADD_CO_U32_e64") {
            let carry = self.func.new_register(Class::scalar(64), Some(PhysReg::VCC));
            vector.operands.insert(1, Operand::write(carry));
            vector.set_flag(1, Flags::DEAD, true);
        }
        self.func.erase(copy);
        self.func.insert_before(scalar, vector);
        self.func.erase(scalar);
        self.amend();
        Ok(true)
    }

    fn vector_frame_arithmetic(&self, copy: InstId) -> Option<(InstId, Inst)> {
        let (destination, source) = (self.func[copy].reg(0)?, self.func[copy].reg(1)?);
        let crosses_banks = self.is_in_bank(destination, Class::is_vgpr)
            && self.is_in_bank(source, Class::is_scalar);
        if !self.is_on(&FRAME_INDEX_ADD)
            || !crosses_banks
            || self.func.uses(source.id()?).len() != 1
        {
            return None;
        }
        let id = self.func.def(source.id()?)?;
        let scalar = &self.func[id];
        let (other, frame) = match &scalar.operands[..] {
            [_, frame @ Operand::Frame(_), other, Operand::Reg(scc)]
            | [_, other, frame @ Operand::Frame(_), Operand::Reg(scc)]
                if scc.flags.has(Flags::DEAD) =>
            {
                (other, frame)
            }
            _ => return None,
        };
        let is_long = other.imm().is_none_or(|value| Type::I32.is_inline(value, &self.gpu));
        let adds = scalar.is("S_ADD_I32");
        let long = Opcode::from(match scalar.opcode.bitwise() {
            _ if adds && self.gpu.has(Feature::AddWithoutCarry) => "V_ADD_U32_e64",
            _ if adds => "V_ADD_CO_U32_e64",
            Some(Bitwise::Or) => "V_OR_B32_e64",
            Some(Bitwise::And) => "V_AND_B32_e64",
            _ => scalar.is("S_MUL_I32").then_some("V_MUL_LO_U32_e64")?,
        });
        let opcode = long.short().filter(|_| !is_long).unwrap_or(long);
        let operands = [Operand::write(destination.id()?), other.clone(), frame.clone()];
        let mut vector =
            Inst { flags: scalar.flags.clone(), ..Inst::new(opcode, operands) }.located_at(scalar);
        if is_long && adds {
            vector.operands.push(Operand::Imm(0));
        } else if vector.is("V_ADD_CO_U32_e32") {
            let flags = Flags::IMPLICIT.with(Flags::DEF).with(Flags::DEAD);
            vector.operands.push(Operand::physical(PhysReg::VCC, flags));
        }
        vector.add_implicit_reads(self.gpu.release);
        Some((id, vector))
    }
}
