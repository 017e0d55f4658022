//! Comparing with another LLVM, other flags, another file or the last save: first the differences,
//! and then their causes, which take longer.

mod render;
mod view;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};

use crate::cancel::Priority;
use crate::compile::{
    Compilation, Driver, Error, LoadedModule, Opened, Request, WhatIf, open_other_side,
};
use crate::config::{Action, Theme};
use crate::llvm::Pass;
use crate::query::compare::{Cause, find_causes};
use crate::session::{Task, TaskQueue};
use crate::ui::component::{Component, KeyHint, Overlay, OverlayAreas};
use crate::ui::model::{Command, Model, QueryTask, Target};
use crate::ui::text::draw::{draw_message, draw_rows, draw_window, split_left, split_top};
use crate::ui::text::{Lines, get_row_delta, shift_columns};
use render::{draw_side, format_summary};
use view::{ComparisonView, SideBySide};

pub const ID: Action = Action::Compare;
/// How many lines are shown above a difference.
const CONTEXT_LINES: usize = 3;

pub struct CompareOverlay {
    view_task: QueryTask<ComparisonView>,
    causes_task: QueryTask<Vec<Cause>>,
    state: State,
}

#[derive(Default)]
struct State {
    /// The other side as the user typed it. `None` is the file before the last save.
    other: Option<String>,
    view: Option<Result<Arc<ComparisonView>, Error>>,
    causes: Option<Result<Arc<Vec<Cause>>, Error>>,
    shows_assembly: bool,
    top: usize,
    hidden_columns: usize,
    /// These are as in the last frame.
    summary: Lines,
    summary_and_diff: [Rect; 2],
    page_height: u16,
}

impl State {
    fn get_view(&self) -> Option<&ComparisonView> {
        self.view.as_ref()?.as_deref().ok()
    }

    fn get_diff(&self) -> Option<&SideBySide> {
        self.get_view().map(|view| if self.shows_assembly { &view.assembly } else { &view.code })
    }

    fn go_to_difference(&mut self, from: usize) {
        let line: Option<usize> = self
            .get_diff()
            .and_then(|diff| diff.find_difference(from).or_else(|| diff.find_difference(0)));
        self.top = line.unwrap_or(0).saturating_sub(CONTEXT_LINES);
    }

    fn scroll_by(&mut self, delta: isize) {
        let max_top: usize = self
            .get_diff()
            .map_or(0, |diff| diff.pairs.len() + 1)
            .saturating_sub(self.summary_and_diff[1].height.into());
        self.top = self.top.min(max_top).saturating_add_signed(delta).min(max_top);
    }

    /// Returns the pass of the main cause, or else the first pass that differs.
    fn find_main_pass(&self, module: &LoadedModule) -> Option<Result<Pass, Error>> {
        let causes = self
            .causes
            .iter()
            .flatten()
            .flat_map(|causes| causes.iter())
            .filter(|cause| cause.is_certain);
        let cause: Option<&String> =
            causes.flat_map(|cause| &cause.passes).find(|pass| module.find_pass(pass).is_ok());
        let first: Option<&Pass> = self.get_view()?.comparison.first_difference.as_ref();
        Some(module.find_pass(cause.or(first.map(|pass| &pass.id))?).cloned())
    }
}

impl CompareOverlay {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            view_task: Task::new(tasks, "comparing"),
            causes_task: Task::new(tasks, "causes"),
            state: State::default(),
        }
    }

    fn request_view(&mut self, target: &Target, model: &Model) -> bool {
        let (request, driver): (Request, Driver) =
            (model.session.request.clone(), model.session.driver.clone());
        let (other, previous): (Option<String>, Option<Arc<LoadedModule>>) =
            (self.state.other.clone(), model.previous_module.clone());
        target.request(&mut self.view_task, (), Priority::Interactive, move |left, function| {
            let Some(other) = other else {
                // Against the last save, only the edit may differ.
                let module: Arc<LoadedModule> =
                    previous.unwrap_or_else(|| Arc::clone(&left.module));
                return ComparisonView::compute(
                    left,
                    function,
                    Opened { module, note: None },
                    left.what_if(),
                );
            };
            let opened: Opened = open_other_side(
                &driver,
                &request.parse_other_side(&other)?,
                &left.module,
                &left.cancel,
            )?;
            ComparisonView::compute(left, function, opened, &WhatIf::default())
        })
    }
}

impl Component for CompareOverlay {
    fn update(&mut self, model: &mut Model) {
        let Some(target) = model.target.as_ref().filter(|_| model.overlay == Some(ID)) else {
            self.view_task.reset();
            self.causes_task.reset();
            return self.state.view = None;
        };
        if self.request_view(target, model) {
            self.state.causes = None;
        }
        if let Some(result) = self.view_task.poll() {
            if let Ok(view) = result.clone() {
                self.state.shows_assembly |= view.code.rows.is_empty();
                self.causes_task.reset();
                target.request(
                    &mut self.causes_task,
                    (),
                    Priority::Normal,
                    move |compilation, _| {
                        let mut sides: [Compilation; 2] = view.sides.clone();
                        for side in &mut sides {
                            side.cancel = compilation.cancel.clone();
                        }
                        find_causes(&view.comparison, sides.each_ref())
                    },
                );
            }
            self.state.view = Some(result);
            self.state.go_to_difference(0);
        }
        self.state.causes = self.causes_task.poll().or(self.state.causes.take());
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        let other: Option<String> = match command {
            Command::Compare(other) => Some(other.clone()),
            Command::Perform(Action::CompareWithLastSave) if model.previous_module.is_some() => {
                None
            }
            Command::Perform(Action::CompareWithLastSave) => {
                let key: String = model.get_key(Action::Reload);
                return model.show_notice(format!(
                    "the file has not changed since it was opened; save it, or press {key}"
                ));
            }
            _ => return,
        };
        (self.state, model.overlay) = (State { other, ..State::default() }, Some(ID));
    }
}

impl Overlay for CompareOverlay {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        let state: &mut State = &mut self.state;
        match action {
            Action::Open => {
                model.overlay = None;
                match model.session.module.as_ref().and_then(|module| state.find_main_pass(module))
                {
                    Some(Ok(pass)) => model.select_pass(pass, None),
                    Some(Err(error)) => model.show_notice(error.to_string()),
                    None => {}
                }
            }
            Action::NextPane | Action::PreviousPane => {
                state.shows_assembly ^= true;
                state.go_to_difference(0);
            }
            Action::NextEdit => state.go_to_difference(state.top + CONTEXT_LINES + 1),
            _ if let Some(delta) = get_row_delta(action, state.page_height) => {
                state.scroll_by(delta);
            }
            _ => return shift_columns(&mut state.hidden_columns, action),
        }
        true
    }

    fn prepare(&mut self, areas: OverlayAreas, model: &Model) {
        let (state, inner): (&mut State, Rect) =
            (&mut self.state, areas.page.inner(Margin::new(1, 1)));
        state.summary = state.get_view().map_or_default(|view| {
            format_summary(&model.settings.theme, view, state.causes.as_ref(), inner.width)
        });
        state.summary_and_diff =
            split_top(inner, state.summary.len().min(usize::from(inner.height) * 2 / 3) as u16);
        state.page_height = areas.body.height / 2;
    }

    fn render(&self, areas: OverlayAreas, buffer: &mut Buffer, model: &Model) -> Option<Position> {
        let (state, theme): (&State, &Theme) = (&self.state, &model.settings.theme);
        let other: &str = state.other.as_deref().unwrap_or("the file before the last save");
        let inner: Rect = draw_window(theme, &format!("Compare with {other}"), areas.page, buffer);
        match (&state.view, state.get_diff()) {
            (Some(Ok(view)), Some(diff)) => {
                let [above, below]: [Rect; 2] = state.summary_and_diff;
                draw_rows([state.summary.clone()], above, buffer);
                let pass: Option<&Pass> =
                    view.comparison.first_difference.as_ref().filter(|_| !state.shows_assembly);
                let content: String =
                    pass.map_or_else(|| "assembly".to_owned(), |pass| format!("after {}", pass.id));
                for (side, area) in split_left(below, below.width / 2).into_iter().enumerate() {
                    let label: &str = if state.other.is_some() {
                        &view.labels[side]
                    } else {
                        ["now", "before"][side]
                    };
                    let rows = diff.pairs.iter().skip(state.top).map(|pair| pair[side]);
                    let lines = rows.map(|row| {
                        row.map_or_default(|row| {
                            render::format_row(&diff.rows, row, state.hidden_columns, model)
                        })
                    });
                    draw_side(
                        theme,
                        &format!(" {label}: {content} "),
                        lines,
                        side > 0,
                        area,
                        buffer,
                    );
                }
            }
            (Some(Err(error)), _) => draw_message(&error.to_string(), theme.error, inner, buffer),
            _ => draw_message("Running both…", theme.faint, inner, buffer),
        }
        None
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        const HINTS: [KeyHint; 4] = [
            (Action::NextPane, "pass/assembly"),
            (Action::NextEdit, "next difference"),
            (Action::Open, "go to the pass"),
            (Action::Down, "scrolls"),
        ];
        self.state.get_view().map_or_default(|_| HINTS.into())
    }
}
