//! Finding the shortest invocation of LLVM that fails as the compile does.

use std::sync::Arc;

use regex::regex;

use super::attribution::find_failure;
use crate::compile::capture::{InvocationOutput, Product, Runner, Segment};
use crate::compile::context::CompileContext;
use crate::compile::error::Error;
use crate::compile::step::{build_assembly_request, capture_ordered_input};
use crate::llvm::{Action, Format, Invocation, ModuleBuffer, Pass, Side};

/// Returns an invocation with the same failure as the whole compile, or `None` if `pass` is not at fault.
pub fn find_failing_invocation(
    context: &CompileContext,
    pass: &Pass,
) -> Result<Option<Invocation>, Error> {
    let (module, runner): (_, Runner) = (&context.module, context.get_runner());
    let is_at_fault: bool = find_failure(context)?
        .is_some_and(|failure| failure.failing_pass.as_ref() == Some(&pass.id));
    if !is_at_fault || module.pipeline.list.is_some() {
        return Ok(None);
    }
    let get_first_line = |invocation: &Invocation| -> Result<Option<String>, Error> {
        let finished: Arc<InvocationOutput> = context.run(invocation)?;
        let failure = finished.output.failure.as_ref();
        let line: Option<&str> = failure.and_then(|failure| failure.message.lines().next());
        // Addresses and node numbers differ between invocations.
        Ok(line.map(|line: &str| regex!("0x[0-9a-f]+|[0-9]+").replace_all(line, "").into_owned()))
    };
    let whole: Invocation = runner.get_invocation(&build_assembly_request(context)?);
    let Some(expected) = get_first_line(&whole)? else { return Ok(None) };
    let input: ModuleBuffer = capture_ordered_input(context, pass)?.get_buffer().clone();
    let segment: Segment = Segment { input, start: None, first_pass: pass.index };
    let alone =
        runner.get_invocation(&context.build_request(segment, Product::PassOutput(pass.index)));
    // A pass that leaves invalid code does not fail itself: a later verifier or pass does.
    let task: Action = Action::Compile { start: Some(pass.get_point(Side::Before)), stop: None };
    for invocation in [alone.clone(), Invocation { action: task, ..alone }] {
        if get_first_line(&invocation)?.as_ref() == Some(&expected) {
            return Ok(Some(invocation));
        }
    }
    if whole.input.as_text().is_some() {
        return Ok(Some(whole));
    }
    let text: Arc<str> = module.disassemble_with_use_order(&context.cancel)?;
    Ok(Some(Invocation { input: ModuleBuffer::from_text(Format::Ir, text), ..whole }))
}
