//! The parts of one instruction by which it is matched with another across a pass.

use super::lexer::{self, split_results};
use super::view::{Identity, Line};
use crate::code::language::Language;
use crate::code::normalize::{IgnoreFlags, normalize_line};
use crate::gpu::PhysReg;

/// A value or a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Virtual(&'a str),
    Physical(PhysReg),
}

impl<'a> Name<'a> {
    fn parse(language: Language, name: &'a str) -> Option<Self> {
        match (language, name.strip_prefix('$')) {
            (Language::Ir, None) => Some(Self::Virtual(name)),
            (Language::Ir, Some(_)) => None,
            (Language::Mir, None) => lexer::is_numbered(name).then_some(Self::Virtual(name)),
            (Language::Mir, Some(register)) => PhysReg::parse(register).map(Self::Physical),
        }
    }

    fn overlaps(self, other: Self) -> bool {
        match (self, other) {
            (Self::Physical(left), Self::Physical(right)) => left.overlaps(right),
            _ => self == other,
        }
    }
}

pub fn any_overlap(left: &[Name], right: &[Name]) -> bool {
    left.iter().any(|name| right.iter().any(|other| name.overlaps(*other)))
}

pub struct Instruction<'a> {
    pub identity: Identity<'a>,
    /// The index of its block.
    pub block: usize,
    pub opcode: &'a str,
    pub stack_slot: Option<&'a str>,
    pub writes: Vec<Name<'a>>,
    /// Explicit operands only.
    pub reads: Vec<Name<'a>>,
    /// The instruction without comment, metadata, memory operands and debug location.
    code: &'a str,
}

impl<'a> Instruction<'a> {
    pub fn parse(line: Line<'a>, identity: Identity<'a>, block: usize) -> Self {
        let code: &str = lexer::strip_attachments(line.code());
        let code: &str =
            code.split(", !").next().unwrap_or("").trim().trim_end_matches([',', '{', ' ']);
        let (results, operation) = split_results(code);
        let (explicit, implicit) = operation
            .split_once(" implicit")
            .filter(|_| line.language == Language::Mir)
            .unwrap_or((operation, ""));
        let parse_names = |text: &'a str| -> Vec<Name> {
            lexer::names(text).filter_map(|name| Name::parse(line.language, name)).collect()
        };
        let mut writes: Vec<Name> = parse_names(results);
        // The 32-bit encoding of a comparison writes its result implicitly.
        if writes.is_empty() && implicit.contains("-def $vcc") {
            writes.push(Name::Physical(PhysReg::VCC));
        }
        let opcode: &str = lexer::find_mnemonic(line.language, operation);
        let reads: Vec<Name> = parse_names(explicit);
        Self { identity, block, opcode, stack_slot: line.stack_slot(), writes, reads, code }
    }

    /// The opcode without a suffix for its encoding or its stage of lowering.
    pub fn base_opcode(&self) -> &'a str {
        let suffixes: [&str; 7] = ["_e32", "_e64", "_sdwa", "_dpp", "_term", "_soft", "_PSEUDO"];
        suffixes.iter().find_map(|suffix| self.opcode.strip_suffix(suffix)).unwrap_or(self.opcode)
    }

    pub fn is_branch(&self) -> bool {
        self.opcode == "S_BRANCH" || self.is_conditional_branch()
    }

    pub fn is_conditional_branch(&self) -> bool {
        self.opcode.starts_with("S_CBRANCH_")
    }

    pub fn is_copy(&self) -> bool {
        self.opcode.ends_with("COPY")
    }

    /// Whether it only moves a value. Passes add these to make another instruction legal.
    pub fn is_move(&self) -> bool {
        let prefixes: [&str; 5] =
            ["V_MOV_", "S_MOV_", "V_READFIRSTLANE", "IMPLICIT_DEF", "SI_SPILL_"];
        self.is_copy() || prefixes.iter().any(|prefix| self.opcode.starts_with(prefix))
    }

    /// Whether both opcodes name one operation, on any unit and width: `S_LSHL_B32`, `V_LSHLREV_B32`.
    pub fn has_same_operation(&self, other: &Self) -> bool {
        let [left, right]: [&str; 2] = [self.opcode, other.opcode].map(|opcode| {
            match opcode.split('_').skip(1).find(|word| *word != "PK").unwrap_or(opcode) {
                "CSELECT" => "CNDMASK",
                "SEXT" => "BFE",
                word => word,
            }
        });
        left.starts_with(right) || right.starts_with(left)
    }

    /// The first machine block among the operands.
    pub fn target(&self) -> Option<&'a str> {
        lexer::names(self.code).find(|name| name.starts_with("%bb."))
    }

    /// The instruction without implicit operands, liveness flags, and block and metadata numbers.
    pub fn normalize(&self) -> String {
        let explicit: &str = self
            .code
            .split_once(" implicit")
            .map_or(self.code, |(code, _)| code.trim_end_matches(','));
        normalize_line(
            explicit,
            IgnoreFlags::LIVENESS | IgnoreFlags::BLOCK_NUMBERS | IgnoreFlags::NODE_NUMBERS,
        )
        .into()
    }

    /// The opcode of an IR instruction and the type that follows it.
    pub fn format_signature(&self) -> String {
        let operation =
            normalize_line(split_results(self.code).1, IgnoreFlags::IR_SYNTAX | IgnoreFlags::NAMES);
        let is_vector: bool = operation.split(' ').nth(1).is_some_and(|word| word.starts_with('<'));
        operation.split(' ').take(if is_vector { 4 } else { 2 }).collect()
    }

    pub fn has_same_text(&self, other: &Self) -> bool {
        self.code == other.code
    }
}
