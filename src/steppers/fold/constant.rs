//! Constant folding of 32-bit bitwise operations and shifts.

use super::legality::Refusal;
use super::pass::{Pass, Proposal, SIMPLIFY};
use super::rules::{EXISTING_IMMEDIATES, OR_ALL_ONES, SCALAR_ADDITIONS};
use crate::code::mir::{Flags, InstId, Operand, RegOperand};
use crate::gpu::Bitwise::{Add, And, Not, Or, Sub, Xor};
use crate::gpu::{Trait, slice};
use crate::trace::Finding;

/// What an instruction comes to.
struct Simpler {
    /// Whether the result is a copy or a move, and of what.
    is_copy: bool,
    source: Operand,
    reason: String,
    is_wrong: bool,
}

impl Pass<'_> {
    /// An immediate, or a register that a move has just given one.
    pub fn known_value(&self, operand: &Operand) -> Option<i64> {
        let Operand::Reg(reg) = operand else { return operand.imm() };
        let def = &self.func[self.func.def(reg.id()?)?];
        let is_move = def.opcode.has_in_release(Trait::MovesConstant, self.gpu.release);
        slice(def.imm(1).filter(|_| is_move && (reg.lanes.is_none() || self.since(22)))?, reg.lanes)
    }

    /// Simplifies `inst` if its constants allow.
    pub fn simplify(&mut self, inst: InstId) -> bool {
        let Some(simpler) =
            self.simpler(inst, self.evaluates_additions(), self.miscompiles_or_all_ones())
        else {
            return false;
        };
        if !self.judged.insert(inst) {
            return false;
        }
        let legality = self.check_side_results(inst).map(|()| simpler.reason.clone());
        let goes_ahead = self.choose_or_force(&SIMPLIFY, self.propose_simplifying(inst), legality);
        if goes_ahead {
            self.rewrite_as(inst, simpler);
        }
        goes_ahead
    }

    /// What the sweep does for an instruction that holds its constant already.
    pub fn simplify_at_cursor(&mut self, inst: InstId) -> bool {
        if self.is_on(&EXISTING_IMMEDIATES) {
            return self.simplify(inst);
        }
        let Some(simpler) =
            self.simpler(inst, true, false).filter(|_| !self.judged.contains(&inst))
        else {
            return false;
        };
        let is_addition = self.simpler(inst, self.evaluates_additions(), false).is_none();
        let proposal = self.propose_simplifying(inst);
        let refuse = |code, why| {
            let rule = EXISTING_IMMEDIATES.name;
            Finding::refuse(code, format!("{}, but {why} ({rule}=off)", simpler.reason))
        };
        let is_flipped = match self.check_side_results(inst) {
            // Half of a wider addition is no missed chance.
            Err(_) if matches!(self.func[inst].opcode.bitwise(), Some(Add | Sub)) => false,
            Err(refusal) => self.is_forced(proposal, refusal),
            Ok(()) if is_addition => self.decide(
                &SIMPLIFY,
                &proposal,
                refuse("NOT_EVALUATED", "additions are not evaluated"),
            ),
            Ok(()) => self.decide(
                &SIMPLIFY,
                &proposal,
                refuse("EXISTING_IMMEDIATE", "only readers of a move are tried"),
            ),
        };
        if is_flipped {
            self.rewrite_as(inst, simpler);
        }
        is_flipped
    }

    /// PR 208422 builds on this change.
    fn evaluates_additions(&self) -> bool {
        self.is_on(&SCALAR_ADDITIONS) || self.is_on(&EXISTING_IMMEDIATES)
    }

    /// PR 208422 builds on the fix.
    fn miscompiles_or_all_ones(&self) -> bool {
        self.job.settings.value(&OR_ALL_ONES) == "operand" && !self.is_on(&EXISTING_IMMEDIATES)
    }

    fn propose_simplifying(&self, id: InstId) -> Proposal {
        let inst = &self.func[id];
        let mut proposal = self.propose(&[id], format!("{} = {}?", self.name(id), inst.opcode));
        for reg in inst.regs().filter_map(RegOperand::id) {
            self.involve(&mut proposal, reg);
        }
        proposal
    }

    fn check_side_results(&self, inst: InstId) -> Result<(), Refusal> {
        let mut results = self.func[inst].regs().filter(|reg| reg.is_def() && reg.is_implicit());
        results.find(|reg| !reg.flags.has(Flags::DEAD)).map_or(Ok(()), |live| {
            let name = self.spell(&Operand::Reg(live.clone()));
            Err(Refusal::new("SCC_LIVE", format!("it also sets {name}, which is not marked dead")))
        })
    }

    fn simpler(
        &self,
        id: InstId,
        evaluates_additions: bool,
        miscompiles_or: bool,
    ) -> Option<Simpler> {
        let inst = &self.func[id];
        let verb = inst
            .opcode
            .bitwise()
            .filter(|verb| evaluates_additions || !matches!(verb, Add | Sub))?;
        let constant = |value: i64, reason| Simpler {
            is_copy: false,
            source: Operand::Imm(value),
            reason,
            is_wrong: false,
        };
        let first = inst.operands.get(1)?;
        if verb == Not {
            let value = self.known_value(first)?;
            return Some(constant(!value, format!("~{value} is {}", !value)));
        }
        let second = inst.operands.get(2)?;
        let (unknown, known, value) = match (self.known_value(first), self.known_value(second)) {
            (Some(a), Some(b)) => {
                let value = verb.evaluate(a as u32, b as u32) as i32;
                return Some(constant(value.into(), format!("{verb} of {a} and {b} is {value}")));
            }
            (Some(value), None) if verb != Sub => (second, first, value as i32),
            (None, Some(value)) => (first, second, value as i32),
            _ => return None,
        };
        let (symbol, keeps_unknown) = match (verb, value) {
            (Or, 0) => ('|', true),
            (And, -1) => ('&', true),
            (Xor, 0) => ('^', true),
            (Add, 0) => ('+', true),
            (Sub, 0) => ('-', true),
            (And, 0) => ('&', false),
            (Or, -1) => ('|', false),
            _ => return None,
        };
        let is_wrong = miscompiles_or && (verb, value) == (Or, -1);
        let name = self.spell(unknown);
        let result = if keeps_unknown { name.clone() } else { value.to_string() };
        let wrongly = if is_wrong { format!(", yet LLVM moves {name}") } else { String::new() };
        let source = if keeps_unknown || is_wrong { unknown } else { known }.clone();
        Some(Simpler {
            is_copy: keeps_unknown,
            source,
            reason: format!("{name} {symbol} {value} is {result}{wrongly}"),
            is_wrong,
        })
    }

    fn rewrite_as(&mut self, id: InstId, simpler: Simpler) {
        self.turn_into_move(id, simpler.source, simpler.is_copy);
        if simpler.is_wrong {
            self.trace
                .warn("wrong code: x | -1 is -1, but LLVM up to 22 keeps x (fixed by PR 189655)");
        }
    }

    /// Makes `id` a copy or a move of `source`, as part of the last step.
    pub fn turn_into_move(&mut self, id: InstId, source: Operand, is_copy: bool) {
        self.func.edit(id, |inst| {
            let is_vector_move = !is_copy && inst.opcode.has(Trait::Valu);
            // LLVM keeps the first implicit operand for a VALU move's exec, whichever it is.
            let implicit =
                inst.operands.get(inst.explicit_count()).filter(|_| is_vector_move).cloned();
            inst.opcode = if is_copy {
                "COPY"
            } else if is_vector_move {
                "V_MOV_B32_e32"
            } else {
                "S_MOV_B32"
            }
            .into();
            inst.operands.truncate(1);
            inst.operands.extend([source].into_iter().chain(implicit));
        });
        self.amend();
    }
}
