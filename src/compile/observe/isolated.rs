//! The timeline of passes that run outside llc's pipeline, from one invocation for each pass.

use std::sync::Arc;

use crate::compile::capture::{Capture, Product};
use crate::compile::context::CompileContext;
use crate::compile::error::Error;
use crate::compile::failure::{attribute_error, verify_function};
use crate::compile::module_state::ModuleState;
use crate::compile::step::{capture_module, capture_stop, create_stepper, is_cut_at};
use crate::llvm::{Pass, Side};
use crate::steppers::Stepped;
use crate::timeline::{Failure, FunctionState, PassEvent, Snapshot, Timeline, TimelineBuilder};

pub fn record_isolated(context: &CompileContext, function: &str) -> Result<Timeline, Error> {
    let passes: &[Pass] = context.module.get_passes();
    let before: Arc<ModuleState> = capture_module(context, &passes[0], Side::Before)?;
    let input: FunctionState = (before.get_function_state(function))
        .ok_or_else(|| Error::missing_function(function, &passes[0]))?;
    let (mut modules, mut events, mut failure) = (vec![before], Vec::new(), None);
    for pass in passes {
        let (event, message) = observe_pass(context, function, pass, &mut modules)?;
        events.push((pass, event));
        if let Some(message) = message {
            failure =
                Some(Failure { failing_pass: Some(pass.id.clone()), function: None, message });
            break;
        }
    }
    let is_used = |global: &str| modules.iter().any(|module| module.is_global_used(global));
    Ok(Timeline { failure, ..TimelineBuilder::new(input).finish(events, &is_used) })
}

/// The event of `pass`, and the message if it failed. Appends LLVM's output to `modules`.
fn observe_pass(
    context: &CompileContext,
    function: &str,
    pass: &Pass,
    modules: &mut Vec<Arc<ModuleState>>,
) -> Result<(PassEvent, Option<String>), Error> {
    let mut event: PassEvent = PassEvent::default();
    let stepper = context.find_code_stepper(pass).filter(|_| is_cut_at(context, pass));
    let message: Option<String> = match stepper {
        Some(stepper) => {
            let input: Arc<ModuleState> = capture_module(context, pass, Side::Before)?;
            let stepped: Stepped = create_stepper(context, stepper, pass)?.step_function(
                context.what_if(),
                &input,
                function,
            )?;
            let code = stepped.code().map(|text| Snapshot::from_text(stepped.trace.language, text));
            event.after = code.map(|code: Snapshot| FunctionState { code, context: None });
            stepped.trace.fault().map(|fault| fault.text.clone())
        }
        None if context.skips(pass) => None,
        None => match capture_stop(context, (pass, Side::After), Product::Module)? {
            Some(Capture { finished, module: Some(Ok(after)) }) => {
                let lines = finished.output.log.lines().map(str::to_owned);
                event.messages =
                    lines.filter(|line| !line.starts_with("Pass Arguments:")).collect();
                event.after = after.get_function_state(function);
                modules.push(Arc::clone(&after));
                verify_function(context, &after, function, pass)?
            }
            _ => (capture_module(context, pass, Side::After).err())
                .map(|error: Error| attribute_error(context, error).to_string()),
        },
    };
    Ok((event, message))
}
