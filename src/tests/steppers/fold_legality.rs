//! The fold stepper's operand rules against real LLVM, on generated MIR.

use std::fmt::Write;

use crate::steppers::support::assert_matches;
use crate::support::{TempDir, list_llvms};

/// One instruction of each family, with the first generation that has it. `V`, `W` and `S` stand for
/// a VGPR, a VGPR pair and an SGPR, and `M` for a lane mask.
const PROBES: [(u8, &str); 24] = [
    (8, "sreg_32 = S_MUL_I32 S, S"),
    (8, "sreg_32 = S_MUL_I32 4321, S"),
    (8, "vgpr_32 = V_SUB_F32_e32 V, V, implicit $mode, implicit $exec"),
    (8, "vgpr_32 = V_LSHLREV_B32_e32 V, V, implicit $exec"),
    (8, "vgpr_32 = V_BFE_U32_e64 V, V, V, implicit $exec"),
    (8, "vgpr_32 = V_BFE_U32_e64 S, V, V, implicit $exec"),
    (8, "vgpr_32 = V_CVT_F32_I32_e64 V, 0, 0, implicit $mode, implicit $exec"),
    (8, "vgpr_32 = V_LDEXP_F32_e64 0, V, 0, V, 0, 0, implicit $mode, implicit $exec"),
    (8, "vgpr_32 = V_CVT_F32_F64_e64 0, W, 0, 0, implicit $mode, implicit $exec"),
    (8, "vgpr_32 = V_CNDMASK_B32_e64 0, V, 0, V, M, implicit $exec"),
    (
        8,
        "vgpr_32 = V_DIV_FMAS_F32_e64 0, V, 0, V, 0, V, 0, 0, implicit $mode, implicit $vcc, implicit $exec",
    ),
    (8, "MASK = V_CMP_LT_U64_e64 W, W, implicit $exec"),
    (8, "MASK = V_CMP_CLASS_F32_e64 0, V, V, implicit $exec"),
    (8, "PAIR = V_LSHRREV_B64_e64 V, W, implicit $exec"),
    (8, "sreg_32_xm0 = V_READLANE_B32 V, S"),
    (8, "vgpr_32 = FLAT_LOAD_DWORD W, 0, 0, implicit $exec, implicit $flat_scr"),
    (8, "vgpr_32 = DS_BPERMUTE_B32 V, V, 0, implicit $exec"),
    (8, "vgpr_32 = V_MOV_B32_dpp V, V, 1, 15, 15, 0, implicit $exec"),
    (9, "vgpr_32 = V_PK_MUL_F16 8, V, 0, V, 0, 0, 0, 0, 0, implicit $mode, implicit $exec"),
    (9, "vgpr_32 = V_PK_ADD_U16 8, V, 8, V, 0, 0, 0, 0, 0, implicit $exec"),
    (9, "vgpr_32 = V_ADD3_U32_e64 V, V, V, implicit $exec"),
    (10, "vgpr_32 = V_ADD3_U32_e64 S, S, V, implicit $exec"),
    (10, "vgpr_32 = V_FMAC_F32_e64 0, V, 0, V, 0, V, 0, 0, implicit $mode, implicit $exec"),
    (10, "vgpr_32 = V_FMA_MIX_F32 0, V, 0, V, 0, V, 0, 0, 0, implicit $mode, implicit $exec"),
];

/// Inline and literal, as integer, half, float and packed halves; then as 64-bit values.
const WORDS: [i64; 7] = [64, -17, 0x3c00, 0x3f80_0000, 0x3e22_f983, 0x3c00_3c00, -0x3f_0040];
const PAIRS: [i64; 5] = [-16, 1234, -1234, 0x3ff << 52, 0x4008 << 48];

/// A function for each probe, in which each operand in turn is fed each kind of value.
fn probe_file(generation: u8, pair: &str) -> String {
    let mask = if generation < 10 { "sreg_64_xexec" } else { "sreg_32_xm0_xexec" };
    let class = |word: &str| match word {
        "V" => Some(("vgpr_32", "sreg_32 = S_MOV_B32", &WORDS[..])),
        "S" => Some(("sreg_32", "sreg_32 = S_MOV_B32", &WORDS[..])),
        "W" => Some((pair, "sreg_64 = S_MOV_B64_IMM_PSEUDO", &PAIRS[..])),
        "M" => Some((mask, "", &[][..])),
        _ => None,
    };
    let mut file = String::new();
    for (number, (_, probe)) in
        PROBES.iter().enumerate().filter(|(_, (first, _))| *first <= generation)
    {
        write!(file, "---\nname: probe{number}\nbody: |\n  bb.0:\n").unwrap();
        let mut registers = 0..;
        let mut define = |text: &str| {
            let name = format!("%{}", registers.next().unwrap());
            writeln!(file, "    {name}:{text}").unwrap();
            name
        };
        let probe =
            probe.replace("MASK =", &format!("{mask} =")).replace("PAIR", pair).replace(',', " ,");
        let words: Vec<&str> = probe.split(' ').collect();
        for (fed, (fed_class, mov, values)) in
            words.iter().enumerate().filter_map(|(at, word)| Some((at, class(word)?)))
        {
            let unknown = mov.split_once(" = ").map(|(class, _)| format!("{class} = IMPLICIT_DEF"));
            for source in values.iter().map(|value| format!("{mov} {value}")).chain(unknown) {
                let operand = |(at, word): (usize, &&str)| match class(word) {
                    _ if at == fed => {
                        let source = define(&source);
                        define(&format!("{fed_class} = COPY {source}"))
                    }
                    Some((class, ..)) => define(&format!("{class} = IMPLICIT_DEF")),
                    None => (*word).to_owned(),
                };
                let line: Vec<String> = words.iter().enumerate().map(operand).collect();
                define(&line.join(" ").replace(" ,", ","));
            }
        }
    }
    file
}

#[apply(test!)]
fn operand_legality_agrees_with_llc_on_each_family() {
    let directory = TempDir::new();
    for (cpu, generation) in [
        ("gfx803", 8),
        ("gfx900", 9),
        ("gfx942", 9),
        ("gfx1030", 10),
        ("gfx1100", 11),
        ("gfx1201", 12),
    ] {
        let pair = if cpu == "gfx942" { "vreg_64_align2" } else { "vreg_64" };
        let path = directory.write("probes.mir", probe_file(generation, pair));
        for (_, llvm) in list_llvms().filter(|(release, _)| *release >= 22) {
            assert_matches(&path, "fold", &format!("--mcpu {cpu} --mode isolated --llvm {llvm}"));
        }
    }
}
