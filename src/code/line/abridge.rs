//! Shortening and splitting a line for display.

use std::borrow::Cow;
use std::ops::Range;

use regex::{Captures, Regex, regex};

use super::lexer::code;
use crate::code::normalize::{IgnoreFlags, normalize_line};

/// Returns `line` without the attributes, metadata and operands that rarely matter to a reader.
pub fn strip_details(line: &str) -> Cow<'_, str> {
    let details: &Regex = regex!(
        r#"(?x-u)
        (?<kept> (?u: "[^"]*" ) )
        # The packed counts of a wait, where a comment decodes them.
        | -?\d+\ /\*\ (?<counts> [a-z]+cnt\( [\w\ ()]+ \) ) \ \*/
        # IR: alignment, metadata and attributes.
        | ,?\ align\ \d+
        | ,?\ ![a-z][\w.]*\ !\d+
        | \ \#\d+
        | \ (?: noundef | nonnull | noalias | nocapture | nofree | readonly | readnone | writeonly
              | immarg | dso_local | (?:local_)?unnamed_addr | protected | hidden ) \b
        | \ (?: captures | dereferenceable\w* | range | nofpclass ) \( [\w\ ,:-]* \)
        | \ initializes\(\( [\d\ ,()-]* \)\)
        # MIR: memory operands, the state that nearly every instruction reads, and what a use repeats.
        | \ ::\ \( (?u:.*)
        | ,?\ implicit\ \$(?: exec | mode | flat_scr ) \b
        | ,?\ implicit-def\ dead\ \$\w+
        | ,?\ debug-location\ !\d+ (?: ; (?u:.*) )?
        | \b (?: renamable | nofpexcept ) \x20
        | \( 0x[0-9a-f]{8} \) (?: ;\ %bb (?u:.*) )?
        | \(tied-def\ \d+\)
        "#
    );
    let brief: Cow<str> = details.replace_all(line, |found: &Captures| {
        found.name("kept").or(found.name("counts")).map_or("", |kept| kept.as_str()).to_owned()
    });
    let uses: usize = brief.find(" = ").unwrap_or(0);
    let class: &Regex = regex!(r"(?-u)(%\d+(?:\.\w+)?):\w+(?:\([ps]\d+\))?");
    match class.replace_all(&brief[uses..], "$1") {
        Cow::Owned(bare) => format!("{}{bare}", &brief[..uses]).into(),
        Cow::Borrowed(_) => brief,
    }
}

/// As [`strip_details`], and also without indentation, comment, implicit operands and liveness flags.
pub fn abridge(line: &str) -> String {
    strip_implicit(&strip_details(code(line)))
}

fn strip_implicit(line: &str) -> String {
    let line: Cow<str> =
        regex!(r" :: \(.*|,? debug-location .*|,? implicit(-def)? .*").replace(line, "");
    let is_mir: bool =
        line.contains(|c: char| c.is_ascii_uppercase()) && !line.contains(['@', '<']);
    normalize_line(&line, if is_mir { IgnoreFlags::LIVENESS } else { IgnoreFlags::empty() })
        .trim()
        .to_owned()
}

/// Returns `line` without its comment and memory operands.
pub fn strip_memory_operands(line: &str) -> &str {
    code(line).split(" :: ").next().unwrap_or("")
}

/// Returns the results, opcode and explicit operands of `line` as words, for a word diff.
pub fn tokenize(line: &str) -> Vec<String> {
    let line: String = strip_implicit(&normalize_line(
        code(line),
        IgnoreFlags::LOCATIONS | IgnoreFlags::NODE_NUMBERS,
    ));
    line.split([' ', ',']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Returns the byte range of each word before the comment, without punctuation.
pub fn word_spans(line: &str) -> Vec<Range<usize>> {
    let words =
        code(line).split([' ', ',', '(', ')', '[', ']', ':']).filter(|word| !word.is_empty());
    words.filter_map(|word| line.substr_range(word)).map(Range::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_details_and_keeps_operands() {
        for (line, expected) in [
            (
                "  %a = load i8, ptr %p, align 4, !tbaa !3, !amdgpu.noclobber !0",
                "  %a = load i8, ptr %p",
            ),
            (
                "define protected void @f(ptr noundef align 8 captures(none) %readonly) #0 !x !1 {",
                "define void @f(ptr %readonly) {",
            ),
            (
                r#"  call void asm "; align 4 #1", ""() #2"#,
                r#"  call void asm "; align 4 #1", ""()"#,
            ),
            (
                "  %5:vgpr_32 = nofpexcept V_ADD 0, %1.sub0:vreg_64, implicit $mode, implicit $exec",
                "  %5:vgpr_32 = V_ADD 0, %1.sub0",
            ),
            (
                "  renamable $vgpr0 = LOAD %6:sgpr_64(p4), 0, implicit $exec_lo :: (load (s32) from %ir.a)",
                "  $vgpr0 = LOAD %6, 0, implicit $exec_lo",
            ),
            ("  S_CMP %1:sreg_32, 0, implicit-def $scc", "  S_CMP %1, 0, implicit-def $scc"),
            ("  successors: %bb.3(0x80000000); %bb.3(100.00%)", "  successors: %bb.3"),
        ] {
            assert_eq!(strip_details(line), expected);
        }
    }
}
