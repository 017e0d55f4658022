//! Drawing the rows of a listing.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::style::Style;
use rustc_hash::FxHashSet;

use crate::code::line::{defined_names, name_spans};
use crate::code::{Language, Line};
use crate::config::Theme;
use crate::timeline::find_changed_words;
use crate::trace::Mark;
use crate::ui::component::LayoutHints;
use crate::ui::model::{HANGING_INDENT, Listing, Model, Moved, Row, Rows};
use crate::ui::navigation::Breakpoint;
use crate::ui::text::draw::{draw_rows, get_mark_style};
use crate::ui::text::{Lines, Styled, Syntax, clip_lines};

/// The resource usage above the assembly needs this much.
const MIN_WIDTH: usize = 34;

/// An empty listing keeps its whole share, for a message or the rows that are about to arrive.
pub fn get_listing_hints(listing: &Listing) -> LayoutHints {
    let row_count: Option<usize> =
        (!listing.rows.is_empty()).then(|| listing.rows.get_max_row_count());
    LayoutHints { row_count, ..LayoutHints::default() }
}

pub fn get_listing_width(listing: &Listing) -> usize {
    let text_width: usize = listing.rows.get_typical_width(listing.shows_details);
    let width: usize = text_width + usize::from(listing.get_gutter_width()) + 1;
    if listing.rows.is_empty() { usize::MAX } else { width.max(MIN_WIDTH) }
}

/// Draws `listing` in its viewport. `decorate` gets each row's index, and may change its sign and
/// the style of its text.
pub fn draw_listing(
    listing: &Listing,
    shows_cursor: bool,
    buffer: &mut Buffer,
    model: &Model,
    decorate: impl Fn(usize, &mut Styled, &mut Styled),
) {
    let theme: &Theme = &model.settings.theme;
    let (width, gutter_width): (u16, u16) = (listing.scroll.area.width, listing.get_gutter_width());
    let main_subject: Option<u32> = listing.subject_row.and_then(|row| listing.rows.get(row)?.id);
    let rows = (listing.scroll.top..listing.rows.len()).map(|index| {
        let row: &Row = &listing.rows[index];
        let is_in = |ids: &FxHashSet<u32>| -> bool { row.id.is_some_and(|id| ids.contains(&id)) };
        let is_cursor: bool = shows_cursor && index == listing.scroll.cursor;
        let (pointer, emphasis): (&str, Style) =
            match (is_cursor, is_in(&listing.subjects), is_in(&listing.linked)) {
                (true, ..) => (">", theme.cursor),
                (.., true) => ("▌", theme.linked),
                (_, true, _) => (if row.id == main_subject { "▸" } else { "▹" }, theme.subject),
                _ => (" ", Style::new()),
            };
        let (sign, sign_style, background): (&str, Style, Style) = get_row_mark_style(theme, row);
        let mut sign: Styled = match row.mark {
            Mark::Kept if has_breakpoint(row, model) => Styled::new("●", theme.warning),
            Mark::Kept if listing.rows.is_selected_for_ir(index) => Styled::new("↳", theme.faint),
            _ => Styled::new(sign, sign_style),
        };
        let syntax: Option<Syntax> = listing.shows_line_numbers.then_some(Syntax::Source);
        let text: Styled =
            style_row(&listing.rows, index, syntax, model, |text| decorate(index, &mut sign, text))
                .append(listing.get_comment(index), theme.comment);
        let mut lines: Lines = match listing.get_row_height(index, width) {
            1 => vec![text.to_scrolled_line(listing.scroll.left)],
            height => {
                clip_lines(text.wrap(width.saturating_sub(gutter_width), HANGING_INDENT), height)
            }
        };
        let gutter: Styled = Styled::new(pointer, theme.accent)
            .concat(&sign)
            .concat(&format_margin(theme, listing, index));
        let brackets: String = listing
            .brackets
            .get(index)
            .map_or_default(|brackets| brackets.replace('╭', "│").replace('╰', " "));
        let continuation: Styled =
            Styled::new(format!("{brackets:>0$}", gutter_width.into()), theme.accent);
        for (number, line) in lines.iter_mut().enumerate() {
            line.spans
                .splice(..0, if number == 0 { &gutter } else { &continuation }.to_line().spans);
            line.style =
                if is_cursor { background.patch(emphasis) } else { emphasis.patch(background) };
        }
        lines
    });
    draw_rows(rows, listing.scroll.area, buffer);
}

fn has_breakpoint(row: &Row, model: &Model) -> bool {
    model.breakpoints.iter_enabled().any(|breakpoint| {
        matches!(breakpoint, Breakpoint::Value(value) if defined_names(&row.text).any(|name| name == value))
    })
}

/// Formats the line number, the pressure and the loop brackets, as far as `listing` has them.
fn format_margin(theme: &Theme, listing: &Listing, index: usize) -> Styled {
    let mut margin: Styled = Styled::default();
    if let Some(digits) = listing.get_line_number_width().checked_sub(1) {
        margin = margin.append(format!("{:>digits$} ", index + 1), theme.faint);
    }
    if let Some((column, kind)) = listing.get_visible_pressure() {
        let digits: usize = usize::from(column.get_width(kind)) - 1;
        margin = match column.get_pressure(&listing.rows[index], kind) {
            Some(peak) if peak == column.peaks[kind] => {
                margin.append(format!("{peak:>digits$}^"), theme.warning)
            }
            Some(count) => margin.append(format!("{count:>digits$} "), theme.faint),
            None => margin.append(" ".repeat(digits + 1), theme.faint),
        };
    }
    margin.append(listing.brackets.get(index).map_or("", String::as_str), theme.accent)
}

/// Like `get_mark_style`, but a moved line has an arrow at its new position and a dot at its old one.
pub fn get_row_mark_style(theme: &Theme, row: &Row) -> (&'static str, Style, Style) {
    match (row.moved, row.mark) {
        (None, mark) => get_mark_style(theme, mark),
        (Some(_), _) if row.text.is_empty() => get_mark_style(theme, Mark::Kept),
        (Some(_), Mark::Removed) => ("·", theme.moved, theme.faint),
        (Some(Moved::Up), _) => ("↑", theme.moved, Style::new()),
        (Some(Moved::Down), _) => ("↓", theme.moved, Style::new()),
    }
}

/// Styles row `index` in layers: syntax, `decorate`, changed words, the selected value and the search.
/// `syntax` defaults to the language of `rows`.
pub fn style_row(
    rows: &Rows,
    index: usize,
    syntax: Option<Syntax>,
    model: &Model,
    decorate: impl FnOnce(&mut Styled),
) -> Styled {
    let (theme, row): (&Theme, &Row) = (&model.settings.theme, &rows[index]);
    let shows_details: bool = model.listings.code.shows_details;
    let mut text: Styled = Styled::plain(rows.format_row(index, shows_details));
    let language: Option<Language> =
        if rows.is_selected_for_ir(index) { Some(Language::Mir) } else { rows.get_language() };
    let is_move_origin: bool = row.moved.is_some() && row.mark == Mark::Removed;
    if let Some(highlighter) = model.settings.highlighter.as_ref().filter(|_| !is_move_origin) {
        highlighter.highlight_line(syntax.unwrap_or(language.into()), &mut text, theme);
    }
    decorate(&mut text);
    let line: String = text.as_str().to_owned();
    if let Some(partner) = row.partner.filter(|_| row.moved.is_none()) {
        let style: Style =
            if row.mark == Mark::Added { theme.added_word } else { theme.removed_word };
        for word in find_changed_words(&line, &rows.format_row(partner, shows_details)) {
            text.patch_style(word, style);
        }
    }
    if let Some(value) = &model.selected_value {
        let mut is_definition: bool =
            language.is_some_and(|language| Line::new(language, &line).defines(value));
        for span in name_spans(&line).filter(|span| line[span.clone()] == **value) {
            text.patch_style(
                span,
                if std::mem::take(&mut is_definition) { theme.definition } else { theme.usage },
            );
        }
    }
    highlight_matches(&mut text, model);
    text
}

pub fn highlight_matches(text: &mut Styled, model: &Model) {
    let matches = model.search.iter().flat_map(|search| search.find_iter(text.as_str()));
    for range in matches.map(|found| found.range()).collect::<Vec<Range<usize>>>() {
        text.patch_style(range, model.settings.theme.found);
    }
}
