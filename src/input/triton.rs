//! The files that Triton's cache keeps beside a `.llir`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Argument, InputError, Source};

#[derive(Clone, Debug)]
pub struct TritonEntry {
    pub gpu: String,
    /// The lanes of a wave, which the kernel's layouts depend on.
    pub wave_size: Option<u32>,
    /// Major and minor. It is 0.0 for the old releases that do not record it.
    version: (u32, u32),
    /// Whether multiplies and adds may be fused anywhere.
    fuses: bool,
    schedule_hint: String,
    /// The options for LLVM that the kernel's author gave, as names and values.
    llvm_options: Vec<(String, String)>,
    /// Given at launch, so no assembly shows it.
    pub lds_bytes: u32,
    /// Triton's own.
    pub assembly: Option<String>,
}

#[derive(Deserialize)]
struct Metadata {
    target: MetadataTarget,
    #[serde(default)]
    enable_fp_fusion: bool,
    #[serde(default)]
    shared: u32,
    triton_version: Option<String>,
    schedule_hint: Option<String>,
    #[serde(default)]
    llvm_cl_opts: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct MetadataTarget {
    arch: String,
    warp_size: Option<u32>,
}

impl TritonEntry {
    /// The JSON and the assembly that would go with `module`.
    pub fn files_beside(module: &Path) -> Option<[PathBuf; 2]> {
        module.extension().filter(|extension: &&OsStr| extension.eq_ignore_ascii_case("llir"))?;
        Some(["json", "amdgcn"].map(|extension: &str| {
            Some(module.with_extension(extension.to_uppercase()))
                .filter(|path: &PathBuf| {
                    path.is_file() && !module.with_extension(extension).is_file()
                })
                .unwrap_or_else(|| module.with_extension(extension))
        }))
    }

    pub fn beside(module: &Path) -> Result<Option<Self>, InputError> {
        let Some([json, assembly]) = Self::files_beside(module).filter(|[json, _]| json.is_file())
        else {
            return Ok(None);
        };
        let metadata: Metadata = serde_json::from_str(&Source::File(json.clone()).text()?)
            .map_err(|error| {
                InputError::new(format!(
                    "{}: this is not Triton's JSON for an AMD GPU: {error}",
                    json.display()
                ))
            })?;
        let version: String = metadata.triton_version.unwrap_or_default();
        let mut numbers = version.split('.').map(|part: &str| part.parse::<u32>().unwrap_or(0));
        Ok(Some(Self {
            gpu: metadata.target.arch,
            wave_size: metadata.target.warp_size,
            version: (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)),
            fuses: metadata.enable_fp_fusion,
            schedule_hint: metadata.schedule_hint.unwrap_or_default(),
            llvm_options: metadata.llvm_cl_opts,
            lds_bytes: metadata.shared,
            assembly: assembly.is_file().then(|| Source::File(assembly).text()).transpose()?,
        }))
    }

    /// The features that this release of Triton gives its back end for `cpu`.
    pub fn get_features(&self, cpu: &str) -> &'static str {
        if self.version < (3, 9) && cpu.starts_with("gfx11") { "-real-true16" } else { "" }
    }

    /// The options that this release of Triton gives its back end for `cpu`, except for `-O3`.
    pub fn list_options(&self, cpu: &str) -> Vec<Argument> {
        let defaults: [(bool, &str); 4] = [
            (self.fuses, "-fp-contract=fast"),
            (
                self.version < (3, 6) && self.schedule_hint == "attention",
                "-sink-insts-to-avoid-spills",
            ),
            (self.version == (3, 8) && cpu == "gfx1250", "-amdgpu-expert-scheduling-mode"),
            (self.version >= (3, 9) && cpu == "gfx1250", "-amdgpu-anti-hints-for-va-vdst"),
        ];
        let applicable = defaults.into_iter().filter(|(applies, _): &(bool, &str)| *applies);
        let own = self
            .llvm_options
            .iter()
            .map(|(name, value): &(String, String)| format!("-{name}={value}"));
        Argument::parse_all(
            applicable.map(|(_, option): (bool, &str)| option.to_owned()).chain(own),
        )
        .0
    }
}
