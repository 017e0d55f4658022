//! A dominator tree that a pass edits by hand while it asks questions of it.
//!
//! Numbering the tree anew after each edit, or climbing it for each question, would make a long
//! function quadratic. So it is kept as a link-cut tree, where both take logarithmic time.

use std::cell::RefCell;
use std::hash::Hash;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::graph::immediate_dominators;
use crate::code::cfg::Cfg;

pub struct Dominators<B: EntityRef> {
    entry: Option<B>,
    parents: SecondaryMap<B, Option<B>>,
    paths: RefCell<Paths<B>>,
}

impl<B: EntityRef + Hash> Dominators<B> {
    pub fn compute(cfg: &impl Cfg<Block = B>) -> Self {
        let mut tree = Self::with_entry(cfg.blocks().next());
        let Some(entry) = tree.entry else { return tree };
        for (block, parent) in immediate_dominators(entry, |block| cfg.successors(block).collect())
        {
            tree.parents[block] = Some(parent);
            tree.paths.get_mut().0[block].up = Some(parent);
        }
        tree
    }

    fn with_entry(entry: Option<B>) -> Self {
        let paths = Paths(SecondaryMap::with_default(Link { up: None, children: [None; 2] }));
        Self { entry, parents: SecondaryMap::new(), paths: RefCell::new(paths) }
    }

    pub fn parent(&self, block: B) -> Option<B> {
        self.parents[block]
    }

    pub fn is_reachable(&self, block: B) -> bool {
        Some(block) == self.entry || self.parents[block].is_some()
    }

    /// A block dominates itself, and every block dominates an unreachable one.
    pub fn dominates(&self, above: B, below: B) -> bool {
        !self.is_reachable(below)
            || self.is_reachable(above) && self.find_common_dominator(above, below) == above
    }

    pub fn strictly_dominates(&self, above: B, below: B) -> bool {
        above != below && self.dominates(above, below)
    }

    /// The nearest block that dominates two reachable ones.
    pub fn find_common_dominator(&self, one: B, other: B) -> B {
        let mut paths = self.paths.borrow_mut();
        paths.expose(one);
        paths.expose(other)
    }

    /// Makes `parent` the immediate dominator of a new or old block, unless that would close a cycle.
    pub fn set_parent(&mut self, block: B, parent: B) {
        if Some(block) == self.entry || self.dominates(block, parent) {
            return;
        }
        self.parents[block] = Some(parent);
        let paths = self.paths.get_mut();
        paths.expose(block);
        if let Some(ancestors) = paths.0[block].children[ABOVE].take() {
            paths.0[ancestors].up = None;
        }
        paths.0[block].up = Some(parent);
    }
}

const ABOVE: usize = 0;
const BELOW: usize = 1;

/// The tree cut into downward paths, each a splay tree ordered by depth.
struct Paths<B: EntityRef>(SecondaryMap<B, Link<B>>);

#[derive(Clone, Copy)]
struct Link<B> {
    /// The parent in the splay tree; for its root, the block that the whole path hangs under.
    up: Option<B>,
    children: [Option<B>; 2],
}

impl<B: EntityRef> Paths<B> {
    /// The parent within a splay tree, and which of its children `block` is.
    fn splay_parent(&self, block: B) -> Option<(B, usize)> {
        let up = self.0[block].up?;
        Some((up, self.0[up].children.iter().position(|&child| child == Some(block))?))
    }

    fn rotate(&mut self, block: B) {
        let Some((parent, side)) = self.splay_parent(block) else { return };
        if let Some((grandparent, parents_side)) = self.splay_parent(parent) {
            self.0[grandparent].children[parents_side] = Some(block);
        }
        self.0[block].up = self.0[parent].up.replace(block);
        let inner = self.0[block].children[1 - side].replace(parent);
        self.0[parent].children[side] = inner;
        if let Some(inner) = inner {
            self.0[inner].up = Some(parent);
        }
    }

    fn splay(&mut self, block: B) {
        while let Some((parent, side)) = self.splay_parent(block) {
            if let Some((_, parents_side)) = self.splay_parent(parent) {
                self.rotate(if side == parents_side { parent } else { block });
            }
            self.rotate(block);
        }
    }

    /// Makes one path from the entry to `block`. Returns where it leaves the last such path.
    fn expose(&mut self, block: B) -> B {
        let (mut fork, mut below) = (block, None);
        loop {
            self.splay(fork);
            self.0[fork].children[BELOW] = below;
            let Some(up) = self.0[fork].up else { break };
            (fork, below) = (up, Some(fork));
        }
        self.splay(block);
        fork
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::ir::BlockId;

    #[test]
    fn answers_as_climbing_would_after_any_edits() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut tree = Dominators::with_entry(Some(BlockId::new(0)));
        (1..40).for_each(|index| tree.set_parent(BlockId::new(index), BlockId::new(index - 1)));
        for _ in 0..3000 {
            let [a, b, c, d] = [(); 4].map(|()| BlockId::new(random.usize(..40)));
            tree.set_parent(a, b);
            let climb = |from| std::iter::successors(Some(from), |&block| tree.parent(block));
            assert_eq!(
                Some(tree.find_common_dominator(c, d)),
                climb(c).find(|&above| climb(d).any(|other| other == above))
            );
        }
    }
}
