//! A copy of a REG_SEQUENCE into AGPRs becomes a sequence itself, so that constants are written
//! straight to their AGPRs.

use rustc_hash::{FxHashMap, FxHashSet};

use super::pass::{Pass, TO_AGPR};
use super::sequence::Input;
use crate::code::mir::{Flags, Inst, InstId, Operand, Reg, RegId, RegOperand, Use};
use crate::gpu::{Class, Lanes, Type};
use crate::trace::Question;

static COPY_TO_AGPR: Question =
    TO_AGPR.in_function("SIFoldOperandsImpl::foldCopyToAGPRRegSequence");

/// The sequence being built in place of a copy.
struct Builder {
    copy: InstId,
    /// The VGPR copies made so far, by what they copy.
    copies: FxHashMap<(Reg, Option<Lanes>), RegId>,
    /// The AGPRs that already fill a lane.
    placed: FxHashSet<(Reg, Option<Lanes>)>,
}

impl Pass<'_> {
    /// From LLVM 21 on this is tried on every copy.
    pub fn copy_sequence_to_agprs(&mut self, copy: InstId) -> bool {
        let reads_whole = self.func[copy].reg(1).is_some_and(|source| source.lanes.is_none());
        self.since(21) && reads_whole && self.copy_sequence_to_agprs_after_fold(copy)
    }

    pub fn copy_sequence_to_agprs_after_fold(&mut self, copy: InstId) -> bool {
        self.try_copy_sequence(copy).is_some()
    }

    fn try_copy_sequence(&mut self, copy: InstId) -> Option<()> {
        let inst = &self.func[copy];
        let destination =
            self.func[inst.result()?].class.filter(|class| class.is_agpr() && inst.is("COPY"))?;
        let source = inst.id(1)?;
        let sequence = self.func.def(source).filter(|&def| self.func[def].is("REG_SEQUENCE"))?;
        let (inputs, class) = (self.inputs(sequence), self.func[source].class?);
        let gains = if self.since(21) {
            inputs.iter().any(|input| self.gains_by_rebuilding(input, destination))
        } else {
            destination.bits > 32
        };
        let proposal =
            self.propose(&[copy, sequence], format!("build {} lane by lane?", self.name(copy)));
        if !gains
            || !self.choose(
                &COPY_TO_AGPR,
                &proposal,
                format!("the inputs of {} can go straight to AGPRs", self.name(sequence)),
            )
        {
            return None;
        }
        let mut builder =
            Builder { copy, copies: FxHashMap::default(), placed: FxHashSet::default() };
        let mut operands = vec![self.func[copy].operands[0].clone()];
        let count = if self.since(21) { inputs.len() } else { usize::from(destination.bits / 32) };
        for input in inputs.iter().take(count) {
            let operand = match self.inline_origin(input) {
                Some(value) => Operand::read(self.emit(
                    &builder,
                    "V_ACCVGPR_WRITE_B32_e64",
                    Class::agpr(32),
                    Operand::Imm(value),
                )),
                None if self.since(21) => self.lane_in_class(&mut builder, input, class)?,
                None => self.lane_in_agpr(&mut builder, input)?,
            };
            operands.push(operand);
            operands.extend(self.func[sequence].operands.get(input.at.index + 1).cloned());
        }
        self.func
            .edit(copy, |inst| (inst.opcode, inst.operands) = ("REG_SEQUENCE".into(), operands));
        self.amend();
        Some(())
    }

    fn inline_origin(&self, input: &Input) -> Option<i64> {
        let value = self.func.operand(input.origin)?.imm()?;
        (input.lanes?.bits == 32 && Type::I32.is_inline(value, &self.gpu)).then_some(value)
    }

    /// Whether an input is anything but an AGPR that fits its lane already.
    fn gains_by_rebuilding(&self, input: &Input, destination: Class) -> bool {
        let register = |at| self.func.operand(at).and_then(Operand::reg);
        let class =
            register(input.origin).or(register(input.at)).and_then(|reg| self.func.class_of(reg));
        let fits = class.is_some_and(|class| destination.narrowed(input.lanes, class).is_some());
        register(input.at).is_some_and(|reg| reg.lanes.is_none())
            && (self.inline_origin(input).is_some() || !fits)
    }

    /// The register at `at`, which gains a reader and so is no longer killed there.
    fn reuse(&mut self, at: Use) -> Option<RegOperand> {
        self.func.edit(at.inst, |inst| inst.set_flag(at.index, Flags::KILLED, false));
        self.func.operand(at)?.reg().cloned()
    }

    fn emit(&mut self, builder: &Builder, opcode: &str, class: Class, source: Operand) -> RegId {
        let result = self.new_register(class);
        let mut inst = Inst::new(opcode, [Operand::write(result), source])
            .located_at(&self.func[builder.copy]);
        inst.add_implicit_reads(self.gpu.release);
        self.func.insert_before(builder.copy, inst);
        result
    }

    fn shared_copy(&mut self, builder: &mut Builder, source: RegOperand, class: Class) -> Operand {
        let key = (source.reg.clone(), source.lanes);
        let known = builder.copies.get(&key).copied();
        let copy = known.unwrap_or_else(|| self.emit(builder, "COPY", class, Operand::Reg(source)));
        builder.copies.insert(key, copy);
        Operand::read(copy)
    }

    /// The input in the class that its lane has in the old sequence.
    fn lane_in_class(
        &mut self,
        builder: &mut Builder,
        input: &Input,
        sequence: Class,
    ) -> Option<Operand> {
        let source = self.reuse(input.at)?;
        let wanted = sequence.part(input.lanes).unwrap_or(sequence);
        let fits = self.func.class_read_by(&source).is_some_and(|class| wanted.contains(class));
        Some(if fits { Operand::Reg(source) } else { self.shared_copy(builder, source, wanted) })
    }

    /// Up to LLVM 20 each lane gets an AGPR of its own, by way of a VGPR where it must.
    fn lane_in_agpr(&mut self, builder: &mut Builder, input: &Input) -> Option<Operand> {
        let is_literal = self.func.operand(input.origin)?.imm().is_some();
        let source = self.reuse(if is_literal { input.last_register } else { input.origin })?;
        if self.is_in_bank(&source, Class::is_agpr)
            && builder.placed.insert((source.reg.clone(), source.lanes))
        {
            return Some(Operand::Reg(source));
        }
        let lane = if self.is_in_bank(&source, Class::is_agpr)
            || self.is_in_bank(&source, Class::is_scalar)
        {
            let vgpr = self.shared_copy(builder, source, Class::vgpr(32));
            self.emit(builder, "V_ACCVGPR_WRITE_B32_e64", Class::agpr(32), vgpr)
        } else {
            self.emit(builder, "COPY", Class::agpr(32), Operand::Reg(source))
        };
        Some(Operand::read(lane))
    }
}
