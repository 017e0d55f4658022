//! What a module says of a global that a function names.

use super::heading::Heading;
use super::syntax::{alignment, fields, offset_in, parameters, words};
use super::{Attributes, Constant, Global, Module, Type};

/// The linkages under which the linker may put another definition in a global's place.
const INTERPOSABLE: [&str; 4] = ["weak", "linkonce", "common", "extern_weak"];

/// The attributes that a function's header gives its result and each parameter.
pub struct Signature {
    pub result: Attributes,
    pub parameters: Vec<Attributes>,
}

/// A global variable.
pub struct Variable {
    pub space: u32,
    pub ty: Type,
    /// Only one that is stated.
    pub alignment: Option<u64>,
    /// `None` if it is defined elsewhere.
    pub initializer: Option<Constant>,
}

impl Module {
    fn line_of(&self, global: &Global) -> Option<&str> {
        self.entity(&format!("@{}", global.name()))
    }

    /// Only one that is stated.
    pub fn alignment_of(&self, global: &Global) -> Option<u64> {
        alignment(self.line_of(global)?)
    }

    pub fn variable(&self, name: &str) -> Option<Variable> {
        let line = self.entity(&format!("@{name}")).filter(|line| line.starts_with('@'))?;
        let first = fields(line).next()?;
        let keyword = words(first).find(|word| matches!(*word, "global" | "constant"))?;
        let (head, rest) = first.split_at(offset_in(first, keyword));
        let space = Attributes::new(head).argument_of("addrspace").map_or(Ok(0), str::parse);
        let (ty, value) = Type::leading(rest[keyword.len()..].trim_start())?;
        let is_defined = !value.is_empty() && !value.starts_with('#');
        let initializer =
            is_defined.then(|| Constant::parse(&ty, value.split(" #").next().unwrap_or("")));
        Some(Variable { space: space.ok()?, ty, alignment: alignment(line), initializer })
    }

    /// What an alias is sure to stand for.
    pub fn aliasee(&self, alias: &Global) -> Option<(Type, Constant)> {
        let (head, tail) = self.line_of(alias)?.split_once(" alias ")?;
        let is_final = !words(head).any(|word| INTERPOSABLE.contains(&word));
        let target = fields(tail).nth(1).filter(|_| is_final)?;
        if let Some((ty, value)) = Type::leading(target) {
            let constant: Constant = Constant::parse(&ty, value);
            return Some((ty, constant));
        }
        // An expression is printed without its type.
        let constant = Constant::parse(&Type::Void, target);
        let Constant::Expression(expression) = &constant else { return None };
        let ty = expression.to.as_ref().or(expression.operands.first().map(|(ty, _)| ty))?;
        Some((ty.clone(), constant))
    }

    pub fn signature(&self, function: &Global) -> Option<Signature> {
        let line = self.line_of(function)?;
        let attributes = |parameter| {
            Attributes::new(Type::leading(parameter).map_or("", |(_, attributes)| attributes))
        };
        Some(Signature {
            result: Heading::parse(line)?.keywords,
            parameters: parameters(line)?.map(attributes).collect(),
        })
    }

    /// Whether a call of `function` is sure to return, and writes no memory.
    pub fn has_no_side_effects(&self, function: &Global) -> bool {
        let attributes = Attributes::new(self.attributes(&function.name()));
        attributes.has("nounwind") && attributes.has("willreturn") && !attributes.may_write_memory()
    }
}
