//! The rows of the step list.

use ratatui::style::Style;

use crate::config::Theme;
use crate::trace::{Step, Trace};
use crate::ui::model::{Model, Replay};
use crate::ui::text::draw::style_if;
use crate::ui::text::{Lines, Styled, clip_lines, find_line_breaks};
use crate::ui::widgets::highlight_matches;

/// For a step other than the current one.
const MAX_WRAPPED_LINES: usize = 3;
const MAX_INDENT: u8 = 6;

pub struct StepList<'a> {
    replay: &'a Replay,
    lists_refusals: bool,
    hidden_columns: usize,
}

impl<'a> StepList<'a> {
    /// A trace without refusals lists all its steps, even if `only_refusals`.
    pub fn new(replay: &'a Replay, only_refusals: bool, hidden_columns: usize) -> Self {
        Self {
            replay,
            lists_refusals: only_refusals && !replay.refusals.is_empty(),
            hidden_columns,
        }
    }

    pub fn len(&self) -> usize {
        if self.lists_refusals {
            self.replay.refusals.len()
        } else {
            self.replay.get_trace().steps.len()
        }
    }

    pub fn get_step(&self, row: usize) -> usize {
        if self.lists_refusals { self.replay.refusals[row] } else { row }
    }

    /// Returns the row at or after the current step.
    pub fn get_current_row(&self) -> usize {
        let Replay { step, data, .. }: &Replay = self.replay;
        if self.lists_refusals {
            data.refusals.partition_point(|refusal| refusal < step)
        } else {
            *step
        }
    }

    /// Returns the number of columns before the text of `step`: its marks, number and indent.
    fn get_margin(&self, step: usize) -> usize {
        let steps: &[Step] = &self.replay.get_trace().steps;
        let indent: u8 = if self.lists_refusals { 0 } else { steps[step].depth.min(MAX_INDENT) };
        steps.len().ilog10() as usize + 5 + usize::from(indent)
    }

    /// The current step and each listed refusal are wrapped in full.
    pub fn get_row_height(&self, row: usize, width: u16) -> usize {
        let step: usize = self.get_step(row);
        let max_height: usize = match self.hidden_columns {
            0 if step == self.replay.step || self.lists_refusals => usize::MAX,
            0 => MAX_WRAPPED_LINES,
            _ => return 1,
        };
        let width: u16 = width.saturating_sub(self.get_margin(step) as u16);
        find_line_breaks(&self.replay.get_trace().steps[step].text, width, 0).len().min(max_height)
    }

    pub fn format_row(&self, row: usize, width: u16, model: &Model) -> Lines {
        let (theme, trace): (&Theme, &Trace) = (&model.settings.theme, self.replay.get_trace());
        let index: usize = self.get_step(row);
        let (step, margin): (&Step, usize) = (&trace.steps[index], self.get_margin(index));
        let is_current: bool = index == self.replay.step && !model.shows_diff;
        let (sign, sign_style): (&str, Style) = match &step.decision {
            _ if step.is_fault || step.warning.is_some() => ("!", theme.error),
            Some(decision) if decision.flipped || self.replay.traced.diverging.contains(&index) => {
                ("≠", theme.warning)
            }
            Some(decision) if decision.refusal().is_some() => ("✗", theme.warning),
            Some(_) => ("?", theme.accent),
            None if step.edits_code => ("±", theme.added),
            None => (" ", Style::new()),
        };
        let has_breakpoint: bool =
            model.breakpoints.iter_enabled().any(|breakpoint| breakpoint.matches_step(trace, step));
        let digits: usize = trace.steps.len().ilog10() as usize + 1;
        let mut prefix: Styled = Styled::new(if is_current { "▸" } else { " " }, theme.accent)
            .append(format!("{:digits$}", index + 1), theme.faint)
            .append(if has_breakpoint { "●" } else { " " }, theme.warning)
            .append(sign, sign_style);
        let mut text: Styled =
            Styled::new(self.replay.format_step(step), style_if(step.is_fault, theme.error));
        highlight_matches(&mut text, model);
        let mut lines: Lines = match self.get_row_height(row, width) {
            1 => vec![text.to_scrolled_line(self.hidden_columns)],
            height => clip_lines(text.wrap(width.saturating_sub(margin as u16), 0), height),
        };
        for line in &mut lines {
            line.spans.splice(..0, std::mem::take(&mut prefix).pad_to(margin).to_line().spans);
            line.style = style_if(is_current, theme.cursor);
        }
        lines
    }
}
