//! What one instruction or value is: its operation, its types and its constants.

use super::function::TypeId;
use super::{Access, Attributes, Call, Constant, Detail, Flags, Function, Global, InstId};
use super::{Opcode, Operation, Predicate, Type, Value};

impl Function {
    pub fn operation(&self, inst: InstId) -> &Operation {
        &self.insts[inst].operation
    }

    pub fn opcode(&self, inst: InstId) -> Opcode {
        self.operation(inst).opcode
    }

    /// As it is written, which tells unknown ones apart.
    pub fn opcode_name(&self, inst: InstId) -> &str {
        match &self.operation(inst).detail {
            Detail::Text(text) => Opcode::word_in(text),
            _ => self.opcode(inst).into(),
        }
    }

    /// Whether it is carried as text. Then only its opcode, its local operands and perhaps its type
    /// are known.
    pub fn is_opaque(&self, inst: InstId) -> bool {
        matches!(self.operation(inst).detail, Detail::Text(_))
    }

    /// Whether two instructions do the same to the same operands.
    pub fn are_alike(&self, one: InstId, other: InstId) -> bool {
        let parts = |inst| {
            let data = &self.insts[inst];
            (&data.operation, data.ty, &data.operands, &data.operand_types, &data.sources)
        };
        parts(one) == parts(other)
    }

    pub(super) fn type_at(&self, id: TypeId) -> &Type {
        &self.types[id.0 as usize]
    }

    /// `None` without a result, and where it is not known.
    pub fn type_of(&self, inst: InstId) -> Option<&Type> {
        self.insts[inst].ty.filter(|_| self.has_result(inst)).map(|ty| self.type_at(ty))
    }

    /// `None` in an opaque instruction.
    pub fn operand_type(&self, inst: InstId, index: usize) -> Option<&Type> {
        if self.is_phi(inst) {
            return self.type_of(inst);
        }
        self.insts[inst].operand_types.get(index).map(|&ty| self.type_at(ty))
    }

    /// `None` in an opaque instruction.
    pub fn typed_operand(&self, inst: InstId, index: usize) -> Option<(&Type, Value)> {
        self.operand_type(inst, index).zip(self.operands(inst).get(index).copied())
    }

    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        let Value::Constant(constant) = value else { return None };
        Some(&self.constants[constant.0 as usize])
    }

    pub fn arguments(&self) -> impl Iterator<Item = Value> + use<> {
        self.arguments.keys().map(Value::Argument)
    }

    /// The type and the attributes of an argument.
    pub fn as_argument(&self, value: Value) -> Option<(&Type, &Attributes)> {
        let Value::Argument(argument) = value else { return None };
        self.arguments[argument].declared.as_ref().map(|(ty, attributes)| (ty, attributes))
    }

    pub fn predicate(&self, inst: InstId) -> Option<Predicate> {
        if let Detail::Compare(it) = self.operation(inst).detail { Some(it) } else { None }
    }

    pub fn access(&self, inst: InstId) -> Option<&Access> {
        if let Detail::Access(it) = &self.operation(inst).detail { Some(it) } else { None }
    }

    /// Whether a load or store is known to be neither volatile nor atomic.
    pub fn is_simple_access(&self, inst: InstId) -> bool {
        self.access(inst).is_some_and(|access| access.ordering.is_none())
            && !self.operation(inst).flags.contains(Flags::VOLATILE)
    }

    pub fn call(&self, inst: InstId) -> Option<&Call> {
        if let Detail::Call(it) = &self.operation(inst).detail { Some(it) } else { None }
    }

    /// The function that a direct call names.
    pub fn callee(&self, inst: InstId) -> Option<&Global> {
        let callee = self.call(inst).and(self.operands(inst).first())?;
        if let Constant::Global(global) = self.as_constant(*callee)? { Some(global) } else { None }
    }

    /// For each lane of a `shufflevector`, the lane that it takes, or `None` for poison.
    pub fn mask(&self, inst: InstId) -> Option<Vec<Option<u32>>> {
        let (ty, mask) =
            self.typed_operand(inst, 2).filter(|_| self.opcode(inst) == Opcode::ShuffleVector)?;
        let lane = |index| match self.as_constant(mask)?.part(index as usize)? {
            Constant::Poison | Constant::Undef => Some(None),
            Constant::Zeros => Some(Some(0)),
            lane => lane.as_int()?.try_into().ok().map(Some),
        };
        (0..ty.as_int_vector()?.0).map(lane).collect()
    }
}
