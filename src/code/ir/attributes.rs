//! A list of attributes: of a parameter, a result or a function.

use std::fmt;

use super::Type;
use super::syntax::{alignment, words};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes(Box<str>);

impl Attributes {
    pub(super) fn new(text: &str) -> Self {
        Self(text.trim().into())
    }

    /// Whether one that takes no value, such as `inreg`, is among them.
    pub fn has(&self, attribute: &str) -> bool {
        words(&self.0).any(|word| word == attribute)
    }

    pub fn alignment(&self) -> Option<u64> {
        alignment(&self.0)
    }

    /// The ends of `range(i32 0, 64)`. The upper one is outside it.
    pub fn range(&self) -> Option<[i128; 2]> {
        let (lower, upper) = Type::leading(self.argument_of("range")?)?.1.split_once(", ")?;
        Some([lower.parse().ok()?, upper.parse().ok()?])
    }

    /// The type in one such as `byref(%pair)`.
    pub fn type_in(&self, attribute: &str) -> Option<Type> {
        Type::leading(self.argument_of(attribute)?).map(|(ty, _)| ty)
    }

    /// The classes of float in `nofpclass(nan inf)`.
    pub fn excluded_floats(&self) -> Option<&str> {
        self.argument_of("nofpclass")
    }

    /// What stands in the brackets of one such as `memory(read)`.
    pub(super) fn argument_of(&self, attribute: &str) -> Option<&str> {
        words(&self.0)
            .find_map(|word| word.strip_prefix(attribute)?.strip_prefix('(')?.strip_suffix(')'))
    }

    pub(super) fn may_write_memory(&self) -> bool {
        self.argument_of("memory").is_none_or(|effects| effects.contains("write"))
    }
}

/// With a space before them, if there are any.
impl fmt::Display for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(f, " {}", self.0) }
    }
}
