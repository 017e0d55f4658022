//! Taking PHI entries off the edges that are cut, and rebuilding the PHIs over the new edges.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ssa::Variable;
use super::{Run, rules};
use crate::analysis::graph::depth_first;
use crate::code::ir::{BlockId, InstId, Value};
use crate::trace::Fault;

type Inputs = IndexMap<BlockId, Value, FxBuildHasher>;

/// The deleted inputs of each PHI. PHIs that share theirs form a class, whose leader holds them.
struct Classes {
    inputs: FxHashMap<InstId, Inputs>,
    leaders: FxHashMap<InstId, InstId>,
}

impl Classes {
    fn leader(&self, phi: InstId) -> InstId {
        std::iter::successors(Some(phi), |phi| self.leaders.get(phi).copied()).last().unwrap_or(phi)
    }

    /// Merges two classes, unless they are one already or disagree on some block.
    fn merge(&mut self, user: InstId, feeder: InstId) -> Option<()> {
        let (user, feeder) = (self.leader(user), self.leader(feeder));
        let (own, other) = (self.inputs.get(&user)?, self.inputs.get(&feeder)?);
        if user == feeder
            || other.iter().any(|(block, value)| own.get(block).is_some_and(|own| own != value))
        {
            return None;
        }
        let other = self.inputs.remove(&feeder)?;
        self.leaders.insert(feeder, user);
        self.inputs.get_mut(&user).map(|own| own.extend(other))
    }
}

impl Run<'_> {
    pub(super) fn delete_phi_values(&mut self, source: BlockId, target: BlockId) {
        let keeps_order = self.rule(&rules::PHI_REMOVAL) == "shift";
        for phi in self.func().phis(target).collect::<Vec<_>>() {
            let removed =
                std::iter::from_fn(|| self.code.func.remove_incoming(phi, source, keeps_order))
                    .last();
            if let Some(value) = removed {
                let label = format!(
                    "{} from {}: {}",
                    self.code.name(phi),
                    self.code.name(source),
                    self.code.name(value)
                );
                self.deleted_phis.insert(&mut self.code.trace, (phi, source), value, label);
                self.affect(phi);
            }
        }
    }

    /// Gives the PHIs of `target` a filler for a new edge.
    pub(super) fn add_edge(&mut self, source: BlockId, target: BlockId) {
        for phi in self.func().phis(target).collect::<Vec<_>>() {
            self.code.func.add_incoming(phi, self.filler, source);
        }
        let label = format!("{} from {}", self.code.name(target), self.code.name(source));
        self.added_phis.insert(&mut self.code.trace, (target, source), (), label);
    }

    fn affect(&mut self, phi: InstId) {
        self.affected_phis.push(&mut self.code.trace, phi, self.code.func.name(phi));
    }

    pub(super) fn set_phi_values(&mut self) -> Result<(), Fault> {
        let mut by_block: FxHashMap<BlockId, Vec<InstId>> = FxHashMap::default();
        for phi in self.deleted_phis.groups() {
            by_block.entry(self.func().block_of(phi)).or_default().push(phi);
        }
        let blocks: Vec<_> =
            self.added_phis.groups().filter_map(|block| by_block.remove_entry(&block)).collect();
        let inputs = self
            .deleted_phis
            .groups()
            .map(|phi| (phi, self.deleted_phis.group(phi).collect()))
            .collect();
        let mut classes = Classes { inputs, leaders: FxHashMap::default() };
        let mut undefined = Vec::new();
        for (block, phis) in &blocks {
            self.code.trace.may_go_on()?;
            undefined.push(self.undefined_blocks(*block, phis[0]));
            if self.job.settings.is_on(&rules::PHI_SHARING) {
                for &phi in phis {
                    self.share(phi, &mut classes);
                }
            }
        }
        let mut made = Vec::new();
        for ((_, phis), undefined) in blocks.iter().zip(undefined) {
            for &phi in phis {
                made.extend(self.rebuild(phi, &classes, &undefined)?);
            }
        }
        for phi in made {
            self.affect(phi);
        }
        Ok(())
    }

    /// The blocks that now lead to `block` through Flow blocks, though no lane goes that way.
    fn undefined_blocks(&self, block: BlockId, first_phi: InstId) -> Vec<BlockId> {
        let func = self.func();
        let sources = |at: Option<BlockId>| match at {
            None => func
                .predecessors(block)
                .filter(|&source| block != self.exit || self.contains(source))
                .map(Some)
                .collect(),
            Some(flow) if self.flow_set.contains(&flow) => {
                func.predecessors(flow).map(Some).collect()
            }
            Some(_) => Vec::new(),
        };
        let reached = depth_first(None, sources).preorder.into_iter().flatten();
        reached
            .filter(|source| {
                !self.flow_set.contains(source)
                    && self.deleted_phis.get(first_phi, *source).is_none()
            })
            .collect()
    }

    fn share(&mut self, phi: InstId, classes: &mut Classes) {
        // A leader's list has grown by what it took over.
        let inputs: Vec<_> = match classes.inputs.get(&phi) {
            Some(inputs) => inputs.values().copied().collect(),
            None => self.deleted_phis.group(phi).map(|(_, value)| value).collect(),
        };
        for input in inputs {
            if let Some(feeder) =
                self.func().as_phi(input).filter(|&feeder| classes.merge(phi, feeder).is_some())
            {
                let text = format!(
                    "{} shares its values with {}: they never disagree",
                    self.code.name(phi),
                    self.code.name(feeder)
                );
                self.code.step(&[phi, feeder], text);
            }
        }
    }

    /// Returns the PHIs that it made.
    fn rebuild(
        &mut self,
        phi: InstId,
        classes: &Classes,
        undefined: &[BlockId],
    ) -> Result<Vec<InstId>, Fault> {
        let (block, inputs) = (self.func().block_of(phi), classes.inputs.get(&classes.leader(phi)));
        let Some((inputs, ty)) = inputs.zip(self.func().type_of(phi)) else {
            return Ok(Vec::new());
        };
        let mut variable = Variable::new(ty.clone());
        variable.define(self.func().entry(), self.filler);
        variable.define(block, self.filler);
        for (&source, &value) in inputs {
            variable.define(source, value);
        }
        let constant_sources: Vec<_> = inputs
            .iter()
            .filter(|(_, value)| value.is_constant())
            .map(|(&source, _)| source)
            .collect();
        for &other in undefined {
            // A constant may as well flow on through such a block, and save a PHI.
            if !variable.is_defined(other)
                && !constant_sources.iter().any(|&source| self.dominators.dominates(source, other))
            {
                variable.define(other, self.filler);
            }
        }
        let mut all_made = Vec::new();
        for (source, ()) in self.added_phis.group(block).collect::<Vec<_>>() {
            self.code.trace.may_go_on()?;
            let value = variable.at_end(&mut self.code.func, source);
            let edges =
                self.func().incoming(phi).enumerate().filter(|(_, (_, from))| *from == source);
            for index in edges.map(|(index, _)| index).collect::<Vec<_>>() {
                self.code.func.set_operand(phi, index, value);
            }
            let made = variable.take_new_phis();
            let [name, value_name, source_name] =
                [phi.into(), value, source.into()].map(|value| self.code.name(value));
            let subjects: Vec<_> =
                [phi.into(), value].into_iter().chain(made.iter().map(|&phi| phi.into())).collect();
            self.code.step(
                &subjects,
                format!(
                    "{name} takes {value_name} from {source_name}{}",
                    self.new_phis_note(&made)
                ),
            );
            all_made.extend(made);
        }
        self.affect(phi);
        self.code.amend();
        Ok(all_made)
    }

    /// ", with a new PHI in %Flow", to end a step's text.
    pub(super) fn new_phis_note(&self, made: &[InstId]) -> String {
        let blocks: Vec<_> = made.iter().map(|&phi| self.func().block_of(phi)).collect();
        match blocks.len() {
            0 => String::new(),
            1 => format!(", with a new PHI in {}", self.code.names(&blocks)),
            _ => format!(", with new PHIs in {}", self.code.names(&blocks)),
        }
    }
}
