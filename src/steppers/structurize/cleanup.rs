//! The last phase in a region: simplifying what the others made, and repairing SSA form.

use super::predicates::negated;
use super::ssa::{Variable, simplified};
use super::{Run, single};
use crate::code::ir::{InstId, Use, Value};
use crate::trace::Fault;

impl Run<'_> {
    pub(super) fn clean_up(&mut self) -> Result<(), Fault> {
        let substitutions = self.merge_hoisted_values();
        for predicate in
            self.predicates.values().chain(self.loop_preds.values()).collect::<Vec<_>>()
        {
            self.fold_into_compare(predicate.value);
        }
        while self.simplify_affected_phis()? {}
        self.warn_of_wrong_paths(&substitutions)?;
        for block in self.regions.blocks(self.func(), self.region) {
            for inst in self.func().insts(block).collect::<Vec<_>>() {
                self.repair_uses(inst)?;
            }
        }
        Ok(())
    }

    /// An inverted compare that has no other use becomes the opposite compare.
    fn fold_into_compare(&mut self, predicate: Value) -> Option<()> {
        let func = &mut self.code.func;
        let inverse = predicate.inst().filter(|&inverse| func.is_used(inverse))?;
        let compare = negated(func, inverse)?
            .inst()
            .filter(|&compare| single(func.users(compare)).is_some())?;
        let old = func.predicate(compare)?;
        let new = old.opposite(func.opcode(compare))?;
        func.set_predicate(compare, new);
        func.replace_uses(inverse, compare.into());
        func.erase(inverse);
        let text = format!(
            "{} turns from {old} to {new}, and replaces {}",
            func.name(compare),
            func.name(inverse)
        );
        self.code.step(&[compare, inverse], text);
        Some(())
    }

    /// Returns whether it removed any.
    fn simplify_affected_phis(&mut self) -> Result<bool, Fault> {
        let mut has_changed = false;
        let phis = self.affected_phis.to_vec();
        for phi in phis {
            self.code.trace.may_go_on()?;
            let func = self.func();
            let is_available =
                |inst| self.dominators.strictly_dominates(func.block_of(inst), func.block_of(phi));
            if !func.is_erased(phi)
                && let Some(value) = simplified(self.other_inputs(phi), is_available)
            {
                self.replace_phi(phi, value, "it has no other value");
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    pub(super) fn other_inputs(&self, phi: InstId) -> impl Iterator<Item = Value> + '_ {
        self.func().operands(phi).iter().copied().filter(move |&input| input != phi.into())
    }

    pub(super) fn replace_phi(&mut self, phi: InstId, value: Value, why: &str) {
        self.code.func.replace_uses(phi, value);
        self.code.func.erase(phi);
        self.replacements.insert(phi, value);
        let text =
            format!("replace the PHI {} by {}: {why}", self.code.name(phi), self.code.name(value));
        self.code.step(&[phi.into(), value], text);
    }

    /// Reaches through new PHIs the uses that `inst` no longer dominates.
    fn repair_uses(&mut self, inst: InstId) -> Result<(), Fault> {
        self.code.trace.may_go_on()?;
        let func = self.func();
        let home = func.block_of(inst);
        let is_stranded = |used: &Use| {
            let block = func.block_of(used.user);
            block != home && !self.dominators.dominates(home, block)
        };
        let stranded: Vec<_> = func.uses(inst).filter(is_stranded).collect();
        if stranded.is_empty() {
            return Ok(());
        }
        let Some(mut variable) = func.type_of(inst).cloned().map(Variable::new) else {
            self.code.leave_gap(format!("the type of {} is not known", self.code.name(inst)));
            return Ok(());
        };
        variable.define(func.entry(), self.filler);
        variable.define(home, inst.into());
        for used in stranded {
            self.code.trace.may_go_on()?;
            self.repair_use(inst, used, &mut variable);
        }
        Ok(())
    }

    fn repair_use(&mut self, inst: InstId, Use { user, index }: Use, variable: &mut Variable) {
        let func = &mut self.code.func;
        let block =
            func.incoming(user).nth(index).map_or(func.block_of(user), |(_, source)| source);
        let value = variable.at_end(func, block);
        func.set_operand(user, index, value);
        let made = variable.take_new_phis();
        if value != inst.into() || !made.is_empty() {
            let [name, user_name, value_name] =
                [inst.into(), user.into(), value].map(|value| self.code.name(value));
            let note = self.new_phis_note(&made);
            let text =
                format!("{name} does not dominate {user_name}, which takes {value_name}{note}");
            self.code.step(&[user.into(), inst.into(), value], text);
        }
    }
}
