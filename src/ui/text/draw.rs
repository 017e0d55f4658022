//! Writing text and borders to the buffer, and splitting areas. Cut text always ends in `…`.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Clear, Widget};
use unicode_width::UnicodeWidthStr;

use super::styled::{Lines, Styled, clip_lines};
use crate::config::Theme;
use crate::trace::Mark;

/// Draws `lines` down `area` until either ends. A line's style fills its whole row.
pub fn draw_lines(lines: impl IntoIterator<Item = Line<'static>>, area: Rect, buffer: &mut Buffer) {
    for (row, line) in area.intersection(buffer.area).rows().zip(lines) {
        let width: usize = row.width.into();
        let is_cut: bool =
            width > 0 && line.width() > width && line.to_string().trim_end().width() > width;
        line.render(row, buffer);
        if is_cut {
            // A wide character would hide an ellipsis in the cell after its own.
            let last: u16 = row.right() - 1;
            let is_covered: bool = width > 1 && buffer[(last - 1, row.y)].symbol().width() > 1;
            buffer[(last - u16::from(is_covered), row.y)].set_symbol("…");
        }
    }
}

/// Draws `rows` of several lines each.
pub fn draw_rows(rows: impl IntoIterator<Item = Lines>, area: Rect, buffer: &mut Buffer) {
    let lines = rows.into_iter().scan(usize::from(area.height), |remaining, row| {
        let visible: Lines = clip_lines(row, *remaining);
        *remaining -= visible.len();
        Some(visible).filter(|visible| *remaining > 0 || !visible.is_empty())
    });
    draw_lines(lines.flatten(), area, buffer);
}

pub fn draw_message(text: &str, style: Style, area: Rect, buffer: &mut Buffer) {
    draw_rows([Styled::new(format!(" {text}"), style).wrap(area.width, 1)], area, buffer);
}

/// Neighbours share a border, so a pane has one above and at most one on its left.
pub fn create_border(has_left_side: bool) -> Block<'static> {
    Block::new().borders(if has_left_side { Borders::TOP | Borders::LEFT } else { Borders::TOP })
}

/// Draws `block` and returns its inner area. A block would cut its own title without an ellipsis.
pub fn draw_block(block: Block, title: &Styled, frame: Rect, buffer: &mut Buffer) -> Rect {
    let inner: Rect = block.inner(frame);
    block.render(frame, buffer);
    draw_lines([title.to_line()], Rect { x: inner.x, width: inner.width, ..frame }, buffer);
    inner
}

/// Clears `frame`, draws a border around it, and returns its inner area.
pub fn draw_window(theme: &Theme, title: &str, frame: Rect, buffer: &mut Buffer) -> Rect {
    Clear.render(frame, buffer);
    let title: Styled = Styled::new(format!(" {title} "), theme.text.patch(theme.title));
    let block: Block = Block::bordered().style(theme.text).border_style(theme.focused_border);
    draw_block(block, &title, frame, buffer);
    frame.inner(Margin::new(1, 1))
}

/// Returns the sign for `mark`, the sign's style, and the style of the whole line.
pub fn get_mark_style(theme: &Theme, mark: Mark) -> (&'static str, Style, Style) {
    match mark {
        Mark::Kept => (" ", Style::new(), Style::new()),
        Mark::Added => ("+", theme.added, theme.added_line),
        Mark::Removed => ("-", theme.removed, theme.removed_line),
    }
}

pub fn style_if(condition: bool, style: Style) -> Style {
    if condition { style } else { Style::new() }
}

pub fn split_top(area: Rect, height: u16) -> [Rect; 2] {
    let height: u16 = height.min(area.height);
    [Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area }]
}

pub fn split_bottom(area: Rect, height: u16) -> [Rect; 2] {
    split_top(area, area.height.saturating_sub(height))
}

pub fn split_left(area: Rect, width: u16) -> [Rect; 2] {
    let width: u16 = width.min(area.width);
    [Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area }]
}
