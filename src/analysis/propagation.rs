//! Propagating the liveness of one holder at a time through the blocks of a function.

use cranelift_entity::SecondaryMap;

use super::accesses::Mask;
use crate::code::mir::{BlockId, Function};

/// What a whole block does to one holder.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    /// The parts whose incoming value does not get through.
    pub ends: Mask,
    /// The parts that it leaves with a value of its own.
    pub gives: Mask,
}

#[derive(Clone, Copy)]
pub(super) enum Edge {
    In,
    Out,
}

/// Parts of the holder, at the start or the end of a block.
pub(super) type Front = (BlockId, Edge, Mask);

#[derive(Clone, Copy, Default)]
struct InBlock {
    is_touched: bool,
    ends: Mask,
    /// By [`Edge`], the parts that a read can follow, and those of them that a write reaches.
    demanded: [Mask; 2],
    live: [Mask; 2],
}

/// Its tables serve every holder, so that each costs only the blocks that it is live in.
pub(super) struct Propagator<'a> {
    function: &'a Function,
    predecessors: &'a SecondaryMap<BlockId, Vec<BlockId>>,
    blocks: SecondaryMap<BlockId, InBlock>,
    touched: Vec<BlockId>,
    pending: Vec<Front>,
}

impl<'a> Propagator<'a> {
    pub fn new(
        function: &'a Function,
        predecessors: &'a SecondaryMap<BlockId, Vec<BlockId>>,
    ) -> Self {
        let (touched, pending) = Default::default();
        Self { function, predecessors, blocks: SecondaryMap::new(), touched, pending }
    }

    /// Gives `take` each block with the parts that are live at its start and its end. `live_at_entry`
    /// are those that are live into the function.
    pub fn propagate(
        &mut self,
        reads: impl Iterator<Item = Front>,
        effects: impl Iterator<Item = (BlockId, Effect)> + Clone,
        live_at_entry: Mask,
        mut take: impl FnMut(BlockId, [Mask; 2]),
    ) {
        effects.clone().for_each(|(block, effect)| self.touch(block).ends = effect.ends);
        self.pending.extend(reads);
        self.propagate_reads();
        self.pending
            .extend(self.function.blocks().next().map(|entry| (entry, Edge::In, live_at_entry)));
        self.pending.extend(effects.map(|(block, effect)| (block, Edge::Out, effect.gives)));
        self.propagate_writes();
        for block in self.touched.drain(..) {
            take(block, std::mem::take(&mut self.blocks[block]).live);
        }
    }

    fn touch(&mut self, block: BlockId) -> &mut InBlock {
        let state = &mut self.blocks[block];
        if !std::mem::replace(&mut state.is_touched, true) {
            self.touched.push(block);
        }
        state
    }

    fn propagate_reads(&mut self) {
        while let Some((block, edge, mask)) = self.pending.pop() {
            let state = self.touch(block);
            let (new, ends) = (add(&mut state.demanded[edge as usize], mask), state.ends);
            match edge {
                _ if new == 0 => {}
                Edge::Out => self.pending.push((block, Edge::In, new & !ends)),
                Edge::In => {
                    let sources = self.predecessors[block].iter();
                    self.pending.extend(sources.map(|&source| (source, Edge::Out, new)));
                }
            }
        }
    }

    /// A tuple is often read whole although only some of its parts were ever written.
    fn propagate_writes(&mut self) {
        while let Some((block, edge, mask)) = self.pending.pop() {
            let state = &mut self.blocks[block];
            let new = add(&mut state.live[edge as usize], mask & state.demanded[edge as usize]);
            match edge {
                _ if new == 0 => {}
                Edge::In => self.pending.push((block, Edge::Out, new & !state.ends)),
                Edge::Out => {
                    let targets = self.function[block].successors.iter();
                    self.pending.extend(targets.map(|&target| (target, Edge::In, new)));
                }
            }
        }
    }
}

/// Returns the parts that were not there yet.
fn add(known: &mut Mask, mask: Mask) -> Mask {
    mask & !std::mem::replace(known, *known | mask)
}
