//! The assembly of one function, with and without the what-if.

use std::sync::Arc;

use crate::code::WaitCounts;
use crate::code::asm::AsmFunction;
use crate::compile::{Compilation, Error, LoadedModule, optional};
use crate::gpu::Gpu;
use crate::parallel::join;
use crate::query::error::QueryError;
use crate::timeline::Diff;

pub struct Assembly {
    pub code: Arc<AsmFunction>,
    /// Under a what-if: the code without it, stopped and resumed at the same passes.
    pub baseline: Option<Arc<AsmFunction>>,
    /// A legality check is flipped.
    pub may_be_wrong: bool,
}

pub struct Instruction<'a> {
    pub function: &'a str,
    /// An index into the lines of the function's assembly.
    pub index: usize,
    pub code: String,
}

impl Assembly {
    pub fn compute_diff(&self) -> Option<Diff> {
        self.baseline.as_ref().map(|baseline| Diff::between_assemblies(baseline, &self.code))
    }
}

pub fn get_assembly(compilation: &Compilation, function: &str) -> Result<Assembly, Error> {
    let compile_baseline = || {
        compilation
            .is_what_if()
            .then(|| optional(compilation.get_baseline().get_function_assembly(function)))
    };
    let ((baseline, code), may_be_wrong) = join(
        || join(compile_baseline, || compilation.get_function_assembly(function)),
        || has_flipped_legality_check(compilation, Some(function)),
    );
    let baseline: Option<Arc<AsmFunction>> = baseline.transpose()?.flatten();
    Ok(Assembly { code: code?, baseline, may_be_wrong: may_be_wrong? })
}

/// Returns the decoder of `s_waitcnt` immediates for the GPU of `function`.
pub fn get_wait_counts(module: &LoadedModule, function: &str) -> WaitCounts {
    let cpu: Option<&str> = module.source_module.module.string_attribute(function, "target-cpu");
    let cpu: Option<&str> = cpu.filter(|cpu| !cpu.is_empty() && module.request.cpu.is_none());
    WaitCounts::new(Gpu::new(cpu.unwrap_or(module.get_cpu()), "", module.release))
}

/// Checks the flips in `function`, or in every function if it is `None`.
pub fn has_flipped_legality_check(
    compilation: &Compilation,
    function: Option<&str>,
) -> Result<bool, Error> {
    for flip in &compilation.what_if().flips {
        if let Some((flipped_function, pass)) = compilation.module.locate_flip(flip)
            && function.is_none_or(|function| function == flipped_function)
            && compilation.get_trace(flipped_function, pass)?.trace.flips_a_legality_check()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Finds the instruction on `line` (from 1) of the assembly of `function`, or of the whole module.
pub fn find_instruction<'a>(
    compilation: &'a Compilation,
    function: Option<&str>,
    line: usize,
) -> Result<Instruction<'a>, Error> {
    let number: usize = match function {
        Some(function) => {
            line.saturating_add(compilation.get_function_assembly(function)?.span.start() - 1)
        }
        None => compilation.compile_to_assembly().map(|_| line)?,
    };
    let functions = compilation.module.functions.iter();
    let mut candidates = functions.filter(|name| function.is_none_or(|only| only == *name));
    let found: Option<Instruction> = candidates.find_map(|function| {
        let code: Arc<AsmFunction> = compilation.get_function_assembly(function).ok()?;
        let index: usize =
            code.lines.iter().position(|l| l.is_instruction && l.number == number)?;
        Some(Instruction { function, index, code: code.lines[index].code().to_owned() })
    });
    Ok(found.ok_or(QueryError::NotAnInstruction { file: &compilation.module.name, line })?)
}
