//! One function at one point of the pipeline.

use std::sync::Arc;

use crate::code::line::Identity;
use crate::code::{IgnoreFlags, Language, Line, LineKind, mir, normalize_line};
use crate::llvm::Format;

/// Successive snapshots share their unchanged lines. A [`Line`] parses one on demand.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub language: Language,
    pub lines: Arc<[Arc<str>]>,
}

pub fn get_language(format: Format) -> Language {
    match format {
        Format::Ir => Language::Ir,
        Format::Mir => Language::Mir,
    }
}

impl Snapshot {
    /// `function` is an IR definition, or the MIR document of a function.
    pub fn from_text(language: Language, function: &str) -> Self {
        let mut lines: Vec<Arc<str>> = match language {
            Language::Ir => function.lines().map(Arc::from).collect(),
            Language::Mir => mir::iter_body_lines(function).map(Arc::from).collect(),
        };
        while lines.pop_if(|line| line.is_empty()).is_some() {}
        Self { language, lines: lines.into() }
    }

    pub(super) fn followed_by(&self, lines: Vec<Arc<str>>) -> Self {
        if lines.is_empty() {
            return self.clone();
        }
        Self { lines: self.lines.iter().cloned().chain(lines).collect(), ..*self }
    }

    pub fn line(&self, index: usize) -> Line<'_> {
        Line::new(self.language, &self.lines[index])
    }

    pub fn iter_lines(
        &self,
    ) -> impl DoubleEndedIterator<Item = Line<'_>> + ExactSizeIterator + Clone {
        self.lines.iter().map(|text| Line::new(self.language, text))
    }

    /// Each instruction with its line index.
    pub fn iter_instructions(&self) -> impl Iterator<Item = (usize, Line<'_>)> {
        self.iter_lines().enumerate().filter(|(_, line)| line.is_instruction())
    }

    /// The indented lines between the instruction at `index` and the next instruction.
    pub(super) fn iter_continuation(&self, index: usize) -> impl Iterator<Item = Line<'_>> {
        let below = (index + 1..self.lines.len()).map(|index| self.line(index));
        below.take_while(|line| matches!(line.kind(), LineKind::Continuation | LineKind::SwitchEnd))
    }

    /// The address of a `switch` is on its last line.
    pub(super) fn get_identity(&self, index: usize) -> Identity<'_> {
        let end: Option<Line> =
            self.iter_continuation(index).find(|line| line.kind() == LineKind::SwitchEnd);
        end.unwrap_or(self.line(index)).identity()
    }

    pub(super) fn has_addresses(&self) -> bool {
        self.iter_instructions()
            .take(1)
            .any(|(index, _)| self.get_identity(index).address.is_some())
    }

    pub(super) fn has_same_opcodes(&self, other: &Self) -> bool {
        let [left, right] =
            [self, other].map(|code| code.iter_instructions().map(|(_, line)| line.mnemonic()));
        left.eq(right)
    }

    /// Compares the lines and their identities, ignoring other comments and metadata numbers.
    pub fn is_same_code(&self, other: &Self) -> bool {
        let is_same_line = |(left, right): (Line, Line)| {
            std::ptr::eq(left.text, right.text)
                || left.text == right.text
                || normalize_line(left.text, IgnoreFlags::COSMETIC)
                    == normalize_line(right.text, IgnoreFlags::COSMETIC)
                    && left.identity() == right.identity()
        };
        Arc::ptr_eq(&self.lines, &other.lines)
            || self.lines.len() == other.lines.len()
                && self.iter_lines().zip(other.iter_lines()).all(is_same_line)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.iter_lines().any(|line| line.mentions(name))
    }
}
