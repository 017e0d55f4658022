//! Putting the region's nodes in order, so that each loop's nodes stay together.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Node, Run};
use crate::analysis::graph::components;
use crate::trace::Fault;

impl Run<'_> {
    pub(super) fn order_nodes(&mut self) -> Result<(), Fault> {
        let mut unsorted = Vec::new();
        for component in components(self.node(self.entry), |node| self.successors(node)) {
            self.code.trace.may_go_on()?;
            unsorted.extend(needing_order(self.order.len(), &component));
            for &node in &component {
                let label = self.label(node);
                self.order.push(&mut self.code.trace, node, label);
            }
            let entries: Vec<_> = component.iter().rev().map(|node| node.entry).collect();
            let text = match component[..] {
                [node] => format!("append {}: whatever follows it is in Order", self.label(node)),
                _ => format!("append the cycle of {}", self.code.names(&entries)),
            };
            self.code.step(&entries, text);
        }
        while let Some(range) = unsorted.pop() {
            self.code.trace.may_go_on()?;
            unsorted.extend(self.sort_cycle(range));
        }
        for head in (2..self.order.len()).rev() {
            self.code.trace.may_go_on()?;
            self.order_arms(head);
        }
        Ok(())
    }

    /// Sorts a cycle as if no edge led back to its head. Returns the cycles within it.
    fn sort_cycle(&mut self, range: Range<usize>) -> Vec<Range<usize>> {
        let head = self.order[range.end - 1];
        let others: FxHashSet<Node> =
            self.order[range.start..range.end - 1].iter().copied().collect();
        let inside =
            |node| self.successors(node).into_iter().filter(|next| others.contains(next)).collect();
        let mut inner = Vec::new();
        let mut index = range.start;
        for component in components(head, inside) {
            inner.extend(needing_order(index, &component));
            for node in component {
                self.reorder(index, node);
                index += 1;
            }
        }
        let entries: Vec<_> = self.order[range].iter().rev().map(|node| node.entry).collect();
        self.code.step(
            &entries,
            format!("sort the cycle without its back edges: {}", self.code.names(&entries)),
        );
        inner
    }

    pub(super) fn reorder(&mut self, index: usize, node: Node) {
        if self.order[index] != node {
            let label = self.label(node);
            self.order.replace(&mut self.code.trace, index, node, label);
        }
    }
}

/// A head and one other node are in order as they are.
fn needing_order(start: usize, component: &[Node]) -> Option<Range<usize>> {
    (component.len() > 2).then(|| start..start + component.len())
}
