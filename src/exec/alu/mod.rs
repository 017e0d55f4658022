//! What the scalar and vector ALUs compute in one lane, by the stem of the opcode's name.
//!
//! Sources are widened by their types and results are exact, so that one entry serves every width,
//! and clamps and carries follow from the result's range.

mod floats;
mod integers;

use super::cell::{ones, signed};
use super::float::{EQUAL, Format, GREATER, LESS, Mode, UNORDERED, relation};
use super::lanes::{PerLane, has_lane, lanes_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unsigned(u32),
    Signed(u32),
    Float(Format),
}

const WORD: Number = Number::Unsigned(32);

impl Number {
    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "F16" => Self::Float(Format::Half),
            "BF16" => Self::Float(Format::Brain),
            "F32" => Self::Float(Format::Single),
            "F64" => Self::Float(Format::Double),
            "IU4" | "IU8" | "UBYTE0" | "UBYTE1" | "UBYTE2" | "UBYTE3" => WORD,
            _ => match word.split_at_checked(1)? {
                ("B" | "U", bits) => Self::Unsigned(bits.parse().ok()?),
                ("I", bits) => Self::Signed(bits.parse().ok()?),
                _ => return None,
            },
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::Float(format) => format.bits(),
        }
    }

    pub fn format(self) -> Option<Format> {
        if let Self::Float(format) = self { Some(format) } else { None }
    }

    fn saturated(self, value: i128) -> i128 {
        match self {
            Self::Signed(bits) => value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1),
            _ => value.clamp(0, ones(self.bits()) as i128),
        }
    }
}

/// What one lane's computation sees.
pub struct Lane<'a> {
    alu: &'a Alu,
    mode: Mode,
    /// Each source as an integer. A float is here as its bits.
    a: i128,
    b: i128,
    c: i128,
    /// Each source that is a float.
    x: f64,
    y: f64,
    z: f64,
    /// The carry or the condition.
    pub flag: bool,
    pub number: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Compute {
    Int(fn(&Lane) -> i128),
    Float(fn(&Lane) -> f64),
}

/// What goes to SCC, or to the lane's bit of a mask.
#[derive(Clone, Copy, PartialEq)]
enum Flag {
    NonZero,
    OutOfRange,
    Of(fn(&Lane) -> bool),
}

#[derive(Clone, Copy, PartialEq)]
#[allow(clippy::struct_excessive_bools, reason = "each is a trait of its own")]
pub struct Alu {
    pub sources: [Number; 3],
    pub arity: usize,
    pub result: Number,
    compute: Compute,
    flag: Flag,
    /// Its only result is the flag.
    pub is_test: bool,
    pub reads_flag: bool,
    pub reads_lane_number: bool,
    /// The hardware gives only a value near this one.
    pub is_approximate: bool,
    /// It knows no denormals, whatever the mode.
    pub always_flushes: bool,
    /// The relations that a compare accepts, a truth table, or which sources are signed.
    pub table: u8,
    pub clamps: bool,
    /// 1 doubles a float result, 2 quadruples it and 3 halves it.
    pub omod: u8,
}

/// An opcode's name without its unit and its variants: `CVT_F32_F16`.
struct Stem<'a> {
    text: &'a str,
    /// Up to its first type.
    verb: &'a str,
    result: Number,
    source: Number,
    is_scalar: bool,
}

impl Stem<'_> {
    fn alu(&self, arity: usize, compute: Compute) -> Alu {
        Alu {
            sources: [self.source; 3],
            arity,
            result: self.result,
            compute,
            flag: Flag::NonZero,
            is_test: false,
            reads_flag: false,
            reads_lane_number: false,
            is_approximate: false,
            always_flushes: false,
            table: 0,
            clamps: false,
            omod: 0,
        }
    }

    fn int(&self, arity: usize, compute: fn(&Lane) -> i128) -> Alu {
        self.alu(arity, Compute::Int(compute))
    }

    fn float(&self, arity: usize, compute: fn(&Lane) -> f64) -> Alu {
        self.alu(arity, Compute::Float(compute))
    }

    fn test(&self, compute: fn(&Lane) -> i128) -> Alu {
        Alu { is_test: true, result: WORD, ..self.int(2, compute) }
    }

    fn compare(&self) -> Option<Alu> {
        let (verb, condition) = self.verb.split_once('_')?;
        let is_float = self.source.format().is_some();
        let table = match condition {
            _ if !matches!(verb, "CMP" | "CMPX" | "CMPK") => return None,
            "CLASS" => {
                let class = self.test(|l| l.b >> l.format().class(l.a as u64) & 1);
                return Some(class.with_source(1, WORD));
            }
            "F" => 0,
            "LT" => LESS,
            "EQ" => EQUAL,
            "LE" => LESS | EQUAL,
            "GT" => GREATER,
            "LG" | "NE" => LESS | GREATER,
            "GE" => GREATER | EQUAL,
            "O" | "T" => LESS | EQUAL | GREATER,
            "U" => UNORDERED,
            "NGE" => UNORDERED | LESS,
            "NLG" => UNORDERED | EQUAL,
            "NGT" => UNORDERED | LESS | EQUAL,
            "NLE" => UNORDERED | GREATER,
            "NEQ" => UNORDERED | LESS | GREATER,
            "NLT" => UNORDERED | GREATER | EQUAL,
            "TRU" => u8::MAX,
            _ => return None,
        };
        let compare = if is_float {
            self.test(|l| (relation(l.x, l.y) & l.alu.table).into())
        } else {
            self.test(|l| (relation(l.a, l.b) & l.alu.table).into())
        };
        Some(Alu { table, ..compare })
    }
}

impl Lane<'_> {
    /// Of the first source.
    fn format(&self) -> Format {
        self.alu.sources[0].format().unwrap_or(Format::Single)
    }

    /// Of the first source.
    fn width(&self) -> u32 {
        self.alu.sources[0].bits()
    }
}

impl Alu {
    /// `stem` is as in `V_<stem>_e64`, or with `is_scalar` as in `S_<stem>`.
    pub fn named(stem: &str, is_scalar: bool) -> Option<Self> {
        let mut types = stem.split('_').filter_map(Number::named);
        let result = types.next()?;
        let verb = stem.split('_').take_while(|word| Number::named(word).is_none());
        let verb = &stem[..verb.map(|word| word.len() + 1).sum::<usize>().saturating_sub(1)];
        let last = stem.rsplit('_').next().and_then(Number::named)?;
        let stem = Stem { text: stem, verb, result, source: last, is_scalar };
        let has_float = result.format().or(last.format()).is_some();
        stem.compare()
            .or_else(|| if has_float { floats::named(&stem) } else { integers::named(&stem) })
    }

    pub fn clamped(self, clamps: bool) -> Self {
        Self { clamps, ..self }
    }

    fn with_source(mut self, index: usize, number: Number) -> Self {
        self.sources[index] = number;
        self
    }

    fn with_flag(self, flag: Flag) -> Self {
        Self { flag, ..self }
    }

    fn reading_flag(self) -> Self {
        Self { reads_flag: true, ..self }
    }

    /// For when nothing reads the flag, which can cost more than the result.
    pub fn without_flag(self) -> Self {
        self.with_flag(Flag::NonZero)
    }

    /// The results take the place of the first source. Takes and returns a flag for each lane.
    pub fn compute_in_each_lane(
        &self,
        mode: Mode,
        a: &mut PerLane,
        [b, c]: [&PerLane; 2],
        flags: u64,
        exec: u64,
    ) -> u64 {
        let (mut lane, mut flags_out) = (self.lane(mode), 0);
        for number in lanes_of(exec) {
            (lane.flag, lane.number) = (has_lane(flags, number), number);
            let (bits, flag) = lane.compute([a[number], b[number], c[number]]);
            a[number] = bits;
            flags_out |= u64::from(flag) << number;
        }
        flags_out
    }

    /// A lane to put sources in.
    pub fn lane(&self, mode: Mode) -> Lane<'_> {
        Lane { alu: self, mode, a: 0, b: 0, c: 0, x: 0.0, y: 0.0, z: 0.0, flag: false, number: 0 }
    }
}

#[allow(clippy::inline_always, reason = "the loop over lanes then decides their types once")]
impl Lane<'_> {
    #[inline(always)]
    fn widened(&self, index: usize, bits: u64) -> (i128, f64) {
        match self.alu.sources[index] {
            Number::Unsigned(width) => ((bits & u64::MAX >> (64 - width)).into(), 0.0),
            Number::Signed(width) => (((bits << (64 - width)) as i64 >> (64 - width)).into(), 0.0),
            Number::Float(format) => {
                let bits = bits & u64::MAX >> (64 - format.bits());
                let keeps = self.mode.reads_denormals(format) && !self.alu.always_flushes;
                (bits.into(), format.value(if keeps { bits } else { format.flushed(bits) }))
            }
        }
    }

    /// The bits of the result, and its flag.
    #[inline(always)]
    pub fn compute(&mut self, [a, b, c]: [u64; 3]) -> (u64, bool) {
        let alu = self.alu;
        (self.a, self.x) = self.widened(0, a);
        if alu.arity > 1 {
            (self.b, self.y) = self.widened(1, b);
        }
        if alu.arity > 2 {
            (self.c, self.z) = self.widened(2, c);
        }
        let exact = match alu.compute {
            Compute::Int(compute) => compute(self),
            Compute::Float(compute) => self.finished(compute(self)).into(),
        };
        let is_clamped = alu.clamps && alu.result.format().is_none();
        let value = if is_clamped { alu.result.saturated(exact) } else { exact };
        let bits = value as u64 & u64::MAX >> (64 - alu.result.bits());
        let flag = match alu.flag {
            Flag::NonZero => bits != 0,
            Flag::OutOfRange => alu.result.saturated(exact) != exact,
            Flag::Of(flag) => flag(self),
        };
        (bits, flag)
    }

    /// Rounds a float, and applies the output modifiers.
    #[inline(always)]
    fn finished(&self, value: f64) -> u64 {
        let (alu, mode) = (self.alu, self.mode);
        let format = alu.result.format().unwrap_or(Format::Single);
        let mut bits = format.round(value);
        // The hardware ignores omod where denormals or signalling NaNs matter.
        if alu.omod != 0 && !mode.has(Mode::IEEE) && !mode.writes_denormals(format) {
            let scaled = format.value(format.flushed(bits))
                * [1.0, 2.0, 4.0, 0.5][usize::from(alu.omod & 3)];
            bits = format.round(if mode.ignores_zero_signs { scaled } else { scaled + 0.0 });
        }
        if alu.clamps && (mode.has(Mode::CLAMPS_NAN) || !format.is_nan(bits)) {
            let value = format.value(bits);
            bits = format.round(if value > 0.0 { value.min(1.0) } else { 0.0 });
        }
        if mode.writes_denormals(format) && !alu.always_flushes {
            bits
        } else {
            format.flushed(bits)
        }
    }
}

/// `count` bits of `value` from `shift` up, with or without a sign.
fn field(value: i128, shift: u32, count: u32, is_signed: bool) -> i128 {
    let bits = (value >> shift) as u128 & ones(count);
    if is_signed && count > 0 { signed(bits, count) } else { bits as i128 }
}
