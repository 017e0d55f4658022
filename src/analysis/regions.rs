//! The tree of single-entry, single-exit regions, as LLVM's `RegionInfo` finds and orders them.

use std::hash::Hash;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::depth_first;
use super::{Dominators, PostDominators};
use crate::cancel::CancellationToken;
use crate::code::cfg::Cfg;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegionId(u32);
entity_impl!(RegionId, "region");

/// A part of a region: one of its own blocks, or a whole child region, known by its entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node<B> {
    pub entry: B,
    pub child: Option<RegionId>,
}

struct Region<B> {
    entry: B,
    /// The first block after it.
    exit: B,
    parent: Option<RegionId>,
    children: Vec<RegionId>,
}

/// The function as a whole is not among them.
pub struct Regions<B: EntityRef> {
    all: PrimaryMap<RegionId, Region<B>>,
    outermost: Vec<RegionId>,
    innermost_of: SecondaryMap<B, Option<RegionId>>,
}

impl<B: EntityRef + Hash> Regions<B> {
    /// Deep nests of loops take long. Once cancelled it finds no more.
    pub fn compute(
        cfg: &impl Cfg<Block = B>,
        dominators: &Dominators<B>,
        cancel: &CancellationToken,
    ) -> Self {
        let mut regions = Self {
            all: PrimaryMap::new(),
            outermost: Vec::new(),
            innermost_of: SecondaryMap::new(),
        };
        let Some(start) = cfg.blocks().next() else { return regions };
        let mut dominated: SecondaryMap<B, Vec<B>> = SecondaryMap::new();
        for block in depth_first(start, |block| cfg.successors(block).collect()).preorder {
            if let Some(parent) = dominators.parent(block) {
                dominated[parent].push(block);
            }
        }
        let tree = depth_first(start, |block| dominated[block].clone());
        let mut search = Search::new(cfg, dominators);
        let mut largest = FxHashMap::default();
        for &entry in tree.postorder.iter().take_while(|_| !cancel.is_cancelled()) {
            for exit in search.exits_of(entry) {
                let region =
                    regions.all.push(Region { entry, exit, parent: None, children: Vec::new() });
                match largest.insert(entry, region) {
                    Some(smaller) => regions.adopt(Some(region), smaller),
                    None => regions.innermost_of[entry] = Some(region),
                }
            }
        }
        for &block in &tree.preorder {
            let mut around =
                dominators.parent(block).and_then(|parent| regions.innermost_of[parent]);
            while let Some(ended) = around.filter(|&region| regions.exit(region) == block) {
                around = regions.all[ended].parent;
            }
            match largest.get(&block) {
                Some(&region) => regions.adopt(around, region),
                None => regions.innermost_of[block] = around,
            }
        }
        regions
    }

    fn adopt(&mut self, parent: Option<RegionId>, child: RegionId) {
        self.all[child].parent = parent;
        parent.map_or(&mut self.outermost, |parent| &mut self.all[parent].children).push(child);
    }

    /// Each region before its children.
    pub fn preorder(&self) -> Vec<RegionId> {
        let children = |parent: Option<RegionId>| {
            parent
                .map_or(&self.outermost, |parent| &self.all[parent].children)
                .iter()
                .copied()
                .map(Some)
                .collect()
        };
        depth_first(None, children).preorder.into_iter().flatten().collect()
    }

    pub fn entry(&self, region: RegionId) -> B {
        self.all[region].entry
    }

    pub fn exit(&self, region: RegionId) -> B {
        self.all[region].exit
    }

    pub fn set_exit(&mut self, region: RegionId, exit: B) {
        self.all[region].exit = exit;
    }

    pub fn innermost(&self, block: B) -> Option<RegionId> {
        self.innermost_of[block]
    }

    pub fn add_block(&mut self, region: RegionId, block: B) {
        self.innermost_of[block] = Some(region);
    }

    pub fn contains(&self, region: RegionId, block: B, dominators: &Dominators<B>) -> bool {
        let Region { entry, exit, .. } = self.all[region];
        dominators.is_reachable(block)
            && dominators.dominates(entry, block)
            && !(dominators.dominates(exit, block) && dominators.dominates(entry, exit))
    }

    /// The node of `region` that holds `block`.
    pub fn node(&self, region: RegionId, block: B) -> Node<B> {
        let around =
            std::iter::successors(self.innermost_of[block], |&inner| self.all[inner].parent);
        let child = around.take_while(|&inner| inner != region).last();
        Node { entry: child.map_or(block, |child| self.entry(child)), child }
    }

    /// The blocks that `node` leads to. The region's exit may be one.
    pub fn targets(&self, cfg: &impl Cfg<Block = B>, node: Node<B>) -> Vec<B> {
        node.child
            .map_or_else(|| cfg.successors(node.entry).collect(), |child| vec![self.exit(child)])
    }

    /// Its blocks and those of its children, depth first.
    pub fn blocks(&self, cfg: &impl Cfg<Block = B>, region: RegionId) -> Vec<B> {
        let Region { entry, exit, .. } = self.all[region];
        depth_first(entry, |block| cfg.successors(block).filter(|&next| next != exit).collect())
            .preorder
    }
}

struct Search<'a, B: EntityRef, G> {
    cfg: &'a G,
    dominators: &'a Dominators<B>,
    post_dominators: PostDominators<B>,
    sources: SecondaryMap<B, Vec<B>>,
    frontiers: SecondaryMap<B, FxHashSet<B>>,
    /// The end of the longest run of regions that starts at a block.
    run_ends: SecondaryMap<B, Option<B>>,
}

impl<'a, B: EntityRef + Hash, G: Cfg<Block = B>> Search<'a, B, G> {
    fn new(cfg: &'a G, dominators: &'a Dominators<B>) -> Self {
        let sources = cfg.predecessor_table();
        let mut frontiers: SecondaryMap<B, FxHashSet<B>> = SecondaryMap::new();
        for block in cfg.blocks() {
            for &source in sources[block].iter().filter(|&&source| dominators.is_reachable(source))
            {
                let mut above = Some(source);
                while let Some(at) = above.filter(|&at| Some(at) != dominators.parent(block))
                    && frontiers[at].insert(block)
                {
                    above = dominators.parent(at);
                }
            }
        }
        let post_dominators = PostDominators::compute(cfg);
        Self { cfg, dominators, post_dominators, sources, frontiers, run_ends: SecondaryMap::new() }
    }

    /// The exits of the regions that start at `entry`, nearest first. One that would only append
    /// further whole regions does not count, and neither does a single edge.
    fn exits_of(&mut self, entry: B) -> Vec<B> {
        let mut exits = Vec::new();
        let mut at = entry;
        while let Some(exit) = self.post_dominators.parent(self.run_ends[at].unwrap_or(at)) {
            if self.is_region(entry, exit) {
                exits.push(exit);
            }
            if !self.dominators.dominates(entry, exit) {
                break;
            }
            at = exit;
        }
        self.run_ends[entry] = exits.last().map(|&exit| self.run_ends[exit].unwrap_or(exit));
        exits.retain(|&exit| !self.cfg.successors(entry).eq([exit]));
        exits
    }

    fn is_region(&self, entry: B, exit: B) -> bool {
        let tree = self.dominators;
        let mut escapes =
            self.frontiers[entry].iter().filter(|&&block| block != entry && block != exit);
        if !tree.dominates(entry, exit) {
            return escapes.next().is_none();
        }
        let is_only_past_exit = |&block: &B| {
            self.frontiers[exit].contains(&block)
                && self.sources[block]
                    .iter()
                    .all(|&from| !tree.dominates(entry, from) || tree.dominates(exit, from))
        };
        let reenters = |&block: &B| block != exit && tree.strictly_dominates(entry, block);
        escapes.all(is_only_past_exit) && !self.frontiers[exit].iter().any(reenters)
    }
}
