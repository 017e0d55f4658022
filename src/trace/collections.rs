//! The lists, sets, maps and tables of an algorithm. Each records its own changes, so what is shown
//! is what the algorithm used. Making one under a name already in use empties the earlier one.

use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Mark, Recorder, StepRange};

/// Joins the cells of a table row in [`Entry::text`].
pub const CELL_SEPARATOR: &str = " | ";

/// A worklist may have held a million entries, so those of another time are passed over in runs.
const RUN: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    List,
    Set,
    Map,
    Table { columns: &'static [&'static str] },
}

/// What a collection of names means in a picture of the CFG, or in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphRole {
    /// The part of the graph being worked on.
    Region,
    /// A stack of blocks in the order in which they will run: the last pushed runs first.
    Order,
    /// A label for each block, as in `%block ← %label`.
    Labels,
    /// The values that differ between lanes, which a listing can tint.
    Divergent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Push,
    Pop,
    Insert,
    Remove,
}

impl Op {
    pub fn name(self) -> &'static str {
        match self {
            Self::Push => "push",
            Self::Pop => "pop",
            Self::Insert => "insert",
            Self::Remove => "remove",
        }
    }

    pub fn adds(self) -> bool {
        matches!(self, Self::Push | Self::Insert)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub text: Arc<str>,
    pub life: StepRange,
    /// Orders the entries: one that replaces another takes its rank.
    pub(super) rank: u32,
}

/// Everything that a named collection ever held.
#[derive(Clone, Debug)]
pub struct Collection {
    pub name: &'static str,
    pub shape: Shape,
    pub role: Option<GraphRole>,
    pub(super) entries: Vec<Entry>,
    /// For each [`RUN`] entries, the steps through which any of them lives.
    pub(super) spans: Vec<StepRange>,
}

impl Collection {
    pub(super) fn index(&mut self) {
        let span = |run: &[Entry]| run.iter().map(|entry| entry.life).reduce(StepRange::spanning);
        self.spans = self.entries.chunks(RUN).filter_map(span).collect();
    }

    /// The contents once `step` is done, with the items that it removed still in place.
    pub fn items_at(&self, step: usize) -> Vec<(&Entry, Mark)> {
        let runs = self.entries.chunks(RUN).zip(&self.spans);
        let live_runs = runs.filter(|(_, span)| span.mark_at(step).is_some());
        let entries = live_runs.flat_map(|(run, _)| run).filter(|entry| !entry.life.is_empty());
        let mut items: Vec<_> =
            entries.filter_map(|entry| Some((entry, entry.life.mark_at(step)?))).collect();
        items.sort_by_key(|(entry, _)| entry.rank);
        items
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct CollectionId(pub u16);

#[derive(Clone, Copy, Debug)]
pub(super) struct EntryId(pub u32);

/// A stack or sequence. It reads as a slice.
#[derive(Debug)]
pub struct List<T> {
    id: CollectionId,
    items: Vec<T>,
    entries: Vec<EntryId>,
}

impl<T> List<T> {
    pub fn new(trace: &mut Recorder, name: &'static str) -> Self {
        Self { id: trace.open(name, Shape::List), items: Vec::new(), entries: Vec::new() }
    }

    pub fn push(&mut self, trace: &mut Recorder, item: T, label: impl Into<Arc<str>>) {
        self.items.push(item);
        self.entries.push(trace.add(self.id, Op::Push, label, None));
    }

    pub fn pop(&mut self, trace: &mut Recorder) -> Option<T> {
        trace.retire(self.id, Op::Pop, self.entries.pop()?);
        self.items.pop()
    }

    pub fn replace(
        &mut self,
        trace: &mut Recorder,
        index: usize,
        item: T,
        label: impl Into<Arc<str>>,
    ) {
        self.items[index] = item;
        self.entries[index] = trace.add(self.id, Op::Insert, label, Some(self.entries[index]));
    }

    pub fn clear(&mut self, trace: &mut Recorder) {
        self.items.clear();
        self.entries.clear();
        trace.empty(self.id);
    }
}

impl List<Arc<str>> {
    /// Makes it hold `labels`, as a queue would come to: by losing old items and gaining new ones.
    pub fn mirror(&mut self, trace: &mut Recorder, labels: Vec<Arc<str>>) {
        let gone =
            (0..self.len()).find(|&gone| labels.starts_with(&self[gone..])).unwrap_or(self.len());
        self.items.drain(..gone);
        self.entries.drain(..gone).for_each(|entry| trace.retire(self.id, Op::Pop, entry));
        for label in labels.into_iter().skip(self.len()) {
            self.push(trace, Arc::clone(&label), label);
        }
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

/// A map that iterates in insertion order. A label spells out key and value: `%v → %v.bc`.
#[derive(Debug)]
pub struct Map<K, V> {
    id: CollectionId,
    items: IndexMap<K, (V, EntryId), FxBuildHasher>,
}

impl<K: Hash + Eq, V> Map<K, V> {
    pub fn new(trace: &mut Recorder, name: &'static str) -> Self {
        Self::shaped(trace, name, Shape::Map)
    }

    fn shaped(trace: &mut Recorder, name: &'static str, shape: Shape) -> Self {
        Self { id: trace.open(name, shape), items: IndexMap::default() }
    }

    /// A key that is already there keeps its position.
    pub fn insert(&mut self, trace: &mut Recorder, key: K, value: V, label: impl Into<Arc<str>>) {
        let replaced = self.items.get(&key).map(|(_, entry)| *entry);
        self.items.insert(key, (value, trace.add(self.id, Op::Insert, label, replaced)));
    }

    pub fn remove(&mut self, trace: &mut Recorder, key: &K) -> Option<V> {
        let (value, entry) = self.items.shift_remove(key)?;
        trace.retire(self.id, Op::Remove, entry);
        Some(value)
    }

    pub fn clear(&mut self, trace: &mut Recorder) {
        self.items.clear();
        trace.empty(self.id);
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.items.get(key).map(|(value, _)| value)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.items.contains_key(key)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.items.iter().map(|(key, (value, _))| (key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

/// A set that iterates in insertion order.
#[derive(Debug)]
pub struct Set<T>(Map<T, ()>);

impl<T: Hash + Eq> Set<T> {
    pub fn new(trace: &mut Recorder, name: &'static str) -> Self {
        Self(Map::shaped(trace, name, Shape::Set))
    }

    /// Whether the item is new.
    pub fn insert(&mut self, trace: &mut Recorder, item: T, label: impl Into<Arc<str>>) -> bool {
        let is_new = !self.contains(&item);
        if is_new {
            self.0.insert(trace, item, (), label);
        }
        is_new
    }

    pub fn clear(&mut self, trace: &mut Recorder) {
        self.0.clear(trace);
    }

    pub fn contains(&self, item: &T) -> bool {
        self.0.contains_key(item)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.0.items.keys()
    }
}

/// Rows of working that the user watches fill in.
#[derive(Debug)]
pub struct Table(CollectionId);

impl Table {
    pub fn new(trace: &mut Recorder, name: &'static str, columns: &'static [&'static str]) -> Self {
        Self(trace.open(name, Shape::Table { columns }))
    }

    pub fn add_row(&mut self, trace: &mut Recorder, cells: &[&str]) {
        trace.add(self.0, Op::Push, cells.join(CELL_SEPARATOR), None);
    }
}
