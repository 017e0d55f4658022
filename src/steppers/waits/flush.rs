//! Waiting in front of a loop, so that the loop itself need not.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::brackets::{Half, Holder};
use super::events::VECTOR_LOADS;
use super::pass::{Pass, Spot};
use super::rules::{DEBUG_READS, LDS_FLUSH, LDS_PREFETCH_FLUSH};
use super::wants::{Reason, Want, Wants};
use crate::analysis::{Cycles, Dominators};
use crate::code::cfg::Cfg;
use crate::code::mir::{BlockId, Function, InstId, RegOperand};
use crate::gpu::{Counter, PhysReg, Trait};
use crate::trace::{Finding, Kind, Question};

static FLUSH: Question = Question::new("flush", Kind::Heuristic, "flush", "leave")
    .in_function("SIInsertWaitcnts::isPreheaderToFlush");

/// For each block that is the only way into a loop and leads nowhere else, the loop's blocks.
pub struct Loops(FxHashMap<BlockId, Vec<BlockId>>);

impl Loops {
    /// `order` is the reverse postorder, in which LLVM keeps a loop's blocks too.
    pub fn compute(func: &Function, order: &[BlockId]) -> Self {
        let loops = Cycles::natural_loops(func, &Dominators::compute(func));
        let ranks: SecondaryMap<BlockId, usize> = order.iter().copied().zip(0..).collect();
        let sources = func.predecessor_table();
        let with_preheader = |id| {
            let mut blocks: Vec<_> = loops.blocks(id).collect();
            blocks.sort_by_key(|&block| ranks[block]);
            let outside: Vec<_> =
                sources[blocks[0]].iter().filter(|it| !blocks.contains(it)).collect();
            let [&preheader] = outside[..] else { return None };
            (func[preheader].successors.len() == 1).then_some((preheader, blocks))
        };
        Self(loops.ids().filter_map(with_preheader).collect())
    }
}

/// What a loop does with memory, and with what is in flight at its start.
#[derive(Default)]
struct Survey {
    load: Option<InstId>,
    store: Option<InstId>,
    /// A vector load of the loop whose register the loop reads.
    used_load: Option<InstId>,
    /// An LDS read of the loop whose register is read further down.
    used_lds_read: Option<InstId>,
    /// An LDS store. Up to LLVM 22, only one with no barrier below it in its block.
    open_lds_store: Option<InstId>,
    /// The last LDS read of a single-block loop, if nothing below it uses its register.
    lds_prefetch: Option<InstId>,
    /// The loads from before the loop whose results it reads.
    early_loads: Vec<InstId>,
    early_lds_reads: Vec<InstId>,
    has_debug_reads: bool,
}

impl Pass<'_> {
    /// Decided on the first visit, and never again.
    pub fn flush(&mut self, spot: Spot, loops: &Loops, wants: &mut Wants) {
        let Some(blocks) = loops.0.get(&spot.block) else { return };
        if !self.flushes.contains_key(&spot.block) {
            let survey = self.survey(blocks, self.is_on(&DEBUG_READS));
            let mut flushed = Vec::new();
            let header = self.block_name(blocks[0]);
            let mut finding = self.worth_flushing_loads(&survey);
            if survey.has_debug_reads
                && finding.holds != self.worth_flushing_loads(&self.survey(blocks, false)).holds
            {
                finding.reason.push_str(
                    "; that takes a DBG_VALUE for a read, and without debug info the answer is the other (fixed by PR 160818)",
                );
            }
            if self.decide_flush(spot, &VECTOR_LOADS, &header, finding, &survey.early_loads, wants)
            {
                flushed.extend(VECTOR_LOADS);
            }
            let finding = self.worth_flushing_lds(&survey);
            if self.gpu.generation >= 12
                && self.is_on(&LDS_FLUSH)
                && self.decide_flush(
                    spot,
                    &[Counter::Lds],
                    &header,
                    finding,
                    &survey.early_lds_reads,
                    wants,
                )
            {
                flushed.push(Counter::Lds);
            }
            let label = format!(
                "{} → {}",
                self.block_name(spot.block),
                if flushed.is_empty() { "leave" } else { "flush" }
            );
            self.flushes.insert(&mut self.editor.trace, spot.block, flushed, label);
            self.editor.amend();
        }
        let flushed = self.flushes.get(&spot.block).cloned().unwrap_or_default();
        self.drain(
            spot,
            wants,
            &flushed,
            "preheader",
            "this block waits so that the loop after it need not",
        );
    }

    fn decide_flush(
        &mut self,
        spot: Spot,
        counters: &[Counter],
        header: &str,
        finding: Finding,
        early: &[InstId],
        wants: &mut Wants,
    ) -> bool {
        let busy: Vec<Counter> =
            counters.iter().copied().filter(|&it| self.brackets[it].len() > 0).collect();
        let Some(first) = busy.first() else { return false };
        let asked = format!("wait on {} before the loop {header}?", first.name(&self.gpu));
        let need = if finding.holds {
            format!("the preheader of {header} flushes the counter, since {}", finding.reason)
        } else {
            format!("the flush of {header}'s preheader was flipped")
        };
        let mut subjects = self.nearest(spot);
        subjects.extend(early.iter().take(4));
        let flushes = self.editor.decide(&FLUSH, &subjects, &asked, finding);
        let step = self.editor.trace.last_step();
        for counter in busy.into_iter().filter(|_| flushes) {
            let awaited = if early.is_empty() {
                self.brackets[counter].issuers(0).collect()
            } else {
                early.to_vec()
            };
            let reason = Reason { step, ..Reason::new("preheader", awaited, &*need) };
            wants.add(counter, Want { count: 0, reason: Some(Rc::new(reason)) });
        }
        flushes
    }

    fn worth_flushing_loads(&self, survey: &Survey) -> Finding {
        let reads = format!("the loop reads the result of {}", self.listed(&survey.early_loads));
        match (survey.used_load, survey.load, survey.store, self.gpu.generation) {
            (Some(load), ..) => Finding::new(
                false,
                format!("the loop has to wait for its own {} anyway", self.label(load)),
            ),
            _ if survey.early_loads.is_empty() => {
                Finding::new(false, "the loop reads nothing that is in flight")
            }
            (_, Some(load), _, ..12) => Finding::new(
                true,
                format!(
                    "{reads}, and a wait inside would also wait for each turn's {}",
                    self.label(load)
                ),
            ),
            (_, None, Some(store), ..10) => Finding::new(
                true,
                format!(
                    "{reads}, and stores count in vmcnt, so a wait inside would also wait for each turn's {}",
                    self.label(store)
                ),
            ),
            (_, Some(_), ..) => Finding::new(
                false,
                format!("{reads}, but on this GPU its own loads need a wait anyway"),
            ),
            _ => Finding::new(
                false,
                format!(
                    "{reads}, but adds nothing to that counter, so a wait inside costs only the first turn"
                ),
            ),
        }
    }

    fn worth_flushing_lds(&self, survey: &Survey) -> Finding {
        if let Some(prefetch) = survey.lds_prefetch
            && self.is_on(&LDS_PREFETCH_FLUSH)
            && survey.open_lds_store.is_none()
            && !survey.early_lds_reads.is_empty()
        {
            let reason: String = format!(
                "the loop reads the result of {}, and leaves its {} in flight for the next iteration",
                self.listed(&survey.early_lds_reads),
                self.label(prefetch)
            );
            return Finding::new(true, reason);
        }
        match survey.used_lds_read.or(survey.open_lds_store) {
            Some(own) => Finding::new(
                false,
                format!("the loop has its own {} in flight anyway", self.label(own)),
            ),
            None if survey.early_lds_reads.is_empty() => {
                Finding::new(false, "the loop reads nothing that is in flight")
            }
            None => Finding::new(
                true,
                format!("the loop reads the result of {}", self.listed(&survey.early_lds_reads)),
            ),
        }
    }

    /// As in LLVM, a bundle counts for what its head reads, and its members are not seen.
    fn survey(&self, blocks: &[BlockId], sees_debug: bool) -> Survey {
        let (func, mut survey) = (&self.editor.func, Survey::default());
        let mut read: FxHashSet<Half> = FxHashSet::default();
        let (mut loaded, mut from_lds) = (FxHashMap::default(), FxHashMap::default());
        for &block in blocks {
            let mut open_store = None;
            let is_seen = |&id: &InstId| func[id].is_walked() || sees_debug && func[id].is_debug();
            for id in func.insts(block).filter(is_seen) {
                let op = self.op(id);
                survey.has_debug_reads |= op.inst.is_debug();
                let vectors = |are_results: bool| {
                    let operands = op.inst.regs().filter(move |it| it.is_def() == are_results);
                    operands.filter_map(RegOperand::physical).filter(|reg| reg.is_vector())
                };
                // LDS reads finish in order, so only a use of the last one waits for them all.
                let uses_prefetch: bool = (vectors(false).chain(vectors(true)))
                    .flat_map(|reg: PhysReg| self.halves(reg))
                    .any(|half: Half| from_lds.get(&half) == survey.lds_prefetch.as_ref());
                if uses_prefetch {
                    survey.lds_prefetch = None;
                }
                for reg in vectors(false) {
                    for half in self.halves(reg) {
                        survey.used_load = survey.used_load.or(loaded.get(&half).copied());
                        survey.used_lds_read =
                            survey.used_lds_read.or(from_lds.get(&half).copied());
                        read.insert(half);
                        // Older releases look no further into an operand than its first pending part.
                        if self.note_early(half, &mut survey) && self.gpu.release < 22 {
                            break;
                        }
                    }
                }
                let (loads, stores) = (op.has(Trait::Loads), op.has(Trait::Stores));
                let results = vectors(true).flat_map(|reg| self.halves(reg));
                if op.is_vector_memory() {
                    survey.load = survey.load.or(loads.then_some(id));
                    survey.store = survey.store.or(stores.then_some(id));
                    for half in results.filter(|_| loads) {
                        survey.used_load = survey.used_load.or(read.contains(&half).then_some(id));
                        loaded.insert(half, id);
                    }
                } else if op.is_ds() && stores {
                    open_store = Some(id);
                } else if op.is_ds() && loads {
                    from_lds.extend(results.map(|half| (half, id)));
                    survey.lds_prefetch = (blocks.len() == 1).then_some(id);
                } else if op.inst.is("S_BARRIER") && self.gpu.release < 23 {
                    open_store = None;
                }
            }
            survey.open_lds_store = survey.open_lds_store.or(open_store);
        }
        survey
    }

    /// Whether a vector load of `half` is in flight.
    fn note_early(&self, half: Half, survey: &mut Survey) -> bool {
        let pending = |counter: Counter| self.brackets[counter].pending(Holder::Register(half));
        let load = VECTOR_LOADS.into_iter().find_map(pending);
        let early =
            if load.is_some() { &mut survey.early_loads } else { &mut survey.early_lds_reads };
        if let Some(found) = load.or(pending(Counter::Lds)).filter(|it| !early.contains(&it.issuer))
        {
            early.push(found.issuer);
        }
        load.is_some()
    }
}
