//! Normalizing a line for comparison, by removing the parts that are to be ignored.

use std::borrow::Cow;

use regex::{Captures, regex};

use super::ir::canonicalize_float_literals;
use super::language::Language;
use super::line::{code, leading_digits, name_spans};

bitflags::bitflags! {
    /// What a comparison ignores.
    #[derive(Clone, Copy, Debug)]
    pub struct IgnoreFlags: u16 {
        /// A machine function's heading is kept as lines of comment, and those do count.
        const COMMENTS = 1;
        /// The names of values, blocks and virtual registers.
        const NAMES = 1 << 1;
        /// Whole operands that are registers, as register allocation replaces them.
        const REGISTERS = 1 << 2;
        /// The 12 of `%12`.
        const VALUE_NUMBERS = 1 << 3;
        /// The 12 of `bb.12`, and of IR's label `12:`.
        const BLOCK_NUMBERS = 1 << 4;
        /// The numbers of metadata nodes and attribute groups.
        const NODE_NUMBERS = 1 << 5;
        /// The function's index in its file, which is the 3 of the assembly's `.LBB3_1`.
        const FUNCTION_NUMBERS = 1 << 6;
        /// Debug locations, and the memory operands that MIR prints behind them.
        const LOCATIONS = 1 << 7;
        /// MIR's `killed`, `dead` and similar flags.
        const LIVENESS = 1 << 8;
        /// The metadata, attributes, flags and constants that releases infer or print differently.
        const IR_SYNTAX = 1 << 9;
        /// Likewise memory operands, register classes, types and flags.
        const MIR_SYNTAX = 1 << 10;
        /// All that changes in a line when only other lines are edited.
        const COSMETIC = Self::COMMENTS.bits() | Self::NODE_NUMBERS.bits();
    }
}

impl IgnoreFlags {
    /// What a pass may renumber without changing the code. Machine registers keep their numbers.
    pub fn renumbering(language: Language) -> Self {
        let values: Self =
            if language == Language::Ir { Self::VALUE_NUMBERS } else { Self::empty() };
        Self::COSMETIC | Self::BLOCK_NUMBERS | values
    }
}

/// Removes one part from a line. May return `None` if the line is unchanged.
type Erasure = fn(&str) -> Option<String>;

/// Decision ids hold a hash of `NAMES`, `LOCATIONS` and `NODE_NUMBERS`, so those must never change.
const ERASURES: [(IgnoreFlags, Erasure); 10] = [
    (IgnoreFlags::IR_SYNTAX, |line| Some(normalize_ir_syntax(line))),
    (IgnoreFlags::MIR_SYNTAX, |line| Some(normalize_mir_syntax(line))),
    (IgnoreFlags::NAMES, |line| Some(rename_values(line, |_| "%".to_owned()))),
    (IgnoreFlags::NODE_NUMBERS, |line| {
        memchr::memchr2(b'!', b'#', line.as_bytes())?;
        Some(strip_numbers(line, |kept| kept.ends_with(['!', '#'])))
    }),
    (IgnoreFlags::VALUE_NUMBERS, |line| {
        line.contains('%').then(|| strip_numbers(line, |kept| kept.ends_with('%')))
    }),
    (IgnoreFlags::BLOCK_NUMBERS, |line| {
        (line.contains("bb.") || line.starts_with(|c: char| c.is_ascii_digit()))
            .then(|| strip_numbers(line, |kept| kept.is_empty() || kept.ends_with("bb.")))
    }),
    (IgnoreFlags::FUNCTION_NUMBERS, |line| {
        let (start, label) = line.split_once(".L")?;
        Some(format!("{start}{}", label.split_once('_').map_or("", |(_, block)| block)))
    }),
    (IgnoreFlags::LOCATIONS, |line| {
        let tails = [" :: ", ", debug-location", " debug-location"];
        let end = tails.iter().filter_map(|tail| line.find(tail)).min();
        Some(line[..end.unwrap_or(line.len())].replace(", !dbg !", ""))
    }),
    (IgnoreFlags::LIVENESS, |line| {
        let flags = ["killed", "dead", "renamable", "undef", "internal"];
        let words = line.split_whitespace().filter(|word| !flags.contains(word));
        Some(words.collect::<Vec<_>>().join(" "))
    }),
    (IgnoreFlags::REGISTERS, |line| {
        let words =
            line.split(' ').map(|word| if word.starts_with(['%', '$']) { "%" } else { word });
        Some(words.collect::<Vec<_>>().join(" "))
    }),
];

pub fn normalize_line(line: &str, ignored: IgnoreFlags) -> Cow<'_, str> {
    let is_heading = line.starts_with("; ") && !line.starts_with("; predecessors");
    let line =
        if ignored.contains(IgnoreFlags::COMMENTS) && !is_heading { code(line) } else { line };
    let erasures = ERASURES.iter().filter(|(part, _)| ignored.contains(*part));
    erasures.fold(line.into(), |line: Cow<str>, (_, erase)| erase(&line).map_or(line, Cow::Owned))
}

/// `line` with each `%name` replaced.
pub fn rename_values(line: &str, mut rename: impl FnMut(&str) -> String) -> String {
    let (mut renamed, mut copied) = (String::with_capacity(line.len()), 0);
    for span in name_spans(line).filter(|span| line[span.clone()].starts_with('%')) {
        renamed.extend([&line[copied..span.start], &rename(&line[span.clone()])]);
        copied = span.end;
    }
    renamed + &line[copied..]
}

fn strip_numbers(line: &str, opens_number: fn(&str) -> bool) -> String {
    let mut kept = String::with_capacity(line.len());
    let mut rest = line;
    while let Some(start) = rest.bytes().position(|byte| byte.is_ascii_digit()) {
        let digits = leading_digits(&rest[start..]);
        kept.push_str(&rest[..start]);
        kept.push_str(if opens_number(&kept) { "" } else { digits });
        rest = &rest[start + digits.len()..];
    }
    kept + rest
}

fn normalize_mir_syntax(line: &str) -> String {
    let decoration = regex!(
        r" :: .*|,? debug-\S+ \S+|:[a-z_][a-z0-9_]*|\([^)]*\)|\b(nuw|nsw|nusw|inbounds|samesign|disjoint|nneg|noconvergent) "
    );
    decoration.replace_all(line, "").into_owned()
}

fn normalize_ir_syntax(line: &str) -> String {
    let decoration = regex!(
        r"(?x) ,\ !.* | \ \#[0-9]+ | /\*.*?\*/\x20
        | \ (range|captures|dereferenceable|nofpclass|initializes)\([^)]*\)
        | \ (nuw|nsw|nusw|inbounds|samesign|disjoint|nneg)\b
        | \ (noundef|nonnull|nocapture|noalias|readonly|writeonly|readnone)\b"
    );
    let plain = decoration.replace_all(line, "").replace(" undef", " poison");
    let with_splats = regex!("<([a-z][^<>]*)>").replace_all(&plain, |found: &Captures| {
        let first = found[1].split(", ").next().unwrap_or("");
        if found[1].split(", ").all(|element| element == first) {
            format!("splat ({first})")
        } else {
            found[0].to_owned()
        }
    });
    let with_zeros: Cow<str> = regex!(r"splat \(ptr( addrspace\(\d+\))? null\)")
        .replace_all(&with_splats, "zeroinitializer");
    canonicalize_float_literals(&with_zeros).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flag_removes_only_its_part() {
        let ir = "%7 = load i32, ptr %p, align 4, !dbg !3, !tbaa !12 ; why";
        let mir = "$vgpr1 = V_MOV killed %12, %bb.3 :: (load (s32))";
        for (line, ignored, expected) in [
            (ir, IgnoreFlags::COSMETIC, "%7 = load i32, ptr %p, align 4, !dbg !, !tbaa !"),
            (
                ir,
                IgnoreFlags::VALUE_NUMBERS,
                "% = load i32, ptr %p, align 4, !dbg !3, !tbaa !12 ; why",
            ),
            (
                ir,
                IgnoreFlags::COSMETIC | IgnoreFlags::NAMES | IgnoreFlags::LOCATIONS,
                "% = load i32, ptr %, align 4, !tbaa !",
            ),
            (mir, IgnoreFlags::LOCATIONS | IgnoreFlags::LIVENESS, "$vgpr1 = V_MOV %12, %bb.3"),
            (
                mir,
                IgnoreFlags::LOCATIONS | IgnoreFlags::BLOCK_NUMBERS,
                "$vgpr1 = V_MOV killed %12, %bb.",
            ),
            (mir, IgnoreFlags::LOCATIONS | IgnoreFlags::REGISTERS, "% = V_MOV killed % %"),
            ("s_branch .LBB3_1", IgnoreFlags::FUNCTION_NUMBERS, "s_branch 1"),
            ("; Function Live Ins: $vgpr0", IgnoreFlags::COMMENTS, "; Function Live Ins: $vgpr0"),
        ] {
            assert_eq!(normalize_line(line, ignored), expected);
        }
    }
}
