//! Compares the compile of a module from Triton's cache with Triton's own.

mod comparison;
mod text;

pub use comparison::compare_with_triton;
