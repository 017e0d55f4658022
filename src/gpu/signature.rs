//! What each operand of an instruction takes on one GPU, and what it is for.

use std::fmt;

use super::name::Name;
use super::{
    Class, Constants, Feature, Field, Form, Gpu, Memory, Opcode, Takes, Trait, Type, memory,
};

/// Scalar opcodes that compute nothing from their registers.
const SCALAR_ACCESSES: &str = "SETREG* SETPC* RFE* MOVRELS_* CMPK_* ADDK* MULK* WAITCNT* PREFETCH* \
    DCACHE* ATC_PROBE* SUBVECTOR* LOAD* STORE* BUFFER* SCRATCH* ATOMIC*";
/// Vector opcodes that do not number their sources.
const EXCHANGES: &str = "INTERP_* SWAP_B* PERMLANE16_SWAP* PERMLANE32_SWAP* PERMLANE16_VAR* \
    PERMLANEX16_VAR* MOV_B64_DPP";
/// Float opcodes whose first field after the sources is no clamp.
const WITHOUT_CLAMP: &str = "CMP* CVT_F16_FP8 CVT_F16_BF8 DOT2_F16* DOT2_BF16* DOT4_F32* \
    CVT_SR_F* CVT_SR_B* CVT_SCALE* CVT_PK_FP8* CVT_PK_BF8* MFMA* SMFMAC* WMMA* SWMMAC*";
/// Float opcodes whose second field after the sources is no omod.
const WITHOUT_OMOD: &str = "PK_* DOT2_* FMA_MIX* MAD_MIX* PACK_* CVT_PKNORM*";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Source(usize),
    Accumulator,
    Address,
    ScalarAddress,
    Descriptor,
    ScalarOffset,
    Data,
    Base,
    ScalarOperand,
    Other,
}

/// What a sentence calls it.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Source(number) => return write!(f, "src{number}"),
            Self::Accumulator => "the accumulator",
            Self::Address => "the address",
            Self::ScalarAddress => "the scalar address",
            Self::Descriptor => "the descriptor",
            Self::ScalarOffset => "soffset",
            Self::Data => "the data",
            Self::Base => "the base",
            Self::ScalarOperand => "the scalar operand",
            Self::Other => "an operand",
        })
    }
}

/// An operand that is read, and has a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub index: usize,
    pub role: Role,
    pub class: Class,
    pub constants: Constants,
    pub ty: Type,
    /// It must be the register that receives the result.
    pub is_tied: bool,
    /// The number of the operand that holds its modifiers.
    pub modifiers: Option<usize>,
}

impl Slot {
    pub fn is_inline(&self, value: i64, gpu: &Gpu) -> bool {
        self.constants != Constants::Embedded && self.ty.is_inline(value, gpu)
    }

    fn new(fields: &[Field], index: usize, gpu: &Gpu) -> Option<Self> {
        let (class, constants, ty) = match fields[index].takes {
            Takes::Anything | Takes::Modifiers => return None,
            Takes::EmbeddedLiteral => (Class::scalar(32), Constants::Embedded, Type::I32),
            Takes::Register(classes) => (classes.on(gpu), Constants::None, Type::I32),
            Takes::Value(classes, constants, ty) => (classes.on(gpu), constants, ty),
        };
        let modifiers = index.checked_sub(1).filter(|&at| fields[at].takes == Takes::Modifiers);
        let is_tied = fields[index].tied_to.is_some();
        Some(Self { index, role: Role::Other, class, constants, ty, is_tied, modifiers })
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub form: &'static Form,
    pub slots: Vec<Slot>,
    /// How many scalar values it may read, if it runs in the VALU.
    pub constant_bus: Option<usize>,
    pub clamp: Option<usize>,
    pub omod: Option<usize>,
    /// The opcode that computes the same with src0 and src1 exchanged.
    pub mirror: Option<Opcode>,
}

impl Signature {
    /// `written` has the class of each explicit operand that is a register, and the first `results`
    /// of them are results. `None` if the opcode is unknown, or has other operands.
    pub fn new(
        opcode: &Opcode,
        results: usize,
        written: &[Option<Class>],
        gpu: &Gpu,
    ) -> Option<Self> {
        let form = opcode.form_fitting(gpu.release, written.len())?;
        let image;
        let fields = if opcode.memory() == Some(Memory::Image) && form.fields.is_empty() {
            image = memory::image_fields(opcode, results, written);
            &image
        } else if form.results == results || form.is(Trait::Variadic) {
            &form.fields
        } else {
            return None;
        };
        let slots = (results..fields.len()).filter_map(|index| Slot::new(fields, index, gpu));
        let mut signature = Self {
            form,
            slots: slots.collect(),
            constant_bus: form.is(Trait::Valu).then(|| gpu.constant_bus()),
            clamp: None,
            omod: None,
            mirror: None,
        };
        let name = opcode.parts();
        if opcode.memory().is_some() {
            memory::assign_roles(opcode, results, written, gpu, &mut signature.slots);
        } else if opcode.text().starts_with("V_") {
            signature.assign_vector_roles(&name, gpu);
            signature.find_output_modifiers(&name);
            signature.mirror = opcode.mirror(gpu).filter(|_| form.is(Trait::Commutes));
        } else {
            signature.assign_scalar_roles(opcode.text().starts_with("S_"), &name);
        }
        Some(signature)
    }

    pub fn slot(&self, index: usize) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.index == index)
    }

    pub fn with_role(&self, role: Role) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.role == role)
    }

    /// src0 and src1.
    pub fn source_pair(&self) -> Option<[&Slot; 2]> {
        Some([self.with_role(Role::Source(0))?, self.with_role(Role::Source(1))?])
    }

    fn assign_scalar_roles(&mut self, is_real: bool, name: &Name) {
        let has_data = name.stem.contains("STORE") || name.stem.contains("ATOMIC");
        for (position, slot) in self.slots.iter_mut().enumerate() {
            slot.role = match slot.class.bits {
                _ if !(is_real && name.stem_in(SCALAR_ACCESSES)) => Role::Source(position),
                _ if has_data && position == 0 => Role::Data,
                32 => Role::ScalarOperand,
                _ => Role::Base,
            };
        }
    }

    fn assign_vector_roles(&mut self, name: &Name, gpu: &Gpu) {
        let is_dpp = self.form.is(Trait::Dpp);
        if name.stem_in(EXCHANGES) || (is_dpp && !name.has("e64")) {
            return;
        }
        let is_matrix = name.stem_in("MFMA_* SMFMAC_* WMMA_* SWMMAC_*");
        let result = Slot::new(&self.form.fields, 0, gpu).filter(|_| is_matrix);
        // Any other tied operand is the old value, for the part of the result that is not written.
        let accumulates = name.stem_in("MAC_* FMAC_* PK_FMAC_* DOT2C_* DOT4C_* DOT8C_* INDIRECT_*");
        // DPP puts the old value first, except in a comparison.
        let slots =
            self.slots.iter_mut().skip(usize::from(is_dpp && !name.verb.starts_with("CMP")));
        let mut sources = slots.filter(|slot| accumulates || is_matrix || !slot.is_tied);
        for (number, slot) in sources.by_ref().take(if is_matrix { 2 } else { 4 }).enumerate() {
            slot.role = Role::Source(number);
        }
        if let Some(slot) =
            result.and_then(|result| sources.find(|slot| slot.class.bits == result.class.bits))
        {
            slot.role = Role::Accumulator;
            if gpu.has(Feature::MfmaInlineBug) && name.verb == "MFMA" {
                slot.constants = Constants::None;
            }
        }
        if name.verb == "ACCVGPR_WRITE" && !gpu.has_unified_agprs() {
            self.slots[0].class = Class::vgpr(32);
        }
        if name.stem_in("LSHLREV_B64 LSHRREV_B64 ASHRREV_I64 LSHL_B64 LSHR_B64 ASHR_I64")
            && !name.has("pseudo")
        {
            self.constant_bus = Some(1);
        }
    }

    /// LLVM's tables do not name plain fields. Clamp and then omod follow the sources, if at all.
    fn find_output_modifiers(&mut self, name: &Name) {
        let (form, end) = (self.form, self.form.fields.len());
        if name.stem_in("INTERP_*") {
            if name.has("e64") || name.stem_in("INTERP_P1LL_F16 INTERP_P1LV_F16") {
                (self.clamp, self.omod) = (Some(end - 2), Some(end - 1));
            } else if name.has("inreg") {
                self.clamp = Some(7);
            } else if name.stem == "INTERP_P2_F16" {
                self.clamp = Some(8);
            }
            return;
        }
        let last = self.slots.iter().rfind(|slot| matches!(slot.role, Role::Source(_)));
        let Some(first) = last.map(|slot| slot.index + 1) else { return };
        let plain = form.fields[first..].iter().take_while(|field| field.takes == Takes::Anything);
        let others = usize::from(name.has("t16") && !name.verb.contains("MIX"))
            + if form.is(Trait::Dpp) { 4 } else { 0 };
        let count = plain.count().saturating_sub(others);
        let is_float =
            [name.result_type(), name.source_type()].into_iter().flatten().any(Type::is_float);
        if is_float && !name.stem_in(WITHOUT_CLAMP) {
            self.clamp = (count >= 1).then_some(first);
            let has_omod = !name.stem_in(WITHOUT_OMOD) || name.verb == "PK_FMAC";
            self.omod = (count >= 2 && has_omod).then_some(first + 1);
        }
    }
}
