//! Hashes of the memory that holds a function, to tell whether a pass has changed it.
//!
//! Some passes return false although they have edited the code. A hash that differs costs only a
//! dump, so it may include fields that are not printed.

use std::ffi::c_uint;
use std::hash::Hasher;

use rustc_hash::FxHasher;

use super::library::{Handle, function, read_field};

type Next = unsafe extern "C" fn(Handle) -> Handle;

/// The bytes of a `Value`: its type, first use, flags and operand count.
const VALUE_BYTES: usize = 24;
/// The offset of `next` in a node of LLVM's intrusive lists.
const NEXT_OFFSET: usize = 8;
/// The offsets at which a release has the list of blocks in a `MachineFunction`.
const BLOCK_LIST_OFFSETS: [usize; 2] = [320, 296];
/// In a `MachineBasicBlock`: its function, its list of instructions, and the bytes to hash.
const BLOCK_PARENT_OFFSET: usize = 32;
const INSTRUCTION_LIST_OFFSET: usize = 48;
const BLOCK_BYTES: usize = 216;
/// In a `MachineInstr`: its block, its operands, their 24-bit count, and the bytes to hash.
const INSTRUCTION_PARENT_OFFSET: usize = 24;
const OPERANDS_OFFSET: usize = 32;
const OPERAND_COUNT_OFFSET: usize = 40;
const INSTRUCTION_BYTES: usize = 64;
/// A `MachineOperand`.
const OPERAND_BYTES: usize = 32;

/// The functions of the C API that walk IR, looked up once.
pub struct IrHasher {
    globals: [Next; 2],
    functions: [Next; 2],
    blocks: [Next; 2],
    instructions: [Next; 2],
    count_operands: unsafe extern "C" fn(Handle) -> c_uint,
    get_operand: unsafe extern "C" fn(Handle, c_uint) -> Handle,
    count_attributes: unsafe extern "C" fn(Handle, c_uint) -> c_uint,
}

impl IrHasher {
    pub fn new() -> Result<Self, String> {
        // SAFETY: the types are those of the C API.
        unsafe {
            let load_list = |name: &str| -> Result<[Next; 2], String> {
                Ok([
                    function(&format!("LLVMGetFirst{name}"))?,
                    function(&format!("LLVMGetNext{name}"))?,
                ])
            };
            Ok(Self {
                globals: load_list("Global")?,
                functions: load_list("Function")?,
                blocks: load_list("BasicBlock")?,
                instructions: load_list("Instruction")?,
                count_operands: function("LLVMGetNumOperands")?,
                get_operand: function("LLVMGetOperand")?,
                count_attributes: function("LLVMGetAttributeCountAtIndex")?,
            })
        }
    }

    /// Hashes the globals of `module`, and `function` or else all its functions.
    pub fn hash_module(&self, module: Handle, function: Option<Handle>) -> u64 {
        const FUNCTION_INDEX: c_uint = c_uint::MAX;
        let mut hasher: FxHasher = FxHasher::default();
        // SAFETY: the handles are live objects of the types that each function takes.
        unsafe {
            let iterate = |[first, next]: [Next; 2], owner: Handle| {
                let non_null = |handle: Handle| (!handle.is_null()).then_some(handle);
                std::iter::successors(non_null(first(owner)), move |item| non_null(next(*item)))
            };
            iterate(self.globals, module).for_each(|global| hasher.write_usize(global.addr()));
            let all = function.is_none().then(|| iterate(self.functions, module));
            for function in all.into_iter().flatten().chain(function) {
                hasher.write_u32((self.count_attributes)(function, FUNCTION_INDEX));
                let blocks = iterate(self.blocks, function);
                for instruction in blocks.flat_map(|block| iterate(self.instructions, block)) {
                    hasher.write(get_bytes(instruction, VALUE_BYTES));
                    for index in 0..(self.count_operands)(instruction) {
                        hasher.write_usize((self.get_operand)(instruction, index).addr());
                    }
                }
            }
        }
        hasher.finish()
    }
}

/// Returns `None` if the function has no blocks, or the library has another layout.
///
/// # Safety
/// `function` must be a live `MachineFunction`.
pub unsafe fn hash_machine_function(function: Handle, block_list_offset: usize) -> Option<u64> {
    let mut hasher: FxHasher = FxHasher::default();
    // SAFETY: each node is checked to point back at its owner before it is hashed.
    unsafe {
        for block in iterate_list(function.byte_add(block_list_offset)) {
            (read_field::<Handle>(block, BLOCK_PARENT_OFFSET) == function).then_some(())?;
            hasher.write(get_bytes(block, BLOCK_BYTES));
            for instruction in iterate_list(block.byte_add(INSTRUCTION_LIST_OFFSET)) {
                let parent: Handle = read_field(instruction, INSTRUCTION_PARENT_OFFSET);
                (parent == block).then_some(())?;
                hasher.write(get_bytes(instruction, INSTRUCTION_BYTES));
                let count: u32 = read_field::<u32>(instruction, OPERAND_COUNT_OFFSET) & 0xff_ffff;
                if count > 0 {
                    let operands: Handle = read_field(instruction, OPERANDS_OFFSET);
                    hasher.write(get_bytes(operands, count as usize * OPERAND_BYTES));
                }
            }
        }
    }
    Some(hasher.finish())
}

/// The offset of the list of blocks in `function`, if it is one of the known ones.
///
/// # Safety
/// `function` must be a live `MachineFunction`.
pub unsafe fn find_block_list(function: Handle) -> Option<usize> {
    BLOCK_LIST_OFFSETS.into_iter().find(|&offset: &usize| {
        // SAFETY: the offset is inside the object, and the candidate is read only if it is mapped.
        unsafe {
            let block: Handle = read_field(function, offset + NEXT_OFFSET);
            is_readable(block, BLOCK_BYTES)
                && read_field::<Handle>(block, BLOCK_PARENT_OFFSET) == function
                && read_field::<Handle>(block, 0).addr() & !7 == function.addr() + offset
        }
    })
}

/// Lets the kernel try to read the memory, which fails without a signal.
fn is_readable(address: Handle, length: usize) -> bool {
    // SAFETY: `write` only reads the range, and a pipe holds more than a block.
    std::io::pipe().is_ok_and(|(_reader, writer)| unsafe {
        libc::write(std::os::fd::AsRawFd::as_raw_fd(&writer), address, length) == length as isize
    })
}

/// # Safety
/// `sentinel` must be that of a live circular list.
unsafe fn iterate_list(sentinel: Handle) -> impl Iterator<Item = Handle> {
    // SAFETY: the caller vouches for the list.
    let get_next = move |node: &Handle| {
        Some(unsafe { read_field::<Handle>(*node, NEXT_OFFSET) }).filter(|next| *next != sentinel)
    };
    std::iter::successors(get_next(&sentinel), get_next)
}

/// # Safety
/// `object` must have `length` bytes.
unsafe fn get_bytes<'a>(object: Handle, length: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for the length.
    unsafe { std::slice::from_raw_parts(object.cast(), length) }
}
