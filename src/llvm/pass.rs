//! One instance of a pass in a pipeline.

use super::roles::{PassRole, iter_canonical_name};
use super::{Format, PassPoint, Side};
use crate::code::Line;

/// LLVM adds these on behalf of another pass, or more often than it counts.
const IMPLICITLY_ADDED_PASSES: [&str; 20] = [
    "always-inline",
    "loop-simplify",
    "lcssa",
    "lcssa-verification",
    "verify",
    "DummyCGSCCPass",
    "amdgpu-perf-hint",
    "stack-protector",
    "slotindexes",
    "liveintervals",
    "livevars",
    "unreachable-mbb-elimination",
    "init-undef",
    "si-opt-vgpr-liverange",
    "si-lower-control-flow",
    "rewrite-partial-reg-uses",
    "amdgpu-pre-ra-optimizations",
    "si-wqm",
    "si-optimize-exec-masking-pre-ra",
    "si-form-memory-clauses",
];

/// What LLVM shows of a pass's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassKind {
    /// It prints the function that the pass ran on.
    Function,
    /// It prints the whole module.
    Module,
    /// It prints a loop, a region, a part of the call graph or nothing, so the pass's result has to
    /// be read from the next one's input.
    NoDump,
    /// An analysis, or the assembly printer: it prints nothing, and leaves the instructions alone.
    Analysis,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    /// As `--pass` takes it: `P` for its first run, then `P,1`.
    pub id: String,
    pub name: String,
    /// LLVM's long name.
    pub title: String,
    /// Its position in the pipeline.
    pub index: usize,
    pub reads: Format,
    pub writes: Format,
    /// LLVM can do without it.
    pub is_optional: bool,
    pub kind: PassKind,
}

impl Pass {
    /// False where the pass has nothing to work on, which can save a run of LLVM to find that out.
    pub fn could_change(&self, lines: &[impl AsRef<str>]) -> bool {
        let has =
            |opcode: &str| lines.iter().any(|line| Line::ir(line.as_ref()).mnemonic() == opcode);
        match self.name.as_str() {
            "DummyCGSCCPass" => false,
            "canon-freeze" => has("freeze"),
            "amdgpu-promote-alloca" => has("alloca"),
            _ => self.kind != PassKind::Analysis,
        }
    }

    pub fn get_point(&self, side: Side) -> PassPoint {
        PassPoint { side, pass: self.id.clone() }
    }

    /// Whether one of `names` is this pass's in some release.
    pub fn has_any_name(&self, names: &[&str]) -> bool {
        names
            .iter()
            .any(|name: &&str| iter_canonical_name(name).eq(iter_canonical_name(&self.name)))
    }

    pub fn has_role(&self, role: PassRole) -> bool {
        self.has_any_name(role.get_pass_names())
    }

    /// Whether `-start-before` finds this instance of the pass.
    pub fn can_start_pipeline(&self) -> bool {
        !self.has_any_name(&IMPLICITLY_ADDED_PASSES)
    }

    /// Whether it is an analysis that changes only the `killed` and `dead` flags.
    pub fn only_sets_liveness_flags(&self) -> bool {
        self.has_any_name(&["livevars", "liveintervals", "slotindexes"])
    }

    /// Whether it is an allocator that leaves the rewriting of registers to a later pass.
    pub fn needs_rewriter(&self) -> bool {
        self.has_role(PassRole::Allocator) && self.name != "regallocfast"
    }

    /// Whether it is the instruction selector of GlobalISel.
    pub fn is_global_isel_selector(&self) -> bool {
        self.name == "instruction-select"
    }
}
