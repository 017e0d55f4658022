//! Showing that a Flow PHI which replaced a hoisted value has another value on some path.
//!
//! A lane that went from node to node in the input visits the same nodes after wiring, with only
//! Flow blocks between them. So the PHI can be read backwards along any path of the input. That is
//! done once the PHIs are simplified, which may turn a `poison` into the right value by luck.

use rustc_hash::FxHashSet;

use super::Run;
use crate::code::ir::{BlockId, InstId, Value};
use crate::trace::Fault;

/// The step at which lanes that leave `arm` began to get `carrier` in place of `hoisted`.
pub struct Substitution {
    pub step: usize,
    pub hoisted: InstId,
    pub carrier: InstId,
    pub arm: BlockId,
}

struct Reader<'a> {
    run: &'a Run<'a>,
    /// The PHIs that were rebuilt or made in this region. Any other value is taken as it is.
    rebuilt: FxHashSet<InstId>,
    back_edges: FxHashSet<(BlockId, BlockId)>,
}

impl Run<'_> {
    pub(super) fn warn_of_wrong_paths(
        &mut self,
        substitutions: &[Substitution],
    ) -> Result<(), Fault> {
        let back_edge =
            |&latch: &BlockId| Some((latch, self.func().conditional_branch(latch)?.1[1]));
        let reader = Reader {
            run: self,
            rebuilt: self.affected_phis.iter().copied().collect(),
            back_edges: self.loop_conds.iter().filter_map(back_edge).collect(),
        };
        let mut warnings = Vec::new();
        for substitution in substitutions {
            self.code.trace.may_go_on()?;
            warnings.extend(reader.wrong_path(substitution).map(|text| (substitution.step, text)));
        }
        for (step, warning) in warnings {
            self.code.trace.warn_at(step, &warning);
        }
        Ok(())
    }
}

impl Reader<'_> {
    fn wrong_path(
        &self,
        &Substitution { hoisted, carrier, arm, .. }: &Substitution,
    ) -> Option<String> {
        let (run, func) = (self.run, self.run.func());
        let replacement = |value: &Value| run.replacements.get(&value.inst()?).copied();
        let carrier = std::iter::successors(Some(carrier.into()), replacement).last()?;
        let mut seen = FxHashSet::default();
        let mut open = vec![(arm, carrier)];
        while let Some((node, value)) = open.pop() {
            for &from in run.earlier.get(&node).into_iter().flatten() {
                let Some(value) = self.read_back(value, node, from) else { continue };
                if self.as_rebuilt(value).is_some() {
                    open.extend(seen.insert((from, value)).then_some((from, value)));
                } else if value.inst().is_none_or(|inst| !func.are_alike(inst, hoisted)) {
                    let onward = if node == arm {
                        String::new()
                    } else {
                        format!(" and on to {}", func.name(arm))
                    };
                    let (from, node) = (func.name(from), func.name(node));
                    let (value, hoisted) = (func.name(value), func.name(hoisted));
                    return Some(format!(
                        "wrong code: a lane that goes from {from} to {node}{onward} ends up with \
                         {value}, not {hoisted}"
                    ));
                }
            }
        }
        None
    }

    fn as_rebuilt(&self, value: Value) -> Option<InstId> {
        value.inst().filter(|phi| self.rebuilt.contains(phi))
    }

    /// What `value` is, in terms of the values at the end of the node `from`, for a lane that goes
    /// from there to the node `to`.
    fn read_back(&self, value: Value, to: BlockId, from: BlockId) -> Option<Value> {
        let (run, func) = (self.run, self.run.func());
        let mut seen = FxHashSet::default();
        let mut open = vec![(to, value)];
        while let Some((block, value)) = open.pop() {
            let here = self.as_rebuilt(value).filter(|&phi| func.block_of(phi) == block);
            let is_forward = |&source: &BlockId| {
                run.contains(source) && !self.back_edges.contains(&(source, block))
            };
            for source in func.predecessors(block).filter(is_forward) {
                let value = here.map_or(Some(value), |phi| func.incoming_from(phi, source))?;
                if run.node(source).entry == from {
                    return Some(value);
                }
                if run.flow_set.contains(&source) && seen.insert(source) {
                    open.push((source, value));
                }
            }
        }
        None
    }
}
