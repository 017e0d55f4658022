//! gfx assembly as llc prints it, split by function.

mod blocks;
mod instruction;
mod labels;
mod resources;
mod split;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use blocks::{BlockId, Blocks};
pub use instruction::{Unit, is_first_operand, register_spans};
pub use labels::renumber_functions;
pub use resources::Resources;
pub use split::{AsmFunction, AsmLine, SourceLine, Spill, functions};

/// The functions of one assembly file, by their names in the IR.
pub struct File(FxHashMap<String, Arc<AsmFunction>>);

impl File {
    pub fn new(assembly: &str) -> Self {
        let functions = functions(assembly).into_iter();
        Self(functions.map(|code| (code.name.clone(), Arc::new(code))).collect())
    }

    pub fn function(&self, name: &str) -> Option<&Arc<AsmFunction>> {
        // A leading byte 01 tells LLVM to print the rest of the name as it is.
        self.0.get(name.trim_start_matches('\x01'))
    }

    /// Whether both files have the same instructions for `function`, or neither has any.
    pub fn agrees_on(&self, other: &Self, function: &str) -> bool {
        match (self.function(function), other.function(function)) {
            (Some(ours), Some(theirs)) => ours.has_same_instructions(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        }
    }
}
