//! The shell: it routes events to the focused component, broadcasts commands, and draws.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use indexmap::IndexMap;
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::bars::Bars;
use super::component::{Component, Overlay, PaneEntry};
use super::layout::{self, PaneLayout};
use super::model::{Command, Effect, Model};
use super::navigation::Direction;
use super::text::draw::create_border;
use super::{overlays, panes, search, services};
use crate::config::Action;

const WHEEL_ROWS: isize = 3;

pub struct App {
    pub model: Model,
    panes: Vec<PaneEntry>,
    overlays: IndexMap<Action, Box<dyn Overlay>>,
    services: Vec<Box<dyn Component>>,
    /// As in the last frame.
    layout: PaneLayout,
}

impl App {
    pub fn new(model: Model) -> Self {
        Self {
            panes: panes::create_panes(&model.tasks),
            overlays: overlays::create_overlays(&model.tasks),
            services: services::create_services(&model.tasks),
            layout: PaneLayout::default(),
            model,
        }
    }

    /// Updates the components until no result or command is left. Each command therefore sees every
    /// consequence of the previous one.
    pub fn update(&mut self) {
        loop {
            let completion_count: u64 = self.model.tasks.get_completion_count();
            self.for_each_component(|component, model| component.update(model));
            if self.model.tasks.get_completion_count() == completion_count {
                let Some(command) = self.model.commands.pop_front() else { return };
                self.dispatch_command(&command, self.find_focus_index());
            }
        }
    }

    fn for_each_component(&mut self, visit: impl Fn(&mut dyn Component, &mut Model)) {
        self.services.iter_mut().for_each(|service| visit(&mut **service, &mut self.model));
        self.panes.iter_mut().for_each(|entry| visit(&mut *entry.pane, &mut self.model));
        self.overlays.values_mut().for_each(|overlay| visit(&mut **overlay, &mut self.model));
    }

    fn find_focus_index(&self) -> usize {
        self.panes.iter().position(|entry| entry.id == self.model.focus).unwrap_or(0)
    }

    fn get_open_overlay(&mut self) -> Option<(&mut dyn Overlay, &mut Model)> {
        Some((&mut **self.overlays.get_mut(&self.model.overlay?)?, &mut self.model))
    }

    pub fn handle_event(&mut self, event: &Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.handle_key(*key),
            Event::Mouse(mouse) => self.handle_mouse(*mouse),
            // Pasted text never acts as keys.
            Event::Paste(_) if !self.offer_text(event) => {
                let key: String = self.model.get_key(Action::Search);
                self.model
                    .show_notice(format!("nothing here takes pasted text; {key} starts a search"));
            }
            _ => {}
        }
        self.update();
    }

    fn offer_text(&mut self, event: &Event) -> bool {
        self.get_open_overlay().is_some_and(|(overlay, model)| overlay.handle_text(event, model))
    }

    fn record_user_input(&mut self) {
        (self.model.has_user_input, self.model.seeks_failing_check) = (true, false);
    }

    fn handle_key(&mut self, key: KeyEvent) {
        self.record_user_input();
        self.model.notice = None;
        let action: Option<Action> = self.model.settings.config.keys.find_action(key.into());
        let is_text: bool =
            matches!(key.code, KeyCode::Char(_)) && !key.modifiers.contains(KeyModifiers::CONTROL);
        match action {
            // Ctrl-C always quits, whereas `q` first closes an overlay.
            Some(Action::Quit) if !is_text => self.model.effect = Some(Effect::Quit),
            Some(action @ (Action::Cancel | Action::Suspend)) if !is_text => {
                self.route_action(action);
            }
            _ if self.offer_text(&Event::Key(key)) => {}
            Some(action) => self.route_action(action),
            None => {}
        }
    }

    /// Gives `action` to the open overlay, or else to the focused pane.
    fn route_action(&mut self, action: Action) {
        let Some((overlay, model)) = self.get_open_overlay() else {
            return self.model.perform(action);
        };
        match action {
            _ if overlay.handle_action(action, model) => {}
            Action::Cancel | Action::Quit => model.overlay = None,
            Action::Suspend | Action::Help => model.perform(action),
            _ => {}
        }
    }

    fn handle_mouse(&mut self, mouse: MouseEvent) {
        const CLICK: MouseEventKind = MouseEventKind::Down(MouseButton::Left);
        let position: Position = Position::new(mouse.column, mouse.row);
        if let Some((overlay, model)) = self.get_open_overlay() {
            return match mouse.kind {
                MouseEventKind::ScrollUp => self.route_action(Action::Up),
                MouseEventKind::ScrollDown => self.route_action(Action::Down),
                CLICK => overlay.handle_click(position, model),
                _ => {}
            };
        }
        if mouse.kind != MouseEventKind::Moved {
            self.record_user_input();
        }
        let Some(index) = self.layout.find_pane_at(position) else { return };
        let PaneEntry { id, pane, .. }: &mut PaneEntry = &mut self.panes[index];
        match mouse.kind {
            MouseEventKind::ScrollUp => pane.scroll_by(-WHEEL_ROWS, &mut self.model),
            MouseEventKind::ScrollDown => pane.scroll_by(WHEEL_ROWS, &mut self.model),
            MouseEventKind::ScrollLeft => {
                self.dispatch_command(&Command::Perform(Action::ScrollLeft), index);
            }
            MouseEventKind::ScrollRight => {
                self.dispatch_command(&Command::Perform(Action::ScrollRight), index);
            }
            CLICK => {
                self.model.focus_pane(self.layout.find_tab_at(position).unwrap_or(*id));
                pane.handle_click(position, &mut self.model);
            }
            _ => {}
        }
    }

    /// Offers an action to the pane at `pane_index` first. Any other command goes to every component,
    /// and then to the shell's own handlers, which concern all panes together.
    fn dispatch_command(&mut self, command: &Command, pane_index: usize) {
        if let Command::Perform(action) = command
            && self.panes[pane_index].pane.handle_action(*action, &mut self.model)
        {
            return;
        }
        self.for_each_component(|component, model| component.handle_command(command, model));
        match command {
            Command::Perform(action) => self.perform(*action),
            Command::Search(text) => search::start_search(&mut self.panes, text, &mut self.model),
            Command::Stop => {
                self.model.tasks.cancel_all();
                let key: String = self.model.get_key(Action::Reload);
                self.model.show_notice(format!("stopped; {key} starts again"));
            }
            _ => {}
        }
    }

    fn perform(&mut self, action: Action) {
        let focus_index: usize = self.find_focus_index();
        let model: &mut Model = &mut self.model;
        match action {
            _ if self.panes.iter().any(|entry| entry.id == action) => model.focus_pane(action),
            Action::NextPane | Action::PreviousPane => {
                let count: usize = self.panes.len();
                let stride: usize = if action == Action::NextPane { 1 } else { count - 1 };
                let mut others =
                    (1..count).map(|offset| &self.panes[(focus_index + offset * stride) % count]);
                if let Some(next) =
                    others.find(|entry| !entry.pane.get_layout_hints(model).is_hidden)
                {
                    model.focus_pane(next.id);
                }
            }
            Action::NextMatch => {
                search::go_to_next_match(&mut self.panes, Direction::Forwards, model);
            }
            Action::PreviousMatch => {
                search::go_to_next_match(&mut self.panes, Direction::Backwards, model);
            }
            Action::Wider | Action::Narrower | Action::Taller | Action::Shorter => {
                self.layout.resize_region(
                    self.panes[focus_index].region,
                    action,
                    &mut model.settings.config.layout,
                );
            }
            Action::Zoom => model.is_zoomed ^= true,
            Action::Cancel => self.cancel(),
            Action::CopyLine
                if let Some(line) = self.panes[focus_index].pane.describe_cursor(model).line =>
            {
                model.copy_to_clipboard(line.trim().to_owned());
            }
            Action::Delete => {
                model.show_notice("only breakpoints and what-ifs can be deleted, in their lists");
            }
            Action::Suspend => model.effect = Some(Effect::Suspend),
            Action::Quit => model.effect = Some(Effect::Quit),
            _ => {}
        }
    }

    /// Undoes one thing: the highlights, a pane's own selection, the zoom, or the pending work.
    fn cancel(&mut self) {
        let model: &mut Model = &mut self.model;
        if model.selected_value.is_some() || model.search.is_some() {
            (model.selected_value, model.search) = (None, None);
        } else if !self.panes.iter_mut().any(|entry| entry.pane.clear_selection())
            && !std::mem::take(&mut model.is_zoomed)
            && model.is_busy()
        {
            model.emit(Command::Stop);
        }
    }

    pub fn render(&mut self, frame: &mut Frame) {
        self.model.cursor = self.panes[self.find_focus_index()].pane.describe_cursor(&self.model);
        let (screen, buffer): (Rect, &mut Buffer) = (frame.area(), frame.buffer_mut());
        let model: &mut Model = &mut self.model;
        let mut overlay: Option<&mut Box<dyn Overlay>> =
            model.overlay.and_then(|id| self.overlays.get_mut(&id));
        let bars: Bars = Bars::new(screen, overlay.as_deref().map(Box::as_ref), model);
        self.layout = layout::arrange_panes(
            &self.panes,
            bars.areas.body,
            bars.typical_body_height,
            screen,
            model,
        );
        buffer.set_style(screen, model.settings.theme.text);
        let has_input: bool = model.session.has_input;
        for &(index, area) in self.layout.frames.iter().filter(|_| has_input) {
            let PaneEntry { id, pane, .. }: &mut PaneEntry = &mut self.panes[index];
            let inner: Rect = create_border(area.x > 0).inner(area);
            pane.prepare(inner, model);
            let title: String = pane.render(inner, buffer, model);
            self.layout.draw_border(*id, &title, area, buffer, model);
        }
        bars.render(buffer, model);
        let cursor: Option<Position> = overlay.as_mut().and_then(|overlay| {
            overlay.prepare(bars.areas, model);
            overlay.render(bars.areas, buffer, model)
        });
        bars.render_footer(buffer, model);
        if let Some(cursor) = cursor {
            frame.set_cursor_position(cursor);
        }
    }
}
