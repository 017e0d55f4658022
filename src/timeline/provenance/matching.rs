//! Matching the instructions that still exist after a pass.
//!
//! LLVM reuses a freed address for the next new instruction, so an address alone proves nothing:
//! the opcode, and either the results or the position among the neighbours, must agree too.

use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::listing::Listing;
use super::mapping::{Mapping, MappingKind};
use crate::code::line::{Instruction, any_overlap};
use crate::code::{IgnoreFlags, Language, normalize_line};
use crate::llvm::{Pass, PassRole};
use crate::timeline::align::find_common_subsequence;

/// Indexed by instruction ordinal.
pub struct Matching {
    pub mappings: Vec<Option<Mapping>>,
    /// For each old instruction, whether it still exists.
    pub is_kept: Vec<bool>,
    /// The addresses on the two sides are from one LLVM process.
    pub has_addresses: bool,
}

struct Matcher<'s, 'a> {
    old: &'s Listing<'a>,
    new: &'s Listing<'a>,
    found: Matching,
}

pub fn match_kept_instructions<'a>(old: &Listing<'a>, new: &Listing<'a>, pass: &Pass) -> Matching {
    let found: Matching = Matching {
        mappings: vec![None; new.insts.len()],
        is_kept: vec![false; old.insts.len()],
        has_addresses: share_addresses(old, new),
    };
    let mut matcher: Matcher = Matcher { old, new, found };
    // These passes rename registers and preserve every slot index.
    if pass.has_role(PassRole::Coalescer) || pass.has_role(PassRole::Rewriter) {
        matcher.match_by_slot_index();
    }
    if matcher.found.has_addresses {
        matcher.match_by_address();
    } else {
        matcher.match_by_result();
        matcher.match_by_text();
        matcher.match_by_similarity();
    }
    matcher.mark_moves();
    matcher.found
}

/// A what-if resumes LLVM in another process, whose addresses are unrelated to those of the first.
fn share_addresses<'a>(old: &Listing<'a>, new: &Listing<'a>) -> bool {
    let get_key = |inst: &Instruction<'a>| Some((inst.identity.address?, inst.opcode));
    let known: FxHashSet<(&str, &str)> = old.insts.iter().filter_map(get_key).collect();
    let shared: usize =
        new.insts.iter().filter_map(get_key).filter(|key| known.contains(key)).count();
    shared > 0 && 3 * shared >= old.insts.len().min(new.insts.len())
}

impl<'a> Matcher<'_, 'a> {
    fn bind(&mut self, old: usize, new: usize, is_certain: bool) {
        self.found.is_kept[old] = true;
        self.found.mappings[new] =
            Some(Mapping { is_certain, ..Mapping::new(MappingKind::Same, old) });
    }

    fn are_unmatched(&self, old: usize, new: usize) -> bool {
        self.found.is_kept.get(old) == Some(&false)
            && self.found.mappings.get(new).is_some_and(Option::is_none)
    }

    /// Returns the unmatched pairs whose key no other instruction on either side has.
    fn find_unique_pairs<K: Eq + Hash>(
        &self,
        key: impl Fn(&Listing<'a>, usize) -> Option<K>,
    ) -> Vec<(usize, usize)> {
        let [old, new] = [self.old, self.new].map(|side| {
            let mut indices: FxHashMap<K, Option<usize>> = FxHashMap::default();
            for (inst, key) in
                (0..side.insts.len()).filter_map(|inst| Some((inst, key(side, inst)?)))
            {
                indices.entry(key).and_modify(|index| *index = None).or_insert(Some(inst));
            }
            indices
        });
        let pairs = new.iter().filter_map(|(key, new)| old.get(key)?.zip(*new));
        pairs.filter(|&(old, new)| self.are_unmatched(old, new)).sorted_unstable().collect()
    }

    fn match_by_slot_index(&mut self) {
        for (old, new) in self.find_unique_pairs(|side, inst| side.insts[inst].identity.slot_index)
        {
            let (before, after) = (&self.old.insts[old], &self.new.insts[new]);
            // A copy that is rematerialized passes its slot index on.
            let is_same: bool = if self.found.has_addresses {
                before.identity.address == after.identity.address
            } else {
                before.opcode == after.opcode
            };
            if is_same || before.is_copy() && !after.is_copy() {
                self.bind(old, new, true);
            }
        }
    }

    fn match_by_address(&mut self) {
        let pairs = self.find_unique_pairs(|side, inst| side.insts[inst].identity.address);
        let is_branch = |&(old, _): &(usize, usize)| self.old.insts[old].is_branch();
        let (branches, pairs): (Vec<_>, Vec<_>) = pairs.into_iter().partition(is_branch);
        let (clear, unclear): (Vec<_>, Vec<_>) =
            pairs.into_iter().partition(|&(old, new)| self.is_clearly_same(old, new));
        for (old, new) in clear {
            self.bind(old, new, true);
        }
        let unclear: Vec<_> =
            unclear.into_iter().filter(|&(old, new)| self.could_be_same(old, new)).collect();
        for (old, new) in self.filter_ordered(&unclear) {
            self.bind(old, new, true);
        }
        // Passes delete branches and recreate them often.
        let old_blocks: Vec<Option<usize>> = self.found.map_blocks(self.old, self.new);
        for (old, new) in branches {
            let (before, after) = (&self.old.insts[old], &self.new.insts[new]);
            if before.opcode == after.opcode && old_blocks[new] == Some(before.block) {
                self.bind(old, new, true);
            }
        }
    }

    /// Whether two instructions at one address are the same, regardless of position.
    fn is_clearly_same(&self, old: usize, new: usize) -> bool {
        let (before, after) = (&self.old.insts[old], &self.new.insts[new]);
        let result = self.old.get_stable_result(old);
        let has_same_result: bool = result.is_some() && result == self.new.get_stable_result(new);
        let get_key = |side: &Listing<'a>, inst| {
            side.format_key(inst, |writer| side.insts[writer].identity.address)
        };
        match (before.opcode == after.opcode, self.old.language) {
            (true, _) if has_same_result => true,
            (true, Language::Mir) => {
                let is_like_store: bool =
                    before.writes.is_empty() && after.writes.is_empty() && !before.is_copy();
                before.has_same_text(after)
                    || before.normalize() == after.normalize()
                    || is_like_store && any_overlap(&before.reads, &after.reads)
            }
            (true, Language::Ir) => get_key(self.old, old) == get_key(self.new, new),
            (false, Language::Mir) => has_same_result && !before.opcode.ends_with("PHI"),
            (false, Language::Ir) => false,
        }
    }

    /// Whether they are the same, given that they have the same position.
    fn could_be_same(&self, old: usize, new: usize) -> bool {
        let (before, after) = (&self.old.insts[old], &self.new.insts[new]);
        if before.opcode != after.opcode {
            let is_related: bool = before.base_opcode() == after.base_opcode()
                || any_overlap(&before.reads, &after.reads);
            let have_no_results: bool = before.writes.is_empty() && after.writes.is_empty();
            return self.old.language == Language::Mir && have_no_results && is_related;
        }
        if self.old.language == Language::Ir
            && before.format_signature() != after.format_signature()
        {
            return false;
        }
        let has_new_writer: bool = self.old.get_stable_result(old).is_some_and(|result| {
            self.new.writers(result).iter().any(|&other| self.found.mappings[other].is_none())
        });
        let has_erased_writer: bool = self.new.get_stable_result(new).is_some_and(|result| {
            self.old.writers(result).iter().any(|&other| !self.found.is_kept[other])
        });
        let has_single_writer = |side: &Listing<'a>, inst| {
            side.get_stable_result(inst).is_some_and(|result| side.writers(result).len() == 1)
        };
        !(has_new_writer && has_single_writer(self.old, old)
            || has_erased_writer && has_single_writer(self.new, new))
    }

    /// Those of `pairs` that keep their order among themselves and the pairs that are bound.
    fn filter_ordered(&self, pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
        let mut sources: Vec<_> = self.iter_sources().collect();
        for &(old, new) in pairs {
            sources[new] = Some(old);
        }
        let kept: Vec<bool> = mark_increasing(&sources);
        pairs.iter().copied().filter(|&(_, new)| kept[new]).collect()
    }

    fn iter_sources(&self) -> impl Iterator<Item = Option<usize>> {
        self.found.mappings.iter().map(|mapping| mapping.as_ref()?.source)
    }

    fn match_by_result(&mut self) {
        let key = |side: &Listing<'a>, inst: usize| {
            Some((side.get_stable_result(inst)?, side.insts[inst].opcode))
        };
        for (old, new) in self.find_unique_pairs(key) {
            self.bind(old, new, true);
        }
    }

    /// A line that occurs once on each side is the same, and so is an equal line next to such a one.
    fn match_by_text(&mut self) {
        let [old_keys, new_keys] = [self.old, self.new].map(|side| {
            (0..side.insts.len()).map(|inst| side.format_key(inst, |_| None)).collect::<Vec<_>>()
        });
        // A pass that only reorders each block keeps equal instructions in their order.
        let [old_order, new_order]: [Vec<(usize, &String, usize)>; 2] =
            [(self.old, &old_keys), (self.new, &new_keys)].map(|(side, texts)| {
                let keys = texts
                    .iter()
                    .enumerate()
                    .map(|(inst, text)| (side.insts[inst].block, text, inst));
                if old_keys == new_keys { keys.collect() } else { keys.sorted_unstable().collect() }
            });
        let mut pairs = old_order.iter().zip(&new_order);
        let is_permutation: bool = self.old.language == Language::Mir
            && old_keys.len() == new_keys.len()
            && pairs.all(|(old, new)| (old.0, old.1) == (new.0, new.1));
        if old_keys == new_keys || is_permutation {
            for (&(.., old), &(.., new)) in old_order.iter().zip(&new_order) {
                if self.are_unmatched(old, new) {
                    self.bind(old, new, true);
                }
            }
            return;
        }
        for (old, new) in self.find_unique_pairs(|side, inst| Some(side.format_key(inst, |_| None)))
        {
            self.bind(old, new, true);
        }
        let count: usize = new_keys.len();
        let downwards = (0..count).map(|new| (new, 1));
        for (new, step) in downwards.chain((0..count).rev().map(|new| (new, -1))) {
            let old = self.found.mappings[new].as_ref().and_then(|mapping| mapping.source);
            let next = |inst: usize| inst.checked_add_signed(step);
            if let Some((old, new)) = old.and_then(next).zip(next(new))
                && self.are_unmatched(old, new)
                && old_keys[old] == new_keys[new]
            {
                // Without their numbers, unequal lines of IR may have equal keys.
                let has_numbers: bool = self.old.language == Language::Ir
                    && self.old.format_key(old, |_| Some("")) != old_keys[old];
                self.bind(old, new, !has_numbers);
            }
        }
    }

    /// What is left is paired in order: by text, then without its registers, then by opcode.
    fn match_by_similarity(&mut self) {
        type Key = fn(&Listing, usize) -> String;
        let keys: [Key; 3] = [
            |side, inst| side.format_key(inst, |_| None),
            |side, inst| {
                normalize_line(&side.insts[inst].normalize(), IgnoreFlags::REGISTERS).into()
            },
            |side, inst| side.insts[inst].opcode.to_owned(),
        ];
        // A name, or a register that is still written, is stronger evidence than similarity.
        let is_known = |side: &Listing<'a>, inst, other: &Listing<'a>| {
            let result = side.get_stable_result(inst);
            result.is_some_and(|name| {
                side.language == Language::Ir
                    || side.writers(name).len() == 1 && other.writers(name).len() == 1
            })
        };
        for key in keys {
            let old_keys = (0..self.old.insts.len()).map(|old| {
                let is_candidate: bool =
                    !self.found.is_kept[old] && !is_known(self.old, old, self.new);
                if is_candidate { Err(key(self.old, old)) } else { Ok(Some(old)) }
            });
            let new_keys = self.iter_sources().enumerate().map(|(new, old)| {
                let is_candidate: bool = old.is_none() && !is_known(self.new, new, self.old);
                if is_candidate { Err(key(self.new, new)) } else { Ok(old) }
            });
            for (old, new) in find_common_subsequence(old_keys, new_keys) {
                if self.are_unmatched(old, new) {
                    self.bind(old, new, false);
                }
            }
        }
    }

    /// Marks the fewest instructions as moved that explain the new order. One that stays in its
    /// block is never said to have moved past one that changed its block.
    fn mark_moves(&mut self) {
        let sources: Vec<Option<usize>> = self.iter_sources().collect();
        let in_same_block = sources
            .iter()
            .enumerate()
            .map(|(new, old)| old.filter(|&old| self.is_same_block(old, new)));
        let is_anchor: Vec<bool> = mark_increasing(&in_same_block.collect::<Vec<Option<usize>>>());
        // A block that is split or merged changes the block of instructions that keep their order.
        let anchors: Vec<usize> = (0..sources.len()).filter(|&new| is_anchor[new]).collect();
        let fits_between_anchors = |new: usize| -> bool {
            let next: usize = anchors.partition_point(|&anchor| anchor < new);
            anchors[..next].last().is_none_or(|&above| sources[above] < sources[new])
                && anchors.get(next).is_none_or(|&below| sources[new] <= sources[below])
        };
        let candidates: Vec<Option<usize>> = (0..sources.len())
            .map(|new| sources[new].filter(|_| fits_between_anchors(new)))
            .collect();
        for (mapping, is_kept) in self.found.mappings.iter_mut().zip(mark_increasing(&candidates)) {
            if let Some(mapping) = mapping.as_mut().filter(|_| !is_kept) {
                mapping.kind = MappingKind::Moved;
            }
        }
    }

    /// IR renumbers its unnamed blocks, so there the index counts unless blocks come or go.
    fn is_same_block(&self, old: usize, new: usize) -> bool {
        let (old, new): (usize, usize) = (self.old.insts[old].block, self.new.insts[new].block);
        let is_numbered = |label: &str| label.starts_with(|first: char| first.is_ascii_digit());
        if is_numbered(self.old.labels[old]) && self.old.labels.len() == self.new.labels.len() {
            old == new
        } else {
            self.old.labels[old] == self.new.labels[new]
        }
    }
}

/// For each new instruction, whether it is in a longest increasing subsequence of `sources`.
fn mark_increasing(sources: &[Option<usize>]) -> Vec<bool> {
    // The last instruction of the best subsequence of each length, and the predecessor of each.
    let (mut ends, mut before): (Vec<usize>, _) = (Vec::new(), vec![None; sources.len()]);
    for new in (0..sources.len()).filter(|&new| sources[new].is_some()) {
        let length: usize = ends.partition_point(|&end| sources[end] < sources[new]);
        before[new] = length.checked_sub(1).map(|shorter| ends[shorter]);
        match ends.get_mut(length) {
            Some(end) => *end = new,
            None => ends.push(new),
        }
    }
    let mut kept: Vec<bool> = vec![false; sources.len()];
    for new in std::iter::successors(ends.last().copied(), |&new| before[new]) {
        kept[new] = true;
    }
    kept
}

impl Matching {
    /// A jump with another target may as well be a new one that replaces an erased one.
    pub fn mark_redirected_jumps(&mut self, old: &Listing, new: &Listing) {
        let old_blocks: Vec<Option<usize>> = self.map_blocks(old, new);
        for (inst, mapping) in self.mappings.iter_mut().enumerate() {
            if let Some(mapping) = mapping
                && new.insts[inst].opcode == "S_BRANCH"
                && let Some(old_target) = mapping.source.and_then(|jump| old.get_target_block(jump))
                && let Some(new_target) = new.get_target_block(inst)
            {
                let start: usize = new.insts.partition_point(|other| other.block < new_target);
                mapping.is_certain &= old_blocks.get(start) == Some(&Some(old_target))
                    || old.labels[old_target] == new.labels[new_target];
            }
        }
    }

    /// Returns the old block for each new instruction: that of the nearest mapped instruction in
    /// its block, or else the one with the same label.
    pub fn map_blocks(&self, old: &Listing, new: &Listing) -> Vec<Option<usize>> {
        let get_old_block =
            |inst: usize| Some(old.insts[self.mappings[inst].as_ref()?.source?].block);
        let mut old_blocks: Vec<Option<usize>> = Vec::new();
        for insts in new.iter_blocks() {
            let block: usize = new.insts[insts.start].block;
            let mut current: Option<usize> = insts.clone().find_map(get_old_block).or_else(|| {
                let same_label = old.labels.iter().positions(|label| *label == new.labels[block]);
                same_label.min_by_key(|other| other.abs_diff(block))
            });
            for inst in insts {
                current = get_old_block(inst).or(current);
                old_blocks.push(current);
            }
        }
        old_blocks
    }
}
