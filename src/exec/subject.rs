//! A function, apart from any one snapshot of it: how it is called, and what it may assume.

use indexmap::IndexSet;

use super::denormal_mode::get_required_denormal_bits;
use super::float::Mode;
use super::globals::{Globals, Modules};
use super::memory::KERNEL_ARGUMENTS;
use super::shape::{Leaf, Scalar, Shapes};
use super::{Stop, launch};
use crate::code::ir::{self, Attributes, Constant, Flags};
use crate::code::mir;
use crate::gpu::{Bank, Feature, Gpu, PhysReg, Trait};

/// Function attributes and options of llc that stand for flags on every instruction.
const BLANKET_FLAGS: [(&str, Flags); 5] = [
    ("unsafe-fp-math", Flags::FAST),
    ("no-nans-fp-math", Flags::NNAN),
    ("no-infs-fp-math", Flags::NINF),
    ("no-signed-zeros-fp-math", Flags::NSZ),
    ("approx-func-fp-math", Flags::AFN),
];
const MAX_CONSTANTS: usize = 64;

/// What a function is compiled for.
#[derive(Clone)]
pub struct Target {
    pub gpu: Gpu,
    pub triple: String,
    pub features: String,
    /// llc's.
    pub options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Convention {
    Kernel,
    Function,
    /// An `amdgpu_gfx` function.
    Graphics,
    Shader,
    /// MIR with no IR to go by. Its live-ins are its arguments.
    Bare,
}

/// What stands above a narrow value in its register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extension {
    Junk,
    Zeros,
    Sign,
}

impl Extension {
    fn from_attributes(attributes: &Attributes) -> Self {
        match (attributes.has("signext"), attributes.has("zeroext")) {
            (true, _) => Self::Sign,
            (_, true) => Self::Zeros,
            _ => Self::Junk,
        }
    }
}

pub(super) struct Parameter {
    pub name: String,
    /// Empty for one that is passed by reference, whose bytes are made like any other memory.
    pub leaves: Vec<Leaf>,
    pub attributes: Attributes,
    pub extension: Extension,
    pub is_uniform: bool,
    pub is_used: bool,
    /// For a live-in of bare MIR.
    pub register: Option<PhysReg>,
}

impl Parameter {
    /// Whether `--args` counts it.
    pub fn is_scalar(&self) -> bool {
        self.leaves.iter().any(|leaf| !matches!(leaf.scalar, Scalar::Pointer(_)))
    }
}

#[allow(clippy::struct_excessive_bools, reason = "they are facts of their own")]
pub struct Subject {
    pub(super) name: String,
    pub(super) target: Target,
    pub(super) convention: Convention,
    pub(super) parameters: Vec<Parameter>,
    pub(super) result: Vec<Leaf>,
    pub(super) result_extension: Extension,
    pub(super) is_pixel_shader: bool,
    /// Where a kernel finds each parameter, and then its implicit arguments.
    pub(super) kernel_arguments: Vec<u64>,
    pub(super) globals: Globals,
    pub(super) mode: Mode,
    /// The denormal bits of `mode` that the IR requires. Other denormals may be flushed or kept.
    pub(super) required_denormals: Mode,
    /// The fast-math flags that every instruction has.
    pub(super) blanket_flags: Flags,
    pub(super) constants: Vec<i128>,
    pub(super) tests_for_null: bool,
    /// Bare MIR that writes memory.
    pub(super) stores: bool,
    pub(super) required_group: Option<[u32; 3]>,
    /// The fewest and the most threads of a workgroup.
    pub(super) group_sizes: [u32; 2],
    pub(super) preloaded: Vec<mir::Preloaded>,
    /// For a snapshot that does not list its own.
    pub(super) stack: Vec<mir::FrameObject>,
    callees: Vec<String>,
}

impl Subject {
    /// `selected` is the function's first machine code, in a document. It says how it is entered.
    pub fn from_ir(
        name: &str,
        modules: &Modules,
        selected: Option<&mir::Function>,
        target: Target,
    ) -> Result<Self, Stop> {
        let module = modules.input;
        let text = module.function(name).unwrap_or("");
        let func = ir::Function::parse(text, &modules.types).map_err(Stop::unreadable)?;
        let heading = func.heading().ok_or_else(|| Stop::unknown("its signature"))?;
        let (shapes, convention) = (Shapes::new(&modules.types), convention_of(&heading.keywords)?);
        let mut subject = Self::new(name, modules, selected, target, convention);
        for value in func.arguments() {
            let (ty, attributes) =
                func.as_argument(value).ok_or_else(|| Stop::unknown(func.name(value)))?;
            if attributes.type_in("byval").is_some() {
                return Err(Stop::unknown("an argument that is `byval`"));
            }
            let is_referenced =
                convention == Convention::Kernel && attributes.type_in("byref").is_some();
            subject.parameters.push(Parameter {
                name: func.name(value).to_owned(),
                leaves: if is_referenced { Vec::new() } else { shapes.leaves(ty)? },
                attributes: attributes.clone(),
                extension: Extension::from_attributes(attributes),
                is_uniform: convention == Convention::Kernel || attributes.has("inreg"),
                is_used: func.users(value).next().is_some(),
                register: None,
            });
        }
        subject.result = shapes.leaves(&heading.result)?;
        subject.result_extension = Extension::from_attributes(&heading.keywords);
        subject.is_pixel_shader = heading.keywords.has("amdgpu_ps");
        if convention == Convention::Kernel {
            subject.kernel_arguments = launch::lay_out_arguments(&func, &shapes, &subject.target)?;
        }
        let constants = func
            .all_insts()
            .flat_map(|inst| func.operands(inst))
            .filter_map(|&it| func.as_constant(it));
        let constants: IndexSet<&Constant> = constants.map(|it| it.part(0).unwrap_or(it)).collect();
        subject.tests_for_null = constants.contains(&Constant::Null);
        subject.constants = constants
            .iter()
            .filter_map(|it| it.as_int())
            .map(i128::from)
            .take(MAX_CONSTANTS)
            .collect();
        let bodies = subject.callees.iter().filter_map(|callee| module.function(callee));
        let has_nsz = |text: &str| text.contains(" nsz ") || text.contains(" fast ");
        subject.mode.ignores_zero_signs |= bodies.chain([text]).any(has_nsz);
        launch::check_room(&subject)?;
        Ok(subject)
    }

    pub fn from_mir(
        name: &str,
        modules: &Modules,
        function: &mir::Function,
        target: Target,
    ) -> Self {
        let mut subject = Self::new(name, modules, Some(function), target, Convention::Bare);
        subject.callees.clear();
        for register in live_ins(function) {
            let word = Leaf {
                scalar: Scalar::Int(register.bits.min(32).into()),
                offset: None,
                element: None,
            };
            subject.parameters.push(Parameter {
                name: register.to_string(),
                leaves: vec![word; register.bits.div_ceil(32).into()],
                attributes: Attributes::default(),
                extension: Extension::Junk,
                is_uniform: !matches!(register.bank, Bank::Vgpr | Bank::Agpr),
                is_used: true,
                register: Some(register),
            });
        }
        let insts = || function.all_insts().map(|inst| &function[inst]);
        let constants = insts().flat_map(|inst| &inst.operands).filter_map(mir::Operand::imm);
        subject.constants = constants
            .map(i128::from)
            .collect::<IndexSet<_>>()
            .into_iter()
            .take(MAX_CONSTANTS)
            .collect();
        subject.stores =
            insts().any(|inst| inst.opcode.memory().is_some() && inst.opcode.has(Trait::Stores));
        subject.mode.ignores_zero_signs |=
            insts().any(|inst| inst.promises(mir::Promise::NoSignedZeros));
        subject
    }

    fn new(
        name: &str,
        modules: &Modules,
        machine: Option<&mir::Function>,
        target: Target,
        convention: Convention,
    ) -> Self {
        let module = modules.lowered.unwrap_or(modules.input);
        let callees = modules.reached_from(name).into_iter().skip(1);
        let callees: Vec<String> =
            callees.filter(|it| modules.input.function(it).is_some()).collect();
        let has_option = |wanted: &str| target.options.iter().any(|it| it.contains(wanted));
        let mut blanket_flags =
            if has_option("fp-contract=fast") { Flags::CONTRACT } else { Flags::empty() };
        for (attribute, flags) in BLANKET_FLAGS {
            let mut functions = callees.iter().map(String::as_str).chain([name]);
            let has_it =
                |function| modules.input.string_attribute(function, attribute) == Some("true");
            blanket_flags.set(
                flags,
                blanket_flags.contains(flags) || has_option(attribute) || functions.any(has_it),
            );
        }
        let own = machine.unwrap_or(&mir::Function::default()).float_mode(
            module,
            name,
            target.gpu.release,
        );
        let bits = [
            (own.is_ieee, Mode::IEEE),
            (own.keeps_single_denormals, Mode::SINGLE_DENORMALS),
            (own.keeps_other_denormals, Mode::OTHER_DENORMALS),
            (machine.is_none_or(mir::Function::clamps_nan_to_zero), Mode::CLAMPS_NAN),
        ];
        let mode = Mode {
            register: bits.iter().filter(|(is_on, _)| *is_on).map(|(_, bits)| bits).sum(),
            ignores_zero_signs: own.ignores_zero_signs || blanket_flags.contains(Flags::NSZ),
        };
        let required_bits: u32 = get_required_denormal_bits(module, name, target.gpu.release);
        let sizes = module
            .string_attribute(name, "amdgpu-flat-work-group-size")
            .and_then(|it| it.split_once(','));
        let sizes = sizes.and_then(|(fewest, most)| {
            Some([fewest.trim().parse().ok()?, most.trim().parse().ok()?])
        });
        let required =
            modules.input.attached_numbers(name, "!reqd_work_group_size").unwrap_or_default();
        let required: Vec<u32> = required.iter().map(|&size| size.clamp(1, 1025) as u32).collect();
        Self {
            name: name.to_owned(),
            convention,
            parameters: Vec::new(),
            result: Vec::new(),
            result_extension: Extension::Junk,
            is_pixel_shader: false,
            kernel_arguments: vec![KERNEL_ARGUMENTS],
            globals: Globals::new(name, modules),
            mode,
            required_denormals: Mode { register: mode.register & required_bits, ..mode },
            blanket_flags,
            constants: Vec::new(),
            tests_for_null: false,
            stores: false,
            required_group: required.try_into().ok(),
            group_sizes: sizes
                .filter(|&[fewest, most]| 0 < fewest && fewest <= most && most <= 1024)
                .unwrap_or([1, 1024]),
            preloaded: machine.map_or_default(mir::Function::preloaded),
            stack: machine.map_or_default(mir::Function::frame_objects),
            callees,
            target,
        }
    }

    /// The functions of the module that it may call, however indirectly.
    pub fn callees(&self) -> &[String] {
        &self.callees
    }

    pub fn is_kernel(&self) -> bool {
        self.convention == Convention::Kernel
    }

    /// The lanes of a wave.
    pub fn wave(&self) -> usize {
        self.target.gpu.wave().into()
    }

    pub(super) fn implicit_arguments(&self) -> u64 {
        self.kernel_arguments.last().copied().unwrap_or(KERNEL_ARGUMENTS)
    }

    /// What the stack pointer counts for each byte of a lane's stack.
    pub(super) fn stack_scale(&self) -> u64 {
        let Target { gpu, features, .. } = &self.target;
        let is_flat = gpu.generation >= 11
            || gpu.has(Feature::Gfx940)
            || gpu.generation >= 9
                && features.contains("flat-scratch")
                && !features.contains("-enable-flat");
        if is_flat { 1 } else { self.wave() as u64 }
    }

    /// How many lanes a `ds_bpermute` reaches.
    pub(super) fn permute_span(&self) -> usize {
        if matches!(self.target.gpu.generation, 10 | 11) { 32 } else { self.wave() }
    }

    /// The bits of a returned scalar that the caller may rely on.
    pub(super) fn returned_bits(&self, leaf: &Leaf) -> u32 {
        let is_extended = self.result_extension != Extension::Junk && leaf.element.is_none();
        leaf.scalar.bits().max(if is_extended { 32 } else { 0 })
    }
}

fn convention_of(keywords: &Attributes) -> Result<Convention, Stop> {
    let text = keywords.to_string();
    let named =
        text.split(' ').find(|word| word.starts_with("amdgpu_") || word.starts_with("spir_k"));
    Ok(match named {
        None => Convention::Function,
        Some("amdgpu_kernel" | "spir_kernel") => Convention::Kernel,
        Some("amdgpu_gfx") => Convention::Graphics,
        Some("amdgpu_ps" | "amdgpu_vs" | "amdgpu_cs" | "amdgpu_es" | "amdgpu_ls") => {
            Convention::Shader
        }
        Some(other) => return Err(Stop::unknown(format_args!("the calling convention {other}"))),
    })
}

/// Those that the entry block lists, and those that it reads without having written them.
fn live_ins(function: &mir::Function) -> Vec<PhysReg> {
    let Some(entry) = function.blocks().next() else { return Vec::new() };
    let (mut live, mut written): (Vec<PhysReg>, Vec<PhysReg>) =
        (function[entry].live_ins().collect(), Vec::new());
    for inst in function.insts(entry).map(|inst| &function[inst]) {
        let read = inst.regs().filter(|reg| !reg.is_def() && !reg.flags.has(mir::Flags::UNDEF));
        for reg in read.filter_map(mir::RegOperand::physical) {
            if !live.iter().chain(&written).any(|known| known.overlaps(reg)) {
                live.push(reg);
            }
        }
        written
            .extend(inst.regs().filter(|reg| reg.is_def()).filter_map(mir::RegOperand::physical));
    }
    live.retain(|reg| {
        matches!(reg.bank, Bank::Vgpr | Bank::Agpr | Bank::Sgpr | Bank::Vcc | Bank::M0 | Bank::Scc)
    });
    live
}
