//! What a stepper may ask of real LLVM, and the answers as plain text.

use std::sync::{Arc, LazyLock};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// What a printing pass such as `print<uniformity>` says of the input function, without the
    /// heading that names the function. `option` is an LLVM option such as `-cost-kind=latency`.
    Printout { pass: &'static str, option: Option<&'static str> },
    /// The whole module that the real pass makes of this IR module, on the run's target.
    Probe(String),
    /// All that a printing pass says of this IR module.
    ProbePrintout { pass: &'static str, module: String },
    /// The function after the real pass. A step that uses it must be marked as observed.
    RealOutput,
}

type Answered = Vec<(Need, Arc<str>)>;

/// The needs that LLVM could answer.
pub struct Answers(LazyLock<Answered, Box<dyn FnOnce() -> Answered + Send>>);

impl Answers {
    /// The first to look at them waits for `wait`, so a stepper can read its input meanwhile.
    pub fn awaited(wait: impl FnOnce() -> Option<Self> + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(|| wait().map_or_default(|it| it.0.to_vec()))))
    }

    pub fn get(&self, need: &Need) -> Option<&str> {
        self.0.iter().find(|(answered, _)| answered == need).map(|(_, answer)| &**answer)
    }
}

impl Default for Answers {
    fn default() -> Self {
        std::iter::empty().collect()
    }
}

impl FromIterator<(Need, Arc<str>)> for Answers {
    fn from_iter<I: IntoIterator<Item = (Need, Arc<str>)>>(answers: I) -> Self {
        let answers: Answered = answers.into_iter().collect();
        Self(LazyLock::new(Box::new(|| answers)))
    }
}
