//! The lines under the header: errors and other alerts that concern the whole screen.

use ratatui::layout::Rect;

use crate::compile::{Error, WhatIf};
use crate::config::{Action, Theme};
use crate::query::CheckStatus;
use crate::query::lit::FileCheckOutcome;
use crate::ui::model::Model;
use crate::ui::text::{Lines, Styled};
use crate::ui::widgets::format_run_verdict;

/// Formats the alerts, each truncated to its share of `screen`.
pub fn format_banner(model: &Model, screen: Rect) -> Lines {
    let theme: &Theme = &model.settings.theme;
    let mut alerts: Vec<Styled> = collect_alerts(model);
    // The header counts the notes, so they are hidden after the first key.
    if !model.has_user_input || matches!(model.assembly.get_error(), Some(Error::Llvm(_))) {
        let notes = model.session.module.iter().flat_map(|module| &module.provenance.notes);
        let caveats = model.occupancy.iter().flat_map(|occupancy| &occupancy.caveats);
        let notes = notes.cloned().chain(caveats.map(ToString::to_string));
        alerts.extend(notes.map(|note| Styled::new(note, theme.warning)));
    }
    let max_lines: usize = (usize::from(screen.height) / 4 / alerts.len().max(1)).max(2);
    let more: Styled =
        Styled::new(format!(" … {} shows it all", model.get_key(Action::Messages)), theme.faint);
    let truncate = |alert: &Styled| -> Lines {
        let mut lines: Lines = alert.wrap_with_margin(screen.width, 1);
        // Under a wrapped line, LLVM's caret would point at the wrong column.
        if alert.as_str().lines().rev().nth(1).is_some_and(|line| line.len() >= screen.width.into())
        {
            lines.pop_if(|line| line.to_string().trim() == "^");
        }
        if lines.len() > max_lines {
            lines.splice(max_lines - 1.., [more.to_line()]);
        }
        lines
    };
    alerts.iter().flat_map(truncate).collect()
}

/// Returns the alerts, most urgent first.
pub fn collect_alerts(model: &Model) -> Vec<Styled> {
    let theme: &Theme = &model.settings.theme;
    let errors: [Option<String>; 4] = [
        model.session.stale_reason.as_ref().map(|error| match error {
            Error::Cancelled => "stale: the reload was stopped".to_owned(),
            _ => format!("stale: {error}"),
        }),
        model.settings.error.as_ref().map(|error| format!("settings not applied: {error}")),
        (model.passes.timeline.get())
            .and_then(|timeline| Some(timeline.failure.as_ref()?.message.clone()))
            .or_else(|| model.assembly.get()?.failure.clone()),
        describe_failing_check(model),
    ];
    let warnings = model.caveats.iter().chain(model.breakpoints.iter_warnings());
    (errors.iter().flatten().map(|error| Styled::new(error.trim_end(), theme.error)))
        .chain(model.reload_summary.iter().map(|summary| Styled::new(summary, theme.good)))
        .chain(describe_what_if(model))
        .chain(describe_miscompile(model))
        .chain(warnings.map(|warning| Styled::new(warning, theme.warning)))
        .chain(model.session.example.map(|example| Styled::new(example.question(), theme.accent)))
        .collect()
}

fn describe_miscompile(model: &Model) -> Option<Styled> {
    let theme: &Theme = &model.settings.theme;
    let report = model
        .run_report
        .get()
        .filter(|report| report.miscompile.is_some() && model.overlay != Some(Action::Run))?;
    Some(
        format_run_verdict(theme, report)
            .append(format!(" ({})", model.get_key(Action::Run)), theme.faint),
    )
}

fn describe_what_if(model: &Model) -> Option<Styled> {
    let (theme, what_if): (&Theme, &WhatIf) = (&model.settings.theme, &model.what_ifs.current);
    let flips: Option<String> =
        (!what_if.flips.is_empty()).then(|| match model.what_ifs.stale_flips.len() {
            0 => format!("{} flipped", what_if.flips.len()),
            stale => format!("{} flipped ({stale} stale)", what_if.flips.len()),
        });
    let changes: Vec<String> = (what_if.get_attributes(&model.function).into_iter())
        .map(|(name, value)| format!("{}={value}", name.trim_start_matches("amdgpu-")))
        .chain(what_if.options.iter().cloned())
        .chain(what_if.rules.iter().map(|(rule, value)| format!("{rule}={value}")))
        .chain(flips)
        .chain(what_if.skipped.iter().map(|pass| format!("{pass} off")))
        .collect();
    // Wrong code often has no assembly, because LLVM's verifier rejects it.
    let flips_legality_check: bool =
        model.assembly.get().is_some_and(|output| output.assembly.may_be_wrong)
            || model.replay.get().is_some_and(|replay| replay.flips_a_legality_check);
    let status: Option<CheckStatus> = model.run_report.get().map(|report| report.status);
    let may_be_wrong: bool = flips_legality_check && status != Some(CheckStatus::Wrong);
    let results: Styled = match status {
        Some(CheckStatus::Agrees) => {
            Styled::new("  ✓ same results on the inputs tried", theme.good)
        }
        Some(CheckStatus::Unchecked) => Styled::new("  ? results not compared", theme.faint),
        Some(CheckStatus::Wrong) | None => Styled::default(),
    };
    (!changes.is_empty()).then(|| {
        Styled::new(format!("what-if: {}", changes.join(", ")), theme.accent)
            .append(if may_be_wrong { "  possibly wrong code" } else { "" }, theme.error)
            .concat(&results)
    })
}

fn describe_failing_check(model: &Model) -> Option<String> {
    let FileCheckOutcome::Fail { check, text, found, function } = model.checks.as_ref()? else {
        return None;
    };
    let expected: String = (check.line.zip(text.as_ref()))
        .map_or_else(|| check.message.clone(), |(line, text)| format!("line {line} fails: {text}"));
    let location: String = function
        .as_ref()
        .filter(|name| **name != model.function)
        .map_or_default(|name| format!(", in @{name}"));
    Some(expected + &found.as_ref().map_or_default(|found| format!("\nnearest{location}: {found}")))
}
