//! A function's control-flow graph, the same in all three languages.

use std::hash::Hash;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{asm, ir, mir};

pub trait Cfg {
    type Block: EntityRef + Hash;

    /// In layout order; the first is the entry.
    fn blocks(&self) -> impl Iterator<Item = Self::Block>;

    /// One for each edge, in LLVM's order where the text gives it.
    fn successors(&self, block: Self::Block) -> impl Iterator<Item = Self::Block>;

    /// The source of each edge into each block, in layout order.
    fn predecessor_table(&self) -> SecondaryMap<Self::Block, Vec<Self::Block>> {
        let mut table: SecondaryMap<_, Vec<_>> = SecondaryMap::new();
        for block in self.blocks() {
            for next in self.successors(block) {
                table[next].push(block);
            }
        }
        table
    }
}

impl Cfg for ir::Function {
    type Block = ir::BlockId;

    fn blocks(&self) -> impl Iterator<Item = Self::Block> {
        Self::blocks(self)
    }

    fn successors(&self, block: Self::Block) -> impl Iterator<Item = Self::Block> {
        Self::successors(self, block)
    }
}

/// Where the text has no `successors:` line, the parser has worked them out as LLVM's does.
impl Cfg for mir::Function {
    type Block = mir::BlockId;

    fn blocks(&self) -> impl Iterator<Item = Self::Block> {
        Self::blocks(self)
    }

    fn successors(&self, block: Self::Block) -> impl Iterator<Item = Self::Block> {
        self[block].successors.iter().copied()
    }
}

impl Cfg for asm::Blocks {
    type Block = asm::BlockId;

    fn blocks(&self) -> impl Iterator<Item = Self::Block> {
        self.ids()
    }

    fn successors(&self, block: Self::Block) -> impl Iterator<Item = Self::Block> {
        self[block].successors.iter().copied()
    }
}
