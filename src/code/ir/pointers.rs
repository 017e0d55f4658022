//! Where a pointer comes from, and what goes through it.

use super::{Function, InstId, Opcode, Type, Value};

impl Function {
    /// The place of the address among the operands of a load, a store or an atomic.
    pub fn address_index(&self, inst: InstId) -> Option<usize> {
        match self.opcode(inst) {
            _ if self.is_opaque(inst) => None,
            Opcode::Load | Opcode::AtomicRmw | Opcode::CmpXchg => Some(0),
            Opcode::Store => Some(1),
            _ => None,
        }
    }

    /// That address, with its address space.
    pub fn address(&self, inst: InstId) -> Option<(Value, u32)> {
        let (ty, pointer) = self.typed_operand(inst, self.address_index(inst)?)?;
        if let Type::Pointer { space } = ty { Some((pointer, *space)) } else { None }
    }

    /// What is left of `pointer` without at most `steps` offsets and casts.
    pub fn base_of(&self, pointer: Value, steps: usize) -> Value {
        let inner = |&value: &Value| {
            let inst = value.inst().filter(|&inst| !self.is_opaque(inst))?;
            match (self.opcode(inst), self.operands(inst)) {
                (Opcode::GetElementPtr | Opcode::BitCast | Opcode::AddrSpaceCast, &[base, ..])
                | (Opcode::Phi, &[base]) => Some(base),
                _ => None,
            }
        };
        std::iter::successors(Some(pointer), inner).take(steps + 1).last().unwrap_or(pointer)
    }
}
