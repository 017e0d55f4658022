//! A wave's registers, as cells of 32 bits. Any cell may be the same in all lanes or not: straight
//! after selection even an SGPR can hold a value for each lane.

use std::rc::Rc;

use crate::exec::lanes::{PerLane, all_lanes, first_lane, has_lane, lanes_of};
use crate::exec::random::mix;
use crate::gpu::{Bank, PhysReg};

const AGPRS: u32 = 256;
const SGPRS: u32 = 512;
const TTMPS: u32 = 620;
const VCC: u32 = 636;
const EXEC: u32 = 638;
const M0: u32 = 640;
/// SCC is kept as a lane mask: all ones or zero, unless its sources differed between lanes.
const SCC: u32 = 641;
const FLAT_SCRATCH: u32 = 643;
/// Takes what is written to the null register, and stands for the scratch descriptor until it has one.
const SINK: u32 = 645;
/// The virtual registers start here.
pub const PHYSICAL: u32 = 650;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Vector,
    /// `vreg_1`: a mask that is written under exec, like a vector register.
    LaneBits,
}

/// A register, or a part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub cell: u32,
    pub shift: u32,
    pub bits: u32,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Place(Place),
    Number(u64),
}

impl From<Place> for Operand {
    fn from(place: Place) -> Self {
        Self::Place(place)
    }
}

impl Place {
    pub const M0: Self = Self::scalar(M0, 32);
    pub const SINK: Self = Self::scalar(SINK, 128);
    pub const STACK_POINTER: Self = Self::sgpr(32);

    const fn scalar(cell: u32, bits: u32) -> Self {
        Self { cell, shift: 0, bits, kind: Kind::Scalar }
    }

    pub const fn sgpr(number: u32) -> Self {
        Self::scalar(SGPRS + number, 32)
    }

    pub const fn ttmp(number: u32) -> Self {
        Self::scalar(TTMPS + number, 32)
    }

    pub const fn vgpr(number: u32) -> Self {
        Self { kind: Kind::Vector, ..Self::scalar(number, 32) }
    }

    pub const fn exec(wave: usize) -> Self {
        Self::scalar(EXEC, wave as u32)
    }

    pub const fn vcc(wave: usize) -> Self {
        Self::scalar(VCC, wave as u32)
    }

    pub const fn scc(wave: usize) -> Self {
        Self::scalar(SCC, wave as u32)
    }

    pub fn from_physical(reg: PhysReg, wave: usize) -> Option<Self> {
        let (first, bits) = (u32::from(reg.first()), u32::from(reg.bits));
        let (start, kind) = match reg.bank {
            Bank::Vgpr if first + bits / 32 <= AGPRS => (0, Kind::Vector),
            Bank::Agpr => (AGPRS, Kind::Vector),
            Bank::Sgpr => (SGPRS, Kind::Scalar),
            Bank::Ttmp => (TTMPS, Kind::Scalar),
            Bank::Vcc => (VCC, Kind::Scalar),
            Bank::Exec => (EXEC, Kind::Scalar),
            Bank::M0 => (M0, Kind::Scalar),
            Bank::FlatScratch => (FLAT_SCRATCH, Kind::Scalar),
            Bank::Null => (SINK, Kind::Scalar),
            Bank::Scc => return Some(Self::scc(wave)),
            _ => return None,
        };
        Some(Self {
            cell: start + first,
            shift: u32::from(reg.halves().start % 2) * 16,
            bits,
            kind,
        })
    }

    /// `bits` of it from `offset` up, as far as it has them.
    pub fn part(self, offset: u32, bits: u32) -> Self {
        let start = self.shift + offset.min(self.bits.saturating_sub(1));
        Self {
            cell: self.cell + start / 32,
            shift: start % 32,
            bits: bits.min(self.bits.saturating_sub(offset)).max(1),
            kind: self.kind,
        }
    }

    pub fn words(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        (0..self.bits.div_ceil(32)).map(move |word| self.part(32 * word, 32))
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits.min(64))
    }
}

#[derive(Clone)]
struct Cell {
    word: u32,
    /// If it has these, `word` means nothing. A copy shares them.
    lanes: Option<Rc<[u32; 64]>>,
}

impl Cell {
    fn lanes_mut(&mut self) -> &mut [u32; 64] {
        Rc::make_mut(self.lanes.get_or_insert_with(|| Rc::new([self.word; 64])))
    }
}

pub struct Registers {
    cells: Vec<Cell>,
    pub wave: usize,
    pub all: u64,
    junk: u64,
}

impl Registers {
    /// With only the physical ones. `junk` 0 fills them with zeros, and 1 with ones.
    pub fn new(wave: usize, junk: u64) -> Self {
        let mut registers = Self { cells: Vec::new(), wave, all: all_lanes(wave), junk };
        registers.add((0..PHYSICAL.into()).map(|cell: u64| !cell));
        registers.set(Place::scc(64), (junk & 1).wrapping_neg(), 0);
        registers.set(Place::exec(64), 0, 0);
        registers
    }

    /// A callee's: a copy of the physical ones, and virtual ones of its own.
    pub fn for_function(&self, seeds: &[u64]) -> Self {
        let mut registers = Self { cells: self.cells[..PHYSICAL as usize].to_vec(), ..*self };
        registers.add(seeds.iter().copied());
        registers
    }

    fn add(&mut self, seeds: impl Iterator<Item = u64>) {
        let junk =
            |seed| if self.junk < 2 { self.junk.wrapping_neg() } else { mix(self.junk, seed) };
        self.cells.extend(seeds.map(|seed| Cell { word: junk(seed) as u32, lanes: None }));
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Takes over a physical register as `callee` left it.
    pub fn receive(&mut self, callee: &Self, place: Place) {
        for word in place.words() {
            self.cells[word.cell as usize] = callee.cells[word.cell as usize].clone();
        }
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(Place::exec(self.wave).into())
    }

    /// Its value, if that is known to be the same in every lane.
    #[inline]
    pub fn uniform(&self, operand: Operand) -> Option<u64> {
        let place = match operand {
            Operand::Number(number) => return Some(number),
            Operand::Place(place) if place.kind == Kind::LaneBits => {
                return Some(self.mask(operand));
            }
            Operand::Place(place) => place,
        };
        let word = |cell: u32| {
            Some(&self.cells[cell as usize])
                .filter(|it| it.lanes.is_none())
                .map(|it| u64::from(it.word))
        };
        let high = if place.bits > 32 { word(place.cell + 1)? } else { 0 };
        Some((high << 32 | word(place.cell)?) >> place.shift & place.mask())
    }

    pub fn get(&self, operand: Operand, lane: usize) -> u64 {
        let place = match operand {
            Operand::Place(place) if place.kind != Kind::LaneBits => place,
            _ => return self.uniform(operand).unwrap_or(0),
        };
        let high = if place.bits > 32 { self.word(place.cell + 1, lane) } else { 0 };
        (high << 32 | self.word(place.cell, lane)) >> place.shift & place.mask()
    }

    #[inline]
    fn word(&self, cell: u32, lane: usize) -> u64 {
        let cell = &self.cells[cell as usize];
        cell.lanes.as_ref().map_or(cell.word, |lanes| lanes[lane]).into()
    }

    /// Up to 64 bits of it, in every lane.
    #[inline]
    pub fn read(&self, operand: Operand) -> PerLane {
        let mut values = [0; 64];
        self.read_into(operand, &mut values);
        values
    }

    /// The lanes that the wave lacks are left as they are.
    pub fn read_into(&self, operand: Operand, values: &mut PerLane) {
        let values = &mut values[..self.wave];
        let place = match (self.uniform(operand), operand) {
            (None, Operand::Place(place)) => place,
            (value, _) => return values.fill(value.unwrap_or(0)),
        };
        let low = &self.cells[place.cell as usize];
        match &low.lanes {
            Some(lanes) => {
                values.iter_mut().zip(&**lanes).for_each(|(it, word)| *it = (*word).into());
            }
            None => values.fill(low.word.into()),
        }
        if place.bits > 32 {
            let high = &self.cells[place.cell as usize + 1];
            let add = |(value, word): (&mut u64, &u32)| *value |= u64::from(*word) << 32;
            match &high.lanes {
                Some(lanes) => values.iter_mut().zip(&**lanes).for_each(add),
                None => values.iter_mut().zip(std::iter::repeat(&high.word)).for_each(add),
            }
        }
        if place.shift != 0 || !place.bits.is_multiple_of(32) {
            let mask = place.mask();
            for value in values {
                *value = *value >> place.shift & mask;
            }
        }
    }

    /// As a lane mask. Where lanes have copies of their own, each lane's bit is from its copy.
    #[inline]
    pub fn mask(&self, operand: Operand) -> u64 {
        let (place, uniform) = match operand {
            Operand::Number(number) => return number & self.all,
            Operand::Place(place) if place.kind == Kind::LaneBits => (place, None),
            Operand::Place(place) => (place, self.uniform(operand)),
        };
        uniform.unwrap_or_else(|| self.gathered(place)) & self.all
    }

    fn gathered(&self, place: Place) -> u64 {
        let is_bits = place.kind == Kind::LaneBits;
        let values = self.read(Place { kind: Kind::Vector, ..place }.into());
        let bit =
            |lane: usize| if is_bits { values[lane] << lane } else { values[lane] & 1 << lane };
        (0..self.wave).fold(0, |mask, lane| mask | bit(lane))
    }

    /// Writes up to 64 bits that are the same in every lane. A scalar register ignores `exec`.
    #[inline]
    pub fn set(&mut self, place: Place, value: u64, exec: u64) {
        match place.kind {
            Kind::LaneBits => {
                self.write_each(
                    Place { bits: 32, ..place },
                    |lane| has_lane(value, lane).into(),
                    exec,
                );
            }
            Kind::Scalar if place.bits < 32 => {
                let old = self.word(place.cell, 0) & !(place.mask() << place.shift);
                self.set(
                    Place::scalar(place.cell, 32),
                    old | (value & place.mask()) << place.shift,
                    exec,
                );
            }
            Kind::Vector if exec != self.all || place.bits < 32 => {
                self.write_each(place, |_| value, exec);
            }
            _ => {
                self.cells[place.cell as usize] = Cell { word: value as u32, lanes: None };
                if place.bits > 32 {
                    self.cells[place.cell as usize + 1] =
                        Cell { word: (value >> 32) as u32, lanes: None };
                }
            }
        }
    }

    /// Writes up to 64 bits in each lane of `exec`.
    pub fn write(&mut self, place: Place, values: &PerLane, exec: u64) {
        if place.kind == Kind::LaneBits {
            let mask = lanes_of(exec).fold(0, |mask, lane| mask | values[lane] & 1 << lane);
            return self.set(place, mask, exec);
        }
        self.write_each(place, |lane| values[lane], exec);
    }

    #[inline]
    fn write_each(&mut self, place: Place, value: impl Fn(usize) -> u64, exec: u64) {
        for (word, from) in place.words().zip([0, 32]) {
            let lanes = self.cells[word.cell as usize].lanes_mut();
            let mask = (word.mask() << word.shift) as u32;
            let mut write = |lane: usize| {
                lanes[lane] =
                    lanes[lane] & !mask | ((value(lane) >> from) as u32) << word.shift & mask;
            };
            // A plain count of lanes lets the compiler do several at once.
            if exec & exec.wrapping_add(1) == 0 {
                (0..exec.trailing_ones().min(64) as usize).for_each(&mut write);
            } else {
                lanes_of(exec).for_each(&mut write);
            }
        }
    }

    /// Copies as many bits as both have. They may overlap.
    pub fn copy(&mut self, to: Place, from: Operand, exec: u64) {
        let source = match from {
            Operand::Place(source)
                if source.kind != Kind::LaneBits && to.kind != Kind::LaneBits =>
            {
                source
            }
            Operand::Place(_) if to.kind == Kind::LaneBits => {
                return self.set(to, self.mask(from), exec);
            }
            _ => return self.set(to, self.get(from, 0), exec),
        };
        let bits = to.bits.min(source.bits);
        let words = to.part(0, bits).words().zip(source.part(0, bits).words());
        if bits > 32 && to.cell > source.cell {
            words.rev().for_each(|(to, from)| self.copy_word(to, from, exec));
        } else {
            words.for_each(|(to, from)| self.copy_word(to, from, exec));
        }
    }

    fn copy_word(&mut self, to: Place, from: Place, exec: u64) {
        if let Some(value) = self.uniform(from.into()) {
            return self.set(to, value, exec);
        }
        let is_whole = |place: Place| (place.shift, place.bits) == (0, 32);
        if to.kind == Kind::Vector && exec == self.all && is_whole(to) && is_whole(from) {
            self.cells[to.cell as usize] = self.cells[from.cell as usize].clone();
            return;
        }
        let values = self.read(from.into());
        let first = values[first_lane(exec)];
        if to.kind == Kind::Scalar && lanes_of(exec).all(|lane| values[lane] == first) {
            self.set(to, first, exec);
        } else {
            self.write(to, &values, exec);
        }
    }
}
