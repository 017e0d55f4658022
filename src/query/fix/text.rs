//! The instructions for applying a what-if. Each command is on a line of its own.

use std::fmt;

use itertools::Itertools;

use super::export::{
    Fix, HIP_WORKGROUP_FLAG, IgnoredAttribute, UpstreamChange, get_known_attributes,
};
use crate::compile::format_suggestion;
use crate::query::attributes::get_strategies;
use crate::query::phrases::format_if;

pub fn format_for_llc(fix: &Fix) -> Vec<String> {
    let edits = fix.attributes.iter().map(|(name, value)| match value.as_str() {
        "" => format!("without \"{name}\""),
        value => format!("with \"{name}\"=\"{value}\""),
    });
    let edit: Option<String> = (!fix.attributes.is_empty())
        .then(|| format!("in the IR, {} on the function:", edits.format(", ")));
    edit.into_iter().chain([format_command("llc", &fix.llc_args)]).collect()
}

/// Returns the edits to HIP, OpenCL or LLVM, and clang's arguments. Empty without a what-if.
pub fn format_for_source(fix: &Fix) -> Vec<String> {
    let format_clang = |args: &[String]| (!args.is_empty()).then(|| format_command("clang", args));
    let mut lines: Vec<String> = Vec::new();
    if fix.needs_changed_llvm() {
        lines.push(format!("change LLVM, in {}", fix.upstream_changes.iter().join(" and ")));
    }
    lines.extend(fix.removed_attributes.iter().map(|name| format!("do without `{name}`")));
    if !fix.source_attributes.is_empty() {
        let with: &str = format_if(!fix.remaining_clang_args.is_empty(), ", with:");
        lines.push(format!("{} on the kernel{with}", fix.source_attributes.join(" ")));
    }
    lines.extend(format_clang(&fix.remaining_clang_args));
    if fix.clang_args != fix.remaining_clang_args {
        let is_hip: bool = fix.clang_args.iter().any(|arg| arg.starts_with(HIP_WORKGROUP_FLAG));
        let language: &str = format_if(is_hip, " in HIP");
        lines.push(format!("or{language}, for each kernel that has no such attribute:"));
        lines.extend(format_clang(&fix.clang_args));
    }
    lines
}

/// Quotes an argument only if a shell needs that.
fn format_command(program: &str, arguments: &[String]) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_=,.+:".contains(c);
    let quoted = arguments.iter().map(|argument| {
        if argument.chars().all(is_safe) { argument.into() } else { shell_words::quote(argument) }
    });
    format!("{program} {}", quoted.format(" "))
}

impl fmt::Display for UpstreamChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(name) => f.write_str(name),
            Self::Rule(name) => write!(f, "the code behind {name}"),
            Self::Pass(name) => write!(f, "the pass {name}"),
            Self::RemovePass(name) => write!(f, "GCNPassConfig, to leave out {name}"),
        }
    }
}

impl fmt::Display for IgnoredAttribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownStrategy { release, value } => {
                let hint: String =
                    format_suggestion(value, get_strategies(*release).iter().copied());
                write!(f, "LLVM {release} has no strategy `{value}`, and ignores it{hint}")
            }
            Self::Misspelled(name) => {
                let hint: String = format_suggestion(name, get_known_attributes());
                write!(f, "LLVM ignores an attribute that it does not know, such as `{name}`{hint}")
            }
        }
    }
}
