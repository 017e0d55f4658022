//! A pass with no stepper, as a trace of its observed edits.
//!
//! Line `i` of the input has the id `i`; new line `j` of the output has `j` plus the input's length.

use rustc_hash::FxHashSet;

use super::diff::{ChangeCounts, DiffRow};
use super::events::TimelineEntry;
use crate::code::{Language, Line};
use crate::trace::{LineId, Mark, Recorder, Subject, Trace};

pub fn build_observed_trace(entry: &TimelineEntry) -> Trace {
    let rows: Vec<DiffRow> = entry.compute_diff().rows;
    let language: Language = entry.after.language;
    let get_id = |row: &DiffRow| {
        LineId(
            row.before.unwrap_or_else(|| entry.before.lines.len() + row.after.unwrap_or(0)) as u32
        )
    };
    let input = rows.iter().filter(|row| row.mark != Mark::Added);
    let mut trace: Recorder =
        Recorder::new(language, input.map(|row| (get_id(row), row.text.clone())));

    record_observation(&mut trace, &[], &format_summary(entry));
    for message in &entry.messages {
        record_observation(&mut trace, &[], &format!("LLVM printed: {}", message.trim()));
    }
    let is_translation: bool = entry.before.language != language;
    // The lines above the current row, nearest last; some have since been replaced.
    let mut above: Vec<LineId> = Vec::new();
    let (mut removed_ids, mut move_steps): (FxHashSet<LineId>, Vec<usize>) = Default::default();
    for row in &rows {
        let partner: Option<&DiffRow> = row.partner.map(|partner| &rows[partner]);
        let (verb, removed) = match (row.mark, partner) {
            (Mark::Kept, _) | (Mark::Removed, Some(_)) => (None, None),
            (Mark::Removed, None) => ((!is_translation).then_some("removed"), Some(row)),
            (Mark::Added, None) => (Some("added"), None),
            (Mark::Added, Some(_)) => {
                (Some(if row.is_moved { "moved" } else { "changed" }), partner)
            }
        };
        if row.mark == Mark::Added {
            while above.pop_if(|line| removed_ids.contains(line)).is_some() {}
            trace.place_line(get_id(row), above.last().copied(), row.text.clone());
        }
        above.push(get_id(row));
        if let Some(removed) = removed {
            trace.remove_line(get_id(removed));
            removed_ids.insert(get_id(removed));
        }
        let line: Line = Line::new(language, &row.text);
        let code: &str = line.code().trim();
        if let Some(verb) = verb.filter(|_| !code.is_empty()) {
            record_observation(
                &mut trace,
                &list_subjects(get_id(row), line),
                &format!("{verb} {code}"),
            );
            move_steps.extend(row.is_moved.then(|| trace.last_step()));
        }
    }
    let mut trace: Trace = trace.finish();
    for step in move_steps {
        trace.steps[step].moves_a_line = true;
    }
    trace
}

pub(super) fn record_observation(trace: &mut Recorder, subjects: &[Subject], sentence: &str) {
    trace.step(subjects, format!("observed: {sentence}"));
    trace.mark_observed();
}

fn format_summary(entry: &TimelineEntry) -> String {
    let (pass, ChangeCounts { added, removed, moved }) = (&entry.pass, entry.get_change_counts());
    if entry.changed {
        let moved: String = if moved > 0 { format!(", moved {moved}") } else { String::new() };
        format!(
            "{} removed {removed} lines{moved} and added {added}; the steps go from top to bottom, not in LLVM's order",
            pass.title
        )
    } else {
        format!("{} left the function as it was", pass.title)
    }
}

/// Returns the line itself, then each value that it mentions.
pub(super) fn list_subjects(id: LineId, line: Line) -> Vec<Subject> {
    let name: String =
        line.label().unwrap_or_else(|| line.result().unwrap_or(line.mnemonic()).to_owned());
    let mentioned = line.names().filter(|other| *other != name);
    [name.as_str()].into_iter().chain(mentioned).map(|name| Subject::new(id, name)).collect()
}
