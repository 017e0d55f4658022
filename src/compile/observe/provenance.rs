//! Compiling with an identity printed beside each instruction.

use std::sync::Arc;

use super::instrumentation::select_with_locations;
use super::locations::get_locations;
use super::timeline::{build_timeline, get_timeline};
use crate::code::{Language, line};
use crate::compile::capture::{DumpSelection, InvocationOutput};
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::recording::{Recording, select_all_passes};
use crate::llvm::{Action, Format, ModuleBuffer, Pass, Purpose};
use crate::parallel::join;
use crate::timeline::{InstructionProvenance, IselMapping, Snapshot, Timeline, map_isel_sources};

/// What each instruction of `function` comes from, at every pass to the end of the pipeline.
pub fn get_provenance(
    context: &CompileContext,
    function: &str,
) -> Result<Arc<InstructionProvenance>, Error> {
    let key = (context.config.clone(), function.to_owned());
    let compute = || compute_provenance(context, function).map(Arc::new);
    context.module.caches.provenances.get(&key, &context.cancel, compute)
}

fn compute_provenance(
    context: &CompileContext,
    function: &str,
) -> Result<InstructionProvenance, Error> {
    let module = &context.module;
    if module.pipeline.list.is_some() {
        let timeline = get_timeline(context, function, module.end_pass, |_| {})?;
        return Ok(InstructionProvenance::new(timeline, None, Vec::new()));
    }
    let passes: &[Pass] = &module.pipeline.passes;
    let isel = passes[module.first_pass..].iter().find(|pass| pass.reads != pass.writes);
    let (timeline, (located, named)) = join(
        || record_identities(context, function, passes.len()),
        || {
            let located = isel.map(|pass: &Pass| optional(select_with_locations(context, pass)));
            let named = isel.map(|pass| optional(record_named(context, function, pass.index)));
            (located.transpose(), named.transpose())
        },
    );
    let timeline: Timeline = timeline?;
    let mut selected: Vec<IselMapping> = Vec::new();
    if let Some(entry) = isel.and_then(|pass: &Pass| timeline.find_entry(pass)) {
        let exact: Option<Vec<IselMapping>> = located?.flatten().and_then(|located| {
            let ir: Snapshot =
                Snapshot::from_text(Language::Ir, located.module.function(function)?);
            map_isel_sources(entry, [&ir, &located.get_snapshot(function)?])
        });
        selected = match exact {
            Some(exact) => exact,
            None => optional(get_locations(context, function))?
                .map_or_default(|locations| locations.map_isel_sources(entry)),
        };
    }
    Ok(InstructionProvenance::new(Arc::new(timeline), named?.flatten().flatten(), selected))
}

/// The timeline up to the index `end`, with the address and slot index of each instruction.
fn record_identities(
    context: &CompileContext,
    function: &str,
    end: usize,
) -> Result<Timeline, Error> {
    let selection =
        DumpSelection { has_identities: true, ..select_all_passes(context, Some(function)) };
    let mut recording: Recording = Recording::record(context, selection, end, None)?;
    build_timeline(context, &mut recording, function, Timeline::default())
}

/// Where LLVM prints no addresses: the IR passes before the index `end`, with every value named.
fn record_named(
    context: &CompileContext,
    function: &str,
    end: usize,
) -> Result<Option<Timeline>, Error> {
    let has_numbers = |text: &str| line::names(text).any(line::is_numbered);
    if context.module.base.get_capabilities().prints_addresses
        || !context.read_input()?.module.function(function).is_some_and(has_numbers)
    {
        return Ok(None);
    }
    let action: Action = Action::IrPasses("instnamer".to_owned(), Purpose::Module);
    let finished: Arc<InvocationOutput> =
        context.run(&context.module.create_invocation(&context.get_input_buffer()?, action))?;
    if finished.output.failure.is_some() {
        return Ok(None);
    }
    let named: ModuleBuffer =
        ModuleBuffer::from_text(Format::Ir, Arc::clone(&finished.output.text));
    record_identities(&context.with_input(named), function, end).map(Some)
}
