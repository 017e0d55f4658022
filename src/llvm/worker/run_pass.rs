//! llc's `-run-pass`: a pass manager with only the named machine passes.
//!
//! Those passes need the target's `TargetPassConfig`, whose constructor is not exported. So the
//! whole pipeline is built against a proxy, which discards all but that and the module info.

use std::cell::Cell;
use std::ffi::CString;

use super::library::{CppString, Handle, StringRef, c_string, call, function};
use super::pass_manager::{self, FileType, Proxy, get_pass_id};
use super::target_machine::TargetMachine;

/// The offset of the pass id in a `PassInfo`, after its two names.
const PASS_INFO_ID_OFFSET: usize = 4 * size_of::<usize>();

/// Adds the passes `names`, and then a MIR printer for standard output, to `manager`.
pub fn add_named_passes(
    manager: Handle,
    machine: &TargetMachine,
    module_info_pass: Handle,
    names: &[String],
) -> Result<(), String> {
    // SAFETY: the symbol is data, and only its address is used.
    let config_id: Handle = unsafe { function("_ZN4llvm16TargetPassConfig2IDE") }?;
    let config: Cell<Option<Handle>> = None.into();
    let is_discarding: Cell<bool> = true.into();
    let mut proxy: Proxy = Proxy::new(|pass: Handle| {
        if get_pass_id(pass) == config_id {
            config.set(Some(pass));
        } else if is_discarding.get() && pass != module_info_pass {
            return Ok(());
        }
        pass_manager::add_pass(manager, pass)
    });
    pass_manager::add_codegen_passes(proxy.as_handle(), machine, FileType::Null, module_info_pass)?;
    is_discarding.set(false);
    let config: Handle = config.get().ok_or("the pipeline has no TargetPassConfig")?;
    // Under `-verify-machineinstrs`, the config adds a verifier through the proxy.
    let add_verifier = |banner: &str| -> Result<(), String> {
        let banner: CString = c_string(banner)?;
        call!(
            "_ZN4llvm16TargetPassConfig20addMachinePostPassesERKNSt7__cxx1112basic_string\
             IcSt11char_traitsIcESaIcEEE",
            (config => Handle, &CppString::new(&banner) => &CppString)
        )
    };
    add_verifier("")?;
    for name in names.iter().filter(|name| *name != "none") {
        let (pass, title) = create_pass(name)?;
        pass_manager::add_pass(manager, pass)?;
        add_verifier(&format!("After {title}"))?;
    }
    pass_manager::add_pass(
        manager,
        pass_manager::create_mir_printer(pass_manager::get_stdout()?)?,
    )?;
    pass_manager::add_pass(
        manager,
        call!("_ZN4llvm29createFreeMachineFunctionPassEv", () -> Handle)?,
    )
}

/// Returns a new instance of the pass registered as `name`, and its title.
pub fn create_pass(name: &str) -> Result<(Handle, String), String> {
    let info: Handle = pass_manager::find_pass_info(name)?;
    if info.is_null() {
        return Err(format!("run-pass {name} is not registered."));
    }
    // SAFETY: a `PassInfo` starts with its title, and LLVM never frees it.
    let (title, id): (StringRef, Handle) = unsafe {
        (
            info.cast::<StringRef>().read(),
            info.byte_add(PASS_INFO_ID_OFFSET).cast::<Handle>().read(),
        )
    };
    let pass: Handle = call!("_ZN4llvm4Pass10createPassEPKv", (id => Handle) -> Handle)?;
    Ok((pass, title.to_string()))
}
