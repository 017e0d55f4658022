//! What can be worked out from a function alone: its control flow, once for IR, MIR and assembly,
//! and the liveness and pressure of machine code.
//!
//! Each result is a side table that holds until the function changes. Nothing here recurses
//! or records a step.

mod accesses;
mod cycles;
mod dominators;
pub mod graph;
mod incremental_pressure;
mod liveness;
mod post_dominators;
mod pressure;
mod propagation;
mod regions;

pub use accesses::{Kind, Mask, RegUnit, dwords};
pub use cycles::{CycleId, Cycles};
pub use dominators::Dominators;
pub use incremental_pressure::IncrementalPressure;
pub use liveness::Liveness;
pub use post_dominators::PostDominators;
pub use pressure::{Counts, Pressure};
pub use regions::{Node, RegionId, Regions};
