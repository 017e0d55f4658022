//! What one line of assembly is: its kind of work, and the registers that it names.

use std::ops::Range;

use regex::regex;

use super::AsmLine;
use crate::gpu::{Bank, PhysReg};

/// The part of the GPU that does an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    VectorAlu,
    ScalarAlu,
    VectorMemory,
    ScalarMemory,
    Lds,
    Wait,
    /// Branches, barriers, messages, exports, hints and padding.
    Control,
}

/// The first that an instruction's mnemonic starts with decides.
const UNITS: [(Unit, &[&str]); 7] = [
    (Unit::VectorAlu, &["v_"]),
    (
        Unit::VectorMemory,
        &["global_", "flat_", "scratch_", "buffer_", "tbuffer_", "image_", "cluster_", "tensor_"],
    ),
    (Unit::Lds, &["ds_", "lds_"]),
    (
        Unit::Control,
        &[
            "s_waitcnt_depctr",
            "s_wait_alu",
            "s_branch",
            "s_cbranch",
            "s_nop",
            "s_delay_alu",
            "s_clause",
            "s_barrier",
            "s_endpgm",
            "s_setprio",
            "s_sleep",
            "s_sendmsg",
            "s_trap",
            "s_inst_prefetch",
            "s_set_inst_prefetch",
            "s_setpc",
            "s_set_pc",
            "s_swappc",
            "s_swap_pc",
        ],
    ),
    (Unit::Wait, &["s_wait"]),
    (
        Unit::ScalarMemory,
        &[
            "s_load",
            "s_store",
            "s_buffer_",
            "s_scratch_",
            "s_atomic",
            "s_dcache",
            "s_prefetch",
            "s_memtime",
            "s_memrealtime",
        ],
    ),
    (Unit::ScalarAlu, &["s_"]),
];

impl Unit {
    pub fn from_mnemonic(mnemonic: &str) -> Self {
        let starts_it = |start: &&str| mnemonic.starts_with(start);
        let found = UNITS.iter().find(|(_, starts)| starts.iter().any(starts_it));
        found.map_or(Self::Control, |(unit, _)| *unit)
    }
}

impl AsmLine {
    pub fn is_call(&self) -> bool {
        regex!("^s_(swap_?pc|call)").is_match(self.code())
    }

    pub fn mnemonic(&self) -> &str {
        self.code().split(' ').next().unwrap_or("")
    }

    pub fn is_nop(&self) -> bool {
        self.code().starts_with("s_nop")
    }

    /// Whether it accesses one lane of a VGPR, or copies from or to an AGPR.
    pub fn is_lane_or_agpr_move(&self) -> bool {
        regex!("^v_(writelane|readlane|accvgpr_(read|write))").is_match(self.code())
    }

    /// The name on the first line of a block: `.LBB0_1`, or `%bb.2` where it has only a comment.
    pub fn label(&self) -> &str {
        self.text.split(':').next().unwrap_or("").trim_start_matches([';', ' '])
    }

    /// The mnemonic and the first operand.
    pub fn head(&self) -> &str {
        self.code().split(',').next().unwrap_or("")
    }

    /// The first `llvm.*` symbol among the operands.
    pub fn find_intrinsic(&self) -> Option<&str> {
        Some(regex!(r"\bllvm\.[\w.]+").find(self.code())?.as_str())
    }

    /// `None` for a label.
    pub fn unit(&self) -> Option<Unit> {
        self.is_instruction.then(|| Unit::from_mnemonic(self.code()))
    }
}

/// Whether byte `offset` of `line` is in the first operand. Each half of a VOPD pair has one.
pub fn is_first_operand(line: &str, offset: usize) -> bool {
    !line[..offset].rsplit("::").next().unwrap_or("").contains(',')
}

/// Where `line` names a register such as `v12`, `s[4:7]` or `v3.l`, and which.
pub fn register_spans(line: &str) -> impl Iterator<Item = (Range<usize>, PhysReg)> {
    let code = line.split(';').next().unwrap_or("");
    let found =
        regex!(r"(?-u)\b([vas])(?:(\d{1,4})\b|\[(\d{1,4}):(\d{1,4})\])").captures_iter(code);
    found.filter_map(|found| {
        let number = |group: usize| found.get(group).or(found.get(2))?.as_str().parse::<u16>().ok();
        let (first, last) = (number(3)?, number(4)?);
        let bank = match &found[1] {
            "v" => Bank::Vgpr,
            "a" => Bank::Agpr,
            _ => Bank::Sgpr,
        };
        let count = last.checked_sub(first).filter(|more| *more < 32 && last < 1024)? + 1;
        Some((found.get_match().range(), PhysReg::new(bank, first, 32 * count)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_are_found_in_operands_only() {
        let line = "v_mfma_f32 a[0:3], v12, s5, vcc offset:4 ; v9";
        let found: Vec<_> =
            register_spans(line).map(|(span, reg)| (&line[span], reg.to_string())).collect();
        let expected =
            [("a[0:3]", "$agpr0_agpr1_agpr2_agpr3"), ("v12", "$vgpr12"), ("s5", "$sgpr5")];
        assert_eq!(found, expected.map(|(text, reg)| (text, reg.to_owned())));
    }
}
