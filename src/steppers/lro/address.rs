//! Taking a pointer apart into a base and a constant offset.

use rustc_hash::FxHashSet;

use crate::code::ir::{
    Attributes, Constant, DataLayout, Detail, Function, InstId, Module, Opcode, Type, Value,
};

/// A constant may be a part of another, or an alias's target, and so no value of the function.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    Local(Value),
    Constant(Constant),
}

#[derive(Clone)]
pub struct Pointer {
    pub space: u32,
    pub origin: Origin,
}

impl Pointer {
    fn new(ty: &Type, origin: Origin) -> Option<Self> {
        if let Type::Pointer { space } = *ty { Some(Self { space, origin }) } else { None }
    }

    fn constant((ty, constant): &(Type, Constant)) -> Option<Self> {
        Self::new(ty, Origin::Constant(constant.clone()))
    }

    pub fn operand(func: &Function, inst: InstId, index: usize) -> Option<Self> {
        let (ty, value) = func.typed_operand(inst, index)?;
        Self::new(
            ty,
            func.as_constant(value).cloned().map_or(Origin::Local(value), Origin::Constant),
        )
    }

    pub fn ty(&self) -> Type {
        Type::Pointer { space: self.space }
    }

    pub fn local(&self) -> Option<Value> {
        if let Origin::Local(value) = self.origin { Some(value) } else { None }
    }

    pub fn name(&self, func: &Function) -> String {
        match &self.origin {
            Origin::Local(value) => func.name(*value).to_owned(),
            Origin::Constant(constant) => constant.to_string(),
        }
    }
}

pub struct Address {
    pub base: Pointer,
    pub offset: i64,
}

pub struct Addresses<'a> {
    pub func: &'a Function,
    pub module: &'a Module,
    pub layout: &'a DataLayout<'a>,
}

impl Addresses<'_> {
    pub fn split(&self, pointer: &Pointer) -> Address {
        let mut address = Address { base: pointer.clone(), offset: 0 };
        // Unreachable code may define a pointer by itself.
        let mut seen = FxHashSet::default();
        while seen.insert(address.base.origin.clone())
            && let Some((inner, offset)) = self.peel(&address.base.origin)
        {
            address = Address { base: inner, offset: address.offset.wrapping_add(offset) };
        }
        let unused_bits = 64 - self.layout.index_bits(pointer.space).clamp(1, 64);
        address.offset = address.offset << unused_bits >> unused_bits;
        address
    }

    /// The pointer that this one is made from, and the bytes added to it.
    fn peel(&self, origin: &Origin) -> Option<(Pointer, i64)> {
        match origin {
            Origin::Local(value) => self.peel_inst(value.inst()?),
            Origin::Constant(Constant::Global(alias)) => {
                Some((Pointer::constant(&self.module.aliasee(alias)?)?, 0))
            }
            Origin::Constant(Constant::Expression(expression)) => {
                let (inner, indices) = expression.operands.split_first()?;
                let indices = indices.iter().map(|(_, index)| Some(index));
                let offset = self.offset(expression.opcode, expression.source.as_ref(), indices)?;
                Some((Pointer::constant(inner)?, offset))
            }
            Origin::Constant(_) => None,
        }
    }

    fn peel_inst(&self, inst: InstId) -> Option<(Pointer, i64)> {
        let func = self.func;
        let source = match &func.operation(inst).detail {
            Detail::Call(_) => return Some((self.returned_argument(inst)?, 0)),
            Detail::Source(source) => Some(&**source),
            _ => None,
        };
        let indices = func.operands(inst).iter().skip(1).map(|&index| func.as_constant(index));
        Some((Pointer::operand(func, inst, 0)?, self.offset(func.opcode(inst), source, indices)?))
    }

    /// What an instruction or expression adds to its first operand, if that is a constant.
    fn offset<'c>(
        &self,
        opcode: Opcode,
        source: Option<&Type>,
        indices: impl Iterator<Item = Option<&'c Constant>>,
    ) -> Option<i64> {
        if matches!(opcode, Opcode::BitCast | Opcode::AddrSpaceCast) {
            return Some(0);
        }
        let indices: Vec<_> = indices.map(|index| index?.as_int()).collect::<Option<_>>()?;
        self.layout.offset(source?, &indices)
    }

    fn returned_argument(&self, call: InstId) -> Option<Pointer> {
        let declared = self.module.signature(self.func.callee(call)?)?.parameters;
        let returned = |list: &[Attributes]| list.iter().position(|it| it.has("returned"));
        let position = returned(&self.func.call(call)?.arguments).or(returned(&declared))?;
        Pointer::operand(self.func, call, 1 + position)
    }

    /// The alignment of `base`, where the code settles whether it is a dword's.
    pub fn stated_alignment(&self, base: &Pointer) -> Option<u64> {
        match &base.origin {
            &Origin::Local(Value::Inst(call)) => {
                let declared = self.module.signature(self.func.callee(call)?)?.result;
                let stated = self.func.call(call)?.result.alignment().or(declared.alignment());
                stated.filter(|&bytes| bytes >= 4)
            }
            &Origin::Local(argument) => {
                Some(self.func.as_argument(argument)?.1.alignment().unwrap_or(1))
            }
            Origin::Constant(Constant::Global(global)) => self.module.alignment_of(global),
            Origin::Constant(_) => None,
        }
    }
}
