//! Where divergence starts, and what is uniform whatever its operands.
//!
//! LLVM keeps both as tables that nothing exposes. So each distinct call goes into a probe twice,
//! with no real operands: once in plain code, where only a source is divergent, and once in a cycle
//! that lanes enter at two blocks, where all is divergent but what never is.

use std::fmt::Write;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::code::ir::{Detail, Function, Global, InstId, Module, Opcode, Type, Value};
use crate::code::line::{defined_names, names};
use crate::steppers::known_bits::{TrailingZeros, count_trailing_zeros};
use crate::steppers::{Answers, Job, Need};

/// Stands for the names of one copy of a shape.
const COPY: &str = "\0";
const WORKITEM_X: &str = "llvm.amdgcn.workitem.id.x";
const TARGET_ATTRIBUTES: [&str; 4] =
    ["target-cpu", "target-features", "amdgpu-flat-work-group-size", "amdgpu-no-wwm"];
/// It takes a function, for which the probe has no placeholder that the verifier accepts.
const WHOLE_WAVE_CALL: &str = "llvm.amdgcn.call.whole.wave";
const WAVE_SHUFFLE: &str = "llvm.amdgcn.wave.shuffle.";

pub enum Seed {
    /// With what makes it one, as the rest of a sentence that starts with its name.
    Source(String),
    AlwaysUniform(String),
    /// Uniform if its value or its lane index is.
    Shuffle,
}

pub struct Probe {
    module: String,
    shapes: IndexSet<String>,
    shape_of: FxHashMap<InstId, usize>,
}

/// What the probe showed.
pub struct Tables {
    probe: Probe,
    /// The names in the probe that are divergent.
    divergent: IndexSet<String>,
}

impl Probe {
    /// Functions with the same calls have the same probe, and so share its run.
    pub fn new(job: &Job, func: &Function) -> Self {
        let module = job.input.module;
        let mut declarations = IndexSet::new();
        let found = func.all_insts().filter(|&inst| func.has_result(inst) && !func.is_opaque(inst));
        let found: Vec<_> = found
            .filter_map(|inst| Some((inst, shape(func, module, inst, &mut declarations)?)))
            .collect();
        let mut shapes: IndexSet<String> = found.iter().map(|(_, shape)| shape.clone()).collect();
        shapes.sort();
        declarations.sort();
        let shape_of =
            found.iter().filter_map(|(inst, it)| Some((*inst, shapes.get_index_of(it)?))).collect();
        let copies = |stem: &str| -> String {
            shapes
                .iter()
                .zip(0..)
                .map(|(shape, index)| shape.replace(COPY, &format!("%{stem}{index}")))
                .collect()
        };
        let attribute = |name| {
            let key: String = format!("\"{name}\"");
            let flag: Option<&str> = module.has_attribute(job.function, &key).then_some("");
            Some(format!(" {key}=\"{}\"", module.string_attribute(job.function, name).or(flag)?))
        };
        let attributes: String = TARGET_ATTRIBUTES.into_iter().filter_map(attribute).collect();
        let mut text = format!(
            "define void @probe(i1 %lane){attributes}{} {{\n{}  br i1 %lane, label %one, label %other\n\
             one:\n{}  br label %other\nother:\n  br label %one\n}}\n{}",
            job.required_size(),
            copies("plain"),
            copies("tangled"),
            declarations.into_iter().collect::<String>()
        );
        let mut types: IndexSet<String> = names(&text).map(String::from).collect();
        for next in 0.. {
            let Some(name) = types.get_index(next) else { break };
            let Some(definition) = module.entity(name) else { continue };
            text = format!("{definition}\n{text}");
            types.extend(names(definition).map(String::from));
        }
        Self { module: text, shapes, shape_of }
    }

    pub fn need(&self) -> Need {
        Need::ProbePrintout { pass: "print<uniformity>", module: self.module.clone() }
    }

    pub fn read(self, answers: &Answers) -> Option<Tables> {
        let marked = answers
            .get(&self.need())?
            .lines()
            .filter_map(|it| it.trim().strip_prefix("DIVERGENT:"));
        let divergent = marked.filter_map(|it| defined_names(it).next().or(names(it).next()));
        Some(Tables { divergent: divergent.map(String::from).collect(), probe: self })
    }
}

/// The lines that ask LLVM about `inst`, if only its tables can tell.
fn shape(
    func: &Function,
    module: &Module,
    inst: InstId,
    declarations: &mut IndexSet<String>,
) -> Option<String> {
    let mut call = |inst| call_shape(func, module, inst, declarations);
    let operand = |index: usize| func.operands(inst).get(index).copied();
    let on = |inner: String, text: String| format!("  {COPY}.in = {inner}\n  {COPY} = {text}\n");
    Some(match (func.opcode(inst), &func.operation(inst).detail) {
        (Opcode::Call, _) => format!("  {COPY} = {}\n", call(inst)?),
        (Opcode::ExtractValue, Detail::Indices(indices)) => {
            let (ty, whole) = func.typed_operand(inst, 0)?;
            let indices: Vec<_> = indices.iter().map(u32::to_string).collect();
            on(call(whole.inst()?)?, format!("extractvalue {ty} {COPY}.in, {}", indices.join(", ")))
        }
        (opcode @ (Opcode::LShr | Opcode::AShr), _) => {
            let bits = func.as_constant(operand(1)?)?.as_int()?;
            on(call(as_id_call(func, operand(0)?)?)?, format!("{opcode} i32 {COPY}.in, {bits}"))
        }
        (Opcode::And, _) => {
            let (id, mask): (InstId, Value) = find_id_mask(func, inst)?;
            let zeros: u32 = count_trailing_zeros(func, mask).count;
            on(
                call(id).filter(|_| zeros > 0)?,
                format!("and i32 {COPY}.in, {}", -1_i32 << zeros.min(31)),
            )
        }
        (Opcode::AddrSpaceCast, _) => {
            format!(
                "  {COPY} = addrspacecast {} poison to {}\n",
                func.operand_type(inst, 0)?,
                func.type_of(inst)?
            )
        }
        _ => return None,
    })
}

fn as_id_call(func: &Function, value: Value) -> Option<InstId> {
    value.inst().filter(|&inst: &InstId| {
        func.callee(inst).is_some_and(|callee: &Global| callee.name() == WORKITEM_X)
    })
}

/// Returns the id and the mask if `inst` is an `and` of the work-item's x id.
pub fn find_id_mask(func: &Function, inst: InstId) -> Option<(InstId, Value)> {
    let (Opcode::And, &[left, right]) = (func.opcode(inst), func.operands(inst)) else {
        return None;
    };
    as_id_call(func, left).zip(Some(right)).or(as_id_call(func, right).zip(Some(left)))
}

/// Returns an instruction whose known bits LLVM may use to make a masked id uniform, and which the
/// stepper does not model.
pub fn find_unmodelled_mask(job: &Job, func: &Function) -> Option<InstId> {
    const LOG2_MAX_WAVE_SIZE: u32 = 6;
    if job.required_size().is_empty() {
        return None;
    }
    func.all_insts().find_map(|inst: InstId| {
        let zeros: TrailingZeros = count_trailing_zeros(func, find_id_mask(func, inst)?.1);
        zeros.unmodelled.filter(|_| zeros.count < LOG2_MAX_WAVE_SIZE)
    })
}

pub fn has_no_divergence_source(func: &Function, module: &Module, inst: InstId) -> bool {
    const ATTRIBUTE: &str = "nodivergencesource";
    let own = func.call(inst).map_or_default(|call| call.attributes.to_string());
    own.split(' ').any(|word| {
        word == ATTRIBUTE || module.entity(word).is_some_and(|it| it.contains(ATTRIBUTE))
    }) || func.callee(inst).is_some_and(|callee| module.has_attribute(&callee.name(), ATTRIBUTE))
}

fn is_assembly(func: &Function, inst: InstId) -> bool {
    func.operands(inst).first().is_some_and(|&callee| func.name(callee).starts_with("asm "))
}

/// A call of a target's intrinsic or of inline assembly, with poison for all but its immediates.
fn call_shape(
    func: &Function,
    module: &Module,
    inst: InstId,
    declarations: &mut IndexSet<String>,
) -> Option<String> {
    let (call, result) =
        (func.call(inst).filter(|_| func.opcode(inst) == Opcode::Call)?, func.type_of(inst)?);
    let is_listed =
        |name: &str| name.starts_with("llvm.amdgcn.") || name.starts_with("llvm.read_register");
    let intrinsic =
        func.callee(inst).filter(|callee| is_listed(&callee.name()) && call.signature.is_none());
    let is_promised: bool = has_no_divergence_source(func, module, inst);
    if intrinsic.is_none() && !is_assembly(func, inst) {
        return is_promised.then(|| format!("call {result} poison() nodivergencesource"));
    }
    let declared =
        intrinsic.and_then(|callee| module.signature(callee)).map_or_default(|it| it.parameters);
    let (mut types, mut arguments) = (Vec::new(), Vec::new());
    for (index, attributes) in call.arguments.iter().enumerate() {
        let (ty, value) = func.typed_operand(inst, index + 1)?;
        let (mut text, name) = (ty.to_string(), func.name(value));
        types.push(text.clone());
        let _ = match declared.get(index) {
            Some(it) if it.has("immarg") => write!(text, " {name}"),
            _ if matches!(ty, Type::Other(_)) => {
                write!(
                    text,
                    " {}",
                    module.entity(name).and_then(|it| it.split_once(" = ")).map_or(name, |it| it.1)
                )
            }
            _ if intrinsic.is_none() => write!(text, "{attributes} poison"),
            _ => write!(text, " poison"),
        };
        arguments.push(text);
    }
    let callee = func.name(func.operands(inst)[0]);
    declarations
        .extend(intrinsic.map(|_| format!("declare {result} {callee}({})\n", types.join(", "))));
    let attribute: &str = if is_promised { " nodivergencesource" } else { "" };
    Some(format!("call {result} {callee}({}){attribute}", arguments.join(", ")))
}

impl Tables {
    pub fn has_one_lane(&self) -> bool {
        !self.divergent.contains("%lane")
    }

    pub fn shapes(&self) -> usize {
        self.probe.shapes.len()
    }

    fn probed(&self, func: &Function, inst: InstId, shape: usize) -> Option<Seed> {
        let [plain, tangled] =
            ["plain", "tangled"].map(|stem| self.divergent.contains(&format!("%{stem}{shape}")));
        let callee = |inst| match func.callee(inst) {
            _ if is_assembly(func, inst) => "inline assembly".to_owned(),
            Some(callee) => callee.name().into_owned(),
            None => "an indirect call".to_owned(),
        };
        let inner =
            func.operand_insts(inst).find(|&it| func.call(it).is_some()).map_or_default(callee);
        Some(match (func.opcode(inst), plain, tangled) {
            (Opcode::Call, true, _) if is_assembly(func, inst) => Seed::Source("comes from inline assembly, in a vector register".into()),
            (Opcode::Call, true, _) => Seed::Source(format!("comes from {}, which gives each lane its own result", callee(inst))),
            (Opcode::AddrSpaceCast, true, _) => Seed::Source("points into a lane's own scratch".into()),
            (_, true, _) | (_, _, true) => return None,
            // The probe's operands are uniform, so a rule on the operands looks like an override.
            (Opcode::Call, ..) if callee(inst).starts_with(WAVE_SHUFFLE) => Seed::Shuffle,
            (Opcode::Call, ..) => Seed::AlwaysUniform(format!("comes from {}, which gives the wave one result", callee(inst))),
            (Opcode::ExtractValue, ..) => Seed::AlwaysUniform(format!("is a part of {inner}'s result that is the same for the wave")),
            _ => Seed::AlwaysUniform("keeps only bits of the work-item's id that a wave shares, by !reqd_work_group_size".into()),
        })
    }
}

pub fn of_argument(func: &Function, argument: Value) -> Option<String> {
    let has = |attribute| {
        func.as_argument(argument).is_some_and(|(_, it)| it.to_string().contains(attribute))
    };
    let is_shader = func.convention().is_some_and(|it| it.starts_with("amdgpu_"));
    let is_scalar = func.is_kernel() || has(" inreg") || is_shader && has(" byval(");
    (!is_scalar).then(|| {
        "is an argument that comes in a VGPR: it lacks inreg, and this is no kernel".to_owned()
    })
}

pub fn of_inst(func: &Function, inst: InstId, tables: Option<&Tables>) -> Option<Seed> {
    if let Some((tables, &shape)) = tables.and_then(|it| Some((it, it.probe.shape_of.get(&inst)?)))
    {
        return tables.probed(func, inst, shape);
    }
    Some(Seed::Source(match (func.opcode(inst), func.address(inst)) {
        (Opcode::Load, Some((_, 5))) => {
            "is loaded from private memory, of which each lane has its own".to_owned()
        }
        (Opcode::Load, Some((_, 0))) => {
            "is loaded through a flat pointer, which may point into a lane's own memory".to_owned()
        }
        (Opcode::AtomicRmw | Opcode::CmpXchg, _) => {
            "comes from an atomic, which the lanes do one after another".to_owned()
        }
        (Opcode::Call, _)
            if func.callee(inst).is_some_and(|callee: &Global| {
                callee.is_intrinsic() && !callee.name().starts_with(WHOLE_WAVE_CALL)
            }) =>
        {
            return None;
        }
        (Opcode::Call | Opcode::Invoke, _) => {
            "comes from a call, whose result LLVM takes to differ between lanes".to_owned()
        }
        _ => return None,
    }))
}

/// Whether `inst` is one of the intrinsics that turn a branch into a mask of lanes, or a part of one.
pub fn is_plumbing(func: &Function, inst: InstId) -> bool {
    let whole =
        func.operand_insts(inst).next().filter(|_| func.opcode(inst) == Opcode::ExtractValue);
    let is_control = |name: &str| ["if.", "else.", "loop."].iter().any(|it| name.starts_with(it));
    func.callee(whole.unwrap_or(inst))
        .is_some_and(|it| it.name().strip_prefix("llvm.amdgcn.").is_some_and(is_control))
}
