//! Plots of the instruction count and the peak pressure along the timeline.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Sparkline, SparklineBar, Widget};

use super::list::{PEAK_WIDTH, format_peak};
use crate::analysis::Kind;
use crate::config::Theme;
use crate::timeline::{Timeline, TimelineEntry};
use crate::ui::model::Model;
use crate::ui::text::Styled;
use crate::ui::text::draw::{draw_lines, split_bottom, split_left, split_top};

const NAME_WIDTH: u16 = 8;

/// A value and its label for each pass.
type Series = Vec<(u32, String)>;

/// Draws each series with its value at the selected pass. A column shows the maximum of its passes,
/// so that no peak is lost.
pub fn draw_plots(timeline: &Timeline, area: Rect, buffer: &mut Buffer, model: &Model) {
    let (entries, theme): (&[TimelineEntry], &Theme) = (&timeline.entries, &model.settings.theme);
    let selected: Option<usize> =
        entries.iter().position(|entry| Some(&entry.pass) == model.passes.selected.as_ref());
    let instructions =
        entries.iter().map(|entry| (entry.instructions as u32, entry.instructions.to_string()));
    let collect_peaks = |kind: Kind| -> Series {
        model
            .passes
            .peaks
            .iter()
            .map(|peak| peak.map_or_default(|peak| (peak.counts[kind], format_peak(peak, kind))))
            .collect()
    };
    let mut plots: Vec<(&str, Series)> = vec![("instrs", instructions.collect())];
    if model.passes.peaks.iter().any(Option::is_some) {
        plots.extend([("VGPRs", collect_peaks(Kind::Vgpr)), ("SGPRs", collect_peaks(Kind::Sgpr))]);
    }
    let [mut rest, axis]: [Rect; 2] =
        split_bottom(area, u16::from(usize::from(area.height) > plots.len()));
    let height: u16 = (rest.height / plots.len() as u16).max(1);
    let column_count: usize =
        usize::from(area.width.saturating_sub(NAME_WIDTH + PEAK_WIDTH as u16 + 1))
            .min(entries.len());
    let get_column = |entry: usize| -> usize { entry * column_count / entries.len() };
    for (name, series) in plots {
        let [row, below]: [Rect; 2] = split_top(rest, height);
        let [name_area, right]: [Rect; 2] = split_left(row, NAME_WIDTH);
        let [bars_area, value_area]: [Rect; 2] = split_left(right, column_count as u16);
        let mut maxima: Vec<u64> = vec![0; column_count];
        for (index, (value, _)) in series.iter().enumerate().filter(|_| column_count > 0) {
            maxima[get_column(index)] = maxima[get_column(index)].max((*value).into());
        }
        let bars = maxima.into_iter().enumerate().map(|(column, maximum)| {
            SparklineBar::from(maximum).style(if selected.map(get_column) == Some(column) {
                theme.key
            } else {
                theme.faint
            })
        });
        Sparkline::default().data(bars).render(bars_area, buffer);
        let value: &str =
            selected.and_then(|index| series.get(index)).map_or("", |(_, label)| label);
        for (text, style, area) in [(name, theme.faint, name_area), (value, theme.text, value_area)]
        {
            draw_lines(
                [Styled::new(format!(" {text}"), style).to_line()],
                split_bottom(area, 1)[1],
                buffer,
            );
        }
        rest = below;
    }
    let pointer: Option<Styled> = selected.map(|index| {
        Styled::default().pad_to(usize::from(NAME_WIDTH) + get_column(index)).append("▴", theme.key)
    });
    draw_lines(pointer.as_ref().map(Styled::to_line), axis, buffer);
}
