//! What LLVM did to a function, pass by pass. Everything here is observed, not modelled.

mod align;
mod builder;
mod comparison;
mod diff;
mod events;
mod history;
mod isel;
mod links;
mod module_context;
mod observed;
mod provenance;
mod register_assignment;
mod snapshot;
mod value_change;

pub use align::find_common_subsequence;
pub use builder::TimelineBuilder;
pub use comparison::{differs_canonically, find_first_difference, find_shared_passes};
pub use diff::{ChangeCounts, Diff, DiffRow, find_changed_words};
pub use events::{Failure, FunctionState, PassEvent, Timeline, TimelineEntry};
pub use history::{Change, ChangeKind, InstructionHistory, Merge, find_merge};
pub use isel::{build_isel_trace, map_isel_sources};
pub use links::{
    Links, Location, Locations, annotate_locations, map_assembly_lines, map_compiled_lines,
};
pub use module_context::ModuleContext;
pub use observed::build_observed_trace;
pub use provenance::{InstructionProvenance, IselMapping, MappingKind};
pub use register_assignment::{RegisterAssignment, find_result_registers, track_registers};
pub use snapshot::{Snapshot, get_language};
pub use value_change::{ValueChange, find_definition};
