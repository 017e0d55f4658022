//! Finding the step or line of a new compile that corresponds to one of the previous compile.

use crate::code::{IgnoreFlags, normalize_line};
use crate::trace::{Step, Trace};

/// How many preceding items are tried when the item itself has no match.
const MAX_LOOK_BACK: usize = 24;

type Matcher<T> = fn(&T, &T) -> bool;

pub fn find_nearest_step(old: &Trace, step: usize, new: &Trace) -> usize {
    let same_decision: Matcher<Step> = |left, right| {
        let both = left.decision.as_ref().zip(right.decision.as_ref());
        both.is_some_and(|(left, right)| {
            equals_ignoring_numbers(left.id.as_str(), right.id.as_str())
        })
    };
    let same_text: Matcher<Step> = |left, right| equals_ignoring_numbers(&left.text, &right.text);
    let same_subject: Matcher<Step> = |left, right| {
        let get_shape = |step: &Step| -> (u8, bool, Option<&str>) {
            (
                step.depth,
                step.edits_code,
                step.decision.as_ref().map(|decision| decision.question.name),
            )
        };
        let both = left.subjects.first().zip(right.subjects.first());
        both.is_some_and(|(left, right)| left.name == right.name)
            && get_shape(left) == get_shape(right)
    };
    find_nearest(&old.steps, step, &new.steps, &[same_decision, same_text, same_subject])
}

pub fn find_nearest_line<'a>(old: &[&'a str], line: usize, new: &[&'a str]) -> usize {
    find_nearest(old, line, new, &[|left, right| equals_ignoring_numbers(left, right)])
}

/// Returns the index in `new` that matches `old[index]` by the first of `matchers` that succeeds, or
/// else the index after the match of a preceding item.
fn find_nearest<T>(old: &[T], index: usize, new: &[T], matchers: &[Matcher<T>]) -> usize {
    let find_match = |index: usize| -> Option<usize> {
        let item: &T = old.get(index)?;
        matchers.iter().find_map(|matches| {
            let rank: usize = old[..index].iter().filter(|earlier| matches(item, earlier)).count();
            (0..new.len()).filter(|&other| matches(item, &new[other])).take(rank + 1).last()
        })
    };
    find_match(index)
        .or_else(|| Some((0..index).rev().take(MAX_LOOK_BACK).find_map(find_match)? + 1))
        .unwrap_or(index)
        .min(new.len().saturating_sub(1))
}

/// Whether the texts differ at most in value numbers such as `%12`, which any edit may shift.
fn equals_ignoring_numbers(left: &str, right: &str) -> bool {
    // A cheap test first: most pairs differ early, and a trace has many steps.
    left.find('%').unwrap_or(left.len()) == right.find('%').unwrap_or(right.len())
        && normalize_line(left, IgnoreFlags::VALUE_NUMBERS)
            == normalize_line(right, IgnoreFlags::VALUE_NUMBERS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::Language;
    use crate::trace::{Finding, Kind, LineId, Question, Recorder};

    #[test]
    fn a_line_is_followed_through_insertion_renumbering_and_deletion() {
        let old = ["entry:", "%1 = load", "%2 = load", "%3 = add", "ret"];
        let new = ["entry:", "%1 = call", "%2 = load", "%3 = load", "%4 = mul", "ret"];
        let found: Vec<_> = (0..5).map(|line| find_nearest_line(&old, line, &new)).collect();
        assert_eq!(found, [0, 2, 3, 4, 5]);
        assert_eq!(find_nearest_line(&old, 4, &[]), 0);
    }

    #[test]
    fn a_decision_is_found_again_when_its_outcome_changes() {
        static KEEP: Question = Question::new("keep", Kind::Heuristic, "keep", "drop");
        let record = |preamble: usize, outcome| {
            let mut trace = Recorder::new(Language::Ir, [(LineId(0), "a")]);
            (0..preamble).for_each(|step| trace.step(&[], format!("step {step}")));
            trace.decide(&KEEP, &[], "keep?", Finding::new(outcome, "so"));
            trace.step(&[], "done");
            trace.finish()
        };
        assert_eq!(find_nearest_step(&record(1, true), 1, &record(3, false)), 3);
    }
}
