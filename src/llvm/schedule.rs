//! Reading `-debug-pass=Structure`: every pass that the pass manager runs, printed or not.

use rustc_hash::FxHashMap;

/// What a pass is run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Module,
    Function,
    /// A loop, a region or a part of the call graph.
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Scheduled<'a> {
    /// LLVM has none for a pass that was never registered.
    pub name: Option<&'a str>,
    pub title: &'a str,
    pub unit: Unit,
}

/// The arguments of the passes that a run with `-debug-pass` scheduled, less those that dump.
pub fn parse_pass_arguments(log: &str) -> Option<Vec<&str>> {
    let list = log.lines().find_map(|line| line.strip_prefix("Pass Arguments:"))?;
    let printers = ["", "print-module", "print-function", "machineinstr-printer"];
    Some(list.split(" -").map(str::trim).filter(|name| !printers.contains(name)).collect())
}

/// LLVM lists titles and names apart, and leaves the unregistered out of the names. `known` gives
/// the names of some titles, and those between them are told by their order.
pub(super) fn scheduled<'a>(log: &'a str, known: &FxHashMap<&str, &str>) -> Vec<Scheduled<'a>> {
    let mut passes = titles(log);
    let arguments = parse_pass_arguments(log).unwrap_or_default();
    let mut rest = arguments.as_slice();
    let mut ranges = Vec::new();
    for range in passes.split_inclusive_mut(|pass| known.contains_key(pass.title)) {
        let last = range.last().and_then(|last| known.get(last.title));
        let end = rest.iter().position(|name| Some(name) == last).map_or(rest.len(), |at| at + 1);
        // The first names are of the passes that only hold data, and never run.
        let start = if ranges.is_empty() { end.saturating_sub(range.len()) } else { 0 };
        ranges.push((range, &rest[start..end]));
        rest = &rest[end..];
    }
    let mut names: FxHashMap<&str, &str> = FxHashMap::default();
    ranges.sort_by_key(|(range, arguments)| range.len() != arguments.len());
    for (range, arguments) in ranges {
        let named = |title: &str| known.get(title).or(names.get(title)).copied();
        let taken: Vec<&str> = range.iter().filter_map(|pass| named(pass.title)).collect();
        let mut unclaimed = arguments.iter().copied().filter(|name| !taken.contains(name));
        for pass in &mut *range {
            pass.name = match named(pass.title) {
                Some(name) => arguments.iter().copied().find(|argument| *argument == name),
                None => unclaimed.next(),
            };
        }
        names.extend(range.iter().filter_map(|pass| Some((pass.title, pass.name?))));
    }
    passes
}

fn titles(log: &str) -> Vec<Scheduled<'_>> {
    let lines = log.lines().skip_while(|line| !line.starts_with("Pass Arguments:"));
    let tree = lines.skip_while(|line| !line.starts_with(' '));
    // What holds each level of the tree. Under a pass are analyses that it may or may not ask for.
    let mut holders: Vec<Option<Unit>> = vec![Some(Unit::Module)];
    let mut passes = Vec::new();
    for line in tree.take_while(|line| line.starts_with(' ')) {
        let title = line.trim_start();
        holders.truncate((line.len() - title.len()) / 2);
        let holder = holders.last().copied().flatten();
        let managed = match title {
            "ModulePass Manager" => Some(Unit::Module),
            "FunctionPass Manager" => Some(Unit::Function),
            _ => title.ends_with("Pass Manager").then_some(Unit::Other),
        };
        let is_printer = title.starts_with("Print ") || title == "MachineFunction Printer";
        if let (Some(unit), None, false) = (holder, managed, is_printer) {
            passes.push(Scheduled { name: None, title, unit });
        }
        holders.push(holder.and(managed));
    }
    passes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_skip_the_passes_that_have_none_and_those_that_never_run() {
        let log = "Pass Arguments:  -data -first -tree -walk -tree -last -usage
Data
  ModulePass Manager
    First
      FunctionPass Manager
        Asked for
    FunctionPass Manager
      Tree
      Loop Pass Manager
        Walk
    Nameless
    FunctionPass Manager
      Tree
      Last
      Usage
      Printer
*** IR Dump";
        let known = [("First", "first"), ("Walk", "walk"), ("Last", "last")].into_iter().collect();
        let found: Vec<_> =
            scheduled(log, &known).iter().map(|pass| (pass.name, pass.unit)).collect();
        let function = |name| (Some(name), Unit::Function);
        let expected = [
            (Some("first"), Unit::Module),
            function("tree"),
            (Some("walk"), Unit::Other),
            (None, Unit::Module),
            function("tree"),
            function("last"),
            function("usage"),
            (None, Unit::Function),
        ];
        assert_eq!(found, expected);
    }
}
