//! Two compiles of a function, as two-column diffs.

use crate::code::Language;
use crate::code::WaitCounts;
use crate::compile::{Compilation, Error, Opened, WhatIf};
use crate::query::{self, Comparison, find_counterpart, get_wait_counts};
use crate::timeline::{Diff, get_language};
use crate::trace::Mark;
use crate::ui::model::{Row, Rows};

pub struct ComparisonView {
    pub labels: [String; 2],
    pub comparison: Comparison,
    pub sides: [Compilation; 2],
    /// How the file was changed so that the other side can read it.
    pub note: Option<String>,
    /// After the first pass that differs.
    pub code: SideBySide,
    pub assembly: SideBySide,
}

impl ComparisonView {
    /// Compares `left` with `other` under `what_if`.
    pub fn compute(
        left: &Compilation,
        function: &str,
        other: Opened,
        what_if: &WhatIf,
    ) -> Result<Self, Error> {
        let name: &str =
            find_counterpart(&left.module.functions, &other.module.functions, function)
                .map_or_else(|| other.module.find_function(function), Ok)?;
        let right: Compilation = Compilation::new(&other.module, what_if, &left.cancel)
            .for_function(name)
            .cut_for_comparison_with(left);
        let comparison: Comparison = query::compare_function(left, &right, function)?;
        let build_rows = |diff: &Diff| -> Vec<Row> { Row::from_diff(diff, |_| None) };
        let assembly: Vec<Row> = comparison
            .compute_assembly_diff()
            .iter()
            .flat_map(build_rows)
            .map(Row::shrink_indent)
            .collect();
        let counts: WaitCounts = get_wait_counts(&left.module, function);
        let mut code: Vec<Row> = comparison.diff.iter().flat_map(build_rows).collect();
        for row in &mut code {
            counts.annotate_in_place(&mut row.text);
        }
        Ok(Self {
            labels: [left.module.describe(), right.module.describe()],
            code: SideBySide::new(
                comparison.first_difference.as_ref().map(|pass| get_language(pass.writes)),
                code,
            ),
            assembly: SideBySide::new(None, assembly),
            comparison,
            sides: [left.clone(), right],
            note: other.note,
        })
    }
}

pub struct SideBySide {
    pub rows: Rows,
    /// For each line on screen, its row on the left and on the right.
    pub pairs: Vec<[Option<usize>; 2]>,
}

impl SideBySide {
    fn new(language: Option<Language>, rows: Vec<Row>) -> Self {
        let indices: Vec<usize> = (0..rows.len()).collect();
        let mut pairs: Vec<[Option<usize>; 2]> = Vec::new();
        for hunk in indices.chunk_by(|&above, &below| {
            rows[above].mark != Mark::Kept && rows[below].mark != Mark::Kept
        }) {
            let [left, right]: [Vec<usize>; 2] = [Mark::Added, Mark::Removed].map(|excluded| {
                hunk.iter().copied().filter(|&row| rows[row].mark != excluded).collect()
            });
            pairs.extend(
                (0..left.len().max(right.len()))
                    .map(|line| [left.get(line).copied(), right.get(line).copied()]),
            );
        }
        Self { rows: Rows::new(language, rows), pairs }
    }

    /// Returns the first line at or after `from` that starts a run of differences.
    pub fn find_difference(&self, from: usize) -> Option<usize> {
        let differs = |line: usize| -> bool { self.pairs[line][0] != self.pairs[line][1] };
        (from..self.pairs.len()).find(|&line| differs(line) && (line == 0 || !differs(line - 1)))
    }
}
