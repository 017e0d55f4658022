//! The traits that panes and overlays implement.
//!
//! A component owns its state and its tasks. It reads the selection from the [`Model`], publishes
//! there what others need, and reaches another component only by emitting a [`Command`].

use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use super::model::{Command, CursorInfo, Model};
use super::text::Lines;
use crate::config::Action;

pub trait Component {
    /// Requests data for the current selection and polls the results. It runs after every event,
    /// visible or not, so it must be cheap when nothing has changed.
    fn update(&mut self, _model: &mut Model) {}

    /// Receives every command, focused or not.
    fn handle_command(&mut self, _command: &Command, _model: &mut Model) {}
}

pub trait Pane: Component {
    /// Receives `action` while focused. Returning false broadcasts it as [`Command::Perform`].
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool;

    fn handle_click(&mut self, _position: Position, _model: &mut Model) {}

    /// Handles the mouse wheel.
    fn scroll_by(&mut self, delta: isize, model: &mut Model);

    fn get_layout_hints(&self, model: &Model) -> LayoutHints;

    /// Returns the width that the pane needs. `offered` is a size that would suit its neighbour.
    fn get_preferred_width(&self, _offered: Size, _model: &Model) -> usize {
        usize::MAX
    }

    /// Positions the viewport on `area` before [`Self::render`].
    fn prepare(&mut self, _area: Rect, _model: &mut Model) {}

    /// Draws the visible rows, and returns the text that follows the pane's name in its border.
    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String;

    fn describe_cursor(&self, model: &Model) -> CursorInfo;

    /// Clears a selection that the pane holds. Returns whether there was one.
    fn clear_selection(&mut self) -> bool {
        false
    }

    fn as_searchable(&mut self) -> Option<&mut dyn Searchable> {
        None
    }
}

pub trait Searchable {
    /// A local pane is searched only when a search starts in it, and then before the others.
    fn is_local(&self) -> bool {
        false
    }

    /// Returns the matching rows, in ascending order.
    fn find_matches(&mut self, model: &Model) -> Vec<usize>;

    fn get_cursor_row(&self, model: &Model) -> usize;

    fn go_to_match(&mut self, row: usize, model: &mut Model);
}

/// A part of the screen's body. Panes with the same region are shown one at a time.
///
/// ```text
/// SideTop    │ AboveLeft  │ Right
///            │ Left       │
/// SideBottom │ BottomLeft │ BottomRight
/// ```
///
/// A small screen has only `Left` and `Right`, with all other panes as tabs below them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Region {
    SideTop,
    SideBottom,
    AboveLeft,
    Left,
    Right,
    BottomLeft,
    BottomRight,
}

pub struct PaneEntry {
    /// The action that focuses the pane. It also supplies the pane's name and key.
    pub id: Action,
    pub region: Region,
    pub pane: Box<dyn Pane>,
}

impl PaneEntry {
    pub fn new(id: Action, region: Region, pane: impl Pane + 'static) -> Self {
        Self { id, region, pane: Box::new(pane) }
    }
}

#[derive(Clone, Copy, Default)]
pub struct LayoutHints {
    /// The pane has no content, so it gets no area or tab unless it is focused.
    pub is_hidden: bool,
    /// The pane asks to be shown in place of the first one of its region.
    pub claims_region: bool,
    /// Until the user selects a tab, the first with the highest rank is shown.
    pub tab_rank: u8,
    /// As a tab it needs more height than usual.
    pub is_tall: bool,
    /// `None` takes all the height that is available.
    pub row_count: Option<usize>,
}

/// The areas that an overlay may cover.
#[derive(Clone, Copy, Default)]
pub struct OverlayAreas {
    /// Everything between the header and the footer.
    pub page: Rect,
    /// `page` without the banner.
    pub popup: Rect,
    /// The panes only.
    pub body: Rect,
    pub footer: Rect,
}

pub type KeyHint = (Action, &'static str);

/// Covers the panes and takes the keys while its id is in [`Model::overlay`].
pub trait Overlay: Component {
    /// Returning false leaves `action` to the shell, which closes the overlay on `Cancel`.
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool;

    /// Receives a key or pasted text before it is mapped to an action. Returns whether it was used.
    fn handle_text(&mut self, _event: &Event, _model: &mut Model) -> bool {
        false
    }

    fn handle_click(&mut self, _position: Position, _model: &mut Model) {}

    /// Positions the viewport before [`Self::render`].
    fn prepare(&mut self, _areas: OverlayAreas, _model: &Model) {}

    /// Returns the position of the terminal's cursor, if text is being typed.
    fn render(&self, areas: OverlayAreas, buffer: &mut Buffer, model: &Model) -> Option<Position>;

    fn get_key_hints(&self) -> Vec<KeyHint> {
        vec![(Action::Down, "scrolls")]
    }

    fn quits_on_cancel(&self, _model: &Model) -> bool {
        false
    }

    /// Returns the lines that replace the footer, if any.
    fn format_footer(&self, _width: u16, _model: &Model) -> Option<Lines> {
        None
    }
}
