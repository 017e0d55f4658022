//! The steps of loads, stores and atomics.

use super::Op;
use super::decode::Decoder;
use super::operands::{Parts, misread};
use super::registers::{Kind, Operand, Place};
use super::transfer::{Access, Space, Transfer};
use crate::code::ir::Update;
use crate::code::mir::Inst;
use crate::exec::Stop;
use crate::exec::float::Format;
use crate::exec::subject::Convention;

/// The words of a name that say how an address is made, or which registers are meant.
const VARIANTS: [&str; 19] = [
    "SADDR", "RTN", "ST", "SVS", "OFFEN", "OFFSET", "ADDR64", "VBUFFER", "exact", "agpr", "t16",
    "gfx9", "D16", "HI", "IMM", "SGPR", "ec", "ci", "X2",
];
const NONE: Operand = Operand::Number(0);

/// The bytes that a load or a store moves, and whether they have a sign.
fn width(word: &str) -> Option<(u32, bool)> {
    Some(match word {
        "UBYTE" | "BYTE" | "U8" | "B8" => (1, false),
        "SBYTE" | "I8" => (1, true),
        "USHORT" | "SHORT" | "U16" | "B16" => (2, false),
        "SSHORT" | "I16" => (2, true),
        "DWORD" | "B32" => (4, false),
        "B64" => (8, false),
        "B96" => (12, false),
        "B128" => (16, false),
        _ => (4 * word.strip_prefix("DWORDX")?.parse::<u32>().ok()?, false),
    })
}

/// What an atomic does, if it is no compare and swap, and the bytes that its name says.
fn atomic(words: &[&str]) -> Option<(Option<(Update, Format)>, u32)> {
    let (verb, ty) = match *words {
        ["PK", "ADD", "F16"] => return Some((Some((Update::Fadd, Format::Half)), 4)),
        ["PK", "ADD", "BF16"] => return Some((Some((Update::Fadd, Format::Brain)), 4)),
        ["COND", "SUB", "U32"] => ("COND_SUB", "U32"),
        ["SUB", "CLAMP", "U32"] => ("CSUB", "U32"),
        [verb] => (verb, "U32"),
        [verb, ty] => (verb, ty),
        _ => return None,
    };
    let (kind, bits) = ty.split_at_checked(1)?;
    let update = match (verb, kind) {
        ("CMPSWAP" | "CMPST" | "CMPSTORE", "U" | "B") => None,
        ("ADD", "F") => Some(Update::Fadd),
        ("MIN", "F") | ("FMIN", _) => Some(Update::Fmin),
        ("MAX", "F") | ("FMAX", _) => Some(Update::Fmax),
        (_, "F") => return None,
        ("MIN", "I") | ("SMIN", _) => Some(Update::Min),
        ("MAX", "I") | ("SMAX", _) => Some(Update::Max),
        ("MIN" | "UMIN", _) => Some(Update::Umin),
        ("MAX" | "UMAX", _) => Some(Update::Umax),
        ("SWAP" | "WRXCHG", _) => Some(Update::Xchg),
        ("INC", _) => Some(Update::UincWrap),
        ("DEC", _) => Some(Update::UdecWrap),
        ("COND_SUB", _) => Some(Update::UsubCond),
        ("CSUB", _) => Some(Update::UsubSat),
        ("ADD" | "SUB" | "AND" | "OR" | "XOR", _) => Some(verb.to_lowercase().parse().ok()?),
        _ => return None,
    };
    let bytes = bits.parse::<u32>().ok().filter(|bits| matches!(bits, 32 | 64))? / 8;
    Some((
        update.map(|update| (update, if bytes == 8 { Format::Double } else { Format::Single })),
        bytes,
    ))
}

/// An access whose transfer is not yet known.
#[derive(Clone, Copy)]
struct Address {
    space: Space,
    terms: [Operand; 2],
    offset: i64,
    is_scalar: bool,
}

impl Decoder<'_> {
    /// False if `inst` is of another kind.
    pub fn access(&mut self, inst: &Inst) -> Result<bool, Stop> {
        let name = inst.opcode.text();
        let Some(form) = self
            .form(inst)
            .filter(|_| inst.opcode.memory().is_some() || name.starts_with("S_LOAD_"))
        else {
            return Ok(false);
        };
        let has = |variant| name.split('_').any(|word| word == variant);
        let words: Vec<&str> = name.split('_').filter(|word| !VARIANTS.contains(word)).collect();
        let (family, words) = (words[0], &words[1..]);
        let transfer = match *words {
            [
                "LOAD" | "READ" | "READ2" | "READ2ST64" | "STORE" | "WRITE" | "WRITE2"
                | "WRITE2ST64",
                size,
            ] => width(size).map(Ok),
            ["ATOMIC", ref rest @ ..] => atomic(rest).map(Err),
            _ => atomic(words).filter(|_| family == "DS" && words.len() > 1).map(Err),
        };
        let Some(transfer) = transfer
            .filter(|_| matches!(family, "S" | "DS" | "GLOBAL" | "FLAT" | "SCRATCH" | "BUFFER"))
        else {
            return Ok(false);
        };
        let mut parts = self.parts(inst, form)?;
        let is_load = words[0].starts_with("READ") || words[0] == "LOAD";
        if let Some(old) = parts.sources.pop_if(|last| is_load && last.is_tied) {
            self.copy(parts.results[0], old.operand);
        }
        let (address, data) = self.address(inst, family, is_load, &parts)?;
        let half = |place: Place| {
            if has("D16") { place.part(if has("HI") { 16 } else { 0 }, 16) } else { place }
        };
        match (transfer, &parts.results[..], &data[..]) {
            (Ok((bytes, _)), results, _) if words[0].contains('2') => {
                let stride = i64::from(bytes) * if words[0].ends_with("ST64") { 64 } else { 1 };
                self.pair(
                    address,
                    [parts.fields[0], parts.fields[1]].map(|offset| (offset & 0xff) * stride),
                    bytes,
                    results.first(),
                    &data,
                );
            }
            (Ok((bytes, is_signed)), &[to], []) if to.bits >= 8 * bytes => {
                self.transfer(address, bytes, Transfer::Load { to: half(to), is_signed });
            }
            (Ok((bytes, _)), [], &[from]) if from.bits >= 8 * bytes => {
                self.stored = Some(half(from).part(0, 8 * bytes));
                self.transfer(address, bytes, Transfer::Store(half(from).into()));
            }
            (Err((update, bytes)), results, &[first, ref rest @ ..]) => {
                let bytes = if has("X2") { 8 } else { bytes };
                let update = update.map(|(update, format)| {
                    (update, if has("X2") { Format::Double } else { format })
                });
                let (low, high) = (
                    first.part(0, 8 * bytes),
                    rest.first().copied().unwrap_or(first.part(8 * bytes, 8 * bytes)),
                );
                let (value, expected) = if words[0] == "CMPST" { (high, low) } else { (low, high) };
                let to = results.first().map(|to| to.part(0, 8 * bytes));
                self.transfer(
                    address,
                    bytes,
                    Transfer::Atomic { update, value: value.into(), expected: expected.into(), to },
                );
            }
            _ => return Err(misread(inst)),
        }
        Ok(true)
    }

    fn transfer(
        &mut self,
        Address { space, terms, offset, is_scalar }: Address,
        bytes: u32,
        transfer: Transfer,
    ) {
        self.step(Op::Access(Box::new(Access {
            space,
            terms,
            offset,
            bytes,
            is_scalar,
            transfer,
        })));
    }

    /// `DS_READ2` and `DS_WRITE2`. The result may take the place of the address.
    fn pair(
        &mut self,
        address: Address,
        offsets: [i64; 2],
        bytes: u32,
        result: Option<&Place>,
        data: &[Place],
    ) {
        let base = self.temporary(Kind::Vector, 32);
        self.copy(base, address.terms[0]);
        for (index, offset) in (0..).zip(offsets) {
            let load = result.map(|to| Transfer::Load {
                to: to.part(8 * bytes * index, 8 * bytes),
                is_signed: false,
            });
            let transfer =
                load.or(data.get(index as usize).map(|&from| Transfer::Store(from.into())));
            transfer.inspect(|&transfer| {
                self.transfer(
                    Address { terms: [base.into(), NONE], offset, ..address },
                    bytes,
                    transfer,
                );
            });
        }
    }

    /// Sorts the sources into the address and the data.
    fn address(
        &self,
        inst: &Inst,
        family: &str,
        is_load: bool,
        parts: &Parts,
    ) -> Result<(Address, Vec<Place>), Stop> {
        let mut sources: Vec<Operand> = parts.sources.iter().map(|source| source.operand).collect();
        let data = match family {
            _ if is_load || sources.len() < 2 && family != "SCRATCH" => 0..0,
            "DS" => 1..sources.len(),
            "GLOBAL" | "FLAT" => 1..2,
            _ => 0..sources.len().min(1),
        };
        let as_place = |operand| {
            if let Operand::Place(place) = operand { Ok(place) } else { Err(misread(inst)) }
        };
        let data = sources.drain(data).map(as_place).collect::<Result<_, _>>()?;
        let offset = i64::from(parts.fields.first().copied().unwrap_or(0) as i32);
        let (space, offset) = match (family, &parts.fields[..]) {
            ("S", [_]) => (Space::Global, 0),
            ("S", _) => (Space::Global, offset * if self.gpu.generation < 8 { 4 } else { 1 }),
            ("DS", [.., 0]) => (Space::Lds, offset & 0xffff),
            ("GLOBAL", _) => (Space::Global, offset),
            ("FLAT", _) => (Space::Flat, offset),
            ("SCRATCH", _) => (Space::Scratch { wave_offset: NONE }, offset),
            ("BUFFER", _) => {
                let (Some(wave_offset), Some(Operand::Place(descriptor))) =
                    (sources.pop(), sources.pop())
                else {
                    return Err(misread(inst));
                };
                // Before the prologue is inserted, the scratch descriptor holds nothing.
                let is_scratch = inst
                    .memory
                    .as_ref()
                    .map_or(descriptor == Place::SINK, |memory| memory.contains("addrspace 5"));
                let is_checked = !inst.opcode.text().contains("ADDR64");
                if !is_scratch
                    && (descriptor.bits != 128
                        || inst.memory.is_none() && self.subject.convention != Convention::Bare)
                {
                    return Err(misread(inst));
                }
                (
                    if is_scratch {
                        Space::Scratch { wave_offset }
                    } else {
                        Space::Buffer { descriptor, offset: wave_offset, is_checked }
                    },
                    offset,
                )
            }
            _ => return Err(misread(inst)),
        };
        let terms = [0, 1].map(|index| sources.get(index).copied().unwrap_or(NONE));
        Ok((Address { space, terms, offset, is_scalar: family == "S" }, data))
    }
}
