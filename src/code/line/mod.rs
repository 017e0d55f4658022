//! One line of IR or MIR, parsed without the function around it.
//!
//! [`Line`] is the typed view. The free functions are its lexer, for text whose language is not
//! known or that is a fragment of a line. Any text is accepted; what is absent is `None` or empty.

mod abridge;
mod instruction;
mod lexer;
mod view;

pub use abridge::{abridge, strip_details, strip_memory_operands, tokenize, word_spans};
pub use instruction::{Instruction, Name, any_overlap};
pub use lexer::{
    code, defined_names, find_numbered_definitions, get_entry_label, is_instruction,
    is_machine_code, is_numbered, label, leading_digits, mentions, name_spans, names,
    parse_function_heading, strip_bundle_start, targets,
};
pub use view::{Identity, Line, LineKind, Location};
