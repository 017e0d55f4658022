//! Maps a debug location back to the instruction of the input IR that it was attached to.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::asm::SourceLine;
use crate::code::ir::{DataLayout, Function, InstId, Opcode, Value};
use crate::code::mir::Reg;
use crate::compile::{Compilation, Error, ModuleState};
use crate::gpu::Bank;
use crate::timeline::{Location, Snapshot};

/// Enough to pass through the `insertelement` chain of the widest vector.
const MAX_VISITED: usize = 256;
const ARGUMENT_VGPR_COUNT: usize = 31;

pub struct Origins {
    pub(super) function: Function,
    input: Arc<ModuleState>,
    is_kernel: bool,
    /// The argument in each VGPR from `v0`, as far as it is known.
    arguments: Vec<Value>,
    /// `None` where several instructions share the location.
    by_location: FxHashMap<Location, Option<InstId>>,
}

impl Origins {
    /// `located` is the input of `function` with the debug locations that its machine code has.
    pub fn compute(
        compilation: &Compilation,
        function: &str,
        located: Option<&Snapshot>,
    ) -> Result<Option<Arc<Self>>, Error> {
        let Some(located) = located else { return Ok(None) };
        Ok(Self::new(compilation.read_input()?, function, located).map(Arc::new))
    }

    fn new(input: Arc<ModuleState>, name: &str, located: &Snapshot) -> Option<Self> {
        let code: Snapshot = input.get_snapshot(name).filter(|code| {
            code.language == located.language
                && code.iter_instructions().count() == located.iter_instructions().count()
        })?;
        let function: Function =
            Function::parse(input.module.function(name)?, &input.module).ok()?;
        let by_line: FxHashMap<usize, InstId> =
            function.all_insts().map(|inst| (function.line_of(inst) as usize, inst)).collect();
        let mut by_location: FxHashMap<Location, Option<InstId>> = FxHashMap::default();
        for ((line, _), (_, text)) in code.iter_instructions().zip(located.iter_instructions()) {
            if let Some(location) = text.location() {
                let inst: Option<InstId> = by_line.get(&line).copied();
                by_location.entry(location).and_modify(|shared| *shared = None).or_insert(inst);
            }
        }
        let convention: Option<&str> = input.module.entry_convention(name);
        let is_kernel: bool = convention.is_some_and(|convention| convention.ends_with("kernel"));
        let arguments: Vec<Value> =
            if convention.is_none() { assign_argument_vgprs(&function, &input) } else { vec![] };
        Some(Self { function, input, is_kernel, arguments, by_location })
    }

    pub(super) fn find_inst(&self, location: Location) -> Option<InstId> {
        *self.by_location.get(&location)?
    }

    pub fn find_source_line(&self, location: Location) -> Option<SourceLine> {
        self.get_source_line(self.find_inst(location)?)
    }

    /// A phi without a source line takes that of an operand.
    pub(super) fn get_source_line(&self, inst: InstId) -> Option<SourceLine> {
        let operands = self.function.operand_insts(inst).filter(|_| self.function.is_phi(inst));
        let mut candidates = std::iter::once(inst).chain(operands);
        candidates.find_map(|inst| self.function.source_line(inst, &self.input.module))
    }

    /// Returns the nearest phi that merges one of `values` with another value. It looks through
    /// the instructions that only repackage a value, which usually leave no machine instruction.
    pub(super) fn find_phi(&self, values: &[InstId]) -> Option<InstId> {
        use Opcode::{BitCast, Freeze, InsertElement, InsertValue, Phi, ShuffleVector};
        const FREE: [Opcode; 6] = [InsertElement, ShuffleVector, InsertValue, BitCast, Freeze, Phi];
        let mut worklist: VecDeque<InstId> = values.iter().copied().collect();
        let mut visited: FxHashSet<InstId> = FxHashSet::default();
        while let Some(inst) = worklist.pop_front().filter(|_| visited.len() < MAX_VISITED) {
            if self.function.is_phi(inst) && self.function.operands(inst).len() > 1 {
                return Some(inst);
            }
            let is_free = |user: &InstId| FREE.contains(&self.function.opcode(*user));
            let users = self.function.users(inst).filter(is_free);
            worklist.extend(users.filter(|&user| visited.insert(user)));
        }
        None
    }

    /// Returns the maximum number of registers that the result of `inst` can take, if it is sized.
    pub(super) fn get_max_dwords(&self, inst: InstId) -> Option<u32> {
        let (ty, layout) = (self.function.type_of(inst)?, DataLayout::new(&self.input.module));
        let (bits, element_bits) = (layout.bits(ty)?, layout.bits(ty.scalar())?.max(1));
        Some((bits / element_bits * element_bits.div_ceil(32)) as u32)
    }

    pub(super) fn find_argument(&self, reg: &Reg) -> Option<&str> {
        let Reg::Physical(reg) = reg else { return None };
        let argument: Value = *self.arguments.get(usize::from(reg.first()))?;
        (reg.bank == Bank::Vgpr).then(|| self.function.name(argument))
    }

    /// Returns a kernel's call of `workitem.id.x`, whose result is preloaded in `v0`.
    pub(super) fn find_work_item_id(&self) -> Option<InstId> {
        self.function.all_insts().filter(|_| self.is_kernel).find(|&inst| {
            let callee = self.function.callee(inst);
            callee.is_some_and(|callee| callee.name() == "llvm.amdgcn.workitem.id.x")
        })
    }
}

/// A callable function receives its arguments in consecutive VGPRs. The packing of small elements
/// and aggregates depends on the GPU, so the result ends at the first of those.
fn assign_argument_vgprs(function: &Function, input: &ModuleState) -> Vec<Value> {
    let layout = DataLayout::new(&input.module);
    let registers = function.arguments().map_while(|argument| {
        let (ty, attributes) = function.as_argument(argument)?;
        let is_unpacked: bool = !ty.is_aggregate()
            && !attributes.has("inreg")
            && (ty.scalar() == ty || layout.bits(ty.scalar())? % 32 == 0);
        let dwords: usize = layout.bits(ty).filter(|_| is_unpacked)?.div_ceil(32) as usize;
        Some(std::iter::repeat_n(argument, dwords))
    });
    registers.flatten().take(ARGUMENT_VGPR_COUNT).collect()
}
