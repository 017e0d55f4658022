//! What an opcode computes, as far as anything asks.

use std::fmt;

use super::{Feature, Gpu, Opcode, Type};

/// 16-bit operations that clear the top half of their result, up to gfx9.
const CLEARS_TOP: &str = "CVT_F16_F32 CVT_F16_U16 CVT_F16_I16 RCP_F16 RSQ_F16 SQRT_F16 LOG_F16 EXP_F16 \
    SIN_F16 COS_F16 FLOOR_F16 CEIL_F16 TRUNC_F16 RNDNE_F16 FRACT_F16 FREXP_MANT_F16 \
    FREXP_EXP_I16_F16 LDEXP_F16 LSHLREV_B16 LSHRREV_B16 ASHRREV_I16 ADD_U16 SUB_U16 SUBREV_U16 \
    MUL_LO_U16 ADD_F16 SUB_F16 SUBREV_F16 MUL_F16 MAX_F16 MIN_F16 MAX_U16 MIN_U16 MAX_I16 MIN_I16 \
    MAD_F16 MAD_U16 MAD_I16 FMA_F16 DIV_FIXUP_F16";
const CLEARS_TOP_ON_GFX8: &str = "MADAK_F16 MADMK_F16 MAC_F16 FMAAK_F16 FMAMK_F16 FMAC_F16";

/// An operation on 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bitwise {
    Not,
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    AndN2,
    OrN2,
    Lshl,
    Lshr,
    Ashr,
    LshlRev,
    LshrRev,
    AshrRev,
    Add,
    Sub,
}

impl Bitwise {
    /// `Not` ignores `b`.
    pub fn evaluate(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Not => !a,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Nand => !(a & b),
            Self::Nor => !(a | b),
            Self::Xnor => !(a ^ b),
            Self::AndN2 => a & !b,
            Self::OrN2 => a | !b,
            Self::Lshl => a.wrapping_shl(b),
            Self::Lshr => a.wrapping_shr(b),
            Self::Ashr => (a as i32).wrapping_shr(b) as u32,
            Self::LshlRev => Self::Lshl.evaluate(b, a),
            Self::LshrRev => Self::Lshr.evaluate(b, a),
            Self::AshrRev => Self::Ashr.evaluate(b, a),
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
        }
    }
}

/// As in the opcode's name.
impl fmt::Display for Bitwise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// An operation on floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Mul,
    Max,
}

impl Opcode {
    /// The operation of an opcode whose operands are just its result and its sources.
    pub fn bitwise(&self) -> Option<Bitwise> {
        let text = self.text();
        let short = || text.strip_suffix("_e32").or(text.strip_suffix("_e64"));
        Some(match if text.starts_with("V_") { short()? } else { text } {
            "S_NOT_B32" | "V_NOT_B32" => Bitwise::Not,
            "S_AND_B32" | "V_AND_B32" => Bitwise::And,
            "S_OR_B32" | "V_OR_B32" => Bitwise::Or,
            "S_XOR_B32" | "V_XOR_B32" => Bitwise::Xor,
            "S_NAND_B32" => Bitwise::Nand,
            "S_NOR_B32" => Bitwise::Nor,
            "S_XNOR_B32" => Bitwise::Xnor,
            "S_ANDN2_B32" => Bitwise::AndN2,
            "S_ORN2_B32" => Bitwise::OrN2,
            "S_LSHL_B32" | "V_LSHL_B32" => Bitwise::Lshl,
            "S_LSHR_B32" | "V_LSHR_B32" => Bitwise::Lshr,
            "S_ASHR_I32" | "V_ASHR_I32" => Bitwise::Ashr,
            "V_LSHLREV_B32" => Bitwise::LshlRev,
            "V_LSHRREV_B32" => Bitwise::LshrRev,
            "V_ASHRREV_I32" => Bitwise::AshrRev,
            "S_ADD_I32" | "S_ADD_U32" => Bitwise::Add,
            "S_SUB_I32" | "S_SUB_U32" => Bitwise::Sub,
            _ => return None,
        })
    }

    /// The operation and type of an opcode with modifiers on both of its sources.
    pub fn arithmetic(&self) -> Option<(Arithmetic, Type)> {
        if self.is("V_PK_MAX_F16") {
            return Some((Arithmetic::Max, Type::PackedF16));
        }
        let (stem, _) = self.text().strip_suffix("_e64")?.split_at_checked(5)?;
        let operation = match stem {
            "V_ADD" => Arithmetic::Add,
            "V_MUL" => Arithmetic::Mul,
            "V_MAX" => Arithmetic::Max,
            _ => return None,
        };
        let name = self.parts();
        let is_plain = name.verb_in("ADD MUL MAX") || name.stem == "MAX_NUM_F64";
        let ty = name.source_type().filter(|ty| matches!(ty, Type::F16 | Type::F32 | Type::F64))?;
        is_plain.then_some((operation, ty))
    }

    pub fn clears_top_half(&self, gpu: &Gpu) -> bool {
        let name = self.parts();
        let variants = self.text().strip_prefix("V_").and_then(|rest| rest.strip_prefix(name.stem));
        matches!(variants, Some("" | "_e32" | "_e64"))
            && (gpu.generation <= 9 && name.stem_in(CLEARS_TOP)
                || gpu.generation == 8 && name.stem_in(CLEARS_TOP_ON_GFX8))
    }

    pub fn is_dot_product(&self) -> bool {
        self.text().starts_with("V_DOT")
    }

    /// Whether it is a matrix product whose factors have exponents of their own.
    pub fn is_scaled_product(&self) -> bool {
        self.text().starts_with("V_MFMA_SCALE_")
    }

    /// The plain VOP3 encoding ignores `op_sel` on a constant; the packed one does not.
    pub fn ignores_op_sel_on_constants(&self) -> bool {
        self.parts().has("e64")
    }

    /// The half-precision functions that gfx11.7 and gfx12 compute on SGPRs do.
    pub fn misreads_inline_constants(&self, gpu: &Gpu) -> bool {
        // The feature exists from LLVM 23 on.
        let is_affected: bool =
            gpu.has(Feature::NoScalarHalfInline) || gpu.release < 23 && gpu.generation == 12;
        is_affected && self.text().starts_with("V_S_") && self.text().contains("_F16")
    }
}
