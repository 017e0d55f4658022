//! The ALU's operations on floats, and its conversions.

use std::f64::consts::TAU;

use super::{Alu, Flag, Lane, Number, Stem, WORD, field};
use crate::exec::float::{Format, Mode, frexp, ldexp, max_number, maximum, min_number, minimum};

const HALF: Format = Format::Half;

pub(super) fn named(stem: &Stem) -> Option<Alu> {
    let has_brain = [stem.result, stem.source].contains(&Number::Float(Format::Brain));
    if has_brain || stem.verb.starts_with("CVT") || stem.verb == "PACK" {
        return conversion(stem);
    }
    arithmetic(stem).or_else(|| choice(stem)).or_else(|| function(stem))
}

fn arithmetic(stem: &Stem) -> Option<Alu> {
    Some(match stem.verb {
        "ADD" => stem.float(2, |l| l.x + l.y),
        "SUB" => stem.float(2, |l| l.x - l.y),
        "SUBREV" => stem.float(2, |l| l.y - l.x),
        "MUL" => stem.float(2, |l| l.x * l.y),
        "MUL_LEGACY" => stem.float(2, |l| if l.x == 0.0 || l.y == 0.0 { 0.0 } else { l.x * l.y }),
        "FMA" | "FMAC" | "FMAAK" | "FMAMK" => stem.float(3, |l| l.format().fma(l.x, l.y, l.z)),
        "MAD" | "MAC" | "MADAK" | "MADMK" => {
            let unfused =
                |l: &Lane| l.format().value(l.format().flushed(l.format().round(l.x * l.y))) + l.z;
            Alu { always_flushes: true, ..stem.float(3, unfused) }
        }
        "DOT2" | "DOT2C" if stem.text.ends_with("F32_F16") => {
            let dot = stem.float(3, |l| half_product(l, 0) + half_product(l, 16) + l.z);
            Alu { sources: [WORD, WORD, stem.result], is_approximate: true, ..dot }
        }
        "LDEXP" => {
            let exponent = Number::Signed(stem.source.bits().min(32));
            stem.float(2, |l| ldexp(l.x, l.b)).with_source(1, exponent)
        }
        "DIV_SCALE" => {
            let scale =
                stem.float(3, |l| division_scale(l).0.map_or(f64::NAN, |by| ldexp(l.x, by)));
            scale.with_flag(Flag::Of(|l| division_scale(l).1))
        }
        "DIV_FMAS" => stem.float(3, scaled_back).reading_flag(),
        "DIV_FIXUP" => stem.float(3, fixed_quotient),
        _ => return None,
    })
}

fn choice(stem: &Stem) -> Option<Alu> {
    Some(match stem.verb {
        "MIN" | "MIN_NUM" => stem.float(2, |l| unless_signalling(l, min_number(l.x, l.y))),
        "MAX" | "MAX_NUM" => stem.float(2, |l| unless_signalling(l, max_number(l.x, l.y))),
        "MIN3" => stem.float(3, |l| min_number(min_number(l.x, l.y), l.z)),
        "MAX3" => stem.float(3, |l| max_number(max_number(l.x, l.y), l.z)),
        "MINMAX" => stem.float(3, |l| max_number(min_number(l.x, l.y), l.z)),
        "MAXMIN" => stem.float(3, |l| min_number(max_number(l.x, l.y), l.z)),
        "MED3" => stem.float(3, |l| {
            let (least, most) = (min_number(l.x, l.y), max_number(l.x, l.y));
            let has_nan = l.x.is_nan() || l.y.is_nan() || l.z.is_nan();
            if has_nan { min_number(least, l.z) } else { max_number(least, min_number(most, l.z)) }
        }),
        "MINIMUM" => stem.float(2, |l| minimum(l.x, l.y)),
        "MAXIMUM" => stem.float(2, |l| maximum(l.x, l.y)),
        "MINIMUM3" => stem.float(3, |l| minimum(minimum(l.x, l.y), l.z)),
        "MAXIMUM3" => stem.float(3, |l| maximum(maximum(l.x, l.y), l.z)),
        "MINIMUMMAXIMUM" => stem.float(3, |l| maximum(minimum(l.x, l.y), l.z)),
        "MAXIMUMMINIMUM" => stem.float(3, |l| minimum(maximum(l.x, l.y), l.z)),
        "MIN_LEGACY" => stem.float(2, |l| if l.x < l.y { l.x } else { l.y }),
        "MAX_LEGACY" => stem.float(2, |l| if l.x > l.y { l.x } else { l.y }),
        _ => return None,
    })
}

fn function(stem: &Stem) -> Option<Alu> {
    let always_flushes = stem.source == Number::Float(Format::Single);
    let approximate =
        |compute| Alu { is_approximate: true, always_flushes, ..stem.float(1, compute) };
    Some(match stem.verb {
        "RCP" | "RCP_IFLAG" => approximate(|l| 1.0 / l.x),
        "RSQ" => approximate(|l| 1.0 / l.x.sqrt()),
        "SQRT" => approximate(|l| l.x.sqrt()),
        "EXP" => approximate(|l| l.x.exp2()),
        "LOG" => approximate(|l| l.x.log2()),
        "SIN" => approximate(|l| (l.x.fract() * TAU).sin()),
        "COS" => approximate(|l| (l.x.fract() * TAU).cos()),
        "TRUNC" => stem.float(1, |l| l.x.trunc()),
        "CEIL" => stem.float(1, |l| l.x.ceil()),
        "FLOOR" => stem.float(1, |l| l.x.floor()),
        "RNDNE" => stem.float(1, |l| l.x.round_ties_even()),
        "FRACT" => stem
            .float(1, |l| minimum(l.x - l.x.floor(), l.format().value(l.format().round(1.0) - 1))),
        "FREXP_MANT" => stem.float(1, |l| frexp(l.x).0),
        "FREXP_EXP" => stem.int(1, |l| frexp(l.x).1.into()),
        _ => return None,
    })
}

fn conversion(stem: &Stem) -> Option<Alu> {
    let packing = |compute| Alu { result: WORD, ..stem.int(2, compute) };
    let is_brain = |number| number == Number::Float(Format::Brain);
    Some(match (stem.text, stem.result, stem.source) {
        ("CVT_F32_UBYTE0", ..) => stem.float(1, |l| field(l.a, 0, 8, false) as f64),
        ("CVT_F32_UBYTE1", ..) => stem.float(1, |l| field(l.a, 8, 8, false) as f64),
        ("CVT_F32_UBYTE2", ..) => stem.float(1, |l| field(l.a, 16, 8, false) as f64),
        ("CVT_F32_UBYTE3", ..) => stem.float(1, |l| field(l.a, 24, 8, false) as f64),
        ("CVT_HI_F32_F16", ..) => {
            stem.float(1, |l| HALF.value(l.a as u64 >> 16)).with_source(0, WORD)
        }
        ("CVT_FLR_I32_F32", ..) => stem.int(1, |l| l.alu.result.saturated(l.x.floor() as i128)),
        ("CVT_RPI_I32_F32", ..) => {
            stem.int(1, |l| l.alu.result.saturated((l.x + 0.5).floor() as i128))
        }
        ("PACK_B32_F16", ..) => packing(|l| l.a | l.b << 16),
        ("CVT_PKRTZ_F16_F32" | "CVT_PK_RTZ_F16_F32", ..) => {
            packing(|l| (HALF.round_to_zero(l.x) | HALF.round_to_zero(l.y) << 16).into())
        }
        ("CVT_PK_F16_F32", ..) => packing(|l| (HALF.round(l.x) | HALF.round(l.y) << 16).into()),
        ("CVT_PK_BF16_F32", ..) => {
            packing(|l| (Format::Brain.round(l.x) | Format::Brain.round(l.y) << 16).into())
        }
        ("CVT_PK_I16_F32", ..) => packing(|lane: &Lane| pack_saturated(lane, Number::Signed(16))),
        ("CVT_PK_U16_F32", ..) => packing(|lane: &Lane| pack_saturated(lane, Number::Unsigned(16))),
        (_, result, _) if stem.verb != "CVT" || is_brain(result) => return None,
        (_, Number::Float(_), Number::Float(_)) => stem.float(1, |l| l.x),
        (_, Number::Float(_), _) => stem.float(1, |l| l.a as f64),
        _ => stem.int(1, |l| l.alu.result.saturated(l.x as i128)),
    })
}

/// Both float sources of `lane`, truncated and saturated to the 16-bit type `element`.
fn pack_saturated(lane: &Lane, element: Number) -> i128 {
    let convert = |value: f64| element.saturated(value as i128) & 0xffff;
    convert(lane.x) | convert(lane.y) << 16
}

fn half_product(lane: &Lane, at: u32) -> f64 {
    [lane.a, lane.b].map(|word| HALF.value(field(word, at, 16, false) as u64)).iter().product()
}

fn unless_signalling(lane: &Lane, value: f64) -> f64 {
    let signals = |bits: i128| lane.format().is_signalling(bits as u64);
    if lane.mode.has(Mode::IEEE) && (signals(lane.a) || signals(lane.b)) { f64::NAN } else { value }
}

/// The power of two by which a division keeps its steps away from overflow and denormals.
fn division_step(format: Format) -> i128 {
    2 * i128::from(format.bits())
}

/// The power of two by which to scale the first source, which is the denominator or the numerator
/// that follow it, and whether the quotient then has to be scaled back.
fn division_scale(lane: &Lane) -> (Option<i128>, bool) {
    let (format, denominator, numerator) = (lane.format(), lane.y, lane.z);
    if denominator == 0.0 || numerator == 0.0 {
        return (None, false);
    }
    let step = division_step(format);
    let only = |operand: i128, by: i128| (Some(if lane.a == operand { by } else { 0 }), true);
    let [below, above] = [lane.b, lane.c].map(|bits| format.exponent(bits as u64));
    let is_tiny = |value: f64| value.abs() < format.smallest_normal();
    match (is_tiny(1.0 / denominator), is_tiny(numerator / denominator)) {
        _ if above - below >= (format.bias() + 1) / 4 * 3 => only(lane.b, step),
        _ if below == 0 => (Some(step), false),
        (true, true) => only(lane.b, -step),
        (true, false) => (Some(-step), false),
        (false, true) => only(lane.c, step),
        _ if above <= format.fraction_bits() as i32 + 1 => (Some(step), false),
        _ => (Some(0), false),
    }
}

fn scaled_back(lane: &Lane) -> f64 {
    let (format, step) = (lane.format(), division_step(lane.format()));
    let quotient = format.fma(lane.x, lane.y, lane.z);
    match lane.flag {
        false => quotient,
        true if lane.z.abs() >= 2.0 => ldexp(quotient, step),
        true => ldexp(quotient, -step),
    }
}

/// The sources are the quotient, the denominator and the numerator.
fn fixed_quotient(lane: &Lane) -> f64 {
    let (format, plain) = (lane.format(), lane.z / lane.y);
    let is_special = |value: f64| value == 0.0 || !value.is_finite();
    let gap = format.exponent(lane.c as u64) - format.exponent(lane.b as u64);
    if is_special(lane.y) || is_special(lane.z) {
        plain
    } else if gap < -format.bias() - format.fraction_bits() as i32 - 1 {
        0_f64.copysign(plain)
    } else if lane.x.is_finite() {
        lane.x.copysign(plain)
    } else {
        f64::INFINITY.copysign(plain)
    }
}
