//! Offering one alloca a vector, and then LDS.
//!
//! LLVM stops at an alloca's first failed test. Every one is run here, or the user would raise a
//! limit that was never the only obstacle.

use super::levers::Remedies;
use super::limits::NO_VECTORS;
use super::places::{LDS, SCRATCH, VECTOR};
use super::promote::{Candidate, Promoter};
use super::rules::REFUSED_KEEPS_LDS;
use super::uses::BadUse;
use crate::code::ir::InstId;
use crate::trace::{Finding, Kind, Question, Subject};

const fn question(name: &'static str, kind: Kind) -> Question {
    Question::new(name, kind, "yes", "no")
}

static VECTOR_TYPE: Question = question("vector-type", Kind::Legality);
static VECTOR_SIZE: Question = question("vector-size", Kind::Heuristic);
static VECTOR_USES: Question = question("vector-uses", Kind::Legality);
static BUDGET: Question =
    question("budget", Kind::Heuristic).in_function("AMDGPUPromoteAllocaImpl::run");
static LDS_ALLOWED: Question = question("lds-allowed", Kind::Legality);
static LDS_ROOM: Question = question("lds-room", Kind::Heuristic)
    .in_function("AMDGPUPromoteAllocaImpl::tryPromoteAllocaToLDS");
static LDS_USES: Question = question("lds-uses", Kind::Legality);

/// The refusing uses that one test names.
const USES_NAMED: usize = 4;

/// A test that an alloca did not pass.
pub struct Failure {
    pub place: &'static str,
    pub code: &'static str,
    pub reason: String,
    pub step: usize,
    pub because: Vec<Subject>,
}

impl Promoter<'_> {
    fn test(
        &mut self,
        question: &'static Question,
        subjects: &[InstId],
        asked: &str,
        finding: Finding,
    ) -> bool {
        let reason = if finding.holds {
            format!("`{}` was flipped", question.name)
        } else {
            finding.reason.clone()
        };
        let passes = self.editor.decide(question, subjects, asked, finding);
        let place = if question.name.starts_with("lds") { LDS } else { VECTOR };
        let because = subjects[1..].iter().map(|&it| {
            if self.editor.func.has_result(it) {
                self.editor.subject(it)
            } else {
                self.editor.quoted(it)
            }
        });
        let failure = Failure {
            place,
            code: question.name,
            reason,
            step: self.editor.trace.last_step(),
            because: because.collect(),
        };
        self.failures.extend((!passes).then_some(failure));
        passes
    }

    fn test_uses(
        &mut self,
        question: &'static Question,
        alloca: InstId,
        asked: &str,
        bad: &[BadUse],
    ) -> bool {
        let named = &bad[..bad.len().min(USES_NAMED)];
        let mut reasons: Vec<_> = named
            .iter()
            .map(|it| format!("`{}` {}", self.editor.func.brief(it.inst), it.reason))
            .collect();
        reasons.extend(
            (bad.len() > named.len())
                .then(|| format!("{} more uses refuse", bad.len() - named.len())),
        );
        let finding = bad.first().map_or(Finding::new(true, "each can be rewritten"), |it| {
            Finding::refuse(it.code, reasons.join(", and "))
        });
        let subjects: Vec<InstId> =
            [alloca].into_iter().chain(named.iter().map(|it| it.inst)).collect();
        self.test(question, &subjects, asked, finding)
    }

    /// " after %a (score 6) and %b (score 3)".
    pub fn takers(&self, takers: &[(InstId, u64)]) -> String {
        let one = |&(inst, score): &(InstId, u64)| {
            let name = self.editor.name(inst);
            let is_refused = self.places.get(&name).is_some_and(|place| place == SCRATCH);
            format!(
                "{name} (score {score}{})",
                if is_refused { ", refused, but it keeps the room" } else { "" }
            )
        };
        let mut named: Vec<String> = takers.iter().take(USES_NAMED).map(one).collect();
        named.extend(
            (takers.len() > USES_NAMED).then(|| format!("{} more", takers.len() - USES_NAMED)),
        );
        if named.is_empty() { String::new() } else { format!(" after {}", named.join(" and ")) }
    }

    pub fn offer_vector(&mut self, candidate: &Candidate, remedies: &mut Remedies) -> bool {
        let (inst, ty) = (candidate.inst, &candidate.ty);
        let shape = self.shape_of(ty);
        let is_off = self.job.option(NO_VECTORS) == Some(true);
        let finding = match &shape {
            _ if is_off => {
                Finding::refuse("NO_VECTOR", format!("the option -{NO_VECTORS} turns that off"))
            }
            Ok(shape) => Finding::new(true, format!("<{} x {}>", shape.lanes, shape.element)),
            Err(why) => Finding::refuse("NO_VECTOR", why),
        };
        let mut passes =
            self.test(&VECTOR_TYPE, &[inst], "is there a vector for its type?", finding);
        if let Ok(shape) = &shape {
            passes &=
                self.test(&VECTOR_SIZE, &[inst], "is its size allowed?", self.size_finding(shape));
        }
        let bad = self.bad_vector_uses(inst, ty, shape.as_ref().ok());
        self.check_stored_pointers(&bad);
        if let Some(index) = self.unmodelled_index.take() {
            let name: String = self.editor.name(index);
            self.editor.leave_gap(format!("the stepper does not model the known bits of {name}"));
        }
        if shape.is_ok() || !bad.is_empty() {
            passes &= self.test_uses(&VECTOR_USES, inst, "can its uses work on a vector?", &bad);
        }
        let Ok(shape) = shape else { return passes };
        let cost = self
            .layout
            .bits(ty)
            .filter(|_| self.job.settings.release < 23)
            .unwrap_or(candidate.bytes.saturating_mul(8));
        remedies.for_vector(self, &shape, cost, &bad);
        if bad.is_empty() {
            let demand = self.demand.entry(self.cap_needed(&shape)).or_default();
            *demand = demand.saturating_add(cost);
        }
        if is_off && !passes {
            // The option refuses the probe's allocas too, so the budget is not known.
            return false;
        }
        if cost > self.budget && self.limits.is_budget_higher {
            self.editor.leave_gap("the budget for vectors is higher than the probe can measure");
        }
        let sums = format!(
            "it takes {} bytes (score {}), and {} of the budget's {} are left{}",
            cost.div_ceil(8),
            candidate.score,
            self.budget / 8,
            self.limits.budget,
            self.takers(&self.vectors)
        );
        let finding = if cost <= self.budget {
            Finding::new(true, sums)
        } else {
            Finding::refuse("OVER_BUDGET", sums)
        };
        let rivals = self
            .vectors
            .iter()
            .take(if finding.holds { 0 } else { USES_NAMED })
            .map(|(rival, _)| *rival);
        let subjects: Vec<InstId> = [inst].into_iter().chain(rivals).collect();
        passes &= self.test(&BUDGET, &subjects, "does it fit the budget?", finding);
        self.editor.trace.show_figures(&[
            ("bytes", cost.div_ceil(8) as u32),
            ("budget", (self.budget / 8) as u32),
        ]);
        if passes {
            self.budget = self.budget.saturating_sub(cost);
            self.vectors.push((inst, candidate.score));
        }
        passes
    }

    /// Up to LLVM 21 an alloca is tested on the code as the earlier rewrites left it.
    fn check_stored_pointers(&mut self, bad: &[BadUse]) {
        let func = &self.editor.func;
        let is_rewritten = |it: &BadUse| {
            let base = func
                .address(it.inst)
                .map(|(pointer, _)| func.base_of(pointer, usize::from(u16::MAX)));
            self.vectors.iter().any(|&(vector, _)| base == Some(vector.into()))
        };
        if self.job.settings.release < 22 && bad.iter().any(is_rewritten) {
            self.editor.leave_gap(
                "an alloca's address is stored in another that LLVM has already rewritten",
            );
        }
    }

    pub fn offer_lds(&mut self, candidate: &Candidate, remedies: &mut Remedies) -> bool {
        let inst = candidate.inst;
        let is_allowed = self.test(&LDS_ALLOWED, &[inst], "may it use LDS?", self.lds_finding());
        let mut usage = None;
        if let Some((lanes, limit)) = self.lds_limit() {
            let (needed, finding, is_observed) = self.room_finding(candidate, lanes, limit);
            usage =
                self.test(&LDS_ROOM, &[inst], "is there room in LDS?", finding).then_some(needed);
            if is_observed {
                self.editor.trace.mark_observed();
            }
        }
        let bad = self.bad_lds_uses(inst);
        remedies.for_lds(self, &bad);
        let has_good_uses = !self.editor.func.is_kernel()
            || self.test_uses(&LDS_USES, inst, "can its uses work on LDS?", &bad);
        let Some(usage) = usage.filter(|_| is_allowed) else { return false };
        if has_good_uses || self.job.settings.is_on(&REFUSED_KEEPS_LDS) {
            self.lds_used = usage;
            self.in_lds.push((inst, candidate.score));
        }
        if !has_good_uses && self.job.settings.is_on(&REFUSED_KEEPS_LDS) {
            self.editor.step(
                &[inst],
                "it keeps the room in LDS that it was tested for, though it is refused",
            );
        }
        has_good_uses
    }
}
