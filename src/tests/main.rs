//! Tests of the built program against real LLVM.
#![allow(clippy::unwrap_used, clippy::panic)]

#[macro_use]
extern crate macro_rules_attribute;

#[macro_use]
mod harness;

mod analysis;
mod architecture;
mod code;
mod compile;
mod docs;
mod fuzz;
mod generators;
mod gpu;
mod input;
mod interpreter;
mod query;
mod steppers;
mod support;
mod timeline;
mod ui;

fn main() -> std::process::ExitCode {
    gpu::table_reader::serve_child_request().unwrap_or_else(harness::run_tests)
}
