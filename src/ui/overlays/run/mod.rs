//! Running the function after every pass, and stepping through one snapshot's execution. It publishes
//! the report, which also marks the passes and judges every what-if.

mod playback;
mod render;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};

use crate::cancel::Priority;
use crate::compile::Error;
use crate::config::Action;
use crate::llvm::Pass;
use crate::query::{self, Miscompile, RunOptions, RunReport};
use crate::session::{Task, TaskQueue};
use crate::ui::component::{Component, KeyHint, Overlay, OverlayAreas};
use crate::ui::model::{Command, Model, QueryTask, StepIndex, Target};
use crate::ui::text::Lines;
use crate::ui::text::draw::{draw_message, draw_rows, draw_window, split_bottom, split_top};
use playback::{Playback, Recording};

pub const ID: Action = Action::Run;

pub struct RunOverlay {
    report_task: QueryTask<RunReport>,
    /// Keyed by the pass's index.
    recording_task: QueryTask<Recording, usize>,
    /// The user has opened the overlay, so the function is run again after every change.
    is_enabled: bool,
    options: RunOptions,
    progress_percent: Arc<AtomicU8>,
    playback: Option<Result<Playback, Error>>,
    /// These are as in the last frame.
    summary: Lines,
    summary_listing_and_wave: [Rect; 3],
    page_height: u16,
}

impl RunOverlay {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            report_task: Task::new(tasks, "running"),
            recording_task: Task::new(tasks, "running"),
            is_enabled: false,
            options: RunOptions::default(),
            progress_percent: Arc::default(),
            playback: None,
            summary: Vec::new(),
            summary_listing_and_wave: [Rect::ZERO; 3],
            page_height: 0,
        }
    }

    fn update_report(&mut self, target: &Target, model: &mut Model) {
        let is_open: bool = model.overlay == Some(ID);
        let (options, percent): (RunOptions, Arc<AtomicU8>) =
            (self.options.clone(), Arc::default());
        let progress_percent: Arc<AtomicU8> = Arc::clone(&percent);
        let priority: Priority = if is_open { Priority::Normal } else { Priority::Background };
        let is_started: bool =
            target.request(&mut self.report_task, (), priority, move |compilation, function| {
                query::run_function(compilation, function, &options, &|fraction| {
                    percent.store((fraction * 100.0) as u8, Ordering::Relaxed);
                })
            });
        if is_started {
            (self.progress_percent, self.playback) = (progress_percent, None);
            self.recording_task.reset();
            model.run_report.clear();
        }
        if let Some(result) = self.report_task.poll() {
            model.run_report.publish(result);
            if is_open {
                select_wrong_pass(None, model);
            }
        }
    }

    fn update_playback(&mut self, target: &Target, pass: Pass, model: &Model) {
        let (options, report): (RunOptions, Option<Arc<RunReport>>) =
            (self.options.clone(), model.run_report.get().cloned());
        target.request(
            &mut self.recording_task,
            pass.index,
            Priority::Interactive,
            move |compilation, function| {
                let input = report.as_ref().and_then(|report| report.example.as_ref());
                Ok(Recording::new(
                    query::record_execution(compilation, function, &pass, input, &options)?,
                    pass,
                ))
            },
        );
        if let Some(result) = self.recording_task.poll() {
            let lane: Option<usize> =
                self.playback.iter().flatten().next().map(|playback| playback.lane);
            self.playback = Some(result.map(|recording| Playback::new(recording, lane)));
            self.go_to_wrong_value(model);
        }
    }

    /// If the output of the miscompiling pass is shown, goes to the first value that differs in it.
    fn go_to_wrong_value(&mut self, model: &Model) {
        if let (Some(miscompile), Some(Ok(playback))) = (get_miscompile(model), &mut self.playback)
            && playback.recording.pass.id == miscompile.pass
        {
            playback.lane = miscompile.lane;
            playback
                .go_to_step(miscompile.first_value.as_ref().map_or(usize::MAX, |value| value.step));
        }
    }
}

fn get_miscompile(model: &Model) -> Option<&Miscompile> {
    model.run_report.get()?.miscompile.as_ref()
}

/// Selects `step` of the miscompiling pass, or its diff. Returns false if there is no such pass.
fn select_wrong_pass(step: Option<usize>, model: &mut Model) -> bool {
    let pass: Option<Pass> = get_miscompile(model).and_then(|miscompile| {
        model.session.module.as_ref()?.find_pass(&miscompile.pass).ok().cloned()
    });
    pass.map(|pass| model.select_pass(pass, step.map(StepIndex::InTrace))).is_some()
}

impl Component for RunOverlay {
    fn update(&mut self, model: &mut Model) {
        // A what-if is always run, since it may well be wrong.
        let Some(target) =
            model.target.clone().filter(|_| self.is_enabled || model.what_ifs.is_active())
        else {
            return;
        };
        self.update_report(&target, model);
        if model.overlay == Some(ID)
            && model.run_report.is_current
            && let Some(pass) = model.passes.selected.clone()
        {
            self.update_playback(&target, pass, model);
        } else if self.recording_task.is_pending() {
            self.recording_task.reset();
        }
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        match command {
            Command::SetArguments(text) => {
                self.options.arguments = text
                    .split([',', ' '])
                    .filter(|word| !word.is_empty())
                    .map(str::to_owned)
                    .collect();
                self.report_task.reset();
            }
            // Retry a run that failed or was stopped.
            Command::Perform(ID)
                if model.run_report.get().is_none() && !self.report_task.is_pending() =>
            {
                self.report_task.reset();
            }
            Command::Perform(ID) => {}
            _ => return,
        }
        (model.overlay, self.is_enabled) = (Some(ID), true);
    }
}

impl Overlay for RunOverlay {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        use Action as A;
        match action {
            A::Cancel | A::Quit | A::Help | A::Suspend => return false,
            A::Run => model.overlay = None,
            A::Arguments
            | A::Details
            | A::Undo
            | A::ClearWhatIf
            | A::Reload
            | A::NextPass
            | A::PreviousPass => model.perform(action),
            A::NextWarning if select_wrong_pass(None, model) => self.go_to_wrong_value(model),
            A::NextWarning => model.show_notice("no pass was found to be wrong"),
            A::NextDecision => match get_miscompile(model)
                .and_then(|miscompile| Some(miscompile.decisions.last()?.step))
            {
                Some(step) if select_wrong_pass(Some(step), model) => model.overlay = None,
                _ => model.show_notice("no decision is known whose flip mends the result"),
            },
            _ => {
                if let Some(Ok(playback)) = &mut self.playback
                    && let Err(reason) = playback.perform(action, self.page_height)
                {
                    model.show_notice(reason);
                }
            }
        }
        true
    }

    fn prepare(&mut self, areas: OverlayAreas, model: &Model) {
        let inner: Rect = areas.page.inner(Margin::new(1, 1));
        self.summary = render::format_summary(
            self.progress_percent.load(Ordering::Relaxed),
            inner.width,
            model,
        );
        let [summary, rest]: [Rect; 2] =
            split_top(inner, (self.summary.len() as u16).min(inner.height / 3));
        let [listing, wave]: [Rect; 2] = split_bottom(rest, (rest.height / 3).min(6));
        (self.summary_listing_and_wave, self.page_height) =
            ([summary, listing, wave], areas.body.height / 2);
        if let Some(Ok(playback)) = &mut self.playback {
            playback.scroll = playback.scroll.fit_to(
                split_top(listing, 1)[1],
                playback.recording.rows.len(),
                |_| 1,
            );
        }
    }

    fn render(&self, areas: OverlayAreas, buffer: &mut Buffer, model: &Model) -> Option<Position> {
        let [summary, listing, wave]: [Rect; 3] = self.summary_listing_and_wave;
        draw_window(&model.settings.theme, &format!("Run @{}", model.function), areas.page, buffer);
        draw_rows([self.summary.clone()], summary, buffer);
        match self.playback.as_ref()? {
            Ok(playback) => {
                render::draw_code(playback, listing, buffer, model);
                render::draw_wave(&model.settings.theme, playback, wave, buffer);
            }
            Err(error) => {
                draw_message(&error.to_string(), model.settings.theme.warning, listing, buffer);
            }
        }
        None
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![
            Action::StepInto.with_hint(),
            Action::StepBack.with_hint(),
            (Action::Right, "lane"),
            (Action::RunForwards, "to the line"),
            Action::NextPass.with_hint(),
            Action::Arguments.with_hint(),
            (Action::Down, "scrolls"),
        ]
    }
}
