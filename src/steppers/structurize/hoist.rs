//! Moving a free PHI input out of the arm that runs second, so that the first arm's Flow PHI can
//! take it in place of `poison` and the two arms' values can share a register.

use super::wrong_path::Substitution;
use super::{Run, rules, single};
use crate::code::ir::{BlockId, Function, InstId, Place, Value};
use crate::steppers::Job;
use crate::trace::{Finding, Kind, Question};

static OPERANDS: Question = Question::new("hoist-operands", Kind::Legality, "go on", "leave");
pub static HOIST: Question = Question::new("hoist", Kind::Heuristic, "hoist", "leave")
    .in_function("StructurizeCFG::hoistZeroCostElseBlockPhiValues");
/// The same question for an instruction that the other arm's lanes may not be allowed to run.
static SPECULATE: Question = Question::new("speculate", Kind::Legality, "hoist", "leave");

#[derive(Clone, Copy)]
pub struct Hoisted {
    pub from: BlockId,
    pub to: BlockId,
}

/// What `block` computes and hands to the PHIs of its only successor.
fn candidates(func: &Function, block: BlockId) -> Vec<InstId> {
    let phis = single(func.successors(block)).into_iter().flat_map(|join| func.phis(join));
    let inputs = phis.filter_map(|phi| func.incoming_from(phi, block)?.inst());
    inputs.filter(|&input| func.block_of(input) == block && !func.is_phi(input)).collect()
}

pub fn needs_costs(job: &Job, func: &Function) -> bool {
    let may_hoist = |block| {
        let candidates = candidates(func, block);
        let is_elsewhere = |operand: &Value| {
            operand.inst().is_none_or(|inst| func.block_of(inst) != block || func.is_phi(inst))
        };
        candidates.iter().any(|&inst| func.operands(inst).iter().all(is_elsewhere))
            && func.predecessors(block).any(|source| func.conditional_branch(source).is_some())
    };
    job.settings.value(&rules::HOIST) != "off" && func.blocks().any(may_hoist)
}

fn is_speculatable(func: &Function, inst: InstId) -> bool {
    func.opcode(inst).only_computes() && !func.opcode(inst).is_integer_division()
}

impl Run<'_> {
    /// `block` is the second arm, and `first` the other.
    pub(super) fn hoist_from(&mut self, block: BlockId, first: BlockId) {
        let target = self.dominators.find_common_dominator(block, first);
        let candidates = candidates(self.func(), block);
        if candidates.is_empty() && self.rule(&rules::HOIST) != "off" {
            let name = self.code.name(block);
            let why = match single(self.func().successors(block)) {
                Some(join) => format!("it computes no input of a PHI in {}", self.code.name(join)),
                None => "it has more than one successor".to_owned(),
            };
            self.code.step(&[block], format!("nothing to hoist from {name}: {why}"));
        }
        for inst in candidates {
            if self.func().block_of(inst) == block
                && self.has_operands_at(inst, target)
                && self.wants_hoisting(inst, first, target)
                && let Some(terminator) = self.func().terminator(target)
            {
                self.code.func.move_inst(inst, Place::Before(terminator));
                let label = format!("{} → {}", self.code.name(inst), self.code.name(target));
                self.hoisted.insert(
                    &mut self.code.trace,
                    inst,
                    Hoisted { from: block, to: target },
                    label,
                );
                self.code.amend();
            }
        }
    }

    fn has_operands_at(&mut self, inst: InstId, target: BlockId) -> bool {
        let func = self.func();
        let late = func
            .operand_insts(inst)
            .find(|&operand| !self.dominators.dominates(func.block_of(operand), target));
        let finding = match late {
            Some(late) => Finding::refuse(
                "OPERAND_LATE",
                format!("{} is made in {}", func.name(late), func.name(func.block_of(late))),
            ),
            None => Finding::new(true, "their blocks dominate it"),
        };
        let asked = format!("are {}'s operands known in {}?", func.name(inst), func.name(target));
        let subjects: Vec<_> = [inst].into_iter().chain(late).collect();
        self.code.decide(&OPERANDS, &subjects, &asked, finding)
    }

    fn wants_hoisting(&mut self, inst: InstId, first: BlockId, target: BlockId) -> bool {
        let (name, func) = (self.code.name(inst), self.func());
        let join = single(func.successors(func.block_of(inst)));
        let is_diamond = join.is_some_and(|join| {
            single(func.successors(first)) == Some(join) && func.predecessors(join).count() == 2
        });
        let opcode = func.opcode_name(inst);
        let finding = match (self.rule(&rules::HOIST), self.latencies.get(&inst)) {
            ("off", _) => Finding::refuse("HOISTING_OFF", "structurize.hoist is off"),
            ("diamonds", _) if !is_diamond => {
                Finding::refuse("NO_DIAMOND", "the two arms form no plain diamond")
            }
            (_, Some(Some(0))) => Finding::new(true, format!("the {opcode} has latency 0")),
            (_, Some(Some(cost))) => {
                Finding::refuse("NOT_FREE", format!("the {opcode} has latency {cost}"))
            }
            (_, Some(None)) => {
                Finding::refuse("NOT_FREE", format!("the {opcode} has no valid cost"))
            }
            (_, None) => {
                self.code.leave_gap(format!("LLVM did not tell the latency of {name}"));
                Finding::refuse("NOT_FREE", "its latency is not known")
            }
        };
        let question =
            if finding.holds || is_speculatable(self.func(), inst) { &HOIST } else { &SPECULATE };
        let asked = format!("move {name} up into {}?", self.code.name(target));
        self.code.decide(question, &[inst.into(), Value::from(target)], &asked, finding)
    }

    /// Lets a Flow PHI carry each hoisted value, in place of `poison`.
    pub(super) fn merge_hoisted_values(&mut self) -> Vec<Substitution> {
        let entries: Vec<_> =
            self.affected_phis.iter().flat_map(|&phi| [(phi, 0), (phi, 1)]).collect();
        entries.into_iter().filter_map(|(phi, side)| self.merge_hoisted(phi, side)).collect()
    }

    fn merge_hoisted(&mut self, phi: InstId, side: usize) -> Option<Substitution> {
        let func = &self.code.func;
        let inputs: [Value; 2] = func.operands(phi).try_into().ok()?;
        let (value, carrier) = (inputs[side].inst()?, func.as_phi(inputs[1 - side])?);
        let hoisted = *self.hoisted.get(&value)?;
        let (index, (_, source)) =
            func.incoming(carrier).enumerate().find(|(_, (input, _))| *input == Value::POISON)?;
        if !self.dominators.dominates(hoisted.to, source) {
            return None;
        }
        let [name, value_name, carrier_name] =
            [phi, value, carrier].map(|inst| self.code.name(inst));
        self.code.func.set_operand(carrier, index, value.into());
        let text = format!(
            "{carrier_name} takes the hoisted {value_name} from {}, not poison",
            self.code.name(source)
        );
        self.code.step(&[carrier, value], text);
        if !self
            .dominators
            .strictly_dominates(self.func().block_of(carrier), self.func().block_of(phi))
        {
            return None;
        }
        self.code.func.set_operand(phi, side, carrier.into());
        self.code.step(
            &[phi, value, carrier],
            format!("{name} takes {carrier_name} in place of {value_name}"),
        );
        let (_, edge) = self.func().incoming(phi).nth(side)?;
        let step = self.code.trace.last_step();
        (edge == hoisted.from).then_some(Substitution { step, hoisted: value, carrier, arm: edge })
    }
}
