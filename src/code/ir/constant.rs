//! Constants, read from and written as text. A constant's type is that of the place where it stands.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;

use super::float_literal::FloatFormat;
use super::syntax::{bracketed, fields, offset_in, value_length};
use super::types::MAX_NESTING;
use super::{Flags, Opcode, Type, global_names};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Poison,
    Undef,
    /// `zeroinitializer`.
    Zeros,
    Null,
    Bool(bool),
    /// As it is written. LLVM writes it signed.
    Int(i128),
    /// The bits of an `f64`, which holds any `half`, `bfloat`, `float` or `double` exactly.
    Float(u64),
    Global(Global),
    Vector(Vec<(Type, Self)>),
    Splat(Box<(Type, Self)>),
    Array(Vec<(Type, Self)>),
    Struct {
        members: Vec<(Type, Self)>,
        is_packed: bool,
    },
    Expression(Box<Expression>),
    /// What is not understood, such as inline assembly or a wider number, and metadata.
    Text(Box<str>),
}

/// A function, variable or alias, as an operand spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Global(Box<str>);

impl Global {
    /// Without `@`, quotes or escapes.
    pub fn name(&self) -> Cow<'_, str> {
        global_names(&self.0).next().unwrap_or_default()
    }

    pub fn is_intrinsic(&self) -> bool {
        self.name().starts_with("llvm.")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    pub opcode: Opcode,
    pub flags: Flags,
    /// What stands in the brackets of a `getelementptr`'s `inrange`.
    in_range: Option<Box<str>>,
    /// The type that a `getelementptr` indexes into.
    pub source: Option<Type>,
    pub operands: Vec<(Type, Constant)>,
    /// The type that a cast gives.
    pub to: Option<Type>,
}

impl Expression {
    fn plain(opcode: Opcode, operands: impl Into<Vec<(Type, Constant)>>) -> Self {
        let (flags, operands) = (Flags::empty(), operands.into());
        Self { opcode, flags, in_range: None, source: None, operands, to: None }
    }

    fn parse(opcode: Opcode, text: &str, nesting: usize) -> Option<Self> {
        let (flags, mut text) = Flags::leading(text);
        let mut expression = Self { flags, ..Self::plain(opcode, []) };
        if let Some((range, rest)) = text.strip_prefix("inrange").and_then(bracketed) {
            (expression.in_range, text) = (Some(range.into()), rest.trim_start());
        }
        let (mut inside, "") = bracketed(text)? else { return None };
        if opcode == Opcode::GetElementPtr {
            let (source, rest) = Type::leading(inside)?;
            (expression.source, inside) = (Some(source), rest);
        } else if opcode.is_cast() {
            let (_, value) = Type::leading(inside)?;
            let (operand, to) = inside.split_at(offset_in(inside, value) + value_length(value)?);
            (expression.to, inside) = (Some(Type::leading(to.strip_prefix(" to ")?)?.0), operand);
        }
        Some(Self { operands: typed_list(inside, nesting)?, ..expression })
    }
}

impl Constant {
    pub fn binary(opcode: Opcode, (ty, left): (Type, Self), right: Self) -> Self {
        Self::Expression(Box::new(Expression::plain(opcode, [(ty.clone(), left), (ty, right)])))
    }

    pub fn cast(opcode: Opcode, value: (Type, Self), to: Type) -> Self {
        Self::Expression(Box::new(Expression {
            to: Some(to),
            ..Expression::plain(opcode, [value])
        }))
    }

    /// A `getelementptr` over `i8`.
    pub fn byte_offset(pointer: (Type, Self), bytes: (Type, Self)) -> Self {
        let plain = Expression::plain(Opcode::GetElementPtr, [pointer, bytes]);
        Self::Expression(Box::new(Expression { source: Some(Type::Int(8)), ..plain }))
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = *self { number.try_into().ok() } else { None }
    }

    /// One lane of a vector, or one member of an aggregate.
    pub fn part(&self, index: usize) -> Option<&Self> {
        match self {
            Self::Poison | Self::Undef | Self::Zeros => Some(self),
            Self::Splat(lane) => Some(&lane.1),
            Self::Vector(parts) | Self::Array(parts) | Self::Struct { members: parts, .. } => {
                parts.get(index).map(|(_, part)| part)
            }
            _ => None,
        }
    }

    /// Whether every bit is zero, in any syntax. A null pointer counts.
    pub fn is_null_value(&self) -> bool {
        match self {
            Self::Zeros | Self::Null | Self::Bool(false) | Self::Int(0) | Self::Float(0) => true,
            Self::Splat(lane) => lane.1.is_null_value(),
            _ => false,
        }
    }

    /// `text` is the whole constant, without its type `ty`.
    pub(super) fn parse(ty: &Type, text: &str) -> Self {
        Self::nested(ty, text, 0)
    }

    fn nested(ty: &Type, text: &str, nesting: usize) -> Self {
        let float: Option<u64> =
            FloatFormat::from_type(ty).and_then(|format: FloatFormat| format.parse_literal(text));
        (float.map(Self::Float))
            .or_else(|| (nesting < MAX_NESTING).then(|| Self::known(text, nesting + 1))?)
            .unwrap_or_else(|| Self::Text(text.into()))
    }

    fn known(text: &str, nesting: usize) -> Option<Self> {
        let inside =
            |open, close| typed_list(text.strip_prefix(open)?.strip_suffix(close)?, nesting);
        Some(match (text, *text.as_bytes().first()?) {
            ("poison", _) => Self::Poison,
            ("undef", _) => Self::Undef,
            ("zeroinitializer", _) => Self::Zeros,
            ("null", _) => Self::Null,
            ("true" | "false", first) => Self::Bool(first == b't'),
            (_, b'@') => Self::Global(Global(text.into())),
            (_, b'-' | b'0'..=b'9') => Self::Int(text.parse().ok()?),
            _ if text.starts_with("<{") => {
                Self::Struct { members: inside("<{", "}>")?, is_packed: true }
            }
            (_, b'{') => Self::Struct { members: inside("{", "}")?, is_packed: false },
            (_, b'<') => Self::Vector(inside("<", ">")?),
            (_, b'[') => Self::Array(inside("[", "]")?),
            _ if text.starts_with("splat ") => {
                Self::Splat(Box::new(inside("splat (", ")")?.pop()?))
            }
            _ => {
                let (opcode, rest) = text.split_once(' ')?;
                Self::Expression(Box::new(Expression::parse(opcode.parse().ok()?, rest, nesting)?))
            }
        })
    }
}

fn typed_list(text: &str, nesting: usize) -> Option<Vec<(Type, Constant)>> {
    let parse_field = |field: &str| {
        let (ty, value): (Type, &str) = Type::leading(field)?;
        let constant: Constant = Constant::nested(&ty, value, nesting);
        Some((ty, constant))
    };
    fields(text).map(parse_field).collect()
}

/// As LLVM prints it, but for a float, which is always in hexadecimal.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Poison => f.write_str("poison"),
            Self::Undef => f.write_str("undef"),
            Self::Zeros => f.write_str("zeroinitializer"),
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(bits) => write!(f, "0x{bits:016X}"),
            Self::Global(Global(text)) | Self::Text(text) => f.write_str(text),
            Self::Vector(lanes) => write!(f, "<{}>", listed(lanes)),
            Self::Splat(lane) => write!(f, "splat ({} {})", lane.0, lane.1),
            Self::Array(elements) => write!(f, "[{}]", listed(elements)),
            Self::Struct { members, is_packed: false } => write!(f, "{{ {} }}", listed(members)),
            Self::Struct { members, is_packed: true } => write!(f, "<{{ {} }}>", listed(members)),
            Self::Expression(expression) => {
                let Expression { opcode, flags, in_range, source, operands, to } = &**expression;
                write!(f, "{opcode}{flags} ")?;
                in_range.iter().try_for_each(|range| write!(f, "inrange({range}) "))?;
                f.write_str("(")?;
                source.iter().try_for_each(|source| write!(f, "{source}, "))?;
                f.write_str(&listed(operands))?;
                to.iter().try_for_each(|to| write!(f, " to {to}"))?;
                f.write_str(")")
            }
        }
    }
}

fn listed(parts: &[(Type, Constant)]) -> String {
    parts.iter().map(|(ty, part)| format!("{ty} {part}")).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_understood_and_prints_as_it_was_written() {
        for text in [
            "-170141183460469231731687303715884105728",
            "<i32 0, i32 poison>",
            "splat (i1 true)",
            "<{ [1 x ptr] [ptr null], { i8 } { i8 undef } }>",
            "getelementptr inbounds nuw inrange(-8, 8) (%t, ptr @\"a, b\", i64 1)",
            "add nsw (i64 ptrtoint (ptr addrspacecast (ptr addrspace(3) @g to ptr) to i64), i64 1)",
        ] {
            let constant = Constant::parse(&Type::Void, text);
            assert!(!format!("{constant:?}").contains("Text"), "{constant:?}");
            assert_eq!(constant.to_string(), text);
        }
    }

    #[test]
    fn what_does_not_fit_stays_text() {
        let deep = format!("{}0{}", "[i8 ".repeat(1000), "]".repeat(1000));
        assert_eq!(Constant::parse(&Type::Void, &deep).to_string(), deep);
        let quad = Type::Float { name: "fp128", bits: 128 };
        for text in [&"9".repeat(40), "0xL00000000000000003FFF000000000000", "1.0e-01", "c\"a\""] {
            assert_eq!(Constant::parse(&quad, text), Constant::Text(text.into()));
        }
    }
}
