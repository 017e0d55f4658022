//! Seeded random MIR modules. The functions are valid and in SSA form, but are never run.

use fastrand::Rng;

/// A seed picks one of these in turn, and each function names it in its `target-cpu`.
pub const GPUS: [&str; 7] =
    ["gfx803", "gfx900", "gfx908", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

/// Inline and literal, as integers, halves, floats and packed halves.
const WORDS: [i64; 18] = [
    0,
    0,
    1,
    -1,
    7,
    64,
    65,
    -16,
    -17,
    0xffff,
    0x3c00,
    0x3f80_0000,
    0x4000_0000,
    0x3f00_0000,
    0x3e22_f983,
    0x3c00_3c00,
    0x447a_0000,
    -0x3f_0040,
];
const PAIRS: [i64; 7] = [0, -1, 9, 1234, -1234, 0x3ff << 52, 0x4008 << 48];

/// Statements, after the GPUs that have them as positions in [`GPUS`].
///
/// A capital letter alone is a register: `V`, `S` and `A` a VGPR, SGPR or AGPR, `W` and `P` a pair of
/// VGPRs or SGPRs, `Q` four AGPRs and `M` a lane mask. `X` is one more read of the last operand. `K`
/// and `L` are constants of 32 and 64 bits, `i` an inline one and `f` a frame index. `e` and `m`
/// are the implicit reads of exec, and of mode and exec.
const STATEMENTS: [(&str, &str); 62] = [
    ("0123456", "S = S_MOV_B32 K"),
    ("0123456", "S = S_MOV_B32 K"),
    ("0123456", "S = S_MOV_B32 K"),
    ("0123456", "V = V_MOV_B32_e32 K , e"),
    ("0123456", "V = V_MOV_B32_e32 K , e"),
    ("0123456", "V = V_MOV_B32_e32 S , e"),
    ("0123456", "P = S_MOV_B64_IMM_PSEUDO L"),
    ("0123456", "W = V_MOV_B64_PSEUDO L , e"),
    ("0123456", "V = COPY S"),
    ("0123456", "V = COPY S"),
    ("0123456", "V = COPY S"),
    ("0123456", "V = COPY V"),
    ("0123456", "S = COPY S"),
    ("0123456", "W = COPY P"),
    ("0123456", "$m0 = COPY S"),
    ("0123456", "$vgpr9 = COPY S"),
    ("0123456", "P = REG_SEQUENCE S , %subreg.sub0, S , %subreg.sub1"),
    ("0123456", "W = REG_SEQUENCE V , %subreg.sub0, V , %subreg.sub1"),
    ("0123456", "W = REG_SEQUENCE V , %subreg.sub0, X , %subreg.sub1"),
    ("0123456", "V = V_NOT_B32_e32 W .sub1 , e"),
    ("0123456", "S = S_MUL_I32 S , S"),
    ("0123456", "S = S_AND_B32 S , S , implicit-def dead $scc"),
    ("0123456", "S = S_LSHL_B32 S , S , implicit-def dead $scc"),
    ("0123456", "S = S_XOR_B32 S , S , implicit-def $scc"),
    ("0123456", "S = S_ADD_I32 S , S , implicit-def dead $scc"),
    ("0123456", "S = S_ADD_I32 f , i , implicit-def dead $scc"),
    ("0123456", "P = S_OR_B64 P , P , implicit-def dead $scc"),
    ("0123456", "V = V_AND_B32_e32 V , V , e"),
    ("0123456", "V = V_XOR_B32_e64 V , V , e"),
    ("0123456", "V = V_LSHLREV_B32_e32 V , V , e"),
    ("0123456", "V = V_SUB_F32_e32 V , V , m"),
    ("0123456", "V = V_BFE_U32_e64 S , V , V , e"),
    ("0123456", "V = nofpexcept V_FMA_F32_e64 0, V , 1, V , 0, V , 0, 0, m"),
    ("0123456", "V = nsz nofpexcept V_MUL_F32_e64 0, V , 0, V , 0, 0, m"),
    ("0123456", "V = nsz nofpexcept V_ADD_F32_e64 0, V , 0, X , 0, 0, m"),
    ("0123456", "V = nofpexcept V_MAX_F32_e64 0, V , 0, X , 1, 0, m"),
    ("0123456", "V = V_CVT_F32_I32_e64 V , 0, 0, m"),
    ("0123456", "V = V_CVT_F32_F64_e64 0, W , 0, 0, m"),
    ("0123456", "V = V_CNDMASK_B32_e64 0, V , 0, V , M , e"),
    ("0123456", "M = V_CMP_LT_U32_e64 V , V , e"),
    ("0123456", "M = V_CMP_EQ_U64_e64 W , W , e"),
    ("0123456", "V , M = V_ADD_CO_U32_e64 V , V , 0, e"),
    ("0123456", "V , M = V_SUB_CO_U32_e64 V , V , 0, e"),
    ("012345", "W = V_LSHRREV_B64_e64 V , W , e"),
    ("0123456", "V = V_MOV_B32_dpp V , V , 1, 15, 15, 0, e"),
    ("0123456", "V = DS_BPERMUTE_B32 V , V , 0, e"),
    ("0123456", "FLAT_STORE_DWORD W , V , 0, 0, e , implicit $flat_scr"),
    ("0123", "V = nofpexcept V_ADD_F16_e64 0, V , 0, V , 0, 0, m"),
    ("0124", "V = V_ADD_F32_sdwa 0, V , 0, V , 0, 0, 6, 0, 5, 6, m"),
    ("012", "V = nofpexcept V_MAC_F32_e64 0, V , 0, V , 0, V , 0, 0, m"),
    ("23456", "V = nofpexcept V_FMAC_F32_e64 0, V , 0, V , 0, V , 0, 0, m"),
    ("123456", "V = V_ADD3_U32_e64 V , V , V , e"),
    ("123456", "V = V_PK_ADD_U16 8, V , 8, V , 0, 0, 0, 0, 0, e"),
    ("123456", "V = V_PK_MUL_F16 8, V , 0, V , 0, 0, 0, 0, 0, m"),
    ("123456", "V = GLOBAL_LOAD_DWORD W , 0, 0, e"),
    ("56", "V = V_SUB_F32_e64_dpp V , 0, V , 0, V , 0, 0, 1, 15, 15, 0, m"),
    ("36", "W = V_CVT_PK_F32_FP8_e32 V , m"),
    ("23", "A = COPY V"),
    ("23", "V = COPY A"),
    ("23", "A = V_ACCVGPR_WRITE_B32_e64 i , e"),
    (
        "23",
        "Q = REG_SEQUENCE A , %subreg.sub0, X , %subreg.sub1, X , %subreg.sub2, X , %subreg.sub3",
    ),
    ("23", "Q = V_MFMA_F32_4X4X1F32_e64 V , V , Q , 0, 0, 0, m"),
];

const KINDS: [&str; 7] = ["V", "S", "W", "P", "M", "A", "Q"];

struct Writer {
    random: Rng,
    gpu: usize,
    lines: Vec<String>,
    /// The registers that may be read here, each with its letter.
    values: Vec<(&'static str, String)>,
    count: usize,
}

impl Writer {
    fn define(&mut self, kind: &'static str) -> String {
        let aligned = if GPUS[self.gpu] == "gfx942" { "_align2" } else { "" };
        let class = match kind {
            "V" => "vgpr_32".into(),
            "S" => "sreg_32".into(),
            "A" => "agpr_32".into(),
            "P" => "sreg_64".into(),
            "W" => format!("vreg_64{aligned}"),
            "Q" => format!("areg_128{aligned}"),
            _ => if self.gpu < 4 { "sreg_64_xexec" } else { "sreg_32_xm0_xexec" }.into(),
        };
        self.count += 1;
        self.values.push((kind, format!("%{}", self.count)));
        format!("%{}:{class}", self.count)
    }

    fn pick(&mut self, kind: &str) -> String {
        // Recent values are likelier, which makes chains.
        let values: Vec<_> = self.values.iter().rev().filter(|(own, _)| *own == kind).collect();
        let back = (0..3).map(|_| self.random.usize(..values.len())).min().unwrap();
        values[back].1.clone()
    }

    fn write(&mut self, statement: &'static str) {
        let (results, rest) = statement.split_once(" = ").unwrap_or(("", statement));
        let (mut words, mut last) = (Vec::new(), String::new());
        for word in rest.split(' ') {
            if KINDS.contains(&word) {
                last = self.pick(word);
            }
            words.push(match word {
                "K" => self.random.choice(WORDS).unwrap().to_string(),
                "L" => self.random.choice(PAIRS).unwrap().to_string(),
                "i" => self.random.i32(-2..4).to_string(),
                "f" => "%stack.0".into(),
                "e" => "implicit $exec".into(),
                "m" => "implicit $mode, implicit $exec".into(),
                _ if word == "X" || KINDS.contains(&word) => last.clone(),
                _ => word.into(),
            });
        }
        let result = |word| if KINDS.contains(&word) { self.define(word) } else { word.into() };
        let results = results.split(' ').map(result).collect::<Vec<_>>().join(" ");
        let line =
            format!("{results}{}{}", if results.is_empty() { "" } else { " = " }, words.join(" "));
        self.lines.push(format!("    {}", line.replace(" ,", ",").replace(" .", ".")));
    }

    fn write_some(&mut self) {
        let digit = self.gpu.to_string();
        let fitting: Vec<_> = STATEMENTS.iter().filter(|(gpus, _)| gpus.contains(&digit)).collect();
        for _ in 0..self.random.usize(6..24) {
            let (_, statement) = self.random.choice(&fitting).unwrap();
            self.write(statement);
        }
    }

    /// An entry, a block that may be skipped, and their join.
    fn write_body(&mut self) {
        let kinds = &KINDS[..if matches!(self.gpu, 2 | 3) { 7 } else { 5 }];
        self.lines.push("  bb.0:".into());
        for kind in kinds {
            let result = self.define(kind);
            self.lines.push(format!("    {result} = IMPLICIT_DEF"));
        }
        self.write_some();
        self.lines.push("    S_CBRANCH_SCC1 %bb.2, implicit undef $scc\n  bb.1:".into());
        let joined: Vec<_> = (0..3).map(|_| *self.random.choice(kinds).unwrap()).collect();
        let (skipping, in_entry) =
            (joined.iter().map(|kind| self.pick(kind)).collect::<Vec<_>>(), self.values.len());
        self.write_some();
        let falling: Vec<_> = joined.iter().map(|kind| self.pick(kind)).collect();
        self.values.truncate(in_entry);
        self.lines.push("  bb.2:".into());
        for ((kind, first), second) in joined.into_iter().zip(skipping).zip(falling) {
            let result = self.define(kind);
            self.lines.push(format!("    {result} = PHI {first}, %bb.0, {second}, %bb.1"));
        }
        self.write_some();
        self.write("S_ENDPGM 0, implicit V , implicit S");
    }
}

/// Functions in which moves and copies feed all kinds of readers.
pub fn folds(seed: u64, count: usize) -> String {
    let (mut random, gpu) = (Rng::with_seed(seed), seed as usize % GPUS.len());
    let define = |number| format!("  define void @f{number}() #0 {{\n    ret void\n  }}\n");
    let mut documents = vec![format!(
        "--- |\n  target triple = \"amdgcn-amd-amdhsa\"\n{}  attributes #0 = {{ \"target-cpu\"=\"{}\" }}\n...\n",
        (0..count).map(define).collect::<String>(),
        GPUS[gpu]
    )];
    for number in 0..count {
        let mut writer =
            Writer { random: random.fork(), gpu, lines: Vec::new(), values: Vec::new(), count: 0 };
        writer.write_body();
        documents.push(format!(
            "---\nname: f{number}\ntracksRegLiveness: true\nstack:\n  - {{ id: 0, size: 16, alignment: 4 }}\nmachineFunctionInfo:\n  \
             mode: {{ ieee: {}, fp32-output-denormals: false }}\nbody: |\n{}\n...\n",
            random.bool(),
            writer.lines.join("\n")
        ));
    }
    documents.concat()
}
