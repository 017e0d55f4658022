//! What is added at the ends of a kernel, and what is said of each wait once all are placed.

use itertools::Itertools;

use super::events::Event;
use super::pass::{Pass, Spot};
use super::rules::FREE_VGPRS;
use super::wants::Reason;
use crate::code::mir::{Flags, Inst, InstId, Operand, RegOperand};
use crate::gpu::{Bank, Counter, Feature, PhysReg};
use crate::trace::{Conclusion, Finding, Kind, LineId, Question, Subject, Topic};

static FREE: Question = Question::new("free-vgprs", Kind::Heuristic, "free", "keep")
    .in_function("SIInsertWaitcnts::run");

/// The message that gives a wave's VGPRs back.
const DEALLOCATE: i64 = 3;

impl Pass<'_> {
    /// A wave that only waits for its stores can give up its VGPRs, but not its scratch.
    pub fn note_end(&mut self, id: InstId) {
        let stores = &self.brackets[Counter::Store];
        if self.gpu.generation >= 11
            && self.is_optimizing
            && stores.len() > 0
            && !stores.has(Event::ScratchWriteAccess)
        {
            self.add_releasing_end(id);
            self.editor.step(&[id], "stores are in flight at the end, none of them to scratch");
        } else if self.releasing.contains(&id) && self.gpu.release >= 23 {
            let others: Vec<InstId> =
                self.releasing.iter().copied().filter(|&end: &InstId| end != id).collect();
            self.releasing.clear(&mut self.editor.trace);
            for end in others {
                self.add_releasing_end(end);
            }
            self.editor.step(&[id], "on this visit a store to scratch may be in flight at the end");
        } else if self.releasing.contains(&id) {
            self.ends_with_scratch_stores.insert(id);
        }
    }

    fn add_releasing_end(&mut self, id: InstId) {
        let label: String = format!("end of {}", self.block_name(self.editor.func.block_of(id)));
        self.releasing.insert(&mut self.editor.trace, id, label);
    }

    pub fn finish(&mut self) {
        self.write_back_scalar_stores();
        self.free_vgprs();
        self.warn_of_dropped_writeback_waits();
        // The pass cannot see a wait in inline assembly, which may well be the one that is missing.
        let func = &self.editor.func;
        let has_own_waits = func
            .all_insts()
            .any(|id| func[id].is("INLINEASM") && func.line(&func[id]).contains("s_wait"));
        for (step, warning) in self.warnings.values().filter(|_| !has_own_waits) {
            self.editor.trace.warn_at(*step, warning);
        }
        for id in self.editor.func.all_insts().collect::<Vec<_>>() {
            if let Some(conclusion) = self.conclusion(id) {
                self.editor.trace.conclude(conclusion);
            }
        }
    }

    fn spot_of(&self, id: InstId) -> Spot {
        Spot { block: self.editor.func.block_of(id), before: Some(id) }
    }

    fn write_back_scalar_stores(&mut self) {
        let func = &self.editor.func;
        let is_store = |id| {
            ["S_STORE_", "S_BUFFER_STORE_", "S_SCRATCH_STORE_"]
                .iter()
                .any(|it| self.op(id).starts(it))
        };
        if !func.all_insts().any(is_store) {
            return;
        }
        let lacks_write_back = |&end: &InstId| {
            let last = func.above(end).find(|&id| is_store(id) || func[id].is("S_DCACHE_WB"));
            func[end].is_any(&["S_ENDPGM", "SI_RETURN_TO_EPILOG"]) && last.is_none_or(is_store)
        };
        for end in func.all_insts().filter(lacks_write_back).collect::<Vec<_>>() {
            let added = self.insert(self.spot_of(end), Inst::new("S_DCACHE_WB", []));
            self.editor.step(&[added], "scalar stores are written back before the wave ends");
        }
    }

    fn free_vgprs(&mut self) {
        let ends: Vec<InstId> = self.releasing.iter().copied().collect();
        if ends.is_empty() {
            return;
        }
        let func = &self.editor.func;
        let operands =
            func.all_insts().filter(|&id| !func[id].is_debug()).flat_map(|id| func[id].regs());
        let vgprs = operands.filter_map(RegOperand::physical).filter(|reg| reg.bank == Bank::Vgpr);
        let used = vgprs.map(|reg| reg.halves().end.div_ceil(2)).max().unwrap_or(0);
        let with_every_wave =
            (if self.gpu.has(Feature::MoreVgprs) { 96 } else { 64 }) * 32 / self.gpu.wave();
        let finding = if self.job.settings.value(&FREE_VGPRS) == "always" {
            Finding::new(true, "up to LLVM 19 it always does")
        } else if func.has_calls() {
            Finding::new(true, "it makes calls, so its VGPRs may limit occupancy")
        } else {
            Finding::new(
                used > with_every_wave,
                format!("it uses {used}, and more than {with_every_wave} limit occupancy"),
            )
        };
        if self.editor.decide(&FREE, &ends, "free the VGPRs before the stores are done?", finding) {
            if !self.ends_with_scratch_stores.is_empty() {
                self.editor.trace.warn(
                    "wrong code: a store to scratch may be in flight when the VGPRs are freed; \
                     LLVM up to 22 keeps the answer from an earlier visit of the block",
                );
            }
            for end in ends {
                let reads =
                    [PhysReg::EXEC, PhysReg::M0].map(|reg| Operand::physical(reg, Flags::IMPLICIT));
                let message: Vec<_> = [Operand::Imm(DEALLOCATE)].into_iter().chain(reads).collect();
                self.insert(self.spot_of(end), Inst::new("S_NOP", [Operand::Imm(0)]));
                self.insert(self.spot_of(end), Inst::new("S_SENDMSG", message));
            }
            self.editor.amend();
        }
    }

    fn conclusion(&self, id: InstId) -> Option<Conclusion> {
        let (wait, immediate) = self.as_wait(id)?;
        let (counts, subject) =
            (wait.spell(immediate, &self.gpu), self.editor.subjects(&[id]).pop()?);
        let purpose = |counter| {
            let want = self.purposes.get(&id)?.get(counter)?;
            Some((format!("{}({})", counter.name(&self.gpu), want.count), &**want.reason.as_ref()?))
        };
        let mut parts: Vec<(String, &Reason)> =
            wait.counters().into_iter().filter_map(purpose).collect();
        // What is particular to this wait comes first.
        parts.sort_by_key(|(_, reason)| {
            ["out-of-order", "operand", "fence"].iter().position(|it| *it == reason.code)
        });
        let Some(&(_, first)) = parts.first() else {
            let text = format!("{counts} was there before this pass, which leaves it as it is");
            let brief = "what earlier passes asked".to_owned();
            return Some(Conclusion {
                code: Some("fence"),
                brief,
                ..Conclusion::new(Topic::Wait, subject, &counts, 0, text)
            });
        };
        let mut because: indexmap::IndexSet<InstId> =
            parts.iter().flat_map(|(_, reason)| &reason.awaited).copied().collect();
        let awaited: Vec<InstId> = because.iter().copied().collect();
        because.extend(parts.iter().flat_map(|(_, reason)| &reason.forcing));
        let whom = |awaited: &[InstId], counter_is_busy: bool| match first.code {
            "entry" => "the caller's loads".to_owned(),
            _ if awaited.is_empty() && !counter_is_busy => {
                "nothing that this function has in flight".to_owned()
            }
            _ => self.listed(awaited),
        };
        let is_for_stores = wait.counters().contains(&Counter::Store) && self.is_optimizing;
        let text = if parts.iter().all(|(_, reason)| reason.need == first.need) {
            format!("{counts} waits for {}: {}", whom(&awaited, is_for_stores), first.need)
        } else {
            let clause = |(count, reason): &(String, &Reason)| {
                format!(
                    "{count} waits for {}: {}",
                    whom(&reason.awaited, is_for_stores),
                    reason.need
                )
            };
            parts.iter().map(clause).join("; ")
        };
        let limit = |(count, reason): &(String, &Reason)| {
            Some((reason.step, format!("{count} is no higher because {}", reason.limit.as_ref()?)))
        };
        let (label, brief_suffix): (String, String) = match (awaited.first(), first.code) {
            (_, "entry") => ("the caller's loads".to_owned(), String::new()),
            (None, code) => (code.to_owned(), String::new()),
            (Some(&youngest), code) => {
                let more = (awaited.len() > 1).then(|| format!(" +{}", awaited.len() - 1));
                let cause =
                    ["fence", "preheader", "return"].contains(&code).then(|| format!(" ({code})"));
                (self.label(youngest).to_string(), more.into_iter().chain(cause).collect())
            }
        };
        let labelled = |id| Subject::new(LineId(self.editor.func.line_of(id)), self.label(id));
        Some(Conclusion {
            code: Some(first.code),
            because: because.into_iter().map(labelled).collect(),
            is_avoidable: matches!(first.code, "out-of-order" | "flat" | "lds-dma"),
            brief: label + &brief_suffix,
            brief_suffix,
            details: parts.iter().filter_map(limit).collect(),
            ..Conclusion::new(Topic::Wait, subject, &counts, first.step, text)
        })
    }
}
