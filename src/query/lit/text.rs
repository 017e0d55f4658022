//! The sentences of `lit`.

use std::fmt;

use super::result::{FileCheckOutcome, RunLineReport, SkipReason};

pub(super) const UNEXPECTED_LLVM_SUCCESS: &str = "LLVM was to fail, and did not";
pub(super) const UNEXPECTED_FILE_CHECK_SUCCESS: &str = "FileCheck was to fail, and did not";

pub fn format_details(RunLineReport { omitted, outcome, .. }: &RunLineReport) -> Vec<String> {
    let mut details: Vec<String> = Vec::new();
    match outcome {
        FileCheckOutcome::Pass => {}
        FileCheckOutcome::Skipped(reason) => details.push(reason.to_string()),
        FileCheckOutcome::Fail { check, text, found, function } => {
            let function: String = function.as_ref().map_or_default(|name| format!(", in @{name}"));
            details.push(check.message.clone());
            details.extend(
                check.line.zip(text.as_ref()).map(|(line, text)| format!("line {line}: {text}")),
            );
            details.extend(found.as_ref().map(|found| format!("nearest{function}: {found}")));
        }
    }
    details.extend((!omitted.is_empty()).then(|| format!("left out: {}", omitted.join(", "))));
    details
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRunLine => write!(f, "no RUN line is followed"),
            Self::NoFileCheck => write!(f, "it has no FileCheck"),
            Self::OtherLastCommand => write!(f, "it does not end in a FileCheck of this file"),
            Self::Omitted(part) => write!(f, "`{part}` is left out"),
            Self::WhatIf => write!(f, "a what-if is not the test's compile"),
            Self::Error(error) => write!(f, "{error}"),
        }
    }
}
