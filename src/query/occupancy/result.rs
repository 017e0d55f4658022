//! The results of the occupancy queries.

use serde::Serialize;

use crate::code::asm::Resources;
use crate::llvm::ProbeKernel;

#[derive(Clone, Debug)]
pub struct Occupancy {
    /// Waves per SIMD.
    pub waves: u32,
    /// The GPU's maximum.
    pub max_waves: u32,
    pub limited_by: Vec<Limit>,
    pub next_wave: NextWave,
    pub caveats: Vec<Caveat>,
    /// Includes any LDS that is allocated at launch.
    pub resources: Resources,
    pub(super) kernel: ProbeKernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Vgprs,
    Sgprs,
    Lds,
    Workgroup,
    Attribute,
}

/// The reductions that a higher occupancy needs. It needs all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NextWave {
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub lds_bytes: Option<u32>,
    /// The resulting occupancy. `None` if a workgroup size or an attribute must change too.
    pub waves: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum Caveat {
    /// The function can reach these declarations, as OpenCL's built-ins are without the device
    /// libraries. Never empty.
    ExternalCallees(Vec<String>),
    /// LLVM ignores the `amdgpu-waves-per-eu` of `kernel`.
    IgnoredWavesPerEu {
        kernel: ProbeKernel,
        max_waves: u32,
    },
    LaunchLdsBytes(u32),
    LeftToLinker,
    /// The probe kernels give this occupancy, and the assembly states another.
    ProbeMismatch(u32),
}

/// The number of registers that the allocator may use.
#[derive(Clone, Debug)]
pub struct Budget {
    pub registers: u32,
    /// Set in a VGPR budget, if the function uses AGPRs.
    pub agprs: Option<u32>,
    pub source: BudgetSource,
    pub(super) kernel: ProbeKernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetSource {
    Attribute(&'static str),
    Workgroup,
    Gpu,
}
