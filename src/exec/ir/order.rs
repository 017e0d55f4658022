//! The order in which a wave takes the blocks that its lanes wait at.
//!
//! It always takes the first slot that has any lane. Slots are in topological order, with each loop
//! in one piece and a last slot for its back edges, so lanes meet again as early as they can.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::Cycles;
use crate::analysis::graph::depth_first;
use crate::code::ir::{BlockId, Function};

pub struct Order {
    /// The block that each slot leads to.
    pub slots: Vec<BlockId>,
    /// By the block, and whether it is reached over a back edge.
    numbers: FxHashMap<(BlockId, bool), u32>,
    /// The headers of the cycles around each block, from the outermost.
    headers: SecondaryMap<BlockId, Vec<BlockId>>,
    /// A cycle has several entries or back edges, so passes may nest it in several ways.
    pub is_open: bool,
}

impl Order {
    pub fn compute(func: &Function) -> Self {
        let cycles = Cycles::compute(func);
        let mut blocks =
            depth_first(func.entry(), |block| func.successors(block).collect()).postorder;
        blocks.reverse();
        let ranks: SecondaryMap<BlockId, usize> = blocks.iter().copied().zip(0..).collect();
        let (mut headers, mut keyed) = (SecondaryMap::<_, Vec<BlockId>>::new(), Vec::new());
        for &block in &blocks {
            let around =
                std::iter::successors(cycles.innermost(block), |&cycle| cycles[cycle].parent);
            headers[block] = around.map(|cycle| cycles[cycle].entries[0]).collect();
            headers[block].reverse();
            let key = |last| {
                headers[block].iter().map(|&header| ranks[header]).chain([last]).collect::<Vec<_>>()
            };
            keyed.push((key(ranks[block]), block, false));
            keyed.extend(
                (headers[block].last() == Some(&block)).then(|| (key(usize::MAX), block, true)),
            );
        }
        keyed.sort_unstable();
        let is_open = cycles.ids().any(|cycle| {
            let header = cycles[cycle].entries[0];
            let back_edges =
                func.predecessors(header).filter(|&source| headers[source].contains(&header));
            cycles[cycle].entries.len() > 1 || back_edges.count() > 1
        });
        Self {
            slots: keyed.iter().map(|&(_, block, _)| block).collect(),
            numbers: keyed.iter().map(|&(_, block, is_back)| (block, is_back)).zip(0..).collect(),
            headers,
            is_open,
        }
    }

    /// Where the lanes that go from one block to another wait.
    pub fn slot(&self, from: BlockId, to: BlockId) -> u32 {
        self.numbers.get(&(to, self.headers[from].contains(&to))).copied().unwrap_or(0)
    }
}
