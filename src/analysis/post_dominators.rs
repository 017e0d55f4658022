//! The post-dominator tree, with endless loops tied to the function's end where LLVM ties them.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashSet;

use super::graph::{depth_first, immediate_dominators};
use crate::code::cfg::Cfg;

pub struct PostDominators<B: EntityRef> {
    parents: SecondaryMap<B, Option<B>>,
}

impl<B: EntityRef + std::hash::Hash> PostDominators<B> {
    pub fn compute(cfg: &impl Cfg<Block = B>) -> Self {
        let sources = cfg.predecessor_table();
        let ends = ends_of(cfg, &sources);
        let parents = immediate_dominators(None, |block: Option<B>| {
            block.map_or(&ends, |block| &sources[block]).iter().copied().map(Some).collect()
        });
        let parents = parents.into_iter().filter_map(|(block, parent)| Some((block?, parent)));
        Self { parents: parents.collect() }
    }

    /// The nearest block on every way from `block` to the function's end, if there is one.
    pub fn parent(&self, block: B) -> Option<B> {
        self.parents[block]
    }
}

/// Where post-dominance starts: the blocks with no successor, and one block of each endless loop.
fn ends_of<G: Cfg>(cfg: &G, sources: &SecondaryMap<G::Block, Vec<G::Block>>) -> Vec<G::Block> {
    let positions: SecondaryMap<G::Block, usize> = cfg.blocks().zip(0..).collect();
    let mut reaches_an_end = FxHashSet::default();
    let mark_from = |marked: &mut FxHashSet<G::Block>, end| {
        marked.insert(end);
        depth_first(end, |block| {
            sources[block].iter().copied().filter(|&from| marked.insert(from)).collect()
        });
    };
    let mut ends: Vec<_> =
        cfg.blocks().filter(|&block| cfg.successors(block).next().is_none()).collect();
    for &end in &ends {
        mark_from(&mut reaches_an_end, end);
    }
    let mut in_loops = Vec::new();
    for block in cfg.blocks() {
        if reaches_an_end.contains(&block) {
            continue;
        }
        // LLVM takes the last block found by a search that tries later blocks first.
        let later_first = |block| {
            let mut targets: Vec<_> = cfg.successors(block).collect();
            targets.sort_by_key(|&target| Reverse(positions[target]));
            targets
        };
        let furthest = depth_first(block, later_first).preorder.pop().unwrap_or(block);
        mark_from(&mut reaches_an_end, furthest);
        in_loops.push(furthest);
    }
    // One that leads on to another is no end after all, and it can only lead to a later one.
    let mut reaches_a_later = FxHashSet::default();
    for end in in_loops.into_iter().rev() {
        if !reaches_a_later.contains(&end) {
            mark_from(&mut reaches_a_later, end);
            ends.push(end);
        }
    }
    ends
}
