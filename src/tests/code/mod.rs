//! The IR model, on text that LLVM printed.

mod ir_model;
mod ir_text;
