//! Comparing the timelines of two LLVMs, ignoring names and the syntax of each release.

use rustc_hash::FxHashMap;

use super::align::find_common_subsequence;
use super::events::{Timeline, TimelineEntry};
use super::snapshot::Snapshot;
use crate::code::mir::encode_wait_symbols;
use crate::code::{IgnoreFlags, Language, line, normalize_line, rename_values};
use crate::gpu::Gpu;
use crate::llvm::PassKind;

/// Returns the pass at which two timelines diverge, with the code that each has there.
pub fn find_first_difference<'a>(
    left: &'a Timeline,
    right: &'a Timeline,
    gpu: &Gpu,
) -> Option<(&'a TimelineEntry, [&'a Snapshot; 2])> {
    // From release 23 LLVM prints the operand of a wait as a symbol.
    let differs = |left: &Snapshot, right: &Snapshot| -> bool {
        let [left_lines, right_lines] = [left, right].map(|code| {
            canonicalize(code).map(|line| encode_wait_symbols(&line, gpu).into_owned())
        });
        !left.is_same_code(right) && left_lines.ne(right_lines)
    };
    let ([left, right], shared) = align_passes(left, right);
    let last: (usize, usize) = (left.len().checked_sub(1)?, right.len().checked_sub(1)?);
    let mut start: (usize, usize) = (0, 0);
    for (left_index, right_index) in shared.into_iter().chain([last]) {
        let ranges: [&[&TimelineEntry]; 2] =
            [left.get(start.0..=left_index), right.get(start.1..=right_index)]
                .map(Option::unwrap_or_default);
        let code: [&Snapshot; 2] = [&left[left_index].after, &right[right_index].after];
        if ranges.into_iter().flatten().any(|entry| entry.changed) && differs(code[0], code[1]) {
            // A pass that only one side has may have run since the two were last equal.
            let mut unshared =
                ranges.into_iter().filter_map(<[_]>::split_last).flat_map(|(_, earlier)| earlier);
            let cause =
                unshared.find(|entry| entry.changed && differs(&entry.before, &entry.after));
            return Some((*cause.unwrap_or(&left[left_index]), code));
        }
        start = (left_index + 1, right_index + 1);
    }
    None
}

/// Returns the entries of the passes that both timelines have, in order.
pub fn find_shared_passes<'a>(
    left: &'a Timeline,
    right: &'a Timeline,
) -> Vec<[&'a TimelineEntry; 2]> {
    let ([left, right], shared) = align_passes(left, right);
    shared.into_iter().map(|pair| [left[pair.0], right[pair.1]]).collect()
}

/// The transforms of each side, and the index pairs of those that both have.
type AlignedPasses<'a> = ([Vec<&'a TimelineEntry>; 2], Vec<(usize, usize)>);

fn align_passes<'a>(left: &'a Timeline, right: &'a Timeline) -> AlignedPasses<'a> {
    // Analyses repeat so often that they would pair the wrong passes.
    let [left, right]: [Vec<&TimelineEntry>; 2] = [left, right].map(|timeline| {
        timeline.entries.iter().filter(|entry| entry.pass.kind != PassKind::Analysis).collect()
    });
    // A renamed pass keeps its title, and a retitled one its name.
    let get_title = |&entry: &&'a TimelineEntry| {
        let same_name = left.iter().find(|other| other.pass.has_any_name(&[&entry.pass.name]));
        &same_name.unwrap_or(&entry).pass.title
    };
    let shared: Vec<(usize, usize)> =
        find_common_subsequence(left.iter().map(get_title), right.iter().map(get_title));
    ([left, right], shared)
}

pub fn differs_canonically(left: &Snapshot, right: &Snapshot) -> bool {
    !left.is_same_code(right) && canonicalize(left).ne(canonicalize(right))
}

/// The labels, instructions and `switch` cases of `code`, with names numbered by first occurrence.
fn canonicalize(code: &Snapshot) -> impl Iterator<Item = String> {
    let ignored: IgnoreFlags = match code.language {
        Language::Ir => IgnoreFlags::COMMENTS | IgnoreFlags::IR_SYNTAX,
        Language::Mir => IgnoreFlags::COMMENTS | IgnoreFlags::MIR_SYNTAX | IgnoreFlags::LIVENESS,
    };
    let lines = code.iter_lines().filter_map(move |line| {
        let is_code: bool =
            line.is_instruction() || !line::targets(Language::Ir, line.text).is_empty();
        line.label().or_else(|| is_code.then(|| normalize_line(line.text, ignored).into_owned()))
    });
    let mut numbers: FxHashMap<String, usize> = FxHashMap::default();
    lines.map(move |line| {
        rename_values(&line, |name| {
            let next: usize = numbers.len();
            format!("%{}", numbers.entry(name.to_owned()).or_insert(next))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn syntax_and_names_are_no_difference_but_operands_are() {
        let code = |text| Snapshot::from_text(Language::Ir, text);
        let old = code("  %a = add <2 x i8> %x, <i8 1, i8 1>\n  %b = sub <2 x i8> %a, undef");
        let new = code(
            "  %1 = add nuw <2 x i8> %x, splat (i8 1), !note !3\n  %2 = sub <2 x i8> %1, poison",
        );
        let other = code("  %a = add <2 x i8> %x, <i8 1, i8 1>\n  %b = sub <2 x i8> %x, undef");
        assert!(!differs_canonically(&old, &new));
        assert!(differs_canonically(&old, &other));
    }
}
