//! Without bisection: the pass at which a gap opens in the dumps. The cause may be an earlier pass.

use super::result::{Cause, Evidence, Metric, Obstacle, Operand, Proxy};
use crate::analysis::Kind;
use crate::code::Line;
use crate::compile::Error;
use crate::llvm::Pass;
use crate::query::registers::compute_peaks;
use crate::timeline::{Snapshot, find_shared_passes};

/// Returns the proxy of `metric`, with its value in the input and after each pass.
fn measure_proxy<'a>(
    side: Operand<'a>,
    metric: Metric,
) -> Result<Option<(Proxy, Vec<i64>)>, Error> {
    let count = |filter: fn(Line<'a>) -> bool| {
        let count_in =
            |code: &'a Snapshot| code.iter_lines().filter(|&line| filter(line)).count() as i64;
        let mut counts: Vec<i64> =
            Vec::from_iter(side.timeline.entries.first().map(|first| count_in(&first.before)));
        for (index, entry) in side.timeline.entries.iter().enumerate() {
            counts.push(if entry.changed { count_in(&entry.after) } else { counts[index] });
        }
        counts
    };
    let is_save = |line: Line| {
        line.mir_opcode().and_then(|opcode| opcode.spill()).is_some_and(|spill| spill.is_save)
    };
    let (kind, sign): (Kind, i64) = match metric {
        Metric::Instructions => {
            return Ok(Some((Proxy::Instructions, count(Line::is_instruction))));
        }
        Metric::Spills => return Ok(Some((Proxy::Spills, count(is_save)))),
        Metric::ScratchBytes => {
            return Ok(Some((Proxy::StackObjects, count(Line::declares_stack_object))));
        }
        Metric::LdsBytes => return Ok(None),
        Metric::Vgprs => (Kind::Vgpr, 1),
        Metric::Occupancy => (Kind::Vgpr, -1),
        Metric::Sgprs => (Kind::Sgpr, 1),
        Metric::Agprs => (Kind::Agpr, 1),
    };
    let peaks = std::iter::once(None).chain(compute_peaks(side.compilation, side.timeline)?);
    let values = peaks.map(|peak| peak.map_or(0, |peak| sign * i64::from(peak.counts[kind])));
    Ok(Some((Proxy::Pressure, values.collect())))
}

/// `candidates` are the ids of the passes that bisection left, or empty for all passes.
pub fn infer_cause(
    sides @ [left, right]: [Operand; 2],
    (metric, gap): (Metric, i64),
    obstacle: Obstacle,
    candidates: &[String],
    first_difference: Option<&Pass>,
) -> Result<Cause, Error> {
    let is_candidate = |pass: &Pass| candidates.is_empty() || candidates.contains(&pass.id);
    let mut widest: Option<(i64, &Pass, Proxy)> = None;
    let proxies = measure_proxy(left, metric)?.zip(measure_proxy(right, metric)?);
    if let Some(((proxy, left_values), (_, right_values))) = proxies {
        let get_gap =
            |[l, r]: [usize; 2]| Some((left_values.get(l)? - right_values.get(r)?) * gap.signum());
        let mut previous: i64 = get_gap([0, 0]).unwrap_or(0);
        for entries @ [entry, _] in find_shared_passes(left.timeline, right.timeline) {
            let indices =
                [0, 1].map(|n| entries[n].pass.index - sides[n].timeline.entries[0].pass.index + 1);
            let current: i64 = get_gap(indices).unwrap_or(previous);
            let growth: i64 = current - std::mem::replace(&mut previous, current);
            // A gap that closes again is not the final one. Spills vanish when they are expanded.
            if current <= 0 && metric != Metric::Spills {
                widest = None;
            } else if is_candidate(&entry.pass) && growth > widest.map_or(0, |(max, ..)| max) {
                widest = Some((growth, &entry.pass, proxy));
            }
        }
    }
    let differing = first_difference.filter(|pass| is_candidate(pass)).map(|pass| &pass.id);
    let first = left.compilation.module.get_passes().first().map(|pass| &pass.id);
    let (pass, evidence): (Option<&String>, Evidence) = match widest {
        Some((_, pass, proxy)) => (Some(&pass.id), Evidence::Proxy(proxy, obstacle)),
        None => (differing.or(candidates.first()).or(first), Evidence::FirstCandidate(obstacle)),
    };
    // The proxies of these metrics have another unit.
    let is_comparable =
        !matches!(metric, Metric::ScratchBytes | Metric::Spills | Metric::Occupancy);
    let growth: i64 = widest.filter(|_| is_comparable).map_or(i64::MAX, |(growth, ..)| growth);
    let share: f64 = growth.min(gap.abs()) as f64 / gap.abs() as f64;
    let passes: Vec<String> = vec![pass.cloned().unwrap_or_default()];
    Ok(Cause { metric, passes, gap, share, is_certain: false, evidence })
}
