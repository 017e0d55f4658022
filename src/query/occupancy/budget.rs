//! The register budget of a function, and its source.
//!
//! LLVM reserves the registers beyond the budget, and warns when inline assembly claims one. So a
//! probe kernel that claims every register reveals the budget.

use itertools::Itertools;

use super::probes::{IDEAL_WORKGROUP, Pending, Probes, build_probe_kernel};
use super::result::{Budget, BudgetSource};
use crate::code::asm::Resources;
use crate::compile::{Compilation, Error};
use crate::gpu::{Feature, Gpu};
use crate::llvm::ProbeKernel;
use crate::query::attributes::{NUM_SGPR, NUM_VGPR, WAVES_PER_EU, WORKGROUP_SIZE, parse_range};

const VECTOR_REGISTER_COUNT: u32 = 256;
const GFX1250_VGPR_COUNT: u32 = 1024;
const SGPR_COUNT: u32 = 106;
/// A workgroup of one wave does not constrain the budget.
const SINGLE_WAVE_WORKGROUP: &str = "1,32";

/// Returns the VGPR and SGPR budgets of each function.
pub fn compute_budgets(
    compilation: &Compilation,
    functions: &[(&str, &Resources)],
) -> Result<Vec<[Budget; 2]>, Error> {
    let build_kernel = |&(function, resources): &(&str, &Resources)| {
        let gpu: Gpu =
            compilation.module.get_target(function, &compilation.read_input()?.module).gpu;
        let may_be_extended: bool = !gpu.is_known || gpu.has(Feature::Gfx1250);
        Ok::<ProbeKernel, Error>(ProbeKernel {
            vgprs: if may_be_extended { GFX1250_VGPR_COUNT } else { VECTOR_REGISTER_COUNT },
            agprs: if resources.agprs.unwrap_or(0) > 0 { VECTOR_REGISTER_COUNT } else { 0 },
            ..claim_all_registers(build_probe_kernel(compilation, function, resources)?)
        })
    };
    let kernels: Vec<ProbeKernel> = functions.iter().map(build_kernel).try_collect()?;
    Probes::evaluate_each(compilation, &kernels, |probes, kernel| {
        let vgprs: Result<Budget, Pending> = compute_budget(probes, kernel, 0, NUM_VGPR);
        let sgprs: Result<Budget, Pending> = compute_budget(probes, kernel, 2, NUM_SGPR);
        Ok([vgprs?, sgprs?])
    })
}

fn claim_all_registers(kernel: ProbeKernel) -> ProbeKernel {
    ProbeKernel { vgprs: VECTOR_REGISTER_COUNT, sgprs: SGPR_COUNT, claims_each: true, ..kernel }
}

/// The source is the first attribute whose relaxation raises the budget. `bank` indexes `reserved`.
fn compute_budget(
    probes: &mut Probes,
    kernel: &ProbeKernel,
    bank: usize,
    cap_attribute: &'static str,
) -> Result<Budget, Pending> {
    let uncapped: ProbeKernel = kernel.without(cap_attribute);
    let any_waves: ProbeKernel = uncapped.without(WAVES_PER_EU);
    let single_wave: ProbeKernel = any_waves.with(WORKGROUP_SIZE, SINGLE_WAVE_WORKGROUP);
    let results = [kernel, &uncapped, &any_waves, &single_wave].map(|k| probes.get_result(k));
    let reserved: Vec<[u32; 3]> = results.into_iter().map_ok(|r| r.reserved).try_collect()?;
    let source: BudgetSource = match (1..4).find(|&n| reserved[n][bank] < reserved[0][bank]) {
        Some(1) => BudgetSource::Attribute(cap_attribute),
        Some(2) => BudgetSource::Attribute(WAVES_PER_EU),
        Some(_) => BudgetSource::Workgroup,
        None => BudgetSource::Gpu,
    };
    let claimed: [u32; 3] = [kernel.vgprs, kernel.agprs, kernel.sgprs];
    let get_available = |bank: usize| claimed[bank].saturating_sub(reserved[0][bank]);
    let agprs: Option<u32> = Some(get_available(1)).filter(|&agprs| bank == 0 && agprs > 0);
    Ok(Budget { registers: get_available(bank), agprs, source, kernel: kernel.clone() })
}

/// Whether the occupancy exceeds the requested maximum, or the budget is not that of the minimum.
pub fn is_waves_per_eu_ignored(probes: &mut Probes, kernel: &ProbeKernel) -> Result<bool, Pending> {
    let Some((min, max)) = kernel.attribute(WAVES_PER_EU).and_then(parse_range) else {
        return Ok(false);
    };
    let actual: ProbeKernel = claim_all_registers(kernel.without(NUM_VGPR));
    let expected: ProbeKernel = ProbeKernel { lds_bytes: 0, ..actual.clone() }
        .with(WORKGROUP_SIZE, SINGLE_WAVE_WORKGROUP)
        .with(WAVES_PER_EU, &min.to_string());
    let ideal: ProbeKernel = kernel.without(WAVES_PER_EU).with(WORKGROUP_SIZE, IDEAL_WORKGROUP);
    let waves: Result<u32, Pending> = probes.get_waves(kernel);
    let max_waves: Result<u32, Pending> = probes.get_waves(&ProbeKernel { lds_bytes: 0, ..ideal });
    let [actual, expected] = [actual, expected].map(|kernel| probes.get_result(&kernel));
    let (waves, max_waves): (u32, u32) = (waves?, max_waves?);
    Ok(actual?.reserved[0] != expected?.reserved[0]
        || min > max_waves
        || max.is_some_and(|max| waves > max))
}
