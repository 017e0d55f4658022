//! What an instruction adds to the queues once it has been issued.

use super::brackets::Holder;
use super::events::{Event, Units, VECTOR_LOADS};
use super::pass::{Pass, Spot};
use super::rules::IMPLICIT_OPERANDS;
use super::wants::Wants;
use crate::code::mir::{Bundling, Flags, Inst, InstId, Operand, RegOperand};
use crate::gpu::{Bank, Counter, PhysReg, Trait};

impl Pass<'_> {
    pub fn issue(&mut self, id: InstId) {
        let op = self.op(id);
        if op.has(Trait::Calls) {
            self.start_afresh();
            self.show_brackets();
            return self
                .editor
                .step(&[id], "the callee waits for every load, and may leave stores in flight");
        } else if op.interpolates() {
            let count = op.inst.imm(op.inst.explicit_count().saturating_sub(1)).unwrap_or(0);
            return self.brackets.wait_for(Counter::Export, count as u32);
        }
        let events = op.events(self.job);
        if events.is_empty() {
            return;
        }
        let is_flat = events.len() > 1
            && events.contains(&Event::LdsAccess)
            && !(op.is_dma() && self.gpu.release >= 22);
        let (is_scalar, waits_at_once) =
            (op.has(Trait::ScalarMemory), op.is_always_gds() && self.gpu.release >= 21);
        let mut queues = Vec::new();
        for event in events {
            let counter = event.counter(&self.gpu);
            self.record(id, event, counter);
            if is_flat && counter != Counter::Store {
                self.brackets[counter].score(Holder::LastFlat, id);
            }
            queues.push(format!(
                "{}, which now has {}",
                counter.name(&self.gpu),
                self.brackets[counter].len()
            ));
        }
        // LLVM marks both counters, though from gfx10 on a store has left the load counter alone.
        if is_flat && self.brackets[Counter::Load].len() > 0 {
            self.brackets[Counter::Load].score(Holder::LastFlat, id);
        }
        if is_scalar {
            self.note_scalar_addresses(id);
        }
        self.show_brackets();
        self.editor.step(&[id], format!("the {} joins {}", self.label(id), queues.join(", and ")));
        if waits_at_once {
            self.wait_behind_gds(id);
        }
    }

    /// The state on entry to a function that is not a kernel, and after a call.
    pub fn start_afresh(&mut self) {
        for counter in Counter::ALL.into_iter().filter(|&it| it != Counter::Store) {
            self.brackets.wait_for(counter, 0);
        }
        let stores = &mut self.brackets[Counter::Store];
        (0..Counter::Store.most(&self.gpu)).for_each(|_| stores.push(Event::VmemWriteAccess, None));
        for event in [Event::VmemWriteAccess, Event::ScratchWriteAccess] {
            let counter: Counter =
                if self.gpu.release >= 23 { event.counter(&self.gpu) } else { Counter::Store };
            self.brackets[counter].note(event, None);
        }
    }

    fn record(&mut self, id: InstId, event: Event, counter: Counter) {
        let op = self.op(id);
        let scores_implicit = self.is_on(&IMPLICIT_OPERANDS);
        let is_scored = |(index, operand): &(usize, &RegOperand)| match event {
            Event::VmwGprLock => *index == 0,
            Event::ExpLdsAccess => operand.is_def(),
            _ if counter == Counter::Export => !operand.is_def(),
            _ => operand.is_def() && (scores_implicit || !operand.is_implicit()),
        };
        let regs = op.inst.regs().enumerate().filter(is_scored).filter_map(|(_, it)| it.physical());
        let regs = regs.filter(|reg| {
            reg.is_vector() || counter == self.scalar_counter() && reg.bank != Bank::Scc
        });
        let halves: Vec<_> = regs.flat_map(|reg| self.halves(reg)).collect();
        let returns_a_load = VECTOR_LOADS.contains(&counter);
        let plain = if op.may_skip_the_sampler() { Units::PLAIN } else { Units::empty() };
        let units = op.unit().filter(|_| returns_a_load).map(|unit| unit | plain);
        let writes_lds = op.has(Trait::Stores)
            && (op.is_ds() || op.is_dma() && !op.is_async_dma())
            && counter != Counter::Export;

        self.brackets[counter].push(event, Some(id));
        if counter == Counter::Export {
            self.brackets[counter].keep_at_most(counter.most(&self.gpu));
        }
        for half in halves {
            self.brackets[counter].score(Holder::Register(half), id);
            if let Some(units) = units {
                *self.brackets.units.entry(half).or_default() |= units;
            }
        }
        if writes_lds {
            self.score_lds(id, counter);
        }
        if event == Event::GdsAccess && self.gpu.release >= 21 {
            self.brackets[counter].score(Holder::LastGds, id);
        }
    }

    fn note_scalar_addresses(&mut self, id: InstId) {
        let block = self.editor.func.block_of(id);
        let changeable = self.editor.func[id].memory_operands().filter(|it| !it.is_invariant());
        for pointer in changeable.map(|it| it.pointer().map(String::from)).collect::<Vec<_>>() {
            if !self.scalar_addresses.contains_key(&pointer) {
                let label =
                    format!("{} → {}", pointer.as_deref().unwrap_or("any"), self.block_name(block));
                self.scalar_addresses.insert(&mut self.editor.trace, pointer, block, label);
            }
        }
    }

    fn wait_behind_gds(&mut self, id: InstId) {
        let func = &self.editor.func;
        let before = func.below(id).find(|&it| func[it].bundling != Bundling::Closes);
        let (spot, mut wants) = (Spot { block: func.block_of(id), before }, Wants::default());
        let mut following = func.all_insts().skip_while(|&it| it != id).skip(1);
        let next = following
            .find(|&it| !self.op(it).has(Trait::Meta) && func[it].bundling != Bundling::Closes);
        let ends = next.is_some_and(|next| func[next].is("S_ENDPGM"));
        drop(following);
        self.drain(
            spot,
            &mut wants,
            &[Counter::Lds],
            "fence",
            "this use of GDS must be waited for at once",
        );
        self.place(spot, &[], wants);
        if ends {
            let nop = self.insert(spot, Inst::new("S_NOP", [Operand::Imm(0)]));
            let source = self.editor.func[id].clone();
            self.editor.func.edit(nop, |nop| *nop = nop.clone().located_at(&source));
            self.editor.amend();
        }
    }

    pub fn reads_vccz(&self, id: InstId) -> bool {
        let inst = &self.editor.func[id];
        inst.is_any(&["S_CBRANCH_VCCZ", "S_CBRANCH_VCCNZ"])
            && inst.reg(1).is_some_and(|vcc| !vcc.flags.has(Flags::UNDEF))
    }

    /// Up to gfx9 only a write of all of vcc sets vccz, and up to gfx7 a scalar load can spoil it.
    pub fn keep_vccz_right(&mut self, spot: Spot, id: InstId, is_right: &mut bool) {
        if self.gpu.generation >= 10 {
            return;
        }
        let (op, is_fragile) = (self.op(id), self.gpu.generation < 8);
        let written = || {
            op.inst.mentions(PhysReg::VCC).filter(|it| it.is_def()).filter_map(RegOperand::physical)
        };
        if !*is_right && self.reads_vccz(id) {
            let vcc = |flags| Operand::physical(PhysReg::VCC, flags);
            let copy =
                self.insert(spot, Inst::new("S_MOV_B64", [vcc(Flags::DEF), vcc(Flags::default())]));
            self.editor.step(&[copy], "vccz may be out of date, so vcc is written to itself");
            *is_right = true;
        } else if written().any(|part| part != PhysReg::VCC)
            || is_fragile && op.has(Trait::ScalarMemory)
        {
            *is_right = false;
        } else if written().next().is_some() {
            *is_right = !(is_fragile && self.brackets[Counter::Lds].has(Event::SmemAccess));
        }
    }
}
