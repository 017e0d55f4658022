//! One snapshot's recorded execution, and the current step and lane in it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::config::Action;
use crate::exec::Executed;
use crate::llvm::Pass;
use crate::query::Execution;
use crate::ui::model::{Row, Rows};
use crate::ui::text::{Scroll, get_row_delta};

pub struct Recording {
    pub pass: Pass,
    pub execution: Execution,
    pub rows: Rows,
    /// For each wave and line, the steps at which that wave ran the line.
    visits: FxHashMap<(usize, usize), Vec<usize>>,
}

impl Recording {
    pub fn new(execution: Execution, pass: Pass) -> Self {
        let rows: Rows = Rows::new(
            Some(execution.code.language),
            execution.code.lines.iter().cloned().map(Row::plain).collect(),
        );
        let mut visits: FxHashMap<(usize, usize), Vec<usize>> = FxHashMap::default();
        for (index, step) in execution.recording.steps.iter().enumerate() {
            visits.entry((step.wave, step.line)).or_default().push(index);
        }
        Self { pass, execution, rows, visits }
    }
}

pub struct Playback {
    pub recording: Arc<Recording>,
    pub step: usize,
    pub lane: usize,
    pub scroll: Scroll,
}

impl Playback {
    /// `lane` defaults to the first active one.
    pub fn new(recording: Arc<Recording>, lane: Option<usize>) -> Self {
        let lane: usize = lane.unwrap_or(recording.execution.input.exec.trailing_zeros() as usize);
        let mut playback: Self = Self { recording, step: 0, lane, scroll: Scroll::default() };
        playback.go_to_step(0);
        playback
    }

    pub fn get_steps(&self) -> &[Executed] {
        &self.recording.execution.recording.steps
    }

    pub fn get_current_step(&self) -> Option<&Executed> {
        self.get_steps().get(self.step)
    }

    pub fn go_to_step(&mut self, step: usize) {
        self.step = step.min(self.get_steps().len().saturating_sub(1));
        if let Some(line) = self.get_current_step().map(|current| current.line) {
            self.scroll.move_to(line);
        }
    }

    /// Returns the steps at which the current wave runs `line`.
    fn get_visits(&self, line: usize) -> &[usize] {
        self.get_current_step()
            .and_then(|current| self.recording.visits.get(&(current.wave, line)))
            .map_or(&[], Vec::as_slice)
    }

    /// Returns the current wave's latest execution of `line` so far, and how many there have been.
    pub fn find_latest_visit(&self, line: usize) -> Option<(&Executed, usize)> {
        let visits: &[usize] = self.get_visits(line);
        let count: usize = visits.partition_point(|&step| step <= self.step);
        Some((&self.get_steps()[visits[count.checked_sub(1)?]], count))
    }

    /// An error says why `action` leads nowhere.
    pub fn perform(&mut self, action: Action, page_height: u16) -> Result<(), &'static str> {
        let (current, lane_count): (usize, usize) = (self.step, self.recording.execution.wave_size);
        let mut visits = self.get_visits(self.scroll.cursor).iter().copied();
        match action {
            Action::StepInto | Action::StepOver if current + 1 >= self.get_steps().len() => {
                return Err("the run ends here");
            }
            Action::StepInto | Action::StepOver => self.go_to_step(current + 1),
            Action::StepBack | Action::BackOver => {
                self.go_to_step(current.checked_sub(1).ok_or("the run starts here")?);
            }
            Action::FirstStep => self.go_to_step(0),
            Action::LastStep => self.go_to_step(usize::MAX),
            Action::Open | Action::RunForwards => {
                self.go_to_step(
                    visits
                        .find(|&step| step > current)
                        .ok_or("this wave does not run the selected line again")?,
                );
            }
            Action::RunBackwards => {
                self.go_to_step(
                    visits
                        .rfind(|&step| step < current)
                        .ok_or("this wave has not run the selected line before")?,
                );
            }
            Action::Left => self.lane = (self.lane + lane_count - 1) % lane_count,
            Action::Right => self.lane = (self.lane + 1) % lane_count,
            _ if let Some(delta) = get_row_delta(action, page_height) => {
                self.scroll.move_to(
                    self.scroll
                        .cursor
                        .saturating_add_signed(delta)
                        .min(self.recording.rows.len().saturating_sub(1)),
                );
            }
            _ => {}
        }
        Ok(())
    }
}
