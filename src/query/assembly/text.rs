//! The sentences about loops.

use std::fmt;

use itertools::Itertools;

use super::loops::{InstructionMix, count_innermost_instructions};
use crate::code::asm::AsmFunction;
use crate::query::phrases::format_if;
use crate::trace::counted;

/// "41 instructions: 30 VALU, 2 VMEM, 1 wait".
impl fmt::Display for InstructionMix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instructions, valu, salu, vmem, smem, lds, waits, spills } = *self;
        let wait: &str = if waits == 1 { "wait" } else { "waits" };
        let names: [&str; 7] = ["VALU", "SALU", "VMEM", "SMEM", "LDS", wait, "for spills"];
        let counts = [valu, salu, vmem, smem, lds, waits, spills].into_iter().zip(names);
        let nonzero = counts.filter(|(count, _)| *count > 0);
        let parts: String = nonzero.map(|(count, name)| format!("{count} {name}")).join(", ");
        let colon: &str = format_if(!parts.is_empty(), ": ");
        write!(f, "{}{colon}{parts}", counted(instructions as usize, "instruction"))
    }
}

/// "in innermost loops 41 → 39, elsewhere 20 → 24". Returns `None` if neither side has a loop.
pub fn format_loop_change(before: &AsmFunction, after: &AsmFunction) -> Option<String> {
    let [old, new]: [u32; 2] = [before, after].map(count_innermost_instructions);
    let format_change = |old: u32, new: u32| {
        if old == new { format!("{old} as before") } else { format!("{old} → {new}") }
    };
    let outside: String =
        format_change(before.resources.instructions - old, after.resources.instructions - new);
    (old + new > 0)
        .then(|| format!("in innermost loops {}, elsewhere {outside}", format_change(old, new)))
}
