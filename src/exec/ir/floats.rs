//! IR's operations on floats, and how far right code may stray from their results.

use super::pure::{Rules, derived};
use crate::code::ir::Flags;
use crate::exec::alu::Alu;
use crate::exec::cell::{Cell, Marks, ones, signed};
use crate::exec::float::{self, Format, sum_error};

pub struct Reals {
    x: f64,
    y: f64,
    z: f64,
    /// The source that is an integer, if any.
    integer: u128,
    bits: u32,
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Accuracy {
    /// No rounding is involved.
    Exact,
    /// As `Exact`, but of two zeros it may give either.
    EitherZero,
    /// Correctly rounded, unless flags allow more.
    Rounded,
    /// As `Rounded`, but contraction or `!fpmath` lets the hardware's estimate stand in.
    Estimable,
    /// The product may or may not be rounded.
    Fusable,
    Approximate,
}

/// Gives the result, and whether no rounding went into that.
type Compute = fn(&Reals) -> (f64, bool);

#[derive(Clone, Copy, PartialEq)]
pub struct Float {
    compute: Compute,
    pub accuracy: Accuracy,
    /// How many of its sources are floats. The next may be an integer.
    pub floats: usize,
    pub integer_bits: u32,
    pub from: Format,
    pub to: Format,
    pub flags: Flags,
}

impl Float {
    /// By an instruction's opcode, or an intrinsic's name without `llvm.` and types.
    pub fn named(name: &str, from: Format, to: Format, flags: Flags) -> Option<Self> {
        use Accuracy::{Approximate, EitherZero, Estimable, Exact, Fusable, Rounded};
        let (floats, accuracy, compute): (usize, Accuracy, Compute) = match name {
            "fadd" => (2, Rounded, |r| (r.x + r.y, sum_error(r.x, r.y) == 0.0)),
            "fsub" => (2, Rounded, |r| (r.x - r.y, sum_error(r.x, -r.y) == 0.0)),
            "fmul" => (2, Rounded, |r| (r.x * r.y, is_product(r.x, r.y, r.x * r.y))),
            "fdiv" => (2, Estimable, |r| (r.x / r.y, is_product(r.x / r.y, r.y, r.x))),
            "sqrt" => (1, Estimable, |r| (r.x.sqrt(), is_product(r.x.sqrt(), r.x.sqrt(), r.x))),
            "fma" => (3, Rounded, |r| {
                (
                    r.format.fma(r.x, r.y, r.z),
                    is_product(r.x, r.y, r.x * r.y) && sum_error(r.x * r.y, r.z) == 0.0,
                )
            }),
            "fmuladd" => (3, Fusable, |r| {
                (r.format.fma(r.x, r.y, r.z), is_product(r.x, r.y, r.format.rounded(r.x * r.y)))
            }),
            "fptrunc" => (1, Rounded, |r| (r.x, true)),
            "fpext" | "canonicalize" => (1, Exact, |r| (r.x, true)),
            "uitofp" => {
                (0, Rounded, |r| (r.format.of_integer(r.integer, false), r.integer < 1 << 53))
            }
            "sitofp" => (0, Rounded, |r| {
                let value = signed(r.integer, r.bits);
                (
                    r.format.of_integer(value.unsigned_abs(), value < 0),
                    value.unsigned_abs() < 1 << 53,
                )
            }),
            "ldexp" => (1, Rounded, |r| (float::ldexp(r.x, signed(r.integer, r.bits)), true)),
            "frexp" => (1, Exact, |r| (float::frexp(r.x).0, true)),
            "floor" => (1, Exact, |r| (r.x.floor(), true)),
            "ceil" => (1, Exact, |r| (r.x.ceil(), true)),
            "trunc" => (1, Exact, |r| (r.x.trunc(), true)),
            "round" => (1, Exact, |r| (r.x.round(), true)),
            "rint" | "nearbyint" | "roundeven" => (1, Exact, |r| (r.x.round_ties_even(), true)),
            "minnum" => (2, EitherZero, |r| (float::min_number(r.x, r.y), true)),
            "maxnum" => (2, EitherZero, |r| (float::max_number(r.x, r.y), true)),
            "minimumnum" => (2, Exact, |r| (float::min_number(r.x, r.y), true)),
            "maximumnum" => (2, Exact, |r| (float::max_number(r.x, r.y), true)),
            "minimum" => (2, Exact, |r| (float::minimum(r.x, r.y), true)),
            "maximum" => (2, Exact, |r| (float::maximum(r.x, r.y), true)),
            "frem" => (2, Rounded, |r| (r.x % r.y, true)),
            "exp" => (1, Approximate, |r| (r.x.exp(), false)),
            "exp2" => (1, Approximate, |r| (r.x.exp2(), false)),
            "exp10" => (1, Approximate, |r| (10_f64.powf(r.x), false)),
            "log" => (1, Approximate, |r| (r.x.ln(), false)),
            "log2" => (1, Approximate, |r| (r.x.log2(), false)),
            "log10" => (1, Approximate, |r| (r.x.log10(), false)),
            "sin" => (1, Approximate, |r| (r.x.sin(), false)),
            "cos" => (1, Approximate, |r| (r.x.cos(), false)),
            "pow" => (2, Approximate, |r| (r.x.powf(r.y), false)),
            "powi" => (1, Approximate, |r| (r.x.powi(signed(r.integer, r.bits) as i32), false)),
            "amdgcn.fdiv.fast" => (2, Approximate, |r| (r.x / r.y, false)),
            _ => return None,
        };
        Some(Self { compute, accuracy, floats, integer_bits: 32, from, to, flags })
    }

    #[inline]
    fn reals(&self, sources: [&Cell; 3]) -> Reals {
        let value = |index: usize| self.from.value(sources[index].bits as u64);
        let integer = sources[self.floats.min(2)].bits;
        Reals {
            x: value(0),
            y: value(1),
            z: value(2),
            integer,
            bits: self.integer_bits,
            format: self.to,
        }
    }

    /// Whether it makes no poison and no marks of its own.
    pub fn is_plain(&self, rules: Rules) -> bool {
        !rules.is_reference && !self.flags.intersects(Flags::NNAN | Flags::NINF | Flags::NNEG)
    }

    #[inline]
    pub fn apply_plainly(&self, sources: [&Cell; 3]) -> Cell {
        let (value, _) = (self.compute)(&self.reals(sources));
        derived(self.to.round(value).into(), self.to.bits(), false, sources)
    }

    pub fn apply(&self, sources: [&Cell; 3], rules: Rules) -> Cell {
        let mut cells = sources.map(|cell| *cell);
        for cell in &mut cells[..self.floats] {
            *cell = operand(cell, self.from, self.flags, rules);
        }
        let reals = self.reals(sources);
        let (value, is_exact) = (self.compute)(&reals);
        let bits = self.to.round(value);
        let is_negative =
            self.flags.contains(Flags::NNEG) && signed(reals.integer, self.integer_bits) < 0;
        let mut cell =
            derived(bits.into(), self.to.bits(), is_negative, [&cells[0], &cells[1], &cells[2]]);
        if rules.is_reference {
            cell.marks |=
                result_marks(bits, self.to, rules) | self.latitude(&reals, value, is_exact, rules);
        }
        as_flagged(cell, self.to, self.flags, rules)
    }

    /// Why other code might give another result.
    fn latitude(&self, reals: &Reals, value: f64, is_exact: bool, rules: Rules) -> Marks {
        let is_kept = self.to.rounded(value).to_bits() == value.to_bits();
        let is_rounded = !(value.is_nan() || is_exact && is_kept);
        let is_contracted = self.flags.contains(Flags::CONTRACT);
        let is_loosened = self.flags.intersects(Flags::REASSOC | Flags::ARCP | Flags::AFN);
        let is_widened = self.to == Format::Brain || self.to == Format::Half && rules.widens_halves;
        let is_inexact = match self.accuracy {
            Accuracy::EitherZero
                if reals.x == 0.0 && reals.y == 0.0 && reals.x.to_bits() != reals.y.to_bits() =>
            {
                return Marks::LOOSE;
            }
            Accuracy::Exact | Accuracy::EitherZero => false,
            Accuracy::Rounded => {
                is_loosened
                    || is_rounded && (is_contracted || is_widened)
                    || is_contracted && value.to_bits() == 1 << 63
            }
            // Only for floats is the expansion known to round correctly down to the denormals.
            Accuracy::Estimable => {
                let is_doubtful = self.to != Format::Single
                    && (self.to != Format::Double || self.floats == 1 || !value.is_normal());
                is_loosened || is_contracted || is_rounded && is_doubtful
            }
            Accuracy::Fusable => {
                is_loosened || !is_exact || is_rounded && (is_contracted || is_widened)
            }
            Accuracy::Approximate => true,
        };
        let is_flushed_early = self.accuracy == Accuracy::Fusable
            && !rules.required_denormals.writes_denormals(self.to)
            && self.to.is_denormal(self.to.round(reals.x * reals.y));
        if is_inexact || is_flushed_early { Marks::INEXACT } else { Marks::empty() }
    }
}

/// Whether `product` is `a * b` to the last bit.
fn is_product(a: f64, b: f64, product: f64) -> bool {
    let has_vanished = product.abs() < f64::MIN_POSITIVE * 1e20 && a != 0.0 && b != 0.0;
    a.mul_add(b, -product) == 0.0 && !has_vanished || !(a.is_finite() && b.is_finite())
}

/// A float as arithmetic sees it: to that, one NaN is as good as another.
#[inline]
pub fn operand(cell: &Cell, format: Format, flags: Flags, rules: Rules) -> Cell {
    let (mut cell, bits) =
        (cell.poisoned_if(is_ruled_out(cell, format, flags), format.bits()), cell.bits as u64);
    if rules.is_reference {
        cell.marks.set(Marks::NAN, cell.marks.contains(Marks::NAN) && !format.is_nan(bits));
        if format.is_signalling(bits)
            || format.is_denormal(bits) && !rules.required_denormals.reads_denormals(format)
        {
            cell.marks |= Marks::LOOSE;
        }
    }
    cell
}

fn result_marks(bits: u64, format: Format, rules: Rules) -> Marks {
    match (
        format.is_nan(bits),
        format.is_denormal(bits) && !rules.required_denormals.writes_denormals(format),
    ) {
        (true, _) => Marks::NAN,
        (_, true) => Marks::LOOSE,
        _ => Marks::empty(),
    }
}

fn is_ruled_out(cell: &Cell, format: Format, flags: Flags) -> bool {
    let magnitude = || cell.bits as u64 & !format.sign();
    flags.contains(Flags::NNAN) && magnitude() > format.infinity()
        || flags.contains(Flags::NINF) && magnitude() == format.infinity()
}

/// A result, with what its instruction's fast-math flags make of it.
#[inline]
pub fn as_flagged(cell: Cell, format: Format, flags: Flags, rules: Rules) -> Cell {
    let magnitude = cell.bits as u64 & !format.sign();
    let has_open_sign =
        flags.contains(Flags::NSZ) && (magnitude == 0 || magnitude == format.infinity());
    let cell = cell.poisoned_if(is_ruled_out(&cell, format, flags), format.bits());
    if has_open_sign && rules.is_reference { cell.marked(Marks::INEXACT) } else { cell }
}

/// The nearest integer towards zero that fits, and whether the float lay outside the range.
pub fn to_integer(value: f64, bits: u32, is_signed: bool) -> (u128, bool) {
    let (whole, size) = (value.trunc(), float::ldexp(1.0, (bits - u32::from(is_signed)).into()));
    let is_inside = whole < size && whole >= if is_signed { -size } else { 0.0 };
    let most = ones(bits - u32::from(is_signed));
    let nearest = if is_signed {
        (whole as i128).clamp(!most as i128, most as i128) as u128
    } else {
        (whole as u128).min(most)
    };
    (nearest, !is_inside)
}

pub fn by_the_machine(alu: &Alu, sources: [&Cell; 3], number: usize, rules: Rules) -> Cell {
    let mut lane = alu.lane(rules.mode);
    lane.number = number;
    let (bits, flag) = lane.compute(sources.map(|cell| cell.bits as u64));
    let (mut cells, mut marks) = (sources.map(|cell| *cell), Marks::empty());
    for (cell, format) in cells
        .iter_mut()
        .zip(alu.sources)
        .take(alu.arity)
        .filter_map(|(cell, it)| Some((cell, it.format()?)))
    {
        *cell = operand(cell, format, Flags::empty(), rules);
        // Passes fold these as if they were the operations that they resemble.
        let is_special = format.is_nan(cell.bits as u64)
            || format.is_denormal(cell.bits as u64)
            || cell.bits == format.sign().into();
        marks.set(Marks::INEXACT, marks.contains(Marks::INEXACT) || is_special);
    }
    marks |= alu.result.format().map_or(Marks::empty(), |format| result_marks(bits, format, rules));
    marks.set(
        Marks::INEXACT,
        marks.contains(Marks::INEXACT) || alu.is_approximate || alu.always_flushes,
    );
    let (bits, width) =
        if alu.is_test { (flag.into(), 1) } else { (bits.into(), alu.result.bits()) };
    derived(bits, width, false, [&cells[0], &cells[1], &cells[2]]).marked(marks)
}
