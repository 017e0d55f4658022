//! Which denormals a function's IR attributes require to be preserved.

use super::float::Mode;
use crate::code::ir::{DenormalMode, Module};

/// The denormal bits of [`Mode::register`] for which the attributes of `function` say `ieee`.
/// Any other kind (`preserve-sign`, `positive-zero`, `dynamic`) permits a flush to zero.
pub fn get_required_denormal_bits(module: &Module, function: &str, release: u32) -> u32 {
    let [single_mode, default_mode] = module.get_denormal_modes(function, release);
    get_ieee_bits(single_mode) & Mode::SINGLE_DENORMALS
        | get_ieee_bits(default_mode) & Mode::OTHER_DENORMALS
}

/// The bits cover every format.
fn get_ieee_bits(mode: DenormalMode) -> u32 {
    (u32::from(mode.output == "ieee") * Mode::OUTPUT_DENORMALS)
        | (u32::from(mode.input == "ieee") * Mode::INPUT_DENORMALS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_reads_its_own_attribute_syntax() {
        for (attributes, release, expected) in [
            ("nounwind", 23, 0xf0),
            ("denormal_fpenv(preservesign)", 23, 0),
            ("denormal_fpenv(float: dynamic)", 23, 0xc0),
            ("denormal_fpenv(positivezero, float: ieee|preservesign)", 23, 0x20),
            ("denormal_fpenv(dynamic|ieee) nounwind", 23, 0x50),
            (r#""denormal-fp-math"="preserve-sign""#, 23, 0xf0),
            (r#""denormal-fp-math"="preserve-sign""#, 22, 0),
            (r#""denormal-fp-math-f32"="ieee,positive-zero""#, 22, 0xe0),
        ] {
            let module = Module::new(format!(
                "define void @f() #0 {{\n  ret void\n}}\n\nattributes #0 = {{ {attributes} }}\n"
            ));
            assert_eq!(get_required_denormal_bits(&module, "f", release), expected, "{attributes}");
        }
    }
}
