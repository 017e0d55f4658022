//! How many registers of each kind are in use at each instruction, counted as LLVM counts them.

use std::ops::Index;

use cranelift_entity::EntityRef;

use super::accesses::{Accesses, Kind, Mask, RegUnit, dwords};
use super::liveness::{Liveness, Parts, add};
use crate::code::mir::Function;

/// Registers of 32 bits, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u32; 3]);

impl Index<Kind> for Counts {
    type Output = u32;

    fn index(&self, kind: Kind) -> &u32 {
        &self.0[kind as usize]
    }
}

impl Counts {
    fn max(self, other: Self) -> Self {
        Self(std::array::from_fn(|kind| self.0[kind].max(other.0[kind])))
    }
}

/// The kinds, and after them the registers that may be in either vector file. LLVM takes the larger
/// side of an instruction for each of these four, and only then adds the last to the VGPRs.
type Groups = [u32; 4];
const EITHER_FILE: usize = 3;

fn group_of(accesses: &Accesses, holder: RegUnit) -> Option<usize> {
    let kind = accesses.counts_as(holder)?;
    Some(if accesses.takes_either_vector_file(holder) { EITHER_FILE } else { kind as usize })
}

fn by_kind([vgprs, agprs, sgprs, either]: Groups) -> Counts {
    Counts([vgprs + either, agprs, sgprs])
}

/// Both tables are by point.
pub struct Pressure {
    /// What is live in front of the instruction.
    pub before: Vec<Counts>,
    /// What it needs: its results beside what lives on, or its operands beside its early results.
    pub at: Vec<Counts>,
}

/// A live set that keeps its own count.
struct Tally {
    /// The live parts of each holder and its group, or `None` if it is not counted.
    live: Vec<(Mask, Option<u8>)>,
    /// The holders that may be live.
    touched: Vec<RegUnit>,
    counts: Groups,
}

impl Tally {
    fn change(&mut self, holder: RegUnit, change: impl FnOnce(Mask) -> Mask) {
        let Some((live, Some(group))) = self.live.get_mut(holder.index()) else { return };
        let old: Mask = std::mem::replace(live, change(*live));
        if old != *live {
            if old == 0 {
                self.touched.push(holder);
            }
            let count: &mut u32 = &mut self.counts[usize::from(*group)];
            *count = *count + dwords(*live) - dwords(old);
        }
    }
}

impl Pressure {
    pub fn compute(function: &Function, liveness: &Liveness) -> Self {
        let accesses = &liveness.accesses;
        let zeros = vec![Counts::default(); accesses.point_count()];
        let mut pressure = Self { before: zeros.clone(), at: zeros };
        let mut tally = Tally {
            live: accesses
                .iter_holders()
                .map(|holder| (0, group_of(accesses, holder).map(|group| group as u8)))
                .collect(),
            touched: Vec::new(),
            counts: Groups::default(),
        };
        for block in function.blocks() {
            for holder in tally.touched.drain(..) {
                tally.live[holder.index()].0 = 0;
            }
            tally.counts = Groups::default();
            for &(holder, mask) in &liveness.live_out[block] {
                tally.change(holder, |_| mask);
            }
            for point in accesses.points_of[block].clone().rev() {
                let writes = || accesses.at(point).iter().filter(|access| access.is_write);
                writes().for_each(|write| tally.change(write.holder, |live| live | write.mask));
                let with_results = tally.counts;
                writes().for_each(|write| tally.change(write.holder, |live| live & !write.ends()));
                let reads = accesses.at(point).iter().filter(|access| !access.is_write);
                reads.for_each(|read| tally.change(read.holder, |live| live | read.mask));
                let mut with_early_results = tally.counts;
                for write in writes().filter(|write| write.is_early) {
                    if let Some(group) = group_of(accesses, write.holder) {
                        with_early_results[group] += dwords(write.mask);
                    }
                }
                pressure.before[point] = by_kind(tally.counts);
                pressure.at[point] =
                    by_kind(std::array::from_fn(|it| with_results[it].max(with_early_results[it])));
            }
        }
        pressure
    }

    pub fn peaks(&self) -> Counts {
        self.at.iter().fold(Counts::default(), |most, &counts| most.max(counts))
    }

    /// The points at which `kind` is at its most.
    pub fn peak_points(&self, kind: Kind) -> impl Iterator<Item = usize> {
        let most = self.peaks()[kind];
        (0..self.at.len()).filter(move |&point| self.at[point][kind] == most)
    }

    /// The parts that make up the figure of `kind` at `point`, by holder. With each, whether it is as
    /// it is behind the instruction and not in front of it.
    pub fn in_use(
        function: &Function,
        liveness: &Liveness,
        point: usize,
        kind: Kind,
    ) -> Vec<(RegUnit, Mask, bool)> {
        let accesses = &liveness.accesses;
        let [mut before, mut after] = liveness.around(function, point);
        for write in accesses.at(point).iter().filter(|access| access.is_write) {
            add(&mut after, write.holder, write.mask);
            add(&mut before, write.holder, if write.is_early { write.mask } else { 0 });
        }
        let mut all = Vec::new();
        for group in [kind as usize].into_iter().chain((kind == Kind::Vgpr).then_some(EITHER_FILE))
        {
            let side = |parts: &Parts, is_after: bool| -> Vec<_> {
                let own =
                    parts.iter().filter(|(holder, _)| group_of(accesses, **holder) == Some(group));
                own.map(|(&holder, &mask)| (holder, mask, is_after)).collect()
            };
            let sides = [side(&before, false), side(&after, true)].into_iter();
            all.extend(
                sides
                    .max_by_key(|side| side.iter().map(|(_, mask, _)| dwords(*mask)).sum::<u32>())
                    .into_iter()
                    .flatten(),
            );
        }
        all.sort_unstable();
        all
    }
}
