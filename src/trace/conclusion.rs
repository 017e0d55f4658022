//! What a run found out about one value or instruction, kept to answer "why" with.

use super::{LineId, Subject};

/// What a user asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Uniformity,
    Load,
    Alloca,
    Wait,
    Spill,
    Fate,
}

/// The results that a query distinguishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Scratch,
    ScalarLoad,
    VectorLoad,
    Other,
}

#[derive(Clone, Debug)]
pub struct Conclusion {
    pub topic: Topic,
    pub subject: Subject,
    /// A word or two: `divergent`, `scratch`, `vmcnt(2)`.
    pub result: String,
    pub outcome: Outcome,
    /// The result is costly, and a change to the source may avoid it.
    pub is_avoidable: bool,
    /// The kind of cause, in kebab case.
    pub code: Option<&'static str>,
    /// Its own causes, nearest first.
    pub because: Vec<Subject>,
    /// The conclusion whose causes follow these, as its place among the trace's.
    pub rests_on: Option<usize>,
    /// One sentence.
    pub text: String,
    /// A few words, to stand beside the line.
    pub brief: String,
    /// For a wait, the end of `brief` after the first awaited instruction: ` +2 (fence)`.
    pub brief_suffix: String,
    /// A sentence each, with the step that shows it.
    pub details: Vec<(usize, String)>,
    /// The step at which it was decided.
    pub step: usize,
    /// What may change the result, the mildest first. None has been tried.
    pub levers: Vec<Lever>,
}

impl Conclusion {
    pub fn new(topic: Topic, subject: Subject, result: &str, step: usize, text: String) -> Self {
        Self {
            topic,
            subject,
            result: result.to_owned(),
            outcome: Outcome::Other,
            is_avoidable: false,
            code: None,
            because: Vec::new(),
            rests_on: None,
            text,
            brief: String::new(),
            brief_suffix: String::new(),
            details: Vec::new(),
            step,
            levers: Vec::new(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let details = self.details.iter().map(|(_, text)| text.len());
        size_of::<Self>()
            + size_of_val(&*self.because)
            + self.text.len()
            + self.brief.len()
            + details.sum::<usize>()
    }
}

/// Changes that a user can make, all at once, where LLVM cannot be handed a flip.
pub type Lever = Vec<Adjustment>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Adjustment {
    /// A string attribute of the function.
    Attribute { name: &'static str, value: String },
    /// An argument for LLVM.
    Option(String),
    /// New text for a line of the pass's input.
    Edit { line: LineId, text: String },
}
