//! The state of one run, and how it records steps and decisions.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::legality::Refusal;
use crate::code::mir::{BlockId, Function, Inst, InstId, Operand, RegId, RegOperand};
use crate::gpu::{Class, Gpu, Opcode, Signature};
use crate::steppers::editor::{Editor, Part};
use crate::steppers::{Job, Rule};
use crate::trace::{Fault, Finding, Kind, Question, Subject};

pub static FOLD: Question = Question::new("fold", Kind::Heuristic, "fold", "keep")
    .in_function("SIFoldOperandsImpl::foldOperand");
pub static SIMPLIFY: Question = Question::new("simplify", Kind::Heuristic, "simplify", "keep")
    .in_function("SIFoldOperandsImpl::tryConstantFoldOp");
pub static TO_AGPR: Question = Question::new("agpr", Kind::Heuristic, "rewrite", "keep")
    .in_function("SIFoldOperandsImpl::tryFoldLoad");
static LEGAL: Question = Question::new("legal", Kind::Legality, "forced", "refused");

/// Something that the pass might do, as a question and the code that it concerns.
pub struct Proposal {
    pub subjects: Vec<Subject>,
    pub asked: String,
}

/// An opcode, its number of results, and the classes of its explicit operands.
type Written = (Opcode, usize, Vec<Option<Class>>);

pub struct Pass<'a> {
    pub job: &'a Job<'a>,
    pub editor: Editor<Function>,
    pub gpu: Gpu,
    signatures: RefCell<FxHashMap<Written, Option<Rc<Signature>>>>,
    /// Instructions whose constant folding has been decided, which is done only once.
    pub judged: FxHashSet<InstId>,
    pub last_phis: FxHashMap<BlockId, InstId>,
}

impl Deref for Pass<'_> {
    type Target = Editor<Function>;

    fn deref(&self) -> &Self::Target {
        &self.editor
    }
}

impl DerefMut for Pass<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.editor
    }
}

impl<'a> Pass<'a> {
    pub fn new(job: &'a Job<'a>, function: Function) -> Self {
        let mut editor = Editor::new(job, function);
        let gpu = Gpu::new(job.cpu, job.features, job.settings.release);
        if !gpu.is_known {
            editor.leave_gap(format!(
                "the rules do not know {}, so those of gfx12 stand in",
                gpu.name
            ));
        }
        if let Some(feature) = &gpu.unmodelled {
            editor.leave_gap(format!("the rules do not know {} with {feature} switched", gpu.name));
        }
        Self {
            job,
            editor,
            gpu,
            signatures: RefCell::default(),
            judged: FxHashSet::default(),
            last_phis: FxHashMap::default(),
        }
    }

    pub fn is_on(&self, rule: &Rule) -> bool {
        self.job.settings.is_on(rule)
    }

    /// Whether the LLVM being followed is `release` or later.
    pub fn since(&self, release: u32) -> bool {
        self.gpu.release >= release
    }

    /// Whether `reg` belongs to the bank that `test` asks about.
    pub fn is_in_bank(&self, reg: &RegOperand, test: fn(Class) -> bool) -> bool {
        self.func.class_of(reg).is_some_and(test)
    }

    pub fn new_register(&mut self, class: Class) -> RegId {
        self.func.new_register(class, None)
    }

    pub fn signature(&self, inst: &Inst) -> Result<Rc<Signature>, Refusal> {
        let class = |index| self.func.class_read_by(inst.reg(index)?);
        let classes = (0..inst.explicit_count()).map(class).collect();
        let mut known = self.signatures.borrow_mut();
        let signature = known
            .entry((inst.opcode.clone(), inst.result_count(), classes))
            .or_insert_with_key(|(opcode, results, classes)| {
                Signature::new(opcode, *results, classes, &self.gpu).map(Rc::new)
            });
        let unknown = || format!("the rules do not know {} with these operands", inst.opcode);
        signature.clone().ok_or_else(|| Refusal::new("UNKNOWN", unknown()))
    }

    pub fn spell(&self, operand: &Operand) -> String {
        self.func.spell(operand)
    }

    pub fn name(&self, inst: InstId) -> Arc<str> {
        self.func.name(inst)
    }

    /// A proposal about `insts`, the main one first.
    pub fn propose(&self, insts: &[InstId], asked: String) -> Proposal {
        Proposal { subjects: self.subjects(insts), asked }
    }

    /// Adds the definition of `reg` to what a proposal is about.
    pub fn involve(&self, proposal: &mut Proposal, reg: RegId) {
        let subject = reg.subject(&self.func).filter(|new| !proposal.subjects.contains(new));
        proposal.subjects.extend(subject);
    }

    pub fn step(&mut self, insts: &[InstId], text: impl Into<String>) {
        self.editor.step(insts, text);
    }

    pub fn decide(
        &mut self,
        question: &'static Question,
        proposal: &Proposal,
        finding: Finding,
    ) -> bool {
        self.editor.decide(question, &proposal.subjects, &proposal.asked, finding)
    }

    /// Something that the pass does, though the code would be correct without it.
    pub fn choose(
        &mut self,
        question: &'static Question,
        proposal: &Proposal,
        reason: impl Into<String>,
    ) -> bool {
        self.decide(question, proposal, Finding::new(true, reason))
    }

    /// Refuses, and returns whether the user wants it done all the same.
    pub fn is_forced(&mut self, mut proposal: Proposal, refusal: Refusal) -> bool {
        for &reg in &refusal.involved {
            self.involve(&mut proposal, reg);
        }
        if refusal.code == "UNKNOWN" {
            self.leave_gap(&refusal.reason);
        }
        self.decide(&LEGAL, &proposal, Finding::refuse(refusal.code, refusal.reason))
    }

    /// Whether to go ahead: a choice where `legality` gives a reason to, and else only by force.
    pub fn choose_or_force(
        &mut self,
        question: &'static Question,
        proposal: Proposal,
        legality: Result<String, Refusal>,
    ) -> bool {
        match legality {
            Ok(reason) => self.choose(question, &proposal, reason),
            Err(refusal) => self.is_forced(proposal, refusal),
        }
    }

    /// Refuses something that cannot be done even by force.
    pub fn refuse(&mut self, proposal: Proposal, refusal: Refusal) -> Result<(), Fault> {
        let (subjects, reason) = (proposal.subjects.clone(), refusal.reason.clone());
        if self.is_forced(proposal, refusal) {
            return Err(self.fault(&subjects, format!("this cannot be forced: {reason}")));
        }
        Ok(())
    }

    /// Runs `work` with its steps as parts of the last one.
    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.trace.enter();
        let result = work(self);
        self.trace.leave();
        result
    }
}
