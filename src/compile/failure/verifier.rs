//! Running LLVM's verifiers, and searching for the pass that left invalid code.

use std::sync::Arc;

use crate::compile::capture::{Capture, InvocationOutput, Product};
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::module_state::ModuleState;
use crate::compile::step::{capture_stop, get_pass_result, is_cut_at};
use crate::llvm::{Failure, Format, ModuleBuffer, Pass, PassKind, Side};

/// A pass, and the verifier's error for its output.
pub type InvalidOutput<'a> = Option<(&'a Pass, String)>;

/// The verifier's error for `function` in `after`, which is the output of `pass`.
pub fn verify_function(
    context: &CompileContext,
    after: &ModuleState,
    function: &str,
    pass: &Pass,
) -> Result<Option<String>, Error> {
    // One invocation verifies a whole module, so a function is verified alone only if that fails.
    if optional(verify_module(context, after.get_buffer()))?.flatten().is_none() {
        return Ok(None);
    }
    let module: ModuleBuffer = match &after.machine {
        Some(_) => after.get_buffer().clone(),
        None => ModuleBuffer::from_text(Format::Ir, after.module.extract(&[function])),
    };
    Ok(verify_module(context, &module)?.map(|error: String| describe_invalid_code(pass, &error)))
}

pub fn verify_module(
    context: &CompileContext,
    module: &ModuleBuffer,
) -> Result<Option<String>, Error> {
    /// The location is in a text that the user never sees.
    fn strip_location(line: &str) -> &str {
        let parts = line.strip_prefix("<stdin>").and_then(|rest| rest.split_once("error: "));
        parts.map_or(line, |(_, message)| message)
    }
    let finished: Arc<InvocationOutput> = context.module.normalize(module, &context.cancel)?;
    let failure: Option<&Failure> = finished.output.failure.as_ref();
    Ok(failure.map(|failure| {
        failure.message.lines().map(strip_location).collect::<Vec<&str>>().join("\n")
    }))
}

/// Bisects the IR passes before the index `end` for one that takes valid code and leaves invalid code.
pub fn bisect_invalid_ir(context: &CompileContext, end: usize) -> Result<InvalidOutput<'_>, Error> {
    let passes = context.module.pipeline.passes[context.module.first_pass..end].iter();
    let mut candidates: Vec<&Pass> = passes
        .filter(|pass: &&Pass| pass.writes == Format::Ir && pass.kind != PassKind::Analysis)
        .collect();
    let mut found: InvalidOutput = None;
    while !candidates.is_empty() {
        let middle: usize = candidates.len() / 2;
        let pass: &Pass = candidates[middle];
        let output: Option<Result<Arc<ModuleState>, Failure>> = if is_cut_at(context, pass) {
            Some(Ok(get_pass_result(context, pass)?))
        } else {
            capture_stop(context, (pass, Side::After), Product::Module)?
                .and_then(|capture: Capture| capture.module)
        };
        match output {
            None => drop(candidates.remove(middle)),
            Some(Err(_)) => candidates.truncate(middle),
            Some(Ok(module)) => match verify_module(context, module.get_buffer())? {
                Some(error) => {
                    found = Some((pass, error));
                    candidates.truncate(middle);
                }
                None => drop(candidates.drain(..=middle)),
            },
        }
    }
    Ok(found)
}

/// The machine verifier's `failure` names the pass before it, but not which instance of that pass.
pub fn find_invalid_mir_pass<'a>(
    context: &'a CompileContext,
    failure: &Failure,
) -> Result<InvalidOutput<'a>, Error> {
    let title = failure.message.lines().find_map(|line: &str| line.strip_prefix("# After "));
    let passes = context.module.pipeline.passes[context.module.first_pass..].iter();
    for pass in passes.filter(|pass: &&Pass| Some(pass.title.as_str()) == title) {
        let capture = capture_stop(context, (pass, Side::After), Product::VerifiedStop)?;
        if !matches!(capture, Some(Capture { module: Some(Ok(_)), .. })) {
            let report = failure.message.lines().skip(1);
            let report: Vec<&str> = report.take_while(|line| !line.starts_with("LLVM ")).collect();
            return Ok(Some((pass, report.join("\n"))));
        }
    }
    Ok(None)
}

pub fn describe_invalid_code(pass: &Pass, error: &str) -> String {
    let language: &str = if pass.writes == Format::Ir { "IR" } else { "MIR" };
    format!("{} left invalid {language}: {error}", pass.id)
}
