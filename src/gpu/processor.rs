//! A GPU as a set of features: its own, then those that the user switches on and off.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::table::{self, RELEASES};

/// Stands in for a GPU that is not described.
const STAND_IN: &str = "gfx1200";

const GENERATIONS: [(&str, u8); 7] = [
    ("gfx12", 12),
    ("gfx11", 11),
    ("gfx10", 10),
    ("gfx9", 9),
    ("volcanic-islands", 8),
    ("sea-islands", 7),
    ("southern-islands", 6),
];

/// The features that something here depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    AddWithoutCarry,
    Agprs,
    AlignedTuples,
    /// src1 of a DPP instruction takes SGPRs and constants.
    DppScalarSource,
    /// Memory instructions take AGPRs.
    Gfx90a,
    Gfx940,
    Gfx103,
    Gfx11,
    Gfx1250,
    HalfInsts,
    InlineInverse2Pi,
    Literals64,
    /// A matrix accumulator misreads inline constants.
    MfmaInlineBug,
    /// The scalar half-precision transcendentals misread inline constants.
    NoScalarHalfInline,
    PackedF32,
    /// 16-bit values have half a VGPR each.
    RealTrue16,
    Sdwa,
    /// The 16-bit opcodes are those of gfx11.
    True16,
    Vop3Literal,
    Wave16,
    Wave32,
    Wave64,
    AutoWaitAtBarrier,
    /// A barrier needs no memory instruction to have finished.
    BackOffBarrier,
    /// A load into half a VGPR may touch the other half.
    HalfLoadsWriteAll,
    /// Half as many VGPRs again.
    MoreVgprs,
    LoadsWriteInOrder,
    /// A sample may be done as a plain load.
    PointSampling,
    PreciseMemory,
    SplitWorkgroups,
}

impl Feature {
    /// A feature that a release renamed has an entry for each name.
    pub const NAMES: [(&str, Self); 31] = [
        ("add-no-carry-insts", Self::AddWithoutCarry),
        ("mai-insts", Self::Agprs),
        ("vgpr-align2", Self::AlignedTuples),
        ("dpp-src1-sgpr", Self::DppScalarSource),
        ("gfx90a-insts", Self::Gfx90a),
        ("gfx940-insts", Self::Gfx940),
        ("gfx10-3-insts", Self::Gfx103),
        ("gfx11-insts", Self::Gfx11),
        ("gfx1250-insts", Self::Gfx1250),
        ("16-bit-insts", Self::HalfInsts),
        ("inv-2pi-inline-imm", Self::InlineInverse2Pi),
        ("64-bit-literals", Self::Literals64),
        ("mfma-inline-literal-bug", Self::MfmaInlineBug),
        ("no-f16-pseudo-scalar-trans-inline-constants", Self::NoScalarHalfInline),
        ("packed-fp32-ops", Self::PackedF32),
        ("real-true16", Self::RealTrue16),
        ("sdwa", Self::Sdwa),
        ("true16", Self::True16),
        ("vop3-literal", Self::Vop3Literal),
        ("wavefrontsize16", Self::Wave16),
        ("wavefrontsize32", Self::Wave32),
        ("wavefrontsize64", Self::Wave64),
        ("auto-waitcnt-before-barrier", Self::AutoWaitAtBarrier),
        ("back-off-barrier", Self::BackOffBarrier),
        ("d16-write-vgpr32", Self::HalfLoadsWriteAll),
        ("allocate1_5xvgprs", Self::MoreVgprs),
        ("1536-physical-vgprs", Self::MoreVgprs),
        ("vmem-write-vgpr-in-order", Self::LoadsWriteInOrder),
        ("point-sample-accel", Self::PointSampling),
        ("precise-memory", Self::PreciseMemory),
        ("tgsplit", Self::SplitWorkgroups),
    ];
}

/// GPUs or features, and the features that each brings with it.
struct Row {
    releases: RangeInclusive<u32>,
    is_gpu: bool,
    names: &'static str,
    implied: &'static str,
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let row = |line| {
        let [kind, names, implied] = table::fields(line);
        let (kind, releases) = kind.split_once(' ')?;
        Some(Row { releases: table::releases(releases)?, is_gpu: kind == "gpu", names, implied })
    };
    table::lines(include_str!("processors.txt")).filter_map(row).collect()
});

/// The features that are on, kept as LLVM keeps them: a feature is on only with all that it implies.
struct Switchboard {
    implied: FxHashMap<&'static str, &'static str>,
    on: FxHashSet<&'static str>,
}

impl Switchboard {
    fn new(release: u32) -> Self {
        let rows =
            ROWS.iter().filter(|row| !row.is_gpu && table::distance(&row.releases, release) == 0);
        let implied = rows.flat_map(|row| row.names.split(' ').map(|name| (name, row.implied)));
        Self { implied: implied.collect(), on: FxHashSet::default() }
    }

    fn turn_on(&mut self, names: &str) {
        for name in names.split(' ') {
            if let Some((&name, &implied)) = self.implied.get_key_value(name)
                && self.on.insert(name)
            {
                self.turn_on(implied);
            }
        }
    }

    /// So `-vop3-literal` also takes `gfx10` from a GPU, and with it the second scalar read.
    fn turn_off(&mut self, name: &str) {
        if self.on.remove(name) {
            let needs_it = |other: &&str| self.implied[other].split(' ').any(|own| own == name);
            for other in self.on.iter().copied().filter(needs_it).collect::<Vec<_>>() {
                self.turn_off(other);
            }
        }
    }

    fn generation(&self) -> u8 {
        GENERATIONS.iter().find(|(name, _)| self.on.contains(name)).map_or(6, |(_, number)| *number)
    }

    fn features(&self) -> u32 {
        let on = Feature::NAMES.iter().filter(|(name, _)| self.on.contains(name));
        on.map(|&(_, feature)| 1 << feature as u32).sum()
    }
}

/// A GPU with its features, as one release of LLVM sees it.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub name: String,
    pub release: u32,
    pub generation: u8,
    /// False where gfx12 stands in for a GPU that has other rules.
    pub is_known: bool,
    /// Switched features have changed its generation, so that it has one's opcodes and another's
    /// encodings.
    pub is_hybrid: bool,
    /// A switched feature whose effect is not described.
    pub unmodelled: Option<String>,
    features: u32,
}

impl Gpu {
    /// `switches` is as `-mattr` takes it: `+wavefrontsize64,-xnack`.
    pub fn new(cpu: &str, switches: &str, release: u32) -> Self {
        let board_of = |cpu: &str| {
            let is_its = |row: &&Row| row.is_gpu && row.names.split(' ').any(|name| name == cpu);
            let mut rows = ROWS.iter().filter(is_its);
            let row = rows.find(|row| table::distance(&row.releases, release) == 0)?;
            let mut board = Switchboard::new(release);
            board.turn_on(row.implied);
            Some(board).filter(|board| !board.on.contains("gfx1250-insts"))
        };
        let own = board_of(if cpu.is_empty() { "generic" } else { cpu });
        let is_known = own.is_some();
        let mut board =
            own.or_else(|| board_of(STAND_IN)).unwrap_or_else(|| Switchboard::new(release));
        let (generation, defaults) = (board.generation(), board.features());
        // Asking for one size of wave turns off the sizes that are not named.
        if switches.contains("+wavefrontsize") {
            let sizes = ["wavefrontsize16", "wavefrontsize32", "wavefrontsize64"];
            for size in sizes.into_iter().filter(|size| !switches.contains(size)) {
                board.turn_off(size);
            }
        }
        let mut too_new = None;
        for switch in switches.split(',').filter(|switch| !switch.is_empty()) {
            let name = switch.trim_start_matches(['+', '-']);
            if !board.implied.contains_key(name) {
                too_new = too_new.or((release > *RELEASES.end()).then(|| name.to_owned()));
            } else if switch.starts_with('-') {
                board.turn_off(name);
            } else {
                board.turn_on(name);
            }
        }
        let mut gpu = Self {
            name: if cpu.is_empty() { "the generic GPU" } else { cpu }.into(),
            release,
            generation: board.generation(),
            is_known,
            is_hybrid: board.generation().max(7) != generation.max(7),
            unmodelled: too_new,
            features: board.features(),
        };
        let mut switched = Feature::NAMES.iter().filter(|&&(_, feature)| {
            (gpu.features ^ defaults) >> feature as u32 & 1 == 1 && !gpu.models_a_switch_of(feature)
        });
        gpu.unmodelled = switched.next().map(|(name, _)| (*name).to_owned()).or(gpu.unmodelled);
        gpu
    }

    fn models_a_switch_of(&self, feature: Feature) -> bool {
        match feature {
            // The first three choose the classes of operands, in sets that are made for real GPUs.
            Feature::Agprs
            | Feature::AlignedTuples
            | Feature::Gfx90a
            | Feature::Gfx1250
            | Feature::Literals64
            | Feature::Wave16 => false,
            Feature::Wave32 | Feature::Wave64 => self.wave() == 64 || self.generation >= 10,
            Feature::PackedF32 => self.generation < 12,
            _ => true,
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features >> feature as u32 & 1 == 1
    }

    /// The lanes of a wave.
    pub fn wave(&self) -> u16 {
        let is_narrow = self.has(Feature::Wave32) || self.generation >= 10;
        if is_narrow && !self.has(Feature::Wave64) { 32 } else { 64 }
    }

    /// How many scalar values one VALU instruction may read.
    pub fn constant_bus(&self) -> usize {
        if self.generation >= 10 { 2 } else { 1 }
    }

    /// From gfx90a on, memory instructions take AGPRs and register tuples start at even numbers.
    pub fn has_unified_agprs(&self) -> bool {
        self.has(Feature::Gfx90a)
    }

    /// Whether dot products must leave `op_sel` as it is.
    pub fn has_dot_op_sel_hazard(&self) -> bool {
        self.has(Feature::Gfx940) || self.has(Feature::Gfx11)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_apply_in_order_and_with_what_they_imply() {
        let seen = |cpu, switches| {
            let gpu = Gpu::new(cpu, switches, 22);
            (gpu.generation, gpu.has(Feature::Vop3Literal), gpu.wave(), gpu.unmodelled)
        };
        assert_eq!(seen("gfx10-3-generic", ""), (10, true, 32, None));
        assert_eq!(seen("gfx1030", "+wavefrontsize64,-xnack,+typo"), (10, true, 64, None));
        assert_eq!(seen("gfx1030", "-vop3-literal,+vop3-literal"), (6, true, 64, None));
        assert_eq!(seen("fiji", "+gfx10"), (10, true, 64, None));
        assert_eq!(seen("gfx90a", "-mai-insts").3.as_deref(), Some("mai-insts"));
        assert_eq!(Gpu::new("gfx90a", "+novel", 24).unmodelled.as_deref(), Some("novel"));
    }
}
