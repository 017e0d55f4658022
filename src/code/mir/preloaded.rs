//! Preloaded arguments: the values that the hardware or the caller has put in registers.

use regex::regex;

use super::Function;
use crate::gpu::PhysReg;

/// One entry of `argumentInfo`.
#[derive(Clone, Debug)]
pub struct Preloaded {
    /// Such as `kernargSegmentPtr`.
    pub name: String,
    pub reg: PhysReg,
    /// Where it starts in the register.
    pub shift: u32,
}

impl Function {
    /// Empty for a dump, which does not say.
    pub fn preloaded(&self) -> Vec<Preloaded> {
        let entry = regex!(r"(?m-u)^ {4}(\w+): *\{ *reg: *'\$(\w+)'(?:, *mask: *(\d+))?");
        let info = self.yaml.sections().get("machineFunctionInfo").copied().unwrap_or("");
        let read = |found: regex::Captures| {
            let mask: u32 = found.get(3).map_or(Ok(1), |mask| mask.as_str().parse()).ok()?;
            let (name, shift) = (found[1].to_owned(), mask.trailing_zeros() % 32);
            Some(Preloaded { name, reg: PhysReg::parse(&found[2])?, shift })
        };
        entry.captures_iter(info).filter_map(read).collect()
    }

    /// Whether a clamp makes a NaN into 0.
    pub fn clamps_nan_to_zero(&self) -> bool {
        self.info("dx10-clamp") != Some("false")
    }
}
