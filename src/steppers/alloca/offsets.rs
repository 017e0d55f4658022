//! A pointer into an alloca as an index into its vector.

use indexmap::IndexMap;

use super::promote::Promoter;
use super::rules::{BYTE_OFFSETS, GEP_CHAINS};
use crate::code::ir::{Constant, Detail, Function, InstId, Opcode, Type, Use, Value};
use crate::steppers::known_bits::{TrailingZeros, count_trailing_zeros};
use crate::trace::counted;

/// A constant and each variable's stride, in bytes.
#[derive(Default)]
pub struct Offset {
    pub constant: i64,
    pub strides: IndexMap<Value, i64>,
}

impl Promoter<'_> {
    /// `pointer` without the casts and all-zero GEPs that leave it as it is.
    pub fn stripped(&self, pointer: Value) -> Value {
        let func = &self.editor.func;
        let is_zero = |&index: &Value| {
            matches!(func.as_constant(index), Some(Constant::Int(0) | Constant::Zeros))
        };
        let inner = |pointer: &Value| {
            let inst = pointer.inst()?;
            let (&base, indices) = func.operands(inst).split_first()?;
            (matches!(func.opcode(inst), Opcode::GetElementPtr | Opcode::BitCast)
                && indices.iter().all(is_zero))
            .then_some(base)
        };
        // Dead code may feed itself.
        std::iter::successors(Some(pointer), inner).take(1 << 16).last().unwrap_or(pointer)
    }

    fn add_offset(&self, gep: InstId, offset: &mut Offset) -> Option<()> {
        let func = &self.editor.func;
        let Detail::Source(source) = &func.operation(gep).detail else { return None };
        let indices = &func.operands(gep)[1..];
        let mut constants: Vec<i64> = indices
            .iter()
            .map(|&it| func.as_constant(it).and_then(Constant::as_int).unwrap_or(0))
            .collect();
        let fixed = self.layout.offset(source, &constants)?;
        offset.constant = offset.constant.wrapping_add(fixed);
        for (position, &index) in indices
            .iter()
            .enumerate()
            .filter(|&(_, &it)| func.as_constant(it).and_then(Constant::as_int).is_none())
        {
            constants[position] = 1;
            let stride = self.layout.offset(source, &constants)?.wrapping_sub(fixed);
            constants[position] = 0;
            if stride != 0 {
                let known = offset.strides.entry(index).or_default();
                *known = known.wrapping_add(stride);
            }
        }
        Some(())
    }

    /// Returns a warning if LLVM 21 would give a GEP into `alloca` a wrong vector index.
    pub fn find_negative_offset(&self, alloca: InstId, element_size: u64) -> Option<String> {
        let func: &Function = &self.editor.func;
        let is_gep = |opcode: Opcode| opcode == Opcode::GetElementPtr;
        if self.job.settings.release != 21 || element_size == 1 {
            return None;
        }
        self.uses_through(alloca, is_gep).into_iter().find_map(|Use { user, .. }: Use| {
            let offset: Offset = is_gep(func.opcode(user)).then(|| self.index_of(user, alloca, element_size))?.ok()?;
            let is_accessed: bool = func.users(user).any(|access: InstId| func.address(access).is_some());
            (offset.constant < 0 && is_accessed).then(|| {
                format!(
                    "wrong code: LLVM 21 reads the offset {} of {} as unsigned, so its vector index is \
                     out of range (issue 157682)",
                    offset.constant,
                    func.name(user)
                )
            })
        })
    }

    /// Checks that `variable` times `stride` is a multiple of `element_size`. Both are in bytes.
    fn check_stride(&self, variable: Value, stride: i64, element_size: i64) -> Result<(), String> {
        if stride % element_size == 0 {
            return Ok(());
        }
        let name: &str = self.editor.func.name(variable);
        let reason: String = format!(
            "steps {} for each {name}, and an element has {element_size}",
            counted(stride.unsigned_abs() as usize, "byte")
        );
        let factor: u64 = (element_size / stride).max(0) as u64;
        if !self.job.settings.is_on(&BYTE_OFFSETS)
            || element_size % stride != 0
            || !factor.is_power_of_two()
        {
            return Err(reason);
        }
        let zeros: TrailingZeros = count_trailing_zeros(&self.editor.func, variable);
        if zeros.count >= factor.ilog2() {
            return Ok(());
        }
        self.unmodelled_index.update(|first: Option<InstId>| first.or(zeros.unmodelled));
        Err(format!("{reason}, and {name} is not known to be a multiple of {factor}"))
    }

    /// The offset of `gep` from `alloca`, or why it is no index for elements of `size` bytes.
    pub fn index_of(&self, gep: InstId, alloca: InstId, size: u64) -> Result<Offset, String> {
        let (func, size) = (&self.editor.func, size.max(1) as i64);
        let follows_chains = self.job.settings.is_on(&GEP_CHAINS);
        let (mut offset, mut link) = (Offset::default(), gep);
        loop {
            self.add_offset(link, &mut offset).ok_or("has an offset that cannot be worked out")?;
            let base = self.stripped(func.operands(link)[0]);
            match base.inst() {
                Some(base) if base == alloca => break,
                Some(base) if follows_chains && func.opcode(base) == Opcode::GetElementPtr => {
                    link = base;
                }
                _ => {
                    return Err(format!(
                        "adds to {}, which is not the alloca itself",
                        func.name(base)
                    ));
                }
            }
        }
        let is_vector: bool = matches!(func.type_of(gep), Some(Type::Vector { .. }));
        let variables: Vec<(&str, i64)> =
            offset.strides.iter().map(|(&value, &stride)| (func.name(value), stride)).collect();
        match variables[..] {
            [(one, _), (other, _), ..] => {
                Err(format!("has two variable indices, {one} and {other}"))
            }
            [(variable, _)] if is_vector && follows_chains => {
                Err(format!("has a vector of indices, {variable}"))
            }
            [_] if let Some((&variable, &stride)) = offset.strides.first()
                && let Err(reason) = self.check_stride(variable, stride, size) =>
            {
                Err(reason)
            }
            _ if offset.constant % size != 0 => {
                Err(format!("points {} bytes in, and an element has {size}", offset.constant))
            }
            [(variable, stride)] if !follows_chains && (stride != size || offset.constant != 0) => {
                Err(format!("would need arithmetic on {variable} to give an index"))
            }
            _ => Ok(offset),
        }
    }
}
