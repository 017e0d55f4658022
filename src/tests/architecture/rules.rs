//! The rules on the import graph. Each violation is a line that starts with the offending file.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use super::imports::{Edge, EdgeKind, collect_edges};
use crate::support::TempDir;

/// The top-level modules. Each may import only those after it.
const LAYERS: &[&str] = &[
    "cli", "ui", "session", "query", "compile", "exec", "timeline", "steppers", "analysis",
    "trace", "llvm", "input", "code", "gpu", "config", "parallel", "cancel", "ui",
];
/// The directories that may hold no import cycle, and no inherent impl outside its type's file.
const ACYCLIC_DIRECTORIES: &[&str] =
    &["cli", "ui", "session", "query", "compile", "timeline", "llvm"];
const CAPTURE_DIRECTORY: &str = "compile/capture";
const FORBIDDEN_IN_CAPTURE: &[&str] = &["steppers", "query", "compile/step", "compile/failure"];

/// Whether `file` is `module.rs` or is under the directory `module`.
fn is_in_module(file: &str, module: &str) -> bool {
    Path::new(file).with_extension("").starts_with(module)
}

fn check_edge(edge: &Edge) -> Option<String> {
    let Edge { source, target, item, kind } = edge;
    let find_layer = |file: &str| LAYERS.iter().position(|layer| is_in_module(file, layer));
    let is_in_any =
        |file: &str, modules: &[&str]| modules.iter().any(|module| is_in_module(file, module));
    let problem = match (find_layer(source), find_layer(target)) {
        _ if *kind == EdgeKind::InherentImpl && is_in_any(source, ACYCLIC_DIRECTORIES) => {
            "inherent impl"
        }
        (None, _) | (_, None) => "module missing from LAYERS",
        _ if is_in_module(source, CAPTURE_DIRECTORY) && is_in_any(target, FORBIDDEN_IN_CAPTURE) => {
            "forbidden import"
        }
        (source_layer, target_layer) if source_layer > target_layer => "upward import",
        _ => return None,
    };
    Some(format!("{source}: {problem}: {item} of {target}"))
}

/// Returns a shortest cycle through the file `start`, by breadth-first search.
fn find_cycle<'a>(edges: &[&'a Edge], start: &str) -> Option<Vec<&'a Edge>> {
    let (mut queue, mut visited) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((file, path)) = queue.pop_front() {
        for &edge in edges.iter().filter(|edge| edge.source == file) {
            let path = [&path[..], &[edge]].concat();
            if edge.target == start {
                return Some(path);
            }
            if visited.insert(&edge.target) {
                queue.push_back((&edge.target, path));
            }
        }
    }
    None
}

/// Formats one cycle through each file of `directory` that is on any.
fn list_cycles(edges: &BTreeSet<Edge>, directory: &str) -> Vec<String> {
    let is_internal = |edge: &&Edge| {
        edge.kind == EdgeKind::Import
            && is_in_module(&edge.source, directory)
            && is_in_module(&edge.target, directory)
    };
    let edges: Vec<&Edge> = edges.iter().filter(is_internal).collect();
    let files: BTreeSet<&str> = edges.iter().map(|edge| edge.source.as_str()).collect();
    let mut cycles_by_files = BTreeMap::new();
    for cycle in files.iter().filter_map(|file| find_cycle(&edges, file)) {
        let files: BTreeSet<&String> = cycle.iter().map(|edge| &edge.source).collect();
        let hops: Vec<String> =
            cycle.iter().map(|edge| format!("{} of {}", edge.item, edge.target)).collect();
        cycles_by_files.entry(files).or_insert(format!(
            "{}: cycle: {}",
            cycle[0].source,
            hops.join(" -> ")
        ));
    }
    cycles_by_files.into_values().collect()
}

fn list_violations(root: &Path) -> Vec<String> {
    let edges = collect_edges(root);
    let cycles = ACYCLIC_DIRECTORIES.iter().flat_map(|directory| list_cycles(&edges, directory));
    let violations: BTreeSet<String> = edges.iter().filter_map(check_edge).chain(cycles).collect();
    violations.into_iter().collect()
}

#[apply(test!)]
fn all_directories_have_no_violations() {
    let violations = list_violations(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[apply(test!)]
fn each_kind_of_violation_is_reported() {
    let directory = TempDir::new();
    for (file, text) in [
        ("lib.rs", "mod code; mod compile; mod query; mod steppers; mod extra;"),
        ("extra.rs", "use crate::query::Report;"),
        ("steppers.rs", "pub struct Stepper; #[cfg(test)] mod tests { use crate::query::Report; }"),
        (
            "code.rs",
            "fn print() { println!(\"crate::steppers::Stepper {}\", crate::query::report()); }",
        ),
        (
            "query/mod.rs",
            "mod report; mod text; pub use report::{Report, report}; pub use text::*;",
        ),
        ("query/report.rs", "pub struct Report; pub fn report() { super::format_report() }"),
        ("query/text.rs", "use super::Report as Input; impl Input {} pub fn format_report() {}"),
        (
            "compile/mod.rs",
            "mod capture; mod step; mod types; pub use step::run; pub use types::Id;",
        ),
        ("compile/types.rs", "define_id!(Id);"),
        ("compile/step.rs", "use super::capture; pub fn run(_: super::Id) { capture::plan() }"),
        ("compile/capture/mod.rs", "use crate::steppers::Stepper; pub fn plan() { super::run() }"),
    ] {
        directory.write(file, text);
    }
    assert_eq!(
        list_violations(directory.path("").as_ref()),
        [
            "code.rs: upward import: report of query/report.rs",
            "compile/capture/mod.rs: cycle: run of compile/step.rs -> plan of compile/capture/mod.rs",
            "compile/capture/mod.rs: forbidden import: Stepper of steppers.rs",
            "compile/capture/mod.rs: forbidden import: run of compile/step.rs",
            "extra.rs: module missing from LAYERS: Report of query/report.rs",
            "query/report.rs: cycle: format_report of query/text.rs -> Report of query/report.rs",
            "query/text.rs: inherent impl: Report of query/report.rs",
        ]
    );
}
