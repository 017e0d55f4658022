//! What limits a kernel's occupancy and its register budget.
//!
//! Nothing here knows a GPU. Each limit is the occupancy that the LLVM in use reports for an empty
//! probe kernel that has only that one of the function's requirements.

mod budget;
mod limits;
mod probes;
mod result;
pub mod text;

pub use budget::compute_budgets;
pub use limits::{compute_occupancies, get_max_waves};
pub use result::{Budget, BudgetSource, Caveat, Limit, NextWave, Occupancy};
