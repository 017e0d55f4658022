//! The pseudo-instructions with which the allocator saves and reloads a register.

use regex::regex;

use super::Opcode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpillOpcode {
    pub is_save: bool,
    pub is_scalar: bool,
    pub dwords: u32,
}

impl Opcode {
    pub fn spill(&self) -> Option<SpillOpcode> {
        let name = self.text().strip_prefix("SI_SPILL_")?;
        let found = regex!(r"^(?:WWM_)?([A-Z]+)(\d+)_(SAVE|RESTORE)$").captures(name)?;
        let dwords = found[2].parse::<u32>().ok()?.div_ceil(32);
        Some(SpillOpcode { is_save: &found[3] == "SAVE", is_scalar: &found[1] == "S", dwords })
    }
}
