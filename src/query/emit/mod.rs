//! `emit`: code for other tools to read.

mod result;
mod text;

pub use result::{EmitWarning, Emitted};

use std::sync::Arc;

use super::assembly::has_flipped_legality_check;
use super::trace::for_each_trace;
use crate::compile::{Compilation, Error, PartialAssembly, PassTrace, Verdict};
use crate::llvm::{Pass, Side};

/// Returns the module's assembly as llc prints it, or the part for `function`.
pub fn emit_assembly(compilation: &Compilation, function: Option<&str>) -> Result<Emitted, Error> {
    let PartialAssembly { finished, failure, .. } = compilation.compile_partial_assembly()?;
    let span = function.map_or(Ok(1..=usize::MAX), |name| {
        Ok::<_, Error>(compilation.get_function_assembly(name)?.span.clone())
    })?;
    let lines = finished.output.text.split_inclusive('\n').take(*span.end());
    let log = finished.output.log.lines().filter(|line| !line.is_empty() && failure.is_none());
    let mut warnings: Vec<EmitWarning> =
        log.map(str::to_owned).map(EmitWarning::Diagnostic).collect();
    warnings.extend(
        has_flipped_legality_check(compilation, None)?.then_some(EmitWarning::FlippedLegalityCheck),
    );
    Ok(Emitted { code: lines.skip(span.start() - 1).collect(), warnings, failure })
}

/// Returns what the RUN line's own command prints.
pub fn emit_run_line_output(compilation: &Compilation) -> Result<Emitted, Error> {
    let (code, finished) = compilation.module.run_listed_passes(&compilation.cancel)?;
    let failure = finished.output.failure.as_ref().map(|error| Error::Llvm(error.message.clone()));
    Ok(Emitted { code: code.to_string(), warnings: Vec::new(), failure })
}

/// Warns of each function for which the stepper's output is not known to be LLVM's.
pub fn emit_module(compilation: &Compilation, pass: &Pass, side: Side) -> Result<Emitted, Error> {
    let (code, mut warnings) = (compilation.emit_module(pass, side)?.to_string(), Vec::new());
    let mut failure: Option<Error> = None;
    if side == Side::After && compilation.module.has_stepper(pass) {
        let check_verdict = |function: &str, traced: Result<_, Error>| {
            let traced: Arc<PassTrace> = traced?;
            if traced.verdict.is_finding() || matches!(traced.verdict, Verdict::Unchecked(_)) {
                warnings.push(EmitWarning::Verdict(function.to_owned(), traced.verdict.clone()));
            }
            Ok(())
        };
        failure = for_each_trace(compilation, pass, check_verdict).err();
    }
    Ok(Emitted { code, warnings, failure })
}
