//! The results of `check`.

use crate::compile::{Mode, Verdict};
use crate::llvm::Pass;

pub struct Check<'a> {
    pub function: String,
    pub pass: &'a Pass,
    pub verdict: Verdict,
    /// Whether LLVM's pass changed the function. `None` if it could not be stepped.
    pub changed: Option<bool>,
    /// The number of decisions that were read from LLVM's output.
    pub observed_count: usize,
    /// The release or the GPU is newer than the stepper.
    pub version_warning: Option<String>,
}

pub enum CheckNote {
    NoSteppedPass(Mode),
    MissingPass(&'static str),
    RemovedFunction(String),
    /// With LLVM's message.
    CompileFails(String),
}

impl<'a> Check<'a> {
    pub(super) fn new(function: &str, pass: &'a Pass, verdict: Verdict) -> Self {
        let function: String = function.to_owned();
        Self { function, pass, verdict, changed: None, observed_count: 0, version_warning: None }
    }

    pub fn is_same_as_llvm(&self) -> Option<bool> {
        if let Verdict::WhatIf { same_as_llvm } = self.verdict { same_as_llvm } else { None }
    }
}
