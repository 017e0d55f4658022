//! `structurizecfg`: lays each region out as one line of nodes, in which a branch can only skip
//! forward or close a loop, so that a wave can run both arms of a divergent branch in turn.

mod accept;
mod cleanup;
mod conditions;
mod grouped;
mod guide;
mod hoist;
mod order;
mod phis;
mod predicates;
mod rules;
mod scores;
mod ssa;
mod uniform;
mod wiring;
mod wrong_path;

use rustc_hash::{FxHashMap, FxHashSet};

use self::grouped::Grouped;
use self::predicates::Predicate;
use super::editor::Editor;
use super::printouts::{self, CODE_SIZE, Costs, LATENCY, UNIFORMITY};
use super::{Answers, Guide, Job, Judge, Need, Rule, Site, Stepped, Stepper, Unsteppable};
use crate::analysis::graph::depth_first;
use crate::analysis::{self, RegionId};
use crate::cancel::CancellationToken;
use crate::code::ir::{self, BlockId, Function, InstId, Value};
use crate::trace::{Fault, GraphRole, List, Map, Set, Step, Trace, counted};

type Dominators = analysis::Dominators<BlockId>;
type Regions = analysis::Regions<BlockId>;
type Node = analysis::Node<BlockId>;

pub struct Structurize;

impl Stepper for Structurize {
    fn site(&self) -> Site {
        Site::Pass("structurizecfg")
    }

    fn short_name(&self) -> &'static str {
        "structurize"
    }

    fn guide(&self) -> &'static Guide {
        &guide::GUIDE
    }

    fn rules(&self) -> &'static [&'static Rule] {
        &rules::ALL
    }

    fn needs(&self, job: &Job) -> Vec<Need> {
        let Ok(func) = job.input.parse_ir() else { return Vec::new() };
        let wanted = [
            (LATENCY, hoist::needs_costs(job, &func)),
            (CODE_SIZE, scores::needs_costs(job, &func)),
            (UNIFORMITY, uniform::is_asked_for(job)),
        ];
        wanted.into_iter().filter_map(|(need, is_wanted)| is_wanted.then_some(need)).collect()
    }

    fn run(&self, job: &Job, answers: &Answers) -> Result<Stepped, Unsteppable> {
        let mut code = Editor::open(job)?;
        let mut analyses = Analyses::new(&code.func, answers, job.cancel);
        accept::check(&code.func, &analyses.regions)?;
        // A fault is in the trace, and the function stays as it left it.
        let _ = structurize_all(job, &mut code, &mut analyses);
        Ok(code.finish())
    }

    fn judge(&self) -> Judge {
        Judge::Code(|ours, llvms| {
            ir::difference((ours.text, ours.module), (llvms.text, llvms.module), |_, _| false)
        })
    }

    fn achievements(&self, trace: &Trace) -> Vec<String> {
        let phrase = |step: &Step| {
            let decision = step.decision.as_deref().filter(|decision| decision.taken())?;
            let feats = [
                (&hoist::HOIST, "is hoisted"),
                (&scores::ARM_ORDER, "runs its Then arm first"),
                (&uniform::SKIP, "starts a region that is skipped"),
            ];
            let (_, feat) = feats.iter().find(|(question, _)| *question == decision.question)?;
            Some(format!("{} {feat}", step.subjects.first()?.name))
        };
        trace.steps.iter().filter_map(phrase).collect()
    }
}

/// What is known of the whole function. It is computed once, and the dominators and regions are then
/// kept up by hand as the pass rewires it.
struct Analyses {
    dominators: Dominators,
    regions: Regions,
    latencies: Costs,
    sizes: Costs,
    divergent: Option<FxHashSet<InstId>>,
}

impl Analyses {
    fn new(func: &Function, answers: &Answers, cancel: &CancellationToken) -> Self {
        let dominators = Dominators::compute(func);
        Self {
            regions: Regions::compute(func, &dominators, cancel),
            dominators,
            latencies: printouts::read_costs(func, answers, &LATENCY),
            sizes: printouts::read_costs(func, answers, &CODE_SIZE),
            divergent: printouts::divergent(func, answers),
        }
    }
}

fn structurize_all(job: &Job, code: &mut Editor, analyses: &mut Analyses) -> Result<(), Fault> {
    let mut regions = analyses.regions.preorder();
    regions.reverse();
    let entries: Vec<_> = regions.iter().map(|&region| analyses.regions.entry(region)).collect();
    let text = match regions.len() {
        0 => "the function has no region with a branch in it, so nothing is rewired".to_owned(),
        count => format!("{}, taken innermost first and from the end", counted(count, "region")),
    };
    code.step(&entries, text);
    for region in regions {
        code.trace.may_go_on()?;
        Run::new(job, code, analyses, region).structurize()?;
    }
    Ok(())
}

/// The state for one region.
struct Run<'r> {
    job: &'r Job<'r>,
    code: &'r mut Editor,
    dominators: &'r mut Dominators,
    regions: &'r mut Regions,
    latencies: &'r Costs,
    sizes: &'r Costs,
    divergent: Option<&'r FxHashSet<InstId>>,
    /// What a PHI takes on an edge that carries no value for it.
    filler: Value,
    region: RegionId,
    entry: BlockId,
    exit: BlockId,
    nodes: List<Node>,
    /// Consumed from the back.
    order: List<Node>,
    visited: Set<BlockId>,
    /// For a block, the condition under which each earlier block sends lanes to it.
    predicates: Grouped<BlockId, BlockId, Predicate>,
    /// For a loop header, the condition under which each later block does not go back to it.
    loop_preds: Grouped<BlockId, BlockId, Predicate>,
    /// From a loop's header to its last node.
    loops: Map<BlockId, BlockId>,
    hoisted: Map<InstId, hoist::Hoisted>,
    deleted_phis: Grouped<InstId, BlockId, Value>,
    added_phis: Grouped<BlockId, BlockId, ()>,
    flow_set: Set<BlockId>,
    conditions: List<BlockId>,
    loop_conds: List<BlockId>,
    affected_phis: List<InstId>,
    /// The nodes that had a forward edge to each node in the input, by their entries.
    earlier: FxHashMap<BlockId, Vec<BlockId>>,
    /// What took the place of each PHI that was simplified away.
    replacements: FxHashMap<InstId, Value>,
    /// The end of the line so far.
    tail: Option<Node>,
    /// The debug location that a block's next branch takes, where locations are inherited.
    locations: FxHashMap<BlockId, Option<String>>,
}

impl<'r> Run<'r> {
    fn new(
        job: &'r Job,
        code: &'r mut Editor,
        analyses: &'r mut Analyses,
        region: RegionId,
    ) -> Self {
        let trace = &mut code.trace;
        let fills_with_undef = job.settings.value(&rules::FILLER) == "undef";
        Self {
            region,
            entry: analyses.regions.entry(region),
            exit: analyses.regions.exit(region),
            nodes: List::new(trace, "Region"),
            order: List::new(trace, "Order"),
            visited: Set::new(trace, "Visited"),
            predicates: Grouped::new(trace, "Predicates"),
            loop_preds: Grouped::new(trace, "LoopPreds"),
            loops: Map::new(trace, "Loops"),
            hoisted: Map::new(trace, "HoistedValues"),
            deleted_phis: Grouped::new(trace, "DeletedPhis"),
            added_phis: Grouped::new(trace, "AddedPhis"),
            flow_set: Set::new(trace, "FlowSet"),
            conditions: List::new(trace, "Conditions"),
            loop_conds: List::new(trace, "LoopConds"),
            affected_phis: List::new(trace, "AffectedPhis"),
            earlier: FxHashMap::default(),
            replacements: FxHashMap::default(),
            tail: None,
            locations: FxHashMap::default(),
            job,
            code,
            dominators: &mut analyses.dominators,
            regions: &mut analyses.regions,
            latencies: &analyses.latencies,
            sizes: &analyses.sizes,
            divergent: analyses.divergent.as_ref(),
            filler: if fills_with_undef { Value::UNDEF } else { Value::POISON },
        }
    }

    fn structurize(&mut self) -> Result<(), Fault> {
        self.introduce();
        self.code.trace.enter();
        if !self.is_left_for_callbr()? && !self.is_skipped_as_uniform() {
            self.phase("order the nodes; the last in Order will run first", Self::order_nodes)?;
            self.phase("find the condition under which each node runs", Self::collect_predicates)?;
            self.phase("wire the nodes into one line", Self::create_flow)?;
            if !self.conditions.is_empty() || !self.loop_conds.is_empty() {
                self.phase("give the new branches their conditions", Self::insert_conditions)?;
            }
            if !self.deleted_phis.is_empty() {
                self.phase("rebuild the PHIs over the new edges", Self::set_phi_values)?;
            }
            self.phase("clean up, and repair SSA", Self::clean_up)?;
        }
        self.code.trace.leave();
        Ok(())
    }

    fn introduce(&mut self) {
        let nodes = depth_first(self.node(self.entry), |node| self.successors(node)).preorder;
        for node in nodes {
            let label = self.label(node);
            self.nodes.push(&mut self.code.trace, node, label);
        }
        self.code.trace.set_role("Region", GraphRole::Region);
        self.code.trace.set_role("Order", GraphRole::Order);
        self.code.set_root(self.entry);
        let (entry, exit) = (self.code.name(self.entry), self.code.name(self.exit));
        let text = format!("region from {entry} to {exit}: {}", counted(self.nodes.len(), "node"));
        self.code.step(&[self.entry, self.exit], text);
    }

    fn phase(
        &mut self,
        title: &str,
        work: fn(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.code.step(&[self.entry], title);
        self.code.trace.enter();
        work(self)?;
        self.code.amend();
        self.code.trace.leave();
        Ok(())
    }

    fn func(&self) -> &Function {
        &self.code.func
    }

    fn rule(&self, rule: &Rule) -> &'static str {
        self.job.settings.value(rule)
    }

    fn node(&self, block: BlockId) -> Node {
        self.regions.node(self.region, block)
    }

    fn contains(&self, block: BlockId) -> bool {
        self.regions.contains(self.region, block, self.dominators)
    }

    fn successors(&self, node: Node) -> Vec<Node> {
        let targets = self.regions.targets(self.func(), node).into_iter();
        targets.filter(|&target| target != self.exit).map(|target| self.node(target)).collect()
    }

    fn label(&self, node: Node) -> String {
        let name = self.code.name(node.entry);
        if node.child.is_some() { format!("{name} (region)") } else { name }
    }
}

/// The only item, if there is just one.
fn single<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
