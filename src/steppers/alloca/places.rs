//! Reading off LLVM's output where each alloca went.

use regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::ir::{self, Module, defined_function, global_names};
use crate::code::line::{defined_names, is_numbered};
use crate::steppers::{Answers, Code, Facts, Need};

pub const VECTOR: &str = "vector";
pub const LDS: &str = "lds";
pub const SCRATCH: &str = "scratch";

fn allocas(function: &str) -> impl Iterator<Item = &str> {
    function.lines().filter(|line| line.contains(" = alloca ")).flat_map(defined_names)
}

/// The pass renumbers values, so numbered allocas can only be followed in a run where they have names.
pub fn named_run(code: Code) -> Option<Need> {
    allocas(code.text).find(|name| is_numbered(name))?;
    let function = defined_function(code.text)?;
    let (alone, named) = (
        Module::new(code.module.extract(&[&function])),
        ir::with_named_values(code.text, code.module),
    );
    Some(Need::Probe(alone.replacing(|name| (name == function).then_some(&*named))))
}

pub fn in_llvm([before, after]: [Code; 2], answers: &Answers) -> Option<Facts> {
    let Some(need) = named_run(before) else { return Some(between(before, after.text)) };
    let (function, output) = (defined_function(before.text)?, Module::new(answers.get(&need)?));
    let (named, named_after) =
        (ir::with_named_values(before.text, before.module), output.function(&function)?);
    let is_the_same_run = allocas(named_after).count() == allocas(after.text).count()
        && !allocas(&named).any(is_numbered);
    let places = between(Code { text: &named, ..before }, named_after).into_iter();
    is_the_same_run
        .then(|| places.map(|(name, place)| (ir::with_numbers_again(&name), place)).collect())
}

/// An alloca that went to LDS has a new global, named after its function and itself.
pub fn between(before: Code, after: &str) -> Facts {
    let (kept, arrays): (FxHashSet<&str>, _) =
        (allocas(after).collect(), new_arrays(before, after));
    let function = defined_function(before.text).unwrap_or_default();
    let place = |name: &str| {
        let own =
            global_names(&name.replacen('%', "@", 1)).next().map(|it| format!("{function}.{it}"));
        match own.is_some_and(|own| arrays.contains_key(&own)) {
            _ if kept.contains(name) => SCRATCH,
            true => LDS,
            false => VECTOR,
        }
    };
    allocas(before.text).map(|name| (name.to_owned(), place(name).to_owned())).collect()
}

/// The LDS arrays that the pass made for a function, each with its number of slices.
pub fn new_arrays(before: Code, after: &str) -> FxHashMap<String, u64> {
    let slices =
        regex!(r"(?m)= getelementptr inbounds(?: nuw)? \[(\d+) x .*\], ptr addrspace\(3\) (@.*)$");
    let arrays = slices.captures_iter(after).filter_map(|found| {
        let name = global_names(&found[2]).next()?.into_owned();
        // A name that was taken gets a number behind it.
        let wanted = name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| {
            before.module.entity(&format!("@{stem}")).is_some() && stem.contains('.')
        });
        let is_new = before.module.entity(&format!("@{name}")).is_none();
        is_new.then_some((wanted.unwrap_or(&name).to_owned(), found[1].parse().ok()?))
    });
    arrays.collect()
}
