//! Machine IR in its serialized form, as llc prints it and as LLVM's tests write it by hand.
//!
//! [`Function`] understands blocks, registers and operands, and carries everything else as text.
//! It prints in llc's layout, so what llc printed comes back byte for byte.

mod compare;
mod file;
mod float_mode;
mod frame;
mod function;
mod inst;
mod listing;
mod memory;
mod operand;
mod parse;
mod parse_inst;
mod preloaded;
mod print;
mod register_masks;
mod wait_symbols;
mod yaml;

pub use compare::difference;
pub use file::{File, iter_body_lines, name_in};
pub use frame::{FrameObject, frame_objects};
pub use function::{Block, BlockId, Function, InstId, Register, Use};
pub use inst::{Bundling, Inst, Promise};
pub use memory::MemoryOperand;
pub use operand::{Flags, Operand, Reg, RegId, RegOperand};
pub use preloaded::Preloaded;
pub use register_masks::copy_register_masks;
pub use wait_symbols::encode_wait_symbols;
