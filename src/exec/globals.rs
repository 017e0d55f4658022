//! The addresses of a module's variables and functions, the same in every snapshot, and what the
//! variables hold at the start.

use indexmap::{IndexMap, IndexSet};

use super::Stop;
use super::cell::{Cell, Marks, ones};
use super::memory::{GLOBALS, LDS, PAGE, SCRATCH};
use super::shape::{Scalar, Shapes};
use crate::code::ir::{Constant, Expression, Module, Opcode, Type, global_names};

/// For a module that names none.
const USUAL_LAYOUT: &str = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-\
    p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024";
/// The table of addresses, which machine code reads, comes first.
const TABLE_BYTES: u64 = 1 << 20;
/// Between two objects. It is no power of two, so that a wild index is unlikely to hit the next.
const GAP: u64 = 0x1_3100;
/// Where LDS variables lie until LLVM has placed them. All dynamic ones share an address.
const DYNAMIC_LDS: u64 = 0xf0_0000;
/// The bytes of all initializers, up to the last of each that is not left zero.
const MAX_INITIALIZED: usize = 16 << 20;

/// A module at both ends of its IR passes. Between them they have every type and global.
pub struct Modules<'m> {
    pub input: &'m Module,
    pub lowered: Option<&'m Module>,
    pub(super) types: Module,
}

impl<'m> Modules<'m> {
    pub fn new(input: &'m Module, lowered: Option<&'m Module>) -> Self {
        let layout = Some(input.data_layout()).filter(|it| !it.is_empty()).unwrap_or(USUAL_LAYOUT);
        let lines = lowered.into_iter().chain([input]).flat_map(|module| module.text().lines());
        let types: String =
            lines.filter(|line| line.starts_with('%')).flat_map(|line| [line, "\n"]).collect();
        Self {
            input,
            lowered,
            types: Module::new(format!("target datalayout = \"{layout}\"\n{types}")),
        }
    }

    fn each(&self) -> impl Iterator<Item = &'m Module> + use<'m> {
        [self.input].into_iter().chain(self.lowered)
    }

    /// `function` and every global that it refers to, however indirectly.
    pub fn reached_from(&self, function: &str) -> IndexSet<String> {
        let mut names = IndexSet::from([function.to_owned()]);
        let mut next = 0;
        while let Some(name) = names.get_index(next).cloned() {
            for module in self.each() {
                let text = module.function(&name).or_else(|| module.entity(&format!("@{name}")));
                names.extend(global_names(text.unwrap_or("")).map(String::from));
            }
            next += 1;
        }
        names
    }
}

#[derive(Clone)]
struct Object {
    address: u64,
    size: u64,
    is_lds: bool,
    /// Zeros follow these. `None` if it holds nothing in particular.
    content: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Globals {
    objects: IndexMap<String, Object>,
}

impl Globals {
    /// One that cannot be laid out is left out, so that only code which uses it is unchecked.
    pub fn new(function: &str, modules: &Modules) -> Self {
        let shapes = Shapes::new(&modules.types);
        let (mut globals, mut initializers) = (Self::default(), Vec::new());
        let (mut next, mut next_lds) = (GLOBALS + TABLE_BYTES, DYNAMIC_LDS + 2 * GAP);
        let absolute = |name: &str| {
            let numbers =
                modules.each().find_map(|it| it.attached_numbers(name, "!absolute_symbol"));
            u32::try_from(*numbers?.first()?).ok().map(u64::from)
        };
        let dynamic = absolute(&format!("llvm.amdgcn.{function}.dynlds")).unwrap_or(DYNAMIC_LDS);
        for name in modules.reached_from(function) {
            let variable = modules.each().find_map(|module| module.variable(&name));
            let is_alias =
                modules.input.entity(&format!("@{name}")).is_some_and(|it| it.starts_with('@'));
            let size = match &variable {
                Some(variable) => shapes.stride(&variable.ty).ok(),
                None => (!is_alias).then_some(0),
            };
            let Some(size) = size.filter(|&size| size < 1 << 28 && next < GLOBALS + (1 << 30))
            else {
                continue;
            };
            let is_lds = variable.as_ref().is_some_and(|variable| variable.space == 3);
            let free = if is_lds { &mut next_lds } else { &mut next };
            let (address, size) = match absolute(&name).filter(|_| is_lds) {
                _ if is_lds && size == 0 => (dynamic, 1 << 16),
                Some(address) => (address, size),
                None => {
                    (std::mem::replace(free, (*free + size).next_multiple_of(0x1000) + GAP), size)
                }
            };
            let initializer =
                variable.and_then(|it| Some((it.ty, it.initializer?))).filter(|_| !is_lds);
            initializers.extend(initializer.map(|initializer| (name.clone(), initializer)));
            globals.objects.insert(name, Object { address, size, is_lds, content: None });
        }
        let mut room = MAX_INITIALIZED;
        for (name, (ty, initializer)) in initializers {
            let mut content = Vec::new();
            if globals.write(&ty, &initializer, 0, &shapes, &mut content).is_ok()
                && content.len() <= room
            {
                room -= content.len();
                globals.objects[&name].content = Some(content);
            } else {
                globals.objects.shift_remove(&name);
            }
        }
        globals
    }

    pub fn address(&self, name: &str) -> Result<u64, Stop> {
        let object =
            self.objects.get(name).ok_or_else(|| Stop::unknown(format_args!("@{name}")))?;
        Ok(object.address)
    }

    /// Where the table holds its address.
    pub fn table_entry(&self, name: &str) -> Result<u64, Stop> {
        self.address(name)?;
        Ok(GLOBALS + 8 * self.objects.get_index_of(name).unwrap_or(0) as u64)
    }

    /// The address of dynamic LDS, which follows all that is static.
    pub fn end_of_static_lds(&self) -> u64 {
        let dynamic = self.objects.values().find(|object| object.is_lds && object.size == 1 << 16);
        dynamic.map_or(DYNAMIC_LDS, |object| object.address)
    }

    pub fn has_lds(&self) -> bool {
        self.objects.values().any(|object| object.is_lds)
    }

    /// The most that its static LDS can take.
    pub fn static_lds(&self) -> u64 {
        let sizes = self.objects.values().filter(|it| it.is_lds && it.size != 1 << 16);
        sizes.map(|object| object.size).sum()
    }

    /// The object that holds these bytes, and how far into it they start.
    pub fn object_at(&self, key: u64, size: u32) -> Option<(&str, u64)> {
        self.objects.iter().find_map(|(name, object)| {
            let offset = key.checked_sub(if object.is_lds { LDS } else { 0 } + object.address)?;
            (offset.checked_add(size.into())? <= object.size).then_some((name.as_str(), offset))
        })
    }

    /// Fills the page at `key`. False if it is none of a variable with an initializer.
    pub fn initialize(&self, key: u64, page: &mut [u8; PAGE]) -> bool {
        if key >> 32 != GLOBALS >> 32 {
            return false;
        }
        if key < GLOBALS + TABLE_BYTES {
            let entries = self.objects.values().skip((key - GLOBALS) as usize / 8);
            for (bytes, object) in page.as_chunks_mut::<8>().0.iter_mut().zip(entries) {
                bytes.copy_from_slice(&object.address.to_le_bytes());
            }
            return true;
        }
        let found = self
            .object_at(key, 1)
            .and_then(|(name, at)| Some((self.objects[name].content.as_ref()?, at)));
        let Some((content, offset)) = found else { return false };
        for (byte, at) in page.iter_mut().zip(offset as usize..) {
            *byte = content.get(at).copied().unwrap_or(0);
        }
        true
    }

    fn write(
        &self,
        ty: &Type,
        value: &Constant,
        at: u64,
        shapes: &Shapes,
        content: &mut Vec<u8>,
    ) -> Result<(), Stop> {
        let mut put = |bytes: &[u8]| {
            let end = Some(at as usize + bytes.len()).filter(|&end| end <= MAX_INITIALIZED);
            let end = end.ok_or(Stop::TooLarge)?;
            content.resize(content.len().max(end), 0);
            content[at as usize..end].copy_from_slice(bytes);
            Ok(())
        };
        let count = shapes.member_count(ty);
        match value {
            Constant::Zeros | Constant::Undef | Constant::Poison => Ok(()),
            Constant::Text(text) => put(&string_bytes(text).ok_or_else(|| Stop::unknown(text))?),
            _ if count == 0 => {
                let scalar = Scalar::from_type(ty)?;
                put(&self.evaluate(scalar, value, shapes)?.bits.to_le_bytes()
                    [..scalar.bytes() as usize])
            }
            _ if ty.as_int_vector().is_some_and(|(_, bits)| bits % 8 != 0) => {
                Err(Stop::unknown(ty))
            }
            _ => (0..count).try_for_each(|index| {
                let (member, offset) = shapes.member(ty, index)?;
                let part = value.part(index).ok_or_else(|| Stop::unknown(value))?;
                self.write(&member, part, at + offset, shapes, content)
            }),
        }
    }

    /// A scalar constant. `undef` counts as poison.
    pub fn evaluate(
        &self,
        scalar: Scalar,
        constant: &Constant,
        shapes: &Shapes,
    ) -> Result<Cell, Stop> {
        let all = ones(scalar.bits());
        Ok(match (constant, scalar) {
            (Constant::Poison | Constant::Undef, _) => Cell { poison: all, ..Cell::known(0) },
            (Constant::Zeros | Constant::Null, _) => Cell::known(0),
            (Constant::Bool(truth), _) => Cell::known((*truth).into()),
            (Constant::Int(number), Scalar::Int(_)) => Cell::known(*number as u128 & all),
            (Constant::Float(bits), Scalar::Float(format)) => {
                Cell::known(format.of_constant(*bits).into())
            }
            (Constant::Global(global), _) => {
                let marks = if scalar.bits() == 32 { Marks::PLACED } else { Marks::empty() };
                Cell::known(self.address(&global.name())?.into()).marked(marks)
            }
            (Constant::Expression(expression), _) => {
                self.evaluate_expression(scalar, expression, shapes)?.part(0, scalar.bits())
            }
            _ => return Err(Stop::unknown(format_args!("the constant {constant}"))),
        })
    }

    fn evaluate_expression(
        &self,
        to: Scalar,
        expression: &Expression,
        shapes: &Shapes,
    ) -> Result<Cell, Stop> {
        let unknown = || Stop::unknown(format_args!("a constant `{}`", expression.opcode));
        let operand = |index: usize| {
            let (ty, value) = expression.operands.get(index).ok_or_else(unknown)?;
            let scalar = Scalar::from_type(ty)?;
            Ok((scalar, self.evaluate(scalar, value, shapes)?))
        };
        let (from, first) = operand(0)?;
        let with_second = |operation: fn(u128, u128) -> u128| {
            let (_, second) = operand(1)?;
            Ok(Cell { bits: operation(first.bits, second.bits), ..first }.marked(second.marks))
        };
        match (expression.opcode, from, to) {
            (
                Opcode::PtrToInt
                | Opcode::PtrToAddr
                | Opcode::IntToPtr
                | Opcode::Trunc
                | Opcode::BitCast,
                ..,
            ) => Ok(first),
            (Opcode::AddrSpaceCast, Scalar::Pointer(from), Scalar::Pointer(to)) => {
                let bits = cast_address(first.bits as u64, from, to).ok_or_else(unknown)?;
                Ok(Cell { bits: bits.into(), ..first })
            }
            (Opcode::Add, ..) => with_second(u128::wrapping_add),
            (Opcode::Sub, ..) => with_second(u128::wrapping_sub),
            (Opcode::Xor, ..) => with_second(|a, b| a ^ b),
            (Opcode::GetElementPtr, ..) => {
                let indices: Option<Vec<i64>> =
                    expression.operands[1..].iter().map(|(_, it)| it.as_int()).collect();
                let offset = expression
                    .source
                    .as_ref()
                    .zip(indices)
                    .and_then(|(ty, at)| shapes.layout.offset(ty, &at));
                Ok(Cell {
                    bits: first.bits.wrapping_add(offset.ok_or_else(unknown)? as u128),
                    ..first
                })
            }
            _ => Err(unknown()),
        }
    }
}

/// `None` if the address is not in the space that it is cast to, or the spaces are not known.
pub fn cast_address(address: u64, from: u32, to: u32) -> Option<u64> {
    const NULL: u64 = 0xffff_ffff;
    let aperture = |space| if space == 3 { LDS } else { SCRATCH };
    match (from, to) {
        (0 | 1 | 4, 0 | 1 | 4) => Some(address),
        (3 | 5, 0) => Some(if address == NULL { 0 } else { aperture(from) | address }),
        (0, 3 | 5) if address == 0 => Some(NULL),
        (0, 3 | 5) => (address & !NULL == aperture(to)).then_some(address & NULL),
        _ => None,
    }
}

/// The bytes of `c"ab\00"`.
fn string_bytes(text: &str) -> Option<Vec<u8>> {
    let mut rest = text.strip_prefix("c\"")?.strip_suffix('"')?.as_bytes();
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match rest {
            [] => return Some(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', ..] => (u8::from_str_radix(str::from_utf8(rest.get(1..3)?).ok()?, 16).ok()?, 3),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
