//! Finding the bytes whose value hangs on the order of lanes and waves, which a pass may change.

use rustc_hash::FxHashMap;

use super::atomic::commutes;
use super::memory::{PAGE, mask_of, spans};
use crate::code::ir::Update;

/// Lanes of one wave that do the very same at the same moment.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Party {
    pub wave: u8,
    pub lanes: u64,
}

impl Party {
    const MANY_WAVES: Self = Self { wave: u8::MAX, lanes: u64::MAX };

    fn is_within(self, other: Self) -> bool {
        self.lanes == 0 || self.wave == other.wave && self.lanes & !other.lanes == 0
    }

    fn with(self, other: Self) -> Self {
        match self.lanes {
            0 => other,
            _ if other.lanes == 0 => self,
            _ if self.wave == other.wave => Self { lanes: self.lanes | other.lanes, ..self },
            _ => Self::MANY_WAVES,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Update(Update),
}

/// What has happened to a byte since the last barrier.
#[derive(Clone, Copy, Default)]
struct History {
    round: u32,
    readers: Party,
    writers: Party,
    /// Set while only such updates have written it.
    update: Option<Update>,
}

/// How an access stands to those before it.
enum Meeting {
    Harmless,
    Contended,
    Raced,
}

impl History {
    fn add(&mut self, access: Access, party: Party, round: u32) -> Meeting {
        if self.round != round {
            *self = Self { round, ..Self::default() };
        }
        let is_raced = match access {
            Access::Read => {
                self.readers = self.readers.with(party);
                let is_own = party.is_within(self.writers) && self.update.is_none();
                self.writers.lanes != 0 && !is_own && self.writers != party
            }
            Access::Update(update) if commutes(update) && self.update == Some(update) => {
                self.writers = self.writers.with(party);
                let is_raced = !self.readers.is_within(party);
                if self.writers != party && !is_raced {
                    return Meeting::Contended;
                }
                is_raced
            }
            Access::Write | Access::Update(_) => {
                let is_raced = !self.writers.with(self.readers).is_within(party);
                let update = if let Access::Update(update) = access { Some(update) } else { None };
                *self = Self { round, readers: Party::default(), writers: party, update };
                is_raced
            }
        };
        if is_raced { Meeting::Raced } else { Meeting::Harmless }
    }
}

/// For each page, a bit for each byte.
#[derive(Default)]
pub struct Bytes(FxHashMap<u64, u64>);

impl Bytes {
    fn insert(&mut self, page: u64, at: usize) {
        *self.0.entry(page).or_default() |= 1 << at;
    }

    pub fn has_any(&self, key: u64, size: u32) -> bool {
        let has = |(page, range, _)| self.0.get(&page).is_some_and(|it| it & mask_of(&range) != 0);
        !self.0.is_empty() && spans(key, size).any(has)
    }
}

#[derive(Default)]
pub struct Races {
    pub raced: Bytes,
    /// Updated by several lanes in ways that commute. Only what the updates return is open.
    pub contended: Bytes,
}

impl Races {
    pub fn is_empty(&self) -> bool {
        self.raced.0.is_empty() && self.contended.0.is_empty()
    }
}

#[derive(Default)]
pub struct Watcher {
    histories: FxHashMap<u64, Box<[History; PAGE]>>,
    pub found: Races,
}

impl Watcher {
    /// A page's history is seven times the size of the page.
    pub fn is_full(&self) -> bool {
        self.histories.len() > 1 << 15
    }

    /// `round` counts the barriers so far.
    pub fn see(&mut self, key: u64, size: u32, access: Access, party: Party, round: u32) {
        for (page, range, _) in spans(key, size) {
            let new_page = || Box::new([History::default(); PAGE]);
            let histories = self.histories.entry(page).or_insert_with(new_page);
            for at in range {
                match histories[at].add(access, party, round) {
                    Meeting::Harmless => {}
                    Meeting::Contended => self.found.contended.insert(page, at),
                    Meeting::Raced => self.found.raced.insert(page, at),
                }
            }
        }
    }
}
