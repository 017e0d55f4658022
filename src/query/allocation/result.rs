//! The results of the allocation query.

use std::sync::Arc;

use serde::Serialize;

use crate::code::asm::{AsmFunction, AsmLine, Resources, Spill, Unit};
use crate::llvm::Pass;
use crate::query::occupancy::Budget;
use crate::query::registers::{LiveRegister, Value};
use crate::timeline::Snapshot;

pub struct Allocation {
    pub function: String,
    pub code: Arc<AsmFunction>,
    pub peak: Option<VgprPeak>,
    /// VGPRs first, since they go to memory; then by descending loop depth.
    pub spilled: Vec<Spilled>,
    /// The largest part first.
    pub scratch: Vec<Scratch>,
    /// The VGPR and SGPR budgets, if anything is spilled.
    pub budgets: Option<[Budget; 2]>,
    /// The resource usage when the source of the VGPR budget is relaxed.
    pub relaxed_resources: Option<Resources>,
    /// Values could be named through debug locations.
    pub has_names: bool,
}

/// The peak VGPR pressure in the input of the VGPR allocator.
pub struct VgprPeak {
    pub vgprs: u32,
    pub block: String,
    pub loop_depth: u32,
    /// The peak is at `line` of `code`, which is the output of `pass`.
    pub pass: Pass,
    pub code: Snapshot,
    pub line: usize,
    /// With the peak before and after that pass.
    pub raised_by: Option<(Pass, [u32; 2])>,
    pub live: Vec<LiveRegister>,
    /// No coalescer ran, so copies count too.
    pub is_upper_bound: bool,
}

/// The content of one spill slot.
pub struct Spilled {
    pub value: Value,
    /// The address that it was loaded from, which distinguishes the parts of a wide value.
    pub loaded_from: Option<String>,
    pub dwords: u32,
    pub is_scalar: bool,
    /// The allocator instance, and its output.
    pub pass: Pass,
    pub code: Snapshot,
    pub slot: u32,
    pub saves: Vec<Access>,
    pub reloads: Vec<Access>,
}

pub struct Access {
    pub block: String,
    pub loop_depth: u32,
    /// In the allocator's output.
    pub line: usize,
}

pub struct Scratch {
    pub cause: ScratchCause,
    pub value: Option<String>,
    pub bytes: u32,
    pub detail: Option<ScratchDetail>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ScratchCause {
    Alloca,
    Spill,
    Call,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScratchDetail {
    DynamicSize,
    /// Callee-saved registers, and those that the scavenger frees.
    SavedRegisters,
    CalleeStack,
    DynamicCalleeStack,
    Padding,
}

impl Allocation {
    /// Whether VGPRs are spilled to scratch, and not only to AGPRs.
    pub fn has_scratch_spills(&self) -> bool {
        let is_store = |line: &AsmLine| {
            matches!(line.spill, Some(Spill::Save { .. })) && line.unit() != Some(Unit::VectorAlu)
        };
        self.scratch.iter().any(|part| part.cause == ScratchCause::Spill)
            || self.scratch.is_empty() && self.code.lines.iter().any(is_store)
    }
}

impl Spilled {
    /// Returns the loop depth of the deepest save or reload.
    pub fn get_loop_depth(&self) -> u32 {
        self.saves.iter().chain(&self.reloads).map(|access| access.loop_depth).max().unwrap_or(0)
    }

    /// Whether the value is live at `peak`, and is only accessed outside the peak's loop.
    pub fn is_idle_at(&self, peak: &VgprPeak) -> bool {
        !self.is_scalar
            && self.value.name.is_some()
            && self.get_loop_depth() < peak.loop_depth
            && peak.live.iter().any(|live| live.value.name == self.value.name)
    }
}
