//! The steps of ALU instructions, in each of their encodings.

use super::Op;
use super::compute::{Compute, Field, Source};
use super::decode::Decoder;
use super::operands::{Input, Parts, misread};
use super::registers::{Kind, Operand, Place};
use crate::code::mir::Inst;
use crate::exec::Stop;
use crate::exec::alu::{Alu, Number};
use crate::exec::lanes::Exchange;
use crate::gpu::{Bank, Form, Opcode, Trait};

const NEG: i64 = 1;
/// In a packed instruction it negates the upper half.
const ABS: i64 = 2;
const OP_SEL: i64 = 4;
/// On the first source of an instruction that is not packed, it selects the result's upper half.
const OP_SEL_HI: i64 = 8;

/// Pseudos whose names do not say what they compute.
const ALIASES: [(&str, &str); 9] = [
    ("S_UADDO_PSEUDO", "ADD_U32"),
    ("S_USUBO_PSEUDO", "SUB_U32"),
    ("S_ADD_CO_PSEUDO", "ADDC_U32"),
    ("S_SUB_CO_PSEUDO", "SUBB_U32"),
    ("S_MUL_I64_I32_PSEUDO", "MUL_U64"),
    ("S_MUL_U64_U32_PSEUDO", "MUL_U64"),
    ("S_CMOV_B32", "CSELECT_B32"),
    ("S_CMOV_B64", "CSELECT_B64"),
    ("V_MOV_B64_DPP_PSEUDO", "MOV_B64"),
];

/// `ADD_F32` of `V_ADD_F32_e64`.
fn stem(opcode: &Opcode) -> &str {
    let alias = ALIASES.iter().find(|(pseudo, _)| opcode.is(pseudo));
    // `V_S_RCP_F32` is `V_RCP_F32` on SGPRs.
    alias.map_or_else(|| opcode.stem().trim_start_matches("S_"), |(_, stem)| stem)
}

/// An SDWA selector.
fn selected(selector: i64) -> Option<Field> {
    Some(match selector {
        0..4 => Field::at(8 * selector as u32, 8),
        4 | 5 => Field::at(16 * (selector as u32 - 4), 16),
        6 => Field::at(0, 32),
        _ => return None,
    })
}

impl Decoder<'_> {
    /// False if `inst` is of another kind.
    pub fn operation(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let name = inst.opcode.text();
        if let Some(halves) = name.strip_prefix("V_DUAL_") {
            return self.dual(inst, halves);
        }
        let Some(form) =
            self.form(inst).filter(|_| name.starts_with("V_") || name.starts_with("S_"))
        else {
            return Ok(false);
        };
        let stem = stem(&inst.opcode);
        if let Some(stem) = stem.strip_prefix("PK_") {
            return self.packed(inst, form, stem);
        } else if let Some((verb, result)) = stem.split_once("_MIX") {
            return self.mixed(inst, form, verb, result);
        }
        let Some(alu) = Alu::named(stem, name.starts_with("S_")) else { return Ok(false) };
        let parts = self.parts(inst, form)?;
        self.unpacked(inst, &inst.opcode, form, alu, parts).map(|()| true)
    }

    fn compute(&mut self, compute: Compute) {
        self.step(Op::Compute(Box::new(compute)));
    }

    /// `opcode` and `form` are those of `inst`, or of one of its halves.
    fn unpacked(
        &mut self,
        inst: &Inst,
        opcode: &Opcode,
        form: &Form,
        alu: Alu,
        mut parts: Parts,
    ) -> Result<(), Stop> {
        let (name, wave) = (opcode.text(), self.wave);
        let is_scalar = name.starts_with("S_") || name.starts_with("V_S_");
        let mut results = parts.results.iter().copied();
        let mut compute = Compute {
            is_scalar,
            ..Compute::new(alu, (!alu.is_test).then(|| results.next()).flatten(), &[])
        };
        let writes = |bank| form.writes.iter().any(|reg| reg.bank == bank);
        let flag_out = results
            .next()
            .map(|mask| if mask.kind == Kind::LaneBits { mask } else { mask.part(0, wave as u32) });
        compute.flags_out = [
            flag_out.or(writes(Bank::Vcc).then_some(Place::vcc(wave))),
            writes(Bank::Exec)
                .then_some(Place::exec(wave))
                .or(writes(Bank::Scc).then_some(Place::scc(wave))),
        ];
        Self::add_hidden_sources(stem(opcode), name, &alu, &mut parts);
        if form.is(Trait::Dpp) || name.contains("_DPP") {
            self.dpp(&mut compute, &mut parts).ok_or_else(|| misread(inst))?;
        }
        if alu.reads_flag {
            let implicit = if is_scalar { Place::scc(wave) } else { Place::vcc(wave) };
            let explicit = (parts.sources.len() > alu.arity).then(|| parts.sources.pop()).flatten();
            compute.flag = Some(explicit.map_or(implicit.into(), |mask| mask.operand));
        }
        if parts.sources.len() != alu.arity || compute.result.is_none() != alu.is_test {
            return Err(misread(inst));
        }
        let placed = if form.is(Trait::Sdwa) {
            self.sdwa(inst, name, &mut compute, &mut parts)
        } else {
            self.whole_or_halves(opcode, &mut compute, &parts)
        };
        placed
            .and_then(|()| Self::output_modifiers(name, form, &mut compute.alu, &parts.fields))
            .ok_or_else(|| misread(inst))?;
        self.compute(compute);
        Ok(())
    }

    /// The 16-bit constant of an `S_…K`, and the old value of an `S_CMOV`.
    fn add_hidden_sources(stem: &str, name: &str, alu: &Alu, parts: &mut Parts) {
        let input = |operand| Input { operand, modifiers: None, is_tied: false };
        if ["MOVK", "ADDK", "MULK", "CMPK"].iter().any(|verb| stem.starts_with(verb)) {
            let field = Field {
                is_signed: matches!(alu.sources[0], Number::Signed(_)),
                ..Field::at(0, 16)
            };
            parts.sources.extend(
                parts
                    .fields
                    .pop()
                    .map(|constant| input(Operand::Number(field.widen(constant as u64)))),
            );
        } else if name.starts_with("S_CMOV_") {
            parts.sources.extend(parts.results.first().map(|&old| input(old.into())));
        }
    }

    /// A lane that DPP does not write keeps `old`, or for a multiply-accumulate its addend.
    fn dpp(&mut self, compute: &mut Compute, parts: &mut Parts) -> Option<()> {
        let [control, rows, banks, zeroes] =
            parts.fields.split_off(parts.fields.len().checked_sub(4)?)[..]
        else {
            return None;
        };
        let pattern = Exchange::Dpp {
            control: control as u32,
            rows: rows as u32,
            banks: banks as u32,
            zeroes: zeroes != 0,
        };
        compute.exchange = Some((pattern, [Operand::Number(0); 2]));
        if let Some(result) = compute.result {
            let old = parts.sources.iter().find(|source| source.is_tied)?.operand;
            if parts.sources[0].modifiers.is_none() {
                parts.sources.remove(0);
            }
            self.copy(result, old);
        }
        pattern.is_known().then_some(())
    }

    fn sdwa(
        &mut self,
        inst: &Inst,
        name: &str,
        compute: &mut Compute,
        parts: &mut Parts,
    ) -> Option<()> {
        let selectors = compute.alu.arity.min(2);
        let selectors = parts.fields.split_off(parts.fields.len().checked_sub(selectors)?);
        for (index, input) in parts.sources.iter().enumerate() {
            let (mut modifiers, format) =
                (input.modifiers.unwrap_or(0), compute.alu.sources[index].format());
            let is_select = name.contains("CNDMASK");
            let extends =
                if self.gpu.release >= 21 { 16 } else { i64::from(format.is_none() && !is_select) };
            let field = Field {
                is_signed: modifiers & extends != 0,
                ..selected(selectors.get(index).copied().unwrap_or(6))?
            };
            modifiers &= !extends;
            compute.sources[index] = Source {
                field,
                ..signed_source(input.operand, modifiers, compute.alu.sources[index], is_select)?
            };
        }
        if let Some(result) = compute.result {
            let (unused, field) = (parts.fields.pop()?, selected(parts.fields.pop()?)?);
            if unused == 2 {
                let old = inst.regs().find(|reg| reg.is_implicit() && reg.tied_to.is_some())?;
                self.register(old).map(|old| self.copy(result, old.into())).ok()?;
                compute.result = Some(result.part(field.shift, field.bits));
            } else {
                compute.field = Field { is_signed: unused == 1, ..field };
            }
        }
        Some(())
    }

    /// Without SDWA a source or the result can still be one half of a register.
    fn whole_or_halves(&self, opcode: &Opcode, compute: &mut Compute, parts: &Parts) -> Option<()> {
        let (name, mut is_upper) = (opcode.text(), false);
        for (index, input) in parts.sources.iter().enumerate() {
            let (mut modifiers, number) =
                (input.modifiers.unwrap_or(0), compute.alu.sources[index]);
            if name.starts_with("V_DOT") {
                // These have the modifiers of a packed instruction, and `neg` makes a source signed.
                let signs = if name.contains("_IU") { NEG } else { 0 };
                compute.alu.table |= u8::from(modifiers & signs != 0) << index;
                modifiers &= !(OP_SEL_HI | signs);
            } else if index == 0 && compute.alu.result.bits() == 16 {
                (is_upper, modifiers) = (modifiers & OP_SEL_HI != 0, modifiers & !OP_SEL_HI);
            }
            let has_halves = number.bits() == 16
                && matches!(input.operand, Operand::Place(place) if place.bits == 32);
            let field = if has_halves && modifiers & OP_SEL != 0 {
                Field::at(16, 16)
            } else {
                Field::WHOLE
            };
            modifiers &= if has_halves { !OP_SEL } else { !0 };
            compute.sources[index] = Source {
                field,
                ..signed_source(input.operand, modifiers, number, name.contains("CNDMASK"))?
            };
        }
        let Some(result) =
            compute.result.filter(|_| compute.alu.result.bits() == 16 && !compute.is_scalar)
        else {
            return Some(());
        };
        let plain = Opcode::from(name.replace("_dpp", "_e32").as_str());
        if is_upper || !plain.clears_top_half(self.gpu) {
            compute.result = Some(result.part(if is_upper { 16 } else { 0 }, 16));
        }
        (!is_upper || result.bits == 32).then_some(())
    }

    /// The fields after the sources are clamp, omod and op_sel, as far as there are any.
    fn output_modifiers(name: &str, form: &Form, alu: &mut Alu, fields: &[i64]) -> Option<()> {
        let mut fields = fields.iter().copied();
        if name.starts_with("V_BITOP3") {
            alu.table = fields.next()? as u8;
        }
        let is_float = alu.result.format().is_some();
        let may_clamp = is_float || form.is(Trait::ClampsInteger) || name.starts_with("V_DOT");
        alu.clamps = may_clamp && fields.next().is_some_and(|clamp| clamp != 0);
        if is_float && !name.starts_with("V_DOT") {
            alu.omod = fields.next().unwrap_or(0).try_into().ok().filter(|&omod| omod < 4)?;
        }
        fields.all(|field| field == 0).then_some(())
    }

    fn packed(&mut self, inst: &Inst, form: &Form, stem: &str) -> Result<bool, Stop> {
        let Some(mut alu) = Alu::named(stem, false) else { return Ok(false) };
        let (parts, bits) = (self.parts(inst, form)?, alu.result.bits());
        let is_move = stem == "MOV_B32";
        let (&[result], true) =
            (&parts.results[..], parts.sources.len() == if is_move { 2 } else { alu.arity })
        else {
            return Err(misread(inst));
        };
        // The other fields repeat the modifiers.
        alu.clamps = parts.fields.first().is_some_and(|&clamp| clamp != 0);
        let both = self.temporary(Kind::Vector, 2 * bits);
        for (half, (select, negate)) in (0..).zip([(OP_SEL, NEG), (OP_SEL_HI, ABS)]) {
            let source = |input: &Input| {
                let modifiers = input.modifiers.unwrap_or(OP_SEL_HI);
                let is_upper = modifiers & if is_move { OP_SEL } else { select } != 0;
                let source = signed_source(
                    input.operand,
                    i64::from(modifiers & negate != 0),
                    alu.sources[0],
                    false,
                )
                .filter(|_| modifiers < 16)?;
                Some(Source { field: Field::at(if is_upper { bits } else { 0 }, bits), ..source })
            };
            let sources: Option<Vec<Source>> = parts
                .sources
                .iter()
                .skip(if is_move { half as usize } else { 0 })
                .map(source)
                .collect();
            self.compute(Compute::new(
                alu,
                Some(both.part(half * bits, bits)),
                &sources.ok_or_else(|| misread(inst))?,
            ));
        }
        self.copy(result, both.into());
        Ok(true)
    }

    /// `V_FMA_MIX` and its kin: `op_sel_hi` makes a source a half, and `op_sel` says which.
    fn mixed(&mut self, inst: &Inst, form: &Form, verb: &str, result: &str) -> Result<bool, Stop> {
        if !matches!(result, "_F32" | "_F16" | "LO_F16" | "HI_F16") || form.is(Trait::Dpp) {
            return Ok(false);
        }
        let (parts, mut sources) = (self.parts(inst, form)?, Vec::new());
        let (to, widen) =
            (*parts.results.first().ok_or_else(|| misread(inst))?, Self::alu("CVT_F32_F16")?);
        for input in parts.sources.iter().take(3) {
            let (modifiers, mut operand) = (input.modifiers.unwrap_or(0), input.operand);
            if modifiers & OP_SEL_HI != 0 {
                let (wide, field) = (
                    self.temporary(Kind::Vector, 32),
                    Field::at(if modifiers & OP_SEL == 0 { 0 } else { 16 }, 16),
                );
                self.compute(Compute::new(
                    widen,
                    Some(wide),
                    &[Source { field, ..Source::plain(operand) }],
                ));
                operand = wide.into();
            } else if matches!(operand, Operand::Number(1..)) {
                return Err(misread(inst));
            }
            sources.push(
                signed_source(operand, modifiers & !(OP_SEL | OP_SEL_HI), widen.result, false)
                    .ok_or_else(|| misread(inst))?,
            );
        }
        let (sum, clamps) = (
            Self::alu(&format!("{verb}_F32"))?,
            parts.fields.first().is_some_and(|&clamp| clamp != 0),
        );
        if result == "_F32" {
            self.compute(Compute::new(sum.clamped(clamps), Some(to), &sources));
            return Ok(true);
        }
        let wide = self.temporary(Kind::Vector, 32);
        self.compute(Compute::new(sum, Some(wide), &sources));
        parts.sources.get(3).inspect(|old| self.copy(to, old.operand));
        let half = to.part(if result == "HI_F16" { 16 } else { 0 }, 16);
        self.compute(Compute::new(
            Self::alu("CVT_F16_F32")?.clamped(clamps),
            Some(half),
            &[Source::plain(wide)],
        ));
        Ok(true)
    }

    /// Both halves read their sources before either writes.
    fn dual(&mut self, inst: &Inst, halves: &str) -> Result<bool, Stop> {
        let halves: Option<(&str, &str)> = ["_gfx11", "_gfx1170", "_gfx12"]
            .into_iter()
            .find_map(|suffix: &str| halves.strip_suffix(suffix)?.split_once("_X_"));
        let Some((x, y)) = halves.filter(|_| inst.result_count() == 2) else { return Ok(false) };
        let (kept, mut next) = (self.temporary(Kind::Vector, 32), 2);
        for (half, result) in [(x, kept), (y, self.place(inst, 1)?)] {
            let opcode = Opcode::from(format!("V_{half}").as_str());
            let Some((form, alu)) =
                opcode.form(self.gpu.release).zip(Alu::named(stem(&opcode), false))
            else {
                return Ok(false);
            };
            let operands = (next..next + alu.arity).map(|at| {
                Ok(Input { operand: self.operand(inst, at)?, modifiers: None, is_tied: false })
            });
            let parts = Parts {
                results: vec![result],
                sources: operands.collect::<Result<_, Stop>>()?,
                fields: Vec::new(),
            };
            self.unpacked(inst, &opcode, form, alu, parts)?;
            next += alu.arity;
        }
        self.place(inst, 0).map(|first| self.copy(first, kept.into()))?;
        if next == inst.explicit_count() { Ok(true) } else { Err(misread(inst)) }
    }
}

/// A source with its `neg` and `abs`. `None` if it has other modifiers, or these on an integer. A
/// select takes them on any bits.
fn signed_source(
    operand: Operand,
    modifiers: i64,
    number: Number,
    is_select: bool,
) -> Option<Source> {
    let allowed = if number.format().is_some() || is_select { NEG | ABS } else { 0 };
    let sign_if = |bit| u64::from(modifiers & bit != 0) << (number.bits() - 1);
    (modifiers & !allowed == 0).then(|| Source {
        cleared: sign_if(ABS),
        flipped: sign_if(NEG),
        ..Source::plain(operand)
    })
}
