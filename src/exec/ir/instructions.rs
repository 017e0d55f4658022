//! The steps of each kind of instruction, but for branches and intrinsics.

use super::access::{Access, Kind};
use super::decode::{Decoder, Rows};
use super::floats::{Accuracy, Float};
use super::pure::Pure;
use super::{Op, Row, integers};
use crate::code::ir::{Detail, Flags, InstId, Opcode, Predicate, Type};
use crate::exec::Stop;
use crate::exec::float::{EQUAL, Format, GREATER, LESS, UNORDERED};
use crate::exec::shape::{Leaf, Scalar};

impl Decoder<'_> {
    pub fn instruction(&mut self, inst: InstId) -> Result<(), Stop> {
        let (opcode, results) = (self.func.opcode(inst), self.results(inst)?);
        match opcode {
            Opcode::Phi | Opcode::Fence => {}
            _ if opcode.only_computes() && results.is_empty() => {}
            Opcode::Unreachable => self.effect(Op::Unreachable, &[]),
            Opcode::Call => self.call(inst, &results)?,
            Opcode::BitCast => {
                let source = self.operand(inst, 0)?;
                self.repack(&results, &source);
            }
            Opcode::GetElementPtr => self.address(inst, &results)?,
            Opcode::ExtractElement | Opcode::InsertElement | Opcode::ShuffleVector => {
                self.vector(inst, &results)?;
            }
            Opcode::ExtractValue | Opcode::InsertValue => self.aggregate(inst, &results)?,
            Opcode::Alloca | Opcode::Load | Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg => {
                self.memory(inst, &results)?;
            }
            _ => {
                let mut sources = (0..self.func.operands(inst).len())
                    .map(|at| self.operand(inst, at))
                    .collect::<Result<Vec<_>, _>>()?;
                if let (Opcode::Trunc, Some(&(_, leaf))) = (opcode, results.first()) {
                    sources.push(vec![(self.number(leaf.scalar.bits().into()), leaf)]);
                }
                self.each(&results, &sources, |decoder, from, to| {
                    decoder.scalar_op(inst, from, to).ok_or_else(|| decoder.unknown(inst))
                })?;
            }
        }
        Ok(())
    }

    /// One step for each scalar of `results`. A source of one scalar serves them all. `op` gets the
    /// types of the first source and of the result.
    pub fn each(
        &mut self,
        results: &[(Row, Leaf)],
        sources: &[Rows],
        op: impl Fn(&mut Self, Scalar, Scalar) -> Result<Op, Stop>,
    ) -> Result<(), Stop> {
        for (index, (row, leaf)) in results.iter().enumerate() {
            let parts: Vec<&(Row, Leaf)> =
                sources.iter().filter_map(|rows| rows.get(index).or(rows.first())).collect();
            let op =
                op(self, parts.first().map_or(leaf.scalar, |(_, leaf)| leaf.scalar), leaf.scalar)?;
            self.step(op, *row, &parts.iter().map(|(row, _)| *row).collect::<Vec<_>>());
        }
        Ok(())
    }

    fn scalar_op(&mut self, inst: InstId, from: Scalar, to: Scalar) -> Option<Op> {
        let (opcode, flags) = (self.func.opcode(inst), self.flags(inst));
        Some(Op::Pure(match (opcode, from, to) {
            (Opcode::Select, ..) => Pure::Select(to, flags),
            (Opcode::Freeze, ..) => Pure::Freeze(to.bits()),
            (Opcode::ICmp | Opcode::FCmp, ..) => {
                comparison(self.func.predicate(inst)?, from, flags)
            }
            (Opcode::AddrSpaceCast, Scalar::Pointer(from), Scalar::Pointer(to)) => {
                return Some(Op::CastSpace { from, to });
            }
            (Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr, ..) => {
                Pure::Resize(to.bits())
            }
            (Opcode::Trunc | Opcode::ZExt, ..)
                if (flags - Flags::FAST).is_empty() && !self.is_reference =>
            {
                Pure::Resize(to.bits())
            }
            (Opcode::FNeg, Scalar::Float(format), _) => {
                Pure::Sign { format, clears: false, flips: true, flags }
            }
            (Opcode::FpToUi | Opcode::FpToSi, Scalar::Float(format), Scalar::Int(bits)) => {
                Pure::ToInt { format, bits, is_signed: opcode == Opcode::FpToSi, saturates: false }
            }
            (_, _, Scalar::Float(_)) => Pure::Float(self.float(inst, opcode.into(), from, to)?),
            (_, Scalar::Int(bits), _) if opcode.is_integer_division() => {
                return Some(Op::Divide {
                    is_signed: matches!(opcode, Opcode::SDiv | Opcode::SRem),
                    is_remainder: matches!(opcode, Opcode::URem | Opcode::SRem),
                    is_exact: flags.contains(Flags::EXACT),
                    bits,
                });
            }
            _ => Pure::Int {
                compute: integers::of_opcode(opcode)?,
                from: from.bits(),
                to: to.bits(),
                flags,
            },
        }))
    }

    /// `from` is the type of the first source.
    pub fn float(&mut self, inst: InstId, name: &str, from: Scalar, to: Scalar) -> Option<Float> {
        let Scalar::Float(to) = to else { return None };
        let source = if let Scalar::Float(format) = from { format } else { to };
        let mut float = Float::named(name, source, to, self.flags(inst))?;
        let integer =
            self.func.operand_type(inst, self.func.operands(inst).len() - 1).map(Type::scalar);
        if let Some(&Type::Int(bits)) = integer {
            float.integer_bits = bits;
        }
        if float.accuracy == Accuracy::Estimable && self.func.attachment(inst, "!fpmath").is_some()
        {
            float.accuracy = Accuracy::Approximate;
        }
        // Reassociation keeps the operations, and changes what they work on.
        let own = self.func.operation(inst).flags;
        let operands = self.func.operands(inst).iter().map(|&operand| self.func.name(operand));
        let operands: Vec<&str> = operands.filter(|_| own.contains(Flags::REASSOC)).collect();
        self.count_rounding((name, source, to, own, operands));
        Some(float)
    }

    /// Gives `results` the bits of `source`, from the lowest on.
    pub fn repack(&mut self, results: &[(Row, Leaf)], source: &[(Row, Leaf)]) {
        let starts = |rows: &[(Row, Leaf)]| {
            let spans = rows.iter().scan(0, |end, (row, leaf)| {
                *end += leaf.scalar.bits();
                Some((*row, *end - leaf.scalar.bits(), *end))
            });
            spans.collect::<Vec<_>>()
        };
        let sources = starts(source);
        for (result, start, end) in starts(results) {
            let overlapping = sources.iter().filter(|(_, from, to)| *from < end && start < *to);
            let pieces = overlapping.map(|&(row, from, to)| {
                let lowest = from.max(start);
                (row, lowest - from, to.min(end) - lowest, lowest - start)
            });
            self.step(Op::Repack(pieces.collect()), result, &[]);
        }
    }

    /// All the bits of a vector in one row.
    pub fn packed(&mut self, rows: &[(Row, Leaf)]) -> Result<(Row, Leaf), Stop> {
        if let [only] = rows {
            return Ok(*only);
        }
        let whole = self.row_as_wide_as(rows)?;
        self.repack(&[whole], rows);
        Ok(whole)
    }

    pub fn row_as_wide_as(&mut self, rows: &[(Row, Leaf)]) -> Result<(Row, Leaf), Stop> {
        let bits: u32 = rows.iter().map(|(_, leaf)| leaf.scalar.bits()).sum();
        let scalar = Scalar::from_type(&Type::Int(bits.max(1)))?;
        Ok((self.new_row(), Leaf { scalar, offset: Some(0), element: None }))
    }

    fn address(&mut self, inst: InstId, results: &Rows) -> Result<(), Stop> {
        let Detail::Source(source) = &self.func.operation(inst).detail else {
            return Err(self.unknown(inst));
        };
        let (mut base, flags) = (self.operand(inst, 0)?, self.flags(inst));
        let mut ty = Type::Array { length: 0, element: source.clone() };
        for at in 1..self.func.operands(inst).len() {
            let mut index = self.operand(inst, at)?;
            let stride;
            if let Some(Type::Struct { .. }) = ty.resolved(self.shapes.types) {
                (ty, stride) = self.shapes.member(&ty, self.immediate(inst, at)? as usize)?;
                index = vec![(
                    self.number(1),
                    Leaf { scalar: Scalar::Int(32), offset: None, element: None },
                )];
            } else {
                (ty, _) = self.shapes.member(&ty, 0)?;
                stride = self.shapes.stride(&ty)?;
            }
            let index_bits = index.first().map_or(32, |(_, leaf)| leaf.scalar.bits());
            self.each(results, &[std::mem::take(&mut base), index], |decoder, _, to| {
                match to.bits() {
                    bits @ (32 | 64) => {
                        Ok(Op::Pure(Pure::Offset { stride, index_bits, bits, flags }))
                    }
                    _ => Err(decoder.unknown(inst)),
                }
            })?;
            base.clone_from(results);
        }
        if self.func.operands(inst).len() == 1 {
            self.copy(results, &base);
        }
        Ok(())
    }

    fn vector(&mut self, inst: InstId, results: &Rows) -> Result<(), Stop> {
        let mut vector = self.operand(inst, 0)?;
        let leaf = vector.first().ok_or_else(|| self.unknown(inst))?.1;
        let (poison, bits) = ((self.poison(leaf.scalar), leaf), leaf.scalar.bits());
        let last = self.func.operands(inst).len() - 1;
        let fixed = self.immediate(inst, last).ok().filter(|&index| index < vector.len() as u128);
        match (self.func.opcode(inst), fixed) {
            (Opcode::ExtractElement, Some(index)) => self.copy(results, &vector[index as usize..]),
            (Opcode::ExtractElement, None) => {
                let index = self.scalar(inst, 1)?;
                self.step(
                    Op::Pick(vector.iter().map(|(row, _)| *row).collect(), bits),
                    results[0].0,
                    &[index],
                );
            }
            (Opcode::InsertElement, Some(index)) => {
                vector[index as usize].0 = self.scalar(inst, 1)?;
                self.copy(results, &vector);
            }
            (Opcode::InsertElement, None) => {
                let (new, index, count) =
                    (self.scalar(inst, 1)?, self.scalar(inst, 2)?, vector.len() as u128);
                for (position, ((result, _), (old, _))) in (0..).zip(results.iter().zip(vector)) {
                    self.step(Op::Replace { position, count, bits }, *result, &[index, new, old]);
                }
            }
            _ => {
                vector.extend(self.operand(inst, 1)?);
                let mask = self.func.mask(inst).ok_or_else(|| self.unknown(inst))?;
                let chosen = mask.iter().map(|lane| {
                    lane.and_then(|lane| vector.get(lane as usize).copied()).unwrap_or(poison)
                });
                self.copy(results, &chosen.collect::<Vec<_>>());
            }
        }
        Ok(())
    }

    fn aggregate(&mut self, inst: InstId, results: &Rows) -> Result<(), Stop> {
        let (Detail::Indices(indices), Some(ty)) =
            (&self.func.operation(inst).detail, self.func.operand_type(inst, 0))
        else {
            return Err(self.unknown(inst));
        };
        let (mut whole, mut ty, mut skipped) = (self.operand(inst, 0)?, ty.clone(), 0);
        for &index in indices {
            for earlier in 0..(index as usize).min(self.shapes.member_count(&ty)) {
                skipped += self.shapes.leaves(&self.shapes.member(&ty, earlier)?.0)?.len();
            }
            (ty, _) = self.shapes.member(&ty, index as usize)?;
        }
        let mut rest = whole.split_off(skipped.min(whole.len()));
        if self.func.opcode(inst) == Opcode::InsertValue {
            rest.iter_mut().zip(self.operand(inst, 1)?).for_each(|(old, new)| *old = new);
            whole.append(&mut rest);
            rest = whole;
        }
        self.copy(results, &rest);
        Ok(())
    }

    /// A pointer operand's row, and its address space.
    pub fn pointer(&mut self, inst: InstId, index: usize) -> Result<(Row, u32), Stop> {
        match self.operand(inst, index)?[..] {
            [(row, Leaf { scalar: Scalar::Pointer(space @ (0 | 1 | 3 | 4 | 5)), .. })] => {
                Ok((row, space))
            }
            _ => Err(Stop::unknown("an access to this address space")),
        }
    }

    fn memory(&mut self, inst: InstId, results: &Rows) -> Result<(), Stop> {
        let (func, opcode) = (self.func, self.func.opcode(inst));
        if let Detail::Alloca { allocated, .. } = &func.operation(inst).detail {
            let count =
                if func.operands(inst).is_empty() { self.number(1) } else { self.scalar(inst, 0)? };
            let access = Access {
                kind: Kind::Allocate,
                space: 5,
                scalar: Scalar::Int(8),
                offset: self.shapes.stride(allocated)?,
                alignment: 1,
            };
            self.step(
                Op::Access(access),
                results.first().ok_or_else(|| self.unknown(inst))?.0,
                &[count],
            );
            return Ok(());
        }
        let (pointer, space) = self.pointer(inst, usize::from(opcode == Opcode::Store))?;
        let stated = func.access(inst).ok_or_else(|| self.unknown(inst))?;
        let access = |kind, leaf: Leaf| {
            Op::Access(Access {
                kind,
                space,
                scalar: leaf.scalar,
                offset: leaf.offset.unwrap_or(0),
                alignment: stated.alignment.unwrap_or(1),
            })
        };
        let is_packed = |rows: &Rows| rows.iter().any(|(_, leaf)| leaf.offset.is_none());
        let value = if opcode == Opcode::Load {
            results.clone()
        } else {
            self.operand(inst, usize::from(opcode != Opcode::Store))?
        };
        if is_packed(&value)
            && value.iter().enumerate().any(|(at, (_, leaf))| leaf.element != Some(at as u32))
        {
            return Err(self.unknown(inst));
        }
        match (opcode, stated.update) {
            (Opcode::Load, _) if is_packed(&value) => {
                let whole = self.row_as_wide_as(&value)?;
                self.step(access(Kind::Load, whole.1), whole.0, &[pointer]);
                self.repack(&value, &[whole]);
            }
            (Opcode::Load, _) => value
                .iter()
                .for_each(|&(row, leaf)| self.step(access(Kind::Load, leaf), row, &[pointer])),
            (Opcode::Store, _) => {
                let value = if is_packed(&value) {
                    vec![
                        self.packed(&value)
                            .map(|(row, leaf)| (row, Leaf { offset: Some(0), ..leaf }))?,
                    ]
                } else {
                    value
                };
                for (row, leaf) in value {
                    self.effect(access(Kind::Store, leaf), &[pointer, row]);
                }
            }
            (_, Some(update)) => {
                if value.iter().any(|(_, leaf)| matches!(leaf.scalar, Scalar::Float(_))) {
                    self.count_rounding(update);
                }
                for (&(old, _), &(row, leaf)) in results.iter().zip(&value) {
                    self.step(access(Kind::Update(update), leaf), old, &[pointer, row]);
                }
            }
            (_, None) => {
                let (&[(old, leaf), (success, _)], &[(expected, _)]) = (&results[..], &value[..])
                else {
                    return Err(self.unknown(inst));
                };
                let new = self.scalar(inst, 2)?;
                self.step(access(Kind::Swap, leaf), old, &[pointer, new, expected]);
                self.step(
                    Op::Pure(comparison(Predicate::Eq, leaf.scalar, Flags::empty())),
                    success,
                    &[old, expected],
                );
            }
        }
        Ok(())
    }

    fn call(&mut self, inst: InstId, results: &Rows) -> Result<(), Stop> {
        let func = self.func;
        let call = func.call(inst).ok_or_else(|| self.unknown(inst))?;
        match func.callee(inst) {
            Some(callee) if callee.is_intrinsic() => {
                return self.intrinsic(inst, &callee.name(), results);
            }
            Some(callee) if self.modules.input.function(&callee.name()).is_none() => {
                return Err(Stop::Unknown(format!(
                    "it calls @{}, which is defined elsewhere",
                    callee.name()
                )));
            }
            _ => {}
        }
        let target = func.operands(inst).first().map_or("", |&callee| func.name(callee));
        if target.starts_with("asm ") {
            let code = target.split('"').nth(1).unwrap_or("").trim();
            let is_remark = code.is_empty() || code.starts_with(';') && !code.contains("\\0A");
            return if is_remark && results.is_empty() {
                Ok(())
            } else {
                Err(Stop::unknown("inline assembly"))
            };
        }
        if call.signature.is_some() || call.arguments.iter().any(|it| it.type_in("byval").is_some())
        {
            return Err(Stop::unknown("a call with `byval` or variadic arguments"));
        }
        let (callee, mut arguments) = (self.scalar(inst, 0)?, Vec::new());
        for index in 1..=call.arguments.len() {
            arguments.extend(self.operand(inst, index)?.iter().map(|(row, _)| *row));
        }
        let op = Op::Call { arguments: arguments.into(), results: results.len() as u32 };
        self.step(op, results.first().map_or(0, |(row, _)| *row), &[callee]);
        Ok(())
    }
}

pub fn comparison(predicate: Predicate, scalar: Scalar, flags: Flags) -> Pure {
    use Predicate as P;
    let ordered = match predicate {
        P::Eq | P::Oeq | P::Ueq => EQUAL,
        P::Ne | P::One | P::Une => LESS | GREATER,
        P::Sgt | P::Ugt | P::Ogt => GREATER,
        P::Sge | P::Uge | P::Oge => GREATER | EQUAL,
        P::Slt | P::Ult | P::Olt => LESS,
        P::Sle | P::Ule | P::Ole => LESS | EQUAL,
        P::Ord | P::True => LESS | EQUAL | GREATER,
        P::Uno | P::False => 0,
    };
    let is_unordered =
        matches!(predicate, P::Ueq | P::Une | P::Ugt | P::Uge | P::Ult | P::Ule | P::Uno | P::True);
    let is_signed = matches!(predicate, P::Sgt | P::Sge | P::Slt | P::Sle);
    Pure::Compare {
        scalar,
        is_signed,
        relations: ordered | if is_unordered { UNORDERED } else { 0 },
        flags,
    }
}

/// The format of a scalar that has to be a float.
pub fn format_of(scalar: Scalar) -> Result<Format, Stop> {
    if let Scalar::Float(format) = scalar {
        Ok(format)
    } else {
        Err(Stop::unknown("an integer in a float's place"))
    }
}
