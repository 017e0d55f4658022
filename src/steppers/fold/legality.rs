//! Whether a value may stand in an operand, given what the rest of the instruction holds.

use super::pass::Pass;
use super::rules::{NARROW_CLASSES, SHARED_LITERAL};
use crate::code::mir::{Inst, Operand, RegId, RegOperand};
use crate::gpu::{Bank, Class, Constants, Feature, Role, Signature, Slot, Trait};

#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: &'static str,
    pub reason: String,
    /// Other registers that the reason names.
    pub involved: Vec<RegId>,
}

impl Refusal {
    pub fn new(code: &'static str, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), involved: Vec::new() }
    }
}

/// A value that is to go into one operand.
struct Placement<'a> {
    inst: &'a Inst,
    signature: &'a Signature,
    index: usize,
    slot: &'a Slot,
    value: &'a Operand,
}

impl Pass<'_> {
    /// Whether operand `index` of `inst` may be `value`.
    pub fn check(&self, inst: &Inst, index: usize, value: &Operand) -> Result<(), Refusal> {
        let signature = &*self.signature(inst)?;
        let Some(slot) = signature.slot(index).filter(|_| !signature.form.is(Trait::Variadic))
        else {
            let reason =
                format!("operands of {} have no class, so nothing folds there", inst.opcode);
            return Err(Refusal::new("NO_OPERAND_CLASS", reason));
        };
        let placement = Placement { inst, signature, index, slot, value };
        match value {
            Operand::Reg(reg) => drop(self.fit(reg, slot)?),
            _ => self.check_constant(&placement)?,
        }
        if self.since(23) {
            self.check_dpp_source(inst, index, value)?;
        }
        match signature.constant_bus {
            Some(limit) => self.check_constant_bus(&placement, limit),
            None if signature.form.is(Trait::Salu) && self.is_literal(value, slot) => {
                self.check_one_literal(&placement)
            }
            None => Ok(()),
        }
    }

    /// Before gfx11.5, src1 of a DPP instruction must be a VGPR. LLVM checks that from 23 on.
    pub fn check_dpp_source(
        &self,
        inst: &Inst,
        index: usize,
        value: &Operand,
    ) -> Result<(), Refusal> {
        let is_restricted: bool = inst.opcode.has(Trait::Dpp)
            && self
                .signature(inst)?
                .slot(index)
                .is_some_and(|slot: &Slot| slot.role == Role::Source(1))
            && !self.gpu.has(Feature::DppScalarSource);
        let code: &str = match value {
            Operand::Imm(_) if is_restricted => "REGISTER_ONLY",
            Operand::Reg(reg) if is_restricted && self.is_in_bank(reg, Class::is_scalar) => "BANK",
            _ => return Ok(()),
        };
        Err(Refusal::new(
            code,
            format!("src1 of a DPP instruction takes only a VGPR on {}", self.gpu.name),
        ))
    }

    /// The class that `reg` must have to stand in `slot`.
    pub fn fit(&self, reg: &RegOperand, slot: &Slot) -> Result<Class, Refusal> {
        let name = || self.spell(&Operand::Reg(reg.clone()));
        let Slot { role, class: wanted, .. } = *slot;
        let Some(class) = self.func.class_of(reg) else {
            return Err(Refusal::new(
                "UNKNOWN",
                format!("the rules do not know the class of {}", name()),
            ));
        };
        let bits = reg.lanes.map_or(class.bits, |lanes| lanes.bits);
        let (code, reason) = match class.narrowed(reg.lanes, wanted) {
            _ if slot.constants == Constants::Embedded => {
                ("BANK", format!("{role} takes only a constant"))
            }
            Some(narrowed)
                if narrowed == class || (self.is_on(&NARROW_CLASSES) && reg.id().is_some()) =>
            {
                return Ok(narrowed);
            }
            Some(narrowed) => {
                ("CLASS", format!("{role} needs {narrowed}, and this LLVM does not narrow {class}"))
            }
            None if !class.shares_a_bank_with(wanted) => (
                "BANK",
                format!(
                    "{role} takes only {}, and {} is {}",
                    wanted.banks(),
                    name(),
                    class.banks()
                ),
            ),
            None if bits != wanted.bits => {
                ("WIDTH", format!("{role} is {} bits wide, and {} has {bits}", wanted.bits, name()))
            }
            None => (
                "ALIGNMENT",
                format!("{} is not aligned as {role} needs on {}", name(), self.gpu.name),
            ),
        };
        Err(Refusal::new(code, reason))
    }

    /// Frame indices and addresses count as literals.
    pub fn is_literal(&self, value: &Operand, slot: &Slot) -> bool {
        value.reg().is_none() && !value.imm().is_some_and(|value| slot.is_inline(value, &self.gpu))
    }

    fn check_constant(&self, placement: &Placement) -> Result<(), Refusal> {
        let Placement { inst, signature, slot, value, .. } = *placement;
        let Slot { role, constants, ty, .. } = *slot;
        let problem = value.imm().and_then(|value| ty.literal_problem(value, &self.gpu));
        let has_room = !signature.form.is(Trait::Vop3) || self.gpu.has(Feature::Vop3Literal);
        let not_inline = |rule: String| format!("{} is not inline, and {rule}", self.spell(value));
        let (code, reason) = match (constants, problem) {
            (Constants::None, _) if slot.is_tied => {
                ("TIED", format!("{role} shares its register with the result"))
            }
            (Constants::None, _) => (
                "REGISTER_ONLY",
                format!("{role} of {} takes only {}", inst.opcode, slot.class.banks()),
            ),
            (Constants::Literal, Some(problem)) if has_room => {
                ("LITERAL_64", format!("a literal has 32 bits, so {problem}"))
            }
            _ if !self.is_literal(value, slot)
                && self.since(21)
                && inst.opcode.misreads_inline_constants(&self.gpu) =>
            {
                ("NO_INLINE", format!("{} misreads inline constants", inst.opcode))
            }
            _ if !self.is_literal(value, slot) && problem.is_none() => return Ok(()),
            (Constants::Inline, _) => {
                ("NO_LITERAL", not_inline(format!("{role} takes no literal")))
            }
            _ if !has_room => {
                ("NO_LITERAL", not_inline(format!("VOP3 takes no literal on {}", self.gpu.name)))
            }
            _ => return Ok(()),
        };
        Err(Refusal::new(code, reason))
    }

    /// The literals in the other operands that `value` cannot share.
    fn other_literals<'a>(&self, placement: &Placement<'a>) -> Vec<&'a Operand> {
        let Placement { inst, signature, index, value, .. } = *placement;
        let mut literals: Vec<&Operand> = Vec::new();
        for (other, operand) in
            inst.operands.iter().enumerate().filter(|(other, _)| *other != index)
        {
            let is_literal = match signature.slot(other) {
                Some(slot) => self.is_literal(operand, slot),
                None => matches!(operand, Operand::Global(_) | Operand::Frame(_)),
            };
            let is_scalar_frame =
                signature.form.is(Trait::Salu) && matches!(operand, Operand::Frame(_));
            let is_repeat =
                self.is_on(&SHARED_LITERAL) && (operand == value || literals.contains(&operand));
            // LLVM 21 alone leaves it to frame lowering to find room for a frame index.
            let is_shared = if is_scalar_frame {
                self.gpu.release == 21 && value.imm().is_some()
            } else {
                is_repeat
            };
            if is_literal && !is_shared {
                literals.push(operand);
            }
        }
        literals
    }

    fn check_one_literal(&self, placement: &Placement) -> Result<(), Refusal> {
        let Some(other) = self.other_literals(placement).pop() else { return Ok(()) };
        let held = self.spell(other);
        let again =
            if other == placement.value { ", which this LLVM cannot use twice" } else { "" };
        Err(Refusal::new("SECOND_LITERAL", format!("its one literal is already {held}{again}")))
    }

    fn check_constant_bus(&self, placement: &Placement, limit: usize) -> Result<(), Refusal> {
        let Placement { inst, index, slot, value, .. } = *placement;
        if self.is_literal(value, slot) {
            self.check_one_literal(placement)?;
        } else if !value.reg().is_some_and(|reg| self.uses_constant_bus(reg)) {
            return Ok(());
        }
        let mut readers = self.other_literals(placement);
        for (_, operand) in inst.operands.iter().enumerate().filter(|(other, _)| *other != index) {
            let is_scalar =
                operand.reg().is_some_and(|reg| !reg.is_def() && self.uses_constant_bus(reg));
            if is_scalar
                && !readers.iter().chain([&value]).any(|known| known.is_same_value(operand))
            {
                readers.push(operand);
            }
        }
        if readers.len() < limit {
            return Ok(());
        }
        let names: Vec<String> = readers.iter().map(|reader| self.spell(reader)).collect();
        let take = if names.len() == 1 { "takes" } else { "take" };
        let reads = if limit == 1 { "the one read" } else { "both reads" };
        let owner = if limit < self.gpu.constant_bus() { "a 64-bit shift" } else { &self.gpu.name };
        Err(Refusal {
            code: "CONSTANT_BUS",
            reason: format!(
                "constant bus: {} already {take} {reads} that {owner} allows",
                names.join(" and ")
            ),
            involved: readers.iter().filter_map(|reader| reader.reg()?.id()).collect(),
        })
    }

    fn uses_constant_bus(&self, reg: &RegOperand) -> bool {
        match reg.physical() {
            Some(null) if null.bank == Bank::Null => false,
            Some(own) if reg.is_implicit() => {
                own.first() == 0 && matches!(own.bank, Bank::Vcc | Bank::M0)
            }
            _ => self.is_in_bank(reg, Class::is_scalar),
        }
    }
}
