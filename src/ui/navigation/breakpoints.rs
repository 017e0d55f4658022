//! Breakpoints: conditions on a step, and the search for the next step that meets one.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use indexmap::IndexSet;

use crate::code::line::{label, names};
use crate::compile::{Compilation, Error, format_suggestion};
use crate::llvm::Pass;
use crate::timeline::{Timeline, TimelineEntry};
use crate::trace::{Decision, Step, Trace};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breakpoint {
    /// A step about a value, block or register.
    Value(String),
    /// A decision, by its question, its kind or the code of its refusal.
    Named(String),
    Decision,
    Refusal,
    /// An empty `item` matches any.
    Insertion {
        collection: String,
        item: String,
    },
    Edit,
    Fault,
    /// A step that reproduces a known bug of LLVM.
    Warning,
}

/// The breakpoints that are written as one keyword.
const KEYWORDS: [(&str, Breakpoint); 5] = [
    ("decision", Breakpoint::Decision),
    ("refusal", Breakpoint::Refusal),
    ("edit", Breakpoint::Edit),
    ("fault", Breakpoint::Fault),
    ("warning", Breakpoint::Warning),
];

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is no breakpoint; use {forms}", forms = Breakpoint::FORMS)]
pub struct ParseBreakpointError(String);

impl FromStr for Breakpoint {
    type Err = ParseBreakpointError;

    fn from_str(text: &str) -> Result<Self, ParseBreakpointError> {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c))
        };
        let text: &str = text.trim();
        let keyword = KEYWORDS.into_iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        Ok(match (keyword, text.split_once("+=")) {
            (Some((_, breakpoint)), _) => breakpoint,
            _ if names(text).next() == Some(text) => Self::Value(text.to_owned()),
            (_, Some((collection, item))) if is_word(collection) => Self::Insertion {
                collection: collection.trim().to_owned(),
                item: item.trim().to_owned(),
            },
            _ if is_word(text) && !text.contains(' ') => Self::Named(text.to_owned()),
            _ => return Err(ParseBreakpointError(text.to_owned())),
        })
    }
}

impl fmt::Display for Breakpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(name) | Self::Named(name) => f.write_str(name),
            Self::Insertion { collection, item } => write!(f, "{collection}+={item}"),
            _ => {
                let keyword = KEYWORDS.into_iter().find(|(_, breakpoint)| breakpoint == self);
                f.write_str(keyword.map_or("", |(word, _)| word))
            }
        }
    }
}

impl Breakpoint {
    pub const FORMS: &str = "%value, $register, Collection+=item, edit, fault, warning, refusal, \
        decision, heuristic, legality, or the name of a question or refusal";

    pub fn matches_step(&self, trace: &Trace, step: &Step) -> bool {
        let decision: Option<&Decision> = step.decision.as_deref();
        match self {
            Self::Value(name) => {
                step.subjects.iter().any(|subject| *subject.name == **name)
                    || contains_name(&step.text, name)
            }
            Self::Named(name) => decision
                .into_iter()
                .flat_map(list_decision_names)
                .any(|known| known.eq_ignore_ascii_case(name)),
            Self::Decision => decision.is_some(),
            Self::Refusal => decision.is_some_and(|decision| decision.refusal().is_some()),
            Self::Insertion { collection, item } => {
                trace.changes(step).any(|(changed, op, entry)| {
                    op.adds()
                        && changed.name.eq_ignore_ascii_case(collection)
                        && (item.is_empty()
                            || *entry.text == **item
                            || contains_name(&entry.text, item))
                })
            }
            Self::Edit => step.edits_code,
            Self::Fault => step.is_fault,
            Self::Warning => step.warning.is_some(),
        }
    }

    /// Returns a warning if the breakpoint's name does not occur in `function`. That is no error: an
    /// edit, a what-if or another function may introduce it.
    pub fn check_name(
        &self,
        compilation: &Compilation,
        function: &str,
    ) -> Result<Option<String>, Error> {
        let (Self::Value(name) | Self::Named(name) | Self::Insertion { collection: name, .. }) =
            self
        else {
            return Ok(None);
        };
        let is_value: bool = matches!(self, Self::Value(_));
        let normalize = |name: &str| if is_value { name.to_owned() } else { name.to_lowercase() };
        let (expected, mut known) = (normalize(name), IndexSet::new());
        for (index, entry) in compilation.get_timeline(function)?.entries.iter().enumerate() {
            if is_value {
                let input = (index == 0).then_some(&entry.before);
                for code in input.into_iter().chain(entry.changed.then_some(&entry.after)) {
                    for line in code.lines.iter() {
                        known.extend(names(line).map(normalize).chain(label(code.language, line)));
                    }
                }
            }
            if compilation.module.has_stepper(&entry.pass) && !known.contains(&expected) {
                let trace = &compilation.get_trace(function, &entry.pass)?.trace;
                known.extend(self.collect_names(trace).into_iter().map(normalize));
            }
            if known.contains(&expected) {
                return Ok(None);
            }
        }
        let keywords = KEYWORDS.iter().map(|(word, _)| *word);
        let keywords = keywords.filter(|_| matches!(self, Self::Named(_)));
        let nearest: String =
            format_suggestion(&expected, known.iter().map(String::as_str).chain(keywords));
        Ok(Some(format!("no `{name}` in @{function} to break on{nearest}")))
    }

    fn collect_names<'a>(&self, trace: &'a Trace) -> IndexSet<&'a str> {
        let list_step_names = |step: &'a Step| {
            step.subjects.iter().map(|subject| &*subject.name).chain(names(&step.text))
        };
        match self {
            Self::Value(_) => trace.steps.iter().flat_map(list_step_names).collect(),
            Self::Insertion { .. } => {
                trace.collections.iter().map(|collection| collection.name).collect()
            }
            _ => {
                trace.decisions().flat_map(|(_, decision)| list_decision_names(decision)).collect()
            }
        }
    }
}

fn list_decision_names<'a>(decision: &Decision) -> impl Iterator<Item = &'a str> {
    [decision.question.name, decision.question.kind.name()].into_iter().chain(decision.refusal())
}

fn contains_name(text: &str, name: &str) -> bool {
    names(text).any(|mentioned| mentioned == name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forwards,
    Backwards,
}

pub struct BreakpointHit {
    pub pass: Pass,
    pub step: usize,
    pub breakpoint: Breakpoint,
}

/// A search for the next step that matches one of `breakpoints`.
pub struct BreakpointSearch {
    pub breakpoints: Vec<Breakpoint>,
    pub direction: Direction,
}

impl BreakpointSearch {
    /// Returns the nearest hit beyond step `from`, or in the whole trace if `from` is `None`.
    pub fn search_trace(
        &self,
        pass: &Pass,
        trace: &Trace,
        from: Option<usize>,
    ) -> Option<BreakpointHit> {
        let find_hit = |step: usize| {
            let mut breakpoints = self.breakpoints.iter();
            let breakpoint = breakpoints
                .find(|breakpoint| breakpoint.matches_step(trace, &trace.steps[step]))?
                .clone();
            Some(BreakpointHit { pass: pass.clone(), step, breakpoint })
        };
        let end: usize = trace.steps.len();
        match self.direction {
            Direction::Forwards => (from.map_or(0, |from| from + 1)..end).find_map(find_hit),
            Direction::Backwards => (0..from.unwrap_or(end)).rev().find_map(find_hit),
        }
    }

    /// Returns the nearest hit in the passes beyond `from`.
    pub fn search_other_passes(
        &self,
        compilation: &Compilation,
        function: &str,
        from: &Pass,
    ) -> Result<Option<BreakpointHit>, Error> {
        let timeline: Arc<Timeline> = compilation.get_timeline(function)?;
        let mut entries: Vec<&TimelineEntry> = timeline.entries.iter().collect();
        if self.direction == Direction::Backwards {
            entries.reverse();
        }
        let matches_observed_steps: bool = self
            .breakpoints
            .iter()
            .any(|breakpoint| matches!(breakpoint, Breakpoint::Value(_) | Breakpoint::Edit));
        for entry in entries.into_iter().skip_while(|entry| entry.pass.id != from.id).skip(1) {
            if compilation.module.has_stepper(&entry.pass)
                || (entry.changed && matches_observed_steps)
            {
                let traced = compilation.get_trace(function, &entry.pass)?;
                if let Some(hit) = self.search_trace(&entry.pass, &traced.trace, None) {
                    return Ok(Some(hit));
                }
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::Language;
    use crate::trace::{Finding, Kind, LineId, List, Question, Recorder, Subject};

    static FOLD: Question = Question::new("fold", Kind::Legality, "yes", "no");

    fn find_hits(breakpoint: &str) -> Vec<usize> {
        let mut trace = Recorder::new(Language::Mir, [(LineId(0), "a")]);
        let mut worklist = List::new(&mut trace, "Worklist");
        worklist.push(&mut trace, 12, "%12");
        trace.step(&[Subject::new(LineId(0), "%12")], "start");
        worklist.pop(&mut trace);
        trace.decide(&FOLD, &[], "fold %1?", Finding::refuse("CONSTANT_BUS", "$vcc takes it"));
        trace.remove_line(LineId(0));
        trace.decide(&FOLD, &[], "fold %2?", Finding::new(true, "it fits"));
        trace.fault(&[], "broken");
        let trace = trace.finish();
        let parsed: Breakpoint = breakpoint.parse().unwrap();
        assert_eq!(parsed.to_string(), breakpoint);
        (0..4).filter(|&step| parsed.matches_step(&trace, &trace.steps[step])).collect()
    }

    #[test]
    fn each_form_matches_its_own_steps() {
        for (breakpoint, steps) in [
            ("%12", &[0][..]),
            ("%1", &[1]),
            ("$vcc", &[1]),
            ("fold", &[1, 2]),
            ("legality", &[1, 2]),
            ("decision", &[1, 2]),
            ("constant_bus", &[1]),
            ("refusal", &[1]),
            ("Worklist+=%12", &[0]),
            ("Worklist+=%1", &[]),
            ("worklist+=", &[0]),
            ("edit", &[2]),
            ("fault", &[3]),
        ] {
            assert_eq!(find_hits(breakpoint), steps, "{breakpoint}");
        }
    }

    #[test]
    fn invalid_syntax_is_rejected() {
        for text in ["", "%", "%a %b", "+=%a", "two words"] {
            assert!(text.parse::<Breakpoint>().is_err(), "{text}");
        }
    }
}
