//! Text for the screen: free of control characters, styled in layers, and wrapped.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use crate::compile::escape_control_characters;

pub type Lines = Vec<Line<'static>>;

#[derive(Clone, Default)]
pub struct Styled {
    text: String,
    /// One for each byte of `text`.
    styles: Vec<Style>,
}

impl Styled {
    pub fn new(text: impl AsRef<str>, style: Style) -> Self {
        Self::default().append(text, style)
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(text, Style::new())
    }

    pub fn append(mut self, text: impl AsRef<str>, style: Style) -> Self {
        self.text.push_str(&escape_control_characters(text.as_ref()).replace('\t', " "));
        self.styles.resize(self.text.len(), style);
        self
    }

    pub fn concat(mut self, other: &Self) -> Self {
        self.text.push_str(&other.text);
        self.styles.extend(&other.styles);
        self
    }

    /// Appends spaces up to `width` columns.
    pub fn pad_to(self, width: usize) -> Self {
        let spaces: String = " ".repeat(width.saturating_sub(self.width()));
        self.append(spaces, Style::new())
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn width(&self) -> usize {
        self.text.width()
    }

    pub fn patch_style(&mut self, range: Range<usize>, style: Style) {
        for existing in self.styles.get_mut(range).unwrap_or_default() {
            *existing = existing.patch(style);
        }
    }

    pub fn to_line(&self) -> Line<'static> {
        self.to_scrolled_line(0)
    }

    /// Replaces the first `hidden` characters with `…`.
    pub fn to_scrolled_line(&self, hidden: usize) -> Line<'static> {
        let start: usize =
            self.text.char_indices().nth(hidden).map_or(self.text.len(), |(offset, _)| offset);
        let mut line: Line = self.slice_line(start..self.text.len());
        line.spans.splice(..0, (start > 0).then(|| "…".into()));
        line
    }

    fn slice_line(&self, range: Range<usize>) -> Line<'static> {
        let mut end: usize = range.start;
        let spans = self.styles[range].chunk_by(PartialEq::eq).map(|run| {
            end += run.len();
            Span::styled(self.text.get(end - run.len()..end).unwrap_or("").to_owned(), run[0])
        });
        spans.collect()
    }

    /// Wraps at words, with `indent` spaces before every line but the first.
    pub fn wrap(&self, width: u16, indent: usize) -> Lines {
        let indent: usize = indent.min(usize::from(width) / 2);
        let ranges: Vec<Range<usize>> = find_line_breaks(&self.text, width, indent);
        let mut lines: Lines = ranges.into_iter().map(|range| self.slice_line(range)).collect();
        for line in lines.iter_mut().skip(1) {
            line.spans.insert(0, " ".repeat(indent).into());
        }
        lines
    }

    /// Like [`Self::wrap`], with one space before the first line.
    pub fn wrap_with_margin(&self, width: u16, indent: usize) -> Lines {
        Self::plain(" ").concat(self).wrap(width, indent)
    }
}

/// Returns the byte range of `text` that [`Styled::wrap`] puts on each line.
pub fn find_line_breaks(text: &str, width: u16, indent: usize) -> Vec<Range<usize>> {
    let margin: String = " ".repeat(indent);
    let mut lines: Vec<Range<usize>> = Vec::new();
    let mut paragraph_start: usize = 0;
    for paragraph in text.split('\n') {
        let options: Options = Options::new(usize::from(width).max(1))
            .initial_indent(if lines.is_empty() { "" } else { &margin })
            .subsequent_indent(&margin)
            .word_splitter(WordSplitter::NoHyphenation);
        let mut end: usize = paragraph_start;
        for line in textwrap::wrap(paragraph, options) {
            let line: &str = line.get(if lines.is_empty() { 0 } else { indent }..).unwrap_or("");
            let start: usize = text[end..].find(line).map_or(text.len(), |gap| end + gap);
            end = (start + line.len()).min(text.len());
            lines.push(start..end);
        }
        paragraph_start += paragraph.len() + 1;
    }
    lines
}

/// Truncates `lines` to `max_count`, and ends the last in `…` if any was dropped.
pub fn clip_lines(mut lines: Lines, max_count: usize) -> Lines {
    if lines.len() > max_count {
        lines.truncate(max_count);
        lines.last_mut().into_iter().for_each(|last| last.push_span(" …"));
    }
    lines
}

/// Shortens `text` to at most `width` characters by replacing its middle with `…`.
pub fn elide_middle(text: &str, width: usize) -> String {
    let count: usize = text.chars().count();
    if count <= width {
        return text.to_owned();
    }
    let tail = text.chars().skip(count - width.saturating_sub(width / 2 + 1));
    text.chars().take(width / 2).chain(['…']).chain(tail).collect()
}

/// Joins `items` with two spaces into rows of `width` columns, without splitting any.
pub fn pack_rows(items: impl IntoIterator<Item = Styled>, width: usize) -> Vec<Styled> {
    let mut rows: Vec<Styled> = Vec::new();
    for item in items {
        match rows.pop_if(|row| row.width() + 2 + item.width() <= width) {
            Some(row) => rows.push(row.append("  ", Style::new()).concat(&item)),
            None => rows.push(item),
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_every_word_and_its_style() {
        let lines =
            Styled::plain("größe one ").append("two three", Style::new().bold()).wrap(10, 2);
        let texts: Vec<_> = lines.iter().map(Line::to_string).collect();
        assert_eq!(texts, ["größe one", "  two", "  three"]);
        assert_eq!(lines[2].spans[1].style, Style::new().bold());
    }

    #[test]
    fn a_later_paragraph_is_indented_and_still_fits() {
        let lines = Styled::plain("a\n\nbb cc dd").wrap(8, 2);
        let texts: Vec<_> = lines.iter().map(Line::to_string).collect();
        assert_eq!(texts, ["a", "  ", "  bb cc", "  dd"]);
    }

    #[test]
    fn control_characters_are_escaped() {
        let text = Styled::plain("a\u{1b}[2J\u{9b}\u{7}\tb");
        assert!(!text.as_str().contains(char::is_control), "{:?}", text.as_str());
    }
}
