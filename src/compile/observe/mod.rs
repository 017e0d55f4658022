//! What LLVM did to a function, observed in its dumps: timelines, provenance and links.

mod allocation;
mod instrumentation;
mod isolated;
mod locations;
mod provenance;
mod replay;
mod timeline;

pub use allocation::{AllocationDumps, capture_allocations};
pub use instrumentation::select_with_locations;
pub use locations::get_locations;
pub use provenance::get_provenance;
pub use replay::replay_passes;
pub use timeline::{get_timeline, record_timelines};
