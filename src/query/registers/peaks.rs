//! Peak register pressure after each pass, and the passes that raise it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::analysis::{Counts, IncrementalPressure, Kind};
use crate::code::Language;
use crate::compile::{Compilation, Error};
use crate::llvm::{Lines, Pass, PassRole, Pipeline};
use crate::parallel::join;
use crate::timeline::{Snapshot, Timeline};

#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub counts: Counts,
    /// Copies and dead code still count, so the allocator needs fewer registers.
    pub is_upper_bound: bool,
    /// For each kind, whether physical registers are counted, reserved ones included.
    is_assigned: [bool; 3],
}

/// Returns one element for each entry: `None` for IR, and while a register has no class.
pub fn compute_peaks(
    compilation: &Compilation,
    timeline: &Timeline,
) -> Result<Vec<Option<Peak>>, Error> {
    compute_peaks_after(compilation, &get_outputs(timeline))
}

fn get_outputs(timeline: &Timeline) -> Vec<(&Pass, &Snapshot)> {
    timeline.entries.iter().map(|entry| (&entry.pass, &entry.after)).collect()
}

pub fn compute_peaks_after(
    compilation: &Compilation,
    outputs: &[(&Pass, &Snapshot)],
) -> Result<Vec<Option<Peak>>, Error> {
    // Allocation rewrites every line, so the incremental analysis loses nothing by a split there.
    let split: usize =
        compilation.module.pipeline.find_vgpr_allocator().map_or(0, |pass| pass.index);
    let (early, late) = outputs.split_at(outputs.partition_point(|(pass, _)| pass.index <= split));
    let measure = |part| PeakMeter::default().measure(compilation, part);
    let (early, late) = join(|| measure(early), || measure(late));
    Ok([early?, late?].concat())
}

/// Measures each snapshot once, however many partial timelines contain it.
#[derive(Default)]
pub struct PeakMeter {
    series: IncrementalPressure,
    /// Keyed by the address of the lines, which are retained so that the address is not reused.
    cache: FxHashMap<usize, (Option<PeakCounts>, Lines)>,
}

/// The fields `counts` and `is_assigned` of a [`Peak`].
type PeakCounts = (Counts, [bool; 3]);

impl PeakMeter {
    pub fn measure_timeline(
        &mut self,
        compilation: &Compilation,
        timeline: &Timeline,
    ) -> Result<Vec<Option<Peak>>, Error> {
        self.measure(compilation, &get_outputs(timeline))
    }

    fn measure(
        &mut self,
        compilation: &Compilation,
        outputs: &[(&Pass, &Snapshot)],
    ) -> Result<Vec<Option<Peak>>, Error> {
        let first_exact: usize = find_first_exact_index(compilation);
        let measure_output = |&(pass, code): &(&Pass, &Snapshot)| {
            if compilation.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let (counts, _) = self.cache.entry(code.lines.as_ptr().addr()).or_insert_with(|| {
                let lines: Option<&Lines> = (code.language == Language::Mir).then_some(&code.lines);
                (lines.and_then(|lines| self.series.compute_peaks(lines)), Arc::clone(&code.lines))
            });
            let is_upper_bound: bool = pass.index < first_exact;
            Ok(counts.map(|(counts, is_assigned)| Peak { counts, is_upper_bound, is_assigned }))
        };
        outputs.iter().map(measure_output).collect()
    }
}

impl Peak {
    /// True before the coalescer or, if there is none as at `-O0`, before the allocator.
    pub fn is_upper_bound_after(compilation: &Compilation, pass: &Pass) -> bool {
        pass.index < find_first_exact_index(compilation)
    }

    /// Returns the pressure of `kind` before and after the pass at `index`, if it rises and the two
    /// are comparable.
    pub fn find_rise(peaks: &[Option<Self>], index: usize, kind: Kind) -> Option<[u32; 2]> {
        let (before, after) = ((*peaks.get(index.checked_sub(1)?)?)?, (*peaks.get(index)?)?);
        let counts: [u32; 2] = [before.counts[kind], after.counts[kind]];
        let is_comparable = before.is_assigned[kind as usize] == after.is_assigned[kind as usize];
        (!after.is_upper_bound && is_comparable && counts[0] < counts[1]).then_some(counts)
    }
}

fn find_first_exact_index(compilation: &Compilation) -> usize {
    let pipeline: &Pipeline = &compilation.module.pipeline;
    let pass = pipeline.find_role(PassRole::Coalescer).or_else(|| pipeline.find_vgpr_allocator());
    pass.map_or(usize::MAX, |pass: &Pass| pass.index)
}

/// Returns the index and the VGPR counts of the last rise that persists to the end of `peaks`.
pub fn find_last_rise(peaks: &[Option<Peak>]) -> Option<(usize, [u32; 2])> {
    let mut later_min: u32 = u32::MAX;
    (0..peaks.len()).rev().find_map(|index| {
        later_min = later_min.min(peaks[index]?.counts[Kind::Vgpr]);
        let rise: [u32; 2] = Peak::find_rise(peaks, index, Kind::Vgpr)?;
        (rise[0] < later_min).then_some((index, rise))
    })
}
