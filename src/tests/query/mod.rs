//! The text commands.

mod blame;
mod commands;
mod compare;
mod examples;
mod explanations;
mod occupancy;
mod report;
mod run;
mod source_lines;
mod tune;
mod value_history;
mod why;
