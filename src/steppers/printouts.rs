//! LLVM's analyses of an input IR function, read from what its printing passes say.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Answers, Need};
use crate::code::ir::{Function, InstId, Value};
use crate::code::line::{defined_names, names};

pub const UNIFORMITY: Need = Need::Printout { pass: "print<uniformity>", option: None };
pub const LATENCY: Need = costs("-cost-kind=latency");
pub const CODE_SIZE: Need = costs("-cost-kind=code-size");

/// What LLVM 23 prints for a function that only one lane runs.
const NOT_COMPUTED: &str = "Uniformity analysis not computed (no branch divergence).";

const fn costs(kind: &'static str) -> Need {
    Need::Printout { pass: "print<cost-model>", option: Some(kind) }
}

fn defined_by(func: &Function, line: &str) -> Option<InstId> {
    func.value_named(defined_names(line).next()?)?.inst()
}

/// The results and terminators that differ between the lanes of a wave.
pub fn divergent(func: &Function, answers: &Answers) -> Option<FxHashSet<InstId>> {
    Some(divergent_values(func, answers)?.into_iter().filter_map(Value::inst).collect())
}

/// The same, and the arguments.
pub fn divergent_values(func: &Function, answers: &Answers) -> Option<Vec<Value>> {
    let printout = answers.get(&UNIFORMITY)?;
    let mut blocks = func.blocks();
    let (mut terminator, mut is_in_arguments) = (None, false);
    let mut divergent = Vec::new();
    for line in printout.lines().map(str::trim) {
        match (line, line.strip_prefix("DIVERGENT:")) {
            ("ALL VALUES UNIFORM" | NOT_COMPUTED, _) => return Some(divergent),
            ("TERMINATORS", _) => terminator = func.terminator(blocks.next()?),
            ("END BLOCK", _) => terminator = None,
            (_, None) => is_in_arguments = line == "DIVERGENT ARGUMENTS:",
            (_, Some(argument)) if is_in_arguments => {
                divergent.push(func.value_named(names(argument).last()?)?);
            }
            (_, Some(inst)) => {
                divergent.extend(terminator.or_else(|| defined_by(func, inst)).map(Value::Inst));
            }
        }
    }
    blocks.next().is_none().then_some(divergent)
}

/// The cost of each instruction with a result; `None` where LLVM calls it invalid.
pub type Costs = FxHashMap<InstId, Option<u64>>;

/// `need` is [`LATENCY`] or [`CODE_SIZE`].
pub fn read_costs(func: &Function, answers: &Answers, need: &Need) -> Costs {
    let cost = |line: &str| {
        let (estimate, inst) = line.split_once(" for instruction:")?;
        Some((defined_by(func, inst)?, estimate.rsplit(' ').next()?.parse().ok()))
    };
    answers.get(need).unwrap_or("").lines().filter_map(cost).collect()
}
