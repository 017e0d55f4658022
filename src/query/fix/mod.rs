//! How to apply a what-if without gfxstep: with llc, with clang, in the source, or by changing LLVM.

mod export;
pub mod text;

pub use export::{Fix, IgnoredAttribute, UpstreamChange, find_ignored_attributes};
