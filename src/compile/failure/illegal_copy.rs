//! Finding the pass that made a copy from a vector register to a scalar one.
//!
//! LLVM notices such a copy only when it expands it, many passes later.

use indexmap::IndexMap;

use crate::code::mir::{Function, Reg, RegOperand};
use crate::code::{Language, Line};
use crate::gpu::Class;
use crate::llvm::{Pass, Pipeline};
use crate::timeline::{PassEvent, Snapshot};

/// The pass that made a copy which the last of `events` still has, and the copy as it made it.
pub fn find_illegal_copy<'a>(
    pipeline: &'a Pipeline,
    events: &[PassEvent],
) -> Option<(&'a Pass, String)> {
    let results = pipeline.passes.iter().zip(events);
    let mut results: Vec<(&Pass, &Snapshot)> = results
        .filter_map(|(pass, event)| Some((pass, &event.after.as_ref()?.code)))
        .filter(|(_, code)| code.language == Language::Mir)
        .collect();
    results.dedup_by(|later, earlier| later.1.is_same_code(earlier.1));
    // Instruction selection makes many such copies on purpose, and the next pass fixes them.
    let is_isel = |pass: &Pass| pass.reads != pass.writes || pass.is_global_isel_selector();
    let (mut defining_pass, last) = results.pop().filter(|(pass, _)| !is_isel(pass))?;
    let mut copies: IndexMap<String, String> = list_illegal_copies(last);
    while let Some((pass, code)) = results.pop().filter(|_| !copies.is_empty()) {
        let mut earlier: IndexMap<String, String> = list_illegal_copies(code);
        let is_renamed = !is_isel(pass) && !earlier.keys().any(|name| copies.contains_key(name));
        earlier.retain(|destination, _| is_renamed || copies.contains_key(destination));
        if earlier.is_empty() {
            break;
        }
        (defining_pass, copies) = (pass, earlier);
    }
    Some((defining_pass, copies.into_values().next()?))
}

/// The text of each, by its destination.
fn list_illegal_copies(code: &Snapshot) -> IndexMap<String, String> {
    let Ok((function, lines)) = Function::parse_dump(&code.lines) else { return IndexMap::new() };
    let get_class = |operand: &RegOperand| match operand.reg {
        Reg::Virtual(reg) => function[reg].widest_class(),
        _ => function.class_of(operand),
    };
    let illegal = function.all_insts().filter(|&id| function[id].is("COPY")).filter_map(|id| {
        let (destination, source) = (function[id].reg(0)?, function[id].reg(1)?);
        // A class of one bit is a lane mask that has yet to become an SGPR.
        let is_vector = get_class(source).is_some_and(|class| !class.is_scalar() && class.bits > 1);
        let line: Line = code.line(lines[id]);
        let entry = (line.names().next()?.to_owned(), line.code().trim().to_owned());
        (is_vector && get_class(destination).is_some_and(Class::is_scalar)).then_some(entry)
    });
    illegal.collect()
}
