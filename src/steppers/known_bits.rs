//! The low bits of an IR integer that LLVM's `computeKnownBits` can prove, without assumptions or
//! dominating conditions.

use crate::code::ir::{Constant, Flags, Function, InstId, Opcode, Predicate, Type, Value};

/// LLVM knows nothing of an instruction at this recursion depth.
const MAX_DEPTH: u32 = 6;

/// How many of the lowest bits of a value are known to be zero.
#[derive(Clone, Copy)]
pub struct TrailingZeros {
    pub count: u32,
    /// An instruction that is not modelled here, from which LLVM may derive a higher count.
    pub unmodelled: Option<InstId>,
}

pub fn count_trailing_zeros(func: &Function, value: Value) -> TrailingZeros {
    let mut analysis: Analysis = Analysis { func, unmodelled: None };
    let count: u32 = analysis.compute(value, 0).count_trailing_zeros();
    TrailingZeros { count, unmodelled: analysis.unmodelled }
}

/// The low 64 bits of a value, or of every lane of a vector. Bits above its width have no meaning.
#[derive(Clone, Copy, Default, PartialEq)]
struct KnownBits {
    zeros: u64,
    ones: u64,
}

fn make_low_mask(bit_count: u32) -> u64 {
    !u64::MAX.unbounded_shl(bit_count)
}

impl KnownBits {
    fn from_constant(bits: u64) -> Self {
        Self { zeros: !bits, ones: bits }
    }

    fn from_trailing_zeros(count: u32) -> Self {
        Self { zeros: make_low_mask(count), ones: 0 }
    }

    fn count_trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    fn count_known_low_bits(self) -> u32 {
        (self.zeros | self.ones).trailing_ones()
    }

    fn mask(self, mask: u64) -> Self {
        Self { zeros: self.zeros & mask, ones: self.ones & mask }
    }

    fn intersect(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    fn invert(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros }
    }

    /// A bit of the sum is known if both addends' bits and the carry into it are.
    fn add_with_carry(self, other: Self, carry: u64) -> Self {
        let max_sum: u64 = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let min_sum: u64 = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let known_carries: u64 =
            !(max_sum ^ self.zeros ^ other.zeros) | (min_sum ^ self.ones ^ other.ones);
        let known_addends: u64 = (self.zeros | self.ones) & (other.zeros | other.ones);
        Self::from_constant(min_sum).mask(known_addends & known_carries)
    }

    fn multiply(self, other: Self) -> Self {
        let known_count: u32 = (self.count_known_low_bits() + other.count_trailing_zeros())
            .min(other.count_known_low_bits() + self.count_trailing_zeros());
        Self::from_constant(self.ones.wrapping_mul(other.ones)).mask(make_low_mask(known_count))
    }

    /// Intersects `shift` over every amount below `width` that `self` allows.
    fn apply_shift(self, width: u32, shift: impl Fn(u32) -> Self) -> Self {
        let amount: Self = self.mask(make_low_mask(width));
        let is_possible = |&bits: &u32| {
            u64::from(bits) & amount.zeros == 0 && u64::from(bits) & amount.ones == amount.ones
        };
        (0..width).filter(is_possible).map(shift).reduce(Self::intersect).unwrap_or_default()
    }
}

struct Analysis<'a> {
    func: &'a Function,
    unmodelled: Option<InstId>,
}

fn get_width(ty: Option<&Type>) -> u32 {
    if let Some(&Type::Int(bits)) = ty.map(Type::scalar) { bits.min(64) } else { 64 }
}

fn read_constant(constant: &Constant) -> Option<u64> {
    match constant {
        Constant::Int(number) => Some(*number as u64),
        Constant::Bool(truth) => Some((*truth).into()),
        Constant::Splat(lane) => read_constant(&lane.1),
        _ => constant.is_null_value().then_some(0),
    }
}

impl Analysis<'_> {
    fn compute(&mut self, value: Value, depth: u32) -> KnownBits {
        match value.inst() {
            Some(inst) if depth < MAX_DEPTH => {
                self.compute_inst(inst, depth + 1).unwrap_or_else(|| {
                    self.unmodelled.get_or_insert(inst);
                    KnownBits::default()
                })
            }
            _ => (self.func.as_constant(value).and_then(read_constant))
                .map_or_default(KnownBits::from_constant),
        }
    }

    /// Returns `None` for a constant that is not understood.
    fn compute_operand(&mut self, inst: InstId, index: usize, depth: u32) -> Option<KnownBits> {
        let operand: Value = *self.func.operands(inst).get(index)?;
        let constant: Option<&Constant> = self.func.as_constant(operand);
        (operand == Value::UNDEF
            || constant.is_none_or(|it: &Constant| read_constant(it).is_some()))
        .then(|| self.compute(operand, depth))
    }

    /// `depth` is that of the operands. Returns `None` if `inst` is not modelled.
    fn compute_inst(&mut self, inst: InstId, depth: u32) -> Option<KnownBits> {
        let func: &Function = self.func;
        let opcode: Opcode = func.opcode(inst);
        let source_mask: u64 = make_low_mask(get_width(func.operand_type(inst, 0)));
        match opcode {
            _ if func.is_opaque(inst) => None,
            Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem => {
                Some(KnownBits::default())
            }
            _ if opcode.is_binary() => self.compute_binary(inst, depth),
            Opcode::Trunc | Opcode::ExtractElement => self.compute_operand(inst, 0, depth),
            Opcode::ZExt | Opcode::SExt => {
                let source: KnownBits = self.compute_operand(inst, 0, depth)?.mask(source_mask);
                let is_extended_with_zeros: bool =
                    opcode == Opcode::ZExt || source.zeros & !(source_mask >> 1) != 0;
                let high_zeros: u64 = if is_extended_with_zeros { !source_mask } else { 0 };
                Some(KnownBits { zeros: source.zeros | high_zeros, ..source })
            }
            Opcode::Select => {
                // LLVM refines each arm by the condition. Only an equality says much of low bits.
                let condition: Option<InstId> = func.operands(inst)[0].inst();
                let is_equality = |compare: InstId| {
                    matches!(func.predicate(compare), Some(Predicate::Eq | Predicate::Ne))
                };
                let arms: KnownBits = self.intersect_operands(inst, depth)?;
                if condition.is_some_and(is_equality) && func.operand_insts(inst).count() > 1 {
                    self.unmodelled.get_or_insert(inst);
                }
                Some(arms)
            }
            Opcode::Phi => Some(self.compute_phi(inst, depth)),
            Opcode::Call => {
                let name: String = func.callee(inst).map_or_default(|it| it.name().into_owned());
                match name.strip_prefix("llvm.").and_then(|rest: &str| rest.split('.').next()) {
                    Some("umin" | "umax" | "smin" | "smax") => self.intersect_operands(inst, depth),
                    None | Some("amdgcn") => Some(KnownBits::default()),
                    Some(_) => None,
                }
            }
            // These pass on what is known of their operand, under conditions that are not modelled.
            Opcode::Freeze | Opcode::BitCast => self
                .compute_operand(inst, 0, depth)
                .filter(|operand: &KnownBits| *operand == KnownBits::default()),
            Opcode::PtrToInt
            | Opcode::PtrToAddr
            | Opcode::InsertElement
            | Opcode::ShuffleVector => None,
            _ => Some(KnownBits::default()),
        }
    }

    /// For an instruction whose result is its operand 1 or 2.
    fn intersect_operands(&mut self, inst: InstId, depth: u32) -> Option<KnownBits> {
        Some(self.compute_operand(inst, 1, depth)?.intersect(self.compute_operand(inst, 2, depth)?))
    }

    fn compute_binary(&mut self, inst: InstId, depth: u32) -> Option<KnownBits> {
        let left: KnownBits = self.compute_operand(inst, 0, depth)?;
        let right: KnownBits = self.compute_operand(inst, 1, depth)?;
        let width: u32 = get_width(self.func.type_of(inst));
        Some(match self.func.opcode(inst) {
            Opcode::And => {
                KnownBits { zeros: left.zeros | right.zeros, ones: left.ones & right.ones }
            }
            Opcode::Or => {
                KnownBits { zeros: left.zeros & right.zeros, ones: left.ones | right.ones }
            }
            Opcode::Xor => KnownBits::from_constant(left.ones ^ right.ones)
                .mask((left.zeros | left.ones) & (right.zeros | right.ones)),
            Opcode::Add => left.add_with_carry(right, 0),
            Opcode::Sub => left.add_with_carry(right.invert(), 1),
            Opcode::Mul => left.multiply(right),
            Opcode::Shl => right.apply_shift(width, |amount: u32| KnownBits {
                zeros: left.zeros << amount | make_low_mask(amount),
                ones: left.ones << amount,
            }),
            Opcode::LShr | Opcode::AShr => {
                let source: KnownBits = left.mask(make_low_mask(width));
                right.apply_shift(width, |amount: u32| KnownBits {
                    zeros: source.zeros >> amount,
                    ones: source.ones >> amount,
                })
            }
            Opcode::URem | Opcode::SRem => left.mask(make_low_mask(right.count_trailing_zeros())),
            _ if self.func.operation(inst).flags.contains(Flags::EXACT) => {
                let max_divisor_zeros: u32 = right.ones.trailing_zeros();
                KnownBits::from_trailing_zeros(
                    left.count_trailing_zeros().saturating_sub(max_divisor_zeros),
                )
            }
            _ => KnownBits::default(),
        })
    }

    fn compute_phi(&mut self, phi: InstId, depth: u32) -> KnownBits {
        let recurrence_zeros: u32 = self.count_recurrence_zeros(phi, depth).unwrap_or(0);
        if recurrence_zeros > 0 || depth >= MAX_DEPTH {
            return KnownBits::from_trailing_zeros(recurrence_zeros);
        }
        let func: &Function = self.func;
        // LLVM looks only one instruction into each incoming value.
        let inputs = func.operands(phi).iter().map(|&input: &Value| skip_cycle(func, phi, input));
        (inputs.filter(|&input: &Value| input != phi.into()))
            .map(|input: Value| self.compute(input, MAX_DEPTH - 1))
            .reduce(KnownBits::intersect)
            .unwrap_or_default()
    }

    /// For `phi = [start, phi op step]`.
    fn count_recurrence_zeros(&mut self, phi: InstId, depth: u32) -> Option<u32> {
        let func: &Function = self.func;
        let &[first, second] = func.operands(phi) else { return None };
        let match_update = |(update, start): (Value, Value)| {
            let update: InstId =
                update.inst().filter(|&it: &InstId| func.opcode(it).is_binary())?;
            let &[left, right] = func.operands(update) else { return None };
            let is_left: bool = left == phi.into();
            let step: Value = if is_left { right } else { left };
            (is_left || right == phi.into()).then_some((func.opcode(update), is_left, start, step))
        };
        let (opcode, is_left, start, step): (Opcode, bool, Value, Value) =
            [(first, second), (second, first)].into_iter().find_map(match_update)?;
        let mut count_zeros = |value: Value| self.compute(value, depth).count_trailing_zeros();
        match opcode {
            Opcode::Shl if is_left => Some(count_zeros(start)),
            Opcode::Add | Opcode::Sub | Opcode::And | Opcode::Or | Opcode::Mul => {
                Some(count_zeros(start).min(count_zeros(step)))
            }
            _ => None,
        }
    }
}

/// If `input` is a `select` or two-entry PHI between `phi` and another value, returns that value.
fn skip_cycle(func: &Function, phi: InstId, input: Value) -> Value {
    let choices: Option<[Value; 2]> =
        input.inst().filter(|&inst: &InstId| inst != phi).and_then(|inst: InstId| {
            match (func.opcode(inst), func.operands(inst)) {
                (Opcode::Select, &[_, one, other]) | (Opcode::Phi, &[one, other]) => {
                    Some([one, other])
                }
                _ => None,
            }
        });
    match choices {
        Some([same, other] | [other, same]) if same == phi.into() => other,
        _ => input,
    }
}
