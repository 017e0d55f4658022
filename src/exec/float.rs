//! The four float formats. Arithmetic is done in `f64` and rounded once, which is exact for all.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Half,
    Brain,
    Single,
    Double,
}

impl Format {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::Brain => 16,
            Self::Single => 32,
            Self::Double => 64,
        }
    }

    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Brain => 7,
            Self::Single => 23,
            Self::Double => 52,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn infinity(self) -> u64 {
        (self.sign() - 1) >> self.fraction_bits() << self.fraction_bits()
    }

    fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    pub fn bias(self) -> i32 {
        (self.infinity() >> (self.fraction_bits() + 1)) as i32
    }

    pub fn smallest_normal(self) -> f64 {
        power_of_two(1 - self.bias())
    }

    fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    /// As it is stored, with its bias.
    pub fn exponent(self, bits: u64) -> i32 {
        (self.magnitude(bits) >> self.fraction_bits()) as i32
    }

    pub fn is_denormal(self, bits: u64) -> bool {
        self.exponent(bits) == 0 && self.magnitude(bits) != 0
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    pub fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits & self.quiet_bit() == 0
    }

    pub fn flushed(self, bits: u64) -> u64 {
        if self.exponent(bits) == 0 { bits & self.sign() } else { bits }
    }

    /// Its bit among the ten of `llvm.is.fpclass` and `V_CMP_CLASS`.
    pub fn class(self, bits: u64) -> u32 {
        let magnitude = self.magnitude(bits);
        if self.is_nan(bits) {
            return u32::from(!self.is_signalling(bits));
        }
        let size = u32::from(magnitude > 0)
            + u32::from(self.exponent(bits) > 0)
            + u32::from(magnitude == self.infinity());
        if bits & self.sign() == 0 { 6 + size } else { 5 - size }
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Brain => f32::from_bits((bits as u32) << 16).into(),
            Self::Half => {
                let (exponent, fraction) = (self.exponent(bits), (bits & 0x3ff) as f64);
                let magnitude = match exponent {
                    0 => fraction * power_of_two(-24),
                    31 if self.is_nan(bits) => f64::NAN,
                    31 => f64::INFINITY,
                    _ => (fraction + 1024.0) * power_of_two(exponent - 25),
                };
                if bits & 0x8000 == 0 { magnitude } else { -magnitude }
            }
        }
    }

    /// To the nearest, and in a tie to the even one. Every NaN becomes the same one.
    #[inline]
    pub fn round(self, value: f64) -> u64 {
        match self {
            _ if value.is_nan() => self.infinity() | self.quiet_bit(),
            Self::Double => value.to_bits(),
            Self::Single => (value as f32).to_bits().into(),
            Self::Half | Self::Brain => self.narrow(value, f64::round_ties_even, self.infinity()),
        }
    }

    pub fn round_to_zero(self, value: f64) -> u64 {
        if value.is_finite() {
            self.narrow(value, f64::trunc, self.infinity() - 1)
        } else {
            self.round(value)
        }
    }

    fn narrow(self, value: f64, to_integer: fn(f64) -> f64, largest: u64) -> u64 {
        let magnitude = value.abs().min(power_of_two(200));
        let exponent = (Self::Double.exponent(magnitude.to_bits()) - 1023).max(1 - self.bias());
        let scale = power_of_two(self.fraction_bits() as i32 - exponent);
        // The hidden bit, and any carry out of it, add themselves to the exponent.
        let bits = (((exponent + self.bias() - 1) as u64) << self.fraction_bits())
            + to_integer(magnitude * scale) as u64;
        bits.min(largest) | if value.is_sign_negative() { self.sign() } else { 0 }
    }

    pub fn rounded(self, value: f64) -> f64 {
        self.value(self.round(value))
    }

    /// The bits of a constant that IR writes as a double. A NaN keeps its payload.
    pub fn of_constant(self, double: u64) -> u64 {
        if !Self::Double.is_nan(double) {
            return self.round(f64::from_bits(double));
        }
        let payload = (double & ((1 << 52) - 1)) >> (52 - self.fraction_bits());
        ((double >> 63) * self.sign()) | self.infinity() | payload
    }

    /// `a * b + c`, such that rounding it to this format is the only rounding.
    pub fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        let sum = a.mul_add(b, c);
        if self == Self::Double || !sum.is_finite() {
            return sum;
        }
        let error = sum_error(a * b, c);
        if error == 0.0 || sum.to_bits() & 1 == 1 {
            sum
        } else if error > 0.0 {
            sum.next_up()
        } else {
            sum.next_down()
        }
    }

    /// An integer, such that rounding it to this format is the only rounding.
    pub fn of_integer(self, magnitude: u128, is_negative: bool) -> f64 {
        let excess =
            if self == Self::Double { 0 } else { 75_u32.saturating_sub(magnitude.leading_zeros()) };
        let kept = magnitude >> excess;
        let sticky = u128::from(kept << excess != magnitude);
        let value = ((kept | sticky) << excess) as f64;
        if is_negative { -value } else { value }
    }
}

/// What rounding takes from `a + b`.
pub fn sum_error(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let part = sum - a;
    (a - (sum - part)) + (b - part)
}

/// `exponent` must be that of a normal double.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A fraction from 0.5 up to 1, and its exponent. Zero, infinity and NaN have the exponent 0.
pub fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let lift = if value.is_normal() { 0 } else { 64 };
    let bits = (value * power_of_two(lift)).to_bits();
    let fraction = f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52);
    (fraction, Format::Double.exponent(bits) - 1022 - lift)
}

pub fn ldexp(value: f64, exponent: i128) -> f64 {
    let (fraction, own) = frexp(value);
    let total = exponent.saturating_add(own.into()).clamp(-2000, 2000) as i32;
    // Only the second product can round.
    fraction * power_of_two(total / 2) * power_of_two(total - total / 2)
}

/// It passes over a NaN, and takes -0 for less than 0.
pub fn min_number(a: f64, b: f64) -> f64 {
    if a.is_nan() || !b.is_nan() && b.total_cmp(&a).is_lt() { b } else { a }
}

pub fn max_number(a: f64, b: f64) -> f64 {
    -min_number(-a, -b)
}

/// A NaN wins.
pub fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { min_number(a, b) }
}

pub fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}

pub const LESS: u8 = 1;
pub const EQUAL: u8 = 2;
pub const GREATER: u8 = 4;
pub const UNORDERED: u8 = 8;

/// Which one of the four relations holds.
pub fn relation<T: PartialOrd + Copy>(a: T, b: T) -> u8 {
    a.partial_cmp(&b).map_or(UNORDERED, |order| 1 << (order as i8 + 1))
}

/// The hardware's MODE register.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub register: u32,
    /// The code says that the sign of a zero does not matter.
    pub ignores_zero_signs: bool,
}

impl Mode {
    pub const ROUNDING: u32 = 0xf;
    pub const SINGLE_DENORMALS: u32 = 0x30;
    pub const OTHER_DENORMALS: u32 = 0xc0;
    pub const INPUT_DENORMALS: u32 = 0x50;
    pub const OUTPUT_DENORMALS: u32 = 0xa0;
    pub const CLAMPS_NAN: u32 = 0x100;
    pub const IEEE: u32 = 0x200;

    pub fn has(self, bits: u32) -> bool {
        self.register & bits == bits
    }

    fn denormals(self, format: Format) -> u32 {
        self.register >> if matches!(format, Format::Single | Format::Brain) { 4 } else { 6 }
    }

    pub fn reads_denormals(self, format: Format) -> bool {
        self.denormals(format) & 1 != 0
    }

    pub fn writes_denormals(self, format: Format) -> bool {
        self.denormals(format) & 2 != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_narrow_float_rounds_to_itself_and_ties_go_to_even() {
        for format in [Format::Half, Format::Brain] {
            for bits in 0..format.infinity() - 1 {
                let (value, next) = (format.value(bits), format.value(bits + 1));
                assert_eq!(format.round(-value), bits | format.sign());
                assert_eq!(format.round(value.midpoint(next)), bits + (bits & 1));
                assert_eq!(format.round_to_zero(next.next_down()), bits);
            }
        }
        assert_eq!(Format::Half.round(65520.0), 0x7c00);
    }

    #[test]
    fn nothing_is_rounded_twice() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [a, b, c] = [(); 3].map(|()| f32::from_bits(random.u32(..) & 0xbfff_f001));
            let ours = Format::Single.round(Format::Single.fma(a.into(), b.into(), c.into()));
            assert_eq!(ours, u64::from(a.mul_add(b, c).to_bits()));
        }
        let above_a_tie = (1 << 60) + (1 << 36) + 1;
        let ours = Format::Single.round(Format::Single.of_integer(above_a_tie, false));
        assert_eq!(ours, u64::from((above_a_tie as f32).to_bits()));
        assert_eq!(ldexp(3.0, -1075).to_bits(), 2);
    }
}
