//! The explanation page: the selected line in full, and the stepper's definitions of its terms.

use indexmap::IndexSet;
use ratatui::text::Line;

use crate::config::{Action, Theme};
use crate::steppers::Guide;
use crate::trace::{Decision, Kind, Step};
use crate::ui::model::{Model, Replay};
use crate::ui::text::{Lines, Styled, elide_middle};
use crate::ui::widgets::Page;

const MAX_LINE_WIDTH: usize = 100_000;

pub fn create_page() -> Page {
    let mut page: Page = Page::new(Action::Explain, "Explanation", format_explanation);
    // What it explains is usually below it.
    page.shrinks_to_fit = true;
    page
}

fn format_explanation(model: &Model, width: u16) -> Lines {
    let theme: &Theme = &model.settings.theme;
    let line: Option<&str> = model.cursor.line.as_deref().filter(|_| model.cursor.terms.is_none());
    let mut paragraphs: Vec<Styled> = Vec::from_iter(
        line.map(|line| Styled::new(elide_middle(line.trim(), MAX_LINE_WIDTH), theme.title)),
    );
    match model.replay.get().map(|replay| (replay, replay.guide)) {
        Some((replay, Some(guide))) => paragraphs.extend(explain_terms(replay, guide, model)),
        Some((_, None)) => paragraphs.push(Styled::new(
            "No stepper ran here. The steps are edits that LLVM was seen to make, and its reasons are unknown.",
            theme.faint,
        )),
        None => {}
    }
    paragraphs
        .iter()
        .map(|paragraph| paragraph.wrap(width, 0))
        .collect::<Vec<Lines>>()
        .join(&Line::default())
}

/// Explains the selected terms, or the step's decision, or else the collections that it changes.
fn explain_terms(replay: &Replay, guide: &Guide, model: &Model) -> Vec<Styled> {
    let (theme, step): (&Theme, &Step) = (&model.settings.theme, replay.get_current_step());
    let decision: Option<&Decision> =
        step.decision.as_deref().filter(|_| model.cursor.terms.is_none() && !model.shows_diff);
    let terms: IndexSet<&str> = match (&model.cursor.terms, decision) {
        (Some(terms), _) => terms.iter().copied().collect(),
        (_, Some(decision)) => {
            decision.finding.refusal.into_iter().chain([decision.question.name]).collect()
        }
        _ if model.shows_diff => IndexSet::new(),
        _ => replay.get_trace().changes(step).map(|(collection, ..)| collection.name).collect(),
    };
    let key: String = model.get_key(Action::Flip);
    let flip_note: Option<String> = decision.map(|decision| match decision.question.kind {
        Kind::Heuristic => format!("A heuristic: the code is right either way. {key} flips it."),
        Kind::Legality => {
            format!("A legality check: {key} flips it, and the code may then be wrong.")
        }
    });
    (terms.into_iter())
        .filter_map(|term| {
            Some(
                Styled::new(term, theme.key)
                    .append(format!(": {}", guide.explain(term)?), theme.text),
            )
        })
        .chain(flip_note.map(Styled::plain))
        .chain([Styled::new(guide.introduction.join(" "), theme.faint)])
        .collect()
}
