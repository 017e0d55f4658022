//! The module at a pass where LLVM cannot stop.

use std::sync::Arc;

use super::timeline::record_timelines;
use crate::compile::context::CompileContext;
use crate::compile::error::Error;
use crate::compile::module_state::ModuleState;
use crate::compile::step::capture_module;
use crate::llvm::{Action, Format, Pass, PassKind, Purpose, Side};
use crate::timeline::{Timeline, differs_canonically};

/// The module before the pass at the index `end`. LLVM stops earlier, and the passes between are
/// run by themselves. Returns `None` unless the timelines have the same code.
pub fn replay_passes(
    context: &CompileContext,
    end: usize,
) -> Result<Option<Arc<ModuleState>>, Error> {
    let passes: &[Pass] = &context.module.pipeline.passes[context.module.first_pass..end];
    let stop_after =
        |pass: &Pass| Some((pass.index, capture_module(context, pass, Side::After).ok()?));
    let transforms = passes.iter().filter(|pass: &&Pass| pass.kind != PassKind::Analysis);
    let Some((stop_index, mut module)) = transforms.rev().find_map(stop_after) else {
        return Ok(None);
    };
    let functions: Vec<&str> = context.module.functions.iter().map(String::as_str).collect();
    let timelines: Vec<Arc<Timeline>> = record_timelines(context, &functions)?;
    for pass in passes.iter().filter(|pass: &&Pass| pass.index > stop_index) {
        let mut entries = (functions.iter().zip(&timelines))
            .filter_map(|(function, timeline)| Some((function, timeline.find_entry(pass)?)));
        if !entries.clone().any(|(_, entry)| entry.changed) {
            continue;
        }
        if pass.reads == Format::Mir {
            return Ok(None);
        }
        let action: Action = Action::IrPasses(pass.name.clone(), Purpose::Module);
        let text: Arc<str> =
            context.run_tool(module.get_buffer(), action, &[])?.output.text.clone();
        module = Arc::new(ModuleState::from_ir(text));
        if entries.any(|(function, entry)| {
            module
                .get_snapshot(function)
                .is_none_or(|code| differs_canonically(&code, &entry.after))
        }) {
            return Ok(None);
        }
    }
    Ok(Some(module))
}
