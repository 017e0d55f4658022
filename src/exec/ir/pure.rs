//! The steps that compute a scalar from up to three others, and can do nothing else.

use super::floats::{self, Float};
use super::frame::{Sources, Values};
use super::integers::{Compute, Ints};
use crate::code::ir::Flags;
use crate::exec::alu::Alu;
use crate::exec::cell::{Cell, Marks, ones, signed};
use crate::exec::float::{Format, Mode, relation};
use crate::exec::shape::Scalar;

#[derive(Clone, Copy, PartialEq)]
pub enum Pure {
    Copy,
    Freeze(u32),
    /// Cuts it to this width, or fills it with zeros. Poison stays in the bits that it is in.
    Resize(u32),
    /// Whether a flat address lies in this aperture.
    IsIn(u64),
    /// With the type of its result.
    Select(Scalar, Flags),
    Int {
        compute: Compute,
        from: u32,
        to: u32,
        flags: Flags,
    },
    /// `relations` are those that make it true.
    Compare {
        scalar: Scalar,
        is_signed: bool,
        relations: u8,
        flags: Flags,
    },
    /// A pointer, moved by an index times `stride`.
    Offset {
        stride: u64,
        index_bits: u32,
        bits: u32,
        flags: Flags,
    },
    Float(Float),
    /// Clears some bits of a float, flips some, and takes those that it cleared from the second source.
    Sign {
        format: Format,
        clears: bool,
        flips: bool,
        flags: Flags,
    },
    ToInt {
        format: Format,
        bits: u32,
        is_signed: bool,
        saturates: bool,
    },
    /// The second source has a bit for each class.
    IsClass(Format),
    /// It is poison outside this range, which may wrap around.
    Within([u128; 2], u32),
    /// It is poison if it is in one of these classes.
    NotOfClass(Format, u32),
    /// An intrinsic that stands for one instruction.
    Machine(Alu),
}

/// What a step may ask of its run.
#[derive(Clone, Copy)]
pub struct Rules {
    pub mode: Mode,
    /// A denormal that this mode does not preserve has no one right value.
    pub required_denormals: Mode,
    pub is_reference: bool,
    /// The GPU computes halves as floats, and may leave them so.
    pub widens_halves: bool,
}

/// A result that is poison if any source is.
#[inline]
pub fn derived(bits: u128, width: u32, is_poison: bool, sources: [&Cell; 3]) -> Cell {
    let [a, b, c] = sources;
    let all = ones(width);
    let is_poison = is_poison || a.poison | b.poison | c.poison != 0;
    Cell {
        bits: bits & all,
        poison: if is_poison { all } else { 0 },
        marks: (a.marks | b.marks | c.marks).derived(),
    }
}

/// `chosen`, which `chooser` picked in place of `other`.
pub fn picked(chosen: &Cell, other: &Cell, chooser: &Cell, width: u32, is_reference: bool) -> Cell {
    if chooser.marks.is_empty() || !is_reference {
        return chosen.poisoned_if(chooser.is_poison(), width);
    }
    let marks = chooser.marks.derived() | (other.marks ^ chosen.marks).derived();
    chosen.marked(marks).poisoned_if(chooser.is_poison() || other.is_poison(), width)
}

impl Pure {
    pub fn apply(&self, sources: Sources, rules: Rules) -> Values {
        match *self {
            Self::Copy => sources.map(|[a, ..]| *a),
            Self::Freeze(bits) => sources.map(|[a, ..]| {
                if a.is_poison() {
                    Cell::known(a.bits & ones(bits)).marked(Marks::LOOSE)
                } else {
                    *a
                }
            }),
            Self::Resize(bits) => sources.map(|[a, ..]| {
                a.part(0, bits).poisoned_if(rules.is_reference && a.is_poison(), bits)
            }),
            Self::IsIn(aperture) => sources.map(|[a, b, c]| {
                let pointer = Cell { marks: a.marks - Marks::PLACED, ..*a };
                let is_in = a.bits >> 32 == (aperture >> 32).into();
                derived(is_in.into(), 1, false, [&pointer, b, c])
            }),
            Self::Select(scalar, flags) => sources.map(|[a, b, c]| {
                let (chosen, other) = if a.bits & 1 == 1 { (b, c) } else { (c, b) };
                let cell = picked(chosen, other, a, scalar.bits(), rules.is_reference);
                if let Scalar::Float(format) = scalar {
                    floats::as_flagged(cell, format, flags, rules)
                } else {
                    cell
                }
            }),
            Self::Int { compute, from, to, flags } => sources.map(|[a, b, c]| {
                let (bits, is_poison) =
                    compute(&Ints { a: a.bits, b: b.bits, c: c.bits, bits: from, flags });
                derived(bits, to, is_poison, [a, b, c])
            }),
            Self::Compare { scalar: Scalar::Float(format), relations, flags, .. } => {
                sources.map(|[a, b, c]| {
                    let [a, b] = [a, b].map(|cell| floats::operand(cell, format, flags, rules));
                    let found = relation(format.value(a.bits as u64), format.value(b.bits as u64));
                    derived((found & relations != 0).into(), 1, false, [&a, &b, c])
                })
            }
            Self::Compare { scalar, is_signed, relations, flags } => {
                sources.map(|cells| compared(cells, scalar, is_signed, relations, flags))
            }
            Self::Offset { stride, index_bits, bits, flags } => sources.map(|[a, b, c]| {
                let (address, wraps) =
                    offset(a.bits, signed(b.bits, index_bits), stride, bits, flags);
                Cell {
                    marks: a.marks | b.marks.derived(),
                    ..derived(address, bits, wraps, [a, b, c])
                }
            }),
            Self::Float(ref float) if float.is_plain(rules) => {
                sources.map(|cells| float.apply_plainly(cells))
            }
            Self::Float(ref float) => sources.map(|cells| float.apply(cells, rules)),
            Self::Sign { format, clears, flips, flags } => sources.map(|[a, b, c]| {
                let sign = u128::from(format.sign());
                let bits = if clears { a.bits & !sign | b.bits & sign } else { a.bits }
                    ^ if flips { sign } else { 0 };
                let cell = Cell {
                    marks: a.marks | b.marks.derived(),
                    ..derived(bits, format.bits(), false, [a, b, c])
                };
                floats::as_flagged(cell, format, flags, rules)
            }),
            Self::ToInt { format, bits, is_signed, saturates } => sources.map(|[a, b, c]| {
                let a = floats::operand(a, format, Flags::empty(), rules);
                let (value, is_outside) =
                    floats::to_integer(format.value(a.bits as u64), bits, is_signed);
                derived(value, bits, is_outside && !saturates, [&a, b, c])
            }),
            Self::IsClass(format) => sources.map(|[own, b, c]| {
                let a = floats::operand(own, format, Flags::empty(), rules);
                let tells_nans_apart =
                    format.is_nan(a.bits as u64) && (b.bits ^ b.bits >> 1) & 1 == 1;
                let cell = derived(b.bits >> format.class(a.bits as u64), 1, false, [&a, b, c]);
                cell.marked(if tells_nans_apart { own.marks.derived() } else { Marks::empty() })
            }),
            Self::Within([lower, upper], bits) => sources.map(|[a, ..]| {
                let above = |value: u128| value.wrapping_sub(lower) & ones(bits);
                a.poisoned_if(above(a.bits) >= above(upper), bits)
            }),
            Self::NotOfClass(format, classes) => sources.map(|[a, ..]| {
                a.poisoned_if(classes >> format.class(a.bits as u64) & 1 == 1, format.bits())
            }),
            Self::Machine(ref alu) => {
                let is_alike = sources.are_alike() && !alu.reads_lane_number;
                sources.map_with_lane(is_alike, |cells, lane| {
                    floats::by_the_machine(alu, cells, lane, rules)
                })
            }
        }
    }
}

fn compared(
    sources: [&Cell; 3],
    scalar: Scalar,
    is_signed: bool,
    relations: u8,
    flags: Flags,
) -> Cell {
    let [a, b, _] = sources;
    let [left, right] = [a, b].map(|cell| signed(cell.bits, scalar.bits()));
    let found = if is_signed { relation(left, right) } else { relation(a.bits, b.bits) };
    let is_poison = flags.contains(Flags::SAMESIGN) && (left < 0) != (right < 0);
    let mut cell = derived((relations & found != 0).into(), 1, is_poison, sources);
    // Two places in one object keep their order wherever it lies. Only a flat null is no place.
    let is_in_one_object = a.marks == b.marks && a.bits.abs_diff(b.bits) < 1 << 16;
    if matches!(scalar, Scalar::Pointer(_))
        && (is_in_one_object || scalar.bits() == 64 && b.bits == 0)
    {
        cell.marks = ((a.marks | b.marks) - Marks::PLACED).derived();
    }
    cell
}

/// The new address, and whether that breaks a promise of `flags`.
fn offset(base: u128, index: i128, stride: u64, bits: u32, flags: Flags) -> (u128, bool) {
    let narrowed = signed(index as u128, bits);
    let bytes = narrowed.wrapping_mul(stride.into());
    let address = (base as i128).wrapping_add(bytes);
    let is_outside = address as u128 > ones(bits);
    let wraps_signed = narrowed != index || signed(bytes as u128, bits) != bytes || is_outside;
    let wraps_unsigned = narrowed != index || bytes < 0 || is_outside;
    (
        address as u128,
        flags.contains(Flags::NUSW) && wraps_signed || flags.contains(Flags::NUW) && wraps_unsigned,
    )
}

/// The classes that `nofpclass(nan ninf)` names, a bit for each.
pub fn excluded_classes(words: &str) -> u32 {
    const NAMES: [&str; 10] =
        ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
    let is_named = |name: &str| {
        words.split(' ').any(|word| word == name || word == &name[1..] || word == "all")
    };
    (0..).zip(NAMES).filter(|(_, name)| is_named(name)).map(|(class, _)| 1 << class).sum()
}

pub fn is_excluded(words: &str, class: u32) -> bool {
    excluded_classes(words) >> class & 1 == 1
}
