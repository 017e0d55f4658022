//! The line of source that debug information gives an instruction.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::code::Line;
use std::path::{Path, PathBuf};

use super::module::unescape;
use super::{Function, InstId, Module};
use crate::code::asm::SourceLine;

/// Metadata may refer to itself.
const MAX_INLINING_DEPTH: usize = 64;

impl Function {
    /// In the function's own file: code inlined from a header has the line of its call.
    pub fn source_line(&self, inst: InstId, module: &Module) -> Option<SourceLine> {
        let innermost = module.entity(self.attachment(inst, "!dbg")?);
        let callers =
            std::iter::successors(innermost, |node| module.entity(field(node, "inlinedAt")?));
        let line_of = |node: &str| {
            let scope = module.entity(field(node, "scope")?)?;
            let file = module.entity(field(scope, "file")?)?;
            Some(SourceLine {
                file: decode_file_path(file)?.to_str()?.into(),
                line: field(node, "line")?.parse().ok()?,
            })
        };
        let chain: Vec<SourceLine> = callers.take(MAX_INLINING_DEPTH).filter_map(line_of).collect();
        chain
            .iter()
            .find(|place| place.line != 0 && Some(&place.file) == chain.last().map(|it| &it.file))
            .cloned()
    }
}

impl Module {
    /// The MD5 that the compiler took of the source file at `path`, in hexadecimal.
    pub fn source_checksum(&self, path: &str) -> Option<&str> {
        let files =
            self.text().lines().filter(|line| line.starts_with('!') && line.contains("CSK_MD5"));
        let has_path = |file: &&str| decode_file_path(file).as_deref() == Some(Path::new(path));
        files.filter(has_path).find_map(|file| field(file, "checksum"))
    }
}

/// Returns the path that the `!DIFile` node `file` names.
fn decode_file_path(file: &str) -> Option<PathBuf> {
    Some(Path::new(&unescape(field(file, "directory")?)).join(unescape(field(file, "filename")?)))
}

/// The value of `name: value` in a node, without its quotes.
fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let value = node.match_indices(name).find_map(|(at, _)| {
        node[at + name.len()..].strip_prefix(": ").filter(|_| node[..at].ends_with(['(', ' ']))
    })?;
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([',', ')']).next(),
    }
}

/// Appends the `!dbg` location of each line as a comment, in the format of machine dumps.
/// `metadata` are the lines that define the nodes.
pub fn annotate_locations<'a>(
    lines: &[Arc<str>],
    metadata: impl Iterator<Item = &'a str>,
) -> Arc<[Arc<str>]> {
    let get_field = |node: &'a str, name: &str| {
        node.split_once(name).and_then(|(_, rest)| rest.split([',', ')']).next()).unwrap_or("0")
    };
    let nodes = metadata.filter_map(|line| {
        line.split_once(" = ").filter(|(_, node)| node.contains("!DILocation("))
    });
    let locations: FxHashMap<&str, (&str, &str)> = nodes
        .map(|(id, node)| (id, (get_field(node, "line: "), get_field(node, "column: "))))
        .collect();
    let annotate = |line: &Arc<str>| {
        let (row, column) = locations.get(Line::ir(line).debug_node()?)?;
        Some(format!("{line} ; :{row}:{column}").into())
    };
    lines.iter().map(|line| annotate(line).unwrap_or_else(|| Arc::clone(line))).collect()
}
