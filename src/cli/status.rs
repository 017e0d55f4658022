//! The exit status.

use anyhow::Result;

use super::output::print_error;
use crate::compile::Error;

/// The largest of several is the one to report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Done,
    Finding,
    BadInput,
}

impl Status {
    pub fn from_finding(has_finding: bool) -> Self {
        if has_finding { Self::Finding } else { Self::Done }
    }

    pub fn from_error(error: &Error) -> Self {
        if matches!(error, Error::Llvm(_) | Error::Fault(_)) {
            Self::Finding
        } else {
            Self::BadInput
        }
    }
}

/// Prints the error of `result`, if any, and returns the exit status.
pub fn report_result(result: Result<Status>) -> Status {
    result.unwrap_or_else(|error| match error.downcast_ref::<std::io::Error>() {
        // The reader of standard output needs no more.
        Some(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Status::Done,
        _ => {
            print_error(&format!("{error:#}"));
            error.downcast_ref().map_or(Status::BadInput, Status::from_error)
        }
    })
}
