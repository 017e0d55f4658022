//! The writes that keep a uniform load of global memory from being scalar.
//!
//! LLVM's MemorySSA names them. `amdgpu-annotate-uniform` looks past fences, barriers and the order
//! of atomics, and runs before control flow has its intrinsics, so the probe has none of those.

use regex::regex;
use rustc_hash::FxHashMap;

use super::loads::GLOBAL;
use crate::analysis::graph::depth_first;
use crate::code::ir::{Access, Function, InstId, Opcode, Value};
use crate::code::line::is_instruction;
use crate::steppers::{Answers, Job, Need};

const MARKING_PASS: &str = "amdgpu-annotate-uniform";
/// LDS, GDS and private memory.
const OTHER_MEMORY: [u32; 3] = [2, 3, 5];
const OFFSETS_FOLLOWED: usize = 32;

/// `liveOnEntry` has no number.
type AccessId = Option<u32>;

#[derive(Default)]
pub struct Clobbers {
    /// Whether LLVM has had its say on this code.
    pub are_marked: bool,
    /// For each load, the nearest write or meeting of paths that LLVM cannot look past.
    nearest: FxHashMap<InstId, AccessId>,
    writes: FxHashMap<AccessId, InstId>,
    earlier: FxHashMap<AccessId, Vec<AccessId>>,
}

pub fn is_marked_unclobbered(job: &Job, func: &Function, load: InstId) -> bool {
    func.attachment(load, "!amdgpu.noclobber").is_some() || is_invariant(job, func, load)
}

/// Whether instruction selection treats `load` as a load from constant memory.
pub fn is_invariant(job: &Job, func: &Function, load: InstId) -> bool {
    job.settings.release >= 22
        && func.attachment(load, "!invariant.load").is_some()
        && func.access(load).is_some_and(|access: &Access| access.ordering.is_none())
}

pub fn need(job: &Job, func: &Function) -> Option<Need> {
    let may_be_uniform = |pointer: Value| {
        let is_marked = |inst| func.attachment(inst, "!amdgpu.uniform").is_some();
        pointer.inst().is_none_or(is_marked) || !job.earlier_passes.contains(&MARKING_PASS)
    };
    let is_in_question = |load: InstId| {
        func.opcode(load) == Opcode::Load
            && func
                .address(load)
                .is_some_and(|(pointer, space)| space == GLOBAL && may_be_uniform(pointer))
            && !is_marked_unclobbered(job, func, load)
    };
    if !func.is_entry() || !func.all_insts().any(is_in_question) {
        return None;
    }
    let alone = job.input.module.extract(&[job.function]);
    let harmless = regex!(
        r"(?m)^( .*call .*@llvm\.amdgcn\.(?:if|else|loop|end\.cf|s\.barrier|wave\.barrier|sched|iglp)[\w.]*\([^)]*\))( #\d+)?"
    );
    let alone = harmless.replace_all(&alone, "$1 memory(none)");
    let alone = regex!(r"(?m)^ +fence .*").replace_all(&alone, "");
    let atomics = regex!(r"(?m)^ .* = (atomicrmw|cmpxchg) .*");
    let alone = atomics.replace_all(&alone, |line: &regex::Captures| {
        regex!(r" (acquire|release|acq_rel|seq_cst)\b")
            .replace_all(&line[0], " monotonic")
            .into_owned()
    });
    Some(Need::ProbePrintout { pass: "print<memoryssa-walker>", module: alone.into_owned() })
}

impl Clobbers {
    pub fn read(job: &Job, func: &Function, answers: &Answers) -> Self {
        let mut found =
            Self { are_marked: job.earlier_passes.contains(&MARKING_PASS), ..Self::default() };
        let printout = need(job, func).and_then(|need| answers.get(&need)).unwrap_or("");
        let heading = format!("for function: {}", job.function);
        let own = printout
            .lines()
            .skip_while(|line| !line.ends_with(&heading))
            .take_while(|&line| line != "}");
        let mut insts =
            func.all_insts().filter(|&inst| func.opcode(inst) != Opcode::Fence).peekable();
        let access =
            regex!(r"^; (?:(\d+) = )?Memory(Def|Use|Phi)\(([^)]*)\)(?:.*? - clobbered by (\w+))?");
        for line in own {
            if is_instruction(line) {
                insts.next();
            }
            let Some((parts, &inst)) = access.captures(line).zip(insts.peek()) else { continue };
            let id = |part: usize| parts.get(part).and_then(|it| it.as_str().parse().ok());
            match &parts[2] {
                "Use" => drop(found.nearest.insert(inst, id(4))),
                "Def" => {
                    found.writes.insert(id(1), inst);
                    found.earlier.insert(id(1), vec![id(3)]);
                }
                _ => {
                    let inputs = parts[3].split('}').filter_map(|it| it.rsplit(',').next());
                    found.earlier.insert(id(1), inputs.map(|it| it.parse().ok()).collect());
                }
            }
        }
        found
    }

    /// The write that LLVM names, or where it stops at a meeting of paths, those on them that could
    /// be meant. `None` if it was not asked.
    pub fn find(&self, func: &Function, load: InstId) -> Option<Vec<InstId>> {
        let nearest = *self.nearest.get(&load)?;
        if let Some(&write) = self.writes.get(&nearest) {
            return Some(vec![write]);
        }
        let reached = depth_first(nearest, |id| self.earlier.get(&id).cloned().unwrap_or_default());
        let writes = reached.preorder.iter().filter_map(|id| self.writes.get(id).copied());
        Some(writes.filter(|&write| !is_plainly_apart(func, load, write)).collect())
    }
}

fn is_plainly_apart(func: &Function, load: InstId, write: InstId) -> bool {
    let Some(((read, _), (written, space))) = func.address(load).zip(func.address(write)) else {
        return false;
    };
    let bases = [read, written].map(|pointer| func.base_of(pointer, OFFSETS_FOLLOWED));
    let is_exclusive =
        |&base: &Value| func.as_argument(base).is_some_and(|(_, it)| it.has("noalias"));
    let is_choice = |base: &Value| {
        base.inst().is_some_and(|it| matches!(func.opcode(it), Opcode::Phi | Opcode::Select))
    };
    OTHER_MEMORY.contains(&space)
        || bases[0] != bases[1] && bases.iter().any(is_exclusive) && !bases.iter().any(is_choice)
}
