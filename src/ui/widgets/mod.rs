//! Widgets and formatters that several components use.

mod listing;
mod menu;
mod page;
mod results;

pub use listing::{
    draw_listing, get_listing_hints, get_listing_width, get_row_mark_style, highlight_matches,
    style_row,
};
pub use menu::{Item, Menu, MenuContent, MenuOverlay, edit_input};
pub use page::Page;
pub use results::{format_figure, format_resources, format_run_verdict, get_status_mark};
