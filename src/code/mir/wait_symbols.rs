//! The symbolic wait operands of LLVM 23, which older releases neither print nor parse.

use std::borrow::Cow;

use regex::{Captures, regex};

use crate::gpu::{Gpu, Wait, encode_dependency_wait};

/// Replaces each symbolic wait operand in `text` with the immediate that `gpu.release` prints for
/// `gpu`: on gfx9, `S_WAITCNT .Lgkmcnt_0` becomes `S_WAITCNT 49279`.
///
/// `text` is any part of a MIR file or a dump. Everything else in it is left unchanged.
pub fn encode_wait_symbols<'a>(text: &'a str, gpu: &Gpu) -> Cow<'a, str> {
    regex!(r"(?-u)\b(S_WAIT\w+) (\.\w+)").replace_all(text, |found: &Captures| -> String {
        let (opcode, symbol): (&str, &str) = (&found[1], &found[2]);
        let immediate: Option<i64> = if opcode == "S_WAITCNT_DEPCTR" {
            encode_dependency_wait(symbol, gpu)
        } else {
            Wait::named(opcode).and_then(|wait: Wait| wait.read_symbol(symbol, gpu))
        };
        immediate.map_or_else(|| found[0].to_owned(), |value: i64| format!("{opcode} {value}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_become_the_immediates_of_the_gpu_and_release() {
        for (cpu, release, symbolic, expected) in [
            ("gfx90a", 22, "  S_WAITCNT .Lgkmcnt_0\n", "  S_WAITCNT 49279\n"),
            ("gfx1100", 22, "S_WAITCNT_soft .Vmcnt_0, mmra !1", "S_WAITCNT_soft 1015, mmra !1"),
            ("gfx90a", 22, "S_WAITCNT .AllOff", "S_WAITCNT 53119"),
            ("gfx1201", 22, "S_WAIT_LOADCNT_DSCNT .Loadcnt_1_Dscnt_2", "S_WAIT_LOADCNT_DSCNT 258"),
            ("gfx1100", 22, "S_WAITCNT_DEPCTR .VaVdst_0", "S_WAITCNT_DEPCTR 3999"),
            ("gfx1100", 21, "S_WAITCNT_DEPCTR .VaVdst_0", "S_WAITCNT_DEPCTR 4095"),
            ("gfx1010", 22, "S_WAITCNT_DEPCTR .VmVsrc_0", "S_WAITCNT_DEPCTR 65283"),
            ("gfx1100", 22, "S_DELAY_ALU .id0_VALU_DEP_1", "S_DELAY_ALU .id0_VALU_DEP_1"),
        ] {
            assert_eq!(encode_wait_symbols(symbolic, &Gpu::new(cpu, "", release)), expected);
        }
    }
}
