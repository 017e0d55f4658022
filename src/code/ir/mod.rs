//! LLVM IR as LLVM prints it: typed instructions and operands, with what is not understood carried
//! as text.

mod attributes;
mod call_graph;
mod compare;
mod constant;
mod denormal_mode;
mod directives;
mod edit;
mod float_literal;
mod function;
mod globals;
mod heading;
mod inspect;
mod layout;
mod metadata;
mod module;
mod names;
mod naming;
mod opcode;
mod operation;
mod parse;
mod parse_inst;
mod pointers;
mod print;
mod print_inst;
mod references;
mod source_line;
mod syntax;
mod types;
mod use_order;

pub use attributes::Attributes;
pub use call_graph::CallGraph;
pub use compare::difference;
pub use constant::{Constant, Expression, Global};
pub use denormal_mode::{DENORMAL_FPENV_RELEASE, DenormalMode};
pub use directives::{
    exclude_other_definitions, has_use_order, remove_global_use_order, remove_use_order,
};
pub use edit::Place;
pub use float_literal::canonicalize_float_literals;
pub use function::{BlockId, Function, InstId, Use, Value};
pub use layout::DataLayout;
pub use module::{Module, defined_function, global_names};
pub use naming::{with_named_values, with_numbers_again};
pub use opcode::{Flags, Opcode, Ordering, Predicate, Tail, Update};
pub use operation::{Access, Call, Detail, NewInst, Operation, Typed};
pub use references::header_difference;
pub use source_line::annotate_locations;
pub use types::Type;
