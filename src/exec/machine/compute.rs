//! A step of the scalar or the vector ALU: fetching its sources, and placing its results.

use super::registers::{Operand, Place, Registers};
use crate::exec::alu::Alu;
use crate::exec::float::Mode;
use crate::exec::lanes::{Exchange, Fetch, PerLane, first_lane, lanes_of};

/// Some of a value's bits.
#[derive(Clone, Copy, PartialEq)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
    pub is_signed: bool,
}

impl Field {
    pub const WHOLE: Self = Self::at(0, 64);

    pub const fn at(shift: u32, bits: u32) -> Self {
        Self { shift, bits, is_signed: false }
    }

    /// The low bits of `value`, widened as the field says.
    #[inline]
    pub fn widen(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.is_signed {
            ((value << spare) as i64 >> spare) as u64
        } else {
            value << spare >> spare
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Source {
    pub operand: Operand,
    pub field: Field,
    /// The sign bit, where it has `abs` and where it has `neg`.
    pub cleared: u64,
    pub flipped: u64,
}

impl Source {
    pub fn plain(operand: impl Into<Operand>) -> Self {
        Self { operand: operand.into(), field: Field::WHOLE, cleared: 0, flipped: 0 }
    }

    #[inline]
    fn modified(&self, value: u64) -> u64 {
        self.field.widen(value >> self.field.shift) & !self.cleared ^ self.flipped
    }

    fn read_into(&self, registers: &Registers, values: &mut PerLane) {
        registers.read_into(self.operand, values);
        if *self != Self::plain(self.operand) {
            values[..registers.wave].iter_mut().for_each(|value| *value = self.modified(*value));
        }
    }
}

#[derive(PartialEq)]
pub struct Compute {
    pub alu: Alu,
    pub sources: [Source; 3],
    pub result: Option<Place>,
    /// Where in its register the result goes. The rest is zero, or above it the sign.
    pub field: Field,
    pub flag: Option<Operand>,
    pub flags_out: [Option<Place>; 2],
    /// It runs even when no lane is on, and its flag is for all lanes.
    pub is_scalar: bool,
    /// How the first source comes from other lanes, and the registers that select among rows.
    pub exchange: Option<(Exchange, [Operand; 2])>,
}

impl Compute {
    pub fn new(alu: Alu, result: Option<Place>, sources: &[Source]) -> Self {
        Self {
            alu,
            sources: std::array::from_fn(|index| {
                sources.get(index).copied().unwrap_or(Source::plain(Operand::Number(0)))
            }),
            result,
            field: Field::WHOLE,
            flag: None,
            flags_out: [None; 2],
            is_scalar: false,
            exchange: None,
        }
    }

    pub fn take(&self, registers: &mut Registers, exec: u64, mode: Mode) {
        let flags = self.flag.map_or(0, |flag| registers.mask(flag));
        let is_set = flags == registers.all || flags & exec != 0;
        let is_mixed = is_set && flags & exec != exec;
        let [a, b, c] = self
            .sources
            .each_ref()
            .map(|source| Some(source.modified(registers.uniform(source.operand)?)));
        let flags_out = match (a, b, c) {
            (Some(a), Some(b), Some(c))
                if !is_mixed && !self.alu.reads_lane_number && self.exchange.is_none() =>
            {
                let mut lane = self.alu.lane(mode);
                lane.flag = is_set;
                let (bits, flag) = lane.compute([a, b, c]);
                self.result.inspect(|&result| registers.set(result, self.placed(bits), exec));
                u64::from(flag).wrapping_neg() & if self.is_scalar { registers.all } else { exec }
            }
            _ => self.take_in_each_lane(registers, exec, mode, flags),
        };
        for place in self.flags_out.into_iter().flatten() {
            registers.set(place, flags_out, exec);
        }
    }

    #[inline]
    fn placed(&self, bits: u64) -> u64 {
        self.field.widen(bits) << self.field.shift
    }

    fn take_in_each_lane(
        &self,
        registers: &mut Registers,
        mut exec: u64,
        mode: Mode,
        flags: u64,
    ) -> u64 {
        let mut values = [[0; 64]; 3];
        for (source, values) in self.sources.iter().zip(&mut values).take(self.alu.arity) {
            source.read_into(registers, values);
        }
        let [a, b, c] = &mut values;
        if let Some((mut exchange, [low, high])) = self.exchange {
            if let Exchange::Rows { selectors, .. } = &mut exchange {
                let [low, high] =
                    [low, high].map(|half| registers.get(half, first_lane(exec)) & 0xffff_ffff);
                *selectors = high << 32 | low;
            }
            let (own, on) = (*a, exec);
            for lane in lanes_of(on) {
                match exchange.fetch(lane, on, registers.wave) {
                    Fetch::Lane(from) => a[lane] = own[from],
                    Fetch::Zero => a[lane] = self.sources[0].modified(0),
                    Fetch::Old => exec &= !(1 << lane),
                }
            }
        }
        let alu = if self.flags_out == [None; 2] { self.alu.without_flag() } else { self.alu };
        let flags_out = alu.compute_in_each_lane(mode, a, [b, c], flags, exec);
        if let Some(result) = self.result {
            if self.field != Field::WHOLE {
                for bits in a.iter_mut() {
                    *bits = self.placed(*bits);
                }
            }
            registers.write(result, a, exec);
        }
        flags_out
    }
}
