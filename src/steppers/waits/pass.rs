//! The state of one run, and how it shows in the trace.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::brackets::{Brackets, Half};
use super::events::{Event, Op};
use super::names::Names;
use super::rules::SEPARATE_HALVES;
use super::wants::Wants;
use crate::analysis::PostDominators;
use crate::code::mir::{BlockId, Bundling, Function, Inst, InstId, Reg, RegOperand};
use crate::gpu::{Bank, Counter, Feature, Gpu, PhysReg};
use crate::steppers::editor::Editor;
use crate::steppers::{Answers, Job, Need, Rule};
use crate::trace::{List, Map, Set};

/// Options and attributes that change the result in ways that are not followed.
const UNFOLLOWED: [&str; 5] = [
    "amdgpu-waitcnt-forcezero",
    "amdgpu-waitcnt-load-forcezero",
    "amdgpu-expert-scheduling-mode",
    "amdgpu-expand-waitcnt-profiling",
    "amdgpu-dynamic-vgpr-block-size",
];

/// In front of an instruction, or with none, at the end of the block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Spot {
    pub block: BlockId,
    pub before: Option<InstId>,
}

/// From LLVM 23 on, reserved tuples such as `$sgpr104_128` span the last SGPRs and vcc.
fn is_unknown_sgpr_tuple(operand: &RegOperand) -> bool {
    matches!(&operand.reg, Reg::Other(name) if name.starts_with("$sgpr"))
}

pub struct Pass<'a> {
    pub job: &'a Job<'a>,
    pub editor: Editor<Function>,
    pub gpu: Gpu,
    pub is_optimizing: bool,
    pub names: Names,
    pub post_dominators: PostDominators<BlockId>,
    /// LLVM's own output, where only that can tell what its alias analysis found.
    pub real_output: Option<Function>,
    pub brackets: Brackets,
    /// The pointers of scalar loads, each with its block. `None` is any memory with no IR pointer.
    pub scalar_addresses: Map<Option<String>, BlockId>,
    pub flushes: Map<BlockId, Vec<Counter>>,
    pub releasing: Set<InstId>,
    /// The members of `releasing` at which a later visit found scratch stores in flight.
    pub ends_with_scratch_stores: FxHashSet<InstId>,
    /// Each `BUFFER_WBL2` whose soft wait was dropped, with the step that dropped it.
    pub dropped_writeback_waits: FxHashMap<InstId, usize>,
    /// What each wait instruction is for.
    pub purposes: FxHashMap<InstId, Wants>,
    /// The waits that the user flipped away, which later visits leave out too.
    pub waived: FxHashSet<(Spot, Counter)>,
    /// The counts of soft waits that were dropped as needless.
    pub dropped: FxHashMap<Spot, Vec<(Counter, u32)>>,
    /// What the last visit found to be missing at each spot, with the step that shows it.
    pub warnings: FxHashMap<Spot, (usize, String)>,
    shown: FxHashMap<&'static str, List<Arc<str>>>,
    shown_kinds: Map<&'static str, ()>,
}

impl<'a> Pass<'a> {
    pub fn new(job: &'a Job<'a>, answers: &Answers, function: Function) -> Self {
        let gpu = Gpu::new(job.cpu, job.features, job.settings.release);
        let post_dominators = PostDominators::compute(&function);
        let mut editor = Editor::new(job, function);
        let trace = &mut editor.trace;
        let main = [Counter::Load, Counter::Store, Counter::Lds, Counter::Scalar];
        let queues = main.into_iter().filter(|it| it.most(&gpu) > 0).map(|it| it.name(&gpu));
        let mut pass = Self {
            shown: queues.map(|name| (name, List::new(trace, name))).collect(),
            shown_kinds: Map::new(trace, "PendingEvents"),
            scalar_addresses: Map::new(trace, "SLoadAddresses"),
            flushes: Map::new(trace, "PreheadersToFlush"),
            releasing: Set::new(trace, "ReleaseVGPRInsts"),
            is_optimizing: !job.input.module.has_attribute(job.function, "optnone")
                && job.llvm_args.iter().all(|argument| argument != "-O0"),
            real_output: answers.get(&Need::RealOutput).and_then(|it| Function::parse(it).ok()),
            names: Names::default(),
            brackets: Brackets::default(),
            ends_with_scratch_stores: FxHashSet::default(),
            dropped_writeback_waits: FxHashMap::default(),
            purposes: FxHashMap::default(),
            waived: FxHashSet::default(),
            dropped: FxHashMap::default(),
            warnings: FxHashMap::default(),
            job,
            editor,
            gpu,
            post_dominators,
        };
        if let Some(gap) = pass.gap() {
            pass.editor.leave_gap(gap);
        }
        pass
    }

    /// What there is in this function or its target that the stepper does not follow.
    fn gap(&self) -> Option<String> {
        let (job, gpu, func) = (self.job, &self.gpu, &self.editor.func);
        let is_asked = |name: &&&str| {
            let attribute = job.input.module.string_attribute(job.function, name);
            job.option(name) == Some(true)
                || attribute.is_some_and(|it| !["0", "false"].contains(&it))
        };
        let is_unknown = |&inst: &InstId| {
            let op = self.op(inst);
            let is_described =
                op.inst.opcode.form(gpu.release).is_some() || op.inst.bundling == Bundling::Closes;
            !is_described && !op.starts("V_")
                || gpu.release >= 22 && op.sets_scc_late()
                || op.inst.regs().any(is_unknown_sgpr_tuple)
                || op.inst.is_any(&["ASYNCMARK", "WAIT_ASYNCMARK"])
        };
        let features = [
            gpu.has(Feature::PreciseMemory).then_some("precise-memory"),
            (job.features.contains("+dynamic-vgpr") || func.has_dynamic_vgprs())
                .then_some("dynamic-vgpr"),
        ];
        let unfollowed = if !gpu.is_known || gpu.is_hybrid {
            Some(gpu.name.clone())
        } else if let Some(feature) =
            features.into_iter().flatten().next().or(gpu.unmodelled.as_deref())
        {
            Some(format!("the feature {feature}"))
        } else if let Some(name) = UNFOLLOWED.iter().find(is_asked) {
            Some((*name).to_owned())
        } else {
            func.all_insts().find(is_unknown).map(|inst| func[inst].opcode.to_string())
        };
        unfollowed.map(|it| format!("the stepper does not know the waits of {it}"))
    }

    pub fn op(&self, id: InstId) -> Op<'_> {
        Op { inst: &self.editor.func[id], gpu: &self.gpu }
    }

    pub fn is_on(&self, rule: &Rule) -> bool {
        self.job.settings.is_on(rule)
    }

    pub fn scalar_counter(&self) -> Counter {
        Event::SmemAccess.counter(&self.gpu)
    }

    /// The parts of `reg` that have scores of their own.
    pub fn halves(&self, reg: PhysReg) -> impl Iterator<Item = Half> + use<> {
        let are_apart = reg.bank == Bank::Vgpr
            && self.gpu.release >= 21
            && (!self.gpu.has(Feature::HalfLoadsWriteAll) || self.is_on(&SEPARATE_HALVES));
        let (halves, step) = (reg.halves(), if are_apart { 1 } else { 2 });
        (halves.start / step * step..halves.end).step_by(step.into()).map(move |it| (reg.bank, it))
    }

    pub fn block_name(&self, block: BlockId) -> String {
        format!("%bb.{}", self.editor.func[block].number)
    }

    /// "V_ADD_U32_e32", or "the end of %bb.3".
    pub fn spot_name(&self, spot: Spot) -> String {
        let func = &self.editor.func;
        let opcode = |id: InstId| match func.below(id).next().filter(|_| func[id].is("BUNDLE")) {
            Some(first) => format!("the bundle from {} on", func[first].opcode),
            None => func[id].opcode.to_string(),
        };
        spot.before.map_or_else(|| format!("the end of {}", self.block_name(spot.block)), opcode)
    }

    /// The instruction that a step about `spot` points at.
    pub fn nearest(&self, spot: Spot) -> Vec<InstId> {
        spot.before.or_else(|| self.editor.func.insts(spot.block).last()).into_iter().collect()
    }

    /// A new instruction joins the bundle that it lands in, and takes the location of the next.
    pub fn insert(&mut self, spot: Spot, mut inst: Inst) -> InstId {
        let func = &mut self.editor.func;
        let Some(before) = spot.before else { return func.append(spot.block, inst) };
        let mut rest = std::iter::once(before).chain(func.below(before)).map(|id| &func[id]);
        if let Some(next) = rest.find(|next| !next.is_debug()) {
            inst = inst.located_at(next);
        }
        drop(rest);
        if func[before].bundling == Bundling::Inside {
            inst.bundling = Bundling::Inside;
        }
        func.insert_before(before, inst)
    }

    /// Brings the collections that stand for the brackets up to date.
    pub fn show_brackets(&mut self) {
        let place = |issuers: &[InstId]| match issuers {
            [] => Arc::from("another function's stores"),
            [only] => self.label(*only),
            _ => issuers.iter().map(|&it| self.label(it)).join(" or ").into(),
        };
        let queue = |counter: Counter| {
            let mut places: Vec<_> = self.brackets[counter].places.iter().collect();
            places.dedup_by(|one, other| one.is_empty() && other.is_empty());
            (counter.name(&self.gpu), places.into_iter().map(|it| place(it)).collect())
        };
        let counters = Counter::ALL.into_iter().filter(|it| it.most(&self.gpu) > 0);
        let kinds = counters.clone().flat_map(|counter| &self.brackets[counter].kinds);
        let kinds: Vec<&'static str> = kinds.map(|(kind, _)| kind.into()).collect();
        let writes = self.brackets.lds_writes.iter().map(|&write| self.label(write)).collect();
        let all: Vec<(_, Vec<_>)> = counters.map(queue).chain([("LDSDMAStores", writes)]).collect();
        let trace = &mut self.editor.trace;
        let shown: Vec<_> = self.shown_kinds.iter().map(|(&kind, ())| kind).collect();
        for gone in shown.iter().filter(|kind| !kinds.contains(kind)) {
            self.shown_kinds.remove(trace, gone);
        }
        for new in kinds.into_iter().filter(|kind| !shown.contains(kind)) {
            self.shown_kinds.insert(trace, new, (), new);
        }
        for (name, labels) in all {
            if !labels.is_empty() || self.shown.contains_key(name) {
                self.shown
                    .entry(name)
                    .or_insert_with(|| List::new(trace, name))
                    .mirror(trace, labels);
            }
        }
    }
}
