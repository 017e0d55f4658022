//! Everything that a compilation depends on beside the module. It is the key of its caches.

use super::capture::PassBoundary;
use super::what_if::WhatIf;
use crate::llvm::ModuleBuffer;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct CompileConfig {
    pub what_if: WhatIf,
    /// The functions that are compiled in a module of their own. If empty, the whole module is.
    pub extracted: Vec<String>,
    /// The module to use instead of the file.
    pub input_override: Option<ModuleBuffer>,
    /// The index of the pass at which `input_override` enters the pipeline, if not where the file does.
    pub resumed_at: Option<usize>,
    /// The indices of the passes at which the pipeline is cut although the what-if may not need it.
    pub forced_cuts: Vec<usize>,
    /// For a source file: the what-if's attributes are set on the IR that clang gives without them.
    pub skips_middle_end: bool,
    /// The boundaries whose modules all come from one compile.
    pub shared_boundaries: Vec<PassBoundary>,
}
