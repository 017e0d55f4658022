//! Searching across the panes that implement `Searchable`.

use regex::RegexBuilder;

use super::component::{PaneEntry, Searchable};
use super::model::Model;
use super::navigation::Direction;
use crate::config::Action;
use crate::trace::counted;

/// Searches for the literal `text`, case-sensitively only if it has a capital.
pub fn start_search(panes: &mut [PaneEntry], text: &str, model: &mut Model) {
    let ignores_case: bool = !text.contains(char::is_uppercase);
    model.search =
        RegexBuilder::new(&regex::escape(text)).case_insensitive(ignores_case).build().ok();
    let focus: Action = model.focus;
    if let Some(pane) = panes
        .iter_mut()
        .find(|entry| entry.id == focus)
        .and_then(|entry| entry.pane.as_searchable())
        && pane.is_local()
    {
        let (rows, cursor): (Vec<usize>, usize) =
            (pane.find_matches(model), pane.get_cursor_row(model));
        if let Some(&row) = rows.iter().find(|&&row| row >= cursor).or(rows.first()) {
            pane.go_to_match(row, model);
            let count: String = counted(rows.len(), "matching line");
            return model.show_notice(format!("{count} in the {}", format_name(focus)));
        }
    }
    go_to_match(panes, None, model);
}

/// Continues from the end of one pane into the next. With no search, it follows the selected value.
pub fn go_to_next_match(panes: &mut [PaneEntry], direction: Direction, model: &mut Model) {
    if model.search.is_none() && model.selected_value.is_none() {
        return model.show_notice(format!("{} starts a search", model.get_key(Action::Search)));
    }
    go_to_match(panes, Some(direction), model);
}

/// Without a `direction`, the cursor's own row may match, and then a match above it in the same pane
/// comes before one in another pane.
fn go_to_match(panes: &mut [PaneEntry], direction: Option<Direction>, model: &mut Model) {
    let mut panes: Vec<(Action, &mut dyn Searchable)> = panes
        .iter_mut()
        .filter_map(|entry| {
            Some((entry.id, entry.pane.as_searchable().filter(|pane| !pane.is_local())?))
        })
        .collect();
    let rows: Vec<Vec<usize>> =
        panes.iter_mut().map(|(_, pane)| pane.find_matches(model)).collect();
    let matches: Vec<(usize, usize)> = (0..)
        .zip(&rows)
        .flat_map(|(pane, rows)| rows.iter().map(move |&row| (pane, row)))
        .collect();
    let names = panes.iter().map(|(id, _)| format_name(*id));
    if matches.is_empty() {
        let mut names: Vec<String> = names.map(|name| format!("the {name}")).collect();
        let last: String = names.pop().unwrap_or_default();
        return model.show_notice(format!("no match in {} or {last}", names.join(", ")));
    }
    let counts: Vec<String> =
        names.zip(&rows).map(|(name, rows)| format!("{name} {}", rows.len())).collect();
    let start_pane: usize = panes.iter().position(|(id, _)| *id == model.focus).unwrap_or(0);
    let start: (usize, usize) = (start_pane, panes[start_pane].1.get_cursor_row(model));
    let count_before: usize = matches.partition_point(|found| *found < start);
    let index: usize = match direction {
        Some(Direction::Forwards) => matches.partition_point(|found| *found <= start),
        None if rows[start_pane].last().is_none_or(|&last| last >= start.1) => count_before,
        None | Some(Direction::Backwards) => count_before + matches.len() - 1,
    } % matches.len();
    let (pane, row): (usize, usize) = matches[index];
    model.focus_pane(panes[pane].0);
    panes[pane].1.go_to_match(row, model);
    let [next, previous]: [String; 2] =
        [Action::NextMatch, Action::PreviousMatch].map(|action| model.get_key(action));
    model.show_notice(format!(
        "match {} of {} ({})  {next} next  {previous} previous",
        index + 1,
        matches.len(),
        counts.join(", ")
    ));
}

fn format_name(pane: Action) -> String {
    pane.get_hint().to_lowercase()
}
