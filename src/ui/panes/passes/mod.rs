//! The passes pane: the timeline as a list and as plots. It publishes the timeline and its peaks.

mod list;
mod plot;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::cancel::Priority;
use crate::compile::Error;
use crate::config::Action;
use crate::llvm::Pass;
use crate::query::registers::{Peak, compute_peaks};
use crate::session::{Task, TaskQueue};
use crate::timeline::Timeline;
use crate::ui::component::{Component, LayoutHints, Pane};
use crate::ui::model::{Command, CursorInfo, Model, QueryTask, Target};
use crate::ui::text::draw::{draw_lines, draw_message, split_bottom, split_left};
use crate::ui::text::{Scroll, get_row_delta};
use list::{PassRow, format_row, list_rows};

pub struct PassesPane {
    timeline: QueryTask<Timeline>,
    peaks: QueryTask<Vec<Option<Peak>>>,
    shows_all: bool,
    scroll: Scroll,
    /// The revision of the selection that `scroll` last followed.
    followed_revision: u64,
}

impl PassesPane {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            timeline: Task::new(tasks, "passes"),
            peaks: Task::new(tasks, "pressure"),
            shows_all: false,
            scroll: Scroll::default(),
            followed_revision: 0,
        }
    }

    fn update_timeline(&mut self, target: &Target, model: &mut Model) {
        let send_partial = self.timeline.create_partial_sender();
        target.request(&mut self.timeline, (), Priority::Normal, move |compilation, function| {
            compilation.stream_timeline(function, move |partial| {
                send_partial(&compilation.cancel, partial.clone());
            })
        });
        if let Some(partial) = self.timeline.poll_partial() {
            model.passes.partial_timeline = Some(partial);
        }
        if let Some(result) = self.timeline.poll() {
            model.passes.timeline.publish(result);
            (model.passes.partial_timeline, model.passes.peaks) = Default::default();
        }
        if let Some(timeline) = model.passes.timeline.get_current().cloned() {
            target.request(&mut self.peaks, (), Priority::Normal, move |compilation, _| {
                compute_peaks(compilation, &timeline)
            });
            if let Some(result) = self.peaks.poll() {
                model.passes.peaks = result.unwrap_or_default();
            }
        }
    }

    /// Selects the pass that is `delta` rows from the selected one, or else the first or the last.
    fn move_selection(&self, delta: isize, model: &mut Model) {
        let rows: Vec<PassRow> = list_rows(model, self.shows_all);
        let index: usize = rows
            .iter()
            .position(|row| row.is_selected)
            .map_or(0, |index| index.saturating_add_signed(delta));
        if let Some(pass) = rows.get(index).or(rows.last()).map(|row| row.pass.clone()) {
            model.select_pass(pass, None);
        }
    }
}

/// Opens on the pass in which LLVM failed, unless the user has chosen a position. The assembly must
/// have arrived, since it shows whether the failure belongs to another function.
fn select_failing_pass(model: &mut Model) {
    let is_ready: bool = model.passes.timeline.is_current && model.assembly.is_current;
    if !is_ready
        || model.has_user_input
        || !model.may_choose_initial_step()
        || model.passes.get_failing_pass().is_none()
    {
        return;
    }
    let row: Option<PassRow> = list_rows(model, false)
        .into_iter()
        .find(|row| row.has_failed && !row.has_stepper && !row.is_selected);
    if let Some(pass) = row.map(|row| row.pass.clone()) {
        model.select_pass(pass, None);
    }
}

fn toggle_skip(pass: &Pass, model: &mut Model) {
    if pass.is_optional {
        model.edit_what_if(|what_if| what_if.toggle_skip(&pass.name));
    } else {
        model.show_notice(format!("LLVM cannot do without {}", pass.name));
    }
}

/// The plot goes beside the list in a wide pane, and under it in a tall one.
fn split_list_and_plot(area: Rect) -> [Rect; 2] {
    if area.width >= 70 {
        split_left(area, area.width * 3 / 5)
    } else {
        split_bottom(area, (area.height / 3).min(4))
    }
}

impl Component for PassesPane {
    fn update(&mut self, model: &mut Model) {
        if let Some(target) = model.target.clone() {
            self.update_timeline(&target, model);
            select_failing_pass(model);
        }
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        match command {
            Command::Perform(Action::NextPass) => self.move_selection(1, model),
            Command::Perform(Action::PreviousPass) => self.move_selection(-1, model),
            Command::Perform(Action::AllPasses) => {
                self.shows_all ^= true;
                model.focus_pane(Action::ShowPasses);
            }
            Command::Perform(Action::SkipPass)
                if let Some(pass) = model.passes.selected.clone() =>
            {
                toggle_skip(&pass, model);
            }
            Command::Stop if self.timeline.is_pending() => {
                model.passes.timeline.publish(Err(Error::Cancelled));
            }
            _ => {}
        }
    }
}

impl Pane for PassesPane {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        match action {
            Action::Open => model.perform(Action::WholeDiff),
            _ if let Some(delta) = get_row_delta(action, self.scroll.area.height) => {
                self.move_selection(delta, model);
            }
            _ => return false,
        }
        true
    }

    fn handle_click(&mut self, position: Position, model: &mut Model) {
        let rows: Vec<PassRow> = list_rows(model, self.shows_all);
        if let Some(pass) = self
            .scroll
            .find_row_at(position, rows.len(), |_| 1)
            .map(|(row, _)| rows[row].pass.clone())
        {
            model.select_pass(pass, None);
        }
    }

    fn scroll_by(&mut self, delta: isize, _model: &mut Model) {
        self.scroll.scroll_by(delta);
    }

    fn get_layout_hints(&self, model: &Model) -> LayoutHints {
        let selected: Option<&String> = model.passes.selected.as_ref().map(|pass| &pass.id);
        let failed_elsewhere: bool =
            model.passes.get_failing_pass().is_some_and(|id| Some(id) != selected);
        LayoutHints {
            tab_rank: if model.shows_diff || failed_elsewhere { 4 } else { 0 },
            row_count: Some(list_rows(model, self.shows_all).len()),
            ..LayoutHints::default()
        }
    }

    fn prepare(&mut self, area: Rect, model: &mut Model) {
        let rows: Vec<PassRow> = list_rows(model, self.shows_all);
        // The wheel may have scrolled the selected pass out of view.
        let is_reselected: bool =
            std::mem::replace(&mut self.followed_revision, model.revisions.pass_view)
                != model.revisions.pass_view;
        let selected: Option<usize> = rows.iter().position(|row| row.is_selected);
        if let Some(row) = selected.filter(|row| is_reselected || *row != self.scroll.cursor) {
            self.scroll.move_to(row);
        }
        self.scroll = self.scroll.fit_to(split_list_and_plot(area)[0], rows.len(), |_| 1);
    }

    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
        let [list_area, plot_area]: [Rect; 2] = split_list_and_plot(area);
        let rows = list_rows(model, self.shows_all).into_iter().skip(self.scroll.top);
        draw_lines(
            rows.map(|row| format_row(&row, list_area.width.into(), model)),
            list_area,
            buffer,
        );
        match &model.passes.timeline.result {
            Some(Ok(timeline)) => {
                plot::draw_plots(timeline, plot_area, buffer, model);
                let changed: usize = timeline.entries.iter().filter(|entry| entry.changed).count();
                format!("{changed} of {} changed it", timeline.entries.len())
            }
            Some(Err(error)) => {
                draw_message(
                    &format!("No timeline: {error}"),
                    model.settings.theme.warning,
                    plot_area,
                    buffer,
                );
                String::new()
            }
            None => (model.passes.partial_timeline.as_ref())
                .map_or_default(|partial| format!("{} have run so far", partial.entries.len())),
        }
    }

    fn describe_cursor(&self, model: &Model) -> CursorInfo {
        CursorInfo::new(model.passes.selected.as_ref().map(|pass| pass.id.as_str().into()), &[])
    }
}
