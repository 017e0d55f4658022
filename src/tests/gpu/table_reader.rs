//! The tables that a libLLVM holds of the AMDGPU target: opcodes, registers, GPUs and features.
//!
//! The C API has no way to them, so they are read by the layout of LLVM's C++ objects on a 64-bit
//! host. A release whose layout is not known is refused. Each library is loaded in a child process,
//! because several releases of LLVM cannot safely share one.

use std::ffi::{CStr, c_char};
use std::path::Path;
use std::process::{Command, ExitCode};

use libloading::Library;
use serde::{Deserialize, Serialize};

use crate::support::run;

/// Followed by a release and a library, it makes the test program print that library's tables.
const CHILD_FLAG: &str = "--print-llvm-tables";
const PSEUDO: u64 = 1 << 3;
const DESCRIPTOR_SIZE: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Tables {
    /// Those that can stand in MIR: the pseudo instructions, and the image instructions.
    pub opcodes: Vec<OpcodeEntry>,
    pub registers: Vec<String>,
    /// Each with the features that it implies directly.
    pub features: Vec<(String, Vec<String>)>,
    pub gpus: Vec<(String, Vec<String>)>,
}

#[derive(Serialize, Deserialize)]
pub struct OpcodeEntry {
    pub name: String,
    pub results: usize,
    pub operands: Vec<OperandEntry>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// LLVM's `Flags` and `TSFlags`.
    pub flags: (u64, u64),
}

#[derive(Serialize, Deserialize)]
pub struct OperandEntry {
    /// None, one, or from LLVM 22 on one for each hardware mode, empty where the mode has none.
    pub classes: Vec<String>,
    /// LLVM's `OperandType`, which each release numbers anew.
    pub ty: u8,
    pub tied_to: Option<u8>,
}

/// An address inside one of the library's tables.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Address(*const u8);

impl Address {
    fn at(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset))
    }

    fn get<T: Copy>(self, offset: usize) -> T {
        // SAFETY: `read_loaded_tables` goes only by layouts that are known, and the library is never unloaded.
        unsafe { self.at(offset).0.cast::<T>().read_unaligned() }
    }

    fn short(self, offset: usize) -> usize {
        self.get::<u16>(offset).into()
    }

    fn word(self, offset: usize) -> usize {
        self.get::<u32>(offset) as usize
    }

    fn follow(self, offset: usize) -> Self {
        self.get(offset)
    }

    fn text(self) -> String {
        // SAFETY: the tables' strings end in NUL.
        unsafe { CStr::from_ptr(self.0.cast()) }.to_string_lossy().into_owned()
    }

    /// The elements of the `ArrayRef` at `offset`.
    fn array(self, offset: usize, size: usize) -> impl Iterator<Item = Self> {
        (0..self.get(offset + 8)).map(move |index: usize| self.follow(offset).at(index * size))
    }
}

/// Where the fields of an `MCInstrDesc` are, in bytes.
struct DescriptorLayout {
    operand_count: usize,
    result_count: usize,
    /// The count of implicit writes follows it.
    implicit_read_count: usize,
    operands: usize,
    implicit_registers: usize,
}

impl DescriptorLayout {
    fn new(release: u32) -> Self {
        let [operand_count, result_count, implicit_read_count, operands, implicit_registers]: [usize; 5] =
            match release {
                ..=20 => [2, 4, 8, 12, 10],
                21 | 22 => [2, 4, 8, 10, 12],
                _ => [4, 6, 10, 12, 14],
            };
        Self { operand_count, result_count, implicit_read_count, operands, implicit_registers }
    }
}

pub fn read_tables(library: &Path, release: u32) -> Tables {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = run(command.args([CHILD_FLAG, &release.to_string()]).arg(library));
    serde_json::from_str(&output.expect_status(0).stdout).unwrap()
}

/// Prints the tables, if [`read_tables`] started this process.
pub fn serve_child_request() -> Option<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    arguments.next().filter(|flag| flag == CHILD_FLAG)?;
    let release = arguments.next()?.parse().unwrap();
    // SAFETY: the library is an installed libLLVM, and this process exists only to read it.
    let library = Box::leak(Box::new(unsafe { Library::new(arguments.next()?) }.unwrap()));
    println!("{}", serde_json::to_string(&read_loaded_tables(library, release)).unwrap());
    Some(ExitCode::SUCCESS)
}

/// Registers the AMDGPU target and returns its `llvm::Target`.
fn initialize_target(library: &Library, name: &CStr) -> Address {
    // SAFETY: the signatures are those of LLVM's C API.
    unsafe {
        for part in ["TargetInfo", "Target", "TargetMC"] {
            library.get::<extern "C" fn()>(format!("LLVMInitializeAMDGPU{part}")).unwrap()();
        }
        library.get::<extern "C" fn(*const c_char) -> Address>("LLVMGetTargetFromName").unwrap()(
            name.as_ptr(),
        )
    }
}

fn read_loaded_tables(library: &Library, release: u32) -> Tables {
    let is_known = (19..=23).contains(&release) && size_of::<usize>() == 8;
    assert!(is_known, "the table layout of LLVM {release} is unknown");
    // In LLVM 23 `amdgcn` is an alias that has no MC constructors.
    let name: &CStr = if release < 23 { c"amdgcn" } else { c"amdgpu" };
    let target = initialize_target(library, name);
    // Zeros make an empty `Triple`.
    let (triple, nothing) = ([0_u64; 16], c"".as_ptr());
    let instructions = target.get::<extern "C" fn() -> Address>(64)();
    let registers = target.get::<extern "C" fn(*const u64) -> Address>(80)(triple.as_ptr());
    let subtarget = target.get::<extern "C" fn(
        *const u64,
        *const c_char,
        usize,
        *const c_char,
        usize,
    ) -> Address>(88)(triple.as_ptr(), nothing, 0, nothing, 0);

    let info = registers.at(if release < 20 { 0 } else { 8 });
    let (class_size, class_name): (usize, usize) = if release < 23 { (32, 16) } else { (64, 8) };
    let register = |index| info.follow(64).at(info.follow(0).word(24 * index)).text();
    let class =
        |index| info.follow(72).at(info.follow(24).word(class_size * index + class_name)).text();
    let registers: Vec<String> = (0..info.word(8)).map(register).collect();
    let classes: Vec<String> = (0..info.word(32)).map(class).collect();
    let opcodes = read_opcodes(instructions, release, &registers, &classes);

    let (start, set_size) =
        (if release < 20 { 128 } else { 144 }, if release < 21 { 40 } else { 48 });
    // From LLVM 23 on, an entry holds 16-bit offsets from itself to its strings, not pointers.
    let (feature_bit, feature_set, gpu_header_size): (usize, usize, usize) =
        if release < 23 { (16, 24, 16) } else { (4, 8, 8) };
    let read_name = |entry: Address| -> String {
        if release < 23 { entry.follow(0) } else { entry.at(entry.short(0)) }.text()
    };
    let features: Vec<Address> = subtarget.array(start, feature_set + set_size).collect();
    let entry = |entry: Address, set: usize| {
        let is_in = |bit: usize| entry.get::<u64>(set + bit / 64 * 8) >> (bit % 64) & 1 == 1;
        let implied = features.iter().filter(|feature| is_in(feature.word(feature_bit)));
        (read_name(entry), implied.copied().map(read_name).collect())
    };
    let gpus = subtarget.array(start + 16, gpu_header_size + 2 * set_size);
    Tables {
        opcodes,
        registers,
        features: features.iter().map(|&feature| entry(feature, feature_set)).collect(),
        gpus: gpus.map(|gpu| entry(gpu, 8)).collect(),
    }
}

fn read_opcodes(
    info: Address,
    release: u32,
    registers: &[String],
    classes: &[String],
) -> Vec<OpcodeEntry> {
    let class = |id: i16| usize::try_from(id).map_or(String::new(), |id| classes[id].clone());
    let operand = |at: Address| {
        let classes = match at.get::<i16>(0) {
            ..0 => Vec::new(),
            index if release >= 22 && at.get::<u8>(2) & 1 == 1 => {
                let offset = |mode| 2 * (mode * info.short(56) + index as usize);
                (0..5).map(|mode| class(info.follow(48).get(offset(mode)))).collect()
            }
            id => vec![class(id)],
        };
        let constraints = at.short(4);
        let tied_to = (constraints & 1 == 1).then_some((constraints >> 4 & 15) as u8);
        OperandEntry { classes, ty: at.get(3), tied_to }
    };
    // The descriptors run backwards from the first, and the operands follow it.
    let (first, mut opcodes) = (info.follow(0), Vec::new());
    let layout: DescriptorLayout = DescriptorLayout::new(release);
    for opcode in 0..info.word(40) {
        let descriptor = Address(first.0.wrapping_sub(DESCRIPTOR_SIZE * opcode));
        let stored_opcode = if release < 23 { descriptor.short(0) } else { descriptor.word(0) };
        assert_eq!(stored_opcode, opcode, "the opcode table has an unknown layout");
        let name = info.follow(16).at(info.follow(8).word(4 * opcode)).text();
        let flags = (descriptor.get(16), descriptor.get(24));
        if flags.0 & PSEUDO == 0 && !name.starts_with("IMAGE_") {
            continue;
        }
        let operands = first.at(DESCRIPTOR_SIZE + 6 * descriptor.short(layout.operands));
        let implicit = first.at(DESCRIPTOR_SIZE + 2 * descriptor.short(layout.implicit_registers));
        let mut implicit = (0..).map(|index| registers[implicit.short(2 * index)].clone());
        opcodes.push(OpcodeEntry {
            name,
            results: descriptor.get::<u8>(layout.result_count).into(),
            operands: (0..descriptor.short(layout.operand_count))
                .map(|index| operand(operands.at(6 * index)))
                .collect(),
            reads: implicit
                .by_ref()
                .take(descriptor.get::<u8>(layout.implicit_read_count).into())
                .collect(),
            writes: implicit
                .take(descriptor.get::<u8>(layout.implicit_read_count + 1).into())
                .collect(),
            flags,
        });
    }
    opcodes
}
