//! Finding an LLVM, running it and reading what it prints.
//!
//! LLVM always runs in a child process, with no shell, so that its crash is a
//! result to show. This directory holds the only such children and the only `unsafe` code.

mod action;
mod buffer;
mod clang;
mod discover;
mod dump;
mod error;
mod failure;
mod file_check;
mod heap;
mod invocation;
mod limiter;
mod options;
mod pass;
mod pass_list;
mod pipeline;
mod probe_kernel;
mod process;
mod roles;
mod schedule;
mod shared_lines;
mod shell_safe;
mod target;
mod toolchain;
pub mod worker;

pub use action::{Action, PassPoint, PrinterPoint, Purpose, Side};
pub use buffer::{Format, ModuleBuffer};
pub use clang::{Clang, ClangJob, Compiled};
pub use discover::{
    HOW_TO_GET_LLC, HOW_TO_GET_NEWER, find, find_clang, find_installed_clang, is_installed_rocm,
    llvm_of, named_clang,
};
pub use dump::{Dump, DumpReader, Scope, is_global_line};
pub use error::Error;
pub use failure::{Failure, RunningPass};
pub use file_check::{FailedCheck, file_check, is_file_check_option};
pub use heap::keep_freed_memory;
pub use invocation::{Invocation, Output};
pub use options::{KEEP_USE_ORDER, Options};
pub use pass::{Pass, PassKind};
pub use pass_list::{ListSyntax, PassList, Tool};
pub use pipeline::{Pipeline, Probe};
pub use probe_kernel::ProbeKernel;
pub use process::kill_children;
pub use roles::{PassRole, get_canonical_pass_name};
pub use schedule::parse_pass_arguments;
pub use shared_lines::Lines;
pub use shell_safe::is_hipcc;
pub use target::Target;
pub use toolchain::{Capabilities, Toolchain};
