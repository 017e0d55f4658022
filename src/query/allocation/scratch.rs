//! Attributes a function's scratch to the objects of its frame and to its callees.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::result::{Scratch, ScratchCause, ScratchDetail, Spilled};
use crate::code::asm::{AsmFunction, AsmLine};
use crate::code::mir::{FrameObject, Function, frame_objects};
use crate::compile::AllocationDumps;
use crate::llvm::PassRole;
use crate::timeline::Snapshot;

/// Returns parts that add up to the end of the last frame object, the largest first. Returns `None`
/// without a dump after frame lowering.
pub fn find_frame_parts(dumps: &AllocationDumps, spilled: &[Spilled]) -> Option<Vec<Scratch>> {
    let (_, lowered) =
        dumps.after.iter().find(|(pass, _)| pass.has_role(PassRole::FrameLowering))?;
    let mut objects: Vec<FrameObject> = frame_objects(&lowered.lines);
    objects.retain(|object| !object.is_fixed && object.offset.is_some());
    if objects.is_empty() {
        return Some(Vec::new());
    }
    let first: &Snapshot = &dumps.after[0].1;
    let allocas: Vec<FrameObject> = frame_objects(&first.lines);
    let [names, accessed] = [first, lowered].map(find_accessed_objects);
    let (mut parts, mut spill_bytes, mut saved_bytes): (Vec<Scratch>, u32, u32) =
        Default::default();
    for object in &objects {
        let bytes: u32 = object.bytes.unwrap_or(0);
        if allocas.iter().any(|alloca| !alloca.is_fixed && alloca.index == object.index) {
            let detail = object.bytes.is_none().then_some(ScratchDetail::DynamicSize);
            let value: Option<String> = names.get(&object.index).cloned().flatten();
            parts.push(Scratch { cause: ScratchCause::Alloca, value, bytes, detail });
        } else if spilled.iter().any(|spilled| spilled.slot == object.index) {
            spill_bytes += bytes;
        } else if accessed.contains_key(&object.index) {
            saved_bytes += bytes;
        }
    }
    // Values share slots after stack slot colouring, so only their total has a size.
    let mut values = spilled.iter().filter(|slot| !slot.is_scalar).map(|slot| &slot.value.name);
    let value: Option<String> = values.all_equal_value().ok().cloned().flatten();
    let (cause, detail) = (ScratchCause::Spill, Some(ScratchDetail::SavedRegisters));
    let spills: Scratch = Scratch { cause, value, bytes: spill_bytes, detail: None };
    let saved: Scratch = Scratch { cause, value: None, bytes: saved_bytes, detail };
    parts.extend([spills, saved].into_iter().filter(|part| part.bytes > 0));
    parts.sort_by_key(|part| Reverse(part.bytes));
    let ends = objects.iter().filter_map(|object| object.bytes?.checked_add_signed(object.offset?));
    Some(pad_to(parts, ends.max().unwrap_or(0)))
}

/// Extends `parts` so that they add up to the scratch of `code`.
pub fn add_callee_stack(mut parts: Vec<Scratch>, code: &AsmFunction) -> Vec<Scratch> {
    use ScratchDetail::{CalleeStack, DynamicCalleeStack};
    let total: u32 = code.resources.scratch_bytes.unwrap_or(0);
    let bytes: u32 = total.saturating_sub(parts.iter().map(|part| part.bytes).sum());
    if bytes > 0 && code.lines.iter().any(AsmLine::is_call) {
        let detail = Some(if code.has_dynamic_stack { DynamicCalleeStack } else { CalleeStack });
        parts.push(Scratch { cause: ScratchCause::Call, value: None, bytes, detail });
    }
    pad_to(parts, total)
}

/// The padding has the cause of the largest part, without which there would be none.
fn pad_to(mut parts: Vec<Scratch>, total: u32) -> Vec<Scratch> {
    let detail: Option<ScratchDetail> = Some(ScratchDetail::Padding);
    parts.retain(|part| part.detail != detail);
    let bytes: u32 = total.saturating_sub(parts.iter().map(|part| part.bytes).sum());
    let cause: Option<ScratchCause> = parts.first().map(|part| part.cause).filter(|_| bytes > 0);
    parts.extend(cause.map(|cause| Scratch { cause, value: None, bytes, detail }));
    parts
}

/// Maps each stack object that `code` refers to to the name of its alloca, if it has one.
fn find_accessed_objects(code: &Snapshot) -> FxHashMap<u32, Option<String>> {
    let Ok((function, _)) = Function::parse_dump(&code.lines) else { return FxHashMap::default() };
    let objects = function.all_insts().flat_map(|inst| function[inst].stack_objects());
    objects.map(|(index, name)| (index, name.map(|name| format!("%{name}")))).collect()
}
