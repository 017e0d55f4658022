//! Register pressure in machine code, and the IR values that make it up.

mod live;
mod names;
mod origins;
mod peaks;
mod snapshot;
pub mod text;

pub use super::phrases::format_source_line;
pub use live::*;
pub use names::{Value, ValueNames};
pub use origins::Origins;
pub use peaks::{Peak, PeakMeter, compute_peaks};
pub(super) use peaks::{compute_peaks_after, find_last_rise};
pub use snapshot::RegisterAnalysis;
pub(super) use snapshot::get_spill_slot;
