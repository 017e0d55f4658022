//! The steps of the intrinsics that every target has.

use super::access::{Access, Kind};
use super::decode::{Decoder, Rows};
use super::instructions::format_of;
use super::pure::Pure;
use super::{Op, integers};
use crate::code::ir::{Attributes, Flags, InstId, Opcode};
use crate::exec::Stop;
use crate::exec::alu::Alu;
use crate::exec::float::Format;
use crate::exec::shape::Scalar;

/// They compute nothing, and change no memory.
const IDLE: [&str; 9] = [
    "lifetime.",
    "dbg.",
    "donothing",
    "sideeffect",
    "experimental.noalias.scope.decl",
    "invariant.end",
    "prefetch",
    "fake.use",
    "stackrestore",
];

/// `umin` of `llvm.umin.v2i16`.
fn without_types(name: &str) -> &str {
    let is_type = |word: &str| {
        let rest = word.strip_prefix("bf").or_else(|| word.strip_prefix(['i', 'f', 'p', 'v']));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut name = name.strip_prefix("llvm.").unwrap_or(name);
    while let Some((start, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = start;
    }
    name
}

impl Decoder<'_> {
    pub fn intrinsic(&mut self, inst: InstId, full_name: &str, results: &Rows) -> Result<(), Stop> {
        let name = without_types(full_name);
        if IDLE.iter().any(|idle| name.starts_with(idle)) {
            return Ok(());
        }
        let count = self.func.call(inst).map_or(0, |call| call.arguments.len());
        let sources =
            (1..=count).map(|index| self.operand(inst, index)).collect::<Result<Vec<_>, _>>()?;
        // No intrinsic takes a value with nothing in it.
        if sources.iter().any(Vec::is_empty) {
            return Err(self.unknown(inst));
        }
        if let Some(name) = name
            .strip_prefix("amdgcn.")
            .or(name.strip_prefix("r600."))
            .filter(|it| *it != "fdiv.fast")
        {
            return self.target_intrinsic(inst, name, results, &sources);
        }
        if let Some(operation) = name.strip_prefix("vector.reduce.") {
            return self.reduction(inst, operation, results, &sources.concat());
        }
        match (name, &sources[..]) {
            ("trap" | "debugtrap", _) => self.effect(Op::Stop(Stop::Trap), &[]),
            ("assume", [condition]) => self.effect(Op::Assume, &[condition[0].0]),
            (
                "expect" | "ssa.copy" | "arithmetic.fence" | "launder.invariant.group",
                [first, ..],
            ) => self.copy(results, first),
            ("stacksave", _) => self.each(results, &[], |_, _, _| Ok(Op::Pure(Pure::Copy)))?,
            (
                "memcpy" | "memmove" | "memcpy.inline" | "memset" | "memset.inline",
                [_, second, length, _],
            ) => {
                let (pointer, space) = self.pointer(inst, 1)?;
                let kind = if name.starts_with("memset") {
                    Kind::Fill
                } else {
                    Kind::CopyFrom(self.pointer(inst, 2)?.1)
                };
                let attributes = self.func.call(inst).into_iter().flat_map(|call| &call.arguments);
                let alignment = attributes.filter_map(Attributes::alignment).min().unwrap_or(1);
                let access = Access { kind, space, scalar: Scalar::Int(8), offset: 0, alignment };
                self.effect(Op::Access(access), &[pointer, second[0].0, length[0].0]);
            }
            ("vector.extract", [vector, _]) => {
                let start = self.immediate(inst, 2)? as usize;
                self.copy(results, vector.get(start..).unwrap_or_default());
            }
            ("vector.insert", [vector, part, _]) => {
                let (mut whole, start) = (vector.clone(), self.immediate(inst, 3)? as usize);
                whole.iter_mut().skip(start).zip(part).for_each(|(old, new)| *old = *new);
                self.copy(results, &whole);
            }
            ("frexp", [_]) => self.frexp(inst, results, &sources)?,
            (_, [_, _]) if name.ends_with(".with.overflow") => {
                let (opcode, overflows) =
                    integers::with_overflow(name).ok_or_else(|| self.unknown(inst))?;
                let wrapped = integers::of_opcode(opcode).ok_or_else(|| self.unknown(inst))?;
                let (values, carries) = results.split_at(results.len() / 2);
                for (results, compute) in [(values, wrapped), (carries, overflows)] {
                    self.each(results, &sources, |_, from, to| Ok(int(compute, from, to)))?;
                }
            }
            _ if results.is_empty() => return Err(self.unknown(inst)),
            _ => self.each(results, &sources, |decoder, from, to| {
                decoder.scalar_intrinsic(inst, name, from, to)
            })?,
        }
        Ok(())
    }

    fn scalar_intrinsic(
        &mut self,
        inst: InstId,
        name: &str,
        from: Scalar,
        to: Scalar,
    ) -> Result<Op, Stop> {
        let flags = self.flags(inst);
        Ok(Op::Pure(match name {
            "fabs" | "copysign" => {
                Pure::Sign { format: format_of(from)?, clears: true, flips: false, flags }
            }
            "is.fpclass" => Pure::IsClass(format_of(from)?),
            "fptosi.sat" | "fptoui.sat" => Pure::ToInt {
                format: format_of(from)?,
                bits: to.bits(),
                is_signed: name == "fptosi.sat",
                saturates: true,
            },
            _ if matches!(to, Scalar::Float(_)) => {
                Pure::Float(self.float(inst, name, from, to).ok_or_else(|| self.unknown(inst))?)
            }
            _ => {
                return integers::of_intrinsic(name)
                    .map(|compute| int(compute, from, to))
                    .ok_or_else(|| self.unknown(inst));
            }
        }))
    }

    /// The exponent of an infinity or a NaN is left open.
    fn frexp(&mut self, inst: InstId, results: &Rows, sources: &[Rows]) -> Result<(), Stop> {
        const NOT_FINITE: u32 = 0b10_0000_0111;
        let (fractions, exponents) = results.split_at(results.len() / 2);
        self.each(fractions, sources, |decoder, from, to| {
            decoder.scalar_intrinsic(inst, "frexp", from, to)
        })?;
        for (&(result, leaf), &(mut source, from)) in exponents.iter().zip(&sources[0]) {
            let format = format_of(from.scalar)?;
            if self.is_reference {
                source = self.temporary(Op::Pure(Pure::NotOfClass(format, NOT_FINITE)), &[source]);
            }
            let alu = Alu::named(&format!("FREXP_EXP_I32_F{}", format.bits()), false)
                .filter(|_| format != Format::Brain);
            let exponent = self.temporary(
                Op::Pure(Pure::Machine(alu.ok_or_else(|| self.unknown(inst))?)),
                &[source],
            );
            let extend = integers::of_opcode(Opcode::SExt).ok_or_else(|| self.unknown(inst))?;
            self.step(int(extend, Scalar::Int(32), leaf.scalar), result, &[exponent]);
        }
        Ok(())
    }

    /// `elements` start with the first value of a float sum or product.
    fn reduction(
        &mut self,
        inst: InstId,
        operation: &str,
        results: &Rows,
        elements: &Rows,
    ) -> Result<(), Stop> {
        let operation = match operation {
            "fmax" => "maxnum",
            "fmin" => "minnum",
            "fmaximum" | "fminimum" => &operation[1..],
            other => other,
        };
        self.copy(results, elements);
        elements.iter().skip(1).try_for_each(|&element| {
            self.each(results, &[results.clone(), vec![element]], |decoder, from, to| {
                match operation.parse().ok().and_then(integers::of_opcode) {
                    Some(compute) => Ok(int(compute, from, to)),
                    None => decoder.scalar_intrinsic(inst, operation, from, to),
                }
            })
        })
    }
}

pub fn int(compute: integers::Compute, from: Scalar, to: Scalar) -> Op {
    Op::Pure(Pure::Int { compute, from: from.bits(), to: to.bits(), flags: Flags::empty() })
}
