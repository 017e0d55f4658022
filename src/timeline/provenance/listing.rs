//! The parsed instructions of a snapshot, indexed by block and by operand.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::code::line::{Instruction, Name, is_numbered};
use crate::code::{Language, rename_values};
use crate::timeline::snapshot::Snapshot;

type NameIndex<'a> = FxHashMap<Name<'a>, Vec<usize>>;

pub struct Listing<'a> {
    pub language: Language,
    pub insts: Vec<Instruction<'a>>,
    /// The name of each block, without a number that a pass may change.
    pub labels: Vec<&'a str>,
    /// The index of each block, by its name as an operand.
    blocks: FxHashMap<String, usize>,
    writers: NameIndex<'a>,
    readers: NameIndex<'a>,
}

impl<'a> Listing<'a> {
    pub fn new(code: &'a Snapshot) -> Self {
        let (insts, blocks, writers, readers) = Default::default();
        let mut listing: Self =
            Self { language: code.language, insts, labels: vec![""], blocks, writers, readers };
        for (index, line) in code.iter_lines().enumerate() {
            if line.is_instruction() {
                let inst: Instruction =
                    Instruction::parse(line, code.get_identity(index), listing.labels.len() - 1);
                for (names, table) in
                    [(&inst.writes, &mut listing.writers), (&inst.reads, &mut listing.readers)]
                {
                    for name in names.iter().filter(|name| matches!(name, Name::Virtual(_))) {
                        table.entry(*name).or_default().push(listing.insts.len());
                    }
                }
                listing.insts.push(inst);
            } else if let Some(name) = line.label() {
                listing.blocks.insert(name, listing.labels.len());
                listing.labels.push(line.block_name());
            }
        }
        listing
    }

    /// The instruction indices of each non-empty block.
    pub fn iter_blocks(&self) -> impl Iterator<Item = Range<usize>> {
        let blocks = self.insts.chunk_by(|left, right| left.block == right.block);
        blocks.filter_map(|block| self.insts.subslice_range(block)).map(Range::from)
    }

    /// Empty for a physical register, as is [`Self::readers`].
    pub fn writers(&self, name: Name<'a>) -> &[usize] {
        self.writers.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn readers(&self, name: Name<'a>) -> &[usize] {
        self.readers.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn get_target_block(&self, branch: usize) -> Option<usize> {
        self.blocks.get(self.insts[branch].target()?).copied()
    }

    /// Returns the first result of `inst`, if passes do not renumber it.
    pub fn get_stable_result(&self, inst: usize) -> Option<Name<'a>> {
        self.insts[inst].writes.first().copied().filter(|name| {
            matches!(name, Name::Virtual(name) if self.language == Language::Mir || !is_numbered(name))
        })
    }

    /// Returns the normalized text of `inst`. Each numbered IR value is replaced by what
    /// `format_definition` returns for the instruction that defines it.
    pub fn format_key(
        &self,
        inst: usize,
        format_definition: impl Fn(usize) -> Option<&'a str>,
    ) -> String {
        let text: String = self.insts[inst].normalize();
        if self.language == Language::Mir {
            return text;
        }
        rename_values(&text, |name| {
            let writer: Option<usize> =
                self.writers.get(&Name::Virtual(name)).map(|writers| writers[0]);
            let definition =
                || writer.filter(|&writer| writer != inst).and_then(&format_definition);
            if is_numbered(name) { definition().unwrap_or("%") } else { name }.to_owned()
        })
    }
}
