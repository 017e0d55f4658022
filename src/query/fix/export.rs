//! Translates a what-if into arguments, attributes and changes to LLVM.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::compile::{Compilation, Error, WhatIf, optional};
use crate::query::attributes::{
    NUM_SGPR, NUM_VGPR, STRATEGY, WAVES_PER_EU, WORKGROUP_SIZE, get_strategies,
};
use crate::steppers::rules;

/// The IR attributes that HIP and OpenCL can express, with their names there.
pub const SOURCE_ATTRIBUTES: [(&str, &str); 5] = [
    (WAVES_PER_EU, "amdgpu_waves_per_eu"),
    (WORKGROUP_SIZE, "amdgpu_flat_work_group_size"),
    (NUM_VGPR, "amdgpu_num_vgpr"),
    (NUM_SGPR, "amdgpu_num_sgpr"),
    ("amdgpu-max-num-workgroups", "amdgpu_max_num_work_groups"),
];
pub const HIP_WORKGROUP_FLAG: &str = "--gpu-max-threads-per-block";

#[derive(Clone, Debug, Default)]
pub struct Fix {
    /// All arguments of llc, except input and output.
    pub llc_args: Vec<String>,
    /// For the function in the IR. An empty value removes the attribute.
    pub attributes: BTreeMap<String, String>,
    /// To add to the build's arguments. They affect every function of the file.
    pub clang_args: Vec<String>,
    /// To write on the kernel, in HIP or OpenCL.
    pub source_attributes: Vec<String>,
    /// The part of `clang_args` that is still needed with `source_attributes`.
    pub(super) remaining_clang_args: Vec<String>,
    /// `clang_args` has its effect only together with `source_attributes`.
    pub needs_source_edit: bool,
    /// To delete from the source. No argument of clang removes an attribute.
    pub(super) removed_attributes: Vec<String>,
    pub upstream_changes: Vec<UpstreamChange>,
}

/// A part of LLVM that would have to change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UpstreamChange {
    Function(&'static str),
    /// The rule or pass has no recorded upstream function.
    Rule(&'static str),
    Pass(String),
    /// This LLVM has no option that disables the pass.
    RemovePass(String),
}

/// An attribute of the what-if that LLVM ignores without a diagnostic.
pub enum IgnoredAttribute {
    UnknownStrategy { release: u32, value: String },
    Misspelled(String),
}

impl Fix {
    /// Exports the part of the compilation's what-if that affects `function`.
    pub fn export(compilation: &Compilation, function: &str) -> Result<Self, Error> {
        let (llc_args, options): (Vec<String>, Vec<String>) = compilation.get_llc_arguments()?;
        let upstream_changes: Vec<UpstreamChange> = find_upstream_changes(compilation)?;
        let mut fix: Self = Self { llc_args, upstream_changes, ..Self::default() };
        if let Some(cpu) = compilation.module.get_retargeted_cpu() {
            let features: Option<&str> = compilation
                .module
                .source_module
                .module
                .string_attribute(function, "target-features");
            fix.attributes.insert("target-cpu".into(), cpu.into());
            fix.attributes.insert("target-features".into(), features.unwrap_or_default().into());
        }
        for (name, value) in compilation.what_if().get_attributes(function) {
            fix.add_attribute(name, value);
        }
        let options = options.into_iter().flat_map(|option| ["-mllvm".to_owned(), option]);
        fix.remaining_clang_args.extend(options.clone());
        fix.clang_args.extend(options);
        Ok(fix)
    }

    fn add_attribute(&mut self, name: &str, value: &str) {
        self.attributes.insert(name.to_owned(), value.to_owned());
        let source_name: Option<&str> =
            SOURCE_ATTRIBUTES.iter().find(|names| names.0 == name).map(|names| names.1);
        let arguments: Vec<String> = match (name, value.strip_prefix("1,")) {
            _ if value.is_empty() => {
                return self.removed_attributes.push(source_name.unwrap_or(name).to_owned());
            }
            // clang gives every kernel a workgroup size, which overrides a default attribute.
            (WORKGROUP_SIZE, max) => {
                Vec::from_iter(max.map(|n| format!("{HIP_WORKGROUP_FLAG}={n}")))
            }
            _ => ["-Xclang", "-default-function-attr", "-Xclang", &format!("{name}={value}")]
                .map(str::to_owned)
                .into(),
        };
        match source_name {
            Some(name) => self.source_attributes.push(format!("__attribute__(({name}({value})))")),
            None => self.remaining_clang_args.extend_from_slice(&arguments),
        }
        self.clang_args.extend(arguments);
    }

    pub fn needs_changed_llvm(&self) -> bool {
        !self.upstream_changes.is_empty()
    }

    /// Returns the `-mllvm` options in [`Self::clang_args`].
    pub fn get_option_args(&self) -> Vec<String> {
        let pairs = self.clang_args.array_windows().filter(|[flag, _]| flag == "-mllvm");
        pairs.flatten().cloned().collect()
    }

    /// Drops the arguments of clang that substitute for [`Self::source_attributes`].
    pub fn require_source_edit(&mut self) {
        self.needs_source_edit = true;
        self.clang_args.clone_from(&self.remaining_clang_args);
    }
}

fn find_upstream_changes(compilation: &Compilation) -> Result<Vec<UpstreamChange>, Error> {
    let (what_if, module): (&WhatIf, _) = (compilation.what_if(), &compilation.module);
    let mut changes: IndexSet<UpstreamChange> = IndexSet::new();
    for rule in rules() {
        if what_if.rules.get(rule.name).is_some_and(|&set| set != rule.default_for(module.release))
        {
            let function = rule.upstream_function().map(UpstreamChange::Function);
            changes.insert(function.unwrap_or(UpstreamChange::Rule(rule.name)));
        }
    }
    for (function, pass) in what_if.flips.iter().filter_map(|flip| module.locate_flip(flip)) {
        let Some(traced) = optional(compilation.get_trace(function, pass))? else { continue };
        for (_, decision) in traced.trace.decisions().filter(|(_, decision)| decision.flipped) {
            let function = decision.question.upstream_function.map(UpstreamChange::Function);
            changes.insert(function.unwrap_or_else(|| UpstreamChange::Pass(pass.name.clone())));
        }
    }
    if !module.can_disable_passes() {
        changes.extend(what_if.skipped.iter().cloned().map(UpstreamChange::RemovePass));
    }
    Ok(Vec::from_iter(changes))
}

pub fn get_known_attributes() -> impl Iterator<Item = &'static str> {
    SOURCE_ATTRIBUTES.iter().map(|(name, _)| *name).chain([STRATEGY])
}

pub fn find_ignored_attributes(compilation: &Compilation) -> Vec<IgnoredAttribute> {
    let release: u32 = compilation.module.get_toolchain_release();
    let ignored = compilation.what_if().attributes.iter().filter_map(|(attribute, value)| {
        let name: &str = &attribute.name;
        if name == STRATEGY && !value.is_empty() && !get_strategies(release).contains(&&**value) {
            return Some(IgnoredAttribute::UnknownStrategy { release, value: value.clone() });
        }
        let is_similar = |known: &str| {
            strsim::damerau_levenshtein(known, &name.replace('_', "-")) <= 2
                || known.strip_prefix("amdgpu-") == Some(name)
        };
        (get_known_attributes().all(|known| known != name)
            && get_known_attributes().any(is_similar))
        .then(|| IgnoredAttribute::Misspelled(name.to_owned()))
    });
    ignored.collect()
}
