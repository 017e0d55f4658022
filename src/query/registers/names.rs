//! Identifies the IR value in a register.
//!
//! Machine code has no IR names. A register is named after the IR instruction whose debug location
//! is on its definition, or after the phi that such values feed.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::origins::Origins;
use super::snapshot::{RegisterAnalysis, get_spill_slot};
use crate::analysis::{Mask, RegUnit};
use crate::code::asm::SourceLine;
use crate::code::ir::InstId;
use crate::code::line::is_numbered;
use crate::code::mir::{Inst, MemoryOperand, Reg};
use crate::compile::{Compilation, Error};
use crate::gpu::{Bank, PhysReg, Trait};
use crate::llvm::Pass;
use crate::timeline::{Location, Snapshot};

/// The number of copies and reloads that are followed for one register.
const MAX_COPIES: usize = 24;
const MOVES: [&str; 8] = [
    "COPY",
    "WWM_COPY",
    "V_MOV_B32_e32",
    "V_MOV_B64_e32",
    "S_MOV_B32",
    "S_MOV_B64",
    "V_ACCVGPR_READ_B32_e64",
    "V_ACCVGPR_WRITE_B32_e64",
];

#[derive(Clone, Debug, Default)]
pub struct Value {
    /// Its name in the input IR.
    pub name: Option<String>,
    pub detail: Option<ValueDetail>,
    pub source: Option<SourceLine>,
    /// The snapshot line that defines it. `None` for an input of the function.
    pub definition: Option<usize>,
}

/// All variants but `Shared` describe a value that has no name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ValueDetail {
    /// The register also holds other values.
    Shared,
    Input(String),
    Constant(i64),
    SgprLanes,
    Undefined,
    Load(String),
    Result(String),
    EarlyClobber,
}

impl Value {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && (self.name.is_some() || self.definition == other.definition)
    }
}

/// The IR origins of one snapshot's instructions. The default has none.
#[derive(Default)]
pub struct ValueNames {
    origins: Option<Arc<Origins>>,
    locations: FxHashMap<usize, Location>,
}

/// Where a chain of copies starts.
#[derive(Clone, Copy)]
enum Root {
    Def(usize),
    Input(RegUnit),
}

impl ValueNames {
    /// `code` must contain its debug locations.
    pub fn from_snapshot(code: &Snapshot, origins: Option<Arc<Origins>>) -> Self {
        let located =
            code.iter_instructions().filter_map(|(at, line)| Some((at, line.location()?)));
        Self { origins, locations: located.collect() }
    }

    /// `code` is the output of `pass` in the compile without added debug locations.
    pub fn compute_after(
        compilation: &Compilation,
        function: &str,
        pass: &Pass,
        code: &Snapshot,
    ) -> Result<Self, Error> {
        let locations = compilation.get_locations(function)?;
        let origins = Origins::compute(compilation, function, locations.input())?;
        Ok(Self { origins, locations: locations.locate_after(pass, code) })
    }

    /// Returns the value that the points in `defs` write to `unit`.
    pub fn identify_value(&self, code: &RegisterAnalysis, unit: RegUnit, defs: &[usize]) -> Value {
        let (roots, is_copy_of_merge): (Vec<Root>, bool) = find_roots(code, unit, defs);
        let find_origins = |roots: &[Root]| -> Vec<InstId> {
            roots.iter().filter_map(|&root| self.find_origin(code, root)).dedup().collect()
        };
        let named: Vec<InstId> = find_origins(&roots);
        let named_root = roots.iter().find(|&&root| self.find_origin(code, root).is_some());
        let definition: Option<usize> = match named_root.or(roots.first()) {
            Some(Root::Def(point)) => Some(code.lines[*point]),
            _ => defs.first().map(|&point| code.lines[point]),
        };
        let Some(origins) = &self.origins else {
            return Value { detail: self.classify(code, &roots), definition, ..Value::default() };
        };
        let phi: Option<InstId> = match find_merged_defs(code, unit, defs) {
            Some(merged) => origins.find_phi(&find_origins(&find_roots(code, unit, &merged).0)),
            None => origins.find_phi(&named).filter(|_| is_copy_of_merge),
        };
        let inst: Option<InstId> = phi.or(named.first().copied());
        let name: Option<&str> = match inst {
            Some(inst) => origins.function.has_result(inst).then(|| origins.function.name(inst)),
            None => roots.iter().find_map(|root| match root {
                Root::Input(unit) => origins.find_argument(&unit.register()),
                Root::Def(_) => None,
            }),
        };
        let is_merged_load = |root: &Root| {
            matches!((*root, inst.and_then(|inst| origins.get_max_dwords(inst))), (Root::Def(at), Some(max))
                if code.get_inst(at).opcode.has(Trait::Loads) && get_result_dwords(code, at) > max)
        };
        let is_shared: bool =
            phi.is_none() && (named.len() > 1 || roots.iter().any(is_merged_load));
        let detail: Option<ValueDetail> = match name {
            Some(_) => is_shared.then_some(ValueDetail::Shared),
            None => self.classify(code, &roots),
        };
        let source: Option<SourceLine> = inst.and_then(|inst| origins.get_source_line(inst));
        Value { name: name.map(str::to_owned), detail, source, definition }
    }

    /// Returns the address that `inst` accesses, if the input IR has that name. A numbered name
    /// denotes another value by instruction selection.
    pub fn get_address(&self, inst: &Inst) -> Option<String> {
        let base: String = inst.memory_operands().find_map(MemoryOperand::pointer_name)?;
        self.origins.as_ref()?.function.value_named(&base).filter(|_| !is_numbered(&base))?;
        inst.accessed_value()
    }

    /// Classifies the first root that computes a value, since the others only initialize it.
    fn classify(&self, code: &RegisterAnalysis, roots: &[Root]) -> Option<ValueDetail> {
        let is_computed = |root: &&Root| matches!(**root, Root::Def(at) if get_constant(code.get_inst(at)).is_none() && !code.get_inst(at).is("IMPLICIT_DEF"));
        let inst: &Inst = match *roots.iter().find(is_computed).or(roots.first())? {
            Root::Def(point) => code.get_inst(point),
            Root::Input(unit) => {
                return Some(ValueDetail::Input(code.format_register(&unit.register(), 1)));
            }
        };
        Some(match (get_constant(inst), self.get_address(inst)) {
            (Some(value), _) => ValueDetail::Constant(value),
            _ if inst.is_any(&["V_WRITELANE_B32", "SI_SPILL_S32_TO_VGPR"]) => {
                ValueDetail::SgprLanes
            }
            _ if inst.is("IMPLICIT_DEF") => ValueDetail::Undefined,
            (None, Some(address)) => ValueDetail::Load(address),
            (None, None) => ValueDetail::Result(inst.opcode.to_string()),
        })
    }

    fn find_origin(&self, code: &RegisterAnalysis, root: Root) -> Option<InstId> {
        let origins: &Origins = self.origins.as_ref()?;
        let point: usize = match root {
            Root::Def(point) => point,
            Root::Input(unit) => {
                let is_v0: bool = unit.register() == Reg::Physical(PhysReg::new(Bank::Vgpr, 0, 32));
                return is_v0.then(|| origins.find_work_item_id())?;
            }
        };
        let inst: &Inst = code.get_inst(point);
        // A constant, a copy or a reload has the debug location of its first user.
        if get_constant(inst).is_some() || is_reload(inst) || inst.is("COPY") {
            return None;
        }
        let origin: InstId = origins.find_inst(*self.locations.get(&code.lines[point])?)?;
        // A wider result is another value, unless it is an intermediate pair or a merged load.
        let size: u32 = get_result_dwords(code, point);
        let fits: bool = origins.get_max_dwords(origin).is_none_or(|max| size <= max.max(2));
        (fits || inst.opcode.has(Trait::Loads)).then_some(origin)
    }
}

/// Follows `defs` back through copies and reloads, whose debug locations are often a neighbour's.
/// Also returns whether a chain passes through a merge of control flow.
fn find_roots(code: &RegisterAnalysis, unit: RegUnit, defs: &[usize]) -> (Vec<Root>, bool) {
    let mut roots: Vec<Root> = Vec::from_iter(defs.is_empty().then_some(Root::Input(unit)));
    let (mut worklist, mut next, mut is_merged): (Vec<usize>, usize, bool) =
        (defs.into(), 0, false);
    let get_reads = |point: usize| {
        let accesses = code.liveness.accesses.at(point).iter();
        accesses.filter(|use_| !use_.is_write && use_.mask != 0).map(move |read| (point, *read))
    };
    while let Some(&point) = worklist.get(next) {
        next += 1;
        let inst: &Inst = code.get_inst(point);
        let sources: Vec<_> = match get_spill_slot(inst) {
            _ if worklist.len() > defs.len() + MAX_COPIES => Vec::new(),
            Some(slot) => {
                code.find_saves(slot).iter().filter_map(|&s| get_reads(s).next()).collect()
            }
            None if inst.is("REG_SEQUENCE") => get_reads(point).collect(),
            None if inst.is_any(&MOVES) && inst.reg(1).is_some() => {
                get_reads(point).take(1).collect()
            }
            None => Vec::new(),
        };
        roots.extend(sources.is_empty().then_some(Root::Def(point)));
        for (reader, read) in sources {
            let earlier: Vec<usize> = code.find_defs(reader, read.holder, read.mask, false);
            is_merged |= find_merged_defs(code, read.holder, &earlier).is_some();
            roots.extend(earlier.is_empty().then_some(Root::Input(read.holder)));
            for def in earlier {
                worklist.extend((!worklist.contains(&def)).then_some(def));
            }
        }
    }
    (roots, is_merged)
}

/// Returns the definitions of `unit` if different blocks write the same lanes, as for a phi.
fn find_merged_defs(
    code: &RegisterAnalysis,
    unit: RegUnit,
    reaching: &[usize],
) -> Option<Vec<usize>> {
    let is_virtual: bool = matches!(unit.register(), Reg::Virtual(_));
    let is_relevant = |(point, _): &(usize, Mask)| is_virtual || reaching.contains(point);
    let defs: Vec<(usize, Mask)> = code.liveness.writes_of(unit).filter(is_relevant).collect();
    let get_block = |point: usize| code.liveness.block_of(&code.function, point);
    let mut earlier: Mask = 0;
    let is_merged: bool = defs.chunk_by(|a, b| get_block(a.0) == get_block(b.0)).any(|in_block| {
        let written: Mask = in_block.iter().fold(0, |all, (_, mask)| all | mask);
        let overlaps: bool = earlier & written != 0;
        earlier |= written;
        overlaps
    });
    is_merged.then(|| defs.iter().map(|(point, _)| *point).collect())
}

fn get_result_dwords(code: &RegisterAnalysis, point: usize) -> u32 {
    let result = code.get_inst(point).reg(0).filter(|operand| operand.is_def());
    let class = result.and_then(|operand| code.function.class_read_by(operand));
    class.map_or(0, |class| u32::from(class.bits).div_ceil(32))
}

fn is_reload(inst: &Inst) -> bool {
    let reads_fixed_lane: bool = inst.is("V_READLANE_B32") && inst.imm(2).is_some();
    reads_fixed_lane || inst.is("SI_RESTORE_S32_FROM_VGPR") || get_spill_slot(inst).is_some()
}

fn get_constant(inst: &Inst) -> Option<i64> {
    inst.imm(1).filter(|_| inst.opcode.has(Trait::MovesConstant))
}
