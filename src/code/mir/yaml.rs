//! The YAML around a function's body. It is kept as text; only `registers:` is ever rewritten.

use std::fmt::Write;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use regex::regex;

use super::{Function, Reg, RegId};

#[derive(Clone, Debug, Default)]
pub(super) struct Yaml {
    /// Up to and including the `body:` line, without comments.
    pub head: String,
    pub tail: String,
    /// Where `head` gives the class of a register, in order.
    pub classes: Vec<(RegId, Range<usize>)>,
    /// What stands under `machineFunctionInfo:`.
    info: Option<String>,
}

impl Yaml {
    pub fn find_info(&mut self) {
        let within =
            |text: &String| section(text, "machineFunctionInfo").map(|at| text[at].to_owned());
        self.info = within(&self.head).or_else(|| within(&self.tail));
    }

    /// Each top-level key, with its lines.
    pub fn sections(&self) -> IndexMap<&str, &str> {
        let mut sections = IndexMap::new();
        for text in [&self.head, &self.tail] {
            for key in regex!(r"(?m-u)^\w+:").find_iter(text) {
                let (start, key) = (key.start(), key.as_str().trim_end_matches(':'));
                let end = section(&text[start..], key).map_or(0, |lines| lines.end);
                sections.insert(key, &text[start..start + end]);
            }
        }
        sections
    }

    /// The number of each entry of `registers:`, and where its class stands.
    pub fn register_entries(&self) -> Vec<(String, Range<usize>)> {
        let section = section(&self.head, "registers").unwrap_or(0..0);
        let mut words = words(&self.head[section]);
        let (mut numbers, mut classes) = (Vec::new(), Vec::new());
        while let Some((key, value)) = words.by_ref().find_map(|word| word.split_once(':')) {
            if matches!(key, "id" | "class")
                && let Some(value) =
                    Some(value).filter(|it| !it.is_empty()).or_else(|| words.next())
            {
                let start = value.as_ptr().addr() - self.head.as_ptr().addr();
                match key {
                    "id" => numbers.push(value.to_owned()),
                    _ => classes.push(start..start + value.len()),
                }
            }
        }
        numbers.into_iter().zip(classes).collect()
    }
}

/// The keys and values in a piece of YAML, whatever its layout.
pub(super) fn words(yaml: &str) -> impl Iterator<Item = &str> {
    let is_layout = |c| matches!(c, ' ' | '\n' | '\r' | '\t' | ',' | '{' | '}' | '[' | ']' | '\'');
    yaml.split(is_layout).filter(|word| !word.is_empty())
}

/// The bytes under a top-level key.
fn section(yaml: &str, key: &str) -> Option<Range<usize>> {
    let heading = format!("{key}:");
    let starts_line = |at: &usize| *at == 0 || yaml[..*at].ends_with('\n');
    let start = yaml.match_indices(&heading).map(|(at, _)| at).find(starts_line)? + heading.len();
    let mut lines = yaml[start..].split_inclusive('\n');
    let first = lines.next().map_or(0, str::len);
    let nested = lines.take_while(|line| line.starts_with([' ', '-', '\n', '\r']));
    Some(start..start + first + nested.map(str::len).sum::<usize>())
}

impl Function {
    pub(super) fn has_info(&self) -> bool {
        self.yaml.info.is_some()
    }

    /// The value of a field at any depth of `machineFunctionInfo`, without quotes.
    pub(super) fn info(&self, key: &str) -> Option<&str> {
        let info = self.yaml.info.as_deref()?;
        let rest = info.match_indices(key).find_map(|(at, _)| {
            info[at + key.len()..].strip_prefix(':').filter(|_| info[..at].ends_with([' ', '{']))
        })?;
        Some(rest.split([',', '}', '#', '\n']).next()?.trim().trim_matches(['\'', '"']))
    }

    pub fn has_dynamic_vgprs(&self) -> bool {
        self.info("dynamicVGPRBlockSize").is_some_and(|size: &str| size != "0")
    }

    /// What the entry of each register says from its class on: its hint and its flags too.
    pub(super) fn register_details(&self) -> SecondaryMap<RegId, &str> {
        let Yaml { head, classes, .. } = &self.yaml;
        let (end, mut details) =
            (section(head, "registers").map_or(0, |all| all.end), SecondaryMap::new());
        for (reg, class) in classes {
            let rest = &head[class.start..end];
            details[*reg] = rest.split_once("- ").map_or(rest, |(entry, _)| entry);
        }
        details
    }

    /// Whether it is a kernel or a shader.
    pub fn is_entry(&self) -> bool {
        self.info("isEntryFunction") == Some("true")
    }

    pub fn has_calls(&self) -> bool {
        regex!(r"(?m-u)^ +hasCalls: +true").is_match(&self.yaml.head)
    }

    /// The buffer descriptor through which the stack is reached.
    pub fn scratch_descriptor(&self) -> Reg {
        Reg::named(self.info("scratchRSrcReg").unwrap_or("$private_rsrc_reg"))
    }

    /// The head with today's classes, and an entry for each new register.
    pub(super) fn print_head(&self, out: &mut String) {
        let Yaml { head, classes, .. } = &self.yaml;
        let mut copied = 0;
        for (reg, place) in classes {
            out.push_str(&head[copied..place.start]);
            out.push_str(&self[*reg].class_name);
            copied = place.end;
        }
        let section = section(head, "registers").unwrap_or(0..0);
        let last_entry = head[section.clone()].lines().next_back().unwrap_or("");
        // In any other layout the class at the definition has to do, and llc accepts that.
        if last_entry.starts_with("  - { id:") {
            out.push_str(&head[copied..section.end]);
            copied = section.end;
            let flags = if last_entry.contains("flags:") { ", flags: [  ]" } else { "" };
            for reg in self.made.iter().map(|&reg| &self[reg]) {
                let (id, class, hint) = (&reg.name[1..], &reg.class_name, reg.hint);
                let hint = hint.map_or(String::new(), |hint| hint.to_string());
                let _ = writeln!(
                    out,
                    "  - {{ id: {id}, class: {class}, preferred-register: '{hint}'{flags} }}"
                );
            }
        }
        out.push_str(&head[copied..]);
    }
}
