//! One kind of background work, identified by a key.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;

use super::queue::{TaskId, TaskQueue, Work};
use crate::cancel::{CancellationToken, Priority};
use crate::compile::Error;

/// What the worker thread has produced and the owner has not polled yet.
struct Mailbox<T> {
    partial: Option<Arc<T>>,
    result: Option<Result<Arc<T>, Error>>,
}

/// Computes a `T` for the latest key. Only the latest request delivers a result, so a held key or
/// ten quick saves build no backlog. Dropping the task cancels its request.
pub struct Task<K, T> {
    queue: TaskQueue,
    id: TaskId,
    label: Option<&'static str>,
    key: Option<K>,
    mailbox: Arc<Mutex<Mailbox<T>>>,
}

impl<K: PartialEq, T: Send + Sync + 'static> Task<K, T> {
    /// `label` names the work in the progress indicator. A task without one is not shown there, and
    /// is exempt from [`TaskQueue::cancel_all`].
    pub fn new(queue: &TaskQueue, label: impl Into<Option<&'static str>>) -> Self {
        Self {
            queue: queue.clone(),
            id: queue.allocate_task_id(),
            label: label.into(),
            key: None,
            mailbox: Arc::new(Mutex::new(Mailbox { partial: None, result: None })),
        }
    }

    /// Replaces the current request with `work`, unless `key` is unchanged. Returns whether it did.
    pub fn request<R: Into<Arc<T>>>(
        &mut self,
        key: K,
        priority: Priority,
        work: impl FnOnce(&CancellationToken) -> Result<R, Error> + Send + 'static,
    ) -> bool {
        if self.key.as_ref() == Some(&key) {
            self.queue.set_priority(self.id, priority);
            return false;
        }
        self.reset();
        self.key = Some(key);
        let queue: TaskQueue = self.queue.clone();
        let mailbox: Arc<Mutex<Mailbox<T>>> = Arc::clone(&self.mailbox);
        let work: Work = Box::new(move |cancel| {
            let result: Result<Arc<T>, Error> =
                catch_unwind(AssertUnwindSafe(|| work(cancel).map(R::into)))
                    .unwrap_or_else(|payload| Err(convert_panic(&*payload)))
                    .inspect(|value| queue.retain(value));
            let mailbox: &mut Mailbox<T> = &mut mailbox.lock();
            if !cancel.is_cancelled() {
                *mailbox = Mailbox { partial: None, result: Some(result) };
            }
        });
        self.queue.submit(self.id, self.label, priority, work);
        true
    }

    /// Cancels the request and forgets its key, so that the next request starts.
    pub fn reset(&mut self) {
        self.queue.cancel(self.id);
        self.key = None;
        *self.mailbox.lock() = Mailbox { partial: None, result: None };
    }

    /// Returns the result of the latest request, once.
    pub fn poll(&mut self) -> Option<Result<Arc<T>, Error>> {
        let result: Result<Arc<T>, Error> = self.mailbox.lock().result.take()?;
        self.queue.complete(self.id).then_some(result)
    }

    /// Returns a function through which the work reports partial results, given its token. It does
    /// not wake the owner, because there may be hundreds.
    pub fn create_partial_sender(&self) -> impl Fn(&CancellationToken, T) + use<K, T> {
        let queue: TaskQueue = self.queue.clone();
        let mailbox: Arc<Mutex<Mailbox<T>>> = Arc::clone(&self.mailbox);
        move |cancel, partial| {
            let partial: Arc<T> = Arc::new(partial);
            queue.retain(&partial);
            let mailbox: &mut Mailbox<T> = &mut mailbox.lock();
            if !cancel.is_cancelled() {
                mailbox.partial = Some(partial);
            }
        }
    }

    pub fn poll_partial(&mut self) -> Option<Arc<T>> {
        self.mailbox.lock().partial.take()
    }

    /// Whether a request is queued, running, or finished but not polled.
    pub fn is_pending(&self) -> bool {
        self.queue.is_pending(self.id)
    }
}

impl<K, T> Drop for Task<K, T> {
    fn drop(&mut self) {
        self.queue.cancel(self.id);
    }
}

fn convert_panic(payload: &(dyn Any + Send)) -> Error {
    let formatted: Option<&str> = payload.downcast_ref::<String>().map(String::as_str);
    let message: &str = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    Error::Unavailable(format!("a bug in gfxstep stopped this work: {message}"))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, Sender, channel};
    use std::thread::{ThreadId, current};

    use super::*;

    fn create_queue() -> (TaskQueue, Receiver<()>) {
        let (sender, wakeups) = channel();
        (TaskQueue::new(1, move || sender.send(()).unwrap_or_default()), wakeups)
    }

    /// Starts a request that blocks until the returned sender is dropped.
    fn start_blocked(queue: &TaskQueue, task: &mut Task<u32, u32>) -> Sender<()> {
        let (release, released) = channel();
        task.request(0, Priority::Background, move |_| Ok(released.recv().map_or(0, |()| 0)));
        queue.dispatch();
        release
    }

    fn run_next(queue: &TaskQueue, wakeups: &Receiver<()>) {
        queue.dispatch();
        wakeups.recv().unwrap();
    }

    #[test]
    fn only_the_latest_key_runs_and_an_equal_key_does_not_restart() {
        let ((queue, wakeups), (started, starts)) = (create_queue(), channel());
        let mut task = Task::new(&queue, "test");
        let release = start_blocked(&queue, &mut task);
        for key in 1..=10 {
            let started = started.clone();
            task.request(key, Priority::Interactive, move |_| {
                Ok(started.send(key).map_or(0, |()| key))
            });
            queue.dispatch();
        }
        drop(release);
        wakeups.recv().unwrap();
        assert!(task.poll().is_none());
        run_next(&queue, &wakeups);
        assert_eq!(*task.poll().unwrap().unwrap(), 10);
        assert_eq!(starts.try_iter().collect::<Vec<_>>(), [10]);
        assert!(!task.request(10, Priority::Interactive, |_| Ok(0)) && !task.is_pending());
    }

    #[test]
    fn only_background_requests_wait_for_an_idle_core() {
        let (queue, wakeups) = create_queue();
        let mut blocked = Task::new(&queue, "blocked");
        let _release = start_blocked(&queue, &mut blocked);
        let [mut background, mut normal] = [(); 2].map(|()| Task::new(&queue, "test"));
        let get_priority = |cancel: &CancellationToken| Ok(cancel.get_priority());
        background.request((), Priority::Background, get_priority);
        normal.request((), Priority::Normal, get_priority);
        run_next(&queue, &wakeups);
        assert_eq!(normal.poll().unwrap().unwrap(), Arc::new(Priority::Normal));
        background.request((), Priority::Interactive, get_priority);
        run_next(&queue, &wakeups);
        assert_eq!(background.poll().unwrap().unwrap(), Arc::new(Priority::Interactive));
    }

    #[test]
    fn cancel_all_discards_a_finished_result_and_keeps_the_key() {
        let (queue, wakeups) = create_queue();
        let mut task: Task<u32, u32> = Task::new(&queue, "test");
        task.request(1, Priority::Normal, |_| Ok(1));
        run_next(&queue, &wakeups);
        queue.cancel_all();
        assert!(task.poll().is_none() && !task.request(1, Priority::Normal, |_| Ok(1)));
    }

    #[test]
    fn a_result_is_freed_on_another_thread() {
        struct DropReporter(Sender<ThreadId>);
        impl Drop for DropReporter {
            fn drop(&mut self) {
                self.0.send(current().id()).unwrap();
            }
        }
        let ((queue, wakeups), (sender, drops)) = (create_queue(), channel());
        let mut task: Task<(), DropReporter> = Task::new(&queue, "test");
        task.request((), Priority::Normal, |_| Ok(DropReporter(sender)));
        run_next(&queue, &wakeups);
        drop(task.poll());
        queue.dispatch();
        assert_ne!(drops.recv().unwrap(), current().id());
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let (queue, wakeups) = create_queue();
        let mut task: Task<(), u32> = Task::new(&queue, "test");
        task.request::<u32>((), Priority::Normal, |_| panic!("out of range"));
        run_next(&queue, &wakeups);
        assert!(task.poll().unwrap().unwrap_err().to_string().contains("out of range"));
    }
}
