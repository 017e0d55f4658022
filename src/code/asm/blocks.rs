//! The blocks of a function's assembly, and the edges between them.
//!
//! An `asm` statement counts as one instruction that carries on below, whatever it holds. Assembly
//! does not mark `unreachable`, so a block that ends in one seems to fall into the next.

use std::ops::{Index, Range};

use cranelift_entity::{PrimaryMap, entity_impl};
use indexmap::IndexSet;
use regex::regex;
use rustc_hash::FxHashMap;

use super::{AsmFunction, AsmLine};

/// The starts of the mnemonics after which the next line does not run.
const BARRIERS: [&str; 6] = ["s_branch", "s_endpgm", "s_setpc", "s_set_pc", "s_add_pc", "s_rfe"];

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

#[derive(Debug)]
pub struct Block {
    /// Its part of [`AsmFunction::lines`], label included.
    pub lines: Range<usize>,
    /// The N of its `.LBB0_N` or `; %bb.N`.
    pub number: Option<u32>,
    /// The targets of its branches, then the block that it falls into.
    pub successors: Vec<BlockId>,
}

#[derive(Debug)]
pub struct Blocks(PrimaryMap<BlockId, Block>);

impl Index<BlockId> for Blocks {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.0[id]
    }
}

impl Blocks {
    pub fn new(function: &AsmFunction) -> Self {
        let mut blocks = cut(&function.lines);
        let by_number: FxHashMap<u32, BlockId> =
            blocks.iter().filter_map(|(id, block)| Some((block.number?, id))).collect();
        let mut following = blocks.keys().skip(1);
        for block in blocks.values_mut() {
            let lines = &function.lines[block.lines.clone()];
            let instructions = || lines.iter().filter(|line| line.is_instruction);
            // A long branch names its target where it works out the address, above its `s_setpc`.
            let labels = instructions()
                .flat_map(|line| regex!(r"\.LBB[0-9]+_[0-9]+").find_iter(line.code()));
            let targets = labels.filter_map(|label| by_number.get(&number(label.as_str())?));
            let next = following.next().filter(|_| !instructions().any(is_barrier));
            let successors: IndexSet<_> = targets.copied().chain(next).collect();
            block.successors = successors.into_iter().collect();
        }
        Self(blocks)
    }

    /// In layout order.
    pub fn ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        self.0.keys()
    }
}

/// A block starts at its label. Without llc's comments, one that is only fallen into has none.
fn cut(lines: &[AsmLine]) -> PrimaryMap<BlockId, Block> {
    let mut blocks: PrimaryMap<BlockId, Block> = PrimaryMap::new();
    let mut has_branched = false;
    for (index, line) in lines.iter().enumerate() {
        let is_label = !line.is_instruction && !line.is_inline;
        let number = line.text.split(':').next().filter(|_| is_label).and_then(number);
        let is_branch = is_barrier(line) || !line.is_inline && line.code().starts_with("s_cbranch");
        let is_first = blocks.is_empty() && line.is_instruction;
        if number.is_some() || is_first || has_branched && !is_branch {
            blocks.push(Block { lines: index..index, number, successors: Vec::new() });
        }
        if let Some(block) = blocks.values_mut().next_back() {
            block.lines.end = index + 1;
        }
        has_branched = is_branch;
    }
    blocks
}

fn number(label: &str) -> Option<u32> {
    let digits = label.strip_prefix("; %bb.");
    digits.or_else(|| Some(label.strip_prefix(".LBB")?.split_once('_')?.1))?.parse().ok()
}

fn is_barrier(line: &AsmLine) -> bool {
    line.is_instruction
        && !line.is_inline
        && BARRIERS.iter().any(|barrier| line.code().starts_with(barrier))
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;

    use super::*;
    use crate::code::asm::functions;

    #[test]
    fn edges_come_from_branches_and_falling_through() {
        let text = "; -- Begin function f\nf:\n\ts_cbranch_scc1 .LBB0_2\n\
            \ts_getpc_b64 s[0:1]\n\ts_add_u32 s0, s0, (.LBB0_3-.Lpost_getpc0)&4294967295\n\
            \ts_setpc_b64 s[0:1]\n.LBB0_2:\n\t;;#ASMSTART\nmine:\n\ts_branch mine\n\t;;#ASMEND\n\
            .LBB0_3:\n\ts_cbranch_vccz .LBB0_3\n\ts_branch .LBB0_2\n\
            .LBB0_4:\n\ts_setpc_b64 s[30:31]\n.LBB0_5:\n\ts_endpgm\n";
        let blocks = Blocks::new(&functions(text)[0]);
        let edges = |id| blocks[id].successors.iter().map(|next| next.index()).collect();
        let edges: Vec<Vec<usize>> = blocks.ids().map(edges).collect();
        assert_eq!(edges, [vec![2, 1], vec![3], vec![3], vec![3, 2], vec![], vec![]]);
    }
}
