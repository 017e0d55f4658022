//! Applying the FoldList. Earlier entries may have used up what a later one counted on.

use super::definition::Round;
use super::legality::Refusal;
use super::pass::Pass;
use super::plan::Manner;
use super::uses::Offer;
use crate::code::mir::{Bundling, Flags, Inst, InstId, Operand, RegId, RegOperand, Use};
use crate::gpu::{Bank, Class, PhysReg};
use crate::trace::Fault;

#[derive(Clone)]
pub struct Entry {
    pub offer: Offer,
    pub at: Use,
    pub manner: Manner,
}

impl Pass<'_> {
    pub fn label(&self, entry: &Entry) -> String {
        let manner = match entry.manner {
            Manner::Commuted => " (commuted)",
            Manner::Shrunk => " (shrink)",
            Manner::Plain | Manner::Unchecked => "",
        };
        format!("{} → {}{manner}", self.spell(&entry.offer.value), self.use_name(entry.at))
    }

    /// Returns the operands that received an immediate.
    pub fn apply_fold_list(&mut self, round: &mut Round) -> Result<Vec<Use>, Fault> {
        let mut received = Vec::new();
        for position in 0..round.fold_list.len() {
            self.trace.may_go_on()?;
            let entry = round.fold_list[position].clone();
            let label = self.label(&entry);
            let refused = match self.apply(&entry) {
                Ok(()) => None,
                Err(refusal) => self.force_or_undo(&entry, refusal)?,
            };
            if refused.is_none() && entry.offer.value.imm().is_some() {
                received.push(entry.at);
            }
            let label = format!("{label}: {}", refused.unwrap_or("folded"));
            round.fold_list.replace(&mut self.trace, position, entry, label);
            self.amend();
        }
        Ok(received)
    }

    /// Returns the refusal's code, unless the user forced the fold.
    fn force_or_undo(
        &mut self,
        entry: &Entry,
        refusal: Refusal,
    ) -> Result<Option<&'static str>, Fault> {
        let (code, proposal) = (refusal.code, self.propose_fold(&entry.offer, entry.at));
        if self.func[entry.at.inst].reg(entry.at.index).is_none() {
            self.refuse(proposal, refusal)?;
        } else if self.is_forced(proposal, refusal) {
            self.substitute(entry, self.func[entry.at.inst].clone(), "");
            return Ok(None);
        } else if matches!(entry.manner, Manner::Commuted | Manner::Shrunk)
            && code != "EXEC_MAY_CHANGE"
            && let Some(restored) = self.commuted(&self.func[entry.at.inst])
        {
            self.func.replace(entry.at.inst, restored);
        }
        Ok(Some(code))
    }

    fn apply(&mut self, entry: &Entry) -> Result<(), Refusal> {
        let Entry { offer, at, manner } = entry;
        let mut inst = self.func[at.inst].clone();
        if inst.reg(at.index).is_none() {
            return Err(Refusal::new("RECHECK", "an earlier entry has rewritten this instruction"));
        }
        let note = match (&offer.value, manner) {
            (_, Manner::Shrunk) => return self.shrink(entry),
            (Operand::Reg(source), Manner::Plain | Manner::Commuted) => {
                self.prepare_register(entry, source)?
            }
            (&Operand::Imm(value), Manner::Plain | Manner::Commuted) => {
                if self.fold_with_op_sel(entry, value) {
                    return Ok(());
                }
                self.prepare_immediate(entry, &mut inst)?
            }
            _ => String::new(),
        };
        self.substitute(entry, inst, &note);
        Ok(())
    }

    fn prepare_register(&mut self, entry: &Entry, source: &RegOperand) -> Result<String, Refusal> {
        let Some(reg) = source.id() else { return Ok(String::new()) };
        if self.func[entry.offer.def].reads(PhysReg::EXEC) {
            self.check_same_exec(entry.offer.def, entry.at.inst)?;
        }
        let signature = self.signature(&self.func[entry.at.inst])?;
        let Some(slot) = signature.slot(entry.at.index) else { return Ok(String::new()) };
        let class = self.fit(source, slot)?;
        if self.func[reg].class == Some(class) {
            return Ok(String::new());
        }
        self.func.set_class(reg, class);
        Ok(format!(", narrowed to {class}"))
    }

    fn prepare_immediate(&self, entry: &Entry, inst: &mut Inst) -> Result<String, Refusal> {
        let Entry { offer, at, .. } = entry;
        let signature = self.signature(inst)?;
        let mut note = String::new();
        if let Some(slot) = signature.slot(at.index).filter(|slot| slot.is_tied) {
            let tied = || format!("{} shares its register with the result", slot.role);
            inst.opcode = inst.opcode.untied().ok_or_else(|| Refusal::new("TIED", tied()))?;
            inst.set_flag(
                0,
                Flags::EARLY_CLOBBER,
                self.since(22) && !inst.opcode.is_scaled_product(),
            );
            note = format!(", in {}", inst.opcode);
        }
        if self.since(21) || self.has_op_sel(inst, &signature, at.index, &offer.value) {
            self.check(inst, at.index, &offer.value)?;
        }
        Ok(note)
    }

    fn substitute(&mut self, entry: &Entry, mut inst: Inst, note: &str) {
        let Entry { offer, at, .. } = entry;
        let text = format!("{} is now {}{note}", self.use_name(*at), self.spell(&offer.value));
        let source = offer.value.reg();
        let dpp_refusal: Option<Refusal> =
            self.check_dpp_source(&inst, at.index, &offer.value).err().filter(|_| !self.since(23));
        if let Some((old, new)) = inst.id(at.index).zip(source)
            && new.id().is_some()
            && inst.bundling == Bundling::Inside
            && self.since(23)
        {
            self.update_bundle_header(at.inst, old, new);
        }
        inst.take_value(at.index, &offer.value);
        inst.set_flag(
            at.index,
            Flags::UNDEF,
            source.is_some_and(|reg| reg.flags.has(Flags::UNDEF)),
        );
        self.func.replace(at.inst, inst);
        if let Some(reg) = source.and_then(RegOperand::id) {
            self.func.clear_kills(reg);
        }
        self.step(&[at.inst, offer.def], text);
        if let Some(Refusal { reason, .. }) = dpp_refusal {
            self.trace.warn(&format!("invalid code: {reason}, which LLVM up to 22 does not check"));
        }
    }

    /// Replaces `old` with `new` in the header of the bundle that holds `member`.
    fn update_bundle_header(&mut self, member: InstId, old: RegId, new: &RegOperand) {
        let header: Option<InstId> =
            self.func.above(member).find(|&id: &InstId| self.func[id].bundling == Bundling::Opens);
        let Some(header) = header else { return };
        self.func.edit(header, |inst: &mut Inst| {
            for index in 0..inst.operands.len() {
                if inst.id(index) == Some(old) {
                    inst.repoint(index, new);
                }
            }
        });
    }

    /// Replaces an addition with a carry by its short form. The constant is left for a later fold.
    fn shrink(&mut self, entry: &Entry) -> Result<(), Refusal> {
        let id = entry.at.inst;
        self.check_vcc_is_dead(id)?;
        let long = self.func[id].clone();
        let ([sum, carry, first, second, ..], Some(result), Some(opcode)) =
            (&long.operands[..], long.reg(0), long.opcode.short())
        else {
            return Err(Refusal::new("UNKNOWN", format!("{} lacks operands", long.opcode)));
        };
        let vcc = PhysReg::new(Bank::Vcc, 0, self.gpu.wave());
        let carry_out = Operand::physical(vcc, Flags::IMPLICIT.with(Flags::DEF));
        let operands = [sum.clone(), first.clone(), second.clone(), carry_out];
        let mut short = Inst::new(opcode, operands).located_at(&long);
        short.flags.clone_from(&long.flags);
        short.add_implicit_reads(self.gpu.release);
        let text = format!(
            "{} becomes {}; the next run can fold the constant",
            self.name(id),
            short.opcode
        );

        let unused = self.new_register(self.func.class_of(result).unwrap_or(Class::vgpr(32)));
        let mut stub =
            Inst { opcode: "IMPLICIT_DEF".into(), operands: vec![sum.clone()], ..long.clone() };
        stub.repoint(0, &RegOperand::read(unused, None));
        self.func.replace(id, stub);
        let short = self.editor.func.insert_before(id, self.commuted(&short).unwrap_or(short));
        if let Some(carry) =
            carry.reg().and_then(RegOperand::id).filter(|&carry| self.func.uses(carry).len() > 0)
        {
            let copy = Inst::new(
                "COPY",
                [Operand::write(carry), Operand::physical(PhysReg::VCC, Flags::KILLED)],
            );
            self.func.insert_before(id, copy.located_at(&long));
        }
        self.step(&[short, entry.offer.def], text);
        Ok(())
    }
}
