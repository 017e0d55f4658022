//! Reading modules, RUN lines, source files and build commands.

mod bad_input;
mod encodings;
mod run_lines;
pub mod sources;
mod untrusted_builds;
