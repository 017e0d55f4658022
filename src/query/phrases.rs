//! Phrases that the `text.rs` files of several queries share.

use crate::code::asm::SourceLine;
use crate::code::line;
use crate::trace::DecisionId;

const MAX_QUOTED_CHARS: usize = 160;
const MAX_LIST_ITEMS: usize = 4;

/// Returns `text` if `condition` holds, and otherwise the empty string.
pub fn format_if(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

/// Abridges a line of IR or MIR, and truncates it at `MAX_QUOTED_CHARS`.
pub fn shorten_line(line: &str) -> String {
    let code: String = line::abridge(line);
    match code.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &code[..end]),
        None => code,
    }
}

pub fn quote_line(line: &str) -> String {
    format!("`{}`", shorten_line(line))
}

/// "a, b, c, d and 2 more".
pub fn format_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MAX_LIST_ITEMS {
        let omitted_count: usize = items.drain(MAX_LIST_ITEMS..).count();
        items.push(format!("{omitted_count} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// `blur.cl:12`.
pub fn format_source_line(source: &SourceLine) -> String {
    format!("{}:{}", source.file.rsplit('/').next().unwrap_or_default(), source.line)
}

/// Returns the arguments that flip the decision `id`, quoted for a shell.
pub fn format_flip(id: &DecisionId) -> String {
    format!("--flip {}", shell_words::quote(id.as_str()))
}
