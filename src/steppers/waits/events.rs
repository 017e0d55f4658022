//! What an instruction sets in flight.

use super::rules::COUNT_WRITEBACK;
use crate::code::ir::Module;
use crate::code::mir::{Inst, MemoryOperand, Operand};
use crate::gpu::{Counter, Feature, Gpu, Memory, Trait};
use crate::steppers::Job;

pub const FLAT: u32 = 0;
pub const LDS: u32 = 3;
const PRIVATE: u32 = 5;

pub const VECTOR_LOADS: [Counter; 3] = [Counter::Load, Counter::Sample, Counter::Bvh];

/// The events of one kind finish in the order in which they were issued, but for scalar memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Event {
    VmemAccess,
    VmemReadAccess,
    VmemSamplerReadAccess,
    VmemBvhReadAccess,
    GlobalInvAccess,
    VmemWriteAccess,
    ScratchWriteAccess,
    LdsAccess,
    GdsAccess,
    SqMessage,
    SmemAccess,
    ExpGprLock,
    GdsGprLock,
    ExpPosAccess,
    ExpParamAccess,
    VmwGprLock,
    ExpLdsAccess,
}

impl Event {
    pub fn counter(self, gpu: &Gpu) -> Counter {
        match self {
            Self::VmemAccess | Self::VmemReadAccess | Self::GlobalInvAccess => Counter::Load,
            Self::VmemSamplerReadAccess | Self::VmemBvhReadAccess if gpu.generation < 12 => {
                Counter::Load
            }
            Self::VmemWriteAccess | Self::ScratchWriteAccess if gpu.generation < 10 => {
                Counter::Load
            }
            Self::VmemSamplerReadAccess => Counter::Sample,
            Self::VmemBvhReadAccess => Counter::Bvh,
            Self::VmemWriteAccess | Self::ScratchWriteAccess => Counter::Store,
            Self::SqMessage | Self::SmemAccess if gpu.generation >= 12 => Counter::Scalar,
            Self::LdsAccess | Self::GdsAccess | Self::SqMessage | Self::SmemAccess => Counter::Lds,
            _ => Counter::Export,
        }
    }

    /// The event of a plain vector load.
    pub fn for_vector_load(gpu: &Gpu) -> Self {
        match (gpu.release, gpu.generation) {
            (22, _) | (..22, ..10) => Self::VmemAccess,
            _ => Self::VmemReadAccess,
        }
    }
}

bitflags::bitflags! {
    /// The units that return vector loads. Each keeps its own in order.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Units: u8 {
        const PLAIN = 1;
        const SAMPLER = 2;
        const BVH = 4;
    }
}

/// An instruction as one GPU and release see it.
#[derive(Clone, Copy)]
pub struct Op<'a> {
    pub inst: &'a Inst,
    pub gpu: &'a Gpu,
}

impl Op<'_> {
    pub fn has(self, wanted: Trait) -> bool {
        self.inst.opcode.has_in_release(wanted, self.gpu.release)
    }

    pub fn starts(self, start: &str) -> bool {
        self.inst.opcode.text().starts_with(start)
    }

    pub fn touches_memory(self) -> bool {
        // Inline assembly lists its effects in a comment on its second operand.
        let effects = self.inst.operands.get(1).filter(|_| self.starts("INLINEASM"));
        self.has(Trait::Loads)
            || self.has(Trait::Stores)
            || matches!(effects, Some(Operand::Other(it)) if it.contains("mayload") || it.contains("maystore"))
    }

    /// Whether operand `index` only stands for the part of the result that is kept.
    pub fn ignores(self, index: usize) -> bool {
        let form = self.inst.opcode.form(self.gpu.release).filter(|it| it.is(Trait::IgnoresTied));
        form.and_then(|form| form.fields.get(index)).is_some_and(|field| field.tied_to.is_some())
    }

    fn mentions(self, word: &str) -> bool {
        self.inst.opcode.text().contains(word)
    }

    fn memory(self) -> Option<Memory> {
        self.inst.opcode.memory()
    }

    fn is_flat_encoded(self) -> bool {
        matches!(self.memory(), Some(Memory::Flat | Memory::Scratch))
    }

    fn is_buffer_or_image(self) -> bool {
        matches!(self.memory(), Some(Memory::Buffer | Memory::TypedBuffer | Memory::Image))
    }

    pub fn is_ds(self) -> bool {
        self.memory() == Some(Memory::Lds) && !self.loads_a_parameter()
    }

    fn loads_a_parameter(self) -> bool {
        self.inst.is_any(&["LDS_PARAM_LOAD", "LDS_DIRECT_LOAD", "DS_PARAM_LOAD", "DS_DIRECT_LOAD"])
    }

    /// It has a count of its own for the export counter, as its last immediate.
    pub fn interpolates(self) -> bool {
        self.starts("V_INTERP_") && self.mentions("_inreg")
    }

    pub fn is_always_gds(self) -> bool {
        self.starts("DS_GWS_") || self.mentions("_GS_REG_") || self.inst.is("DS_ORDERED_COUNT")
    }

    fn is_gds(self) -> bool {
        let last = self.inst.explicit_count().saturating_sub(1);
        let has_gds_bit = last > 0 && self.inst.imm(last - 1).is_some() && !self.mentions("BVH");
        self.is_always_gds() || has_gds_bit && self.inst.is_set(Some(last))
    }

    /// LDS DMA: a vector load whose result goes to LDS.
    pub fn is_dma(self) -> bool {
        self.has(Trait::Valu)
            && matches!(self.memory(), Some(Memory::Flat | Memory::Scratch | Memory::Buffer))
            && !self.starts("BUFFER_STORE_LDS")
    }

    /// From LLVM 23 on, the last operand of an LDS DMA load can leave its waits to `WAIT_ASYNCMARK`.
    pub fn is_async_dma(self) -> bool {
        self.gpu.release >= 23
            && self.is_dma()
            && self.memory() != Some(Memory::Scratch)
            && self.inst.is_set(self.inst.explicit_count().checked_sub(1))
    }

    /// Whether the waves of a workgroup may run on different CUs, so that none uses LDS.
    fn splits_workgroups(self, job: &Job) -> bool {
        self.gpu.has(Feature::SplitWorkgroups)
            || self.gpu.release >= 23
                && self.gpu.has(Feature::Gfx90a)
                && job.input.module.attributes(job.function).contains("\"amdgpu-tg-split\"")
    }

    fn may_reach(self, is_wanted: impl Fn(MemoryOperand) -> bool) -> bool {
        self.inst.memory.is_none() || self.inst.memory_operands().any(is_wanted)
    }

    pub fn is_vector_memory(self) -> bool {
        self.is_buffer_or_image()
            || self.is_flat_encoded() && self.may_reach(|it| it.space() != LDS)
    }

    /// The unit that returns its result, if that comes back through vector memory alone.
    pub fn unit(self) -> Option<Units> {
        let is_image = self.memory() == Some(Memory::Image);
        let samples =
            ["_SAMPLE", "_GATHER", "_GET_LOD", "_MSAA_LOAD"].iter().any(|it| self.mentions(it));
        match (is_image, samples) {
            (true, _) if self.mentions("_BVH") => Some(Units::BVH),
            (true, true) => Some(Units::SAMPLER),
            _ if self.starts("FLAT_") => None,
            _ => (self.is_flat_encoded() || self.is_buffer_or_image()).then_some(Units::PLAIN),
        }
    }

    /// Some GPUs do a sample with no filtering as a plain load.
    pub fn may_skip_the_sampler(self) -> bool {
        let plain = regex::regex!(r"^IMAGE_SAMPLE(_(CL|L|LZ|B|B_CL|D|D_CL))?(_G16)?_V\d");
        self.gpu.has(Feature::PointSampling) && plain.is_match(self.inst.opcode.text())
    }

    pub fn events(self, job: &Job) -> Vec<Event> {
        let (module, function): (&Module, &str) = (job.input.module, job.function);
        let release = self.gpu.release;
        match self.memory() {
            _ if self.loads_a_parameter() => vec![Event::ExpLdsAccess],
            Some(Memory::Lds) if !self.has(Trait::CountsAsLds) => vec![],
            Some(Memory::Lds) if self.is_gds() => vec![Event::GdsAccess, Event::GdsGprLock],
            Some(Memory::Lds) => vec![Event::LdsAccess],
            Some(Memory::Export) => vec![match self.inst.imm(0) {
                Some(32..64) => Event::ExpParamAccess,
                Some(12..=16) => Event::ExpPosAccess,
                _ => Event::ExpGprLock,
            }],
            Some(_) if self.inst.is_any(&["GLOBAL_INV", "GLOBAL_WB", "GLOBAL_WBINV"]) => {
                match (release, self.inst.is("GLOBAL_INV")) {
                    (..21, _) => vec![],
                    (_, false) => vec![Event::VmemWriteAccess],
                    (21, true) => vec![Event::VmemReadAccess],
                    (_, true) => vec![Event::GlobalInvAccess],
                }
            }
            Some(Memory::Flat | Memory::Scratch) => {
                let reaches_lds = self.has(Trait::CountsAsLds)
                    && !self.splits_workgroups(job)
                    && self.may_reach(|it| matches!(it.space(), FLAT | LDS));
                let vector = self.is_vector_memory().then(|| self.vector_event(module, function));
                vector.into_iter().chain(reaches_lds.then_some(Event::LdsAccess)).collect()
            }
            Some(_) if self.inst.is("BUFFER_WBL2") && job.settings.is_on(&COUNT_WRITEBACK) => {
                vec![Event::for_vector_load(self.gpu)]
            }
            Some(_) if ["_INV", "_WBINV", "_WBL2"].iter().any(|it| self.mentions(it)) => vec![],
            Some(_) if self.gpu.generation < 7 && self.has(Trait::Stores) => {
                vec![self.vector_event(module, function), Event::VmwGprLock]
            }
            Some(_) => vec![self.vector_event(module, function)],
            None if self.starts("S_SENDMSG") => vec![Event::SqMessage],
            None if self.has(Trait::ScalarMemory)
                || self.starts("S_GET_BARRIER_STATE")
                || self.sets_scc_late() =>
            {
                vec![Event::SmemAccess]
            }
            None => vec![],
        }
    }

    pub fn sets_scc_late(self) -> bool {
        self.starts("S_BARRIER_SIGNAL_ISFIRST") || self.starts("S_BARRIER_LEAVE")
    }

    fn vector_event(self, module: &Module, function: &str) -> Event {
        let only_writes = self.has(Trait::Stores) && self.inst.result_count() == 0;
        // From LLVM 23 on, an instruction has the same event on every GPU.
        let is_uniform: bool = self.gpu.release >= 23;
        let has_image_events: bool = is_uniform || self.gpu.generation >= 12;
        match self.unit() {
            _ if !is_uniform && (self.gpu.generation < 10 || self.is_dma()) => Event::VmemAccess,
            _ if self.is_dma() => Event::VmemReadAccess,
            _ if only_writes && self.may_reach_scratch(module, function) => {
                Event::ScratchWriteAccess
            }
            _ if only_writes => Event::VmemWriteAccess,
            Some(Units::SAMPLER) if has_image_events => Event::VmemSamplerReadAccess,
            Some(Units::BVH) if has_image_events => Event::VmemBvhReadAccess,
            _ => Event::for_vector_load(self.gpu),
        }
    }

    fn may_reach_scratch(self, module: &Module, function: &str) -> bool {
        let is_recent = self.gpu.release >= 22;
        let is_promised_away = |operand: MemoryOperand| {
            let node = operand.tag("!noalias.addrspace").and_then(|node| module.entity(node));
            let bounds = node.unwrap_or("").split("i32 ").skip(1);
            let bounds: Vec<u32> =
                bounds.filter_map(|it| it.trim_end_matches([',', ' ', '}']).parse().ok()).collect();
            is_recent
                && bounds
                    .as_chunks::<2>()
                    .0
                    .iter()
                    .any(|range| (range[0]..range[1]).contains(&PRIVATE))
        };
        let has_no_flat_scratch =
            is_recent && module.has_attribute(function, "\"amdgpu-no-flat-scratch-init\"");
        let is_buffer: bool = matches!(self.memory(), Some(Memory::Buffer | Memory::TypedBuffer));
        self.memory() == Some(Memory::Scratch)
            || (self.starts("FLAT_") || is_recent && is_buffer)
                && !has_no_flat_scratch
                && self.may_reach(|it| {
                    it.space() == PRIVATE || it.space() == FLAT && !is_promised_away(it)
                })
    }
}
