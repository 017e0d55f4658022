//! The one limit on concurrent child processes.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::cancel::{CancellationToken, Priority};

/// How long a cancelled thread may keep waiting.
const CANCEL_LATENCY: Duration = Duration::from_millis(10);

/// Admits processes by priority, and in the order of arrival within one.
pub struct Limiter {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    running_count: usize,
    next_ticket: u64,
    waiting: BTreeSet<(Reverse<Priority>, u64)>,
}

/// Counts as a running process until it is dropped.
pub struct Permit<'a>(&'a Limiter);

impl Limiter {
    pub const fn new() -> Self {
        let state: State = State { running_count: 0, next_ticket: 0, waiting: BTreeSet::new() };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits until fewer than `limit` processes run. An interactive one has twice that limit, so that
    /// long compiles do not hold it up. Returns `None` if `cancel` is cancelled first.
    pub fn acquire(&self, limit: usize, cancel: &CancellationToken) -> Option<Permit<'_>> {
        let priority: Priority = cancel.get_priority();
        let limit: usize = if priority == Priority::Interactive { 2 * limit } else { limit };
        let mut state = self.state.lock();
        let ticket: (Reverse<Priority>, u64) = (Reverse(priority), state.next_ticket);
        state.next_ticket += 1;
        state.waiting.insert(ticket);
        while !cancel.is_cancelled()
            && (state.running_count >= limit || state.waiting.first() != Some(&ticket))
        {
            self.changed.wait_for(&mut state, CANCEL_LATENCY);
        }
        state.waiting.remove(&ticket);
        self.changed.notify_all();
        (!cancel.is_cancelled()).then(|| {
            state.running_count += 1;
            Permit(self)
        })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().running_count -= 1;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_processes_start_by_priority_and_interactive_ones_exceed_the_limit() {
        let (limiter, order) = (Limiter::new(), Mutex::new(Vec::new()));
        let acquire =
            |priority| limiter.acquire(1, &CancellationToken::default().with_priority(priority));
        let running = acquire(Priority::Normal);
        std::thread::scope(|threads| {
            for (index, priority) in
                [Priority::Background, Priority::Normal].into_iter().enumerate()
            {
                let order = &order;
                threads.spawn(move || {
                    acquire(priority).inspect(|_| order.lock().push(priority)).is_some()
                });
                while limiter.state.lock().waiting.len() <= index {
                    std::thread::yield_now();
                }
            }
            assert!(acquire(Priority::Interactive).is_some() && order.lock().is_empty());
            drop(running);
        });
        assert_eq!(*order.lock(), [Priority::Normal, Priority::Background]);
    }

    #[test]
    fn a_cancelled_request_stops_waiting() {
        let (limiter, cancel) = (Limiter::new(), CancellationToken::default());
        let _running = limiter.acquire(1, &cancel);
        std::thread::scope(|threads| {
            let waiting = threads.spawn(|| limiter.acquire(1, &cancel).is_none());
            cancel.cancel();
            assert!(waiting.join().unwrap());
        });
    }
}
