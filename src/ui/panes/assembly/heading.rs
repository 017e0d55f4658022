//! The pane's title, and the resource usage above the assembly.

use crate::code::asm::Resources;
use crate::config::{Action, Theme};
use crate::query::Assembly;
use crate::timeline::ChangeCounts;
use crate::ui::model::Model;
use crate::ui::text::{Lines, Styled, pack_rows};
use crate::ui::widgets::format_resources;

/// Returns the title and the lines under it. The occupancy goes into the title if it fits there.
/// `loop_change` describes what the what-if does to the innermost loops.
pub fn format_heading(loop_change: Option<&str>, width: u16, model: &Model) -> (String, Lines) {
    let Some(output) = model.assembly.get() else { return Default::default() };
    let (Assembly { code, baseline, .. }, theme): (&Assembly, &Theme) =
        (&output.assembly, &model.settings.theme);
    let counts: ChangeCounts = model.listings.assembly.rows.count_changes();
    let is_changed: bool = counts != ChangeCounts::default();
    let status: Option<String> = match baseline {
        None => (!output.diagnostics.is_empty())
            .then(|| format!("! {} messages", model.get_key(Action::Messages))),
        Some(_) => {
            Some(if is_changed { format!("what-if {counts}") } else { "no difference".to_owned() })
        }
    };
    let mut title: Vec<String> =
        model.occupancy.iter().map(ToString::to_string).chain(status).collect();
    let title_width: usize =
        "[3 Assembly]".len() + title.iter().map(|part| part.chars().count() + 2).sum::<usize>();
    let mut lines: Lines = Vec::new();
    if model.occupancy.is_some() && title_width > width.into() {
        lines = Styled::new(title.remove(0), theme.title).wrap(width, 0);
    }
    let before: &Resources = &baseline.as_ref().unwrap_or(code).resources;
    lines.extend(
        pack_rows(format_resources(theme, before, &code.resources), width.into())
            .iter()
            .map(Styled::to_line),
    );
    if let Some(change) = loop_change.filter(|_| is_changed) {
        lines.extend(Styled::new(change, theme.warning).wrap(width, 0));
    }
    (title.join("  "), lines)
}
