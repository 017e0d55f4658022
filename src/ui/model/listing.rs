//! Rows of code, assembly or source text, with a cursor and highlights.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use ratatui::layout::{Position, Rect};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pressure::PressureColumn;
use super::rows::{Row, Rows};
use crate::analysis::Kind;
use crate::config::Action;
use crate::trace::Mark;
use crate::ui::navigation::find_nearest_line;
use crate::ui::text::{Scroll, find_line_breaks};

pub const HANGING_INDENT: usize = 6;
/// The columns for a row's pointer and sign.
const MARKER_WIDTH: u16 = 2;
const MAX_WRAPPED_LINES: usize = 3;

#[derive(Default)]
pub struct Listing {
    pub rows: Arc<Rows>,
    /// Whether alignment, metadata, memory operands and the like are shown.
    pub shows_details: bool,
    pub scroll: Scroll,
    /// The ids of the rows that the step is about.
    pub subjects: FxHashSet<u32>,
    /// The ids of the rows that correspond to another listing's cursor.
    pub linked: FxHashSet<u32>,
    /// The row of the step's main subject.
    pub subject_row: Option<usize>,
    /// Whether the user has moved or scrolled since a step last set the cursor.
    pub is_moved: bool,
    pub pressure: Option<Arc<PressureColumn>>,
    /// The register kind that `pressure` shows. `None` hides the column.
    pub pressure_kind: Option<Kind>,
    /// The loop brackets beside each row.
    pub brackets: Vec<String>,
    pub shows_line_numbers: bool,
    /// Text appended to rows, by row id.
    pub comments: FxHashMap<u32, String>,
}

impl Listing {
    pub fn get_current_row(&self) -> Option<&Row> {
        self.rows.get(self.scroll.cursor)
    }

    pub fn get_current_text(&self) -> Option<Arc<str>> {
        self.get_current_row().map(|row| Arc::clone(&row.text))
    }

    pub fn get_visible_pressure(&self) -> Option<(&PressureColumn, Kind)> {
        self.pressure.as_deref().zip(self.pressure_kind)
    }

    pub fn get_line_number_width(&self) -> usize {
        if self.shows_line_numbers { self.rows.len().max(1).ilog10() as usize + 2 } else { 0 }
    }

    /// Returns the number of columns before a row's text.
    pub fn get_gutter_width(&self) -> u16 {
        let brackets: usize = self.brackets.first().map_or(0, |first| first.chars().count());
        let pressure: u16 =
            self.get_visible_pressure().map_or(0, |(column, kind)| column.get_width(kind));
        MARKER_WIDTH + pressure + (brackets + self.get_line_number_width()) as u16
    }

    /// Returns the row of the step's subject until the user moves, and then the cursor's.
    pub fn get_active_row(&self) -> usize {
        self.subject_row.filter(|_| !self.is_moved).unwrap_or(self.scroll.cursor)
    }

    pub fn format_row(&self, index: usize) -> Cow<'_, str> {
        self.rows.format_row(index, self.shows_details)
    }

    pub fn get_comment(&self, index: usize) -> &str {
        self.rows[index].id.and_then(|id| self.comments.get(&id)).map_or("", String::as_str)
    }

    /// Returns the line count of row `index`. The cursor's row is wrapped in full; the subject, edits
    /// and loop headers up to a limit; the others are cut.
    pub fn get_row_height(&self, index: usize, width: u16) -> usize {
        let row: &Row = &self.rows[index];
        let has_pointer: bool =
            self.is_moved || self.subject_row.is_some() || !self.linked.is_empty();
        let is_loop_header: bool = row.id.is_none()
            && self.brackets.get(index).is_some_and(|bracket| bracket.contains('╭'));
        let max_height: usize = match row.mark {
            _ if self.scroll.left > 0 => return 1,
            _ if index == self.scroll.cursor && has_pointer => usize::MAX,
            _ if is_loop_header || (index == self.get_active_row() && has_pointer) => {
                MAX_WRAPPED_LINES
            }
            Mark::Added | Mark::Removed if row.moved.is_none() => MAX_WRAPPED_LINES,
            _ => return 1,
        };
        let text: String = format!("{}{}", self.format_row(index), self.get_comment(index));
        self.find_line_breaks(&text, width).len().clamp(1, max_height)
    }

    fn find_line_breaks(&self, text: &str, width: u16) -> Vec<Range<usize>> {
        find_line_breaks(text, width.saturating_sub(self.get_gutter_width()), HANGING_INDENT)
    }

    /// Returns the row drawn at `position`, and the byte offset in its text if there is one.
    pub fn hit_test(&self, position: Position) -> Option<(usize, Option<usize>)> {
        let area: Rect = self.scroll.area;
        let (row, line): (usize, usize) =
            self.scroll.find_row_at(position, self.rows.len(), |row| {
                self.get_row_height(row, area.width)
            })?;
        let text: Cow<str> = self.format_row(row);
        let indent: usize =
            usize::from(self.get_gutter_width()) + if line == 0 { 0 } else { HANGING_INDENT };
        let offset: Option<usize> =
            self.find_line_breaks(&text, area.width).get(line).and_then(|range| {
                let column: usize = usize::from(position.x - area.x).checked_sub(indent)?;
                let mut characters = text[range.start..].char_indices();
                Some(range.start + characters.nth(column + self.scroll.left.saturating_sub(1))?.0)
            });
        Some((row, offset))
    }

    pub fn find_matches(&self, search: Option<&Regex>) -> Vec<usize> {
        (0..self.rows.len())
            .filter(|&row| search.is_some_and(|search| search.is_match(&self.rows[row].text)))
            .collect()
    }

    /// Returns the row that `action` leads to, if it is a vertical move.
    pub fn find_destination(&self, action: Action) -> Option<usize> {
        self.scroll.find_destination(action, self.rows.len())
    }

    pub fn find_first_linked(&self) -> Option<usize> {
        self.linked.iter().flat_map(|id| self.rows.find_by_id(*id)).min()
    }

    /// Returns the row of MIR line `line`, or of the next instruction if that emits no assembly.
    pub fn find_machine_line(&self, line: usize) -> Option<usize> {
        let pressure: &PressureColumn = self.pressure.as_ref()?;
        self.rows.iter().position(|row| pressure.get_machine_line(row) >= Some(line))
    }

    pub fn clear(&mut self) {
        let Self { shows_details, pressure_kind, .. }: Self = *self;
        *self = Self { shows_details, pressure_kind, ..Self::default() };
    }

    pub fn fit_to(&mut self, area: Rect) {
        self.scroll =
            self.scroll.fit_to(area, self.rows.len(), |row| self.get_row_height(row, area.width));
    }

    pub fn move_to(&mut self, row: usize) {
        self.scroll.move_to(row.min(self.rows.len().saturating_sub(1)));
        self.is_moved = true;
    }

    pub fn scroll_by(&mut self, delta: isize) {
        self.scroll.scroll_by(delta);
        self.is_moved = true;
    }

    pub fn jump_to(&mut self, row: usize) {
        self.scroll.jump_to(row);
        self.is_moved = false;
    }

    /// Keeps the cursor on the same line of code if the user has moved it.
    pub fn replace_rows(&mut self, rows: Arc<Rows>) {
        if self.is_moved {
            let [old, new]: [Vec<&str>; 2] =
                [&self.rows, &rows].map(|rows| rows.iter().map(|row| &*row.text).collect());
            self.scroll.renumber_cursor(find_nearest_line(&old, self.scroll.cursor, &new));
        }
        self.rows = rows;
    }
}
