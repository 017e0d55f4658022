//! What llc and opt do, in calls to libLLVM.
//!
//! The C API covers most of it. The rest is C++, called by its mangled names.

use std::ffi::{c_char, c_int, c_uint};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::checkpoints::Checkpoints;
use super::dump_filter::DumpFilter;
use super::hooks::{Observer, Unit, install_hooks, list_scheduled_passes};
use super::library::{self, Handle, c_string, call, string};
use super::mir_parser::{MirParser, create_module_info_pass, get_module_info};
use super::pass_manager::{self, FileType, Proxy};
use super::printers::Printers;
use super::run_pass::{add_named_passes, create_pass};
use super::target_machine::{TargetMachine, register_codegen_options};
use crate::llvm::PrinterPoint;

type Text = *const c_char;

static SAW_ERROR: AtomicBool = AtomicBool::new(false);

pub struct Compiler {
    context: Handle,
}

/// How a run departs from llc's pipeline.
pub struct PassSelection<'a> {
    /// If there are any, the passes to run instead of the pipeline.
    pub only: &'a [String],
    /// The passes to run in front of the pipeline, on a MIR file.
    pub leading: &'a [String],
    pub printers: &'a [PrinterPoint],
    /// The options, which say what is dumped.
    pub options: &'a [String],
}

#[allow(clippy::unused_self, reason = "`self` proves that the library is loaded")]
impl Compiler {
    pub fn load(path: &Path, options: &[String]) -> Result<Self, String> {
        library::load(path)?;
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
            call!(&format!("LLVMInitializeAMDGPU{part}"), ())
                .map_err(|_| "it is no libLLVM with the AMDGPU target")?;
        }
        register_passes()?;
        register_codegen_options()?;
        parse_options(options)?;
        // Unbuffered, a dump costs a system call for every three bytes.
        let _ = buffer_stderr();
        call!("LLVMEnablePrettyStackTrace", ())?;
        call!("LLVMInstallFatalErrorHandler", (on_fatal_error => extern "C" fn(Text)))?;
        let context = call!("LLVMContextCreate", () -> Handle)?;
        // Unlike its C wrapper, this one can leave out the remarks that nobody asked for.
        let _ = call!(
            "_ZN4llvm11LLVMContext28setDiagnosticHandlerCallBackEPFvPKNS_14DiagnosticInfoEPvES4_b",
            (context => Handle, on_diagnostic => extern "C" fn(Handle, Handle), null_mut() => Handle, true => bool)
        );
        Ok(Self { context })
    }

    pub fn version(&self) -> Result<String, String> {
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        call!("LLVMGetVersion", (&raw mut major => *mut c_uint, &raw mut minor => *mut c_uint, &raw mut patch => *mut c_uint))?;
        Ok(format!("{major}.{minor}.{patch}"))
    }

    pub fn parse_mir(&self, input: &[u8], machine: &TargetMachine) -> Result<MirParser, String> {
        MirParser::parse_module(self.context, create_memory_buffer(input)?, machine)
    }

    pub fn parse(&self, input: &[u8]) -> Result<Handle, String> {
        let buffer: Handle = create_memory_buffer(input)?;
        let (mut module, mut message) = (null_mut(), null());
        let failed = call!(
            "LLVMParseIRInContext",
            (self.context => Handle, buffer => Handle, &raw mut module => *mut Handle, &raw mut message => *mut Text) -> c_int
        )?;
        check_status(failed, message).map(|()| module)
    }

    pub fn finish(&self) -> Result<(), String> {
        flush(get_stderr());
        if SAW_ERROR.load(Ordering::Relaxed) { Err(String::new()) } else { Ok(()) }
    }

    pub fn verify(&self, module: Handle) -> Result<(), String> {
        const RETURN_STATUS: c_int = 2;
        let mut message = null();
        let failed = call!("LLVMVerifyModule", (module => Handle, RETURN_STATUS => c_int, &raw mut message => *mut Text) -> c_int)?;
        check_status(failed, message)
            .map_err(|message| format!("{message}<stdin>: error: input module cannot be verified"))
    }

    pub fn strip_debug_info(&self, module: Handle) -> Result<(), String> {
        call!("LLVMStripModuleDebugInfo", (module => Handle) -> c_int).map(drop)
    }

    pub fn run_passes(
        &self,
        module: Handle,
        machine: &TargetMachine,
        passes: &str,
    ) -> Result<(), String> {
        let passes = c_string(passes)?;
        let options = call!("LLVMCreatePassBuilderOptions", () -> Handle)?;
        let error = call!(
            "LLVMRunPasses",
            (module => Handle, passes.as_ptr() => Text, machine.handle => Handle, options => Handle) -> Handle
        )?;
        if error.is_null() {
            Ok(())
        } else {
            Err(string(call!("LLVMGetErrorMessage", (error => Handle) -> Text)?))
        }
    }

    /// Writes `module` to standard output, with `uselistorder` directives if `keeps_use_order`.
    pub fn print(&self, module: Handle, keeps_use_order: bool) -> Result<(), String> {
        pass_manager::print_module(module, pass_manager::get_stdout()?, keeps_use_order)
    }

    /// Runs llc's pipeline and writes the result to standard output. `parser` has the machine
    /// functions of a MIR file. Returns the output of each printer.
    pub fn generate_code(
        &self,
        (module, parser): (Handle, Option<&MirParser>),
        machine: &TargetMachine,
        file_type: FileType,
        passes: &PassSelection,
    ) -> Result<Vec<Vec<u8>>, String> {
        let manager: Handle = call!("LLVMCreatePassManager", () -> Handle)?;
        let mut printers: Printers = Printers::new(passes.printers)?;
        let has_dumps: bool =
            passes.options.iter().any(|option| option.starts_with("-print-after="));
        let module_info: Handle = match create_module_info_pass(machine) {
            Err(message) if parser.is_some() => return Err(message),
            created => created.unwrap_or(null_mut()),
        };
        let mut added: Vec<Handle> = Vec::new();
        if passes.only.is_empty() {
            let mut proxy: Proxy = Proxy::new(|pass: Handle| {
                added.push(pass);
                printers.add_pass(manager, pass)?;
                // A machine pass can be added only after the pass that owns the machine functions.
                for name in passes.leading.iter().filter(|_| pass == module_info) {
                    pass_manager::add_pass(manager, create_pass(name)?.0)?;
                }
                Ok(())
            });
            let proxy: Handle = proxy.as_handle();
            pass_manager::add_codegen_passes(proxy, machine, file_type, module_info)?;
        } else {
            add_named_passes(manager, machine, module_info, passes.only)?;
        }
        if let Some(parser) = parser {
            parser.parse_machine_functions(module_info)?;
        }
        // Without hooks every dump is printed, and no checkpoint is taken.
        let ir_points = printers.list_ir_points();
        if (has_dumps && !module_info.is_null() || !ir_points.is_empty())
            && let Some(scheduled) = list_scheduled_passes(&added)
        {
            let hooked: Vec<(Handle, Unit)> =
                scheduled.iter().map(|pass| (pass.handle, pass.unit)).collect();
            let observer: Rc<dyn Observer> = if ir_points.is_empty() {
                let has_scope = passes.options.iter().any(|option| option == "-print-module-scope");
                Rc::new(DumpFilter::new(
                    scheduled,
                    (module, get_module_info(module_info)),
                    has_scope,
                )?)
            } else {
                let has_failed = || SAW_ERROR.load(Ordering::Relaxed);
                Rc::new(Checkpoints::new(scheduled, ir_points, (module, has_failed)))
            };
            install_hooks(&hooked, &observer);
        }
        call!("LLVMRunPassManager", (manager => Handle, module => Handle) -> c_int)?;
        // The assembly printer holds text back until it is destroyed.
        call!("LLVMDisposePassManager", (manager => Handle))?;
        flush(pass_manager::get_stdout());
        printers.finish()
    }
}

fn create_memory_buffer(input: &[u8]) -> Result<Handle, String> {
    call!(
        "LLVMCreateMemoryBufferWithMemoryRangeCopy",
        (input.as_ptr() => *const u8, input.len() => usize, c"<stdin>".as_ptr() => Text) -> Handle
    )
}

/// Only a registered pass is dumped, listed, or found by `-start-after`.
fn register_passes() -> Result<(), String> {
    let registry = call!("_ZN4llvm12PassRegistry15getPassRegistryEv", () -> Handle)?;
    for group in ["Core", "CodeGen", "ScalarOpts", "IPO", "TransformUtils", "Vectorization"] {
        let name = format!("initialize{group}");
        call!(&format!("_ZN4llvm{}{name}ERNS_12PassRegistryE", name.len()), (registry => Handle))?;
    }
    // Only a run that resumes needs this pass, and that run reports its absence.
    let _ =
        call!("_ZN4llvm28initializeDummyCGSCCPassPassERNS_12PassRegistryE", (registry => Handle));
    Ok(())
}

fn parse_options(options: &[String]) -> Result<(), String> {
    let words = std::iter::once("llvm")
        .chain(options.iter().map(String::as_str).filter(|option| !option.starts_with("-O")));
    let words = words.map(c_string).collect::<Result<Vec<_>, _>>()?.leak();
    let pointers: &[Text] = words.iter().map(|word| word.as_ptr()).collect::<Vec<_>>().leak();
    call!("LLVMParseCommandLineOptions", (pointers.len() as c_int => c_int, pointers.as_ptr() => *const Text, c"".as_ptr() => Text))
}

fn check_status(failed: c_int, message: Text) -> Result<(), String> {
    if failed == 0 { Ok(()) } else { Err(string(message)) }
}

fn get_stderr() -> Result<Handle, String> {
    call!("_ZN4llvm4errsEv", () -> Handle)
}

fn buffer_stderr() -> Result<(), String> {
    const EXTERNAL_BUFFER: c_int = 2;
    let (stream, buffer) = (get_stderr()?, vec![0_u8; 1 << 16].leak());
    call!(
        "_ZN4llvm11raw_ostream16SetBufferAndModeEPcmNS0_10BufferKindE",
        (stream => Handle, buffer.as_mut_ptr() => *mut u8, buffer.len() => usize, EXTERNAL_BUFFER => c_int)
    )
}

fn flush(stream: Result<Handle, String>) {
    let _ = stream.and_then(pass_manager::flush_stream);
}

/// Keeps the message behind the dumps that came before it.
extern "C" fn on_fatal_error(reason: Text) {
    flush(get_stderr());
    eprintln!("LLVM ERROR: {}", string(reason));
}

/// Lets the compile go on after an error, as llc does.
extern "C" fn on_diagnostic(diagnostic: Handle, _: Handle) {
    let severity = call!("LLVMGetDiagInfoSeverity", (diagnostic => Handle) -> c_int).unwrap_or(0);
    let description = call!("LLVMGetDiagInfoDescription", (diagnostic => Handle) -> Text)
        .map(string)
        .unwrap_or_default();
    SAW_ERROR.fetch_or(severity == 0, Ordering::Relaxed);
    flush(get_stderr());
    eprintln!(
        "{}: {}",
        ["error", "warning", "remark"].get(severity as usize).unwrap_or(&"note"),
        description.trim_end()
    );
}
