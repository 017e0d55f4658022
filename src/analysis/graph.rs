//! Walks over any directed graph. Each takes successors in the order given, and none recurses.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

pub struct Walk<N> {
    pub preorder: Vec<N>,
    pub postorder: Vec<N>,
}

pub fn depth_first<N: Copy + Eq + Hash>(
    root: N,
    mut successors: impl FnMut(N) -> Vec<N>,
) -> Walk<N> {
    let mut walk = Walk { preorder: vec![root], postorder: Vec::new() };
    let mut seen = FxHashSet::from_iter([root]);
    let mut path = vec![(root, successors(root).into_iter())];
    while let Some((node, rest)) = path.last_mut() {
        if let Some(next) = rest.find(|&next| seen.insert(next)) {
            walk.preorder.push(next);
            path.push((next, successors(next).into_iter()));
        } else {
            walk.postorder.push(*node);
            path.pop();
        }
    }
    walk
}

/// Tarjan's strongly connected components, in the order that they complete. Each ends with the node
/// by which the search entered it.
pub fn components<N: Copy + Eq + Hash>(root: N, successors: impl Fn(N) -> Vec<N>) -> Vec<Vec<N>> {
    const DONE: usize = usize::MAX;
    let mut components = Vec::new();
    // A node is known by its place on the stack of unfinished ones.
    let mut unfinished = vec![root];
    let mut places = FxHashMap::from_iter([(root, 0)]);
    let mut path = vec![(0, 0, successors(root).into_iter())];
    while let Some((place, lowest, rest)) = path.last_mut() {
        if let Some(next) = rest.next() {
            if let Some(&known) = places.get(&next) {
                *lowest = known.min(*lowest);
            } else {
                places.insert(next, unfinished.len());
                path.push((unfinished.len(), unfinished.len(), successors(next).into_iter()));
                unfinished.push(next);
            }
            continue;
        }
        let (place, lowest) = (*place, *lowest);
        path.pop();
        if lowest == place {
            let members: Vec<N> = unfinished.drain(place..).rev().collect();
            places.extend(members.iter().map(|&member| (member, DONE)));
            components.push(members);
        } else if let Some((_, parents_lowest, _)) = path.last_mut() {
            *parents_lowest = lowest.min(*parents_lowest);
        }
    }
    components
}

/// The immediate dominator of each node that `root` reaches, by Lengauer and Tarjan's method.
/// petgraph's takes quadratic time on a long chain of blocks that all branch to one exit.
pub fn immediate_dominators<N: Copy + Eq + Hash>(
    root: N,
    successors: impl Fn(N) -> Vec<N>,
) -> FxHashMap<N, N> {
    // A node is known by its rank in preorder.
    let nodes = depth_first(root, &successors).preorder;
    let ranks: FxHashMap<N, usize> = nodes.iter().copied().zip(0..).collect();
    let mut sources = vec![Vec::new(); nodes.len()];
    for (rank, &node) in nodes.iter().enumerate() {
        for next in successors(node) {
            sources[ranks[&next]].push(rank);
        }
    }
    let mut forest = Forest::new(nodes.len());
    let mut waiting = vec![Vec::new(); nodes.len()];
    let mut dominators = vec![0; nodes.len()];
    for rank in (1..nodes.len()).rev() {
        // The search came from the latest of the sources that it had found before.
        let parent = sources[rank].iter().copied().rfind(|&source| source < rank).unwrap_or(0);
        for &source in &sources[rank] {
            let best = forest.best_above(source);
            forest.semi[rank] = forest.semi[rank].min(forest.semi[best]);
        }
        waiting[forest.semi[rank]].push(rank);
        forest.up[rank] = Some(parent);
        for below in std::mem::take(&mut waiting[parent]) {
            let best = forest.best_above(below);
            dominators[below] = if forest.semi[best] < parent { best } else { parent };
        }
    }
    for rank in 1..nodes.len() {
        if dominators[rank] != forest.semi[rank] {
            dominators[rank] = dominators[dominators[rank]];
        }
    }
    nodes.iter().zip(dominators).skip(1).map(|(&node, above)| (node, nodes[above])).collect()
}

/// The part of the search tree that has been worked through, with its paths shortened as they are used.
struct Forest {
    /// Each node's semidominator: the earliest node with a way to it through later nodes alone.
    semi: Vec<usize>,
    up: Vec<Option<usize>>,
    /// The node with the earliest semidominator from each node to just below its `up`.
    best: Vec<usize>,
    path: Vec<(usize, usize)>,
}

impl Forest {
    fn new(count: usize) -> Self {
        let ranks: Vec<_> = (0..count).collect();
        Self { semi: ranks.clone(), up: vec![None; count], best: ranks, path: Vec::new() }
    }

    /// The node with the earliest semidominator from `node` to just below its tree's root.
    fn best_above(&mut self, node: usize) -> usize {
        let mut at = node;
        while let Some(up) = self.up[at].filter(|&up| self.up[up].is_some()) {
            self.path.push((at, up));
            at = up;
        }
        while let Some((at, up)) = self.path.pop() {
            if self.semi[self.best[up]] < self.semi[self.best[at]] {
                self.best[at] = self.best[up];
            }
            self.up[at] = self.up[up];
        }
        self.best[node]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_complete_from_the_bottom_with_their_head_last() {
        let edges = [vec![1], vec![2, 4], vec![3], vec![1], vec![]];
        assert_eq!(components(0, |n: usize| edges[n].clone()), [vec![4], vec![3, 2, 1], vec![0]]);
    }

    #[test]
    fn a_dominator_is_a_node_that_no_path_avoids() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let edges: Vec<Vec<usize>> =
                (0..12).map(|_| vec![random.usize(..12), random.usize(..12)]).collect();
            let parents = immediate_dominators(0, |n| edges[n].clone());
            for avoided in 0..12 {
                let reached =
                    depth_first(0, |n| if n == avoided { vec![] } else { edges[n].clone() });
                for (&node, &parent) in &parents {
                    let mut above =
                        std::iter::successors(Some(parent), |n| parents.get(n).copied());
                    assert_eq!(
                        above.any(|n| n == avoided),
                        !reached.preorder.contains(&node),
                        "{edges:?}"
                    );
                }
            }
        }
    }
}
