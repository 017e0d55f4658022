//! Resolves the name of a value as the user types it.

use itertools::{Itertools, iproduct};

use crate::code::line::{is_numbered, names};
use crate::compile::{Compilation, LoadedModule, ModuleState};
use crate::llvm::Side;

pub fn add_sigil(value: &str) -> String {
    if value.starts_with(['%', '$']) { value.to_owned() } else { format!("%{value}") }
}

/// Returns each of `functions` that has `value`, with that name. If none has it, returns those that
/// have one name with a suffix, as inlining makes `%bins.i` of `bins`, and HIP `%taps.coerce`.
pub fn resolve_value<'a>(
    compilation: &'a Compilation,
    functions: &[&'a str],
    value: &'a str,
) -> Vec<(&'a str, &'a str)> {
    let exact = functions.iter().filter(|function| has_value(compilation, function, value));
    let mut found: Vec<(&str, &str)> = exact.map(|&function| (function, value)).collect();
    if found.is_empty() {
        let has_suffix = |name: &&str| name.strip_prefix(value).is_some_and(|s| s.starts_with('.'));
        found.extend(functions.iter().filter_map(|&function| {
            let mut names = iter_names(&compilation.module, function).filter(has_suffix);
            Some((function, names.all_equal_value().ok()?))
        }));
    }
    // A pass without a stepper may have created the value, and another removed it.
    if let ([], &[function]) = (&found[..], functions) {
        found.push((function, value));
    }
    found
}

/// Whether `value` is in the input file, or in the input or output of a stepped pass.
fn has_value(compilation: &Compilation, function: &str, value: &str) -> bool {
    let is_in =
        |state: &ModuleState| state.get_snapshot(function).is_some_and(|code| code.mentions(value));
    let mut points =
        iproduct!(compilation.module.list_stepped_passes(), [Side::Before, Side::After]);
    is_in(&compilation.module.source_module)
        || compilation.read_input().is_ok_and(|state| is_in(&state))
        || points.any(|(pass, side)| {
            compilation.capture_module(pass, side).is_ok_and(|state| is_in(&state))
        })
}

pub fn find_similar_names(module: &LoadedModule, functions: &[&str], value: &str) -> Vec<String> {
    let is_similar =
        |name: &&str| name.contains(&value[1..]) || strsim::damerau_levenshtein(name, value) <= 2;
    let names = functions.iter().flat_map(|function| iter_names(module, function));
    let others = names.filter(|name| !is_numbered(value) && *name != value);
    others.filter(is_similar).unique().map(str::to_owned).collect()
}

fn iter_names<'a>(module: &'a LoadedModule, function: &str) -> impl Iterator<Item = &'a str> {
    names(module.source_module.module.function(function).unwrap_or(""))
        .filter(|name| !is_numbered(name))
}
