//! What an instruction does, apart from its operands, and the parts of a new one.

use super::{Attributes, Flags, Opcode, Ordering, Predicate, Tail, Type, Update, Value};

/// Stands for an operand in the text of an instruction.
pub(super) const HOLE: &str = "\0";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub opcode: Opcode,
    pub flags: Flags,
    pub detail: Detail,
}

/// What only some kinds of instruction have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    Compare(Predicate),
    /// Of a `load`, `store`, `cmpxchg`, `atomicrmw` or `fence`.
    Access(Box<Access>),
    Alloca {
        allocated: Box<Type>,
        alignment: Option<u64>,
    },
    /// The type that a `getelementptr` indexes into.
    Source(Box<Type>),
    /// Of an `extractvalue` or `insertvalue`.
    Indices(Box<[u32]>),
    Call(Box<Call>),
    /// An instruction that is not understood, with a null byte for each local value that it
    /// mentions. Those are its operands, and it has no flags. A PHI's text ends with its type.
    Text(Box<str>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub alignment: Option<u64>,
    pub ordering: Option<Ordering>,
    /// The ordering of a `cmpxchg` that fails.
    pub failure_ordering: Option<Ordering>,
    /// The name in `syncscope("agent")`.
    pub scope: Option<Box<str>>,
    pub update: Option<Update>,
}

/// A call's operands are the callee, the arguments, and then those of its bundles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub tail: Option<Tail>,
    /// `None` is the default one.
    pub convention: Option<Box<str>>,
    pub result: Attributes,
    /// The `(ptr, ...)` of a variadic callee.
    pub signature: Option<Box<str>>,
    pub arguments: Vec<Attributes>,
    /// The `/* comment */ ` that LLVM 23 prints before an immediate, by argument index.
    pub(super) argument_comments: Vec<(usize, Box<str>)>,
    /// As LLVM prints them, the `#7` of a group.
    pub attributes: Attributes,
    /// Each bundle's tag, and how many operands it has.
    pub bundles: Vec<(Box<str>, usize)>,
}

impl Operation {
    pub(super) fn plain(opcode: Opcode) -> Self {
        Self { opcode, flags: Flags::empty(), detail: Detail::None }
    }
}

/// An operand with its type.
pub type Typed = (Type, Value);

/// An instruction that is in no function yet.
pub struct NewInst {
    pub(super) operation: Operation,
    pub(super) ty: Type,
    pub(super) operands: Vec<Typed>,
}

impl NewInst {
    pub(super) fn plain(opcode: Opcode, ty: Type, operands: impl Into<Vec<Typed>>) -> Self {
        Self { operation: Operation::plain(opcode), ty, operands: operands.into() }
    }

    fn with(mut self, detail: Detail) -> Self {
        self.operation.detail = detail;
        self
    }

    pub fn binary(opcode: Opcode, (ty, left): Typed, right: Value) -> Self {
        Self::plain(opcode, ty.clone(), [(ty.clone(), left), (ty, right)])
    }

    pub fn cast(opcode: Opcode, value: Typed, to: Type) -> Self {
        Self::plain(opcode, to, [value])
    }

    pub fn load(ty: Type, pointer: Typed, alignment: u64) -> Self {
        let access = Access { alignment: Some(alignment), ..Access::default() };
        Self::plain(Opcode::Load, ty, [pointer]).with(Detail::Access(Box::new(access)))
    }

    /// A `getelementptr` over `i8`.
    pub fn byte_offset(pointer: Typed, bytes: Typed) -> Self {
        Self::plain(Opcode::GetElementPtr, pointer.0.clone(), [pointer, bytes])
            .with(Detail::Source(Box::new(Type::Int(8))))
    }

    pub fn shuffle((ty, first): Typed, second: Value, mask: Typed) -> Self {
        let result = mask.0.with_element(ty.scalar().clone());
        Self::plain(Opcode::ShuffleVector, result, [(ty.clone(), first), (ty, second), mask])
    }

    pub fn result_type(&self) -> &Type {
        &self.ty
    }
}
