//! Visiting the blocks until no back edge brings anything new.

use cranelift_entity::SecondaryMap;

use super::brackets::{Brackets, Tightening};
use super::flush::Loops;
use super::pass::{Pass, Spot};
use super::wants::Wants;
use crate::analysis::graph::depth_first;
use crate::code::mir::{BlockId, Bundling, InstId};
use crate::gpu::Trait;
use crate::trace::{Fault, Map, counted};

#[derive(Clone, Default)]
struct BlockInfo {
    incoming: Option<Brackets>,
    visits: usize,
}

impl Pass<'_> {
    pub fn sweep(&mut self) -> Result<(), Fault> {
        let func = &self.editor.func;
        let Some(entry) = func.blocks().next() else { return Ok(()) };
        let mut order = depth_first(entry, |block| func[block].successors.clone()).postorder;
        order.reverse();
        let loops = Loops::compute(func, &order);
        let mut infos: SecondaryMap<BlockId, BlockInfo> = SecondaryMap::new();
        let mut dirty = Map::new(&mut self.editor.trace, "BlockInfos");
        for &block in &order {
            self.set_dirty(&mut dirty, block, true);
        }
        let is_naked: bool = self.gpu.release >= 23
            && self.job.input.module.has_attribute(self.job.function, "naked");
        if !self.editor.func.is_entry() && !is_naked {
            self.wait_on_entry(entry);
            infos[entry].incoming = Some(std::mem::take(&mut self.brackets));
        }
        while dirty.iter().any(|(_, &is_dirty)| is_dirty) {
            for &block in &order {
                if dirty.get(&block) != Some(&true) {
                    continue;
                }
                infos[block].visits += 1;
                self.set_dirty(&mut dirty, block, false);
                self.open(block, &infos[block]);
                self.editor.trace.enter();
                self.visit(block, &loops)?;
                let successors = self.editor.func[block].successors.clone();
                for next in
                    successors.into_iter().filter(|_| self.brackets.is_busy()).collect::<Vec<_>>()
                {
                    if self.hand_on(block, next, &mut infos[next]) {
                        self.set_dirty(&mut dirty, next, true);
                        self.editor.amend();
                    }
                }
                self.editor.trace.leave();
            }
        }
        self.finish();
        Ok(())
    }

    fn set_dirty(&mut self, dirty: &mut Map<BlockId, bool>, block: BlockId, is_dirty: bool) {
        if dirty.get(&block) != Some(&is_dirty) {
            let label =
                format!("{} {}", self.block_name(block), if is_dirty { "dirty" } else { "clean" });
            dirty.insert(&mut self.editor.trace, block, is_dirty, label);
        }
    }

    fn open(&mut self, block: BlockId, info: &BlockInfo) {
        self.brackets = info.incoming.clone().unwrap_or_default();
        self.show_brackets();
        let name = self.block_name(block);
        let text = match info.visits {
            1 if self.brackets.is_busy() => format!("visit {name}"),
            1 => format!("visit {name}, with nothing in flight"),
            visit => {
                format!("visit {name} again (visit {visit}): the waits placed so far are hard")
            }
        };
        let first: Vec<InstId> = self.editor.func.insts(block).take(1).collect();
        self.editor.step(&first, text);
    }

    fn visit(&mut self, block: BlockId, loops: &Loops) -> Result<(), Fault> {
        let func = &self.editor.func;
        let terminator = func.insts(block).find(|&id| self.op(id).has(Trait::Terminator));
        let mut next = func.insts(block).next();
        let mut run = Vec::new();
        let mut is_vccz_right = self.gpu.generation >= 10;
        while let Some(id) = next {
            self.editor.trace.may_go_on()?;
            let (op, spot) = (self.op(id), Spot { block, before: Some(id) });
            if self.is_wait(id) {
                run.push(id);
            } else if op.has(Trait::Meta) {
                // These releases forget the waits above it, and so leave them soft.
                run.retain(|_| self.gpu.release >= 21);
            } else if op.inst.bundling != Bundling::Closes {
                let mut wants = self.demands(spot, id);
                if terminator == Some(id) {
                    self.flush(spot, loops, &mut wants);
                }
                self.place(spot, &std::mem::take(&mut run), wants);
                self.warn_of_missed_dma(spot, id);
                self.keep_vccz_right(spot, id, &mut is_vccz_right);
                self.issue(id);
            }
            next = self.editor.func.below(id).next();
        }
        let (end, mut wants) = (Spot { block, before: None }, Wants::default());
        if terminator.is_none() {
            self.flush(end, loops, &mut wants);
        }
        self.place(end, &run, wants);
        Ok(())
    }

    /// Whether `next` has to be visited with what `block` leaves in flight.
    fn hand_on(&mut self, block: BlockId, next: BlockId, info: &mut BlockInfo) -> bool {
        let (from, to) = (self.block_name(block), self.block_name(next));
        let Some(incoming) = &mut info.incoming else {
            info.incoming = Some(self.brackets.clone());
            let text = format!("{to} starts with what {from} leaves in flight");
            self.editor.step(&self.nearest(Spot { block, before: None }), text);
            return true;
        };
        let tightening = incoming.merge(&self.brackets);
        let mut subjects = self.nearest(Spot { block, before: None });
        let news = match tightening {
            Some(Tightening::Younger(pending)) => {
                subjects.push(pending.issuer);
                let issuer = self.label(pending.issuer);
                match pending.younger {
                    0 => format!("on this path nothing follows the {issuer}"),
                    count => format!(
                        "on this path the {issuer} is followed by only {}",
                        counted(count as usize, "instruction")
                    ),
                }
            }
            Some(Tightening::Kind(kind)) => format!("this path brings {}", <&str>::from(kind)),
            Some(Tightening::Unit) => "this path has loaded other registers".to_owned(),
            None => "this path brings nothing younger".to_owned(),
        };
        let again =
            if tightening.is_some() && info.visits > 0 { ", so it is visited again" } else { "" };
        self.editor.step(&subjects, format!("merge {from} into {to}: {news}{again}"));
        tightening.is_some()
    }
}
