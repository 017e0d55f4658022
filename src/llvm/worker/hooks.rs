//! A hook around each pass that the legacy pass manager runs.
//!
//! The method that runs a pass is replaced in the vtable of its class. No pass is added, so the pass
//! managers are not split and the compile is the same.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::library::{Handle, StringRef, function, read_field};

const WORD: usize = size_of::<usize>();
/// The offsets in a `Pass` of its `AnalysisResolver` and of its `PassKind`.
const RESOLVER_OFFSET: usize = WORD;
const KIND_OFFSET: usize = 3 * WORD;
/// The offset in an `AnalysisResolver` of its `PMDataManager`.
const MANAGER_OFFSET: usize = 3 * WORD;
/// The offset in a `PMDataManager` of its `SmallVector` of passes.
const PASSES_OFFSET: usize = 2 * WORD;
/// The vtable slot of `Pass::getPassName`.
const NAME_SLOT: usize = 2;
/// How many slots `Pass::getAsPMDataManager` lies in front of the first one of a subclass.
const AS_MANAGER_DISTANCE: usize = 3;

/// `runOnFunction`, `runOnModule` or `runOnSCC`. It returns whether the pass changed anything.
type RunMethod = extern "C" fn(Handle, Handle) -> bool;

/// What a pass runs on, from LLVM's `PassKind`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// A loop or a region. These passes have no hook, but their manager has.
    Blocks,
    Function,
    CallGraph,
    Module,
}

pub struct ScheduledPass {
    pub handle: Handle,
    pub unit: Unit,
    pub title: String,
    /// The index of the manager that holds it, unless that is the outermost one.
    pub parent: Option<usize>,
}

pub trait Observer {
    /// Called in place of the pass at `index` on `unit`. `run` runs it.
    fn run_pass(&self, index: usize, unit: Handle, run: &dyn Fn() -> bool) -> bool;
}

#[derive(Default)]
struct Hooks {
    /// The replaced method of each vtable.
    methods: FxHashMap<Handle, RunMethod>,
    passes: FxHashMap<Handle, (usize, Rc<dyn Observer>)>,
}

thread_local!(static HOOKS: RefCell<Hooks> = RefCell::default());

/// Every pass in the order of execution, a manager before its passes, including those that LLVM
/// schedules on behalf of others. `added` are the passes that were given to the pass manager.
/// Returns `None` if the library has another layout.
pub fn list_scheduled_passes(added: &[Handle]) -> Option<Vec<ScheduledPass>> {
    let slot: usize = find_run_slot()?;
    // SAFETY: `added` are live passes, and each pointer is checked before it is followed.
    unsafe {
        let get_manager = |pass: Handle| {
            let resolver: Handle = read_field(pass, RESOLVER_OFFSET);
            (!resolver.is_null()).then(|| read_field::<Handle>(resolver, MANAGER_OFFSET))
        };
        let mut module_passes = added.iter().filter(|pass| get_unit(**pass) == Unit::Module);
        // An immutable pass is a module pass too, but its manager does not list it.
        let outermost: Handle = module_passes.find_map(|pass: &Handle| {
            get_manager(*pass).filter(|&manager: &Handle| get_passes(manager).contains(pass))
        })?;
        let mut passes: Vec<ScheduledPass> = Vec::new();
        let mut stack: Vec<(Handle, Option<usize>)> =
            get_passes(outermost).iter().rev().map(|&pass: &Handle| (pass, None)).collect();
        while let Some((handle, parent)) = stack.pop() {
            let vtable: Handle = read_field(handle, 0);
            let get_name: extern "C" fn(Handle) -> StringRef<'static> =
                read_field(vtable, NAME_SLOT * WORD);
            let as_manager: extern "C" fn(Handle) -> Handle =
                read_field(vtable, (slot - AS_MANAGER_DISTANCE) * WORD);
            let (manager, index): (Handle, usize) = (as_manager(handle), passes.len());
            if !manager.is_null() {
                stack.extend(get_passes(manager).iter().rev().map(|&pass| (pass, Some(index))));
            }
            let title: String = get_name(handle).to_string();
            passes.push(ScheduledPass { handle, unit: get_unit(handle), title, parent });
        }
        Some(passes)
    }
}

/// Has `observer` called in place of each of `passes`. Returns `None`, and calls it for
/// no pass, if a vtable cannot be written.
pub fn install_hooks(passes: &[(Handle, Unit)], observer: &Rc<dyn Observer>) -> Option<()> {
    let first_slot: usize = find_run_slot()?;
    HOOKS.with_borrow_mut(|hooks: &mut Hooks| {
        for &(pass, unit) in passes {
            // SAFETY: `pass` is a live object with a vtable.
            let vtable: Handle = unsafe { read_field(pass, 0) };
            if unit != Unit::Blocks && !hooks.methods.contains_key(&vtable) {
                // A call-graph pass declares `doInitialization` first.
                let slot: usize = first_slot + usize::from(unit == Unit::CallGraph);
                // SAFETY: the first virtual method of each of these kinds of pass runs it.
                let method = unsafe { replace_method(vtable.cast::<RunMethod>().add(slot)) }?;
                hooks.methods.insert(vtable, method);
            }
        }
        let indexed = passes.iter().enumerate();
        hooks.passes =
            indexed.map(|(index, pass)| (pass.0, (index, Rc::clone(observer)))).collect();
        Some(())
    })
}

extern "C" fn run_hook(pass: Handle, unit: Handle) -> bool {
    // SAFETY: LLVM calls this through the vtable of `pass`.
    let vtable: Handle = unsafe { read_field(pass, 0) };
    let (method, hook) = HOOKS
        .with_borrow(|hooks: &Hooks| (hooks.methods[&vtable], hooks.passes.get(&pass).cloned()));
    match hook {
        Some((index, observer)) => observer.run_pass(index, unit, &|| method(pass, unit)),
        // An instance that another pass runs for itself.
        None => method(pass, unit),
    }
}

/// The vtable slot of `runOnFunction`, which is 16 or 17 in the supported releases.
fn find_run_slot() -> Option<usize> {
    const HEADER_WORDS: usize = 2;
    const MAX_SLOT: usize = 20;
    // SAFETY: only the addresses of the symbols are used, and the vtable has over `MAX_SLOT` slots.
    unsafe {
        let vtable: Handle = function("_ZTVN4llvm19MachineFunctionPassE").ok()?;
        let method: Handle =
            function("_ZN4llvm19MachineFunctionPass13runOnFunctionERNS_8FunctionE").ok()?;
        (0..MAX_SLOT)
            .find(|slot| read_field::<Handle>(vtable, (HEADER_WORDS + slot) * WORD) == method)
    }
}

/// # Safety
/// `slot` must be in a vtable, and no other thread may run LLVM.
unsafe fn replace_method(slot: *mut RunMethod) -> Option<RunMethod> {
    let page_size: usize = rustix::param::page_size();
    let page = slot.map_addr(|address: usize| address / page_size * page_size);
    // SAFETY: the page holds relocated constants, and stays readable.
    unsafe {
        (libc::mprotect(page.cast(), page_size, libc::PROT_READ | libc::PROT_WRITE) == 0)
            .then(|| slot.replace(run_hook))
    }
}

/// # Safety
/// `pass` must be a live `Pass`.
unsafe fn get_unit(pass: Handle) -> Unit {
    // SAFETY: the caller vouches for the object.
    match unsafe { read_field::<u32>(pass, KIND_OFFSET) } {
        2 => Unit::Function,
        3 => Unit::CallGraph,
        4 => Unit::Module,
        _ => Unit::Blocks,
    }
}

/// # Safety
/// `manager` must be a live `PMDataManager`, to which no pass is added while the result is in use.
unsafe fn get_passes<'a>(manager: Handle) -> &'a [Handle] {
    // SAFETY: a `SmallVector` starts with its pointer and its 32-bit length.
    unsafe {
        let length: u32 = read_field(manager, PASSES_OFFSET + WORD);
        std::slice::from_raw_parts(read_field(manager, PASSES_OFFSET), length as usize)
    }
}
