//! Changes to a text, in either language.

use std::ops::Range;

/// A change to the printed function, short of one to a `; preds` comment. Lines go by the ids
/// that its `line_of` gives.
#[derive(Debug, PartialEq, Eq)]
pub enum LineEdit {
    /// A new line, or one that moved.
    Place {
        line: u32,
        after: u32,
        text: String,
    },
    Rewrite {
        line: u32,
        text: String,
    },
    Remove(u32),
}

/// `text` with each range, in rising order, replaced.
pub fn splice<'a>(text: &str, edits: impl Iterator<Item = (&'a Range<usize>, &'a str)>) -> String {
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, new) in edits {
        result.extend([&text[copied..range.start], new]);
        copied = range.end;
    }
    result + &text[copied..]
}
