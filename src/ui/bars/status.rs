//! The lines under the panes: the pass's purpose, the position and verdict, and the step's sentence.

use ratatui::style::Style;
use ratatui::text::Line;

use crate::analysis::Kind;
use crate::compile::{PassTrace, Verdict};
use crate::config::{Action, Theme};
use crate::llvm::Pass;
use crate::timeline::TimelineEntry;
use crate::trace::{Step, counted};
use crate::ui::model::{Model, Replay};
use crate::ui::text::{Lines, Styled, pack_rows};

/// Formats the pass's purpose, until the user leaves the initial step.
pub fn format_introduction(model: &Model, width: u16) -> Lines {
    (model.replay.get())
        .filter(|replay| model.shows_diff || [0, replay.initial_step].contains(&replay.step))
        .and_then(|replay| replay.guide)
        .map_or_default(|guide| {
            Styled::new(guide.introduction.join(" "), model.settings.theme.accent)
                .wrap_with_margin(width, 1)
        })
}

pub fn format_status(model: &Model, width: u16) -> Lines {
    let theme: &Theme = &model.settings.theme;
    let replay: Option<&Replay> = model.replay.get();
    let text_width: usize = usize::from(width).saturating_sub(1);
    let position: Option<String> = replay.map(|replay| match replay.get_trace().steps.len() {
        count if model.shows_diff => format!("whole diff, {}", counted(count, "step")),
        count => format!("step {}/{count}", replay.step + 1),
    });
    let breakpoint_count: usize = model.breakpoints.iter_enabled().count();
    let parts: [Option<Styled>; 5] = [
        position.map(|position| Styled::new(position, theme.title)),
        model.passes.selected.as_ref().map(|pass| Styled::plain(&pass.id)),
        (breakpoint_count > 0).then(|| Styled::new(format!("●{breakpoint_count}"), theme.warning)),
        replay.map(|replay| format_verdict(model, &replay.traced, text_width)),
        replay.and_then(|replay| format_next_warning(model, replay)),
    ];
    let rows: Vec<Styled> = pack_rows(parts.into_iter().flatten(), text_width);
    let mut lines: Lines = rows.iter().flat_map(|row| row.wrap_with_margin(width, 1)).collect();
    lines.resize(lines.len().max(1), Line::default());
    lines
}

/// A stepper can match LLVM and still know that both are wrong.
fn format_next_warning(model: &Model, replay: &Replay) -> Option<Styled> {
    let step: usize =
        replay.find_next_warning().filter(|&step| step != replay.step || model.shows_diff)?;
    let kind: &str = if replay.get_trace().steps[step].is_fault { "fault" } else { "warning" };
    Some(Styled::new(format!("! {kind} at step {}", step + 1), model.settings.theme.error))
}

/// Truncates to `width` columns if the messages page has the rest.
fn format_verdict(model: &Model, traced: &PassTrace, width: usize) -> Styled {
    let (theme, verdict): (&Theme, &Verdict) = (&model.settings.theme, &traced.verdict);
    let (sign, style): (&str, Style) = match verdict {
        Verdict::Match => ("✓ ", theme.good),
        Verdict::Differs(_) | Verdict::LlvmFailed(_) => ("✗ ", theme.error),
        Verdict::Unchecked(_) => ("? ", theme.warning),
        Verdict::WhatIf { .. } | Verdict::Observed => ("", theme.accent),
    };
    let is_in_banner: bool =
        model.passes.get_failing_pass().is_some() && matches!(verdict, Verdict::LlvmFailed(_));
    let text: String = format!(
        "{sign}{}",
        if is_in_banner { verdict.name().to_owned() } else { traced.format_summary() }
    );
    if (verdict.get_detail().is_none() && traced.observed_decisions == 0)
        || text.chars().count() <= width
    {
        return Styled::new(text, style);
    }
    let more: String = format!("… {} shows it all", model.get_key(Action::Messages));
    let kept: usize = width.saturating_sub(more.chars().count()).max(verdict.name().len() + 2);
    Styled::new(format!("{text:.kept$}"), style).append(more, theme.faint)
}

/// Describes the focused pane's selection, or else the current step, or the pass.
pub fn format_sentence(model: &Model, width: u16) -> Lines {
    let paragraphs: Vec<Styled> = match (&model.cursor.description, &model.replay.result) {
        (Some(description), _) => vec![description.clone()],
        (_, Some(Ok(replay))) if !model.shows_diff => describe_step(&model.settings.theme, replay),
        (_, Some(Err(error))) => {
            vec![Styled::new(format!("no steps: {error}"), model.settings.theme.error)]
        }
        _ => model.passes.selected.iter().map(|pass| describe_pass(model, pass)).collect(),
    };
    paragraphs.iter().flat_map(|paragraph| paragraph.wrap_with_margin(width, 1)).collect()
}

pub fn describe_step(theme: &Theme, replay: &Replay) -> Vec<Styled> {
    let step: &Step = replay.get_current_step();
    let mut text: Styled = match (step.is_fault, step.observed) {
        (true, _) => Styled::new("fault: ", theme.error),
        (false, true) if !step.text.starts_with("observed: ") => {
            Styled::new("observed: ", theme.accent)
        }
        _ => Styled::default(),
    }
    .append(replay.format_step(step), theme.title);
    if let Some(decision) = &step.decision {
        let name: &str = decision.finding.refusal.unwrap_or(decision.question.name);
        text = text.append(format!("  [{}: {name}]", decision.question.kind.name()), theme.faint);
    }
    let mut paragraphs: Vec<Styled> = vec![text];
    paragraphs.extend(
        step.warning
            .iter()
            .map(|warning| Styled::new(format!("warning: {warning}"), theme.warning)),
    );
    if replay.traced.diverging.contains(&replay.step)
        && step.decision.as_ref().is_some_and(|decision| !decision.flipped)
    {
        paragraphs.push(Styled::new("without the what-if this went the other way", theme.accent));
    }
    if replay.get_trace().is_cut_short && replay.step == replay.get_last_step() {
        let text: &str = "the run goes on past its limit, so only its first steps are kept";
        paragraphs.push(Styled::new(text, theme.warning));
    }
    paragraphs
}

fn describe_pass(model: &Model, pass: &Pass) -> Styled {
    let theme: &Theme = &model.settings.theme;
    let entry: Option<&TimelineEntry> = model.passes.get_selected_entry();
    let outcome: String = match entry {
        _ if model.what_ifs.current.skipped.contains(&pass.name) => ": turned off".to_owned(),
        Some(entry) if entry.changed => {
            format!(
                ": {}, leaving {}",
                entry.get_change_counts(),
                counted(entry.instructions, "instruction")
            )
        }
        _ if model.passes.get_failing_pass() == Some(&pass.id) => ": LLVM failed here".to_owned(),
        Some(_) => ": no change".to_owned(),
        None => String::new(),
    };
    let mut text: Styled = Styled::new(&pass.title, theme.title).append(outcome, theme.text);
    if let Some((peak, Some(before))) = entry.and_then(|entry| model.passes.get_peak_after(entry)) {
        let after: u32 = peak.counts[Kind::Vgpr];
        text = text
            .append(format!("; it raises the peak from {before} VGPRs to {after}"), theme.warning);
    }
    if let count @ 1.. = model.passes.get_messages().len() {
        let key: String = model.get_key(Action::Messages);
        text = text.append(format!("  {key} shows LLVM's messages ({count})"), theme.warning);
    }
    if model.replay.get().is_some_and(|replay| replay.isel_trace.is_some()) {
        let key: String = model.get_key(Action::StepInto);
        text = text.append(format!("; {key} plays it one IR instruction at a time"), theme.text);
    }
    text
}
