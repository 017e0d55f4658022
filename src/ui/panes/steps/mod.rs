//! The steps pane: the selected pass's steps or refusals. It publishes the trace, and handles the
//! stepping keys.

mod list;
mod stepping;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::config::Action;
use crate::query::report::JumpTarget;
use crate::session::TaskQueue;
use crate::ui::component::{Component, LayoutHints, Pane, Searchable};
use crate::ui::model::{Command, CursorInfo, Model, Replay, StepIndex};
use crate::ui::navigation::Breakpoint;
use crate::ui::text::draw::draw_rows;
use crate::ui::text::{Scroll, shift_columns};
use list::StepList;
use stepping::Stepping;

pub struct StepsPane {
    stepping: Stepping,
    scroll: Scroll,
    /// The revisions of the trace and of the step that `scroll` last followed.
    followed: [u64; 2],
    /// The trace's revision and the pattern of the last search, and the steps that it matched.
    cached_matches: ((u64, String), Vec<usize>),
}

impl StepsPane {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            stepping: Stepping::new(tasks),
            scroll: Scroll::default(),
            followed: [0; 2],
            cached_matches: Default::default(),
        }
    }

    fn get_list<'a>(&self, model: &'a Model) -> Option<StepList<'a>> {
        Some(StepList::new(model.replay.get()?, self.stepping.only_refusals, self.scroll.left))
    }

    fn move_to_row(&mut self, row: usize, model: &mut Model) {
        if let Some(step) = self.get_list(model).map(|list| list.get_step(row)) {
            model.go_to_step(step);
            self.followed = [model.replay.revision, model.revisions.step];
            self.scroll.move_to(row);
        }
    }

    fn toggle_refusals(&mut self, model: &mut Model) {
        self.stepping.only_refusals ^= true;
        model.focus_pane(Action::ShowSteps);
        if let Some(step) = self
            .get_list(model)
            .map(|list| list.get_step(list.get_current_row().min(list.len() - 1)))
        {
            model.go_to_step(step);
        }
    }
}

impl Component for StepsPane {
    fn update(&mut self, model: &mut Model) {
        self.stepping.update(model);
        if std::mem::replace(&mut self.followed, [model.replay.revision, model.revisions.step])
            != self.followed
        {
            self.scroll.jump_to(self.get_list(model).map_or(0, |list| list.get_current_row()));
        }
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        match command {
            Command::Perform(action @ Action::OnlyRefusals)
                if !self.stepping.defer(*action, model) =>
            {
                self.toggle_refusals(model);
            }
            Command::Perform(action) => self.stepping.perform(*action, model),
            Command::GoTo(JumpTarget::Step(pass, step)) => {
                model.select_pass(pass.clone(), Some(StepIndex::InTrace(*step)));
            }
            Command::Stop => self.stepping.stop(model),
            _ => {}
        }
    }
}

impl Pane for StepsPane {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        let row_count: usize = self.get_list(model).map_or(0, |list| list.len());
        match action {
            Action::ToggleBreakpoint
                if let Some(decision) = model
                    .replay
                    .get()
                    .and_then(|replay| replay.get_current_step().decision.as_ref()) =>
            {
                model.toggle_breakpoint(Breakpoint::Named(
                    decision.refusal().unwrap_or(decision.question.name).to_owned(),
                ));
            }
            _ if let Some(row) = self.scroll.find_destination(action, row_count) => {
                self.move_to_row(row, model);
            }
            _ => return shift_columns(&mut self.scroll.left, action),
        }
        true
    }

    fn handle_click(&mut self, position: Position, model: &mut Model) {
        let Some(list) = self.get_list(model) else { return };
        if let Some((row, _)) = self.scroll.find_row_at(position, list.len(), |row| {
            list.get_row_height(row, self.scroll.area.width)
        }) {
            self.move_to_row(row, model);
        }
    }

    fn scroll_by(&mut self, delta: isize, _model: &mut Model) {
        self.scroll.scroll_by(delta);
    }

    fn get_layout_hints(&self, model: &Model) -> LayoutHints {
        LayoutHints { tab_rank: model.replay.get().map_or(0, |_| 1), ..LayoutHints::default() }
    }

    fn prepare(&mut self, area: Rect, model: &mut Model) {
        if let Some(list) = self.get_list(model) {
            self.scroll =
                self.scroll.fit_to(area, list.len(), |row| list.get_row_height(row, area.width));
        }
    }

    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
        let Some((list, replay)) = self.get_list(model).zip(model.replay.get()) else {
            return String::new();
        };
        draw_rows(
            (self.scroll.top..list.len()).map(|row| list.format_row(row, area.width, model)),
            area,
            buffer,
        );
        match (self.stepping.only_refusals, replay.traced.diverging.len()) {
            (true, _) if replay.refusals.is_empty() => "all: it refused nothing".to_owned(),
            (true, _) => format!("only refusals: {}", list.len()),
            _ if !model.has_stepper(&replay.traced.pass) => "observed edits".to_owned(),
            (_, 0) => String::new(),
            (_, count) => format!("≠ differs by the what-if: {count}"),
        }
    }

    fn describe_cursor(&self, model: &Model) -> CursorInfo {
        CursorInfo::new(
            model.replay.get().map(|replay| Arc::from(&*replay.get_current_step().text)),
            &[],
        )
    }

    fn as_searchable(&mut self) -> Option<&mut dyn Searchable> {
        Some(self)
    }
}

/// Rows are steps here, whether or not only refusals are listed.
impl Searchable for StepsPane {
    fn find_matches(&mut self, model: &Model) -> Vec<usize> {
        let Some((replay, search)): Option<(&Replay, _)> =
            model.replay.get().zip(model.search.as_ref())
        else {
            return Vec::new();
        };
        let key: (u64, String) = (model.replay.revision, search.as_str().to_owned());
        if self.cached_matches.0 != key {
            let steps = replay.get_trace().steps.iter().enumerate();
            self.cached_matches = (
                key,
                steps
                    .filter(|(_, step)| search.is_match(&step.text))
                    .map(|(index, _)| index)
                    .collect(),
            );
        }
        self.cached_matches.1.clone()
    }

    fn get_cursor_row(&self, model: &Model) -> usize {
        model.replay.get().map_or(0, |replay| replay.step)
    }

    fn go_to_match(&mut self, row: usize, model: &mut Model) {
        self.stepping.only_refusals = false;
        self.move_to_row(row, model);
    }
}
