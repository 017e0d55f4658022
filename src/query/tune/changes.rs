//! The changes that are worth trying on a function.

use indexmap::IndexMap;
use itertools::Itertools;

use super::result::{Change, ChangeKind, Requirement};
use crate::code::asm::Resources;
use crate::compile::{Compilation, Error, Verdict, WhatIf, optional};
use crate::query::attributes::{
    STRATEGY, WAVES_PER_EU, WORKGROUP_SIZE, get_strategies, parse_range,
};
use crate::steppers::Judge;
use crate::trace::{Kind, Topic};

/// The workgroup sizes that are tried on a kernel that spills.
const WORKGROUP_SIZES: [u32; 2] = [512, 256];
const DEFAULT_WORKGROUP_SIZE: &str = "1,1024";

/// Returns the options and attributes, the most promising first.
pub fn list_settings(
    compilation: &Compilation,
    function: &str,
    resources: &Resources,
    max_waves: Option<u32>,
) -> Result<Vec<Change>, Error> {
    let (input, release) = (compilation.read_input()?, compilation.module.get_toolchain_release());
    let [has_scratch, has_agprs, has_spills]: [bool; 3] =
        [resources.scratch_bytes, resources.agprs, resources.spills].map(|count| count > Some(0));
    let mut attributes: Vec<(&str, String)> = Vec::new();
    if let Some(waves) = resources.occupancy {
        let max: u32 = max_waves.unwrap_or(waves).max(waves);
        let higher = [max, waves + 1, (waves + max).div_ceil(2), waves + 2].into_iter();
        let lower = [waves.saturating_sub(1), 1].into_iter().filter(|n| (1..waves).contains(n));
        let targets = higher
            .filter(|n| (waves + 1..=max).contains(n))
            .chain(lower.filter(|_| has_scratch || has_spills));
        attributes.extend(targets.unique().map(|target| (WAVES_PER_EU, target.to_string())));
    }
    attributes.extend(get_strategies(release).iter().map(|&name| (STRATEGY, name.to_owned())));
    attributes.push(("amdgpu-max-memory-clause", "1".to_owned()));
    if has_scratch && release >= 21 {
        attributes.push(("amdgpu-promote-alloca-to-vector-max-regs", "64".to_owned()));
    }
    let get_attribute = |name: &str| input.module.string_attribute(function, name);
    // A MIR file may have no IR function to hold an attribute.
    attributes.retain(|(name, value)| {
        input.module.function(function).is_some() && get_attribute(name) != Some(value)
    });
    let changes = attributes.iter().map(|(name, value)| build_attribute(function, name, value));
    let mut changes: Vec<Change> = changes.try_collect()?;

    // Options that select a scheduler exclude each other.
    let mut options: Vec<Change> = Vec::new();
    for (option, group, is_relevant) in [
        ("-disable-lsr", None, true),
        ("-disable-machine-licm", None, true),
        ("-enable-misched=0", Some(STRATEGY), true),
        ("-amdgpu-use-amdgpu-trackers", None, true),
        ("-amdgpu-mfma-vgpr-form", None, has_agprs),
        ("-amdgpu-enable-max-ilp-scheduling-strategy", Some(STRATEGY), release < 20),
        ("-misched=gcn-iterative-minreg", Some(STRATEGY), release < 21),
        ("-amdgpu-schedule-metric-bias=100", None, true),
        ("-amdgpu-promote-alloca-to-vector-limit=256", None, has_scratch),
    ] {
        if is_relevant && compilation.can_add_option(option)? {
            let what_if: WhatIf =
                WhatIf { options: [option.to_owned()].into(), ..WhatIf::default() };
            let kind: ChangeKind = ChangeKind::Setting(option.to_owned());
            options.push(Change { kind, group, requirement: Requirement::None, what_if });
        }
    }
    let index: usize = attributes.iter().filter(|(name, _)| *name == WAVES_PER_EU).count();
    changes.splice(index..index, options.drain(..options.len().min(2)));
    changes.extend(options);

    let sizes = parse_range(get_attribute(WORKGROUP_SIZE).unwrap_or(DEFAULT_WORKGROUP_SIZE));
    if let Some((min, Some(max))) = sizes.filter(|_| has_spills && resources.occupancy.is_some()) {
        for size in WORKGROUP_SIZES.into_iter().filter(|size| (min..max).contains(size)) {
            let change: Change =
                build_attribute(function, WORKGROUP_SIZE, &format!("{min},{size}"))?;
            changes.push(Change { requirement: Requirement::SmallerWorkgroup, ..change });
        }
    }
    Ok(changes)
}

fn build_attribute(function: &str, name: &'static str, value: &str) -> Result<Change, Error> {
    let (mut what_if, setting): (WhatIf, String) = (WhatIf::default(), format!("{name}={value}"));
    what_if.set_attribute(Some(function), &setting)?;
    let kind: ChangeKind = ChangeKind::Setting(setting);
    Ok(Change { kind, group: Some(name), requirement: Requirement::None, what_if })
}

/// Returns the rules, then the flips of all heuristic decisions of each kind, and then single flips,
/// round-robin over the kinds.
pub fn list_patches(compilation: &Compilation, function: &str) -> Result<Vec<Change>, Error> {
    let requirement: Requirement = Requirement::ChangedLlvm;
    let build = |kind, group, what_if| Change { kind, group, requirement, what_if };
    let mut changes: Vec<Change> = Vec::new();
    let mut flips_by_kind: IndexMap<ChangeKind, Vec<Change>> = IndexMap::new();
    for pass in compilation.module.list_stepped_passes() {
        // Waits only change the instruction count, where fewer is not faster.
        let Some(stepper) = compilation.find_stepper(pass).filter(|stepper| {
            matches!(stepper.judge(), Judge::Code(_)) && !stepper.topics().contains(&Topic::Wait)
        }) else {
            continue;
        };
        // A stepper that does not match LLVM predicts nothing about it.
        let Some(traced) = optional(compilation.get_trace(function, pass))? else { continue };
        if !matches!(traced.verdict, Verdict::Match | Verdict::WhatIf { .. }) {
            continue;
        }
        for rule in stepper.rules() {
            let current: Option<&str> = compilation.what_if().rules.get(rule.name).copied();
            let current: &str = current.unwrap_or(rule.default_for(compilation.module.release));
            for &value in rule.values.iter().filter(|&&value| value != current) {
                let what_if = WhatIf { rules: [(rule.name, value)].into(), ..WhatIf::default() };
                changes.push(build(ChangeKind::Rule(rule.name, value), Some(rule.name), what_if));
            }
        }
        for (step, decision) in traced.trace.decisions().filter(|(_, decision)| !decision.flipped) {
            let (question, old, pass) = (decision.question, decision.outcome(), &pass.id);
            if question.kind == Kind::Heuristic {
                let new: &str = if decision.taken() { question.no } else { question.yes };
                let prompt: String = traced.trace.get_prompt(step).to_owned();
                let one = ChangeKind::Flip { pass: pass.clone(), step, prompt, old, new };
                let all = ChangeKind::FlipAll {
                    pass: pass.clone(),
                    question: question.name,
                    outcome: old,
                };
                let what_if: WhatIf =
                    WhatIf { flips: vec![decision.id.clone()], ..WhatIf::default() };
                flips_by_kind.entry(all).or_default().push(build(one, None, what_if));
            }
        }
    }
    for (kind, singles) in flips_by_kind.iter().filter(|(_, singles)| singles.len() > 1) {
        let flips = singles.iter().flat_map(|single| single.what_if.flips.clone()).collect();
        changes.push(build(kind.clone(), None, WhatIf { flips, ..WhatIf::default() }));
    }
    let singles = flips_by_kind.into_values().flat_map(|singles| singles.into_iter().enumerate());
    let singles = singles.sorted_by_key(|(round, _)| *round).map(|(_, single)| single);
    Ok(changes.into_iter().unique_by(|change| change.kind.clone()).chain(singles).collect())
}
