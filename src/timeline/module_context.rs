//! What a function's own lines do not show: its attributes, and the module's globals.

use std::sync::Arc;

use regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::snapshot::Snapshot;
use crate::code::{IgnoreFlags, ir, normalize_line};
use crate::llvm::{Lines, is_global_line};

/// Says whether a function's code refers to the global of this name.
pub type IsGlobalUsed<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Debug, PartialEq, Eq)]
pub struct ModuleContext {
    attributes: String,
    /// Of each call that has any.
    call_attributes: Vec<String>,
    /// The module's globals and attribute groups.
    globals: Lines,
}

impl ModuleContext {
    /// `code` and `globals` must come from one printing, since each numbers the groups anew.
    pub fn new(code: &[Arc<str>], globals: Lines) -> Self {
        let groups: FxHashMap<&str, &str> = globals
            .iter()
            .filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = "))
            .collect();
        let group = |line: &Arc<str>| {
            let mut words = Some(line).filter(|line| line.contains(" #"))?.rsplit([' ', ',']);
            words.find_map(|word| groups.get(word)).map(|&group| group.to_owned())
        };
        let attributes = code.first().and_then(group).unwrap_or_default();
        let call_attributes = code.iter().skip(1).filter_map(group).collect();
        Self { attributes, call_attributes, globals }
    }

    pub fn from_module(code: &Snapshot, module: &ir::Module) -> Self {
        let globals = module.text().lines().filter(|line| is_global_line(line));
        Self::new(&code.lines, globals.map(Arc::from).collect())
    }

    /// The lines removed and the lines added, between the two sides of a pass.
    ///
    /// A global counts if the function refers to it, or it to the function or to one of those. With
    /// `is_used`, for a pass on the whole module, so does one that has to do with no function at all.
    pub(super) fn find_changes(
        sides: [(&Snapshot, &Self); 2],
        is_used: Option<IsGlobalUsed>,
    ) -> [Vec<Arc<str>>; 2] {
        let [(old_code, old), (new_code, new)] = sides;
        if old == new {
            return Default::default();
        }
        let mentioned = std::cell::LazyCell::new(|| {
            let lines = old_code.lines.iter().chain(new_code.lines.iter());
            lines.flat_map(|line| ir::global_names(line)).collect::<FxHashSet<_>>()
        });
        let is_relevant = |line: &&Arc<str>| {
            let names = || ir::global_names(line);
            names().any(|name| mentioned.contains(&name))
                || is_used.is_some_and(|is_used| !names().any(|name| is_used(&name)))
        };
        // Where the code changed, its calls cannot be paired, and the pass counts as a change anyway.
        let compares_calls = old_code.is_same_code(new_code);
        [(old, new), (new, old)].map(|(side, other)| {
            let kept: Vec<&str> = split_attributes(&other.attributes).collect();
            let changed =
                split_attributes(&side.attributes).filter(|attribute| !kept.contains(attribute));
            let calls = side.call_attributes.iter().zip(&other.call_attributes);
            let calls = calls.filter(|(side, other)| compares_calls && side != other);
            changed
                .map(|attribute| format!("attribute {attribute}").into())
                .chain(calls.map(|(group, _)| format!("call attributes {group}").into()))
                .chain(
                    side.list_globals_missing_from(other).into_iter().filter(is_relevant).cloned(),
                )
                .collect()
        })
    }

    fn list_globals_missing_from(&self, other: &Self) -> Vec<&Arc<str>> {
        if Arc::ptr_eq(&self.globals, &other.globals) {
            return Vec::new();
        }
        let compared = |line| normalize_line(line, IgnoreFlags::COSMETIC);
        let known: FxHashSet<_> = other.globals.iter().map(|line| compared(line)).collect();
        let globals = self.globals.iter().filter(|line| line.starts_with('@'));
        globals.filter(|line| !known.contains(&compared(line))).collect()
    }
}

/// Each attribute of `{ nounwind memory(argmem: read) "key"="a b" }`.
fn split_attributes(group: &str) -> impl Iterator<Item = &str> {
    regex!(r#"(?:"[^"]*"|\((?:[^()]|\([^()]*\))*\)|[^ {}"(])+"#)
        .find_iter(group)
        .map(|found| found.as_str())
}
