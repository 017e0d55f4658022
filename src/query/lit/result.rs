//! The results of `lit`.

use crate::compile::Error;
use crate::input::RunLine;
use crate::llvm::FailedCheck;

pub struct RunLineReport {
    pub line: RunLine,
    /// Whether `--run-line` opens it.
    pub is_usable: bool,
    /// The options and commands of the line that are not run.
    pub omitted: Vec<String>,
    pub outcome: FileCheckOutcome,
}

#[derive(Clone, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum FileCheckOutcome {
    Pass,
    Fail {
        check: FailedCheck,
        /// The CHECK line.
        text: Option<String>,
        /// The output line that FileCheck points at, and the function that contains it.
        found: Option<String>,
        function: Option<String>,
    },
    #[strum(serialize = "unchecked")]
    Skipped(SkipReason),
}

#[derive(Clone, Debug)]
pub enum SkipReason {
    NoRunLine,
    NoFileCheck,
    OtherLastCommand,
    Omitted(String),
    WhatIf,
    Error(Error),
}

impl FileCheckOutcome {
    /// A failure that is not that of one CHECK line.
    pub(super) fn fail_with(message: &str) -> Self {
        let check = FailedCheck { line: None, message: message.to_owned(), output_line: None };
        Self::Fail { check, text: None, found: None, function: None }
    }
}
