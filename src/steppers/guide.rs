//! What a stepper tells someone who has not read the pass.

pub struct Guide {
    /// What the pass is for. Each line fits a terminal of 80 columns.
    pub introduction: [&'static str; 2],
    /// Every collection, question and refusal, by the name that it has in a trace.
    pub terms: &'static [(&'static str, &'static str)],
}

impl Guide {
    pub fn explain(&self, term: &str) -> Option<&'static str> {
        self.terms.iter().find(|(known, _)| *known == term).map(|(_, meaning)| *meaning)
    }
}
