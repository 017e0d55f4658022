//! A function's denormal modes, in the syntax of either release.

use regex::regex;

use super::Module;

/// The first release with `denormal_fpenv`. It ignores the older string attributes in textual IR.
pub const DENORMAL_FPENV_RELEASE: u32 = 23;

/// How denormal results and operands are treated: `ieee`, `preserve-sign` (or `preservesign`),
/// `positive-zero` (or `positivezero`), or `dynamic`.
#[derive(Clone, Copy, Debug)]
pub struct DenormalMode<'a> {
    pub output: &'a str,
    pub input: &'a str,
}

impl<'a> DenormalMode<'a> {
    /// `text` is `OUTPUT|INPUT`, `OUTPUT,INPUT`, or one kind for both.
    fn parse(text: &'a str) -> Self {
        let (output, input): (&str, &str) = text.split_once(['|', ',']).unwrap_or((text, text));
        Self { output, input }
    }
}

impl Module {
    /// The mode of `float` and the mode of the other types in `function`, as `release` reads them.
    pub fn get_denormal_modes(&self, function: &str, release: u32) -> [DenormalMode<'_>; 2] {
        let [default_mode, single_mode]: [Option<&str>; 2] = if release >= DENORMAL_FPENV_RELEASE {
            let captures = regex!(r"\bdenormal_fpenv\(([a-z|]+)??(?:(?:, *)?float: *([a-z|]+))?\)")
                .captures(self.attributes(function));
            [1, 2].map(|group: usize| Some(captures.as_ref()?.get(group)?.as_str()))
        } else {
            ["denormal-fp-math", "denormal-fp-math-f32"]
                .map(|key: &str| self.string_attribute(function, key))
        };
        let default_mode: &str = default_mode.unwrap_or("ieee");
        [single_mode.unwrap_or(default_mode), default_mode].map(DenormalMode::parse)
    }
}
