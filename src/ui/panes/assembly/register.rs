//! A register selected in the assembly: the value that it holds, and its live range.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::code::asm::{is_first_operand, register_spans};
use crate::config::Action;
use crate::gpu::PhysReg;
use crate::query::registers::text::format_with_source;
use crate::query::registers::{Value, find_live_range};
use crate::trace::counted;
use crate::ui::model::{Listing, Model, PressureColumn, Row};
use crate::ui::text::Styled;

pub struct SelectedRegister {
    pub row: usize,
    /// In the row's text.
    pub span: Range<usize>,
    name: String,
    /// Several if the parts of a tuple hold different values.
    values: Vec<Value>,
    /// The MIR lines on which it holds them.
    live_lines: BTreeSet<usize>,
}

impl SelectedRegister {
    /// Returns the register at byte `offset` of the current row of `listing`.
    pub fn find_at(listing: &Listing, offset: usize) -> Option<Self> {
        let (pressure, row): (&PressureColumn, &Row) =
            (listing.pressure.as_ref()?, listing.get_current_row()?);
        let (span, register): (Range<usize>, PhysReg) =
            register_spans(&row.text).find(|(span, _)| span.contains(&offset))?;
        let is_result: bool = is_first_operand(&row.text, span.start);
        let (values, live_lines): (Vec<Value>, BTreeSet<usize>) = find_live_range(
            &pressure.registers,
            &pressure.names,
            pressure.get_machine_line(row)?,
            register,
            is_result,
        )?;
        Some(Self {
            row: listing.scroll.cursor,
            name: row.text[span.clone()].to_owned(),
            span,
            values,
            live_lines,
        })
    }

    pub fn is_live_at(&self, listing: &Listing, row: &Row) -> bool {
        listing
            .pressure
            .as_ref()
            .and_then(|pressure| pressure.get_machine_line(row))
            .is_some_and(|line| self.live_lines.contains(&line))
    }

    /// Returns the row that defines the value, unless the cursor is already there.
    pub fn find_definition_row(&self, listing: &Listing) -> Option<usize> {
        let current: Option<usize> =
            listing.pressure.as_ref()?.get_machine_line(listing.get_current_row()?);
        listing.find_machine_line(
            self.values.first()?.definition.filter(|line| Some(*line) != current)?,
        )
    }

    pub fn describe(&self, model: &Model) -> Styled {
        let values: Vec<String> = self.values.iter().map(format_with_source).collect();
        let hint: String =
            (self.values.first().and_then(|value| value.definition)).map_or_default(|_| {
                format!("; {} goes to where it is made", model.get_key(Action::Open))
            });
        let length: String = counted(self.live_lines.len(), "instruction");
        Styled::new(
            format!("{} holds {} here", self.name, values.join(" and ")),
            model.settings.theme.title,
        )
        .append(format!(", live over {length} (┃){hint}"), model.settings.theme.text)
    }
}

/// Returns the byte offset of the register after `selected` on the current row, or before it if
/// `is_reversed`.
pub fn find_next_offset(
    listing: &Listing,
    selected: Option<&SelectedRegister>,
    is_reversed: bool,
) -> Option<usize> {
    let current: Option<usize> = selected
        .filter(|register| register.row == listing.scroll.cursor)
        .map(|register| register.span.start);
    let mut offsets = register_spans(&listing.get_current_row()?.text).map(|(span, _)| span.start);
    if is_reversed {
        offsets.filter(|&offset| current.is_none_or(|current| offset < current)).last()
    } else {
        offsets.find(|&offset| Some(offset) > current)
    }
}
