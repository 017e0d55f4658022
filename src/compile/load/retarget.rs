//! Carrying a compile's target features over to the GPU that `--mcpu` names.

use std::borrow::Cow;

use regex::{Captures, regex};

use super::request::Request;
use crate::input::{downgrade_triple, gpu_in_triple, is_frontend_output};
use crate::llvm::Target;

/// Features that are a choice of the user's on every GPU, and no part of an instruction set.
const PORTABLE_FEATURES: [&str; 16] = [
    "auto-waitcnt-before-barrier",
    "enable-ds128",
    "enable-flat-scratch",
    "enable-prt-strict-null",
    "flat-for-global",
    "load-store-opt",
    "max-private-element-size-4",
    "max-private-element-size-8",
    "max-private-element-size-16",
    "precise-memory",
    "promote-alloca",
    "si-scheduler",
    "trap-handler",
    "unaligned-access-mode",
    "unaligned-scratch-access",
    "unsafe-ds-offset-folding",
];

/// Moves features to one GPU, and records those that it cannot have.
pub struct Retargeting {
    /// Without its target id settings.
    cpu: String,
    /// The features that the command line sets, which replace the compile's own.
    overrides: String,
    dropped: Vec<String>,
}

impl Retargeting {
    /// `target_id` is the new GPU, with any settings such as `:xnack-`.
    pub fn new(target_id: &str, request: &Request) -> Self {
        let features: String = request.features.clone().unwrap_or_default();
        let Target { cpu, features: overrides, .. } =
            Target { cpu: target_id.to_owned(), features, triple: String::new() }
                .with_target_id_resolved();
        Self { cpu, overrides, dropped: Vec::new() }
    }

    /// `None` if `request` names no GPU.
    pub fn from_request(request: &Request) -> Option<Self> {
        Some(Self::new(request.cpu.as_ref()?, request))
    }

    pub fn get_cpu(&self) -> &str {
        &self.cpu
    }

    /// Whether to keep `feature`, such as `+cumode`, which the user chose for another GPU.
    pub fn keep_feature(&mut self, feature: &str) -> bool {
        if self.is_overridden(feature) {
            return false;
        }
        let support: Support = get_support(&self.cpu, feature);
        if support == Support::Unsupported
            && !self.dropped.iter().any(|dropped: &String| dropped == feature)
        {
            self.dropped.push(feature.to_owned());
        }
        support == Support::Selectable
    }

    /// The `-mattr` list `features`, which was chosen for another GPU, less what this one lacks.
    pub fn filter_features(&mut self, features: &str) -> String {
        let kept = features
            .split(',')
            .filter(|feature: &&str| !feature.is_empty() && self.keep_feature(feature));
        kept.collect::<Vec<&str>>().join(",")
    }

    /// The `-mattr` list `features`, less those that the command line sets.
    pub fn remove_overridden(&self, features: &str) -> String {
        features
            .split(',')
            .filter(|feature: &&str| !self.is_overridden(feature))
            .collect::<Vec<&str>>()
            .join(",")
    }

    /// A trailing number is a value, so that one wave size overrides the other.
    fn is_overridden(&self, feature: &str) -> bool {
        let get_name = |feature: &str| -> String {
            regex!("^[+-]|[0-9]+$").replace_all(feature, "").into_owned()
        };
        self.overrides.split(',').any(|other: &str| get_name(other) == get_name(feature))
    }

    /// A function's own attributes outrank `-mcpu`, so they are rewritten.
    pub fn rewrite_attributes<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let own_cpu = regex!(r#""target-cpu"\s*=\s*"([^"]*)""#);
        let own_features = regex!(r#"\s*"target-features"\s*=\s*"([^"]*)""#);
        if own_cpu.captures_iter(text).all(|found: Captures| found[1] == self.cpu) {
            return Cow::Borrowed(text);
        }
        // clang compiles for one wave size, and from 23 on does not list a GPU's default.
        let has_fixed_wave_size: bool = is_frontend_output(text);
        let lines = text.split_inclusive('\n').map(|line: &'a str| -> Cow<'a, str> {
            let Some(cpu) = own_cpu.captures(line).filter(|found: &Captures| found[1] != self.cpu)
            else {
                return Cow::Borrowed(line);
            };
            let listed: &str =
                own_features.captures(line).map_or("", |found: Captures| found.extract::<1>().1[0]);
            let mut attributes: String = format!("\"target-cpu\"=\"{}\"", self.cpu);
            let default_wave_size: Option<&str> = (has_fixed_wave_size
                && !listed.contains("+wavefrontsize"))
            .then(|| if has_wave32(&cpu[1]) { "+wavefrontsize32" } else { "+wavefrontsize64" });
            let choices: Vec<&str> = listed
                .split(',')
                .filter(|feature: &&str| is_user_choice(feature))
                .chain(default_wave_size)
                .collect();
            let kept: String = self.filter_features(&choices.join(","));
            if !kept.is_empty() {
                attributes.extend([" \"target-features\"=\"", &kept, "\""]);
            }
            let line: Cow<str> = own_features.replace(line, "");
            Cow::Owned(own_cpu.replace(&line, regex::NoExpand(&attributes)).into_owned())
        });
        Cow::Owned(lines.collect())
    }

    /// LLVM rejects a triple such as `amdgpu9.42-amd-amdhsa` together with another GPU.
    pub fn rewrite_triple(&self, triple: &str) -> String {
        let names_other_gpu: bool =
            gpu_in_triple(triple).is_some_and(|gpu: String| gpu != self.cpu);
        if names_other_gpu { downgrade_triple(triple) } else { triple.to_owned() }
    }

    /// The note that names the dropped features, if there are any.
    pub fn into_note(self) -> Option<String> {
        (!self.dropped.is_empty())
            .then(|| format!("not carried over to {}: {}", self.cpu, self.dropped.join(", ")))
    }
}

/// Whether `feature` is no part of a GPU's instruction set, which clang 22 and older list too.
fn is_user_choice(feature: &str) -> bool {
    feature.strip_prefix('+').is_none_or(|name: &str| {
        PORTABLE_FEATURES.contains(&name)
            || regex!("^(wavefrontsize..|cumode|tgsplit|xnack|sramecc)$").is_match(name)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Support {
    Selectable,
    /// The GPU is always in this state.
    Implied,
    Unsupported,
}

fn has_wave32(cpu: &str) -> bool {
    cpu.starts_with("gfx1")
}

fn get_support(cpu: &str, feature: &str) -> Support {
    let has_only_wave32: bool = regex!("^gfx12-?5").is_match(cpu);
    // From gfx10 on, except for gfx12.5, a GPU has both wave sizes, and both CU and WGP mode.
    let has_modes: bool = has_wave32(cpu) && !has_only_wave32;
    let (is_selectable, is_implied): (bool, bool) = match feature {
        "+wavefrontsize32" | "-wavefrontsize64" => (has_modes, has_only_wave32),
        "+wavefrontsize64" | "-wavefrontsize32" => (has_modes, !has_wave32(cpu)),
        "+cumode" => (has_modes, true),
        "-cumode" => (has_modes, false),
        "+xnack" | "-xnack" => {
            (regex!("^(gfx(801|810|9|10-?1)|carrizo|stoney)").is_match(cpu), false)
        }
        "+sramecc" | "-sramecc" => (regex!("^gfx(90[68a]|9-?4|95|125)").is_match(cpu), false),
        "+tgsplit" | "-tgsplit" => {
            (regex!("^gfx(90a|9-?4|95)").is_match(cpu), feature == "-tgsplit")
        }
        "+real-true16" | "-real-true16" => {
            (regex!("^gfx1[1-9]").is_match(cpu), feature == "-real-true16")
        }
        _ => (PORTABLE_FEATURES.contains(&feature.trim_start_matches(['+', '-'])), false),
    };
    match (is_selectable, is_implied) {
        (true, _) => Support::Selectable,
        (false, true) => Support::Implied,
        (false, false) => Support::Unsupported,
    }
}
