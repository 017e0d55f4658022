//! Wiring the nodes into one line. New branches get a placeholder for a condition, and PHIs a
//! filler on each new edge; later phases put both right.

use super::{Node, Run, rules};
use crate::analysis::RegionId;
use crate::code::ir::{BlockId, InstId, Value};
use crate::trace::Fault;

/// What is still to do. Guards and loops nest as deeply as the input likes, so this is a stack.
#[derive(Clone, Copy)]
enum Task {
    /// Wire the next node of `Order`, with its loop if it heads one.
    Handle { may_exit: bool, loop_end: Option<BlockId> },
    /// Take in the nodes that only `guarded` leads to, then rejoin at `next`.
    CloseGuard { guarded: BlockId, next: BlockId, loop_end: Option<BlockId> },
    /// Take in the nodes up to `end`, then add the back edge.
    CloseLoop { start: BlockId, end: BlockId, may_exit: bool },
}

/// A block without a terminator, and the debug location of the one that it had.
struct Open {
    block: BlockId,
    location: Option<String>,
}

impl Run<'_> {
    pub(super) fn create_flow(&mut self) -> Result<(), Fault> {
        let owns_exit = self.dominators.dominates(self.entry, self.exit);
        self.visited.clear(&mut self.code.trace);
        self.note_locations();
        while !self.order.is_empty() {
            let mut tasks = vec![Task::Handle { may_exit: owns_exit, loop_end: None }];
            while let Some(task) = tasks.pop() {
                self.code.trace.may_go_on()?;
                self.work_on(task, &mut tasks);
            }
        }
        self.redirect_tail(self.exit, owns_exit);
        Ok(())
    }

    fn work_on(&mut self, task: Task, tasks: &mut Vec<Task>) {
        let upcoming = self.order.last().map(|node| node.entry);
        match task {
            Task::Handle { may_exit, loop_end } => match upcoming
                .and_then(|entry| Some((entry, *self.loops.get(&entry)?)))
            {
                Some((header, end)) => {
                    tasks.push(Task::CloseLoop { start: self.open_loop(header), end, may_exit });
                    tasks.extend(self.place(false, Some(end)));
                }
                None => tasks.extend(self.place(may_exit, loop_end)),
            },
            Task::CloseGuard { guarded, next, loop_end } => {
                let is_in_loop = loop_end.is_none_or(|end| !self.visited.contains(&end));
                if upcoming.is_some_and(|entry| is_in_loop && self.nests_under(guarded, entry)) {
                    tasks.extend([task, Task::Handle { may_exit: false, loop_end }]);
                } else {
                    self.redirect_tail(next, false);
                    self.continue_at(next);
                }
            }
            Task::CloseLoop { end, .. } if upcoming.is_some() && !self.visited.contains(&end) => {
                tasks.extend([task, Task::Handle { may_exit: false, loop_end: Some(end) }]);
            }
            Task::CloseLoop { start, may_exit, .. } => self.close_loop(start, may_exit),
        }
    }

    fn nests_under(&mut self, guarded: BlockId, entry: BlockId) -> bool {
        let nests = self
            .predicates
            .group(entry)
            .all(|(source, _)| self.dominators.dominates(guarded, source));
        if nests {
            let (name, guarded_name) = (self.code.name(entry), self.code.name(guarded));
            self.code.step(
                &[entry, guarded],
                format!("{name} nests under the guard of {guarded_name}: all its lanes pass there"),
            );
        }
        nests
    }

    /// Why the node at `entry` needs a guard, unless every lane at the tail goes on to it.
    fn why_guarded(&self, entry: BlockId) -> Option<String> {
        let tail = self.tail?.entry;
        let predicates = || self.predicates.group(entry);
        if let Some((source, predicate)) =
            predicates().find(|(_, predicate)| predicate.value != Value::TRUE)
        {
            return Some(format!(
                "its predicate from {} is {}",
                self.code.name(source),
                self.code.name(predicate.value)
            ));
        }
        let is_sure = predicates().any(|(source, _)| self.dominators.dominates(source, tail));
        (!is_sure).then(|| format!("none of its predecessors dominates {}", self.code.name(tail)))
    }

    fn place(&mut self, may_exit: bool, loop_end: Option<BlockId>) -> Option<Task> {
        let node = self.order.pop(&mut self.code.trace)?;
        let (entry, label) = (node.entry, self.label(node));
        self.visited.insert(&mut self.code.trace, entry, self.code.func.name(entry));
        let Some(reason) = self.why_guarded(entry) else {
            let why = if self.tail.is_some() {
                "every lane that gets here runs it"
            } else {
                "it starts the line"
            };
            self.code.step(&[entry], format!("pop {label}: {why}"));
            self.redirect_tail(entry, true);
            self.tail = Some(node);
            return None;
        };
        self.code.step(&[entry], format!("pop {label}: it needs a guard, as {reason}"));
        let guard = self.prefix(false);
        let next = self.postfix(guard.block, may_exit);
        self.branch(&guard, [entry, next]);
        self.conditions.push(&mut self.code.trace, guard.block, self.code.func.name(guard.block));
        self.add_edge(guard.block, entry);
        self.dominators.set_parent(entry, guard.block);
        self.tail = Some(node);
        let text = format!(
            "{} now enters {label} or skips to {}",
            self.code.name(guard.block),
            self.code.name(next)
        );
        self.code.step(&[guard.block, entry, next], text);
        Some(Task::CloseGuard { guarded: entry, next, loop_end })
    }

    /// Returns the block that the back edge will go to.
    fn open_loop(&mut self, header: BlockId) -> BlockId {
        let start =
            if self.why_guarded(header).is_some() { self.prefix(true).block } else { header };
        let text = format!(
            "open the loop of {}: each round starts at {}",
            self.code.name(header),
            self.code.name(start)
        );
        self.code.step(&[header, start], text);
        start
    }

    fn close_loop(&mut self, start: BlockId, may_exit: bool) {
        let latch = self.prefix(false);
        let next = self.postfix(latch.block, may_exit);
        self.branch(&latch, [next, start]);
        self.loop_conds.push(&mut self.code.trace, latch.block, self.code.func.name(latch.block));
        self.add_edge(latch.block, start);
        self.continue_at(next);
        let subjects = [latch.block, next, start];
        let [latch, next, start] = subjects.map(|block| self.code.name(block));
        self.code.step(
            &subjects,
            format!("close the loop: {latch} leaves for {next} or goes back to {start}"),
        );
    }

    fn continue_at(&mut self, block: BlockId) {
        self.tail = (block != self.exit).then_some(Node { entry: block, child: None });
    }

    /// A block at the end of the line that can take a new branch: the tail, or else a new Flow.
    fn prefix(&mut self, must_be_empty: bool) -> Open {
        let tail = self.tail.unwrap_or(Node { entry: self.entry, child: None });
        if tail.child.is_none() {
            let had_branch = self.func().terminator(tail.entry).is_some();
            let open = self.cut(tail.entry);
            if had_branch {
                self.code.step(
                    &[tail.entry],
                    format!("cut the edges out of {}", self.code.name(tail.entry)),
                );
            }
            if !must_be_empty || self.func().first_non_phi(tail.entry).is_none() {
                return open;
            }
        }
        let flow = self.new_flow(tail.entry);
        self.redirect_tail(flow, true);
        self.continue_at(flow);
        Open { block: flow, location: None }
    }

    /// Where lanes go that skip a node or leave a loop: the exit, or else a new Flow.
    fn postfix(&mut self, source: BlockId, may_exit: bool) -> BlockId {
        if !self.order.is_empty() || !may_exit {
            return self.new_flow(source);
        }
        self.dominators.set_parent(self.exit, source);
        self.add_edge(source, self.exit);
        self.exit
    }

    fn new_flow(&mut self, dominator: BlockId) -> BlockId {
        let below = self.order.last().map_or(self.exit, |node| node.entry);
        let flow = self.code.func.insert_block("%Flow", below);
        let name = self.code.name(flow);
        self.flow_set.insert(&mut self.code.trace, flow, name.as_str());
        self.nodes.push(&mut self.code.trace, Node { entry: flow, child: None }, name.as_str());
        self.dominators.set_parent(flow, dominator);
        self.regions.add_block(self.region, flow);
        if let Some(location) = self.locations.get(&dominator).cloned() {
            self.locations.insert(flow, location);
        }
        self.code.step(&[flow], format!("add the block {name}, above {}", self.code.name(below)));
        flow
    }

    fn redirect_tail(&mut self, target: BlockId, dominates_it: bool) {
        let Some(tail) = self.tail else { return };
        let is_as_before = self.regions.targets(self.func(), tail) == [target];
        let dominator = if let Some(child) = tail.child {
            self.redirect_child(child, target)
        } else {
            let open = self.cut(tail.entry);
            let jump = self.code.func.append_jump(tail.entry, target);
            self.locate(jump, &open);
            self.add_edge(tail.entry, target);
            Some(tail.entry)
        };
        if let Some(dominator) = dominator.filter(|_| dominates_it) {
            self.dominators.set_parent(target, dominator);
        }
        let (label, name) = (self.label(tail), self.code.name(target));
        let text = if is_as_before {
            format!("cut and remake the edge from {label} to {name}")
        } else {
            format!("{label} now goes on to {name}")
        };
        self.code.step(&[tail.entry, target], text);
    }

    /// Returns the common dominator of the blocks that leave the child.
    fn redirect_child(&mut self, child: RegionId, target: BlockId) -> Option<BlockId> {
        let old = self.regions.exit(child);
        let leaving: Vec<_> = self
            .func()
            .users(old)
            .filter(|&branch| {
                self.regions.contains(child, self.func().block_of(branch), self.dominators)
            })
            .collect();
        for &branch in &leaving {
            self.delete_phi_values(self.func().block_of(branch), old);
            if old != target {
                self.code.func.replace_operand(branch, old.into(), target.into());
            }
            self.add_edge(self.func().block_of(branch), target);
        }
        self.regions.set_exit(child, target);
        leaving
            .into_iter()
            .map(|branch| self.func().block_of(branch))
            .reduce(|one, other| self.dominators.find_common_dominator(one, other))
    }

    fn cut(&mut self, block: BlockId) -> Open {
        let location = self.location_of(block);
        if let Some(terminator) = self.func().terminator(block) {
            for target in self.func().successors(block).collect::<Vec<_>>() {
                self.delete_phi_values(block, target);
            }
            self.code.func.erase(terminator);
        }
        Open { block, location }
    }

    fn branch(&mut self, open: &Open, targets: [BlockId; 2]) {
        let branch = self.code.func.append_branch(open.block, self.filler, targets);
        self.locate(branch, open);
    }

    fn location_of(&self, block: BlockId) -> Option<String> {
        self.func().attachment(self.func().terminator(block)?, "!dbg").map(str::to_owned)
    }

    fn note_locations(&mut self) {
        if self.rule(&rules::FLOW_LOCATION) == "inherit" {
            self.locations =
                self.nodes.iter().map(|node| (node.entry, self.location_of(node.entry))).collect();
        }
    }

    fn locate(&mut self, branch: InstId, open: &Open) {
        let location = self.locations.get(&open.block).unwrap_or(&open.location);
        self.code.func.set_attachment(branch, "!dbg", location.as_deref());
    }
}
