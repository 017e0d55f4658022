//! Replacing a dump by one line if the code is as it was in the last dump.

use std::cell::{Cell, RefCell};
use std::ffi::c_char;

use rustc_hash::FxHashMap;

use super::fingerprint::{IrHasher, find_block_list, hash_machine_function};
use super::hooks::{Observer, ScheduledPass, Unit};
use super::library::{Handle, StringRef, call, read_field};
use super::pass_manager::write_text;
use crate::llvm::dump::UNCHANGED_IR;

/// The range of offsets at which one of LLVM's printer passes has its stream. Its banner follows.
const STREAM_OFFSETS: std::ops::Range<usize> = 32..80;

/// What a printer prints.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Module,
    Function(Handle),
    MachineFunction(Handle),
}

pub struct DumpFilter {
    passes: Vec<ScheduledPass>,
    module: Handle,
    module_info: Handle,
    has_module_scope: bool,
    stream: Handle,
    hasher: IrHasher,
    block_list_offset: Cell<Option<usize>>,
    /// The hash at the last dump of each subject, unless a pass has reported a change since.
    printed: RefCell<FxHashMap<Subject, u64>>,
}

impl DumpFilter {
    /// `module_info` is the `MachineModuleInfo`. IR is filtered only if `has_module_scope`, since only
    /// then does a banner name its function.
    pub fn new(
        passes: Vec<ScheduledPass>,
        (module, module_info): (Handle, Handle),
        has_module_scope: bool,
    ) -> Result<Self, String> {
        Ok(Self {
            passes,
            module,
            module_info,
            has_module_scope,
            stream: call!("_ZN4llvm4dbgsEv", () -> Handle)?,
            hasher: IrHasher::new()?,
            block_list_offset: Cell::default(),
            printed: RefCell::default(),
        })
    }

    /// Returns the line that stands for the dump of `printer`, or `None` if it must be printed.
    fn find_replacement(&self, printer: Handle, subject: Subject) -> Option<String> {
        let name: String = match subject {
            Subject::Module => String::new(),
            Subject::Function(function) | Subject::MachineFunction(function) => {
                let mut length: usize = 0;
                let data = call!("LLVMGetValueName2", (function => Handle, &raw mut length => *mut usize) -> *const c_char);
                let name: StringRef = StringRef::from_raw_parts(data.ok()?.cast(), length);
                let is_printed = call!("_ZN4llvm21isFunctionInPrintListENS_9StringRefE", (name => StringRef) -> bool);
                is_printed.ok()?.then(|| name.to_string())?
            }
        };
        let hash: Option<u64> = self.hash_subject(subject);
        let mut printed = self.printed.borrow_mut();
        let last: Option<u64> = printed.remove(&subject);
        printed.insert(subject, hash?);
        let banner: String = self.read_banner(printer).filter(|_| last == hash)?;
        Some(match subject {
            Subject::Module => format!("{banner}\n{UNCHANGED_IR}\n"),
            Subject::Function(_) => format!("{banner} (function: {name})\n{UNCHANGED_IR}\n"),
            Subject::MachineFunction(_) => {
                format!(
                    "{} on {name} omitted because no change ***\n",
                    banner.strip_suffix(" ***")?
                )
            }
        })
    }

    fn hash_subject(&self, subject: Subject) -> Option<u64> {
        let function: Option<Handle> = match subject {
            Subject::Module => None,
            Subject::Function(function) => Some(function),
            Subject::MachineFunction(function) => return self.hash_machine_code(function),
        };
        self.has_module_scope.then(|| self.hasher.hash_module(self.module, function))
    }

    fn hash_machine_code(&self, function: Handle) -> Option<u64> {
        let machine_function = call!(
            "_ZNK4llvm17MachineModuleInfo18getMachineFunctionERKNS_8FunctionE",
            (self.module_info => Handle, function => Handle) -> Handle
        );
        let function: Handle = machine_function.ok().filter(|handle| !handle.is_null())?;
        // SAFETY: LLVM has just returned the function.
        unsafe {
            let offset: usize =
                self.block_list_offset.get().or_else(|| find_block_list(function))?;
            self.block_list_offset.set(Some(offset));
            hash_machine_function(function, offset)
        }
    }

    fn read_banner(&self, printer: Handle) -> Option<String> {
        const LIBSTDCXX_SYMBOL: &str = "_ZN4llvm32createMachineFunctionPrinterPassERNS_11raw_ostreamE\
                                        RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
        // SAFETY: a printer has its stream in that range, followed by a `std::string`, which in
        // libstdc++ starts as a `StringRef` does.
        unsafe {
            super::library::function::<Handle>(LIBSTDCXX_SYMBOL).ok()?;
            let mut offsets = STREAM_OFFSETS.step_by(size_of::<Handle>());
            let offset =
                offsets.find(|&offset| read_field::<Handle>(printer, offset) == self.stream)?;
            Some(read_field::<StringRef>(printer, offset + size_of::<Handle>()).to_string())
        }
    }

    fn invalidate(&self, pass: &ScheduledPass, unit: Handle) {
        let mut printed = self.printed.borrow_mut();
        if pass.unit == Unit::Function {
            for subject in
                [Subject::Module, Subject::Function(unit), Subject::MachineFunction(unit)]
            {
                printed.remove(&subject);
            }
        } else {
            printed.clear();
        }
    }
}

impl Observer for DumpFilter {
    fn run_pass(&self, index: usize, unit: Handle, run: &dyn Fn() -> bool) -> bool {
        let pass: &ScheduledPass = &self.passes[index];
        let subject: Option<Subject> = match pass.title.as_str() {
            "Print Module IR" => Some(Subject::Module),
            "Print Function IR" => Some(Subject::Function(unit)),
            "MachineFunction Printer" => Some(Subject::MachineFunction(unit)),
            _ => None,
        };
        if let Some(line) = subject.and_then(|subject| self.find_replacement(pass.handle, subject))
        {
            return write_text(self.stream, &line).is_err() && run();
        }
        let has_changed: bool = run();
        // A manager only repeats what its hooked passes have reported.
        let has_hooked_passes: bool = (self.passes.get(index + 1))
            .is_some_and(|next| next.parent == Some(index) && next.unit != Unit::Blocks);
        if has_changed && !has_hooked_passes {
            self.invalidate(pass, unit);
        }
        has_changed
    }
}
