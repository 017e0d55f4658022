//! Maps a machine load or scratch access to the remark on the IR's load or alloca.

use std::sync::Arc;

use itertools::Itertools;

use crate::analysis::graph::depth_first;
use crate::code::ir::{Function, InstId, Opcode, Value};
use crate::code::mir::MemoryOperand;
use crate::code::{Line, line};
use crate::compile::{Error, PassTrace, optional};
use crate::query::remarks::{ExplainedRemark, FunctionContext, explain_remark, get_load_outcome};
use crate::trace::{Conclusion, Outcome, Topic};

/// The number of offsets, casts and extractions that are looked through.
const MAX_DEPTH: usize = 64;

fn find_load_remark(traced: &PassTrace, function: &Function, load: InstId) -> Option<usize> {
    let mut remarks = traced.trace.conclusions.iter();
    remarks.position(|remark| {
        remark.topic == Topic::Load && remark.subject.line.0 == function.line_of(load)
    })
}

/// Returns the index of the remark on the wider load that `value` is extracted from.
pub fn find_merged_load(
    context: FunctionContext,
    traced: &PassTrace,
    value: &str,
) -> Option<usize> {
    traced.trace.conclusions.iter().find(|remark| remark.topic == Topic::Load)?;
    let function: Function = context.parse_input(traced)?;
    let get_source = |&part: &InstId| {
        let opcode: Opcode = function.opcode(part);
        let is_part =
            opcode.is_cast() || matches!(opcode, Opcode::ExtractElement | Opcode::ShuffleVector);
        function.operands(part).first()?.inst().filter(|_| is_part)
    };
    let chain = std::iter::successors(function.value_named(value)?.inst(), get_source);
    find_load_remark(traced, &function, chain.take(MAX_DEPTH).last()?)
}

/// Explains the alloca that `inst` accesses, and the IR load that it may come from. `block` is the
/// IR block of its machine block.
pub fn explain_access(
    context: FunctionContext,
    inst: Line,
    block: Option<&str>,
) -> Result<Vec<ExplainedRemark>, Error> {
    let Some(loads) = context.find_trace(Topic::Load)? else { return Ok(Vec::new()) };
    let Some(function) = context.parse_input(&loads) else { return Ok(Vec::new()) };
    let mut explained: Vec<ExplainedRemark> =
        Vec::from_iter(explain_alloca(context, &function, inst)?);
    let read = inst.memory_operands().find(|operand| operand.loads() && !operand.stores());
    let reads_pointer = |&load: &InstId| {
        let address = function.address(load).filter(|_| function.opcode(load) == Opcode::Load);
        read.zip(address).is_some_and(|(read, (pointer, _))| read.points_to(function.name(pointer)))
    };
    let candidates = function.all_insts().filter(reads_pointer);
    let candidates =
        candidates.filter_map(|load| Some((load, find_load_remark(&loads, &function, load)?)));
    // Prefer the loads with the same outcome, and of those the ones in the same block.
    let best: Vec<(InstId, usize)> = candidates.max_set_by_key(|&(load, index)| {
        let outcome: Outcome = loads.trace.conclusions[index].outcome;
        let is_in_block: bool = block == Some(function.name(function.block_of(load)));
        (inst.unit().map(get_load_outcome) == Some(outcome), is_in_block)
    });
    if let Some(&(_, index)) = best.first() {
        let mut load: ExplainedRemark = explain_remark(context, &loads, index, false)?;
        load.other_load_count = best.len() - 1;
        explained.push(load);
    }
    Ok(explained)
}

fn explain_alloca(
    context: FunctionContext,
    function: &Function,
    inst: Line,
) -> Result<Option<ExplainedRemark>, Error> {
    let pointer: Option<String> = inst.memory_operands().find_map(MemoryOperand::pointer_name);
    let alloca = pointer.and_then(|name| find_alloca(function, function.value_named(&name)?));
    let Some(alloca) = alloca else { return Ok(None) };
    let Some(traced): Option<Arc<PassTrace>> = context.find_trace(Topic::Alloca)? else {
        return Ok(None);
    };
    let remarks: &[Conclusion] = &traced.trace.conclusions;
    let in_scratch = remarks.iter().positions(|remark| remark.outcome == Outcome::Scratch);
    let mut in_scratch = in_scratch.sorted_by_key(|&index| remarks[index].subject.line.0);
    let index: Option<usize> = if line::is_numbered(function.name(alloca)) {
        // Numbers change from pass to pass, but allocas keep their order.
        let allocas: Vec<InstId> =
            function.all_insts().filter(|&id| function.opcode(id) == Opcode::Alloca).collect();
        let position: Option<usize> = allocas.iter().position(|&other| other == alloca);
        position.filter(|_| allocas.len() == in_scratch.len()).and_then(|n| in_scratch.nth(n))
    } else {
        in_scratch.find(|&index| *remarks[index].subject.name == *function.name(alloca))
    };
    index.map_or(Ok(None), |index| optional(explain_remark(context, &traced, index, false)))
}

/// Returns the only alloca that `pointer` can point into, looking through phis and selects.
fn find_alloca(function: &Function, pointer: Value) -> Option<InstId> {
    let get_inputs =
        |value: Value| match value.inst().map(|id| (function.opcode(id), function.operands(id))) {
            Some((Opcode::Phi, inputs) | (Opcode::Select, [_, inputs @ ..])) => {
                inputs.iter().map(|&input| function.base_of(input, MAX_DEPTH)).collect()
            }
            _ => Vec::new(),
        };
    let bases = depth_first(function.base_of(pointer, MAX_DEPTH), get_inputs).preorder.into_iter();
    let is_alloca = |inst: &InstId| function.opcode(*inst) == Opcode::Alloca;
    bases.filter_map(Value::inst).filter(is_alloca).exactly_one().ok()
}
