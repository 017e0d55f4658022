//! Liveness and pressure in one snapshot of machine code.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::analysis::{Counts, Cycles, Kind, Liveness, Mask, Pressure, RegUnit};
use crate::code::Language;
use crate::code::mir::{Function, Inst, Reg};
use crate::gpu::Bank;
use crate::timeline::Snapshot;

/// A `line` indexes the snapshot's lines, and a `point` its instructions.
pub struct RegisterAnalysis {
    pub(super) function: Function,
    pub(in crate::query) liveness: Liveness,
    pub(super) pressure: Pressure,
    /// The line of each point.
    pub(in crate::query) lines: Vec<usize>,
    /// The points that store to each spill slot.
    saves: OnceLock<FxHashMap<u32, Vec<usize>>>,
}

impl RegisterAnalysis {
    /// Returns `None` for IR, for MIR that does not parse, and while a register has no class.
    pub fn compute(code: &Snapshot) -> Option<Self> {
        let lines = (code.language == Language::Mir).then_some(&code.lines)?;
        let (function, inst_lines) = Function::parse_dump(lines).ok()?;
        let liveness: Liveness = Liveness::compute(&function)?;
        let lines: Vec<usize> = liveness.accesses.insts.iter().map(|&id| inst_lines[id]).collect();
        let pressure: Pressure = Pressure::compute(&function, &liveness);
        Some(Self { function, liveness, pressure, lines, saves: OnceLock::new() })
    }

    pub fn get_pressure_at(&self, line: usize) -> Option<Counts> {
        Some(self.pressure.at[self.find_point(line)?])
    }

    pub fn get_pressure_before(&self, line: usize) -> Option<Counts> {
        Some(self.pressure.before[self.find_point(line)?])
    }

    pub fn get_peaks(&self) -> Counts {
        self.pressure.peaks()
    }

    pub fn find_peak_lines(&self, kind: Kind) -> Vec<usize> {
        self.pressure.peak_points(kind).map(|point| self.lines[point]).collect()
    }

    pub fn get_block_name(&self, line: usize) -> Option<String> {
        Some(self.function[self.liveness.block_of(&self.function, self.find_point(line)?)].name())
    }

    /// Returns a function from a line to its loop depth.
    pub fn compute_loop_depths(&self) -> impl Fn(usize) -> u32 {
        let cycles = Cycles::compute(&self.function);
        move |line| {
            let block = self.find_point(line).map(|at| self.liveness.block_of(&self.function, at));
            block.and_then(|block| cycles.innermost(block)).map_or(0, |cycle| cycles[cycle].depth)
        }
    }

    pub fn find_point(&self, line: usize) -> Option<usize> {
        self.lines.binary_search(&line).ok()
    }

    pub fn get_inst(&self, point: usize) -> &Inst {
        &self.function[self.liveness.accesses.insts[point]]
    }

    /// Returns the points whose definitions of `unit` reach `point`, or with `is_after`, its end.
    pub fn find_defs(&self, point: usize, unit: RegUnit, mask: Mask, is_after: bool) -> Vec<usize> {
        let written: Mask = self.liveness.touched(point, unit, true) & mask;
        let live_in: Mask = if is_after { mask & !written } else { mask };
        let mut defs: Vec<usize> =
            self.liveness.reaching_writes(&self.function, point, unit, live_in);
        let is_only_def = || defs.is_empty() && self.liveness.touched(point, unit, false) == 0;
        if written != 0 && (is_after || is_only_def()) {
            defs.push(point);
        }
        defs
    }

    pub(super) fn find_saves(&self, slot: u32) -> &[usize] {
        let saves: &FxHashMap<u32, Vec<usize>> = self.saves.get_or_init(|| {
            let mut saves: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
            for point in (0..self.lines.len()).filter(|&at| self.get_inst(at).result_count() == 0) {
                get_spill_slot(self.get_inst(point))
                    .inspect(|&slot| saves.entry(slot).or_default().push(point));
            }
            saves
        });
        saves.get(&slot).map_or(&[], Vec::as_slice)
    }

    /// Formats `reg`. A physical register is extended to `size` dwords, in assembly syntax.
    pub(super) fn format_register(&self, reg: &Reg, size: u32) -> String {
        let (letter, first): (char, u32) = match reg {
            Reg::Virtual(reg) => return self.function[*reg].name.to_string(),
            Reg::Other(name) => return name.to_string(),
            Reg::Physical(reg) => match reg.bank {
                Bank::Vgpr => ('v', reg.first().into()),
                Bank::Agpr => ('a', reg.first().into()),
                Bank::Sgpr => ('s', reg.first().into()),
                _ => return reg.to_string(),
            },
        };
        let last: u32 = first + size.max(1) - 1;
        if size > 1 { format!("{letter}[{first}:{last}]") } else { format!("{letter}{first}") }
    }
}

/// Returns the stack object that `inst` saves to or reloads from. Allocas are excluded.
pub fn get_spill_slot(inst: &Inst) -> Option<u32> {
    let is_access: bool = inst.opcode.spill().is_some() || inst.accesses_only_the_stack();
    inst.stack_objects().find(|(_, alloca)| is_access && alloca.is_none()).map(|(slot, _)| slot)
}
