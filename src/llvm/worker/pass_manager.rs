//! LLVM's legacy pass manager, and a proxy that intercepts each pass on its way there.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::library::{Handle, StringRef, call, read_field};
use super::target_machine::TargetMachine;

/// The offset in a `Pass` of the address that identifies its class.
const PASS_ID_OFFSET: usize = 2 * size_of::<usize>();

/// LLVM's `CodeGenFileType`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum FileType {
    Assembly = 0,
    Null = 2,
}

/// The vtable of `PassManagerBase`. LLVM calls neither destructor on a proxy.
#[repr(C)]
struct Vtable {
    destructors: [usize; 2],
    add: extern "C" fn(&mut Proxy, Handle),
}

/// A `PassManagerBase` that calls a closure for each pass that LLVM adds.
#[repr(C)]
pub struct Proxy<'a> {
    vtable: &'static Vtable,
    on_add: Box<dyn FnMut(Handle) -> Result<(), String> + 'a>,
}

impl<'a> Proxy<'a> {
    pub fn new(on_add: impl FnMut(Handle) -> Result<(), String> + 'a) -> Self {
        static VTABLE: Vtable = Vtable { destructors: [0; 2], add: add_to_proxy };
        Self { vtable: &VTABLE, on_add: Box::new(on_add) }
    }

    /// The proxy must not move while LLVM may add a pass through the result.
    pub fn as_handle(&mut self) -> Handle {
        (&raw mut *self).cast()
    }
}

extern "C" fn add_to_proxy(proxy: &mut Proxy, pass: Handle) {
    // A pipeline without this pass would be another compile, and C++ cannot be unwound.
    if let Err(message) = (proxy.on_add)(pass) {
        eprintln!("{message}");
        std::process::exit(1);
    }
}

/// Adds llc's pipeline to `manager`. It writes assembly, or MIR if an option stops it early, to
/// standard output. `module_info_pass` may be null.
///
/// The pipeline of the C API lacks the two runs of the verifier, and so compiles invalid IR.
pub fn add_codegen_passes(
    manager: Handle,
    machine: &TargetMachine,
    file_type: FileType,
    module_info_pass: Handle,
) -> Result<(), String> {
    const METHOD: &str = "19addPassesToEmitFileERNS_6legacy15PassManagerBaseERNS_17raw_pwrite_streamEPS4_\
                          NS_15CodeGenFileTypeEbPNS_28MachineModuleInfoWrapperPassE";
    let (output, disables_verifiers): (Handle, bool) = (get_stdout()?, false);
    let add_passes = |class: &str| -> Result<bool, String> {
        call!(
            &format!("_ZN4llvm{class}{METHOD}"),
            (
                machine.handle => Handle,
                manager => Handle,
                output => Handle,
                null_mut() => Handle,
                file_type as c_int => c_int,
                disables_verifiers => bool,
                module_info_pass => Handle
            ) -> bool
        )
    };
    let has_failed: bool =
        add_passes("24CodeGenTargetMachineImpl").or_else(|_| add_passes("17LLVMTargetMachine"))?;
    if has_failed { Err("LLVM cannot build the pipeline".to_owned()) } else { Ok(()) }
}

pub fn add_pass(manager: Handle, pass: Handle) -> Result<(), String> {
    call!("_ZN4llvm6legacy11PassManager3addEPNS_4PassE", (manager => Handle, pass => Handle))
}

pub fn get_pass_id(pass: Handle) -> Handle {
    // SAFETY: `pass` is a live `Pass`, which is larger than this.
    unsafe { read_field(pass, PASS_ID_OFFSET) }
}

/// Returns the `PassInfo` that is registered as `name`, or null.
pub fn find_pass_info(name: &str) -> Result<Handle, String> {
    call!("_ZN4llvm4Pass14lookupPassInfoENS_9StringRefE", (name.into() => StringRef) -> Handle)
}

/// Returns the `PassInfo` of `pass`, or null.
pub fn get_pass_info(pass: Handle) -> Result<Handle, String> {
    call!("_ZN4llvm4Pass14lookupPassInfoEPKv", (get_pass_id(pass) => Handle) -> Handle)
}

/// Writes `module` to `stream`, with `uselistorder` directives if `keeps_use_order`.
pub fn print_module(module: Handle, stream: Handle, keeps_use_order: bool) -> Result<(), String> {
    let is_for_debugger: bool = false;
    call!(
        "_ZNK4llvm6Module5printERNS_11raw_ostreamEPNS_24AssemblyAnnotationWriterEbb",
        (module => Handle, stream => Handle, null_mut() => Handle, keeps_use_order => bool, is_for_debugger => bool)
    )?;
    flush_stream(stream)
}

pub fn write_text(stream: Handle, text: &str) -> Result<(), String> {
    call!(
        "_ZN4llvm11raw_ostream5writeEPKcm",
        (stream => Handle, text.as_ptr() => *const u8, text.len() => usize) -> Handle
    )
    .map(drop)
}

/// Choosing a buffer writes out the old one. LLVM's `flush` is inline, so the library lacks it.
pub fn flush_stream(stream: Handle) -> Result<(), String> {
    call!("_ZN4llvm11raw_ostream11SetBufferedEv", (stream => Handle))
}

pub fn create_mir_printer(stream: Handle) -> Result<Handle, String> {
    call!("_ZN4llvm18createPrintMIRPassERNS_11raw_ostreamE", (stream => Handle) -> Handle)
}

pub fn get_stdout() -> Result<Handle, String> {
    call!("_ZN4llvm4outsEv", () -> Handle)
}
