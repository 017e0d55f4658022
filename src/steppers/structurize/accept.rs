//! What the pass requires of its input.

use super::{Regions, Run, rules};
use crate::code::ir::{BlockId, Function, Opcode};
use crate::steppers::Unsteppable;
use crate::trace::Fault;

pub fn check(func: &Function, regions: &Regions) -> Result<(), Unsteppable> {
    let problem = func.blocks().find_map(|block| {
        let foreign = regions.innermost(block).and_then(|_| foreign_terminator(func, block));
        foreign.or_else(|| incomplete_phi(func, block))
    });
    problem.map_or(Ok(()), |problem| Err(Unsteppable::NotAccepted(problem)))
}

fn foreign_terminator(func: &Function, block: BlockId) -> Option<String> {
    let name = func.name(block);
    let terminator = func.terminator(block)?;
    match func.opcode(terminator) {
        Opcode::Br
            if func.successors(block).count() == 1 || func.conditional_branch(block).is_some() =>
        {
            None
        }
        Opcode::CallBr => None,
        Opcode::Switch => Some(format!(
            "{name} ends in a switch, and structurizecfg accepts only br in a region: lower it \
             first (opt -passes=lower-switch), or use the whole pipeline, which does"
        )),
        _ => {
            let other = func.opcode_name(terminator);
            Some(format!("{name} ends in {other}, and structurizecfg accepts only br in a region"))
        }
    }
}

fn incomplete_phi(func: &Function, block: BlockId) -> Option<String> {
    let sorted = |mut blocks: Vec<BlockId>| {
        blocks.sort_unstable();
        blocks
    };
    let edges = sorted(func.predecessors(block).collect());
    let phi = func
        .phis(block)
        .find(|&phi| sorted(func.incoming(phi).map(|(_, source)| source).collect()) != edges)?;
    Some(format!(
        "the entries of the PHI {} are not the edges into {}: the IR was invalid before this pass",
        func.name(phi),
        func.name(block)
    ))
}

impl Run<'_> {
    pub(super) fn ends_in_callbr(&self, block: BlockId) -> bool {
        self.func().terminator(block).is_some_and(|last| self.func().opcode(last) == Opcode::CallBr)
    }

    pub(super) fn is_left_for_callbr(&mut self) -> Result<bool, Fault> {
        let mut entries = self.nodes.iter().map(|node| node.entry);
        let Some(block) = entries.find(|&block| self.ends_in_callbr(block)) else {
            return Ok(false);
        };
        let name = self.code.name(block);
        if self.rule(&rules::CALLBR) == "crash" {
            return Err(self.code.fault(
                &[block],
                format!("{name} ends in a callbr, which the pass takes for a br"),
            ));
        }
        if block == self.entry {
            self.code.step(
                &[block],
                format!("leave the region alone: its entry {name} ends in a callbr"),
            );
        }
        Ok(block == self.entry)
    }
}
