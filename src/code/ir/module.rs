//! A module's text, indexed by its top-level entities. Function bodies are not looked into.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::name_length;
use crate::code::splice;

#[derive(Clone, Debug)]
pub struct Definition {
    /// Without `@`, quotes or escapes.
    pub name: String,
    /// From `define` to the end of the closing brace's line.
    pub range: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Module {
    text: Arc<str>,
    definitions: Vec<Definition>,
    positions: FxHashMap<String, usize>,
    /// The line that introduces each `@global`, `%type`, `#group` and `!node`.
    entities: FxHashMap<String, Range<usize>>,
    /// The lines that go with any function: all but definitions, numbered nodes and comments.
    shared: Vec<Range<usize>>,
    data_layout: Range<usize>,
}

impl Module {
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        let text: Arc<str> = text.into();
        let mut module = Self { text: Arc::clone(&text), ..Self::default() };
        let mut open: Option<Definition> = None;
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let range = start..start + line.trim_end().len();
            start += line.len();
            if let Some(definition) = &mut open {
                definition.range.end = start;
                module.definitions.extend(open.take_if(|_| line.starts_with('}')));
            } else if let Some(name) = defined_function(line) {
                module.entities.insert(format!("@{name}"), range.clone());
                module.positions.insert(name.clone(), module.definitions.len());
                open = Some(Definition { name, range: range.start..start });
            } else if !range.is_empty() && !line.starts_with(';') {
                if line.starts_with("target datalayout") {
                    module.data_layout = range.clone();
                }
                module.shared.extend((!regex!("^![0-9]").is_match(line)).then(|| range.clone()));
                module.entities.extend(entity_name(line).map(|name| (name, range)));
            }
        }
        module.definitions.extend(open);
        module
    }

    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    pub fn function(&self, name: &str) -> Option<&str> {
        self.definition(name).map(|range| &self.text[range.clone()])
    }

    /// The line that introduces `@global` (spelled as by [`global_names`]), `%type`, `#0` or `!0`.
    pub fn entity(&self, name: &str) -> Option<&str> {
        self.entities.get(name).map(|range| &self.text[range.clone()])
    }

    pub fn has_line_tables(&self) -> bool {
        self.text.contains("!DILocation(")
    }

    pub fn has_debug_locations(&self, function: &str) -> bool {
        self.function(function).is_some_and(|text| text.contains("!dbg "))
    }

    pub fn is_declaration(&self, function: &str) -> bool {
        self.entity(&format!("@{function}")).is_some_and(|line| line.starts_with("declare"))
    }

    /// Returns the callee of each direct call in `function`, intrinsics included.
    pub fn find_callees(&self, function: &str) -> Vec<String> {
        let lines = self.function(function).unwrap_or("").lines();
        let callees =
            lines.filter_map(|line| regex!(r"\bcall [^@;]*(@[^(]+)\(").captures(line)?.get(1));
        callees
            .filter_map(|callee| global_names(callee.as_str()).next().map(Cow::into_owned))
            .collect()
    }

    pub fn data_layout(&self) -> &str {
        self.text[self.data_layout.clone()].split('"').nth(1).unwrap_or("")
    }

    /// The attributes of a defined or declared function, as its `attributes #N` line lists them.
    pub fn attributes(&self, function: &str) -> &str {
        let header = self.entity(&format!("@{function}")).unwrap_or("");
        let group =
            header.split(' ').rfind(|word| word.starts_with('#')).and_then(|id| self.entity(id));
        group
            .and_then(|line| line.split_once('{'))
            .map_or("", |(_, list)| list.trim_end_matches('}').trim())
    }

    /// The value of a function's `"key"="value"` attribute.
    pub fn string_attribute(&self, function: &str, key: &str) -> Option<&str> {
        let (_, rest) = self.attributes(function).split_once(&format!("\"{key}\"=\""))?;
        rest.split('"').next()
    }

    /// Whether a function has a plain attribute such as `optnone`.
    pub fn has_attribute(&self, function: &str, attribute: &str) -> bool {
        self.attributes(function).split(' ').any(|word| word == attribute)
    }

    /// The module's text with some definitions replaced.
    pub fn replacing<'a>(&self, replacement: impl Fn(&str) -> Option<&'a str>) -> String {
        let edits =
            self.definitions.iter().filter_map(|old| Some((&old.range, replacement(&old.name)?)));
        splice(&self.text, edits)
    }

    /// A module of `functions` and all that they or any global refer to. It costs what it keeps.
    pub fn extract(&self, functions: &[&str]) -> String {
        let wanted = functions.iter().filter_map(|function| self.definition(function));
        let mut unread: Vec<&Range<usize>> = self.shared.iter().chain(wanted).collect();
        let mut kept: BTreeMap<usize, &str> = BTreeMap::new();
        while let Some(range) = unread.pop() {
            let text = &self.text[range.clone()];
            if kept.insert(range.start, text).is_none() {
                unread.extend(global_names(text).filter_map(|name| self.definition(&name)));
                unread.extend(numbered_nodes(text).filter_map(|node| self.entities.get(node)));
            }
        }
        kept.into_values().flat_map(|text| [text, "\n"]).collect()
    }

    /// `functions`, and each function that mentions one of them, directly or through others.
    pub fn referring_to<'a>(&'a self, functions: &'a [String]) -> FxHashSet<&'a str> {
        let mut referrers: FxHashMap<Cow<str>, Vec<&str>> = FxHashMap::default();
        for Definition { name, range } in &self.definitions {
            for global in global_names(&self.text[range.clone()]) {
                referrers.entry(global).or_default().push(name);
            }
        }
        let mut pending: Vec<&str> = functions.iter().map(String::as_str).collect();
        let mut found = FxHashSet::default();
        while let Some(function) = pending.pop() {
            pending.extend(referrers.remove(function).unwrap_or_default());
            found.insert(function);
        }
        found
    }

    fn definition(&self, name: &str) -> Option<&Range<usize>> {
        self.positions.get(name).map(|&position| &self.definitions[position].range)
    }
}

/// Each `!12` in `text`.
fn numbered_nodes(text: &str) -> impl Iterator<Item = &str> {
    regex!("![0-9]+").find_iter(text).map(|node| node.as_str())
}

/// The function whose definition `line` opens.
pub fn defined_function(line: &str) -> Option<String> {
    global_names(line.strip_prefix("define ")?).next().map(Cow::into_owned)
}

fn entity_name(line: &str) -> Option<String> {
    if line.starts_with('@') || line.starts_with("declare ") {
        return global_names(line).next().map(|name| format!("@{name}"));
    }
    let line = line.strip_prefix("attributes ").unwrap_or(line);
    let (name, _) = line.starts_with(['%', '#', '!']).then(|| line.split_once(" = "))??;
    Some(name.to_owned())
}

/// Each `@name` in `text`, without `@`, quotes or escapes.
pub fn global_names(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    text.match_indices('@').filter_map(|(at, _)| {
        let rest = &text[at + 1..];
        if let Some(quoted) = rest.strip_prefix('"') {
            return quoted.split('"').next().map(|name| Cow::Owned(unescape(name)));
        }
        let length = name_length(rest);
        (length > 0).then(|| Cow::Borrowed(&rest[..length]))
    })
}

/// Decodes the `\C3` and `\\` escapes of a quoted name or string.
pub(super) fn unescape(name: &str) -> String {
    let mut bytes = Vec::with_capacity(name.len());
    let mut at = 0;
    while let Some(&byte) = name.as_bytes().get(at) {
        let escaped = name.get(at + 1..at + 3).filter(|_| byte == b'\\');
        let escaped = escaped.and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(escaped.unwrap_or(byte));
        at += match escaped {
            Some(_) => 3,
            None if name.as_bytes()[at..].starts_with(b"\\\\") => 2,
            None => 1,
        };
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "define void @\"\\C3\\BC b\"() #0 {\n  call void @leaf()\n  ret void\n}\n\n\
        define void @leaf() {\n  ret void\n}\n\ndefine void @other() {\n  ret void\n}\n\n\
        attributes #0 = { optnone \"target-cpu\"=\"gfx90a\" }\n";

    #[test]
    fn finds_functions_and_their_attributes() {
        let module = Module::new(TEXT);
        assert_eq!(module.function("leaf"), Some("define void @leaf() {\n  ret void\n}\n"));
        assert_eq!(module.string_attribute("ü b", "target-cpu"), Some("gfx90a"));
        assert!(module.has_attribute("ü b", "optnone") && !module.has_attribute("leaf", "optnone"));
    }

    #[test]
    fn extraction_keeps_callees() {
        let extracted = Module::new(Module::new(TEXT).extract(&["ü b"]));
        let names: Vec<_> =
            extracted.definitions().iter().map(|definition| &definition.name).collect();
        assert_eq!(names, ["ü b", "leaf"]);
    }

    #[test]
    fn extraction_keeps_only_the_metadata_in_use() {
        let module = Module::new(
            "; about a\ndefine void @a() !dbg !1 {\n}\n; about b\ndefine void @b() !dbg !10 {\n}\n\
             !flags = !{!0}\n!0 = !{}\n!1 = !{!2}\n!2 = !{!1}\n!10 = !{!2}\n",
        );
        assert_eq!(
            module.extract(&["a"]),
            "define void @a() !dbg !1 {\n}\n\n!flags = !{!0}\n!0 = !{}\n!1 = !{!2}\n!2 = !{!1}\n"
        );
    }
}
