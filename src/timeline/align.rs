//! Matching the lines of one snapshot with those of the next.
//!
//! Numbered values and blocks are matched by their definitions, so that renumbering is no change.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

use imara_diff::{Algorithm, Interner, Token};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::snapshot::Snapshot;
use crate::code::asm::AsmLine;
use crate::code::{IgnoreFlags, Language, Line, LineKind, LineMemo, normalize_line};

/// The maximum distance between two changed lines that are paired by their operands.
const SIMILARITY_WINDOW: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchKind {
    Kept,
    /// The same text at another position.
    Moved,
    /// The same result, or the same text with another value for an operand.
    Changed,
    /// Paired only by position and similarity.
    Similar,
}

/// The index of a line's counterpart in the other snapshot.
type Match = Option<(usize, MatchKind)>;
/// A range of old lines and a range of new lines.
type Hunk = (Range<usize>, Range<usize>);

pub struct Alignment {
    pub forward: Vec<Match>,
    pub backward: Vec<Match>,
}

impl Alignment {
    fn new(old_count: usize, new_count: usize) -> Self {
        Self { forward: vec![None; old_count], backward: vec![None; new_count] }
    }

    pub fn from_assembly(before: &[AsmLine], after: &[AsmLine]) -> Self {
        let mut alignment: Self = Self::new(before.len(), after.len());
        let [old, new]: [Vec<&str>; 2] =
            [before, after].map(|lines| lines.iter().map(AsmLine::code).collect());
        alignment.pair_in_order(
            &(0..old.len(), 0..new.len()),
            MatchKind::Kept,
            [&old, &new].map(|side| |line| side[line]),
        );
        alignment.pair_moves([&old, &new]);
        for hunk in alignment.find_hunks() {
            alignment.pair_in_order(
                &hunk,
                MatchKind::Similar,
                [before, after].map(|side| |line: usize| side[line].mnemonic()),
            );
        }
        alignment
    }

    fn bind(&mut self, old: usize, new: usize, kind: MatchKind) {
        self.forward[old] = Some((new, kind));
        self.backward[new] = Some((old, kind));
    }

    /// Returns the ranges between kept lines.
    pub fn find_hunks(&self) -> Vec<Hunk> {
        let kept = self.forward.iter().enumerate().filter_map(|(old, found)| match found {
            Some((new, MatchKind::Kept)) => Some((old, *new)),
            _ => None,
        });
        let mut start: (usize, usize) = (0, 0);
        let hunks = kept.chain([(self.forward.len(), self.backward.len())]).map(|(old, new)| {
            let (old_start, new_start) = std::mem::replace(&mut start, (old + 1, new + 1));
            (old_start..old, new_start..new)
        });
        hunks.filter(|(old, new)| !old.is_empty() || !new.is_empty()).collect()
    }

    /// Pairs the unmatched lines of `hunk` along a common subsequence of their keys.
    fn pair_in_order<K: Eq + Hash>(
        &mut self,
        hunk: &Hunk,
        kind: MatchKind,
        [old_key, new_key]: [impl Fn(usize) -> K; 2],
    ) {
        let old: Vec<usize> = iter_unmatched(&self.forward, hunk.0.clone()).collect();
        let new: Vec<usize> = iter_unmatched(&self.backward, hunk.1.clone()).collect();
        for (left, right) in find_common_subsequence(
            old.iter().copied().map(old_key),
            new.iter().copied().map(new_key),
        ) {
            self.bind(old[left], new[right], kind);
        }
    }

    /// Pairs all unmatched lines that have equal keys, first with first.
    fn pair_anywhere<K: Eq + Hash>(
        &mut self,
        kind: MatchKind,
        [old_key, new_key]: [impl Fn(usize) -> Option<K>; 2],
    ) {
        // A linked list for each key: its first line, and for each line the next one.
        let mut heads: FxHashMap<K, Option<usize>> = FxHashMap::default();
        let mut next: Vec<Option<usize>> = vec![None; self.forward.len()];
        for old in iter_unmatched(&self.forward, 0..next.len()).rev() {
            next[old] = old_key(old).and_then(|key| heads.insert(key, Some(old))).flatten();
        }
        for new in iter_unmatched(&self.backward, 0..self.backward.len()).collect_vec() {
            let head: Option<&mut Option<usize>> = new_key(new).and_then(|key| heads.get_mut(&key));
            if let Some(old) = head.and_then(|head| std::mem::replace(head, next[(*head)?])) {
                self.bind(old, new, kind);
            }
        }
    }

    fn pair_moves<T: Eq + Hash>(&mut self, sides: [&[T]; 2]) {
        self.pair_anywhere(MatchKind::Moved, sides.map(|side| |line: usize| Some(&side[line])));
    }

    fn pair_changes(&mut self, sides: [&Snapshot; 2]) {
        self.pair_anywhere(
            MatchKind::Changed,
            sides.map(|code| |line| code.line(line).stable_result()),
        );
        for hunk in self.find_hunks().iter().filter(|(old, new)| !old.is_empty() && !new.is_empty())
        {
            for ignored in [
                IgnoreFlags::renumbering(sides[0].language),
                IgnoreFlags::COSMETIC | IgnoreFlags::REGISTERS,
            ] {
                let keys = sides.map(|code| {
                    move |line: usize| {
                        normalize_line(&code.lines[line], ignored | IgnoreFlags::LIVENESS)
                    }
                });
                self.pair_in_order(hunk, MatchKind::Changed, keys);
            }
            self.pair_in_order(
                hunk,
                MatchKind::Similar,
                sides.map(|code| |line| code.line(line).mnemonic()),
            );
            self.pair_by_operands(sides, hunk);
        }
    }

    /// Pairs lines with different opcodes that share most of their operands.
    fn pair_by_operands<'a>(&mut self, [before, after]: [&'a Snapshot; 2], hunk: &Hunk) {
        let collect_operands = |line: Line<'a>| -> FxHashSet<&str> {
            line.names().filter(|name| *name != "$exec").collect()
        };
        let mut next_old: usize = hunk.0.start;
        for new in hunk.1.clone() {
            if self.backward[new].is_none() {
                let right: FxHashSet<&str> = collect_operands(after.line(new));
                let is_similar = |old: &usize| {
                    let left: FxHashSet<&str> = collect_operands(before.line(*old));
                    2 * left.intersection(&right).count() > left.len().max(right.len())
                };
                let window: Range<usize> = next_old..hunk.0.end.min(next_old + SIMILARITY_WINDOW);
                let similar: Option<usize> = iter_unmatched(&self.forward, window).find(is_similar);
                if let Some(old) = similar {
                    self.bind(old, new, MatchKind::Similar);
                }
            }
            let below: Option<usize> = self.backward[new].map(|(old, _)| old + 1);
            next_old = below.filter(|old| hunk.0.contains(old)).unwrap_or(next_old);
        }
    }

    /// Marks equal lines as changed where their numbered operands refer to unmatched definitions.
    fn mark_changed_operands(&mut self, [before, after]: &[Side; 2]) {
        let mut renumbered: FxHashMap<u32, Option<u32>> = FxHashMap::default();
        for (summary, found) in before.summaries.iter().zip(&self.forward) {
            if let Some(old) = summary.defined_number {
                let new: Option<u32> =
                    found.and_then(|(line, _)| after.summaries[line].defined_number);
                renumbered.extend((new != Some(old)).then_some((old, new)));
            }
        }
        for old in before.summaries.iter().positions(|summary| summary.has_numbers) {
            let Some((new, MatchKind::Kept | MatchKind::Moved)) = self.forward[old] else {
                continue;
            };
            if renumbered.is_empty() && Arc::ptr_eq(&before.code.lines[old], &after.code.lines[new])
            {
                continue;
            }
            let expected = before
                .code
                .line(old)
                .numbers()
                .map(|number| renumbered.get(&number).copied().unwrap_or(Some(number)));
            if expected
                .zip(after.code.line(new).numbers())
                .any(|(expected, actual)| expected != Some(actual))
            {
                self.bind(old, new, MatchKind::Changed);
            }
        }
    }
}

fn iter_unmatched(
    matches: &[Match],
    lines: Range<usize>,
) -> impl DoubleEndedIterator<Item = usize> {
    lines.filter(|&line| matches[line].is_none())
}

/// What alignment needs of every line, so that it reads the text of few.
#[derive(Clone, Copy)]
struct LineSummary {
    /// Equal for lines that differ only by renumbering.
    token: Token,
    kind: LineKind,
    defined_number: Option<u32>,
    has_numbers: bool,
}

struct Side<'a> {
    code: &'a Snapshot,
    summaries: Arc<[LineSummary]>,
    tokens: Vec<Token>,
}

impl Side<'_> {
    /// Returns the lines of each block, and the tokens of its label and last instruction.
    fn split_blocks(&self) -> (Vec<Range<usize>>, Vec<[Option<Token>; 2]>) {
        let has_kind = |line: usize, kind: LineKind| self.summaries[line].kind == kind;
        let labels = (1..self.tokens.len()).filter(|&line| has_kind(line, LineKind::Label));
        let bounds = [0].into_iter().chain(labels).chain([self.tokens.len()]);
        let describe_block = |(start, end): (usize, usize)| {
            let last: Option<usize> =
                (start..end).rfind(|&line| has_kind(line, LineKind::Instruction));
            (start..end, [self.tokens.get(start).copied(), last.map(|line| self.tokens[line])])
        };
        bounds.tuple_windows().map(describe_block).unzip()
    }

    /// Counts the lines that are not kept. Blank lines and predecessor comments do not count.
    fn count_changed(&self, matches: &[Match], is_counted: fn(Option<MatchKind>) -> bool) -> usize {
        let lines = self.summaries.iter().zip(matches);
        let lines = lines
            .filter(|(line, _)| !matches!(line.kind, LineKind::Blank | LineKind::Predecessors));
        lines.filter(|(_, found)| is_counted(found.map(|(_, kind)| kind))).count()
    }
}

/// Parses each line once. Use one for all the snapshots of a timeline, which share most lines.
#[derive(Default)]
pub struct Aligner {
    summaries: LineMemo<LineSummary>,
    tokens_by_hash: FxHashMap<u64, Token>,
}

impl Aligner {
    pub fn align(&mut self, before: &Snapshot, after: &Snapshot) -> Alignment {
        let sides: [Side; 2] = [before, after].map(|code| self.summarize(code));
        self.align_sides(&sides, true)
    }

    /// Returns the numbers of removed, added and moved lines. The first two include the third.
    pub fn count_changes(&mut self, before: &Snapshot, after: &Snapshot) -> [usize; 3] {
        let sides: [Side; 2] = [before, after].map(|code| self.summarize(code));
        let [old, new] = &sides;
        // IR values are followed through changed definitions; machine registers keep their numbers.
        let mut alignment: Alignment = self.align_sides(&sides, before.language == Language::Ir);
        let removed: usize =
            old.count_changed(&alignment.forward, |kind| kind != Some(MatchKind::Kept));
        let added: usize =
            new.count_changed(&alignment.backward, |kind| kind != Some(MatchKind::Kept));
        if [before.language, after.language] == [Language::Mir; 2] && removed.min(added) > 0 {
            alignment.pair_moves([&old.tokens, &new.tokens]);
            alignment.mark_changed_operands(&sides);
        }
        [
            removed,
            added,
            new.count_changed(&alignment.backward, |kind| kind == Some(MatchKind::Moved)),
        ]
    }

    fn align_sides(&self, sides: &[Side; 2], pairs_changes: bool) -> Alignment {
        let [old, new] = sides;
        let mut alignment: Alignment = Alignment::new(old.tokens.len(), new.tokens.len());
        if old.code.language != new.code.language {
            return alignment;
        }
        for (old, new) in match_tokens(&old.tokens, &new.tokens, self.tokens_by_hash.len() as u32) {
            alignment.bind(old, new, MatchKind::Kept);
        }
        // Where many instructions sink, the shortest diff moves a label and a branch up instead.
        // So if every label and terminator is kept, in order, each block is aligned on its own.
        if iter_unmatched(&alignment.forward, 0..old.tokens.len())
            .any(|line| old.summaries[line].kind == LineKind::Label)
            && let [(old_blocks, old_ends), (new_blocks, new_ends)] =
                [old.split_blocks(), new.split_blocks()]
            && old_ends == new_ends
        {
            alignment = Alignment::new(old.tokens.len(), new.tokens.len());
            for hunk in old_blocks.into_iter().zip(new_blocks) {
                alignment.pair_in_order(
                    &hunk,
                    MatchKind::Kept,
                    [old, new].map(|side| |line: usize| side.tokens[line]),
                );
            }
        }
        if pairs_changes {
            alignment.pair_moves([&old.tokens, &new.tokens]);
            alignment.pair_changes([old.code, new.code]);
        }
        alignment.mark_changed_operands(sides);
        alignment
    }

    fn summarize<'a>(&mut self, code: &'a Snapshot) -> Side<'a> {
        let summaries: Arc<[LineSummary]> = self.summaries.map_lines(&code.lines, |text| {
            let line: Line = Line::new(code.language, text);
            let hash: u64 = FxBuildHasher
                .hash_one(normalize_line(text, IgnoreFlags::renumbering(code.language)));
            let unused: Token = Token(self.tokens_by_hash.len() as u32);
            LineSummary {
                token: *self.tokens_by_hash.entry(hash).or_insert(unused),
                kind: line.kind(),
                defined_number: line.defined_number(),
                has_numbers: line.numbers().next().is_some(),
            }
        });
        Side { code, tokens: summaries.iter().map(|summary| summary.token).collect(), summaries }
    }
}

/// Returns the index pairs of a long common subsequence.
pub fn find_common_subsequence<T: Eq + Hash>(
    old: impl IntoIterator<Item = T>,
    new: impl IntoIterator<Item = T>,
) -> Vec<(usize, usize)> {
    let mut interner: Interner<T> = Interner::new(0);
    let old: Vec<Token> = old.into_iter().map(|item| interner.intern(item)).collect();
    let new: Vec<Token> = new.into_iter().map(|item| interner.intern(item)).collect();
    match_tokens(&old, &new, interner.num_tokens())
}

fn match_tokens(old: &[Token], new: &[Token], distinct_count: u32) -> Vec<(usize, usize)> {
    let mut diff: imara_diff::Diff = imara_diff::Diff::default();
    diff.compute_with(Algorithm::Myers, old, new, distinct_count);
    let mut pairs: Vec<(usize, usize)> = Vec::with_capacity(old.len().min(new.len()));
    let old = (0..old.len()).filter(|&line| !diff.is_removed(line as u32));
    pairs.extend(old.zip((0..new.len()).filter(|&line| !diff.is_added(line as u32))));
    pairs
}
