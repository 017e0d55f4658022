//! The sentences of `trace`.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::compile::PassTrace;
use crate::query::phrases::{format_flip, format_if};
use crate::trace::{Decision, Op, Step, Trace};

pub const DIVERGENCE_MARK: &str = "  ← LLVM decides otherwise";

pub fn format_heading(function: &str, PassTrace { pass, trace, .. }: &PassTrace) -> String {
    let prefix: &str = format_if(trace.is_cut_short, "the first ");
    format!("@{function}: {}, {prefix}{} steps", pass.id, trace.steps.len())
}

/// "legality, CONSTANT_BUS; --flip ID".
pub fn format_decision(decision: &Decision) -> String {
    let refusal: String = decision.refusal().map_or_default(|code| format!(", {code}"));
    format!("{}{refusal}; {}", decision.question.kind.name(), format_flip(&decision.id))
}

/// "Worklist -%a +%b; Visited +%a". The clearing of a collection is omitted.
pub fn format_changes(trace: &Trace, step: &Step) -> Option<String> {
    let mut groups: IndexMap<&str, Vec<String>> = IndexMap::new();
    for (collection, op, entry) in trace.changes(step).filter(|(_, op, _)| *op != Op::Remove) {
        let sign: char = if op.adds() { '+' } else { '-' };
        groups.entry(collection.name).or_default().push(format!("{sign}{}", entry.text));
    }
    let mut parts = groups.iter().map(|(name, items)| format!("{name} {}", items.join(" ")));
    (!groups.is_empty()).then(|| parts.join("; "))
}
