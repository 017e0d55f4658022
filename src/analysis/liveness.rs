//! Which parts of which registers are live where, in machine code with virtual registers or physical.
//!
//! A part is live where a write of it can reach and a read of it can follow. The work is
//! proportional to the live ranges, not to registers times blocks.

use std::collections::BTreeSet;
use std::ops::{Index, Range};
use std::sync::OnceLock;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::accesses::{Access, Accesses, Kind, Mask, RegUnit};
use super::propagation::{Edge, Effect, Front, Propagator};
use crate::code::cfg::Cfg;
use crate::code::mir::{BlockId, Function};

pub type Parts = FxHashMap<RegUnit, Mask>;
type PerBlock<T> = SecondaryMap<BlockId, T>;

/// The parts that are live at one edge of each block, in the order of the holders.
#[derive(Default)]
pub(super) struct AtEdges {
    parts: Vec<(RegUnit, Mask)>,
    spans: PerBlock<Range<usize>>,
}

impl AtEdges {
    /// `found` is in the order of the holders.
    fn new(found: &[(BlockId, RegUnit, [Mask; 2])], edge: Edge) -> Self {
        let live =
            found.iter().map(|&(block, holder, masks)| (block, holder, masks[edge as usize]));
        let live = live.filter(|&(.., mask)| mask != 0);
        let (mut spans, mut count) = (PerBlock::<Range<usize>>::new(), 0);
        live.clone().for_each(|(block, ..)| spans[block].end += 1);
        for span in spans.values_mut() {
            count += std::mem::replace(span, count..count).end;
        }
        let mut parts = vec![(RegUnit::new(0), 0); count];
        for (block, holder, mask) in live {
            parts[spans[block].end] = (holder, mask);
            spans[block].end += 1;
        }
        Self { parts, spans }
    }
}

impl Index<BlockId> for AtEdges {
    type Output = [(RegUnit, Mask)];

    fn index(&self, block: BlockId) -> &Self::Output {
        &self.parts[self.spans[block].clone()]
    }
}

pub struct Liveness {
    pub accesses: Accesses,
    live_in: AtEdges,
    pub(super) live_out: AtEdges,
    predecessors: PerBlock<Vec<BlockId>>,
    /// The points that write each holder, ascending.
    writes: OnceLock<SecondaryMap<RegUnit, Vec<usize>>>,
}

/// A value for each holder that starts anew in each block, at no cost.
#[derive(Default)]
struct InBlock<T: Copy + Default>(SecondaryMap<RegUnit, (Option<BlockId>, T)>);

impl<T: Copy + Default> InBlock<T> {
    fn at(&mut self, block: BlockId, holder: RegUnit) -> &mut T {
        let (owner, value) = &mut self.0[holder];
        if owner.replace(block) != Some(block) {
            *value = T::default();
        }
        value
    }
}

type Effects = Vec<(RegUnit, BlockId, Effect)>;

impl Liveness {
    /// `None` while a register has no class.
    pub fn compute(function: &Function) -> Option<Self> {
        Some(Self::solve(function, Accesses::compute(function)?))
    }

    /// Of `function` it reads only the blocks.
    pub(super) fn solve(function: &Function, accesses: Accesses) -> Self {
        let mut this = Self {
            accesses,
            live_in: AtEdges::default(),
            live_out: AtEdges::default(),
            predecessors: function.predecessor_table(),
            writes: OnceLock::new(),
        };
        let (reads, effects) = this.summarise_blocks(function);
        this.propagate(function, &reads, &effects);
        this.drop_reads_of_nothing(function);
        this
    }

    /// The reads that no write of their own block serves, and each block's effects on their holders.
    /// Both are in the order of the holders.
    fn summarise_blocks(&self, function: &Function) -> (Vec<(RegUnit, Front)>, Effects) {
        let of_phis = self.accesses.phi_reads.iter();
        let mut reads: Vec<(RegUnit, Front)> =
            of_phis.map(|&(block, holder, mask)| (holder, (block, Edge::Out, mask))).collect();
        reads.reserve(self.accesses.point_count());
        let mut written = Effects::with_capacity(self.accesses.point_count());
        let mut so_far: InBlock<Effect> = InBlock::default();
        for block in function.blocks() {
            let first = written.len();
            for point in self.accesses.points_of[block].clone() {
                let accesses = self.accesses.at(point);
                for read in accesses.iter().filter(|access| !access.is_write) {
                    let exposed = read.mask & !so_far.at(block, read.holder).ends;
                    reads.extend(
                        (exposed != 0).then_some((read.holder, (block, Edge::In, exposed))),
                    );
                }
                for write in accesses.iter().filter(|access| access.is_write) {
                    let effect = so_far.at(block, write.holder);
                    written.extend((effect.ends == 0).then_some((write.holder, block, *effect)));
                    *effect = Effect {
                        ends: effect.ends | write.ends(),
                        gives: effect.gives & !write.ends() | write.mask,
                    };
                }
            }
            for (holder, _, effect) in &mut written[first..] {
                *effect = *so_far.at(block, *holder);
            }
        }
        let mut crosses_blocks: SecondaryMap<RegUnit, bool> = SecondaryMap::new();
        for (holder, _) in &reads {
            crosses_blocks[*holder] = true;
        }
        written.retain(|(holder, ..)| crosses_blocks[*holder]);
        reads.sort_unstable_by_key(|(holder, _)| *holder);
        written.sort_unstable_by_key(|(holder, ..)| *holder);
        (reads, written)
    }

    fn propagate(
        &mut self,
        function: &Function,
        reads: &[(RegUnit, Front)],
        mut effects: &[(RegUnit, BlockId, Effect)],
    ) {
        let mut listed = Parts::default();
        let live_ins = function.blocks().take(1).flat_map(|entry| function[entry].live_ins());
        for (holder, mask) in live_ins.flat_map(RegUnit::parts_of) {
            add(&mut listed, holder, mask);
        }
        let mut propagator = Propagator::new(function, &self.predecessors);
        let mut found = Vec::with_capacity(self.accesses.all.len());
        for reads in reads.chunk_by(|one, other| one.0 == other.0) {
            let holder = reads[0].0;
            let count = effects.iter().take_while(|it| it.0 == holder).count();
            let own = effects.split_off(..count).unwrap_or_default();
            // The stack pointer and its like are reserved, and so never listed.
            let live_at_entry = match holder.physical_kind() {
                Some(Kind::Sgpr) => Mask::MAX,
                _ => listed.get(&holder).copied().unwrap_or(0),
            };
            let own = own.iter().map(|&(_, block, effect)| (block, effect));
            propagator.propagate(
                reads.iter().map(|read| read.1),
                own,
                live_at_entry,
                |block, masks| {
                    found.push((block, holder, masks));
                },
            );
        }
        [self.live_in, self.live_out] =
            [Edge::In, Edge::Out].map(|edge| AtEdges::new(&found, edge));
    }

    fn drop_reads_of_nothing(&mut self, function: &Function) {
        let mut valued: InBlock<Mask> = InBlock::default();
        for block in function.blocks() {
            for &(holder, mask) in &self.live_in[block] {
                *valued.at(block, holder) = mask;
            }
            for point in self.accesses.points_of[block].clone() {
                let span = self.accesses.span(point);
                let accesses = &mut self.accesses.all[span];
                for read in accesses.iter_mut().filter(|access| !access.is_write) {
                    read.mask &= *valued.at(block, read.holder);
                }
                for write in accesses.iter().filter(|access| access.is_write) {
                    let parts = valued.at(block, write.holder);
                    *parts = *parts & !write.ends() | write.mask;
                }
            }
        }
    }

    fn writes(&self, holder: RegUnit) -> &[usize] {
        let gather = || {
            let mut writes: SecondaryMap<RegUnit, Vec<usize>> = SecondaryMap::new();
            for point in 0..self.accesses.point_count() {
                let written = self.accesses.at(point).iter().filter(|access| access.is_write);
                written.for_each(|write| writes[write.holder].push(point));
            }
            writes
        };
        &self.writes.get_or_init(gather)[holder]
    }

    pub fn block_of(&self, function: &Function, point: usize) -> BlockId {
        function.block_of(self.accesses.insts[point])
    }

    /// What is live in front of `point`, and behind it.
    pub fn around(&self, function: &Function, point: usize) -> [Parts; 2] {
        let block = self.block_of(function, point);
        let step_back = |live: &mut Parts, point: usize| {
            let accesses = self.accesses.at(point);
            for write in accesses.iter().filter(|access| access.is_write) {
                live.entry(write.holder).and_modify(|parts| *parts &= !write.ends());
            }
            for read in accesses.iter().filter(|access| !access.is_write) {
                add(live, read.holder, read.mask);
            }
        };
        let mut after: Parts = self.live_out[block].iter().copied().collect();
        for later in (point + 1..self.accesses.points_of[block].end).rev() {
            step_back(&mut after, later);
        }
        after.retain(|_, parts| *parts != 0);
        let mut before = after.clone();
        step_back(&mut before, point);
        before.retain(|_, parts| *parts != 0);
        [before, after]
    }

    /// Every point that writes `holder`, with what it writes.
    pub fn writes_of(&self, holder: RegUnit) -> impl Iterator<Item = (usize, Mask)> {
        self.writes(holder).iter().map(move |&point| (point, self.touched(point, holder, true)))
    }

    /// The writes whose value is in these parts of `holder` in front of `point`, ascending. A value
    /// that the function was entered with has none.
    pub fn reaching_writes(
        &self,
        function: &Function,
        point: usize,
        holder: RegUnit,
        mask: Mask,
    ) -> Vec<usize> {
        let (mut found, mut searched) = (BTreeSet::new(), FxHashMap::<BlockId, Mask>::default());
        let mut pending = vec![(self.block_of(function, point), point, mask)];
        while let Some((block, end, mut mask)) = pending.pop() {
            let (writes, start) = (self.writes(holder), self.accesses.points_of[block].start);
            let above = writes[..writes.partition_point(|&write| write < end)].iter().rev();
            for &write in above.take_while(|&&write| write >= start) {
                let written = self.touched(write, holder, true);
                found.extend((written & mask != 0).then_some(write));
                mask &= !written;
                if mask == 0 {
                    break;
                }
            }
            mask &= part(&self.live_in[block], holder);
            for &source in &self.predecessors[block] {
                let searched = searched.entry(source).or_default();
                let new = mask & !std::mem::replace(searched, *searched | mask);
                pending
                    .extend((new != 0).then(|| (source, self.accesses.points_of[source].end, new)));
            }
        }
        found.into_iter().collect()
    }

    /// The points from `writes` to the last reads of what they put in `holder`. With no writes, from
    /// the function's entry.
    pub fn range(&self, function: &Function, holder: RegUnit, writes: &[usize]) -> BTreeSet<usize> {
        let mut range: BTreeSet<usize> = writes.iter().copied().collect();
        let starts = writes.iter().map(|&write| (self.block_of(function, write), write + 1));
        let entry = function.blocks().next().filter(|_| writes.is_empty());
        let mut pending: Vec<(BlockId, usize)> =
            starts.chain(entry.map(|entry| (entry, 0))).collect();
        let mut entered = BTreeSet::new();
        while let Some((block, start)) = pending.pop() {
            let end = self.accesses.points_of[block].end;
            let overwrite = (start..end).find(|&point| self.touched(point, holder, true) != 0);
            if overwrite.is_none() && part(&self.live_out[block], holder) != 0 {
                range.extend(start..end);
                let targets = function[block].successors.iter().copied();
                let targets = targets
                    .filter(|&it| part(&self.live_in[it], holder) != 0 && entered.insert(it));
                pending
                    .extend(targets.map(|target| (target, self.accesses.points_of[target].start)));
            } else {
                let mut points = start..overwrite.map_or(end, |point| point + 1);
                let last_read = points.rfind(|&point| self.touched(point, holder, false) != 0);
                range.extend(last_read.into_iter().flat_map(|last| start..=last));
            }
        }
        range
    }

    /// The parts of `holder` that `point` writes, or reads.
    pub fn touched(&self, point: usize, holder: RegUnit, is_write: bool) -> Mask {
        let is_match = |access: &&Access| access.holder == holder && access.is_write == is_write;
        self.accesses.at(point).iter().filter(is_match).fold(0, |all, access| all | access.mask)
    }
}

fn part(parts: &[(RegUnit, Mask)], holder: RegUnit) -> Mask {
    parts.binary_search_by_key(&holder, |it| it.0).map_or(0, |index| parts[index].1)
}

pub(super) fn add(parts: &mut Parts, holder: RegUnit, mask: Mask) {
    if mask != 0 {
        *parts.entry(holder).or_default() |= mask;
    }
}
