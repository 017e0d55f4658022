//! The snapshots around each pass.

mod snapshots;
