//! Uses in a REG_SEQUENCE. It takes only registers, so the value goes to its readers instead: to
//! those of the one lane, or to any reader if every lane holds the same constant.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::definition::{Round, source_index};
use super::legality::Refusal;
use super::pass::Pass;
use super::plan::Plan;
use super::uses::Offer;
use crate::code::mir::{InstId, Operand, RegId, Use};
use crate::gpu::{Class, Constants, Lanes, Type};
use crate::trace::Fault;

/// One input of a REG_SEQUENCE.
pub struct Input {
    pub at: Use,
    /// Where its value first appears, looking through moves and copies.
    pub origin: Use,
    /// The same, but stopping short of an immediate.
    pub last_register: Use,
    pub lanes: Option<Lanes>,
}

/// The constant in every element of a sequence, and the class of one element.
#[derive(Clone, Copy)]
pub struct Splat {
    pub value: i64,
    element: Class,
}

impl Pass<'_> {
    pub fn inputs(&self, sequence: InstId) -> Vec<Input> {
        let inst = &self.func[sequence];
        let uses = (1..inst.explicit_count()).step_by(2).map(|index| Use { inst: sequence, index });
        let input = |at: Use| {
            let (last_register, origin) = self.trace_back(at);
            Input { at, origin, last_register, lanes: inst.lanes(at.index + 1) }
        };
        uses.map(input).collect()
    }

    fn trace_back(&self, start: Use) -> (Use, Use) {
        let source_of = |at: &Use| {
            let reg = self.func.operand(*at)?.reg().filter(|reg| reg.lanes.is_none())?.id()?;
            let inst = self.func.def(reg)?;
            let source = Use { inst, index: source_index(&self.func[inst])? };
            let operand = self.func.operand(source)?;
            (operand.imm().is_some() || operand.reg()?.id().is_some()).then_some(source)
        };
        // The limit only matters where copies form a cycle.
        let chain =
            std::iter::successors(Some(start), source_of).take(self.func.registers().len() + 1);
        let is_register = |at| self.func.operand(at).is_some_and(|operand| operand.reg().is_some());
        chain.fold((start, start), |(register, _), at| {
            (if is_register(at) { at } else { register }, at)
        })
    }

    /// The class of the first input, if all the others have registers in common with it.
    pub fn common_input_class(&self, inputs: &[Input]) -> Option<Class> {
        let class = |input: &Input| self.func.class_read_by(self.func.operand(input.at)?.reg()?);
        let first = class(inputs.first()?)?;
        let is_uniform =
            inputs.iter().all(|input| class(input).and_then(|class| class.meet(first)).is_some());
        let is_physical =
            |input: &Input| -> bool { self.func[input.at.inst].id(input.at.index).is_none() };
        let is_rejected: bool = self.since(23) && inputs.iter().any(is_physical);
        (!is_rejected && (is_uniform || !self.since(21))).then_some(first)
    }

    pub fn splat(&self, sequence: InstId) -> Option<Splat> {
        let inputs = self.inputs(sequence);
        let element = self.common_input_class(&inputs)?;
        let values: Vec<i64> = inputs
            .iter()
            .map(|input| self.func.operand(input.origin)?.imm())
            .collect::<Option<_>>()?;
        if values.iter().all(|value| *value == values[0]) {
            return Some(Splat { value: values[0], element });
        }
        let are_neighbours = |pair: &[Input]| matches!(pair, [low, high] if low.lanes.zip(high.lanes).is_some_and(|(low, high)| low.offset + 32 == high.offset));
        let repeats = values.chunks(2).all(|pair| pair == &values[..2])
            && inputs.chunks(2).all(are_neighbours)
            && (!self.since(23) || inputs[0].lanes.is_some_and(|lanes: Lanes| lanes.bits == 32));
        let element = self.func[self.func[sequence].result()?]
            .class?
            .part(Some(Lanes { offset: 0, bits: 64 }))?;
        (repeats && self.since(21))
            .then(|| Splat { value: values[1] << 32 | i64::from(values[0] as u32), element })
    }

    fn check_splat(&self, splat: Splat, at: Use) -> Result<(), Refusal> {
        let inst = &self.func[at.inst];
        self.check(inst, at.index, &Operand::Imm(splat.value))?;
        let signature = self.signature(inst)?;
        let takes_elements = signature.slot(at.index).is_some_and(|slot| {
            let element = slot.class.part(Some(Lanes { offset: 0, bits: slot.ty.bits() }));
            let is_wide = matches!(slot.ty, Type::I32 | Type::F32 | Type::F64 | Type::I64);
            let has_same_elements =
                is_wide && element.and_then(|class| class.meet(splat.element)).is_some();
            slot.constants == Constants::Inline && (has_same_elements || !self.since(21))
        });
        // 0 and -1 read the same at any width.
        if takes_elements || (self.since(21) && matches!(splat.value, 0 | -1)) {
            return Ok(());
        }
        let reason = format!(
            "the operand does not read {} as {} in every element",
            splat.element, splat.value
        );
        Err(Refusal::new("NOT_SPLAT", reason))
    }

    pub fn offer_through_sequence(
        &mut self,
        offer: &Offer,
        at: Use,
        round: &mut Round,
    ) -> Result<(), Fault> {
        let (mut pending, mut seen) = (vec![at], FxHashSet::from_iter([at]));
        while let Some(input) = pending.pop() {
            let nested = self.offer_to_readers(offer, input, round)?;
            pending.extend(nested.into_iter().filter(|&at| seen.insert(at)));
        }
        Ok(())
    }

    /// Returns the readers of the lane that are inputs of further sequences.
    fn offer_to_readers(
        &mut self,
        offer: &Offer,
        input: Use,
        round: &mut Round,
    ) -> Result<Vec<Use>, Fault> {
        let (splat, lane) = (self.splat(input.inst), self.followed_lane(offer, input));
        let readers = self.sequence_readers(input.inst, splat.is_some() && self.since(22));
        let reads_lane = |pass: &Self, at: Use| {
            lane.is_some() && pass.func[at.inst].reg(at.index).is_some_and(|reg| reg.lanes == lane)
        };
        let is_open = |at: &Use| {
            reads_lane(self, *at) || splat.is_some() && !round.offered_splat.contains(at)
        };
        let (name, mut nested) = (self.name(input.inst), Vec::new());
        if readers.iter().any(is_open) {
            let which = splat
                .map_or("of that lane".into(), |splat| format!("with {} for it all", splat.value));
            self.step(
                &[input.inst, offer.def],
                format!("REG_SEQUENCE {name} takes only registers, so try its readers {which}"),
            );
            self.nested(|pass| {
                readers.into_iter().try_for_each(|reader| {
                    pass.trace.may_go_on()?;
                    let is_lane = reads_lane(pass, reader);
                    match splat.filter(|&splat| !is_lane || pass.check_splat(splat, reader).is_ok())
                    {
                        Some(splat) => pass.offer_splat(offer.def, splat, reader, round)?,
                        None if !is_lane => {}
                        None if pass.func[reader.inst].is("REG_SEQUENCE") => {
                            nested.push(reader);
                        }
                        None => pass.offer(offer, reader, round)?,
                    }
                    Ok(())
                })
            })?;
        } else if splat.is_none() || readers.is_empty() {
            let why = lane.map_or("this value cannot pass through it".into(), |lane| {
                format!("nothing reads {name}.{lane} alone")
            });
            let refusal = Refusal::new("NO_LANE_READER", format!("it keeps its inputs, and {why}"));
            return self.refuse_use(offer, input, refusal, round).map(|()| nested);
        }
        round.outcome = "passed on";
        Ok(nested)
    }

    /// The lane that `input` fills, if the value may follow into reads of it.
    fn followed_lane(&self, offer: &Offer, input: Use) -> Option<Lanes> {
        let sequence = &self.func[input.inst];
        let lane = sequence.lanes(input.index + 1)?;
        // Up to LLVM 20, half of a constant is followed only into a pair.
        let is_too_wide =
            !self.since(21) && offer.slice.is_some() && sequence.explicit_count() != 5;
        (!is_too_wide && (offer.value.reg().is_none() || lane == Lanes::LO16)).then_some(lane)
    }

    fn sequence_readers(&self, sequence: InstId, through_copies: bool) -> Vec<Use> {
        let uses = |reg: Option<RegId>| reg.into_iter().flat_map(|reg| self.func.uses(reg));
        let mut queue: VecDeque<Use> = uses(self.func[sequence].result()).collect();
        let (mut readers, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(at) = queue.pop_front() {
            let reader = &self.func[at.inst];
            if !(through_copies && reader.is("COPY")) {
                readers.push(at);
            } else if seen.insert(at.inst) {
                queue.extend(uses(reader.result()));
            }
        }
        readers
    }

    fn offer_splat(
        &mut self,
        def: InstId,
        splat: Splat,
        at: Use,
        round: &mut Round,
    ) -> Result<(), Fault> {
        if !round.offered_splat.insert(at) {
            return Ok(());
        }
        let offer = Offer { def, value: Operand::Imm(splat.value), slice: None };
        if let Err(refusal) = self.check_splat(splat, at) {
            return self.refuse_use(&offer, at, refusal, round);
        }
        if self.choose_use(&offer, at, "one constant stands for every element", round) {
            self.queue(def, offer.value, at.inst, Plan::plain(at.index, ""), round);
        }
        Ok(())
    }
}
