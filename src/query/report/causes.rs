//! Finds the steppers' remarks that a change of the code could avoid.

use std::sync::Arc;

use itertools::Itertools;

use super::result::{CauseGroup, Report};
use crate::compile::{Compilation, Error, PassTrace};
use crate::parallel::join;
use crate::query::allocation::ScratchCause;
use crate::query::remarks::{ExplainedRemark, FunctionContext, WaitMapping, explain_remark};
use crate::trace::{Conclusion, Topic};

const MAX_REMARKS_PER_TOPIC: usize = 4;

/// Explains why allocas stay in scratch, why loads from a uniform address are not scalar, and why
/// waits in loops are for more than an operand.
pub fn find_avoidable_causes(
    compilation: &Compilation,
    report: &Report,
) -> Result<Vec<CauseGroup>, Error> {
    let Report { allocation, loops, .. } = report;
    let context: FunctionContext = FunctionContext { compilation, function: &allocation.function };
    let explain = |traced: &Arc<PassTrace>, filter: &dyn Fn(&Conclusion) -> bool| {
        let mut indices =
            traced.trace.conclusions.iter().positions(|r| r.is_avoidable && filter(r));
        let first = indices.by_ref().take(MAX_REMARKS_PER_TOPIC);
        let mut remarks: Vec<ExplainedRemark> =
            first.map(|index| explain_remark(context, traced, index, true)).try_collect()?;
        remarks.retain(|remark| !remark.is_contradicted());
        Ok(CauseGroup { remarks, omitted_count: indices.count() })
    };
    let has_alloca: bool = allocation.scratch.iter().any(|part| part.cause == ScratchCause::Alloca);
    let allocas = if has_alloca { context.find_trace(Topic::Alloca)? } else { None };
    let (loads, waits) = join(
        || context.find_trace(Topic::Load),
        || if loops.is_empty() { Ok(None) } else { WaitMapping::compute(context) },
    );
    let is_in_loop =
        |line: usize| loops.iter().any(|cycle| cycle.lines.binary_search(&line).is_ok());
    let waits = waits?.map(|mapping| {
        explain(&mapping.traced, &|wait| {
            mapping.get_line(wait.subject.line).is_some_and(is_in_loop)
        })
    });
    allocas.iter().chain(&loads?).map(|traced| explain(traced, &|_| true)).chain(waits).collect()
}
