//! The analyses, compared with LLVM's own.

mod control_flow;
mod pressure;
