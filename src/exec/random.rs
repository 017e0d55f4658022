//! Seeded values for arguments and memory.

use super::cell::ones;
use super::float::Format;
use super::memory;
use super::shape::Scalar;

/// SplitMix64's step. It is ours so that a seed means the same in every build.
pub fn mix(seed: u64, key: u64) -> u64 {
    let mut bits = seed.wrapping_add(key.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = mix(self.0, 0);
        self.0
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit.max(1)
    }

    pub fn pick<T: Copy + Default>(&mut self, choices: &[T]) -> T {
        choices.get(self.below(choices.len() as u64) as usize).copied().unwrap_or_default()
    }
}

/// A kind of value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    /// 0 to 9, and floats in quarters, whose sums and products stay exact.
    Digits,
    /// Counts and lengths that take a kernel through its loops, and not for long.
    Sizes,
    /// Digits, and the function's own constants with their neighbours.
    Own,
    /// Values next to the powers of two at which types end, and the special floats.
    Edges,
    Wild,
}

impl Pool {
    /// `constants` are the function's.
    pub fn draw(self, scalar: Scalar, constants: &[i128], random: &mut Random) -> u128 {
        match scalar {
            Scalar::Int(bits) => self.integer(bits, constants, random) as u128 & ones(bits),
            Scalar::Float(format) => self.float(format, random).into(),
            Scalar::Pointer(_) if scalar.bits() == 64 => memory::far_address(random.next()).into(),
            Scalar::Pointer(_) => u128::from(random.next()) & 0xff0,
        }
    }

    fn integer(self, bits: u32, constants: &[i128], random: &mut Random) -> i128 {
        let nearby = i128::from(random.pick(&[0, 0, 1, -1]));
        let top = (1_u128 << (bits - 1)) as i128;
        match (self, random.below(10)) {
            (Self::Own, 0..5) | (Self::Edges, 0) if !constants.is_empty() => {
                random.pick(constants).wrapping_add(nearby)
            }
            (Self::Digits | Self::Own, _) | (Self::Edges, 0) => random.below(10).into(),
            (Self::Sizes, _) => random.pick(&[0, 1, 2, 3, 3, 4, 5, 8, 8, 16, 17, 33, 64, 70, 300]),
            (Self::Edges, 1..6) => random.pick(&[0, 1, -1, -1, top, top, top.wrapping_sub(1), -2]),
            (Self::Edges, 6..8) => {
                let power = 1_i128 << (random.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 63]) % bits);
                random.pick(&[1, 1, -1]) * power + nearby
            }
            _ => {
                let wild = i128::from(random.next()) << 64 | i128::from(random.next());
                let is_cut = self == Self::Edges && random.below(2) == 0;
                if is_cut { wild >> (128 - 1 - random.below(bits.into())) } else { wild }
            }
        }
    }

    fn float(self, format: Format, random: &mut Random) -> u64 {
        let sign = random.pick(&[0, 0, format.sign()]);
        let normal = 1 << format.fraction_bits();
        sign | match (self, random.below(4)) {
            (Self::Digits | Self::Sizes | Self::Own, _) => {
                format.round(random.below(17) as f64 / 4.0)
            }
            (Self::Edges, 0) => {
                let nan = format.round(f64::NAN);
                random.pick(&[0, 0, 1, normal, format.infinity() - 1, format.infinity(), nan])
            }
            (Self::Edges, 1) => format.round(random.pick(&[
                0.5,
                1.0,
                1.5,
                2.0,
                2.5,
                255.0,
                32768.0,
                2_147_483_648.0,
            ])),
            (Self::Edges, 2) => random.below(format.infinity()),
            _ => format.round(random.below(1 << 53) as f64 / (1_u64 << 49) as f64),
        }
    }
}
