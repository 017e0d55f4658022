//! The state that components share: the selection, and the results that several of them display.
//!
//! Nothing here draws or names a component.

mod breakpoints;
mod command;
mod listing;
mod listings;
mod passes;
mod pressure;
mod published;
mod replay;
mod rows;
mod settings;
mod state;
mod target;
mod what_ifs;

pub use command::{Command, Effect};
pub use listing::{HANGING_INDENT, Listing};
pub use listings::ListingKind;
pub use pressure::PressureColumn;
pub use replay::{Replay, ReplayData, StepIndex};
pub use rows::{Flow, Label, Moved, Row, Rows, remove_local_move_origins};
pub use settings::Settings;
pub use state::{AssemblyOutput, CursorInfo, Model, Revisions};
pub use target::{QueryTask, Target, TargetKey};
