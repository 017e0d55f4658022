//! The state pane: the pass's worklists, sets, maps and tables at the current step.

mod sections;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

use crate::config::Action;
use crate::trace::{Collection, Shape};
use crate::ui::component::{Component, LayoutHints, Pane};
use crate::ui::model::{CursorInfo, Model, Replay};
use crate::ui::text::draw::draw_lines;
use crate::ui::text::{Lines, Styled, elide_middle, get_row_delta};
use sections::{Contents, collect_contents, fits_in, format_sections};

/// Enough for the name of an empty collection.
const EMPTY_WIDTH: usize = 19;
const MAX_MESSAGE_CHARACTERS: usize = 8000;

#[derive(Default)]
pub struct StatePane {
    /// The name of the collection that the user moved to.
    selected: Option<&'static str>,
    /// The top line that the user scrolled to, and the step's revision at that time. At any other
    /// step, the selected collection or the step's changes are kept in view.
    scrolled_to: Option<(usize, u64)>,
    /// These three are as in the last frame.
    lines: Lines,
    top: usize,
    height: u16,
}

impl StatePane {
    fn find_selected(&self, all: &[Contents]) -> usize {
        all.iter().position(|contents| Some(contents.collection.name) == self.selected).unwrap_or(0)
    }

    fn get_max_top(&self) -> usize {
        self.lines.len().saturating_sub(self.height.into())
    }
}

fn get_collections(model: &Model) -> &[Collection] {
    model.replay.get().map_or(&[], |replay| &replay.get_trace().collections)
}

fn has_items(replay: &Replay) -> bool {
    replay
        .get_trace()
        .collections
        .iter()
        .any(|collection| !collection.items_at(replay.step).is_empty())
}

fn explain_missing_state(model: &Model) -> String {
    match (model.passes.get_messages(), &model.passes.selected) {
        ([], Some(pass)) if model.has_stepper(pass) => "This run kept no state.".to_owned(),
        ([], _) => "This pass has no stepper, so its state is unknown.".to_owned(),
        (messages, _) => {
            format!("LLVM printed:\n{}", elide_middle(&messages.join("\n"), MAX_MESSAGE_CHARACTERS))
        }
    }
}

impl Component for StatePane {}

impl Pane for StatePane {
    /// A move of one row selects another collection; a longer one scrolls.
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        let Some(delta) = get_row_delta(action, self.height) else { return false };
        let all: Vec<Contents> = model.replay.get().map_or_default(collect_contents);
        if delta.unsigned_abs() > 1 || all.is_empty() {
            self.scroll_by(delta, model);
        } else if let Some(next) = all.get(self.find_selected(&all).saturating_add_signed(delta)) {
            (self.selected, self.scrolled_to) = (Some(next.collection.name), None);
        }
        true
    }

    fn scroll_by(&mut self, delta: isize, model: &mut Model) {
        self.top = self.top.saturating_add_signed(delta).min(self.get_max_top());
        self.scrolled_to = Some((self.top, model.revisions.step));
    }

    fn get_layout_hints(&self, model: &Model) -> LayoutHints {
        LayoutHints {
            tab_rank: if model.replay.get().is_some_and(has_items) { 2 } else { 0 },
            is_tall: get_collections(model)
                .iter()
                .any(|collection| matches!(collection.shape, Shape::Table { .. })),
            ..LayoutHints::default()
        }
    }

    /// Returns one of a few widths, so that the neighbour seldom moves.
    fn get_preferred_width(&self, offered: Size, model: &Model) -> usize {
        let inner: Size =
            Size::new(offered.width.saturating_sub(1), offered.height.saturating_sub(1));
        match model.replay.get() {
            _ if model.focus == Action::ShowState => usize::MAX,
            None => 0,
            Some(_) if get_collections(model).is_empty() => {
                if model.passes.get_messages().is_empty() { 0 } else { usize::MAX }
            }
            Some(replay) if !has_items(replay) => EMPTY_WIDTH,
            Some(replay) if fits_in(&model.settings.theme, &collect_contents(replay), inner) => {
                offered.width.into()
            }
            Some(_) => usize::MAX,
        }
    }

    fn prepare(&mut self, area: Rect, model: &mut Model) {
        (self.lines, self.top, self.height) = (Vec::new(), 0, area.height);
        let Some(replay) = model.replay.get().filter(|_| !area.is_empty()) else { return };
        let all: Vec<Contents> = collect_contents(replay);
        if all.is_empty() {
            self.lines = Styled::new(explain_missing_state(model), model.settings.theme.faint)
                .wrap_with_margin(area.width, 1);
        }
        let selected: Option<usize> =
            (model.focus == Action::ShowState).then(|| self.find_selected(&all));
        let mut anchors: Vec<usize> = Vec::new();
        for section in
            format_sections(&model.settings.theme, &all, selected, area.width, area.height.into())
        {
            anchors.extend(section.anchor.map(|line| self.lines.len() + line));
            self.lines.extend(section.lines);
        }
        let top: usize = match (self.scrolled_to, anchors.last()) {
            (Some((top, revision)), _) if revision == model.revisions.step => top,
            (_, Some(last)) => (last + 1).saturating_sub(area.height.into()).min(anchors[0]),
            (_, None) => 0,
        };
        self.top = top.min(self.get_max_top());
    }

    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
        let Some(replay) = model.replay.get().filter(|_| !area.is_empty()) else {
            return String::new();
        };
        draw_lines(self.lines[self.top..].iter().cloned(), area, buffer);
        let figures: Vec<String> = replay
            .get_current_step()
            .figures
            .iter()
            .map(|(name, value)| format!("{name} {value}"))
            .collect();
        let hidden = [('↑', self.top), ('↓', self.get_max_top() - self.top)]
            .into_iter()
            .filter(|(_, count)| *count > 0);
        let parts: Vec<String> = ((!figures.is_empty()).then(|| figures.join(" : ")).into_iter())
            .chain(hidden.map(|(arrow, count)| format!("{arrow}{count}")))
            .collect();
        parts.join(" ")
    }

    fn describe_cursor(&self, model: &Model) -> CursorInfo {
        let all: Vec<Contents> = model.replay.get().map_or_default(collect_contents);
        CursorInfo {
            terms: Some(
                all.get(self.find_selected(&all))
                    .map(|contents| contents.collection.name)
                    .into_iter()
                    .collect(),
            ),
            ..CursorInfo::new(
                model.replay.get().map(|replay| Arc::from(&*replay.get_current_step().text)),
                &[],
            )
        }
    }
}
