//! Seeded mutation tests: no input may cause a panic.

mod interpreter;
mod parsers;
mod steppers;
