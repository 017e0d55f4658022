//! Choosing the arguments that clang's driver gets: those that the user typed, and those from a file
//! that are on the allow lists. Outputs are dropped from both.

use regex::regex;

use super::Word;
use super::allow_list::{is_allowed_clang_option, is_allowed_llvm_option, takes_separate_value};

#[derive(Debug, Default)]
pub struct ClangArguments {
    pub allowed: Vec<String>,
    /// Each option that is not allowed, with its value.
    pub left_out: Vec<String>,
}

/// The parser that an argument is meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Receiver {
    Driver,
    /// The driver, for one architecture only.
    Architecture,
    Frontend,
    Llvm,
    /// The linker, the assembler or another tool.
    Other,
}

/// An argument, with the option that forwards it, such as `-Xclang`.
struct Forwarded<'a> {
    receiver: Receiver,
    text: &'a str,
    words: &'a [Word],
}

impl ClangArguments {
    /// `is_allowed_rocm_path` judges the value of a file's `--rocm-path` or `--hip-path`.
    pub fn filter_words(words: &[Word], is_allowed_rocm_path: &dyn Fn(&str) -> bool) -> Self {
        let arguments: Vec<Forwarded> = resolve_forwarding(words);
        let mut result: Self = Self::default();
        let mut remaining: &[Forwarded] = &arguments;
        while !remaining.is_empty() {
            let group: &[Forwarded];
            (group, remaining) = remaining.split_at(count_arguments_of_option(remaining));
            let (receiver, option): (Receiver, &str) = (group[0].receiver, group[0].text);
            if receiver == Receiver::Driver && is_output_option(option) {
                continue;
            }
            let words = group.iter().flat_map(|argument: &Forwarded| argument.words);
            let is_from_file: bool = words.clone().any(|word: &Word| word.is_from_file);
            let texts: Vec<&str> = group.iter().map(|argument: &Forwarded| argument.text).collect();
            let rocm_path: Option<&str> =
                option.strip_prefix("--rocm-path=").or(option.strip_prefix("--hip-path="));
            let is_allowed: bool = !is_from_file
                || (is_allowed_option(receiver, &texts)
                    && rocm_path.is_none_or(is_allowed_rocm_path));
            let spelling: Vec<String> = words.map(|word: &Word| word.text.clone()).collect();
            if is_allowed {
                result.allowed.extend(spelling);
            } else {
                result.left_out.push(spelling.join(" ").replace(char::is_control, " "));
            }
        }
        result
    }
}

fn resolve_forwarding(mut words: &[Word]) -> Vec<Forwarded<'_>> {
    let mut arguments: Vec<Forwarded> = Vec::new();
    while let [first, rest @ ..] = words {
        let separate: Option<Receiver> = match first.text.as_str() {
            "-mllvm" => Some(Receiver::Llvm),
            "-Xclang" | "-Xpreprocessor" => Some(Receiver::Frontend),
            option if regex!(r"^-X(arch_[\w:+-]+|openmp-target(=[\w-]+)?)$").is_match(option) => {
                Some(Receiver::Architecture)
            }
            option if option.starts_with("-X") && !option.starts_with("-Xclang=") => {
                Some(Receiver::Other)
            }
            _ => None,
        };
        let joined = [("-mllvm=", Receiver::Llvm), ("-Xclang=", Receiver::Frontend)]
            .into_iter()
            .find_map(|(prefix, receiver): (&str, Receiver)| {
                Some((receiver, first.text.strip_prefix(prefix)?))
            });
        let (receiver, text, word_count): (Receiver, &str, usize) = match (separate, rest, joined) {
            (Some(receiver), [value, ..], _) => (receiver, &value.text, 2),
            (_, _, Some((receiver, text))) => (receiver, text, 1),
            _ => (Receiver::Driver, &first.text, 1),
        };
        arguments.push(Forwarded { receiver, text, words: &words[..word_count] });
        words = &words[word_count..];
    }
    arguments
}

/// 2 if the first of `arguments` is an option whose value is the second, and otherwise 1.
fn count_arguments_of_option(arguments: &[Forwarded]) -> usize {
    let [option, next, ..] = arguments else { return 1 };
    let is_separate: bool = takes_separate_value(option.text)
        || regex!("^(-mllvm|-o|-M[FTQJ]|--output|--?serialize-diagnostics)$").is_match(option.text);
    // Inputs were removed, so an argument with no dash is the value of an option that is not listed.
    let is_unlisted_value: bool = !next.text.starts_with('-')
        && !option.text.contains('=')
        && !is_output_option(option.text)
        && !is_allowed_clang_option(option.text, None);
    1 + usize::from(option.receiver == next.receiver && (is_separate || is_unlisted_value))
}

/// Whether `option` chooses the driver's action or names an output.
fn is_output_option(option: &str) -> bool {
    regex!(
        r"(?x) ^( -[cSEov] | -M{1,2}D? | -M[PG] | -M[FTQJ].* | -emit-llvm | -fsyntax-only | --genco
        | --?save-temps.* | --output(=.*)? | -save-stats.* | --?serialize-diagnostics | -\#\#\# )$"
    )
    .is_match(option)
}

/// `texts` is an option and any separate value.
fn is_allowed_option(receiver: Receiver, texts: &[&str]) -> bool {
    match (receiver, texts) {
        (Receiver::Llvm, [option, value @ ..])
        | (Receiver::Frontend, ["-mllvm", option, value @ ..]) => {
            let name: Option<&str> = option
                .strip_prefix('-')
                .and_then(|it: &str| it.trim_start_matches('-').split('=').next());
            name.is_some_and(is_allowed_llvm_option)
                && !option.contains(char::is_control)
                && value.iter().all(|it: &&str| regex!("^[A-Za-z0-9_.,-]+$").is_match(it))
        }
        (Receiver::Architecture, [option]) if let Some(text) = option.strip_prefix("-mllvm=") => {
            is_allowed_option(Receiver::Llvm, &[text])
        }
        (Receiver::Driver, [option]) if let Some(list) = option.strip_prefix("-Wp,") => {
            list.split(',').all(|it: &str| is_allowed_clang_option(it, None))
        }
        // With no slash, it names a file of clang's own installation.
        (Receiver::Driver, [option]) if regex!("^--config=[A-Za-z0-9_.+-]+$").is_match(option) => {
            true
        }
        (Receiver::Other, _) | (_, []) => false,
        (_, [option, value @ ..]) => is_allowed_clang_option(option, value.first().copied()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter_line(line: &str, to_word: fn(String) -> Word) -> ClangArguments {
        let words: Vec<_> = line.split(' ').map(|text| to_word(text.to_owned())).collect();
        ClangArguments::filter_words(&words, &|path| path == "/opt/rocm")
    }

    #[test]
    fn the_options_of_common_builds_are_allowed() {
        for line in [
            "-DGGML_USE_HIP -D__HIP_ROCclr__=1 -I/src/.. -isystem /opt/rocm/include -O3 -DNDEBUG -std=gnu++17 --offload-arch=gfx1100 -fPIC -Wmissing-noreturn -Wno-pass-failed -x hip",
            "-U__HIP_NO_HALF_CONVERSIONS__ -Werror=unused-variable -fno-gpu-rdc -fvisibility=hidden --offload-compress -fclang-abi-compat=17 -fms-extensions -Wno-#pragma-messages",
            "-mllvm -amdgpu-early-inline-all=true -mllvm -amdgpu-function-calls=false -mllvm --lsr-drop-solution=1 -mllvm -enable-post-misched=0 -mllvm -unroll-threshold -mllvm 600 -fno-offload-uniform-block",
            "-Xclang -fallow-half-arguments-and-returns -Xclang -target-feature -Xclang -packed-fp32-ops -Xclang -mllvm -Xclang -amdgpu-dpp-combine=0 -Xarch_device -mllvm=-inline-threshold=9 -Xarch_host -march=native",
            "-munsafe-fp-atomics -mno-cumode -fgpu-flush-denormals-to-zero -ffp-contract=fast -Wp,-D_FORTIFY_SOURCE=2,-UA --rocm-path=/opt/rocm -Rpass-analysis=kernel-resource-usage -include a.h",
        ] {
            assert_eq!(filter_line(line, Word::from_file).allowed.join(" "), line);
        }
    }

    #[test]
    fn an_unlisted_option_is_left_out_with_its_value_unless_the_user_typed_it() {
        for option in [
            "-fplugin=a.so",
            "-Xclang -load -Xclang a.so",
            "-Xclang=-load -Xclang=a.so",
            "-Xarch_device -fpass-plugin=a.so",
            "-Xarch_device -mllvm=-load=a.so",
            "-Xclang -mllvm -Xclang -load=a.so",
            "-mllvm -info-output-file -mllvm a",
            "-Wp,-DA,-load,a.so",
            "-Wp,-MD,a.d",
            "-B bin",
            "-Xlinker -O1",
            "-I -fplugin=a.so",
            "-I@a.rsp",
            "-include-pch a.pch",
            "-x ast",
            "--target=./a",
            "--offload-arch=gfx900;a",
            "--offload-arch-tool=a",
            "--rocm-path=project",
            "-foption-of-a-later-release",
        ] {
            let line = format!("-O2 {option} -c -o a.o -g");
            let from_file = filter_line(&line, Word::from_file);
            assert_eq!(from_file.allowed, ["-O2", "-g"], "{option}");
            assert_eq!(from_file.left_out, [option]);
            let typed = filter_line(&line, Word::from_user);
            assert_eq!(typed.allowed.join(" "), format!("-O2 {option} -g"));
        }
    }
}
