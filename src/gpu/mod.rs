//! GPUs and their features, registers and opcodes, each described once. Nothing here knows a pass,
//! or the code model.
//!
//! `opcodes.txt` and `processors.txt` hold what LLVM's own tables say, so that no libLLVM is needed
//! to step. The test `gpu::tables` holds them against each release, and can write them anew. What
//! those tables lack, such as an operand's role or an opcode's twins, follows from rules on names.

mod class;
mod counters;
mod form;
mod immediate;
mod lanes;
mod memory;
mod name;
mod opcode;
mod operation;
mod processor;
mod register;
mod signature;
mod spill;
mod table;

pub use class::Class;
pub use counters::{Counter, Wait, encode_dependency_wait};
pub use form::{Classes, Constants, Field, Form, Takes, Trait};
pub use immediate::{Type, slice};
pub use lanes::Lanes;
pub use memory::Memory;
pub use opcode::Opcode;
pub use operation::{Arithmetic, Bitwise};
pub use processor::{Feature, Gpu};
pub use register::{Bank, PhysReg};
pub use signature::{Role, Signature, Slot};
pub use table::RELEASES;
