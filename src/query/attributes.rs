//! The AMDGPU function attributes that several queries read or set.

pub const WAVES_PER_EU: &str = "amdgpu-waves-per-eu";
pub const WORKGROUP_SIZE: &str = "amdgpu-flat-work-group-size";
pub const STRATEGY: &str = "amdgpu-sched-strategy";
pub const NUM_VGPR: &str = "amdgpu-num-vgpr";
pub const NUM_SGPR: &str = "amdgpu-num-sgpr";

/// Returns the values of `STRATEGY` that LLVM `release` accepts.
pub fn get_strategies(release: u32) -> &'static [&'static str] {
    const STRATEGIES: [&str; 5] =
        ["max-ilp", "max-memory-clause", "iterative-minreg", "iterative-ilp", "iterative-maxocc"];
    match release {
        ..20 => &[],
        20 => &STRATEGIES[..2],
        _ => &STRATEGIES,
    }
}

/// Parses `min,max`. The maximum is `None` if it is absent or 0.
pub fn parse_range(value: &str) -> Option<(u32, Option<u32>)> {
    let mut bounds = value.split(',').map(|bound| bound.trim().parse().ok());
    Some((bounds.next()??, bounds.next().flatten().filter(|max| *max > 0)))
}
