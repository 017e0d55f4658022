//! Which arm of an if/else diamond runs first, and the Then/Else scores of PR 139605.
//!
//! An arm scores for each PHI input that it merely hands on. Run first, such an arm lets the
//! register coalescer keep the old and the new value in one register.

use super::{Run, rules, single};
use crate::code::ir::{BlockId, Function, InstId, Opcode, Value};
use crate::steppers::Job;
use crate::trace::{Finding, Kind, Question, Table};

#[derive(Clone, Copy)]
struct Scores {
    then: u32,
    otherwise: u32,
}

pub static ARM_ORDER: Question = Question::new("arm-order", Kind::Heuristic, "Then", "Else")
    .in_function("StructurizeCFG::orderNodes");

struct Diamond {
    /// Then, the true successor, and Else.
    arms: [BlockId; 2],
    join: BlockId,
}

impl Diamond {
    fn below(func: &Function, head: BlockId) -> Option<Self> {
        let (_, arms) = func.conditional_branch(head)?;
        let [then_join, else_join] =
            arms.map(|arm| single(func.predecessors(arm)).and(single(func.successors(arm))));
        Some(Self { arms, join: then_join.filter(|_| then_join == else_join)? })
    }
}

/// An operand of `inst` that its own block computes.
fn local_operand(func: &Function, inst: InstId) -> Option<InstId> {
    func.operand_insts(inst).find(|&operand| func.block_of(operand) == func.block_of(inst))
}

pub fn needs_costs(job: &Job, func: &Function) -> bool {
    let turns_on_cost = |diamond: Diamond| {
        let mut inputs = func.phis(diamond.join).flat_map(|phi| func.incoming(phi));
        inputs.any(|(input, source)| {
            let is_made_there =
                |inst| func.block_of(inst) == source && local_operand(func, inst).is_none();
            diamond.arms.contains(&source) && input.inst().is_some_and(is_made_there)
        })
    };
    job.settings.value(&rules::ORDER_BY_SCORE) != "copies"
        && func.blocks().filter_map(|head| Diamond::below(func, head)).any(turns_on_cost)
}

impl Run<'_> {
    /// The search leaves a diamond's arms just before its head in `Order`, with Else to run first.
    pub(super) fn order_arms(&mut self, position: usize) {
        let [then, otherwise, head] = [2, 1, 0].map(|back| self.order[position - back]);
        let diamond = Diamond::below(self.func(), head.entry);
        let Some(diamond) = diamond.filter(|diamond| diamond.arms == [then.entry, otherwise.entry])
        else {
            return;
        };
        let mut table = Table::new(&mut self.code.trace, "Scores", &["PHI", "Then", "Else"]);
        let subjects = [head.entry, then.entry, otherwise.entry];
        let [head_name, then_name, else_name] = subjects.map(|block| self.code.name(block));
        self.code.step(
            &subjects,
            format!("score the diamond at {head_name}: Then is {then_name}, Else is {else_name}"),
        );
        let scores = self.score(&diamond, &mut table);
        table.add_row(
            &mut self.code.trace,
            &["total", &scores.then.to_string(), &scores.otherwise.to_string()],
        );
        let finding = self.first_arm(scores);
        let swaps = self.code.decide(
            &ARM_ORDER,
            &subjects,
            &format!("which arm of {head_name} runs first?"),
            finding,
        );
        self.code.trace.show_figures(&[("then", scores.then), ("else", scores.otherwise)]);
        if swaps {
            self.reorder(position - 1, then);
            self.reorder(position - 2, otherwise);
        }
        let cells = if swaps { ["runs", "first", "second"] } else { ["runs", "second", "first"] };
        table.add_row(&mut self.code.trace, &cells);
        self.code.amend();
    }

    fn first_arm(&self, Scores { then, otherwise }: Scores) -> Finding {
        match (self.rule(&rules::ORDER_BY_SCORE) != "off", then > otherwise) {
            (true, true) => Finding::new(true, format!("Then scores higher, {then}:{otherwise}")),
            (true, false) => {
                Finding::new(false, format!("Then scores no higher, {then}:{otherwise}"))
            }
            (false, true) => Finding::refuse(
                "SCORES_OFF",
                format!(
                    "it is the false successor; the scores, {then}:{otherwise}, would put Then first"
                ),
            ),
            (false, false) => Finding::new(
                false,
                format!(
                    "it is the false successor; the scores, {then}:{otherwise}, would change nothing"
                ),
            ),
        }
    }

    fn score(&mut self, diamond: &Diamond, table: &mut Table) -> Scores {
        let mut scores = Scores { then: 0, otherwise: 0 };
        self.code.trace.enter();
        for phi in self.func().phis(diamond.join).collect::<Vec<_>>() {
            let inputs = diamond
                .arms
                .map(|arm| self.func().incoming_from(phi, arm).unwrap_or(Value::POISON));
            let [then, otherwise] = [0, 1].map(|arm| {
                let (earns, why) = self.earns_point(inputs[arm], diamond.arms[arm]);
                (
                    u32::from(earns),
                    format!("{} +{} ({why})", self.code.name(inputs[arm]), u32::from(earns)),
                )
            });
            scores.then += then.0;
            scores.otherwise += otherwise.0;
            let name = self.code.name(phi);
            table.add_row(&mut self.code.trace, &[&name, &then.1, &otherwise.1]);
            self.code.step(
                &[phi.into(), inputs[0], inputs[1]],
                format!("{name}: Then {}, Else {}", then.1, otherwise.1),
            );
        }
        self.code.trace.leave();
        scores
    }

    /// With the rule off, the scores are those of the patch's last revision.
    fn earns_point(&mut self, input: Value, arm: BlockId) -> (bool, String) {
        let func = &self.code.func;
        let Some(inst) = input.inst() else { return (false, "no instruction".to_owned()) };
        if func.block_of(inst) != arm {
            return (true, "made outside the arm".to_owned());
        }
        if let Some(operand) = local_operand(func, inst) {
            return (false, format!("needs the arm's {}", func.name(operand)));
        }
        let (opcode, rule) = (func.opcode_name(inst), self.rule(&rules::ORDER_BY_SCORE));
        let is_extract = matches!(func.opcode(inst), Opcode::ExtractElement | Opcode::ExtractValue);
        match self.sizes.get(&inst) {
            _ if rule == "copies" && is_extract => (true, format!("{opcode} is a copy")),
            _ if rule == "copies" => (false, format!("{opcode} is no copy")),
            Some(Some(cost)) => (*cost == 0, format!("{opcode} costs {cost}")),
            Some(None) => (false, format!("{opcode} has no valid cost")),
            None => {
                if rule != "off" {
                    self.code.leave_gap(format!(
                        "LLVM did not tell the size of {}",
                        self.code.name(inst)
                    ));
                }
                (false, "its cost is not known".to_owned())
            }
        }
    }
}
