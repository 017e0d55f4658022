//! Maps the waits and memory instructions of the wait stepper's output to lines of the assembly.
//!
//! No later pass reorders memory instructions, so the two listings are walked in parallel.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::context::FunctionContext;
use crate::code::asm::{AsmFunction, AsmLine, Unit};
use crate::code::{Line, WaitCounts, line};
use crate::compile::{Compilation, Error, PassTrace};
use crate::query::assembly::get_wait_counts;
use crate::trace::{Conclusion, LineId, Topic};

/// What one wait is for. `line` and `awaited` index the function's assembly.
#[derive(Clone, Debug)]
pub struct WaitNote {
    pub line: usize,
    pub text: String,
    pub awaited: Vec<usize>,
}

pub struct WaitMapping {
    pub assembly: Arc<AsmFunction>,
    pub traced: Arc<PassTrace>,
    lines: FxHashMap<LineId, usize>,
}

/// Returns nothing if the waits could not be stepped.
pub fn compute_wait_notes(
    compilation: &Compilation,
    function: &str,
) -> Result<Vec<WaitNote>, Error> {
    let context: FunctionContext = FunctionContext { compilation, function };
    let Some(mapping) = WaitMapping::compute(context)? else { return Ok(Vec::new()) };
    let build_note = |wait: &Conclusion| {
        let awaited: Vec<usize> =
            wait.because.iter().filter_map(|access| mapping.get_line(access.line)).collect();
        // An IR number may differ from the input file's, so the instruction is shown instead.
        let text: String = match awaited.first() {
            Some(&first) if line::names(&wait.because[0].name).any(line::is_numbered) => {
                format!("{}{}", mapping.assembly.lines[first].head(), wait.brief_suffix)
            }
            _ => wait.brief.clone(),
        };
        Some(WaitNote { line: mapping.get_line(wait.subject.line)?, text, awaited })
    };
    Ok(mapping.traced.trace.conclusions.iter().filter_map(build_note).collect())
}

pub fn get_memory_unit(line: Line) -> Option<Unit> {
    line.unit().filter(|&unit| is_memory(unit))
}

fn is_memory(unit: Unit) -> bool {
    matches!(unit, Unit::VectorMemory | Unit::ScalarMemory | Unit::Lds)
}

impl WaitMapping {
    /// Matches from the end, since a late pass may insert a prologue. Late passes add waits too.
    pub fn compute(context: FunctionContext) -> Result<Option<Self>, Error> {
        let Some(traced) = context.find_trace(Topic::Wait)? else { return Ok(None) };
        let assembly: Arc<AsmFunction> =
            context.compilation.get_function_assembly(context.function)?;
        let counts: WaitCounts = get_wait_counts(&context.compilation.module, context.function);
        let get_unit = |line: &AsmLine| line.unit().filter(|&unit| is_memory(unit));
        let (mut lines, mut end) = (FxHashMap::default(), assembly.lines.len());
        let output = traced.trace.lines.iter().rev().filter(|mir| mir.life.is_final());
        for mir in output.filter(|mir| line::is_instruction(&mir.text)) {
            let above = assembly.lines[..end].iter().enumerate().rev();
            let mut above = above.filter(|(_, line)| !line.is_inline);
            let found: Option<(usize, &AsmLine)> =
                if let Some(unit) = get_memory_unit(Line::mir(&mir.text)) {
                    match above.find(|(_, line)| get_unit(line).is_some()) {
                        Some((index, line)) if get_unit(line) == Some(unit) => Some((index, line)),
                        _ => return Ok(None),
                    }
                } else {
                    let Some(wait) = counts.parse_wait(&mir.text) else { continue };
                    let mut nearby = above.take_while(|(_, line)| get_unit(line).is_none());
                    nearby.find(|(_, line)| counts.parse_wait(line.code()).as_ref() == Some(&wait))
                };
            if let Some((index, _)) = found {
                lines.insert(mir.id, index);
                end = index;
            }
        }
        Ok(Some(Self { assembly, traced, lines }))
    }

    pub fn get_line(&self, mir_line: LineId) -> Option<usize> {
        self.lines.get(&mir_line).copied()
    }

    /// Returns the machine instruction at `assembly_line`, and the IR block of its machine block.
    pub fn find_instruction(&self, assembly_line: usize) -> Option<(Line<'_>, Option<String>)> {
        let mut block: Option<String> = None;
        self.traced.trace.lines.iter().filter(|mir| mir.life.is_final()).find_map(|mir| {
            let line: Line = Line::mir(&mir.text);
            if line.label().is_some() {
                block = line.ir_block();
            }
            (self.get_line(mir.id) == Some(assembly_line)).then(|| (line, block.take()))
        })
    }
}
