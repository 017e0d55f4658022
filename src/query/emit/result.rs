//! The result of `emit`.

use crate::compile::{Error, Verdict};

pub struct Emitted {
    pub code: String,
    pub warnings: Vec<EmitWarning>,
    /// LLVM failed, so `code` may be incomplete or invalid.
    pub failure: Option<Error>,
}

pub enum EmitWarning {
    /// A line of LLVM's standard error.
    Diagnostic(String),
    FlippedLegalityCheck,
    /// With the function's name.
    Verdict(String, Verdict),
}
