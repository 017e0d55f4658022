//! Finds the first value in a pass's output that differs from its value in the pass's input.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::result::FirstValue;
use crate::code::{Language, line};
use crate::exec::{Difference, Produced, Recording};
use crate::timeline::{Diff, DiffRow, Snapshot};

/// Identifies a value on both sides of a pass.
#[derive(PartialEq, Eq, Hash)]
enum ValueKey<'a> {
    Name(&'a str),
    /// The line in the input, and the index among its results.
    Line(usize, usize),
}

/// A result that the wrong thread computed.
struct Sample<'a> {
    step: usize,
    line: usize,
    index: usize,
    value: &'a Produced,
}

/// `recordings` and `snapshots` are those of the pass's input and output.
pub fn find_first_value(
    recordings: &[Recording; 2],
    snapshots @ [before, after]: [&Snapshot; 2],
    difference: &Difference,
    wave_size: usize,
) -> Option<FirstValue> {
    let (wave, lane): (usize, usize) =
        (difference.thread / wave_size, difference.thread % wave_size);
    let [old, new]: [Vec<Sample>; 2] = recordings.each_ref().map(|recording| {
        let steps = recording.steps.iter().enumerate();
        let active =
            steps.filter(|(_, executed)| executed.wave == wave && executed.exec >> lane & 1 == 1);
        let samples = active.flat_map(|(step, executed)| {
            let values = executed.values.iter().enumerate();
            values.map(move |(index, value)| Sample { step, line: executed.line, index, value })
        });
        samples.collect()
    });
    let changed = (before.language == after.language)
        .then(|| find_changed([&old, &new], snapshots, lane))
        .flatten();
    // Otherwise: the last instruction that computes the wrong value before it is stored or returned.
    let wrong_bits = (!difference.is_poison).then_some(difference.got);
    let producers = new
        .iter()
        .filter(|sample| sample.value.bits(lane).any(|bits| bits == wrong_bits))
        .take_while(|sample| ![Produced::STORED, Produced::RETURNED].contains(&&*sample.value.name))
        .filter(|sample| !matches!(after.line(sample.line).mnemonic(), "COPY" | "PHI"));
    let sample: &Sample = changed.map(|(sample, _)| sample).or_else(|| producers.last())?;
    Some(FirstValue {
        step: sample.step,
        code: line::strip_memory_operands(after.line(sample.line).code()).trim().to_owned(),
        name: sample.value.name.to_string(),
        value: sample.value.text(lane),
        before: changed.map(|(_, before)| before.text(lane)),
    })
}

/// Returns the first sample of `new` that differs from its counterpart in `old`, and that value.
fn find_changed<'a>(
    [old, new]: [&'a [Sample]; 2],
    [before, after]: [&Snapshot; 2],
    lane: usize,
) -> Option<(&'a Sample<'a>, &'a Produced)> {
    let rows: Vec<DiffRow> = Diff::between(before, after).rows;
    let get_old_line =
        |row: &DiffRow| row.before.or_else(|| rows[row.partner.filter(|_| row.is_moved)?].before);
    let old_lines: FxHashMap<usize, usize> =
        rows.iter().filter_map(|row| row.after.zip(get_old_line(row))).collect();
    let mut definitions: FxHashMap<&str, [FxHashSet<usize>; 2]> = FxHashMap::default();
    for (side, sample) in old.iter().map(|s| (0, s)).chain(new.iter().map(|s| (1, s))) {
        definitions.entry(&sample.value.name).or_default()[side].insert(sample.line);
    }
    let get_key = |old_line: Option<usize>, sample: &'a Sample| {
        // IR numbers change with every edit, and a register may hold many values.
        let name: &str = &sample.value.name;
        let is_stable: bool = name.starts_with('%')
            && (after.language == Language::Mir || !line::is_numbered(name))
            && definitions[name].iter().all(|lines| lines.len() == 1);
        Some(if is_stable { ValueKey::Name(name) } else { ValueKey::Line(old_line?, sample.index) })
    };
    let mut old_values: FxHashMap<Option<ValueKey>, VecDeque<&Produced>> = FxHashMap::default();
    for sample in old {
        old_values.entry(get_key(Some(sample.line), sample)).or_default().push_back(sample.value);
    }
    new.iter().find_map(|sample @ Sample { value, .. }| {
        let old_line: Option<usize> = old_lines.get(&sample.line).copied();
        let old_value: &Produced = old_values.get_mut(&get_key(old_line, sample))?.pop_front()?;
        // A pass may invert a condition together with all its users.
        let is_comparable: bool = old_value.bits(lane).count() == value.bits(lane).count()
            && (old_line.is_some() || !value.is_condition());
        let mut pairs = old_value.bits(lane).zip(value.bits(lane));
        (is_comparable && pairs.any(|(old, new)| old.is_some() && old != new))
            .then_some((sample, old_value))
    })
}
