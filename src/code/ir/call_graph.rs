//! How the functions of a module depend on each other in the AMDGPU back end.

use std::collections::BTreeSet;

use regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::{Module, global_names};

#[derive(Default)]
#[allow(clippy::struct_excessive_bools, reason = "the properties are independent")]
struct Node {
    name: String,
    instruction_count: usize,
    is_entry: bool,
    is_local: bool,
    /// LLVM emits no code for it.
    is_discarded: bool,
    is_address_taken: bool,
    /// Its resource usage includes the maximum over all functions: it calls one that is not known,
    /// or may be recursive.
    has_unknown_callee: bool,
    /// It needs an id or an LDS address that is assigned across the module.
    has_module_state: bool,
    /// The index of each function that it refers to, in order.
    references: Vec<(usize, Reference)>,
    referrers: Vec<usize>,
    lds_globals: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reference {
    Call,
    TailCall,
    Address,
}

pub struct CallGraph {
    nodes: Vec<Node>,
    indices: FxHashMap<String, usize>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let names = module.definitions().iter().map(|definition| definition.name.clone());
        let indices: FxHashMap<String, usize> = names.clone().zip(0..).collect();
        let mut nodes: Vec<Node> = names.map(|name| read_node(module, name, &indices)).collect();
        for index in 0..nodes.len() {
            for (target, reference) in nodes[index].references.clone() {
                nodes[target].referrers.push(index);
                nodes[target].is_address_taken |= reference == Reference::Address;
            }
        }
        // LDS that a callable function uses is laid out for all kernels together.
        let callable = nodes.iter().filter(|node: &&Node| !node.is_entry);
        let shared: FxHashSet<String> =
            callable.flat_map(|node| node.lds_globals.clone()).collect();
        for node in &mut nodes {
            node.has_module_state |= node.lds_globals.iter().any(|name| shared.contains(name));
        }
        Self { nodes, indices }
    }

    /// Whether any function refers to a function that the module defines.
    pub fn has_references(&self) -> bool {
        self.nodes.iter().any(|node: &Node| !node.references.is_empty())
    }

    pub fn count_instructions(&self, functions: &[impl AsRef<str>]) -> usize {
        let indices = functions.iter().filter_map(|name| self.indices.get(name.as_ref()));
        indices.map(|&index: &usize| self.nodes[index].instruction_count).sum()
    }

    /// `functions` and all others that can affect their code, in the order of the module. Returns
    /// `None` if that may be any function.
    ///
    /// A function depends on its callees. A callable one also depends on its callers if they decide
    /// whether it is emitted, or saves registers (a local function with no tail call does not), or
    /// if `inherits_attributes`, which means that the pipeline propagates attributes to callees.
    pub fn find_dependencies(
        &self,
        functions: &[&str],
        inherits_attributes: bool,
    ) -> Option<Vec<String>> {
        let roots = functions.iter().filter_map(|name| self.indices.get(*name));
        // Each function, and whether it depends on its callers.
        let mut worklist: Vec<(usize, bool)> = roots.map(|&index| (index, true)).collect();
        let mut visited: BTreeSet<(usize, bool)> = BTreeSet::new();
        let mut has_all_callable: bool = false;
        while let Some((index, needs_callers)) = worklist.pop() {
            let node: &Node = &self.nodes[index];
            if node.has_module_state {
                return None;
            }
            if !visited.insert((index, needs_callers)) {
                continue;
            }
            if needs_callers || inherits_attributes {
                worklist.extend(node.referrers.iter().map(|&caller: &usize| (caller, true)));
            }
            worklist.extend(node.references.iter().map(|&(target, reference)| {
                (target, self.nodes[target].is_local && reference == Reference::Call)
            }));
            if node.has_unknown_callee && !std::mem::replace(&mut has_all_callable, true) {
                let callable = self.nodes.iter().enumerate().filter(|(_, node)| !node.is_entry);
                worklist.extend(callable.map(|(index, node)| (index, node.is_local)));
            }
        }
        let mut names: Vec<String> =
            visited.into_iter().map(|(index, _)| self.nodes[index].name.clone()).collect();
        names.dedup();
        Some(names)
    }

    /// The position of each function among those that LLVM emits: callees come before their callers.
    pub fn number_functions(&self) -> FxHashMap<&str, usize> {
        let is_root = |node: &Node| !node.is_local || node.is_address_taken;
        let roots = (0..self.nodes.len()).filter(|&index: &usize| is_root(&self.nodes[index]));
        // Each function, and whether its callees have been visited.
        let mut stack: Vec<(usize, bool)> = roots.rev().map(|index| (index, false)).collect();
        let (mut visited, mut numbers) = (FxHashSet::default(), FxHashMap::default());
        while let Some((index, is_finished)) = stack.pop() {
            let node: &Node = &self.nodes[index];
            if is_finished && !node.is_discarded {
                numbers.insert(node.name.trim_start_matches('\x01'), numbers.len());
            } else if visited.insert(index) {
                let calls = node.references.iter().filter(|(_, kind)| *kind != Reference::Address);
                stack.push((index, true));
                stack.extend(calls.rev().map(|&(callee, _)| (callee, false)));
            }
        }
        numbers
    }
}

fn read_node(module: &Module, name: String, indices: &FxHashMap<String, usize>) -> Node {
    let mut lines = module.function(&name).unwrap_or_default().lines();
    let linkage: &str =
        lines.next().and_then(|header| header.split(' ').nth(1)).unwrap_or_default();
    let is_local: bool = matches!(linkage, "internal" | "private");
    let is_inlined: bool = module.has_attribute(&name, "alwaysinline");
    let mut node: Node = Node {
        is_entry: module.entry_convention(&name).is_some(),
        is_local,
        is_discarded: linkage == "available_externally"
            || is_inlined && (is_local || linkage.starts_with("linkonce")),
        has_module_state: module.has_attribute(&name, "sanitize_address"),
        ..Node::default()
    };
    for line in lines.filter(|line: &&str| line.starts_with([' ', '\t'])) {
        node.instruction_count += usize::from(!line.trim_start().starts_with(['#', ';']));
        let is_call: bool = line.contains("call ") || line.contains("invoke ");
        let callee = is_call.then(|| regex!(r#"(@(?:"[^"]*"|[-\w.$]+))\("#).captures(line));
        let callee =
            callee.flatten().and_then(|found| global_names(found.extract::<1>().1[0]).next());
        let is_known = |name: &str| name.starts_with("llvm.") || indices.contains_key(name);
        node.has_unknown_callee |=
            is_call && !line.contains(" asm ") && !callee.as_deref().is_some_and(is_known);
        node.has_module_state |= callee.as_deref() == Some("printf");
        for global in global_names(line).filter(|name| !name.starts_with("llvm.")) {
            if let Some(&target) = indices.get(&*global) {
                let is_tail: bool = line.contains("tail call ") && !line.contains("notail call ");
                let call: Reference = if is_tail { Reference::TailCall } else { Reference::Call };
                let is_callee: bool = callee.as_ref() == Some(&global);
                node.references.push((target, if is_callee { call } else { Reference::Address }));
            } else if let Some(declaration) = module.entity(&format!("@{global}"))
                && regex!(r"addrspace\(3\) (externally_initialized )?(global|constant) ")
                    .is_match(declaration)
            {
                node.has_module_state |= declaration.contains("amdgcn.named.barrier");
                node.lds_globals.push(global.into_owned());
            }
        }
    }
    let may_recurse: bool = !node.is_entry && !module.has_attribute(&name, "norecurse");
    node.has_unknown_callee |= may_recurse && !node.references.is_empty();
    Node { name, ..node }
}
