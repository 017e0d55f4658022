//! What the pass needs to know of the GPU. The real pass is run on three tiny functions with the
//! same processor and features, so the answers hold for any processor that this LLVM has.

use super::rules::SDWA_SINK;
use crate::code::ir::{Function, InstId, Module, Opcode};
use crate::gpu::{Feature, Gpu};
use crate::steppers::{Answers, Job, Need};

/// `None` is unknown.
#[derive(Clone, Copy, Default)]
pub struct Subtarget {
    pub has_legal_i16: Option<bool>,
    pub has_sdwa: Option<bool>,
    /// GPUs with scalar loads of less than a dword do not.
    pub widens_loads: Option<bool>,
}

const PROBES: &str = r"
define void @shorts(ptr addrspace(1) %p) #0 {
  %v = load <2 x i16>, ptr addrspace(1) %p
  br label %next
next:
  store <2 x i16> %v, ptr addrspace(1) %p
  ret void
}

define <4 x i8> @sdwa(ptr addrspace(1) %p) #0 {
  %v = load <4 x i8>, ptr addrspace(1) %p
  br label %next
next:
  %sum = add <4 x i8> %v, %v
  ret <4 x i8> %sum
}

define i8 @byte(ptr addrspace(4) inreg align 4 %p) #0 {
  %v = load i8, ptr addrspace(4) %p, align 1
  ret i8 %v
}
";

pub fn probe(job: &Job) -> Need {
    let attributes = [("target-cpu", job.cpu), ("target-features", job.features)];
    let given = attributes.iter().filter(|(_, value)| !value.is_empty());
    let given: Vec<_> = given.map(|(key, value)| format!("\"{key}\"=\"{value}\"")).collect();
    Need::Probe(format!("{PROBES}\nattributes #0 = {{ nounwind {} }}\n", given.join(" ")))
}

impl Subtarget {
    pub fn read(job: &Job, answers: &Answers) -> Self {
        let Some(answer) = answers.get(&probe(job)).map(Module::new) else {
            return Self::default();
        };
        let has = |function, is_wanted: fn(&Function, InstId) -> bool| {
            let func = Function::parse(answer.function(function)?, &answer).ok()?;
            Some(func.all_insts().any(|inst| is_wanted(&func, inst)))
        };
        // A release that knows no SDWA sinks cannot be asked about them.
        let can_tell_sdwa = SDWA_SINK.default_for(job.settings.release) == "on";
        Self {
            has_legal_i16: has("shorts", is_packing).map(|is_packed| !is_packed),
            has_sdwa: if can_tell_sdwa { has("sdwa", is_packing) } else { described_sdwa(job) },
            widens_loads: has("byte", is_widened),
        }
    }
}

fn is_packing(func: &Function, inst: InstId) -> bool {
    func.opcode(inst) == Opcode::BitCast
}

fn is_widened(func: &Function, inst: InstId) -> bool {
    func.access(inst).is_some_and(|access| access.alignment == Some(4))
}

fn described_sdwa(job: &Job) -> Option<bool> {
    let gpu = Gpu::new(job.cpu, job.features, job.settings.release);
    gpu.is_known.then(|| gpu.has(Feature::Sdwa))
}
