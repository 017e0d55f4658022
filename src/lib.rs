//! The insides of the `gfxstep` program, shared with its tests and benchmarks. This is no public API.
#![doc(hidden)]

pub mod analysis;
pub mod cancel;
pub mod cli;
pub mod code;
pub mod compile;
pub mod config;
pub mod exec;
pub mod gpu;
pub mod input;
pub mod llvm;
pub mod parallel;
pub mod query;
pub mod session;
pub mod steppers;
pub mod timeline;
pub mod trace;
mod ui;
