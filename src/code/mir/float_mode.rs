//! A function's float mode. Hand-written MIR may leave it to the function's IR.

use super::Function;
use crate::code::ir::{DenormalMode, Module};

#[derive(Clone, Copy, Debug)]
#[allow(clippy::struct_excessive_bools, reason = "they are the bits of the mode")]
pub struct FloatMode {
    pub is_ieee: bool,
    /// Whether 32-bit results may be denormal.
    pub keeps_single_denormals: bool,
    /// The same for 16-bit and 64-bit results.
    pub keeps_other_denormals: bool,
    pub ignores_zero_signs: bool,
}

impl Function {
    /// `name` is what `module` calls this function.
    pub fn float_mode(&self, module: &Module, name: &str, release: u32) -> FloatMode {
        let attribute = |key| module.string_attribute(name, key);
        // Once there is a `machineFunctionInfo`, a bit that it leaves out is on.
        let bit = |key| self.has_info().then(|| self.info(key) != Some("false"));
        let is_ieee =
            || attribute("amdgpu-ieee").map_or(!module.is_shader(name), |value| value == "true");
        let [keeps_single, keeps_other]: [bool; 2] = module
            .get_denormal_modes(name, release)
            .map(|mode: DenormalMode| !mode.output.starts_with("preserve"));
        FloatMode {
            is_ieee: bit("ieee").unwrap_or_else(is_ieee),
            keeps_single_denormals: bit("fp32-output-denormals").unwrap_or(keeps_single),
            keeps_other_denormals: bit("fp64-fp16-output-denormals").unwrap_or(keeps_other),
            ignores_zero_signs: self.info("noSignedZerosFPMath") == Some("true"),
        }
    }
}
