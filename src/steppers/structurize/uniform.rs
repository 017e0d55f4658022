//! Leaving alone a region whose branches all lanes take alike, if the user asked LLVM to.

use super::Run;
use crate::code::ir::{BlockId, InstId};
use crate::steppers::Job;
use crate::trace::{Finding, Kind, Question, counted};

const MARK: &str = "!structurizecfg.uniform";

pub static SKIP: Question = Question::new("skip-uniform", Kind::Legality, "skip it", "rewire it");

pub fn is_asked_for(job: &Job) -> bool {
    job.option("structurizecfg-skip-uniform-regions") == Some(true)
}

impl Run<'_> {
    pub(super) fn is_skipped_as_uniform(&mut self) -> bool {
        if !is_asked_for(self.job) {
            return false;
        }
        if self.divergent.is_none() {
            self.code.leave_gap("LLVM did not tell which branches are uniform");
        }
        let own: Vec<_> =
            self.nodes.iter().filter(|node| node.child.is_none()).map(|node| node.entry).collect();
        let (finding, culprit) = self.uniformity(&own);
        let subjects: Vec<_> = [self.entry].into_iter().chain(culprit).collect();
        if !self.code.decide(&SKIP, &subjects, "is the region uniform?", finding) {
            return false;
        }
        for block in own {
            if let Some(terminator) = self.func().terminator(block) {
                self.code.func.mark(terminator, MARK);
            }
        }
        self.code.amend();
        true
    }

    fn branch_of(&self, block: BlockId) -> Option<InstId> {
        self.func().conditional_branch(block).and(self.func().terminator(block))
    }

    /// The finding, and the block that speaks against skipping.
    fn uniformity(&self, own: &[BlockId]) -> (Finding, Option<BlockId>) {
        let is_divergent =
            |branch| self.divergent.is_none_or(|divergent| divergent.contains(&branch));
        if let Some(&block) =
            own.iter().find(|&&block| self.branch_of(block).is_some_and(is_divergent))
        {
            let reason = format!("the branch in {} is divergent", self.code.name(block));
            return (Finding::refuse("DIVERGENT", reason), Some(block));
        }
        // A rewired child's branches are new, so only the mark tells that one was uniform.
        let is_unmarked = |branch| self.func().attachment(branch, MARK).is_none();
        let children = self.nodes.iter().filter_map(|node| node.child);
        let mut inner = children.flat_map(|child| self.regions.blocks(self.func(), child));
        let rewired = inner.find(|&block| self.branch_of(block).is_some_and(is_unmarked));
        let count = own.iter().filter_map(|&block| self.branch_of(block)).count();
        let is_relaxed = self.job.option("structurizecfg-relaxed-uniform-regions") != Some(false);
        let own = counted(count, "uniform condition");
        let finding = match rewired.map(|block| self.code.name(block)) {
            None => Finding::new(true, format!("it has {own} and no rewired child")),
            Some(name) if is_relaxed && count <= 1 => Finding::new(
                true,
                format!("the child at {name} was rewired, but it has just {own}"),
            ),
            Some(name) => Finding::refuse(
                "REWIRED_CHILD",
                format!("it has {own}, and the child at {name} was rewired"),
            ),
        };
        (finding, rewired)
    }
}
