//! The differences from Triton's own compile.

use crate::code::asm::{self, Resources};
use crate::compile::{Compilation, Error, WhatIf, optional};

pub enum TritonNote {
    NoAssembly,
    Same(String),
    Differs { function: String, expected: Resources, actual: Option<Resources> },
    LaunchLdsBytes(u32),
}

/// Returns nothing for a module that is not Triton's.
pub fn compare_with_triton(compilation: &Compilation) -> Result<Vec<TritonNote>, Error> {
    let (module, cancel) = (&compilation.module, &compilation.cancel);
    let Some(triton) = &module.provenance.triton else { return Ok(Vec::new()) };
    let file: Option<asm::File> = triton.assembly.as_deref().map(asm::File::new);
    let mut notes: Vec<TritonNote> =
        Vec::from_iter(file.is_none().then_some(TritonNote::NoAssembly));
    for function in module.functions.iter().cloned() {
        let Some(expected) = file.as_ref().and_then(|file| file.function(&function)) else {
            continue;
        };
        notes.push(
            match optional(
                Compilation::new(module, &WhatIf::default(), cancel)
                    .get_function_assembly(&function),
            )? {
                Some(actual) if actual.has_same_instructions(expected) => {
                    TritonNote::Same(function)
                }
                actual => {
                    let actual: Option<Resources> = actual.map(|code| code.resources.clone());
                    TritonNote::Differs { function, expected: expected.resources.clone(), actual }
                }
            },
        );
    }
    notes.extend((triton.lds_bytes > 0).then_some(TritonNote::LaunchLdsBytes(triton.lds_bytes)));
    Ok(notes)
}
