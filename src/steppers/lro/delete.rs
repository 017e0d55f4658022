//! The last phase: deleting what `DeadInsts` holds and nothing uses.

use super::Run;
use crate::code::ir::{InstId, Opcode};
use crate::trace::{Fault, counted};

impl Run<'_> {
    pub(super) fn delete_dead(&mut self) -> Result<(), Fault> {
        if self.dead_insts.is_empty() {
            return Ok(());
        }
        let listed = self.dead_insts.to_vec();
        self.code.step(
            &listed,
            format!("clean up: DeadInsts holds {}", counted(listed.len(), "instruction")),
        );
        self.code.trace.enter();
        while let Some(inst) = self.dead_insts.pop(&mut self.code.trace) {
            self.code.trace.may_go_on()?;
            if self.is_dead(inst) {
                self.delete(inst);
            }
        }
        let kept: Vec<_> =
            listed.into_iter().filter(|&inst| !self.code.func.is_erased(inst)).collect();
        if !kept.is_empty() {
            self.code.step(&kept, format!("keep {}: still in use", self.code.names(&kept)));
        }
        self.code.amend();
        self.code.trace.leave();
        Ok(())
    }

    fn delete(&mut self, inst: InstId) {
        self.code.func.erase(inst);
        let mut freed: Vec<_> = self.code.func.operand_insts(inst).collect();
        freed.retain(|&operand| self.is_dead(operand));
        freed.dedup();
        for &operand in &freed {
            self.dead_insts.push(&mut self.code.trace, operand, self.code.func.name(operand));
        }
        let more = if freed.is_empty() {
            String::new()
        } else {
            format!("; that frees {}", self.code.names(&freed))
        };
        self.code.step(&[inst], format!("delete {}: nothing uses it{more}", self.code.name(inst)));
    }

    fn is_dead(&self, inst: InstId) -> bool {
        !self.code.func.is_erased(inst)
            && !self.code.func.is_used(inst)
            && !self.has_side_effects(inst)
    }

    fn has_side_effects(&self, inst: InstId) -> bool {
        let func = &self.code.func;
        match func.opcode(inst) {
            Opcode::Load => !func.is_simple_access(inst),
            Opcode::Call => {
                !func.callee(inst).is_some_and(|it| self.job.input.module.has_no_side_effects(it))
            }
            Opcode::Phi | Opcode::Alloca => false,
            opcode => !opcode.only_computes(),
        }
    }
}
