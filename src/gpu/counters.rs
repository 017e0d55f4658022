//! The hardware's counters of instructions in flight, and the instructions that wait on them.

use itertools::Itertools;

use super::{Feature, Gpu};

/// In the order in which gfx12's waits are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// Up to gfx9 it counts stores too.
    Load,
    /// Up to gfx11 it counts scalar memory and messages too.
    Lds,
    Export,
    Store,
    Sample,
    Bvh,
    Scalar,
}

impl Counter {
    pub const ALL: [Self; 7] =
        [Self::Load, Self::Lds, Self::Export, Self::Store, Self::Sample, Self::Bvh, Self::Scalar];

    /// As the assembly has it.
    pub fn name(self, gpu: &Gpu) -> &'static str {
        match (self, gpu.generation >= 12) {
            (Self::Load, false) => "vmcnt",
            (Self::Lds, false) => "lgkmcnt",
            (Self::Store, false) => "vscnt",
            _ => self.own_name(),
        }
    }

    fn own_name(self) -> &'static str {
        ["loadcnt", "dscnt", "expcnt", "storecnt", "samplecnt", "bvhcnt", "kmcnt"][self as usize]
    }

    /// The highest count, which waits for nothing. 0 where the GPU lacks the counter.
    pub fn most(self, gpu: &Gpu) -> u32 {
        match (self, gpu.generation) {
            (Self::Load, ..9) | (Self::Lds, ..10) => 15,
            (Self::Store, ..10) | (Self::Sample | Self::Bvh | Self::Scalar, ..12) => 0,
            (Self::Export | Self::Bvh, _) => 7,
            (Self::Scalar, _) => 31,
            _ => 63,
        }
    }
}

/// An instruction that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// `S_WAITCNT`.
    Packed,
    /// `S_WAITCNT_VSCNT`.
    Stores,
    /// gfx12's wait for this counter and for dscnt.
    WithLds(Counter),
    Single(Counter),
}

impl Wait {
    /// Those of `gpu`, in the order in which LLVM writes them.
    pub fn all(gpu: &Gpu) -> Vec<Self> {
        if gpu.generation < 12 {
            return vec![Self::Packed, Self::Stores];
        }
        let pairs = [Counter::Load, Counter::Store].map(Self::WithLds);
        pairs.into_iter().chain(Counter::ALL.map(Self::Single)).collect()
    }

    /// `name` is an opcode, soft or not, or the assembly's mnemonic.
    pub fn named(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("S_WAIT").or_else(|| name.strip_prefix("s_wait"))?;
        let counter = |name| Counter::ALL.into_iter().find(|it| it.own_name() == name);
        match rest.trim_end_matches("_soft").to_ascii_lowercase().as_str() {
            "cnt" => Some(Self::Packed),
            "cnt_vscnt" => Some(Self::Stores),
            "_loadcnt_dscnt" => Some(Self::WithLds(Counter::Load)),
            "_storecnt_dscnt" => Some(Self::WithLds(Counter::Store)),
            single => counter(single.strip_prefix('_')?).map(Self::Single),
        }
    }

    pub fn opcode(self) -> String {
        match self {
            Self::Packed => "S_WAITCNT".to_owned(),
            Self::Stores => "S_WAITCNT_VSCNT".to_owned(),
            Self::WithLds(other) => format!("S_WAIT_{}_DSCNT", other.own_name().to_uppercase()),
            Self::Single(counter) => format!("S_WAIT_{}", counter.own_name().to_uppercase()),
        }
    }

    /// In the order of the assembly.
    pub fn counters(self) -> Vec<Counter> {
        match self {
            Self::Packed => vec![Counter::Load, Counter::Export, Counter::Lds],
            Self::Stores => vec![Counter::Store],
            Self::WithLds(other) => vec![other, Counter::Lds],
            Self::Single(counter) => vec![counter],
        }
    }

    /// The bits of the immediate that hold a counter's count, lowest first.
    fn bits(self, counter: Counter, gpu: &Gpu) -> impl Iterator<Item = u32> + use<> {
        let (low, high) = match (self, counter, gpu.generation) {
            (Self::Packed, Counter::Load, 11..) => (10..16, 0..0),
            (Self::Packed, Counter::Export, 11..) => (0..3, 0..0),
            (Self::Packed, _, 11..) => (4..10, 0..0),
            (Self::Packed, Counter::Load, 9..) => (0..4, 14..16),
            (Self::Packed, Counter::Load, _) => (0..4, 0..0),
            (Self::Packed, Counter::Export, _) => (4..7, 0..0),
            (Self::Packed, ..) if gpu.generation < 10 => (8..12, 0..0),
            (Self::WithLds(_), Counter::Lds, _) => (0..6, 0..0),
            (Self::Packed | Self::WithLds(_), ..) => (8..14, 0..0),
            (Self::Stores | Self::Single(_), ..) => (0..16, 0..0),
        };
        low.chain(high)
    }

    pub fn count(self, counter: Counter, immediate: i64, gpu: &Gpu) -> u32 {
        self.bits(counter, gpu)
            .zip(0..)
            .map(|(from, to)| ((immediate >> from) as u32 & 1) << to)
            .sum()
    }

    /// A counter with no count is not waited for.
    pub fn immediate(self, count: impl Fn(Counter) -> Option<u32>, gpu: &Gpu) -> i64 {
        let field = |counter| {
            let count = i64::from(count(counter).unwrap_or(u32::MAX));
            self.bits(counter, gpu).zip(0..).map(move |(to, from)| (count >> from & 1) << to)
        };
        self.counters().into_iter().flat_map(field).sum()
    }

    /// Each counter's name and count, less those that wait for nothing.
    fn named_counts(self, immediate: i64, gpu: &Gpu) -> Vec<(&'static str, u32)> {
        let counts = self.counters().into_iter().map(|it| (it, self.count(it, immediate, gpu)));
        counts
            .filter(|&(it, count)| count != it.most(gpu))
            .map(|(it, count)| (self.name_of(it, gpu), count))
            .collect()
    }

    fn name_of(self, counter: Counter, gpu: &Gpu) -> &'static str {
        match (self, counter) {
            (Self::Packed, Counter::Load) => "vmcnt",
            (Self::Packed, Counter::Lds) => "lgkmcnt",
            _ => counter.name(gpu),
        }
    }

    /// `vmcnt(0) lgkmcnt(1)`. As in the assembly, one that waits for nothing names all its counters.
    pub fn spell(self, immediate: i64, gpu: &Gpu) -> String {
        let mut counts = self.named_counts(immediate, gpu);
        if counts.is_empty() {
            counts.extend(
                self.counters().into_iter().map(|it| (self.name_of(it, gpu), it.most(gpu))),
            );
        }
        counts.iter().map(|(name, count)| format!("{name}({count})")).join(" ")
    }

    /// `.Vmcnt_0_Lgkmcnt_1`, as MIR has a packed immediate from LLVM 23 on.
    pub fn symbol(self, immediate: i64, gpu: &Gpu) -> Option<String> {
        let word = |(name, count): &(&str, u32)| {
            format!("{}{}_{count}", name[..1].to_uppercase(), &name[1..])
        };
        let words: Vec<String> = self.named_counts(immediate, gpu).iter().map(word).collect();
        let symbol =
            if words.is_empty() { ".AllOff".to_owned() } else { format!(".{}", words.join("_")) };
        matches!(self, Self::Packed | Self::WithLds(Counter::Load)).then_some(symbol)
    }

    pub fn read_symbol(self, symbol: &str, gpu: &Gpu) -> Option<i64> {
        let words: Vec<&str> = symbol.strip_prefix('.')?.split('_').collect();
        let count = |counter| {
            let field = words
                .as_chunks::<2>()
                .0
                .iter()
                .find(|it| it[0].eq_ignore_ascii_case(self.name_of(counter, gpu)))?;
            field[1].parse().ok()
        };
        Some(self.immediate(count, gpu))
    }
}

/// The name, shift and width of each field of `S_WAITCNT_DEPCTR`.
const DEPENDENCY_FIELDS: [(&str, u32, u32); 7] = [
    ("SaSdst", 0, 1),
    ("VaVcc", 1, 1),
    ("VmVsrc", 2, 3),
    ("HoldCnt", 7, 1),
    ("VaSsrc", 8, 1),
    ("VaSdst", 9, 3),
    ("VaVdst", 12, 4),
];

/// The immediate of `S_WAITCNT_DEPCTR` for a `symbol` such as `.VaVdst_0_VmVsrc_1`.
pub fn encode_dependency_wait(symbol: &str, gpu: &Gpu) -> Option<i64> {
    // Up to LLVM 21 the bits that belong to no field are set. HoldCnt exists from gfx10.3 on.
    let all_off: i64 = match (gpu.release, gpu.has(Feature::Gfx103)) {
        (..22, _) => 0xffff,
        (_, true) => 0xff9f,
        (_, false) => 0xff1f,
    };
    let words: Vec<&str> = symbol.strip_prefix('.')?.split('_').collect();
    words.as_chunks::<2>().0.iter().try_fold(all_off, |immediate: i64, pair: &[&str; 2]| {
        let &(_, shift, width): &(&str, u32, u32) =
            DEPENDENCY_FIELDS.iter().find(|field: &&(&str, u32, u32)| field.0 == pair[0])?;
        let mask: i64 = ((1 << width) - 1) << shift;
        Some(immediate & !mask | pair[1].parse::<i64>().ok()? << shift & mask)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generation_packs_its_counts_in_its_own_way() {
        for (cpu, opcode, immediate, spelled) in [
            ("gfx803", "S_WAITCNT", 127, "lgkmcnt(0)"),
            ("gfx90a", "S_WAITCNT", 3952, "vmcnt(0)"),
            ("gfx90a", "S_WAITCNT_soft", 20338, "vmcnt(18)"),
            ("gfx1030", "S_WAITCNT", 0, "vmcnt(0) expcnt(0) lgkmcnt(0)"),
            ("gfx1100", "S_WAITCNT", 1015, "vmcnt(0)"),
            ("gfx1201", "S_WAIT_LOADCNT_DSCNT", 258, "loadcnt(1) dscnt(2)"),
        ] {
            let (gpu, wait) = (Gpu::new(cpu, "", 22), Wait::named(opcode).unwrap());
            assert_eq!(wait.spell(immediate, &gpu), spelled);
            let count = |counter| Some(wait.count(counter, immediate, &gpu));
            assert_eq!(wait.immediate(count, &gpu), immediate);
            let symbol = wait.symbol(immediate, &gpu).unwrap();
            assert_eq!(wait.read_symbol(&symbol, &gpu), Some(immediate), "{symbol}");
        }
    }
}
