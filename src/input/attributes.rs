//! Giving a function an attribute, or taking one away, in our copy of the module's text.

use std::ops::Range;

use regex::{Captures, regex};
use rustc_hash::FxHashMap;

use crate::code::ir::global_names;
use crate::code::splice;

/// `text`, IR or a MIR file, with the attributes that `wanted` gives for each defined function. An
/// empty value removes one. They are written into the function's header, so no line moves.
pub fn with_attributes<'a>(text: &str, wanted: impl Fn(&str) -> Vec<(&'a str, &'a str)>) -> String {
    let groups = regex!(r"(?m)^[ \t]*attributes (#[0-9]+) *= *\{([^\n]*)\}").captures_iter(text);
    let groups: FxHashMap<&str, &str> = groups.map(|found| found.extract().1.into()).collect();
    let headers = regex!(r"(?m)^[ \t]*define\s[^@]*").find_iter(text).filter_map(|start| {
        let changes = wanted(&global_names(&text[start.end()..]).next()?);
        let tail = after_parameters(text, start.end()).filter(|_| !changes.is_empty())?;
        let edited = edited(&text[tail.clone()], &groups, &changes);
        Some((tail, edited))
    });
    let headers: Vec<(Range<usize>, String)> = headers.collect();
    splice(text, headers.iter().map(|(range, tail)| (range, tail.as_str())))
}

/// What stands between the parameters and the body of the function whose name starts at `name`.
fn after_parameters(text: &str, name: usize) -> Option<Range<usize>> {
    let (mut depth, mut start) = (0_usize, None);
    for token in regex!(r#""[^"]*"|;[^\n]*|[(){]"#).find_iter(&text[name..]) {
        match (token.as_str(), start) {
            ("(", _) => depth += 1,
            (")", None) if depth == 1 => (depth, start) = (0, Some(name + token.end())),
            (")", _) => depth = depth.checked_sub(1)?,
            ("{", Some(start)) if depth == 0 => return Some(start..name + token.start()),
            _ => {}
        }
    }
    None
}

fn edited(tail: &str, groups: &FxHashMap<&str, &str>, changes: &[(&str, &str)]) -> String {
    // A group outranks the header, and other functions may share it.
    let tail = regex!(r#""[^"]*"|#[0-9]+"#).replace_all(tail, |found: &Captures| {
        let group = groups.get(&found[0]).map(|group| group.trim());
        let inline = group.map(|it| regex!(r"\balignstack=([0-9]+)").replace(it, "alignstack($1)"));
        inline.map_or_else(|| found[0].to_owned(), String::from)
    });
    let attribute = regex!(r#" *(?:"([^"]*)"(?: *= *"[^"]*")?|([a-z_]+)(?:\([^)]*\))?)"#);
    let kept = attribute.replace_all(&tail, |found: &Captures| {
        let name = found.get(1).or_else(|| found.get(2)).map_or("", |name| name.as_str());
        let is_changed = changes.iter().any(|(changed, _)| *changed == name);
        if is_changed { String::new() } else { found[0].to_owned() }
    });
    let before = regex!(r"^(\s*(local_)?unnamed_addr)?(\s*addrspace\([0-9]+\))?").find(&kept);
    let (before, after) = kept.split_at(before.map_or(0, |found| found.end()));
    let added = changes.iter().filter(|(_, value)| !value.is_empty());
    let added: Vec<String> =
        added.map(|(name, value)| format!(" \"{name}\"=\"{value}\"")).collect();
    format!("{before}{} {}", added.concat(), after.trim_start_matches(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_function_changes_and_the_group_that_it_shared_does_not() {
        let text = "define void @a(ptr addrspace(1) %p,\n i32 %n) local_unnamed_addr #0 !x !1 {\n}\n\
            define { i32 } @b() #0 {\n}\nattributes #0 = { noinline \"k\"=\"1\" \"l\"=\"#0\" }\n";
        let changes =
            |name: &str| if name == "a" { vec![("k", "2"), ("noinline", "")] } else { vec![] };
        let header = "local_unnamed_addr \"k\"=\"2\" \"l\"=\"#0\" !x !1 {";
        assert_eq!(
            with_attributes(text, changes),
            text.replace("local_unnamed_addr #0 !x !1 {", header)
        );
    }
}
