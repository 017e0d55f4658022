//! The pass events of one function, in pipeline order.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::diff::{ChangeCounts, Diff};
use super::module_context::ModuleContext;
use super::snapshot::Snapshot;
use crate::llvm::Pass;

/// A function at one point of the pipeline.
#[derive(Clone, Debug)]
pub struct FunctionState {
    pub code: Snapshot,
    /// Known where LLVM printed the whole module.
    pub context: Option<Arc<ModuleContext>>,
}

impl FunctionState {
    pub fn differs_from(&self, other: &Self) -> bool {
        let contexts = self.context.as_deref().zip(other.context.as_deref());
        !self.code.is_same_code(&other.code)
            || contexts.is_some_and(|(left, right)| {
                let sides = [(&self.code, left), (&other.code, right)];
                ModuleContext::find_changes(sides, None).iter().any(|lines| !lines.is_empty())
            })
    }
}

/// What a producer observed of one pass on one function.
#[derive(Clone, Debug, Default)]
pub struct PassEvent {
    pub has_run: bool,
    /// Needed only where it is not the result of the previous pass.
    pub before: Option<FunctionState>,
    /// `None` if the pass changed nothing.
    pub after: Option<FunctionState>,
    pub messages: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// After a failure they end at the failing pass, or where LLVM crashed on its output.
    pub entries: Vec<TimelineEntry>,
    pub failure: Option<Failure>,
    /// Changes to attributes and globals would have cost too much to capture.
    pub lacks_module_context: bool,
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// The id of the pass to blame, if it failed on this function.
    pub failing_pass: Option<String>,
    /// The function that it failed on, if that is known.
    pub function: Option<String>,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct TimelineEntry {
    pub pass: Pass,
    /// The attributes and globals that the pass changed stand below the code, on either side.
    pub before: Snapshot,
    pub after: Snapshot,
    pub changed: bool,
    pub added: usize,
    pub removed: usize,
    /// The lines that only moved. `added` and `removed` count them too.
    pub moved: usize,
    /// In `after`.
    pub instructions: usize,
    /// What LLVM printed while the pass ran.
    pub messages: Vec<String>,
}

impl TimelineEntry {
    pub fn get_change_counts(&self) -> ChangeCounts {
        ChangeCounts {
            added: self.added - self.moved,
            removed: self.removed - self.moved,
            moved: self.moved,
        }
    }

    /// Whether LLVM reported an error while the pass ran.
    pub fn has_error(&self) -> bool {
        self.messages.iter().any(|line| line.starts_with("error:") || line.contains(" error: "))
    }

    pub fn compute_diff(&self) -> Diff {
        Diff::between(&self.before, &self.after)
    }
}

impl Timeline {
    /// The memory that it holds, near enough for a cache to go by. Snapshots share most lines.
    pub fn get_byte_count(&self) -> usize {
        let input = self.entries.first().map(|first| &first.before);
        let results = self.entries.iter().filter(|entry| entry.changed).map(|entry| &entry.after);
        let mut counted = FxHashSet::default();
        let lines =
            input.into_iter().chain(results).flat_map(|code| code.lines.iter()).map(|line| {
                size_of_val(line) + if counted.insert(line.as_ptr()) { line.len() } else { 0 }
            });
        let messages = self.entries.iter().flat_map(|entry| &entry.messages).map(String::len);
        size_of_val(&*self.entries) + lines.chain(messages).sum::<usize>()
    }

    pub fn find_entry(&self, pass: &Pass) -> Option<&TimelineEntry> {
        self.entries.iter().find(|entry| entry.pass.id == pass.id)
    }
}
