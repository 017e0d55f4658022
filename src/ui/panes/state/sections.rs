//! Formatting each collection as a run of items or as a table.

use ratatui::layout::Size;
use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use crate::config::Theme;
use crate::trace::{CELL_SEPARATOR, Collection, Entry, Mark, Shape};
use crate::ui::model::Replay;
use crate::ui::text::draw::get_mark_style;
use crate::ui::text::{Lines, Styled, elide_middle, pack_rows};

/// How many items of a collection are formatted: those around the step's change.
const MAX_ITEMS: usize = 48;
const MAX_SELECTED_ITEMS: usize = 2000;
const MAX_ITEM_WIDTH: usize = 400;
/// The columns reserved for the count of hidden items.
const COUNT_WIDTH: usize = 8;

type Item<'a> = (&'a Entry, Mark);

/// A collection at one step.
pub struct Contents<'a> {
    pub collection: &'a Collection,
    items: Vec<Item<'a>>,
}

impl Contents<'_> {
    fn is_table(&self) -> bool {
        matches!(self.collection.shape, Shape::Table { .. })
    }
}

pub struct Section {
    pub lines: Lines,
    /// The line to keep in view.
    pub anchor: Option<usize>,
}

/// Tables come first, since they hold the current computation, and empty collections last.
pub fn collect_contents(replay: &Replay) -> Vec<Contents<'_>> {
    let collections = replay.get_trace().collections.iter();
    let mut all: Vec<Contents> = collections
        .map(|collection| Contents { collection, items: collection.items_at(replay.step) })
        .collect();
    all.sort_by_key(|contents| (contents.items.is_empty(), !contents.is_table()));
    all
}

/// Whether every item can be shown in an area of `size`.
pub fn fits_in(theme: &Theme, all: &[Contents], size: Size) -> bool {
    all.iter().all(|contents| {
        contents.items.is_empty() || (contents.items.len() <= MAX_ITEMS && !contents.is_table())
    }) && format_sections(theme, all, None, size.width, usize::MAX)
        .iter()
        .map(|section| section.lines.len())
        .sum::<usize>()
        <= size.height.into()
}

/// The `selected` collection is shown in full, and the others share `height`. Empty ones share lines.
pub fn format_sections(
    theme: &Theme,
    all: &[Contents],
    selected: Option<usize>,
    width: u16,
    height: usize,
) -> Vec<Section> {
    let filled: &[Contents] = &all[..all.partition_point(|contents| !contents.items.is_empty())];
    let format_name = |index: usize, style: Style| -> Styled {
        let (pointer, style): (&str, Style) =
            if selected == Some(index) { (">", theme.cursor) } else { (" ", style) };
        Styled::new(pointer, theme.accent).append(all[index].collection.name, style)
    };
    let name_width: usize =
        filled.iter().map(|contents| contents.collection.name.len()).fold(0, usize::max) + 2;
    let empty_names = (filled.len()..all.len())
        .map(|index| format_name(index, theme.faint).append(" ∅", theme.faint));
    let empty_rows: Vec<Styled> = pack_rows(empty_names, width.into());
    let share: usize = (height.saturating_sub(empty_rows.len()) / filled.len().max(1)).max(1);
    let sections = filled.iter().enumerate().map(|(index, Contents { collection, items })| {
        let (max_items, max_lines): (usize, usize) = if selected == Some(index) {
            (MAX_SELECTED_ITEMS, usize::MAX)
        } else {
            (MAX_ITEMS, share)
        };
        let changed: Option<usize> = find_last_change(items);
        let end: usize = changed.map_or(items.len(), |changed| {
            (changed + max_items / 2).max(max_items).min(items.len())
        });
        let visible: &[Item] = &items[end.saturating_sub(max_items)..end];
        let name: Styled =
            format_name(index, if changed.is_some() { theme.key } else { theme.title });
        let mut section: Section = match collection.shape {
            Shape::Table { columns } => {
                format_table(theme, name, columns, visible, items.len(), width)
            }
            _ => {
                format_items(theme, name.pad_to(name_width), visible, items.len(), width, max_lines)
            }
        };
        if let Some(selected) = selected {
            section.anchor = (selected == index).then_some(section.anchor.unwrap_or(0));
        }
        section
    });
    let anchor: Option<usize> = empty_rows.iter().position(|row| row.as_str().contains('>'));
    sections
        .chain([Section { anchor, lines: empty_rows.iter().map(Styled::to_line).collect() }])
        .collect()
}

fn find_last_change(items: &[Item]) -> Option<usize> {
    items.iter().rposition(|(_, mark)| *mark != Mark::Kept)
}

fn format_hidden_count(theme: &Theme, count: usize) -> Option<Styled> {
    (count > 0).then(|| Styled::new(format!("({count} more)"), theme.faint))
}

/// Formats `items` side by side after `name`. Those of `total_count` that do not fit are counted.
fn format_items(
    theme: &Theme,
    name: Styled,
    items: &[Item],
    total_count: usize,
    width: u16,
    max_lines: usize,
) -> Section {
    let format_item = |(entry, mark): &Item| -> Styled {
        let (sign, style, _): (&str, Style, Style) = get_mark_style(theme, *mark);
        Styled::new(format!("{}{}", sign.trim(), elide_middle(&entry.text, MAX_ITEM_WIDTH)), style)
    };
    let indent: usize = name.width();
    let row_width: usize = usize::from(width).saturating_sub(indent);
    let changed: Option<usize> = find_last_change(items);
    let mut rows: Vec<Styled> = pack_rows(items.iter().map(format_item), row_width);
    if rows.len() > max_lines || items.len() < total_count {
        // Pack backwards from the change, or else from the newest item.
        let mut budget: usize = row_width.saturating_sub(COUNT_WIDTH).saturating_mul(max_lines);
        let mut visible: Vec<Styled> = Vec::new();
        for item in items[..changed.map_or(items.len(), |changed| changed + 1)]
            .iter()
            .rev()
            .map(format_item)
        {
            match budget.checked_sub(item.width() + 2) {
                None if !visible.is_empty() => break,
                remaining => budget = remaining.unwrap_or(0),
            }
            visible.push(item);
        }
        visible.extend(format_hidden_count(theme, total_count - visible.len()));
        rows = pack_rows(visible.into_iter().rev(), row_width);
    }
    let prefixes = std::iter::once(name).chain(std::iter::repeat(Styled::default().pad_to(indent)));
    let lines: Lines = prefixes
        .zip(&rows)
        .flat_map(|(prefix, row)| prefix.concat(row).wrap(width, indent + 1))
        .collect();
    Section { anchor: changed.map(|_| lines.len() - 1), lines }
}

/// The last column wraps under itself, since it usually holds the reason.
fn format_table(
    theme: &Theme,
    name: Styled,
    columns: &[&str],
    items: &[Item],
    total_count: usize,
    width: u16,
) -> Section {
    let rows: Vec<Vec<&str>> =
        items.iter().map(|(entry, _)| entry.text.split(CELL_SEPARATOR).collect()).collect();
    let get_column_width = |column: usize| -> usize {
        let cells = rows.iter().filter_map(|row| row.get(column)).chain([&columns[column]]);
        cells.map(|cell| cell.width()).fold(0, usize::max) + 2
    };
    let widths: Vec<usize> =
        (0..columns.len().saturating_sub(1)).map(get_column_width).chain([0]).collect();
    let format_row = |sign: &str, cells: &[&str], style: Style| -> Lines {
        (cells.iter().zip(&widths))
            .fold(Styled::new(format!(" {sign}"), style), |row, (cell, width)| {
                row.concat(&Styled::new(cell, style).pad_to(*width))
            })
            .wrap(width, 2 + widths.iter().sum::<usize>())
    };
    let hidden: Styled = format_hidden_count(theme, total_count - items.len()).unwrap_or_default();
    let mut section: Section = Section {
        lines: vec![name.append(" ", Style::new()).concat(&hidden).to_line()],
        anchor: None,
    };
    section.lines.extend(format_row(" ", columns, theme.faint));
    for (cells, (_, mark)) in rows.iter().zip(items) {
        let (sign, style, _): (&str, Style, Style) = get_mark_style(theme, *mark);
        section.lines.extend(format_row(sign, cells, style));
        if *mark != Mark::Kept {
            section.anchor = Some(section.lines.len() - 1);
        }
    }
    section
}
