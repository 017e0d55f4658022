//! Uses that only pass a value on: copies, and reads of one lane.

use super::definition::Round;
use super::legality::Refusal;
use super::pass::{FOLD, Pass};
use super::plan::Plan;
use super::uses::Offer;
use crate::code::mir::{Inst, InstId, Operand, Promise, RegOperand, Use};
use crate::gpu::{Bank, Class, Lanes, PhysReg, Type, slice};
use crate::trace::{Fault, Finding};

/// The move that writes each class, and the registers that it can read.
const MOVES_BY_CLASS: [(&str, Class, Option<Class>); 8] = [
    ("S_MOV_B32", Class::scalar(32), Some(Class::scalar(32))),
    ("V_MOV_B32_e32", Class::vgpr(32), Some(Class::vgpr_or_scalar(32))),
    ("S_MOV_B64", Class::scalar(64), Some(Class::scalar(64))),
    ("V_MOV_B64_PSEUDO", Class::vgpr(64), Some(Class::vgpr_or_scalar(64))),
    ("V_MOV_B16_t16_e64", Class::vgpr(16), Some(Class::vgpr_or_scalar(16))),
    ("V_ACCVGPR_WRITE_B32_e64", Class::agpr(32), Some(Class::vgpr_or_scalar(32))),
    ("AV_MOV_B32_IMM_PSEUDO", Class::vgpr_or_agpr(32), Some(Class::vgpr_or_scalar(32))),
    ("AV_MOV_B64_IMM_PSEUDO", Class::vgpr_or_agpr(64), None),
];

impl Pass<'_> {
    pub fn turn_copy_into_move(
        &mut self,
        offer: &Offer,
        at: Use,
        round: &mut Round,
    ) -> Result<(), Fault> {
        let (mut mov, narrowed) = match self.move_for(offer, &self.func[at.inst]) {
            Ok(found) => found,
            Err(refusal) => return self.refuse_use(offer, at, refusal, round),
        };
        if let Some(destination) = self.coalescable_destination(at.inst) {
            let reason = format!("the coalescer can merge this copy to {destination} away");
            round.outcome = "PHYS_COPY";
            if !self.decide(
                &FOLD,
                &self.propose_fold(offer, at),
                Finding::refuse("PHYS_COPY", reason),
            ) {
                return Ok(());
            }
        } else if !self.choose_use(offer, at, format!("the copy becomes {}", mov.opcode), round) {
            return Ok(());
        }
        let result: Option<Class> = mov.reg(0).and_then(|reg: &RegOperand| self.func.class_of(reg));
        if !self.since(21) && result.is_some_and(Class::takes_either_vector_bank) {
            self.trace.warn(&format!(
                "invalid MIR: the result may be an AGPR, which {} cannot write (fixed in LLVM 21)",
                mov.opcode
            ));
        }
        if let Some((source, class)) = mov.id(1).zip(narrowed) {
            self.func.set_class(source, class);
        }
        let mut at = at;
        if mov.is("V_MOV_B16_t16_e64") {
            mov.operands.insert(1, Operand::Imm(0));
            mov.operands.insert(3, Operand::Imm(0));
            at.index = 2;
        }
        self.func.replace(at.inst, mov);
        self.amend();
        round.has_changed = true;
        let mov = &self.func[at.inst];
        match self.value_seen(offer) {
            Ok(value) if mov.is_any(&["AV_MOV_B32_IMM_PSEUDO", "AV_MOV_B64_IMM_PSEUDO"]) => {
                self.queue(offer.def, value, at.inst, Plan::unchecked(1), round);
            }
            Ok(value) if self.check(mov, at.index, &value).is_ok() => {
                self.queue(offer.def, value, at.inst, Plan::plain(at.index, ""), round);
            }
            _ => return self.queue_if_legal(offer, at, round),
        }
        Ok(())
    }

    /// The physical register that a copy writes, if its source could be allocated there.
    fn coalescable_destination(&self, copy: InstId) -> Option<PhysReg> {
        let (destination, source) = (self.func[copy].reg(0)?, self.func[copy].reg(1)?);
        let physical: PhysReg = destination.physical()?;
        // From LLVM 23 on, `sgpr_32` and `sgpr_64` include vcc.
        let equivalent: PhysReg = if physical.bank == Bank::Vcc && self.since(23) {
            PhysReg::new(Bank::Sgpr, 0, physical.bits)
        } else {
            physical
        };
        self.func.class_of(source)?.contains(Class::from_physical(equivalent)?).then_some(physical)
    }

    /// `copy` as a move, and the class that its source must then be narrowed to.
    fn move_for(&self, offer: &Offer, copy: &Inst) -> Result<(Inst, Option<Class>), Refusal> {
        let class = |index| copy.reg(index).and_then(|reg| self.func.class_of(reg));
        let no_move = |why: &str| Refusal::new("NO_MOV", format!("no move {why}"));
        let (Some(destination), Some(source)) = (class(0), class(1)) else {
            return Err(no_move("writes this register"));
        };
        let aligned = |class: Class| class.aligned_if(self.gpu.has_unified_agprs());
        let value = offer.value.imm().and_then(|value| slice(value, offer.slice));
        let is_inline =
            |value: Option<i64>| value.is_some_and(|value| Type::I32.is_inline(value, &self.gpu));
        let found = MOVES_BY_CLASS.iter().find(|(_, writes, _)| {
            let is_either = writes.takes_either_vector_bank();
            if self.since(22) {
                let writes = if is_either { *writes } else { aligned(*writes) };
                writes.contains(destination)
            } else if destination.is_agpr() {
                writes.is_agpr()
                    && destination.bits == 32
                    && is_inline(value)
                    && copy.result().is_some()
            } else {
                // LLVM 19 and 20 take an `av_` class for a VGPR, which gives invalid MIR.
                let is_vgpr_move = destination.takes_either_vector_bank() && !self.since(21);
                !is_either
                    && writes.meet(destination).is_some()
                    && (is_vgpr_move || !destination.takes_either_vector_bank())
            }
        });
        let (opcode, writes, readable) =
            found.ok_or_else(|| no_move(&format!("of a constant writes {destination}")))?;
        let halves = [Lanes { offset: 0, bits: 32 }, Lanes { offset: 32, bits: 32 }];
        let halves = &halves[..usize::from(destination.bits / 32).min(2)];
        if writes.takes_either_vector_bank()
            && !halves
                .iter()
                .all(|&half| is_inline(value.and_then(|value| slice(value, Some(half)))))
        {
            return Err(no_move(&format!("of anything but inline constants writes {destination}")));
        }
        let mut narrowed = None;
        if let Some(readable) = readable.filter(|_| self.since(22)) {
            let lanes = copy.reg(1).and_then(|reg| reg.lanes);
            let class = source.narrowed(lanes, aligned(readable));
            narrowed =
                Some(class.ok_or_else(|| no_move(&format!("from {source} writes {destination}")))?)
                    .filter(|class| *class != source);
        }
        let mut mov = Inst { opcode: (*opcode).into(), ..copy.clone() };
        if self.since(22) || !destination.is_agpr() {
            mov.operands.truncate(2);
        }
        mov.add_implicit_reads(self.gpu.release);
        Ok((mov, narrowed))
    }

    pub fn fold_register_into_copy(
        &mut self,
        offer: &Offer,
        at: Use,
        round: &mut Round,
    ) -> Result<(), Fault> {
        let (copy, def) = (&self.func[at.inst], &self.func[offer.def]);
        let Some(source) = offer.value.reg() else { return Ok(()) };
        if copy.result().is_none() {
            let refusal = Refusal::new(
                "PHYS_COPY",
                "the pass leaves copies to physical registers to the coalescer",
            );
            return self.refuse_use(offer, at, refusal, round);
        } else if copy.reg(1).is_some_and(|reg| reg.lanes.is_some()) {
            return self.queue_if_legal(offer, at, round);
        }
        if self.since(21) && def.explicit_count() < def.operands.len() {
            let what =
                if def.reads(PhysReg::EXEC) { "reads exec" } else { "has implicit operands" };
            let refusal = Refusal::new(
                "COPY_HAS_EXEC",
                format!("{} {what}, which the copy would lose", self.name(offer.def)),
            );
            if !self.is_use_forced(offer, at, refusal, round) {
                return Ok(());
            }
        } else if !self.choose_use(offer, at, "a copy of a copy can read the original", round) {
            return Ok(());
        }
        let mut copy = self.func[at.inst].clone();
        let source = self.widened_for_half_copy(&copy, source);
        copy.take_value(1, &Operand::Reg(source.clone()));
        if let Some(opcode) = self.accumulator_move(&copy) {
            copy.opcode = opcode.into();
            copy.add_implicit_reads(self.gpu.release);
        }
        self.func.replace(at.inst, copy);
        if let Some(reg) = source.id() {
            self.func.clear_kills(reg);
        }
        self.amend();
        round.has_changed = true;
        self.nested(|pass| pass.copy_sequence_to_agprs_after_fold(at.inst));
        Ok(())
    }

    /// A 16-bit VGPR is copied from the whole SGPR that holds the half.
    fn widened_for_half_copy(&self, copy: &Inst, source: &RegOperand) -> RegOperand {
        let bits = |reg| self.func.class_of(reg).map(|class| class.bits);
        let is_half_copy = copy.reg(1).and_then(bits) == Some(16)
            && copy.reg(0).is_some_and(|reg| self.is_in_bank(reg, Class::is_vgpr));
        if !(self.since(21) && is_half_copy && self.is_in_bank(source, Class::is_scalar)) {
            return source.clone();
        }
        let word =
            Lanes { offset: source.lanes.map_or(0, |lanes| lanes.offset / 32 * 32), bits: 32 };
        RegOperand { lanes: (bits(source) != Some(32)).then_some(word), ..source.clone() }
    }

    /// In LLVM 19, a folded 32-bit copy to or from an AGPR becomes the move that it stands for.
    fn accumulator_move(&self, copy: &Inst) -> Option<&'static str> {
        let class = |index| self.func.class_read_by(copy.reg(index)?);
        let (to, from) = (class(0).filter(|to| to.bits == 32 && !self.since(20))?, class(1)?);
        if to.is_agpr() && from.is_vgpr() {
            Some("V_ACCVGPR_WRITE_B32_e64")
        } else if to.is_vgpr() && from.is_agpr() {
            Some("V_ACCVGPR_READ_B32_e64")
        } else {
            (to.is_agpr() && from.is_agpr() && self.gpu.has_unified_agprs())
                .then_some("V_ACCVGPR_MOV_B32")
        }
    }

    /// Whether `at` picks one lane of a value that is the same in all of them.
    pub fn is_uniform_lane_read(&self, offer: &Offer, at: Use) -> bool {
        self.func[at.inst].is_any(&["V_READFIRSTLANE_B32", "V_READLANE_B32"])
            && at.index == 1
            && offer.value.reg().is_none_or(|reg| self.is_in_bank(reg, Class::is_scalar))
    }

    pub fn fold_lane_read(&mut self, offer: &Offer, at: Use, round: &mut Round) {
        let value = match self.value_seen(offer) {
            Ok(value) if self.since(21) => value,
            _ => offer.value.clone(),
        };
        let opcode = if value.reg().is_some() { "COPY" } else { "S_MOV_B32" };
        let goes_ahead = match self.check_same_exec(offer.def, at.inst) {
            Ok(()) => self.choose_use(
                offer,
                at,
                format!("every lane holds it, so this becomes {opcode}"),
                round,
            ),
            Err(refusal) => self.is_use_forced(offer, at, refusal, round),
        };
        if goes_ahead {
            round.has_changed |= self.since(23);
            let drops_flag = self.since(23);
            self.func.edit(at.inst, |inst| {
                inst.opcode = opcode.into();
                if drops_flag {
                    inst.withdraw(Promise::NotConvergent);
                }
                inst.take_value(1, &value);
                inst.remove(2);
            });
            self.amend();
        }
    }
}
