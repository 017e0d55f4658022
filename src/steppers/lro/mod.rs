//! `amdgpu-late-codegenprepare`: the LiveRegOptimizer, which carries vectors of narrow integers
//! from block to block in whole dwords, and the widening of small constant loads.

mod address;
mod collect;
mod convert;
mod delete;
mod guide;
mod profit;
mod rewrite;
mod rules;
mod subtarget;
mod widen;

use regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use self::subtarget::Subtarget;
use super::editor::Editor;
use super::{Answers, Guide, Job, Judge, Need, Rule, Site, Stepped, Stepper, Unsteppable};
use crate::code::ir::{self, BlockId, Function, InstId, Opcode};
use crate::trace::{Fault, List, Map, Set, Trace, counted};

/// The width that values are packed to.
const DWORD_BITS: u32 = 32;

pub struct Lro;

impl Stepper for Lro {
    fn site(&self) -> Site {
        Site::Pass("amdgpu-late-codegenprepare")
    }

    fn short_name(&self) -> &'static str {
        "lro"
    }

    fn guide(&self) -> &'static Guide {
        &guide::GUIDE
    }

    fn rules(&self) -> &'static [&'static Rule] {
        &rules::ALL
    }

    fn needs(&self, job: &Job) -> Vec<Need> {
        let mut needs = widen::needs(job);
        // A narrow vector is spelled out, unless it is taken from a named struct.
        let may_pack =
            regex!(r"(?-u) x i([2-9]|[12]\d|3[01])>|extractvalue %").is_match(job.input.text);
        if may_pack || !needs.is_empty() {
            needs.push(subtarget::probe(job));
        }
        needs
    }

    fn run(&self, job: &Job, answers: &Answers) -> Result<Stepped, Unsteppable> {
        let mut code = Editor::open(job)?;
        if job.input.module.has_attribute(job.function, "optnone") {
            code.trace.step(&[], "the function is optnone, so the pass leaves it alone");
            return Ok(code.finish());
        }
        let mut run = Run::new(job, answers, code);
        // A fault is in the trace, and the function stays as it left it.
        let _ = run.walk().and_then(|()| {
            run.delete_dead()?;
            run.verify()
        });
        Ok(run.code.finish())
    }

    fn judge(&self) -> Judge {
        Judge::Code(|ours, llvms| {
            // LLVM unpacks in the order of addresses in its own memory.
            let may_unpack = |func: &Function, inst| {
                matches!(func.opcode(inst), Opcode::BitCast | Opcode::Trunc | Opcode::ShuffleVector)
            };
            ir::difference((ours.text, ours.module), (llvms.text, llvms.module), may_unpack)
        })
    }

    fn achievements(&self, trace: &Trace) -> Vec<String> {
        let last = trace.steps.len() - 1;
        let maps = trace.collections.iter().filter(|collection| collection.name == "ValMap");
        let entries =
            maps.flat_map(|map| map.items_at(last)).filter(|(entry, _)| entry.life.is_final());
        let originals = entries.filter_map(|(entry, _)| entry.text.split(" → ").next());
        let widened =
            trace.steps.iter().filter(|step| step.decision.as_deref().is_some_and(widen::is_done));
        let loads = widened.filter_map(|step| step.subjects.first());
        originals
            .map(|value| format!("{value} is coerced"))
            .chain(loads.map(|load| format!("{} is loaded as a dword", load.name)))
            .collect()
    }
}

/// The lanes and element width of a vector that some GPU may want packed.
fn narrow_vector(func: &Function, inst: InstId) -> Option<(u32, u32)> {
    let (lanes, bits) = func.type_of(inst)?.as_int_vector()?;
    ((2..DWORD_BITS).contains(&bits) && u16::try_from(lanes).is_ok()).then_some((lanes, bits))
}

/// The pass's state for one function.
struct Run<'a> {
    job: &'a Job<'a>,
    code: Editor,
    subtarget: Subtarget,
    loads: widen::Loads<'a>,
    worklist: List<InstId>,
    visited: Set<InstId>,
    phi_nodes: Set<InstId>,
    defs: Set<InstId>,
    uses: Set<InstId>,
    val_map: Map<InstId, InstId>,
    bb_use_val_map: Map<(BlockId, InstId), InstId>,
    dead_insts: List<InstId>,
    /// The root under which each value entered `Visited`.
    marked_by: FxHashMap<InstId, InstId>,
    /// Why a root was abandoned.
    abandoned: FxHashMap<InstId, String>,
    /// Why a PHI's twin was given up.
    given_up: FxHashMap<InstId, String>,
    /// Values that the user took out. Later roots must not bring them back.
    flipped_out: FxHashSet<InstId>,
    /// Invalid instructions that LLVM makes too, each with its step and its description.
    invalid: Vec<(InstId, usize, String)>,
}

impl<'a> Run<'a> {
    fn new(job: &'a Job, answers: &Answers, mut code: Editor) -> Self {
        let trace = &mut code.trace;
        Self {
            job,
            subtarget: Subtarget::read(job, answers),
            loads: widen::Loads::new(job, answers, &code.func),
            worklist: List::new(trace, "Worklist"),
            visited: Set::new(trace, "Visited"),
            phi_nodes: Set::new(trace, "PhiNodes"),
            defs: Set::new(trace, "Defs"),
            uses: Set::new(trace, "Uses"),
            val_map: Map::new(trace, "ValMap"),
            bb_use_val_map: Map::new(trace, "BBUseValMap"),
            dead_insts: List::new(trace, "DeadInsts"),
            marked_by: FxHashMap::default(),
            abandoned: FxHashMap::default(),
            given_up: FxHashMap::default(),
            flipped_out: FxHashSet::default(),
            invalid: Vec::new(),
            code,
        }
    }

    /// Offers each instruction as a root, from the last to the first.
    fn walk(&mut self) -> Result<(), Fault> {
        let mut skipped = Vec::new();
        for block in self.code.func.blocks().collect::<Vec<_>>().into_iter().rev() {
            let mut next = self.code.func.terminator(block);
            while let Some(root) = next {
                self.code.trace.may_go_on()?;
                // Chosen now, so that what is inserted just above the root is never one.
                next = self.code.func.previous(root);
                self.note_if_unread(root);
                let is_load = self.loads.is_candidate(root);
                let is_vector = narrow_vector(&self.code.func, root).is_some();
                if !is_load && !is_vector {
                    skipped.push(root);
                    continue;
                }
                self.skip(&std::mem::take(&mut skipped));
                self.code.set_root(root);
                if is_load {
                    self.widen(root)?;
                }
                if is_vector {
                    self.optimize_live_type(root)?;
                }
            }
        }
        self.skip(&skipped);
        Ok(())
    }

    fn skip(&mut self, roots: &[InstId]) {
        let func = &self.code.func;
        if let Some(&unknown) =
            roots.iter().find(|&&root| func.has_result(root) && func.type_of(root).is_none())
        {
            self.code.leave_gap(format!("the type of {} is not known", self.code.name(unknown)));
        }
        let which = match roots {
            [] => return,
            [only] => self.code.name(*only),
            [.., last] => {
                format!("{}, up to {}", counted(roots.len(), "root"), self.code.name(*last))
            }
        };
        self.code.step(roots, format!("skip {which}: no vector of narrow integers"));
    }

    /// The pass asks a load for its pointer and alignment, and a call for its callee.
    fn note_if_unread(&mut self, inst: InstId) {
        let func = &self.code.func;
        if func.is_opaque(inst) && matches!(func.opcode(inst), Opcode::Load | Opcode::Call) {
            let (opcode, block) = (func.opcode(inst), func.name(func.block_of(inst)));
            self.code.leave_gap(format!("a {opcode} in {block} is not understood"));
        }
    }

    fn optimize_live_type(&mut self, root: InstId) -> Result<(), Fault> {
        self.start_root(root);
        self.code.trace.enter();
        if self.collect(root)? {
            self.pack_defs()?;
            self.rebuild_phis()?;
            self.rewrite_uses()?;
        }
        self.code.trace.leave();
        self.end_root();
        Ok(())
    }

    fn type_name(&self, inst: InstId) -> String {
        self.code.func.type_of(inst).map_or_default(ToString::to_string)
    }

    /// A fact of the GPU, or what most GPUs have, with a gap.
    fn gpu_fact(&mut self, fact: Option<bool>, what: &str) -> bool {
        if fact.is_none() {
            self.code.leave_gap(format!("LLVM did not tell whether this GPU {what}"));
        }
        fact.unwrap_or(true)
    }

    /// Says on the last step that it made invalid IR. LLVM carries on, and so does the run.
    fn note_invalid(&mut self, inst: InstId, story: String) {
        self.code.trace.warn(&story);
        self.invalid.push((inst, self.code.trace.last_step(), story));
    }

    fn verify(&mut self) -> Result<(), Fault> {
        self.invalid
            .retain(|&(inst, ..): &(InstId, usize, String)| !self.code.func.is_erased(inst));
        // An incomplete PHI is a bug only if it outlives the clean-up.
        for (_, step, description) in &self.invalid {
            self.code.trace.warn_at(*step, description);
        }
        match self.invalid.first() {
            Some((inst, _, description)) => Err(self.code.fault(&[*inst], description)),
            None => Ok(()),
        }
    }
}
