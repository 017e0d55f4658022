//! The interpreter of IR and MIR.

pub mod semantics;
