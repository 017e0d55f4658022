//! Cancelling work, and the priority at which it competes for LLVM processes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The order in which waiting LLVM processes start, lowest priority first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    Background,
    /// Work of the UI that is on screen, or soon will be.
    Normal,
    /// The work of a command, which competes with no other of this program.
    #[default]
    Command,
    /// The user is waiting for the result.
    Interactive,
}

/// Cancels the work that it was passed to. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct CancellationToken {
    is_cancelled: Arc<AtomicBool>,
    parent: Option<Arc<Self>>,
    priority: Priority,
}

impl CancellationToken {
    /// Returns a token that is cancelled with `self`, and can also be cancelled alone.
    pub fn create_child(&self) -> Self {
        Self { is_cancelled: Arc::default(), parent: Some(Arc::new(self.clone())), ..*self }
    }

    pub fn with_priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    pub fn get_priority(&self) -> Priority {
        self.priority
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
            || self.parent.as_deref().is_some_and(Self::is_cancelled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancellation_propagates_from_parent_to_child_only() {
        let parent = CancellationToken::default();
        let (first, second) = (parent.create_child(), parent.create_child());
        first.cancel();
        assert!(first.is_cancelled() && !second.is_cancelled() && !parent.is_cancelled());
        parent.cancel();
        assert!(second.is_cancelled());
    }
}
