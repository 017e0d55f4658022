//! Which constants an operand encodes for free, and which fit in a 32-bit literal.

use super::{Feature, Gpu, Lanes};

/// How an operand reads a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    I16,
    F16,
    Bf16,
    I32,
    F32,
    I64,
    F64,
    PackedI16,
    PackedF16,
    PackedBf16,
    Packed32,
}

/// The bits of 0.5, 1, 2 and 4, then of 1/(2π), then the sign bit.
type Floats = ([u64; 4], u64, u64);

const HALVES: Floats = ([0x3800, 0x3c00, 0x4000, 0x4400], 0x3118, 1 << 15);
const BFLOATS: Floats = ([0x3f00, 0x3f80, 0x4000, 0x4080], 0x3e22, 1 << 15);
const SINGLES: Floats =
    ([0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000], 0x3e22_f983, 1 << 31);
const DOUBLES: Floats =
    ([0x3fe << 52, 0x3ff << 52, 0x400 << 52, 0x401 << 52], 0x3fc4_5f30_6dc9_c882, 1 << 63);

impl Type {
    pub const NAMES: [(&str, Self); 11] = [
        ("i16", Self::I16),
        ("f16", Self::F16),
        ("bf16", Self::Bf16),
        ("i32", Self::I32),
        ("f32", Self::F32),
        ("i64", Self::I64),
        ("f64", Self::F64),
        ("2i16", Self::PackedI16),
        ("2f16", Self::PackedF16),
        ("2bf16", Self::PackedBf16),
        ("2x32", Self::Packed32),
    ];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(own, _)| *own == name).map(|(_, ty)| *ty)
    }

    pub fn bits(self) -> u16 {
        match self {
            Self::I16 | Self::F16 | Self::Bf16 => 16,
            Self::I64 | Self::F64 | Self::Packed32 => 64,
            _ => 32,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub fn is_packed_16(self) -> bool {
        matches!(self, Self::PackedI16 | Self::PackedF16 | Self::PackedBf16)
    }

    pub fn is_inline(self, value: i64, gpu: &Gpu) -> bool {
        // Without this feature LLVM inlines no half at all, yet it never asks for packed halves.
        let has_inverse = gpu.has(Feature::InlineInverse2Pi) || self.is_packed_16();
        let is_small = |value: i64| (-16..=64).contains(&value);
        let is_among = |bits: u64, (powers, inverse_2pi, sign): Floats| {
            powers.contains(&(bits & !sign)) || (has_inverse && bits == inverse_2pi)
        };
        let word =
            |floats| is_small((value as i32).into()) || is_among((value as u32).into(), floats);
        let half = |floats| {
            let fits =
                gpu.has(Feature::HalfInsts) && has_inverse && (-0x8000..=0xffff).contains(&value);
            fits && (is_small((value as i16).into()) || is_among((value as u16).into(), floats))
        };
        match self {
            Self::I16 => is_small(value),
            Self::F16 => half(HALVES),
            Self::Bf16 => half(BFLOATS),
            Self::I32 | Self::F32 | Self::PackedI16 | Self::Packed32 => word(SINGLES),
            Self::I64 | Self::F64 => is_small(value) || is_among(value as u64, DOUBLES),
            Self::PackedF16 => word(HALVES),
            Self::PackedBf16 => word(BFLOATS),
        }
    }

    /// Why 32 bits of literal cannot stand for `value` in a 64-bit operand, if so.
    pub fn literal_problem(self, value: i64, gpu: &Gpu) -> Option<&'static str> {
        match self {
            _ if self.bits() < 64 || Self::I64.is_inline(value, gpu) => None,
            Self::F64 => (value as u32 != 0).then_some("a double's low half must be zero"),
            _ => (!(0..1 << 31).contains(&value)).then_some("it must lie in 0 to 2^31-1"),
        }
    }
}

/// One subregister of a constant, sign-extended.
pub fn slice(value: i64, lanes: Option<Lanes>) -> Option<i64> {
    match lanes {
        None => Some(value),
        Some(Lanes { offset: offset @ ..64, bits: 32 }) => Some(((value >> offset) as i32).into()),
        Some(Lanes { offset: offset @ ..64, bits: 16 }) => Some(((value >> offset) as i16).into()),
        Some(_) => None,
    }
}
