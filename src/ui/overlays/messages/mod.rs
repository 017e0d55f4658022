//! The messages page: errors, notes and LLVM's output in full.

use ratatui::text::Line;

use crate::compile::{LoadedModule, Verdict};
use crate::config::{Action, Theme};
use crate::query::lit::FileCheckOutcome;
use crate::ui::bars::{collect_alerts, describe_step};
use crate::ui::model::Model;
use crate::ui::text::{Lines, Styled};
use crate::ui::widgets::Page;

const MAX_SECTION_BYTES: usize = 500_000;

pub fn create_page() -> Page {
    Page::new(Action::Messages, "Messages", format_messages)
}

fn format_messages(model: &Model, width: u16) -> Lines {
    let theme: &Theme = &model.settings.theme;
    let alerts: Vec<Styled> = collect_alerts(model);
    // One LLVM failure is also the verdict and the reason for the missing assembly. It is shown once.
    let is_new = |text: &str| -> bool {
        alerts.iter().all(|alert| alert.as_str() != Styled::plain(text.trim_end()).as_str())
    };
    let mut paragraphs: Vec<Styled> = Vec::new();
    if let Some(entry) = model.passes.get_selected_entry()
        && entry
            .messages
            .iter()
            .any(|message| alerts.iter().all(|alert| !alert.as_str().contains(message)))
    {
        paragraphs.push(format_section(
            theme,
            &format!("LLVM printed during {}", entry.pass.id),
            &entry.messages.join("\n"),
        ));
    }
    paragraphs.extend(alerts.clone());
    let notes = model.session.module.iter().flat_map(|module| collect_notes(module, model));
    paragraphs.extend(notes.map(|note| Styled::new(note, theme.warning)));
    paragraphs.extend(model.session.example.map(|example| {
        let comment = example.text.lines().skip(1).map_while(|line| line.strip_prefix([';', '#']));
        Styled::plain(comment.map(str::trim).collect::<Vec<&str>>().join("\n"))
    }));
    if let Some(replay) = model.replay.get() {
        paragraphs.extend(describe_step(theme, replay));
        let verdict: &Verdict = &replay.traced.verdict;
        paragraphs.extend(match verdict.get_detail() {
            Some(detail) => is_new(detail).then(|| format_section(theme, verdict.name(), detail)),
            None => Some(Styled::new(replay.traced.format_summary(), theme.title)),
        });
    }
    let sections: [(&str, Option<String>); 4] = [
        ("No steps", model.replay.get_error().map(ToString::to_string)),
        (
            "No assembly",
            model.assembly.get_error().map(ToString::to_string).filter(|error| is_new(error)),
        ),
        (
            "LLVM printed while compiling",
            model
                .assembly
                .get()
                .map(|output| output.diagnostics.clone())
                .filter(|text| !text.is_empty()),
        ),
        ("No timeline", model.passes.timeline.get_error().map(ToString::to_string)),
    ];
    paragraphs.extend(
        sections.into_iter().filter_map(|(title, text)| Some(format_section(theme, title, &text?))),
    );
    paragraphs
        .iter()
        .flat_map(|paragraph| paragraph.wrap(width, 0).into_iter().chain([Line::default()]))
        .collect()
}

fn format_section(theme: &Theme, title: &str, text: &str) -> Styled {
    let (visible, rest): (&str, &str) = text.split_at(text.floor_char_boundary(MAX_SECTION_BYTES));
    let omitted: String = if rest.is_empty() {
        String::new()
    } else {
        format!("\n… and {} more lines", rest.lines().count())
    };
    Styled::new(format!("{title}\n"), theme.title)
        .append(visible.trim_end(), theme.text)
        .append(omitted, theme.warning)
}

/// Returns what was assumed, added or left out in compiling the file.
fn collect_notes(module: &LoadedModule, model: &Model) -> Vec<String> {
    let mut notes: Vec<String> = module.provenance.notes.clone();
    notes.extend(
        model.occupancy.iter().flat_map(|occupancy| &occupancy.caveats).map(ToString::to_string),
    );
    notes.extend(model.what_ifs.notes.clone());
    notes.extend(
        module.provenance.run_line.iter().map(|line| format!("RUN {}: {}", line.number, line.text)),
    );
    if let Some(FileCheckOutcome::Skipped(reason)) = &model.checks {
        notes.push(format!("its CHECK lines are unchecked: {reason}"));
    }
    notes.extend(module.get_assembly_caveat());
    notes
}
