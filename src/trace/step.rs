//! A finished trace, and the state that it shows at any step. Steps are indexed from 0.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Collection, Conclusion, Decision, Entry, Kind, LineId, LineVersion, Op};
use crate::code::Language;
use crate::code::line::code;

/// The steps through which a line or an item exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepRange {
    /// One more than the step that made it; 0 for the pass's input.
    start: u32,
    /// One more than the step that removed it.
    end: u32,
}

/// How something on screen relates to the current step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Kept,
    Added,
    Removed,
}

impl StepRange {
    pub(super) const INITIAL: Self = Self { start: 0, end: u32::MAX };

    pub(super) fn from_step(step: usize) -> Self {
        Self { start: step as u32 + 1, end: u32::MAX }
    }

    pub(super) fn end_at(&mut self, step: usize) {
        self.end = step as u32 + 1;
    }

    pub(super) fn spanning(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// As it would be had the run ended after `steps`.
    pub(super) fn within(self, steps: usize) -> Self {
        let or_never = |time: u32| if time as usize > steps { u32::MAX } else { time };
        Self { start: or_never(self.start), end: or_never(self.end) }
    }

    pub(super) fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// Whether it was in the pass's input.
    pub fn is_initial(self) -> bool {
        self.start == 0
    }

    /// The step that made it, unless it was in the input.
    pub fn made_at(self) -> Option<usize> {
        (self.start as usize).checked_sub(1)
    }

    /// The step that removed it, unless it is in the output.
    pub fn removed_at(self) -> Option<usize> {
        (!self.is_final()).then(|| self.end as usize - 1)
    }

    /// Whether it is in the pass's output.
    pub fn is_final(self) -> bool {
        self.end == u32::MAX
    }

    /// How it shows once `step` is done, if at all.
    pub fn mark_at(self, step: usize) -> Option<Mark> {
        let now = step as u32 + 1;
        if now < self.start || now > self.end {
            None
        } else if now == self.end {
            Some(Mark::Removed)
        } else if now == self.start {
            Some(Mark::Added)
        } else {
            Some(Mark::Kept)
        }
    }
}

/// A piece of code that a step is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub line: LineId,
    /// As the code spells it (`%acc`, `%12`), or the opcode of an instruction with no result.
    pub name: Arc<str>,
}

impl Subject {
    pub fn new(line: LineId, name: impl Into<Arc<str>>) -> Self {
        Self { line, name: name.into() }
    }
}

/// One change to a collection; [`Trace::changes`] spells it out.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub(super) collection: u16,
    pub(super) op: Op,
    pub(super) entry: u32,
}

#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "any of them may hold with any other")]
pub struct Step {
    pub depth: u8,
    pub text: String,
    /// The main subject comes first.
    pub subjects: Box<[Subject]>,
    pub(super) changes: Vec<Change>,
    pub edits_code: bool,
    /// The line that it removes and the line that it adds are one, though their ids differ.
    pub moves_a_line: bool,
    pub decision: Option<Box<Decision>>,
    /// Named numbers that the step weighs against each other.
    pub figures: Box<[(&'static str, u32)]>,
    /// Set where LLVM is known to produce wrong code, and the stepper follows it.
    pub warning: Option<Box<str>>,
    /// Read off LLVM's output, not computed.
    pub observed: bool,
    pub is_fault: bool,
}

/// "1 use" or "2 uses", for a step's text.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[derive(Clone, Debug)]
pub struct Trace {
    pub language: Language,
    /// Never empty.
    pub steps: Vec<Step>,
    /// Every version of every line, top to bottom.
    pub lines: Vec<LineVersion>,
    pub collections: Vec<Collection>,
    pub conclusions: Vec<Conclusion>,
    /// Recording was cancelled, or stopped at [`super::MAX_STEPS`].
    pub is_cut_short: bool,
    /// How many steps followed those that the recorder was to keep.
    pub unkept_steps: usize,
}

impl Trace {
    /// The code once `step` is done, with the lines that it removed still in place.
    pub fn code_at(&self, step: usize) -> impl Iterator<Item = (&LineVersion, Mark)> {
        self.lines.iter().filter_map(move |line| Some((line, line.life.mark_at(step)?)))
    }

    pub fn changes<'a>(
        &'a self,
        step: &'a Step,
    ) -> impl Iterator<Item = (&'a Collection, Op, &'a Entry)> {
        step.changes.iter().map(|change| {
            let collection = &self.collections[usize::from(change.collection)];
            (collection, change.op, &collection.entries[change.entry as usize])
        })
    }

    /// The memory that it holds, near enough for a cache to go by.
    pub fn bytes(&self) -> usize {
        let of_decision = |decision: &Decision| {
            size_of::<Decision>() + decision.id.as_str().len() + decision.finding.reason.len()
        };
        let steps = self.steps.iter().map(|step| {
            size_of::<Step>()
                + step.text.capacity()
                + step.subjects.iter().map(|it| size_of::<Subject>() + it.name.len()).sum::<usize>()
                + step.changes.capacity() * size_of::<Change>()
                + step.decision.as_deref().map_or(0, of_decision)
        });
        let lines = self.lines.iter().map(|line| size_of::<LineVersion>() + line.text.len());
        let entries = self.collections.iter().flat_map(|collection| &collection.entries);
        let entries = entries.map(|entry| size_of::<Entry>() + entry.text.len());
        steps
            .chain(lines)
            .chain(entries)
            .chain(self.conclusions.iter().map(Conclusion::bytes))
            .sum()
    }

    pub fn fault(&self) -> Option<&Step> {
        self.steps.iter().rfind(|step| step.is_fault)
    }

    pub fn decisions(&self) -> impl Iterator<Item = (usize, &Decision)> {
        let steps = self.steps.iter().enumerate();
        steps.filter_map(|(index, step)| Some((index, step.decision.as_deref()?)))
    }

    /// Returns the question of the decision at index `step`, without its outcome and reason.
    pub fn get_prompt(&self, step: usize) -> &str {
        let Step { text, decision, .. } = &self.steps[step];
        &text[..decision.as_ref().map_or(0, |decision| decision.prompt_length)]
    }

    /// Whether the user forced something that may break the program.
    pub fn flips_a_legality_check(&self) -> bool {
        self.decisions()
            .any(|(_, decision)| decision.flipped && decision.question.kind == Kind::Legality)
    }

    /// The first step after `from` that `wanted` accepts.
    pub fn next_where(&self, from: usize, wanted: impl Fn(&Step) -> bool) -> Option<usize> {
        (from + 1..self.steps.len()).find(|&index| wanted(&self.steps[index]))
    }

    /// The last step before `from` that `wanted` accepts.
    pub fn previous_where(&self, from: usize, wanted: impl Fn(&Step) -> bool) -> Option<usize> {
        self.steps[..from].iter().rposition(wanted)
    }

    /// The next step that is not part of `from`, or else the last step.
    pub fn step_over(&self, from: usize) -> usize {
        let depth = self.steps[from].depth;
        self.next_where(from, |step| step.depth <= depth).unwrap_or(self.steps.len() - 1)
    }

    /// The first step after the one that `from` is part of, or else the last step.
    pub fn step_out(&self, from: usize) -> usize {
        let depth = self.steps[from].depth;
        self.next_where(from, |step| step.depth < depth).unwrap_or(self.steps.len() - 1)
    }

    /// Goes on with the edits of `rewrite`, which starts from the same lines but may have them
    /// renumbered already. This trace must have made no edit.
    pub fn append_rewrite(&mut self, mut rewrite: Self) {
        let start = self.steps.len();
        let shifted = |step: u32| if step == 0 { 0 } else { step.saturating_add(start as u32) };
        let own: FxHashMap<_, _> = self.lines.drain(..).map(|line| (line.id, line)).collect();
        for mut line in rewrite.lines {
            line.life = StepRange { start: shifted(line.life.start), end: shifted(line.life.end) };
            let old = own.get(&line.id).filter(|old| code(&old.text) != code(&line.text));
            if let Some(mut old) = old.cloned() {
                old.life.end_at(start);
                line.life.start = old.life.end;
                rewrite.steps[0].edits_code = true;
                self.lines.push(old);
            }
            self.lines.push(line);
        }
        self.steps.append(&mut rewrite.steps);
    }

    /// Ends the trace with something that was seen rather than computed.
    pub fn append_observation(&mut self, text: String) {
        self.steps.push(Step { text, observed: true, ..Step::default() });
    }
}
