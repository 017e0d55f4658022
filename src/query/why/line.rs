//! Explains one line of the assembly, or all those from one line of source.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::memory::explain_access;
use super::result::{Cause, LineExplanation, LinesExplanation};
use super::spills::explain_spill_instruction;
use crate::code::asm::{AsmFunction, AsmLine, SourceLine, Unit};
use crate::compile::{Compilation, Error, optional};
use crate::query::blame::{Blame, BlameEntry, blame_instruction};
use crate::query::remarks::{ExplainedRemark, FunctionContext, WaitMapping, explain_remark};
use crate::trace::{Subject, Topic};

/// The number of instructions from one source line that are examined.
const MAX_INSTRUCTIONS: usize = 48;

/// `index` indexes the lines of the function's assembly.
pub fn explain_assembly_line(
    compilation: &Compilation,
    function: &str,
    index: usize,
) -> Result<LineExplanation, Error> {
    let assembly: Arc<AsmFunction> = compilation.get_function_assembly(function)?;
    let causes: Vec<Cause> =
        find_causes(FunctionContext { compilation, function }, &assembly, index)?;
    if !causes.is_empty() {
        return Ok(LineExplanation::Causes(causes));
    }
    let blame: Blame = blame_instruction(compilation, function, index)?;
    let Some(origin) = blame.origin.filter(|_| assembly.lines[index].is_nop()) else {
        return Ok(LineExplanation::Blame(blame));
    };
    let get_code =
        |line: &AsmLine| (line.is_instruction && !line.is_nop()).then(|| line.code().to_owned());
    let previous: Option<String> = assembly.lines[..index].iter().rev().find_map(get_code);
    let next: Option<String> = assembly.lines[index..].iter().find_map(get_code);
    let BlameEntry { pass, is_certain, .. } = &blame.history[origin];
    Ok(LineExplanation::Nop { pass: pass.clone(), is_certain: *is_certain, previous, next })
}

/// Explains the instructions from line `number` of the source file whose path ends in `file`.
/// Returns `None` if `function` has none.
pub fn explain_source_line(
    compilation: &Compilation,
    function: &str,
    (file, number): (&Path, u32),
) -> Result<Option<LinesExplanation>, Error> {
    let Some(assembly) = optional(compilation.get_function_assembly(function))? else {
        return Ok(None);
    };
    let file: &Path = file.strip_prefix(".").unwrap_or(file);
    let is_match =
        |source: &SourceLine| source.line == number && Path::new(&*source.file).ends_with(file);
    let sources = assembly.lines.iter().map(|line| line.source.as_ref());
    let indices: Vec<usize> = sources.positions(|source| source.is_some_and(is_match)).collect();
    (!indices.is_empty())
        .then(|| explain_assembly_lines(compilation, function, &indices))
        .transpose()
}

/// Explains the spills, scratch accesses, loads and waits at `indices`.
pub fn explain_assembly_lines(
    compilation: &Compilation,
    function: &str,
    indices: &[usize],
) -> Result<LinesExplanation, Error> {
    let assembly: Arc<AsmFunction> = compilation.get_function_assembly(function)?;
    let lines = indices.iter().filter_map(|&index| Some((index, assembly.lines.get(index)?)));
    let instruction_count: usize = lines.clone().count();
    let mut candidates = lines.filter(|(_, line)| {
        let unit: Unit = line.unit().unwrap_or(Unit::Control);
        line.spill.is_some() || !matches!(unit, Unit::VectorAlu | Unit::ScalarAlu | Unit::Control)
    });
    let mut causes: Vec<(Cause, String)> = Vec::new();
    for (index, line) in candidates.by_ref().take(MAX_INSTRUCTIONS) {
        // The first cause suffices: a scratch access is evidently no scalar load.
        let found = find_causes(FunctionContext { compilation, function }, &assembly, index)?;
        causes.extend(found.into_iter().next().map(|cause| (cause, line.code().to_owned())));
    }
    for (cause, _) in &mut causes {
        // The sentence names both ends of a chain of divergence, and most loads of a line share it.
        if let Cause::Remark(remark) = cause {
            remark.is_brief =
                remark.get_remark().code == Some("divergent") && !remark.is_contradicted();
        }
    }
    causes.sort_by_key(|(cause, _)| match cause {
        Cause::Remark(r) => {
            (r.get_remark().topic == Topic::Wait, r.get_remark().topic == Topic::Load, r.is_brief)
        }
        _ => (false, false, false),
    });
    Ok(LinesExplanation { instruction_count, causes, is_truncated: candidates.next().is_some() })
}

fn find_causes(
    context: FunctionContext,
    assembly: &AsmFunction,
    index: usize,
) -> Result<Vec<Cause>, Error> {
    if let Some(spill) = explain_spill_instruction(context, assembly, index)? {
        return Ok(vec![spill]);
    }
    let Some(mapping) = WaitMapping::compute(context)? else { return Ok(Vec::new()) };
    let mut waits = mapping.traced.trace.conclusions.iter();
    let wait = waits.find_position(|wait| mapping.get_line(wait.subject.line) == Some(index));
    let remarks: Vec<ExplainedRemark> = match (wait, mapping.find_instruction(index)) {
        (Some((remark_index, wait)), _) => {
            let get_code = |access: &Subject| {
                Some(assembly.lines[mapping.get_line(access.line)?].code().to_owned())
            };
            let mut explained = explain_remark(context, &mapping.traced, remark_index, false)?;
            explained.awaited_code = wait.because.iter().map(get_code).collect();
            vec![explained]
        }
        (None, Some((inst, block))) => explain_access(context, inst, block.as_deref())?,
        (None, None) => Vec::new(),
    };
    Ok(remarks.into_iter().map(Box::new).map(Cause::Remark).collect())
}
