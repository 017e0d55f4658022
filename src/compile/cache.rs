//! A cache, bounded in bytes, in which each value is computed once, however many threads request it.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use lru::LruCache;
use parking_lot::Mutex;

use super::error::Error;
use crate::cancel::CancellationToken;

/// How long a cancelled thread may go on waiting for another's value.
const CANCEL_LATENCY: Duration = Duration::from_millis(10);
/// What an entry costs beside its value. Without it, errors could accumulate without bound.
const ENTRY_BYTES: usize = 1024;

struct Entry<V> {
    value: Arc<Mutex<Option<Result<V, Error>>>>,
    bytes: usize,
}

struct Entries<K, V> {
    by_age: LruCache<K, Entry<V>>,
    bytes: usize,
}

pub struct Cache<K, V> {
    entries: Mutex<Entries<K, V>>,
    max_bytes: usize,
    min_entries: usize,
    get_byte_count: fn(&K, &V) -> usize,
}

impl<K: Hash + Eq + Clone, V: Clone> Cache<K, V> {
    /// The newest `min_entries` values stay whatever their size: work that needs them in turn would
    /// otherwise compute each of them again for every function.
    pub fn new(mebibytes: usize, min_entries: usize, get_byte_count: fn(&K, &V) -> usize) -> Self {
        let entries = Mutex::new(Entries { by_age: LruCache::unbounded(), bytes: 0 });
        Self { entries, max_bytes: mebibytes << 20, min_entries, get_byte_count }
    }

    /// A cancelled computation is not remembered: whoever still waits for it starts it again.
    pub fn get(
        &self,
        key: &K,
        cancel: &CancellationToken,
        compute: impl FnOnce() -> Result<V, Error>,
    ) -> Result<V, Error> {
        let empty = || Entry { value: Arc::default(), bytes: 0 };
        let slot = Arc::clone(&self.entries.lock().by_age.get_or_insert_ref(key, empty).value);
        while !cancel.is_cancelled() {
            let Some(mut value) = slot.try_lock_for(CANCEL_LATENCY) else { continue };
            if let Some(known) = &*value {
                return known.clone();
            }
            let result = compute();
            // Work that was cancelled on the way may return an incomplete value.
            let is_complete = !cancel.is_cancelled() && !matches!(result, Err(Error::Cancelled));
            *value = is_complete.then(|| result.clone());
            let bytes = result.as_ref().map_or(0, |value: &V| (self.get_byte_count)(key, value));
            self.account_for(key, bytes + ENTRY_BYTES);
            return result;
        }
        Err(Error::Cancelled)
    }

    pub fn evict(&self, key: &K) {
        let mut entries = self.entries.lock();
        entries.bytes -= entries.by_age.pop(key).map_or(0, |entry| entry.bytes);
    }

    /// Evicts every error, and the values that `is_failure` picks.
    pub fn evict_failures(&self, is_failure: impl Fn(&V) -> bool) {
        let has_failed = |entry: &Entry<V>| {
            let value = entry.value.try_lock();
            let known = value.as_deref().and_then(Option::as_ref);
            known.is_some_and(|known| known.as_ref().map_or(true, &is_failure))
        };
        let entries = self.entries.lock();
        let failed = entries.by_age.iter().filter(|(_, entry)| has_failed(entry));
        let failed: Vec<K> = failed.map(|(key, _)| key.clone()).collect();
        drop(entries);
        for key in &failed {
            self.evict(key);
        }
    }

    fn account_for(&self, key: &K, bytes: usize) {
        let entries = &mut *self.entries.lock();
        if let Some(entry) = entries.by_age.get_mut(key) {
            entries.bytes = entries.bytes + bytes - std::mem::replace(&mut entry.bytes, bytes);
        }
        while entries.bytes > self.max_bytes {
            // A value that is still being computed has no size yet, and is about to be used.
            let mut older = entries.by_age.iter().skip(self.min_entries);
            let oldest = older.rfind(|(_, entry)| entry.bytes > 0).map(|(key, _)| key.clone());
            let Some(oldest) = oldest else { return };
            entries.bytes -= entries.by_age.pop(&oldest).map_or(0, |oldest| oldest.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Requests each key, which is also its value's size in KiB, and returns those computed.
    fn list_computed_keys(min_entries: usize, keys: &[usize]) -> Vec<usize> {
        let cache = Cache::new(1, min_entries, |key: &usize, (): &()| key << 10);
        let mut computed = Vec::new();
        for key in keys {
            let compute = || {
                computed.push(*key);
                Ok(())
            };
            cache.get(key, &CancellationToken::default(), compute).unwrap();
        }
        computed
    }

    #[test]
    fn size_decides_what_is_kept_and_count_does_not() {
        let small: Vec<usize> = (0..40).collect();
        assert_eq!(list_computed_keys(1, &small.repeat(2)), small);
        assert_eq!(list_computed_keys(1, &[400, 401, 400, 402, 400, 401]), [400, 401, 402, 401]);
    }

    #[test]
    fn the_result_of_cancelled_work_is_not_kept() {
        let (cache, cancel) =
            (Cache::new(1, 1, |(): &(), _: &&str| 0), CancellationToken::default());
        let cancel_midway = || {
            cancel.cancel();
            Ok("part")
        };
        cache.get(&(), &cancel, cancel_midway).unwrap();
        assert_eq!(cache.get(&(), &CancellationToken::default(), || Ok("whole")).unwrap(), "whole");
    }

    #[test]
    fn a_slow_value_is_kept_however_many_overtake_it() {
        let (cache, cancel) =
            (Cache::new(1, 1, |key: &usize, _: &bool| key << 10), CancellationToken::default());
        let slow =
            || (600..604).try_for_each(|key| cache.get(&key, &cancel, || Ok(false)).map(drop));
        cache.get(&1, &cancel, || slow().map(|()| true)).unwrap();
        assert!(cache.get(&1, &cancel, || Ok(false)).unwrap());
    }

    #[test]
    fn the_newest_entries_stay_even_past_the_bound() {
        assert_eq!(
            list_computed_keys(2, &[5000, 5001, 5000, 5001, 1, 5000]),
            [5000, 5001, 1, 5000]
        );
    }
}
