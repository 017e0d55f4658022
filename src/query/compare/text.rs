//! The sentences of `compare`.

use std::cmp::Ordering;
use std::fmt;

use super::result::{Cause, Comparison, Evidence, Metric, Obstacle, Proxy, Transition};

pub const FIRST_DECISION_HEADING: &str = "first decision that differs";

/// Returns the finding, and the first pass that differs if the finding does not name it.
pub fn format_finding(comparison: &Comparison) -> (String, Option<String>) {
    let pass =
        comparison.first_difference.as_ref().map(|pass| format!("first differs after {}", pass.id));
    let changes: Vec<String> = match (&comparison.left, &comparison.right) {
        (Ok(left), Ok(right)) => right.resources.changes_from(&left.resources),
        _ => Vec::new(),
    };
    match pass {
        _ if !changes.is_empty() => (format!("from left to right, {}", changes.join(", ")), pass),
        Some(pass) => (pass, None),
        None if comparison.has_difference() => {
            ("no pass differs, but the outcome does".into(), None)
        }
        None => ("no difference".into(), None),
    }
}

pub fn format_first_decision(comparison: &Comparison) -> Option<[&str; 2]> {
    let steps: &[Option<String>; 2] = comparison.first_decisions.as_ref()?;
    Some(steps.each_ref().map(|step| step.as_deref().unwrap_or("(makes no such decision)")))
}

pub fn format_deferred(searched_count: usize, deferred_count: usize) -> String {
    format!(
        "causes were sought for the {searched_count} functions whose costs differ most, and not for {deferred_count} more; --function names one"
    )
}

/// "VGPRs: slsr, for all of the left's 3 more".
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let metric: &str = match self.metric {
            Metric::Vgprs => "VGPRs",
            Metric::Instructions => "instructions",
            Metric::Spills => "spills",
            Metric::ScratchBytes => "bytes of scratch",
            Metric::Agprs => "AGPRs",
            Metric::Occupancy => "waves",
            Metric::Sgprs => "SGPRs",
            Metric::LdsBytes => "bytes of LDS",
        };
        let passes: String = self.passes.join(" + ");
        let (side, gap): (&str, i64) =
            (if self.gap > 0 { "left" } else { "right" }, self.gap.abs());
        write!(f, "{metric}: ")?;
        let delta: i64 = match &self.evidence {
            Evidence::Bisection(transition) => transition.delta.abs(),
            Evidence::Proxy(..) => {
                return write!(f, "the gap shows at {passes}, which may not be its cause");
            }
            Evidence::FirstCandidate(_) => {
                return write!(f, "the cause is at {passes} or later");
            }
        };
        write!(f, "{passes}, for ")?;
        match delta.cmp(&gap) {
            Ordering::Less => write!(f, "{delta} of the {side}'s {gap} more"),
            Ordering::Equal => write!(f, "all of the {side}'s {gap} more"),
            Ordering::Greater => {
                write!(f, "{delta} more on the {side}, of which other passes leave {gap}")
            }
        }
    }
}

/// Says how `cause` was found.
pub fn format_method(cause: &Cause) -> String {
    let (obstacle, method): (&Obstacle, &str) = match &cause.evidence {
        Evidence::Bisection(transition) => return format_bisection(transition, cause.is_certain),
        Evidence::FirstCandidate(obstacle) => {
            (obstacle, "only the first pass that can be the cause")
        }
        Evidence::Proxy(proxy, obstacle) => (
            obstacle,
            match proxy {
                Proxy::Instructions => {
                    "the pass that widens the gap most in the count of instructions"
                }
                Proxy::Spills => "the pass that widens the gap most in the count of spills",
                Proxy::StackObjects => {
                    "the pass that widens the gap most in the count of stack objects"
                }
                Proxy::Pressure => "the pass that widens the gap most in peak pressure",
            },
        ),
    };
    let reason: &str = match obstacle {
        Obstacle::DifferentTargets => "code for one target cannot be crossed to another",
        Obstacle::DifferentInputs => "two different files cannot be crossed",
        Obstacle::PartialPipeline => "only whole pipelines can be crossed",
        Obstacle::NoUsablePoint(first, last) => {
            &format!("crossing puts it between {first} and {last}, where no cut works")
        }
    };
    format!("inferred, since {reason}; this is {method}")
}

fn format_bisection(transition: &Transition, is_reliable: bool) -> String {
    let direction: &str = ["from left to right", "from right to left"][transition.first_side];
    let direction: &str = match transition.holds_in_reverse {
        Some(true) => "both ways",
        Some(false) => &format!("{direction}, though not the other way"),
        None => direction,
    };
    let control: &str = match (transition.is_controlled, transition.is_corrected) {
        (false, _) => "either side alone does not bear these cuts, so cutting may be the cause",
        _ if !is_reliable => {
            "the step is far larger than the gap, so the crossing itself may be the cause"
        }
        (true, true) => "what cutting alone does to the cost is taken off",
        (true, false) => "the same cuts in either side alone do not give it",
    };
    format!("crossed {direction}; {control}")
}
