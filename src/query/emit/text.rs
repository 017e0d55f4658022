//! The sentences of `emit`.

use super::result::EmitWarning;

impl std::fmt::Display for EmitWarning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Diagnostic(line) => line,
            Self::FlippedLegalityCheck => {
                "a legality check is flipped, so this is possibly wrong code"
            }
            Self::Verdict(function, verdict) => {
                return write!(f, "@{function}: {}", verdict.format_summary());
            }
        })
    }
}
