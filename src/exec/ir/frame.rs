//! One call of a function by one wave: what its rows hold, and where its lanes wait.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{CONSTANT, Edge, Function, Row, Step};
use crate::exec::cell::{Cell, Marks};
use crate::exec::lanes::{first_lane, has_lane, lanes_of};

const UNSET: Cell = Cell { bits: 0, poison: u128::MAX, marks: Marks::empty() };

/// One scalar across the wave.
#[derive(Clone)]
pub struct Values {
    /// The others are unset.
    lanes: u64,
    cells: Cells,
}

#[derive(Clone)]
enum Cells {
    Alike(Cell),
    /// Up to the last lane that is set. A copy shares them.
    Each(Rc<[Cell]>),
}

impl Values {
    pub fn alike(lanes: u64, cell: Cell) -> Self {
        Self { lanes, cells: Cells::Alike(cell) }
    }

    /// With `is_alike`, only the first lane is asked.
    #[inline]
    pub fn from_fn(lanes: u64, is_alike: bool, mut cell: impl FnMut(usize) -> Cell) -> Self {
        if lanes != 0 && (is_alike || lanes.is_power_of_two()) {
            return Self::alike(lanes, cell(first_lane(lanes)));
        }
        let each =
            (0..width(lanes)).map(|lane| if has_lane(lanes, lane) { cell(lane) } else { UNSET });
        Self { lanes, cells: Cells::Each(each.collect()) }
    }

    #[inline]
    fn view(&self) -> View<'_> {
        match &self.cells {
            Cells::Alike(cell) => View::alike(self.lanes, cell),
            Cells::Each(cells) => View { lanes: self.lanes, cells, index_mask: usize::MAX },
        }
    }

    /// Takes `lanes` from `new`, and keeps the others.
    fn update(&mut self, lanes: u64, new: Self) {
        if self.lanes & !lanes == 0 {
            *self = Self { lanes: new.lanes & lanes, ..new };
            return;
        }
        let new = new.view();
        if let Cells::Each(cells) = &mut self.cells
            && let Some(cells) = Rc::get_mut(cells).filter(|cells| cells.len() >= width(lanes))
        {
            lanes_of(lanes).for_each(|lane| cells[lane] = *new.at(lane));
            self.lanes |= lanes;
        } else {
            let old = self.view();
            let cell = |lane| *if has_lane(lanes, lane) { new } else { old }.at(lane);
            *self = Self::from_fn(self.lanes | lanes, false, cell);
        }
    }
}

fn width(lanes: u64) -> usize {
    lanes.bit_width() as usize
}

/// A row or a constant, ready to be read in many lanes.
#[derive(Clone, Copy)]
struct View<'a> {
    lanes: u64,
    cells: &'a [Cell],
    /// 0 where one cell serves every lane.
    index_mask: usize,
}

impl<'a> View<'a> {
    fn alike(lanes: u64, cell: &'a Cell) -> Self {
        Self { lanes, cells: std::slice::from_ref(cell), index_mask: 0 }
    }

    #[inline]
    fn at(self, lane: usize) -> &'a Cell {
        if has_lane(self.lanes, lane) { &self.cells[lane & self.index_mask] } else { &UNSET }
    }

    fn is_alike_in(self, lanes: u64) -> bool {
        self.index_mask == 0 && lanes & !self.lanes == 0
    }
}

/// The sources of a step, in the lanes that take it.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    views: [View<'a>; 3],
    lanes: u64,
}

impl Sources<'_> {
    pub fn are_alike(&self) -> bool {
        self.views.iter().all(|view| view.is_alike_in(self.lanes))
    }

    /// Sources that are the same in all lanes are computed once.
    #[inline]
    pub fn map(&self, compute: impl Fn([&Cell; 3]) -> Cell) -> Values {
        self.map_with_lane(self.are_alike(), |sources, _| compute(sources))
    }

    #[inline]
    pub fn map_with_lane(
        &self,
        is_alike: bool,
        mut compute: impl FnMut([&Cell; 3], usize) -> Cell,
    ) -> Values {
        let [a, b, c] = self.views;
        Values::from_fn(self.lanes, is_alike, |lane| {
            compute([a.at(lane), b.at(lane), c.at(lane)], lane)
        })
    }
}

pub struct Frame<'a> {
    pub(super) function: &'a Function,
    rows: Vec<Values>,
    pub next: usize,
    pub active: u64,
    /// The lanes in each slot.
    pub waiting: BTreeMap<u32, u64>,
}

impl<'a> Frame<'a> {
    pub(super) fn new(function: &'a Function, lanes: u64) -> Self {
        let rows = vec![Values::alike(0, UNSET); function.rows.max(1) as usize];
        Self { function, rows, next: 0, active: 0, waiting: BTreeMap::from([(0, lanes)]) }
    }

    #[inline]
    fn view(&self, row: Row) -> View<'_> {
        if row & CONSTANT == 0 {
            self.rows[row as usize].view()
        } else {
            View::alike(u64::MAX, &self.function.constants[(row ^ CONSTANT) as usize])
        }
    }

    #[inline]
    pub fn get(&self, row: Row, lane: usize) -> &Cell {
        self.view(row).at(lane)
    }

    pub fn is_alike(&self, row: Row, lanes: u64) -> bool {
        self.view(row).is_alike_in(lanes)
    }

    pub fn values(&self, row: Row) -> Values {
        if row & CONSTANT == 0 {
            self.rows[row as usize].clone()
        } else {
            Values::alike(u64::MAX, *self.get(row, 0))
        }
    }

    #[inline]
    pub(super) fn sources(&self, step: &Step, lanes: u64) -> Sources<'_> {
        let [a, b, c] = step.sources;
        Sources { views: [self.view(a), self.view(b), self.view(c)], lanes }
    }

    pub fn set(&mut self, row: Row, lanes: u64, values: Values) {
        self.rows[row as usize].update(lanes, values);
    }

    /// The PHIs all read before any writes.
    pub(super) fn follow(&mut self, edge: &Edge, lanes: u64) {
        if lanes == 0 {
            return;
        }
        let moved: Vec<Values> = edge.moves.iter().map(|&(_, from)| self.values(from)).collect();
        for (&(to, _), values) in edge.moves.iter().zip(moved) {
            self.set(to, lanes, values);
        }
        *self.waiting.entry(edge.slot).or_default() |= lanes;
    }
}
