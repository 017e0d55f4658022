//! The steps of the instructions that only move bits: copies, spills, indexed moves and lane moves.

use super::Op;
use super::compute::{Compute, Source};
use super::decode::Decoder;
use super::operands::{Input, SCRATCH_OF_A_LANE, misread, number};
use super::registers::{Kind, Operand, Place};
use super::transfer::Indexed;
use crate::code::mir::{self, Inst};
use crate::exec::Stop;
use crate::exec::lanes::Exchange;
use crate::exec::memory::GLOBALS;

/// LLVM's number for the subregister `sub0`. Those of the others differ between releases.
const SUB0: i64 = 3;

impl Decoder<'_> {
    /// False if `inst` is of another kind.
    pub fn movement(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let name = inst.opcode.text();
        match name.strip_suffix("_term").unwrap_or(name) {
            "COPY"
            | "WQM"
            | "SOFT_WQM"
            | "STRICT_WWM"
            | "STRICT_WQM"
            | "ARITH_FENCE"
            | "EXIT_STRICT_WWM"
            | "S_INVERSE_BALLOT_U32"
            | "S_INVERSE_BALLOT_U64" => {
                let (to, from) = (self.place(inst, 0)?, self.operand(inst, 1)?);
                self.converting_copy(to, from)?;
            }
            "S_MOV_B32"
            | "S_MOV_B64"
            | "S_MOV_B64_IMM_PSEUDO"
            | "V_MOV_B32_e32"
            | "V_MOV_B64_e32"
            | "V_MOV_B64_PSEUDO"
            | "AV_MOV_B32_IMM_PSEUDO"
            | "AV_MOV_B64_IMM_PSEUDO"
            | "V_ACCVGPR_MOV_B32"
            | "V_ACCVGPR_READ_B32_e64"
            | "V_ACCVGPR_WRITE_B32_e64" => {
                let (to, from) = (self.place(inst, 0)?, self.operand(inst, 1)?);
                self.copy(to, from);
            }
            "WWM_COPY" => {
                let (to, from) = (self.place(inst, 0)?, self.operand(inst, 1)?);
                self.in_all_lanes(|decoder| decoder.copy(to, from));
            }
            "REG_SEQUENCE" => {
                (1..inst.explicit_count()).step_by(2).try_for_each(|at| self.insert(inst, at))?;
            }
            "INSERT_SUBREG" => {
                let (to, from) = (self.place(inst, 0)?, self.operand(inst, 1)?);
                self.copy(to, from);
                self.insert(inst, 2)?;
            }
            // Before LLVM 23, an immediate precedes the source and its subregister index.
            "SUBREG_TO_REG" => self.insert(inst, inst.explicit_count().saturating_sub(2))?,
            "V_SWAP_B32" | "V_SWAP_B16" => {
                let [first, second, for_first, for_second] =
                    [0, 1, 2, 3].map(|at| self.place(inst, at));
                let kept = self.temporary(Kind::Vector, 32);
                self.copy(kept, for_second?.into());
                self.copy(first?, for_first?.into());
                self.copy(second?, kept.into());
            }
            "SI_INIT_M0" => self.operand(inst, 0).map(|from| self.copy(Place::M0, from))?,
            "S_GETPC_B64" | "S_GETPC_B64_pseudo" => self.load_number(inst, GLOBALS)?,
            "GET_GROUPSTATICSIZE" => {
                self.load_number(inst, self.subject.globals.end_of_static_lds())?;
            }
            "SI_PC_ADD_REL_OFFSET" => {
                let Some(mir::Operand::Global(text)) = inst.operands.get(1) else {
                    return Err(misread(inst));
                };
                self.load_number(inst, self.symbol(text)?.0)?;
            }
            _ => return Ok(self.lane_move(inst)? || self.spill(inst)? || self.indexed(inst)?),
        }
        Ok(true)
    }

    fn load_number(&mut self, inst: &Inst, value: u64) -> Result<(), Stop> {
        self.place(inst, 0).map(|to| self.copy(to, Operand::Number(value)))
    }

    /// Puts operand `at` in the part of the result that the next one names.
    fn insert(&mut self, inst: &Inst, at: usize) -> Result<(), Stop> {
        let (whole, from) = (self.place(inst, 0)?, self.operand(inst, at)?);
        let lanes = inst
            .lanes(at + 1)
            .filter(|lanes| u32::from(lanes.offset + lanes.bits) <= whole.bits)
            .ok_or_else(|| misread(inst))?;
        self.copy(whole.part(lanes.offset.into(), lanes.bits.into()), from);
        Ok(())
    }

    /// A copy to or from SCC or a `vreg_1` is a compare or a select.
    fn converting_copy(&mut self, to: Place, from: Operand) -> Result<(), Stop> {
        let (scc, zero) = (Place::scc(self.wave), Source::plain(Operand::Number(0)));
        let Operand::Place(source) = from else {
            self.copy(to, from);
            return Ok(());
        };
        let is_scalar = to.kind == Kind::Scalar;
        let compute = if to == scc && source != scc && !self.is_just_selected
            || to.kind == Kind::LaneBits && source.kind == Kind::Vector
        {
            Compute {
                flags_out: [Some(to), None],
                ..Compute::new(Self::alu("CMP_LG_U64")?, None, &[Source::plain(from), zero])
            }
        } else if source == scc && to != scc && !self.is_just_selected
            || source.kind == Kind::LaneBits && to.kind == Kind::Vector
        {
            let truth = Source::plain(Operand::Number(if source == scc { 1 } else { u64::MAX }));
            Compute {
                flag: Some(from),
                ..Compute::new(Self::alu("CSELECT_B64")?, Some(to), &[truth, zero])
            }
        } else {
            self.copy(to, from);
            return Ok(());
        };
        self.step(Op::Compute(Box::new(Compute { is_scalar, ..compute })));
        Ok(())
    }

    fn lane_move(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let name = inst.opcode.text();
        let is_exchange = name.starts_with("V_PERMLANE") || name.starts_with("DS_SWIZZLE");
        let op = match name.trim_end_matches("_agpr") {
            "V_READFIRSTLANE_B32" => {
                Op::ReadLane { to: self.place(inst, 0)?, from: self.operand(inst, 1)?, lane: None }
            }
            "V_READLANE_B32" | "SI_RESTORE_S32_FROM_VGPR" => Op::ReadLane {
                to: self.place(inst, 0)?,
                from: self.operand(inst, 1)?,
                lane: Some(self.operand(inst, 2)?),
            },
            "V_WRITELANE_B32" | "SI_SPILL_S32_TO_VGPR" => {
                let (to, old) = (self.place(inst, 0)?, self.operand(inst, 3)?);
                self.in_all_lanes(|decoder| decoder.copy(to, old));
                Op::WriteLane { to, from: self.operand(inst, 1)?, lane: self.operand(inst, 2)? }
            }
            "DS_BPERMUTE_B32" | "DS_PERMUTE_B32" => Op::Permute {
                to: self.place(inst, 0)?,
                address: self.operand(inst, 1)?,
                from: self.operand(inst, 2)?,
                offset: number(inst, 3)? as u64 & 0xffff,
                scatters: name.starts_with("DS_PERMUTE"),
            },
            "V_SET_INACTIVE_B32" | "V_SET_INACTIVE_B64" => {
                return self.set_inactive(inst).map(|()| true);
            }
            _ if is_exchange => return self.exchange(inst),
            _ => return Ok(false),
        };
        self.step(op);
        Ok(true)
    }

    /// From LLVM 20 on it is a select within the whole-wave region, once there is one.
    fn set_inactive(&mut self, inst: &Inst) -> Result<(), Stop> {
        let parts = self.parts(inst, self.form(inst).ok_or_else(|| misread(inst))?)?;
        let (&[to], [active, inactive, rest @ ..]) = (&parts.results[..], &parts.sources[..])
        else {
            return Err(misread(inst));
        };
        if parts.sources.iter().any(|source| source.modifiers.is_some_and(|bits| bits != 0)) {
            return Err(misread(inst));
        }
        let mask = rest
            .first()
            .filter(|_| self.has_whole_wave_regions)
            .map_or(Place::exec(self.wave).into(), |mask| mask.operand);
        let select = Compute::new(
            Self::alu("CSELECT_B64")?,
            Some(to),
            &[active, inactive].map(|it| Source::plain(it.operand)),
        );
        self.in_all_lanes(|decoder| {
            decoder.step(Op::Compute(Box::new(Compute { flag: Some(mask), ..select })));
        });
        Ok(())
    }

    fn exchange(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let Some(form) = self.form(inst) else { return Ok(false) };
        let (parts, name) = (self.parts(inst, form)?, inst.opcode.text());
        let (none, has_op_sel) = (Operand::Number(0), |source: &Input| {
            source.modifiers.is_some_and(|bits| bits & 4 != 0)
        });
        let (pattern, selectors) = match (name, &parts.sources[..], &parts.fields[..]) {
            ("DS_SWIZZLE_B32", [_], &[pattern, 0]) => {
                (Exchange::Swizzle(pattern as u32 & 0xffff), [none; 2])
            }
            ("V_PERMLANE64_B32", [_], []) => (Exchange::Halves, [none; 2]),
            ("V_PERMLANE16_B32_e64" | "V_PERMLANEX16_B32_e64", [value, low, high, old], _) => {
                self.copy(parts.results[0], old.operand);
                let rows = Exchange::Rows {
                    selectors: 0,
                    crosses: name.contains('X'),
                    reads_inactive: has_op_sel(value),
                    zeroes: has_op_sel(low),
                };
                (rows, [low.operand, high.operand])
            }
            _ => return Ok(false),
        };
        let moved = Compute::new(
            Self::alu("MOV_B32")?,
            Some(parts.results[0]),
            &[Source::plain(parts.sources[0].operand)],
        );
        self.step(Op::Compute(Box::new(Compute { exchange: Some((pattern, selectors)), ..moved })));
        if pattern.is_known() { Ok(true) } else { Err(misread(inst)) }
    }

    fn spill(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let Some(name) = inst.opcode.text().strip_prefix("SI_SPILL_") else { return Ok(false) };
        let register = self.place(inst, 0)?;
        let offset = if name.starts_with('S') {
            0
        } else {
            8 * number(inst, 3)?.clamp(0, SCRATCH_OF_A_LANE.into()) as u32
        };
        let slot = self.spill_slot(inst, 1, register.kind)?;
        if offset + register.bits > slot.bits || !offset.is_multiple_of(32) {
            return Err(misread(inst));
        }
        let slot = slot.part(offset, register.bits);
        let (to, from) = if name.ends_with("_SAVE") { (slot, register) } else { (register, slot) };
        if name.starts_with("WWM_") {
            self.in_all_lanes(|decoder| decoder.copy(to, from.into()));
        } else {
            self.copy(to, from.into());
        }
        Ok(true)
    }

    /// Moves to or from the register at an index that is known only at run time.
    fn indexed(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let name = inst.opcode.text();
        let is = |start: &str| name.starts_with(start);
        let from_sub0 = |at| if number(inst, at)? == SUB0 { Ok(0) } else { Err(misread(inst)) };
        let (m0, gpr_index) = (Place::M0.into(), Place::M0.part(0, 8).into());
        // The operand that holds the vector or its first element, the index, an offset, and the other operand.
        let (vector, index, offset, other, writes) = match name {
            "S_SET_GPR_IDX_ON" => {
                return self
                    .operand(inst, 0)
                    .map(|index| self.copy(Place::M0.part(0, 8), index))
                    .map(|()| true);
            }
            "V_MOVRELS_B32_e32" | "S_MOVRELS_B32" | "S_MOVRELS_B64" => (1, m0, 0, 0, false),
            "V_MOVRELD_B32_e32" | "S_MOVRELD_B32" | "S_MOVRELD_B64" => (0, m0, 0, 1, true),
            "V_MOV_B32_indirect_read" => (1, gpr_index, 0, 0, false),
            "V_MOV_B32_indirect_write" => (0, gpr_index, 0, 1, true),
            _ if is("SI_INDIRECT_SRC_") => (1, self.operand(inst, 2)?, number(inst, 3)?, 0, false),
            _ if is("SI_INDIRECT_DST_") => (0, self.operand(inst, 2)?, number(inst, 3)?, 4, true),
            _ if is("V_INDIRECT_REG_READ_GPR_IDX_") => {
                (1, self.operand(inst, 2)?, from_sub0(3)?, 0, false)
            }
            _ if is("V_INDIRECT_REG_WRITE_GPR_IDX_") => {
                (0, self.operand(inst, 3)?, from_sub0(4)?, 2, true)
            }
            _ if name.contains("_INDIRECT_REG_WRITE_MOVREL_B32") => (0, m0, from_sub0(3)?, 2, true),
            _ => return Ok(false),
        };
        let named = inst.reg(vector).ok_or_else(|| misread(inst))?;
        let place = self.register(named)?;
        if writes && inst.result_count() == 1 {
            self.operand(inst, 1).map(|old| self.copy(place, old))?;
        }
        // An element stands for the tuple that it is in, which an implicit operand names.
        let tuples = inst
            .regs()
            .filter(|reg| reg.id().is_some() == named.id().is_some())
            .filter_map(|reg| self.register(reg).ok());
        let ends = tuples
            .map(|tuple| tuple.cell..tuple.cell + tuple.bits / 32)
            .filter(|cells| cells.contains(&place.cell));
        let end = ends.map(|cells| cells.end).max().unwrap_or(place.cell);
        let first = place.part(0, if name.ends_with("B64") { 64 } else { 32 });
        let count = (end + 1 - place.cell).saturating_sub(first.bits.div_ceil(32));
        let other =
            if writes { self.operand(inst, other)? } else { self.place(inst, other)?.into() };
        self.step(Op::Indexed(Box::new(Indexed { first, count, index, offset, other, writes })));
        Ok(true)
    }
}
