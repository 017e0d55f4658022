//! The lines above and below the panes. Each is a pure function of the model.

mod banner;
mod footer;
mod header;
mod status;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};

pub use banner::collect_alerts;
pub use status::describe_step;

use super::component::{Overlay, OverlayAreas};
use super::model::Model;
use super::text::draw::{draw_lines, draw_rows, split_bottom, split_left, split_top};
use super::text::{Lines, Styled};
use crate::config::Theme;

/// Most sentences fit in this many lines, so the panes seldom move while stepping.
const SENTENCE_LINES: u16 = 2;

pub struct Bars {
    header: (Lines, Rect),
    status: (Lines, Rect),
    /// The banner, the introduction and the sentence.
    plain: [(Lines, Rect); 3],
    footer: Lines,
    pub areas: OverlayAreas,
    pub typical_body_height: u16,
}

impl Bars {
    /// Formats the bars and divides `screen` among them. What does not fit gets an empty area.
    pub fn new(screen: Rect, overlay: Option<&dyn Overlay>, model: &Model) -> Self {
        let clamp_height = |lines: &Lines, max: u16| -> u16 { lines.len().min(max.into()) as u16 };
        let header: Lines = header::format_header(model, screen.width);
        let banner: Lines = banner::format_banner(model, screen);
        let sentence: Lines = status::format_sentence(model, screen.width);
        let status: Lines = status::format_status(model, screen.width);
        let introduction: Lines = status::format_introduction(model, screen.width);
        let mut footer: Lines = footer::format_footer(overlay, model, screen.width);

        let [header_area, rest]: [Rect; 2] =
            split_top(screen, clamp_height(&header, (screen.height / 8).clamp(1, 2)));
        let [page, last_line]: [Rect; 2] = split_bottom(rest, 1);
        let [banner_area, popup]: [Rect; 2] =
            split_top(page, clamp_height(&banner, screen.height / 3));
        let sentence_height: u16 =
            clamp_height(&sentence, u16::MAX).max(SENTENCE_LINES).min(popup.height / 2);
        let [rest, sentence_area]: [Rect; 2] = split_bottom(popup, sentence_height);
        let [rest, status_area]: [Rect; 2] = split_bottom(rest, clamp_height(&status, rest.height));
        let [body, introduction_area]: [Rect; 2] =
            split_bottom(rest, clamp_height(&introduction, rest.height / 4));
        // A long notice covers what is above it, until the next key.
        let footer_area: Rect =
            split_bottom(screen, clamp_height(&footer, screen.height / 2))[1].union(last_line);
        if overlay.is_some_and(|overlay| overlay.format_footer(screen.width, model).is_some()) {
            // The last line holds the text that is being typed.
            footer.drain(..footer.len().saturating_sub(footer_area.height.into()));
        }
        Self {
            header: (header, header_area),
            status: (status, status_area),
            plain: [
                (banner, banner_area),
                (introduction, introduction_area),
                (sentence, sentence_area),
            ],
            footer,
            areas: OverlayAreas { page, popup, body, footer: footer_area },
            typical_body_height: popup.height.saturating_sub(SENTENCE_LINES + 1),
        }
    }

    pub fn render(&self, buffer: &mut Buffer, model: &Model) {
        let activity: Styled = header::format_activity(model);
        let area: Rect = self.header.1;
        let [left, right]: [Rect; 2] =
            split_left(area, area.width.saturating_sub(activity.width() as u16));
        buffer.set_style(area, model.settings.theme.bar);
        buffer.set_style(self.status.1, model.settings.theme.bar);
        draw_rows([self.header.0.clone()], left, buffer);
        draw_lines([activity.to_line()], right, buffer);
        for (lines, area) in self.plain.iter().chain([&self.status]) {
            draw_rows([lines.clone()], *area, buffer);
        }
    }

    /// The footer is drawn last, since it may cover an overlay.
    pub fn render_footer(self, buffer: &mut Buffer, model: &Model) {
        let theme: &Theme = &model.settings.theme;
        Clear.render(self.areas.footer, buffer);
        buffer.set_style(self.areas.footer, theme.text.patch(theme.bar));
        draw_rows([self.footer], self.areas.footer, buffer);
    }
}
