//! The function's code and its assembly, which are always side by side, and the links between them.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::listing::Listing;
use super::rows::Rows;
use crate::config::Action;
use crate::timeline::Links;
use crate::trace::{LineId, Step};

/// How many rows around an unlinked line are searched for a linked one.
const MAX_LINK_DISTANCE: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ListingKind {
    #[default]
    Code,
    Assembly,
}

impl ListingKind {
    pub fn from_pane(pane: Action) -> Option<Self> {
        [Self::Code, Self::Assembly].into_iter().find(|kind| kind.to_pane() == pane)
    }

    pub fn to_pane(self) -> Action {
        match self {
            Self::Code => Action::ShowCode,
            Self::Assembly => Action::ShowAssembly,
        }
    }
}

#[derive(Default)]
pub struct Listings {
    pub code: Listing,
    pub assembly: Listing,
    pub last_focused: ListingKind,
    /// Maps between the selected pass's code and the assembly.
    pub links: Option<Arc<Links>>,
    /// How many times `links` has been set for the current target. Once it has, the compile with debug
    /// locations is cached.
    pub links_revision: u64,
    /// Changes whenever the linked rows are recomputed.
    pub cursor_revision: u64,
}

impl Listings {
    /// Highlights the rows that correspond to the assembly's cursor if `is_assembly_focused`, and
    /// otherwise to `step` or to the code's cursor.
    pub(super) fn update_links(&mut self, is_assembly_focused: bool, step: Option<&Step>) {
        self.cursor_revision += 1;
        self.code.linked.clear();
        if is_assembly_focused && self.assembly.is_moved {
            return self.link_from_assembly();
        }
        let step: Option<&Step> = step.filter(|_| !self.code.is_moved);
        self.assembly.linked = match step {
            Some(step) => self.find_assembly(step.subjects.iter().map(|subject| subject.line)),
            None => {
                self.find_assembly(self.code.get_current_row().and_then(|row| row.id).map(LineId))
            }
        };
        if self.assembly.is_moved {
            return;
        }
        let row: Option<usize> = self
            .assembly
            .find_first_linked()
            .or_else(|| step.and_then(|_| self.find_nearby_assembly()));
        if row.is_some() || !self.code.is_moved {
            self.assembly
                .jump_to(row.or_else(|| self.assembly.rows.find_first_change()).unwrap_or(0));
        }
    }

    fn link_from_assembly(&mut self) {
        self.assembly.linked.clear();
        let line: Option<u32> = self.assembly.get_current_row().and_then(|row| row.id);
        if let Some((links, line)) = self.links.as_ref().zip(line) {
            self.code
                .linked
                .extend(links.find_code_lines(line as usize).into_iter().map(|line| line.0));
        }
        if let Some(row) = self.code.find_first_linked() {
            self.code.move_to(row);
        }
    }

    /// Returns the assembly row for the code at or below the step's subject, or else above it.
    fn find_nearby_assembly(&self) -> Option<usize> {
        let (code, subject): (&Rows, usize) = (&self.code.rows, self.code.subject_row?);
        let below = (subject..code.len()).take(MAX_LINK_DISTANCE);
        let rows = below.chain((0..subject).rev().take(MAX_LINK_DISTANCE));
        let line: u32 = self
            .find_assembly(rows.filter_map(|row| code[row].id).map(LineId))
            .into_iter()
            .min()?;
        self.assembly.rows.find_by_id(line).next()
    }

    /// Returns the assembly lines of the first of `lines` that has any.
    fn find_assembly(&self, lines: impl IntoIterator<Item = LineId>) -> FxHashSet<u32> {
        let Some(links) = &self.links else { return FxHashSet::default() };
        let found: Option<Vec<usize>> = lines
            .into_iter()
            .map(|line| links.find_assembly_lines(line))
            .find(|found| !found.is_empty());
        found.into_iter().flatten().map(|line| line as u32).collect()
    }
}

impl Index<ListingKind> for Listings {
    type Output = Listing;

    fn index(&self, kind: ListingKind) -> &Listing {
        if kind == ListingKind::Code { &self.code } else { &self.assembly }
    }
}

impl IndexMut<ListingKind> for Listings {
    fn index_mut(&mut self, kind: ListingKind) -> &mut Listing {
        if kind == ListingKind::Code { &mut self.code } else { &mut self.assembly }
    }
}
