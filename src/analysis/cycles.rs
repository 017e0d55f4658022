//! Cycles, nested as LLVM's `CycleInfo` nests them, and natural loops, as its `LoopInfo` does.
//!
//! Both grow backwards from the edges into a header, inner headers first. They differ only in which
//! blocks a header may take: those below it in a depth-first search, or those that it dominates.

use std::hash::Hash;
use std::ops::Index;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use super::Dominators;
use super::graph::{Walk, depth_first};
use crate::code::cfg::Cfg;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CycleId(u32);
entity_impl!(CycleId, "cycle");

pub struct Cycle<B> {
    /// The blocks that an edge from outside leads to, the header first. A natural loop has just one.
    pub entries: Vec<B>,
    pub parent: Option<CycleId>,
    pub children: Vec<CycleId>,
    /// 1 for an outermost one.
    pub depth: u32,
    /// Its blocks that are in no child.
    own: Vec<B>,
}

/// Unreachable blocks are in none.
pub struct Cycles<B: EntityRef> {
    all: PrimaryMap<CycleId, Cycle<B>>,
    innermost_of: SecondaryMap<B, Option<CycleId>>,
}

impl<B: EntityRef> Index<CycleId> for Cycles<B> {
    type Output = Cycle<B>;

    fn index(&self, id: CycleId) -> &Cycle<B> {
        &self.all[id]
    }
}

impl<B: EntityRef + Hash> Cycles<B> {
    /// Every cycle, irreducible ones included.
    pub fn compute(cfg: &impl Cfg<Block = B>) -> Self {
        let walk = search(cfg);
        let [opened, closed]: [SecondaryMap<B, usize>; 2] =
            [&walk.preorder, &walk.postorder].map(|order| order.iter().copied().zip(0..).collect());
        Self::grow(cfg, &walk.preorder, |header, block| {
            opened[header] <= opened[block] && closed[block] <= closed[header]
        })
    }

    /// Only the cycles whose header dominates them.
    pub fn natural_loops(cfg: &impl Cfg<Block = B>, dominators: &Dominators<B>) -> Self {
        Self::grow(cfg, &search(cfg).preorder, |header, block| dominators.dominates(header, block))
    }

    /// Each before the one around it.
    pub fn ids(&self) -> impl Iterator<Item = CycleId> + use<B> {
        self.all.keys()
    }

    pub fn innermost(&self, block: B) -> Option<CycleId> {
        self.innermost_of[block]
    }

    /// Its blocks and those of its children, the header first.
    pub fn blocks(&self, cycle: CycleId) -> impl Iterator<Item = B> {
        let nested = depth_first(cycle, |cycle| self.all[cycle].children.clone()).preorder;
        nested.into_iter().flat_map(|cycle| self.all[cycle].own.iter().copied())
    }

    fn grow(cfg: &impl Cfg<Block = B>, preorder: &[B], may_take: impl Fn(B, B) -> bool) -> Self {
        let mut sources: SecondaryMap<B, Vec<B>> = SecondaryMap::new();
        for &block in preorder {
            cfg.successors(block).for_each(|next| sources[next].push(block));
        }
        let mut cycles = Self { all: PrimaryMap::new(), innermost_of: SecondaryMap::new() };
        let mut shortcuts = SecondaryMap::new();
        for &header in preorder.iter().rev() {
            let mut open = sources[header].clone();
            open.retain(|&source| may_take(header, source));
            if open.is_empty() {
                continue;
            }
            let (entries, own) = (vec![header], vec![header]);
            let id =
                cycles.all.push(Cycle { entries, parent: None, children: vec![], depth: 1, own });
            cycles.innermost_of[header] = Some(id);
            while let Some(block) = open.pop() {
                for border in cycles.take(id, block, &mut shortcuts) {
                    let before = open.len();
                    open.extend(sources[border].iter().filter(|&&from| may_take(header, from)));
                    if open.len() - before < sources[border].len() {
                        cycles.all[id].entries.push(border);
                    }
                }
            }
        }
        for id in cycles.all.keys().rev() {
            cycles.all[id].depth += cycles.all[id].parent.map_or(0, |up| cycles.all[up].depth);
        }
        cycles
    }

    /// Adds `block` to `cycle`, with the whole of any cycle that it is in already. Returns the blocks
    /// by which the new part is entered. `shortcuts` lead from a cycle to one around it.
    fn take(
        &mut self,
        cycle: CycleId,
        block: B,
        shortcuts: &mut SecondaryMap<CycleId, Option<CycleId>>,
    ) -> Vec<B> {
        let Some(mut outermost) = self.innermost_of[block] else {
            self.innermost_of[block] = Some(cycle);
            self.all[cycle].own.push(block);
            return vec![block];
        };
        // All that is passed on the way ends up in `cycle`.
        while outermost != cycle {
            let Some(around) = shortcuts[outermost].replace(cycle) else {
                self.all[outermost].parent = Some(cycle);
                self.all[cycle].children.push(outermost);
                return self.all[outermost].entries.clone();
            };
            outermost = around;
        }
        Vec::new()
    }
}

/// LLVM tries a block's last successor first, which decides the header of an irreducible cycle.
fn search<G: Cfg>(cfg: &G) -> Walk<G::Block> {
    let Some(entry) = cfg.blocks().next() else {
        return Walk { preorder: Vec::new(), postorder: Vec::new() };
    };
    depth_first(entry, |block| {
        let mut targets: Vec<_> = cfg.successors(block).collect();
        targets.reverse();
        targets
    })
}
