//! What a run leaves behind, and where two runs differ in it.

use std::borrow::Cow;

use super::cell::{Cell, Marks, ones};
use super::globals::Globals;
use super::lanes::lanes_of;
use super::launch::Shared;
use super::memory::{Image, Memory, PAGE, Page, Pages};

/// One scalar of the result.
#[derive(Clone)]
pub struct Returned {
    pub bits: u32,
    pub lanes: Vec<Cell>,
}

/// How many bytes of a result can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compared {
    pub all: usize,
    /// Of those, the ones that a pass may round otherwise if it changes float operations.
    pub inexact: usize,
}

impl std::iter::Sum for Compared {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            all: a.all + b.all,
            inexact: a.inexact + b.inexact,
        })
    }
}

pub struct Outcome {
    pub returned: Vec<Returned>,
    /// The pages that were written, of those that outlive the call.
    pub pages: Pages,
    pub steps: u64,
    /// For each of the function's blocks, whether any lane got there.
    pub blocks: Vec<bool>,
}

impl Outcome {
    pub fn new(
        returned: Vec<Returned>,
        memory: Memory,
        shared: Shared,
        steps: u64,
        blocks: Vec<bool>,
    ) -> Self {
        let mut pages = memory.pages;
        pages.retain(|number, page| page.written != 0 && shared.has(number * PAGE as u64));
        Self { returned, pages, steps, blocks }
    }

    pub fn comparable_bytes(&self, exec: u64) -> Compared {
        let returned = self.returned.iter().flat_map(|part| {
            let cells =
                lanes_of(exec).map(|lane| &part.lanes[lane]).filter(|cell| !cell.is_poison());
            cells.map(|cell| (cell.marks, part.bits.div_ceil(8) as usize))
        });
        let stored = self.pages.values().flat_map(|page| {
            lanes_of(page.written)
                .filter(|&at| page.poison[at] != 0xff)
                .map(|at| (page.marks[at], 1))
        });
        let count = |(marks, all): (Marks, usize)| Compared {
            all,
            inexact: if marks.contains(Marks::INEXACT) { all } else { 0 },
        };
        returned.chain(stored).filter(|(marks, _)| marks.is_comparable()).map(count).sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// One scalar of the result, and how many it has.
    Returned { part: usize, parts: usize, lane: usize },
    /// Up to four bytes, from this key on.
    Memory(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub output: Output,
    /// Its number in the workgroup.
    pub thread: usize,
    pub expected: u128,
    /// For poison, what the hardware would be likely to compute.
    pub got: u128,
    pub is_poison: bool,
}

impl Difference {
    /// Whether the bits are right, though the language no longer promises that.
    pub fn is_only_poison(&self) -> bool {
        self.expected == self.got
    }
}

pub struct Comparison<'a> {
    pub expected: &'a Outcome,
    /// The run whose roundings inexact values are held to. With none, they are not compared.
    pub rounded: Option<&'a Outcome>,
    pub exec: u64,
    pub image: &'a Image,
    pub globals: &'a Globals,
}

impl Comparison<'_> {
    /// The first in which the bits differ, or failing that the first that is poison.
    pub fn difference(&self, got: &Outcome, only: Option<Output>) -> Option<Difference> {
        let mut poisoned = None;
        let mut all = self.in_result(got).chain(self.in_memory(got));
        let found = all.find(|difference| {
            let counts = match (only, difference.output) {
                (Some(Output::Memory(wanted)), Output::Memory(key)) => wanted / 4 == key / 4,
                (only, output) => only.is_none_or(|only| only == output),
            };
            poisoned = poisoned.or(counts.then_some(*difference));
            counts && !difference.is_only_poison()
        });
        found.or(poisoned)
    }

    /// The bits that `expected` fixes, and what they must be. `rounded` gives those of that run.
    fn wanted(
        &self,
        expected: &Cell,
        rounded: impl FnOnce(&Outcome) -> u128,
    ) -> Option<(u128, u128)> {
        let bits = if expected.marks.contains(Marks::INEXACT) {
            rounded(self.rounded?)
        } else {
            expected.bits
        };
        expected.marks.is_comparable().then_some((!expected.poison, bits))
    }

    fn in_result<'s>(&'s self, got: &'s Outcome) -> impl Iterator<Item = Difference> + 's {
        let parts = self.expected.returned.len();
        lanes_of(self.exec)
            .flat_map(move |lane| (0..parts).map(move |part| (lane, part)))
            .filter_map(move |(lane, part)| {
                let cell = |outcome: &Outcome| {
                    outcome.returned.get(part).map_or_else(Cell::default, |it| it.lanes[lane])
                };
                let (expected, got) = (cell(self.expected), cell(got));
                let (fixed, wanted) = self.wanted(&expected, |rounded| cell(rounded).bits)?;
                let fixed = fixed & ones(self.expected.returned[part].bits);
                let is_poison = got.poison & fixed != 0;
                (is_poison || (got.bits ^ wanted) & fixed != 0).then_some(Difference {
                    output: Output::Returned { part, parts, lane },
                    thread: lane,
                    expected: wanted & fixed,
                    got: got.bits & fixed,
                    is_poison,
                })
            })
    }

    fn page<'o>(&self, outcome: &'o Outcome, number: u64) -> Cow<'o, Page> {
        outcome.pages.get(&number).map_or_else(
            || Cow::Owned(*self.image.page(number, self.globals)),
            |page| Cow::Borrowed(&**page),
        )
    }

    fn in_memory<'s>(&'s self, got: &'s Outcome) -> impl Iterator<Item = Difference> + 's {
        let mut numbers: Vec<u64> =
            self.expected.pages.keys().chain(got.pages.keys()).copied().collect();
        // What the reference wrote comes before any stray store.
        numbers.sort_unstable_by_key(|number| (!self.expected.pages.contains_key(number), *number));
        numbers.dedup();
        numbers.into_iter().flat_map(move |number| {
            let (expected, got) = (self.page(self.expected, number), self.page(got, number));
            let is_same = expected.bytes == got.bytes
                && got.poison == [0; PAGE]
                && self.rounded.is_none_or(|it| std::ptr::eq(it, self.expected));
            let words = (0..if is_same { 0 } else { PAGE }).step_by(4);
            words.filter_map(move |start| self.in_word(number, start, &expected, &got))
        })
    }

    fn in_word(
        &self,
        number: u64,
        start: usize,
        expected: &Page,
        got: &Page,
    ) -> Option<Difference> {
        let written = (expected.written | got.written) >> start & 0xf;
        let first = start + lanes_of(written).next()?;
        let (mut wanted, mut found, mut is_poison, mut thread) = (0, 0, false, None);
        for at in lanes_of(written).map(|byte| start + byte) {
            let cell = Cell {
                bits: expected.bytes[at].into(),
                poison: expected.poison[at].into(),
                marks: expected.marks[at],
            };
            let Some((fixed, bits)) =
                self.wanted(&cell, |rounded| self.page(rounded, number).bytes[at].into())
            else {
                continue;
            };
            let (byte, has_poison) =
                (u128::from(got.bytes[at]), u128::from(got.poison[at]) & fixed != 0);
            wanted |= (bits & fixed) << (8 * (at - first));
            found |= (byte & fixed) << (8 * (at - first));
            is_poison |= has_poison;
            if has_poison || (byte ^ bits) & fixed != 0 {
                let writer = if expected.written >> at & 1 == 1 { expected } else { got };
                thread = thread.or(Some(writer.writers[at].into()));
            }
        }
        let output = Output::Memory(number * PAGE as u64 + first as u64);
        Some(Difference { output, thread: thread?, expected: wanted, got: found, is_poison })
    }
}
