//! Finds the spilled values in the output of each allocator instance.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::result::{Access, Spilled};
use crate::code::mir::frame_objects;
use crate::compile::AllocationDumps;
use crate::llvm::{Pass, PassRole};
use crate::query::registers::{Origins, RegisterAnalysis, Value, ValueNames, get_spill_slot};
use crate::timeline::Snapshot;

pub fn find_spills(dumps: &AllocationDumps, origins: Option<&Arc<Origins>>) -> Vec<Spilled> {
    let outputs = dumps.after.iter().filter(|(pass, _)| pass.has_role(PassRole::Allocator));
    outputs
        .filter(|(_, code)| !frame_objects(&code.lines).is_empty())
        .flat_map(|(pass, code)| find_spills_in(pass, code, origins))
        .unique_by(|spilled| spilled.slot)
        .filter(|spilled| !spilled.saves.is_empty())
        .sorted_by_key(|slot| (slot.is_scalar, Reverse((slot.get_loop_depth(), slot.dwords))))
        .collect()
}

fn find_spills_in(pass: &Pass, code: &Snapshot, origins: Option<&Arc<Origins>>) -> Vec<Spilled> {
    let Some(registers) = RegisterAnalysis::compute(code) else { return Vec::new() };
    let names: ValueNames = ValueNames::from_snapshot(code, origins.cloned());
    let get_depth = registers.compute_loop_depths();
    let mut by_slot: IndexMap<u32, Spilled> = IndexMap::new();
    for (point, &line) in registers.lines.iter().enumerate() {
        let inst = registers.get_inst(point);
        let Some((opcode, slot)) = inst.opcode.spill().zip(get_spill_slot(inst)) else { continue };
        let spilled: &mut Spilled = by_slot.entry(slot).or_insert_with(|| Spilled {
            value: Value::default(),
            loaded_from: None,
            dwords: opcode.dwords,
            is_scalar: opcode.is_scalar,
            pass: pass.clone(),
            code: code.clone(),
            slot,
            saves: Vec::new(),
            reloads: Vec::new(),
        });
        let stored = registers.liveness.accesses.at(point).first().filter(|_| opcode.is_save);
        if let Some(read) = stored.filter(|_| spilled.value.name.is_none()) {
            let defs: Vec<usize> = registers.find_defs(point, read.holder, read.mask, false);
            spilled.value = names.identify_value(&registers, read.holder, &defs);
            let def = spilled.value.definition.and_then(|line| registers.find_point(line));
            spilled.loaded_from = def.and_then(|def| names.get_address(registers.get_inst(def)));
        }
        let block: String = registers.get_block_name(line).unwrap_or_default();
        let access: Access = Access { block, loop_depth: get_depth(line), line };
        if opcode.is_save { &mut spilled.saves } else { &mut spilled.reloads }.push(access);
    }
    by_slot.into_values().collect()
}
