//! How a stepped run compares with real LLVM.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Match,
    Differs(String),
    /// A rule or flip departs from this LLVM, so a difference is the point.
    WhatIf {
        same_as_llvm: Option<bool>,
    },
    LlvmFailed(String),
    Unchecked(String),
    /// There is no stepper: the steps are LLVM's own edits.
    Observed,
}

impl Verdict {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Match => "match",
            Self::Differs(_) => "differs",
            Self::WhatIf { .. } => "what-if",
            Self::LlvmFailed(_) => "llvm-failed",
            Self::Unchecked(_) => "unchecked",
            Self::Observed => "observed",
        }
    }

    /// One line, which starts with the verdict's name.
    pub fn format_summary(&self) -> String {
        let first_line = self.get_detail().and_then(|detail| detail.lines().next()).unwrap_or("");
        match self {
            Self::Match => "matches LLVM".to_owned(),
            Self::Differs(_) => "differs from LLVM".to_owned(),
            Self::WhatIf { same_as_llvm: Some(true) } => "what-if: same result as LLVM".to_owned(),
            Self::WhatIf { same_as_llvm: Some(false) } => "what-if: not what LLVM does".to_owned(),
            Self::WhatIf { same_as_llvm: None } => "what-if".to_owned(),
            Self::LlvmFailed(_) | Self::Unchecked(_) => {
                format!("{}: {}", self.name(), first_line.trim_end_matches(':'))
            }
            Self::Observed => "observed in LLVM's dumps".to_owned(),
        }
    }

    pub fn get_detail(&self) -> Option<&str> {
        match self {
            Self::Differs(detail) | Self::LlvmFailed(detail) | Self::Unchecked(detail) => {
                Some(detail)
            }
            _ => None,
        }
    }

    /// Whether the stepper or LLVM is at fault.
    pub fn is_finding(&self) -> bool {
        matches!(self, Self::Differs(_) | Self::LlvmFailed(_))
    }
}
