//! Mapping each instruction that a pass added to the erased instructions that it implements.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::listing::Listing;
use super::mapping::{Mapping, MappingKind};
use super::matching::Matching;
use crate::code::Language;
use crate::code::line::{Instruction, Name, any_overlap};
use crate::llvm::Pass;

/// The passes that add only the expansion of an instruction where they erase one.
const EXPANDING_PASSES: [&str; 8] = [
    "finalize-isel",
    "si-lower-control-flow",
    "si-lower-sgpr-spills",
    "postrapseudos",
    "si-shrink-instructions",
    "si-late-branch-lowering",
    "legalizer",
    "instruction-select",
];

/// One end of the gap between the kept instructions of a block that contains an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum GapEnd {
    Below(usize),
    Above(usize),
    TopOf(Option<usize>),
    BottomOf(Option<usize>),
}

struct Mapper<'s, 'a> {
    old: &'s Listing<'a>,
    new: &'s Listing<'a>,
    found: &'s mut Matching,
    only_expands: bool,
    erased: Vec<usize>,
    /// The erased instructions at each edge.
    erased_at: FxHashMap<GapEnd, Vec<usize>>,
    gap_ends: Vec<[GapEnd; 2]>,
    old_blocks: Vec<Option<usize>>,
    /// For each old instruction, how many new ones derive from it.
    derived_counts: Vec<usize>,
}

/// Completes `found` with a mapping for every new instruction.
pub fn match_new_instructions<'a>(
    old: &Listing<'a>,
    new: &Listing<'a>,
    found: &mut Matching,
    pass: &Pass,
) {
    let added: Vec<usize> = found.mappings.iter().positions(Option::is_none).collect();
    if added.is_empty() {
        return;
    }
    let mut mapper: Mapper = Mapper::new(old, new, found, pass.has_any_name(&EXPANDING_PASSES));
    mapper.apply_rule(added.iter(), Mapper::match_scalar_spill);
    mapper.apply_rule(added.iter(), Mapper::match_by_result);
    if old.language == Language::Mir {
        mapper.apply_rule(added.iter(), Mapper::match_by_similarity);
    }
    // In reverse, since an instruction is mapped by its users, which must be mapped first.
    mapper.apply_rule(added.iter().rev(), Mapper::match_by_users);
    if old.language == Language::Mir {
        mapper.apply_rule(added.iter(), Mapper::match_by_position);
    }
    mapper.apply_rule(added.iter(), |mapper, new| Some(mapper.map_as_created(new)));
    mapper.finish(&added);
}

/// A merge is the pass's own decision.
fn map_merge(sources: &[usize]) -> Mapping {
    Mapping {
        other_sources: sources[1..].to_vec(),
        ..Mapping::new(MappingKind::Created, sources[0])
    }
}

/// `anchors` has, for each kept instruction, its index before the pass.
fn find_gap_ends(
    side: &Listing,
    anchors: &[Option<usize>],
    get_old_block: impl Fn(usize) -> Option<usize>,
) -> Vec<[GapEnd; 2]> {
    let mut gap_ends: Vec<[GapEnd; 2]> = Vec::new();
    for block in side.iter_blocks() {
        let mut upper: GapEnd = GapEnd::TopOf(get_old_block(block.start));
        for inst in block.clone() {
            gap_ends.push([upper; 2]);
            upper = anchors[inst].map_or(upper, GapEnd::Below);
        }
        let mut lower: GapEnd = GapEnd::BottomOf(get_old_block(block.end - 1));
        for inst in block.rev() {
            gap_ends[inst][1] = lower;
            lower = anchors[inst].map_or(lower, GapEnd::Above);
        }
    }
    gap_ends
}

impl<'s, 'a> Mapper<'s, 'a> {
    fn new(
        old: &'s Listing<'a>,
        new: &'s Listing<'a>,
        found: &'s mut Matching,
        only_expands: bool,
    ) -> Self {
        let old_blocks: Vec<Option<usize>> = found.map_blocks(old, new);
        let get_anchor = |mapping: &Option<Mapping>| {
            mapping.as_ref().filter(|mapping| mapping.kind == MappingKind::Same)?.source
        };
        let anchors: Vec<Option<usize>> = found.mappings.iter().map(get_anchor).collect();
        let mut old_anchors: Vec<Option<usize>> = vec![None; old.insts.len()];
        for &anchor in anchors.iter().flatten() {
            old_anchors[anchor] = Some(anchor);
        }
        let mut erased_at: FxHashMap<GapEnd, Vec<usize>> = FxHashMap::default();
        let old_ends = find_gap_ends(old, &old_anchors, |inst| Some(old.insts[inst].block));
        for (inst, both) in
            old_ends.into_iter().enumerate().filter(|(inst, _)| !found.is_kept[*inst])
        {
            for end in both {
                erased_at.entry(end).or_default().push(inst);
            }
        }
        let gap_ends: Vec<[GapEnd; 2]> = find_gap_ends(new, &anchors, |inst| old_blocks[inst]);
        let derived_counts: Vec<usize> = vec![0; old.insts.len()];
        let erased: Vec<usize> =
            (0..old.insts.len()).filter(|&inst| !found.is_kept[inst]).collect();
        Self {
            old,
            new,
            found,
            only_expands,
            erased,
            erased_at,
            gap_ends,
            old_blocks,
            derived_counts,
        }
    }

    fn apply_rule<'b>(
        &mut self,
        added: impl Iterator<Item = &'b usize>,
        rule: impl Fn(&Self, usize) -> Option<Mapping>,
    ) {
        for &new in added {
            if self.found.mappings[new].is_none()
                && let Some(mapping) = rule(self, new)
            {
                for &old in mapping
                    .source
                    .iter()
                    .chain(mapping.other_sources.iter().filter(|_| mapping.is_certain))
                {
                    self.derived_counts[old] += 1;
                }
                self.found.mappings[new] = Some(mapping);
            }
        }
    }

    fn is_erased(&self, old: usize) -> bool {
        !self.found.is_kept[old]
    }

    /// Returns the erased instructions in the gap that contains `new`.
    fn find_erased_near(&self, new: usize) -> Vec<usize> {
        let lists = self.gap_ends[new].iter().filter_map(|end| self.erased_at.get(end));
        lists.flatten().copied().sorted_unstable().dedup().collect()
    }

    /// `si-lower-sgpr-spills` replaces each save or reload of N SGPRs with N accesses to lanes of a
    /// VGPR, in place and in order. So the order identifies them, also where several are similar.
    fn match_scalar_spill(&self, new: usize) -> Option<Mapping> {
        let access: &Instruction = &self.new.insts[new];
        let suffix: &str = match access.opcode {
            "SI_SPILL_S32_TO_VGPR" => "_SAVE",
            "SI_RESTORE_S32_FROM_VGPR" => "_RESTORE",
            _ => return None,
        };
        let is_source = |&old: &usize| {
            let pseudo: &Instruction = &self.old.insts[old];
            let [whole, part] = [pseudo, access]
                .map(|inst| if suffix == "_SAVE" { &inst.reads } else { &inst.writes });
            let bits: Option<usize> = pseudo
                .opcode
                .strip_circumfix("SI_SPILL_S", suffix)
                .and_then(|bits| bits.parse().ok());
            bits.is_some_and(|bits| 32 * self.derived_counts[old] < bits)
                && any_overlap(whole, part)
        };
        Some(Mapping::new(
            MappingKind::Replaced,
            self.find_erased_near(new).into_iter().find(is_source)?,
        ))
    }

    /// `new` has the result of one erased instruction. If that was folded into the definition of one
    /// of its operands, as a shift is by SDWA, the source is that definition.
    fn match_by_result(&self, new: usize) -> Option<Mapping> {
        const MAX_DEPTH: usize = 4;
        let after = &self.new.insts[new];
        let &[writer] = self.old.writers(self.new.get_stable_result(new)?) else { return None };
        if !self.is_erased(writer) {
            return None;
        }
        let find_inputs = |level: &Vec<usize>| {
            let reads = level.iter().flat_map(|&old| &self.old.insts[old].reads);
            let writers = reads.flat_map(|&name| self.old.writers(name)).copied();
            Some(writers.filter(|&old| self.is_erased(old)).collect())
        };
        let may_be_folded: bool =
            self.old.language == Language::Mir && !self.only_expands && !after.is_copy();
        let depth: usize = if may_be_folded { MAX_DEPTH } else { 1 };
        let definitions =
            std::iter::successors(Some(vec![writer]), find_inputs).take(depth).flatten();
        let mut similar =
            definitions.filter(|&old| self.old.insts[old].base_opcode() == after.base_opcode());
        let old = similar.next().filter(|&old| self.derived_counts[old] == 0).unwrap_or(writer);
        Some(Mapping::new(MappingKind::Replaced, old))
    }

    /// `new` writes the register of an erased instruction in its gap, or is clearly of the same kind.
    fn match_by_similarity(&self, new: usize) -> Option<Mapping> {
        let (after, near) = (&self.new.insts[new], self.find_erased_near(new));
        let find_writer = |part: &[Name]| {
            near.iter().copied().rfind(|&old| any_overlap(&self.old.insts[old].writes, part))
        };
        if after.opcode.starts_with("V_DUAL_") {
            let halves: Vec<usize> = after.writes.chunks(1).filter_map(find_writer).collect();
            if halves.len() == 2 {
                return Some(map_merge(&halves));
            }
        }
        let scored = near
            .iter()
            .filter_map(|&old| Some((score_similarity(&self.old.insts[old], after)?, old)));
        let best: Vec<usize> =
            scored.max_set_by_key(|(score, _)| *score).into_iter().map(|(_, old)| old).collect();
        let first: usize = best.iter().copied().min_by_key(|&old| self.derived_counts[old])?;
        let are_equal: bool = best.iter().map(|&old| self.old.insts[old].normalize()).all_equal();
        are_equal.then(|| Mapping::new(MappingKind::Replaced, first))
    }

    /// The users of `new` read it instead of an erased instruction's result, or are parts of an expansion.
    fn match_by_users(&self, new: usize) -> Option<Mapping> {
        let (after, near) = (&self.new.insts[new], self.find_erased_near(new));
        let (mut replaced, mut maybe_replaced, mut expanded) = (Vec::new(), Vec::new(), Vec::new());
        for &result in &after.writes {
            for &user in self.new.readers(result) {
                let Some(mapping) =
                    self.found.mappings[user].as_ref().filter(|mapping| mapping.is_certain)
                else {
                    continue;
                };
                let Some(source) = mapping.source else { continue };
                if self.is_erased(source) {
                    expanded.push(source);
                    maybe_replaced
                        .extend(self.iter_erased_inputs(source).filter(|old| near.contains(old)));
                } else {
                    replaced.extend(self.find_replaced_input(result, source, user));
                }
            }
        }
        for list in [&mut replaced, &mut maybe_replaced, &mut expanded] {
            list.sort_unstable();
            list.dedup();
        }
        if let &[old] = replaced.as_slice() {
            let is_in_place: bool = near.contains(&old);
            return Some(match self.old.language {
                Language::Ir if !is_in_place || self.old.insts[old].opcode != after.opcode => {
                    Mapping { other_sources: replaced, ..Mapping::new(MappingKind::Created, None) }
                }
                _ => Mapping::new(
                    if is_in_place { MappingKind::Replaced } else { MappingKind::Created },
                    old,
                ),
            });
        }
        if self.old.language == Language::Ir || !self.only_expands && after.is_move() {
            return None;
        }
        if expanded.len() > 1
            && expanded.iter().all(|&old| self.old.insts[old].has_same_operation(after))
        {
            return Some(map_merge(&expanded));
        }
        expanded.retain(|source| near.contains(source));
        let is_similar = |old: &usize| self.old.insts[*old].has_same_operation(after);
        let is_done = |source: usize| {
            let users = after.writes.iter().flat_map(|&result| self.new.readers(result));
            users
                .into_iter()
                .any(|&user| self.old.insts[source].has_same_operation(&self.new.insts[user]))
        };
        let similar: Vec<usize> = maybe_replaced.iter().copied().filter(is_similar).collect();
        let source = expanded.first().copied().filter(|_| expanded.len() == 1);
        match (source, similar.as_slice()) {
            (Some(source), _) if maybe_replaced.is_empty() => {
                Some(Mapping::new(MappingKind::Replaced, source))
            }
            (Some(source), []) if is_similar(&source) => {
                Some(Mapping::new(MappingKind::Replaced, source))
            }
            (Some(source), _) if is_similar(&source) && !is_done(source) => {
                Some(Mapping::new(MappingKind::Replaced, source))
            }
            (_, &[old]) => Some(Mapping::new(MappingKind::Replaced, old)),
            _ => None,
        }
    }

    /// The erased instructions whose results `old` read, and that have no replacement yet.
    fn iter_erased_inputs(&self, old: usize) -> impl Iterator<Item = usize> {
        let writers = self.old.insts[old].reads.iter().flat_map(|&name| self.old.writers(name));
        writers
            .copied()
            .filter(|&writer| self.is_erased(writer) && self.derived_counts[writer] == 0)
    }

    /// The erased instruction whose result a kept user read where it now reads `result`.
    fn find_replaced_input(&self, result: Name<'a>, source: usize, user: usize) -> Option<usize> {
        let (before, after) = (&self.old.insts[source], &self.new.insts[user]);
        let index: usize = after.reads.iter().position(|&name| name == result)?;
        let is_comparable: bool =
            before.opcode == after.opcode && before.reads.len() == after.reads.len();
        let &[old] = self.old.writers(*before.reads.get(index).filter(|_| is_comparable)?) else {
            return None;
        };
        self.is_erased(old).then_some(old)
    }

    /// In a pass that only expands, the position of one erased instruction is enough evidence.
    fn match_by_position(&self, new: usize) -> Option<Mapping> {
        let (after, near) = (&self.new.insts[new], self.find_erased_near(new));
        let shares_input = |old: &usize| any_overlap(&self.old.insts[*old].reads, &after.reads);
        let sharing: Vec<usize> = near.iter().copied().filter(shares_input).collect();
        let iter_erased_readers = || {
            let users = after.reads.iter().flat_map(|&name| self.old.readers(name)).copied();
            let is_here =
                move |&old: &usize| Some(self.old.insts[old].block) == self.old_blocks[new];
            users.filter(|&old| self.is_erased(old)).filter(is_here)
        };
        if after.opcode.starts_with("V_CMPX_") {
            // It is inserted where the comparison's result was put into exec.
            let is_source = |&old: &usize| {
                let before = &self.old.insts[old];
                self.is_erased(old)
                    && Some(before.block) == self.old_blocks[new]
                    && before.has_same_operation(after)
                    && before.reads == after.reads
            };
            let old = (0..=*near.last()?).rfind(is_source)?;
            return Some(Mapping::new(MappingKind::Replaced, old));
        }
        let is_similar = |old: &&usize| {
            self.derived_counts[**old] == 0 && self.old.insts[**old].has_same_operation(after)
        };
        if let &[&old] = sharing.iter().filter(is_similar).collect::<Vec<_>>().as_slice()
            && !after.is_move()
            && self.old.insts[old].writes.is_empty()
            && !after.writes.is_empty()
        {
            // A scalar comparison has no result that identifies it.
            return Some(Mapping::new(MappingKind::Replaced, old));
        }
        if !self.only_expands {
            // Stores are merged at the position of one of them.
            let is_part = |&old: &usize| {
                self.derived_counts[old] == 0 && self.old.insts[old].has_same_operation(after)
            };
            let is_merge: bool =
                after.writes.is_empty() && !iter_erased_readers().filter(is_part).all_equal();
            return is_merge.then(|| Mapping::new(MappingKind::Created, None));
        }
        let old = near.into_iter().exactly_one().or_else(|_| sharing.into_iter().exactly_one());
        Some(Mapping::new(
            MappingKind::Replaced,
            old.or_else(|_| iter_erased_readers().exactly_one()).ok()?,
        ))
    }

    /// The pass created `new`. That is uncertain if it may implement an unmapped erased instruction.
    fn map_as_created(&self, new: usize) -> Mapping {
        let after = &self.new.insts[new];
        let is_candidate = |old: &usize| {
            let before = &self.old.insts[*old];
            let is_related: bool = before.has_same_operation(after)
                || !after.is_move()
                    && !before.is_copy()
                    && any_overlap(&before.reads, &after.reads);
            self.only_expands || self.derived_counts[*old] == 0 && is_related
        };
        let mut others: Vec<usize> =
            self.find_erased_near(new).into_iter().filter(is_candidate).collect();
        if self.found.has_addresses && self.old.language == Language::Ir {
            others.clear();
        } else if others.is_empty() {
            // It may be one that was both moved and changed.
            let may_be_source = |&old: &usize| {
                let before = &self.old.insts[old];
                let has_same_address = before.identity.address == after.identity.address
                    && !after.is_move()
                    && !after.is_branch();
                self.derived_counts[old] == 0
                    && before.opcode == after.opcode
                    && (has_same_address || !self.found.has_addresses)
            };
            others.extend(self.erased.iter().copied().find(may_be_source));
        }
        Mapping {
            kind: MappingKind::Created,
            source: None,
            is_certain: others.is_empty(),
            other_sources: others,
        }
    }

    fn finish(self, added: &[usize]) {
        for &new in added {
            let Some(mapping) = &mut self.found.mappings[new] else { continue };
            let Some(old) = mapping.source.filter(|_| mapping.kind == MappingKind::Replaced) else {
                continue;
            };
            // What a PHI or a REG_SEQUENCE needs in the way of copies is the pass's own decision.
            if self.new.insts[new].is_copy() && !self.old.insts[old].is_copy() {
                mapping.kind = MappingKind::Created;
            } else if self.derived_counts[old] > 1 {
                mapping.kind = MappingKind::Expanded;
            }
        }
    }
}

/// Scores `after` as the replacement of `before`, erased in its gap. `None` if they are unrelated.
fn score_similarity(before: &Instruction, after: &Instruction) -> Option<u32> {
    let shares_slot = before.stack_slot.zip(after.stack_slot).map(|(left, right)| left == right);
    let (shares_result, shares_input) =
        (any_overlap(&before.writes, &after.writes), any_overlap(&before.reads, &after.reads));
    let have_no_results: bool = before.writes.is_empty() && after.writes.is_empty();
    let is_related: bool = shares_result
        || shares_slot == Some(true) && shares_input
        || [before, after].iter().all(|inst| inst.opcode.to_ascii_uppercase().contains("_RETURN"))
        || after.is_conditional_branch()
            && (before.is_conditional_branch()
                || before.opcode != "S_BRANCH" && before.target() == after.target())
        || after.opcode == "S_BRANCH" && before.opcode == after.opcode
        || have_no_results
            && before.base_opcode() == after.base_opcode()
            && (shares_input || before.reads == after.reads);
    let first_inputs = [before, after].map(|inst| &inst.reads[..inst.reads.len().min(1)]);
    let criteria: [bool; 8] = [
        shares_result,
        before.writes.is_empty() == after.writes.is_empty(),
        before.base_opcode() == after.base_opcode(),
        before.target() == after.target(),
        before.reads == after.reads,
        any_overlap(first_inputs[0], first_inputs[1]),
        shares_input,
        before.writes == after.writes,
    ];
    let score: u32 =
        criteria.into_iter().fold(0, |score, criterion| 2 * score + u32::from(criterion));
    (is_related && shares_slot != Some(false)).then_some(score)
}
