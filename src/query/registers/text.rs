//! The descriptions of the values in registers.

use std::fmt;

use super::names::{Value, ValueDetail};
use crate::query::phrases::format_source_line;

impl fmt::Display for ValueDetail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shared => write!(f, "and others"),
            Self::Input(register) => write!(f, "the input in {register}"),
            Self::Constant(value @ -4096..=4096) => write!(f, "the constant {value}"),
            Self::Constant(value) => write!(f, "the constant {:#x}", *value as u32),
            Self::SgprLanes => write!(f, "lanes that hold SGPRs"),
            Self::Undefined => write!(f, "an undefined value"),
            Self::Load(address) => write!(f, "a load from {address}"),
            Self::Result(opcode) => write!(f, "the result of {opcode}"),
            Self::EarlyClobber => {
                write!(f, "an early-clobber result, which LLVM counts beside its tied input")
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.name.iter().cloned().chain(self.detail.iter().map(ToString::to_string));
        f.write_str(&parts.collect::<Vec<String>>().join(" "))
    }
}

/// "%sum (blur.cl:12)".
pub fn format_with_source(value: &Value) -> String {
    let source = value.source.as_ref().map(|source| format!(" ({})", format_source_line(source)));
    format!("{value}{}", source.unwrap_or_default())
}
