//! The steps of branches, calls and changes of exec or the mode, and the instructions that have none.

use super::Op;
use super::compute::{Compute, Source};
use super::decode::Decoder;
use super::operands::{misread, number};
use super::registers::{Kind, Operand, Place};
use crate::code::mir::{self, Inst};
use crate::exec::Stop;
use crate::exec::alu::Alu;
use crate::gpu::Bank;

/// They matter only to timing, to caches or to the compiler. So a missing wait is not found.
const IDLE: &[&str] = &[
    "IMPLICIT_DEF",
    "KILL",
    "INIT_UNDEF",
    "FAKE_USE",
    "CFI_INSTRUCTION",
    "LIFETIME_",
    "ADJCALLSTACK",
    "CONVERGENCECTRL_",
    "ATOMIC_FENCE",
    "MEMBARRIER",
    "WAVE_BARRIER",
    "SCHED_",
    "IGLP_OPT",
    "SI_MASKED_UNREACHABLE",
    "SI_BR_UNDEF",
    "ASYNCMARK",
    "WAIT_ASYNCMARK",
    "S_WAIT",
    "S_NOP",
    "V_NOP",
    "S_DELAY_ALU",
    "S_CLAUSE",
    "S_SLEEP",
    "S_SETPRIO",
    "S_INST_PREFETCH",
    "S_PREFETCH_",
    "S_CODE_END",
    "S_SINGLEUSE_VDST",
    "S_SET_GPR_IDX_OFF",
    "S_INCPERFLEVEL",
    "S_DECPERFLEVEL",
    "S_DCACHE_INV",
    "S_DCACHE_WB",
    "S_ICACHE_INV",
    "S_GL1_INV",
    "BUFFER_GL0_INV",
    "BUFFER_GL1_INV",
    "BUFFER_INV",
    "BUFFER_WBINVL1",
    "BUFFER_WBL2",
    "GLOBAL_INV",
    "GLOBAL_WB",
    "S_VERSION",
    "V_PIPEFLUSH",
];

/// The hardware registers of `S_SETREG`.
const MODE: i64 = 1;
const FLAT_SCRATCH: [i64; 2] = [20, 21];
/// The message with which a wave gives back its VGPRs.
const DEALLOCATE: i64 = 3;

impl Decoder<'_> {
    pub fn alu(stem: &str) -> Result<Alu, Stop> {
        Alu::named(stem, true).ok_or_else(|| Stop::unknown(stem))
    }

    /// `verb` is one such as `AND`. It leaves SCC alone.
    pub fn mask_op(&mut self, verb: &str, to: Place, a: Operand, b: Operand) -> Result<(), Stop> {
        self.mask_op_with_flag(verb, to, [a, b], None)
    }

    fn mask_op_with_flag(
        &mut self,
        verb: &str,
        to: Place,
        sources: [Operand; 2],
        flag: Option<Place>,
    ) -> Result<(), Stop> {
        let alu = Self::alu(&format!("{verb}_B{}", self.wave))?;
        let compute = Compute::new(alu, Some(to), &sources.map(Source::plain));
        self.step(Op::Compute(Box::new(Compute {
            is_scalar: true,
            flags_out: [flag, None],
            ..compute
        })));
        Ok(())
    }

    /// A lane mask in a register of its own, where the code may hold it with a copy for each lane.
    fn mask(&mut self, inst: &Inst, index: usize) -> Result<Operand, Stop> {
        let operand = self.operand(inst, index)?;
        if !self.is_just_selected {
            return Ok(operand);
        }
        let (bits, gathered) =
            (self.temporary(Kind::LaneBits, 1), self.temporary(Kind::Scalar, self.wave as u32));
        self.in_all_lanes(|decoder| decoder.copy(bits, operand));
        self.copy(gathered, bits.into());
        Ok(gathered.into())
    }

    fn branch(
        &mut self,
        inst: &Inst,
        target: usize,
        mask: impl Into<Operand>,
        wants_any: bool,
    ) -> Result<(), Stop> {
        self.copy_for_phis();
        self.step(Op::Branch { mask: mask.into(), wants_any, target: self.block(inst, target)? });
        Ok(())
    }

    /// False if `inst` is of another kind. `arrived` is the exec with which the wave came to the block.
    pub fn control(&mut self, inst: &Inst, arrived: Option<Place>) -> Result<bool, Stop> {
        let (exec, vcc, scc) =
            (Place::exec(self.wave), Place::vcc(self.wave), Place::scc(self.wave));
        let name = inst.opcode.text();
        match name.strip_suffix("_pad_s_nop").unwrap_or(name) {
            "S_BRANCH" => self.branch(inst, 0, Operand::Number(1), true)?,
            "S_CBRANCH_SCC0" | "S_CBRANCH_SCC1" => {
                self.branch(inst, 0, scc, name.contains("SCC1"))?;
            }
            "S_CBRANCH_VCCZ" | "S_CBRANCH_VCCNZ" => {
                self.branch(inst, 0, vcc, name.contains("NZ"))?;
            }
            "S_CBRANCH_EXECZ" | "S_CBRANCH_EXECNZ" | "SI_WATERFALL_LOOP" => {
                self.branch(inst, 0, exec, !name.contains("EXECZ"))?;
            }
            "SI_IF" => {
                let (rest, condition, taken) = (
                    self.place(inst, 0)?,
                    self.mask(inst, 1)?,
                    self.temporary(Kind::Scalar, exec.bits),
                );
                self.mask_op("AND", taken, exec.into(), condition)?;
                self.mask_op("XOR", rest, exec.into(), taken.into())?;
                self.copy(exec, taken.into());
                self.branch(inst, 2, exec, false)?;
            }
            "SI_ELSE" => {
                let done = self.place(inst, 0)?;
                self.mask_op(
                    "AND",
                    done,
                    exec.into(),
                    arrived.ok_or_else(|| misread(inst))?.into(),
                )?;
                self.mask_op("XOR", exec, exec.into(), done.into())?;
                self.branch(inst, 2, exec, false)?;
            }
            "SI_IF_BREAK" => {
                let (to, condition, earlier) =
                    (self.place(inst, 0)?, self.mask(inst, 1)?, self.operand(inst, 2)?);
                let leaving = self.temporary(Kind::Scalar, exec.bits);
                self.mask_op("AND", leaving, exec.into(), condition)?;
                self.mask_op("OR", to, leaving.into(), earlier)?;
            }
            "SI_LOOP" => {
                self.operand(inst, 0)
                    .and_then(|left| self.mask_op("ANDN2", exec, exec.into(), left))?;
                self.branch(inst, 1, exec, true)?;
            }
            "SI_END_CF" => self
                .operand(inst, 0)
                .and_then(|back| self.mask_op("OR", exec, exec.into(), back))?,
            "ENTER_STRICT_WWM" => {
                self.place(inst, 0).map(|saved| self.copy(saved, exec.into()))?;
                self.copy(exec, Operand::Number(u64::MAX));
            }
            "S_BARRIER" => self.step(Op::Barrier),
            "S_BARRIER_WAIT" if number(inst, 0)? as i16 == -1 => self.step(Op::Barrier),
            "S_BARRIER_SIGNAL_IMM" if number(inst, 0)? == -1 => {}
            "S_SENDMSG" if self.gpu.generation >= 11 && number(inst, 0)? == DEALLOCATE => {}
            "S_TRAP" | "ENDPGM_TRAP" | "SIMULATED_TRAP" => self.step(Op::Stop(Stop::Trap)),
            "INLINEASM" => {
                let code = if let Some(mir::Operand::Other(text)) = inst.operands.first() {
                    text
                } else {
                    ""
                };
                let is_remark =
                    code.starts_with("&\"\"") || code.starts_with("&\";") && !code.contains("\\0A");
                return Ok(is_remark && !inst.regs().any(|reg| reg.is_def() && !reg.is_implicit()));
            }
            _ if IDLE.iter().any(|idle| name.starts_with(idle)) => {}
            _ => return Ok(self.saving_exec(inst)? || self.call(inst)? || self.mode(inst)?),
        }
        Ok(true)
    }

    fn saving_exec(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let name = inst.opcode.text().strip_prefix("S_").unwrap_or("");
        let Some((verb, width)) = name.split_once("_SAVEEXEC_B").or(name.split_once("_WREXEC_B"))
        else {
            return Ok(false);
        };
        if width.trim_end_matches("_term").parse() != Ok(self.wave) {
            return Ok(false);
        }
        let (exec, to, source) =
            (Place::exec(self.wave), self.place(inst, 0)?, self.mask(inst, 1)?);
        let old = self.temporary(Kind::Scalar, exec.bits);
        self.copy(old, exec.into());
        self.mask_op_with_flag(verb, exec, [source, old.into()], Some(Place::scc(self.wave)))?;
        self.copy(to, if name.contains("WREXEC") { exec } else { old }.into());
        Ok(true)
    }

    fn call(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let mut named = |defs: bool| {
            let is_data = |reg: &&mir::RegOperand| {
                reg.physical().is_none_or(|reg| !matches!(reg.bank, Bank::Exec | Bank::Mode))
            };
            let regs = inst.regs().filter(|reg| {
                reg.is_def() == defs && (reg.is_implicit() || inst.is("SI_RETURN_TO_EPILOG"))
            });
            regs.filter(is_data).map(|reg| self.register(reg)).collect::<Result<Vec<_>, _>>()
        };
        let op = match inst.opcode.text() {
            "SI_RETURN" | "SI_RETURN_TO_EPILOG" | "S_SETPC_B64_return" => Op::Return(named(false)?),
            "S_ENDPGM" => Op::EndProgram(named(false)?),
            "SI_CALL" | "SI_CALL_ISEL"
                if inst.regs().all(|reg| !reg.is_def() || reg.id().is_none()) =>
            {
                Op::Call { results: named(true)?, callee: self.operand(inst, inst.result_count())? }
            }
            "SI_TCRETURN" | "SI_TCRETURN_GFX" if number(inst, 2)? == 0 => {
                Op::TailCall(self.operand(inst, 0)?)
            }
            _ => return Ok(false),
        };
        self.step(op);
        Ok(true)
    }

    fn mode(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let name = inst.opcode.text();
        let field = || {
            number(inst, 1)
                .map(|field| (field & 63, (field >> 6 & 31) as u32, (field >> 11 & 31) as u32 + 1))
        };
        let op = match name {
            "S_ROUND_MODE" => Op::SetMode { from: self.operand(inst, 0)?, shift: 0, bits: 4 },
            "S_DENORM_MODE" => Op::SetMode { from: self.operand(inst, 0)?, shift: 4, bits: 4 },
            _ if name.starts_with("S_SETREG_") || name.starts_with("S_GETREG_B32") => {
                match field()? {
                    (MODE, shift, bits) if name.starts_with("S_GET") => {
                        Op::GetMode { to: self.place(inst, 0)?, shift, bits }
                    }
                    (MODE, shift, bits) => {
                        Op::SetMode { from: self.operand(inst, 0)?, shift, bits }
                    }
                    (register, ..)
                        if FLAT_SCRATCH.contains(&register) && name.starts_with("S_SET") =>
                    {
                        Op::Nothing
                    }
                    _ => return Err(misread(inst)),
                }
            }
            _ => return Ok(false),
        };
        self.step(op);
        Ok(true)
    }
}
