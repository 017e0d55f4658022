//! The counts that one place in the code must wait for, each with its reason.

use std::rc::Rc;

use crate::code::mir::InstId;
use crate::gpu::Counter;

pub struct Reason {
    /// The kind of cause, as `why` names it.
    pub code: &'static str,
    /// What it waits for, the youngest first.
    pub awaited: Vec<InstId>,
    /// What lowers the count to 0, where that is something else.
    pub forcing: Vec<InstId>,
    /// Why there is a wait at all.
    pub need: String,
    /// Why the count is no higher.
    pub limit: Option<String>,
    pub step: usize,
}

impl Reason {
    pub fn new(code: &'static str, awaited: Vec<InstId>, need: impl Into<String>) -> Self {
        Self { code, awaited, forcing: Vec::new(), need: need.into(), limit: None, step: 0 }
    }
}

#[derive(Clone)]
pub struct Want {
    pub count: u32,
    /// `None` for a field that is all ones.
    pub reason: Option<Rc<Reason>>,
}

#[derive(Clone, Default)]
pub struct Wants([Option<Want>; Counter::ALL.len()]);

impl Wants {
    pub fn get(&self, counter: Counter) -> Option<&Want> {
        self.0[counter as usize].as_ref()
    }

    pub fn has(&self, counter: Counter) -> bool {
        self.get(counter).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// Whether `count` would lower what is wanted.
    pub fn is_above(&self, counter: Counter, count: u32) -> bool {
        self.get(counter).is_none_or(|known| count < known.count)
    }

    /// The lowest count wins, and among equals the first reason.
    pub fn add(&mut self, counter: Counter, want: Want) {
        if self.is_above(counter, want.count) {
            self.0[counter as usize] = Some(want);
        }
    }

    pub fn take(&mut self, counters: &[Counter]) -> Self {
        let mut taken = Self::default();
        for &counter in counters {
            taken.0[counter as usize] = self.0[counter as usize].take();
        }
        taken
    }
}
