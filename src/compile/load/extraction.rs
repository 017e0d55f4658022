//! The one rule for compiling functions apart from their module.
//!
//! Functions are extracted with every function that can affect their code, so the result is the
//! same as in the whole module. The instruction count decides only whether that is worth doing.

use super::module::LoadedModule;
use crate::code::Language;
use crate::code::ir::CallGraph;
use crate::compile::what_if::WhatIf;

/// A module with no more instructions than this is compiled whole for one of its functions.
pub const MAX_UNSPLIT_INSTRUCTIONS: usize = 3500;
/// Dependencies are compiled again in each batch. This bounds the total, relative to the module.
const MAX_GROWTH_FACTOR: usize = 3;

/// Consecutive functions, and the functions to extract for them. None means the whole module.
pub struct Batch<'a> {
    pub functions: &'a [&'a str],
    pub extracted: Vec<String>,
}

/// Splits `functions` into batches of about `batch_instructions`, to be compiled under `what_if`.
pub fn plan_batches<'a>(
    module: &LoadedModule,
    what_if: &WhatIf,
    functions: &'a [&'a str],
    batch_instructions: usize,
) -> Vec<Batch<'a>> {
    let try_split = || {
        let graph: &CallGraph = module.source_module.get_call_graph();
        let total: usize = graph.count_instructions(&module.functions);
        if total <= batch_instructions || !can_extract(module) {
            return None;
        }
        let inherits_attributes: bool = module.pipeline.propagates_attributes();
        let (mut batches, mut rest, mut budget) =
            (Vec::new(), functions, MAX_GROWTH_FACTOR * total);
        while !rest.is_empty() {
            let mut size: usize = 0;
            let last: Option<usize> = rest.iter().position(|function: &&str| {
                size += graph.count_instructions(&[function]);
                size >= batch_instructions
            });
            let functions = rest.split_off(..last.map_or(rest.len(), |last: usize| last + 1))?;
            let mut extracted: Vec<String> = graph
                .find_dependencies(functions, inherits_attributes)
                .unwrap_or_else(|| module.functions.clone());
            budget = budget.checked_sub(graph.count_instructions(&extracted))?;
            if extracted.len() == module.functions.len() {
                extracted.clear();
            }
            batches.push(Batch { functions, extracted });
        }
        Some(batches)
    };
    // These options count through the passes of the whole module.
    let has_counter: bool = (module.base.options.iter().chain(&what_if.options))
        .any(|option: &String| option.contains("opt-bisect") || option.contains("debug-counter"));
    let batches: Option<Vec<Batch>> = if has_counter { None } else { try_split() };
    batches.unwrap_or_else(|| vec![Batch { functions, extracted: Vec::new() }])
}

fn can_extract(module: &LoadedModule) -> bool {
    // Bitcode holds the order of each value's uses, which the extracted text must keep.
    let keeps_use_order: bool =
        module.full_module.as_text().is_some() || module.base.get_capabilities().prints_use_order;
    module.language == Language::Ir
        && module.pipeline.list.is_none()
        && module.start.is_none()
        && module.stop.is_none()
        && keeps_use_order
}
