//! The sentences of `passes`.

use crate::timeline::Timeline;
use crate::trace::counted;

pub const FAILURE_MARK: &str = "  ← LLVM failed here";

pub fn format_heading(function: &str, Timeline { entries, .. }: &Timeline) -> String {
    let changed_count: usize = entries.iter().filter(|entry| entry.changed).count();
    format!("@{function}: {changed_count} of {} passes changed it", entries.len())
}

pub fn format_rise([before, _]: [u32; 2]) -> String {
    format!("  VGPRs rise from {before}")
}

pub fn format_missing_context(function_count: usize) -> String {
    let functions: String = counted(function_count, "function");
    format!(
        "in so large a module, changes to attributes and globals are left out for {functions}; --function shows them"
    )
}
