//! Background work for a front end: the task queue, watching files, and reloading the input.
//!
//! Nothing here draws, or knows what a query means.

mod queue;
mod reloading;
mod task;
mod watch;

pub use queue::TaskQueue;
pub use reloading::{Rejection, Session};
pub use task::Task;
pub use watch::Watcher;
