//! Doing several things at the same time, which are mostly waits for LLVM.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ScopedJoinHandle;

pub fn get_core_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Does two things at once, the `first` on a new thread.
pub fn join<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|threads| {
        let first = threads.spawn(first);
        let second = second();
        (join_thread(first), second)
    })
}

/// The result of `work` for each item, in their order, from as many threads as there are cores.
pub fn parallel_map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let run_worker = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        taken.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<(usize, R)> = std::thread::scope(|threads| {
        let workers: Vec<_> =
            (0..get_core_count().min(items.len())).map(|_| threads.spawn(run_worker)).collect();
        workers.into_iter().flat_map(join_thread).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

fn join_thread<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
