//! Compiling with debug locations, to link the assembly to the code.

use std::sync::Arc;

use super::instrumentation::add_debug_locations;
use super::timeline::build_timeline;
use crate::code::asm;
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::failure::compile_to_assembly;
use crate::compile::recording::{Recording, select_all_passes};
use crate::llvm::ModuleBuffer;
use crate::timeline::{Locations, Timeline};

/// Tries a location for each instruction and, if adding those changes the code, the module's own.
pub fn get_locations(context: &CompileContext, function: &str) -> Result<Arc<Locations>, Error> {
    let compute = || {
        let plain: Arc<asm::File> = compile_to_assembly(context)?.get_assembly();
        let code = plain.function(function).ok_or_else(|| Error::missing_assembly(function))?;
        let input: ModuleBuffer = context.get_input_buffer()?;
        let has_own: bool = context.module.source_module.module.has_line_tables();
        let added: Option<ModuleBuffer> = optional(add_debug_locations(context, &input))?;
        for module in added.into_iter().chain(has_own.then_some(input)) {
            let located: CompileContext = context.with_input(module);
            let selection = select_all_passes(context, Some(function));
            let mut recording: Recording =
                Recording::record(&located, selection, context.get_pipeline_end()?, None)?;
            if recording.parse_assembly().agrees_on(&plain, function) {
                let timeline: Timeline =
                    build_timeline(&located, &mut recording, function, Timeline::default())?;
                return Ok(Arc::new(Locations::new(timeline, code)));
            }
        }
        let reason =
            "there are no links: debug locations could not be added without changing the code";
        Err(Error::Unavailable(reason.to_owned()))
    };
    let key = (context.config.clone(), function.to_owned());
    context.module.caches.locations.get(&key, &context.cancel, compute)
}
