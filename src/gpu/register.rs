//! Physical registers. Each is a range of bits in a bank, so overlap is arithmetic.

use std::fmt;

/// A row of registers. A special register is a bank of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bank {
    Vgpr,
    Agpr,
    Sgpr,
    /// The trap handler's SGPRs.
    Ttmp,
    Vcc,
    Exec,
    M0,
    Scc,
    Mode,
    Null,
    FlatScratch,
    XnackMask,
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    /// vccz, execz, scc and the exiting wave's id, as sources.
    Status,
    /// The counters of gfx1250's asynchronous and tensor transfers.
    Counter,
}

/// The banks whose registers go by number, and how many each has.
const NUMBERED: [(&str, Bank, u16); 4] = [
    ("vgpr", Bank::Vgpr, 1024),
    ("agpr", Bank::Agpr, 256),
    ("sgpr", Bank::Sgpr, 106),
    ("ttmp", Bank::Ttmp, 16),
];

/// The 64-bit registers whose halves are called `_lo` and `_hi`.
const PAIRS: [(&str, Bank); 8] = [
    ("exec", Bank::Exec),
    ("vcc", Bank::Vcc),
    ("flat_scr", Bank::FlatScratch),
    ("xnack_mask", Bank::XnackMask),
    ("src_shared_base", Bank::SharedBase),
    ("src_shared_limit", Bank::SharedLimit),
    ("src_private_base", Bank::PrivateBase),
    ("src_private_limit", Bank::PrivateLimit),
];

const SINGLES: [(&str, PhysReg); 11] = [
    ("mode", PhysReg::new(Bank::Mode, 0, 32)),
    ("scc", PhysReg::new(Bank::Scc, 0, 1)),
    ("m0", PhysReg::M0),
    ("sgpr_null", PhysReg::new(Bank::Null, 0, 32)),
    ("sgpr_null64", PhysReg::new(Bank::Null, 0, 64)),
    ("src_vccz", PhysReg::new(Bank::Status, 0, 32)),
    ("src_execz", PhysReg::new(Bank::Status, 1, 32)),
    ("src_scc", PhysReg::new(Bank::Status, 2, 32)),
    ("src_pops_exiting_wave_id", PhysReg::new(Bank::Status, 3, 32)),
    ("asynccnt", PhysReg::new(Bank::Counter, 0, 32)),
    ("tensorcnt", PhysReg::new(Bank::Counter, 1, 32)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PhysReg {
    pub bank: Bank,
    /// Its first bit in the bank.
    offset: u16,
    pub bits: u16,
}

impl PhysReg {
    pub const EXEC: Self = Self::new(Bank::Exec, 0, 64);
    pub const VCC: Self = Self::new(Bank::Vcc, 0, 64);
    pub const M0: Self = Self::new(Bank::M0, 0, 32);

    pub const fn new(bank: Bank, first: u16, bits: u16) -> Self {
        Self { bank, offset: first * 32, bits }
    }

    /// The index of its first 32-bit register.
    pub fn first(self) -> u16 {
        self.offset / 32
    }

    /// The 16-bit halves that it covers, counted through its bank.
    pub fn halves(self) -> std::ops::Range<u16> {
        self.offset / 16..(self.offset + self.bits).div_ceil(16)
    }

    /// 16 for the upper half of a register, and otherwise 0.
    pub fn offset_in_dword(self) -> u16 {
        self.offset % 32
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.bank == other.bank
            && self.offset < other.offset + other.bits
            && other.offset < self.offset + self.bits
    }

    pub fn is_vector(self) -> bool {
        matches!(self.bank, Bank::Vgpr | Bank::Agpr)
    }

    /// `v5` or `s[0:3]`, which is shorter than MIR's name.
    pub fn in_assembly(self) -> String {
        let (first, last) = (self.first(), (self.halves().end - 1) / 2);
        let letter = match self.bank {
            Bank::Vgpr => 'v',
            Bank::Agpr => 'a',
            Bank::Sgpr => 's',
            _ => return self.to_string().split_off(1),
        };
        if first == last { format!("{letter}{first}") } else { format!("{letter}[{first}:{last}]") }
    }

    /// Whether it reads the same wherever it is read.
    pub fn is_constant(self) -> bool {
        use Bank::{Null, PrivateBase, PrivateLimit, SharedBase, SharedLimit};
        matches!(self.bank, Null | SharedBase | SharedLimit | PrivateBase | PrivateLimit)
    }

    /// Reads a name without its `$`: `vgpr4_vgpr5`, `sgpr0_lo16`, `vcc_lo`. It prints as it was read.
    pub fn parse(name: &str) -> Option<Self> {
        if let Some((_, reg)) = SINGLES.iter().find(|(known, _)| *known == name) {
            return Some(*reg);
        }
        let pair = PAIRS.iter().find_map(|&(stem, bank)| match name.strip_prefix(stem)? {
            "" => Some(Self::new(bank, 0, 64)),
            "_lo" => Some(Self::new(bank, 0, 32)),
            "_hi" => Some(Self::new(bank, 1, 32)),
            _ => None,
        });
        pair.or_else(|| Self::parse_numbered(name))
    }

    fn parse_numbered(name: &str) -> Option<Self> {
        let &(stem, bank, count) = NUMBERED.iter().find(|(stem, ..)| name.starts_with(stem))?;
        let number = |word: &str| {
            let digits = word.strip_prefix(stem)?;
            let is_plain = digits == "0" || !digits.starts_with(['0', '+']);
            digits.parse::<u16>().ok().filter(|&number| is_plain && number < count)
        };
        let mut words = name.split('_');
        let mut reg = Self::new(bank, number(words.next()?)?, 32);
        for word in words {
            match (word, reg.bits) {
                ("lo16", 32) => reg.bits = 16,
                ("hi16", 32) => (reg.offset, reg.bits) = (reg.offset + 16, 16),
                (_, 32..) if number(word)? == reg.first() + reg.bits / 32 => reg.bits += 32,
                _ => return None,
            }
        }
        Some(reg)
    }
}

impl fmt::Display for PhysReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.first();
        if let Some((stem, ..)) = NUMBERED.iter().find(|(_, bank, _)| *bank == self.bank) {
            write!(f, "${stem}{first}")?;
            if self.bits == 16 {
                return f.write_str(if self.offset.is_multiple_of(32) { "_lo16" } else { "_hi16" });
            }
            (1..self.bits / 32).try_for_each(|word| write!(f, "_{stem}{}", first + word))
        } else if let Some((stem, _)) = PAIRS.iter().find(|(_, bank)| *bank == self.bank) {
            let half = match (self.bits, first) {
                (64, _) => "",
                (_, 0) => "_lo",
                _ => "_hi",
            };
            write!(f, "${stem}{half}")
        } else {
            let single = SINGLES.iter().find(|(_, reg)| reg == self);
            write!(f, "${}", single.map_or("noreg", |(name, _)| name))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_overlap_where_they_share_bits() {
        let overlap = |a, b| PhysReg::parse(a).unwrap().overlaps(PhysReg::parse(b).unwrap());
        assert!(overlap("vgpr4_vgpr5", "vgpr5_vgpr6_vgpr7") && overlap("vcc", "vcc_hi"));
        assert!(overlap("vgpr3_hi16", "vgpr2_vgpr3") && overlap("scc", "scc"));
        assert!(!overlap("vgpr3_hi16", "vgpr3_lo16") && !overlap("exec_lo", "exec_hi"));
        assert!(!overlap("vgpr4", "agpr4") && !overlap("sgpr4_sgpr5", "sgpr6"));
    }

    #[test]
    fn a_name_that_would_not_print_back_is_unknown() {
        for name in ["vgpr04", "vgpr0_vgpr2", "vgpr0_sgpr1", "vgpr0_lo16_vgpr0", "sgpr106", "vcc_"]
        {
            assert_eq!(PhysReg::parse(name), None, "{name}");
        }
    }
}
