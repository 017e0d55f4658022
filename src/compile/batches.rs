//! Doing the same work for many functions, a batch at a time, on all cores.
//!
//! Much of what LLVM prints costs it a walk of the module for each function, so a few functions at
//! a time are compiled in a module of their own.

use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::compilation::Compilation;
use super::error::Error;
use super::load::{Batch, MAX_UNSPLIT_INSTRUCTIONS};
use crate::parallel::get_core_count;
use crate::timeline::Timeline;

/// With more, the batches would evict one another's invocations from the cache.
const MAX_THREADS: usize = 4;
/// How many finished batches may wait for an earlier one.
const MAX_PENDING_BATCHES: usize = 16;
/// Each dump of a function walks its whole batch, so these batches are smaller.
const TIMELINE_BATCH_INSTRUCTIONS: usize = 700;

/// Calls `work` for consecutive batches of `functions`, and `take` for each function in order.
/// `work` gets a compilation that is exact for its batch, and returns one result for each function.
pub fn map_batches<T: Send, E: From<Error>>(
    compilation: &Compilation,
    functions: &[&str],
    work: impl Fn(&Compilation, &[&str]) -> Result<Vec<T>, Error> + Sync,
    take: impl FnMut(&str, T) -> Result<(), E>,
) -> Result<(), E> {
    run_batches(compilation, functions, MAX_UNSPLIT_INSTRUCTIONS, work, take)
}

pub fn for_each_timeline<E: From<Error>>(
    compilation: &Compilation,
    take: impl FnMut(&str, Arc<Timeline>) -> Result<(), E>,
) -> Result<(), E> {
    let functions: Vec<&str> = compilation.module.functions.iter().map(String::as_str).collect();
    let work = Compilation::record_timelines;
    run_batches(compilation, &functions, TIMELINE_BATCH_INSTRUCTIONS, work, take)
}

pub fn collect_timelines(
    compilation: &Compilation,
) -> Result<FxHashMap<String, Arc<Timeline>>, Error> {
    let mut timelines: FxHashMap<String, Arc<Timeline>> = FxHashMap::default();
    for_each_timeline(compilation, |function: &str, timeline: Arc<Timeline>| {
        timelines.insert(function.to_owned(), timeline);
        Ok::<_, Error>(())
    })?;
    Ok(timelines)
}

fn run_batches<T: Send, E: From<Error>>(
    compilation: &Compilation,
    functions: &[&str],
    batch_instructions: usize,
    work: impl Fn(&Compilation, &[&str]) -> Result<Vec<T>, Error> + Sync,
    mut take: impl FnMut(&str, T) -> Result<(), E>,
) -> Result<(), E> {
    let batches: Vec<Batch> = compilation.plan_batches(functions, batch_instructions);
    let thread_count: usize = get_core_count().min(MAX_THREADS).min(batches.len());
    let batches = Mutex::new(batches.into_iter());
    std::thread::scope(|threads| {
        // The queue holds a channel for each started batch, in order.
        let (queue, started) = mpsc::sync_channel(MAX_PENDING_BATCHES);
        for queue in std::iter::repeat_n(queue, thread_count) {
            let (batches, work) = (&batches, &work);
            let start_batch = move || {
                let (mut batches, (sender, receiver)) = (batches.lock(), mpsc::channel());
                let batch: Batch = batches.next()?;
                queue.send((batch.functions, receiver)).ok().map(|()| (batch, sender))
            };
            threads.spawn(move || {
                std::iter::from_fn(start_batch).try_for_each(|(batch, sender)| {
                    let functions: &[&str] = batch.functions;
                    sender.send(work(&compilation.with_batch(batch), functions)).ok()
                })
            });
        }
        for (functions, receiver) in started {
            // A thread that ends without a result has panicked, which the scope propagates.
            let results: Vec<T> = receiver.recv().unwrap_or(Err(Error::Cancelled))?;
            functions.iter().zip(results).try_for_each(|(name, result)| take(name, result))?;
        }
        Ok(())
    })
}
