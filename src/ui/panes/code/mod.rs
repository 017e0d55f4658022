//! The code pane: the function at one step, or one pass's whole diff.

mod annotations;
mod divergence;
mod rows;

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexSet;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use crate::code::line::{name_spans, names};
use crate::code::{Language, Line};
use crate::config::Action;
use crate::query::report::JumpTarget;
use crate::session::TaskQueue;
use crate::timeline::ChangeCounts;
use crate::trace::{Mark, counted};
use crate::ui::component::{Component, LayoutHints, Pane, Searchable};
use crate::ui::model::{Command, CursorInfo, Listing, ListingKind, Model, Rows};
use crate::ui::text::draw::draw_message;
use crate::ui::text::shift_columns;
use crate::ui::widgets::{draw_listing, get_listing_hints, get_listing_width};
use annotations::Annotations;
use divergence::DivergentValues;
use rows::RowSource;

pub struct CodePane {
    rows: RowSource,
    annotations: Annotations,
}

impl CodePane {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self { rows: RowSource::new(tasks), annotations: Annotations::new(tasks) }
    }

    fn format_title(&self, shows_divergence: bool, model: &Model) -> String {
        let code: &Listing = &model.listings.code;
        // The pass list counts no blank lines, and the two must agree.
        let counts: ChangeCounts = match model.passes.get_selected_entry() {
            Some(entry) if model.shows_diff && !self.rows.is_preview => entry.get_change_counts(),
            _ => code.rows.count_changes(),
        };
        let edits: String =
            if counts == ChangeCounts::default() { String::new() } else { format!(" {counts}") };
        let language: &str =
            if code.rows.get_language() == Some(Language::Mir) { "MIR" } else { "IR" };
        let view: &str = match model.replay.get() {
            _ if self.rows.is_preview => " as written",
            _ if model.shows_diff => ", whole diff",
            Some(replay) if replay.isel_trace.is_some() => " and its MIR",
            _ => "",
        };
        let details: &str = if code.shows_details { "" } else { " (brief)" };
        let divergence: &str = if shows_divergence { " ~ divergent" } else { "" };
        let note: String = match (&model.selected_value, code.get_visible_pressure()) {
            (Some(value), _) => {
                let mentions = code
                    .rows
                    .find_mentions(value)
                    .filter(|&row| code.rows[row].mark != Mark::Removed);
                format!("  {value} is on {}", counted(mentions.count(), "line"))
            }
            (None, Some((column, kind))) => {
                let bound: &str = if column.is_upper_bound { "≤" } else { "" };
                format!("  {bound}{} {}s after it", column.peaks[kind], kind.name())
            }
            (None, None) => String::new(),
        };
        format!("{language}{view}{edits}{details}{divergence}{note}")
    }
}

/// Selects the next value on the current line, or the previous one if `is_reversed`.
fn select_next_value(is_reversed: bool, model: &mut Model) {
    let code: &Listing = &model.listings.code;
    let line: Cow<str> =
        code.get_current_row().map_or_default(|_| code.format_row(code.scroll.cursor));
    let mut values: IndexSet<&str> = names(&line).collect();
    if is_reversed {
        values.reverse();
    }
    let current: Option<usize> =
        model.selected_value.as_deref().and_then(|value| values.get_index_of(value));
    model.selected_value =
        values.get_index(current.map_or(0, |index| index + 1)).map(|name| (*name).to_owned());
}

/// Goes to the selected value's definition. If the cursor is already there, explains the value.
fn open_value(model: &mut Model) {
    let rows: &Rows = &model.listings.code.rows;
    let definition: Option<usize> =
        model.selected_value.as_ref().zip(rows.get_language()).and_then(|(value, language)| {
            rows.iter().position(|row| {
                row.mark != Mark::Removed && Line::new(language, &row.text).defines(value)
            })
        });
    if let Some(row) = definition.filter(|row| *row != model.listings.code.scroll.cursor) {
        model.move_cursor(ListingKind::Code, row);
    } else if let Some(value) = model.get_value_at_cursor() {
        model.explain_visible_value(&value);
    }
}

impl Component for CodePane {
    fn update(&mut self, model: &mut Model) {
        self.rows.update(model);
        self.annotations.update(self.rows.is_diff_pending(), model);
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        match command {
            Command::Perform(Action::Details) => model.listings.code.shows_details ^= true,
            Command::Perform(Action::Divergence) => self.annotations.toggle_divergence(model),
            Command::Perform(Action::WholeDiff) if model.shows_diff => {
                model.perform(Action::StepInto);
            }
            Command::Perform(Action::WholeDiff)
                if let Some(pass) = model.passes.selected.clone() =>
            {
                model.select_pass(pass, None);
            }
            // These two are the fallback for panes that do not open or scroll anything themselves.
            Command::Perform(Action::Open) => model.focus_pane(Action::ShowCode),
            Command::Perform(action) => {
                _ = shift_columns(&mut model.listings.code.scroll.left, *action);
            }
            Command::GoTo(JumpTarget::Code(pass, instruction)) => {
                if model
                    .session
                    .module
                    .as_ref()
                    .is_some_and(|module| module.get_passes().contains(pass))
                {
                    self.rows.requested_instruction = *instruction;
                    model.select_pass(pass.clone(), None);
                } else {
                    model.show_notice(format!(
                        "that is in {}, which only pipeline mode shows",
                        pass.id
                    ));
                }
            }
            _ => {}
        }
    }
}

impl Pane for CodePane {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        match action {
            Action::Left | Action::Right => select_next_value(action == Action::Left, model),
            Action::Open => open_value(model),
            _ if let Some(row) = model.listings.code.find_destination(action) => {
                model.move_cursor(ListingKind::Code, row);
            }
            _ => return false,
        }
        true
    }

    fn handle_click(&mut self, position: Position, model: &mut Model) {
        let Some((row, offset)) = model.listings.code.hit_test(position) else { return };
        model.move_cursor(ListingKind::Code, row);
        let line: Cow<str> = model.listings.code.format_row(row);
        model.selected_value = offset
            .and_then(|offset| name_spans(&line).find(|span| span.contains(&offset)))
            .map(|span| line[span].to_owned());
    }

    fn scroll_by(&mut self, delta: isize, model: &mut Model) {
        model.listings.code.scroll_by(delta);
    }

    fn get_layout_hints(&self, model: &Model) -> LayoutHints {
        get_listing_hints(&model.listings.code)
    }

    fn get_preferred_width(&self, _offered: Size, model: &Model) -> usize {
        get_listing_width(&model.listings.code)
    }

    fn prepare(&mut self, area: Rect, model: &mut Model) {
        model.listings.code.fit_to(area);
    }

    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
        let (code, rows): (&Listing, &Arc<Rows>) =
            (&model.listings.code, &model.listings.code.rows);
        if rows.is_empty() {
            let message: &str = if model.is_busy() {
                "Waiting for LLVM…"
            } else {
                "LLVM did not get as far as this pass."
            };
            draw_message(message, model.settings.theme.faint, area, buffer);
            return String::new();
        }
        let divergent: Option<DivergentValues> =
            DivergentValues::new(model, self.annotations.divergence.as_deref());
        draw_listing(
            code,
            model.is_focused(ListingKind::Code) && code.is_moved,
            buffer,
            model,
            |index, sign, text| {
                if let Some(divergent) = &divergent {
                    divergent.decorate_row(
                        &rows[index],
                        sign,
                        text,
                        model.settings.theme.divergent,
                    );
                }
            },
        );
        self.format_title(divergent.is_some(), model)
    }

    fn describe_cursor(&self, model: &Model) -> CursorInfo {
        CursorInfo::new(model.listings.code.get_current_text(), &[])
    }

    fn as_searchable(&mut self) -> Option<&mut dyn Searchable> {
        Some(self)
    }
}

impl Searchable for CodePane {
    fn find_matches(&mut self, model: &Model) -> Vec<usize> {
        match (&model.search, &model.selected_value) {
            (None, Some(value)) => model.listings.code.rows.find_mentions(value).collect(),
            (search, _) => model.listings.code.find_matches(search.as_ref()),
        }
    }

    fn get_cursor_row(&self, model: &Model) -> usize {
        model.listings.code.scroll.cursor
    }

    fn go_to_match(&mut self, row: usize, model: &mut Model) {
        model.move_cursor(ListingKind::Code, row);
        let code: &mut Listing = &mut model.listings.code;
        code.shows_details |=
            model.search.as_ref().is_some_and(|search| !search.is_match(&code.format_row(row)));
    }
}
