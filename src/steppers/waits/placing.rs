//! Joining what is wanted at one spot with the waits that already stand there.
//!
//! A *soft* wait is the memory legalizer's, and goes where nothing is in flight. A *hard* one is the
//! user's, or this pass's from an earlier visit, and can only be lowered.

use std::rc::Rc;

use super::brackets::Holder;
use super::pass::{Pass, Spot};
use super::wants::{Reason, Want, Wants};
use crate::code::mir::{BlockId, Flags, Function, Inst, InstId, Operand};
use crate::gpu::{Bank, Counter, PhysReg, Trait, Wait};
use crate::trace::{Finding, Kind, Question};

static SOFT_WAIT: Question = Question::new("soft-wait", Kind::Legality, "keep", "drop");

const NULL: PhysReg = PhysReg::new(Bank::Null, 0, 32);
/// The legalizer's request for the LDS DMA loads alone.
const DMA_WAIT: &str = "S_WAITCNT_lds_direct";
const FENCE: &str = "a fence, an atomic or a volatile access orders memory here";

impl Pass<'_> {
    /// Its kind and its immediate, if `id` waits for a count that is known.
    pub fn as_wait(&self, id: InstId) -> Option<(Wait, i64)> {
        let inst = &self.editor.func[id];
        match (Wait::named(inst.opcode.text())?, inst.operands.first()?) {
            (Wait::Stores, _) => Some((Wait::Stores, inst.imm(1).filter(|_| inst.reads(NULL))?)),
            (wait, first) => Some((wait, self.immediate_of(wait, first)?)),
        }
    }

    pub fn immediate_of(&self, wait: Wait, operand: &Operand) -> Option<i64> {
        if let Operand::Other(symbol) = operand {
            wait.read_symbol(symbol, &self.gpu)
        } else {
            operand.imm()
        }
    }

    pub fn is_wait(&self, id: InstId) -> bool {
        self.as_wait(id).is_some() || self.editor.func[id].is(DMA_WAIT)
    }

    pub fn wait_on_entry(&mut self, entry: BlockId) {
        let before = self.editor.func.insts(entry).find(|&id| !self.op(id).has(Trait::Meta));
        let need =
            "the function is no kernel, and cannot know which of its caller's loads are in flight";
        self.editor.step(&Vec::from_iter(before), format!("wait on entry: {need}"));
        let reason = Reason {
            step: self.editor.trace.last_step(),
            ..Reason::new("entry", Vec::new(), need)
        };
        let (want, mut wants) =
            (Want { count: 0, reason: Some(Rc::new(reason)) }, Wants::default());
        for counter in
            Counter::ALL.into_iter().filter(|&it| it != Counter::Store && it.most(&self.gpu) > 0)
        {
            wants.add(counter, want.clone());
        }
        for wait in self.write_new(Spot { block: entry, before }, wants) {
            self.editor.func.edit(wait, |wait| wait.attachments.clear());
        }
        self.editor.amend();
        self.start_afresh();
    }

    pub fn place(&mut self, spot: Spot, run: &[InstId], mut wants: Wants) {
        self.warnings.remove(&spot);
        if !run.is_empty() || !wants.is_empty() {
            let lines = |pass: &Self, waits: &[InstId]| -> Vec<String> {
                let func = &pass.editor.func;
                waits.iter().map(|&wait| func.line(&func[wait])).collect()
            };
            let was = lines(self, run);
            let kept = self.gather(spot, run, &mut wants);
            let mut waits = self.reuse(&kept, &mut wants);
            self.fold_into_interpolation(spot, &mut wants);
            waits.extend(self.write_new(spot, wants));
            self.show_brackets();
            self.tell(spot, &waits, was == lines(self, &waits));
        }
        self.warn_of_dropped_wait(spot);
    }

    fn tell(&mut self, spot: Spot, waits: &[InstId], is_unchanged: bool) {
        let spelled = waits.iter().filter_map(|&wait| self.as_wait(wait));
        let spelled: Vec<_> = spelled.map(|(wait, counts)| wait.spell(counts, &self.gpu)).collect();
        if spelled.is_empty() {
            return self.editor.amend();
        }
        let (counts, place) = (spelled.join(" "), self.spot_name(spot));
        let text = if is_unchanged {
            format!("{counts} already stands before {place}")
        } else {
            format!("put {counts} before {place}")
        };
        self.editor.step(waits, text);
    }

    /// Adds the run's counts to `wants`, and returns the first wait of each kind. The rest go.
    fn gather(&mut self, spot: Spot, run: &[InstId], wants: &mut Wants) -> Vec<(Wait, InstId)> {
        let mut kept: Vec<(Wait, InstId)> = Vec::new();
        for &id in run {
            let Some((wait, immediate)) = self.as_wait(id) else {
                self.take_dma_wait(id, wants);
                continue;
            };
            if !Wait::all(&self.gpu).contains(&wait) {
                continue;
            }
            let is_soft = self.editor.func[id].opcode.text().ends_with("_soft");
            let may_go = is_soft && self.is_optimizing;
            let mut counts: Vec<_> = wait
                .counters()
                .into_iter()
                .map(|it| (it, wait.count(it, immediate, &self.gpu)))
                .collect();
            if may_go {
                counts = self.simplify(spot, id, &wait.spell(immediate, &self.gpu), counts);
            }
            for (counter, count) in counts {
                let reason = self.purposes.get(&id).map_or_else(
                    || self.reason_of_old(counter, count, is_soft),
                    |known| known.get(counter)?.reason.clone(),
                );
                wants.add(counter, Want { count, reason });
            }
            let is_idle = may_go
                && self.gpu.generation < 12
                && !wait.counters().iter().any(|&it| wants.has(it));
            if is_idle || kept.iter().any(|(known, _)| *known == wait) {
                self.editor.func.erase(id);
            } else {
                kept.push((wait, id));
            }
        }
        kept
    }

    /// The counts of a soft wait that have anything to wait for.
    fn simplify(
        &mut self,
        spot: Spot,
        id: InstId,
        spelled: &str,
        counts: Vec<(Counter, u32)>,
    ) -> Vec<(Counter, u32)> {
        let (needed, mut needless): (Vec<_>, Vec<_>) =
            counts.iter().partition(|&&(counter, count)| count < self.brackets[counter].len());
        let awaited: Vec<InstId> = needed
            .iter()
            .flat_map(|&(counter, count)| self.brackets[counter].issuers(count))
            .collect();
        let finding = if needed.is_empty() {
            Finding::new(false, "nothing that it counts is in flight")
        } else {
            Finding::new(true, format!("it waits for {}", self.listed(&awaited)))
        };
        let asked = format!("the memory legalizer's {spelled}?");
        match (self.editor.decide(&SOFT_WAIT, &[id], &asked, finding), needed.is_empty()) {
            (true, true) => return counts,
            (false, false) => return Vec::new(),
            _ => {}
        }
        needless.retain(|&(counter, count)| count < counter.most(&self.gpu));
        if needless.contains(&(Counter::Load, 0)) {
            let func: &Function = &self.editor.func;
            let previous: Option<InstId> = func
                .above(id)
                .find(|&other: &InstId| !self.is_wait(other) && !self.op(other).has(Trait::Meta));
            if let Some(writeback) =
                previous.filter(|&other: &InstId| func[other].is("BUFFER_WBL2"))
            {
                self.dropped_writeback_waits.insert(writeback, self.editor.trace.last_step());
            }
        }
        self.dropped.entry(spot).or_default().extend(needless);
        needed
    }

    fn reason_of_old(&self, counter: Counter, count: u32, is_soft: bool) -> Option<Rc<Reason>> {
        let need = if is_soft {
            FENCE
        } else {
            "it was there before this pass, which never drops a hard wait"
        };
        let awaited = self.brackets[counter].issuers(count).collect();
        // A hard wait has no decision, so its step is the one to come.
        let step = self.editor.trace.last_step() + usize::from(!is_soft || !self.is_optimizing);
        (count < counter.most(&self.gpu))
            .then(|| Rc::new(Reason { step, ..Reason::new("fence", awaited, need) }))
    }

    fn take_dma_wait(&mut self, id: InstId, wants: &mut Wants) {
        let (counter, queue) = (Counter::Load, &self.brackets[Counter::Load]);
        let pending = queue.pending(Holder::AllOfLds);
        let is_forced = self.gpu.generation < 10 && self.brackets.pending_flat().is_some();
        self.editor.func.erase(id);
        let Some(pending) = pending else {
            return self
                .editor
                .step(&[id], "drop the memory legalizer's wait for LDS DMA: none is in flight");
        };
        let count = if is_forced { 0 } else { pending.younger.min(counter.most(&self.gpu) - 1) };
        self.editor.step(
            &[id, pending.issuer],
            format!("the memory legalizer asks to wait for the {}", self.label(pending.issuer)),
        );
        let reason = Reason {
            step: self.editor.trace.last_step(),
            ..Reason::new("lds-dma", vec![pending.issuer], FENCE)
        };
        wants.add(counter, Want { count, reason: Some(Rc::new(reason)) });
    }

    /// Gives each old wait the counts that it can hold, or deletes it.
    fn reuse(&mut self, kept: &[(Wait, InstId)], wants: &mut Wants) -> Vec<InstId> {
        let mut reused = Vec::new();
        for wait in Wait::all(&self.gpu) {
            let Some(&(_, id)) = kept.iter().find(|(kind, _)| *kind == wait) else { continue };
            let partner = [Counter::Load, Counter::Store].into_iter().find(|&it| wants.has(it));
            let pair = partner.filter(|_| wants.has(Counter::Lds)).map(|it| [it, Counter::Lds]);
            let stays = match wait {
                Wait::Packed | Wait::Stores => true,
                Wait::WithLds(other) => wants.has(other) && wants.has(Counter::Lds),
                Wait::Single(own) => {
                    wants.has(own) && !pair.is_some_and(|pair| pair.contains(&own))
                }
            };
            if !stays {
                self.editor.func.erase(id);
                continue;
            }
            let (immediate, own) = self.take(wait, wants);
            self.editor.func.edit(id, |inst| {
                inst.opcode = wait.opcode().as_str().into();
                inst.set(usize::from(wait == Wait::Stores), immediate);
            });
            self.purposes.insert(id, own);
            reused.push(id);
        }
        reused
    }

    fn fold_into_interpolation(&mut self, spot: Spot, wants: &mut Wants) {
        let Some(id) = spot.before.filter(|&id| self.op(id).interpolates()) else { return };
        let Some(count) = wants.take(&[Counter::Export]).get(Counter::Export).map(|it| it.count)
        else {
            return;
        };
        self.brackets.wait_for(Counter::Export, count);
        self.editor.func.edit(id, |inst| {
            let field = inst.explicit_count().saturating_sub(1);
            inst.set(field, Operand::Imm(inst.imm(field).unwrap_or(0).min(count.into())));
        });
    }

    fn write_new(&mut self, spot: Spot, mut wants: Wants) -> Vec<InstId> {
        let mut written = Vec::new();
        for wait in Wait::all(&self.gpu) {
            let wanted = wait.counters().into_iter().filter(|&it| wants.has(it)).count();
            if wanted < if matches!(wait, Wait::WithLds(_)) { 2 } else { 1 } {
                continue;
            }
            let (immediate, own) = self.take(wait, &mut wants);
            let null = (wait == Wait::Stores).then(|| Operand::physical(NULL, Flags::UNDEF));
            let operands: Vec<_> = null.into_iter().chain([immediate]).collect();
            let id = self.insert(spot, Inst::new(wait.opcode().as_str(), operands));
            self.purposes.insert(id, own);
            written.push(id);
        }
        written
    }

    /// Takes out the counts that `wait` holds, and applies them to the brackets.
    fn take(&mut self, wait: Wait, wants: &mut Wants) -> (Operand, Wants) {
        let own = wants.take(&wait.counters());
        let count = |counter| own.get(counter).map(|want| want.count);
        for counter in wait.counters() {
            if let Some(count) = count(counter) {
                self.brackets.wait_for(counter, count);
            }
        }
        let immediate = wait.immediate(count, &self.gpu);
        let symbol = wait.symbol(immediate, &self.gpu).filter(|_| self.gpu.release >= 23);
        (symbol.map_or(Operand::Imm(immediate), |it| Operand::Other(it.into())), own)
    }

    /// Warns on each step that dropped the wait after a `BUFFER_WBL2`, unless another wait replaced it.
    pub fn warn_of_dropped_writeback_waits(&mut self) {
        let waits_for_all_loads = |id: InstId| -> bool {
            self.as_wait(id).is_some_and(|(wait, immediate): (Wait, i64)| {
                wait == Wait::Packed && wait.count(Counter::Load, immediate, &self.gpu) == 0
            })
        };
        let mut steps: Vec<usize> = Vec::new();
        for (&writeback, &step) in &self.dropped_writeback_waits {
            let is_replaced: bool = (self.editor.func.below(writeback))
                .take_while(|&id: &InstId| self.is_wait(id) || self.op(id).has(Trait::Meta))
                .any(waits_for_all_loads);
            steps.extend((!is_replaced).then_some(step));
        }
        for step in steps {
            self.editor.trace.warn_at(
                step,
                "wrong code: nothing waits for BUFFER_WBL2, so the release can overtake the L2 \
                 writeback; LLVM up to 22 does not count it in vmcnt (#178316; waits.count-writeback)",
            );
        }
    }

    /// A soft wait is dropped on the first visit, before a back edge has brought what it was for.
    fn warn_of_dropped_wait(&mut self, spot: Spot) {
        let mut dropped = self.dropped.get(&spot).into_iter().flatten();
        let lost = dropped.find(|&&(counter, count)| count < self.brackets[counter].len());
        let Some(&(counter, count)) = lost.filter(|_| !self.editor.has_flipped) else { return };
        let missed: Vec<InstId> = self.brackets[counter].issuers(count).collect();
        let (name, missed) = (counter.name(&self.gpu), self.listed(&missed));
        let text = format!(
            "the memory legalizer's {name}({count}) before {} is gone since an earlier visit",
            self.spot_name(spot)
        );
        self.editor.step(&self.nearest(spot), text);
        let warning = format!(
            "wrong code: on a later turn of the loop, nothing waits for {missed} at this fence"
        );
        self.warnings.insert(spot, (self.editor.trace.last_step(), warning));
    }
}
