//! A recorded map of maps, shown with one line for each inner entry.

use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::trace::{Map, Recorder};

/// Groups, and the entries of each, keep the order in which they came.
pub struct Grouped<G, K, V> {
    entries: Map<(G, K), V>,
    keys: IndexMap<G, Vec<K>, FxBuildHasher>,
}

impl<G: Copy + Eq + Hash, K: Copy + Eq + Hash, V: Copy> Grouped<G, K, V> {
    pub fn new(trace: &mut Recorder, name: &'static str) -> Self {
        Self { entries: Map::new(trace, name), keys: IndexMap::default() }
    }

    pub fn insert(&mut self, trace: &mut Recorder, (group, key): (G, K), value: V, label: String) {
        if self.get(group, key).is_none() {
            self.keys.entry(group).or_default().push(key);
        }
        self.entries.insert(trace, (group, key), value, label);
    }

    pub fn get(&self, group: G, key: K) -> Option<V> {
        self.entries.get(&(group, key)).copied()
    }

    pub fn group(&self, group: G) -> impl Iterator<Item = (K, V)> + '_ {
        let keys = self.keys.get(&group).into_iter().flatten();
        keys.filter_map(move |&key| Some((key, self.get(group, key)?)))
    }

    pub fn groups(&self) -> impl Iterator<Item = G> + '_ {
        self.keys.keys().copied()
    }

    pub fn values(&self) -> impl Iterator<Item = V> + '_ {
        self.entries.iter().map(|(_, &value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}
