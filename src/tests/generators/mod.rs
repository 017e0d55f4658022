//! Seeded generators of IR and MIR modules. The benchmarks use them too.

pub mod ir;
pub mod large_modules;
pub mod memory;
pub mod mir;
pub mod programs;
