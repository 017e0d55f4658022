//! Keeping values in AGPRs on gfx90a and later, whose memory instructions can reach them.

use rustc_hash::FxHashSet;

use super::legality::Refusal;
use super::pass::{Pass, TO_AGPR};
use super::sequence::Input;
use crate::code::mir::{Flags, Inst, InstId, Operand, RegId, RegOperand, Use};
use crate::gpu::Class;
use crate::trace::{Fault, Question};

static SEQUENCE_TO_AGPR: Question = TO_AGPR.in_function("SIFoldOperandsImpl::tryFoldRegSequence");

impl Pass<'_> {
    pub fn vgpr_result(&self, inst: InstId) -> Option<RegId> {
        self.func[inst].result().filter(|&reg| self.func[reg].class.is_some_and(Class::is_vgpr))
    }

    fn agpr_class_like(&self, reg: RegId) -> Class {
        Class::agpr(self.func[reg].class.map_or(32, |class| class.bits)).aligned_if(true)
    }

    /// Rebuilds a VGPR sequence of AGPR values in AGPRs, if its one reader takes either bank.
    pub fn rebuild_sequence_in_agprs(&mut self, sequence: InstId) -> Result<(), Fault> {
        let Some(reg) = self.vgpr_result(sequence).filter(|_| self.gpu.has_unified_agprs()) else {
            return Ok(());
        };
        let inputs = self.inputs(sequence);
        let sources: Vec<_> = inputs.iter().map(|input| self.agpr_behind(input)).collect();
        if sources.iter().all(Option::is_none) {
            return Ok(());
        }
        let proposal =
            self.propose(&[sequence], format!("build {} in AGPRs?", self.name(sequence)));
        let sources = sources
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .filter(|_| self.common_input_class(&inputs).is_some());
        let Some(sources) = sources else {
            return self.refuse(
                proposal,
                Refusal::new("NOT_ALL_AGPR", "only some of its inputs come from AGPRs"),
            );
        };
        let (last, reader) = match self.sole_reader_of_either_bank(reg) {
            Ok(found) => found,
            Err(refusal) => return self.refuse(proposal, refusal),
        };
        if !self.choose(
            &SEQUENCE_TO_AGPR,
            &proposal,
            format!("its inputs are AGPRs, and {} takes those", self.use_name(reader)),
        ) {
            return Ok(());
        }
        let new = self.new_register(self.agpr_class_like(last));
        let mut rebuilt =
            Inst::new("REG_SEQUENCE", [Operand::write(new)]).located_at(&self.func[sequence]);
        for (input, (source, read_at)) in inputs.iter().zip(sources) {
            for at in [input.origin, read_at] {
                self.func.edit(at.inst, |inst| inst.set_flag(at.index, Flags::KILLED, false));
            }
            rebuilt.operands.push(Operand::Reg(source));
            rebuilt.operands.extend(self.func[sequence].operands.get(input.at.index + 1).cloned());
        }
        self.func.insert_before(sequence, rebuilt);
        self.func.edit(reader.inst, |inst| {
            inst.repoint(reader.index, &RegOperand::read(new, None));
        });
        if self.func.uses(reg).len() == 0 {
            self.func.erase(sequence);
        }
        self.amend();
        Ok(())
    }

    /// The AGPR that an input holds the value of, and the operand that names it.
    fn agpr_behind(&self, input: &Input) -> Option<(RegOperand, Use)> {
        let mut origin = self.func.operand(input.origin)?.reg()?.clone();
        origin.flags.set(Flags::KILLED, false);
        if self.is_in_bank(&origin, Class::is_agpr) {
            return Some((origin, input.origin));
        }
        let copy = self.func.def(origin.id()?).filter(|&def| self.func[def].is("COPY"))?;
        let source = self.func[copy]
            .reg(1)
            .filter(|source| source.lanes.is_none() && self.is_in_bank(source, Class::is_agpr))?;
        Some((
            RegOperand { reg: source.reg.clone(), flags: Flags::default(), ..origin },
            Use { inst: copy, index: 1 },
        ))
    }

    /// Follows `reg` through copies to its one reader. Returns the last register on the way too.
    fn sole_reader_of_either_bank(&self, mut reg: RegId) -> Result<(RegId, Use), Refusal> {
        let needs_vgpr = |at| {
            Refusal::new(
                "NEEDS_VGPR",
                format!("{} does not take a whole AGPR tuple", self.use_name(at)),
            )
        };
        for _ in self.func.registers() {
            let uses = self.func.uses(reg);
            let count = uses.len();
            let Some(at) = uses.take(1).find(|_| count == 1) else {
                return Err(Refusal::new(
                    "MULTIPLE_USERS",
                    format!("{} has {count} uses, not one", self.func[reg].name),
                ));
            };
            let reader = &self.func[at.inst];
            if reader.reg(at.index).is_some_and(|operand| operand.lanes.is_some()) {
                return Err(needs_vgpr(at));
            } else if reader.is("COPY") {
                reg = self.vgpr_result(at.inst).ok_or_else(|| needs_vgpr(at))?;
                continue;
            }
            let takes_either = self
                .signature(reader)?
                .slot(at.index)
                .is_some_and(|slot| slot.class.takes_either_vector_bank());
            // An accumulator or a half that is tied to a result must stay in the result's bank.
            let is_tied = reader.result().is_some() && reader.opcode.memory().is_some();
            return if takes_either && !is_tied { Ok((reg, at)) } else { Err(needs_vgpr(at)) };
        }
        Err(Refusal::new("NEEDS_VGPR", "its copies form a cycle"))
    }

    /// Loads straight into AGPRs, if every path from the result leads to one.
    pub fn load_into_agprs(&mut self, load: InstId) -> Result<(), Fault> {
        let Some(reg) = self.vgpr_result(load).filter(|_| self.gpu.has_unified_agprs()) else {
            return Ok(());
        };
        let (mut moved, mut seen) = (vec![reg], FxHashSet::default());
        let (mut reaches_agpr, mut obstacle, mut done) = (false, None, 0);
        while let Some(&current) = moved.get(done).filter(|_| obstacle.is_none()) {
            done += 1;
            for at in self.func.uses(current) {
                let reader = &self.func[at.inst];
                match reader.result().filter(|_| reader.is_any(&["COPY", "REG_SEQUENCE"])) {
                    None => obstacle = obstacle.or(Some(at)),
                    Some(next) if self.func[next].class.is_some_and(Class::is_agpr) => {
                        reaches_agpr = true;
                    }
                    Some(next) => moved.extend(seen.insert(next).then_some(next)),
                }
            }
        }
        if self.func.uses(reg).len() == 0 || (obstacle.is_some() && !reaches_agpr) {
            return Ok(());
        }
        let proposal = self.propose(&[load], format!("load {} into AGPRs?", self.name(load)));
        if let Some(at) = obstacle {
            return self.refuse(
                proposal,
                Refusal::new("NEEDS_VGPR", format!("{} reads it too", self.use_name(at))),
            );
        }
        if self.choose(&TO_AGPR, &proposal, "nothing needs it in a VGPR") {
            for reg in moved {
                self.editor.func.set_class(reg, self.agpr_class_like(reg));
            }
            self.amend();
        }
        Ok(())
    }
}
