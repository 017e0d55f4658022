//! The rows of the pass list.

use ratatui::text::Line;
use rustc_hash::FxHashMap;

use crate::analysis::Kind;
use crate::config::Theme;
use crate::llvm::Pass;
use crate::query::registers::Peak;
use crate::timeline::{ChangeCounts, TimelineEntry};
use crate::ui::model::Model;
use crate::ui::text::draw::style_if;
use crate::ui::text::{Styled, elide_middle};
use crate::ui::widgets::get_status_mark;

/// A narrower list shows a peak only where a pass raises it.
const MIN_WIDTH_FOR_PEAKS: usize = 38;
pub const PEAK_WIDTH: usize = 6;

#[expect(clippy::struct_excessive_bools, reason = "the flags are independent")]
pub struct PassRow<'a> {
    pub pass: &'a Pass,
    /// `None` before the timeline arrives, and if LLVM never ran the pass.
    entry: Option<&'a TimelineEntry>,
    pub has_stepper: bool,
    is_skipped: bool,
    pub has_failed: bool,
    pub is_selected: bool,
}

/// Unless `shows_all`, leaves out the passes that did nothing.
pub fn list_rows(model: &Model, shows_all: bool) -> Vec<PassRow<'_>> {
    let entries =
        model.passes.get_timeline_so_far().into_iter().flat_map(|timeline| &timeline.entries);
    let entries: FxHashMap<&str, &TimelineEntry> =
        entries.map(|entry| (&*entry.pass.id, entry)).collect();
    let failing: Option<&String> = model.passes.get_failing_pass();
    (model.session.module.iter().flat_map(|module| module.get_passes()))
        .map(|pass| PassRow {
            pass,
            entry: entries.get(&*pass.id).copied(),
            has_stepper: model.has_stepper(pass),
            is_skipped: model.what_ifs.current.skipped.contains(&pass.name),
            has_failed: failing == Some(&pass.id),
            is_selected: Some(pass) == model.passes.selected.as_ref(),
        })
        .filter(|row| {
            [shows_all, row.has_failed, row.is_skipped, row.is_selected].contains(&true)
                || row.entry.is_some_and(|entry| entry.changed || !entry.messages.is_empty())
                || (row.has_stepper && (row.entry.is_some() || failing.is_none()))
        })
        .collect()
}

pub fn format_row(row: &PassRow, width: usize, model: &Model) -> Line<'static> {
    let theme: &Theme = &model.settings.theme;
    let changed: Option<&TimelineEntry> = row.entry.filter(|entry| entry.changed);
    let outcome: Styled = match changed {
        _ if row.has_failed => Styled::new(" ✗ failed", theme.error),
        _ if row.is_skipped => Styled::new(" off", theme.warning),
        Some(entry) => format_counts(theme, entry.get_change_counts()),
        None => Styled::default(),
    };
    let shows_peaks: bool = width >= MIN_WIDTH_FOR_PEAKS && !model.passes.peaks.is_empty();
    let peak: Styled = match row.entry.and_then(|entry| model.passes.get_peak_after(entry)) {
        Some((peak, Some(_))) => {
            Styled::new(format!(" ↑{}v", peak.counts[Kind::Vgpr]), theme.warning)
        }
        Some((peak, None)) if shows_peaks => {
            Styled::new(format!(" {}v", format_peak(peak, Kind::Vgpr)), theme.faint)
        }
        _ => Styled::default(),
    };
    let padding: usize = if shows_peaks { PEAK_WIDTH.saturating_sub(peak.width()) } else { 0 };
    let has_messages: bool = row.entry.is_some_and(|entry| !entry.messages.is_empty());
    let suffix: Styled = Styled::new(if has_messages { " !" } else { "" }, theme.warning)
        .concat(&outcome)
        .concat(&Styled::default().pad_to(padding))
        .concat(&peak);
    let status: Styled =
        (model.run_report.get().and_then(|report| report.get_status_after(&row.pass.id)))
            .map(|status| get_status_mark(theme, status))
            .map_or_default(|(sign, style)| Styled::new(format!("{sign} "), style));
    let name_width: usize = width.saturating_sub(suffix.width() + 1);
    let name: String = elide_middle(&row.pass.id, name_width.saturating_sub(3 + status.width()));
    Styled::new(if row.is_selected { "▸" } else { " " }, theme.accent)
        .append(if row.has_stepper { "◆ " } else { "  " }, theme.accent)
        .concat(&status)
        .append(name, style_if(changed.is_none() && !row.has_failed, theme.faint))
        .pad_to(name_width)
        .concat(&suffix)
        .to_line()
        .style(style_if(row.is_selected, theme.cursor))
}

fn format_counts(theme: &Theme, ChangeCounts { added, removed, moved }: ChangeCounts) -> Styled {
    [('+', added, theme.added), ('-', removed, theme.removed), ('↕', moved, theme.moved)]
        .into_iter()
        .filter(|(_, count, _)| *count > 0)
        .fold(Styled::default(), |text, (sign, count, style)| {
            text.append(format!(" {sign}{count}"), style)
        })
}

pub fn format_peak(peak: Peak, kind: Kind) -> String {
    format!("{}{}", if peak.is_upper_bound { "≤" } else { "" }, peak.counts[kind])
}
