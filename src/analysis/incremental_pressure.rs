//! Peak pressure in one dump of a function after another.
//!
//! Most of a dump's lines are those of the one before, and are not parsed again.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::accesses::{Accesses, FIRST_VIRTUAL, Mention, RegUnit, add_mentions, runs};
use super::{Counts, Liveness, Pressure};
use crate::code::mir::{Function, RegId};
use crate::code::{Line, LineKind, LineMemo, line};

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineRole {
    Label,
    Successors,
    LiveIns,
    /// With its index in `mention_ranges`.
    Instruction(u32),
    Other,
}

#[derive(Default)]
pub struct IncrementalPressure {
    roles: LineMemo<LineRole>,
    /// Where each instruction's mentions are, or `None` if it does not run.
    mention_ranges: Vec<Option<Range<usize>>>,
    mentions: Vec<Mention>,
    holders: FxHashMap<Arc<str>, RegUnit>,
    /// The lines that tell the last dump's blocks and edges, and what they were read as.
    skeleton: (Vec<Arc<str>>, Function),
}

impl IncrementalPressure {
    /// The peaks, and for each kind whether it is counted in physical registers. `None` if a
    /// register has no class, or the code cannot be parsed.
    pub fn compute_peaks(&mut self, dump: &Arc<[Arc<str>]>) -> Option<(Counts, [bool; 3])> {
        let mut unparsed: Vec<&str> = Vec::new();
        let roles = self.roles.map_lines(dump, |line| match Line::mir(line).kind() {
            LineKind::Label => LineRole::Label,
            LineKind::Instruction => {
                unparsed.push(line::strip_bundle_start(line));
                LineRole::Instruction((self.mention_ranges.len() + unparsed.len() - 1) as u32)
            }
            LineKind::Successors => LineRole::Successors,
            LineKind::LiveIns => LineRole::LiveIns,
            _ => LineRole::Other,
        });
        self.parse_instructions(&unparsed)?;
        let lines: Vec<(LineRole, &Arc<str>)> = roles.iter().copied().zip(dump.iter()).collect();
        let blocks = lines.chunk_by(|_, next| next.0 != LineRole::Label);
        let blocks: Vec<_> = blocks.skip_while(|lines| lines[0].0 != LineRole::Label).collect();
        self.parse_skeleton(&extract_skeleton(&blocks))?;
        let skeleton = &self.skeleton.1;
        let mut points = Vec::with_capacity(dump.len());
        for (block, lines) in skeleton.blocks().zip(blocks) {
            points.extend(lines.iter().filter_map(|&(role, _)| {
                let LineRole::Instruction(index) = role else { return None };
                Some((block, &self.mentions[self.mention_ranges[index as usize].clone()?]))
            }));
        }
        let liveness = Liveness::solve(skeleton, Accesses::gather(skeleton, &points)?);
        Some((Pressure::compute(skeleton, &liveness).peaks(), liveness.accesses.is_assigned))
    }

    fn parse_instructions(&mut self, unparsed: &[&str]) -> Option<()> {
        let mut holders: Vec<RegUnit> = Vec::new();
        let outcome = Function::parse_each(unparsed, |function, inst| {
            for reg in (holders.len()..function.registers().len()).map(RegId::new) {
                let new = RegUnit::new(FIRST_VIRTUAL + self.holders.len());
                holders.push(*self.holders.entry(Arc::clone(&function[reg].name)).or_insert(new));
            }
            self.mention_ranges.push(runs(inst).then(|| {
                add_mentions(&mut self.mentions, function, inst, |reg| holders[reg.index()])
            }));
        });
        outcome.inspect_err(|_| *self = Self::default()).ok()
    }

    fn parse_skeleton(&mut self, lines: &[&Arc<str>]) -> Option<()> {
        if !self.skeleton.0.iter().eq(lines.iter().copied()) {
            let plain: Vec<&str> =
                lines.iter().map(|line| line::strip_bundle_start(line)).collect();
            let function = Function::parse_fragment(&plain).ok()?;
            self.skeleton = (lines.iter().copied().cloned().collect(), function);
        }
        Some(())
    }
}

/// The labels, the edges, and what the function is entered with. Other live-ins are worked out anew.
fn extract_skeleton<'a>(blocks: &[&[(LineRole, &'a Arc<str>)]]) -> Vec<&'a Arc<str>> {
    let mut skeleton = Vec::new();
    for (block, lines) in blocks.iter().enumerate() {
        let heading = lines.iter().filter(|(role, _)| {
            matches!(
                (role, block),
                (LineRole::Label | LineRole::Successors, _) | (LineRole::LiveIns, 0)
            )
        });
        skeleton.extend(heading.map(|&(_, line)| line));
        // Where no edges are stated, the branches and the last instruction tell them.
        if lines.iter().all(|(role, _)| *role != LineRole::Successors) {
            let insts = lines.iter().filter(|(role, _)| matches!(role, LineRole::Instruction(_)));
            let branches =
                insts.clone().filter(|(_, line)| Line::mir(line).mnemonic().contains("BRANCH"));
            skeleton.extend(branches.chain(insts.rev().take(1)).map(|&(_, line)| line));
        }
    }
    skeleton
}
