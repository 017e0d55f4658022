//! The source file that a module's debug information refers to, and whether it has changed since.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use md5::{Digest, Md5};
use rustc_hash::FxHashMap;

use super::registers::Origins;
use crate::code::asm::SourceLine;
use crate::code::ir::{Function, Module};
use crate::compile::{Compilation, Error, LoadedModule, optional};
use crate::input::Source;
use crate::timeline::{Links, Location};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// The file has the checksum in the module.
    Same,
    /// The module has no checksum, and the file is not newer than it.
    Unproven,
    Changed,
}

pub struct SourceFile {
    pub path: Arc<str>,
    pub lines: Vec<Arc<str>>,
    pub freshness: Freshness,
}

/// A function's source file, with the source line of each line of code and of assembly.
pub struct FunctionSource {
    pub file: SourceFile,
    /// The source line of the function's first instruction.
    pub start: u32,
    /// By line id, and by line index. Both are empty if the file has changed.
    pub by_code_line: FxHashMap<u32, u32>,
    pub by_assembly_line: FxHashMap<u32, u32>,
}

impl SourceFile {
    pub fn read(module: &LoadedModule, path: &Arc<str>) -> Option<Self> {
        let file: &Path = Path::new(&**path);
        // `path` comes from the module, and could name a pipe or a device.
        let text = file.is_file().then(|| Source::File(file.into()).text().ok())??;
        let get_mtime = |path: &Path| path.metadata().and_then(|data| data.modified()).ok();
        let compiled_at: Option<SystemTime> = match module.provenance.source {
            Some(_) => Some(module.loaded_at),
            None => module.request.source.path().and_then(get_mtime),
        };
        let freshness: Freshness = match module.source_module.module.source_checksum(path) {
            // A compiler that cannot read the file's encoding was given the decoded text.
            Some(sum)
                if has_md5(text.as_bytes(), sum) || has_md5(&std::fs::read(file).ok()?, sum) =>
            {
                Freshness::Same
            }
            None if compiled_at.is_none() || get_mtime(file) <= compiled_at => Freshness::Unproven,
            _ => Freshness::Changed,
        };
        let lines: Vec<Arc<str>> = text.lines().map(Arc::from).collect();
        Some(Self { path: Arc::clone(path), lines, freshness })
    }

    /// Returns line `number` (from 1), unless the file has changed.
    pub fn get_line(&self, number: u32) -> Option<&str> {
        let line: &str = self.lines.get((number as usize).checked_sub(1)?)?;
        (self.freshness != Freshness::Changed).then_some(line.trim())
    }
}

fn has_md5(bytes: &[u8], sum: &str) -> bool {
    u128::from_str_radix(sum, 16).is_ok_and(|sum| Md5::digest(bytes)[..] == sum.to_be_bytes())
}

fn find_first_source_line(module: &Module, function: &str) -> Option<SourceLine> {
    let text: &str = module.function(function).filter(|_| module.has_debug_locations(function))?;
    let parsed: Function = Function::parse(text, module).ok()?;
    parsed.all_insts().find_map(|inst| parsed.source_line(inst, module))
}

/// Returns `None` without debug information or without the file. `links` are those of the shown code.
pub fn load_function_source(
    compilation: &Compilation,
    function: &str,
    links: Option<&Links>,
) -> Result<Option<FunctionSource>, Error> {
    let module: &LoadedModule = &compilation.module;
    let Some(first) = find_first_source_line(&module.source_module.module, function) else {
        return Ok(None);
    };
    let Some(file) = SourceFile::read(module, &first.file) else { return Ok(None) };
    let [mut code_lines, mut assembly_lines]: [FxHashMap<u32, u32>; 2] = Default::default();
    let get_number = |source: &SourceLine| (source.file == file.path).then_some(source.line);
    if let Some(links) = links.filter(|_| file.freshness != Freshness::Changed)
        && let Some(locations) = optional(compilation.get_locations(function))?
        && let Some(origins) = Origins::compute(compilation, function, locations.input())?
    {
        let resolve = |location: Location| get_number(&origins.find_source_line(location)?);
        code_lines.extend(links.locations().filter_map(|(id, at)| Some((id.0, resolve(at)?))));
        let located = (0..).zip(links.assembly_locations());
        assembly_lines.extend(located.filter_map(|(index, at)| Some((index, resolve((*at)?)?))));
    }
    // LLVM's own line table takes precedence, except for code inlined from another file.
    if file.freshness != Freshness::Changed
        && let Some(code) = optional(compilation.get_function_assembly(function))?
    {
        let numbers = code.lines.iter().map(|line| get_number(line.source.as_ref()?));
        assembly_lines.extend((0..).zip(numbers).filter_map(|(index, n)| Some((index, n?))));
    }
    Ok(Some(FunctionSource {
        file,
        start: first.line,
        by_code_line: code_lines,
        by_assembly_line: assembly_lines,
    }))
}
