//! The instructions that take a vector to whole dwords and back.

use super::{DWORD_BITS, narrow_vector};
use crate::code::ir::{Constant, Function, InstId, NewInst, Opcode, Place, Type, Typed, Value};

/// Inserts instructions one below the other, each working on the one before.
pub struct Chain<'f> {
    func: &'f mut Function,
    place: Place,
    /// The instruction whose debug location they take.
    model: Option<InstId>,
    value: Value,
    ty: Type,
}

impl<'f> Chain<'f> {
    pub fn new(func: &'f mut Function, place: Place, value: Value, ty: Type) -> Self {
        let model = match place {
            Place::Before(below) => Some(below),
            Place::After(above) => func.next(above),
            Place::Top(block) | Place::AfterPhis(block) | Place::End(block) => {
                func.first_non_phi(block)
            }
        };
        Self { func, place, model, value, ty }
    }

    /// Adds the instruction that `build` makes of the value so far.
    pub fn then(&mut self, name: Option<&str>, build: impl FnOnce(Typed) -> NewInst) -> InstId {
        let new = build((self.ty.clone(), self.value));
        self.ty = new.result_type().clone();
        let inst = self.func.insert(self.place, name, new);
        if let Some(model) = self.model {
            self.func.copy_location(inst, model);
        }
        (self.place, self.value) = (Place::After(inst), inst.into());
        inst
    }

    pub fn cast(&mut self, name: Option<&str>, opcode: Opcode, to: Type) -> InstId {
        self.then(name, |value| NewInst::cast(opcode, value, to))
    }

    /// Keeps the first lanes, and fills any more from the first lane of `poison`.
    fn resize(&mut self, from: u32, to: u32) -> InstId {
        let lanes = (0..to).map(|lane| (Type::Int(32), Constant::Int(lane.min(from).into())));
        let mask = if to == 1 { Constant::Zeros } else { Constant::Vector(lanes.collect()) };
        let mask = (Type::vector(to, Type::Int(32)), self.func.constant(&mask));
        self.then(None, |vector| NewInst::shuffle(vector, Value::POISON, mask))
    }
}

/// How a vector of narrow integers fits into dwords.
#[derive(Clone, Copy)]
pub struct Packing {
    lanes: u32,
    bits: u32,
}

impl Packing {
    pub fn new(func: &Function, value: InstId) -> Option<Self> {
        narrow_vector(func, value).map(|(lanes, bits)| Self { lanes, bits })
    }

    fn size(self) -> u32 {
        self.lanes * self.bits
    }

    fn packed_size(self) -> u32 {
        self.size().next_multiple_of(DWORD_BITS)
    }

    fn padded_lanes(self) -> u32 {
        self.packed_size() / self.bits
    }

    fn with_lanes(self, lanes: u32) -> Type {
        Type::vector(lanes, Type::Int(self.bits))
    }

    pub fn packed_type(self) -> Type {
        match self.packed_size() / DWORD_BITS {
            1 => Type::Int(DWORD_BITS),
            dwords => Type::vector(dwords, Type::Int(DWORD_BITS)),
        }
    }

    pub fn zero(self) -> Constant {
        if self.packed_size() == DWORD_BITS { Constant::Int(0) } else { Constant::Zeros }
    }

    /// Why the bitcast to the packed type is invalid, if no number of lanes fills the dwords.
    pub fn misfit(self) -> Option<String> {
        let (padded, size) =
            (self.with_lanes(self.padded_lanes()), self.padded_lanes() * self.bits);
        (size != self.packed_size()).then(|| {
            let (original, packed) = (self.with_lanes(self.lanes), self.packed_type());
            format!(
                "{original} is padded to {padded}, {size} bits, but {packed} has {}",
                self.packed_size()
            )
        })
    }

    pub fn pack(self, func: &mut Function, value: InstId, place: Place) -> InstId {
        let name = func.derived_name(value, ".bc");
        let mut chain = Chain::new(func, place, value.into(), self.with_lanes(self.lanes));
        if self.size() != self.packed_size() {
            chain.resize(self.lanes, self.padded_lanes());
        }
        chain.cast(Some(&name), Opcode::BitCast, self.packed_type())
    }

    pub fn unpack(self, func: &mut Function, packed: InstId, place: Place) -> InstId {
        let name = func.derived_name(packed, ".bc");
        let mut chain = Chain::new(func, place, packed.into(), self.packed_type());
        if self.size() == self.packed_size() {
            chain.cast(Some(&name), Opcode::BitCast, self.with_lanes(self.lanes))
        } else if self.packed_size() == DWORD_BITS {
            chain.cast(None, Opcode::Trunc, Type::Int(self.size()));
            chain.cast(None, Opcode::BitCast, self.with_lanes(self.lanes))
        } else {
            chain.cast(None, Opcode::BitCast, self.with_lanes(self.padded_lanes()));
            chain.resize(self.padded_lanes(), self.lanes)
        }
    }
}
