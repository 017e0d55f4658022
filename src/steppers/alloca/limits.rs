//! How much room there is for vectors and in LDS.
//!
//! That follows from the GPU, the workgroup and several attributes. So the real pass is asked: it
//! gets functions like this one with many unused allocas, and shows how many it promotes.

use std::fmt::Write;

use indexmap::IndexSet;
use regex::regex;

use super::places::{self, LDS, VECTOR};
use crate::code::ir::{Constant, DataLayout, Function, Module, Type, global_names};
use crate::steppers::{Answers, Code, Job, Need};

pub const MAX_REGS: &str = "amdgpu-promote-alloca-to-vector-max-regs";
pub const RATIO: &str = "amdgpu-promote-alloca-to-vector-vgpr-ratio";
pub const LIMIT: &str = "amdgpu-promote-alloca-to-vector-limit";
pub const WORKGROUP: &str = "amdgpu-flat-work-group-size";
pub const WAVES: &str = "amdgpu-waves-per-eu";
pub const NO_VECTORS: &str = "disable-promote-alloca-to-vector";
pub const NO_LDS: &str = "disable-promote-alloca-to-lds";

/// The vector probe's allocas: how many of each size in bytes. Taken in this order, they fill any
/// budget but for a byte, whatever the cap on their size.
const VECTORS: [(usize, u64); 5] = [(64, 64), (1, 32), (130, 4), (1, 3), (1, 2)];
/// The LDS probe has an alloca for each power of two below this one.
const LDS_BITS: u32 = 19;

/// The LDS that the function has before the pass.
pub enum Lds {
    Bytes(u64),
    /// With what may take all of it.
    Unbounded(String),
}

pub struct Limits {
    /// In bytes.
    pub budget: u64,
    /// The probe ran out of allocas before the budget did.
    pub is_budget_higher: bool,
    pub lds: Lds,
    /// The lanes of the largest workgroup, and how many whole bytes of LDS are left for each.
    pub room: Option<(u64, u64)>,
}

fn lds_in_use(job: &Job, func: &Function) -> Lds {
    let (module, layout) = (job.input.module, DataLayout::new(job.input.module));
    let is_lds =
        |&it: &_| func.as_argument(it).is_some_and(|(ty, _)| *ty == Type::Pointer { space: 3 });
    if let Some(argument) = func.arguments().find(is_lds) {
        return Lds::Unbounded(format!("the argument {} points into LDS", func.name(argument)));
    }
    let constants = func
        .all_insts()
        .flat_map(|inst| func.operands(inst))
        .filter(|&&it| !matches!(func.as_constant(it), None | Some(Constant::Text(_))));
    let mut names: IndexSet<String> =
        constants.flat_map(|&it| global_names(func.name(it))).map(String::from).collect();
    let mut sizes = Vec::new();
    for next in 0.. {
        let Some(name) = names.get_index(next).cloned() else { break };
        let Some(line) = module.entity(&format!("@{name}")).filter(|line| line.starts_with('@'))
        else {
            continue;
        };
        // What a global's initializer mentions counts as used too.
        names.extend(global_names(line).map(String::from));
        let Some(variable) = module.variable(&name).filter(|it| it.space == 3) else { continue };
        let Some(extent) = layout.extent(&variable.ty) else { continue };
        let is_external =
            !regex!(r" = (internal|private|weak\w*|linkonce\w*|common|appending) ").is_match(line);
        if extent.size == 0 && is_external {
            return Lds::Unbounded(format!("@{name} is LDS of a size that only the launch knows"));
        }
        sizes.push((
            variable.alignment.unwrap_or(extent.alignment).max(1),
            extent.size.next_multiple_of(extent.alignment),
        ));
    }
    sizes.sort_by_key(|&(alignment, _)| alignment);
    Lds::Bytes(sizes.into_iter().fold(0, |end: u64, (alignment, size)| {
        end.next_multiple_of(alignment).saturating_add(size)
    }))
}

fn probe_text(job: &Job, func: &Function) -> String {
    let own = regex!(r#""[^"]*"(="[^"]*")?|\balwaysinline\b"#)
        .find_iter(job.input.module.attributes(job.function));
    let attributes: Vec<&str> = own
        .map(|it| it.as_str())
        .filter(|it| !it.contains(MAX_REGS) && !it.starts_with("\"amdgpu-no-"))
        .collect();
    let (mut text, mut parameter, mut first) = (String::new(), "", "");
    match lds_in_use(job, func) {
        Lds::Unbounded(_) => parameter = "ptr addrspace(3) %lds",
        Lds::Bytes(0) => {}
        Lds::Bytes(bytes) => {
            text = format!("@lds = internal addrspace(3) global [{bytes} x i8] poison, align 1\n");
            first = "  store i8 0, ptr addrspace(3) @lds\n";
        }
    }
    let mut define = |name: &str, types: Vec<(u64, String)>| {
        let convention = func.convention().unwrap_or("");
        let _ = write!(
            text,
            "define {convention} void @{name}({parameter}) {}{} {{\n{first}",
            attributes.join(" "),
            job.required_size()
        );
        for (index, (bytes, ty)) in types.iter().enumerate() {
            let _ = writeln!(text, "  %a{index}.{bytes} = alloca {ty}, align 1, addrspace(5)");
        }
        text.push_str("  ret void\n}\n");
    };
    let array = |bytes: u64| {
        (
            bytes,
            if bytes > 4 { format!("[{} x i32]", bytes / 4) } else { format!("[{bytes} x i8]") },
        )
    };
    let vectors =
        || VECTORS.iter().flat_map(|&(count, bytes)| std::iter::repeat_n(array(bytes), count));
    define("even", vectors().collect());
    define("odd", [array(3)].into_iter().chain(vectors()).collect());
    let sizes = [0].into_iter().chain((0..LDS_BITS).rev().map(|bit| 1 << bit));
    define("slices", sizes.map(|bytes| (bytes, format!("{{ [{bytes} x i8] }}"))).collect());
    text
}

pub fn probe(job: &Job, func: &Function) -> Need {
    Need::Probe(probe_text(job, func))
}

impl Limits {
    pub fn read(job: &Job, func: &Function, answers: &Answers) -> Option<Self> {
        let (asked, answer) =
            (Module::new(probe_text(job, func)), Module::new(answers.get(&probe(job, func))?));
        let sides = |name| {
            Some((Code { text: asked.function(name)?, module: &asked }, answer.function(name)?))
        };
        let bytes_in = |name, wanted: &str| {
            let (before, after) = sides(name)?;
            let placed =
                places::between(before, after).into_iter().filter(|(_, place)| place == wanted);
            Some(
                placed
                    .filter_map(|(name, _)| name.rsplit('.').next()?.parse::<u64>().ok())
                    .sum::<u64>(),
            )
        };
        let (before, after) = sides("slices")?;
        let lanes = places::new_arrays(before, after).into_values().next();
        let budget = bytes_in("even", VECTOR)?.max(bytes_in("odd", VECTOR)?);
        Some(Self {
            budget,
            is_budget_higher: budget
                >= VECTORS.iter().map(|&(count, bytes)| count as u64 * bytes).sum(),
            lds: lds_in_use(job, func),
            room: lanes.zip(bytes_in("slices", LDS)),
        })
    }
}

/// The function's attribute, if this release reads it.
fn own_attribute<'a>(job: &Job<'a>, name: &str) -> Option<&'a str> {
    let is_read = [WORKGROUP, WAVES].contains(&name)
        || [MAX_REGS, RATIO].contains(&name) && job.settings.release >= 21;
    job.input.module.string_attribute(job.function, name).filter(|_| is_read)
}

/// An option of the pass that is also an attribute. The option wins, and LLVM keeps 32 bits.
pub fn setting(job: &Job, name: &str) -> Option<u64> {
    let stated: u64 = job.option_value(name).or_else(|| own_attribute(job, name))?.parse().ok()?;
    Some((stated as u32).into())
}

/// The option or attribute `name` as the user wrote it, if they did.
pub fn as_given(job: &Job, name: &str) -> Option<String> {
    let option = job.option_value(name).map(|value| format!("the option -{name}={value}"));
    option.or_else(|| Some(format!("the attribute \"{name}\"=\"{}\"", own_attribute(job, name)?)))
}
