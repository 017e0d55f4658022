//! Resolves the names of functions and passes as the user types them.

use super::error::QueryError;
use crate::code::demangle_base_name;
use crate::compile::{Error, LoadedModule, OPENCL_BODY_PREFIX, WhatIf};
use crate::llvm::Pass;

/// Finds a function by its symbol, or by its unqualified C++ name.
pub fn resolve_function<'a>(module: &'a LoadedModule, name: &str) -> Result<&'a str, Error> {
    module.find_function(name).or_else(|error| {
        let is_match = |symbol: &&str| {
            demangle_base_name(symbol).as_deref() == Some(name.trim_start_matches('@'))
        };
        match module.functions.iter().map(String::as_str).filter(is_match).collect::<Vec<_>>()[..] {
            [] => Err(error),
            [function] => Ok(function),
            ref candidates => {
                Err(QueryError::AmbiguousFunction { file: &module.name, name, candidates }.into())
            }
        }
    })
}

/// Returns `what_if` with the function of each attribute resolved to its symbol.
pub fn resolve_attribute_functions(module: &LoadedModule, what_if: &WhatIf) -> WhatIf {
    let attributes = what_if.attributes.clone().into_iter().map(|(mut attribute, value)| {
        if let Some(Ok(symbol)) = attribute.function.as_ref().map(|f| resolve_function(module, f)) {
            attribute.function = Some(symbol.to_owned());
        }
        (attribute, value)
    });
    WhatIf { attributes: attributes.collect(), ..what_if.clone() }
}

/// Returns every instance of the pass for `P`, and one instance for `P,N`.
pub fn resolve_passes<'a>(module: &'a LoadedModule, name: &str) -> Result<Vec<&'a Pass>, Error> {
    let requested: &Pass = module.find_pass(name)?;
    let instances = module.pipeline.passes.iter().filter(|pass| pass.name == requested.name);
    Ok(if name.contains(',') { vec![requested] } else { instances.collect() })
}

/// Whether `function` is clang's unreferenced copy of the body of an OpenCL kernel.
pub fn is_uncalled_copy(module: &LoadedModule, function: &str) -> bool {
    let kernel: Option<&str> = function.strip_prefix(OPENCL_BODY_PREFIX);
    kernel.is_some_and(|kernel| module.source_module.module.entry_convention(kernel).is_some())
        && module.source_module.module.referring_to(&[function.to_owned()]).len() == 1
}

/// `@_Z4blurPf (blur)`, or `@blur` for a symbol that is not mangled.
pub fn format_function_title(function: &str) -> String {
    let suffix: String = demangle_base_name(function).map_or_default(|name| format!(" ({name})"));
    format!("@{function}{suffix}")
}
