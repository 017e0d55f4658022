//! The terminal UI, driven through a pseudo-terminal.

mod examples;
mod explanations;
mod findings;
mod fixes;
mod layout;
mod pressure;
mod robustness;
mod run;
mod screens;
mod sources;
mod stepping;
mod stored_configs;
pub mod support;
mod terminal;
mod watch;
