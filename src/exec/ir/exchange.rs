//! The steps in which lanes see one another.

use super::pure::derived;
use crate::code::ir::Update;
use crate::exec::atomic::updated;
use crate::exec::cell::{Cell, Marks, ones};
use crate::exec::float::Format;
use crate::exec::lanes::{self, Fetch, addressed_lane, first_lane, has_lane, lanes_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Exchange {
    ReadFirst,
    Read,
    Write,
    Ballot,
    InverseBallot,
    SetInactive,
    /// `ds.bpermute`.
    Gather,
    /// `ds.permute`.
    Scatter,
    /// The sources are the old value, the one to exchange, and for rows their selectors.
    Pattern(lanes::Exchange),
    Reduce(Update),
}

/// A wave at an exchange.
pub struct Lanes<F> {
    /// Gives a source, by its index, in a lane.
    pub source: F,
    pub exec: u64,
    pub size: usize,
    pub permute_span: usize,
    pub is_reference: bool,
}

impl<F: Fn(usize, usize) -> Cell> Lanes<F> {
    /// An inactive lane's value is undefined.
    fn of_lane(&self, source: usize, lane: usize, bits: u32) -> Cell {
        (self.source)(source, lane)
            .poisoned_if(self.is_reference && !has_lane(self.exec, lane), bits)
    }

    /// A source that has to be the same in all lanes. The compiler takes any lane's.
    fn uniform(&self, source: usize) -> Cell {
        let first = (self.source)(source, first_lane(self.exec));
        let varies = self.is_reference
            && lanes_of(self.exec).any(|lane| (self.source)(source, lane).bits != first.bits);
        first.marked(if varies { Marks::LOOSE } else { Marks::empty() })
    }

    /// The result in `lane`. One that is [`Exchange::is_uniform`] has the same in all.
    pub fn apply(&self, exchange: Exchange, lane: usize, bits: u32) -> Cell {
        let by = |cell: Cell, chooser: Cell| {
            cell.marked(chooser.marks.derived()).poisoned_if(chooser.is_poison(), bits)
        };
        let (own, none) = (|source| (self.source)(source, lane), Cell::default());
        match exchange {
            Exchange::ReadFirst => self.of_lane(0, first_lane(self.exec), bits),
            Exchange::Read => {
                let chosen = self.uniform(1);
                let is_outside = self.is_reference && chosen.bits >= self.size as u128;
                by(self.of_lane(0, chosen.bits as usize % self.size, bits), chosen)
                    .poisoned_if(is_outside, bits)
            }
            Exchange::Write => {
                let chosen = self.uniform(1);
                by(
                    if chosen.bits as usize % self.size == lane { self.uniform(0) } else { own(2) },
                    chosen,
                )
            }
            Exchange::Ballot => lanes_of(self.exec).fold(none, |mask, lane| {
                let vote = (self.source)(0, lane);
                derived(mask.bits | (vote.bits & 1) << lane, bits, false, [&mask, &vote, &none])
            }),
            Exchange::InverseBallot => {
                derived(self.uniform(0).bits >> lane, 1, false, [&self.uniform(0), &none, &none])
            }
            Exchange::SetInactive => own(usize::from(!has_lane(self.exec, lane))),
            Exchange::Gather => {
                let from = addressed_lane(own(0).bits as u64, lane, self.permute_span);
                by(if has_lane(self.exec, from) { (self.source)(1, from) } else { none }, own(0))
            }
            Exchange::Scatter => lanes_of(self.exec).fold(none, |received, from| {
                let address = (self.source)(0, from);
                let is_mine = addressed_lane(address.bits as u64, from, self.permute_span) == lane;
                by(
                    if is_mine { (self.source)(1, from).marked(received.marks) } else { received },
                    address,
                )
            }),
            Exchange::Pattern(mut pattern) => {
                let mut chooser = none;
                if let lanes::Exchange::Rows { selectors, .. } = &mut pattern {
                    chooser = self.uniform(2);
                    *selectors = chooser.bits as u64;
                }
                let cell = match pattern.fetch(lane, self.exec, self.size) {
                    Fetch::Lane(from) => self.of_lane(1, from, bits),
                    Fetch::Zero => none,
                    Fetch::Old => own(0),
                };
                by(cell, chooser)
            }
            Exchange::Reduce(update) => {
                let combine = |a: Cell, b: Cell| {
                    derived(
                        updated(update, a.bits, b.bits, bits, Format::Single),
                        bits,
                        false,
                        [&a, &b, &none],
                    )
                };
                lanes_of(self.exec)
                    .map(|lane| (self.source)(0, lane))
                    .reduce(combine)
                    .unwrap_or(Cell { poison: ones(bits), ..none })
            }
        }
    }
}

impl Exchange {
    pub fn is_uniform(self) -> bool {
        matches!(self, Self::ReadFirst | Self::Read | Self::Ballot | Self::Reduce(_))
    }
}
