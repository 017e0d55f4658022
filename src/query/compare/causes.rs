//! Finds the passes behind each metric that differs.

use std::cmp::Reverse;

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::bisection::Bisection;
use super::inference::infer_cause;
use super::result::{Cause, Comparison, Evidence, Metric, Obstacle, Operand};
use crate::compile::{Compilation, Error};
use crate::llvm::Pass;
use crate::parallel::parallel_map;

/// The number of functions whose causes are searched unless one is named. Each search takes dozens
/// of LLVM invocations.
const MAX_SEARCHED_FUNCTIONS: usize = 12;
/// The number of passes that are named for one metric.
const MAX_PASSES: usize = 6;

/// Returns the indices of the `comparisons` whose causes to search, and of those that are deferred.
pub fn select_for_cause_search(comparisons: &[Comparison]) -> (Vec<usize>, Vec<usize>) {
    let differing = comparisons.iter().positions(|comparison| comparison.get_distance() > 0);
    let mut sorted = differing.sorted_by_key(|&index| Reverse(comparisons[index].get_distance()));
    (sorted.by_ref().take(MAX_SEARCHED_FUNCTIONS).collect(), sorted.collect())
}

/// Returns the causes of each metric that differs, the largest first. `sides` were compared.
pub fn find_causes(comparison: &Comparison, sides: [&Compilation; 2]) -> Result<Vec<Cause>, Error> {
    let Comparison { functions, timelines, left: Ok(left), right: Ok(right), .. } = comparison
    else {
        return Ok(Vec::new());
    };
    let compilations: [Compilation; 2] =
        [0, 1].map(|side| sides[side].for_function(&functions[side]));
    let sides: [Operand; 2] = [0, 1].map(|side| Operand {
        compilation: &compilations[side],
        function: &functions[side],
        timeline: &timelines[side],
        resources: &[left, right][side].resources,
    });
    let get_gap = |metric: Metric| {
        Some(metric.get_value(&left.resources)? - metric.get_value(&right.resources)?)
    };
    let gaps: Vec<(Metric, i64)> = Metric::iter()
        .filter_map(|metric| Some((metric, get_gap(metric).filter(|&gap| gap != 0)?)))
        .collect();
    let first_difference: Option<&Pass> = comparison.first_difference.as_ref();
    let bisection: Result<Bisection, Obstacle> = Bisection::new(sides, first_difference);
    let found = parallel_map(&gaps, |&(metric, gap)| {
        let infer = |obstacle: Obstacle, candidates: &[String]| {
            infer_cause(sides, (metric, gap), obstacle, candidates, first_difference)
        };
        let bisection: &Bisection = match &bisection {
            Ok(bisection) => bisection,
            Err(obstacle) => return Ok(vec![infer(obstacle.clone(), &[])?]),
        };
        let mut causes: Vec<Cause> = Vec::new();
        for transition in bisection.find_transitions(metric)? {
            let passes: Vec<String> = bisection.get_pass_ids(&transition);
            let named: Vec<&String> = causes.iter().flat_map(|cause| &cause.passes).collect();
            match &passes[..] {
                [first, .., last] if passes.len() > MAX_PASSES && causes.is_empty() => {
                    let obstacle: Obstacle = Obstacle::NoUsablePoint(first.clone(), last.clone());
                    causes.push(infer(obstacle, &passes)?);
                }
                _ if named.len() + passes.len() > MAX_PASSES
                    || passes.iter().any(|id| named.contains(&id)) => {}
                _ => causes.push(Cause {
                    metric,
                    passes,
                    gap,
                    share: transition.delta as f64 / gap as f64,
                    is_certain: transition.is_reliable(gap),
                    evidence: Evidence::Bisection(transition),
                }),
            }
        }
        Ok(causes)
    });
    found.into_iter().flatten_ok().collect()
}
