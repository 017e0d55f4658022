//! The tokens of one line of IR or MIR: names, labels, edges and the comment.

use std::ops::Range;

use regex::regex;

use crate::code::language::Language;

/// Where `line` mentions a value, block or register: `%acc`, `%"a b"`, `%12`, `$vcc`.
pub fn name_spans(line: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let bytes = line.as_bytes();
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let start = next + memchr::memchr2(b'%', b'$', &bytes[next..])?;
            next = start + 1 + name_length(&bytes[start + 1..]);
            if next > start + 1 {
                return Some(start..next);
            }
        }
    })
}

fn name_length(rest: &[u8]) -> usize {
    match rest.first() {
        Some(b'"') => memchr::memchr(b'"', &rest[1..]).map_or(0, |close| close + 2),
        Some(b'0'..=b'9') => rest.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        _ => rest.iter().take_while(|b| b.is_ascii_alphanumeric() || b"._-$".contains(b)).count(),
    }
}

pub fn names(line: &str) -> impl Iterator<Item = &str> {
    name_spans(line).map(|span| &line[span])
}

/// Whether `line` defines or uses `name`, or opens the block of that name.
pub fn mentions(language: Language, line: &str, name: &str) -> bool {
    (line.contains(name) && names(code(line)).any(|found| found == name))
        || label(language, line).is_some_and(|label| label == name)
}

/// The names to the left of an instruction's `=`.
pub fn defined_names(line: &str) -> impl Iterator<Item = &str> {
    let results: &str = if is_instruction(line) { split_results(line).0 } else { "" };
    // An `=` after a semicolon is in a comment.
    names(if results.contains(';') { "" } else { results })
}

/// Splits an instruction into its results and its operation, ignoring an `=` in inline assembly.
pub(super) fn split_results(code: &str) -> (&str, &str) {
    let is_assignment = |(results, _): &(&str, &str)| {
        results.matches('"').count() % 2 == 0 && !results.trim_start().starts_with("INLINEASM")
    };
    code.split_once(" = ").filter(is_assignment).unwrap_or(("", code))
}

/// In MIR the opcode is the first capitalized word of `operation`, since flags precede it.
pub(super) fn find_mnemonic(language: Language, operation: &str) -> &str {
    let is_opcode = |word: &&str| {
        language == Language::Ir || word.starts_with(|c: char| c.is_ascii_uppercase())
    };
    operation.split_ascii_whitespace().find(is_opcode).unwrap_or("").trim_end_matches(',')
}

/// Returns `code` without MIR's debug location and memory operands.
pub(super) fn strip_attachments(code: &str) -> &str {
    let starts = [" :: ", " debug-location "].into_iter().filter_map(|marker| code.find(marker));
    &code[..starts.min().unwrap_or(code.len())]
}

/// Whether LLVM chose `name` by counting, so that any edit above it may change it.
pub fn is_numbered(name: &str) -> bool {
    name.as_bytes().get(1).is_some_and(u8::is_ascii_digit)
}

/// Whether `line` starts an instruction. Labels, block headers, comments, debug records and the
/// further lines of a `switch` do not.
pub fn is_instruction(line: &str) -> bool {
    const OTHERS: [&str; 12] = [
        ";",
        "#",
        "}",
        "]",
        "successors:",
        "liveins:",
        "DBG_",
        "uselistorder",
        "to label",
        "cleanup ",
        "catch ",
        "filter ",
    ];
    let code: &str = line.trim_ascii_start();
    let is_switch_case = line.starts_with("    i") && code.contains(", label %");
    line.starts_with(' ')
        && !code.is_empty()
        && !is_switch_case
        && (code.starts_with(['%', '$']) || !OTHERS.iter().any(|start| code.starts_with(start)))
}

/// `line` without its comment.
pub fn code(line: &str) -> &str {
    if memchr::memchr(b';', line.as_bytes()).is_none() {
        return line.trim_end();
    }
    let mut in_quotes = false;
    let comment = line.bytes().position(|byte| {
        in_quotes ^= byte == b'"';
        byte == b';' && !in_quotes
    });
    line[..comment.unwrap_or(line.len())].trim_end()
}

/// The block that `line` opens, in operand syntax: `%loop`, `%7`, `%bb.3`.
pub fn label(language: Language, line: &str) -> Option<String> {
    if line.starts_with(' ') {
        return None;
    }
    let header = code(line).strip_suffix(':')?;
    match language {
        Language::Ir => Some(format!("%{header}")),
        Language::Mir => Some(format!("%bb.{}", leading_digits(header.strip_prefix("bb.")?))),
    }
}

/// The blocks that `line` gives its own block an edge to, in order, in the syntax of [`label`].
pub fn targets(language: Language, line: &str) -> Vec<String> {
    let line = code(line);
    match language {
        Language::Ir if line.contains("label %") => name_spans(line)
            .filter(|span| line[..span.start].ends_with("label "))
            .map(|span| line[span].to_owned())
            .collect(),
        Language::Mir if line.trim_start().starts_with("successors:") => names(line)
            .filter_map(|name| name.strip_prefix("%bb."))
            .map(|block| format!("%bb.{}", leading_digits(block)))
            .collect(),
        _ => Vec::new(),
    }
}

/// Returns the name of an unlabelled IR entry block: the number after the numbered arguments.
/// `lines_above` must include the function header.
pub fn get_entry_label<'a>(mut lines_above: impl Iterator<Item = &'a str>) -> String {
    let arguments =
        lines_above.find(|line| line.starts_with("define ")).into_iter().flat_map(names);
    format!("%{}", arguments.filter(|name| is_numbered(name)).count())
}

/// Returns the numbered results and labels of an IR `function`, in order. Accepts any indentation.
pub fn find_numbered_definitions(function: &str) -> Vec<String> {
    let definitions = regex!(r"(?m)^\s*(?:%([0-9]+) *=|([0-9]+):)").captures_iter(function);
    definitions.map(|found| format!("%{}", found.extract::<1>().1[0])).collect()
}

/// Returns the name in a MIR document's `name:` line, or in an unindented assembly label.
pub fn parse_function_heading(line: &str) -> Option<&str> {
    let label = || Some(line.split_once(':').filter(|_| !line.starts_with(char::is_whitespace))?.0);
    Some(line.strip_prefix("name:").or_else(label)?.trim().trim_matches(['"', '\'']))
}

/// Returns `line` without the `{` that opens a bundle.
pub fn strip_bundle_start(line: &str) -> &str {
    line.trim_suffix(" {")
}

/// Guesses the language of `line` from a physical register or a result with a class.
pub fn is_machine_code(line: &str) -> bool {
    line.contains('$') || split_results(line).0.contains(':')
}

pub fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_names_in_both_languages() {
        let ir = r#"  %"a b" = add i32 %x.y, %12"#;
        assert_eq!(names(ir).collect::<Vec<_>>(), [r#"%"a b""#, "%x.y", "%12"]);
        let mir = "  %3:vgpr_32, dead %4:sreg_64 = V_ADD %1.sub0, 5, implicit $exec";
        assert_eq!(names(mir).collect::<Vec<_>>(), ["%3", "%4", "%1", "$exec"]);
        assert_eq!(defined_names(mir).collect::<Vec<_>>(), ["%3", "%4"]);
        assert_eq!(defined_names("loop:   ; preds = %entry").count(), 0);
    }

    #[test]
    fn reads_blocks_and_edges() {
        assert_eq!(label(Language::Ir, "7:     ; preds = %3").as_deref(), Some("%7"));
        assert_eq!(label(Language::Mir, "bb.2.loop (align 4):").as_deref(), Some("%bb.2"));
        assert_eq!(targets(Language::Ir, "  br i1 %c, label %a, label %9"), ["%a", "%9"]);
        let successors = "  successors: %bb.1(0x40000000), %bb.2(0x40000000); %bb.1(50.00%)";
        assert_eq!(targets(Language::Mir, successors), ["%bb.1", "%bb.2"]);
    }
}
