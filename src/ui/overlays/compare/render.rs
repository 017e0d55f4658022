//! Drawing a comparison: the summary with its causes, and each side of the diff.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::symbols::border::{PLAIN, Set};
use ratatui::text::Line;
use ratatui::widgets::Block;

use super::view::ComparisonView;
use crate::compile::Error;
use crate::config::Theme;
use crate::query::compare::text::{format_first_decision, format_method};
use crate::query::{Cause, Comparison};
use crate::ui::model::{Model, Rows};
use crate::ui::text::draw::{create_border, draw_block, draw_lines};
use crate::ui::text::{Lines, Styled, pack_rows};
use crate::ui::widgets::{format_resources, get_row_mark_style, style_row};

type Causes = Result<Arc<Vec<Cause>>, Error>;

pub fn draw_side(
    theme: &Theme,
    title: &str,
    lines: impl Iterator<Item = Line<'static>>,
    is_right: bool,
    area: Rect,
    buffer: &mut Buffer,
) {
    let block: Block = create_border(is_right)
        .border_set(Set { top_left: "┬", ..PLAIN })
        .border_style(theme.border);
    let inner: Rect =
        draw_block(block, &Styled::new(title, theme.text.patch(theme.title)), area, buffer);
    draw_lines(lines, inner, buffer);
}

pub fn format_row(
    rows: &Rows,
    index: usize,
    hidden_columns: usize,
    model: &Model,
) -> Line<'static> {
    let (sign, sign_style, background): (&str, Style, Style) =
        get_row_mark_style(&model.settings.theme, &rows[index]);
    let mut line: Line =
        style_row(rows, index, None, model, |_| {}).to_scrolled_line(hidden_columns);
    line.spans.splice(..0, Styled::new(sign, sign_style).to_line().spans);
    line.style(background)
}

pub fn format_summary(
    theme: &Theme,
    view: &ComparisonView,
    causes: Option<&Causes>,
    width: u16,
) -> Lines {
    let comparison: &Comparison = &view.comparison;
    let mut paragraphs: Vec<Styled> = match (&comparison.left, &comparison.right) {
        (Ok(left), Ok(right)) => {
            pack_rows(format_resources(theme, &left.resources, &right.resources), width.into())
        }
        (left, right) => [("left", left), ("right", right)]
            .into_iter()
            .filter_map(|(side, result)| {
                Some(Styled::new(
                    format!("no assembly on the {side}: {}", result.as_ref().err()?),
                    theme.error,
                ))
            })
            .collect(),
    };
    match causes {
        None => paragraphs.push(Styled::new("seeking the causes…", theme.faint)),
        Some(Err(error)) => {
            paragraphs.push(Styled::new(format!("no causes: {error}"), theme.error));
        }
        Some(Ok(causes)) => {
            for group in causes.chunk_by(|left, right| format_method(left) == format_method(right))
            {
                let style: Style = if group[0].is_certain { theme.key } else { theme.warning };
                paragraphs.extend(group.iter().map(|cause| Styled::new(cause.to_string(), style)));
                paragraphs
                    .push(Styled::new(format!("  {}", format_method(&group[0])), theme.faint));
            }
        }
    }
    paragraphs.push(match &comparison.first_difference {
        Some(pass) => Styled::plain("first pass that differs: ").append(&pass.id, theme.key),
        None => Styled::new("no pass differs", theme.good),
    });
    if let Some([left, right]) = format_first_decision(comparison) {
        paragraphs.push(
            Styled::new("first decision that differs, left: ", theme.faint)
                .append(left, theme.text),
        );
        paragraphs.push(Styled::new("right: ", theme.faint).append(right, theme.text));
    }
    paragraphs.extend(view.note.iter().map(|note| Styled::new(note, theme.warning)));
    paragraphs.iter().flat_map(|paragraph| paragraph.wrap(width, 2)).collect()
}
