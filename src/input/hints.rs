//! What a module's text says of how to compile it.

use super::Call;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub features: Option<String>,
    /// In opt's old spelling a pass looks like any other flag, so some of these may be no passes.
    pub passes: Vec<String>,
}

impl Hints {
    /// The module's own `target triple` and first `"target-cpu"`.
    pub fn from_module(text: &str) -> Self {
        let first_string_after = |marker: &str| {
            let mut code = text.lines().filter(|line| !line.trim_start().starts_with([';', '#']));
            let value = code.find_map(|line| line.split_once(marker)?.1.split('"').nth(1));
            value.filter(|value| !value.is_empty()).map(str::to_owned)
        };
        Self {
            triple: first_string_after("target triple"),
            cpu: first_string_after("\"target-cpu\""),
            ..Self::default()
        }
    }

    /// What one call of llc or opt says.
    pub fn from_call(call: &Call) -> Self {
        let given =
            |names| call.values(names).filter(|value| !value.is_empty() && !value.contains('%'));
        let last = |names| given(names).last().map(str::to_owned);
        let lists = given(&["passes", "p", "run-pass"]).flat_map(pass_names);
        let flags = call.options.iter().filter(|option| {
            call.tool == "opt" && option.value.is_none() && !is_opt_flag(&option.name)
        });
        Self {
            triple: last(&["mtriple"]).or_else(|| last(&["march"])),
            cpu: last(&["mcpu"]),
            features: given(&["mattr"]).map(str::to_owned).reduce(|a, b| format!("{a},{b}")),
            passes: lists.chain(flags.map(|flag| flag.name.clone())).collect(),
        }
    }
}

/// The passes in `function(a<option>,b)`, less verifiers.
fn pass_names(pipeline: &str) -> impl Iterator<Item = String> {
    let names =
        pipeline.split(',').filter_map(|item| item.rsplit('(').next()?.split(['<', ')']).next());
    names.filter(|name| !["verify", "machineverifier", "require"].contains(name)).map(str::to_owned)
}

fn is_opt_flag(name: &str) -> bool {
    ["", "S", "o"].contains(&name) || name.starts_with("verify") || name.starts_with("disable-")
}

/// `amdgpu9.42-amd-amdhsa` names gfx942, and `amdgpu10.3-…` and `amdgpu11-…` generic GPUs.
pub fn gpu_in_triple(triple: &str) -> Option<String> {
    let version = triple.strip_prefix("amdgpu")?.split('-').next()?;
    match version.split_once('.') {
        Some((major, model)) if model.len() > 1 => Some(format!("gfx{major}{model}")),
        _ if version.is_empty() => None,
        // These generations have no generic GPU, so LLVM takes one member.
        None if matches!(version, "6" | "7") => Some(format!("gfx{version}00")),
        None if version == "8" => Some("gfx801".to_owned()),
        _ => Some(format!("gfx{}-generic", version.replace('.', "-"))),
    }
}

/// Whether a compiler such as clang signed the module `text`, which was then not written by hand.
pub fn is_frontend_output(text: &str) -> bool {
    text.contains("!llvm.ident = ")
}

/// The first release that reads `text`, if its spelling or its producer shows that `release` is too old.
pub fn newer_release_needed(text: &str, release: u32) -> Option<u32> {
    const SPELLINGS: [(&str, u32); 4] = [
        ("samesign ", 20),
        ("captures(", 20),
        ("nocreateundeforpoison", 22),
        ("denormal_fpenv(", 23),
    ];
    let producers = ["clang version ", "Producer: 'LLVM"]
        .into_iter()
        .filter_map(|marker| text.split_once(marker)?.1.split('.').next()?.parse().ok());
    let spellings =
        SPELLINGS.iter().filter(|(spelling, _)| text.contains(spelling)).map(|(_, first)| *first);
    spellings.chain(producers).max().filter(|needed| *needed > release)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::RunLine;

    fn from_run_line(text: &str) -> Hints {
        Hints::from_call(&RunLine::all_in(text)[0].calls[0])
    }

    #[test]
    fn a_triple_can_name_the_gpu() {
        let named = ["amdgpu9.0a-amd-amdhsa", "amdgpu10.3-amd", "amdgpu11", "amdgpu-amd", "amdgcn"]
            .map(gpu_in_triple);
        assert_eq!(
            named.each_ref().map(Option::as_deref),
            [Some("gfx90a"), Some("gfx10-3-generic"), Some("gfx11-generic"), None, None]
        );
        assert_eq!(gpu_in_triple("amdgpu7-amd-amdhsa").as_deref(), Some("gfx700"));
    }

    #[test]
    fn reads_only_the_first_run_line() {
        let hints = from_run_line(
            "# RUN: llc -mtriple amdgcn -mattr=+a \\\n# RUN: --mcpu=gfx908 -mattr=-b -run-pass si-fold-operands %s | x -mcpu=no\n# RUN: llc -mcpu=gfx900",
        );
        let expected = Hints {
            triple: Some("amdgcn".into()),
            cpu: Some("gfx908".into()),
            features: Some("+a,-b".into()),
            passes: vec!["si-fold-operands".into()],
        };
        assert_eq!(hints, expected);
    }

    #[test]
    fn reads_each_way_of_naming_a_pass() {
        for line in
            ["opt -S -sink %s -o -", "opt -passes='function(sink<x>,verify)' -S", "not opt -p sink"]
        {
            assert_eq!(from_run_line(&format!("; RUN: {line}")).passes, ["sink"], "{line}");
        }
        assert_eq!(from_run_line("; RUN: llc -global-isel < %s").passes, [""; 0]);
    }

    #[test]
    fn a_comment_names_no_target() {
        let text = "; CHECK: \"target-cpu\"=\"gfx700\"\nattributes #0 = { \"target-cpu\"=\"gfx90a\" \"target-features\"=\"+mai-insts\" }";
        assert_eq!(Hints::from_module(text).cpu.as_deref(), Some("gfx90a"));
    }
}
