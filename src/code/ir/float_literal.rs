//! Floating-point literals, in the syntax of every release.
//!
//! From LLVM 23 on, the value of a literal depends on its type: `1.000000e-01` is rounded to that
//! type, `f0x3C00` is its bit pattern, and the payload of `+nan(0x1)` is in its significand.

use super::Type;

const DOUBLE_FRACTION_BITS: u32 = 52;

/// A binary floating-point format whose every value an `f64` holds exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FloatFormat {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl FloatFormat {
    const HALF: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    const BFLOAT: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    const FLOAT: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    const DOUBLE: Self = Self { exponent_bits: 11, fraction_bits: DOUBLE_FRACTION_BITS };

    /// Returns `None` unless `ty` is `half`, `bfloat`, `float` or `double`.
    pub fn from_type(ty: &Type) -> Option<Self> {
        match ty {
            Type::Float { name: "half", .. } => Some(Self::HALF),
            Type::Float { name: "bfloat", .. } => Some(Self::BFLOAT),
            Type::Float { name: "float", .. } => Some(Self::FLOAT),
            Type::Float { name: "double", .. } => Some(Self::DOUBLE),
            _ => None,
        }
    }

    /// Returns the bits of the `f64` that equals `literal` in this format.
    pub fn parse_literal(self, literal: &str) -> Option<u64> {
        let parse_hex = |prefix: &str| u64::from_str_radix(literal.strip_prefix(prefix)?, 16).ok();
        (parse_hex("f0x").and_then(|bits: u64| self.widen_bits(bits)))
            .or_else(|| Self::HALF.widen_bits(parse_hex("0xH")?))
            .or_else(|| Self::BFLOAT.widen_bits(parse_hex("0xR")?))
            .or_else(|| parse_hex("0x"))
            .or_else(|| self.parse_non_finite(literal))
            .or_else(|| self.parse_decimal(literal).map(f64::to_bits))
    }

    /// Parses `+inf`, `-qnan`, `+nan(0x1)` and `+snan(0x1)`.
    fn parse_non_finite(self, literal: &str) -> Option<u64> {
        let magnitude: &str = literal.strip_prefix(['+', '-'])?;
        let quiet_bit: u64 = 1 << (self.fraction_bits - 1);
        let parse_payload = |prefix: &str| {
            let digits: &str = magnitude.strip_prefix(prefix)?.strip_suffix(')')?;
            u64::from_str_radix(digits, 16).ok().filter(|&payload: &u64| payload < quiet_bit)
        };
        let fraction: u64 = match magnitude {
            "inf" => 0,
            "qnan" => quiet_bit,
            _ => parse_payload("snan(0x").or_else(|| Some(parse_payload("nan(0x")? | quiet_bit))?,
        };
        Some(u64::from(literal.starts_with('-')) << 63 | self.encode_non_finite(fraction))
    }

    fn encode_non_finite(self, fraction: u64) -> u64 {
        f64::INFINITY.to_bits() | fraction << (DOUBLE_FRACTION_BITS - self.fraction_bits)
    }

    fn parse_decimal(self, literal: &str) -> Option<f64> {
        let value: f64 = literal.parse().ok().filter(|_| literal.contains('.'))?;
        Some(match self {
            Self::DOUBLE => value,
            Self::FLOAT => literal.parse::<f32>().ok()?.into(),
            _ => {
                let exponent: i32 = (value.abs().to_bits() >> DOUBLE_FRACTION_BITS) as i32 - 1023;
                let ulp: f64 = self.compute_ulp(exponent + self.get_bias());
                (value / ulp).round_ties_even() * ulp
            }
        })
    }

    fn get_bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn compute_ulp(self, biased_exponent: i32) -> f64 {
        2_f64.powi(biased_exponent.max(1) - self.get_bias() - self.fraction_bits as i32)
    }

    /// Converts a bit pattern of this format to that of an `f64`, or returns `None` if `bits` is too
    /// wide. A NaN keeps its payload and its quiet bit.
    fn widen_bits(self, bits: u64) -> Option<u64> {
        if self == Self::DOUBLE {
            return Some(bits);
        }
        let sign: u64 = bits >> (self.exponent_bits + self.fraction_bits);
        let max_exponent: u64 = (1 << self.exponent_bits) - 1;
        let exponent: u64 = bits >> self.fraction_bits & max_exponent;
        let fraction: u64 = bits & ((1 << self.fraction_bits) - 1);
        let magnitude: u64 = if exponent == max_exponent {
            self.encode_non_finite(fraction)
        } else {
            let significand: u64 = fraction | u64::from(exponent > 0) << self.fraction_bits;
            (significand as f64 * self.compute_ulp(exponent as i32)).to_bits()
        };
        (sign <= 1).then_some(sign << 63 | magnitude)
    }
}

/// Rewrites each float literal in `line` as the hexadecimal bits of a `double`, so that the output
/// of different releases can be compared. A literal has the float type that last precedes it.
pub fn canonicalize_float_literals(line: &str) -> std::borrow::Cow<'_, str> {
    let pattern: &regex::Regex = regex::regex!(
        r#""[^"]*"|[%@!][-\w.$]+|\b(?:half|b?float|double|\w*fp(?:80|128))\b|\bf?0x\w+|-?\d+\.\d+e[-+]\d+|[-+](?:inf|qnan|s?nan\(\w+\))"#
    );
    let mut format: Option<FloatFormat> = None;
    pattern.replace_all(line, |captures: &regex::Captures| {
        let token: &str = &captures[0];
        if let Some((ty @ Type::Float { .. }, _)) = Type::leading(token) {
            format = FloatFormat::from_type(&ty);
        }
        let bits: Option<u64> = format.and_then(|format: FloatFormat| format.parse_literal(token));
        bits.map_or_else(|| token.to_owned(), |bits: u64| format!("0x{bits:016X}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_of_each_syntax_are_exact() {
        for (format, literal, expected) in [
            (FloatFormat::DOUBLE, "-1.500000e+00", -1.5),
            (FloatFormat::DOUBLE, "1.000000e-01", 0.1),
            (FloatFormat::FLOAT, "1.000000e-01", f64::from(0.1_f32)),
            (FloatFormat::FLOAT, "0x3FB99999A0000000", f64::from(0.1_f32)),
            (FloatFormat::FLOAT, "f0x00000001", f64::from(f32::from_bits(1))),
            (FloatFormat::HALF, "0xH7BFF", 65504.0),
            (FloatFormat::HALF, "0xH8001", -1.0 / 16_777_216.0),
            (FloatFormat::HALF, "-5.960460e-08", -1.0 / 16_777_216.0),
            (FloatFormat::HALF, "-0.000000e+00", -0.0),
            (FloatFormat::HALF, "0xHFC00", f64::NEG_INFINITY),
            (FloatFormat::HALF, "f0x3C00", 1.0),
            (FloatFormat::BFLOAT, "f0x3C00", 1.0 / 128.0),
            (FloatFormat::BFLOAT, "0xR3FC0", 1.5),
            (FloatFormat::BFLOAT, "+inf", f64::INFINITY),
        ] {
            assert_eq!(format.parse_literal(literal), Some(expected.to_bits()), "{literal}");
        }
        assert_eq!(FloatFormat::HALF.parse_literal("0xH7D00"), Some(0x7FF4 << 48));
        assert_eq!(FloatFormat::HALF.parse_literal("+snan(0x100)"), Some(0x7FF4 << 48));
        assert_eq!(FloatFormat::HALF.parse_literal("f0x10000"), None);
    }
}
