//! An overlay that shows a list to choose from, optionally filtered by typing.

use std::cmp::Reverse;
use std::rc::Rc;

use crossterm::event::{Event, KeyCode};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Position, Rect};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use crate::config::{Action, Theme};
use crate::llvm::Pass;
use crate::query::format_function_title;
use crate::ui::component::{Component, KeyHint, Overlay, OverlayAreas};
use crate::ui::model::{Command, Effect, Model, StepIndex};
use crate::ui::text::draw::{
    draw_lines, draw_message, draw_rows, draw_window, split_top, style_if,
};
use crate::ui::text::{Lines, Scroll, Styled, find_line_breaks};

const MAX_WIDTH: u16 = 130;
const MAX_LABEL_WIDTH: usize = 44;
const POINTER_WIDTH: u16 = 2;
/// A detail goes beside its label if this many of its characters fit there.
const MIN_DETAIL_WIDTH: usize = 60;
/// No name or option is longer, and a whole file may be pasted by mistake.
const MAX_PASTED_CHARACTERS: usize = 1000;

type Handler = Rc<dyn Fn(&mut Model)>;

#[derive(Clone, Default)]
pub struct Item {
    pub label: String,
    pub detail: String,
    /// The detail is a row of a table: it is not filtered on, and not wrapped beside the label.
    pub is_tabular: bool,
    /// Items with higher keys come first.
    pub sort_key: Option<u32>,
    on_open: Option<Handler>,
    on_delete: Option<Handler>,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), ..Self::default() }
    }

    pub fn for_function(name: &str) -> Self {
        let name: String = name.to_owned();
        Self::new(format_function_title(&name), "")
            .on_open(move |model| model.select_function(name.clone()))
    }

    pub fn performing(self, action: Action) -> Self {
        self.on_open(move |model| model.perform(action))
    }

    /// Makes the item go to `step` of the trace of `pass`, or to its diff.
    pub fn selecting(self, pass: &Pass, step: Option<usize>) -> Self {
        let pass: Pass = pass.clone();
        self.on_open(move |model| model.select_pass(pass.clone(), step.map(StepIndex::InTrace)))
    }

    pub fn on_open(self, handler: impl Fn(&mut Model) + 'static) -> Self {
        Self { on_open: Some(Rc::new(handler)), ..self }
    }

    pub fn on_delete(self, handler: impl Fn(&mut Model) + 'static) -> Self {
        Self { on_delete: Some(Rc::new(handler)), ..self }
    }

    /// Returns the text and its hanging indent. In a narrow menu a long detail goes under its label.
    fn format(&self, label_width: usize, width: u16) -> (String, usize) {
        let (Self { label, detail, .. }, width): (&Self, usize) = (self, width.into());
        let detail_width: usize =
            detail.chars().count().min(if self.is_tabular { usize::MAX } else { MIN_DETAIL_WIDTH });
        let (text, indent): (String, usize) = match label.as_str() {
            "" => (detail.clone(), 0),
            _ if label_width + 2 + detail_width <= width => {
                (format!("{label:label_width$}  {detail}"), label_width + 2)
            }
            _ if label.trim().is_empty() => (format!("    {detail}"), 6),
            _ => (format!("{label}\n{detail}"), 4),
        };
        (text, indent.min(width / 2))
    }
}

#[derive(Default)]
pub struct Menu {
    pub title: String,
    pub scroll: Scroll,
    filter: Option<Input>,
    all_items: Vec<Item>,
    /// The items that pass the filter, in display order.
    items: Vec<Item>,
    label_width: usize,
    frame: Rect,
}

impl Menu {
    pub fn new(title: impl Into<String>, items: impl IntoIterator<Item = Item>) -> Self {
        let mut menu: Self = Self { title: title.into(), ..Self::default() };
        menu.set_items(items);
        menu.scroll.move_to(0);
        menu
    }

    pub fn with_filter(self) -> Self {
        Self { filter: Some(Input::default()), ..self }
    }

    pub fn set_items(&mut self, items: impl IntoIterator<Item = Item>) {
        self.all_items = items.into_iter().collect();
        self.apply_filter();
    }

    /// Like [`Self::set_items`], but keeps the cursor on the item with the same label.
    pub fn update_items(&mut self, items: impl IntoIterator<Item = Item>) {
        let label: String =
            self.items.get(self.scroll.cursor).map_or_default(|item| item.label.clone());
        self.set_items(items);
        let index: Option<usize> =
            self.items.iter().position(|item| !label.is_empty() && item.label == label);
        self.scroll.cursor =
            index.unwrap_or(self.scroll.cursor.min(self.items.len().saturating_sub(1)));
    }

    /// A match in the label outranks any match in the detail.
    fn apply_filter(&mut self) {
        let typed: &str = self.filter.as_ref().map_or("", Input::value);
        self.items.clone_from(&self.all_items);
        if !typed.is_empty() {
            let pattern: Pattern =
                Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
            let (mut matcher, mut buffer): (Matcher, Vec<char>) = Default::default();
            let mut score_item = |item: &Item| -> Option<(bool, u32)> {
                let mut score_text =
                    |text: &str| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
                let label: Option<u32> = score_text(&item.label);
                Some((
                    label.is_some(),
                    label.or_else(|| score_text(&item.detail).filter(|_| !item.is_tabular))?,
                ))
            };
            self.items.retain(|item| score_item(item).is_some());
            self.items.sort_by_cached_key(|item| (Reverse(score_item(item)), item.label.len()));
        }
        self.items.sort_by_key(|item| Reverse(item.sort_key));
        self.label_width = self
            .items
            .iter()
            .map(|item| item.label.chars().count())
            .fold(0, usize::max)
            .min(MAX_LABEL_WIDTH);
    }

    fn get_row_height(&self, row: usize, width: u16) -> usize {
        let width: u16 = width.saturating_sub(POINTER_WIDTH);
        let (text, indent): (String, usize) = self.items[row].format(self.label_width, width);
        find_line_breaks(&text, width, indent).len()
    }

    fn fit_to(&mut self, area: Rect) {
        let column: Rect = area.centered_horizontally(Constraint::Length(MAX_WIDTH));
        let width: u16 = column.width.saturating_sub(2);
        // A filtered menu keeps its size while the user types.
        let line_count: usize = match self.filter {
            Some(_) => usize::from(area.height) * 3 / 4,
            None => (0..self.items.len())
                .take(area.height.into())
                .map(|row| self.get_row_height(row, width))
                .sum(),
        };
        self.frame = column.centered_vertically(Constraint::Length(
            (line_count + 2).min(area.height.into()) as u16,
        ));
        let rows: Rect =
            split_top(self.frame.inner(Margin::new(1, 1)), self.filter.is_some().into())[1];
        self.scroll =
            self.scroll.fit_to(rows, self.items.len(), |row| self.get_row_height(row, width));
    }

    fn render(&self, theme: &Theme, buffer: &mut Buffer) -> Option<Position> {
        let inner: Rect = draw_window(theme, &self.title, self.frame, buffer);
        let width: u16 = self.scroll.area.width.saturating_sub(POINTER_WIDTH);
        let rows = self.items.iter().enumerate().skip(self.scroll.top).map(|(row, item)| {
            let (text, indent): (String, usize) = item.format(self.label_width, width);
            let mut text: Styled = Styled::plain(text);
            text.patch_style(0..Styled::plain(&item.label).as_str().len(), theme.accent);
            let is_current: bool = row == self.scroll.cursor;
            let mut lines: Lines = text.wrap(width, indent);
            for (index, line) in lines.iter_mut().enumerate() {
                line.spans.insert(0, if is_current && index == 0 { "▸ " } else { "  " }.into());
                line.style = style_if(is_current, theme.cursor);
            }
            lines
        });
        draw_rows(rows, self.scroll.area, buffer);
        if self.items.is_empty() {
            draw_message("Nothing matches.", theme.faint, self.scroll.area, buffer);
        }
        let filter: &Input = self.filter.as_ref().filter(|_| !inner.is_empty())?;
        draw_lines(
            [Styled::new("> ", theme.key).append(filter.value(), theme.text).to_line()],
            inner,
            buffer,
        );
        Some(Position::new(
            inner.x + (2 + filter.visual_cursor()).min(inner.width.into()) as u16,
            inner.y,
        ))
    }
}

/// What distinguishes one menu from another.
pub trait MenuContent {
    const ID: Action;
    const KEY_HINTS: &[KeyHint] = &[(Action::Open, "open")];
    /// Whether the menu stays open when an item is chosen.
    const STAYS_OPEN: bool = false;

    /// Receives every command. Returning a menu opens it.
    fn handle_command(&mut self, command: &Command, model: &mut Model) -> Option<Menu>;

    /// `menu` is `None` while it is closed. Returning a menu opens it.
    fn update(&mut self, _menu: Option<&mut Menu>, _model: &mut Model) -> Option<Menu> {
        None
    }

    /// Returns the action for the menu to handle in place of `action`, if any.
    fn intercept_action(
        &mut self,
        action: Action,
        _menu: &mut Menu,
        _model: &Model,
    ) -> Option<Action> {
        Some(action)
    }
}

pub struct MenuOverlay<C> {
    content: C,
    menu: Menu,
}

impl<C: MenuContent + 'static> MenuOverlay<C> {
    pub fn create(content: C) -> (Action, Box<dyn Overlay>) {
        (C::ID, Box::new(Self { content, menu: Menu::default() }))
    }

    fn open(&mut self, menu: Option<Menu>, model: &mut Model) {
        if let Some(menu) = menu {
            (self.menu, model.overlay) = (menu, Some(C::ID));
        }
    }
}

impl<C: MenuContent + 'static> Component for MenuOverlay<C> {
    fn update(&mut self, model: &mut Model) {
        let menu: Option<Menu> =
            self.content.update((model.overlay == Some(C::ID)).then_some(&mut self.menu), model);
        self.open(menu, model);
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        let menu: Option<Menu> = self.content.handle_command(command, model);
        self.open(menu, model);
    }
}

impl<C: MenuContent + 'static> Overlay for MenuOverlay<C> {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        let Some(action) = self.content.intercept_action(action, &mut self.menu, model) else {
            return true;
        };
        let Menu { items, scroll, .. }: &mut Menu = &mut self.menu;
        let item: Option<&Item> = items.get(scroll.cursor);
        match action {
            Action::Open if let Some(handler) = item.and_then(|item| item.on_open.as_ref()) => {
                model.overlay.take_if(|_| !C::STAYS_OPEN);
                handler(model);
            }
            Action::Delete if let Some(handler) = item.and_then(|item| item.on_delete.as_ref()) => {
                handler(model);
            }
            Action::Cancel | Action::Quit if !model.session.has_input => {
                model.effect = Some(Effect::Quit);
            }
            Action::Cancel => model.overlay = None,
            Action::AddBreakpoint if model.session.has_input => model.perform(action),
            _ if let Some(row) = scroll.find_destination(action, items.len()) => {
                scroll.move_to(row);
            }
            _ => return false,
        }
        true
    }

    fn handle_text(&mut self, event: &Event, _model: &mut Model) -> bool {
        use KeyCode::{Down, Enter, PageDown, PageUp, Tab, Up};
        let is_navigation: bool = event
            .as_key_event()
            .is_some_and(|key| matches!(key.code, Enter | Tab | Up | Down | PageUp | PageDown));
        let Some(filter) = self.menu.filter.as_mut().filter(|_| !is_navigation) else {
            return false;
        };
        edit_input(filter, event);
        self.menu.apply_filter();
        self.menu.scroll.move_to(0);
        true
    }

    fn handle_click(&mut self, position: Position, model: &mut Model) {
        let menu: &Menu = &self.menu;
        let get_height = |row: usize| -> usize { menu.get_row_height(row, menu.scroll.area.width) };
        if let Some((row, _)) = menu.scroll.find_row_at(position, menu.items.len(), get_height) {
            self.menu.scroll.cursor = row;
            self.handle_action(Action::Open, model);
        }
    }

    fn prepare(&mut self, areas: OverlayAreas, _model: &Model) {
        self.menu.fit_to(areas.popup);
    }

    fn render(&self, _areas: OverlayAreas, buffer: &mut Buffer, model: &Model) -> Option<Position> {
        self.menu.render(&model.settings.theme, buffer)
    }

    fn get_key_hints(&self) -> Vec<KeyHint> {
        [C::KEY_HINTS, &[(Action::Down, "moves")]].concat()
    }

    fn quits_on_cancel(&self, model: &Model) -> bool {
        !model.session.has_input
    }
}

/// Applies a key or a paste to `input`. Pasted line ends become spaces, so a paste never submits.
pub fn edit_input(input: &mut Input, event: &Event) {
    let Event::Paste(text) = event else {
        input.handle_event(event);
        return;
    };
    for character in text.trim_matches(char::is_control).chars().take(MAX_PASTED_CHARACTERS) {
        input.handle(InputRequest::InsertChar(if character.is_control() {
            ' '
        } else {
            character
        }));
    }
}
