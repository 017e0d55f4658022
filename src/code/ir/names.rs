//! A function's table of local names, which makes new ones as LLVM does.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Value;

/// Names are kept as operands spell them: `%acc`, `%"a b"`, `%12`.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    values: FxHashMap<Arc<str>, Value>,
    next_number: u64,
    /// One counter serves every clash.
    last_suffix: u32,
}

pub(super) fn number(name: &str) -> Option<u32> {
    name.get(1..).filter(|digits| digits.starts_with(|c: char| c.is_ascii_digit()))?.parse().ok()
}

/// `name` with `suffix` added. A numbered value has no name to add it to.
pub(super) fn suffixed(name: &str, suffix: &str) -> String {
    match name.strip_suffix('"') {
        Some(open) => format!("{open}{suffix}\""),
        None if number(name).is_some() => format!("%{suffix}"),
        None => format!("{name}{suffix}"),
    }
}

impl Names {
    pub fn get(&self, name: &str) -> Option<Value> {
        self.values.get(name).copied()
    }

    /// `None` if the name is taken.
    pub fn define(&mut self, name: &str, value: Value) -> Option<Arc<str>> {
        (!self.values.contains_key(name)).then(|| self.enter(name, value))
    }

    /// The wanted name, or the nearest that is free; without one, the next number.
    pub fn fresh(&mut self, wanted: Option<&str>, value: Value) -> Arc<str> {
        let Some(wanted) = wanted else {
            return self.enter(&format!("%{}", self.next_number), value);
        };
        let mut name = wanted.to_owned();
        while self.values.contains_key(name.as_str()) {
            self.last_suffix += 1;
            name = suffixed(wanted, &self.last_suffix.to_string());
        }
        self.enter(&name, value)
    }

    pub fn release(&mut self, name: &str) {
        self.values.remove(name);
    }

    fn enter(&mut self, name: &str, value: Value) -> Arc<str> {
        self.next_number = self.next_number.max(number(name).map_or(0, |n| u64::from(n) + 1));
        let name: Arc<str> = name.into();
        self.values.insert(Arc::clone(&name), value);
        name
    }
}
