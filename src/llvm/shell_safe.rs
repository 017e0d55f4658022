//! Arguments for hipcc, which joins them into a shell command and does not quote them all.

use std::io::Write;
use std::path::Path;

use regex::regex;
use tempfile::NamedTempFile;

/// Temporary files that replace each argument that a shell or hipcc would interpret.
#[derive(Default)]
pub(super) struct Substitutes(Vec<NamedTempFile>);

impl Substitutes {
    /// `argument`, or a response file that contains it.
    pub fn protect_argument(&mut self, argument: &str) -> std::io::Result<String> {
        if is_shell_safe(argument) {
            return Ok(argument.to_owned());
        }
        let escaped: String = regex!(r#"["\\]"#).replace_all(argument, r"\$0").into_owned();
        Ok(format!("@{}", self.write_file(".rsp", &format!("\"{escaped}\"\n"))?))
    }

    /// `path`, or an empty file with its extension: hipcc must see the extension to add HIP's flags.
    pub fn protect_source(&mut self, path: &str) -> std::io::Result<String> {
        if is_shell_safe(path) {
            return Ok(path.to_owned());
        }
        let extension: Option<&str> = regex!(r"\.(hip|cu|cpp|cc|cxx|cl|c)$")
            .find(path)
            .map(|found: regex::Match| found.as_str());
        self.write_file(extension.unwrap_or(".hip"), "")
    }

    fn write_file(&mut self, suffix: &str, text: &str) -> std::io::Result<String> {
        let mut file: NamedTempFile = NamedTempFile::with_suffix(suffix)?;
        file.write_all(text.as_bytes())?;
        let path: String = file.path().to_string_lossy().into_owned();
        self.0.push(file);
        Ok(path)
    }
}

pub fn is_hipcc(program: &Path) -> bool {
    program.file_name().unwrap_or_default().to_string_lossy().contains("hipcc")
}

/// hipcc also unpacks whatever ends in `.a` or `.lo`, and matches its `--` options at any offset.
fn is_shell_safe(argument: &str) -> bool {
    regex!("^[A-Za-z0-9_=+,.:/-]+$").is_match(argument)
        && !regex!(r"\.(a|lo)$|.--").is_match(argument)
}
