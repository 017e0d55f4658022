//! The `cargo` commands of the docs take too long to run whole, so each is held against what it names,
//! and `.ci/run` runs each benchmark on a sample.

use std::collections::BTreeSet;
use std::process::Command;

use regex::{Regex, regex};

use crate::docs::commands::{read_pages, shell_lines};
use crate::support::{read_project_file, run};

/// They name nothing of the project's.
const GENERAL: [&str; 2] = ["cargo run --release", "cargo install --path ."];

fn commands(page: &str) -> Vec<String> {
    let quoted = regex!(r"`([^`\n]+)`").captures_iter(page).map(|found| found[1].to_owned());
    let lines = shell_lines(page).into_iter().chain(quoted);
    let commands = lines.filter(|line| regex!(r"^(\w+=\S+ )*cargo ").is_match(line));
    commands.map(|line| line.split(" #").next().unwrap().trim().to_owned()).collect()
}

/// A source file without its comments, which may be as stale as the docs.
fn strip_non_code(file: &str) -> String {
    regex!(r"(?m)^ *//.*\n").replace_all(&read_project_file(file), "").into_owned()
}

/// The name and the code of each benchmark.
fn benchmarks() -> Vec<(String, String)> {
    let manifest = read_project_file("Cargo.toml");
    let entries = regex!(r#"\[\[bench\]\]\nname = "(.*)"\npath = "(.*)""#).captures_iter(&manifest);
    entries.map(|entry| (entry[1].to_owned(), strip_non_code(&entry[2]))).collect()
}

/// The code of the files whose tests this program would run, given `arguments`.
fn selected_tests(arguments: &[&str]) -> Result<String, String> {
    let list = |more: &[&str]| {
        let mut tests = Command::new(std::env::current_exe().unwrap());
        run(tests.args(more).arg("--list")).stdout
    };
    let ignored =
        if arguments.contains(&"--ignored") { String::new() } else { list(&["--ignored"]) };
    let listed = list(arguments);
    let selected = listed.lines().filter(|test| !ignored.lines().any(|other| other == *test));
    let files: BTreeSet<&str> =
        selected.filter_map(|test| Some(test.rsplit_once("::")?.0)).collect();
    if files.is_empty() {
        return Err("it selects no test".to_owned());
    }
    Ok(files
        .iter()
        .map(|file| strip_non_code(&format!("src/tests/{}.rs", file.replace("::", "/"))))
        .collect())
}

/// By its spelling, or as a field of clap's.
fn reads_flag(code: &str, flag: &str) -> bool {
    let field = format!(r"#\[arg\(long\b.*\n *{}:", flag[2..].replace('-', "_"));
    code.contains(&format!("\"{flag}\"")) || Regex::new(&field).unwrap().is_match(code)
}

fn reads_variable(code: &str, name: &str) -> bool {
    code.contains("env::var") && code.contains(&format!("(\"{name}\""))
}

fn check(command: &str) -> Result<(), String> {
    let words: Vec<&str> = command.split(' ').filter(|word| *word != "--").collect();
    let (settings, words) = words.split_at(words.iter().position(|word| *word == "cargo").unwrap());
    let code = match &words[1..] {
        ["test", arguments @ ..] => selected_tests(arguments)?,
        ["bench", "--bench", name, arguments @ ..] => {
            let own = benchmarks().into_iter().find(|(own, _)| own == name);
            let (_, code) = own.ok_or("Cargo.toml has no such benchmark")?;
            let mut flags = arguments.iter().filter(|word| word.starts_with("--"));
            if let Some(flag) = flags.find(|flag| !reads_flag(&code, flag)) {
                return Err(format!("it does not read {flag}"));
            }
            code
        }
        _ if GENERAL.contains(&command) => return Ok(()),
        _ => return Err("it is of no kind that is checked".to_owned()),
    };
    let mut names = settings.iter().filter_map(|setting| setting.split('=').next());
    let unread = names.find(|name| !reads_variable(&code, name));
    unread.map_or(Ok(()), |name| Err(format!("it does not read {name}")))
}

#[apply(test!)]
fn no_cargo_command_of_the_docs_is_stale() {
    let pages = read_pages();
    let all: Vec<String> = pages.iter().flat_map(|page| commands(page)).collect();
    let written: usize = pages.iter().map(|page| page.matches("cargo ").count()).sum();
    assert!(
        all.len() == written && written > 0,
        "{written} are written, and these found: {all:#?}"
    );
    for command in &all {
        assert_eq!(check(command), Ok(()), "{command}");
    }
}

#[apply(test!)]
fn ci_runs_every_benchmark() {
    read_pages();
    let script = read_project_file(".ci/run");
    let sampled = regex!(r"(?m)^sample (\S+)").captures_iter(&script);
    let sampled: BTreeSet<String> = sampled.map(|found| found[1].to_owned()).collect();
    assert_eq!(sampled, benchmarks().into_iter().map(|(name, _)| name).collect());
}

#[apply(test!)]
fn a_variable_that_the_measurements_name_on_its_own_is_read_by_a_benchmark() {
    read_pages();
    let code: String = benchmarks().into_iter().map(|(_, code)| code).collect();
    for found in
        regex!(r"`([A-Z_]+)=[^` ]*`").captures_iter(&read_project_file("docs/measurements.md"))
    {
        assert!(reads_variable(&code, &found[1]), "{}", &found[0]);
    }
}

#[apply(test!)]
fn each_way_of_going_stale_is_noticed() {
    for (command, message) in [
        ("cargo bench --bench gone", "Cargo.toml has no such benchmark"),
        ("cargo bench --bench agreement -- --speed", "it does not read --speed"),
        ("cargo bench --bench agreement -- --folders", "it does not read --folders"),
        ("LLC=llc-21 cargo bench --bench agreement", "it does not read LLC"),
        ("FUZZ_SECONDS=1 cargo test gpu::tables", "it does not read FUZZ_SECONDS"),
        ("cargo test no_test_has_this_name", "it selects no test"),
        ("cargo test write_the_tables", "it selects no test"),
        ("cargo test gpu::tables -- --ignored", "it selects no test"),
        ("cargo run --example gone", "it is of no kind that is checked"),
    ] {
        assert_eq!(check(command), Err(message.to_owned()), "{command}");
    }
}
