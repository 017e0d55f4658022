//! Code in its three languages: parsed, edited, printed and compared.
//!
//! What is not understood is carried as text, so parsing and printing gives the same bytes.

pub mod asm;
pub mod cfg;
mod demangle;
mod edits;
mod error;
pub mod ir;
mod language;
pub mod line;
mod line_memo;
pub mod mir;
mod normalize;
mod wait_counts;

pub use demangle::demangle_base_name;
pub use edits::{LineEdit, splice};
pub use error::ParseError;
pub use language::Language;
pub use line::{Line, LineKind};
pub use line_memo::LineMemo;
pub use normalize::{IgnoreFlags, normalize_line, rename_values};
pub use wait_counts::WaitCounts;
