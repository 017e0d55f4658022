//! The formatted results of `why` and `blame`: sentences, each with the pass and step that it is about.

use crate::llvm::Pass;
use crate::trace::Topic;

#[derive(Clone, Debug, Default)]
pub struct Explanation {
    pub answers: Vec<Answer>,
    /// In pipeline order.
    pub events: Vec<Event>,
    /// About the MIR register that has the same number as the requested IR value.
    pub mir_register_events: Vec<Event>,
    /// What `events` omits.
    pub note: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// The pass that made the decision.
    pub pass: Pass,
    pub step: Option<usize>,
    pub topic: Topic,
    pub result: String,
    pub code: Option<&'static str>,
    /// Values or instructions, the nearest cause first.
    pub because: Vec<String>,
    pub text: String,
    pub details: Vec<Event>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub pass: Pass,
    /// An index into the trace of `pass`.
    pub step: Option<usize>,
    pub text: String,
}

impl Answer {
    pub(super) fn new(pass: &Pass, topic: Topic, result: &str, text: String) -> Self {
        let (pass, result): (Pass, String) = (pass.clone(), result.to_owned());
        Self { pass, step: None, topic, result, code: None, because: vec![], text, details: vec![] }
    }

    pub(super) fn add_details(&mut self, texts: impl IntoIterator<Item = String>) {
        self.details.extend(texts.into_iter().map(|text| Event::new(&self.pass, None, text)));
    }
}

impl Event {
    pub(super) fn new(pass: &Pass, step: Option<usize>, text: String) -> Self {
        Self { pass: pass.clone(), step, text }
    }
}
