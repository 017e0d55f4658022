//! `why`: what passes did to a value, or why a line of the assembly is as it is.

mod history;
mod line;
mod lookup;
mod memory;
mod result;
mod spills;
pub mod text;
mod value;

pub use history::{NameLocation, ValueHistory};
pub use line::{explain_assembly_line, explain_assembly_lines, explain_source_line};
pub use lookup::{add_sigil, find_similar_names, resolve_value};
pub use result::{LineExplanation, LinesExplanation, ValueExplanation, ValueNote};
pub use value::{explain_typed_value, explain_value};
