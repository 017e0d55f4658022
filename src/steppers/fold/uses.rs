//! One use of a definition: which kind of fold applies to it, if any.

use super::apply::Entry;
use super::definition::{Round, source_index};
use super::legality::Refusal;
use super::pass::{FOLD, Pass, Proposal};
use super::plan::{Manner, Plan};
use crate::code::mir::{InstId, Operand, RegOperand, Use};
use crate::gpu::{Class, Constants, Lanes, Trait, slice};
use crate::trace::Fault;

/// A value on its way to the readers of a move.
#[derive(Clone)]
pub struct Offer {
    pub def: InstId,
    pub value: Operand,
    /// The subregister through which the move's result is read.
    pub slice: Option<Lanes>,
}

impl Pass<'_> {
    /// What a sentence calls an operand: "src1 of %7".
    pub fn use_name(&self, at: Use) -> String {
        let inst = &self.func[at.inst];
        let name = self.name(at.inst);
        match self.signature(inst).ok().as_ref().and_then(|signature| signature.slot(at.index)) {
            Some(slot) => format!("{} of {name}", slot.role),
            None if inst.is(&name) => name.to_string(),
            None => format!("{} {name}", inst.opcode),
        }
    }

    pub fn propose_fold(&self, offer: &Offer, at: Use) -> Proposal {
        let value = self.value_seen(offer).unwrap_or_else(|_| offer.value.clone());
        let asked = format!("{} into {}?", self.spell(&value), self.use_name(at));
        let mut proposal = self.propose(&[at.inst, offer.def], asked);
        let source = offer.value.reg().and_then(RegOperand::id);
        for reg in source.into_iter().chain(self.func[at.inst].id(at.index)) {
            self.involve(&mut proposal, reg);
        }
        proposal
    }

    /// The value as the reader sees it through its subregister.
    pub fn value_seen(&self, offer: &Offer) -> Result<Operand, Refusal> {
        let seen = match (&offer.value, offer.slice) {
            (value, None) => Some(value.clone()),
            // Up to LLVM 21 a half of a 64-bit constant is taken without its sign.
            (Operand::Imm(value), lanes @ Some(Lanes { bits: 32, .. })) if !self.since(22) => {
                slice(*value, lanes).map(|half| Operand::Imm((half as u32).into()))
            }
            (Operand::Imm(value), lanes) => slice(*value, lanes).map(Operand::Imm),
            _ => None,
        };
        seen.ok_or_else(|| subregister_refusal(offer.slice))
    }

    /// Judges one use. Some folds are made at once, and the others join the FoldList.
    pub fn offer(&mut self, offer: &Offer, at: Use, round: &mut Round) -> Result<(), Fault> {
        self.trace.may_go_on()?;
        if let Err(refusal) = self.check_reader(offer, at) {
            return self.refuse_use(offer, at, refusal, round);
        }
        let reader = &self.func[at.inst];
        let is_register = offer.value.reg().is_some();
        if reader.is("REG_SEQUENCE") {
            self.offer_through_sequence(offer, at, round)
        } else if self.is_frame_address(offer, at) {
            self.fold_frame_address(offer, at, round)
        } else if reader.is("COPY") && at.index == 1 && is_register {
            self.fold_register_into_copy(offer, at, round)
        } else if reader.is("COPY") && at.index == 1 {
            self.turn_copy_into_move(offer, at, round)
        } else if self.is_uniform_lane_read(offer, at) {
            self.fold_lane_read(offer, at, round);
            Ok(())
        } else {
            let offer = self.constant_behind_copy(offer, at).unwrap_or_else(|| offer.clone());
            self.queue_if_legal(&offer, at, round)
        }
    }

    /// The refusals that need no look at the operand's type.
    pub fn check_reader(&self, offer: &Offer, at: Use) -> Result<(), Refusal> {
        let reader = &self.func[at.inst];
        let Some(operand) = reader.reg(at.index) else {
            return Err(Refusal::new(
                "RECHECK",
                "an earlier fold has already replaced this operand",
            ));
        };
        if reader.opcode.has(Trait::Sdwa) {
            return Err(Refusal::new("SDWA", "the pass folds nothing into SDWA instructions"));
        } else if operand.is_implicit() {
            return Err(Refusal::new("IMPLICIT", "an implicit operand must stay a register"));
        }
        let Some(source) = offer.value.reg() else { return Ok(()) };
        let is_scalar_half = self.since(21)
            && operand.lanes == Some(Lanes::LO16)
            && self.is_in_bank(source, Class::is_scalar);
        if operand.lanes.is_some() && !is_scalar_half {
            return Err(subregister_refusal(operand.lanes));
        }
        Ok(())
    }

    /// Up to LLVM 21, a copy of a constant may be offered as that constant. Before 21 that is only
    /// for operands that take no literal.
    fn constant_behind_copy(&self, offer: &Offer, at: Use) -> Option<Offer> {
        let source = offer.value.reg().filter(|_| !self.since(22))?.id()?;
        let (id, reader) = (self.func.def(source)?, &self.func[at.inst]);
        let def = &self.func[id];
        let value = match source_index(def) {
            Some(index) => def.imm(index).filter(|_| offer.slice.is_none())?,
            None if def.is("REG_SEQUENCE") && !self.since(21) => self.splat(id)?.value,
            None => return None,
        };
        let constants = self.signature(reader).ok()?.slot(at.index)?.constants;
        let value = Operand::Imm(value);
        let fits = self.check(reader, at.index, &value).is_ok();
        (fits && (constants == Constants::Inline || self.since(21)))
            .then(|| Offer { value, ..offer.clone() })
    }

    pub fn refuse_use(
        &mut self,
        offer: &Offer,
        at: Use,
        refusal: Refusal,
        round: &mut Round,
    ) -> Result<(), Fault> {
        round.outcome = refusal.code;
        self.refuse(self.propose_fold(offer, at), refusal)
    }

    /// Refuses a fold that could be made, and returns whether the user wants it all the same.
    pub fn is_use_forced(
        &mut self,
        offer: &Offer,
        at: Use,
        refusal: Refusal,
        round: &mut Round,
    ) -> bool {
        let code = refusal.code;
        let is_forced = self.is_forced(self.propose_fold(offer, at), refusal);
        round.outcome = if is_forced { "forced" } else { code };
        is_forced
    }

    /// Asks whether to make a fold that is legal.
    pub fn choose_use(
        &mut self,
        offer: &Offer,
        at: Use,
        reason: impl Into<String>,
        round: &mut Round,
    ) -> bool {
        let is_chosen = self.choose(&FOLD, &self.propose_fold(offer, at), reason);
        round.outcome = if is_chosen { "folded" } else { "kept" };
        is_chosen
    }

    pub fn queue_if_legal(
        &mut self,
        offer: &Offer,
        at: Use,
        round: &mut Round,
    ) -> Result<(), Fault> {
        let value = match self.value_seen(offer) {
            Ok(value) => value,
            Err(refusal) => return self.refuse_use(offer, at, refusal, round),
        };
        let may_commute = self.since(21) || !round.queued_readers.contains(&at.inst);
        match self.plan(&self.func[at.inst], at.index, &value, may_commute) {
            Ok(plan) => {
                if self.choose_use(offer, at, plan.reason.as_str(), round) {
                    self.queue(offer.def, value, at.inst, plan, round);
                }
            }
            Err(failure) if failure.refusal.code == "NO_OPERAND_CLASS" => {
                self.refuse_use(offer, at, failure.refusal, round)?;
            }
            Err(failure) => {
                if self.is_use_forced(offer, at, failure.refusal, round) {
                    let plan = self.plan_by_force(&self.func[at.inst], at.index);
                    self.queue(offer.def, value, at.inst, plan, round);
                } else if let Some(swapped) = failure.left_swapped {
                    self.func.replace(at.inst, *swapped);
                    self.amend();
                }
            }
        }
        Ok(())
    }

    pub fn queue(
        &mut self,
        def: InstId,
        value: Operand,
        reader: InstId,
        plan: Plan,
        round: &mut Round,
    ) {
        if let Some(rewritten) = plan.rewritten {
            let is_mirrored =
                plan.manner != Manner::Plain && rewritten.opcode != self.func[reader].opcode;
            if self.gpu.is_hybrid && is_mirrored {
                self.leave_gap(format!(
                    "{} may have no encoding with these features",
                    rewritten.opcode
                ));
            }
            self.func.replace(reader, rewritten);
        }
        let at = Use { inst: reader, index: plan.index };
        (round.outcome, round.has_changed) = ("queued", true);
        round.queued_readers.insert(reader);
        if round.queued.insert(at) {
            let entry = Entry { offer: Offer { def, value, slice: None }, at, manner: plan.manner };
            let label = self.label(&entry);
            round.fold_list.push(&mut self.trace, entry, label);
        }
        self.amend();
    }
}

fn subregister_refusal(lanes: Option<Lanes>) -> Refusal {
    let part = lanes.map_or(String::new(), |lanes| format!(".{lanes}"));
    Refusal::new(
        "SUBREG_USE",
        format!("it reads only {part}, and the pass cannot take that part of this value"),
    )
}
