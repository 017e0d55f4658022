//! The test harness. Unlike libtest, it can report a test as ignored at run time.
//!
//! Mark a test with `#[apply(test!)]`, and put any `#[ignore]` below that. Output is not captured.

use std::process::ExitCode;

use clap::Parser;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::support::requirements::collect_missing;
use crate::support::{TempDir, run};

pub struct Test {
    /// With the crate's name in front.
    pub path: &'static str,
    pub function: fn(),
    pub is_ignored: bool,
}

inventory::collect!(Test);

macro_rules! test {
    ($(#[doc = $doc:literal])* $(#[ignore = $reason:literal])? fn $name:ident() $body:block) => {
        fn $name() $body

        inventory::submit!($crate::harness::Test {
            path: concat!(module_path!(), "::", stringify!($name)),
            function: $name,
            is_ignored: !concat!($($reason)?).is_empty(),
        });
    };
}

/// libtest's arguments. `Arguments` alone takes only one filter.
#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    arguments: Arguments,
    more_filters: Vec<String>,
}

/// Runs `function` on a thread called `name`, so that a panic message names the test.
fn run_test(name: &str, function: fn()) -> Result<Completion, Failed> {
    let thread = std::thread::Builder::new().name(name.to_owned());
    let result = thread.spawn(move || collect_missing(function))?.join();
    let missing = result.unwrap_or_else(|payload| std::panic::resume_unwind(payload));
    Ok(if missing.is_empty() {
        Completion::Completed
    } else {
        Completion::ignored_with(format!("needs {}", Vec::from_iter(missing).join(", ")))
    })
}

pub fn run_tests() -> ExitCode {
    let CommandLine { mut arguments, more_filters } = CommandLine::parse();
    let mut trials: Vec<Trial> = inventory::iter::<Test>()
        .map(|test| {
            let (_, name) = test.path.split_once("::").unwrap();
            Trial::ignorable_test(name, || run_test(name, test.function))
                .with_ignored_flag(test.is_ignored)
        })
        .collect();
    trials.sort_by(|left, right| left.name().cmp(right.name()));
    if !more_filters.is_empty() {
        let filters: Vec<String> =
            more_filters.into_iter().chain(arguments.filter.take()).collect();
        trials.retain(|trial| {
            filters.iter().any(|filter| {
                !Arguments { filter: Some(filter.clone()), ..arguments.clone() }
                    .is_filtered_out(trial)
            })
        });
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// Without libtest, the compiler silently drops a function that has the built-in attribute.
#[apply(test!)]
fn no_test_uses_the_built_in_attribute() {
    let entries = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests"));
    for path in entries.into_iter().map(|entry| entry.unwrap().into_path()) {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let has_attribute = text.lines().any(|line| line.trim() == "#[test]");
        assert!(!has_attribute, "{}: write #[apply(test!)] instead of #[test]", path.display());
    }
}

#[apply(test!)]
fn a_missing_tool_ignores_a_test_and_fails_it_in_ci() {
    let empty_directory = TempDir::new();
    // The first cannot start without its tool. The second still runs on the embedded LLVM.
    for (name, tool) in [
        ("scalar_ir_computes_what_lli_does", "lli-22"),
        ("every_release_has_a_pass_for_each_role_and_each_stepper", "llc-19"),
    ] {
        let run_without_tools = |ci: &str| {
            let mut command = std::process::Command::new(std::env::current_exe().unwrap());
            run(command.arg(name).env("PATH", empty_directory.path("")).env("CI", ci))
        };
        let output = run_without_tools("false").expect_status(0).stdout;
        assert!(output.contains(&format!("needs {tool}")), "{output}");
        assert!(output.contains("0 passed; 0 failed; 1 ignored"), "{output}");
        let errors = run_without_tools("true").expect_status(101).stderr;
        assert!(errors.contains(name) && errors.contains(tool), "{errors}");
    }
}
