//! Formatting resource usage and the results of a run.

use ratatui::style::Style;

use crate::code::asm::Resources;
use crate::config::Theme;
use crate::query::{CheckStatus, RunReport};
use crate::ui::text::Styled;

pub fn format_figure(figure: Option<u32>) -> String {
    figure.map_or_else(|| "n/a".to_owned(), |figure| figure.to_string())
}

/// Formats each figure of `after`, with that of `before` where they differ.
pub fn format_resources(theme: &Theme, before: &Resources, after: &Resources) -> Vec<Styled> {
    (before.figures().into_iter().zip(after.figures()))
        .filter(|((name, before), (_, after))| {
            !(Resources::RARE.contains(name) && [*before, *after] == [Some(0); 2])
        })
        .map(|((name, before), (_, after))| {
            let name: Styled = Styled::new(format!("{name} "), theme.faint);
            if before == after {
                return name.append(format_figure(after), theme.title);
            }
            let change: String = format!("{} → {}", format_figure(before), format_figure(after));
            name.append(change, theme.title.patch(theme.warning))
        })
        .collect()
}

pub fn get_status_mark(theme: &Theme, status: CheckStatus) -> (&'static str, Style) {
    match status {
        CheckStatus::Agrees => ("✓", theme.good),
        CheckStatus::Wrong => ("✗", theme.error),
        CheckStatus::Unchecked => ("?", theme.warning),
    }
}

pub fn format_run_verdict(theme: &Theme, report: &RunReport) -> Styled {
    let (sign, style): (&str, Style) = get_status_mark(theme, report.status);
    let text: String = match (&report.miscompile, report.status) {
        (Some(miscompile), _) => {
            format!("wrong after {}: {miscompile}", miscompile.pass)
        }
        (None, CheckStatus::Agrees) => "computes the same on every input tried".to_owned(),
        (None, _) => {
            format!("unchecked: {}", report.caveats.first().map_or_default(ToString::to_string))
        }
    };
    Styled::new(format!("{sign} {text}"), style)
}
