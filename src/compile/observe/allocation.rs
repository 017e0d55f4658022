//! The machine code around register allocation, for a fraction of what a whole timeline costs.

use std::sync::OnceLock;

use super::instrumentation::add_debug_locations;
use super::timeline::get_function_state;
use crate::code::asm;
use crate::compile::capture::DumpSelection;
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::failure::compile_to_assembly;
use crate::compile::module_state::ModuleState;
use crate::compile::recording::Recording;
use crate::llvm::{Format, ModuleBuffer, Pass};
use crate::parallel::join;
use crate::timeline::Snapshot;

/// One function in the passes of `Pipeline::around_allocation`.
#[derive(Default)]
pub struct AllocationDumps {
    /// Its IR with a debug location of its own on each instruction, which the machine code then
    /// has too. `None` if adding those changed the code.
    pub located_input: Option<Snapshot>,
    /// The output of each pass.
    pub after: Vec<(Pass, Snapshot)>,
}

pub fn capture_allocations(
    context: &CompileContext,
    functions: &[&str],
) -> Result<Vec<AllocationDumps>, Error> {
    let passes: Vec<&Pass> = context.module.pipeline.list_allocation_passes();
    let selection: DumpSelection = DumpSelection {
        function: if let [function] = functions { Some((*function).to_owned()) } else { None },
        pass_names: Some(passes.iter().map(|pass| pass.name.clone()).collect()),
        ..DumpSelection::default()
    };
    let end: usize = context.module.pipeline.passes.len();
    let located_context: OnceLock<CompileContext> = OnceLock::new();
    let record_located = || -> Result<(Recording, Option<ModuleState>, &CompileContext), Error> {
        let module: ModuleBuffer = add_debug_locations(context, &context.get_input_buffer()?)?;
        let input = module.as_text().filter(|_| module.format == Format::Ir);
        let input: Option<ModuleState> = input.map(ModuleState::from_ir);
        let located: &CompileContext = located_context.get_or_init(|| context.with_input(module));
        Ok((Recording::record(located, selection.clone(), end, None)?, input, located))
    };
    let (plain, located) = join(|| compile_to_assembly(context), record_located);
    let (plain, mut located) = (optional(plain)?, optional(located)?);
    let located_assembly = located.as_ref().map(|(recording, ..)| recording.parse_assembly());
    let take_snapshots = |recording: &mut Recording, function: &str| {
        let events = recording.dumps.take_events(function);
        let get_output =
            |pass: &&Pass| Some(((*pass).clone(), events[pass.index].after.as_ref()?.code.clone()));
        passes.iter().filter_map(get_output).collect()
    };
    let mut unlocated: Option<Recording> = None;
    let get_dumps = |&function: &&str| {
        let is_unchanged: bool = (plain.as_ref().zip(located_assembly.as_ref())).is_some_and(
            |(plain, located): (_, &asm::File)| plain.get_assembly().agrees_on(located, function),
        );
        if let Some((recording, input, located)) = located.as_mut().filter(|_| is_unchanged) {
            let input = input.as_ref().and_then(|ir| get_function_state(located, ir, function));
            let located_input: Option<Snapshot> = input.map(|state| state.code);
            return Ok(AllocationDumps {
                located_input,
                after: take_snapshots(recording, function),
            });
        }
        let recording: &mut Recording = match &mut unlocated {
            Some(recording) => recording,
            empty => empty.insert(Recording::record(context, selection.clone(), end, None)?),
        };
        Ok(AllocationDumps { located_input: None, after: take_snapshots(recording, function) })
    };
    functions.iter().map(get_dumps).collect()
}
