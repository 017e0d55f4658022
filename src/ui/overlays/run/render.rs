//! Drawing an execution: each instruction's value in one lane, and the selected one's in every lane.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::playback::{Playback, Recording};
use crate::config::{Action, Theme};
use crate::exec::{Executed, Produced};
use crate::query::{CheckStatus, Execution, NOT_CHECKED, RunReport};
use crate::ui::model::Model;
use crate::ui::text::draw::{create_border, draw_block, draw_lines, style_if};
use crate::ui::text::{Lines, Styled, elide_middle};
use crate::ui::widgets::{format_run_verdict, get_status_mark, style_row};

pub fn format_summary(progress_percent: u8, width: u16, model: &Model) -> Lines {
    let theme: &Theme = &model.settings.theme;
    let paragraphs: Vec<Styled> = match &model.run_report.result {
        Some(Ok(report)) => describe_report(report, model),
        Some(Err(error)) => vec![Styled::new(error.to_string(), theme.error)],
        None => vec![Styled::new(
            format!("Running it after every pass… {progress_percent}%"),
            theme.faint,
        )],
    };
    paragraphs.iter().flat_map(|paragraph| paragraph.wrap_with_margin(width, 3)).collect()
}

fn describe_report(report: &RunReport, model: &Model) -> Vec<Styled> {
    let theme: &Theme = &model.settings.theme;
    let add_key =
        |text: String, action: Action| Styled::plain(format!("{text} ({})", model.get_key(action)));
    let mut paragraphs: Vec<Styled> = vec![format_run_verdict(theme, report)];
    if let Some(miscompile) = &report.miscompile {
        paragraphs.extend(
            miscompile
                .first_value
                .iter()
                .map(|value| add_key(value.to_string(), Action::NextWarning)),
        );
        paragraphs.extend(
            miscompile
                .decisions
                .last()
                .map(|decision| add_key(decision.to_string(), Action::NextDecision)),
        );
    }
    // The verdict `unchecked` already includes the first caveat.
    paragraphs.extend(
        report
            .caveats
            .iter()
            .skip((report.status == CheckStatus::Unchecked).into())
            .map(|caveat| Styled::plain(caveat.to_string())),
    );
    if report.miscompile.is_none() && report.coverage.bytes.all > 0 {
        paragraphs.extend(
            [&report.coverage.to_string(), NOT_CHECKED].map(|text| Styled::new(text, theme.faint)),
        );
    }
    paragraphs
}

/// Draws a border with `title` along the top of `frame`, and returns the area below it.
fn draw_section(theme: &Theme, title: &Styled, frame: Rect, buffer: &mut Buffer) -> Rect {
    draw_block(create_border(false).border_style(theme.border), title, frame, buffer)
}

fn is_active(step: &Executed, lane: usize) -> bool {
    step.exec >> lane & 1 == 1
}

fn format_values(step: &Executed, lane: usize) -> String {
    let values = step.values.iter().map(|value| {
        format!(
            "{}{}",
            if value.name.as_ref() == Produced::STORED { "→ " } else { "" },
            value.text(lane)
        )
    });
    values.collect::<Vec<String>>().join(", ")
}

pub fn draw_code(playback: &Playback, frame: Rect, buffer: &mut Buffer, model: &Model) {
    let (theme, lane): (&Theme, usize) = (&model.settings.theme, playback.lane);
    let Recording { execution, pass, rows, .. }: &Recording = &playback.recording;
    let (sign, style): (&str, Style) =
        (model.run_report.get().and_then(|report| report.get_status_after(&pass.id)))
            .map_or(("", theme.text), |status| get_status_mark(theme, status));
    let wave: String =
        (playback.get_current_step().filter(|_| execution.input.threads() > execution.wave_size))
            .map_or_default(|step| format!("wave {}, ", step.wave));
    let more: &str = if execution.recording.is_cut_short { "+" } else { "" };
    let title: Styled = Styled::new(format!(" after {} ", pass.id), theme.title)
        .append(sign, style)
        .append(
            format!(
                "  step {}/{}{more}  {wave}lane {lane}",
                playback.step + 1,
                playback.get_steps().len()
            ),
            theme.text,
        )
        .append(format!("  {} ", execution.arguments[lane].join(", ")), theme.faint);
    let area: Rect = draw_section(theme, &title, frame, buffer);
    let width: usize = usize::from(area.width / 5).clamp(12, 34);
    let lines = (playback.scroll.top..rows.len()).map(|row| {
        let is_current: bool = playback.get_current_step().is_some_and(|step| step.line == row);
        let value: Styled = match playback.find_latest_visit(row) {
            Some((step, _)) if is_active(step, lane) => Styled::new(
                elide_middle(&format_values(step, lane), width),
                if is_current { theme.key } else { theme.number },
            ),
            Some(_) => Styled::new("off", theme.faint),
            None => Styled::default(),
        };
        (Styled::default().pad_to(width.saturating_sub(value.width())).concat(&value))
            .append(if is_current { " ▸" } else { "  " }, theme.accent)
            .concat(&style_row(rows, row, None, model, |_| {}))
            .to_line()
            .style(style_if(row == playback.scroll.cursor, theme.cursor))
    });
    draw_lines(lines, area, buffer);
}

pub fn draw_wave(theme: &Theme, playback: &Playback, frame: Rect, buffer: &mut Buffer) {
    let Execution { wave_size: lane_count, ref stop, .. }: Execution = playback.recording.execution;
    let stop: Styled = (stop.as_ref().filter(|_| playback.step + 1 >= playback.get_steps().len()))
        .map_or_default(|stop| Styled::new(format!(" the run stops here: {stop} "), theme.warning));
    let Some((step, count)) = playback.find_latest_visit(playback.scroll.cursor) else {
        draw_section(
            theme,
            &Styled::new(" the selected line has not run so far ", theme.faint).concat(&stop),
            frame,
            buffer,
        );
        return;
    };
    let names: Vec<&str> = step.values.iter().map(|value| &*value.name).collect();
    let repeats: String = if count > 1 { format!("  run {count} times") } else { String::new() };
    let title: Styled = Styled::new(format!(" {}", names.join(", ")), theme.title).append(
        format!("  exec {:#0digits$x}{repeats} ", step.exec, digits = lane_count / 4 + 2),
        theme.text,
    );
    let area: Rect = draw_section(theme, &title.concat(&stop), frame, buffer);
    let cells: Vec<String> = (0..lane_count)
        .map(|lane| match format_values(step, lane) {
            _ if !is_active(step, lane) => "·".to_owned(),
            values if values.is_empty() => "on".to_owned(),
            values => values,
        })
        .collect();
    let row_width: usize = usize::from(area.width).saturating_sub(5).max(1);
    let width: usize =
        cells.iter().map(|cell| cell.chars().count() + 1).fold(1, usize::max).min(row_width);
    let column_count: usize = (1 << (row_width / width).ilog2()).min(lane_count);
    let (row_count, height): (usize, usize) =
        (lane_count / column_count, usize::from(area.height).max(1));
    let top: usize = (playback.lane / column_count)
        .saturating_sub(height / 2)
        .min(row_count.saturating_sub(height));
    let lines = (top..row_count).map(|row| {
        let first: usize = row * column_count;
        let mut line: Styled = Styled::new(format!(" {first:>2}: "), theme.faint);
        for (lane, cell) in cells.iter().enumerate().skip(first).take(column_count) {
            let (pointer, style): (&str, Style) =
                match (lane == playback.lane, is_active(step, lane)) {
                    (true, _) => ("▸", theme.key),
                    (false, true) => ("", theme.text),
                    (false, false) => ("", theme.faint),
                };
            line = line.append(format!("{:>width$}", format!("{pointer}{cell}")), style);
        }
        line.to_line()
    });
    draw_lines(lines, area, buffer);
}
