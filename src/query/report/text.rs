//! The sentences of `report`: the finding, and then one section for each topic.

use std::fmt;

use itertools::Itertools;

use super::result::{CauseGroup, Caveat, JumpTarget, Report};
use crate::code::asm::{AsmLine, Spill};
use crate::compile::LoadedModule;
use crate::llvm::{Pass, PassRole};
use crate::query::allocation::text::{
    format_budget, format_peak, format_peak_cause, format_relaxed_compile, format_spill,
};
use crate::query::allocation::{Allocation, Scratch, ScratchCause, Spilled, VgprPeak};
use crate::query::assembly::format_loop_change;
use crate::query::explanation::Answer;
use crate::query::phrases::format_if;
use crate::query::registers::text::format_with_source;
use crate::query::registers::{LiveValue, group_by_value};
use crate::timeline::Snapshot;
use crate::trace::counted;

const MAX_LIST_ITEMS: usize = 8;
/// Allocation usually needs up to this many VGPRs more than the peak pressure.
const ALLOCATION_OVERHEAD: u32 = 5;

pub struct Line {
    /// Empty except on the first line of a section.
    pub heading: &'static str,
    /// A column in front of `text`, with its padding. Often empty.
    pub count: String,
    pub text: String,
    pub target: Option<JumpTarget>,
}

impl Line {
    fn new(text: impl Into<String>, target: Option<JumpTarget>) -> Self {
        Self { heading: "", count: String::new(), text: text.into(), target }
    }

    fn with_count(self, count: u32, unit: &str) -> Self {
        Self { count: format!("{count:>4}{unit}  "), ..self }
    }
}

/// Returns the most important fact: memory that should be registers, or else the occupancy.
pub fn format_finding(report: &Report) -> Line {
    let allocation: &Allocation = &report.allocation;
    if let Some(part) = allocation.scratch.first().filter(|part| part.cause == ScratchCause::Alloca)
    {
        let size: String = match part.bytes {
            0 => "with a size that is decided at run time".to_owned(),
            bytes => counted(bytes as usize, "byte"),
        };
        let text =
            format!("{} stays in scratch, {size}", part.value.as_deref().unwrap_or("an alloca"));
        let target: Option<JumpTarget> = part.value.clone().map(JumpTarget::Value);
        return Line::new(text, target.or_else(|| locate_peak(allocation)));
    }
    let vgpr_spills: Vec<&Spilled> =
        allocation.spilled.iter().filter(|slot| !slot.is_scalar).collect();
    if let Some(first) = vgpr_spills.first().filter(|_| allocation.has_scratch_spills()) {
        let values = vgpr_spills.iter().map(|slot| (&slot.value.name, &slot.value.detail));
        let subject: String =
            match values.filter(|(name, _)| **name != first.value.name).unique().count() {
                0 => format!("{} is", first.value),
                count => format!("{} and {} are", first.value, counted(count, "other value")),
            };
        let budget =
            format_budget(allocation, first).map_or_default(|b| format!(" to stay within {b}"));
        return Line::new(format!("{subject} spilled to scratch{budget}"), locate_spill(first));
    }
    let vgprs: u32 = report.get_resources().vgprs.unwrap_or(0);
    let text: String = match (&report.occupancy, report.get_resources().occupancy) {
        (Some(occupancy), _) => occupancy.to_string(),
        (None, Some(waves)) => format!("{vgprs} VGPRs, and {}", counted(waves as usize, "wave")),
        (None, None) => format!("{vgprs} VGPRs, which count towards the kernels that call it"),
    };
    Line::new(text, locate_peak(allocation))
}

pub fn format_lines(report: &Report) -> Vec<Line> {
    let Report { allocation, occupancy, .. } = report;
    let (code, start) = (&allocation.code, Some(JumpTarget::Assembly(0)));
    let what_if = report.baseline.iter().map(|before| {
        let in_loops =
            format_loop_change(before, code).filter(|_| !code.has_same_instructions(before));
        let changes: String =
            code.resources.changes_from(&before.resources).iter().chain(&in_loops).join(", ");
        Line::new(if changes.is_empty() { "changes no figure" } else { &changes }, start.clone())
    });
    let caveats = occupancy.iter().flat_map(|found| &found.caveats).map(ToString::to_string);
    let waves = occupancy.iter().map(ToString::to_string).chain(caveats);
    let peak = allocation.peak.as_ref().map(|peak| format_peak_section(peak, code.resources.vgprs));
    let scratch = allocation.scratch.iter().map(|part| format_scratch(allocation, part));
    let loops = report.loops.iter().map(|cycle| {
        let indent: String = "  ".repeat(cycle.depth.min(8) as usize - 1);
        let text: String = format!("{indent}{}  {}", cycle.label, cycle.counts);
        Line::new(text, Some(JumpTarget::Assembly(cycle.header)))
    });
    let sections: [(&str, Vec<Line>); 9] = [
        ("cost", vec![Line::new(report.get_resources().to_string(), start.clone())]),
        ("what-if", what_if.collect()),
        ("waves", waves.map(|text| Line::new(text, locate_peak(allocation))).collect()),
        ("peak", peak.unwrap_or_default()),
        ("spills", format_spills(allocation)),
        ("scratch", truncate(scratch.collect(), MAX_LIST_ITEMS, "more part")),
        ("loops", truncate(loops.collect(), 3 * MAX_LIST_ITEMS, "more loop")),
        ("causes", report.causes.iter().flat_map(format_causes).collect()),
        ("note", report.caveats.iter().map(|caveat| Line::new(caveat.to_string(), None)).collect()),
    ];
    let sections = sections.map(|(heading, mut lines)| {
        lines.iter_mut().take(1).for_each(|first| first.heading = heading);
        lines
    });
    sections.into_iter().flatten().collect()
}

pub fn format_footer(module: &LoadedModule) -> [String; 2] {
    let (description, level): (String, &str) = (module.describe(), module.get_optimization_level());
    let level: String = format_if(!description.contains(level), &format!(" {level}")).to_owned();
    let method: &str = "Values are named by debug locations, which is an inference.";
    [format!("{}: {description}{level}", module.name), method.to_owned()]
}

/// A line index would not hold in a compile with other debug information.
fn locate_line(pass: &Pass, code: &Snapshot, line: usize) -> JumpTarget {
    JumpTarget::Code(pass.clone(), code.iter_instructions().position(|(index, _)| index == line))
}

fn locate_peak(allocation: &Allocation) -> Option<JumpTarget> {
    allocation.peak.as_ref().map(|peak| locate_line(&peak.pass, &peak.code, peak.line))
}

fn locate_spill(spilled: &Spilled) -> Option<JumpTarget> {
    spilled.saves.first().map(|save| locate_line(&spilled.pass, &spilled.code, save.line))
}

/// `allocated` is the function's final VGPR count.
fn format_peak_section(peak: &VgprPeak, allocated: Option<u32>) -> Vec<Line> {
    let locate =
        |line: Option<usize>| Some(locate_line(&peak.pass, &peak.code, line.unwrap_or(peak.line)));
    let raising_pass =
        peak.raised_by.as_ref().map(|(pass, _)| JumpTarget::Code(pass.clone(), None));
    let mut lines: Vec<Line> = vec![
        Line::new(format_peak(peak), locate(None)),
        Line::new(format_peak_cause(peak), raising_pass.or(locate(None))),
    ];
    if let Some(allocated) = allocated.filter(|&count| count > peak.vgprs + ALLOCATION_OVERHEAD) {
        let reason: &str = "callees, fixed registers and the alignment of tuples take the rest";
        lines.push(Line::new(format!("LLVM uses {allocated}: {reason}"), locate(None)));
    }
    let values: Vec<LiveValue> = group_by_value(peak.live.clone());
    let count: usize =
        if values.len() > MAX_LIST_ITEMS + 1 { MAX_LIST_ITEMS } else { values.len() };
    let (listed, rest) = values.split_at(count);
    for LiveValue { value, size, .. } in listed {
        lines.push(
            Line::new(format_with_source(value), locate(value.definition)).with_count(*size, ""),
        );
    }
    if !rest.is_empty() {
        let size: u32 = rest.iter().map(|value| value.size).sum();
        let text: String = format!("in {}", counted(rest.len(), "more value"));
        lines.push(Line::new(text, locate(None)).with_count(size, ""));
    }
    lines
}

fn format_spills(allocation: &Allocation) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for slots in allocation.spilled.chunk_by(|left, right| left.is_scalar == right.is_scalar) {
        let (first, dwords): (&Spilled, u32) =
            (&slots[0], slots.iter().map(|slot| slot.dwords).sum());
        let transfer: &str = match allocation.has_scratch_spills() {
            _ if first.is_scalar => "SGPRs to lanes of a VGPR",
            true => "VGPRs to scratch",
            false => "VGPRs to AGPRs",
        };
        let budget =
            format_budget(allocation, first).map_or_default(|b| format!("; the budget is {b}"));
        let text: String = format!("{} spills {dwords} {transfer}{budget}", first.pass.id);
        lines.push(Line::new(text, locate_spill(first)));
        let format_slot = |slot: &Spilled| {
            Line::new(format_spill(allocation, slot), locate_spill(slot))
                .with_count(slot.dwords, "")
        };
        let slot_lines: Vec<Line> = slots.iter().map(format_slot).collect();
        lines.extend(truncate(slot_lines, MAX_LIST_ITEMS, "more value"));
        lines.extend(format_relaxed_compile(allocation, first).map(|text| Line::new(text, None)));
    }
    lines
}

fn format_scratch(allocation: &Allocation, part: &Scratch) -> Line {
    let locate = |filter: fn(&AsmLine) -> bool| {
        allocation.code.lines.iter().position(filter).map(JumpTarget::Assembly)
    };
    let first_save: Option<JumpTarget> =
        locate(|line| matches!(line.spill, Some(Spill::Save { .. })));
    let (subject, target): (String, Option<JumpTarget>) = match (part.cause, &part.value) {
        (ScratchCause::Alloca, Some(name)) => {
            (format!("the alloca {name}"), Some(JumpTarget::Value(name.clone())))
        }
        (ScratchCause::Alloca, None) => ("an alloca".to_owned(), None),
        (ScratchCause::Spill, Some(name)) => (format!("spills of {name}"), first_save),
        (ScratchCause::Spill, None) => ("spills".to_owned(), first_save),
        (ScratchCause::Call, _) => ("calls".to_owned(), locate(AsmLine::is_call)),
    };
    let text: String = match part.detail {
        Some(detail) if part.cause != ScratchCause::Call && part.value.is_none() => {
            detail.to_string()
        }
        Some(detail) => format!("{subject}: {detail}"),
        None => subject,
    };
    Line::new(text, target).with_count(part.bytes, " bytes")
}

fn format_causes(CauseGroup { remarks, omitted_count }: &CauseGroup) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for Answer { pass, step, text, details, .. } in remarks.iter().map(Answer::from) {
        lines.push(Line::new(text, step.map(|step| JumpTarget::Step(pass, step))));
        lines.extend(details.into_iter().map(|detail| Line::new(detail.text, None)));
    }
    if *omitted_count > 0 {
        let text: String = format!("… and {omitted_count} more; `why` answers for any of them");
        lines.push(Line::new(text, None));
    }
    lines
}

fn truncate(mut lines: Vec<Line>, max_count: usize, noun: &str) -> Vec<Line> {
    if lines.len() > max_count + 1 {
        let rest: Vec<Line> = lines.split_off(max_count);
        let text: String = format!("… and {}; --json lists them all", counted(rest.len(), noun));
        lines.push(Line::new(text, rest[0].target.clone()));
    }
    lines
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_reason = |missing: &Option<String>, role: PassRole| {
            let unseen = format!("the dump after {role} was not seen, or was not understood");
            missing.clone().unwrap_or(unseen)
        };
        f.write_str(&match self {
            Self::UnknownLimits(error) => format!("what limits the waves is not known: {error}"),
            Self::NoPeak => "there is no peak to show: the allocator's input was not seen, or could not be read".into(),
            Self::NoNames => "values have no names here: those come from debug locations, which could not be added without changing the code".into(),
            Self::IncompleteResources => "the cost is incomplete: LLVM leaves some figures to the linker, or states them in a syntax that is not recognised".into(),
            Self::UnknownScratch(bytes, missing) => {
                let reason: String = format_reason(missing, PassRole::FrameLowering);
                format!("what the {bytes} bytes of scratch hold is not known: {reason}")
            }
            Self::UnknownSpills(missing) => {
                let reason: String = format_reason(missing, PassRole::Allocator);
                format!("which values are spilled is not known: {reason}")
            }
            Self::DynamicStack => "scratch is a lower bound: recursion, an indirect or external call, or an alloca of variable size grows the stack at run time".into(),
            Self::UnknownCauses(error) => format!("the causes are not known: {error}"),
        })
    }
}
