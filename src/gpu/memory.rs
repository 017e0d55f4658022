//! Vector memory, LDS and export instructions: which operand is the address, and which the data.

use std::ops::Range;

use super::{Class, Classes, Field, Gpu, Opcode, Role, Slot, Takes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Global too.
    Flat,
    Scratch,
    Buffer,
    TypedBuffer,
    Image,
    Lds,
    Export,
}

impl Opcode {
    pub fn memory(&self) -> Option<Memory> {
        Some(match self.text().split('_').next()? {
            "FLAT" | "GLOBAL" => Memory::Flat,
            "SCRATCH" => Memory::Scratch,
            "BUFFER" => Memory::Buffer,
            "TBUFFER" => Memory::TypedBuffer,
            "IMAGE" => Memory::Image,
            "DS" => Memory::Lds,
            "EXP" => Memory::Export,
            _ => return None,
        })
    }

    /// Whether it only reads vector memory or LDS. From gfx90a on its result may be an AGPR.
    pub fn is_plain_load(&self) -> bool {
        let words = ["_LOAD", "DS_READ", "_SAMPLE", "_GATHER"];
        self.memory().is_some() && words.iter().any(|word| self.text().contains(word))
    }
}

/// An image instruction takes the banks and widths that are written in it.
pub(super) fn image_fields(
    opcode: &Opcode,
    results: usize,
    written: &[Option<Class>],
) -> Vec<Field> {
    let is_atomic = results == 1 && opcode.text().contains("_ATOMIC");
    let field = |(index, class): (usize, &Option<Class>)| {
        let class = class.map(|class| match class.bits {
            bits if class.is_scalar() => Class::scalar(bits),
            bits => Class::vgpr_or_agpr(bits),
        });
        let takes = class.map_or(Takes::Anything, |class| Takes::Register(Classes::like(class)));
        Field { takes, tied_to: (is_atomic && index == 1).then_some(0) }
    };
    written.iter().enumerate().map(field).collect()
}

pub(super) fn assign_roles(
    opcode: &Opcode,
    results: usize,
    written: &[Option<Class>],
    gpu: &Gpu,
    slots: &mut [Slot],
) {
    let Some(memory) = opcode.memory() else { return };
    let (scalars, vectors): (Vec<_>, Vec<_>) =
        slots.iter_mut().partition(|slot| slot.class.is_scalar());
    for slot in scalars {
        slot.role = match memory {
            Memory::Flat | Memory::Scratch => Role::ScalarAddress,
            _ if slot.class.bits > 32 => Role::Descriptor,
            _ => Role::ScalarOffset,
        };
    }
    let is_load = opcode.is_plain_load() && results == 1;
    let data = data_among(opcode.text(), memory, is_load, vectors.len());
    // Where there are two data registers, or data and a result, their banks must agree.
    let is_unchecked = matches!(memory, Memory::Buffer | Memory::TypedBuffer) && gpu.release >= 22;
    let is_free = data.len() == 1 && (results == 0 || is_load || is_unchecked);
    for (position, slot) in vectors.into_iter().enumerate() {
        let is_data = data.contains(&position);
        slot.role = if is_data { Role::Data } else { Role::Address };
        if slot.class.takes_either_vector_bank() && !(is_data && is_free && gpu.has_unified_agprs())
        {
            let is_agpr = is_data && written[slot.index].is_some_and(Class::is_agpr);
            let bank = if is_agpr { Class::agpr } else { Class::vgpr };
            slot.class = bank(slot.class.bits).aligned_if(slot.class.is_aligned);
        }
    }
}

/// Which of an instruction's `count` vector operands hold data.
fn data_among(opcode: &str, memory: Memory, is_load: bool, count: usize) -> Range<usize> {
    let has = |word| opcode.contains(word);
    let writes = has("_STORE") || has("_ATOMIC") || has("DS_WRITE");
    match memory {
        Memory::Export => 0..count,
        // A load into one half of a register reads the other half from its last operand.
        _ if is_load && has("_D16") && !has("_FORMAT") && !has("_t16") => {
            count.saturating_sub(1)..count
        }
        _ if has("_ADDTID") || has("DS_GWS") => 0..usize::from(writes || has("DS_GWS")),
        Memory::Lds => 1..count,
        _ if !writes => 0..0,
        Memory::Flat => 1..2,
        Memory::Scratch | Memory::Buffer | Memory::TypedBuffer | Memory::Image => 0..1,
    }
}
