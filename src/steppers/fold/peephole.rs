//! Two peepholes: a select between equal values, and a mask of bits that are zero already.

use super::legality::Refusal;
use super::modifiers::modifies_a_source;
use super::pass::{Pass, SIMPLIFY};
use crate::code::mir::{Flags, InstId};
use crate::trace::Question;

static FOLD_SELECT: Question = SIMPLIFY.in_function("SIFoldOperandsImpl::tryFoldCndMask");
static DROP_MASK: Question = SIMPLIFY.in_function("SIFoldOperandsImpl::tryFoldZeroHighBits");

impl Pass<'_> {
    pub fn fold_select(&mut self, id: InstId) {
        let inst = &self.func[id];
        if !inst.is_any(&["V_CNDMASK_B32_e32", "V_CNDMASK_B32_e64", "V_CNDMASK_B64_PSEUDO"]) {
            return;
        }
        let Ok(signature) = self.signature(inst) else { return };
        let Some(sources) = signature.source_pair() else { return };
        let [first, second] = sources.map(|slot| &inst.operands[slot.index]);
        let value = self.known_value(first);
        let are_equal =
            first.is_same_value(second) || (value.is_some() && value == self.known_value(second));
        if !are_equal || modifies_a_source(&signature, inst) {
            return;
        }
        let source = first.clone();
        let proposal = self.propose(&[id], format!("{} = {}?", self.name(id), inst.opcode));
        if self.choose(
            &FOLD_SELECT,
            &proposal,
            format!("it selects {} either way", self.spell(&source)),
        ) {
            let is_copy = source.reg().is_some();
            self.turn_into_move(id, source, is_copy);
        }
    }

    pub fn fold_zero_high_bits(&mut self, id: InstId) -> bool {
        self.try_zero_high_bits(id).is_some()
    }

    fn try_zero_high_bits(&mut self, id: InstId) -> Option<()> {
        let inst = &self.func[id];
        if !inst.is_any(&["V_AND_B32_e32", "V_AND_B32_e64"])
            || self.known_value(inst.operands.get(1)?)? != 0xffff
        {
            return None;
        }
        let (result, source) = (inst.result()?, inst.id(2)?);
        let is_killed = inst.reg(2)?.flags.has(Flags::KILLED);
        let def = self.func.def(source)?;
        let (producer, gpu) = (&self.func[def], &self.gpu.name);
        let proposal = self.propose(
            &[id, def],
            format!("drop the mask {} = 0xffff & {}?", self.name(id), self.name(def)),
        );
        let legality = if producer.opcode.clears_top_half(&self.gpu) {
            Ok(format!("{} clears the top half on {gpu}", producer.opcode))
        } else {
            let reason = format!("{} is not known to clear the top half on {gpu}", producer.opcode);
            Err(Refusal::new("HIGH_BITS_UNKNOWN", reason))
        };
        self.choose_or_force(&DROP_MASK, proposal, legality).then(|| {
            self.func.erase(id);
            self.func.replace_uses(result, source);
            if !is_killed {
                self.func.clear_kills(source);
            }
            self.amend();
        })
    }
}
