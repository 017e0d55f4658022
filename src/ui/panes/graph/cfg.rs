//! The control-flow graph of the rows of a listing.

use std::borrow::Cow;
use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;

use crate::code::Language;
use crate::code::line::{get_entry_label, is_instruction};
use crate::trace::Mark;
use crate::ui::model::{Flow, Label, Row, Rows};

pub struct Block<'a> {
    pub name: Cow<'a, str>,
    /// The row of the listing where it starts.
    pub row: usize,
    pub mark: Mark,
    /// Created by the pass, at this step or before.
    pub is_new: bool,
    pub edges: Vec<(usize, Mark)>,
}

pub struct Graph<'a> {
    pub blocks: Vec<Block<'a>>,
}

impl<'a> Graph<'a> {
    /// Returns `None` if `rows` has no block.
    pub fn from_rows(rows: &'a Rows) -> Option<Self> {
        let mut blocks: Vec<Block> = Vec::from_iter(find_unlabelled_entry(rows));
        let mut by_label: SecondaryMap<Label, Option<usize>> = SecondaryMap::new();
        let mut branches: Vec<(usize, Label, Mark)> = Vec::new();
        let mut current: Option<usize> = blocks.len().checked_sub(1);
        for (row, flow) in rows.iter_flow() {
            let Row { mark, is_new, moved, .. } = rows[row];
            // A label or branch that only moved changes no edge.
            let mark: Mark = match (moved, mark) {
                (Some(_), Mark::Removed) => continue,
                (Some(_), _) => Mark::Kept,
                (None, mark) => mark,
            };
            match flow {
                Flow::Defines(label) => {
                    let known: usize = *by_label[label].get_or_insert(blocks.len());
                    match blocks.get_mut(known) {
                        // The label was only rewritten.
                        Some(block) => {
                            (block.mark, block.is_new) = (Mark::Kept, block.is_new && is_new);
                        }
                        None => blocks.push(Block {
                            name: rows.get_label_name(label).into(),
                            row,
                            mark,
                            is_new,
                            edges: Vec::new(),
                        }),
                    }
                    current = Some(known);
                }
                Flow::BranchesTo(to) => branches.extend(current.map(|from| (from, to, mark))),
            }
        }
        for (from, to, mark) in branches {
            let Some(to) = by_label[to] else { continue };
            let edges: &mut Vec<(usize, Mark)> = &mut blocks[from].edges;
            match edges.iter_mut().find(|(known, _)| *known == to) {
                Some((_, known)) if *known != mark => *known = Mark::Kept,
                Some(_) => {}
                None => edges.push((to, mark)),
            }
        }
        (!blocks.is_empty()).then_some(Self { blocks })
    }

    pub fn find_block_at(&self, row: usize) -> usize {
        self.blocks.partition_point(|block| block.row <= row).saturating_sub(1)
    }

    /// Returns the `count` blocks nearest to `centre` by edge count, in listing order.
    pub fn find_neighbourhood(&self, centre: usize, count: usize) -> Vec<usize> {
        if self.blocks.len() <= count {
            return (0..self.blocks.len()).collect();
        }
        let mut neighbours: Vec<Vec<usize>> = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            for &(to, _) in &block.edges {
                neighbours[from].push(to);
                neighbours[to].push(from);
            }
        }
        // A block that was just created has no edge yet.
        neighbours[centre]
            .extend([centre.saturating_sub(1), (centre + 1).min(self.blocks.len() - 1)]);
        let (mut visited, mut queue) = (Vec::new(), VecDeque::from([centre]));
        while let Some(block) = queue.pop_front().filter(|_| visited.len() < count) {
            if !visited.contains(&block) {
                visited.push(block);
                queue.extend(&neighbours[block]);
            }
        }
        visited.sort_unstable();
        visited
    }
}

fn find_unlabelled_entry(rows: &Rows) -> Option<Block<'_>> {
    rows.get_language().filter(|language| *language == Language::Ir)?;
    let first_label = rows.iter_flow().find(|(_, flow)| matches!(flow, Flow::Defines(_)));
    let row = (0..first_label.map_or(rows.len(), |(row, _)| row))
        .find(|&row| is_instruction(&rows[row].text))?;
    Some(Block {
        name: get_entry_label((0..row).map(|row| &*rows[row].text)).into(),
        row,
        mark: Mark::Kept,
        is_new: false,
        edges: Vec::new(),
    })
}
