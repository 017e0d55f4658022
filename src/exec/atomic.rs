//! What an atomic update leaves in memory.

use super::cell::{ones, signed};
use super::float::{Format, max_number, maximum, min_number, minimum};
use crate::code::ir::Update;

/// `bits` of `old` and `value` count. A float update works on each float of `format` in them.
pub fn updated(update: Update, old: u128, value: u128, bits: u32, format: Format) -> u128 {
    let by_sign = |value: &u128| signed(*value, bits);
    let floats = |operation: fn(f64, f64) -> f64| {
        let each = (0..bits).step_by(format.bits() as usize).map(|shift| {
            let [a, b] =
                [old, value].map(|it| format.value((it >> shift & ones(format.bits())) as u64));
            u128::from(format.round(operation(a, b))) << shift
        });
        each.sum()
    };
    ones(bits)
        & match update {
            Update::Xchg => value,
            Update::Add => old.wrapping_add(value),
            Update::Sub => old.wrapping_sub(value),
            Update::And => old & value,
            Update::Nand => !(old & value),
            Update::Or => old | value,
            Update::Xor => old ^ value,
            Update::Max => std::cmp::max_by_key(old, value, by_sign),
            Update::Min => std::cmp::min_by_key(old, value, by_sign),
            Update::Umax => old.max(value),
            Update::Umin => old.min(value),
            Update::Fadd => floats(|a, b| a + b),
            Update::Fsub => floats(|a, b| a - b),
            Update::Fmax | Update::Fmaximumnum => floats(max_number),
            Update::Fmin | Update::Fminimumnum => floats(min_number),
            Update::Fmaximum => floats(maximum),
            Update::Fminimum => floats(minimum),
            Update::UincWrap if old >= value => 0,
            Update::UincWrap => old + 1,
            Update::UdecWrap if old == 0 || old > value => value,
            Update::UdecWrap => old - 1,
            Update::UsubCond => old.checked_sub(value).unwrap_or(old),
            Update::UsubSat => old.saturating_sub(value),
        }
}

/// Whether many of them leave the same in memory, whatever their order.
pub fn commutes(update: Update) -> bool {
    use Update::{Add, And, Max, Min, Or, Sub, Umax, Umin, Xor};
    matches!(update, Add | Sub | And | Or | Xor | Max | Min | Umax | Umin)
}
