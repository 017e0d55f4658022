//! The tests that an alloca must pass to become a vector.

use super::limits::{MAX_REGS, setting};
use super::promote::Promoter;
use super::rules::{NESTED_ARRAYS, SIZE_CAP};
use super::uses::BadUse;
use crate::code::ir::{Constant, InstId, Opcode, Type, Use, Value};
use crate::trace::Finding;

/// The calls that only say something about their operands.
const REMARKS: [&str; 9] = [
    "assume",
    "sideeffect",
    "invariant.start",
    "invariant.end",
    "lifetime.start",
    "lifetime.end",
    "ptr.annotation",
    "var.annotation",
    "objectsize",
];

/// The vector that an alloca would become.
#[derive(Clone)]
pub struct Shape {
    pub lanes: u64,
    pub element: Type,
    pub element_bits: u64,
}

impl Shape {
    pub fn registers(&self) -> u64 {
        self.lanes.saturating_mul(self.element_bits).div_ceil(32)
    }
}

impl Promoter<'_> {
    pub fn store_size(&self, ty: &Type) -> u64 {
        self.layout.extent(ty).map_or(0, |extent| extent.size)
    }

    pub fn allocation_size(&self, ty: &Type) -> u64 {
        self.layout
            .extent(ty)
            .map_or(0, |it| it.size.checked_next_multiple_of(it.alignment).unwrap_or(u64::MAX))
    }

    /// Else the reason why there is none.
    pub fn shape_of(&self, ty: &Type) -> Result<Shape, String> {
        let flattens = self.job.settings.is_on(&NESTED_ARRAYS);
        let (mut lanes, mut element) = match ty {
            Type::Vector { lanes, element } => (u64::from(*lanes), &**element),
            Type::Array { length, element } => (*length, &**element),
            _ => return Err(format!("{ty} is no array or vector")),
        };
        while let Type::Array { element: inner, .. } | Type::Vector { element: inner, .. } = element
        {
            if !flattens {
                return Err(format!(
                    "its elements are {element}, and LLVM flattens those only from 21 on"
                ));
            }
            element = inner;
        }
        let element_bits = self
            .layout
            .bits(element)
            .ok_or_else(|| format!("its elements are {element}, which a vector cannot hold"))?;
        let is_padded = element_bits != 8 * self.allocation_size(element);
        if is_padded && self.job.settings.release >= 21 {
            return Err(format!("an {element} does not fill the bytes that it takes"));
        } else if flattens && !is_padded && matches!(ty, Type::Array { .. }) {
            lanes = self.store_size(ty) / (element_bits / 8);
        }
        Ok(Shape { lanes, element: element.clone(), element_bits })
    }

    /// The cap in registers, where it is counted in those.
    pub fn register_cap(&self) -> Option<u64> {
        let default =
            self.job.settings.value(&SIZE_CAP).strip_suffix("-registers")?.parse().ok()?;
        Some(setting(self.job, MAX_REGS).unwrap_or(default))
    }

    pub fn size_finding(&self, shape: &Shape) -> Finding {
        let (size, cap, unit) = match self.register_cap() {
            Some(cap) => (shape.registers(), cap, "registers"),
            None => (shape.lanes, 16, "elements"),
        };
        match shape.lanes {
            ..2 => Finding::refuse("TOO_SMALL", "a vector needs at least 2 elements"),
            _ if size > cap => Finding::refuse(
                "TOO_LARGE",
                format!("it takes {size} {unit}, and the cap on one vector is {cap}"),
            ),
            _ => Finding::new(true, format!("it takes {size} {unit}, within the cap of {cap}")),
        }
    }

    /// With no `shape`, only the uses that no vector could take.
    pub fn bad_vector_uses(&self, alloca: InstId, ty: &Type, shape: Option<&Shape>) -> Vec<BadUse> {
        let uses = self.uses_through(alloca, |opcode| opcode == Opcode::GetElementPtr).into_iter();
        let mut bad: Vec<_> =
            uses.filter_map(|used| self.test_for_vector(alloca, ty, shape, used)).collect();
        bad.dedup_by_key(|it| it.inst);
        bad
    }

    fn test_for_vector(
        &self,
        alloca: InstId,
        ty: &Type,
        shape: Option<&Shape>,
        used: Use,
    ) -> Option<BadUse> {
        let (func, inst) = (&self.editor.func, used.user);
        let bad = |code, reason: &str| Some(BadUse::new(inst, code, reason));
        let is_remark = |inst| self.intrinsic(inst).is_some_and(|name| REMARKS.contains(&&*name));
        match (func.opcode(inst), self.intrinsic(inst).as_deref()) {
            (Opcode::Load | Opcode::Store, _) if func.address_index(inst) == Some(used.index) => {
                self.test_access(alloca, ty, shape, inst)
            }
            (Opcode::GetElementPtr, _) => {
                let why =
                    self.index_of(inst, alloca, self.allocation_size(&shape?.element)).err()?;
                bad("NO_INDEX", &why)
            }
            (_, Some("memset" | "memset.inline" | "memcpy" | "memcpy.inline" | "memmove")) => {
                self.test_bulk(alloca, ty, shape, inst)
            }
            (_, Some("objectsize")) => None,
            _ if is_remark(inst) && !func.is_used(inst) => None,
            (Opcode::ICmp, _) if func.users(inst).all(is_remark) => None,
            (Opcode::Select | Opcode::Phi, _) => bad("CHOICE", "chooses between pointers"),
            (Opcode::AtomicRmw | Opcode::CmpXchg, _) => bad("NOT_SIMPLE", "is atomic"),
            _ => Some(self.escape(used)),
        }
    }

    fn test_access(
        &self,
        alloca: InstId,
        ty: &Type,
        shape: Option<&Shape>,
        inst: InstId,
    ) -> Option<BadUse> {
        let func = &self.editor.func;
        let bad = |code, reason: String| Some(BadUse::new(inst, code, reason));
        let accessed = func.type_of(inst).or(func.operand_type(inst, 0))?;
        if accessed.is_aggregate() {
            return bad("ACCESS_TYPE", "moves an aggregate".into());
        } else if !func.is_simple_access(inst) {
            return bad("NOT_SIMPLE", "is volatile or atomic".into());
        }
        let (Shape { element, element_bits, .. }, size) = (shape?, self.store_size(accessed));
        let is_whole = self.stripped(func.address(inst)?.0) == Value::Inst(alloca)
            && size == self.store_size(ty);
        let bits = self.layout.bits(accessed);
        let is_integral =
            |ty: &Type| matches!(ty, Type::Pointer { space } if !(7..=9).contains(space));
        let fits = match (accessed, element) {
            (Type::Vector { .. }, _) => {
                size.is_multiple_of(self.store_size(element))
                    && (bits == Some(8 * size) || self.job.settings.release < 21)
            }
            (Type::Pointer { .. }, Type::Pointer { .. }) => accessed == element,
            (pointer @ Type::Pointer { .. }, other) | (other, pointer @ Type::Pointer { .. }) => {
                is_integral(pointer) && matches!(other, Type::Int(_)) && bits == Some(*element_bits)
            }
            _ => bits == Some(*element_bits),
        };
        if is_whole || fits {
            None
        } else {
            bad(
                "ACCESS_TYPE",
                format!("moves an {accessed}, which is no {element} nor a vector of them"),
            )
        }
    }

    /// A `memset`, `memcpy` or `memmove`.
    fn test_bulk(
        &self,
        alloca: InstId,
        ty: &Type,
        shape: Option<&Shape>,
        inst: InstId,
    ) -> Option<BadUse> {
        let func = &self.editor.func;
        let bad = |reason: &str| Some(BadUse::new(inst, "BULK", reason));
        let &[_, to, from, length, volatile, ..] = func.operands(inst) else {
            return bad("cannot be read");
        };
        let length = func.as_constant(length).and_then(Constant::as_int).map(|it| it as u64);
        let is_inside =
            |pointer| func.base_of(pointer, usize::from(u16::MAX)) == Value::Inst(alloca);
        if volatile != Value::FALSE {
            return bad("is volatile");
        } else if self.intrinsic(inst).is_some_and(|name| name.starts_with("memset")) {
            let is_whole = to == Value::Inst(alloca) && length == Some(self.store_size(ty));
            return if is_whole { None } else { bad("sets only a part of it") };
        } else if !is_inside(to) || !is_inside(from) {
            return bad("copies between it and other memory");
        }
        let size = self.allocation_size(&shape?.element);
        let is_fixed = |pointer: Value| {
            let gep = self.stripped(pointer).inst().filter(|&it| it != alloca);
            gep.is_none_or(|gep| {
                self.index_of(gep, alloca, size).is_ok_and(|it| it.strides.is_empty())
            })
        };
        let element_bytes = (shape?.element_bits / 8).max(1);
        if length.is_none_or(|length| !length.is_multiple_of(element_bytes)) {
            bad("does not copy a fixed number of whole elements")
        } else if is_fixed(to) && is_fixed(from) {
            None
        } else {
            bad("copies at a variable index")
        }
    }
}
