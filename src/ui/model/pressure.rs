//! Register pressure for the rows of a listing.

use super::rows::Row;
use crate::analysis::{Counts, Kind};
use crate::compile::{Compilation, Error, optional};
use crate::llvm::Pass;
use crate::query::registers::{Peak, RegisterAnalysis, ValueNames};
use crate::timeline::Snapshot;

pub struct PressureColumn {
    pub registers: RegisterAnalysis,
    pub names: ValueNames,
    pub peaks: Counts,
    pub is_upper_bound: bool,
    /// For assembly, the MIR line that each of its lines was printed from.
    pub machine_lines: Option<Vec<Option<usize>>>,
}

impl PressureColumn {
    /// Measures `code`, the output of `pass`. Fails if its liveness is unknown. Names need the
    /// compile with debug locations, so they are left out unless `with_names`.
    pub fn compute(
        compilation: &Compilation,
        function: &str,
        pass: &Pass,
        code: &Snapshot,
        with_names: bool,
    ) -> Result<Self, Error> {
        let registers: RegisterAnalysis =
            RegisterAnalysis::compute(code).ok_or_else(Self::create_unavailable_error)?;
        let names: Option<ValueNames> = if with_names {
            optional(ValueNames::compute_after(compilation, function, pass, code))?
        } else {
            None
        };
        Ok(Self {
            names: names.unwrap_or_default(),
            peaks: registers.get_peaks(),
            is_upper_bound: Peak::is_upper_bound_after(compilation, pass),
            machine_lines: None,
            registers,
        })
    }

    pub fn create_unavailable_error() -> Error {
        Error::Unavailable("register liveness is unknown in this code".to_owned())
    }

    /// Returns the index of the MIR line that `row` shows.
    pub fn get_machine_line(&self, row: &Row) -> Option<usize> {
        self.machine_lines.as_ref().map_or(row.line, |lines| *lines.get(row.line?)?)
    }

    pub fn get_pressure(&self, row: &Row, kind: Kind) -> Option<u32> {
        Some(self.registers.get_pressure_at(self.get_machine_line(row)?)?[kind])
    }

    /// Returns the width of the count and the peak marker.
    pub fn get_width(&self, kind: Kind) -> u16 {
        self.peaks[kind].max(10).ilog10() as u16 + 2
    }
}
