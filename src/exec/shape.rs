//! An IR type as the scalars in it, each with its place in memory.

use super::Stop;
use super::cell::signed;
use super::float::Format;
use crate::code::ir::{DataLayout, Module, Type};

/// The most scalars in one value.
const MAX_LEAVES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Int(u32),
    Float(Format),
    /// With its address space.
    Pointer(u32),
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Float(format) => format.bits(),
            Self::Pointer(0 | 1 | 4) => 64,
            Self::Pointer(8) => 128,
            Self::Pointer(_) => 32,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn from_type(ty: &Type) -> Result<Self, Stop> {
        Ok(match *ty {
            Type::Int(bits @ ..=128) | Type::Byte(bits @ ..=128) => Self::Int(bits),
            Type::Float { name: "half", .. } => Self::Float(Format::Half),
            Type::Float { name: "bfloat", .. } => Self::Float(Format::Brain),
            Type::Float { name: "float", .. } => Self::Float(Format::Single),
            Type::Float { name: "double", .. } => Self::Float(Format::Double),
            Type::Pointer { space: space @ (0 | 1 | 3..=6 | 8) } => Self::Pointer(space),
            _ => return Err(Stop::unknown(format_args!("the type {ty}"))),
        })
    }

    /// As a person would write it: small integers and floats in decimal.
    pub fn show(self, bits: u128) -> String {
        match self {
            Self::Float(Format::Double) => format!("{:?}", f64::from_bits(bits as u64)),
            Self::Float(format) => format!("{:?}", format.value(bits as u64) as f32),
            Self::Int(width @ 2..) if (-1024..0).contains(&signed(bits, width)) => {
                signed(bits, width).to_string()
            }
            Self::Int(_) if bits < 4096 => bits.to_string(),
            _ => format!("{bits:#x}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub scalar: Scalar,
    /// In bytes. `None` in a vector whose elements are not whole bytes.
    pub offset: Option<u64>,
    /// Its index, if it is in a vector.
    pub element: Option<u32>,
}

pub struct Shapes<'m> {
    pub types: &'m Module,
    pub layout: DataLayout<'m>,
}

impl<'m> Shapes<'m> {
    pub fn new(types: &'m Module) -> Self {
        Self { types, layout: DataLayout::new(types) }
    }

    pub fn leaves(&self, ty: &Type) -> Result<Vec<Leaf>, Stop> {
        let mut leaves = Vec::new();
        if ty.is_aggregate() {
            // This also refuses a type that contains itself.
            self.stride(ty)?;
        }
        self.gather(ty, 0, &mut leaves, &mut (4 * MAX_LEAVES))?;
        Ok(leaves)
    }

    /// The distance between two neighbours in an array.
    pub fn stride(&self, ty: &Type) -> Result<u64, Stop> {
        let stride = self.layout.offset(ty, &[1]).and_then(|stride| stride.try_into().ok());
        stride.ok_or_else(|| Stop::unknown(format_args!("the size of {ty}")))
    }

    /// An aggregate's member, and its offset.
    pub fn member(&self, ty: &Type, index: usize) -> Result<(Type, u64), Stop> {
        let offset = self.layout.offset(ty, &[0, index as i64]).map(|offset| offset as u64);
        let member = ty.member(index, self.types).zip(offset);
        member.ok_or_else(|| Stop::unknown(format_args!("member {index} of {ty}")))
    }

    pub fn member_count(&self, ty: &Type) -> usize {
        match ty.resolved(self.types) {
            Some(Type::Array { length, .. }) => length as usize,
            Some(Type::Struct { members, .. }) => members.len(),
            Some(Type::Vector { lanes, .. }) => lanes as usize,
            _ => 0,
        }
    }

    fn gather(
        &self,
        ty: &Type,
        at: u64,
        leaves: &mut Vec<Leaf>,
        fuel: &mut usize,
    ) -> Result<(), Stop> {
        let count = if let Type::Vector { lanes, .. } = *ty { lanes as usize } else { 1 };
        *fuel = fuel
            .checked_sub(1)
            .filter(|_| leaves.len() + count <= MAX_LEAVES)
            .ok_or(Stop::TooLarge)?;
        match ty {
            Type::Void => {}
            Type::Vector { lanes, element } => {
                let scalar = Scalar::from_type(element)?;
                let size = scalar.bits().is_multiple_of(8).then_some(u64::from(scalar.bytes()));
                leaves.extend((0..*lanes).map(|index| Leaf {
                    scalar,
                    offset: size.map(|size| at + size * u64::from(index)),
                    element: Some(index),
                }));
            }
            _ if ty.is_aggregate() => {
                for index in 0..self.member_count(ty) {
                    let (member, offset) = self.member(ty, index)?;
                    self.gather(&member, at + offset, leaves, fuel)?;
                }
            }
            _ => leaves.push(Leaf {
                scalar: Scalar::from_type(ty)?,
                offset: Some(at),
                element: None,
            }),
        }
        Ok(())
    }
}
