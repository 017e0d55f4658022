//! The import structure of `src`: the order of its layers, and no cycles.

mod imports;
mod rules;
