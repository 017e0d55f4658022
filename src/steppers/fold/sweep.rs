//! The one walk over the function, and what it tries on each instruction.

use super::definition::source_index;
use super::pass::{Pass, SIMPLIFY};
use crate::analysis::graph::depth_first;
use crate::code::mir::{InstId, Operand};
use crate::gpu::{Feature, PhysReg};
use crate::trace::{Fault, Question, counted};

static ERASE_M0_MOVE: Question = SIMPLIFY.in_function("SIFoldOperandsImpl::run");

/// What the sweep remembers from one instruction to the next.
#[derive(Default)]
pub struct SweepNotes {
    /// The move that gave m0 its present value.
    pub m0: Option<InstId>,
    /// Moves that have nothing to offer, kept for one step at the end.
    pub physical: Vec<InstId>,
}

impl Pass<'_> {
    pub fn sweep(&mut self) -> Result<(), Fault> {
        self.introduce();
        let mut notes = SweepNotes::default();
        let Some(entry) = self.func.blocks().next() else { return Ok(()) };
        for block in depth_first(entry, |block| self.func[block].successors.clone()).preorder {
            notes.m0 = None;
            let mut next = self.func.insts(block).next();
            while let Some(inst) = next {
                // Chosen first, so what a rewrite puts right below the cursor is not visited.
                next = self.func.below(inst).next();
                if self.func[inst].is_walked() && !self.func.is_erased(inst) {
                    self.trace.may_go_on()?;
                    self.visit(inst, &mut notes)?;
                }
            }
            self.cache_shared_phi_inputs(block)?;
        }
        if !notes.physical.is_empty() {
            let count = counted(notes.physical.len(), "move");
            self.step(
                &notes.physical,
                format!(
                    "left alone: {count} to or from a physical register, whose value may change"
                ),
            );
        }
        Ok(())
    }

    fn introduce(&mut self) {
        let gpu = &self.gpu;
        let function = &self.func;
        let moves = function.all_insts().filter(|&inst| source_index(&function[inst]).is_some());
        let text = format!(
            "{} to try; on {}{}, a VALU instruction has {} and VOP3 takes {} literal",
            counted(moves.count(), "move"),
            gpu.name,
            if gpu.is_known { "" } else { " (unknown, so taken for gfx12)" },
            counted(gpu.constant_bus(), "scalar read"),
            if gpu.has(Feature::Vop3Literal) { "one" } else { "no" },
        );
        self.step(&[], text);
    }

    fn visit(&mut self, inst: InstId, notes: &mut SweepNotes) -> Result<(), Fault> {
        self.trace.set_root(None);
        self.fold_select(inst);
        if self.simplify_at_cursor(inst) || self.fold_zero_high_bits(inst) {
            return Ok(());
        }
        let current = &self.func[inst];
        if current.is("REG_SEQUENCE") {
            return self.rebuild_sequence_in_agprs(inst);
        } else if current.is("PHI") {
            return self.move_phi_to_agprs(inst);
        } else if source_index(current).is_some() {
            return self.fold_definition(inst, notes);
        }
        if current.clobbers(PhysReg::M0) {
            notes.m0 = None;
        }
        if current.opcode.is_plain_load() && current.result_count() == 1 {
            self.load_into_agprs(inst)
        } else if self.fold_omod(inst)? {
            Ok(())
        } else {
            self.fold_clamp(inst)
        }
    }

    /// Erases a move to m0 of the value that it already holds.
    pub fn track_m0(&mut self, inst: InstId, notes: &mut SweepNotes) {
        let source = |inst: InstId| self.func[inst].operands.get(1);
        let Some(value) = source(inst) else { return };
        if let Some(earlier) =
            notes.m0.filter(|&m0| source(m0).is_some_and(|held| held.is_same_value(value)))
        {
            let reason = format!("m0 already holds {}", self.spell(value));
            let proposal = self.propose(&[inst, earlier], "erase this move to m0?".into());
            if self.choose(&ERASE_M0_MOVE, &proposal, reason) {
                self.func.erase(inst);
                self.amend();
            }
        } else {
            let is_physical = matches!(value, Operand::Reg(reg) if reg.id().is_none());
            notes.m0 = (!is_physical).then_some(inst);
            notes.physical.push(inst);
        }
    }
}
