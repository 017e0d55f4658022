//! Links between IR, machine code and assembly, through debug locations.

use crate::code::Language;
use crate::compile::{Compilation, Error, PassTrace, optional};
use crate::llvm::Pass;
use crate::timeline::{Links, Snapshot, build_isel_trace};
use crate::trace::Trace;

pub fn compute_links(
    compilation: &Compilation,
    function: &str,
    traced: &PassTrace,
) -> Result<Links, Error> {
    Ok(compilation.get_locations(function)?.link_trace(&traced.pass, &traced.trace))
}

/// Returns instruction selection as one step for each IR instruction. Returns `None` for another
/// pass, and if its input and output cannot be matched.
pub fn trace_isel(
    compilation: &Compilation,
    function: &str,
    pass: &Pass,
) -> Result<Option<Trace>, Error> {
    if pass.reads == pass.writes {
        return Ok(None);
    }
    let timeline = compilation.get_timeline(function)?;
    let entry = timeline.find_entry(pass).filter(|entry| entry.after.language == Language::Mir);
    let Some(entry) = entry else { return Ok(None) };
    Ok(optional(compilation.select_with_locations(pass))?.and_then(|located| {
        let ir: Snapshot = Snapshot::from_text(Language::Ir, located.module.function(function)?);
        build_isel_trace(entry, [&ir, &located.get_snapshot(function)?])
    }))
}
