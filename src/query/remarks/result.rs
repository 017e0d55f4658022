//! A stepper's remark, with the facts that the query adds to it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::code::asm::{Resources, SourceLine};
use crate::code::ir::Opcode;
use crate::compile::PassTrace;
use crate::llvm::Pass;
use crate::trace::{Adjustment, Conclusion, Lever, Outcome};

pub struct ExplainedRemark {
    pub traced: Arc<PassTrace>,
    index: usize,
    /// Only the sentence and the source lines are shown.
    pub is_brief: bool,
    /// The remark is about the value that replaced the requested one.
    pub is_about_replacement: bool,
    pub selection: SelectionCheck,
    pub suggestions: Vec<(Lever, SuggestionResult)>,
    pub sources: Vec<(SourceSubject, SourceLine)>,
    /// For a wait: the assembly instruction of each of the remark's causes, where it is known.
    pub awaited_code: Vec<Option<String>>,
    /// The number of other loads that the requested assembly line may stand for.
    pub other_load_count: usize,
    /// The input file's names for the numbered values in the input of `numbering_pass`.
    pub file_names: FxHashMap<String, String>,
    pub numbering_pass: Pass,
}

/// How a remark on a load compares with the machine code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SelectionCheck {
    Agrees,
    NotFound,
    Differs(Outcome),
}

pub enum SuggestionResult {
    /// The stepper's new outcome does not match LLVM, or the compile fails.
    Unconfirmed,
    /// The outcome is the original one, or that of an earlier suggestion.
    NoEffect,
    /// With the new remark's brief, and the resource usage before and after.
    Effective(String, Option<[Resources; 2]>),
}

#[derive(PartialEq)]
pub enum SourceSubject {
    Value(Arc<str>),
    /// An IR instruction without a result.
    Instruction(Opcode),
    /// A memory instruction, by the stepper's label.
    Access(Arc<str>),
}

impl ExplainedRemark {
    pub fn new(traced: &Arc<PassTrace>, index: usize, is_brief: bool) -> Self {
        Self {
            traced: Arc::clone(traced),
            index,
            is_brief,
            is_about_replacement: false,
            selection: SelectionCheck::Agrees,
            suggestions: Vec::new(),
            sources: Vec::new(),
            awaited_code: Vec::new(),
            other_load_count: 0,
            file_names: FxHashMap::default(),
            numbering_pass: traced.pass.clone(),
        }
    }

    pub fn get_remark(&self) -> &Conclusion {
        &self.traced.trace.conclusions[self.index]
    }

    pub fn is_contradicted(&self) -> bool {
        matches!(self.selection, SelectionCheck::Differs(_))
    }

    /// Yields the remark, and then each remark that the previous one depends on.
    pub fn iter_chain(&self) -> impl Iterator<Item = &Conclusion> {
        let all: &[Conclusion] = &self.traced.trace.conclusions;
        std::iter::successors(Some(self.get_remark()), |remark| all.get(remark.rests_on?))
    }

    /// Yields each text from a stepper that is shown, and so may contain numbered values.
    pub(super) fn iter_stepper_texts(&self) -> impl Iterator<Item = &str> {
        let remark: &Conclusion = self.get_remark();
        let subjects =
            self.iter_chain().flat_map(|link| link.because.iter().chain([&link.subject]));
        let details = remark.details.iter().map(|(_, text)| text);
        let briefs = self.iter_chain().skip(1).map(|link| &link.brief);
        let suggested = self.suggestions.iter().flat_map(|(change, result)| {
            let edits = change.iter().filter_map(|part| match part {
                Adjustment::Edit { text, .. } => Some(text),
                _ => None,
            });
            edits.chain(if let SuggestionResult::Effective(brief, _) = result {
                Some(brief)
            } else {
                None
            })
        });
        let details = details.chain(briefs).chain(suggested).filter(|_| !self.is_brief);
        details.chain([&remark.text]).map(String::as_str).chain(subjects.map(|cause| &*cause.name))
    }
}
