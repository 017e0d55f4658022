//! From an instruction's operands to places and numbers: registers, symbols and stack objects.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Local;
use super::decode::Decoder;
use super::registers::{Kind, Operand, PHYSICAL, Place};
use crate::code::ir::global_names;
use crate::code::mir::{self, FrameObject, Inst, Reg, RegId, RegOperand};
use crate::exec::Stop;
use crate::exec::memory::{GLOBALS, LDS, SCRATCH};
use crate::gpu::{Bank, Form, Takes};

/// In bytes, on most GPUs.
pub const SCRATCH_OF_A_LANE: u32 = 1 << 17;

/// In bytes: the widest register has 32 words.
const MAX_SPILL: u32 = 128;

/// An instruction's explicit operands, sorted by what its form says of them.
#[derive(Default)]
pub struct Parts {
    pub results: Vec<Place>,
    pub sources: Vec<Input>,
    /// The fields of the encoding, in order.
    pub fields: Vec<i64>,
}

#[derive(Clone, Copy)]
pub struct Input {
    pub operand: Operand,
    /// `None` if it can have none.
    pub modifiers: Option<i64>,
    pub is_tied: bool,
}

impl Decoder<'_> {
    pub fn temporary(&mut self, kind: Kind, bits: u32) -> Place {
        self.allocate(kind, bits, 0)
    }

    /// `seed` is the same for a register in every snapshot, and so is its junk.
    fn allocate(&mut self, kind: Kind, bits: u32, seed: u64) -> Place {
        let cell = PHYSICAL + self.out.registers.len() as u32;
        self.out
            .registers
            .extend((0..bits.div_ceil(32)).map(|word| seed.wrapping_add(word.into())));
        Place { cell, shift: 0, bits, kind }
    }

    pub fn register(&mut self, operand: &RegOperand) -> Result<Place, Stop> {
        let whole = match &operand.reg {
            &Reg::Virtual(reg) => self.virtual_register(reg)?,
            &Reg::Physical(reg) => {
                Place::from_physical(reg, self.wave).ok_or_else(|| Stop::unknown(reg))?
            }
            Reg::Other(name) => match &**name {
                "$sp_reg" => Place::STACK_POINTER,
                "$private_rsrc_reg" => Place::SINK,
                _ => return Err(Stop::unknown(name)),
            },
        };
        match operand.lanes.map(|lanes| (u32::from(lanes.offset), u32::from(lanes.bits))) {
            None => Ok(whole),
            Some((offset, bits)) if offset + bits <= whole.bits => Ok(whole.part(offset, bits)),
            Some(_) => Err(Stop::unknown("a subregister outside its register")),
        }
    }

    fn virtual_register(&mut self, reg: RegId) -> Result<Place, Stop> {
        if let Some(place) = self.places[reg] {
            return Ok(place);
        }
        let register = &self.function[reg];
        let class = register.widest_class().filter(|class| class.bits > 0);
        let class = class.ok_or_else(|| Stop::unknown("generic machine code"))?;
        let (kind, bits) = match (class.is_scalar(), class.bits) {
            (true, 1) => (Kind::Scalar, self.wave as u32),
            (true, bits) => (Kind::Scalar, bits.into()),
            (false, 1) => (Kind::LaneBits, 1),
            (false, bits) => (Kind::Vector, bits.into()),
        };
        let place = self.allocate(kind, bits, FxBuildHasher.hash_one(&register.name));
        Ok(*self.places[reg].insert(place))
    }

    pub fn place(&mut self, inst: &Inst, index: usize) -> Result<Place, Stop> {
        self.register(inst.reg(index).ok_or_else(|| misread(inst))?)
    }

    pub fn operand(&mut self, inst: &Inst, index: usize) -> Result<Operand, Stop> {
        Ok(match inst.operands.get(index).ok_or_else(|| misread(inst))? {
            mir::Operand::Reg(operand) => {
                match operand.physical().filter(|reg| reg.is_constant()) {
                    Some(reg) => Operand::Number(
                        match reg.bank {
                            Bank::SharedBase => LDS,
                            Bank::PrivateBase => SCRATCH,
                            Bank::Null => 0,
                            _ => return Err(Stop::unknown(reg)),
                        } >> (32 * reg.first()),
                    ),
                    None => self.register(operand)?.into(),
                }
            }
            &mir::Operand::Imm(number) => Operand::Number(number as u64),
            mir::Operand::Frame(name) => self.address_of(name)?.into(),
            mir::Operand::Global(text) => Operand::Number(self.relocated(text)?),
            // The words of the scratch descriptor, which the loader fills in.
            mir::Operand::Other(text) if text.starts_with("&SCRATCH_RSRC") => Operand::Number(0),
            _ => return Err(misread(inst)),
        })
    }

    /// What `target-flags(amdgpu-rel32-lo) @table + 8` stands for: an address, or its entry in the
    /// table of addresses. Also gives the flag.
    pub fn symbol<'t>(&self, text: &'t str) -> Result<(u64, &'t str), Stop> {
        let flag = text
            .strip_prefix("target-flags(amdgpu-")
            .and_then(|rest| rest.split(')').next())
            .unwrap_or("");
        let (name, globals) =
            (global_names(text).next().unwrap_or_default(), &self.subject.globals);
        let address = if flag.starts_with("gotprel") {
            globals.table_entry(&name)?
        } else {
            globals.address(&name)?
        };
        let mut words = text.rsplit(' ');
        let offset = match (words.next().and_then(|last| last.parse::<i64>().ok()), words.next()) {
            (Some(offset), Some("+")) => offset,
            (Some(offset), Some("-")) => offset.wrapping_neg(),
            _ => 0,
        };
        Ok((address.wrapping_add(offset as u64), flag))
    }

    /// `S_GETPC` gives [`GLOBALS`]. The literal's own distance from there is already in the offset.
    fn relocated(&self, text: &str) -> Result<u64, Stop> {
        let (address, flag) = self.symbol(text)?;
        let own_place = self.bytes_since_pc + 4;
        match flag {
            "abs32-lo" => Ok(address & 0xffff_ffff),
            "abs32-hi" => Ok(address >> 32),
            "" if address < GLOBALS => Ok(address),
            "rel32-lo" | "gotprel32-lo" | "" => {
                Ok(address.wrapping_sub(GLOBALS + own_place) & 0xffff_ffff)
            }
            "rel32-hi" | "gotprel32-hi" => Ok(0),
            _ => Err(Stop::unknown(format_args!("the relocation {flag}"))),
        }
    }

    fn object(&self, name: &str) -> Result<FrameObject, Stop> {
        let mut words = name.split('.');
        let (is_fixed, index) = (
            words.next() == Some("%fixed-stack"),
            words.next().and_then(|index| index.parse().ok()),
        );
        let found = self
            .stack
            .iter()
            .find(|object| Some(object.index) == index && object.is_fixed == is_fixed);
        found.copied().ok_or_else(|| Stop::unknown(name))
    }

    /// Locals lie in the order of their numbers, as code that reaches one from another's address expects.
    fn address_of(&mut self, name: &str) -> Result<Place, Stop> {
        if let Some(&place) = self.addresses.get(name) {
            return Ok(place);
        }
        let (wanted, place) = (self.object(name)?, self.temporary(Kind::Scalar, 32));
        let mut offset = wanted.offset.filter(|_| wanted.is_fixed).map(i64::from);
        let [mut arguments, mut end, mut alignment] = [0, 0, 16];
        for object in &self.stack {
            let [bytes, own_alignment] =
                [object.bytes.unwrap_or(0), object.alignment].map(u64::from);
            if object.is_fixed {
                let start = object.offset.unwrap_or(0).clamp(0, SCRATCH_OF_A_LANE as i32);
                arguments = arguments.max(start as u64 + bytes);
                continue;
            }
            let start = u64::next_multiple_of(end, own_alignment.max(1));
            offset = offset.or((object.index == wanted.index).then_some(start as i64));
            (end, alignment) = (start + bytes, alignment.max(own_alignment));
        }
        self.out.stack = [arguments, end, alignment];
        self.out.locals.push(Local {
            place,
            offset: offset.unwrap_or(0),
            is_argument: wanted.is_fixed,
        });
        self.addresses.insert(name.to_owned(), place);
        Ok(place)
    }

    /// Until the frame is laid out, a spill slot is one more register.
    pub fn spill_slot(&mut self, inst: &Inst, index: usize, kind: Kind) -> Result<Place, Stop> {
        let Some(mir::Operand::Frame(name)) = inst.operands.get(index) else {
            return Err(misread(inst));
        };
        if !self.spill_slots.contains_key(&**name) {
            let slot =
                self.temporary(kind, 8 * self.object(name)?.bytes.unwrap_or(0).clamp(4, MAX_SPILL));
            self.spill_slots.insert(name.to_string(), slot);
        }
        Ok(Place { kind, ..self.spill_slots[&**name] })
    }

    pub fn block(&self, inst: &Inst, index: usize) -> Result<usize, Stop> {
        let Some(mir::Operand::Block(number)) = inst.operands.get(index) else {
            return Err(misread(inst));
        };
        self.positions.get(number).copied().ok_or_else(|| misread(inst))
    }

    /// `None` for an opcode that this release's table lacks.
    pub fn form(&self, inst: &Inst) -> Option<&'static Form> {
        inst.opcode.form(self.gpu.release)
    }

    /// Refuses an instruction with more or fewer operands than its form.
    pub fn parts(&mut self, inst: &Inst, form: &Form) -> Result<Parts, Stop> {
        if inst.explicit_count() != form.fields.len() || inst.result_count() != form.results {
            return Err(misread(inst));
        }
        let (mut parts, mut modifiers) = (Parts::default(), None);
        for (index, field) in form.fields.iter().enumerate() {
            match field.takes {
                _ if index < form.results => parts.results.push(self.place(inst, index)?),
                Takes::Modifiers => modifiers = Some(number(inst, index)?),
                Takes::Anything => parts.fields.push(number(inst, index)?),
                _ => parts.sources.push(Input {
                    operand: self.operand(inst, index)?,
                    modifiers: modifiers.take(),
                    is_tied: field.tied_to.is_some(),
                }),
            }
        }
        Ok(parts)
    }
}

pub fn number(inst: &Inst, index: usize) -> Result<i64, Stop> {
    inst.imm(index).ok_or_else(|| misread(inst))
}

/// For a known opcode with an operand, or a bit of one, that is not.
pub fn misread(inst: &Inst) -> Stop {
    Stop::unknown(format_args!("an operand of {}", inst.opcode))
}
