//! The steps of one pass on one function, with the verdict on them.

use super::error::Error;
use super::verdict::Verdict;
use crate::llvm::Pass;
use crate::timeline::{Timeline, build_observed_trace};
use crate::trace::{Trace, counted};

pub struct PassTrace {
    pub pass: Pass,
    pub trace: Trace,
    pub verdict: Verdict,
    /// Whether LLVM's pass changed the function; with no LLVM to ask, whether the stepper did.
    pub changed: bool,
    pub summary_lines: Vec<String>,
    /// Under a what-if, the steps whose decision goes the other way without it.
    pub diverging: Vec<usize>,
    /// How many of the stepper's decisions were read off LLVM's output, and so prove nothing.
    pub observed_decisions: usize,
    /// That the release or the GPU is newer than the stepper.
    pub version_warning: Option<String>,
}

impl PassTrace {
    /// The verdict in one line.
    pub fn format_summary(&self) -> String {
        let caveat = format_observed_note(self.observed_decisions);
        [Some(self.verdict.format_summary()), caveat, self.version_warning.clone()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// A pass with no stepper.
    pub fn from_timeline(timeline: &Timeline, function: &str, pass: &Pass) -> Result<Self, Error> {
        let failure = timeline.failure.as_ref();
        let entry = timeline.find_entry(pass).ok_or_else(|| {
            failure.map_or_else(
                || Error::missing_function(function, pass),
                |failure| Error::Llvm(failure.message.clone()),
            )
        })?;
        let mut trace = build_observed_trace(entry);
        let failure = failure.filter(|failure| failure.failing_pass.as_ref() == Some(&pass.id));
        let verdict = failure
            .map_or(Verdict::Observed, |failure| Verdict::LlvmFailed(failure.message.clone()));
        if let Some(failure) = failure {
            trace.append_observation(failure.message.clone());
        }
        Ok(Self { changed: entry.changed, ..Self::new(pass, trace, verdict) })
    }

    /// Steps of which nothing more is known.
    pub(super) fn new(pass: &Pass, trace: Trace, verdict: Verdict) -> Self {
        Self {
            pass: pass.clone(),
            observed_decisions: trace
                .decisions()
                .filter(|(step, _)| trace.steps[*step].observed)
                .count(),
            trace,
            verdict,
            changed: false,
            summary_lines: Vec::new(),
            diverging: Vec::new(),
            version_warning: None,
        }
    }
}

/// What goes beside a verdict that rests in part on LLVM's own output.
pub fn format_observed_note(decisions: usize) -> Option<String> {
    (decisions > 0).then(|| format!("{} read off LLVM's output", counted(decisions, "decision")))
}
