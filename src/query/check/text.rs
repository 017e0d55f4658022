//! The sentences of `check`.

use std::fmt;

use super::result::{Check, CheckNote};
use crate::compile::format_observed_note;

/// Returns what LLVM's pass did, and what limits the verdict. Each is empty, or in parentheses.
pub fn format_annotations(check: &Check) -> [String; 2] {
    let result: &str = match (check.is_same_as_llvm(), check.changed) {
        (Some(true), _) => "  (same result as LLVM)",
        (Some(false), _) => "  (not what LLVM does)",
        (None, Some(false)) => "  (no change)",
        (None, _) => "",
    };
    let caveats =
        format_observed_note(check.observed_count).into_iter().chain(check.version_warning.clone());
    let caveats: Option<String> = caveats.reduce(|left, right| format!("{left}; {right}"));
    [result.to_owned(), caveats.map_or_default(|caveats| format!("  ({caveats})"))]
}

impl fmt::Display for CheckNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::NoSteppedPass(mode) => {
                format!("no stepped pass runs on it in {} mode", mode.name())
            }
            Self::MissingPass(name) => {
                format!("{name} has no verdict: this pipeline has no pass of that name")
            }
            Self::RemovedFunction(name) => {
                format!("@{name} has no verdict: LLVM removes it before any checked pass")
            }
            Self::CompileFails(message) => format!("this compile fails: {message}"),
        })
    }
}
