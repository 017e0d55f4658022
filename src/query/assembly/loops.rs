//! The loops of a function's assembly, with their instruction counts.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::Cycles;
use crate::code::asm::{AsmFunction, AsmLine, Blocks, Unit};

#[derive(Clone, Debug, Serialize)]
pub struct Loop {
    /// The label of the loop header.
    pub label: String,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Includes inner loops.
    #[serde(flatten)]
    pub counts: InstructionMix,
    #[serde(skip)]
    pub is_innermost: bool,
    /// The index of the header's first line.
    #[serde(skip)]
    pub header: usize,
    /// Line indices, ascending. They need not be contiguous.
    #[serde(skip)]
    pub lines: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct InstructionMix {
    pub instructions: u32,
    pub valu: u32,
    pub salu: u32,
    pub vmem: u32,
    pub smem: u32,
    pub lds: u32,
    pub waits: u32,
    /// Saves and reloads. Each is also counted under its unit.
    pub spills: u32,
}

fn count_instructions<'a>(lines: impl Iterator<Item = &'a AsmLine>) -> InstructionMix {
    let mut counts: InstructionMix = InstructionMix::default();
    for (line, unit) in lines.filter_map(|line| Some((line, line.unit()?))) {
        counts.instructions += 1;
        counts.spills += u32::from(line.spill.is_some());
        *match unit {
            Unit::VectorAlu => &mut counts.valu,
            Unit::ScalarAlu => &mut counts.salu,
            Unit::VectorMemory => &mut counts.vmem,
            Unit::ScalarMemory => &mut counts.smem,
            Unit::Lds => &mut counts.lds,
            Unit::Wait => &mut counts.waits,
            Unit::Control => continue,
        } += 1;
    }
    counts
}

/// Returns the loops in the order of their first lines, so an outer loop precedes its inner loops.
pub fn find_loops(code: &AsmFunction) -> Vec<Loop> {
    let blocks: Blocks = Blocks::new(code);
    if blocks.ids().next().is_none() {
        return Vec::new();
    }
    let cycles = Cycles::compute(&blocks);
    let found = cycles.ids().map(|id| {
        let lines: Vec<usize> =
            cycles.blocks(id).flat_map(|block| blocks[block].lines.clone()).sorted().collect();
        let header: usize = blocks[cycles[id].entries[0]].lines.start;
        Loop {
            label: code.lines[header].label().to_owned(),
            depth: cycles[id].depth,
            counts: count_instructions(lines.iter().map(|&line| &code.lines[line])),
            is_innermost: cycles[id].children.is_empty(),
            header,
            lines,
        }
    });
    found.sorted_by_key(|cycle| (cycle.lines[0], cycle.depth)).collect()
}

pub fn count_innermost_instructions(code: &AsmFunction) -> u32 {
    let innermost = find_loops(code).into_iter().filter(|cycle| cycle.is_innermost);
    innermost.map(|cycle| cycle.counts.instructions).sum()
}
