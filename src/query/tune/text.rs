//! The sentences of `tune`.

use std::fmt;

use itertools::Itertools;

use super::result::{Caveat, ChangeKind, Requirement, Row, Tuning, Usage};
use crate::query::fix::text::{format_for_llc, format_for_source};
use crate::query::phrases::{format_flip, format_if};

const MAX_LISTED_FLIPS: usize = 4;
pub const NO_FIX: &str = "no option or attribute that was tried does better";
pub const PATCHES_HEADING: &str = "only with a changed LLVM:";
pub const FAILURES_HEADING: &str = "LLVM fails on:";

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", format_label(self), format_effect(self))
    }
}

pub fn format_label(row: &Row) -> String {
    let mut labels = row.trial.changes.iter().map(|change| match &change.kind {
        ChangeKind::Setting(setting) => setting.clone(),
        ChangeKind::Rule(name, value) => format!("rule {name}={value}"),
        ChangeKind::FlipAll { pass, question, outcome } => {
            format!("flip each `{question}` of {pass} that says \"{outcome}\"")
        }
        ChangeKind::Flip { pass, step, prompt, old, new } => {
            format!("flip step {} of {pass} ({prompt} {new}, not {old})", step + 1)
        }
    });
    if row.trial.changes.is_empty() { "baseline".to_owned() } else { labels.join(" + ") }
}

pub fn format_effect(row @ Row { trial, .. }: &Row) -> String {
    let effect: String = match &trial.outcome {
        Ok(Usage { resources, innermost_instructions: count }) if trial.changes.is_empty() => {
            let in_loops: String = format!(", in innermost loops {count}");
            format!("{resources}{}", format_if(*count > 0, &in_loops))
        }
        Ok(usage) => format_change(row, usage),
        Err(message) => {
            let mut lines = message.lines();
            let ends: String = lines.next().into_iter().chain(lines.next_back()).join(" ");
            format!("crashes or fails: {}", ends.trim_end())
        }
    };
    let llc: String = trial.llc_usage.as_ref().map_or_default(|usage| {
        format!("; that is through clang, and llc alone gives {}", usage.resources)
    });
    let condition: &str = format_if(
        trial.changes.iter().any(|change| change.requirement == Requirement::SmallerWorkgroup),
        "; only if the kernel is never launched with a larger workgroup",
    );
    format!("{effect}{llc}{condition}")
}

fn format_change(Row { baseline, max_waves, .. }: &Row, usage: &Usage) -> String {
    let mut changes: Vec<String> = usage.resources.changes_from(&baseline.resources);
    let (old, new): (u32, u32) = (baseline.innermost_instructions, usage.innermost_instructions);
    changes.extend((old != new).then(|| format!("in innermost loops {old} → {new}")));
    let saves_registers: bool = usage.count_vector_registers() < baseline.count_vector_registers();
    let waves = usage.resources.occupancy.zip(baseline.resources.occupancy);
    let remark: &str = match waves.filter(|(new, old)| saves_registers && new <= old) {
        Some((new, _)) if Some(new) == *max_waves => {
            "; the saving buys no wave, as the GPU has no more"
        }
        Some(_) => "; the saving buys no wave",
        None => "",
    };
    changes.join(", ") + remark
}

/// Says how to apply `row`: in the source, and with llc or else with gfxstep.
pub fn format_instructions(Row { trial, what_if, fix, .. }: &Row) -> Vec<String> {
    let source: Vec<String> =
        if trial.outcome.is_ok() { format_for_source(fix) } else { Vec::new() };
    if !fix.needs_changed_llvm() {
        return [source, format_for_llc(fix)].concat();
    }
    let rules = what_if.rules.iter().map(|(name, value)| format!("--rule {name}={value}"));
    let flips = what_if.flips.iter().take(MAX_LISTED_FLIPS).map(format_flip);
    let omitted_count: usize = what_if.flips.len().saturating_sub(MAX_LISTED_FLIPS);
    let more =
        (omitted_count > 0).then(|| format!("and {omitted_count} more flips, which --json lists"));
    [source, vec![rules.chain(flips).chain(more).join(" ")]].concat()
}

pub fn format_footer(Tuning { compile_count: count, budget, .. }: &Tuning) -> String {
    format!("{count} of {budget} compiles used; nothing was run, so nothing is known of speed")
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::UntriedSettings(count) => {
                format!("the budget left {count} of the options and attributes untried")
            }
            Self::UntriedPatches { count, total } => {
                format!("the budget left {count} of {total} rules and flips untried")
            }
            Self::NoBudgetForPatches => "the budget left the rules and flips untried".into(),
            Self::MeasuredWithClang => {
                "the remedies' figures are from compiling the source again with each of them".into()
            }
        })
    }
}
