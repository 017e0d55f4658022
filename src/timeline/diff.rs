//! Two snapshots as one listing of kept, removed and added lines.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::align::{Aligner, Alignment, MatchKind, find_common_subsequence};
use super::snapshot::Snapshot;
use crate::code::asm::AsmFunction;
use crate::code::{IgnoreFlags, line, normalize_line};
use crate::trace::Mark;

#[derive(Clone, Debug)]
pub struct DiffRow {
    pub mark: Mark,
    /// A kept line has its text after the pass.
    pub text: Arc<str>,
    /// The row that it replaces or is replaced by.
    pub partner: Option<usize>,
    /// It and its partner are the same line, at its old and its new position.
    pub is_moved: bool,
    pub before: Option<usize>,
    pub after: Option<usize>,
}

/// Changed lines, each counted once: a line that moved is neither added nor removed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ChangeCounts {
    pub added: usize,
    pub removed: usize,
    pub moved: usize,
}

impl fmt::Display for ChangeCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { added, removed, moved: 0 } => write!(f, "+{added} -{removed}"),
            Self { added: 0, removed: 0, moved } => write!(f, "{moved} moved"),
            Self { added, removed, moved } => write!(f, "+{added} -{removed}, {moved} moved"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub rows: Vec<DiffRow>,
}

impl Diff {
    pub fn between(before: &Snapshot, after: &Snapshot) -> Self {
        Self::new(&before.lines, &after.lines, &Aligner::default().align(before, after))
    }

    /// Comments are ignored: they name blocks, which a resumed compile renames.
    pub fn between_assemblies(before: &AsmFunction, after: &AsmFunction) -> Self {
        let [old, new]: [Vec<Arc<str>>; 2] = [before, after]
            .map(|code| code.lines.iter().map(|line| Arc::clone(&line.text)).collect());
        Self::new(&old, &new, &Alignment::from_assembly(&before.lines, &after.lines))
    }

    fn new(before: &[Arc<str>], after: &[Arc<str>], alignment: &Alignment) -> Self {
        let mut rows: Vec<DiffRow> = Vec::with_capacity(after.len());
        let build_row = |mark, text: &Arc<str>, before, after| DiffRow {
            mark,
            text: Arc::clone(text),
            partner: None,
            is_moved: false,
            before,
            after,
        };
        let (mut removed_at, mut next): (Vec<usize>, usize) = (vec![0; before.len()], 0);
        let end = (before.len()..before.len(), after.len()..after.len());
        for (removed, added) in alignment.find_hunks().into_iter().chain([end]) {
            let kept = (next..added.start).map(|new| {
                build_row(
                    Mark::Kept,
                    &after[new],
                    alignment.backward[new].map(|(old, _)| old),
                    Some(new),
                )
            });
            rows.extend(kept);
            for old in removed {
                removed_at[old] = rows.len();
                rows.push(build_row(Mark::Removed, &before[old], Some(old), None));
            }
            next = added.end;
            rows.extend(added.map(|new| build_row(Mark::Added, &after[new], None, Some(new))));
        }
        for index in 0..rows.len() {
            if let (Mark::Added, Some((old, kind))) =
                (rows[index].mark, rows[index].after.and_then(|new| alignment.backward[new]))
            {
                for (row, partner) in [(index, removed_at[old]), (removed_at[old], index)] {
                    (rows[row].partner, rows[row].is_moved) =
                        (Some(partner), kind == MatchKind::Moved);
                }
            }
        }
        Self { rows }
    }
}

/// Returns the byte ranges of the words of `line` that `partner` lacks. The numbers of IR values
/// count only where nothing else differs.
pub fn find_changed_words(line: &str, partner: &str) -> Vec<Range<usize>> {
    let numbers: IgnoreFlags = IgnoreFlags::NODE_NUMBERS | IgnoreFlags::VALUE_NUMBERS;
    let [left, right] =
        [line, partner].map(|text| normalize_line(text, numbers | IgnoreFlags::COMMENTS));
    let ignored: IgnoreFlags = if line::is_machine_code(line) || left == right {
        IgnoreFlags::NODE_NUMBERS
    } else {
        numbers
    };
    let [left, right] = [line, partner].map(|text| {
        line::word_spans(text).into_iter().map(move |span| normalize_line(&text[span], ignored))
    });
    let mut spans: Vec<Option<Range<usize>>> =
        line::word_spans(line).into_iter().map(Some).collect();
    for (index, _) in find_common_subsequence(left, right) {
        spans[index] = None;
    }
    spans.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::Language;

    fn list_edits(before: &str, after: &str) -> Vec<String> {
        let diff = Diff::between(
            &Snapshot::from_text(Language::Ir, before),
            &Snapshot::from_text(Language::Ir, after),
        );
        let edits = diff.rows.iter().filter(|row| row.mark != Mark::Kept);
        edits
            .map(|row| {
                format!("{}{}", if row.mark == Mark::Added { '+' } else { '-' }, row.text.trim())
            })
            .collect()
    }

    #[test]
    fn renumbering_is_no_change() {
        let before = "  %1 = load i8, ptr %0, !tbaa !3\n  br label %2\n2:\n  ret i8 %1";
        let after =
            "  %1 = alloca i8\n  %2 = load i8, ptr %0, !tbaa !4\n  br label %3\n3:\n  ret i8 %2";
        assert_eq!(list_edits(before, after), ["+%1 = alloca i8"]);
    }

    #[test]
    fn another_operand_is_a_change_even_if_only_its_number_shows_it() {
        let before = "  %1 = load i8, ptr %0\n  %2 = add i8 %1, 1\n  ret i8 %1";
        let after = "  %1 = load i8, ptr %0\n  %2 = add i8 %1, 1\n  ret i8 %2";
        assert_eq!(list_edits(before, after), ["-ret i8 %1", "+ret i8 %2"]);
    }

    #[test]
    fn a_line_is_moved_even_if_that_renumbers_it_but_not_if_its_operand_is_another() {
        let moved = |after: &str| {
            let before =
                "  %2 = mul i8 %0, %0\n  %3 = add i8 %0, 1\n  %4 = or i8 %3, 2\n  ret i8 %2";
            let [before, after] =
                [before, after].map(|code| Snapshot::from_text(Language::Ir, code));
            let rows = Diff::between(&before, &after).rows;
            (
                rows.iter().filter(|row| row.is_moved).count(),
                Aligner::default().count_changes(&before, &after),
            )
        };
        let sunk = "  %2 = add i8 %0, 1\n  %3 = or i8 %2, 2\n  %4 = mul i8 %0, %0\n  ret i8 %4";
        assert_eq!(moved(sunk), (2, [1, 1, 1]));
        assert_eq!(moved(&sunk.replace("%0, %0", "%0, %1")), (0, [1, 1, 0]));
    }

    #[test]
    fn marks_the_changed_words_only() {
        let line = "  %9 = add nuw i32 %8, %step";
        let words: Vec<_> = find_changed_words(line, "  %7 = add i32 %6, 1")
            .into_iter()
            .map(|word| &line[word])
            .collect();
        assert_eq!(words, ["nuw", "%step"]);
    }
}
