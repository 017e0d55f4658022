//! The results that are kept for as long as one load of a file is.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::compile::cache::Cache;
use crate::compile::capture::InvocationOutput;
use crate::compile::config::CompileConfig;
use crate::compile::module_state::ModuleState;
use crate::compile::pass_trace::PassTrace;
use crate::llvm::ModuleBuffer;
use crate::timeline::{Failure, InstructionProvenance, Locations, Timeline};

/// A what-if is used together with its baseline.
pub const MIN_ENTRIES: usize = 2;

/// A configuration and the index of a pass.
type PassKey = (CompileConfig, usize);
/// A configuration, a function or a message, and the index of a pass.
type NamedPassKey = (CompileConfig, String, usize);

pub struct Caches {
    pub extracts: Cache<Vec<String>, ModuleBuffer>,
    /// The assembly of extracted functions, with the labels that they have in the whole module.
    pub renumbered: Cache<CompileConfig, Arc<InvocationOutput>>,
    pub attributed: Cache<CompileConfig, ModuleBuffer>,
    pub results: Cache<PassKey, Arc<ModuleState>>,
    /// Whether the what-if changes the result of the pass.
    pub cuts: Cache<PassKey, bool>,
    pub cut_results: Cache<PassKey, Arc<ModuleState>>,
    pub traces: Cache<NamedPassKey, Arc<PassTrace>>,
    pub timelines: Cache<NamedPassKey, Arc<Timeline>>,
    pub failures: Cache<NamedPassKey, Failure>,
    pub locations: Cache<(CompileConfig, String), Arc<Locations>>,
    pub provenances: Cache<(CompileConfig, String), Arc<InstructionProvenance>>,
    /// The keys of another release's MIR that this LLVM has rejected.
    pub unknown_keys: Mutex<Vec<String>>,
}

impl Default for Caches {
    fn default() -> Self {
        Self {
            extracts: Cache::new(8, MIN_ENTRIES, |_, module| module.get_byte_count()),
            renumbered: Cache::new(8, MIN_ENTRIES, |_, output| output.get_byte_count()),
            attributed: Cache::new(8, MIN_ENTRIES, |_, module| module.get_byte_count()),
            results: Cache::new(32, MIN_ENTRIES, |_, module| module.get_byte_count()),
            cuts: Cache::new(1, MIN_ENTRIES, |_, _| 0),
            cut_results: Cache::new(32, MIN_ENTRIES, |_, module| module.get_byte_count()),
            traces: Cache::new(64, MIN_ENTRIES, |_, traced| traced.trace.bytes()),
            timelines: Cache::new(64, MIN_ENTRIES, |_, timeline| timeline.get_byte_count()),
            failures: Cache::new(1, MIN_ENTRIES, |_, failure| failure.message.len()),
            locations: Cache::new(32, MIN_ENTRIES, |_, locations| locations.bytes()),
            provenances: Cache::new(32, 1, |_, provenance| provenance.bytes()),
            unknown_keys: Mutex::default(),
        }
    }
}
