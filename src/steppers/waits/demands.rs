//! What an instruction has to wait for, and the highest count that gives it that.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::brackets::{Holder, Pending};
use super::events::{Event, Op, Units, VECTOR_LOADS};
use super::pass::{Pass, Spot};
use super::rules::IMPLICIT_OPERANDS;
use super::wants::{Reason, Want, Wants};
use crate::code::mir::{Bundling, InstId, RegOperand};
use crate::gpu::{Counter, Feature, PhysReg, Trait};
use crate::trace::{Finding, Kind, Question};

static WAIT: Question = Question::new("wait", Kind::Legality, "wait", "go on");

const RETURNS: [&str; 4] =
    ["SI_RETURN", "SI_RETURN_TO_EPILOG", "S_SETPC_B64_return", "SI_WHOLE_WAVE_FUNC_RETURN"];

/// Something in flight that stands in the instruction's way.
pub struct Hazard {
    pub counter: Counter,
    pub pending: Pending,
    pub clash: Clash,
}

#[derive(Clone, Copy)]
pub enum Clash {
    Reads(PhysReg),
    Overwrites(PhysReg),
    /// It may touch the LDS that a DMA load fills.
    Lds,
    /// It aliases no tracked DMA load, and this release then waits for them all.
    AnyLds,
    Gds,
}

impl Pass<'_> {
    pub fn demands(&mut self, spot: Spot, id: InstId) -> Wants {
        let (op, mut wants) = (self.op(id), Wants::default());
        let ends = op.inst.is_any(&["S_ENDPGM", "S_ENDPGM_SAVED"]);
        if !self.brackets.is_busy() && self.brackets.units.is_empty() && op.inst.memory.is_none() {
            return wants;
        }
        let ends_geometry = op.inst.is_any(&["S_SENDMSG", "S_SENDMSGHALT"])
            && self.gpu.generation < 11
            && op.inst.imm(0).is_some_and(|message| message & 15 == 3);
        if op.inst.is_any(&RETURNS) {
            self.drain_for_return(spot, &mut wants);
        } else if ends {
            self.note_end(id);
        } else if ends_geometry {
            let need = "the message that ends a geometry shader must follow its stores";
            self.drain(spot, &mut wants, &[Counter::Load], "fence", need);
        } else {
            let mut hazards = Vec::new();
            if op.has(Trait::Calls) {
                self.call_hazards(id, &mut hazards);
            } else if !(op.inst.is("S_BARRIER_WAIT") && self.gpu.release >= 22) {
                self.lds_hazards(id, &mut hazards);
                self.register_hazards(id, &mut hazards);
            }
            for counter in Counter::ALL {
                self.weigh(spot, counter, &hazards, &mut wants);
            }
            if !self.op(id).has(Trait::Calls) {
                self.follow_scalar_loads(spot, id, &mut wants);
                self.drain_for_opcode(spot, id, &mut wants);
            }
        }
        wants
    }

    fn drain_for_return(&mut self, spot: Spot, wants: &mut Wants) {
        let only_invalidates = self.gpu.release >= 22
            && self.gpu.generation >= 12
            && !self.brackets[Counter::Load].has(Event::for_vector_load(&self.gpu));
        let mut counters = Counter::ALL.to_vec();
        counters.retain(|&it| it != Counter::Store && !(it == Counter::Load && only_invalidates));
        let need = if self.gpu.generation < 10 {
            "the caller expects nothing in flight, and on this GPU stores count too"
        } else {
            "the caller expects no load in flight"
        };
        self.drain(spot, wants, &counters, "return", need);
    }

    fn drain_for_opcode(&mut self, spot: Spot, id: InstId, wants: &mut Wants) {
        let (op, gpu) = (self.op(id), &self.gpu);
        let is_barrier =
            op.inst.is("S_BARRIER") || gpu.release < 22 && op.starts("S_BARRIER_SIGNAL");
        let exports = &self.brackets[Counter::Export];
        let reads_exec_late =
            [Event::ExpGprLock, Event::ExpParamAccess, Event::ExpPosAccess, Event::GdsGprLock];
        let (counters, code, need): (&[Counter], _, _) = if is_barrier
            && !gpu.has(Feature::BackOffBarrier)
            && !gpu.has(Feature::AutoWaitAtBarrier)
        {
            (
                &Counter::ALL,
                "fence",
                "this GPU cannot back off a barrier, so all must be done first",
            )
        } else if op.starts("BUFFER_WBINVL1")
            || op.inst.is_any(&["BUFFER_GL0_INV", "BUFFER_GL1_INV"])
        {
            (&[Counter::Load], "fence", "a cache is invalidated only once its loads are done")
        } else if reads_exec_late.iter().any(|&it| exports.has(it))
            && op.inst.clobbers(PhysReg::EXEC)
        {
            (&[Counter::Export], "operand", "exec is overwritten, which an export reads late")
        } else if gpu.generation < 8
            && self.reads_vccz(id)
            && self.brackets[Counter::Lds].has(Event::SmemAccess)
        {
            (&[Counter::Lds], "operand", "on this GPU a scalar load can spoil vccz")
        } else {
            return;
        };
        self.drain(spot, wants, counters, code, need);
    }

    /// A store to where a scalar load reads must not overtake it.
    fn follow_scalar_loads(&mut self, spot: Spot, id: InstId, wants: &mut Wants) {
        let stores = self.editor.func[id].memory_operands().filter(|it| it.stores());
        for pointer in stores.map(|it| it.pointer().map(String::from)).collect::<Vec<_>>() {
            let Some(&loaded_in) = self.scalar_addresses.get(&pointer) else { continue };
            let mut after =
                std::iter::successors(Some(loaded_in), |&it| self.post_dominators.parent(it));
            if after.any(|block| block == spot.block) {
                self.scalar_addresses.remove(&mut self.editor.trace, &pointer);
            }
            let need = "the store could overtake a scalar load of the same address";
            self.drain(spot, wants, &[self.scalar_counter()], "operand", need);
        }
    }

    fn call_hazards(&self, id: InstId, hazards: &mut Vec<Hazard>) {
        // The callee waits for the rest on entry.
        let inst = &self.editor.func[id];
        let indices: RangeInclusive<usize> =
            if inst.is_any(&["STATEPOINT", "STACKMAP", "PATCHPOINT"]) {
                3..=3
            } else {
                0..=inst.result_count()
            };
        for operand in indices.filter_map(|index: usize| inst.reg(index)) {
            self.look_up(id, self.scalar_counter(), operand, hazards);
        }
    }

    fn register_hazards(&mut self, id: InstId, hazards: &mut Vec<Hazard>) {
        let op = self.op(id);
        let skips_implicit = !self.is_on(&IMPLICIT_OPERANDS) && self.touches_memory(id);
        let awaits_parameter = self.brackets[Counter::Export].has(Event::ExpLdsAccess);
        let mut settled = Vec::new();
        for (_, operand) in op.inst.operands.iter().enumerate().filter(|(it, _)| !op.ignores(*it)) {
            let Some((operand, reg)) = operand.reg().and_then(|it| Some((it, it.physical()?)))
            else {
                continue;
            };
            if !reg.is_vector() {
                self.look_up(id, self.scalar_counter(), operand, hazards);
                continue;
            } else if skips_implicit && operand.is_implicit() {
                continue;
            }
            // Loads from one unit write a register in the order in which they were issued.
            let is_ordered_behind = |unit: Units| {
                let mut earlier = self
                    .halves(reg)
                    .filter(|half| !settled.contains(half))
                    .filter_map(|half| self.brackets.units.get(&half));
                earlier.all(|&units| units == unit && !op.may_skip_the_sampler())
            };
            let is_in_order = operand.is_def()
                && self.gpu.has(Feature::LoadsWriteInOrder)
                && op.unit().is_some_and(is_ordered_behind);
            if !is_in_order {
                for counter in VECTOR_LOADS {
                    self.look_up(id, counter, operand, hazards);
                }
                settled.extend(self.halves(reg));
            }
            if operand.is_def() || awaits_parameter {
                self.look_up(id, Counter::Export, operand, hazards);
            }
            self.look_up(id, Counter::Lds, operand, hazards);
        }
        let last_gds = self.brackets[Counter::Lds].pending(Holder::LastGds);
        if let Some(pending) = last_gds.filter(|_| op.is_always_gds()) {
            hazards.push(Hazard { counter: Counter::Lds, pending, clash: Clash::Gds });
        }
        for half in settled {
            self.brackets.units.remove(&half);
        }
    }

    /// A bundle does if any of its members does.
    fn touches_memory(&self, id: InstId) -> bool {
        let func = &self.editor.func;
        let is_bundle = func[id].bundling == Bundling::Opens;
        let members =
            func.below(id).take_while(|&it| is_bundle && func[it].bundling == Bundling::Inside);
        let mut all = std::iter::once(id).chain(members).map(|it| self.op(it));
        all.any(Op::touches_memory)
    }

    fn look_up(
        &self,
        id: InstId,
        counter: Counter,
        operand: &RegOperand,
        hazards: &mut Vec<Hazard>,
    ) {
        let queue = &self.brackets[counter];
        let Some(reg) = operand.physical().filter(|_| queue.len() > 0) else { return };
        let clash = if operand.is_def() { Clash::Overwrites(reg) } else { Clash::Reads(reg) };
        // A VALU instruction also waits for a load into the other half, which may write both.
        let uses_whole_register: bool = reg.bits == 16
            && self.gpu.has(Feature::HalfLoadsWriteAll)
            && self.op(id).has(Trait::Valu);
        let reg: PhysReg =
            if uses_whole_register { PhysReg::new(reg.bank, reg.first(), 32) } else { reg };
        let found = self.halves(reg).filter_map(|half| queue.pending(Holder::Register(half)));
        hazards.extend(found.map(|pending| Hazard { counter, pending, clash }));
    }

    /// Turns the hazards on one counter into a count.
    fn weigh(&mut self, spot: Spot, counter: Counter, hazards: &[Hazard], wants: &mut Wants) {
        let mut hazards: Vec<_> = hazards.iter().filter(|it| it.counter == counter).collect();
        hazards.sort_by_key(|it| (it.pending.younger, matches!(it.clash, Clash::Overwrites(_))));
        let Some(&&Hazard { pending, clash, .. }) = hazards.first() else { return };
        let opcode = self.spot_name(spot);
        let (code, need) = match clash {
            Clash::Reads(reg) => ("operand", format!("{opcode} reads {}", reg.in_assembly())),
            Clash::Overwrites(reg) => {
                ("operand", format!("{opcode} overwrites {}", reg.in_assembly()))
            }
            Clash::Lds => ("lds-dma", format!("{opcode} may touch the LDS that it fills")),
            Clash::AnyLds => (
                "lds-dma",
                format!(
                    "{opcode} aliases no tracked LDS DMA load, and LLVM up to 20 then waits for them all"
                ),
            ),
            Clash::Gds => ("operand", format!("{opcode} must follow all earlier use of GDS")),
        };
        let mut reason = Reason::new(code, self.awaited(counter, &hazards), need);
        let count = self.highest_count(counter, pending, clash, &mut reason);
        self.demand(spot, wants, counter, count, reason);
    }

    /// The issuers of the hazards, and those that write the same registers on other paths.
    fn awaited(&self, counter: Counter, hazards: &[&Hazard]) -> Vec<InstId> {
        let mut awaited: indexmap::IndexSet<InstId> =
            hazards.iter().map(|it| it.pending.issuer).collect();
        let func = &self.editor.func;
        if let Some(Hazard { clash: Clash::Reads(reg), pending, .. }) = hazards.first() {
            let is_rival = |&other: &InstId| {
                func.block_of(other) != func.block_of(pending.issuer)
                    && func[other].mentions(*reg).any(RegOperand::is_def)
            };
            awaited.extend(self.brackets[counter].issuers(pending.younger).filter(is_rival));
        }
        awaited.into_iter().collect()
    }

    fn highest_count(
        &self,
        counter: Counter,
        pending: Pending,
        clash: Clash,
        reason: &mut Reason,
    ) -> u32 {
        let (queue, name) = (&self.brackets[counter], counter.name(&self.gpu));
        let in_order = pending.younger.min(counter.most(&self.gpu) - 1);
        let is_shared = matches!(counter, Counter::Load | Counter::Lds) && self.gpu.generation < 10;
        let (code, forcing, cause) = match (
            self.brackets.pending_flat().filter(|_| is_shared),
            self.brackets.disorder(counter),
        ) {
            _ if matches!(clash, Clash::Gds) => return in_order,
            (Some(flat), _) => {
                let cause = format!(
                    "the {} counts on both vmcnt and lgkmcnt, and may leave either early",
                    self.label(flat)
                );
                ("flat", vec![flat], cause)
            }
            (None, Some(kinds)) => {
                let issuers: Vec<InstId> = kinds.iter().filter_map(|(_, issuer)| *issuer).collect();
                let names: Vec<&str> = kinds.iter().map(|(kind, _)| kind.into()).collect();
                let cause = match names[..] {
                    [_] => format!(
                        "{} is pending, and scalar loads finish out of order",
                        self.listed(&issuers)
                    ),
                    _ => format!(
                        "{name} holds {} ({}), which finish out of order",
                        names.join(" and "),
                        self.listed(&issuers)
                    ),
                };
                ("out-of-order", issuers, cause)
            }
            (None, None) => {
                let places = queue.places.iter().rev().take(in_order as usize).rev();
                let younger: Vec<InstId> = places.flat_map(|place| place.iter().copied()).collect();
                reason.limit = Some(match in_order {
                    0 => format!("it is the youngest in {name}"),
                    _ if in_order < pending.younger => format!("{name} has no higher count"),
                    count => format!(
                        "only the {count} younger may stay in flight: {}",
                        self.listed(&younger)
                    ),
                });
                return in_order;
            }
        };
        if reason.code == "operand" {
            reason.code = code;
        }
        reason.limit = Some(match in_order {
            0 => format!("{cause}; it is also the youngest in {name}"),
            _ => format!("{cause}; in order the count would be {in_order}"),
        });
        reason.forcing = forcing;
        0
    }

    /// Asks for 0 on each of `counters` that has anything in flight.
    pub fn drain(
        &mut self,
        spot: Spot,
        wants: &mut Wants,
        counters: &[Counter],
        code: &'static str,
        need: &str,
    ) {
        for &counter in counters {
            if self.brackets[counter].len() > 0 {
                let reason = Reason::new(code, self.brackets[counter].issuers(0).collect(), need);
                self.demand(spot, wants, counter, 0, reason);
            }
        }
    }

    fn demand(
        &mut self,
        spot: Spot,
        wants: &mut Wants,
        counter: Counter,
        count: u32,
        mut reason: Reason,
    ) {
        if !wants.is_above(counter, count) || self.waived.contains(&(spot, counter)) {
            return;
        }
        let asked =
            format!("{}({count}) for {}?", counter.name(&self.gpu), self.listed(&reason.awaited));
        let limit = reason.limit.as_ref().map_or_default(|limit| format!("; {limit}"));
        let finding = Finding::new(true, format!("{}{limit}", reason.need));
        let mut subjects = self.nearest(spot);
        subjects.extend(reason.awaited.iter().take(4));
        if self.editor.decide(&WAIT, &subjects, &asked, finding) {
            reason.step = self.editor.trace.last_step();
            wants.add(counter, Want { count, reason: Some(Rc::new(reason)) });
        } else {
            self.waived.insert((spot, counter));
        }
    }
}
