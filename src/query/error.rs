//! The errors that queries raise themselves, with their messages.

use crate::compile::Error;
use crate::exec::Stop;

#[derive(Debug, thiserror::Error)]
pub enum QueryError<'a> {
    #[error("{file}: `{name}` is any of {}; name one", candidates.join(", "))]
    AmbiguousFunction { file: &'a str, name: &'a str, candidates: &'a [&'a str] },
    #[error("{0} has no stepper to check")]
    NoStepper(&'a str),
    #[error("{0} and {1} have no function in common")]
    NoCommonFunction(&'a str, &'a str),
    #[error("the arguments do not fit: {0}")]
    BadArguments(String),
    #[error(
        "{file}: line {line} of the assembly is no instruction; number the lines with `gfxstep emit FILE --asm | cat -n`"
    )]
    NotAnInstruction { file: &'a str, line: usize },
    #[error("LLVM did not compile our probe kernels: {0}")]
    ProbeFailed(&'a str),
    #[error("LLVM did not analyse this code")]
    NotAnalyzed,
    #[error("cannot compare: {toolchain} has no intrinsic {name}")]
    MissingIntrinsic { toolchain: String, name: &'a str },
    #[error("@{function} cannot be run: {stop}")]
    NotRunnable { function: &'a str, stop: Stop },
    #[error("@{function} cannot be run: it does not get to {pass}")]
    PassNotReached { function: &'a str, pass: &'a str },
}

impl From<QueryError<'_>> for Error {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::AmbiguousFunction { .. }
            | QueryError::NoStepper(_)
            | QueryError::NoCommonFunction(..)
            | QueryError::BadArguments(_)
            | QueryError::NotAnInstruction { .. } => Self::usage(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
