//! The worklist: from the sources to their users, and from branches to joins and exits.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::known_bugs::Warning;
use super::marks::{Cause, Mark};
use super::order::Nest;
use super::seeds::{self, Probe, Seed};
use crate::analysis::CycleId;
use crate::analysis::graph::depth_first;
use crate::code::ir::{BlockId, Function, InstId, Opcode, Value};
use crate::steppers::editor::Editor;
use crate::steppers::{Answers, Job};
use crate::trace::{Fault, GraphRole, List, Map, Set, counted};

pub struct Analysis<'a> {
    pub job: &'a Job<'a>,
    pub editor: Editor,
    pub nest: Nest,
    pub worklist: List<Value>,
    pub divergent_values: Set<Value>,
    pub divergent_branches: Set<BlockId>,
    /// What can never be marked, each with the reason and its step.
    pub overrides: Map<Value, (String, usize)>,
    exit_cycles: Set<CycleId>,
    assumed: Set<CycleId>,
    /// The sources that only carry a branch's condition.
    late_sources: Vec<(InstId, String)>,
    /// The first cause of each divergent value and terminator.
    pub marks: IndexMap<Value, Mark, FxBuildHasher>,
    /// The calls that stay uniform while their value or their lane index is.
    pub shuffles: FxHashSet<InstId>,
    /// The values that are uniform only through a bug of LLVM.
    pub wrongly_uniform: IndexMap<Value, Warning, FxBuildHasher>,
}

impl<'a> Analysis<'a> {
    pub fn new(job: &'a Job<'a>, mut editor: Editor) -> Self {
        let trace = &mut editor.trace;
        let (worklist, divergent_values) =
            (List::new(trace, "Worklist"), Set::new(trace, "DivergentValues"));
        trace.set_role("DivergentValues", GraphRole::Divergent);
        Self {
            worklist,
            divergent_values,
            divergent_branches: Set::new(trace, "DivergentTermBlocks"),
            overrides: Map::new(trace, "UniformOverrides"),
            exit_cycles: Set::new(trace, "DivergentExitCycles"),
            assumed: Set::new(trace, "AssumedDivergent"),
            late_sources: Vec::new(),
            marks: IndexMap::default(),
            shuffles: FxHashSet::default(),
            wrongly_uniform: IndexMap::default(),
            nest: Nest::compute(&editor.func, job.settings.release),
            job,
            editor,
        }
    }

    pub fn run(&mut self, answers: &Answers) -> Result<(), Fault> {
        let has_one_lane = !self.seed(answers);
        while !self.worklist.is_empty() || self.mark_late_sources() {
            self.editor.trace.may_go_on()?;
            let Some(value) = self.worklist.pop(&mut self.editor.trace) else { continue };
            match value.inst().filter(|&inst| self.editor.func.is_terminator(inst)) {
                Some(branch) => self.follow_branch(branch)?,
                None => self.follow_users(value),
            }
        }
        self.warn_of_known_bugs();
        self.conclude_uniform_values(has_one_lane);
        Ok(())
    }

    /// False if nothing can be divergent.
    fn seed(&mut self, answers: &Answers) -> bool {
        let func = &self.editor.func;
        let tables = Probe::new(self.job, func).read(answers);
        let is_unread = |&inst: &InstId| {
            func.is_opaque(inst)
                && func.has_result(inst)
                && matches!(func.opcode(inst), Opcode::Load | Opcode::Call | Opcode::Unknown)
        };
        let unread = func.all_insts().find(is_unread);
        let gap: Option<String> = unread
            .map(|inst: InstId| format!("the stepper cannot read {}", func.name(inst)))
            .or_else(|| {
                let inst: InstId = seeds::find_unmodelled_mask(self.job, func)?;
                Some(format!("the stepper does not model the known bits of {}", func.name(inst)))
            });
        if let Some(gap) = gap {
            self.editor.leave_gap(gap);
        }
        let none: &[Value] = &[];
        match &tables {
            Some(tables) if tables.has_one_lane() => {
                self.editor.step(none, "the workgroup has one work-item, so nothing is divergent");
                return false;
            }
            Some(tables) => {
                let asked = counted(tables.shapes(), "distinct call");
                self.editor.step(
                    none,
                    format!(
                        "find the sources of divergence; LLVM's tables were probed for {asked}"
                    ),
                );
            }
            None => {
                self.editor.leave_gap("LLVM did not answer the probe of its intrinsics");
                self.editor
                    .step(none, "find the sources of divergence, taking no intrinsic for one");
            }
        }
        self.editor.trace.enter();
        for argument in self.editor.func.arguments() {
            if let Some(why) = seeds::of_argument(&self.editor.func, argument) {
                self.mark(argument, Cause::Source(why));
            }
        }
        for inst in self.editor.func.all_insts().collect::<Vec<_>>() {
            match seeds::of_inst(&self.editor.func, inst, tables.as_ref()) {
                Some(Seed::Source(why)) if seeds::is_plumbing(&self.editor.func, inst) => {
                    self.late_sources.push((inst, why));
                }
                Some(Seed::Source(why)) => self.mark(inst.into(), Cause::Source(why)),
                Some(Seed::AlwaysUniform(why)) => {
                    let name = self.editor.name(inst);
                    self.editor.step(
                        &[inst],
                        format!("{name} is uniform whatever its operands: it {why}"),
                    );
                    self.keep_uniform(inst.into(), why);
                }
                Some(Seed::Shuffle) => drop(self.shuffles.insert(inst)),
                None => {}
            }
        }
        self.editor.trace.leave();
        true
    }

    /// LLVM marks `amdgcn.if` and its kin with the other sources. The result is the same if they wait
    /// for their condition, and the cause is then the user's own. False once none is left.
    fn mark_late_sources(&mut self) -> bool {
        let mut waiting = std::mem::take(&mut self.late_sources);
        waiting.retain(|&(inst, _)| self.is_open(inst.into()));
        let func = &self.editor.func;
        let condition = |inst: InstId| {
            let carries = |&it: &InstId| {
                !self.marks.contains_key(&Value::Inst(it))
                    && (func.is_phi(it) || seeds::is_plumbing(func, it))
            };
            let inputs = |value: Value| {
                value.inst().filter(carries).map_or_default(|it| func.operands(it).to_vec())
            };
            depth_first(inst.into(), inputs)
                .preorder
                .into_iter()
                .find(|it| self.marks.contains_key(it))
        };
        let known = waiting
            .iter()
            .filter_map(|&(inst, _)| Some((inst, Cause::Condition(condition(inst)?))));
        let mut causes: Vec<_> = known.collect();
        causes.extend(
            waiting
                .first()
                .filter(|_| causes.is_empty())
                .map(|(inst, why)| (*inst, Cause::Source(why.clone()))),
        );
        for (inst, cause) in causes {
            self.mark(inst.into(), cause);
        }
        self.late_sources = waiting;
        !self.late_sources.is_empty()
    }

    /// Whether `operand` is divergent, or comes from a cycle that lanes leave for `user` in different
    /// iterations.
    pub fn is_divergent_use(&self, user: InstId, operand: Value) -> bool {
        let func: &Function = &self.editor.func;
        let is_temporally_divergent = |def: InstId| {
            (self.nest.around(func.block_of(def)))
                .take_while(|&cycle: &CycleId| !self.nest.holds(cycle, func.block_of(user)))
                .any(|cycle: CycleId| self.exit_cycles.contains(&cycle))
        };
        self.marks.contains_key(&operand) || operand.inst().is_some_and(is_temporally_divergent)
    }

    fn follow_users(&mut self, value: Value) {
        let mut users: Vec<InstId> =
            self.editor.func.users(value).filter(|&user| self.is_open(user.into())).collect();
        users.dedup();
        let text = match users.len() {
            0 => format!("pop {}: it has no user left to mark", self.editor.name(value)),
            count => format!("pop {}: {} to mark", self.editor.name(value), counted(count, "user")),
        };
        self.editor.step(&[value], text);
        self.editor.trace.enter();
        for user in users {
            self.mark(user.into(), Cause::Data(value));
        }
        self.editor.trace.leave();
    }

    fn follow_branch(&mut self, branch: InstId) -> Result<(), Fault> {
        let block = self.editor.func.block_of(branch);
        let (name, ways) = (self.editor.name(block), self.editor.func.successors(block).count());
        if ways < 2 || !self.nest.dominators.is_reachable(block) {
            self.editor.step(&[branch], format!("pop the end of {name}: no lanes part here"));
            return Ok(());
        }
        self.editor
            .step(&[branch], format!("pop the branch of {name}: search for where its paths join"));
        self.editor.trace.enter();
        let search = self.search_from(block)?;
        let mut tangles = Vec::new();
        for (&join, &labels) in search.joins.iter() {
            if let Some(cycle) = self.tangle_at(block, join) {
                tangles.push(cycle);
                continue;
            }
            for phi in self.editor.func.phis(join).collect::<Vec<_>>() {
                if self.has_two_values(phi) {
                    self.mark(phi.into(), Cause::Sync { branch, labels });
                } else if self.is_open(phi.into()) {
                    let text = format!(
                        "{} is left alone: but for undef, it has one value on every path",
                        self.editor.name(phi)
                    );
                    self.editor.step(&[phi], text);
                }
            }
        }
        tangles.sort_by_key(|&cycle| std::cmp::Reverse(self.nest.cycles[cycle].depth));
        for cycle in tangles {
            self.assume_divergent(cycle, branch);
        }
        for &exit in search.exits.iter() {
            self.follow_exit(exit, branch);
        }
        self.editor.trace.leave();
        Ok(())
    }

    fn has_two_values(&self, phi: InstId) -> bool {
        let mut values = self
            .editor
            .func
            .operands(phi)
            .iter()
            .filter(|it| ![phi.into(), Value::UNDEF, Value::POISON].contains(it));
        values.next().is_some_and(|first| values.any(|other| other != first))
    }

    /// The irreducible cycle that lanes from `branch` enter at different blocks, if `join` shows one.
    fn tangle_at(&self, branch: BlockId, join: BlockId) -> Option<CycleId> {
        let nest = &self.nest;
        let is_above = |block| nest.dominators.strictly_dominates(block, join);
        let common = nest.around(join).find(|&cycle| nest.holds(cycle, branch));
        let within = common.filter(|&cycle| !nest.is_reducible(cycle) && !is_above(branch));
        let widest =
            nest.outwards(within).take_while(|&cycle| !is_above(nest.header(cycle))).last();
        let entered = nest.around(join).take_while(|&cycle| Some(cycle) != common).last();
        widest.or(entered.filter(|&cycle| !nest.is_reducible(cycle)))
    }

    fn is_assumed(&self, cycle: CycleId) -> bool {
        self.nest.outwards(Some(cycle)).any(|around| self.assumed.contains(&around))
    }

    fn assume_divergent(&mut self, cycle: CycleId, branch: InstId) {
        if self.is_assumed(cycle) {
            return;
        }
        let header = self.nest.header(cycle);
        let name = self.editor.name(header);
        self.assumed.insert(&mut self.editor.trace, cycle, name.as_str());
        self.editor.step(&[header], format!("lanes enter the irreducible cycle at {name} at different blocks, so all in it is marked"));
        let func = &self.editor.func;
        let insts = self.nest.cycles.blocks(cycle).flat_map(|block| func.insts(block));
        for inst in insts.filter(|&inst| !func.is_terminator(inst)).collect::<Vec<_>>() {
            self.mark(inst.into(), Cause::Irreducible { branch, header });
        }
    }

    fn follow_exit(&mut self, exit: BlockId, branch: InstId) {
        let (func, nest) = (&self.editor.func, &self.nest);
        let exit_depth = nest.cycles.innermost(exit).map_or(0, |cycle| nest.cycles[cycle].depth);
        let left = nest
            .around(func.block_of(branch))
            .take_while(|&it| nest.cycles[it].depth > exit_depth)
            .last();
        let Some(cycle) = left.or(nest.cycles.innermost(func.block_of(branch))) else { return };
        if self.exit_cycles.contains(&cycle) {
            return;
        }
        let (header, exits) = (nest.header(cycle), &nest.exits[cycle]);
        let is_seen_outside = |def: InstId, user: InstId| {
            let block = func.block_of(user);
            !nest.holds(cycle, block)
                && (func.is_phi(user) && exits.contains(&block)
                    || exits
                        .iter()
                        .any(|&exit| nest.dominators.dominates(func.block_of(def), exit)))
        };
        let defs = nest.cycles.blocks(cycle).flat_map(|block| func.insts(block));
        let uses = defs.flat_map(|def| func.users(def).map(move |user| (def, user)));
        let uses: Vec<_> = uses
            .filter(|&(def, user)| !self.is_assumed(cycle) && is_seen_outside(def, user))
            .collect();
        let (name, exit_name) = (self.editor.name(header), self.editor.name(exit));
        self.exit_cycles.insert(&mut self.editor.trace, cycle, name.as_str());
        self.editor.step(
            &[exit, header],
            format!("lanes leave the cycle at {name} for {exit_name} in different iterations"),
        );
        for (def, user) in uses {
            self.mark(user.into(), Cause::Temporal { branch, header, def });
        }
    }
}
