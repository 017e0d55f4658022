//! An opcode, and its twins: the opcodes that compute the same in another encoding or order.

use std::fmt;
use std::sync::Arc;

use super::form::{Row, TABLE};
use super::name::Name;
use super::{Feature, Form, Gpu, Trait, table};

const MIRRORED: [(&str, &str); 7] = [
    ("SUB", "SUBREV"),
    ("SUB_CO", "SUBREV_CO"),
    ("SUBB", "SUBBREV"),
    ("LT", "GT"),
    ("LE", "GE"),
    ("NLT", "NGT"),
    ("NLE", "NGE"),
];
/// Only gfx6 and gfx7 have the shifts that take the count second.
const MIRRORED_SHIFTS: [(&str, &str); 3] =
    [("LSHL", "LSHLREV"), ("LSHR", "LSHRREV"), ("ASHR", "ASHRREV")];

/// Multiply-accumulates, and their twins whose addend is an operand like any other.
const THREE_ADDRESS: [(&str, &str); 9] = [
    ("V_MAC_LEGACY_F32_e64", "V_MAD_LEGACY_F32_e64"),
    ("V_MAC_F32_e64", "V_MAD_F32_e64"),
    ("V_MAC_F16_e64", "V_MAD_F16_e64"),
    ("V_FMAC_F32_e64", "V_FMA_F32_e64"),
    ("V_FMAC_F64_e64", "V_FMA_F64_e64"),
    ("V_FMAC_LEGACY_F32_e64", "V_FMA_LEGACY_F32_e64"),
    ("V_FMAC_F16_e64", "V_FMA_F16_gfx9_e64"),
    ("V_FMAC_F16_t16_e64", "V_FMA_F16_gfx9_t16_e64"),
    ("V_FMAC_F16_fake16_e64", "V_FMA_F16_gfx9_fake16_e64"),
];

/// Any name is an opcode, but an unknown one has no [`Form`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Opcode {
    name: Arc<str>,
    rows: &'static [u16],
}

impl From<&str> for Opcode {
    fn from(name: &str) -> Self {
        if let Some((name, rows)) = TABLE.opcodes.get_key_value(name) {
            return Self { name: name.clone(), rows };
        }
        let rows = Self::image_stem(name).and_then(|stem| TABLE.opcodes.get(&*stem));
        Self { name: name.into(), rows: rows.map_or(&[], Vec::as_slice) }
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Opcode {
    /// What the table calls an image opcode: `IMAGE_LOAD_*` for `IMAGE_LOAD_V4_V2_nsa_gfx10`.
    pub fn image_stem(name: &str) -> Option<String> {
        let variant = regex::regex!(
            r"(?-u)^(IMAGE_\w+?)(_V\d\d?){1,2}(_nsa)?(_(si|vi|gfx9|gfx90a|gfx10|gfx11|gfx12|gfx13))?$"
        );
        let parts = variant.captures(Some(name).filter(|name| name.starts_with("IMAGE_"))?)?;
        Some(format!("{}_*", &parts[1]))
    }

    /// The names in the table, in no order.
    pub fn listed() -> impl Iterator<Item = Self> {
        TABLE.opcodes.iter().map(|(name, rows)| Self { name: name.clone(), rows })
    }

    pub fn text(&self) -> &str {
        &self.name
    }

    /// Without its unit and its variants: `CVT_F32_F16` of `V_CVT_F32_F16_t16_e64`.
    pub fn stem(&self) -> &str {
        self.parts().stem
    }

    pub(super) fn parts(&self) -> Name<'_> {
        Name::new(&self.name)
    }

    pub fn is(&self, name: &str) -> bool {
        *self.name == *name
    }

    fn rows(&self) -> impl Iterator<Item = &'static Row> + use<> {
        self.rows.iter().map(|&row| &TABLE.rows[usize::from(row)])
    }

    /// Its form in `release`, if that release has it.
    pub fn form(&self, release: u32) -> Option<&'static Form> {
        self.rows().find(|row| table::distance(&row.releases, release) == 0)?.form()
    }

    /// The form for code with `count` explicit operands. The rules of one release can be asked to
    /// work on the code of another, so the nearest release that fits will do.
    pub(super) fn form_fitting(&self, release: u32, count: usize) -> Option<&'static Form> {
        let forms = self.rows().filter_map(|row| Some((row, row.form()?)));
        let fitting = forms.filter(|(_, form)| form.fields.len() <= count);
        let best = fitting.min_by_key(|(row, form)| {
            (count - form.fields.len(), table::distance(&row.releases, release))
        });
        best.map(|(_, form)| form)
    }

    /// Whether it has a trait in the newest release that has the opcode.
    pub fn has(&self, wanted: Trait) -> bool {
        let newest = self.rows().max_by_key(|row| *row.releases.end());
        newest.and_then(Row::form).is_some_and(|form| form.is(wanted))
    }

    /// Whether it has a trait in `release`, or in the newest release if `release` lacks the opcode.
    pub fn has_in_release(&self, expected: Trait, release: u32) -> bool {
        self.form(release).map_or_else(|| self.has(expected), |form: &Form| form.is(expected))
    }

    pub fn is_debug(&self) -> bool {
        self.name.starts_with("DBG_")
    }

    fn known(name: &str) -> Option<Self> {
        Some(Self::from(name)).filter(|opcode| !opcode.rows.is_empty())
    }

    /// The `_e32` encoding of an `_e64` opcode.
    pub fn short(&self) -> Option<Self> {
        Self::known(&format!("{}_e32", self.name.strip_suffix("_e64")?))
    }

    /// For a multiply-accumulate, the twin whose addend is not tied to the result.
    pub fn three_address(&self, release: u32) -> Option<Self> {
        let (_, twin) = THREE_ADDRESS.iter().find(|(tied, _)| self.is(tied))?;
        // Before LLVM 20 one opcode served every 16-bit form.
        Some(
            if twin.contains("_gfx9") && release < 20 { "V_FMA_F16_gfx9_e64" } else { twin }.into(),
        )
    }

    /// Whether `gpu` is sure to encode this multiply-accumulate, and its twin.
    pub fn is_accumulate_of(&self, gpu: &Gpu) -> bool {
        let name = self.parts();
        let is_its_kind = match name.stem {
            "FMAC_F16" if !gpu.has(Feature::True16) => !name.has("t16") && !name.has("fake16"),
            "FMAC_F16" if gpu.has(Feature::RealTrue16) || gpu.release < 20 => name.has("t16"),
            "FMAC_F16" => name.has("fake16"),
            "FMAC_LEGACY_F32" => gpu.generation >= 10,
            "MAC_F16" => matches!(gpu.generation, 8 | 9),
            _ => gpu.generation < 11 || !name.verb.starts_with("MAC"),
        };
        is_its_kind && !gpu.is_hybrid
    }

    /// For a matrix product, the twin whose accumulator is not tied to the result.
    pub fn untied(&self) -> Option<Self> {
        let (start, end) = self.name.split_once("_mac_")?;
        Self::known(&format!("{start}_{end}"))
    }

    /// For a scratch access whose address is only a VGPR, the twin that takes an SGPR.
    pub fn with_scalar_address(&self) -> Option<Self> {
        let stem = self.name.trim_end_matches("_t16");
        Self::known(&format!("{stem}_SADDR{}", &self.name[stem.len()..]))
            .filter(|_| stem.starts_with("SCRATCH_"))
    }

    /// The opcode that computes the same with src0 and src1 exchanged, for one that commutes.
    pub(super) fn mirror(&self, gpu: &Gpu) -> Option<Self> {
        let name = self.parts();
        let condition = name.verb.strip_prefix("CMP").and_then(|rest| rest.split_once('_'));
        let word = condition.map_or(name.verb, |(_, condition)| condition);
        let mut pairs =
            MIRRORED.iter().chain(&MIRRORED_SHIFTS).flat_map(|&(a, b)| [(a, b), (b, a)]);
        // LLVM takes every DPP form that commutes for its own mirror.
        let Some((own, other)) = pairs.find(|(own, _)| *own == word && !name.has("dpp")) else {
            return Some(self.clone());
        };
        let is_shift = MIRRORED_SHIFTS.iter().any(|&(a, b)| own == a || own == b);
        Self::known(&self.name.replacen(own, other, 1)).filter(|_| !is_shift || gpu.generation < 8)
    }
}
