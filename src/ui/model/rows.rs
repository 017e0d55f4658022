//! The rows of code or assembly that a pane scrolls through.
//!
//! A [`LineTable`] is built and indexed once, and [`Rows`] selects from it by index, so going to a step
//! neither reads nor copies the text of a line that the step did not change.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::{EntityRef, entity_impl};
use indexmap::IndexSet;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::Language;
use crate::code::WaitCounts;
use crate::code::line::{label, names, strip_details, targets};
use crate::compile::escape_control_characters;
use crate::timeline::{ChangeCounts, Diff, DiffRow, find_changed_words};
use crate::trace::{Mark, Trace};

/// No pane is scrolled this far to the right, and a constant may run to megabytes.
const MAX_SHOWN_BYTES: usize = 4000;

/// How many lines are sampled to estimate the typical width.
const WIDTH_SAMPLE_SIZE: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moved {
    Up,
    Down,
}

impl Moved {
    /// `row` has `mark`, and `partner` is the line's other row.
    fn from_rows(row: usize, mark: Mark, partner: usize) -> Self {
        if (row < partner) == (mark == Mark::Added) { Self::Up } else { Self::Down }
    }
}

#[derive(Clone)]
pub struct Row {
    pub text: Arc<str>,
    pub mark: Mark,
    /// The row that it replaces or is replaced by.
    pub partner: Option<usize>,
    /// Set on both rows of a line that only moved.
    pub moved: Option<Moved>,
    /// The number of its `LineId`, or its index in the assembly.
    pub id: Option<u32>,
    /// Not part of the pass's input.
    pub is_new: bool,
    /// Its index in what the pass left, or in the assembly.
    pub line: Option<usize>,
}

impl Row {
    pub fn plain(text: impl Into<Arc<str>>) -> Self {
        Self {
            text: text.into(),
            mark: Mark::Kept,
            partner: None,
            moved: None,
            id: None,
            is_new: false,
            line: None,
        }
    }

    pub fn from_diff(diff: &Diff, get_id: impl Fn(&DiffRow) -> Option<u32>) -> Vec<Self> {
        let row = |(index, row): (usize, &DiffRow)| Self {
            text: Arc::clone(&row.text),
            mark: row.mark,
            partner: row.partner,
            moved: row
                .partner
                .filter(|_| row.is_moved)
                .map(|other| Moved::from_rows(index, row.mark, other)),
            id: get_id(row),
            is_new: row.mark == Mark::Added && !row.is_moved,
            line: row.after,
        };
        diff.rows.iter().enumerate().map(row).collect()
    }

    /// Reduces the indent of a line of assembly to one space.
    pub fn shrink_indent(self) -> Self {
        if self.text.starts_with(' ') {
            Self { text: format!(" {}", self.text.trim_start()).into(), ..self }
        } else {
            self
        }
    }

    /// Returns the text without the padding that LLVM puts before a label's comment.
    fn to_printable(&self) -> Cow<'_, str> {
        let text: &str = &self.text[..self.text.floor_char_boundary(MAX_SHOWN_BYTES)];
        match text.split_once("  ;").filter(|_| !text.starts_with(' ')) {
            _ if text.len() < self.text.len() => {
                format!("{}…", escape_control_characters(text)).into()
            }
            Some((label, comment)) => {
                escape_control_characters(&format!("{} ;{comment}", label.trim_end()))
                    .into_owned()
                    .into()
            }
            None => escape_control_characters(text),
        }
    }
}

/// Removes the old position of each line that moved within its block, so that a scheduled block reads
/// in execution order. The line keeps its arrow.
pub fn remove_local_move_origins(language: Language, rows: Vec<Row>) -> Vec<Row> {
    let blocks = rows.iter().scan(0, |block, row| {
        *block += usize::from(label(language, &row.text).is_some());
        Some(*block)
    });
    let blocks: Vec<usize> = blocks.collect();
    let is_shown = |(index, row): &(usize, Row)| {
        let is_same_block: bool =
            row.partner.is_some_and(|partner| blocks[partner] == blocks[*index]);
        !(row.mark == Mark::Removed && row.moved.is_some() && is_same_block)
    };
    let (indices, rows): (Vec<usize>, Vec<Row>) =
        rows.into_iter().enumerate().filter(is_shown).unzip();
    let renumber = |row: Row| Row {
        partner: row.partner.and_then(|partner| indices.binary_search(&partner).ok()),
        ..row
    };
    rows.into_iter().map(renumber).collect()
}

/// The index of a block's name in a [`LineTable`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);
entity_impl!(Label);

/// What a line says about control flow.
#[derive(Clone, Copy)]
pub enum Flow {
    Defines(Label),
    BranchesTo(Label),
}

/// Every line that a pane may show: for a trace, every version of each.
#[derive(Default)]
pub struct LineTable {
    lines: Vec<Row>,
    /// Assembly has none.
    language: Option<Language>,
    /// Its new lines are MIR, and the others IR.
    is_isel: bool,
    /// The 98th percentile of line width, without details and with them.
    typical_widths: [usize; 2],
    labels: IndexSet<String>,
    flow: Vec<(usize, Flow)>,
    /// Each id with a line that has it, sorted.
    ids: Vec<(u32, usize)>,
    /// The name last looked up, and the lines that mention it. Indexing every name would take
    /// several frames.
    mentions: Mutex<(String, Vec<usize>)>,
}

impl LineTable {
    fn new(language: Option<Language>, lines: Vec<Row>) -> Self {
        let (mut labels, mut flow, mut ids) = (IndexSet::new(), Vec::new(), Vec::new());
        let mut intern = |name| Label::new(labels.insert_full(name).0);
        for (line, row) in lines.iter().enumerate() {
            ids.extend(row.id.map(|id| (id, line)));
            if let Some(language) = language {
                flow.extend(
                    label(language, &row.text).map(|name| (line, Flow::Defines(intern(name)))),
                );
                let targets = targets(language, &row.text).into_iter();
                flow.extend(targets.map(|name| (line, Flow::BranchesTo(intern(name)))));
            }
        }
        ids.sort_unstable();
        let typical_widths: [usize; 2] = [false, true].map(|shows_details| {
            let sample = lines.iter().step_by(lines.len() / WIDTH_SAMPLE_SIZE + 1);
            let brief =
                |line: &str| if shows_details { line.len() } else { strip_details(line).len() };
            let mut widths: Vec<usize> = sample.map(|row| brief(&row.to_printable())).collect();
            widths.sort_unstable();
            widths.get(widths.len() * 49 / 50).copied().unwrap_or(0)
        });
        Self {
            lines,
            language,
            is_isel: false,
            typical_widths,
            labels,
            flow,
            ids,
            mentions: Mutex::default(),
        }
    }

    pub fn from_trace(trace: &Trace, is_isel: bool, counts: Option<&WaitCounts>) -> Self {
        let input = trace.lines.iter().filter(|line| line.life.is_initial());
        let input: FxHashSet<_> = input.map(|line| line.id).collect();
        let mut results = 0..;
        let lines = trace.lines.iter().map(|line| Row {
            line: line.life.is_final().then(|| results.next()).flatten(),
            id: Some(line.id.0),
            is_new: !input.contains(&line.id),
            ..Row::plain(Arc::clone(&line.text))
        });
        let mut lines: Vec<Row> = lines.collect();
        if let Some(counts) = counts {
            for row in &mut lines {
                counts.annotate_in_place(&mut row.text);
            }
        }
        Self { is_isel, ..Self::new(Some(trace.language), lines) }
    }

    fn find_mentions(&self, name: &str) -> Vec<usize> {
        let mut mentions = self.mentions.lock();
        if mentions.0 != name {
            let finder = memchr::memmem::Finder::new(name);
            let has_name = |text: &str| {
                finder.find(text.as_bytes()).is_some() && names(text).any(|found| found == name)
            };
            let lines = (0..self.lines.len()).filter(|&line| has_name(&self.lines[line].text));
            *mentions = (name.to_owned(), lines.collect());
        }
        mentions.1.clone()
    }
}

#[derive(Default)]
pub struct Rows {
    table: Arc<LineTable>,
    /// The index in `table` of each row, ascending.
    lines: Vec<usize>,
    /// The added and removed rows, which override their lines.
    changed: BTreeMap<usize, Row>,
}

impl Rows {
    pub fn new(language: Option<Language>, rows: Vec<Row>) -> Self {
        let changed = rows.iter().enumerate().filter(|(_, row)| row.mark != Mark::Kept);
        Self {
            changed: changed.map(|(index, row)| (index, row.clone())).collect(),
            lines: (0..rows.len()).collect(),
            table: Arc::new(LineTable::new(language, rows)),
        }
    }

    /// `table` must be built from `trace`.
    pub fn at_step(table: &Arc<LineTable>, trace: &Trace, step: usize) -> Self {
        let (mut lines, mut changed) = (Vec::with_capacity(trace.lines.len()), BTreeMap::new());
        for (version, mark) in trace.code_at(step) {
            let Some(line) = trace.lines.element_offset(version) else { continue };
            if mark != Mark::Kept {
                changed.insert(lines.len(), Row { mark, ..table.lines[line].clone() });
            }
            lines.push(line);
        }
        pair_rows(&mut changed, trace.steps[step].moves_a_line);
        Self { table: table.clone(), lines, changed }
    }

    pub fn get_language(&self) -> Option<Language> {
        self.table.language
    }

    /// Whether the row is MIR shown under the IR which it was selected for.
    pub fn is_selected_for_ir(&self, row: usize) -> bool {
        self.table.is_isel && self[row].is_new
    }

    /// Returns the text to draw. Details are kept if the edit changed nothing else.
    pub fn format_row(&self, row: usize, shows_details: bool) -> Cow<'_, str> {
        let (full, row) = (self[row].to_printable(), &self[row]);
        if shows_details || self.get_language().is_none() {
            return full;
        }
        let brief = strip_details(&full);
        let is_brief_equal = |other: usize| {
            let other = self[other].to_printable();
            let other = strip_details(&other);
            find_changed_words(&brief, &other).is_empty()
                && find_changed_words(&other, &brief).is_empty()
        };
        let changes_only_details: bool =
            row.moved.is_none() && row.partner.is_some_and(is_brief_equal);
        if changes_only_details { full } else { brief.into_owned().into() }
    }

    pub fn get_typical_width(&self, shows_details: bool) -> usize {
        self.table.typical_widths[usize::from(shows_details)]
    }

    /// The maximum over all steps.
    pub fn get_max_row_count(&self) -> usize {
        self.table.lines.len()
    }

    /// The maximum over all steps. The entry block may have no label.
    pub fn get_max_block_count(&self) -> usize {
        self.table.labels.len() + 1
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn get(&self, row: usize) -> Option<&Row> {
        (row < self.len()).then(|| &self[row])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Row> {
        (0..self.len()).map(|row| &self[row])
    }

    /// The rows that are added or removed, from the top.
    pub fn iter_changed(&self) -> impl Iterator<Item = usize> {
        self.changed.keys().copied()
    }

    pub fn find_first_change(&self) -> Option<usize> {
        self.iter_changed().next()
    }

    pub fn count_changes(&self) -> ChangeCounts {
        let count = |mark, is_moved| {
            let rows = self.changed.values();
            rows.filter(|row| row.mark == mark && row.moved.is_some() == is_moved).count()
        };
        ChangeCounts {
            added: count(Mark::Added, false),
            removed: count(Mark::Removed, false),
            moved: count(Mark::Added, true),
        }
    }

    /// A line that is being edited has two rows.
    pub fn find_by_id(&self, id: u32) -> impl Iterator<Item = usize> {
        let ids: &[(u32, usize)] = &self.table.ids;
        let from_first: &[(u32, usize)] = &ids[ids.partition_point(|(other, _)| *other < id)..];
        let versions = from_first.iter().take_while(move |(other, _)| *other == id);
        versions.filter_map(|(_, line)| self.find_row(*line))
    }

    /// Returns the row whose [`Row::line`] is `line`.
    pub fn find_by_line(&self, line: usize) -> Option<usize> {
        (0..self.len()).find(|&row| self[row].line == Some(line))
    }

    pub fn find_mentions(&self, name: &str) -> impl Iterator<Item = usize> {
        self.table.find_mentions(name).into_iter().filter_map(|line| self.find_row(line))
    }

    /// The rows that open a block or branch, from the top.
    pub fn iter_flow(&self) -> impl Iterator<Item = (usize, Flow)> {
        self.table.flow.iter().filter_map(|(line, flow)| Some((self.find_row(*line)?, *flow)))
    }

    pub fn get_label_name(&self, label: Label) -> &str {
        &self.table.labels[label.index()]
    }

    fn find_row(&self, line: usize) -> Option<usize> {
        self.lines.binary_search(&line).ok()
    }
}

impl Index<usize> for Rows {
    type Output = Row;

    fn index(&self, row: usize) -> &Row {
        self.changed.get(&row).unwrap_or(&self.table.lines[self.lines[row]])
    }
}

/// Pairs each added row with the removed one of the same id, or else the only one, or the one
/// just above it.
fn pair_rows(changed: &mut BTreeMap<usize, Row>, is_move: bool) {
    let filter_by_mark = |mark| changed.iter().filter(move |(_, row)| row.mark == mark);
    let removed: FxHashMap<_, _> =
        filter_by_mark(Mark::Removed).map(|(old, row)| (row.id, *old)).collect();
    let is_removed = |row: &usize| changed.get(row).is_some_and(|row| row.mark == Mark::Removed);
    let only: Option<usize> = removed.values().next().copied().filter(|_| changed.len() == 2);
    let mut partners: FxHashMap<usize, usize> = FxHashMap::default();
    for (&new, row) in filter_by_mark(Mark::Added) {
        let old: Option<usize> = removed
            .get(&row.id)
            .copied()
            .or(only)
            .or_else(|| new.checked_sub(1).filter(is_removed));
        if let Some(old) = old.filter(|old| !partners.contains_key(old)) {
            partners.extend([(old, new), (new, old)]);
        }
    }
    for (&index, &partner) in &partners {
        let is_moved: bool = is_move || changed[&index].text == changed[&partner].text;
        changed.entry(index).and_modify(|row| {
            row.partner = Some(partner);
            row.moved = is_moved.then(|| Moved::from_rows(index, row.mark, partner));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::{LineId, Recorder};

    #[test]
    fn lookups_return_only_the_rows_of_the_step() {
        let input = ["a:", "  %x = add i8 %y, %y", "  br label %a"];
        let mut trace = Recorder::new(Language::Ir, (0..).map(LineId).zip(input));
        trace.step(&[], "start");
        trace.rewrite_line(LineId(1), "  %x = add i8 %z, 1");
        trace.step(&[], "edit");
        trace.step(&[], "done");
        let trace = trace.finish();
        let table = Arc::new(LineTable::from_trace(&trace, false, None));
        let [before, during, after] = [0, 1, 2].map(|step| Rows::at_step(&table, &trace, step));

        assert_eq!(before.find_mentions("%y").collect::<Vec<_>>(), [1]);
        assert_eq!(during.find_by_id(1).collect::<Vec<_>>(), [1, 2]);
        assert_eq!([during[1].partner, during[2].partner], [Some(2), Some(1)]);
        assert_eq!(during.iter_flow().map(|(row, _)| row).collect::<Vec<_>>(), [0, 3]);
        assert_eq!((after.find_mentions("%y").count(), after.iter_changed().count()), (0, 0));
        assert_eq!(&*after[1].text, "  %x = add i8 %z, 1");
    }
}
