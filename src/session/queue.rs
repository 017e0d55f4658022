//! The queue that starts every task's requests in priority order, each on its own thread.
//!
//! Requests mostly block on LLVM and may hang until a timeout, so a fixed pool would let them starve
//! urgent ones. Only `Background` requests wait for an idle core. A task runs one request at a time
//! and queues at most one more, which bounds the number of threads.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::cancel::{CancellationToken, Priority};

pub(super) type Work = Box<dyn FnOnce(&CancellationToken) + Send>;
type SharedValue = Arc<dyn Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TaskId(usize);

/// A request whose result has not been polled yet.
struct Request {
    task: TaskId,
    label: Option<&'static str>,
    priority: Priority,
    submitted_at: Instant,
    cancel: CancellationToken,
    /// `None` once it has started.
    work: Option<Work>,
}

#[derive(Default)]
struct State {
    task_count: usize,
    completion_count: u64,
    requests: Vec<Request>,
    /// The tasks that have a thread, including those whose request was cancelled.
    running: Vec<TaskId>,
    /// See [`TaskQueue::retain`].
    retained: Vec<SharedValue>,
}

/// Clones share one queue.
#[derive(Clone)]
pub struct TaskQueue {
    state: Arc<Mutex<State>>,
    core_count: usize,
    wake: Arc<dyn Fn() + Send + Sync>,
}

impl TaskQueue {
    /// `wake` is called on a worker thread whenever a request ends. The owner must then poll its
    /// tasks and call [`Self::dispatch`].
    pub fn new(core_count: usize, wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self { state: Arc::default(), core_count, wake: Arc::new(wake) }
    }

    /// Starts the queued requests that may run, and frees unused results. The owner calls this after
    /// drawing, so that a key's frame does not compete with the work that the key requested.
    pub fn dispatch(&self) {
        let State { requests, running, retained, .. }: &mut State = &mut self.state.lock();
        requests.sort_by_key(|request| (Reverse(request.priority), request.submitted_at));
        for request in requests {
            let may_start: bool = !running.contains(&request.task)
                && (request.priority > Priority::Background || running.len() < self.core_count);
            let Some(work) = request.work.take_if(|_| may_start) else { continue };
            let cancel: CancellationToken = request.cancel.clone().with_priority(request.priority);
            let (queue, task): (Self, TaskId) = (self.clone(), request.task);
            running.push(task);
            std::thread::spawn(move || {
                work(&cancel);
                queue.state.lock().running.retain(|other| *other != task);
                (queue.wake)();
            });
        }
        let unused: Vec<SharedValue> =
            retained.extract_if(.., |value| Arc::strong_count(value) == 1).collect();
        if !unused.is_empty() {
            std::thread::spawn(move || drop(unused));
        }
    }

    /// Holds a reference to `value` until no other is left, and then frees it on another thread:
    /// freeing a long function's trace takes several frames. Every task result is retained.
    pub fn retain<T: Send + Sync + 'static>(&self, value: &Arc<T>) {
        let value: SharedValue = value.clone();
        let retained: &mut Vec<SharedValue> = &mut self.state.lock().retained;
        if !retained.iter().any(|other| Arc::ptr_eq(other, &value)) {
            retained.push(value);
        }
    }

    /// Cancels every labelled request. Tasks keep their keys, so none restarts until its key changes.
    pub fn cancel_all(&self) {
        self.cancel_where(|request| request.label.is_some());
    }

    /// Returns the label and age of the most urgent labelled request.
    pub fn get_progress(&self) -> Option<(&'static str, Duration)> {
        let requests: &[Request] = &self.state.lock().requests;
        let request: &Request = requests
            .iter()
            .filter(|request| request.label.is_some())
            .min_by_key(|request| (Reverse(request.priority), request.submitted_at))?;
        Some((request.label?, request.submitted_at.elapsed()))
    }

    /// Returns how many results have been polled so far.
    pub fn get_completion_count(&self) -> u64 {
        self.state.lock().completion_count
    }

    pub(super) fn allocate_task_id(&self) -> TaskId {
        let state: &mut State = &mut self.state.lock();
        state.task_count += 1;
        TaskId(state.task_count)
    }

    /// `task` must have no pending request.
    pub(super) fn submit(
        &self,
        task: TaskId,
        label: Option<&'static str>,
        priority: Priority,
        work: Work,
    ) {
        let (submitted_at, cancel): (Instant, CancellationToken) =
            (Instant::now(), CancellationToken::default());
        let request: Request =
            Request { task, label, priority, submitted_at, cancel, work: Some(work) };
        self.state.lock().requests.push(request);
    }

    /// Takes effect only if the request of `task` has not started.
    pub(super) fn set_priority(&self, task: TaskId, priority: Priority) {
        for request in self.state.lock().requests.iter_mut().filter(|other| other.task == task) {
            request.priority = priority;
        }
    }

    pub(super) fn is_pending(&self, task: TaskId) -> bool {
        self.state.lock().requests.iter().any(|request| request.task == task)
    }

    /// Removes the request of `task`. Returns false if it was cancelled.
    pub(super) fn complete(&self, task: TaskId) -> bool {
        let state: &mut State = &mut self.state.lock();
        state.completion_count += 1;
        state.requests.extract_if(.., |request| request.task == task).count() > 0
    }

    pub(super) fn cancel(&self, task: TaskId) {
        self.cancel_where(|request| request.task == task);
    }

    fn cancel_where(&self, predicate: impl Fn(&mut Request) -> bool) {
        for request in self.state.lock().requests.extract_if(.., predicate) {
            request.cancel.cancel();
        }
    }
}
