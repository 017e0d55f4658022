//! Departures from what LLVM does: rules switched, decisions flipped, passes turned off, attributes
//! and options set.

use std::collections::{BTreeMap, BTreeSet};

use super::error::{Error, format_suggestion};
use crate::input::with_attributes;
use crate::steppers::{rules, stepper};
use crate::trace::DecisionId;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct WhatIf {
    pub rules: BTreeMap<&'static str, &'static str>,
    pub flips: Vec<DecisionId>,
    /// Pass names: every run of each is left out.
    pub skipped: BTreeSet<String>,
    pub attributes: Attributes,
    /// For LLVM, after the user's own. They may take passes out of the pipeline, but add none.
    pub options: BTreeSet<String>,
}

/// Each with its value. An empty one removes the attribute.
pub type Attributes = BTreeMap<Attribute, String>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attribute {
    /// With `None`, every function that the module defines.
    pub function: Option<String>,
    pub name: String,
}

impl WhatIf {
    /// `setting` is `NAME=VALUE`, or `NAME=` to remove it. Either may be in quotes, as IR has them.
    pub fn set_attribute(&mut self, function: Option<&str>, setting: &str) -> Result<(), Error> {
        let parts = setting
            .split_once('=')
            .map(|parts| <[&str; 2]>::from(parts).map(|part| part.trim().trim_matches('"')));
        let is_plain = |text: &&str| !text.contains(|c: char| c.is_control() || "\"\\".contains(c));
        let Some([name, value]) =
            parts.filter(|parts| !parts[0].is_empty() && parts.iter().all(is_plain))
        else {
            return Err(Error::usage(format!(
                "an attribute is given as NAME=VALUE, or removed with NAME=, not `{setting}`"
            )));
        };
        let attribute = Attribute { function: function.map(str::to_owned), name: name.to_owned() };
        self.attributes.insert(attribute, value.to_owned());
        Ok(())
    }

    /// The attributes that it sets on `function`, by name.
    pub fn get_attributes(&self, function: &str) -> BTreeMap<&str, &str> {
        let applies = |(attribute, _): &(&Attribute, _)| {
            attribute.function.as_ref().is_none_or(|name| name == function)
        };
        // Those of one function come last, and win.
        self.attributes
            .iter()
            .filter(applies)
            .map(|(attribute, value)| (&*attribute.name, &**value))
            .collect()
    }

    /// A module's text with the attributes.
    pub(super) fn apply_attributes(&self, text: &str) -> String {
        with_attributes(text, |function| self.get_attributes(function).into_iter().collect())
    }

    /// Both at once. Where they disagree, `other` wins.
    pub fn merge(mut self, other: &Self) -> Self {
        self.rules.extend(&other.rules);
        let new = other.flips.iter().filter(|flip| !self.flips.contains(flip));
        self.flips.extend(new.cloned().collect::<Vec<_>>());
        self.skipped.extend(other.skipped.iter().cloned());
        self.attributes.extend(other.attributes.clone());
        self.options.extend(other.options.iter().cloned());
        self
    }

    pub fn set_rule(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let unknown = || {
            Error::usage(format!(
                "there is no rule `{name}`{}",
                format_suggestion(name, rules().map(|rule| rule.name))
            ))
        };
        let rule = rules().find(|rule| rule.name == name).ok_or_else(unknown)?;
        let impossible = || {
            Error::usage(format!(
                "rule `{name}` has no value `{value}`; it takes {}",
                rule.values.join(" or ")
            ))
        };
        self.rules.insert(
            rule.name,
            rule.values.iter().find(|known| **known == value).ok_or_else(impossible)?,
        );
        Ok(())
    }

    /// The passes that it turns off, and those of its flips.
    pub fn list_passes(&self) -> Vec<String> {
        let flipped = self.flips.iter().filter_map(DecisionId::pass_run);
        self.skipped.iter().cloned().chain(flipped.map(str::to_owned)).collect()
    }

    pub fn toggle_flip(&mut self, id: &DecisionId) {
        match self.flips.iter().position(|flip| flip.identity() == id.identity()) {
            Some(position) => drop(self.flips.remove(position)),
            None => self.flips.push(id.clone()),
        }
    }

    /// `pass` may be a stepper's short name.
    pub fn skip(&mut self, pass: &str) {
        self.skipped.insert(stepper(pass).map_or(pass, |stepper| stepper.site().name()).to_owned());
    }

    pub fn toggle_skip(&mut self, pass: &str) {
        if !self.skipped.remove(pass) {
            self.skipped.insert(pass.to_owned());
        }
    }
}
