//! A function, IR or MIR, being edited under a recorder: each step takes the edits made since the
//! last.

use super::{Facts, Job, Outcome, Stepped, Unsteppable};
use crate::code::LineEdit;
use crate::code::ir::{self, Value};
use crate::code::{Language, line, mir};
use crate::trace::{Fault, Finding, LineId, Question, Recorder, Subject};

/// The names that a step lists before it only counts the rest.
const NAMES_SHOWN: usize = 4;

/// A function that keeps a journal of its edits.
pub trait Editable {
    const LANGUAGE: Language;

    fn listing(&self) -> impl Iterator<Item = (u32, String)>;

    fn edits(&mut self) -> Vec<LineEdit>;

    fn into_text(self) -> String;
}

/// A part of a function that a step can be about.
pub trait Part<F> {
    /// `None` if it has no line.
    fn subject(&self, func: &F) -> Option<Subject>;
}

impl Editable for ir::Function {
    const LANGUAGE: Language = Language::Ir;

    fn listing(&self) -> impl Iterator<Item = (u32, String)> {
        self.lines()
    }

    fn edits(&mut self) -> Vec<LineEdit> {
        self.take_edits()
    }

    fn into_text(self) -> String {
        self.into_renumbered_text()
    }
}

impl Editable for mir::Function {
    const LANGUAGE: Language = Language::Mir;

    fn listing(&self) -> impl Iterator<Item = (u32, String)> {
        self.lines()
    }

    fn edits(&mut self) -> Vec<LineEdit> {
        self.take_edits()
    }

    fn into_text(self) -> String {
        self.print()
    }
}

impl<V: Into<Value> + Copy> Part<ir::Function> for V {
    fn subject(&self, func: &ir::Function) -> Option<Subject> {
        let value: Value = (*self).into();
        (!value.is_constant()).then(|| Subject::new(LineId(func.line_of(value)), func.name(value)))
    }
}

impl Part<mir::Function> for mir::InstId {
    fn subject(&self, func: &mir::Function) -> Option<Subject> {
        Some(Subject::new(LineId(func.line_of(*self)), func.name(*self)))
    }
}

/// A register stands for the line that defines it.
impl Part<mir::Function> for mir::RegId {
    fn subject(&self, func: &mir::Function) -> Option<Subject> {
        Some(Subject::new(LineId(func.line_of(func.def(*self)?)), func[*self].name.clone()))
    }
}

impl Part<mir::Function> for Subject {
    fn subject(&self, _: &mir::Function) -> Option<Subject> {
        Some(self.clone())
    }
}

pub struct Editor<F = ir::Function> {
    pub func: F,
    pub trace: Recorder,
    /// Whether a decision so far has gone against its finding.
    pub has_flipped: bool,
    gap: Option<String>,
}

/// An IR label is listed without its `; preds` comment, or every moved edge would edit two more
/// lines.
fn listed(language: Language, mut line: String) -> String {
    if language == Language::Ir && line::label(language, &line).is_some() {
        line.truncate(line::code(&line).len());
    }
    line
}

impl Editor {
    pub fn open(job: &Job) -> Result<Self, Unsteppable> {
        Ok(Self::new(job, job.input.parse_ir()?))
    }

    pub fn name(&self, value: impl Into<Value>) -> String {
        self.func.name(value).to_owned()
    }

    /// A constant has the header's line.
    pub fn subject(&self, value: impl Into<Value>) -> Subject {
        let value = value.into();
        Subject::new(LineId(self.func.line_of(value)), self.func.name(value))
    }

    /// An instruction by its text, for one that has no name to go by.
    pub fn quoted(&self, inst: ir::InstId) -> Subject {
        Subject { name: self.func.brief(inst).into(), ..self.subject(inst) }
    }

    /// "%a, %b, %c, %d and 7 more".
    pub fn names<V: Into<Value> + Copy>(&self, values: &[V]) -> String {
        let shown: Vec<_> =
            values.iter().take(NAMES_SHOWN).map(|&value| self.func.name(value)).collect();
        match values.len() - shown.len() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    }
}

impl<F: Editable> Editor<F> {
    pub fn new(job: &Job, func: F) -> Self {
        let lines = func.listing().map(|(id, text)| (LineId(id), listed(F::LANGUAGE, text)));
        let trace = job.recorder(F::LANGUAGE, lines);
        Self { func, trace, has_flipped: false, gap: None }
    }

    pub fn set_root<V: Part<F>>(&mut self, root: V) {
        self.trace.set_root(self.subjects(&[root]).pop());
    }

    pub fn step<V: Part<F>>(&mut self, subjects: &[V], text: impl Into<String>) {
        self.pass_on_edits();
        self.trace.step(&self.subjects(subjects), text);
    }

    pub fn decide<V: Part<F>>(
        &mut self,
        question: &'static Question,
        subjects: &[V],
        asked: &str,
        finding: Finding,
    ) -> bool {
        self.pass_on_edits();
        let found = finding.holds;
        let taken = self.trace.decide(question, &self.subjects(subjects), asked, finding);
        self.has_flipped |= taken != found;
        taken
    }

    pub fn fault<V: Part<F>>(&mut self, subjects: &[V], text: impl Into<String>) -> Fault {
        self.pass_on_edits();
        self.trace.fault(&self.subjects(subjects), text)
    }

    /// Gives the changes since the last step to that step.
    pub fn amend(&mut self) {
        self.pass_on_edits();
        self.trace.amend();
    }

    /// Notes something that the run had to assume. The first one is kept.
    pub fn leave_gap(&mut self, gap: impl Into<String>) {
        self.gap.get_or_insert_with(|| gap.into());
    }

    pub fn finish(mut self) -> Stepped {
        self.pass_on_edits();
        Stepped {
            trace: self.trace.finish(),
            outcome: Outcome::Code(self.func.into_text()),
            gap: self.gap,
        }
    }

    /// For a run that leaves the code alone.
    pub fn finish_with(self, facts: Facts) -> Stepped {
        Stepped { trace: self.trace.finish(), outcome: Outcome::Facts(facts), gap: self.gap }
    }

    pub fn subjects<V: Part<F>>(&self, parts: &[V]) -> Vec<Subject> {
        parts.iter().filter_map(|part| part.subject(&self.func)).collect()
    }

    fn pass_on_edits(&mut self) {
        for edit in self.func.edits() {
            match edit {
                LineEdit::Place { line, after, text } => {
                    self.trace.place_line(
                        LineId(line),
                        Some(LineId(after)),
                        listed(F::LANGUAGE, text),
                    );
                }
                LineEdit::Rewrite { line, text } => self.trace.rewrite_line(LineId(line), text),
                LineEdit::Remove(line) => self.trace.remove_line(LineId(line)),
            }
        }
    }
}
