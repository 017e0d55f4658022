//! Sizes, alignments and offsets, by the module's `target datalayout`.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::types::MAX_NESTING;
use super::{Module, Type};

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// What a store writes.
    pub size: u64,
    /// The ABI alignment.
    pub alignment: u64,
}

impl Extent {
    /// The distance between two neighbours in an array.
    fn stride(self) -> Option<u64> {
        self.size.checked_next_multiple_of(self.alignment)
    }
}

pub struct DataLayout<'m> {
    module: &'m Module,
    /// The numbers of each specification, by its letter and its width or address space.
    specifications: BTreeMap<(char, u64), Vec<u64>>,
    /// Named types can nest so that working each out again would take exponential time.
    named: RefCell<FxHashMap<String, Option<Extent>>>,
}

impl<'m> DataLayout<'m> {
    pub fn new(module: &'m Module) -> Self {
        let defaults = "i8:8-i16:16-i32:32-i64:32-p:64:64";
        let specification = |text: &str| {
            let letter = text.chars().next().filter(|letter| "ifvp".contains(*letter))?;
            let mut numbers = text[1..].split(':').map(|number| number.parse().unwrap_or(0));
            Some(((letter, numbers.next()?), numbers.collect()))
        };
        let texts = defaults.split('-').chain(module.data_layout().split('-'));
        let specifications = texts.filter_map(specification).collect();
        Self { module, specifications, named: RefCell::default() }
    }

    fn pointer(&self, space: u32) -> &[u64] {
        let own = self.specifications.get(&('p', space.into()));
        own.or(self.specifications.get(&('p', 0))).map_or(&[], Vec::as_slice)
    }

    /// The width in which offsets from a pointer are computed.
    pub fn index_bits(&self, space: u32) -> u64 {
        let pointer = self.pointer(space);
        pointer.get(3).or(pointer.first()).copied().unwrap_or(64)
    }

    /// The width of a scalar or a vector.
    pub fn bits(&self, ty: &Type) -> Option<u64> {
        match ty {
            Type::Int(bits) | Type::Byte(bits) | Type::Float { bits, .. } => Some((*bits).into()),
            Type::Pointer { space } => self.pointer(*space).first().copied(),
            Type::Vector { lanes, element } => self.bits(element)?.checked_mul((*lanes).into()),
            _ => None,
        }
    }

    pub fn extent(&self, ty: &Type) -> Option<Extent> {
        self.nested_extent(ty, 0)
    }

    fn nested_extent(&self, ty: &Type, nesting: usize) -> Option<Extent> {
        let nesting = Some(nesting + 1).filter(|&nesting| nesting < MAX_NESTING)?;
        match ty {
            Type::Array { length, element } => {
                let element = self.nested_extent(element, nesting)?;
                Some(Extent { size: element.stride()?.checked_mul(*length)?, ..element })
            }
            Type::Struct { members, is_packed } => {
                let (_, end) = self.place_members(members, *is_packed, nesting)?;
                Some(Extent { size: end.stride()?, ..end })
            }
            Type::Named(name) => {
                if let Some(&known) = self.named.borrow().get(name) {
                    return known;
                }
                let extent = self.nested_extent(&ty.resolved(self.module)?, nesting);
                self.named.borrow_mut().insert(name.clone(), extent);
                extent
            }
            _ => self.scalar_extent(ty),
        }
    }

    fn scalar_extent(&self, ty: &Type) -> Option<Extent> {
        let bits = self.bits(ty)?;
        let size = bits.div_ceil(8);
        let stated = match ty {
            Type::Pointer { space } => self.pointer(*space).get(1),
            // An integer is aligned as the next wider one that is listed, or else as the widest.
            Type::Int(_) | Type::Byte(_) => {
                let mut wider = self.specifications.range(('i', bits)..=('i', u64::MAX));
                let mut all = self.specifications.range(('i', 0)..=('i', u64::MAX));
                wider.next().or(all.next_back()).and_then(|(_, numbers)| numbers.first())
            }
            Type::Float { .. } => self.specifications.get(&('f', bits)).and_then(|n| n.first()),
            _ => self.specifications.get(&('v', bits)).and_then(|numbers| numbers.first()),
        };
        let alignment = stated.map(|bits| bits / 8).or(size.checked_next_power_of_two())?;
        Some(Extent { size, alignment: alignment.max(1) })
    }

    /// The offset of the last member, and the extent up to its end.
    fn place_members(
        &self,
        members: &[Type],
        is_packed: bool,
        nesting: usize,
    ) -> Option<(u64, Extent)> {
        members.iter().try_fold((0, Extent { size: 0, alignment: 1 }), |(_, before), member| {
            let member = self.nested_extent(member, nesting)?;
            let alignment = if is_packed { 1 } else { member.alignment };
            let offset = before.size.checked_next_multiple_of(alignment)?;
            let size = offset.checked_add(member.stride()?)?;
            Some((offset, Extent { size, alignment: alignment.max(before.alignment) }))
        })
    }

    /// The bytes that a `getelementptr` over `source` adds for these constant indices.
    pub fn offset(&self, source: &Type, indices: &[i64]) -> Option<i64> {
        let mut ty = Type::Array { length: 0, element: Box::new(source.clone()) };
        let mut offset = 0_i64;
        for &index in indices {
            let member = ty.member(index as usize, self.module)?;
            offset = offset.wrapping_add(match ty.resolved(self.module)? {
                Type::Struct { members, is_packed } => {
                    self.place_members(&members[..=index as usize], is_packed, 0)?.0 as i64
                }
                _ => index.wrapping_mul(self.extent(&member)?.stride()? as i64),
            });
            ty = member;
        }
        Some(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lays_out_structs_by_the_modules_rules() {
        let module = Module::new(
            "target datalayout = \"e-p6:32:32-i64:64-v24:32\"\n\
             %s = type { i8, i64, <3 x i8>, ptr addrspace(6), <{ i8, i16 }> }\n%loop = type { %loop }\n",
        );
        let layout = DataLayout::new(&module);
        let named = |name: &str| Type::Named(name.to_owned());
        assert_eq!(layout.extent(&named("%s")), Some(Extent { size: 32, alignment: 8 }));
        assert_eq!(layout.offset(&named("%s"), &[-1, 4, 1]), Some(-32 + 25));
        assert_eq!(layout.extent(&named("%loop")), None);
    }
}
