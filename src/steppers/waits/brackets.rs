//! What is in flight at one point of the function.
//!
//! Each counter numbers its events. A register's *score* is the number of the event that writes it,
//! and is pending while it lies above `done`. LLVM keeps only the numbers; the instructions are kept
//! beside them, since they are the answer to "which load".

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::events::{Event, Units};
use crate::code::mir::InstId;
use crate::gpu::{Bank, Counter};

/// No count lets more stay in flight, so older events are only counted.
const PLACES_KEPT: usize = 64;
/// How many paths' instructions are remembered for one place in a queue.
const PATHS_KEPT: usize = 4;

/// Sixteen bits of a register.
pub type Half = (Bank, u16);

/// What can have a score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Holder {
    Register(Half),
    AllOfLds,
    /// What this one of [`Brackets::lds_writes`] stands for.
    PartOfLds(usize),
    /// The last access that counts on two counters.
    LastFlat,
    LastGds,
}

#[derive(Clone, Copy)]
pub struct Pending {
    /// How many events were issued after it.
    pub younger: u32,
    pub issuer: InstId,
}

#[derive(Clone, Default)]
pub struct Queue {
    done: u32,
    issued: u32,
    scores: FxHashMap<Holder, (u32, InstId)>,
    /// The kinds issued since the last wait for 0, each with its latest instruction.
    pub kinds: Vec<(Event, Option<InstId>)>,
    /// Oldest first. A place has an instruction for each path, and none if another function issued it.
    pub places: VecDeque<Rc<[InstId]>>,
}

impl Queue {
    pub fn len(&self) -> u32 {
        self.issued - self.done
    }

    pub fn is_busy(&self) -> bool {
        !self.kinds.is_empty()
    }

    pub fn has(&self, wanted: Event) -> bool {
        self.kinds.iter().any(|(kind, _)| *kind == wanted)
    }

    pub fn push(&mut self, kind: Event, issuer: Option<InstId>) {
        self.issued += 1;
        self.places.push_back(issuer.into_iter().collect());
        self.note(kind, issuer);
        self.trim();
    }

    pub fn note(&mut self, kind: Event, issuer: Option<InstId>) {
        self.kinds.retain(|(known, _)| *known != kind);
        self.kinds.push((kind, issuer));
    }

    /// Gives `holder` the score of the youngest event.
    pub fn score(&mut self, holder: Holder, issuer: InstId) {
        self.scores.insert(holder, (self.issued, issuer));
    }

    pub fn pending(&self, holder: Holder) -> Option<Pending> {
        let &(score, issuer) = self.scores.get(&holder).filter(|(score, _)| *score > self.done)?;
        Some(Pending { younger: self.issued - score, issuer })
    }

    /// The instructions in flight, youngest first, less those of the youngest `skipped` events.
    pub fn issuers(&self, skipped: u32) -> impl Iterator<Item = InstId> {
        self.places.iter().rev().skip(skipped as usize).flat_map(|place| place.iter().copied())
    }

    pub fn keep_at_most(&mut self, count: u32) {
        self.done = self.done.max(self.issued.saturating_sub(count));
        self.trim();
    }

    fn trim(&mut self) {
        let kept = PLACES_KEPT.min(self.len() as usize);
        self.places.drain(..self.places.len().saturating_sub(kept));
    }

    /// Aligns the two at their young ends, and keeps the younger of each pair of scores.
    fn merge(&mut self, other: &Self) -> Option<Tightening> {
        let mut tightening = None;
        for &(kind, issuer) in &other.kinds {
            if !self.has(kind) {
                self.kinds.push((kind, issuer));
                tightening = Some(Tightening::Kind(kind));
            }
        }
        let (done, shift) = (self.done, other.len().saturating_sub(self.len()));
        self.scores.retain(|_, (score, _)| *score > done);
        self.scores.values_mut().for_each(|(score, _)| *score += shift);
        self.issued += shift;
        let arriving = other.scores.keys().filter_map(|&it| Some((it, other.pending(it)?)));
        let mut younger: Vec<_> = arriving
            .filter(|&(it, new)| self.pending(it).is_none_or(|old| new.younger < old.younger))
            .collect();
        younger.sort_by_key(|&(holder, pending)| (pending.younger, holder));
        for &(holder, pending) in &younger {
            self.scores.insert(holder, (self.issued - pending.younger, pending.issuer));
        }
        for (age, theirs) in other.places.iter().rev().enumerate() {
            let Some(index) = self.places.len().checked_sub(age + 1) else {
                self.places.push_front(Rc::clone(theirs));
                continue;
            };
            let ours = &self.places[index];
            let mut new = theirs.iter().filter(|issuer| !ours.contains(issuer)).peekable();
            if new.peek().is_some() {
                self.places[index] = ours.iter().chain(new).copied().take(PATHS_KEPT).collect();
            }
        }
        younger.first().map(|&(_, pending)| Tightening::Younger(pending)).or(tightening)
    }
}

/// What a merge brought that may call for a lower count.
#[derive(Clone, Copy)]
pub enum Tightening {
    Kind(Event),
    Younger(Pending),
    Unit,
}

#[derive(Clone, Default)]
pub struct Brackets {
    queues: [Queue; Counter::ALL.len()],
    /// The units from which a register has been loaded since it was last waited for.
    pub units: FxHashMap<Half, Units>,
    /// One write of LDS for each set of alias tags.
    pub lds_writes: Vec<InstId>,
}

impl Index<Counter> for Brackets {
    type Output = Queue;

    fn index(&self, counter: Counter) -> &Queue {
        &self.queues[counter as usize]
    }
}

impl IndexMut<Counter> for Brackets {
    fn index_mut(&mut self, counter: Counter) -> &mut Queue {
        &mut self.queues[counter as usize]
    }
}

impl Brackets {
    pub fn is_busy(&self) -> bool {
        self.queues.iter().any(Queue::is_busy)
    }

    /// The kinds that make `counter` finish out of order, if it does.
    pub fn disorder(&self, counter: Counter) -> Option<Vec<(Event, Option<InstId>)>> {
        let mut kinds: Vec<(Event, Option<InstId>)> = self[counter].kinds.clone();
        if self[counter].has(Event::SmemAccess) {
            kinds.retain(|(kind, _)| *kind == Event::SmemAccess);
            return Some(kinds);
        }
        // Stores, samples and ray queries that share the load counter are in order with its loads.
        if counter == Counter::Load {
            kinds.retain(|(kind, _)| matches!(kind, Event::VmemAccess | Event::VmemReadAccess));
        }
        (kinds.len() > 1).then_some(kinds)
    }

    /// A `count` above 0 proves nothing of a `counter` that is out of order.
    pub fn wait_for(&mut self, counter: Counter, count: u32) {
        let issued: u32 = self[counter].issued;
        if count == 0 && issued > 0 {
            self[counter] = Queue { done: issued, issued, ..Queue::default() };
        } else if self.disorder(counter).is_none() {
            self[counter].keep_at_most(count);
        }
    }

    pub fn pending_flat(&self) -> Option<InstId> {
        let pending = |counter| self[counter].pending(Holder::LastFlat);
        pending(Counter::Load).or(pending(Counter::Lds)).map(|flat| flat.issuer)
    }

    /// As in LLVM, `lds_writes` stays what the first path brought.
    pub fn merge(&mut self, other: &Self) -> Option<Tightening> {
        let mut tightening = None;
        for (ours, theirs) in self.queues.iter_mut().zip(&other.queues) {
            tightening = tightening.or(ours.merge(theirs));
        }
        for (&half, &units) in &other.units {
            let known = self.units.entry(half).or_default();
            tightening = tightening.or((!known.contains(units)).then_some(Tightening::Unit));
            *known |= units;
        }
        tightening
    }
}
