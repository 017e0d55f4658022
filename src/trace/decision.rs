//! Decisions, and the ids by which a user flips them.

use std::fmt;

use crate::code::{IgnoreFlags, normalize_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Either outcome gives correct code.
    Heuristic,
    /// The other outcome may break the program.
    Legality,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Heuristic => "heuristic",
            Self::Legality => "legality",
        }
    }
}

/// A kind of decision. A stepper keeps one constant for each.
#[derive(Debug, PartialEq, Eq)]
pub struct Question {
    /// In kebab case; part of decision ids, and a name to break on.
    pub name: &'static str,
    pub kind: Kind,
    /// The two outcomes, a word or two each: "pack" and "leave".
    pub yes: &'static str,
    pub no: &'static str,
    /// The function of LLVM that makes this decision.
    pub upstream_function: Option<&'static str>,
}

impl Question {
    pub const fn new(name: &'static str, kind: Kind, yes: &'static str, no: &'static str) -> Self {
        Self { name, kind, yes, no, upstream_function: None }
    }

    pub const fn in_function(&self, upstream_function: &'static str) -> Self {
        Self { upstream_function: Some(upstream_function), ..*self }
    }
}

/// What the algorithm found, before any flip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub holds: bool,
    pub reason: String,
    /// The code of a refusal, such as `CONSTANT_BUS`.
    pub refusal: Option<&'static str>,
}

impl Finding {
    pub fn new(holds: bool, reason: impl Into<String>) -> Self {
        Self { holds, reason: reason.into(), refusal: None }
    }

    /// A "no" that belongs in the list of what the pass refused to do.
    pub fn refuse(code: &'static str, reason: impl Into<String>) -> Self {
        Self { holds: false, reason: reason.into(), refusal: Some(code) }
    }
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub id: DecisionId,
    pub question: &'static Question,
    pub finding: Finding,
    pub flipped: bool,
    /// The number of bytes at the start of the step's text that state the question.
    pub(super) prompt_length: usize,
}

impl Decision {
    /// The way that the run went.
    pub fn taken(&self) -> bool {
        self.finding.holds != self.flipped
    }

    pub fn outcome(&self) -> &'static str {
        if self.taken() { self.question.yes } else { self.question.no }
    }

    pub fn refusal(&self) -> Option<&'static str> {
        self.finding.refusal.filter(|_| !self.flipped)
    }
}

/// `FUNCTION:PASS:QUESTION:ROOT,SUBJECTS:FINGERPRINT.OCCURRENCE`.
///
/// A numbered value is identified by the fingerprint of its line and not by its number, so an id
/// follows it through renumbering and fits nothing once the line itself has changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DecisionId(String);

impl DecisionId {
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    pub fn belongs_to(&self, function: &str, pass_run: &str) -> bool {
        self.0.starts_with(&scope(function, pass_run))
    }

    /// Counted from the end, since a function's name may hold a colon.
    pub fn pass_run(&self) -> Option<&str> {
        self.0.rsplit(':').nth(3)
    }

    /// What two ids of the same decision have in common.
    pub fn identity(&self) -> String {
        normalize_line(&self.0, IgnoreFlags::VALUE_NUMBERS).into_owned()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(super) fn scope(function: &str, pass_run: &str) -> String {
    format!("{function}:{pass_run}:")
}

impl fmt::Display for DecisionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// FNV-1a. Ids are stored in scripts, so the hash must not change with a dependency.
#[derive(Clone, Copy)]
pub(super) struct Fingerprint(pub u32);

impl Fingerprint {
    pub const EMPTY: Self = Self(0x811c_9dc5);

    pub fn with(self, bytes: &[u8]) -> Self {
        Self(
            bytes
                .iter()
                .fold(self.0, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)),
        )
    }

    pub fn with_number(self, number: u32) -> Self {
        self.with(&number.to_le_bytes())
    }
}
