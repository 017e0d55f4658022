//! The prompt: one line of text, typed in the footer.

mod kinds;

use crossterm::event::{Event, KeyCode};
use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use ratatui::text::Line;
use tui_input::Input;

use crate::config::{Action, Theme};
use crate::ui::component::{Component, Overlay, OverlayAreas};
use crate::ui::model::{Command, Model};
use crate::ui::text::{Lines, Styled};
use crate::ui::widgets::edit_input;
use kinds::{Submit, get_prompt};

/// All prompts share this id.
pub const ID: Action = Action::Search;

#[derive(Default)]
pub struct PromptOverlay {
    label: String,
    /// What may be typed, or what was wrong with the last attempt.
    hint: String,
    input: Input,
    /// Submitted in place of an empty line.
    default: Option<String>,
    submit: Option<Submit>,
}

impl Component for PromptOverlay {
    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        let Command::Perform(action) = command else { return };
        let Some((label, hint, submit)) = get_prompt(*action) else { return };
        let default: Option<String> =
            model.get_value_at_cursor().filter(|_| *action == Action::Why);
        let label: String = default
            .as_ref()
            .map_or_else(|| label.to_owned(), |default| format!("{label}[{default}] "));
        *self = Self {
            label,
            hint: hint.to_owned(),
            input: Input::default(),
            default,
            submit: Some(submit),
        };
        model.overlay = Some(ID);
    }
}

impl Overlay for PromptOverlay {
    fn handle_action(&mut self, _action: Action, _model: &mut Model) -> bool {
        false
    }

    fn handle_text(&mut self, event: &Event, model: &mut Model) -> bool {
        if event.as_key_event().is_none_or(|key| key.code != KeyCode::Enter) {
            edit_input(&mut self.input, event);
            return true;
        }
        let text: Option<&str> = Some(self.input.value().trim())
            .filter(|text| !text.is_empty())
            .or(self.default.as_deref());
        match text.zip(self.submit).map(|(text, submit)| submit(text, model)) {
            Some(Err(error)) => self.hint = error.to_string(),
            Some(Ok(())) | None => model.overlay = None,
        }
        true
    }

    fn render(
        &self,
        areas: OverlayAreas,
        _buffer: &mut Buffer,
        _model: &Model,
    ) -> Option<Position> {
        let column: usize = Styled::plain(&self.label).width() + 1 + self.input.visual_cursor();
        Some(Position::new(
            column.min(areas.footer.width.saturating_sub(1).into()) as u16,
            areas.footer.bottom().checked_sub(1)?,
        ))
    }

    fn format_footer(&self, width: u16, model: &Model) -> Option<Lines> {
        let theme: &Theme = &model.settings.theme;
        let label: Styled = Styled::new(format!(" {}", self.label), theme.key);
        let hidden: usize =
            self.input.visual_scroll(usize::from(width).saturating_sub(label.width() + 1));
        let mut typed: Line = Styled::new(self.input.value(), theme.bar)
            .to_scrolled_line(hidden + usize::from(hidden > 0));
        typed.spans.splice(..0, label.to_line().spans);
        let mut lines: Lines = if self.hint.is_empty() {
            Vec::new()
        } else {
            Styled::new(format!(" {}", self.hint), theme.warning).wrap(width, 1)
        };
        lines.push(typed);
        Some(lines)
    }
}
