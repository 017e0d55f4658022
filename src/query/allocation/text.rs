//! The sentences about peak pressure, spills and scratch, for `report` and `why`.

use std::cmp::Reverse;
use std::fmt;

use itertools::Itertools;

use super::result::{Access, Allocation, ScratchDetail, Spilled, VgprPeak};
use crate::query::attributes::WORKGROUP_SIZE;
use crate::query::occupancy::text::format_budget_source;
use crate::query::occupancy::{Budget, BudgetSource};
use crate::query::phrases::format_if;
use crate::query::registers::text::format_with_source;
use crate::trace::counted;

const MAX_LISTED_BLOCKS: usize = 3;

/// "64 VGPRs, set by …", for the register bank of `spilled`.
pub fn format_budget(allocation: &Allocation, spilled: &Spilled) -> Option<String> {
    let budget: &Budget = &allocation.budgets.as_ref()?[usize::from(spilled.is_scalar)];
    let bank: &str = if spilled.is_scalar { "SGPRs" } else { "VGPRs" };
    let agprs: String = budget.agprs.map_or_default(|agprs| format!(" and {agprs} AGPRs"));
    Some(format!("{} {bank}{agprs}, {}", budget.registers, format_budget_source(budget)))
}

/// Returns the change that gives [`Allocation::relaxed_resources`].
pub fn format_relaxation(allocation: &Allocation) -> Option<String> {
    Some(match allocation.budgets.as_ref()?[0].source {
        BudgetSource::Attribute(key) => format!("without \"{key}\""),
        _ => format!("with \"{WORKGROUP_SIZE}\"=\"1,256\""),
    })
}

pub fn format_relaxed_compile(allocation: &Allocation, spilled: &Spilled) -> Option<String> {
    let relaxed = allocation.relaxed_resources.as_ref().filter(|_| !spilled.is_scalar)?;
    let changes: String = relaxed.changes_from(&allocation.code.resources).join(", ");
    Some(format!("compiled {}: {changes}", format_relaxation(allocation)?))
}

/// A release build of LLVM does not say why it spills a value, so the reason is an inference.
pub fn format_spill(allocation: &Allocation, spilled: &Spilled) -> String {
    let address = spilled.loaded_from.as_ref().filter(|_| spilled.value.name.is_some());
    let address: String = address.map_or_default(|address| format!(", loaded from {address}"));
    let reason: &str = format_if(
        allocation.peak.as_ref().is_some_and(|peak| spilled.is_idle_at(peak)),
        "; likely chosen as it lives through the peak's loop unused (our inference)",
    );
    let [saves, reloads] = [&spilled.saves[..], &spilled.reloads].map(format_blocks);
    let value: String = format_with_source(&spilled.value);
    format!("{value}{address}: saved in {saves}, reloaded in {reloads}{reason}")
}

pub fn format_peak(peak: &VgprPeak) -> String {
    let block: String = format_block(&peak.block, peak.loop_depth);
    let vgprs: String = counted(peak.vgprs as usize, "VGPR");
    format!("{vgprs} live in {block}, at the allocator's input")
}

pub fn format_peak_cause(peak: &VgprPeak) -> String {
    match &peak.raised_by {
        Some((pass, [old, new])) => format!("{} raised it from {old} to {new}", pass.id),
        None if peak.is_upper_bound => {
            "that is an upper bound: at this level no copies are coalesced".to_owned()
        }
        None => "no pass raised it from the coalescer on".to_owned(),
    }
}

impl fmt::Display for ScratchDetail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DynamicSize => "its size is decided at run time",
            Self::SavedRegisters => "registers that are saved for the caller, or to free one",
            Self::CalleeStack => {
                "the deepest stack of its callees, or LLVM's allowance for those that it cannot see"
            }
            Self::DynamicCalleeStack => "a lower bound for the stack of its callees",
            Self::Padding => "alignment, and a slot that LLVM keeps in reserve",
        })
    }
}

fn format_block(block: &str, loop_depth: u32) -> String {
    format!("{block}{}", format_if(loop_depth > 0, &format!(" (loop depth {loop_depth})")))
}

fn format_blocks(accesses: &[Access]) -> String {
    let sorted = accesses.iter().sorted_by_key(|access| Reverse(access.loop_depth));
    let mut blocks: Vec<String> =
        sorted.map(|access| format_block(&access.block, access.loop_depth)).unique().collect();
    if blocks.len() > MAX_LISTED_BLOCKS {
        let omitted_count: usize = blocks.drain(MAX_LISTED_BLOCKS..).count();
        blocks.push(counted(omitted_count, "more block"));
    }
    if blocks.is_empty() { "no block".to_owned() } else { blocks.join(" and ") }
}
