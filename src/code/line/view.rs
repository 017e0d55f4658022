//! The typed view of one line.

use regex::{Captures, regex};

use super::lexer::{self, split_results};
use crate::code::asm::Unit;
use crate::code::ir;
use crate::code::language::Language;
use crate::code::mir::MemoryOperand;
use crate::gpu::{self, Bank};

/// Machine instructions that print as a comment or as nothing.
const META_OPCODES: [&str; 15] = [
    "BUNDLE",
    "IMPLICIT_DEF",
    "KILL",
    "CFI_INSTRUCTION",
    "INLINEASM",
    "FAKE_USE",
    "MEMBARRIER",
    "ATOMIC_FENCE",
    "WAVE_BARRIER",
    "SCHED_BARRIER",
    "SCHED_GROUP_BARRIER",
    "IGLP_OPT",
    "SI_MASKED_UNREACHABLE",
    "SI_RETURN_TO_EPILOG",
    "ASYNCMARK",
];

/// A source line and column.
pub type Location = (u32, u32);

/// Borrows the text, and parses only the part that an accessor needs.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub language: Language,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// The first line of an instruction.
    Instruction,
    /// The `]` that ends a `switch`.
    SwitchEnd,
    Label,
    Predecessors,
    Successors,
    LiveIns,
    /// IR's `define`.
    FunctionHeader,
    /// IR's `}`.
    FunctionEnd,
    Blank,
    /// Any other indented line: a `switch` case, a debug record, the end of a bundle.
    Continuation,
    /// Any other unindented line, such as a comment.
    Other,
}

/// LLVM's identifiers of an instruction, which it prints in the comment on request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity<'a> {
    pub address: Option<&'a str>,
    pub slot_index: Option<&'a str>,
}

impl<'a> Line<'a> {
    pub fn new(language: Language, text: &'a str) -> Self {
        Self { language, text }
    }

    pub fn ir(text: &'a str) -> Self {
        Self::new(Language::Ir, text)
    }

    pub fn mir(text: &'a str) -> Self {
        Self::new(Language::Mir, text)
    }

    pub fn kind(self) -> LineKind {
        match (self.text.starts_with(' '), self.text.trim_ascii_start()) {
            (true, _) if self.is_instruction() => LineKind::Instruction,
            (true, text) if text.starts_with("successors:") => LineKind::Successors,
            (true, text) if text.starts_with("liveins:") => LineKind::LiveIns,
            (true, text) if text.starts_with(']') => LineKind::SwitchEnd,
            (true, _) => LineKind::Continuation,
            (false, "") => LineKind::Blank,
            (false, text) if text.starts_with("; predecessors") => LineKind::Predecessors,
            (false, text) if text.starts_with("define ") => LineKind::FunctionHeader,
            (false, text) if text.starts_with('}') => LineKind::FunctionEnd,
            (false, _) if self.label().is_some() => LineKind::Label,
            (false, _) => LineKind::Other,
        }
    }

    pub fn is_instruction(self) -> bool {
        lexer::is_instruction(self.text)
    }

    /// The text without its comment.
    pub fn code(self) -> &'a str {
        lexer::code(self.text)
    }

    fn comment(self) -> &'a str {
        &self.text[self.code().len()..]
    }

    /// The block that the line opens, in operand syntax: `%loop`, `%7`, `%bb.3`.
    pub fn label(self) -> Option<String> {
        lexer::label(self.language, self.text)
    }

    /// The name in a label, without a machine block's number if it also has an IR name.
    pub fn block_name(self) -> &'a str {
        let label: &str = self.text.split([':', ' ']).next().unwrap_or("");
        label.splitn(3, '.').nth(2).unwrap_or(label)
    }

    /// The IR block of a MIR label: `%loop` of `bb.2.loop:`, and `%7` of `bb.2 (%ir-block.7):`.
    pub fn ir_block(self) -> Option<String> {
        let found: Captures =
            regex!(r#"^bb\.\d+(?:\.|.*%ir-block\.)("[^"]*"|[^:,) ]+)"#).captures(self.text)?;
        Some(format!("%{}", &found[1]))
    }

    /// The opcode as printed. In IR it is the operation's first word, so `tail` for a tail call.
    pub fn mnemonic(self) -> &'a str {
        lexer::find_mnemonic(self.language, split_results(self.code()).1)
    }

    pub fn ir_opcode(self) -> Option<ir::Opcode> {
        let operation: &str = split_results(self.code()).1.split(',').next()?;
        (self.language == Language::Ir && self.is_instruction())
            .then(|| ir::Opcode::from_instruction(operation))
    }

    pub fn mir_opcode(self) -> Option<gpu::Opcode> {
        let mnemonic: &str = self.mnemonic();
        (self.language == Language::Mir && !mnemonic.is_empty()).then(|| mnemonic.into())
    }

    /// The execution unit of a machine instruction.
    pub fn unit(self) -> Option<Unit> {
        Some(Unit::from_mnemonic(&self.mir_opcode()?.text().to_lowercase()))
    }

    /// Every value, block and register outside the comment, results first.
    pub fn names(self) -> impl Iterator<Item = &'a str> {
        lexer::names(self.code())
    }

    pub fn results(self) -> impl Iterator<Item = &'a str> {
        lexer::defined_names(self.text)
    }

    pub fn result(self) -> Option<&'a str> {
        self.results().next()
    }

    /// The first result, if it is virtual and passes do not renumber it.
    pub fn stable_result(self) -> Option<&'a str> {
        self.result().filter(|name| {
            name.starts_with('%') && (self.language == Language::Mir || !lexer::is_numbered(name))
        })
    }

    /// The numbers in names that passes renumber: IR's values and blocks, and MIR's blocks.
    pub fn numbers(self) -> impl Iterator<Item = u32> {
        let prefix: &str = if self.language == Language::Ir { "%" } else { "%bb." };
        let names = lexer::names(if self.text.contains(prefix) { self.code() } else { "" });
        names.filter_map(move |name| lexer::leading_digits(name.strip_prefix(prefix)?).parse().ok())
    }

    /// The number of the renumberable value or block that the line defines.
    pub fn defined_number(self) -> Option<u32> {
        let name: &str = match self.language {
            Language::Ir => self.text.trim_prefix("  %"),
            Language::Mir => self.text.strip_prefix("bb.")?,
        };
        lexer::leading_digits(name).parse().ok()
    }

    /// The first result, or else the label, or else the first name.
    pub fn subject(self) -> Option<String> {
        let first_name = || lexer::names(self.text).next().map(str::to_owned);
        self.result().map(str::to_owned).or_else(|| self.label()).or_else(first_name)
    }

    /// The condition of IR's `br` or `switch`, or the target of an unconditional `br`.
    pub fn branch_operand(self) -> Option<&'a str> {
        self.names().next().filter(|_| matches!(self.mnemonic(), "br" | "switch"))
    }

    /// Whether `name` is a result, an argument in the function header, or the label.
    pub fn defines(self, name: &str) -> bool {
        self.text.contains(name.trim_start_matches('%'))
            && match self.kind() {
                LineKind::FunctionHeader => self.names().any(|argument| argument == name),
                LineKind::Label => self.label().as_deref() == Some(name),
                _ => self.results().any(|result| result == name),
            }
    }

    /// Whether `name` occurs after the results.
    pub fn uses(self, name: &str) -> bool {
        self.text.contains(name)
            && self.names().skip(self.results().count()).any(|used| used == name)
    }

    /// Whether the line defines or uses `name`.
    pub fn mentions(self, name: &str) -> bool {
        lexer::mentions(self.language, self.text, name)
    }

    /// The explicit register operands of a machine instruction, and how many of them are results.
    pub fn explicit_registers(self) -> (Vec<&'a str>, usize) {
        let explicit: &str = lexer::strip_attachments(self.code());
        let explicit: &str = explicit.split(" implicit").next().unwrap_or("");
        let is_register = |name: &&str| name.starts_with('$') || lexer::is_numbered(name);
        (
            lexer::names(explicit).filter(is_register).collect(),
            lexer::defined_names(explicit).count(),
        )
    }

    /// The bank of each virtual register that is printed with an SGPR or VGPR class.
    pub fn register_banks(self) -> Vec<Bank> {
        let classes = regex!(r"%[0-9]+[.\w]*:([sv])").captures_iter(self.code());
        classes.map(|class| if &class[1] == "v" { Bank::Vgpr } else { Bank::Sgpr }).collect()
    }

    pub fn memory_operands(self) -> impl Iterator<Item = MemoryOperand<'a>> + Clone {
        MemoryOperand::all_in(self.code().split_once(" :: ").map_or("", |(_, list)| list))
    }

    /// The first `%stack.N` among the operands and memory operands.
    pub fn stack_slot(self) -> Option<&'a str> {
        self.names().find(|name| name.starts_with("%stack."))
    }

    /// The `N` of [`Self::stack_slot`].
    pub fn stack_slot_number(self) -> Option<u32> {
        lexer::leading_digits(self.stack_slot()?.strip_prefix("%stack.")?).parse().ok()
    }

    /// Whether the line is an `alloca`, or a frame object in the header of a machine dump.
    pub fn declares_stack_object(self) -> bool {
        self.text.contains(if self.language == Language::Ir { " = alloca " } else { ": size=" })
    }

    /// Whether the assembly printer emits an instruction for it, inline assembly aside.
    pub fn is_emitted(self) -> bool {
        self.is_instruction() && !META_OPCODES.contains(&self.mnemonic())
    }

    /// The number of instructions in the string of an `INLINEASM`, or `None` for another opcode.
    pub fn count_inline_instructions(self) -> Option<usize> {
        let (_, string) = self.text.split_once('&').filter(|_| self.mnemonic() == "INLINEASM")?;
        let string: &str = string
            .strip_prefix('"')
            .map_or(string, |quoted| quoted.split('"').next().unwrap_or(""));
        let lines =
            string.split("\\0A").map(|line| line.trim_start().trim_start_matches("\\09").trim());
        Some(
            lines
                .filter(|line| line.starts_with(char::is_alphabetic) && !line.ends_with(':'))
                .count(),
        )
    }

    pub fn identity(self) -> Identity<'a> {
        let mut words = self.comment().split("; ").filter_map(|part| part.split(' ').next());
        let is_slot_index = |word: &&str| {
            word.strip_suffix('B').is_some_and(|number| number.parse::<u32>().is_ok())
        };
        Identity {
            address: words.clone().find(|word| word.starts_with("0x")),
            slot_index: words.find(is_slot_index),
        }
    }

    /// The metadata node of the debug location, such as `!12`.
    pub fn debug_node(self) -> Option<&'a str> {
        let marker: &str =
            if self.language == Language::Ir { ", !dbg " } else { " debug-location " };
        self.text.split_once(marker)?.1.split([',', ' ']).next()
    }

    /// Parses a trailing `; FILE:LINE:COLUMN`. In inlined code the callers' locations follow it.
    pub fn location(self) -> Option<Location> {
        let mut parts = self.comment().split(" @[").next()?.split(" line no:").next()?.rsplit(':');
        let column: u32 = parts.next()?.trim().parse().ok()?;
        let line: u32 = parts.next()?.parse().ok()?;
        (line != 0).then_some((line, column))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_the_parts_of_a_machine_instruction() {
        let line = Line::mir(
            "  %3:vgpr_32 = nofpexcept SI_SPILL_V32_RESTORE %stack.12, %1:sreg_32, implicit $exec, \
             debug-location !7 :: (load (s32) from %stack.12, addrspace 5); a.hip:4:9",
        );
        assert_eq!((line.kind(), line.mnemonic()), (LineKind::Instruction, "SI_SPILL_V32_RESTORE"));
        assert_eq!(line.explicit_registers(), (vec!["%3", "%1"], 1));
        assert_eq!(line.register_banks(), [Bank::Vgpr, Bank::Sgpr]);
        assert_eq!((line.debug_node(), line.location()), (Some("!7"), Some((4, 9))));
        assert_eq!(line.memory_operands().map(MemoryOperand::space).collect::<Vec<_>>(), [5]);
        assert_eq!(line.stack_slot_number(), Some(12));
        assert!(line.defines("%3") && line.uses("%1") && !line.uses("%3"));
    }

    #[test]
    fn an_equals_sign_in_a_string_is_no_assignment() {
        let line = Line::mir(r#"  INLINEASM &"%0 = 1\0As_nop 0", 1"#);
        assert_eq!((line.mnemonic(), line.result()), ("INLINEASM", None));
        assert_eq!(line.count_inline_instructions(), Some(1));
        let line = Line::ir(r#"  tail call void asm "%0 = 1", ""()"#);
        assert_eq!((line.ir_opcode(), line.result()), (Some(ir::Opcode::Call), None));
    }

    #[test]
    fn finds_the_ir_block_of_a_machine_label() {
        for (label, expected) in [
            ("bb.2.for.body (align 4):", Some("%for.body")),
            ("bb.2 (%ir-block.7, align 4):", Some("%7")),
            ("bb.2:", None),
        ] {
            assert_eq!(Line::mir(label).ir_block().as_deref(), expected);
        }
    }
}
