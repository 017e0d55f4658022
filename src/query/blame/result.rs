//! The result of `blame`.

use std::sync::Arc;

use crate::code::Line;
use crate::gpu::Bank;
use crate::llvm::Pass;
use crate::timeline::ChangeKind;
use crate::trace::Step;

#[derive(Default)]
pub struct Blame {
    /// The line was matched with a machine instruction. If not, the other fields are empty.
    pub is_matched: bool,
    /// The oldest first.
    pub history: Vec<BlameEntry>,
    /// The index in `history` of the pass that created the instruction.
    pub origin: Option<usize>,
    /// The line of the input that the history leads to.
    pub input: Option<Arc<str>>,
    pub is_certain: bool,
    /// LLVM printed instruction addresses. Without them, some lines are matched by similarity.
    pub has_addresses: bool,
}

/// What one pass did to the instruction.
pub struct BlameEntry {
    pub pass: Pass,
    pub kind: ChangeKind,
    /// The line before the pass. For a created instruction, the line that it replaces.
    pub before: Option<Arc<str>>,
    /// Further lines that it replaces, or with `is_guess`, may replace.
    pub others: Vec<Arc<str>>,
    pub after: Arc<str>,
    /// An index into the trace of `pass`, and that step if the trace is a stepper's.
    pub step: Option<usize>,
    pub stepper_step: Option<Step>,
    /// Neither this match nor a later one is a guess.
    pub is_certain: bool,
    pub is_guess: bool,
}

/// A move from SGPRs to VGPRs.
pub enum BankChange {
    Instruction,
    InlineAsmOperand,
}

impl BlameEntry {
    pub fn is_creation(&self) -> bool {
        matches!(self.kind, ChangeKind::Created | ChangeKind::Selected { .. })
    }

    pub fn find_bank_change(&self) -> Option<BankChange> {
        let before: &str = self.before.as_ref().filter(|_| !self.is_creation())?;
        let (old, new): (Line, Line) = (Line::mir(before), Line::mir(&self.after));
        let [old_banks, new_banks]: [Vec<Bank>; 2] = [old, new].map(Line::register_banks);
        let mut moves =
            old_banks.iter().zip(&new_banks).map(|pair| pair == (&Bank::Sgpr, &Bank::Vgpr));
        if new.count_inline_instructions().is_some() {
            let has_moved: bool = old_banks.len() == new_banks.len() && moves.any(|moved| moved);
            return has_moved.then_some(BankChange::InlineAsmOperand);
        }
        let changes_unit: bool =
            old.mnemonic().starts_with("S_") && new.mnemonic().starts_with("V_");
        (changes_unit && moves.next()?).then_some(BankChange::Instruction)
    }
}
