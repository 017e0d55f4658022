//! The target machine and the function attributes that llc derives from its command line.

use std::ffi::{CString, c_char, c_int};

use super::library::{Handle, ReturnedPointer, StringRef, c_string, call, string};
use crate::llvm::Target;

pub struct TargetMachine {
    pub handle: Handle,
    pub triple: CString,
    pub layout: CString,
    target: Target,
}

/// Registers the options that llc and opt share, such as `-mcpu` and `-fp-contract`.
pub fn register_codegen_options() -> Result<(), String> {
    let mut empty_object: usize = 0;
    call!("_ZN4llvm7codegen20RegisterCodeGenFlagsC1Ev", (&raw mut empty_object => *mut usize))
}

impl TargetMachine {
    /// The options that select the GPU and features of `target`. Parse them before [`Self::new`].
    pub fn get_options(target: &Target) -> Vec<String> {
        [("mcpu", &target.cpu), ("mattr", &target.features)]
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("-{name}={value}"))
            .collect()
    }

    pub fn new(target: &Target, optimization_level: c_int) -> Result<Self, String> {
        let triple: CString = c_string(&target.triple)?;
        let triple: String = string(
            call!("LLVMNormalizeTargetTriple", (triple.as_ptr() => *const c_char) -> *const c_char)?,
        );
        let created: ReturnedPointer = call!(
            "_ZN4llvm7codegen28createTargetMachineForTripleENS_9StringRefENS_15CodeGenOptLevelE",
            (triple.as_str().into() => StringRef, optimization_level => c_int) -> ReturnedPointer
        )?;
        let handle: Handle = created.pointer;
        // SAFETY: the constructor of `Expected` writes this byte.
        if unsafe { created.flags[0].assume_init() } & 1 == 1 {
            return Err(string(call!("LLVMGetErrorMessage", (handle => Handle) -> *const c_char)?));
        }
        call!("LLVMSetTargetMachineAsmVerbosity", (handle => Handle, 1 => c_int))?;
        let layout: Handle = call!("LLVMCreateTargetDataLayout", (handle => Handle) -> Handle)?;
        let layout: String =
            string(call!("LLVMCopyStringRepOfTargetData", (layout => Handle) -> *const c_char)?);
        let (triple, layout) = (c_string(&triple)?, c_string(&layout)?);
        Ok(Self { handle, triple, layout, target: target.clone() })
    }

    /// Sets the triple and data layout of `module`, and the attributes of each of its functions.
    pub fn retarget_module(&self, module: Handle) -> Result<(), String> {
        call!("LLVMSetTarget", (module => Handle, self.triple.as_ptr() => *const c_char))?;
        call!("LLVMSetDataLayout", (module => Handle, self.layout.as_ptr() => *const c_char))?;
        let mut function: Handle = call!("LLVMGetFirstFunction", (module => Handle) -> Handle)?;
        while !function.is_null() {
            self.set_function_attributes(function)?;
            function = call!("LLVMGetNextFunction", (function => Handle) -> Handle)?;
        }
        Ok(())
    }

    /// Adds the GPU, the features, and what options such as `-denormal-fp-math` stand for.
    pub fn set_function_attributes(&self, function: Handle) -> Result<(), String> {
        let [cpu, features, tune_cpu]: [StringRef; 3] =
            [&*self.target.cpu, &*self.target.features, ""].map(StringRef::from);
        // The signature of LLVM 23 and later, then that of earlier releases.
        call!(
            "_ZN4llvm7codegen21setFunctionAttributesERNS_8FunctionENS_9StringRefES3_S3_",
            (function => Handle, cpu => StringRef, features => StringRef, tune_cpu => StringRef)
        )
        .or_else(|_| {
            call!(
                "_ZN4llvm7codegen21setFunctionAttributesENS_9StringRefES1_RNS_8FunctionE",
                (cpu => StringRef, features => StringRef, function => Handle)
            )
        })
    }
}
