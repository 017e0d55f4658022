//! The GPU tables, compared with LLVM's own.

mod table_format;
#[allow(unsafe_code)]
pub mod table_reader;
mod tables;
