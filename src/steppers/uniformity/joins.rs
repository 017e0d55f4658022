//! Where the paths from a divergent branch meet again, and where they leave a cycle.
//!
//! Each successor of the branch is a label, which is handed on from block to block. Where two
//! different labels meet, lanes arrive by different paths.

use std::collections::BTreeSet;

use super::JOIN_SEARCH;
use super::known_bugs::Warning;
use super::order::Nest;
use super::propagate::Analysis;
use crate::code::ir::{BlockId, InstId};
use crate::steppers::editor::Editor;
use crate::trace::{Fault, GraphRole, List, Map, Set};

const MISSED_JOIN: &str = "two paths are still open and meet further on, so a PHI there may wrongly stay uniform (issue 137277)";

pub struct Search {
    labels: Map<BlockId, BlockId>,
    /// The ranks of the blocks whose label has yet to be handed on.
    fresh: BTreeSet<usize>,
    shown_fresh: List<std::sync::Arc<str>>,
    /// Each with the two labels that met there.
    pub joins: Map<BlockId, [BlockId; 2]>,
    pub exits: Set<BlockId>,
}

impl Search {
    /// Whether it clashes with the label that `block` has.
    fn hand(
        &mut self,
        editor: &mut Editor,
        nest: &Nest,
        block: BlockId,
        label: BlockId,
        is_exit: bool,
    ) -> bool {
        let old = self.labels.get(&block).copied();
        if old == Some(label) {
            return false;
        } else if old != Some(block) {
            self.fresh.insert(nest.rank(block));
        }
        let (new, name) = (if old.is_some() { block } else { label }, editor.name(block));
        let text = format!("{name} ← {}", editor.name(new));
        self.labels.insert(&mut editor.trace, block, new, text);
        match old {
            Some(_) if is_exit => drop(self.exits.insert(&mut editor.trace, block, name)),
            Some(old) if !self.joins.contains_key(&block) => {
                self.joins.insert(&mut editor.trace, block, [old, label], name);
            }
            _ => {}
        }
        old.is_some()
    }

    fn step(&mut self, editor: &mut Editor, nest: &Nest, block: BlockId, text: String) {
        let fresh = self
            .fresh
            .iter()
            .rev()
            .map(|&rank| editor.func.name(nest.order[rank]).into())
            .collect();
        self.shown_fresh.mirror(&mut editor.trace, fresh);
        editor.step(&[block], text);
    }
}

impl Analysis<'_> {
    pub fn search_from(&mut self, branch: BlockId) -> Result<Search, Fault> {
        let (editor, nest) = (&mut self.editor, &self.nest);
        let trace = &mut editor.trace;
        let mut search = Search {
            labels: Map::new(trace, "BlockLabels"),
            fresh: BTreeSet::new(),
            shown_fresh: List::new(trace, "FreshLabels"),
            joins: Map::new(trace, "JoinDivBlocks"),
            exits: Set::new(trace, "CycleDivBlocks"),
        };
        trace.set_role("BlockLabels", GraphRole::Labels);
        let successors: Vec<BlockId> = editor.func.successors(branch).collect();
        for &next in &successors {
            if nest.cycles.innermost(branch).is_some_and(|cycle| !nest.holds(cycle, next)) {
                let name = editor.name(next);
                search.exits.insert(&mut editor.trace, next, name);
            }
            search.hand(editor, nest, next, next, false);
        }
        let text = format!("each successor is its own label: {}", editor.names(&successors));
        search.step(editor, nest, branch, text);

        let has_floor = self.job.settings.value(&JOIN_SEARCH) == "floor";
        let lowest =
            |blocks: &[BlockId]| blocks.iter().map(|&it| nest.rank(it)).min().unwrap_or(usize::MAX);
        let (mut floor, mut floor_label) = (lowest(&successors), None);
        let tangle = nest.around(branch).take_while(|&cycle| !nest.is_reducible(cycle)).last();
        while let Some(&rank) = search.fresh.last() {
            editor.trace.may_go_on()?;
            let (block, name) = (nest.order[rank], editor.name(nest.order[rank]));
            let is_last = search.fresh.len() == 1 && tangle.is_none_or(|it| !nest.holds(it, block));
            if has_floor && rank < floor {
                editor.step(
                    &[block],
                    format!(
                        "stop: {name} lies below the floor, {}",
                        editor.name(nest.order[floor])
                    ),
                );
                if let Some(join) = find_missed_join(editor, nest, &search) {
                    editor.trace.warn(MISSED_JOIN);
                    let warning: Warning =
                        Warning { step: editor.trace.last_step(), text: MISSED_JOIN.to_owned() };
                    let phis = editor.func.phis(join);
                    self.wrongly_uniform
                        .extend(phis.map(|phi: InstId| (phi.into(), warning.clone())));
                }
                break;
            } else if !has_floor && is_last {
                editor.step(
                    &[block],
                    format!("stop: only {name} is fresh, so no two paths are left to meet"),
                );
                break;
            }
            search.fresh.pop_last();
            let Some(&label) = search.labels.get(&block).filter(|_| block != branch) else {
                continue;
            };
            // A reducible cycle is left only through its exits, so its inside can be passed over.
            let headed = nest
                .cycles
                .innermost(block)
                .filter(|&it| nest.header(it) == block && nest.is_reducible(it));
            let is_around = headed.is_some_and(|cycle| nest.holds(cycle, branch));
            let skipped =
                headed.filter(|_| is_around || !has_floor && self.job.settings.release >= 22);
            let targets = skipped.map_or_else(
                || editor.func.successors(block).collect(),
                |it| nest.exits[it].clone(),
            );
            let mut clashes = targets.clone();
            clashes.retain(|&target| search.hand(editor, nest, target, label, is_around));
            if !clashes.is_empty() || floor_label != Some(label) {
                floor = floor.min(lowest(&targets));
                floor_label = if clashes.is_empty() { Some(label) } else { floor_label };
            }
            let whom = match (&targets[..], skipped) {
                ([], _) => "no block".to_owned(),
                (_, Some(_)) => format!("its cycle's exits, {}", editor.names(&targets)),
                (_, None) => editor.names(&targets),
            };
            let news = match (&clashes[..], is_around) {
                ([], _) => String::new(),
                (_, true) => {
                    format!("; {} has another, and is a divergent exit", editor.names(&clashes))
                }
                (_, false) => format!("; {} has another, and is a join", editor.names(&clashes)),
            };
            let text = format!("{name} hands the label {} to {whom}{news}", editor.name(label));
            search.step(editor, nest, block, text);
        }
        self.add_irreducible_exits(branch, &mut search);
        Ok(search)
    }

    fn add_irreducible_exits(&mut self, branch: BlockId, search: &mut Search) {
        let (editor, nest) = (&mut self.editor, &self.nest);
        for cycle in nest.around(branch).filter(|&cycle| !nest.is_reducible(cycle)) {
            let header = nest.header(cycle);
            for &exit in nest.exits[cycle]
                .iter()
                .filter(|it| search.labels.get(it) != search.labels.get(&header))
            {
                let name = editor.name(exit);
                if search.exits.insert(&mut editor.trace, exit, name.as_str()) {
                    let text = format!(
                        "{name} is a divergent exit: its label is not that of the irreducible cycle at {}",
                        editor.name(header)
                    );
                    editor.step(&[exit], text);
                }
            }
        }
    }
}

/// Returns a block with a PHI at which two labels, propagated from the fresh blocks, would meet.
fn find_missed_join(editor: &Editor, nest: &Nest, search: &Search) -> Option<BlockId> {
    let mut labels: rustc_hash::FxHashMap<BlockId, BlockId> =
        search.labels.iter().map(|(&block, &label)| (block, label)).collect();
    let mut fresh = search.fresh.clone();
    while let Some(rank) = fresh.pop_last().filter(|_| !fresh.is_empty()) {
        let label = labels[&nest.order[rank]];
        for next in editor.func.successors(nest.order[rank]).filter(|&it| nest.rank(it) < rank) {
            let clashes = labels.get(&next).is_some_and(|&old| old != label);
            if clashes
                && !search.joins.contains_key(&next)
                && editor.func.phis(next).next().is_some()
            {
                return Some(next);
            }
            labels.insert(next, if clashes { next } else { label });
            fresh.insert(nest.rank(next));
        }
    }
    None
}
