//! The sentences about occupancy and register budgets.

use std::fmt;

use itertools::Itertools;

use super::result::{Budget, BudgetSource, Caveat, Limit, NextWave, Occupancy};
use crate::code::asm::Resources;
use crate::llvm::ProbeKernel;
use crate::query::attributes::{WAVES_PER_EU, WORKGROUP_SIZE, parse_range};
use crate::query::phrases::format_if;
use crate::trace::counted;

/// "68 VGPRs: 7 waves; 4 fewer give 8".
impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waves: String = counted(self.waves as usize, "wave");
        if self.limited_by.is_empty() {
            let suffix: &str = format_if(self.waves == self.max_waves, ", the GPU's most");
            return write!(f, "{waves}{suffix}");
        }
        let NextWave { vgprs, agprs, sgprs, lds_bytes, waves: next_waves } = self.next_wave;
        let amounts = [(vgprs, "VGPR"), (agprs, "AGPR"), (sgprs, "SGPR"), (lds_bytes, "byte")];
        let amounts: Vec<(u32, &str)> =
            amounts.into_iter().filter_map(|(amount, unit)| Some((amount?, unit))).collect();
        let is_unit_obvious: bool = self.limited_by.len() == 1
            && (self.resources.agprs.unwrap_or(0) == 0 || lds_bytes.is_some());
        let reduction: String = match amounts[..] {
            [(amount, _)] if is_unit_obvious => amount.to_string(),
            _ => amounts.iter().map(|&(amount, unit)| counted(amount as usize, unit)).join(" and "),
        };
        let fix: String = match (next_waves, &amounts[..]) {
            (Some(next), [(1, _)]) => format!("; {reduction} fewer gives {next}"),
            (Some(next), _) => format!("; {reduction} fewer give {next}"),
            (None, []) => String::new(),
            (None, _) => format!("; more need {reduction} fewer and a change to the rest"),
        };
        let limits = self.limited_by.iter().map(|&limit| format_limit(self, limit));
        write!(f, "{}: {waves}{fix}", limits.format(" and "))
    }
}

fn format_limit(occupancy: &Occupancy, limit: Limit) -> String {
    let Resources { vgprs, agprs, sgprs, lds_bytes, .. } = occupancy.resources;
    let [vgprs, agprs, sgprs, lds_bytes]: [u32; 4] =
        [vgprs, agprs, sgprs, lds_bytes].map(Option::unwrap_or_default);
    match limit {
        Limit::Vgprs if agprs > 0 => format!("{vgprs} VGPRs + {agprs} AGPRs"),
        Limit::Vgprs => format!("{vgprs} VGPRs"),
        Limit::Sgprs => format!("{sgprs} SGPRs"),
        Limit::Lds => format!("{lds_bytes} bytes of LDS"),
        Limit::Workgroup => format!("workgroups of {}", format_workgroup_size(&occupancy.kernel)),
        Limit::Attribute => {
            format!("{WAVES_PER_EU}={}", occupancy.kernel.attribute(WAVES_PER_EU).unwrap_or("?"))
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::ExternalCallees(callees) => format!(
                "it calls @{}{}, defined elsewhere: registers, scratch and waves will differ in a build that links that in",
                callees[0],
                format_if(callees.len() > 1, &format!(" and {} more", callees.len() - 1))
            ),
            Self::IgnoredWavesPerEu { kernel, max_waves } => format_ignored(kernel, *max_waves),
            Self::LaunchLdsBytes(bytes) => format!(
                "this counts the {bytes} bytes of LDS that Triton gives at launch, which the assembly's figures leave out"
            ),
            Self::LeftToLinker => "LLVM leaves the occupancy to the linker; this one follows from the registers that it counts here".to_owned(),
            Self::ProbeMismatch(waves) => format!(
                "unchecked: probe kernels give {}, so what limits it is not known",
                counted(*waves as usize, "wave")
            ),
        })
    }
}

fn format_ignored(kernel: &ProbeKernel, max_waves: u32) -> String {
    let requested: &str = kernel.attribute(WAVES_PER_EU).unwrap_or_default();
    let reason: String = match parse_range(requested) {
        Some((min, Some(max))) if min > max => "its least is above its most".to_owned(),
        Some((min, max)) if max.unwrap_or(min) > max_waves => {
            format!("this GPU runs at most {max_waves}")
        }
        _ => format!(
            "it cannot be met with workgroups of {}{}",
            format_workgroup_size(kernel),
            format_if(kernel.lds_bytes > 0, &format!(" and {} bytes of LDS", kernel.lds_bytes))
        ),
    };
    format!("LLVM drops \"{WAVES_PER_EU}\"=\"{requested}\" in silence: {reason}")
}

/// Returns the source of the budget as the end of a sentence.
pub fn format_budget_source(budget: &Budget) -> String {
    let size: String = format_workgroup_size(&budget.kernel);
    match budget.source {
        BudgetSource::Attribute(key) => {
            format!("set by \"{key}\"=\"{}\"", budget.kernel.attribute(key).unwrap_or_default())
        }
        BudgetSource::Workgroup if budget.kernel.attribute(WORKGROUP_SIZE).is_none() => format!(
            "since a workgroup may have 1024 threads unless \"{WORKGROUP_SIZE}\" says otherwise"
        ),
        BudgetSource::Workgroup => format!("since a workgroup of {size} threads must fit"),
        BudgetSource::Gpu => "all that the GPU gives a wave".to_owned(),
    }
}

/// "256", or "up to 1024 (the default)".
fn format_workgroup_size(kernel: &ProbeKernel) -> String {
    let convention: &str = &kernel.convention;
    match kernel.attribute(WORKGROUP_SIZE).and_then(parse_range) {
        Some((min, Some(max))) => format!("{}{max}", format_if(min != max, "up to ")),
        _ if ["", "amdgpu_cs"].contains(&convention) || convention.ends_with("kernel") => {
            "up to 1024 (the default)".to_owned()
        }
        _ => "one wave (the default)".to_owned(),
    }
}
