//! Short looks along a block, for what happens to exec and vcc.

use super::legality::Refusal;
use super::pass::Pass;
use crate::code::mir::{BlockId, Flags, Function, Inst, InstId, RegOperand};
use crate::gpu::PhysReg;

const EXEC_WINDOW: usize = 20;
const VCC_WINDOW: usize = 16;

impl Pass<'_> {
    /// Whether the same lanes are certainly active at `def` and at `reader`.
    pub fn check_same_exec(&self, def: InstId, reader: InstId) -> Result<(), Refusal> {
        let function = &self.func;
        let refuse = |why: String| {
            let reason = format!("{} depends on exec, and {why}", self.name(def));
            Err(Refusal::new("EXEC_MAY_CHANGE", reason))
        };
        if function.block_of(def) != function.block_of(reader) {
            return refuse("the use is in another block".into());
        }
        let between = function.below(def).take_while(|&inst| inst != reader);
        for (count, inst) in between.filter(|&inst| !function[inst].is_debug()).enumerate() {
            if count == EXEC_WINDOW {
                return refuse(format!("the use is more than {EXEC_WINDOW} instructions away"));
            } else if function[inst].clobbers(PhysReg::EXEC) {
                return refuse(format!("{} changes it before the use", function[inst].opcode));
            }
        }
        Ok(())
    }

    /// Whether vcc may be overwritten just above `inst`.
    pub fn check_vcc_is_dead(&self, inst: InstId) -> Result<(), Refusal> {
        let reason = match vcc_needed_below(&self.func, inst)
            .or_else(|| vcc_set_above(&self.func, inst))
        {
            Some(false) => return Ok(()),
            Some(true) => "the short form writes vcc, which is live here".into(),
            None => format!(
                "the short form writes vcc, which is not seen dead within {VCC_WINDOW} instructions"
            ),
        };
        Err(Refusal::new("VCC_LIVE", reason))
    }
}

fn is_vcc_live_into(function: &Function, block: BlockId) -> bool {
    function[block].live_ins().any(|reg| reg.overlaps(PhysReg::VCC))
}

fn is_whole(reg: &RegOperand) -> bool {
    reg.physical() == Some(PhysReg::VCC)
}

fn reads_vcc(inst: &Inst) -> bool {
    inst.mentions(PhysReg::VCC).any(|reg| !reg.is_def() && !reg.flags.has(Flags::UNDEF))
}

fn vcc_needed_below(function: &Function, start: InstId) -> Option<bool> {
    let below = [start].into_iter().chain(function.below(start));
    let mut below = below.map(|inst| &function[inst]).filter(|inst| inst.is_walked());
    for inst in below.by_ref().take(VCC_WINDOW) {
        if reads_vcc(inst) {
            return Some(true);
        } else if inst.is_call() || inst.regs().any(|reg| reg.is_def() && is_whole(reg)) {
            return Some(false);
        }
    }
    let mut successors = function[function.block_of(start)].successors.iter();
    below.next().is_none().then(|| successors.any(|&block| is_vcc_live_into(function, block)))
}

fn vcc_set_above(function: &Function, start: InstId) -> Option<bool> {
    let mut above =
        function.above(start).map(|inst| &function[inst]).filter(|inst| inst.is_walked());
    for inst in above.by_ref().take(VCC_WINDOW) {
        let defs = || inst.mentions(PhysReg::VCC).filter(|reg| reg.is_def());
        let is_killed = inst.regs().any(|reg| is_whole(reg) && reg.flags.has(Flags::KILLED));
        if defs().any(|reg| !reg.flags.has(Flags::DEAD)) {
            return Some(true);
        } else if inst.is_call() || defs().any(is_whole) {
            return Some(false);
        } else if defs().next().is_some() {
            break;
        } else if reads_vcc(inst) {
            return Some(!is_killed);
        }
    }
    above.next().is_none().then(|| is_vcc_live_into(function, function.block_of(start)))
}
