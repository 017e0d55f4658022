//! Register classes as sets, so that they can be compared and intersected.

use std::fmt;

use super::{Bank, Lanes, PhysReg};

const VGPR: u16 = 1;
const AGPR: u16 = 1 << 1;
/// The SGPRs split by who may clobber them: tail calls need a pair that no callee saves.
const CALL_SGPR: u16 = 1 << 2;
const GFX_CALL_SGPR: u16 = 1 << 3;
const SGPR: u16 = 1 << 4 | CALL_SGPR | GFX_CALL_SGPR;
/// vcc, the trap registers and the apertures.
const SPECIAL: u16 = 1 << 5;
const NULL: u16 = 1 << 6;
const M0: u16 = 1 << 7;
const EXEC_LO: u16 = 1 << 8;
const EXEC_HI: u16 = 1 << 9;
const NO_EXEC: u16 = SGPR | SPECIAL | NULL;
const SCALAR: u16 = NO_EXEC | M0 | EXEC_LO | EXEC_HI;

const SCALAR_CLASSES: [(&str, u16, u16); 13] = [
    ("sreg_32", 32, SCALAR),
    ("sreg_32_xm0", 32, SCALAR & !M0),
    ("sreg_32_xexec", 32, NO_EXEC | M0),
    ("sreg_32_xexec_hi", 32, SCALAR & !EXEC_HI),
    ("sreg_32_xm0_xexec", 32, NO_EXEC),
    ("sreg_32_xexec_hi_and_sreg_32_xm0", 32, NO_EXEC | EXEC_LO),
    ("sreg_64", 64, SCALAR & !M0),
    ("sreg_64_xexec", 64, NO_EXEC),
    ("sreg_64_xexec_xnull", 64, NO_EXEC & !NULL),
    ("ccr_sgpr_64", 64, CALL_SGPR),
    ("gfx_ccr_sgpr_64", 64, GFX_CALL_SGPR),
    ("sgpr_lo16", 16, SGPR),
    ("sreg_lo16", 16, SCALAR),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    members: u16,
    pub bits: u16,
    /// Vector tuples start at even numbers.
    pub is_aligned: bool,
    /// Only the first 128 VGPRs, all that a 16-bit VOP2 can name.
    is_low: bool,
}

impl Class {
    const fn new(members: u16, bits: u16) -> Self {
        Self { members, bits, is_aligned: false, is_low: false }
    }

    pub const fn vgpr(bits: u16) -> Self {
        Self::new(VGPR, bits)
    }

    pub const fn agpr(bits: u16) -> Self {
        Self::new(AGPR, bits)
    }

    pub const fn vgpr_or_agpr(bits: u16) -> Self {
        Self::new(VGPR | AGPR, bits)
    }

    pub const fn vgpr_or_scalar(bits: u16) -> Self {
        Self::new(VGPR | SCALAR, bits)
    }

    pub const fn scalar(bits: u16) -> Self {
        Self::new(if bits > 32 { SCALAR & !M0 } else { SCALAR }, bits)
    }

    const fn without_null(self) -> Self {
        Self { members: self.members & !NULL, ..self }
    }

    const fn low(self) -> Self {
        Self { is_low: true, ..self }
    }

    pub fn aligned_if(self, is_aligned: bool) -> Self {
        Self { is_aligned: is_aligned && self.bits > 32 && !self.is_scalar(), ..self }
    }

    pub fn named(name: &str) -> Option<Self> {
        if let Some((_, bits, members)) = SCALAR_CLASSES.iter().find(|class| class.0 == name) {
            return Some(Self::new(*members, *bits));
        }
        let mut parts = name.splitn(3, '_');
        let members = match parts.next()? {
            "vgpr" | "vreg" => VGPR,
            "agpr" | "areg" => AGPR,
            "av" => VGPR | AGPR,
            "sgpr" => SGPR,
            "sreg" => SCALAR & !M0,
            "vs" => VGPR | SCALAR,
            _ => return None,
        };
        let class = Self::new(members, parts.next()?.parse().ok()?);
        match parts.next() {
            None => Some(class),
            Some("align2") => Some(class.aligned_if(true)),
            Some("lo128") => Some(class.low()),
            Some("xnull") => Some(class.without_null()),
            Some(_) => None,
        }
    }

    /// The class that holds just the registers like `$vgpr4_vgpr5` or `$vcc`.
    pub fn from_physical(reg: PhysReg) -> Option<Self> {
        let members = match (reg.bank, reg.bits, reg.first()) {
            (Bank::Vgpr, ..) => VGPR,
            (Bank::Agpr, ..) => AGPR,
            (Bank::Sgpr, ..) => SGPR,
            (Bank::M0, ..) => M0,
            (Bank::Null, ..) => NULL,
            (Bank::Exec, 64, _) => EXEC_LO | EXEC_HI,
            (Bank::Exec, _, 0) => EXEC_LO,
            (Bank::Exec, ..) => EXEC_HI,
            (Bank::Scc | Bank::Mode | Bank::Counter, ..) => return None,
            _ => SPECIAL,
        };
        Some(Self::new(members, reg.bits).aligned_if(reg.first().is_multiple_of(2)))
    }

    pub fn is_scalar(self) -> bool {
        self.members & (VGPR | AGPR) == 0
    }

    pub fn is_vgpr(self) -> bool {
        self.members == VGPR
    }

    pub fn is_agpr(self) -> bool {
        self.members == AGPR
    }

    pub fn takes_either_vector_bank(self) -> bool {
        self.members == VGPR | AGPR
    }

    pub fn shares_a_bank_with(self, other: Self) -> bool {
        self.members & other.members != 0
    }

    /// The registers in both classes. A 16-bit operand takes whole SGPRs, as they have no halves.
    pub fn meet(self, other: Self) -> Option<Self> {
        let both = Self {
            members: self.members & other.members,
            is_low: self.is_low || other.is_low,
            ..self
        };
        let width = |class: Self| {
            let is_mixed_half = class.bits == 16 && !class.is_scalar() && both.is_scalar();
            if is_mixed_half { 32 } else { class.bits }
        };
        let both = Self { bits: width(self), is_low: both.is_low && !both.is_scalar(), ..both };
        let fits = both.members != 0 && width(self) == width(other);
        fits.then(|| both.aligned_if(self.is_aligned || other.is_aligned))
    }

    pub fn contains(self, other: Self) -> bool {
        other.meet(self) == Some(other)
    }

    /// The class of one subregister of its members, if they have it.
    pub fn part(self, lanes: Option<Lanes>) -> Option<Self> {
        let Some(Lanes { offset, bits }) = lanes else { return Some(self) };
        let is_misplaced_tuple =
            self.is_scalar() && !offset.is_multiple_of(bits.min(128).next_power_of_two());
        if bits >= self.bits || offset + bits > self.bits || is_misplaced_tuple {
            return None;
        }
        let mut part =
            Self { bits, ..self }.aligned_if(self.is_aligned && offset.is_multiple_of(64));
        if self.bits == 64 {
            part.members &= if offset == 0 { !EXEC_HI } else { !EXEC_LO };
        }
        if part.members & SGPR != 0 {
            part.members |= SGPR;
        }
        Some(part)
    }

    /// Its members whose subregister `lanes` lies in `wanted`.
    pub fn narrowed(self, lanes: Option<Lanes>, wanted: Self) -> Option<Self> {
        let part = self.part(lanes)?;
        let fitting = part.meet(wanted)?;
        let Some(lanes) = lanes else { return Some(fitting) };
        let mut lost = part.members & !fitting.members;
        if lost & (EXEC_LO | EXEC_HI) != 0 {
            lost |= EXEC_LO | EXEC_HI;
        }
        let whole = Self { members: self.members & !lost, is_low: fitting.is_low, ..self };
        let can_align = !fitting.is_aligned || lanes.offset.is_multiple_of(64);
        can_align.then(|| whole.aligned_if(self.is_aligned || fitting.is_aligned))
    }

    /// What a sentence calls one of its members: "a VGPR or an SGPR".
    pub fn banks(self) -> String {
        let banks = [(VGPR, "a VGPR"), (AGPR, "an AGPR"), (SCALAR, "an SGPR")];
        let banks = banks.iter().filter(|(members, _)| self.members & members != 0);
        banks.map(|(_, name)| *name).collect::<Vec<_>>().join(" or ")
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let same = |class: &&(&str, u16, u16)| (class.1, class.2) == (self.bits, self.members);
        if let Some((name, ..)) = SCALAR_CLASSES.iter().find(same) {
            return f.write_str(name);
        }
        let stem = match (self.members, self.bits > 32) {
            (VGPR, false) => "vgpr",
            (VGPR, true) => "vreg",
            (AGPR, false) => "agpr",
            (AGPR, true) => "areg",
            _ if self.takes_either_vector_bank() => "av",
            _ if self.is_scalar() && self.members & SPECIAL == 0 => "sgpr",
            _ if self.is_scalar() => "sreg",
            _ => "vs",
        };
        let (aligned, low) =
            (self.is_aligned.then_some("_align2"), self.is_low.then_some("_lo128"));
        let no_null = (stem == "sreg" && self.members & NULL == 0).then_some("_xnull");
        write!(f, "{stem}_{}{}", self.bits, aligned.or(low).or(no_null).unwrap_or(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_gives_llvms_classes() {
        let narrowed = |class, lanes, wanted| {
            let narrowed = Class::named(class).unwrap().narrowed(Lanes::parse(lanes), wanted);
            narrowed.map_or("none".into(), |class| class.to_string())
        };
        assert_eq!(
            narrowed("sreg_64", "", Class::named("sreg_64_xexec").unwrap()),
            "sreg_64_xexec"
        );
        assert_eq!(
            narrowed("sreg_64", "sub0", Class::named("sreg_32_xm0_xexec").unwrap()),
            "sreg_64_xexec"
        );
        assert_eq!(narrowed("sgpr_32", "", Class::vgpr_or_scalar(16)), "sgpr_32");
        assert_eq!(narrowed("vgpr_32", "", Class::vgpr_or_scalar(16)), "none");
        assert_eq!(narrowed("av_128_align2", "sub1", Class::vgpr(32)), "vreg_128_align2");
        let pair = Class::vgpr(64).aligned_if(true);
        assert_eq!(narrowed("vreg_128_align2", "sub1_sub2", pair), "none");
        assert_eq!(narrowed("sgpr_128", "sub1_sub2", Class::scalar(64)), "none");
    }
}
