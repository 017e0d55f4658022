//! Widening a uniform load of less than a dword from constant memory into an aligned dword load.

use regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::address::{Address, Addresses, Origin, Pointer};
use super::convert::Chain;
use super::{DWORD_BITS, Run, rules};
use crate::code::ir::{
    Constant, DataLayout, Function, InstId, NewInst, Opcode, Place, Type, Value,
};
use crate::steppers::printouts::{UNIFORMITY, divergent};
use crate::steppers::{Answers, Job, Need};
use crate::trace::{Decision, Fault, Finding, Kind, Question};

const OPTION: &str = "amdgpu-late-codegenprepare-widen-constant-loads";
const CONSTANT_SPACES: [u32; 2] = [4, 6];
const DWORD_BYTES: u64 = 4;
const WIDTH_INDEPENDENT_METADATA: [&str; 3] = ["!dbg", "!invariant.load", "!nontemporal"];

static WIDENABLE: Question = Question::new("widenable", Kind::Legality, "go on", "leave");
static WORTH_WIDENING: Question =
    Question::new("worth-widening", Kind::Heuristic, "go on", "leave")
        .in_function("AMDGPULateCodeGenPrepare::canWidenScalarExtLoad");
static BASE_ALIGNED: Question = Question::new("base-aligned", Kind::Legality, "widen", "leave");

pub fn is_done(decision: &Decision) -> bool {
    *decision.question == BASE_ALIGNED && decision.taken()
}

/// A load from constant memory that is aligned to less than a dword.
struct Load {
    ty: Type,
    pointer: Pointer,
    alignment: u64,
    is_simple: bool,
}

impl Load {
    fn read(func: &Function, inst: InstId) -> Option<Self> {
        let access = func.access(inst).filter(|_| func.opcode(inst) == Opcode::Load)?;
        let alignment = access.alignment.filter(|&bytes| bytes < DWORD_BYTES)?;
        let pointer = Pointer::operand(func, inst, 0)
            .filter(|pointer| CONSTANT_SPACES.contains(&pointer.space))?;
        let (ty, is_simple) = (func.type_of(inst)?.clone(), func.is_simple_access(inst));
        Some(Self { ty, pointer, alignment, is_simple })
    }

    /// Its size in bytes, or why no dword load can stand in for it.
    fn size(&self, layout: &DataLayout) -> Result<u64, Finding> {
        let ty = &self.ty;
        match layout.extent(ty).filter(|_| !ty.is_aggregate()) {
            _ if !self.is_simple => Err(Finding::refuse("NOT_SIMPLE", "it is volatile or atomic")),
            None => Err(Finding::refuse("AGGREGATE", format!("{ty} is no scalar or vector"))),
            Some(extent) if extent.size >= DWORD_BYTES => {
                Err(Finding::refuse("TOO_WIDE", format!("{ty} has {} bytes", extent.size)))
            }
            Some(extent) if self.alignment < extent.alignment => {
                let reason =
                    format!("{ty} needs align {}, and it has {}", extent.alignment, self.alignment);
                Err(Finding::refuse("MISALIGNED", reason))
            }
            Some(extent) => Ok(extent.size),
        }
    }
}

fn all_loads(func: &Function) -> impl Iterator<Item = InstId> + '_ {
    func.all_insts().filter(|&inst| func.opcode(inst) == Opcode::Load)
}

pub fn needs(job: &Job) -> Vec<Need> {
    // Few functions have such a load, and the others need not be read twice.
    let may_widen = regex!(r"addrspace\([46]\).*, align [12](?-u:\b)").is_match(job.input.text);
    let Some(func) = &may_widen.then(|| job.input.parse_ir().ok()).flatten() else {
        return Vec::new();
    };
    let layout = DataLayout::new(job.input.module);
    let addresses = Addresses { func, module: job.input.module, layout: &layout };
    let loads = all_loads(func).filter_map(|inst| Load::read(func, inst));
    let loads: Vec<_> = loads.filter(|load| load.size(&layout).is_ok()).collect();
    let is_unsettled =
        |load: &Load| addresses.stated_alignment(&addresses.split(&load.pointer).base).is_none();
    let wanted =
        [(UNIFORMITY, !loads.is_empty()), (Need::RealOutput, loads.iter().any(is_unsettled))];
    wanted.into_iter().filter_map(|(need, is_wanted)| is_wanted.then_some(need)).collect()
}

/// What is known of the input's loads.
pub struct Loads<'a> {
    layout: DataLayout<'a>,
    candidates: FxHashSet<InstId>,
    divergent: Option<FxHashSet<InstId>>,
    /// Whether the real pass raised each load to a dword's alignment.
    observed: FxHashMap<InstId, bool>,
}

impl<'a> Loads<'a> {
    pub fn new(job: &Job<'a>, answers: &Answers, func: &Function) -> Self {
        let real = answers
            .get(&Need::RealOutput)
            .and_then(|text| Function::parse(text, job.input.module).ok());
        // The pass replaces a load where it stands, so the two lists line up.
        let real = real.filter(|real| all_loads(real).count() == all_loads(func).count());
        let raised = real
            .iter()
            .flat_map(|real| all_loads(real).map(|load| Load::read(real, load).is_none()));
        Self {
            layout: DataLayout::new(job.input.module),
            candidates: all_loads(func).filter(|&inst| Load::read(func, inst).is_some()).collect(),
            divergent: divergent(func, answers),
            observed: all_loads(func).zip(raised).collect(),
        }
    }

    pub fn is_candidate(&self, inst: InstId) -> bool {
        self.candidates.contains(&inst)
    }
}

impl Run<'_> {
    pub(super) fn widen(&mut self, inst: InstId) -> Result<(), Fault> {
        let Some(load) = Load::read(&self.code.func, inst) else { return Ok(()) };
        let name = self.code.name(inst);
        let text = format!(
            "root {name}: a load of {} from constant memory, align {}",
            load.ty, load.alignment
        );
        self.code.step(&[inst], text);
        self.code.trace.enter();
        if let Some(size) = self.widenable_size(inst, &load)?
            && let Some(is_llvms_choice) = self.is_worth_widening(inst)
        {
            let address = self.addresses().split(&load.pointer);
            if self.is_base_aligned(inst, &address, is_llvms_choice) {
                self.load_dword(inst, &load, size, &address);
            }
        }
        self.code.trace.leave();
        Ok(())
    }

    fn addresses(&self) -> Addresses<'_> {
        Addresses {
            func: &self.code.func,
            module: self.job.input.module,
            layout: &self.loads.layout,
        }
    }

    fn widenable_size(&mut self, inst: InstId, load: &Load) -> Result<Option<u64>, Fault> {
        let size = load.size(&self.loads.layout);
        let name = self.code.name(inst);
        let finding = match &size {
            Ok(size) => {
                Finding::new(true, format!("it is a plain, naturally aligned {size}-byte load"))
            }
            Err(refusal) => refusal.clone(),
        };
        match (
            self.code.decide(&WIDENABLE, &[inst], &format!("can {name} be widened?"), finding),
            size,
        ) {
            (false, _) => Ok(None),
            (true, Ok(size)) => Ok(Some(size)),
            (true, Err(refusal)) => Err(self.code.fault(
                &[inst],
                format!("no dword load can stand in for {name}: {}", refusal.reason),
            )),
        }
    }

    /// If it is, says whether LLVM thinks so too.
    fn is_worth_widening(&mut self, inst: InstId) -> Option<bool> {
        let finding = if self.job.option(OPTION) == Some(false) {
            Finding::refuse("WIDENING_OFF", format!("-{OPTION} is off"))
        } else if !self.gpu_fact(self.subtarget.widens_loads, "widens loads") {
            Finding::refuse("SUBWORD_LOADS", "this GPU has scalar loads of less than a dword")
        } else if self.loads.divergent.as_ref().is_some_and(|divergent| divergent.contains(&inst)) {
            Finding::refuse("DIVERGENT", "it is divergent, so it cannot be a scalar load")
        } else {
            if self.loads.divergent.is_none() {
                self.code.leave_gap("LLVM did not tell which loads are uniform");
            }
            Finding::new(true, "it is uniform, and a scalar load reads dwords")
        };
        let found = finding.holds;
        let asked = format!("is {} worth widening?", self.code.name(inst));
        self.code.decide(&WORTH_WIDENING, &[inst], &asked, finding).then_some(found)
    }

    fn is_base_aligned(&mut self, inst: InstId, address: &Address, is_llvms_choice: bool) -> bool {
        let base = address.base.name(&self.code.func);
        let stated = self.addresses().stated_alignment(&address.base);
        let observed =
            self.loads.observed.get(&inst).copied().filter(|_| stated.is_none() && is_llvms_choice);
        let refuse = |reason: &str| Finding::refuse("BASE_UNALIGNED", reason);
        let finding = match (stated, observed) {
            (Some(bytes @ DWORD_BYTES..), _) => Finding::new(true, format!("it has align {bytes}")),
            (Some(_), _) => refuse("it has no align of 4 or more"),
            (None, Some(true)) => Finding::new(true, "LLVM knows that its two low bits are zero"),
            (None, Some(false)) => refuse("LLVM does not know that its two low bits are zero"),
            (None, None) => {
                self.code.leave_gap(format!("LLVM did not tell the alignment of {base}"));
                refuse("its low bits are not known")
            }
        };
        let subjects: Vec<_> = [inst.into()].into_iter().chain(address.base.local()).collect();
        let asked = format!("is the base {base} dword-aligned?");
        let taken = self.code.decide(&BASE_ALIGNED, &subjects, &asked, finding);
        if observed.is_some() {
            self.code.trace.mark_observed();
        }
        taken
    }

    fn load_dword(&mut self, inst: InstId, load: &Load, size: u64, address: &Address) {
        let (name, offset) = (self.code.name(inst), address.offset);
        let byte = offset & 3;
        if byte == 0 {
            self.code.func.set_alignment(inst, DWORD_BYTES);
            return self
                .code
                .step(&[inst], format!("{name} is at offset {offset}, so its align becomes 4"));
        }
        let pointer = self.dword_pointer(inst, load, &address.base, offset - byte);
        let fills_bytes = self.loads.layout.bits(&load.ty) == Some(size * 8);
        let truncates_at_once =
            !fills_bytes && self.job.settings.value(&rules::WIDEN_I1) == "trunc";
        let narrow = if truncates_at_once { load.ty.clone() } else { Type::Int(size as u32 * 8) };

        let func = &mut self.code.func;
        let shift = func.constant(&Constant::Int((byte * 8).into()));
        let mut chain = Chain::new(func, Place::Before(inst), pointer, load.pointer.ty());
        let dword =
            chain.then(None, |pointer| NewInst::load(Type::Int(DWORD_BITS), pointer, DWORD_BYTES));
        chain.then(None, |dword| NewInst::binary(Opcode::LShr, dword, shift));
        let mut result = chain.cast(None, Opcode::Trunc, narrow.clone());
        if narrow != load.ty {
            result = chain.cast(None, Opcode::BitCast, load.ty.clone());
        }
        let copies_all: bool = self.job.settings.value(&rules::WIDEN_METADATA) == "copy";
        func.copy_attachments(dword, inst, |kind: &str| {
            if copies_all { kind != "!range" } else { WIDTH_INDEPENDENT_METADATA.contains(&kind) }
        });
        func.replace_uses(inst, result.into());
        self.dead_insts.push(&mut self.code.trace, inst, name.as_str());
        let text = format!(
            "load the dword at offset {} and take {name} from its byte {byte}",
            offset - byte
        );
        self.code.step(&[inst, dword, result], text);
        if !fills_bytes && (!truncates_at_once || !matches!(load.ty, Type::Int(_))) {
            let (cast, ty) = (self.code.func.opcode(result), &load.ty);
            let story = format!(
                "{} is an invalid {cast}: {ty} does not fill its bytes",
                self.code.name(result)
            );
            self.note_invalid(result, story);
        }
    }

    /// `offset` bytes from `base`, in the load's address space.
    fn dword_pointer(&mut self, inst: InstId, load: &Load, base: &Pointer, offset: i64) -> Value {
        let (func, ty) = (&mut self.code.func, load.pointer.ty());
        let (needs_cast, bytes) = (base.ty() != ty, Constant::Int(offset.into()));
        match base.origin.clone() {
            Origin::Constant(mut pointer) => {
                if needs_cast {
                    pointer =
                        Constant::cast(Opcode::AddrSpaceCast, (base.ty(), pointer), ty.clone());
                }
                if offset != 0 {
                    pointer = Constant::byte_offset((ty, pointer), (Type::Int(64), bytes));
                }
                func.constant(&pointer)
            }
            Origin::Local(local) => {
                let bytes = (Type::Int(64), func.constant(&bytes));
                let mut chain = Chain::new(func, Place::Before(inst), local, base.ty());
                if needs_cast {
                    chain.cast(None, Opcode::AddrSpaceCast, ty);
                }
                chain.then(None, |pointer| NewInst::byte_offset(pointer, bytes)).into()
            }
        }
    }
}
