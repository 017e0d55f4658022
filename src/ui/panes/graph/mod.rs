//! The CFG pane: the blocks around the code's current one. Its cursor is the code's.

mod cfg;
mod render;
mod routing;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::config::Action;
use crate::ui::component::{Component, LayoutHints, Pane};
use crate::ui::model::{CursorInfo, Listing, ListingKind, Model};
use crate::ui::text::get_row_delta;
use cfg::Graph;

#[derive(Default)]
pub struct GraphPane {
    /// As in the last frame.
    height: u16,
}

fn move_by_blocks(delta: isize, model: &mut Model) {
    let code: &Listing = &model.listings.code;
    let Some(graph) = Graph::from_rows(&code.rows) else { return };
    let block: usize = graph.find_block_at(code.get_active_row()).saturating_add_signed(delta);
    let row: usize = graph.blocks[block.min(graph.blocks.len() - 1)].row;
    model.move_cursor(ListingKind::Code, row);
}

impl Component for GraphPane {}

impl Pane for GraphPane {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        get_row_delta(action, self.height).inspect(|delta| move_by_blocks(*delta, model)).is_some()
    }

    fn scroll_by(&mut self, delta: isize, model: &mut Model) {
        move_by_blocks(delta.signum(), model);
    }

    fn get_layout_hints(&self, model: &Model) -> LayoutHints {
        let row_count: usize = 2 * model.listings.code.rows.get_max_block_count();
        LayoutHints { is_tall: true, row_count: Some(row_count), ..LayoutHints::default() }
    }

    fn prepare(&mut self, area: Rect, _model: &mut Model) {
        self.height = area.height;
    }

    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
        Graph::from_rows(&model.listings.code.rows)
            .map_or_default(|graph| render::draw_graph(&graph, area, buffer, model))
    }

    fn describe_cursor(&self, model: &Model) -> CursorInfo {
        CursorInfo::new(model.listings.code.get_current_text(), &[])
    }
}
