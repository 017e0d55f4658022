//! The options and passes that a file may give to clang and LLVM. Anything that is not listed is
//! left out, so an option that a later release adds cannot write a file or load a plugin.

use std::sync::LazyLock;

use regex::regex;
use rustc_hash::FxHashSet;

type NameSet = LazyLock<FxHashSet<&'static str>>;

static CLANG_OPTIONS: NameSet = LazyLock::new(|| parse_names(include_str!("clang_options.txt")));
static LLVM_OPTIONS: NameSet = LazyLock::new(|| parse_names(include_str!("llvm_options.txt")));
static PASSES: NameSet = LazyLock::new(|| parse_names(include_str!("passes.txt")));

/// clang's options whose value is either joined to the name or the next argument.
const JOINED_OR_SEPARATE_OPTIONS: [&str; 9] =
    ["-D", "-U", "-I", "-idirafter", "-imacros", "-include", "-iquote", "-isysroot", "-isystem"];

/// clang's options whose value is the next argument. The last five belong to the frontend.
const SEPARATE_OPTIONS: [&str; 9] = [
    "-x",
    "-target",
    "--sysroot",
    "-resource-dir",
    "-target-cpu",
    "-target-feature",
    "-mlink-bitcode-file",
    "-mlink-builtin-bitcode",
    "-internal-isystem",
];

fn parse_names(text: &'static str) -> FxHashSet<&'static str> {
    let lines = text.lines().filter(|line: &&str| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).collect()
}

/// Whether `option` is a listed option of clang whose value is the next argument.
pub(super) fn takes_separate_value(option: &str) -> bool {
    JOINED_OR_SEPARATE_OPTIONS.contains(&option) || SEPARATE_OPTIONS.contains(&option)
}

/// Whether a file may give clang `option`, followed by `separate_value` if it takes one.
pub(super) fn is_allowed_clang_option(option: &str, separate_value: Option<&str>) -> bool {
    // A control character could forge a line of `-###` output.
    if option.contains(char::is_control) {
        return false;
    }
    if let Some(value) = separate_value {
        return takes_separate_value(option) && is_allowed_value(option, value);
    }
    let joined = JOINED_OR_SEPARATE_OPTIONS
        .iter()
        .find_map(|name: &&str| Some((*name, option.strip_prefix(name)?)));
    let assigned = option.find('=').map(|index: usize| option.split_at(index + 1));
    match (joined, assigned) {
        (Some((name, value)), _) => is_allowed_value(name, value),
        // Warnings have no comma, unlike `-Wl,`, `-Wa,` and `-Wp,`.
        _ if regex!("^-W[A-Za-z0-9#+=_-]*$|^-fno-builtin-[a-z0-9_]+$").is_match(option) => true,
        (None, Some((name, value))) => {
            CLANG_OPTIONS.contains(name) && (value.is_empty() || is_allowed_value(name, value))
        }
        (None, None) => {
            CLANG_OPTIONS.contains(option)
                || CLANG_OPTIONS.contains(&*regex!("^-([fgm])no-").replace(option, "-$1"))
        }
    }
}

fn is_allowed_value(name: &str, value: &str) -> bool {
    match name.trim_matches(['-', '=']) {
        "x" => CLANG_OPTIONS.contains(&*format!("-x{value}")),
        "target-feature" | "cl-ext" => regex!("^[A-Za-z0-9_.,+-]+$").is_match(value),
        // clang loads `TRIPLE.cfg`, and takes a triple with a slash for a path. hipcc pastes a GPU
        // into a shell command.
        "target"
        | "offload"
        | "offload-targets"
        | "fopenmp-targets"
        | "offload-arch"
        | "amdgpu-target"
        | "amdhsa-code-object-version" => regex!("^[A-Za-z0-9][A-Za-z0-9_.,:+-]*$").is_match(value),
        // With a dash it could be parsed as an option, and with `@` as a response file.
        _ => {
            !value.is_empty() && !value.starts_with(['-', '@']) && !value.contains(char::is_control)
        }
    }
}

/// Whether a file may give llc, opt or `-mllvm` the option `name`, which has no dash and no value.
pub fn is_allowed_llvm_option(name: &str) -> bool {
    LLVM_OPTIONS.contains(name)
}

/// The names in a `pipeline` such as `function(a<x>,b)` that a file may not give.
pub fn find_unlisted_passes(pipeline: &str) -> impl Iterator<Item = &str> {
    // LLVM splits at these characters between angle brackets too.
    let elements = pipeline.split(['(', ')', ',']);
    elements
        .filter_map(|element: &str| element.split('<').next())
        .filter(|name: &&str| !name.is_empty() && !PASSES.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pass_of_a_nested_pipeline_is_checked() {
        let pipeline = "cgscc(function<eager-inv>(sroa<modify-cfg>,dot-cfg)),print<a,view-cfg>";
        assert_eq!(find_unlisted_passes(pipeline).collect::<Vec<_>>(), ["dot-cfg", "view-cfg>"]);
    }
}
