//! Translating what one release of LLVM printed to the syntax of another release.
//!
//! Each change keeps the meaning of the code, or removes a hint that the older release has no
//! concept of. Anything else is left for the other release to reject.

use std::borrow::Cow;

use itertools::Itertools;
use regex::{Captures, Regex, regex};

use crate::code::ir::{DENORMAL_FPENV_RELEASE, canonicalize_float_literals};

/// One construct that an older release spells differently, or lacks.
struct Downgrade {
    /// What the user is told was changed.
    label: &'static str,
    /// The first release that reads the construct.
    release: u32,
    /// An older release accepts the construct without an error, and gives it no meaning.
    is_ignored: bool,
    rewrite: Rewrite,
}

enum Rewrite {
    Replace(&'static Regex, &'static str),
    Call(fn(&str) -> Cow<str>),
}

impl Rewrite {
    fn apply_to<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match *self {
            Self::Replace(pattern, replacement) => pattern.replace_all(text, replacement),
            Self::Call(function) => function(text),
        }
    }
}

pub struct Translated {
    pub text: String,
    /// The constructs that were changed.
    pub labels: Vec<&'static str>,
    /// The other release would have accepted a construct and compiled it wrongly.
    pub has_ignored_construct: bool,
}

impl Translated {
    fn new(text: &str) -> Self {
        Self { text: text.to_owned(), labels: Vec::new(), has_ignored_construct: false }
    }

    fn apply_rewrite(&mut self, label: &'static str, rewrite: &Rewrite, is_ignored: bool) {
        let rewritten: Cow<str> = rewrite.apply_to(&self.text);
        if rewritten != self.text {
            self.text = rewritten.into_owned();
            self.has_ignored_construct |= is_ignored;
            if !self.labels.contains(&label) {
                self.labels.push(label);
            }
        }
    }
}

fn list_downgrades() -> Vec<Downgrade> {
    let replace = |label: &'static str,
                   release: u32,
                   pattern: &'static Regex,
                   older: &'static str| {
        Downgrade { label, release, is_ignored: false, rewrite: Rewrite::Replace(pattern, older) }
    };
    let call = |label: &'static str, release: u32, function: fn(&str) -> Cow<str>| Downgrade {
        label,
        release,
        is_ignored: false,
        rewrite: Rewrite::Call(function),
    };
    let ignored = |downgrade: Downgrade| Downgrade { is_ignored: true, ..downgrade };
    vec![
        call("denormal_fpenv", DENORMAL_FPENV_RELEASE, downgrade_denormal_modes),
        call("float literals", 23, downgrade_float_literals),
        replace("the triple", 23, regex!(r#"(target triple = ")amdgpu[\w.]*"#), "${1}amdgcn"),
        replace("comments", 23, regex!(r"/\* [^*\n]* \*/ "), ""),
        ignored(replace(
            "\"uniform-work-group-size\"",
            23,
            regex!(r#"("uniform-work-group-size")([ }])"#),
            "$1=\"true\"$2",
        )),
        replace("dead_on_return (dropped)", 23, regex!(r" dead_on_return\(\d+\)"), ""),
        replace("target_mem (dropped)", 23, regex!(r", target_mem: \w+"), ""),
        replace("target_mem (dropped)", 22, regex!(r", target_mem[0-9]: \w+"), ""),
        replace("nocreateundeforpoison (dropped)", 22, regex!(r" nocreateundeforpoison\b"), ""),
        replace(
            "llvm.lifetime",
            22,
            regex!(r"(declare void @llvm\.lifetime\.[\w.]+\()ptr"),
            "${1}i64 immarg, ptr",
        ),
        replace(
            "llvm.lifetime",
            22,
            regex!(r"(call void @llvm\.lifetime\.[\w.]+\()ptr"),
            "${1}i64 -1, ptr",
        ),
        replace("BUNDLE", 22, regex!(r"(?m)^( *(?:\S.* = )?BUNDLE .*?) :: .*?( \{)$"), "$1$2"),
        replace(
            "machineFunctionInfo",
            22,
            regex!(
                r"(?m)^ +(numWaveDispatch[SV]GPRs|numKernargPreloadSGPRs|isWholeWaveFunction): .*\n"
            ),
            "",
        ),
        ignored(replace(
            "\"amdgpu-agpr-alloc\"",
            21,
            regex!(r#""amdgpu-agpr-alloc"="0""#),
            "\"amdgpu-no-agpr\"",
        )),
        replace("debug info", 21, regex!("DW_CC_LLVM_DeviceKernel"), "DW_CC_LLVM_OpenCLKernel"),
        replace("captures", 21, regex!(r" captures\(none\)"), " nocapture"),
        replace("captures (dropped)", 21, regex!(r" captures\([^)]*\)"), ""),
        replace("dead_on_return (dropped)", 21, regex!(r" dead_on_return\b"), ""),
        replace("errnomem (dropped)", 21, regex!(r", errnomem: \w+"), ""),
        replace("samesign (dropped)", 20, regex!(r"(icmp) samesign\b"), "$1"),
    ]
}

/// `text`, IR or MIR that the release `from` reads, in the syntax of the release `to`.
pub fn translate_code(text: &str, from: u32, to: u32) -> Translated {
    if to > from { upgrade_code(text, from, to) } else { downgrade_code(text, to) }
}

/// `text`, IR or MIR, in the syntax of `release`.
pub fn downgrade_code(text: &str, release: u32) -> Translated {
    // These changed from a string to a list, and are nearly always empty.
    let text: Cow<str> =
        regex!(r"(?m)^ +(save|restore)Point: +(''|\[ *\])\n").replace_all(text, "");
    let mut result: Translated = Translated::new(&text);
    for downgrade in list_downgrades().iter().filter(|downgrade| downgrade.release > release) {
        result.apply_rewrite(downgrade.label, &downgrade.rewrite, downgrade.is_ignored);
    }
    result
}

/// `text`, IR or MIR, with each attribute that the release `from` honours and the release `to`
/// ignores in the spelling of `to`. A newer release reads all other older syntax by itself.
pub fn upgrade_code(text: &str, from: u32, to: u32) -> Translated {
    let mut result: Translated = Translated::new(text);
    for (label, rewrite) in list_upgrades(from, to) {
        result.apply_rewrite(label, &rewrite, true);
    }
    result
}

/// The labels of what [`upgrade_code`] would change. A `text` that needs no change is not copied.
pub fn find_outdated_attributes(text: &str, from: u32, to: u32) -> Vec<&'static str> {
    list_upgrades(from, to)
        .filter_map(|(label, rewrite)| (rewrite.apply_to(text) != text).then_some(label))
        .collect()
}

fn list_upgrades(from: u32, to: u32) -> impl Iterator<Item = (&'static str, Rewrite)> {
    let upgrades: [(&str, u32, Rewrite); 2] = [
        ("\"denormal-fp-math\"", DENORMAL_FPENV_RELEASE, Rewrite::Call(upgrade_denormal_modes)),
        (
            "\"amdgpu-no-agpr\"",
            21,
            Rewrite::Replace(regex!(r#""amdgpu-no-agpr""#), "\"amdgpu-agpr-alloc\"=\"0\""),
        ),
    ];
    upgrades.into_iter().filter_map(move |(label, release, rewrite)| {
        (from + 1..=to).contains(&release).then_some((label, rewrite))
    })
}

/// The two string attributes of a definition or an attribute group as one `denormal_fpenv`.
fn upgrade_denormal_modes(text: &str) -> Cow<'_, str> {
    let attribute: &Regex = regex!(r#" "denormal-fp-math(-f32)?"="([a-z,-]+)""#);
    let line: &Regex = regex!(r#"(?m)^ *(?:attributes|define|declare) .*"denormal-fp-math.*"#);
    line.replace_all(text, |found: &Captures| {
        let mut modes: [Option<String>; 2] = [None, None];
        for mode in attribute.captures_iter(&found[0]) {
            let prefix: &str = mode.get(1).map_or("", |_| "float: ");
            let kinds: String = mode[2].replace('-', "").replace(',', "|");
            modes[usize::from(!prefix.is_empty())] = Some(format!("{prefix}{kinds}"));
        }
        let modes: Vec<String> = modes.into_iter().flatten().collect();
        let merged: String = format!(" denormal_fpenv({})", modes.join(", "));
        attribute.replace(&attribute.replace(&found[0], merged), "").into_owned()
    })
}

/// `denormal_fpenv(MODE, float: MODE)` as the two string attributes. A mode is `OUTPUT|INPUT`, or one
/// kind for both.
fn downgrade_denormal_modes(text: &str) -> Cow<'_, str> {
    regex!(r"\bdenormal_fpenv\(([^)]*)\)").replace_all(text, |found: &Captures| {
        let format_attribute = |entry: &str| -> String {
            let (suffix, mode): (&str, &str) =
                entry.split_once(':').map_or(("", entry), |(_, mode)| ("-f32", mode));
            let mode: String = mode
                .replace(' ', "")
                .replace("preservesign", "preserve-sign")
                .replace("positivezero", "positive-zero");
            let (output, input): (&str, &str) = mode.split_once('|').unwrap_or((&mode, &mode));
            format!("\"denormal-fp-math{suffix}\"=\"{output},{input}\"")
        };
        found[1].split(',').map(format_attribute).join(" ")
    })
}

/// Every release reads a float of any type as the hexadecimal bits of the equal `double`.
fn downgrade_float_literals(text: &str) -> Cow<'_, str> {
    Cow::Owned(text.split_inclusive('\n').map(canonicalize_float_literals).collect())
}

/// From LLVM 23 on, the architecture of a triple may be `amdgpu`, with the GPU as a suffix.
pub fn downgrade_triple(triple: &str) -> String {
    regex!(r"^amdgpu[\w.]*").replace(triple, "amdgcn").into_owned()
}

/// The key of a MIR file that LLVM's `diagnostic` says it does not know.
pub fn unknown_key(diagnostic: &str) -> Option<&str> {
    Some(regex!(r"unknown key '(\w+)'").captures(diagnostic)?.get(1)?.as_str())
}

/// A MIR file without the one-line entries of these keys.
pub fn without_keys(text: &str, keys: &[String]) -> String {
    let is_dropped = |line: &str| {
        let entry = line.trim_start().split_once(": ");
        entry.is_some_and(|(key, _)| keys.iter().any(|dropped| dropped == key))
    };
    text.split_inclusive('\n').filter(|line| !is_dropped(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_release_cannot_read_is_downgraded() {
        let text = "call void @llvm.lifetime.end.p5(ptr addrspace(5) captures(none) %a)";
        assert_eq!(downgrade_code(text, 22).text, text);
        let older = "call void @llvm.lifetime.end.p5(i64 -1, ptr addrspace(5) nocapture %a)";
        assert_eq!(downgrade_code(text, 20).text, older);
        assert_eq!(downgrade_code(older, 20).text, older);
    }

    #[test]
    fn denormal_modes_keep_their_meaning() {
        let downgraded = downgrade_code("denormal_fpenv(dynamic, float: preservesign|ieee)", 22);
        let expected =
            r#""denormal-fp-math"="dynamic,dynamic" "denormal-fp-math-f32"="preserve-sign,ieee""#;
        assert_eq!(downgraded.text, expected);
    }
}
