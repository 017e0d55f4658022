//! Finding the value of a variable that several blocks define, with PHIs where definitions meet.
//!
//! The PHIs are not the fewest possible. They are the ones that LLVM's updaters make or reuse, in
//! the same order, since later steps of a pass depend on both.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Dominators;
use crate::analysis::graph::immediate_dominators;
use crate::code::ir::{BlockId, Function, InstId, Place, Type, Value};

pub struct Variable {
    ty: Type,
    /// The value at the end of each block that defines one or has been asked about.
    known: FxHashMap<BlockId, Value>,
    new_phis: Vec<InstId>,
}

impl Variable {
    pub fn new(ty: Type) -> Self {
        Self { ty, known: FxHashMap::default(), new_phis: Vec::new() }
    }

    pub fn define(&mut self, block: BlockId, value: Value) {
        self.known.insert(block, value);
    }

    pub fn is_defined(&self, block: BlockId) -> bool {
        self.known.contains_key(&block)
    }

    /// The PHIs made since the last call.
    pub fn take_new_phis(&mut self) -> Vec<InstId> {
        std::mem::take(&mut self.new_phis)
    }

    /// As `SSAUpdater` finds it, reusing PHIs that fit.
    pub fn at_end(&mut self, func: &mut Function, block: BlockId) -> Value {
        if let Some(&value) = self.known.get(&block) {
            return value;
        }
        let mut slice = Slice::new(func, block, &self.known, sources_by_first_phi, Value::POISON);
        let mut empty = Vec::new();
        for join in slice.joins() {
            if let Some(value) = slice.common_input(join) {
                slice.nodes[join].value = Some(value);
            } else if !slice.adopt_phis(func, join, &self.ty) && slice.nodes[join].value.is_none() {
                empty.push(slice.add_phi(func, join, &self.ty));
            }
        }
        for (join, phi) in empty.into_iter().rev() {
            slice.fill(func, join, phi);
            self.new_phis.push(phi);
        }
        let settled = (0..slice.nodes.len())
            .filter_map(|node| Some((slice.nodes[node].block, slice.value(node)?)));
        self.known.extend(settled);
        slice.value(0).unwrap_or(Value::POISON)
    }

    /// As `SSAUpdater` finds it: the value before the block's own definition, if it has one.
    pub fn on_entry(&mut self, func: &mut Function, block: BlockId) -> Value {
        if !self.is_defined(block) {
            return self.at_end(func, block);
        }
        let sources = sources_by_first_phi(func, block);
        let inputs: Vec<_> =
            sources.into_iter().map(|source| (self.at_end(func, source), source)).collect();
        let values = || inputs.iter().map(|&(value, _)| value);
        let Some(first) = values().next() else { return Value::POISON };
        if values().all(|value| value == first) {
            return first;
        }
        let fits = |&phi: &InstId| {
            func.type_of(phi) == Some(&self.ty)
                && func.incoming(phi).all(|entry| inputs.contains(&entry))
        };
        if let Some(phi) = func.phis(block).find(fits) {
            return phi.into();
        }
        if let Some(value) = plainly_simplified(func, values()) {
            return value;
        }
        let phi = func.insert_phi(Place::Top(block), None, &self.ty);
        for (value, source) in inputs {
            func.add_incoming(phi, value, source);
        }
        if let Some(model) = func.first_non_phi(block) {
            func.copy_location(phi, model);
        }
        self.new_phis.push(phi);
        phi.into()
    }

    /// As `SSAUpdaterBulk` finds it: with a new PHI wherever definitions meet, needed or not.
    pub fn on_entry_in_bulk(
        &mut self,
        func: &mut Function,
        block: BlockId,
        depths: &mut Depths,
        dominators: &Dominators,
    ) -> Value {
        let sources = |func: &Function, block| func.predecessors(block).collect();
        let mut slice = Slice::new(func, block, &self.known, sources, Value::UNDEF);
        let joins: Vec<usize> =
            slice.order_joins_by_frontier(|block: BlockId| depths.get_depth(block, dominators));
        let phis: Vec<_> =
            joins.into_iter().map(|join| slice.add_phi(func, join, &self.ty)).collect();
        for (join, phi) in phis {
            slice.fill(func, join, phi);
            if let Some(model) = func.next(phi) {
                func.copy_location(phi, model);
            }
            self.new_phis.push(phi);
        }
        slice.value(0).unwrap_or(Value::UNDEF)
    }
}

/// A cache of the depths of blocks in a dominator tree, valid until that tree is edited.
#[derive(Default)]
pub struct Depths(FxHashMap<BlockId, usize>);

impl Depths {
    fn get_depth(&mut self, block: BlockId, dominators: &Dominators) -> usize {
        let uncached: Vec<BlockId> =
            std::iter::successors(Some(block), |&child: &BlockId| dominators.parent(child))
                .take_while(|ancestor: &BlockId| !self.0.contains_key(ancestor))
                .collect();
        for child in uncached.into_iter().rev() {
            let depth: usize =
                dominators.parent(child).map_or(0, |parent: BlockId| self.0[&parent] + 1);
            self.0.insert(child, depth);
        }
        self.0[&block]
    }
}

/// The one value that a PHI with these inputs stands for. `poison` counts for nothing, provided that
/// an instruction which takes its place `is_available` above the PHI.
pub fn simplified(
    inputs: impl Iterator<Item = Value>,
    is_available: impl Fn(InstId) -> bool,
) -> Option<Value> {
    let (poison, real): (Vec<_>, Vec<_>) = inputs.partition(|&input| input == Value::POISON);
    let Some(&first) = real.first() else { return Some(Value::POISON) };
    let may_stand_in = || poison.is_empty() || first.inst().is_none_or(is_available);
    (real.iter().all(|&input| input == first) && may_stand_in()).then_some(first)
}

/// [`simplified`] without a dominator tree, and with `undef` giving way to another constant.
pub fn plainly_simplified(func: &Function, inputs: impl Iterator<Item = Value>) -> Option<Value> {
    let mut inputs: Vec<_> = inputs.collect();
    if inputs
        .iter()
        .any(|&input| input.is_constant() && ![Value::UNDEF, Value::POISON].contains(&input))
    {
        inputs.retain(|&input| input != Value::UNDEF);
    }
    simplified(inputs.into_iter(), |inst| func.block_of(inst) == func.entry())
}

fn sources_by_first_phi(func: &Function, block: BlockId) -> Vec<BlockId> {
    match func.phis(block).next() {
        Some(phi) => func.incoming(phi).map(|(_, source)| source).collect(),
        None => func.predecessors(block).collect(),
    }
}

/// The blocks between one block, which is node 0, and the definitions that reach it.
struct Slice {
    nodes: Vec<SliceNode>,
    node_of: FxHashMap<BlockId, usize>,
    /// The nodes that define nothing but that a definition reaches, in post-order.
    between: Vec<usize>,
}

struct SliceNode {
    block: BlockId,
    sources: Vec<usize>,
    value: Option<Value>,
    /// The definition or join whose value it has, which may be itself.
    owner: usize,
}

impl Slice {
    fn new(
        func: &Function,
        target: BlockId,
        known: &FxHashMap<BlockId, Value>,
        sources_of: fn(&Function, BlockId) -> Vec<BlockId>,
        missing: Value,
    ) -> Self {
        let mut nodes =
            vec![SliceNode { block: target, sources: Vec::new(), value: None, owner: 0 }];
        // A target that defines the variable too is met again as a node of its own.
        let mut node_of: FxHashMap<_, _> =
            (!known.contains_key(&target)).then_some((target, 0)).into_iter().collect();
        let mut open = vec![0];
        while let Some(node) = open.pop() {
            for block in sources_of(func, nodes[node].block) {
                let source = *node_of.entry(block).or_insert_with(|| {
                    let (value, owner) = (known.get(&block).copied(), nodes.len());
                    open.extend(value.is_none().then_some(owner));
                    nodes.push(SliceNode { block, sources: Vec::new(), value, owner });
                    owner
                });
                nodes[node].sources.push(source);
            }
        }
        let mut slice = Self { nodes, node_of, between: Vec::new() };
        let reached = slice.order(func);
        for node in slice
            .between
            .iter()
            .flat_map(|&node| slice.nodes[node].sources.clone())
            .collect::<Vec<_>>()
        {
            if !reached[node] {
                slice.nodes[node].value = Some(missing);
            }
        }
        slice.find_owners();
        slice
    }

    /// Walks forward from the definitions, the first found first. Returns which nodes it reached.
    fn order(&mut self, func: &Function) -> Vec<bool> {
        let mut reached: Vec<_> = self.nodes.iter().map(|node| node.value.is_some()).collect();
        let mut stack: Vec<_> = (0..reached.len())
            .rev()
            .filter(|&node| reached[node])
            .map(|node| (node, false))
            .collect();
        while let Some((node, is_finished)) = stack.pop() {
            if is_finished {
                self.between.extend(self.nodes[node].value.is_none().then_some(node));
                continue;
            }
            stack.push((node, true));
            for block in func.successors(self.nodes[node].block) {
                let next =
                    if block == self.nodes[0].block { Some(&0) } else { self.node_of.get(&block) };
                if let Some(&next) = next.filter(|&&next| !reached[next]) {
                    reached[next] = true;
                    stack.push((next, false));
                }
            }
        }
        reached
    }

    /// With all definitions under one root, the joins are the nodes that only the root dominates.
    /// Every other node has the value of its dominator.
    fn find_owners(&mut self) {
        let root = self.nodes.len();
        let mut successors = vec![Vec::new(); root];
        for &node in &self.between {
            for &source in &self.nodes[node].sources {
                successors[source].push(node);
            }
        }
        successors.push((0..root).filter(|&node| self.nodes[node].value.is_some()).collect());
        let parents = immediate_dominators(root, |node| successors[node].clone());
        for &node in self.between.iter().rev() {
            if let Some(&parent) = parents.get(&node).filter(|&&parent| parent != root) {
                self.nodes[node].owner = self.nodes[parent].owner;
            }
        }
    }

    fn joins(&self) -> Vec<usize> {
        self.between.iter().copied().filter(|&node| self.nodes[node].owner == node).collect()
    }

    /// The joins in the order in which LLVM finds an iterated dominance frontier: it starts at the
    /// definitions and joins that are deepest in the dominator tree. Ties go by reverse post-order,
    /// where LLVM uses its numbering of that tree.
    fn order_joins_by_frontier(&self, mut get_depth: impl FnMut(BlockId) -> usize) -> Vec<usize> {
        let mut joins: Vec<usize> = self.joins();
        joins.reverse();
        joins.sort_by_cached_key(|&join: &usize| {
            let owners =
                self.nodes[join].sources.iter().map(|&source: &usize| self.nodes[source].owner);
            Reverse(
                owners
                    .filter(|&owner: &usize| owner != join)
                    .map(|owner: usize| get_depth(self.nodes[owner].block))
                    .max(),
            )
        });
        joins
    }

    fn value(&self, node: usize) -> Option<Value> {
        self.nodes[self.nodes[node].owner].value
    }

    fn common_input(&self, join: usize) -> Option<Value> {
        let mut inputs = self.nodes[join].sources.iter().map(|&source| self.value(source));
        let first = inputs.next()??;
        inputs.all(|input| input == Some(first)).then_some(first)
    }

    /// Settles `join` with the first of its block's PHIs that fits, if there is one.
    fn adopt_phis(&mut self, func: &Function, join: usize, ty: &Type) -> bool {
        let mut phis =
            func.phis(self.nodes[join].block).filter(|&phi| func.type_of(phi) == Some(ty));
        let Some(web) = phis.find_map(|phi| self.fitting_web(func, join, phi)) else {
            return false;
        };
        for (node, phi) in web {
            self.nodes[node].value = Some(phi.into());
        }
        true
    }

    /// `phi` and the PHIs of unsettled joins that it draws on, if together they give the right values.
    fn fitting_web(
        &self,
        func: &Function,
        join: usize,
        phi: InstId,
    ) -> Option<FxHashMap<usize, InstId>> {
        let mut web = FxHashMap::from_iter([(join, phi)]);
        let mut seen = FxHashSet::from_iter([phi]);
        let mut unchecked = vec![phi];
        while let Some(phi) = unchecked.pop() {
            for (input, source) in func.incoming(phi) {
                let owner = self.nodes[*self.node_of.get(&source)?].owner;
                let wanted = self.nodes[owner].value.or_else(|| {
                    let inner = func
                        .as_phi(input)
                        .filter(|&inner| func.block_of(inner) == self.nodes[owner].block)?;
                    unchecked.extend(seen.insert(inner).then_some(inner));
                    Some((*web.entry(owner).or_insert(inner)).into())
                });
                if wanted != Some(input) {
                    return None;
                }
            }
        }
        Some(web)
    }

    fn add_phi(&mut self, func: &mut Function, join: usize, ty: &Type) -> (usize, InstId) {
        let phi = func.insert_phi(Place::Top(self.nodes[join].block), None, ty);
        self.nodes[join].value = Some(phi.into());
        (join, phi)
    }

    fn fill(&self, func: &mut Function, join: usize, phi: InstId) {
        for &source in &self.nodes[join].sources {
            func.add_incoming(
                phi,
                self.value(source).unwrap_or(Value::POISON),
                self.nodes[source].block,
            );
        }
    }
}
