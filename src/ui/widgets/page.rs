//! An overlay that shows scrollable text.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};

use crate::config::Action;
use crate::trace::counted;
use crate::ui::component::{Component, Overlay, OverlayAreas};
use crate::ui::model::{Command, Model};
use crate::ui::text::draw::{draw_lines, draw_window, split_top};
use crate::ui::text::{Lines, get_row_delta};

const MARGIN: Margin = Margin::new(2, 1);

pub struct Page {
    id: Action,
    title: &'static str,
    format: fn(&Model, u16) -> Lines,
    /// Whether a short page leaves the rest of the screen visible.
    pub shrinks_to_fit: bool,
    lines: Lines,
    top: usize,
    areas: OverlayAreas,
}

impl Page {
    /// `format` returns the page's lines for a width.
    pub fn new(id: Action, title: &'static str, format: fn(&Model, u16) -> Lines) -> Self {
        Self {
            id,
            title,
            format,
            shrinks_to_fit: false,
            lines: Vec::new(),
            top: 0,
            areas: OverlayAreas::default(),
        }
    }

    pub fn register(self) -> (Action, Box<dyn Overlay>) {
        (self.id, Box::new(self))
    }

    fn get_max_top(&self) -> usize {
        self.lines.len().saturating_sub(self.areas.page.inner(MARGIN).height.into())
    }
}

impl Component for Page {
    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        if command.is_action(self.id) {
            (model.overlay, self.top) = (Some(self.id), 0);
        }
    }
}

impl Overlay for Page {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        match (action, get_row_delta(action, self.areas.body.height / 2)) {
            (Action::Help | Action::Messages | Action::Explain | Action::Open, _) => {
                model.overlay = None;
            }
            (_, Some(delta)) => {
                self.top = self.top.saturating_add_signed(delta).min(self.get_max_top());
            }
            _ => return false,
        }
        true
    }

    fn prepare(&mut self, areas: OverlayAreas, model: &Model) {
        (self.lines, self.areas) = ((self.format)(model, areas.page.inner(MARGIN).width), areas);
        self.top = self.top.min(self.get_max_top());
    }

    fn render(&self, areas: OverlayAreas, buffer: &mut Buffer, model: &Model) -> Option<Position> {
        let inner: Rect = areas.page.inner(MARGIN);
        let title: String = match self.get_max_top() - self.top {
            0 => self.title.to_owned(),
            hidden => format!("{} ↓{}", self.title, counted(hidden, "more line")),
        };
        let height: u16 = if self.shrinks_to_fit {
            self.lines.len().min(inner.height.into()) as u16 + 2
        } else {
            u16::MAX
        };
        draw_window(&model.settings.theme, &title, split_top(areas.page, height)[0], buffer);
        draw_lines(self.lines[self.top..].iter().cloned(), inner, buffer);
        None
    }
}
