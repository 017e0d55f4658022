//! Compiles many probe kernels in few LLVM invocations.
//!
//! A query is a function that is evaluated repeatedly. Each evaluation records the kernels whose
//! results it lacks, and those of all queries are compiled together.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::code::asm::Resources;
use crate::compile::{Compilation, Error};
use crate::llvm::ProbeKernel;
use crate::query::attributes::{NUM_SGPR, NUM_VGPR, WAVES_PER_EU, WORKGROUP_SIZE};
use crate::query::error::QueryError;

/// The number of values that a search tries in one invocation.
const SEARCH_WIDTH: u32 = 12;
const GPU_ATTRIBUTES: [&str; 3] =
    ["target-cpu", "target-features", "amdgpu-dynamic-vgpr-block-size"];
/// The attributes that affect occupancy and register budgets.
pub const KERNEL_ATTRIBUTES: [&str; 6] =
    [WORKGROUP_SIZE, WAVES_PER_EU, NUM_VGPR, NUM_SGPR, "amdgpu-agpr-alloc", "amdgpu-no-agpr"];
/// A workgroup size that permits the maximum occupancy on every GPU.
pub const IDEAL_WORKGROUP: &str = "256,256";

/// Returns an empty kernel with the attributes of `function` and the LDS in `resources`.
pub fn build_probe_kernel(
    compilation: &Compilation,
    function: &str,
    resources: &Resources,
) -> Result<ProbeKernel, Error> {
    let module = &compilation.read_input()?.module;
    let get_attribute = |key| Some((key, module.string_attribute(function, key)?.to_owned()));
    let keys = GPU_ATTRIBUTES.into_iter().chain(KERNEL_ATTRIBUTES);
    Ok(ProbeKernel {
        convention: module.entry_convention(function).unwrap_or_default().to_owned(),
        attributes: keys.filter_map(get_attribute).collect(),
        lds_bytes: resources.lds_bytes.unwrap_or(0),
        ..ProbeKernel::default()
    })
}

/// The result needs another invocation.
pub struct Pending;

#[derive(Clone, Default)]
pub struct ProbeResult {
    pub resources: Resources,
    /// How many of the VGPRs, AGPRs and SGPRs that the kernel claims are reserved.
    pub reserved: [u32; 3],
}

#[derive(Default)]
pub struct Probes {
    results: FxHashMap<ProbeKernel, ProbeResult>,
    requested: IndexSet<ProbeKernel>,
}

impl Probes {
    pub fn evaluate_each<Input, Output>(
        compilation: &Compilation,
        inputs: &[Input],
        query: impl Fn(&mut Self, &Input) -> Result<Output, Pending>,
    ) -> Result<Vec<Output>, Error> {
        let mut probes: Self = Self::default();
        loop {
            let outputs: Vec<Output> =
                inputs.iter().filter_map(|input| query(&mut probes, input).ok()).collect();
            if probes.requested.is_empty() {
                return Ok(outputs);
            }
            let kernels: Vec<ProbeKernel> = probes.requested.drain(..).collect();
            // A claim beyond the GPU's registers is an error, after which LLVM continues.
            let compiled = compilation.compile_probe_kernels(&kernels)?;
            let (assembly, output) = (compiled.get_assembly(), &compiled.output);
            let reserved_by_index = ProbeKernel::reserved_in(&output.log);
            for (index, kernel) in kernels.into_iter().enumerate() {
                let Some(code) = assembly.function(&ProbeKernel::name(index)) else {
                    let message: &str = output.failure.as_ref().map_or("", |error| &error.message);
                    return Err(QueryError::ProbeFailed(message).into());
                };
                let resources: Resources = code.resources.clone();
                let mut reserved: [u32; 3] = *reserved_by_index.get(&index).unwrap_or(&[0; 3]);
                if kernel.claims_by_pressure() {
                    reserved[0] = kernel.vgprs.saturating_sub(resources.vgprs.unwrap_or(0));
                }
                probes.results.insert(kernel, ProbeResult { resources, reserved });
            }
        }
    }

    pub fn get_result(&mut self, kernel: &ProbeKernel) -> Result<ProbeResult, Pending> {
        let result: Option<ProbeResult> = self.results.get(kernel).cloned();
        self.requested.extend(result.is_none().then(|| kernel.clone()));
        result.ok_or(Pending)
    }

    /// Returns 0 if LLVM reports no occupancy.
    pub fn get_waves(&mut self, kernel: &ProbeKernel) -> Result<u32, Pending> {
        Ok(self.get_result(kernel)?.resources.occupancy.unwrap_or(0))
    }

    /// Returns the largest amount below `end` whose kernel has more than `waves`, and its occupancy.
    pub fn find_max_amount(
        &mut self,
        waves: u32,
        end: u32,
        build_kernel: impl Fn(u32) -> ProbeKernel,
    ) -> Result<Option<(u32, u32)>, Pending> {
        let (mut best, mut range) = (None, 0..end);
        while !range.is_empty() {
            let amounts = range.clone().step_by(range.len().div_ceil(SEARCH_WIDTH as usize));
            let results: Vec<(u32, Result<u32, Pending>)> =
                amounts.map(|amount| (amount, self.get_waves(&build_kernel(amount)))).collect();
            for (amount, result) in results {
                let new_waves: u32 = result?;
                if new_waves <= waves {
                    range.end = amount;
                    break;
                }
                (best, range.start) = (Some((amount, new_waves)), amount + 1);
            }
        }
        Ok(best)
    }
}
