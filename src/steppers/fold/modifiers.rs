//! Output modifiers: a clamp or a scaling by 2, 4 or 0.5 moves into the instruction that feeds it.

use super::legality::Refusal;
use super::packed::HIGH_READS_HIGH;
use super::pass::{FOLD, Pass};
use crate::code::mir::{Inst, InstId, Operand, Promise, RegId};
use crate::gpu::Arithmetic::{Add, Max, Mul};
use crate::gpu::{Class, Signature, Trait, Type};
use crate::trace::{Fault, Question};

static FOLD_CLAMP: Question = FOLD.in_function("SIFoldOperandsImpl::tryFoldClamp");
static FOLD_OMOD: Question = FOLD.in_function("SIFoldOperandsImpl::tryFoldOMod");

/// The factors that omod 1, 2 and 3 stand for, with their bits as half, float and double.
const FACTORS: [(&str, u16, u32, u64); 3] = [
    ("2", 0x4000, 0x4000_0000, 0x400 << 52),
    ("4", 0x4400, 0x4080_0000, 0x401 << 52),
    ("0.5", 0x3800, 0x3f00_0000, 0x3fe << 52),
];

/// Whether src0 or src1 has a modifier.
pub fn modifies_a_source(signature: &Signature, inst: &Inst) -> bool {
    signature.source_pair().into_iter().flatten().any(|slot| inst.is_set(slot.modifiers))
}

fn ensure(holds: bool, code: &'static str, reason: impl FnOnce() -> String) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::new(code, reason())) }
}

impl Pass<'_> {
    pub fn fold_clamp(&mut self, id: InstId) -> Result<(), Fault> {
        let Some((source, def)) = self.clamped(id) else { return Ok(()) };
        let proposal = self
            .propose(&[def, id], format!("the clamp {} into {}?", self.name(id), self.name(def)));
        match self.clamp_field(id, source, def) {
            Err(refusal) => self.refuse(proposal, refusal)?,
            Ok(field) if self.choose(&FOLD_CLAMP, &proposal, "only the clamp reads it") => {
                let clamp = &self.func[id];
                if clamp.imm(1) != clamp.imm(3) {
                    self.editor.trace.warn(
                        "wrong code: one source has a modifier, so this is not max(x, x), and the fold loses it (issue 224517)",
                    );
                }
                self.absorb(id, def, field, 1, false);
            }
            Ok(_) => {}
        }
        Ok(())
    }

    /// For `max(x, x)` with the clamp bit: x, and the instruction behind it and any copies.
    fn clamped(&self, id: InstId) -> Option<(RegId, InstId)> {
        let inst = &self.func[id];
        inst.opcode.arithmetic().filter(|(operation, _)| *operation == Max)?;
        let source = inst
            .reg(2)
            .filter(|source| source.lanes.is_none() && inst.imm(5).is_some_and(|clamp| clamp != 0))?
            .id()?;
        let copied = |&reg: &RegId| {
            let def = &self.func[self.func.def(reg)?];
            def.reg(1).filter(|_| def.is("COPY") && self.since(21))?.id()
        };
        let chain = std::iter::successors(Some(source), copied).take(self.func.registers().len());
        let def = self.func.def(chain.last()?).filter(|&def| def != id)?;
        inst.operands[2].is_same_value(&inst.operands[4]).then_some((source, def))
    }

    fn clamp_field(&self, id: InstId, source: RegId, def: InstId) -> Result<usize, Refusal> {
        let (inst, producer) = (&self.func[id], &self.func[def]);
        let own = self.signature(inst)?;
        let plain = Some(if inst.is("V_PK_MAX_F16") { HIGH_READS_HIGH } else { 0 });
        let has_modifiers = inst.is_set(own.omod) || (inst.imm(1) != plain && inst.imm(3) != plain);
        ensure(!has_modifiers, "MODIFIERS", || "the clamp has modifiers of its own".into())?;
        self.check_sole_reader(id, source)?;
        let theirs = self.signature(producer)?;
        let field = theirs.clamp.ok_or_else(|| {
            Refusal::new("NO_CLAMP_BIT", format!("{} has no float clamp", producer.opcode))
        })?;
        ensure(theirs.form.clamps_like(own.form), "CLAMP_TYPE", || {
            format!("{} clamps another kind of result", producer.opcode)
        })?;
        self.check_no_trap(&[id, def])?;
        Ok(field)
    }

    pub fn fold_omod(&mut self, id: InstId) -> Result<bool, Fault> {
        let Some((source, factor)) = self.scaled(id) else { return Ok(false) };
        let Some(def) = self.func.def(source).filter(|&def| def != id) else {
            return Ok(false);
        };
        let asked = format!(
            "the factor {} of {} into {} as omod?",
            FACTORS[factor].0,
            self.name(id),
            self.name(def)
        );
        let proposal = self.propose(&[def, id], asked);
        match self.omod_field(id, source, def) {
            Err(refusal) => self.refuse(proposal, refusal)?,
            Ok(field) if self.choose(&FOLD_OMOD, &proposal, "the float mode allows it") => {
                self.absorb(id, def, field, factor as i64 + 1, self.since(20));
                return Ok(true);
            }
            Ok(_) => {}
        }
        Ok(false)
    }

    /// For `x + x` or x times a factor that omod has: x, and the factor's place in [`FACTORS`].
    fn scaled(&self, id: InstId) -> Option<(RegId, usize)> {
        let inst = &self.func[id];
        let (operation, ty) = inst.opcode.arithmetic()?;
        let (source, factor) = match (operation, inst.operands.get(2)?, inst.operands.get(4)?) {
            (Add, first, second) if first.is_same_value(second) => (first, 0),
            (Mul, &Operand::Imm(bits), source) | (Mul, source, &Operand::Imm(bits)) => {
                let is_factor = |&(_, half, float, double): &(&str, u16, u32, u64)| match ty {
                    Type::F16 => bits as u16 == half,
                    Type::F32 => bits as u32 == float,
                    _ => bits as u64 == double,
                };
                (source, FACTORS.iter().position(is_factor)?)
            }
            _ => return None,
        };
        Some((source.reg().filter(|source| source.lanes.is_none())?.id()?, factor))
    }

    fn omod_field(&self, id: InstId, source: RegId, def: InstId) -> Result<usize, Refusal> {
        let (inst, producer) = (&self.func[id], &self.func[def]);
        let (arithmetic, own) = (inst.opcode.arithmetic(), self.signature(inst)?);
        let mode = self.func.float_mode(self.job.input.module, self.job.function, self.gpu.release);
        ensure(!mode.is_ieee, "IEEE_MODE", || "the hardware ignores omod in IEEE mode".into())?;
        let ignores_zero_signs = mode.ignores_zero_signs && !self.since(23);
        ensure(inst.promises(Promise::NoSignedZeros) || ignores_zero_signs, "NO_NSZ", || {
            format!("omod loses -0, and {} is not nsz", self.name(id))
        })?;
        let is_single = matches!(arithmetic, Some((_, Type::F32)));
        let keeps =
            if is_single { mode.keeps_single_denormals } else { mode.keeps_other_denormals };
        ensure(!keeps, "DENORMALS", || {
            "the hardware ignores omod unless denormals are flushed".into()
        })?;
        let has_modifiers =
            modifies_a_source(&own, inst) || inst.is_set(own.clamp) || inst.is_set(own.omod);
        ensure(!has_modifiers, "MODIFIERS", || {
            format!("{} has modifiers of its own", self.name(id))
        })?;
        self.check_sole_reader(id, source)?;
        let fields = self.signature(producer)?;
        let field = fields.omod.ok_or_else(|| {
            Refusal::new("NO_OMOD_FIELD", format!("{} has no omod", producer.opcode))
        })?;
        let is_taken = producer.is_set(fields.omod) || producer.is_set(fields.clamp);
        ensure(!is_taken, "ALREADY_SET", || {
            format!("{} already has omod or clamp", self.name(def))
        })?;
        self.check_no_trap(&[def, id][..if matches!(arithmetic, Some((Mul, _))) { 2 } else { 1 }])?;
        Ok(field)
    }

    fn check_sole_reader(&self, id: InstId, source: RegId) -> Result<(), Refusal> {
        self.func.uses(source).find(|at| at.inst != id).map_or(Ok(()), |other| {
            let reason = format!("{} also reads {}", self.name(other.inst), self.func[source].name);
            Err(Refusal::new("MULTIPLE_USERS", reason))
        })
    }

    fn check_no_trap(&self, insts: &[InstId]) -> Result<(), Refusal> {
        let traps = |inst| self.signature(inst).is_ok_and(|own| own.form.is(Trait::Traps));
        let may_trap = |inst| traps(inst) && !inst.promises(Promise::NoExceptions);
        insts.iter().find(|&&inst| may_trap(&self.func[inst])).map_or(Ok(()), |&inst| {
            Err(Refusal::new(
                "FP_EXCEPTION",
                format!("{} may raise an exception: it lacks nofpexcept", self.name(inst)),
            ))
        })
    }

    /// Sets a field of `def` and lets it stand in for `id`.
    fn absorb(&mut self, id: InstId, def: InstId, field: usize, value: i64, clears_kills: bool) {
        let mut producer = self.func[def].clone();
        producer.set(field, Operand::Imm(value));
        let Some((old, new)) = self.func[id].result().zip(producer.result()) else { return };
        // An output modifier needs the long encoding anyway, so nothing is gained by the tie.
        let twin = self.three_address(&producer);
        if twin.is_some() && !producer.opcode.is_accumulate_of(&self.gpu) {
            self.leave_gap(format!("{} may have no encoding on this GPU", producer.opcode));
        }
        self.func.replace(def, twin.unwrap_or(producer));
        if self.func[new].class.is_some_and(Class::is_scalar) {
            let copy = Inst::new("COPY", [Operand::write(old), Operand::read(new)]);
            self.editor.func.replace(id, copy.located_at(&self.editor.func[id]));
        } else {
            self.func.erase(id);
            self.func.replace_uses(old, new);
        }
        if clears_kills {
            self.func.clear_kills(new);
        }
        self.amend();
    }
}
