//! Giving each instruction of a module a debug location of its own.

use std::sync::Arc;

use crate::code::ir;
use crate::compile::capture::InvocationOutput;
use crate::compile::context::CompileContext;
use crate::compile::error::Error;
use crate::compile::module_state::ModuleState;
use crate::compile::step::capture_module;
use crate::llvm::{
    Action, Format, KEEP_USE_ORDER, ListSyntax, ModuleBuffer, Pass, PassList, Purpose, Side,
};

pub fn add_debug_locations(
    context: &CompileContext,
    module: &ModuleBuffer,
) -> Result<ModuleBuffer, Error> {
    // Bitcode holds the order of each value's uses, and text without it often compiles otherwise.
    let has_use_order: bool = module.as_text().is_none_or(ir::has_use_order);
    let (action, option): (Action, Option<&str>) = match module.format {
        Format::Ir => (
            Action::IrPasses("debugify".to_owned(), Purpose::StrippedModule),
            has_use_order.then_some(KEEP_USE_ORDER),
        ),
        Format::Mir => (
            Action::List(PassList::parse(ListSyntax::RunPass, "mir-strip-debug,mir-debugify")),
            Some("-mir-strip-debugify-only=0"),
        ),
    };
    let options: Vec<&str> = option.into_iter().chain(["-debugify-level=locations"]).collect();
    let finished: Arc<InvocationOutput> = context.run_tool(module, action, &options)?;
    Ok(get_module(&finished, module.format)?.get_buffer().clone())
}

/// The output of the instruction selector `pass`, on its input with new debug locations.
///
/// The locations that link code and assembly are added at the start of the pipeline. By this point
/// passes have created instructions that share one or have none.
pub fn select_with_locations(
    context: &CompileContext,
    pass: &Pass,
) -> Result<Arc<ModuleState>, Error> {
    let input: Arc<ModuleState> = capture_module(context, pass, Side::Before)?;
    let located: ModuleBuffer = add_debug_locations(context, input.get_buffer())?;
    let invocation = context
        .module
        .create_invocation(&located, context.module.pipeline.get_isolated_action(pass));
    get_module(&*context.run(&invocation)?, pass.writes)
}

fn get_module(finished: &InvocationOutput, format: Format) -> Result<Arc<ModuleState>, Error> {
    match &finished.output.failure {
        Some(failure) => Err(Error::Llvm(failure.message.clone())),
        None => Ok(finished.get_module(format)),
    }
}
