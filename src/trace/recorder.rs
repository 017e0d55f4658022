//! The writing side of a trace.
//!
//! Do, then say: a change to the code or to a collection belongs to the next step recorded. After
//! [`Recorder::decide`], whose consequences come later, [`Recorder::amend`] gives them to it instead.

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::collections::{CollectionId, EntryId};
use super::decision::{Fingerprint, scope};
use super::listing::Listing;
use super::{
    Change, Collection, Conclusion, Decision, DecisionId, Entry, Finding, GraphRole, LineId, Op,
    Question, Shape, Step, StepRange, Subject, Trace,
};
use crate::cancel::CancellationToken;
use crate::code::line::{code, is_numbered};
use crate::code::{IgnoreFlags, Language, normalize_line};

/// The longest trace of one pass on one function.
pub const MAX_STEPS: usize = 2_000_000;
/// What is kept of a run until it is known to end within that limit.
pub const FIRST_STEPS: usize = 100_000;

/// Proof that the trace has been ended with an explanation; return it with `?`.
#[derive(Debug)]
pub struct Fault(());

/// A change that waits to learn which step it belongs to.
enum Pending {
    Place { id: LineId, after: Option<LineId>, text: Arc<str> },
    Rewrite { id: LineId, text: Arc<str> },
    Remove(LineId),
    Collection(Change),
}

pub struct Recorder {
    language: Language,
    listing: Listing,
    steps: Vec<Step>,
    /// How many steps it keeps. The rest are only counted, which takes little time and no memory.
    kept: usize,
    taken: usize,
    collections: Vec<Collection>,
    conclusions: Vec<Conclusion>,
    /// For each collection, the entries added since it was last emptied that it still holds.
    held: Vec<FxHashSet<u32>>,
    pending: Vec<Pending>,
    depth: u8,
    root: Option<Subject>,
    scope: String,
    flips: FxHashSet<String>,
    fingerprints: FxHashMap<LineId, LinePrint>,
    occurrences: FxHashMap<u32, u32>,
    cancel: CancellationToken,
}

/// How an input line is recognised after the file has been edited.
#[derive(Clone, Copy)]
struct LinePrint {
    shape: u32,
    /// Tells it from the lines of the same shape, where no name does.
    rank: u32,
    peers: u32,
}

impl Recorder {
    /// `lines` is the pass's input, top to bottom.
    pub fn new<T: Into<Arc<str>>>(
        language: Language,
        lines: impl IntoIterator<Item = (LineId, T)>,
    ) -> Self {
        Self {
            language,
            listing: Listing::new(lines.into_iter().map(|(id, text)| (id, text.into()))),
            steps: Vec::new(),
            kept: MAX_STEPS,
            taken: 0,
            collections: Vec::new(),
            conclusions: Vec::new(),
            held: Vec::new(),
            pending: Vec::new(),
            depth: 0,
            root: None,
            scope: String::new(),
            flips: FxHashSet::default(),
            fingerprints: FxHashMap::default(),
            occurrences: FxHashMap::default(),
            cancel: CancellationToken::default(),
        }
    }

    /// Prepares to record decisions, and to flip those that `flips` names.
    pub fn deciding(mut self, function: &str, pass_run: &str, flips: &[DecisionId]) -> Self {
        self.scope = scope(function, pass_run);
        self.flips = flips.iter().map(DecisionId::identity).collect();
        let mut counts: FxHashMap<u32, u32> = FxHashMap::default();
        for line in self.listing.versions() {
            let shape = shape_of(&line.text);
            let count = counts.entry(shape).or_default();
            self.fingerprints.insert(line.id, LinePrint { shape, rank: *count, peers: 0 });
            *count += 1;
        }
        for print in self.fingerprints.values_mut() {
            print.peers = counts[&print.shape];
        }
        self
    }

    pub fn keeping(self, steps: usize) -> Self {
        Self { kept: steps, ..self }
    }

    pub fn stopped_by(self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// Inserts a line below `after` (`None`: at the top), or moves it there.
    pub fn place_line(&mut self, id: LineId, after: Option<LineId>, text: impl Into<Arc<str>>) {
        self.pending.push(Pending::Place { id, after, text: text.into() });
    }

    /// Gives a line new text. The same text again is no edit.
    pub fn rewrite_line(&mut self, id: LineId, text: impl Into<Arc<str>>) {
        self.pending.push(Pending::Rewrite { id, text: text.into() });
    }

    pub fn remove_line(&mut self, id: LineId) {
        self.pending.push(Pending::Remove(id));
    }

    /// The steps from here to [`Self::leave`] are parts of the last one.
    pub fn enter(&mut self) {
        self.depth = self.depth.saturating_add(1);
    }

    pub fn leave(&mut self) {
        self.depth = self.depth.saturating_sub(1);
    }

    /// Names the piece of work (a root, a region, a definition) in the ids of the decisions to come.
    pub fn set_root(&mut self, root: Option<Subject>) {
        self.root = root;
    }

    /// Lets a picture of the CFG show the collection called `name`, whose labels are block names.
    pub fn set_role(&mut self, name: &str, role: GraphRole) {
        if let Some(collection) =
            self.collections.iter_mut().find(|collection| collection.name == name)
        {
            collection.role = Some(role);
        }
    }

    pub fn step(&mut self, subjects: &[Subject], text: impl Into<String>) {
        if !self.only_counts() {
            let (depth, text, subjects) = (self.depth, text.into(), subjects.into());
            self.steps.push(Step { depth, text, subjects, ..Step::default() });
        }
        self.taken += 1;
        self.amend();
    }

    /// Records a decision as a step that reads "`asked` outcome: reason", and returns the way to go,
    /// which is the other way if the user flipped it.
    pub fn decide(
        &mut self,
        question: &'static Question,
        subjects: &[Subject],
        asked: &str,
        finding: Finding,
    ) -> bool {
        if self.only_counts() && self.flips.is_empty() {
            self.step(subjects, String::new());
            return finding.holds;
        }
        let id = self.decision_id(question, subjects);
        let flipped = !self.flips.is_empty() && self.flips.contains(&id.identity());
        let decision = Decision { id, question, finding, flipped, prompt_length: asked.len() };
        let (outcome, reason) = (decision.outcome(), &decision.finding.reason);
        let text = match (flipped, question.kind) {
            (false, _) => format!("{asked} {outcome}: {reason}"),
            (true, super::Kind::Heuristic) => {
                format!("{asked} {outcome} (flipped), although {reason}")
            }
            (true, super::Kind::Legality) => {
                format!("{asked} {outcome} (flipped, possibly wrong code), although {reason}")
            }
        };
        self.step(subjects, text);
        let taken = decision.taken();
        self.annotate(|step| step.decision = Some(Box::new(decision)));
        taken
    }

    /// Ends the run at a broken invariant.
    pub fn fault(&mut self, subjects: &[Subject], text: impl Into<String>) -> Fault {
        self.depth = 0;
        self.step(subjects, text);
        self.annotate(|step| step.is_fault = true);
        Fault(())
    }

    /// Ends a run that is cancelled or has reached [`MAX_STEPS`]. Call it once for each piece of
    /// work, and in any loop that a flip could make endless.
    pub fn may_go_on(&self) -> Result<(), Fault> {
        if self.taken < MAX_STEPS && !self.cancel.is_cancelled() { Ok(()) } else { Err(Fault(())) }
    }

    pub fn show_figures(&mut self, figures: &[(&'static str, u32)]) {
        self.annotate(|step| step.figures = figures.into());
    }

    /// Says on the last step that LLVM is known to be wrong there.
    pub fn warn(&mut self, warning: &str) {
        self.warn_at(self.last_step(), warning);
    }

    /// The index of the last step, for [`Self::warn_at`].
    pub fn last_step(&self) -> usize {
        self.taken.saturating_sub(1)
    }

    /// Warns on an earlier step, whose harm has only now become certain.
    pub fn warn_at(&mut self, step: usize, warning: &str) {
        if let Some(step) = self.steps.get_mut(step) {
            step.warning = Some(warning.into());
        }
    }

    /// Returns its place, for another to rest on.
    pub fn conclude(&mut self, conclusion: Conclusion) -> usize {
        self.conclusions.push(conclusion);
        self.conclusions.len() - 1
    }

    /// Says that the last step rests on LLVM's output.
    pub fn mark_observed(&mut self) {
        self.annotate(|step| step.observed = true);
    }

    /// Gives the changes made since the last step to that step.
    pub fn amend(&mut self) {
        let Some(index) = self.taken.checked_sub(1) else { return };
        let mut unkept = Step::default();
        let step = self.steps.get_mut(index).unwrap_or(&mut unkept);
        for pending in self.pending.drain(..) {
            match pending {
                Pending::Collection(change) => {
                    let entries = &mut self.collections[usize::from(change.collection)].entries;
                    let life = &mut entries[change.entry as usize].life;
                    if change.op.adds() {
                        *life = StepRange::from_step(index);
                    } else {
                        life.end_at(index);
                    }
                    step.changes.push(change);
                    continue;
                }
                Pending::Rewrite { id, text }
                    if self.listing.text(id).is_none_or(|old| *old == *text) =>
                {
                    continue;
                }
                Pending::Remove(id) if self.listing.text(id).is_none() => continue,
                Pending::Rewrite { id, text } => self.listing.place(id, Some(id), text, index),
                Pending::Place { id, after, text } => self.listing.place(id, after, text, index),
                Pending::Remove(id) => self.listing.remove(id, index),
            }
            step.edits_code = true;
        }
    }

    pub fn finish(mut self) -> Trace {
        if self.steps.is_empty() {
            self.step(&[], "there is nothing for this pass to do");
        }
        self.amend();
        self.collections.iter_mut().for_each(Collection::index);
        self.conclusions.retain(|_| self.taken == self.steps.len());
        Trace {
            language: self.language,
            is_cut_short: self.may_go_on().is_err(),
            unkept_steps: self.taken - self.steps.len(),
            lines: self.listing.into_layout(self.steps.len()),
            steps: self.steps,
            collections: self.collections,
            conclusions: self.conclusions,
        }
    }

    fn only_counts(&self) -> bool {
        self.taken >= self.kept
    }

    fn annotate(&mut self, annotate: impl FnOnce(&mut Step)) {
        let last = self.last_step();
        if let Some(step) = self.steps.get_mut(last) {
            annotate(step);
        }
    }

    fn decision_id(&mut self, question: &Question, subjects: &[Subject]) -> DecisionId {
        let mut id = format!("{}{}:", self.scope, question.name);
        let mut print = Fingerprint::EMPTY.with(question.name.as_bytes());
        let root = self.root.iter().filter(|root| subjects.first() != Some(root));
        for (position, subject) in root.chain(subjects).enumerate() {
            id.push_str(if position == 0 { "" } else { "," });
            id.extend(subject.name.chars().filter(|c| c.is_alphanumeric() || "%._-".contains(*c)));
            let is_named = subject.name.starts_with('%') && !is_numbered(&subject.name);
            if is_named {
                print = print.with(subject.name.as_bytes());
            }
            print = match self.fingerprints.get(&subject.line) {
                Some(line) if is_named => print.with_number(line.shape),
                Some(line) => {
                    print.with_number(line.shape).with_number(line.rank).with_number(line.peers)
                }
                None => print.with_number(self.listing.text(subject.line).map_or(0, shape_of)),
            };
        }
        let occurrence = self.occurrences.entry(print.0).or_default();
        let _ = write!(id, ":{:08x}.{occurrence}", print.0);
        *occurrence += 1;
        DecisionId::new(id)
    }

    pub(super) fn open(&mut self, name: &'static str, shape: Shape) -> CollectionId {
        let known = self.collections.iter().position(|collection| collection.name == name);
        let id = CollectionId(known.unwrap_or(self.collections.len()) as u16);
        if known.is_some() {
            self.empty(id);
        } else {
            self.collections.push(Collection {
                name,
                shape,
                role: None,
                entries: Vec::new(),
                spans: Vec::new(),
            });
            self.held.push(FxHashSet::default());
        }
        id
    }

    pub(super) fn add(
        &mut self,
        id: CollectionId,
        op: Op,
        text: impl Into<Arc<str>>,
        replaced: Option<EntryId>,
    ) -> EntryId {
        if self.taken > self.kept {
            return EntryId(u32::MAX);
        }
        if let Some(replaced) = replaced {
            self.retire(id, Op::Remove, replaced);
        }
        let entries = &mut self.collections[usize::from(id.0)].entries;
        let entry = entries.len() as u32;
        let rank = replaced.map_or(entry, |replaced| entries[replaced.0 as usize].rank);
        entries.push(Entry { text: text.into(), life: StepRange::INITIAL, rank });
        self.held[usize::from(id.0)].insert(entry);
        self.pending.push(Pending::Collection(Change { collection: id.0, op, entry }));
        EntryId(entry)
    }

    pub(super) fn retire(&mut self, id: CollectionId, op: Op, entry: EntryId) {
        if self.held[usize::from(id.0)].remove(&entry.0) {
            self.pending.push(Pending::Collection(Change { collection: id.0, op, entry: entry.0 }));
        }
    }

    pub(super) fn empty(&mut self, id: CollectionId) {
        let mut held: Vec<u32> =
            std::mem::take(&mut self.held[usize::from(id.0)]).into_iter().collect();
        held.sort_unstable();
        let removal =
            |entry| Pending::Collection(Change { collection: id.0, op: Op::Remove, entry });
        self.pending.extend(held.into_iter().map(removal));
    }
}

fn shape_of(line: &str) -> u32 {
    // A module reads the same with debug locations as without.
    let blind = IgnoreFlags::NAMES | IgnoreFlags::NODE_NUMBERS | IgnoreFlags::LOCATIONS;
    Fingerprint::EMPTY.with(normalize_line(code(line).trim_start(), blind).as_bytes()).0
}

#[cfg(test)]
mod tests {
    use super::super::{Kind, List, Mark};
    use super::*;

    static KEEP: Question = Question::new("keep", Kind::Heuristic, "keep", "drop");

    fn recorder(lines: &[&str], flips: &[DecisionId]) -> Recorder {
        let lines = (0..).map(LineId).zip(lines.iter().copied());
        Recorder::new(Language::Ir, lines).deciding("f", "p", flips)
    }

    fn decide_on(lines: &[&str], line: u32, name: &str, flips: &[DecisionId]) -> Decision {
        let mut trace = recorder(lines, flips);
        trace.decide(
            &KEEP,
            &[Subject::new(LineId(line), name)],
            "keep?",
            Finding::new(true, "it is used"),
        );
        trace.finish().decisions().next().unwrap().1.clone()
    }

    #[test]
    fn each_step_shows_its_own_code_and_collections() {
        let mut trace = recorder(&["a", "b"], &[]);
        let mut worklist = List::new(&mut trace, "Worklist");
        worklist.push(&mut trace, 1, "one");
        trace.step(&[], "start");
        worklist.pop(&mut trace);
        trace.rewrite_line(LineId(0), "A");
        trace.step(&[], "rewrite");
        trace.place_line(LineId(1), None, "b");
        trace.amend();
        trace.step(&[], "done");
        let trace = trace.finish();

        let code =
            |step| trace.code_at(step).map(|(line, mark)| (&*line.text, mark)).collect::<Vec<_>>();
        assert_eq!(code(2), [("b", Mark::Kept), ("A", Mark::Kept)]);
        assert_eq!(
            code(1),
            [("b", Mark::Added), ("a", Mark::Removed), ("A", Mark::Added), ("b", Mark::Removed)]
        );
        assert_eq!(code(0), [("a", Mark::Kept), ("b", Mark::Kept)]);
        let marks = |step| {
            trace.collections[0].items_at(step).iter().map(|item| item.1).collect::<Vec<_>>()
        };
        assert_eq!(
            [marks(0), marks(1), marks(2)],
            [vec![Mark::Added], vec![Mark::Removed], vec![]]
        );
    }

    #[test]
    fn an_old_item_outlasts_any_number_of_newer_ones() {
        let mut trace = recorder(&[], &[]);
        let mut worklist = List::new(&mut trace, "Worklist");
        worklist.push(&mut trace, 0, "old");
        for item in 0..1000 {
            worklist.push(&mut trace, item, item.to_string());
            trace.step(&[], "push");
            worklist.pop(&mut trace);
            trace.step(&[], "pop");
        }
        let trace = trace.finish();
        for step in 0..2000 {
            let items = trace.collections[0].items_at(step);
            let texts: Vec<_> = items.iter().map(|(entry, _)| &*entry.text).collect();
            assert_eq!(texts, ["old", &(step / 2).to_string()]);
        }
    }

    #[test]
    fn a_run_stops_at_the_limit_and_keeps_its_first_steps() {
        let mut trace = recorder(&["a"], &[]).keeping(2);
        let mut worklist = List::new(&mut trace, "Worklist");
        while trace.may_go_on().is_ok() {
            worklist.push(&mut trace, (), "item");
            assert!(trace.decide(&KEEP, &[], "keep?", Finding::new(true, "")));
            if trace.last_step() == 2 {
                trace.remove_line(LineId(0));
                trace.warn("not of a step that is kept");
                trace.mark_observed();
            }
        }
        let trace = trace.finish();
        assert!(trace.is_cut_short && trace.steps.len() + trace.unkept_steps == MAX_STEPS);
        assert!(trace.steps.iter().all(|step| step.warning.is_none() && !step.observed));
        assert_eq!(trace.steps.len(), 2);
        assert_eq!((trace.collections[0].items_at(1).len(), trace.code_at(1).count()), (2, 1));
    }

    #[test]
    fn a_flip_follows_a_renumbered_value_and_lands_on_no_other() {
        let flips = [decide_on(&["  %1 = load i8, ptr %0"], 0, "%1", &[]).id];
        let renumbered = ["  %1 = add i8 1, 2", "  %2 = load i8, ptr %0"];
        assert!(decide_on(&renumbered, 1, "%2", &flips).flipped);
        assert!(!decide_on(&renumbered, 0, "%1", &flips).flipped);
        let ambiguous = ["  %1 = load i8, ptr %9", "  %2 = load i8, ptr %0"];
        assert!(!decide_on(&ambiguous, 0, "%1", &flips).flipped);
    }
}
