//! Bisects the switch point at which a metric changes sides.
//!
//! A position says how much of the pipeline the first side runs: nothing at 0, up to the Nth switch
//! point at N, and everything at the position after the last point.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use itertools::{Itertools, chain, iproduct};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::points::{find_switch_points, get_transforms};
use super::result::Metric::{Instructions, ScratchBytes, Spills, Vgprs};
use super::result::{Metric, Obstacle, Operand, Transition};
use crate::code::asm::Resources;
use crate::compile::Error;
use crate::llvm::{Format, Pass, PassRole};
use crate::parallel::{join, parallel_map};

/// The number of points that one search tries: seven to bisect, and the rest to avoid failing ones.
const MAX_PROBES: usize = 14;
/// The number of points by which a transition may be widened.
const MAX_WIDENING: usize = 3;

/// The side that runs before the switch, and the side that runs after it.
type MixedPipeline = [usize; 2];
type CachedResources = Arc<OnceLock<Result<Option<Resources>, Error>>>;

pub struct Bisection<'a> {
    sides: [Operand<'a>; 2],
    points: Vec<[&'a Pass; 2]>,
    /// The position after the last point.
    end: usize,
    /// The positions before a pass that changes the code, from the first difference on.
    likely_positions: Vec<usize>,
    cache: Mutex<FxHashMap<(MixedPipeline, usize), CachedResources>>,
}

#[derive(Clone, Copy)]
struct Search {
    metric: Metric,
    first_side: usize,
    is_corrected: bool,
}

impl<'a> Bisection<'a> {
    pub fn new(sides: [Operand<'a>; 2], first_difference: Option<&Pass>) -> Result<Self, Obstacle> {
        let [left, right] = sides.map(|side| &side.compilation.module);
        if !left.has_same_target(right) {
            return Err(Obstacle::DifferentTargets);
        } else if !left.has_same_input(right) {
            return Err(Obstacle::DifferentInputs);
        } else if !left.ends_in_assembly() || !right.ends_in_assembly() {
            return Err(Obstacle::PartialPipeline);
        }
        let points: Vec<[&Pass; 2]> = find_switch_points(sides.map(|side| side.compilation));
        let differing = first_difference.and_then(|pass| sides[0].timeline.find_entry(pass));
        let is_equal =
            |[pass, _]: &[&Pass; 2]| differing.is_some_and(|entry| pass.index <= entry.pass.index);
        let (start, end): (usize, usize) =
            (points.partition_point(is_equal).max(1), points.len() + 1);
        let new: Self =
            Self { sides, points, end, likely_positions: vec![], cache: Mutex::default() };
        let likely = (start..end).filter(|&at| !new.find_changing_passes(&(at..at + 1)).is_empty());
        Ok(Self { likely_positions: likely.collect(), ..new })
    }

    /// Returns the transition at which half of the gap has changed sides, and any notable second one.
    pub fn find_transitions(&self, metric: Metric) -> Result<Vec<Transition>, Error> {
        // A newer LLVM reads most of an older one's code, so the older side runs first.
        let [left, right] = self.sides.map(|side| side.compilation.module.get_toolchain_release());
        let search = Search { metric, first_side: usize::from(right <= left), is_corrected: false };
        let main: Transition = self.find_transition(search, 0..self.end)?;
        let gap: i64 = self.get_delta(search, &(0..self.end))?.unwrap_or(0).abs();
        // Only for these is a second cause worth its LLVM invocations.
        let is_major: bool = matches!(metric, Vgprs | Instructions | Spills | ScratchBytes);
        let mut second: Option<Transition> = None;
        if is_major && 2 * main.delta.abs() < gap {
            let search: Search = Search { is_corrected: main.is_corrected, ..search };
            let (early, late) = (0..main.positions.start, main.positions.end..self.end);
            let [early_size, late_size] =
                [&early, &late].map(|range| self.get_delta(search, range));
            let sizes: [Option<i64>; 2] =
                [early_size?, late_size?].map(|delta| delta.map(i64::abs));
            if sizes[0].max(sizes[1]) > Some(0) {
                second = Some(
                    self.find_transition(search, if sizes[1] > sizes[0] { late } else { early })?,
                );
            }
        } else if main.holds_in_reverse == Some(false) && (is_major || !main.is_reliable(gap)) {
            let reversed: Search = Search { first_side: 1 - search.first_side, ..search };
            second = Some(self.find_transition(reversed, 0..self.end)?);
        }
        second.take_if(|other| {
            !other.is_reliable(gap) || other.delta.signum() != main.delta.signum()
        });
        let main: Option<Transition> =
            Some(main).filter(|main| main.is_reliable(gap) || second.is_none());
        Ok(chain(main, second).sorted_by_key(|found| Reverse(found.delta.abs())).collect())
    }

    fn find_transition(&self, search: Search, range: Range<usize>) -> Result<Transition, Error> {
        let Search { metric, first_side: first, is_corrected } = search;
        let positions: Range<usize> = self.widen(search, self.bisect(search, range.clone())?)?;
        let delta: i64 = self.get_delta(search, &positions)?.unwrap_or(0);
        let controls: [MixedPipeline; 3] = [[first; 2], [1 - first; 2], [1 - first, first]];
        // The results are cached, so this only makes the compiles concurrent.
        let compiles = iproduct!(controls, [positions.start, positions.end]).collect_vec();
        parallel_map(&compiles, |&(pipeline, position)| {
            self.measure(metric, pipeline, position).is_ok()
        });
        let [first_noise, second_noise, reverse] =
            controls.map(|mix| self.measure_delta(metric, mix, &positions));
        let noise: [Option<i64>; 2] = [first_noise?, second_noise?];
        let is_comparable = |actual: i64, expected: i64| {
            actual.signum() == expected.signum() && 2 * actual.abs() >= expected.abs()
        };
        if !is_corrected && noise.iter().flatten().any(|&noise| is_comparable(noise, delta)) {
            return self.find_transition(Search { is_corrected: true, ..search }, range);
        }
        let correction: i64 = noise[1].filter(|_| is_corrected).unwrap_or(0);
        Ok(Transition {
            delta: if first == 0 { delta } else { -delta },
            first_side: first,
            is_controlled: noise.iter().all(Option::is_some)
                && (noise == [Some(0); 2] || !self.find_changing_passes(&positions).is_empty()),
            is_corrected,
            holds_in_reverse: reverse?.map(|reverse| is_comparable(reverse - correction, -delta)),
            positions,
        })
    }

    /// A stop can deprive the next pass of an analysis, and so hide its effect. The transition then
    /// appears just before that pass, and stopping changes the metric, so a later end is tried.
    fn widen(&self, search: Search, found: Range<usize>) -> Result<Range<usize>, Error> {
        let get_noise =
            |range: &Range<usize>| self.measure_delta(search.metric, [search.first_side; 2], range);
        let is_in_ir: bool =
            self.get_point(found.start).is_none_or(|[pass, _]| pass.reads == Format::Ir);
        if is_in_ir || get_noise(&found)?.unwrap_or(0) == 0 {
            return Ok(found);
        }
        for wider in (found.end + 1..=self.end).take(MAX_WIDENING).map(|end| found.start..end) {
            if get_noise(&wider)? == Some(0) && self.get_delta(search, &wider)?.unwrap_or(0) != 0 {
                return Ok(wider);
            }
        }
        Ok(found)
    }

    fn bisect(&self, search: Search, mut range: Range<usize>) -> Result<Range<usize>, Error> {
        let ends = self.get_value(search, range.start)?.zip(self.get_value(search, range.end)?);
        let Some((start, gap)) = ends.map(|(start, end)| (start, end - start)) else {
            return Ok(range);
        };
        let mut failed: Vec<usize> = Vec::new();
        for _ in 0..MAX_PROBES {
            let Some(middle) = self.select_probe(&range, &failed) else { break };
            match self.get_value(search, middle)? {
                None if self.is_in_isel(middle) => {
                    failed.extend((1..self.end).filter(|&at| self.is_in_isel(at)));
                }
                None => failed.push(middle),
                Some(value) if 2 * (value - start) * gap.signum() >= gap.abs() => {
                    range.end = middle;
                }
                Some(_) => range.start = middle,
            }
        }
        Ok(range)
    }

    /// Until instruction selection is finalized, one release's verifier often rejects another's code.
    fn is_in_isel(&self, position: usize) -> bool {
        let end = self.sides[0].compilation.module.pipeline.find_role(PassRole::IselFinalization);
        let [pass, _] = self.points[position - 1];
        pass.reads == Format::Mir && end.is_some_and(|end| pass.index <= end.index)
    }

    /// Each probe takes two LLVM invocations. So the passes that change the code are bisected first,
    /// then the point after the remaining one is tried, and only then the other points.
    fn select_probe(&self, range: &Range<usize>, failed: &[usize]) -> Option<usize> {
        let inner: Vec<usize> = (range.start + 1..range.end).collect();
        let is_likely = |position: &usize| self.likely_positions.contains(position);
        let likely: Vec<usize> = inner.iter().copied().filter(is_likely).collect();
        let next =
            inner.first().copied().filter(|next| is_likely(&range.start) && !failed.contains(next));
        find_middle(&likely, failed).or(next).or_else(|| find_middle(&inner, failed))
    }

    fn get_point(&self, position: usize) -> Option<[&'a Pass; 2]> {
        self.points.get(position.checked_sub(1)?).copied()
    }

    fn get_value(&self, search: Search, position: usize) -> Result<Option<i64>, Error> {
        let Search { metric, first_side: first, is_corrected } = search;
        let measure_mixed = || self.measure(metric, [first, 1 - first], position);
        if !is_corrected {
            return measure_mixed();
        }
        let (mixed, resumed) = join(measure_mixed, || self.measure(metric, [first; 2], position));
        let (mixed, resumed, plain) =
            (mixed?, resumed?, metric.get_value(self.sides[first].resources));
        Ok(mixed.zip(resumed).zip(plain).map(|((mixed, resumed), plain)| mixed - (resumed - plain)))
    }

    fn get_delta(&self, search: Search, range: &Range<usize>) -> Result<Option<i64>, Error> {
        let Some(start) = self.get_value(search, range.start)? else { return Ok(None) };
        Ok(self.get_value(search, range.end)?.map(|end| end - start))
    }

    fn measure_delta(
        &self,
        metric: Metric,
        mix: MixedPipeline,
        range: &Range<usize>,
    ) -> Result<Option<i64>, Error> {
        let Some(start) = self.measure(metric, mix, range.start)? else { return Ok(None) };
        Ok(self.measure(metric, mix, range.end)?.map(|end| end - start))
    }

    /// Returns `None` if the mixed pipeline fails.
    fn measure(
        &self,
        metric: Metric,
        mix: MixedPipeline,
        position: usize,
    ) -> Result<Option<i64>, Error> {
        let [first, second]: [Operand; 2] = mix.map(|side| self.sides[side]);
        let Some(point) = self.get_point(position) else {
            return Ok(metric.get_value(if position == 0 { second } else { first }.resources));
        };
        let cell: CachedResources =
            Arc::clone(self.cache.lock().entry((mix, position)).or_default());
        let resources = cell.get_or_init(|| {
            let file = first.compilation.compile_mixed_pipeline(
                point[mix[0]],
                second.compilation,
                point[mix[1]],
            )?;
            Ok(file.and_then(|file| Some(file.function(second.function)?.resources.clone())))
        });
        Ok(resources.clone()?.and_then(|resources| metric.get_value(&resources)))
    }

    /// Returns the passes of `transition`, without those that change nothing on either side.
    pub fn get_pass_ids(&self, Transition { positions, .. }: &Transition) -> Vec<String> {
        let mut passes: Vec<&Pass> = self.find_changing_passes(positions);
        if passes.is_empty() && positions.end == self.end {
            // Only the way in which the assembly printer counts resources is left.
            passes.extend(self.sides[0].compilation.module.pipeline.find_assembly_printer());
        } else if passes.is_empty() {
            passes = merge_passes(&self.get_passes(positions));
        }
        passes.into_iter().map(|pass| pass.id.clone()).collect()
    }

    fn get_passes(&self, positions: &Range<usize>) -> [Vec<&'a Pass>; 2] {
        [0, 1].map(|side| {
            let start: usize = self.get_point(positions.start).map_or(0, |point| point[side].index);
            let end: usize =
                self.get_point(positions.end).map_or(usize::MAX, |point| point[side].index);
            let passes = get_transforms(self.sides[side].compilation).into_iter();
            passes.filter(|pass| (start..end).contains(&pass.index)).collect()
        })
    }

    fn find_changing_passes(&self, positions: &Range<usize>) -> Vec<&'a Pass> {
        let passes: [Vec<&Pass>; 2] = self.get_passes(positions);
        let changes_code = |pass: &Pass, side: usize| {
            let instances = passes[side].iter().filter(|other| other.has_any_name(&[&pass.name]));
            let mut entries =
                instances.filter_map(|pass| self.sides[side].timeline.find_entry(pass));
            entries.any(|entry| entry.changed)
        };
        let changing = merge_passes(&passes).into_iter().filter(|pass| {
            pass.needs_rewriter()
                || !pass.only_sets_liveness_flags()
                    && (changes_code(pass, 0) || changes_code(pass, 1))
        });
        changing.collect()
    }
}

/// Returns the left side's passes, and then those that only the right side has.
fn merge_passes<'a>([left, right]: &[Vec<&'a Pass>; 2]) -> Vec<&'a Pass> {
    let is_new = |pass: &&&Pass| !left.iter().any(|other| other.has_any_name(&[&pass.name]));
    left.iter().chain(right.iter().filter(is_new)).copied().collect()
}

/// Returns the middle of the longest run of untried `positions`, since failing points are adjacent.
fn find_middle(positions: &[usize], failed: &[usize]) -> Option<usize> {
    let longest: &[usize] =
        positions.split(|at| failed.contains(at)).max_by_key(|run| run.len())?;
    longest.get(longest.len() / 2).copied()
}
