//! Each stepper, compared with real LLVM.

mod alloca;
mod analysis_stepper;
mod fold;
mod fold_legality;
mod lro;
mod mir_verdict;
mod structurize;
pub mod support;
mod uniformity;
mod waits;
