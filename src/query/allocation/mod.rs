//! What the code around register allocation shows: peak pressure, spills and scratch.

mod result;
mod scratch;
mod spills;
pub mod text;

pub use result::{Access, Allocation, Scratch, ScratchCause, Spilled, VgprPeak};

use std::cmp::Reverse;
use std::sync::Arc;

use crate::analysis::Kind;
use crate::code::asm::Resources;
use crate::compile::{AllocationDumps, Compilation, Error, WhatIf, optional};
use crate::llvm::Pass;
use crate::parallel::join;
use crate::query::attributes::WORKGROUP_SIZE;
use crate::query::occupancy::{BudgetSource, compute_budgets};
use crate::query::registers::{
    Origins, Peak, RegisterAnalysis, ValueNames, compute_peaks_after, find_last_rise,
    find_live_registers,
};
use crate::timeline::Snapshot;
use scratch::{add_callee_stack, find_frame_parts};
use spills::find_spills;

/// Omits the `functions` for which LLVM emits no code.
pub fn compute_allocations(
    compilation: &Compilation,
    functions: &[&str],
) -> Result<Vec<Allocation>, Error> {
    let (compiled, dumps) = join(
        || compilation.compile_partial_assembly(),
        || optional(compilation.capture_allocations(functions)),
    );
    let (assembly, mut dumps) = (compiled?.finished.get_assembly(), dumps?.into_iter().flatten());
    let mut allocations: Vec<Allocation> = Vec::new();
    for &function in functions {
        let dumps: AllocationDumps = dumps.next().unwrap_or_default();
        let Some(code) = assembly.function(function) else { continue };
        let origins = Origins::compute(compilation, function, dumps.located_input.as_ref())?;
        let (peak, spilled) = join(
            || find_peak(compilation, &dumps, origins.clone()),
            || find_spills(&dumps, origins.as_ref()),
        );
        let frame: Option<Vec<Scratch>> = find_frame_parts(&dumps, &spilled);
        allocations.push(Allocation {
            function: function.to_owned(),
            code: Arc::clone(code),
            peak: peak?,
            spilled,
            scratch: frame.map_or_default(|parts| add_callee_stack(parts, code)),
            budgets: None,
            relaxed_resources: None,
            has_names: origins.is_some(),
        });
    }
    let spilling: Vec<&mut Allocation> =
        allocations.iter_mut().filter(|allocation| !allocation.spilled.is_empty()).collect();
    let resources: Vec<(&str, &Resources)> =
        spilling.iter().map(|entry| (&*entry.function, &entry.code.resources)).collect();
    let budgets = optional(compute_budgets(compilation, &resources))?.into_iter().flatten();
    for (budgets, allocation) in budgets.zip(spilling) {
        if allocation.spilled.iter().any(|spilled| !spilled.is_scalar) {
            allocation.relaxed_resources =
                compile_relaxed(compilation, &allocation.function, budgets[0].source)?;
        }
        allocation.budgets = Some(budgets);
    }
    Ok(allocations)
}

/// The peak depends on the budget, so only a compile shows the effect of a larger one.
fn compile_relaxed(
    compilation: &Compilation,
    function: &str,
    source: BudgetSource,
) -> Result<Option<Resources>, Error> {
    let setting: String = match source {
        BudgetSource::Attribute(key) => format!("{key}="),
        BudgetSource::Workgroup => format!("{WORKGROUP_SIZE}=1,256"),
        BudgetSource::Gpu => return Ok(None),
    };
    let mut what_if: WhatIf = compilation.what_if().clone();
    what_if.set_attribute(Some(function), &setting)?;
    let relaxed: Compilation = Compilation::new(&compilation.module, &what_if, &compilation.cancel);
    Ok(optional(relaxed.for_function(function).get_function_assembly(function))?
        .map(|code| code.resources.clone()))
}

fn find_peak(
    compilation: &Compilation,
    dumps: &AllocationDumps,
    origins: Option<Arc<Origins>>,
) -> Result<Option<VgprPeak>, Error> {
    let end: usize = compilation.module.pipeline.find_vgpr_allocator().map_or(0, |pass| pass.index);
    let outputs = dumps.after.iter().map(|(pass, code)| (pass, code));
    let outputs: Vec<(&Pass, &Snapshot)> = outputs.take_while(|dump| dump.0.index < end).collect();
    let Some(&(pass, code)) = outputs.last() else { return Ok(None) };
    let Some(registers) = RegisterAnalysis::compute(code) else { return Ok(None) };
    let get_depth = registers.compute_loop_depths();
    // Of several lines with the peak pressure, the deepest one runs most often.
    let lines = registers.find_peak_lines(Kind::Vgpr).into_iter();
    let Some(line) = lines.min_by_key(|&line| Reverse(get_depth(line))) else { return Ok(None) };
    let rise = find_last_rise(&compute_peaks_after(compilation, &outputs)?);
    Ok(Some(VgprPeak {
        vgprs: registers.get_peaks()[Kind::Vgpr],
        block: registers.get_block_name(line).unwrap_or_default(),
        loop_depth: get_depth(line),
        pass: pass.clone(),
        code: code.clone(),
        line,
        raised_by: rise.map(|(index, counts)| (outputs[index].0.clone(), counts)),
        live: find_live_registers(
            &registers,
            &ValueNames::from_snapshot(code, origins),
            line,
            Kind::Vgpr,
        ),
        is_upper_bound: Peak::is_upper_bound_after(compilation, pass),
    }))
}
