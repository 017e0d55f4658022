//! Giving each new branch its condition: a variable that the recorded predicates define.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::predicates::Predicate;
use super::ssa::{Depths, Variable, plainly_simplified};
use super::{Run, rules};
use crate::code::ir::{BlockId, InstId, Type, Value};
use crate::trace::Fault;

impl Run<'_> {
    pub(super) fn insert_conditions(&mut self) -> Result<(), Fault> {
        let guards = self.conditions.iter().map(|&block| (block, false));
        let branches: Vec<_> =
            guards.chain(self.loop_conds.iter().map(|&block| (block, true))).collect();
        let mut made = Vec::new();
        let mut depths: Depths = Depths::default();
        for (block, is_loop) in branches {
            self.code.trace.may_go_on()?;
            made.extend(self.insert_condition(block, is_loop, &mut depths).into_iter().flatten());
        }
        if self.rule(&rules::CONDITIONS) == "bulk" {
            self.tidy_in_bulk(&made);
        }
        Ok(())
    }

    /// Returns the PHIs that it made.
    fn insert_condition(
        &mut self,
        block: BlockId,
        is_loop: bool,
        depths: &mut Depths,
    ) -> Option<Vec<InstId>> {
        let (_, [on_true, on_false]) = self.func().conditional_branch(block)?;
        let branch = self.func().terminator(block)?;
        let (map, target) =
            if is_loop { (&self.loop_preds, on_false) } else { (&self.predicates, on_true) };
        let predicates: Vec<_> = map.group(target).collect();
        let recorded: Option<Predicate> = map.get(target, block);
        let own =
            recorded.filter(|_| predicates.len() == 1 || self.rule(&rules::OWN_PREDICATE) == "any");
        let (condition, made) = if let Some(own) = own {
            self.keep_weights(branch, own);
            (own.value, Vec::new())
        } else {
            let default = if is_loop { (target, Value::TRUE) } else { (block, Value::FALSE) };
            self.resolve(block, default, &predicates, depths)
        };
        self.code.func.set_operand(branch, 0, condition);
        let action = if is_loop {
            "leaves the loop".to_owned()
        } else {
            format!("enters {}", self.code.name(target))
        };
        let origin = match &made[..] {
            [] if own.is_some() => ", its own predicate".to_owned(),
            _ => self.new_phis_note(&made),
        };
        let text =
            format!("{} {action} if {}{origin}", self.code.name(block), self.code.name(condition));
        let subjects: Vec<_> = [block.into(), condition]
            .into_iter()
            .chain(made.iter().map(|&phi| phi.into()))
            .collect();
        self.code.step(&subjects, text);
        if let Some(ignored) = recorded.filter(|predicate: &Predicate| predicate.value != condition)
        {
            let warning: String = format!(
                "wrong code: the condition is {} for every lane that runs {}, but LLVM 20 ignores \
                 a block's own predicate if there are others (issue 126534)",
                self.code.name(ignored.value),
                self.code.name(block)
            );
            self.code.trace.warn(&warning);
        }
        Some(made)
    }

    fn resolve(
        &mut self,
        block: BlockId,
        (start, default): (BlockId, Value),
        predicates: &[(BlockId, Predicate)],
        depths: &mut Depths,
    ) -> (Value, Vec<InstId>) {
        let mut variable = Variable::new(Type::BOOL);
        let top = predicates
            .iter()
            .fold(block, |top, &(source, _)| self.dominators.find_common_dominator(top, source));
        variable.define(start, default);
        variable.define(top, default);
        for &(source, predicate) in predicates {
            variable.define(source, predicate.value);
        }
        let condition = match self.rule(&rules::CONDITIONS) {
            "bulk" => {
                variable.on_entry_in_bulk(&mut self.code.func, block, depths, self.dominators)
            }
            _ => variable.on_entry(&mut self.code.func, block),
        };
        (condition, variable.take_new_phis())
    }

    fn keep_weights(&mut self, branch: InstId, predicate: Predicate) {
        if let Some(weights) =
            predicate.weights.filter(|_| self.job.settings.is_on(&rules::WEIGHTS))
        {
            self.code.func.set_branch_weights(branch, weights);
        }
    }

    /// Each new PHI gets one chance to be simplified, and then twins are merged.
    fn tidy_in_bulk(&mut self, made: &[InstId]) {
        for &phi in made {
            if let Some(value) = plainly_simplified(self.func(), self.other_inputs(phi)) {
                self.replace_phi(phi, value, "it has no other value");
            }
        }
        let blocks: IndexSet<_> = made.iter().map(|&phi| self.func().block_of(phi)).collect();
        let made: FxHashSet<_> = made.iter().copied().collect();
        for block in blocks {
            let booleans = self
                .func()
                .phis(block)
                .filter(|&phi| self.func().type_of(phi) == Some(&Type::BOOL));
            let (new, old): (Vec<_>, Vec<_>) = booleans.partition(|phi| made.contains(phi));
            let mut kept = FxHashMap::default();
            for phi in old.into_iter().chain(new) {
                let twin =
                    *kept.entry(self.func().incoming(phi).collect::<Vec<_>>()).or_insert(phi);
                if twin != phi && made.contains(&phi) {
                    self.replace_phi(phi, twin.into(), "the two are identical");
                }
            }
        }
    }
}
