//! The steps that touch memory. The reference also checks each address, and makes up what it is the
//! first to read.

use super::Step;
use super::frame::Values;
use super::pure::derived;
use super::run::{Wave, World};
use crate::code::ir::Update;
use crate::exec::Stop;
use crate::exec::atomic::{commutes, updated};
use crate::exec::cell::{Cell, Marks, ones};
use crate::exec::float::Format;
use crate::exec::lanes::{first_lane, lanes_of};
use crate::exec::memory::{self, Descriptor, END_OF_GLOBAL, GLOBALS, KERNEL_ARGUMENTS, REGION};
use crate::exec::races::{self, Party};
use crate::exec::random::{Random, mix};
use crate::exec::shape::Scalar;

/// Stands for the address space of what [`Kind::Locate`] gives.
pub const BUFFER: u32 = u32::MAX;
/// What it gives for an offset past the buffer's end.
const PAST_THE_END: u128 = u64::MAX as u128;
/// Allocas lie far from the callers' areas and from one another, so that an access past one is seen.
const FIRST_ALLOCA: u64 = 0x100_0000;
const ALLOCA_GAP: u64 = 0x1_3000;
/// A lane has 128 KiB of scratch on most GPUs.
const MAX_ALLOCA_BYTES: u128 = 0x1_0000;
const MAX_COPY_BYTES: u128 = 0x1_0000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// `offset` is the size of one element, and the source their number.
    Allocate,
    /// An address from a descriptor and two offsets.
    Locate,
    Load,
    Store,
    Update(Update),
    /// The sources are the address, the new value and the expected one.
    Swap,
    /// The sources are the address, the byte and the length.
    Fill,
    /// Likewise, with an address in this space for the byte.
    CopyFrom(u32),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Access {
    pub kind: Kind,
    pub space: u32,
    pub scalar: Scalar,
    pub offset: u64,
    /// Of the address without the offset.
    pub alignment: u64,
}

/// A value that was made up for memory when the reference first read it.
#[derive(Clone, Copy)]
pub struct FirstRead {
    pub key: u64,
    pub scalar: Scalar,
    pub bits: u128,
    pub thread: usize,
}

/// One lane's part in an access.
#[derive(Clone, Copy)]
struct Visitor {
    lane: usize,
    thread: usize,
    /// `None` if another lane has already stood for it.
    party: Option<Party>,
}

impl World<'_> {
    pub(super) fn access(
        &mut self,
        wave: &mut Wave,
        step: &Step,
        access: Access,
    ) -> Result<(), Stop> {
        let active = wave.frame.active;
        if let Kind::Allocate = access.kind {
            return self.allocate(wave, step, access.offset);
        }
        let (sources, first) = (wave.frame.sources(step, active), first_lane(active));
        let bits = |lane| step.sources.map(|row| wave.frame.get(row, lane).bits);
        let is_uniform = self.races.is_some()
            && matches!(access.kind, Kind::Load | Kind::Store)
            && (sources.are_alike() || lanes_of(active).all(|lane| bits(lane) == bits(first)));
        // One address is another place for each lane if it is in scratch, as a flat one may be.
        let is_once = matches!(access.kind, Kind::Load)
            && !matches!(access.space, 0 | 5)
            && self.one_lane_will_do(&sources);
        let mut stop = None;
        let values = sources.map_with_lane(is_once, |cells, lane| {
            let party = Party {
                wave: wave.index as u8,
                lanes: if is_uniform { active } else { 1 << lane },
            };
            let party = (!is_uniform || lane == first).then_some(party);
            let visitor = Visitor { lane, thread: wave.index * self.size + lane, party };
            let result = self.access_in_lane(wave, visitor, access, cells);
            result.map_err(|error| stop = Some(error)).ok().flatten().unwrap_or_default()
        });
        stop.map_or(Ok(()), Err)?;
        if !matches!(access.kind, Kind::Store | Kind::Fill | Kind::CopyFrom(_)) {
            wave.frame.set(step.result, active, values);
        }
        if self.memory.is_full() || self.watcher.is_full() { Err(Stop::TooLarge) } else { Ok(()) }
    }

    fn allocate(&mut self, wave: &mut Wave, step: &Step, size: u64) -> Result<(), Stop> {
        let counts =
            lanes_of(wave.frame.active).map(|lane| wave.frame.get(step.sources[0], lane).bits);
        let size = counts.max().unwrap_or(0).saturating_mul(size.into());
        let start = wave
            .allocas
            .last()
            .map_or(FIRST_ALLOCA, |last| last.end.next_multiple_of(0x1000) + ALLOCA_GAP);
        if size > MAX_ALLOCA_BYTES || start >= 1 << 31 {
            return Err(Stop::TooLarge);
        }
        wave.allocas.push(start..start + size as u64);
        let (address, active) =
            (Cell::known(start.into()).marked(Marks::PLACED), wave.frame.active);
        wave.frame.set(step.result, active, Values::alike(active, address));
        self.steps += 1;
        Ok(())
    }

    fn access_in_lane(
        &mut self,
        wave: &Wave,
        visitor: Visitor,
        access: Access,
        sources: [&Cell; 3],
    ) -> Result<Option<Cell>, Stop> {
        let ([pointer, value, third], Access { kind, scalar, .. }) = (sources, access);
        let (bits, size) = (scalar.bits(), scalar.bytes());
        match kind {
            Kind::Locate => {
                let (descriptor, offset) = (
                    Descriptor(pointer.bits),
                    (value.bits as u64).wrapping_add(access.offset) & 0xffff_ffff,
                );
                if !descriptor.is_plain() {
                    self.refuse(visitor.lane, "it uses a buffer with a stride");
                }
                let address = descriptor.base() + offset + u64::from(third.bits as u32);
                let address =
                    if descriptor.holds(offset, size) { address.into() } else { PAST_THE_END };
                return Ok(Some(derived(address, 64, false, [pointer, value, third])));
            }
            Kind::Load if access.space == BUFFER && pointer.bits == PAST_THE_END => {
                return Ok(Some(derived(0, bits, false, [pointer; 3])));
            }
            Kind::Store if access.space == BUFFER && pointer.bits == PAST_THE_END => {
                self.hangs_on(pointer, visitor.lane);
                return Ok(None);
            }
            Kind::Fill | Kind::CopyFrom(_) => {
                return self.transfer(wave, visitor, access, sources).map(|()| None);
            }
            _ => {}
        }
        let Some(key) = self.locate(wave, visitor, access, pointer, size)? else { return Ok(None) };
        if let Kind::Store = kind {
            // The bits above an `i1` or an `i20` are left open.
            let padding = if self.races.is_some() { ones(8 * size) & !ones(bits) } else { 0 };
            self.store(
                visitor,
                key,
                size,
                Cell { poison: value.poison | padding, ..*value },
                races::Access::Write,
            );
            return Ok(None);
        }
        let mut old = self.load(visitor, key, scalar, matches!(kind, Kind::Load));
        old = old.marked(pointer.marks - Marks::PLACED).poisoned_if(pointer.is_poison(), bits);
        let (new, update) = match kind {
            Kind::Update(Update::Xchg) => (*value, Update::Xchg),
            Kind::Update(update) => (Self::update(update, scalar, &old, value), update),
            Kind::Swap => {
                let holds =
                    derived((old.bits == third.bits).into(), 1, false, [&old, third, third]);
                let (chosen, other) =
                    if old.bits == third.bits { (value, &old) } else { (&old, value) };
                (
                    super::pure::picked(chosen, other, &holds, bits, self.races.is_some()),
                    Update::Xchg,
                )
            }
            _ => return Ok(Some(old)),
        };
        let touch =
            if commutes(update) { races::Access::Update(update) } else { races::Access::Write };
        self.store(visitor, key, size, new, touch);
        let is_contended = self.races.is_some_and(|races| races.contended.has_any(key, size));
        Ok(Some(old.marked(if is_contended { Marks::LOOSE } else { Marks::empty() })))
    }

    fn update(update: Update, scalar: Scalar, old: &Cell, value: &Cell) -> Cell {
        let format = if let Scalar::Float(format) = scalar { Some(format) } else { None };
        let bits =
            updated(update, old.bits, value.bits, scalar.bits(), format.unwrap_or(Format::Single));
        // Memory's own float units have their own ways with denormals, zeros and NaNs.
        let is_special = |format: Format| {
            [old.bits, value.bits, bits].iter().any(|&it| {
                let it = it as u64;
                format.is_nan(it) || format.is_denormal(it) || it == format.sign()
            })
        };
        let marks = if format.is_some_and(is_special) { Marks::LOOSE } else { Marks::empty() };
        derived(bits, scalar.bits(), false, [old, value, value]).marked(marks)
    }

    fn transfer(
        &mut self,
        wave: &Wave,
        visitor: Visitor,
        access: Access,
        sources: [&Cell; 3],
    ) -> Result<(), Stop> {
        let [to, from, length] = sources;
        self.hangs_on(length, visitor.lane);
        if length.bits > MAX_COPY_BYTES {
            self.refuse(visitor.lane, "it copies too much");
            return Ok(());
        }
        let size = length.bits as u32;
        self.steps += u64::from(size / 16);
        let Some(target) =
            (size > 0).then(|| self.locate(wave, visitor, access, to, size)).transpose()?.flatten()
        else {
            return Ok(());
        };
        let mut bytes = vec![*from; size as usize];
        if let Kind::CopyFrom(space) = access.kind {
            let Some(start) = self.locate(wave, visitor, Access { space, ..access }, from, size)?
            else {
                return Ok(());
            };
            bytes = (0..size.into())
                .map(|at| self.load(visitor, start.wrapping_add(at), Scalar::Int(8), true))
                .collect();
        }
        for (at, byte) in (0..).zip(bytes) {
            self.store(visitor, target.wrapping_add(at), 1, byte, races::Access::Write);
        }
        Ok(())
    }

    /// The key of an access. `None` if the reference may not make it.
    fn locate(
        &mut self,
        wave: &Wave,
        visitor: Visitor,
        access: Access,
        pointer: &Cell,
        size: u32,
    ) -> Result<Option<u64>, Stop> {
        let address = (pointer.bits as u64).wrapping_add(access.offset);
        let key = match access.space {
            0 => memory::flat_key(address, visitor.thread),
            3 => memory::lds_key(address),
            5 => memory::scratch_key(address, visitor.thread),
            _ => memory::global_key(address),
        };
        if self.races.is_none() {
            return Ok(Some(key));
        }
        let last = key.saturating_add(u64::from(size) - 1);
        let is_inside = if memory::is_scratch(key) && !self.shared.has(key) {
            let start = key & 0xffff_ffff;
            let next = wave.allocas.partition_point(|alloca| alloca.end < start + u64::from(size));
            wave.allocas.get(next).is_some_and(|alloca| alloca.start <= start)
        } else if memory::is_lds(key) && !self.shared.has(key) || key / REGION == GLOBALS / REGION {
            let is_known = self.run.subject.globals.object_at(key, size).is_some();
            if is_known && memory::is_lds(key) && !self.run.subject.is_kernel() {
                return Err(Stop::Unknown(
                    "it uses LDS outside a kernel, which LLVM may compile to a trap".to_owned(),
                ));
            }
            is_known
        } else {
            self.shared.has(last)
                && (memory::is_lds(key)
                    || memory::is_scratch(key)
                    || (KERNEL_ARGUMENTS..END_OF_GLOBAL).contains(&key))
        };
        if !matches!(access.kind, Kind::Load) || pointer.is_poison() {
            self.hangs_on(&Cell { marks: pointer.marks - Marks::PLACED, ..*pointer }, visitor.lane);
        }
        if !is_inside {
            self.refuse(visitor.lane, "it accesses memory outside any object");
        } else if !(pointer.bits as u64).is_multiple_of(access.alignment.max(1)) {
            self.refuse(visitor.lane, "it accesses memory that is not aligned as it says");
        }
        Ok(is_inside.then_some(key))
    }

    /// `is_watched` is false for the read in an update, which its write stands for.
    fn load(&mut self, visitor: Visitor, key: u64, scalar: Scalar, is_watched: bool) -> Cell {
        let (bits, size) = (scalar.bits(), scalar.bytes());
        let (mut cell, junk) = self.memory.load(key, size);
        let Some(races) = self.races else { return cell.part(0, bits) };
        if junk != 0 && self.shared.has(key) {
            let mut random = Random(mix(self.run.input.seed, key));
            let made = self.run.input.memory.draw(scalar, &self.run.subject.constants, &mut random);
            self.memory.define(key, size, made);
            let whole = FirstRead { key, scalar, bits: made, thread: visitor.thread };
            if u128::from(junk) == ones(size) {
                self.first_reads.push(whole);
            } else {
                self.first_reads.extend(lanes_of(junk.into()).map(|byte| FirstRead {
                    key: key + byte as u64,
                    scalar: Scalar::Int(8),
                    bits: made >> (8 * byte) & 0xff,
                    ..whole
                }));
            }
            cell = self.memory.load(key, size).0;
        } else if junk != 0 {
            cell.poison = ones(bits);
        }
        if is_watched {
            self.watch(visitor, key, size, races::Access::Read);
        }
        let is_overfull = (cell.bits & !cell.poison) > ones(bits);
        let marks = if races.raced.has_any(key, size) { Marks::LOOSE } else { Marks::empty() };
        let cell = cell.part(0, bits).marked(marks);
        cell.poisoned_if(cell.is_poison() || is_overfull, bits)
    }

    fn store(
        &mut self,
        visitor: Visitor,
        key: u64,
        size: u32,
        mut value: Cell,
        touch: races::Access,
    ) {
        if let Some(races) = self.races {
            self.watch(visitor, key, size, touch);
            value.marks.set(
                Marks::LOOSE,
                value.marks.contains(Marks::LOOSE) || races.raced.has_any(key, size),
            );
        }
        self.memory.store(key, size, &value, visitor.thread);
    }

    fn watch(&mut self, visitor: Visitor, key: u64, size: u32, touch: races::Access) {
        let is_private = memory::is_scratch(key) || key / REGION == KERNEL_ARGUMENTS / REGION;
        if let Some(party) = visitor.party.filter(|_| !is_private) {
            self.watcher.see(key, size, touch, party, self.round);
        }
    }
}
