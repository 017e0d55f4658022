//! Reading the user's file, and what it or its neighbours say of how it is compiled. Nothing is
//! written, and nothing is run.

mod adapt;
mod allow_list;
mod attributes;
mod build;
mod clang_arguments;
mod containers;
mod examples;
mod hints;
mod releases;
mod response_file;
mod run_line;
mod source;
mod triton;

pub use adapt::name_unnamed_functions;
pub use allow_list::{find_unlisted_passes, is_allowed_llvm_option};
pub use attributes::with_attributes;
pub use build::{Build, BuildCommand, SourceLanguage};
pub use clang_arguments::ClangArguments;
pub use examples::{EXAMPLES, Example};
pub use hints::{Hints, gpu_in_triple, is_frontend_output, newer_release_needed};
pub use releases::{
    Translated, downgrade_code, downgrade_triple, find_outdated_attributes, translate_code,
    unknown_key, upgrade_code, without_keys,
};
pub use response_file::{ExpandedWords, Word};
pub use run_line::{Argument, Call, RunLine};
pub use source::{Content, InputError, Source};
pub use triton::TritonEntry;
