//! The cycles of a function, and the order in which a search for joins takes its blocks.

use cranelift_entity::SecondaryMap;
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use crate::analysis::{CycleId, Cycles, Dominators};
use crate::code::ir::{BlockId, Function};

pub struct Nest {
    pub cycles: Cycles<BlockId>,
    pub dominators: Dominators<BlockId>,
    pub exits: SecondaryMap<CycleId, Vec<BlockId>>,
    irreducible: FxHashSet<CycleId>,
    /// A postorder in which a cycle counts as one node. Within it the header comes first.
    pub order: IndexSet<BlockId>,
}

impl Nest {
    pub fn compute(func: &Function, release: u32) -> Self {
        let mut nest = Self {
            cycles: Cycles::compute(func),
            dominators: Dominators::compute(func),
            exits: SecondaryMap::new(),
            irreducible: FxHashSet::default(),
            order: IndexSet::new(),
        };
        for cycle in nest.cycles.ids() {
            let targets = nest.cycles.blocks(cycle).flat_map(|block| func.successors(block));
            let exits: IndexSet<_> = targets.filter(|&target| !nest.holds(cycle, target)).collect();
            nest.exits[cycle] = exits.into_iter().collect();
            // LLVM 19 takes an edge from dead code for a way in.
            let is_entered_by_the_dead =
                |block| func.predecessors(block).any(|it| !nest.dominators.is_reachable(it));
            if nest.cycles[cycle].entries.len() > 1
                || release < 20 && nest.cycles.blocks(cycle).skip(1).any(is_entered_by_the_dead)
            {
                nest.irreducible.insert(cycle);
            }
        }
        nest.number(func);
        nest
    }

    /// The cycles that hold `block`, the innermost first.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = CycleId> {
        self.outwards(self.cycles.innermost(block))
    }

    pub fn outwards(&self, first: Option<CycleId>) -> impl Iterator<Item = CycleId> {
        std::iter::successors(first, |&cycle| self.cycles[cycle].parent)
    }

    pub fn holds(&self, cycle: CycleId, block: BlockId) -> bool {
        self.around(block).any(|around| around == cycle)
    }

    pub fn header(&self, cycle: CycleId) -> BlockId {
        self.cycles[cycle].entries[0]
    }

    pub fn is_reducible(&self, cycle: CycleId) -> bool {
        !self.irreducible.contains(&cycle)
    }

    pub fn rank(&self, block: BlockId) -> usize {
        self.order.get_index_of(&block).unwrap_or(0)
    }

    fn number(&mut self, func: &Function) {
        let mut order = IndexSet::new();
        // For each cycle being numbered, and for the function, the blocks that wait for their turn.
        let mut levels = vec![(None, vec![func.entry()])];
        while let Some((level, stack)) = levels.last_mut() {
            let level: Option<CycleId> = *level;
            let Some(&block) = stack.last() else {
                levels.pop();
                continue;
            };
            let is_due = |order: &IndexSet<BlockId>, level: Option<CycleId>, block| {
                !order.contains(&block) && level.is_none_or(|cycle| self.holds(cycle, block))
            };
            let child = self.around(block).take_while(|&cycle| Some(cycle) != level).last();
            let height = stack.len();
            match child {
                _ if order.contains(&block) => {
                    stack.pop();
                    continue;
                }
                Some(child) => {
                    stack.extend(self.exits[child].iter().filter(|&&it| is_due(&order, level, it)));
                }
                None => {
                    stack.extend(func.successors(block).filter(|&it| is_due(&order, level, it)));
                }
            }
            if stack.len() == height {
                let first = child.map_or(block, |child| self.header(child));
                order.insert(first);
                if child.is_some() {
                    levels.push((
                        child,
                        func.successors(first).filter(|&it| is_due(&order, child, it)).collect(),
                    ));
                }
            }
        }
        self.order = order;
    }
}
