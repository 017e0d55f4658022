//! Opening what the user gave as a [`LoadedModule`]: a module, a toolchain, a target and passes.

mod caches;
mod command;
mod driver;
mod extraction;
mod from_run_line;
mod from_source;
mod module;
mod open;
mod pair;
mod pass_selection;
mod probe;
mod reading;
mod request;
mod retarget;

pub use command::{GpuSource, Provenance};
pub use driver::Driver;
pub use extraction::{Batch, MAX_UNSPLIT_INSTRUCTIONS, plan_batches};
pub use module::LoadedModule;
pub use open::{open_module, reopen_with_flags};
pub use pair::{Opened, open_other_side, open_pair};
pub use request::{Mode, Request, Requirement, parse_option_name};
