//! The steps that go by an address: into memory, or by an index into registers.

use super::compute::Field;
use super::registers::{Operand, Place, Registers};
use crate::code::ir::Update;
use crate::exec::Stop;
use crate::exec::atomic::updated;
use crate::exec::cell::Cell;
use crate::exec::float::Format;
use crate::exec::lanes::lanes_of;
use crate::exec::memory::{self, Descriptor, Memory};

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Global,
    Flat,
    Lds,
    /// A buffer access has an offset that counts the bytes of the whole wave.
    Scratch {
        wave_offset: Operand,
    },
    /// With a 64-bit address there is no range to check.
    Buffer {
        descriptor: Place,
        offset: Operand,
        is_checked: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Load {
        to: Place,
        is_signed: bool,
    },
    Store(Operand),
    /// With no `update`, it swaps if memory holds `expected`.
    Atomic {
        update: Option<(Update, Format)>,
        value: Operand,
        expected: Operand,
        to: Option<Place>,
    },
}

#[derive(PartialEq)]
pub struct Access {
    pub space: Space,
    /// They add up to the address, with `offset`.
    pub terms: [Operand; 2],
    pub offset: i64,
    pub bytes: u32,
    /// It is a load of the scalar unit, which ignores the address bits below its size.
    pub is_scalar: bool,
    pub transfer: Transfer,
}

impl Access {
    /// Until `si-fix-sgpr-copies` builds a waterfall loop, each lane may have its own descriptor.
    fn read_descriptor(registers: &Registers, descriptor: Place, lane: usize) -> Descriptor {
        let read_half =
            |shift: u32| u128::from(registers.get(descriptor.part(shift, 64).into(), lane));
        Descriptor(read_half(64) << 64 | read_half(0))
    }

    /// `first_thread` is that of lane 0.
    pub fn take(
        &self,
        registers: &mut Registers,
        memory: &mut Memory,
        exec: u64,
        first_thread: usize,
    ) -> Result<(), Stop> {
        if let Space::Buffer { descriptor, .. } = self.space
            && lanes_of(exec)
                .any(|lane: usize| !Self::read_descriptor(registers, descriptor, lane).is_plain())
        {
            return Err(Stop::unknown("a buffer with a stride"));
        }
        let is_uniform = self.terms.iter().all(|&term| registers.uniform(term).is_some());
        let is_once = is_uniform
            && matches!(
                (self.transfer, self.space),
                (Transfer::Load { .. }, Space::Global | Space::Lds)
            );
        let lanes = if is_once { 1 } else { exec };
        let (mut addresses, second) =
            (registers.read(self.terms[0]), registers.read(self.terms[1]));
        let size = self.bytes.min(4);
        for lane in lanes_of(lanes) {
            let address =
                addresses[lane].wrapping_add(second[lane]).wrapping_add(self.offset as u64);
            addresses[lane] = if self.is_scalar { address & !u64::from(size - 1) } else { address };
        }
        let key = |registers: &Registers, lane: usize, at: u32, size: u32| {
            let (address, thread) = (addresses[lane].wrapping_add(at.into()), first_thread + lane);
            Some(match self.space {
                Space::Global => memory::global_key(address),
                Space::Flat => memory::flat_key(address, thread),
                Space::Lds => memory::lds_key(address),
                Space::Scratch { wave_offset } => memory::scratch_key(
                    address.wrapping_add(registers.get(wave_offset, lane) / registers.wave as u64),
                    thread,
                ),
                Space::Buffer { descriptor, offset, is_checked } => {
                    let descriptor: Descriptor = Self::read_descriptor(registers, descriptor, lane);
                    if is_checked && !descriptor.holds(address, size) {
                        return None;
                    }
                    let address = if is_checked { address & 0xffff_ffff } else { address };
                    memory::global_key(address.wrapping_add(
                        descriptor.base() + (registers.get(offset, lane) & 0xffff_ffff),
                    ))
                }
            })
        };
        let mut values = [0; 64];
        match self.transfer {
            Transfer::Load { to, is_signed } => {
                let field = Field { shift: 0, bits: 8 * size, is_signed };
                for (word, at) in to.words().zip((0..self.bytes).step_by(4)) {
                    for lane in lanes_of(lanes) {
                        values[lane] = field.widen(
                            key(registers, lane, at, size)
                                .map_or(0, |key| memory.read(key, size) as u64),
                        );
                    }
                    if is_once {
                        registers.set(word, values[0], exec);
                    } else {
                        registers.write(word, &values, exec);
                    }
                }
            }
            Transfer::Store(from) => {
                for at in (0..self.bytes).step_by(4) {
                    values = registers.read(if let Operand::Place(place) = from {
                        place.part(8 * at, 32).into()
                    } else {
                        from
                    });
                    for (lane, key) in lanes_of(exec)
                        .filter_map(|lane| Some((lane, key(registers, lane, at, size)?)))
                    {
                        memory.store(
                            key,
                            size,
                            &Cell::known(values[lane].into()),
                            first_thread + lane,
                        );
                    }
                }
            }
            Transfer::Atomic { update, value, expected, to } => {
                for (lane, key) in lanes_of(exec)
                    .filter_map(|lane| Some((lane, key(registers, lane, 0, self.bytes)?)))
                {
                    let (old, value) =
                        (memory.read(key, self.bytes), registers.get(value, lane).into());
                    let new = match update {
                        Some((update, format)) => {
                            updated(update, old, value, 8 * self.bytes, format)
                        }
                        None if old == registers.get(expected, lane).into() => value,
                        None => old,
                    };
                    memory.store(key, self.bytes, &Cell::known(new), first_thread + lane);
                    values[lane] = old as u64;
                }
                to.inspect(|&to| registers.write(to, &values, exec));
            }
        }
        if memory.is_full() { Err(Stop::TooLarge) } else { Ok(()) }
    }
}

/// Reads or writes the register that lies `index + offset` after `first`, if that is one of `count`.
#[derive(PartialEq)]
pub struct Indexed {
    pub first: Place,
    pub count: u32,
    pub index: Operand,
    pub offset: i64,
    pub other: Operand,
    pub writes: bool,
}

impl Indexed {
    pub fn take(&self, registers: &mut Registers, exec: u64) {
        let is_uniform = registers.uniform(self.index).is_some();
        for lane in lanes_of(if is_uniform { 1 } else { exec }) {
            let at = self.offset.saturating_add((registers.get(self.index, lane) as i32).into());
            let Some(at) = u32::try_from(at).ok().filter(|&at| at < self.count) else { continue };
            let element = Place { cell: self.first.cell + at, ..self.first };
            let (to, from) = match self.other {
                Operand::Place(to) if !self.writes => (to, element.into()),
                from => (element, from),
            };
            if is_uniform {
                registers.copy(to, from, exec);
            } else {
                registers.write(to, &registers.read(from), 1 << lane);
            }
        }
    }
}
