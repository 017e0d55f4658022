//! Rules: named switches for behaviour that differs between LLVM releases or was proposed upstream.

use std::collections::BTreeMap;

/// The last release that the rules have been held against.
pub const NEWEST_RULES: u32 = 23;

#[derive(Debug)]
pub struct Rule {
    /// `stepper.switch`, such as `lro.visited`.
    pub name: &'static str,
    pub values: &'static [&'static str],
    /// Each value with the first release that has it, oldest first.
    pub defaults: &'static [(u32, &'static str)],
    /// The upstream pull request, as `PR 160909`, or empty.
    pub upstream: &'static str,
    /// One sentence on what it switches.
    pub about: &'static str,
}

impl Rule {
    pub fn default_for(&self, release: u32) -> &'static str {
        let in_force = self.defaults.iter().rfind(|(first, _)| *first <= release);
        in_force.or(self.defaults.first()).map_or("", |(_, value)| value)
    }
}

/// The value of every rule for one run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    /// The LLVM release whose behaviour is the default.
    pub release: u32,
    pub overrides: BTreeMap<&'static str, &'static str>,
}

impl Settings {
    pub fn value(&self, rule: &Rule) -> &'static str {
        self.overrides.get(rule.name).copied().unwrap_or_else(|| rule.default_for(self.release))
    }

    pub fn is_on(&self, rule: &Rule) -> bool {
        self.value(rule) == "on"
    }

    pub fn departs_from_default(&self, rule: &Rule) -> bool {
        self.value(rule) != rule.default_for(self.release)
    }
}
