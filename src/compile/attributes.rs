//! The module with the function attributes of a what-if, and with nothing else changed.
//!
//! For a source file an attribute acts as if it were written there: clang runs again, and LLVM's
//! `forceattrs` pass sets the attribute in front of the middle end, which hands it on to callees.

use std::io::Write;
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::config::CompileConfig;
use super::error::Error;
use super::load::{LoadedModule, reopen_with_flags};
use super::what_if::WhatIf;
use crate::cancel::CancellationToken;
use crate::llvm::ModuleBuffer;

/// From clang 21 on, the body of an OpenCL kernel is a function with this prefix and the kernel's
/// attributes, which the kernel calls.
pub const OPENCL_BODY_PREFIX: &str = "__clang_ocl_kern_imp_";

/// The attributes that the middle end never reads, so that clang need not run again for them.
const BACK_END_ATTRIBUTES: [&str; 2] = ["amdgpu-sched-strategy", "amdgpu-max-memory-clause"];

/// The attributes that a kernel hands on to its callees, each with the value that restricts nothing.
/// `forceattrs` cannot remove a string attribute, so it is given that value instead.
const UNRESTRICTED_VALUES: [(&str, &str); 2] =
    [("amdgpu-waves-per-eu", "1"), ("amdgpu-flat-work-group-size", "1,1024")];

/// The whole module, or the extracted functions, with the attributes of the what-if.
pub fn apply_attributes(
    module: &Arc<LoadedModule>,
    config: &CompileConfig,
    cancel: &CancellationToken,
) -> Result<ModuleBuffer, Error> {
    let attributes = &config.what_if.attributes;
    let key: CompileConfig = CompileConfig {
        extracted: config.extracted.clone(),
        what_if: WhatIf { attributes: attributes.clone(), ..WhatIf::default() },
        skips_middle_end: config.skips_middle_end,
        ..CompileConfig::default()
    };
    module.caches.attributed.get(&key, cancel, || {
        let needs_middle_end: bool = module.provenance.source.is_some()
            && !key.skips_middle_end
            && attributes.keys().any(|attribute| !BACK_END_ATTRIBUTES.contains(&&*attribute.name));
        let module: Arc<LoadedModule> = if needs_middle_end {
            module
                .rebuilds
                .get(attributes, cancel, || rebuild_source(module, &key.what_if, cancel))?
        } else {
            Arc::clone(module)
        };
        let input: ModuleBuffer = module.extract(&key.extracted, cancel)?;
        let text: Arc<str> = match input.as_text() {
            Some(text) => text.into(),
            None => module.disassemble_with_use_order(cancel)?,
        };
        // After a rebuild this completes the removals, and does all at -O0, where `forceattrs` is not run.
        Ok(ModuleBuffer::from_text(input.format, key.what_if.apply_attributes(&text)))
    })
}

fn rebuild_source(
    module: &LoadedModule,
    what_if: &WhatIf,
    cancel: &CancellationToken,
) -> Result<Arc<LoadedModule>, Error> {
    let (mut rows, mut options): (Vec<String>, Vec<String>) = (Vec::new(), Vec::new());
    for function in &module.functions {
        for (name, value) in what_if.get_attributes(function) {
            let is_set: bool =
                module.source_module.module.string_attribute(function, name).is_some();
            let unrestricted = UNRESTRICTED_VALUES.iter().find(|(key, _)| is_set && *key == name);
            let value: &str =
                unrestricted.filter(|_| value.is_empty()).map_or(value, |entry| entry.1);
            for target in [function.clone(), format!("{OPENCL_BODY_PREFIX}{function}")] {
                if !value.is_empty() {
                    rows.push(format!("{target},{name}={value}\n"));
                } else if module.source_module.module.has_attribute(function, name) {
                    options.push(format!("-force-remove-attribute={target}:{name}"));
                }
            }
        }
    }
    let table: NamedTempFile = NamedTempFile::new()
        .and_then(|mut file| file.write_all(rows.concat().as_bytes()).map(|()| file))
        .map_err(|error| Error::Unavailable(format!("cannot write a temporary file: {error}")))?;
    options.push(format!("-forceattrs-csv-path={}", table.path().display()));
    let flags: Vec<String> =
        options.into_iter().flat_map(|option: String| ["-mllvm".to_owned(), option]).collect();
    reopen_with_flags(module, &flags, cancel)
}
