//! What a function's first line says in front of its name: its calling convention and its result.

use super::syntax::unquoted;
use super::{Attributes, Function, Module, Type};

pub struct Heading {
    /// Its linkage, its calling convention and the attributes of its result.
    pub keywords: Attributes,
    pub result: Type,
}

impl Heading {
    /// `line` is a `define` or a `declare`.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (name, ..) = unquoted(line).find(|&(_, byte, _)| byte == b'@')?;
        let (keywords, result, _) = Type::find(&line[..name])?;
        Some(Self { keywords: Attributes::new(keywords), result })
    }
}

fn convention(line: &str) -> Option<&str> {
    let mut words = line.split('@').next()?.split(' ');
    words.find(|word| word.starts_with("amdgpu_") || word.starts_with("spir_"))
}

fn is_kernel(convention: &str) -> bool {
    matches!(convention, "amdgpu_kernel" | "spir_kernel")
}

fn is_shader(convention: &str) -> bool {
    matches!(
        convention.strip_prefix("amdgpu_"),
        Some("cs" | "es" | "gs" | "hs" | "ls" | "ps" | "vs")
    )
}

impl Function {
    pub fn heading(&self) -> Option<Heading> {
        Heading::parse(&self.header)
    }

    /// As the header spells it. `None` is the default one.
    pub fn convention(&self) -> Option<&str> {
        convention(&self.header)
    }

    pub fn is_kernel(&self) -> bool {
        self.convention().is_some_and(is_kernel)
    }

    /// A kernel or a shader, which nothing calls.
    pub fn is_entry(&self) -> bool {
        self.convention().is_some_and(|it| is_kernel(it) || is_shader(it))
    }
}

impl Module {
    /// The calling convention of a kernel or a shader that it defines. Any other function has none.
    pub fn entry_convention(&self, function: &str) -> Option<&str> {
        convention(self.function(function)?).filter(|it| is_kernel(it) || is_shader(it))
    }

    pub fn is_shader(&self, function: &str) -> bool {
        self.entry_convention(function).is_some_and(is_shader)
    }
}
