//! The sentences around a stepper's remark.

use std::cell::Cell;

use itertools::Itertools;

use super::result::{ExplainedRemark, SelectionCheck, SourceSubject, SuggestionResult};
use crate::code::{line, rename_values};
use crate::compile::{PassTrace, Verdict};
use crate::query::explanation::{Answer, Event};
use crate::query::phrases::{format_if, format_source_line};
use crate::trace::{Adjustment, Conclusion, Lever, Outcome};

/// The number of links that are shown at each end of a chain. `because` has all of them.
const CHAIN_END_LENGTH: usize = 6;
const MAX_SOURCES: usize = 4;

/// Puts a stepper's text into the input file's numbering.
type Rename<'a> = &'a dyn Fn(&str) -> String;

impl From<&ExplainedRemark> for Answer {
    fn from(explained: &ExplainedRemark) -> Self {
        let has_prime: Cell<bool> = Cell::new(false);
        let rename_value = |name: &str| match explained.file_names.get(name) {
            Some(file_name) => file_name.clone(),
            None if line::is_numbered(name) => (format!("{name}′"), has_prime.set(true)).0,
            None => name.to_owned(),
        };
        let rename = |text: &str| rename_values(text, rename_value);
        let (PassTrace { pass, trace, verdict, .. }, remark) =
            (&*explained.traced, explained.get_remark());
        let mut answer: Self = Self::new(pass, remark.topic, &remark.result, rename(&remark.text));
        answer.step = Some(remark.step.min(trace.steps.len() - 1));
        if !explained.is_contradicted() {
            (answer.code, answer.because) = (remark.code, format_causes(explained, &rename));
        }
        if explained.is_brief {
            // A brief answer does not show `because`.
            has_prime.set(false);
            rename(&remark.text);
        }
        answer.add_details(format_sources(explained, &rename));
        if !explained.is_brief {
            answer.details.extend(format_chain(explained, &rename));
            answer.add_details(format_suggestions(explained, &rename));
        }
        match explained.selection {
            SelectionCheck::NotFound if !explained.is_brief => answer.add_details(["this goes by the tests of selection: no machine instruction was seen with its address".to_owned()]),
            SelectionCheck::Differs(actual) => {
                answer.add_details([format!("by the tests alone: {}", rename(&remark.text))]);
                let actual: &str = if actual == Outcome::ScalarLoad { "scalar" } else { "vector" };
                actual.clone_into(&mut answer.result);
                answer.text = format!("{} is a {actual} load in the machine code, for a reason beyond the tests that gfxstep knows", rename(&remark.subject.name));
            }
            _ => {}
        }
        let (numbering_pass, count) = (&explained.numbering_pass.id, explained.other_load_count);
        answer.add_details(has_prime.get().then(|| {
            format!("′ marks what is not the file's, numbered as in the input of {numbering_pass}")
        }));
        answer.add_details((count > 0 && !explained.is_brief).then(|| {
            format!("this line may instead be one of {count} more loads through the same pointer")
        }));
        let warning: String =
            format!("the stepper of {} differs from LLVM here, so this may be wrong: ", pass.name);
        let warning: &str = format_if(matches!(verdict, Verdict::Differs(_)), &warning);
        let subject: &str = format_if(explained.is_about_replacement, "in its place, ");
        Self { text: format!("{warning}{subject}{}", answer.text), ..answer }
    }
}

fn format_causes(explained: &ExplainedRemark, rename: Rename) -> Vec<String> {
    let names = explained.iter_chain().flat_map(|link| &link.because).map(|cause| &*cause.name);
    if explained.awaited_code.is_empty() {
        return names.dedup().map(rename).collect();
    }
    let causes = names.map(rename).zip(&explained.awaited_code).map(|(name, code)| match code {
        Some(code) => format!("{code} ; the {name}"),
        None => name,
    });
    causes.collect()
}

/// "in the source: %9 at spmv.cl:8, the store at spmv.cl:5".
fn format_sources(explained: &ExplainedRemark, rename: Rename) -> Option<String> {
    let sources = explained.sources.iter().dedup().take(MAX_SOURCES).map(|(subject, line)| {
        let subject: String = match subject {
            SourceSubject::Value(name) => rename(name),
            SourceSubject::Instruction(opcode) => format!("the {opcode}"),
            SourceSubject::Access(label) => format!("the {}", rename(label)),
        };
        format!("{subject} at {}", format_source_line(line))
    });
    (!explained.sources.is_empty()).then(|| format!("in the source: {}", sources.format(", ")))
}

fn format_chain(explained: &ExplainedRemark, rename: Rename) -> Vec<Event> {
    let format_link =
        |step: usize, text| Event::new(&explained.traced.pass, Some(step), rename(text));
    let links: Vec<&Conclusion> = explained.iter_chain().skip(1).collect();
    let omitted: usize = links.len().saturating_sub(2 * CHAIN_END_LENGTH);
    let details = explained.get_remark().details.iter();
    let mut events: Vec<Event> = details.map(|(step, text)| format_link(*step, text)).collect();
    for (index, link) in links.iter().enumerate() {
        if omitted < 2 || !(CHAIN_END_LENGTH..CHAIN_END_LENGTH + omitted).contains(&index) {
            events.push(format_link(link.step, &link.brief));
        } else if index == CHAIN_END_LENGTH {
            let text: String = format!("… {omitted} more links …");
            events.push(Event::new(&explained.traced.pass, None, text));
        }
    }
    events
}

/// Lists the effective suggestions. For an alloca that stays in scratch with all, lists the others.
fn format_suggestions(explained: &ExplainedRemark, rename: Rename) -> Vec<String> {
    let [mut effective, mut ineffective, mut unconfirmed]: [Vec<String>; 3] = Default::default();
    for (change, result) in &explained.suggestions {
        let change: String = format_change(change, rename);
        match result {
            SuggestionResult::Unconfirmed => unconfirmed.push(change),
            SuggestionResult::NoEffect => ineffective.push(change),
            SuggestionResult::Effective(brief, usage) => {
                let usage =
                    usage.as_ref().map_or_default(|[old, new]| new.changes_from(old).join(", "));
                let colon: &str = format_if(!usage.is_empty(), ": ");
                effective
                    .push(format!("compiled with {change}, it {}{colon}{usage}", rename(brief)));
            }
        }
    }
    if !effective.is_empty() || explained.get_remark().outcome != Outcome::Scratch {
        return effective;
    } else if explained.suggestions.is_empty() {
        return vec!["gfxstep has no attribute, option or edit to try against this".to_owned()];
    }
    let groups: [(&str, Vec<String>); 2] = [
        ("it stays there when compiled with each of", ineffective),
        ("tried, with no result that LLVM confirms", unconfirmed),
    ];
    let groups = groups.into_iter().filter(|(_, changes)| !changes.is_empty());
    groups.map(|(result, changes)| format!("{result}: {}", changes.join("; "))).collect()
}

fn format_change(change: &Lever, rename: Rename) -> String {
    // On a command line, everything after `--` goes to LLVM.
    let parts = change.iter().sorted_by_key(|part| matches!(part, Adjustment::Option(_)));
    let mut parts = parts.map(|part| match part {
        Adjustment::Attribute { name, value } => format!("--attr {name}={value}"),
        Adjustment::Option(option) => format!("-- {option}"),
        Adjustment::Edit { text, .. } => format!("`{}`", rename(text)),
    });
    parts.join(" and ")
}
