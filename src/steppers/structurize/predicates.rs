//! Recording, for each node, under which condition each of its predecessors leads to it.

use super::{Node, Run, rules};
use crate::code::ir::{BlockId, Constant, Function, InstId, NewInst, Opcode, Place, Type, Value};
use crate::trace::Fault;

#[derive(Clone, Copy)]
pub struct Predicate {
    pub value: Value,
    /// The `!prof` weights of true and false.
    pub weights: Option<[u32; 2]>,
}

impl From<Value> for Predicate {
    fn from(value: Value) -> Self {
        Self { value, weights: None }
    }
}

/// The `x` of `xor i1 x, true`.
pub fn negated(func: &Function, inst: InstId) -> Option<Value> {
    match *func.operands(inst) {
        [value, Value::TRUE] | [Value::TRUE, value] if func.opcode(inst) == Opcode::Xor => {
            Some(value)
        }
        _ => None,
    }
}

impl Run<'_> {
    pub(super) fn collect_predicates(&mut self) -> Result<(), Fault> {
        for node in self.order.iter().rev().copied().collect::<Vec<_>>() {
            for source in self.func().predecessors(node.entry).collect::<Vec<_>>() {
                self.code.trace.may_go_on()?;
                if self.contains(source) && !self.ends_in_callbr(source) {
                    self.record_edge(source, node);
                }
            }
            self.visited.insert(&mut self.code.trace, node.entry, self.code.func.name(node.entry));
            if node.entry == self.entry {
                self.code.step(
                    &[node.entry],
                    format!("{} is the entry, so it always runs", self.label(node)),
                );
            }
            self.code.amend();
            self.find_loops(node);
        }
        Ok(())
    }

    fn record_edge(&mut self, source: BlockId, node: Node) {
        let (from, to) = (self.node(source), node.entry);
        if from.child.is_some() && from == node {
            return;
        }
        let is_forward = self.visited.contains(&from.entry);
        if is_forward {
            self.earlier.entry(to).or_default().push(from.entry);
        }
        let branch = self.func().conditional_branch(source).filter(|_| from.child.is_none());
        let Some((condition, targets)) = branch else {
            let always = if is_forward { Value::TRUE } else { Value::FALSE };
            return self.record(from, to, always.into(), is_forward);
        };
        let sides = if self.rule(&rules::EQUAL_TARGETS) == "both" { 2 } else { 1 };
        for side in (0..2).filter(|&side| targets[side] == to).take(sides) {
            let other = targets[1 - side];
            if is_forward && self.is_else(to, other, source) {
                self.record_else(to, other, source);
                continue;
            }
            // A back edge's predicate says when it is not taken.
            let mut predicate = Predicate { value: condition, weights: self.weights(source) };
            if (side == 0) != is_forward {
                predicate.value = self.invert(condition);
                predicate.weights = predicate.weights.map(|[taken, other]| [other, taken]);
            }
            self.record(from, to, predicate, is_forward);
        }
    }

    fn record(&mut self, from: Node, to: BlockId, predicate: Predicate, is_forward: bool) {
        let (source, target, value) =
            (self.label(from), self.code.name(to), self.code.name(predicate.value));
        let text = match (is_forward, predicate.value) {
            (true, Value::TRUE) => format!("{source} always leads to {target}"),
            (true, _) => format!("{source} leads to {target} if {value}"),
            (false, Value::FALSE) => format!("{source} always goes back to {target}"),
            (false, _) => format!("{source} goes back to {target} unless {value}"),
        };
        self.enter_predicate(to, from.entry, predicate, is_forward);
        self.code.step(&[to.into(), from.entry.into(), predicate.value], text);
    }

    fn enter_predicate(
        &mut self,
        to: BlockId,
        from: BlockId,
        predicate: Predicate,
        is_forward: bool,
    ) {
        let func = &self.code.func;
        let label =
            format!("{} from {}: {}", func.name(to), func.name(from), func.name(predicate.value));
        let map = if is_forward { &mut self.predicates } else { &mut self.loop_preds };
        map.insert(&mut self.code.trace, (to, from), predicate, label);
    }

    fn is_else(&self, block: BlockId, other: BlockId, source: BlockId) -> bool {
        self.visited.contains(&other)
            && !self.loops.contains_key(&other)
            && [other, source].iter().all(|&from| self.predicates.get(block, from).is_none())
    }

    fn record_else(&mut self, block: BlockId, other: BlockId, source: BlockId) {
        self.enter_predicate(block, other, Value::FALSE.into(), true);
        self.enter_predicate(block, source, Value::TRUE.into(), true);
        let [name, other_name, source_name] =
            [block, other, source].map(|block| self.code.name(block));
        let text =
            format!("{name} is the second arm of {source_name}: it runs if {other_name} did not");
        self.code.step(&[block, other, source], text);
        self.code.trace.enter();
        self.hoist_from(block, other);
        self.code.trace.leave();
    }

    /// The last node to go back to a header is the end of its loop.
    fn find_loops(&mut self, node: Node) {
        if node.child.is_none() && self.ends_in_callbr(node.entry) {
            return;
        }
        for header in self.regions.targets(self.func(), node) {
            if self.visited.contains(&header) {
                let (name, end) = (self.code.name(header), self.code.name(node.entry));
                self.loops.insert(
                    &mut self.code.trace,
                    header,
                    node.entry,
                    format!("{name} → {end}"),
                );
                self.code.step(
                    &[header, node.entry],
                    format!("{name} heads a loop that reaches as far as {end}"),
                );
            }
        }
    }

    fn weights(&self, block: BlockId) -> Option<[u32; 2]> {
        self.func().branch_weights(self.func().terminator(block)?, self.job.input.module)
    }

    /// Changes the function at once, whether or not the result is ever used.
    fn invert(&mut self, condition: Value) -> Value {
        let func = &mut self.code.func;
        let place = match condition {
            Value::TRUE => return Value::FALSE,
            Value::FALSE => return Value::TRUE,
            Value::POISON | Value::UNDEF => return condition,
            Value::Constant(_) => {
                let constant = func.as_constant(condition).cloned().unwrap_or(Constant::Poison);
                return func.constant(&Constant::binary(
                    Opcode::Xor,
                    (Type::BOOL, constant),
                    Constant::Bool(true),
                ));
            }
            Value::Inst(phi) if func.is_phi(phi) => Place::AfterPhis(func.block_of(phi)),
            Value::Inst(inst) => Place::After(inst),
            Value::Argument(_) | Value::Block(_) => Place::Top(func.entry()),
        };
        let home = condition.inst().map_or(func.entry(), |inst| func.block_of(inst));
        let is_inverse =
            |&user: &InstId| func.block_of(user) == home && negated(func, user) == Some(condition);
        let original = condition.inst().and_then(|inst| negated(func, inst));
        if let Some(existing) =
            original.or_else(|| func.users(condition).find(is_inverse).map(Value::from))
        {
            return existing;
        }
        let name = func.derived_name(condition, ".inv");
        let xor = NewInst::binary(Opcode::Xor, (Type::BOOL, condition), Value::TRUE);
        let inverse = func.insert(place, Some(&name), xor);
        let text = format!("invert {} into {}", func.name(condition), func.name(inverse));
        self.code.step(&[inverse.into(), condition], text);
        inverse.into()
    }
}
