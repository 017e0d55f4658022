//! IR's operations on integers of any width up to 128 bits.

use crate::code::ir::{Flags, Opcode};
use crate::exec::cell::{ones, signed};

pub struct Ints {
    pub a: u128,
    pub b: u128,
    pub c: u128,
    pub bits: u32,
    pub flags: Flags,
}

/// Gives the likely bits, and whether they are poison.
pub type Compute = fn(&Ints) -> (u128, bool);

/// An operation without a sign and with one, each saying whether it overflowed 128 bits.
type Overflowing = (fn(u128, u128) -> (u128, bool), fn(i128, i128) -> (i128, bool));
const ADD: Overflowing = (u128::overflowing_add, i128::overflowing_add);
const SUB: Overflowing = (u128::overflowing_sub, i128::overflowing_sub);
const MUL: Overflowing = (u128::overflowing_mul, i128::overflowing_mul);

impl Ints {
    fn signed_a(&self) -> i128 {
        signed(self.a, self.bits)
    }

    fn signed_b(&self) -> i128 {
        signed(self.b, self.bits)
    }

    fn overflows_unsigned(&self, (operation, _): Overflowing) -> bool {
        let (result, overflows) = operation(self.a, self.b);
        overflows || result > ones(self.bits)
    }

    fn overflows_signed(&self, (_, operation): Overflowing) -> bool {
        let (result, overflows) = operation(self.signed_a(), self.signed_b());
        overflows || signed(result as u128, self.bits) != result
    }

    fn wrapping(&self, operation: Overflowing) -> (u128, bool) {
        let is_poison = self.flags.contains(Flags::NUW) && self.overflows_unsigned(operation)
            || self.flags.contains(Flags::NSW) && self.overflows_signed(operation);
        (operation.0(self.a, self.b).0, is_poison)
    }

    fn saturating_signed(&self, operation: Overflowing) -> (u128, bool) {
        let limit = ones(self.bits - 1).wrapping_add((self.signed_a() < 0).into());
        (
            if self.overflows_signed(operation) { limit } else { operation.0(self.a, self.b).0 },
            false,
        )
    }

    /// The count of a shift, as the hardware would take one that is too large.
    fn count(&self) -> u32 {
        self.b as u32 & (self.bits.next_power_of_two() - 1)
    }

    fn shifted_left(&self) -> (u128, bool) {
        let result = self.a << self.count() & ones(self.bits);
        let loses = |flag, lost: bool| self.flags.contains(flag) && lost;
        let is_poison = self.b >= self.bits.into()
            || loses(Flags::NUW, result >> self.count() != self.a)
            || loses(Flags::NSW, signed(result, self.bits) >> self.count() != self.signed_a());
        (result, is_poison)
    }

    fn shifted_right(&self, result: u128) -> (u128, bool) {
        let is_inexact = self.flags.contains(Flags::EXACT) && self.a & ones(self.count()) != 0;
        (result, self.b >= self.bits.into() || is_inexact)
    }

    /// `a` above `b`, shifted left by `count`, which is from 0 to their width.
    fn funnel(&self, count: u32) -> (u128, bool) {
        (self.a.unbounded_shl(count) | self.b.unbounded_shr(self.bits - count), false)
    }

    fn funnel_count(&self) -> u32 {
        (self.c % u128::from(self.bits)) as u32
    }
}

pub fn of_opcode(opcode: Opcode) -> Option<Compute> {
    Some(match opcode {
        Opcode::Add => |i| i.wrapping(ADD),
        Opcode::Sub => |i| i.wrapping(SUB),
        Opcode::Mul => |i| i.wrapping(MUL),
        Opcode::Shl => Ints::shifted_left,
        Opcode::LShr => |i| i.shifted_right(i.a >> i.count()),
        Opcode::AShr => |i| i.shifted_right((i.signed_a() >> i.count()) as u128),
        Opcode::And => |i| (i.a & i.b, false),
        Opcode::Or => |i| (i.a | i.b, i.flags.contains(Flags::DISJOINT) && i.a & i.b != 0),
        Opcode::Xor => |i| (i.a ^ i.b, false),
        Opcode::ZExt => |i| (i.a, i.flags.contains(Flags::NNEG) && i.signed_a() < 0),
        Opcode::SExt => |i| (i.signed_a() as u128, false),
        // The second source is the width of the result.
        Opcode::Trunc => |i| {
            let loses = |flag, lost: bool| i.flags.contains(flag) && lost;
            (
                i.a,
                loses(Flags::NUW, i.a > ones(i.b as u32))
                    || loses(Flags::NSW, signed(i.a, i.b as u32) != i.signed_a()),
            )
        },
        _ => return None,
    })
}

/// By the name without `llvm.` and types.
pub fn of_intrinsic(name: &str) -> Option<Compute> {
    Some(match name {
        "umin" => |i| (i.a.min(i.b), false),
        "umax" => |i| (i.a.max(i.b), false),
        "smin" => |i| (i.signed_a().min(i.signed_b()) as u128, false),
        "smax" => |i| (i.signed_a().max(i.signed_b()) as u128, false),
        "ucmp" => |i| (i.a.cmp(&i.b) as i128 as u128, false),
        "scmp" => |i| (i.signed_a().cmp(&i.signed_b()) as i128 as u128, false),
        "abs" => |i| (i.signed_a().unsigned_abs(), i.b == 1 && i.a == 1 << (i.bits - 1)),
        "ctpop" => |i| (i.a.count_ones().into(), false),
        "ctlz" => {
            |i| ((i.a << (128 - i.bits)).leading_zeros().min(i.bits).into(), i.b == 1 && i.a == 0)
        }
        "cttz" => |i| (i.a.trailing_zeros().min(i.bits).into(), i.b == 1 && i.a == 0),
        "bswap" => |i| (i.a.swap_bytes() >> (128 - i.bits), false),
        "bitreverse" => |i| (i.a.reverse_bits() >> (128 - i.bits), false),
        "fshl" => |i| i.funnel(i.funnel_count()),
        "fshr" => |i| i.funnel(i.bits - i.funnel_count()),
        "uadd.sat" => |i| (i.a.saturating_add(i.b).min(ones(i.bits)), false),
        "usub.sat" => |i| (i.a.saturating_sub(i.b), false),
        "sadd.sat" => |i| i.saturating_signed(ADD),
        "ssub.sat" => |i| i.saturating_signed(SUB),
        _ => return None,
    })
}

/// For one such as `uadd.with.overflow`: its operation, and whether that overflows.
pub fn with_overflow(name: &str) -> Option<(Opcode, Compute)> {
    Some(match name.strip_suffix(".with.overflow")? {
        "uadd" => (Opcode::Add, |i| (i.overflows_unsigned(ADD).into(), false)),
        "sadd" => (Opcode::Add, |i| (i.overflows_signed(ADD).into(), false)),
        "usub" => (Opcode::Sub, |i| (i.overflows_unsigned(SUB).into(), false)),
        "ssub" => (Opcode::Sub, |i| (i.overflows_signed(SUB).into(), false)),
        "umul" => (Opcode::Mul, |i| (i.overflows_unsigned(MUL).into(), false)),
        "smul" => (Opcode::Mul, |i| (i.overflows_signed(MUL).into(), false)),
        _ => return None,
    })
}

/// The quotient and the remainder. `None` where dividing is undefined.
pub fn divided(a: u128, b: u128, bits: u32, is_signed: bool) -> Option<(u128, u128)> {
    if !is_signed {
        return Some((a.checked_div(b)?, a % b));
    }
    let (a, b) = (signed(a, bits), signed(b, bits));
    let quotient =
        a.checked_div(b).filter(|&quotient| signed(quotient as u128, bits) == quotient)?;
    Some((quotient as u128, (a % b) as u128))
}
