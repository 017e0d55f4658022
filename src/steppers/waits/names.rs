//! Memory instructions in the words of the IR that they came from.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::events::{LDS, Op};
use super::pass::Pass;
use crate::code::ir::{self, Module};
use crate::code::mir::{InstId, MemoryOperand, RegOperand};
use crate::gpu::Trait;

/// The instructions that a sentence lists before it only counts the rest.
const LISTED: usize = 3;

#[derive(Default)]
pub struct Names {
    /// For each pointer, the value loaded through it, if there is only one.
    loaded: OnceCell<FxHashMap<String, Option<String>>>,
    known: RefCell<FxHashMap<InstId, Arc<str>>>,
}

fn loaded_values(module: &Module, function: &str) -> FxHashMap<String, Option<String>> {
    let mut loaded = FxHashMap::default();
    let parsed = module.function(function).and_then(|text| ir::Function::parse(text, module).ok());
    let Some(func) = parsed else { return loaded };
    for load in func.all_insts().filter(|&inst| func.opcode(inst) == ir::Opcode::Load) {
        if let Some(&pointer) = func.operands(load).first() {
            let entry = loaded.entry(func.name(pointer).to_owned());
            entry.and_modify(|known| *known = None).or_insert(Some(func.name(load).to_owned()));
        }
    }
    loaded
}

impl Pass<'_> {
    /// "load of %a", "store to %out".
    pub fn label(&self, id: InstId) -> Arc<str> {
        let mut known = self.names.known.borrow_mut();
        Arc::clone(known.entry(id).or_insert_with(|| self.describe(self.op(id)).into()))
    }

    /// "the load of %a, the load of %b and 3 more".
    pub fn listed(&self, ids: &[InstId]) -> String {
        let mut labels: Vec<_> = ids.iter().map(|&id| self.label(id)).collect();
        labels.dedup();
        let mut parts: Vec<_> = labels.iter().take(LISTED).map(|it| format!("the {it}")).collect();
        parts.extend((labels.len() > LISTED).then(|| format!("{} more", labels.len() - LISTED)));
        match parts.split_last() {
            Some((last, [])) => last.clone(),
            Some((last, others)) => format!("{} and {last}", others.join(", ")),
            None => "what another function left in flight".to_owned(),
        }
    }

    fn describe(&self, op: Op) -> String {
        let mut operands = op.inst.memory_operands();
        let operand =
            if op.is_dma() { operands.find(|it| it.space() == LDS) } else { operands.next() };
        let pointer = operand.and_then(|it| {
            it.pointer_name().or(it.pointer().filter(|it| it.starts_with('@')).map(String::from))
        });
        let place = |word: &str| pointer.as_ref().map_or_default(|it| format!(" {word} {it}"));
        let slot = operand.and_then(MemoryOperand::base).filter(|base| base.contains("stack"));
        let bank = match () {
            () if op.is_ds() => "LDS ",
            () if op.has(Trait::ScalarMemory) => "scalar ",
            () if op.starts("FLAT_") => "flat ",
            () => "",
        };
        match (operand.map(|it| (it.loads(), it.stores())), slot.filter(|_| pointer.is_none())) {
            _ if op.is_dma() => format!("LDS DMA load{}", place("into")),
            (None | Some((false, false)), _) => op.inst.opcode.to_string(),
            (Some((true, true)), _) => format!("{bank}atomic{}", place("on")),
            (Some((true, _)), Some(slot)) => format!("load from {slot}"),
            (Some((false, _)), Some(slot)) => format!("store to {slot}"),
            (Some((false, _)), None) => format!("{bank}store{}", place("to")),
            (Some((true, _)), None) => {
                let find = || loaded_values(self.job.input.module, self.job.function);
                let value = pointer
                    .as_ref()
                    .and_then(|it| self.names.loaded.get_or_init(find).get(it)?.as_ref());
                match (value, &pointer, op.inst.reg(0).and_then(RegOperand::physical)) {
                    (_, Some(it), _) if it.contains("kernarg") => {
                        format!("{bank}load of kernel arguments")
                    }
                    (Some(value), ..) => format!("{bank}load of {value}"),
                    (_, None, Some(result)) => format!("{bank}load into {}", result.in_assembly()),
                    _ => format!("{bank}load{}", place("through")),
                }
            }
        }
    }
}
