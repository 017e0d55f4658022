//! Finds the resources that limit occupancy, and the reductions that raise it.

use indexmap::IndexSet;
use itertools::Itertools;

use super::budget::is_waves_per_eu_ignored;
use super::probes::{IDEAL_WORKGROUP, KERNEL_ATTRIBUTES, Pending, Probes, build_probe_kernel};
use super::result::{Caveat, Limit, NextWave, Occupancy};
use crate::code::asm::Resources;
use crate::code::ir::Module;
use crate::compile::{Compilation, Error, optional};
use crate::llvm::ProbeKernel;
use crate::query::attributes::{WAVES_PER_EU, WORKGROUP_SIZE, parse_range};

/// More than an empty kernel uses, so the rest of the reported count is VCC and the like.
const CALIBRATION_SGPRS: u32 = 40;
/// The number of SGPRs that every GPU can address.
const MAX_SGPRS: u32 = 102;

/// Returns one element for each function: `None` for a callable function, which runs in its
/// caller's waves.
pub fn compute_occupancies(
    compilation: &Compilation,
    functions: &[(&str, &Resources)],
) -> Result<Vec<Option<Occupancy>>, Error> {
    let input = compilation.read_input()?;
    let launch_lds: u32 = compilation.module.provenance.triton.as_ref().map_or(0, |t| t.lds_bytes);
    let mut kernels: Vec<(ProbeKernel, &Resources, Vec<String>)> = Vec::new();
    for &(function, resources) in functions {
        let mut kernel: ProbeKernel = build_probe_kernel(compilation, function, resources)?;
        kernel.lds_bytes = kernel.lds_bytes.saturating_add(launch_lds);
        kernels.push((kernel, resources, find_external_callees(&input.module, function)));
    }
    Probes::evaluate_each(compilation, &kernels, |probes, (kernel, resources, callees)| {
        if kernel.convention.is_empty() || resources.vgprs.is_none() || resources.sgprs.is_none() {
            return Ok(None);
        }
        let mut result: Occupancy = compute_occupancy(probes, kernel, resources)?;
        match resources.occupancy {
            _ if launch_lds > 0 => result.caveats.push(Caveat::LaunchLdsBytes(launch_lds)),
            None => result.caveats.push(Caveat::LeftToLinker),
            Some(stated) if stated != result.waves => {
                result.caveats.push(Caveat::ProbeMismatch(result.waves));
                (result.waves, result.resources.occupancy) = (stated, Some(stated));
                (result.limited_by, result.next_wave) = Default::default();
            }
            Some(_) => {}
        }
        if !callees.is_empty() {
            result.caveats.insert(0, Caveat::ExternalCallees(callees.clone()));
        }
        Ok((result.waves > 0).then_some(result))
    })
}

/// Returns the occupancy of a kernel that uses no resources.
pub fn get_max_waves(compilation: &Compilation) -> Result<Option<u32>, Error> {
    let kernel = ProbeKernel { convention: "amdgpu_kernel".to_owned(), ..ProbeKernel::default() };
    let compiled = optional(
        compilation.compile_probe_kernels(&[kernel.with(WORKGROUP_SIZE, IDEAL_WORKGROUP)]),
    )?;
    Ok(compiled
        .and_then(|run| run.get_assembly().function(&ProbeKernel::name(0))?.resources.occupancy))
}

fn find_external_callees(module: &Module, function: &str) -> Vec<String> {
    let (mut reached, mut next): (IndexSet<String>, usize) = ([function.to_owned()].into(), 0);
    while let Some(caller) = reached.get_index(next) {
        let callees = module.find_callees(caller).into_iter();
        reached.extend(callees.filter(|callee| !callee.starts_with("llvm.")));
        next += 1;
    }
    reached.into_iter().filter(|callee| module.is_declaration(callee)).collect()
}

fn compute_occupancy(
    probes: &mut Probes,
    kernel: &ProbeKernel,
    resources: &Resources,
) -> Result<Occupancy, Pending> {
    let bare: ProbeKernel = ProbeKernel { lds_bytes: 0, ..kernel.clone() };
    let bare: ProbeKernel = KERNEL_ATTRIBUTES.iter().fold(bare, |bare, key| bare.without(key));
    let ideal: ProbeKernel = bare.with(WORKGROUP_SIZE, IDEAL_WORKGROUP);
    let size: Option<&str> = kernel.attribute(WORKGROUP_SIZE);
    let grouped: ProbeKernel = size.map_or(bare.clone(), |size| bare.with(WORKGROUP_SIZE, size));
    let with_vgprs = |[vgprs, agprs]: [u32; 2]| ProbeKernel { vgprs, agprs, ..ideal.clone() };
    let with_sgprs = |sgprs: u32| ProbeKernel { sgprs, ..ideal.clone() };
    let with_lds = |lds_bytes: u32| ProbeKernel { lds_bytes, ..grouped.clone() };
    let vector: [u32; 2] = [resources.vgprs, resources.agprs].map(Option::unwrap_or_default);

    // Every probe is requested before the first `?`, so that one invocation compiles them all.
    let calibration = probes.get_result(&with_sgprs(CALIBRATION_SGPRS));
    let is_ignored: Result<bool, Pending> = is_waves_per_eu_ignored(probes, kernel);
    let kernels = [&ideal, &with_vgprs(vector), &grouped, &with_lds(kernel.lds_bytes), kernel];
    let [max_waves, by_vgprs, by_workgroup, by_lds, by_all] = kernels.map(|k| probes.get_waves(k));
    let (max_waves, by_workgroup, by_lds, by_all) = (max_waves?, by_workgroup?, by_lds?, by_all?);
    let extra_sgprs = calibration?.resources.sgprs.unwrap_or(0).saturating_sub(CALIBRATION_SGPRS);
    let sgprs: u32 = resources.sgprs.unwrap_or(0).saturating_sub(extra_sgprs);
    let by_sgprs: u32 = probes.get_waves(&with_sgprs(sgprs.min(MAX_SGPRS)))?;
    let is_ignored: bool = is_ignored?;
    let requested = kernel.attribute(WAVES_PER_EU).and_then(parse_range).filter(|_| !is_ignored);
    let requested_max: u32 = requested.and_then(|(_, max)| max).unwrap_or(max_waves);

    let limits: [(Limit, u32); 5] = [
        (Limit::Vgprs, by_vgprs?),
        (Limit::Sgprs, by_sgprs),
        (Limit::Lds, if by_lds < by_workgroup { by_lds } else { max_waves }),
        (Limit::Workgroup, by_workgroup),
        (Limit::Attribute, if by_all < by_lds { by_all } else { requested_max.max(by_all) }),
    ];
    let waves: u32 = limits.iter().fold(max_waves, |min, (_, waves)| min.min(*waves));
    let limiting = limits.iter().filter(|(_, limit)| *limit == waves && waves < max_waves);
    let limited_by: Vec<Limit> = limiting.map(|(limit, _)| *limit).collect();

    let mut next: NextWave = NextWave::default();
    let relaxed = limits.map(|(limit, current)| match limit {
        _ if !limited_by.contains(&limit) => Ok(Some(current)),
        Limit::Vgprs => reduce_vector_registers(probes, waves, vector, with_vgprs, &mut next),
        Limit::Sgprs => {
            let found = probes.find_max_amount(waves, sgprs.min(MAX_SGPRS), with_sgprs)?;
            next.sgprs = found.map(|(remaining, _)| sgprs - remaining);
            Ok(found.map(|(_, waves)| waves))
        }
        Limit::Lds => {
            let found = probes.find_max_amount(waves, kernel.lds_bytes, with_lds)?;
            next.lds_bytes = found.map(|(remaining, _)| kernel.lds_bytes - remaining);
            Ok(found.map(|(_, waves)| waves))
        }
        Limit::Workgroup | Limit::Attribute => Ok(None),
    });
    let mut relaxed: Vec<Option<u32>> = relaxed.into_iter().try_collect()?;
    // LDS that is not a limit now may be the next one.
    relaxed.extend(next.lds_bytes.is_none().then_some(Some(by_lds)));
    next.waves = relaxed.into_iter().min().flatten().filter(|&new_waves| new_waves > waves);

    let (occupancy, lds_bytes) = (Some(waves), Some(kernel.lds_bytes));
    let caveat =
        is_ignored.then(|| Caveat::IgnoredWavesPerEu { kernel: kernel.clone(), max_waves });
    Ok(Occupancy {
        waves,
        max_waves,
        limited_by,
        next_wave: next,
        caveats: Vec::from_iter(caveat),
        resources: Resources { occupancy, lds_bytes, ..resources.clone() },
        kernel: kernel.clone(),
    })
}

/// Reduces the VGPRs of `counts` if that suffices, else its AGPRs, else both. Records the reduction
/// in `next` and returns the resulting occupancy.
fn reduce_vector_registers(
    probes: &mut Probes,
    waves: u32,
    counts: [u32; 2],
    build_kernel: impl Fn([u32; 2]) -> ProbeKernel,
    next: &mut NextWave,
) -> Result<Option<u32>, Pending> {
    for banks in [&[0][..], &[1], &[0, 1]] {
        let cap =
            |max: u32| [0, 1].map(|n| counts[n].min(if banks.contains(&n) { max } else { !0 }));
        let end: u32 = banks.iter().fold(0, |end, &bank| end.max(counts[bank]));
        let found = probes.find_max_amount(waves, end, |max| build_kernel(cap(max)))?;
        if let Some((max, new_waves)) = found.filter(|&(max, _)| cap(max)[0] > 0 || counts[0] == 0)
        {
            [next.vgprs, next.agprs] =
                [0, 1].map(|n| Some(counts[n] - cap(max)[n]).filter(|&d| d > 0));
            return Ok(Some(new_waves));
        }
    }
    Ok(None)
}
