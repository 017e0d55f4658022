//! LLVM's MIR parser, which the C API does not expose. Its symbols and types are libstdc++'s.

use std::ffi::c_int;

use super::library::{CppString, Handle, ReturnedPointer, StringRef, call};
use super::target_machine::TargetMachine;

/// An upper bound for the size of a `MachineModuleInfoWrapperPass`.
const WRAPPER_PASS_BYTES: usize = 1 << 14;
/// The offset of the `MachineModuleInfo` in its wrapper pass.
const MODULE_INFO_OFFSET: usize = 4 * size_of::<usize>();

/// `std::function<void(Function &)>`, with the target machine as its state.
#[repr(C)]
struct FunctionCallback<'a> {
    machine: &'a TargetMachine,
    unused: usize,
    manage: extern "C" fn(*mut Self, *const Self, c_int) -> bool,
    invoke: extern "C" fn(&Self, Handle),
}

/// `std::optional<std::string>`.
#[repr(C)]
struct OptionalString {
    value: CppString,
    has_value: bool,
}

pub struct MirParser {
    handle: Handle,
    /// The IR of the file, or an empty module if it has none.
    pub module: Handle,
}

impl MirParser {
    /// Parses the IR of the MIR file in `buffer`. Syntax errors go to the handler of `context`.
    pub fn parse_module(
        context: Handle,
        mut buffer: Handle,
        machine: &TargetMachine,
    ) -> Result<Self, String> {
        let mut callback: FunctionCallback =
            FunctionCallback { machine, unused: 0, manage: copy_callback, invoke: set_attributes };
        let parser: ReturnedPointer = call!(
            "_ZN4llvm15createMIRParserESt10unique_ptrINS_12MemoryBufferESt14default_deleteIS1_EE\
             RNS_11LLVMContextESt8functionIFvRNS_8FunctionEEE",
            (&raw mut buffer => *mut Handle, context => Handle, &raw mut callback => *mut FunctionCallback) -> ReturnedPointer
        )?;
        let handle: Handle = require_non_null(parser.pointer)?;
        let module: ReturnedPointer = call!(
            "_ZN4llvm9MIRParser13parseIRModuleENS_12function_refIFSt8optionalINSt7__cxx1112basic_string\
             IcSt11char_traitsIcESaIcEEEENS_9StringRefESA_EEE",
            (
                handle => Handle,
                get_data_layout => extern "C" fn(&TargetMachine, StringRef, StringRef) -> OptionalString,
                machine => &TargetMachine
            ) -> ReturnedPointer
        )?;
        Ok(Self { handle, module: require_non_null(module.pointer)? })
    }

    /// Parses the machine functions into `wrapper_pass`, from [`create_module_info_pass`].
    pub fn parse_machine_functions(&self, wrapper_pass: Handle) -> Result<(), String> {
        let has_failed: bool = call!(
            "_ZN4llvm9MIRParser21parseMachineFunctionsERNS_6ModuleERNS_17MachineModuleInfoE",
            (self.handle => Handle, self.module => Handle, get_module_info(wrapper_pass) => Handle) -> bool
        )?;
        if has_failed { Err(String::new()) } else { Ok(()) }
    }
}

/// Creates the pass that owns the machine functions. The pass manager that receives it frees it.
pub fn create_module_info_pass(machine: &TargetMachine) -> Result<Handle, String> {
    // SAFETY: `calloc` has no preconditions.
    let pass: Handle = require_non_null(unsafe { libc::calloc(1, WRAPPER_PASS_BYTES) })?;
    let construct = |class: &str| -> Result<(), String> {
        call!(
            &format!("_ZN4llvm28MachineModuleInfoWrapperPassC1EPKNS_{class}E"),
            (pass => Handle, machine.handle => Handle)
        )
    };
    construct("13TargetMachine").or_else(|_| construct("17LLVMTargetMachine"))?;
    // SAFETY: the offset is inside the allocation.
    let first_field: Handle = unsafe { pass.byte_add(MODULE_INFO_OFFSET).cast::<Handle>().read() };
    if first_field == machine.handle {
        Ok(pass)
    } else {
        Err("cannot read MIR: this libLLVM has an unknown layout of MachineModuleInfo".to_owned())
    }
}

/// The `MachineModuleInfo` of a pass from [`create_module_info_pass`].
pub fn get_module_info(wrapper_pass: Handle) -> Handle {
    wrapper_pass.wrapping_byte_add(MODULE_INFO_OFFSET)
}

/// The error has no text: LLVM has already reported it to the diagnostic handler.
fn require_non_null(pointer: Handle) -> Result<Handle, String> {
    if pointer.is_null() { Err(String::new()) } else { Ok(pointer) }
}

/// The manager of a `std::function`. Only the operation that copies it has anything to do.
extern "C" fn copy_callback<'a>(
    destination: *mut FunctionCallback<'a>,
    source: *const FunctionCallback<'a>,
    operation: c_int,
) -> bool {
    const CLONE_FUNCTOR: c_int = 2;
    if operation == CLONE_FUNCTOR {
        // SAFETY: both point to the storage of a `std::function`, whose first word is `machine`.
        unsafe { (&raw mut (*destination).machine).write((*source).machine) };
    }
    false
}

/// LLVM calls this for each function that it creates for a file without IR.
extern "C" fn set_attributes(callback: &FunctionCallback, function: Handle) {
    // `retarget_module` would have failed on the same missing symbol.
    let _ = callback.machine.set_function_attributes(function);
}

extern "C" fn get_data_layout(
    machine: &TargetMachine,
    _triple: StringRef,
    _layout: StringRef,
) -> OptionalString {
    OptionalString { value: CppString::new(&machine.layout), has_value: true }
}
