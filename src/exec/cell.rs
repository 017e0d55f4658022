//! One value of IR or of memory, with all that the language leaves open about it.

use bitflags::bitflags;

bitflags! {
    /// Why right code might compute other bits than the reference did.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// It was rounded where fast-math flags or the hardware allow other roundings.
        const INEXACT = 1;
        /// It hangs on a free choice, or on the order of lanes and waves.
        const LOOSE = 2;
        /// An address in LDS or scratch. It is good for an access, but its bits may be any.
        const PLACED = 4;
        /// A NaN that was computed. It is sure to be one, but not which.
        const NAN = 8;
    }
}

impl Marks {
    /// The marks of what is computed from such a value's bits.
    pub fn derived(self) -> Self {
        let is_loose = self.intersects(Self::LOOSE | Self::PLACED | Self::NAN);
        (self & Self::INEXACT) | if is_loose { Self::LOOSE } else { Self::empty() }
    }

    pub fn is_comparable(self) -> bool {
        !self.derived().contains(Self::LOOSE)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    /// Where it is poison, what the hardware would be likely to compute.
    pub bits: u128,
    /// The bits that are poison. In the reference, also those that are undefined.
    pub poison: u128,
    pub marks: Marks,
}

impl Cell {
    pub const fn known(bits: u128) -> Self {
        Self { bits, poison: 0, marks: Marks::empty() }
    }

    pub fn is_poison(&self) -> bool {
        self.poison != 0
    }

    /// `bits` of it, from `shift` up.
    pub fn part(&self, shift: u32, bits: u32) -> Self {
        let cut = |whole: u128| whole >> shift & ones(bits);
        Self { bits: cut(self.bits), poison: cut(self.poison), marks: self.marks }
    }

    pub fn marked(self, marks: Marks) -> Self {
        Self { marks: self.marks | marks, ..self }
    }

    pub fn poisoned_if(self, is_poison: bool, bits: u32) -> Self {
        Self { poison: if is_poison { ones(bits) } else { self.poison }, ..self }
    }
}

/// The lowest `bits` bits.
#[inline]
pub fn ones(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits.min(128)).unwrap_or(0)
}

/// The lowest `bits` bits, as a signed number.
#[inline]
pub fn signed(value: u128, bits: u32) -> i128 {
    let spare = 128 - bits.clamp(1, 128);
    (value << spare) as i128 >> spare
}
