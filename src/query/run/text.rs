//! The sentences of `run`.

use std::fmt;

use itertools::Itertools;

use super::result::{
    Caveat, Coverage, FirstValue, FixingDecision, Miscompile, RunReport, UncheckedReason,
};
use crate::exec::{Input, Output};
use crate::gpu::Gpu;
use crate::query::phrases::{format_flip, format_if};
use crate::trace::counted;

/// What `agrees` does not cover.
pub const NOT_CHECKED: &str =
    "Not looked for: missing waits, hazards, races, saved registers, and faults in encoding.";
pub(super) const MISSING_ENTRY_STATE: &str = "LLVM did not get far enough to say how it is entered";
pub(super) const MAX_LISTED_READS: usize = 6;

pub(super) fn format_unknown_gpu(gpu: &Gpu) -> String {
    format!("{} with these features", gpu.name)
}

/// Returns the lines below the verdict.
pub fn format_details(report: &RunReport) -> Vec<String> {
    let mut lines: Vec<String> = report.miscompile.as_ref().map_or_default(format_miscompile);
    lines.extend(report.caveats.iter().map(ToString::to_string));
    lines.extend((report.coverage.bytes.all > 0).then(|| report.coverage.to_string()));
    lines
}

/// Returns the name of the wrong output and its expected value, unless the execution does not end.
pub fn format_expected(miscompile: &Miscompile) -> Option<(String, String)> {
    let difference = miscompile.differences[0]?;
    let output: String = match difference.output {
        Output::Returned { parts: 1, .. } => "the result".to_owned(),
        Output::Returned { part, .. } => format!("part {part} of the result"),
        Output::Memory(_) => format!("the memory at {}", miscompile.address.as_ref()?),
    };
    Some((output, format!("{:#x}", difference.expected)))
}

/// Returns the wrong value after the pass, and that in the last snapshot if it is another.
pub fn format_actual(miscompile: &Miscompile) -> (String, Option<String>) {
    let [first, last]: [String; 2] = miscompile.differences.map(|difference| match difference {
        Some(difference) if difference.is_poison => "poison".to_owned(),
        Some(difference) => format!("{:#x}", difference.got),
        None => "no end".to_owned(),
    });
    let last: Option<String> = (last != first).then_some(last);
    (first, last)
}

/// The counter-example in one sentence.
impl fmt::Display for Miscompile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.arguments.is_empty() {
            let arguments =
                self.arguments.iter().map(|[name, value, _]| format!("{name} = {value}"));
            write!(f, "with {}, ", arguments.format(", "))?;
        }
        let Some((output, expected)) = format_expected(self) else {
            return write!(f, "it does not end");
        };
        let (actual, last) = format_actual(self);
        let end: &str =
            if self.ends_in_machine_code { "in the machine code" } else { "at the end" };
        let last: String = last.map_or_default(|last| format!(" ({last} {end})"));
        write!(f, "{output} is {actual}{last}, where {expected} is right")
    }
}

fn format_miscompile(miscompile: &Miscompile) -> Vec<String> {
    let Miscompile { thread, lane, memory, unchecked_before, .. } = miscompile;
    let Input { group: [x, y, z], group_id, exec, .. } = &miscompile.input;
    let mut lines: Vec<String> = vec![miscompile.to_string()];
    lines.push(match exec.count_ones() {
        _ if miscompile.is_kernel => format!(
            "in thread {thread} (lane {lane}) of workgroup {group_id:?}, which is {x}x{y}x{z}"
        ),
        1 => format!("in lane {lane}, the only one that is on"),
        _ => format!("in lane {lane}, with exec {exec:#x}"),
    });
    if !memory.is_empty() {
        let reads = memory.iter().map(|[address, value]| format!("{value} at {address}"));
        let more: &str = format_if(memory.len() > MAX_LISTED_READS, ", and more");
        lines.push(format!("it reads {}{more}", reads.take(MAX_LISTED_READS).format(", ")));
    }
    if !unchecked_before.is_empty() {
        let passes: String = unchecked_before.join(", ");
        lines.push(format!("the cause may also be a pass that could not be checked: {passes}"));
    }
    if let Some(value) = &miscompile.first_value {
        lines.extend([value.to_string(), format!("  {}", value.code)]);
    }
    for decision in &miscompile.decisions {
        lines.extend([decision.to_string(), format!("  {}", format_flip(&decision.id))]);
    }
    if miscompile.untried_flip_count > 0 {
        let flips: String = counted(miscompile.untried_flip_count, "more flip");
        lines.push(format!("{flips} not tried; --max-flips sets how many are"));
    }
    lines
}

impl fmt::Display for FirstValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, value, .. } = self;
        f.write_str(&match &self.before {
            Some(before) => format!("the first value that differs is {name}: {value}, and {before} before the pass"),
            None => format!("the wrong value is made as {name}; none before it can be paired across the pass and differs"),
        })
    }
}

impl fmt::Display for FixingDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "flipping step {} mends it: {}", self.step + 1, self.text.trim())
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} run, ", self.snapshots_run, counted(self.snapshots, "snapshot"))?;
        write!(f, "{} of {} reached, ", self.blocks_reached, counted(self.blocks, "block"))?;
        let inexact: String = format!(" ({} of them inexact)", self.bytes.inexact);
        let inexact: &str = format_if(self.bytes.inexact > 0, &inexact);
        write!(f, "{}{inexact}", counted(self.bytes.all, "byte"))?;
        write!(f, " compared on {}", counted(self.inputs, "input"))
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::LlvmFailed(Some(pass)) => format!("LLVM fails in {pass}"),
            Self::LlvmFailed(None) => "LLVM fails before the end".into(),
            Self::InputNotRunnable(stop) => format!("the input cannot be run: {stop}"),
            Self::InputPartlyRunnable(stop) => format!("in the input, {stop}"),
            Self::NothingToCompare { has_test_cases, stops } => match stops.iter().join("; ") {
                _ if stops.is_empty() => "it returns and stores nothing that has one right value".into(),
                stops if *has_test_cases => format!("on the inputs that give it a result, it leaves nothing to compare; on the others, {stops}"),
                stops => format!("no input gives it a result: {stops}"),
            },
            Self::Unchecked { reason, passes } => {
                let reason: &str = match reason {
                    UncheckedReason::Stopped(stop) => &stop.to_string(),
                    UncheckedReason::TransientMismatch => "a result differs, but is not seen to stay wrong: a hidden bug, or a fault of this interpreter",
                    UncheckedReason::RoundingDiverged => "another rounding has sent every input another way",
                };
                match &passes[..] {
                    [first, .., last] => format!("in {} snapshots from {first} to {last}, {reason}", passes.len()),
                    _ => format!("after {}, {reason}", passes.concat()),
                }
            }
            Self::Poison(pass) => format!("strictly read, a result is poison after {pass}, though it has the right bits"),
        })
    }
}
