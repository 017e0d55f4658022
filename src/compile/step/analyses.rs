//! Running the LLVM analyses whose results a stepper needs.

use std::sync::Arc;

use crate::code::ir::with_numbers_again;
use crate::compile::capture::InvocationOutput;
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::module_state::ModuleState;
use crate::llvm::{Action, Format, Invocation, ModuleBuffer, Pass, Purpose};
use crate::parallel::parallel_map;
use crate::steppers::{Answers, Need};

/// The input of a pass, and a function that captures its output.
type PassModules<'a> = (&'a ModuleState, &'a (dyn Fn() -> Result<Arc<ModuleState>, Error> + Sync));

/// A request that LLVM cannot answer is left out of the results.
pub fn collect_analyses(
    context: &CompileContext,
    requests: &[Need],
    modules: PassModules,
    function: &str,
    pass: &Pass,
) -> Result<Answers, Error> {
    let results = parallel_map(requests, |request: &Need| {
        let result = optional(run_analysis(context, request, modules, function, pass))?;
        Ok(result.flatten().map(|text: Arc<str>| (request.clone(), text)))
    });
    results.into_iter().filter_map(Result::transpose).collect()
}

fn run_analysis(
    context: &CompileContext,
    request: &Need,
    (before, capture_output): PassModules,
    function: &str,
    pass: &Pass,
) -> Result<Option<Arc<str>>, Error> {
    let run_printer = |module: &ModuleBuffer, printer: &str, option: Option<&str>| {
        let action: Action = Action::IrPasses(printer.to_owned(), Purpose::Printout);
        let finished: Arc<InvocationOutput> =
            context.run_tool(module, action, option.as_slice())?;
        Ok::<_, Error>(finished.output.failure.is_none().then_some(finished))
    };
    Ok(match request {
        Need::Printout { pass: printer, option } => {
            let mut finished = run_printer(before.with_named_values(), printer, *option)?;
            if finished.is_none() {
                // An earlier pass may have broken another function.
                let module =
                    ModuleBuffer::from_text(Format::Ir, before.module.extract(&[function]));
                finished = run_printer(&module, printer, *option)?;
            }
            let printout = finished.and_then(|finished| finished.get_printer_output(function));
            printout.map(|text: Arc<str>| with_numbers_again(&text).into())
        }
        Need::ProbePrintout { pass: printer, module } => {
            let finished =
                run_printer(&ModuleBuffer::from_text(Format::Ir, &**module), printer, None)?;
            finished.map(|finished: Arc<InvocationOutput>| finished.output.log.as_str().into())
        }
        Need::Probe(module) => {
            let action: Action = context.module.pipeline.get_isolated_action(pass);
            let mut invocation: Invocation = context
                .module
                .create_invocation(&ModuleBuffer::from_text(Format::Ir, &**module), action);
            invocation.options.extend(context.what_if().options.iter().cloned());
            let finished: Arc<InvocationOutput> = context.run(&invocation)?;
            finished.output.failure.is_none().then(|| finished.get_module(Format::Ir).get_text())
        }
        Need::RealOutput => capture_output()?.get_code(function).map(|code| code.text.into()),
    })
}
