//! A mixed pipeline: one compile up to a pass, and another from there on.

use std::sync::Arc;

use super::capture::{Capture, Product};
use super::context::CompileContext;
use super::error::{Error, optional};
use super::module_state::ModuleState;
use super::step::{build_assembly_request, capture_stop, list_cuts_before};
use crate::code::asm;
use crate::code::mir::encode_wait_symbols;
use crate::gpu::Gpu;
use crate::input::{downgrade_code, unknown_key, upgrade_code, with_attributes, without_keys};
use crate::llvm::{Invocation, ModuleBuffer, Pass, Side, parse_pass_arguments};

const MAX_UNKNOWN_KEYS: usize = 24;

/// The assembly that `second` makes, from `entry` on, of the code that `first` has before `exit`.
pub fn compile_mixed_pipeline(
    (first, exit): (&CompileContext, &Pass),
    (second, entry): (&CompileContext, &Pass),
) -> Result<Option<Arc<asm::File>>, Error> {
    let stopped = optional(capture_stop(first, (exit, Side::Before), Product::OrderedStop))?;
    let Some(Some(Capture { module: Some(Ok(module)), .. })) = stopped else { return Ok(None) };
    let mut text: String = replace_attributes(first, second, &module)?;
    let [source, target]: [u32; 2] =
        [first, second].map(|side| side.module.get_toolchain_release());
    if source != target {
        let gpu: Gpu =
            Gpu::new(second.module.get_cpu(), &second.module.base.target.features, target);
        text = downgrade_code(&encode_wait_symbols(&text, &gpu), target).text;
        text = upgrade_code(&text, source, target).text;
    }
    let unknown_keys = &second.module.caches.unknown_keys;
    for _ in 0..MAX_UNKNOWN_KEYS {
        let keys: Vec<String> = unknown_keys.lock().clone();
        let resumed = second
            .resume_at(entry, ModuleBuffer::from_text(exit.reads, without_keys(&text, &keys)));
        let Some(request) = optional(build_assembly_request(&resumed))? else { break };
        let mut invocation: Invocation = resumed.get_runner().get_invocation(&request);
        invocation.options.push("-debug-pass=Arguments".to_owned());
        let Some(finished) = optional(second.run(&invocation))? else { break };
        let Some(failure) = &finished.output.failure else {
            let is_valid: bool = list_cuts_before(&resumed, usize::MAX).next().is_some()
                || starts_at(second, entry, &finished.output.log);
            return Ok(is_valid.then(|| finished.get_assembly()));
        };
        match unknown_key(&failure.message).map(str::to_owned) {
            Some(key) if !keys.contains(&key) => unknown_keys.lock().push(key),
            _ => break,
        }
    }
    Ok(None)
}

/// llc counts only the instances of a pass that it adds itself, and so may start at another.
fn starts_at(context: &CompileContext, entry: &Pass, log: &str) -> bool {
    let rest = context.module.pipeline.passes[entry.index..].iter();
    let expected: usize = rest.filter(|pass: &&Pass| pass.name == entry.name).count();
    parse_pass_arguments(log)
        .is_some_and(|names| names.iter().filter(|name| **name == entry.name).count() == expected)
}

/// The text of `module`, in which the attributes that either what-if sets are those of `second`.
fn replace_attributes(
    first: &CompileContext,
    second: &CompileContext,
    module: &ModuleState,
) -> Result<String, Error> {
    let (left, right) = (&first.what_if().attributes, &second.what_if().attributes);
    if left == right {
        return Ok(module.get_text().to_string());
    }
    let input: Arc<ModuleState> = second.read_input()?;
    Ok(with_attributes(&module.get_text(), |function: &str| {
        let names = left.keys().chain(right.keys()).map(|attribute| attribute.name.as_str());
        let get_value = |name: &str| input.module.string_attribute(function, name).unwrap_or("");
        names.map(|name: &str| (name, get_value(name))).collect()
    }))
}
