//! What the two tables share: rows of fields between `|`, releases, and names with `{A,B}` choices.

use std::ops::RangeInclusive;

/// The releases of LLVM that the tables describe. Any other is taken for the nearest.
pub const RELEASES: RangeInclusive<u32> = 19..=23;

pub fn lines(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub fn fields(line: &str) -> [&str; 3] {
    let mut fields = line.split('|').map(str::trim);
    std::array::from_fn(|_| fields.next().unwrap_or(""))
}

/// Reads `19-21` or `22`.
pub fn releases(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
}

/// How many releases lie between `release` and a row's.
pub fn distance(releases: &RangeInclusive<u32>, release: u32) -> u32 {
    let release = release.clamp(*RELEASES.start(), *RELEASES.end());
    release.abs_diff(release.clamp(*releases.start(), *releases.end()))
}

/// Visits every name that `pattern` stands for, each with `start` in front.
pub fn expand(start: &mut String, pattern: &str, visit: &mut impl FnMut(&str)) {
    let length = start.len();
    let (plain, rest) = pattern.split_once('{').unwrap_or((pattern, ""));
    start.push_str(plain);
    if let Some((choices, rest)) = rest.split_once('}') {
        for choice in choices.split(',') {
            start.truncate(length + plain.len());
            start.push_str(choice);
            expand(start, rest, visit);
        }
    } else {
        visit(start);
    }
    start.truncate(length);
}
