//! Reading one instruction and its operands.

use super::parse::Parser;
use super::{Flags, Inst, Operand, Reg, RegOperand};
use crate::code::ParseError;
use crate::gpu::Lanes;

/// Words that start something other than an operand in an instruction's list.
const ATTACHMENTS: [&str; 9] = [
    "debug-location",
    "debug-instr-number",
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
];

/// What a `%` may start besides a register, a block or a stack object.
const OTHER_NAMES: [&str; 4] = ["%const.", "%jump-table.", "%ir-block.", "%ir."];

/// The offsets in `text` that lie outside quotes and `/* */`, each with its depth in brackets.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let bytes = text.as_bytes();
    let (mut next, mut depth) = (0, 0_usize);
    std::iter::from_fn(move || {
        let at = next;
        next += 1;
        let closer = match bytes.get(at)? {
            b'"' => "\"",
            b'`' => "`",
            b'/' if bytes.get(next) == Some(&b'*') => "*/",
            byte => {
                depth =
                    (depth + usize::from(*byte == b'(')).saturating_sub(usize::from(*byte == b')'));
                return Some((at, depth));
            }
        };
        next += text[next..].find(closer).map_or(text.len(), |end| end + closer.len());
        Some((at, depth))
    })
}

/// `line` up to its comment.
pub(super) fn code_of(line: &str) -> &str {
    if !line.contains(';') {
        return line;
    }
    unquoted(line).find(|&(at, _)| line.as_bytes()[at] == b';').map_or(line, |(at, _)| &line[..at])
}

fn split_outside<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    // Most often nothing opens in front of the first one.
    let first = memchr::memchr(separator.as_bytes()[0], text.as_bytes())?;
    if text[first..].starts_with(separator)
        && !text.as_bytes()[..first].iter().any(|byte| matches!(byte, b'"' | b'`' | b'/' | b'('))
    {
        return Some((&text[..first], &text[first + separator.len()..]));
    }
    let starts_here = |at: usize| text.as_bytes()[at..].starts_with(separator.as_bytes());
    let (at, _) = unquoted(text).find(|&(at, depth)| depth == 0 && starts_here(at))?;
    Some((&text[..at], &text[at + separator.len()..]))
}

fn comma_separated(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text).filter(|text| !text.trim().is_empty());
    std::iter::from_fn(move || {
        let text = rest?;
        let split = split_outside(text, ",");
        rest = split.map(|(_, rest)| rest);
        Some(split.map_or(text, |(item, _)| item).trim())
    })
}

/// Splits off the letters, digits, `_` and `-` that `text` starts with.
fn word(text: &str) -> (&str, &str) {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    text.split_at(text.bytes().take_while(is_part).count())
}

/// A dump spells those of inline assembly as `$0:[regdef:VGPR_32]`.
fn is_asm_flag_word(text: &str) -> bool {
    matches!(text.as_bytes(), [b'$', b'0'..=b'9', ..])
}

impl<'a> Parser<'a> {
    pub(super) fn read_inst(&mut self, code: &'a str) -> Result<Inst, ParseError> {
        let mut inst = Inst::default();
        inst.operands.reserve_exact(memchr::memchr_iter(b',', code.as_bytes()).count() + 2);
        let memory = code.contains("::").then(|| split_outside(code, "::")).flatten();
        let (code, memory) = memory.map_or((code, None), |(a, b)| (a, Some(b)));
        inst.memory = memory.map(|memory| memory.trim().into());
        let (results, mut rest) = split_outside(code, "=").unwrap_or((&code[..0], code));
        for text in comma_separated(results) {
            let Operand::Reg(mut result) = self.read_operand(text)? else {
                return Err(self.error(text, "expected a register left of the `=`"));
            };
            result.flags.set(Flags::DEF, true);
            inst.operands.push(Operand::Reg(result));
        }
        let opcode = loop {
            let name;
            (name, rest) = word(rest.trim_start());
            if name.starts_with(|c: char| c.is_ascii_uppercase()) {
                break name;
            } else if !name.starts_with(|c: char| c.is_ascii_lowercase()) {
                return Err(self.error(name, "expected an opcode"));
            }
            inst.flags.push(name.into());
        };
        inst.opcode = opcode.into();
        // LLVM 21 prints a second space before these.
        let padding = if rest.contains("  debug-") { " " } else { "" };
        for text in comma_separated(rest) {
            if ATTACHMENTS.contains(&word(text).0) {
                inst.attachments.push(format!("{padding}{text}").into());
            } else if opcode == "CFI_INSTRUCTION" {
                // The directive is one operand, and the registers that it names are not read.
                let directive: String = match inst.operands.pop() {
                    Some(Operand::Other(start)) => format!("{start}, {text}"),
                    _ => text.to_owned(),
                };
                inst.operands.push(Operand::Other(directive.into()));
            } else {
                inst.operands.push(self.read_operand(text)?);
            }
        }
        match missing_operands(opcode, &inst) {
            Some(needed) => Err(self.error(opcode, format!("{opcode} needs {needed}"))),
            None => Ok(inst),
        }
    }

    fn read_operand(&mut self, text: &'a str) -> Result<Operand, ParseError> {
        let (mut flags, mut rest) = (Flags::default(), text);
        while let (first, after) = word(rest)
            && let Some((_, flag)) = Flags::WORDS.iter().find(|(name, _)| *name == first)
        {
            flags = flags.with(*flag);
            rest = after.trim_start();
        }
        let operand = self.read_bare_operand(rest)?;
        match operand {
            Operand::Reg(reg) => Ok(Operand::Reg(RegOperand { flags, ..reg })),
            _ if flags == Flags::default() => Ok(operand),
            _ => Err(self.error(rest, "expected a register")),
        }
    }

    fn read_bare_operand(&mut self, text: &'a str) -> Result<Operand, ParseError> {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        let unflagged = text.strip_prefix("target-flags(").and_then(|rest| rest.split_once(')'));
        Ok(if text.is_empty() {
            return Err(self.error(text, "expected an operand"));
        } else if let Some(number) = text.strip_prefix("%bb.") {
            let number = self.block_number(number)?;
            self.block_mentions.push((number, text));
            Operand::Block(number)
        } else if let Some(name) = text.strip_prefix("%subreg.") {
            Operand::Lanes(self.read_lanes(name)?)
        } else if starts(&["%stack.", "%fixed-stack."]) {
            Operand::Frame(text.into())
        } else if starts(&["%", "$"]) && !starts(&OTHER_NAMES) && !is_asm_flag_word(text) {
            Operand::Reg(self.read_register(text)?)
        } else if unflagged.map_or(text, |(_, rest)| rest.trim_start()).starts_with('@') {
            Operand::Global(text.into())
        } else if starts(&["csr_", "amdgpu_all", "CustomRegMask", "<regmask"]) {
            Operand::RegMask(text.into())
        } else if text.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            self.read_integer(text)?
        } else {
            Operand::Other(text.into())
        })
    }

    fn read_integer(&self, text: &str) -> Result<Operand, ParseError> {
        let (digits, rest) = word(text);
        let value = match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok().map(|value| value as i64),
            None => digits.parse().ok().or(digits.parse::<u64>().ok().map(|value| value as i64)),
        };
        match value {
            None => Err(self.error(text, format!("`{digits}` is not a 64-bit integer"))),
            Some(value) if rest.is_empty() => Ok(Operand::Imm(value)),
            // Inline assembly explains its flag words in comments.
            Some(_) if rest.trim_start().starts_with("/*") => Ok(Operand::Other(text.into())),
            Some(_) => Err(self.error(rest, format!("expected `,` after {digits}"))),
        }
    }

    fn read_lanes(&self, name: &str) -> Result<Lanes, ParseError> {
        Lanes::parse(name)
            .ok_or_else(|| self.error(name, format!("there is no subregister `{name}`")))
    }

    /// `%name.sub0:class(tied-def 0)(type)`, where all but the name is optional.
    fn read_register(&mut self, text: &'a str) -> Result<RegOperand, ParseError> {
        let (name, mut rest) = text.split_at(1 + word(&text[1..]).0.len());
        let reg = match name {
            "%" | "$" => return Err(self.error(rest, "expected a register's name")),
            _ if name.starts_with('$') => Reg::named(name),
            _ => Reg::Virtual(self.register(name)),
        };
        let mut operand = RegOperand { reg, lanes: None, flags: Flags::default(), tied_to: None };
        if let Some((lanes, after)) = rest.strip_prefix('.').map(word) {
            (operand.lanes, rest) = (Some(self.read_lanes(lanes)?), after);
        }
        if let (Some(reg), Some((class, after))) = (operand.id(), rest.strip_prefix(':').map(word))
        {
            let known = &self.function[reg].class_name;
            if class.is_empty() {
                return Err(self.error(class, "expected a register class"));
            } else if !matches!(&**known, "" | "_") && **known != *class {
                return Err(self.error(class, format!("{name} already has the class {known}")));
            }
            if **known != *class {
                self.function.registers[reg].set_class(class);
            }
            rest = after;
        }
        let tie = rest.trim_start().strip_prefix("(tied-def ").and_then(|tie| tie.split_once(')'));
        if let Some((def, after)) = tie {
            let def = def.parse().map_err(|_| self.error(def, "expected an operand's number"))?;
            (operand.tied_to, rest) = (Some(def), after);
        }
        match (operand.id(), rest.trim_start()) {
            (_, "") => {}
            (Some(reg), ty) if ty.starts_with('(') && ty.ends_with(')') => {
                self.function.registers[reg].ty = Some(ty.into());
            }
            (_, rest) => return Err(self.error(rest, format!("expected `,` after {name}"))),
        }
        Ok(operand)
    }
}

/// What an opcode that every target shares must have, if `inst` lacks it.
fn missing_operands(opcode: &str, inst: &Inst) -> Option<&'static str> {
    let count = inst.explicit_count();
    let has_pairs = count % 2 == 1 && (1..count).step_by(2).all(|index| inst.reg(index).is_some());
    let (is_complete, needed) = match opcode {
        "COPY" => (count == 2, "a result and a source"),
        "PHI" => (has_pairs, "a result and pairs of a register and a block"),
        "REG_SEQUENCE" => (has_pairs, "a result and pairs of a register and a subregister"),
        _ => return None,
    };
    (!is_complete || inst.result_count() != 1).then_some(needed)
}
