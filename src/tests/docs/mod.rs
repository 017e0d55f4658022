//! The commands that the docs show.

mod cargo_commands;
mod commands;
