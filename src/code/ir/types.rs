//! Types, read from and written as text.

use std::fmt;

use super::Module;
use super::syntax::{bracketed, fields, name_length, offset_in, words};

/// Types nested deeper than this count as unknown, which bounds every recursion on a type.
pub(super) const MAX_NESTING: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Label,
    Int(u32),
    /// `b8`: raw memory of this many bits, from LLVM 23 on.
    Byte(u32),
    Float {
        name: &'static str,
        bits: u32,
    },
    Pointer {
        space: u32,
    },
    Vector {
        lanes: u32,
        element: Box<Type>,
    },
    Array {
        length: u64,
        element: Box<Type>,
    },
    Struct {
        members: Vec<Type>,
        is_packed: bool,
    },
    /// `%name`, which the module defines.
    Named(String),
    /// A type with no layout here: `token`, a target type, a scalable vector.
    Other(String),
}

const FLOATS: [(&str, u32); 7] = [
    ("half", 16),
    ("bfloat", 16),
    ("float", 32),
    ("double", 64),
    ("x86_fp80", 80),
    ("fp128", 128),
    ("ppc_fp128", 128),
];

impl Type {
    pub const BOOL: Self = Self::Int(1);

    pub fn vector(lanes: u32, element: Self) -> Self {
        Self::Vector { lanes, element: Box::new(element) }
    }

    /// The type that opens `text`, and the text that follows it.
    pub(super) fn leading(text: &str) -> Option<(Self, &str)> {
        Self::parse(text, 0)
    }

    /// The keywords and attributes before the first type in `text`, that type, and what follows it.
    pub(super) fn find(text: &str) -> Option<(&str, Self, &str)> {
        words(text).find_map(|word| {
            let (before, from) = text.split_at(offset_in(text, word));
            Self::leading(from).map(|(ty, rest)| (before, ty, rest))
        })
    }

    fn parse(text: &str, nesting: usize) -> Option<(Self, &str)> {
        if text.starts_with(['<', '[', '{']) {
            let (inside, rest) = bracketed(text).filter(|_| nesting < MAX_NESTING)?;
            let ty = Self::parse_compound(text.as_bytes()[0], inside, nesting + 1)?;
            return Some((ty, rest.trim_start()));
        }
        let sigil = usize::from(text.starts_with('%'));
        let (word, mut rest) = text.split_at(sigil + name_length(&text[sigil..]));
        let ty = match word {
            _ if sigil == 1 => Self::Named(word.to_owned()),
            "ptr" => match rest.strip_prefix(" addrspace").and_then(bracketed) {
                Some((space, after)) => {
                    rest = after;
                    Self::Pointer { space: space.parse().ok()? }
                }
                None => Self::Pointer { space: 0 },
            },
            "void" => Self::Void,
            "label" => Self::Label,
            "token" | "metadata" | "x86_amx" => Self::Other(word.to_owned()),
            "target" => {
                rest = bracketed(rest)?.1;
                Self::Other(text[..offset_in(text, rest)].to_owned())
            }
            _ if let Some(&(name, bits)) = FLOATS.iter().find(|(name, _)| *name == word) => {
                Self::Float { name, bits }
            }
            _ => {
                let parse_width = |prefix: char| {
                    word.strip_prefix(prefix)?.parse().ok().filter(|&bits: &u32| bits > 0)
                };
                parse_width('i').map(Self::Int).or(parse_width('b').map(Self::Byte))?
            }
        };
        Some((ty, rest.trim_start()))
    }

    fn parse_compound(bracket: u8, inside: &str, nesting: usize) -> Option<Self> {
        let part = |text| Self::parse(text, nesting).map(|(ty, _)| ty);
        let is_packed = bracket == b'<' && inside.starts_with('{');
        if bracket == b'{' || is_packed {
            let inside = if is_packed { bracketed(inside)?.0 } else { inside };
            let members = fields(inside).map(part).collect::<Option<_>>()?;
            return Some(Self::Struct { members, is_packed });
        }
        let (count, element) = inside.split_once(" x ")?;
        Some(match (bracket, count) {
            (b'<', "vscale") => Self::Other(format!("<{inside}>")),
            (b'<', _) => Self::vector(count.parse().ok().filter(|&n| n > 0)?, part(element)?),
            _ => Self::Array { length: count.parse().ok()?, element: Box::new(part(element)?) },
        })
    }

    /// The type itself, or the body that `module` gives a named one.
    pub fn resolved(&self, module: &Module) -> Option<Self> {
        let Self::Named(name) = self else { return Some(self.clone()) };
        Self::parse(module.entity(name)?.split_once(" = type ")?.1, 0).map(|(body, _)| body)
    }

    /// The type of an aggregate's or vector's part.
    pub fn member(&self, index: usize, module: &Module) -> Option<Self> {
        match self.resolved(module)? {
            Self::Vector { element, .. } | Self::Array { element, .. } => Some(*element),
            Self::Struct { members, .. } => members.into_iter().nth(index),
            _ => None,
        }
    }

    /// A vector's element, or any other type itself.
    pub fn scalar(&self) -> &Self {
        if let Self::Vector { element, .. } = self { element } else { self }
    }

    /// `element`, in as many lanes as this type has if it is a vector.
    pub fn with_element(&self, element: Self) -> Self {
        if let Self::Vector { lanes, .. } = *self { Self::vector(lanes, element) } else { element }
    }

    /// The lanes and element width of a fixed vector of integers.
    pub fn as_int_vector(&self) -> Option<(u32, u32)> {
        let Self::Vector { lanes, element } = self else { return None };
        if let Self::Int(bits) = **element { Some((*lanes, bits)) } else { None }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array { .. } | Self::Struct { .. } | Self::Named(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Label => f.write_str("label"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Byte(bits) => write!(f, "b{bits}"),
            Self::Float { name, .. } => f.write_str(name),
            Self::Pointer { space: 0 } => f.write_str("ptr"),
            Self::Pointer { space } => write!(f, "ptr addrspace({space})"),
            Self::Vector { lanes, element } => write!(f, "<{lanes} x {element}>"),
            Self::Array { length, element } => write!(f, "[{length} x {element}]"),
            Self::Struct { members, is_packed } => {
                let (open, close) = if *is_packed { ("<{", "}>") } else { ("{", "}") };
                let space = if members.is_empty() { "" } else { " " };
                let members: Vec<_> = members.iter().map(Self::to_string).collect();
                write!(f, "{open}{space}{}{space}{close}", members.join(", "))
            }
            Self::Named(text) | Self::Other(text) => f.write_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_prints_as_it_was_written() {
        for text in ["<{ i8, [2 x <3 x half>] }>", "{}", "%\"a b\"", "<2 x ptr addrspace(7)>"] {
            let line = format!("noundef range(i32 0, 9) {text} %x");
            let (_, ty, rest) = Type::find(&line).unwrap();
            assert_eq!((ty.to_string().as_str(), rest), (text, "%x"));
        }
    }

    #[test]
    fn endless_nesting_is_unknown() {
        let text = format!("{}i8{}", "[1 x ".repeat(10_000), "]".repeat(10_000));
        assert_eq!(Type::find(&text), None);
    }
}
