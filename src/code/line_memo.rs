//! A value for each line of successive snapshots, computed once for each shared line.

use std::sync::Arc;

use rustc_hash::FxHashMap;

/// How far from its expected index a line is searched in the previous snapshot.
const MAX_SHIFT: usize = 48;

/// Lines are identified by address. Most are found in the previous snapshot without hashing.
pub struct LineMemo<T> {
    /// Retained so that no other line can reuse an address in `by_address`.
    snapshots: Vec<Arc<[Arc<str>]>>,
    /// For the last of `snapshots`.
    values: Arc<[T]>,
    by_address: FxHashMap<usize, T>,
}

impl<T> Default for LineMemo<T> {
    fn default() -> Self {
        Self { snapshots: Vec::new(), values: Arc::default(), by_address: FxHashMap::default() }
    }
}

impl<T: Copy> LineMemo<T> {
    /// Returns a value for each of `lines`. Calls `compute` only for lines that are new.
    pub fn map_lines<'a>(
        &mut self,
        lines: &'a Arc<[Arc<str>]>,
        mut compute: impl FnMut(&'a str) -> T,
    ) -> Arc<[T]> {
        let previous: Arc<[Arc<str>]> = self.snapshots.last().cloned().unwrap_or_default();
        if !Arc::ptr_eq(lines, &previous) {
            let mut next: usize = 0;
            let values = lines.iter().map(|line: &'a Arc<str>| {
                let is_at =
                    |index: &usize| previous.get(*index).is_some_and(|old| Arc::ptr_eq(old, line));
                let nearby: Option<usize> = (0..MAX_SHIFT).find_map(|shift| {
                    [next + shift, next.wrapping_sub(shift + 1)].into_iter().find(is_at)
                });
                next = nearby.unwrap_or(next) + 1;
                match nearby {
                    Some(index) => self.values[index],
                    None => *self
                        .by_address
                        .entry(line.as_ptr().addr())
                        .or_insert_with(|| compute(line)),
                }
            });
            self.values = values.collect();
            self.snapshots.push(Arc::clone(lines));
        }
        Arc::clone(&self.values)
    }
}
