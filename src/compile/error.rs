//! Why a request has no result, in words for the user.

use std::borrow::Cow;
use std::sync::Arc;

use crate::input;
use crate::llvm::{self, Pass};
use crate::trace::MAX_STEPS;

/// The text may hold anything that the file or LLVM does; show it through `escape_control_characters`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    /// A bad file or bad usage. `line` is the user's file's, from 1.
    #[error("{message}")]
    Input { message: String, line: Option<usize> },
    /// LLVM crashed, hung or refused.
    #[error("{0}")]
    Llvm(String),
    /// The same, before the pass at fault is found, with the index at which LLVM was to stop. A
    /// `Compilation` never returns this.
    #[error("{}", .0.message)]
    Unattributed(Arc<llvm::Failure>, usize),
    /// A stepper ended in a fault, so nothing follows it.
    #[error("{0}")]
    Fault(String),
    /// The work is larger than a stated limit.
    #[error("{0}")]
    PastLimit(String),
    /// It cannot be done with this LLVM or this code.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Input { message: message.into(), line: None }
    }

    pub(super) fn missing_function(function: &str, pass: &Pass) -> Self {
        Self::Unavailable(format!(
            "@{function} does not reach {}: an earlier pass removed it, or it gets no code",
            pass.id
        ))
    }

    pub(super) fn missing_assembly(function: &str) -> Self {
        Self::Unavailable(format!("LLVM emits no code for @{function}: it was inlined or removed"))
    }

    pub(super) fn too_many_steps(file: &str, function: &str, pass: &Pass) -> Self {
        Self::PastLimit(format!(
            "{file}: {} on @{function} takes more than the limit of {MAX_STEPS} steps",
            pass.id
        ))
    }
}

impl From<llvm::Error> for Error {
    fn from(error: llvm::Error) -> Self {
        match error {
            llvm::Error::Cancelled => Self::Cancelled,
            llvm::Error::Unavailable(reason) => Self::Unavailable(reason),
        }
    }
}

impl From<input::InputError> for Error {
    fn from(input::InputError { message, line }: input::InputError) -> Self {
        Self::Input { message, line }
    }
}

/// Turns any error but cancellation into `None`, for a result that is not required.
pub fn optional<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Cancelled) => Err(Error::Cancelled),
        other => Ok(other.ok()),
    }
}

/// "; did you mean `x`?" with the nearest of `known`, or nothing if there is none.
pub fn format_suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let distance =
        |name: &&str| (!name.contains(unknown), strsim::damerau_levenshtein(name, unknown));
    known
        .into_iter()
        .min_by_key(distance)
        .map_or_else(String::new, |nearest| format!("; did you mean `{nearest}`?"))
}

/// `text` with every control character but newline and tab spelled out, so that none reaches a terminal.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let escape =
        |c: char| if is_unsafe(c) { format!("\\{:02X}", u32::from(c)) } else { c.to_string() };
    Cow::Owned(text.chars().map(escape).collect())
}
