//! Every command that the README, the manual and the examples show is run, and prints what they show.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use gfxstep::input::EXAMPLES;
use regex::regex;

use crate::support::terminal::{Terminal, command};
use crate::support::{
    PROGRAM, TempDir, list_modules, program, read_project_file, require, require_llc, require_tool,
    run,
};
use crate::ui::support::{ANY_STEP, collapse_whitespace};

const KERNEL: &str =
    "void blur(SPACE float *row) {\n  float left = row[1];\n  row[0] = left + row[2];\n}\n";

/// Ends the test in the packaged crate, which has no docs.
pub fn read_pages() -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    require(root.join("docs").exists(), "the docs directory");
    let files = ["README.md", "docs", "examples"]
        .into_iter()
        .flat_map(|name| walkdir::WalkDir::new(root.join(name)));
    files.filter_map(|entry| std::fs::read_to_string(entry.ok()?.path()).ok()).collect()
}

pub fn shell_lines(page: &str) -> Vec<String> {
    let blocks = regex!(r"(?s)```sh\n(.*?)```").captures_iter(page);
    let joined = blocks.map(|block| block[1].replace("\\\n", "")).collect::<String>();
    joined.lines().map(str::to_owned).collect()
}

/// Those in code blocks, in the examples' comments and between backticks, less those with a
/// placeholder. One that follows a `$` has the output that is shown under it.
fn commands(pages: &[String]) -> BTreeMap<String, String> {
    let mut all: BTreeMap<String, String> = BTreeMap::new();
    for page in pages {
        let quoted = regex!(r"(?m)`(gfxstep [^`]* [^`]*|gfxstep \w+\.\w+)`|^[;#]   (gfxstep .*)")
            .captures_iter(page);
        let quoted = quoted.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
        let lines = shell_lines(page);
        let bare = lines.iter().map(String::as_str).chain(quoted).filter_map(|line| {
            regex!(r" +[#>|] ").split(line).next()?.trim().strip_prefix("gfxstep ")
        });
        for line in bare.filter(|line| !regex!(r"\b(FILE|VALUE|SOURCE)\b|\$").is_match(line)) {
            all.entry(line.to_owned()).or_default();
        }
        for block in regex!(r"(?s)```\n(\$ .*?)```").captures_iter(page) {
            for (line, output) in
                block[1].split("$ gfxstep ").filter_map(|block| block.split_once('\n'))
            {
                all.entry(line.to_owned()).or_default().push_str(output);
            }
        }
    }
    all
}

/// A directory with the project's examples, and a file for each name that the manual makes up.
fn create_work_directory(clang: &str) -> TempDir {
    let (directory, root) = (TempDir::new(), env!("CARGO_MANIFEST_DIR"));
    for subdirectory in ["examples", "src"] {
        std::os::unix::fs::symlink(
            Path::new(root).join(subdirectory),
            directory.path(subdirectory),
        )
        .unwrap();
    }
    directory.write("blur.cl", format!("kernel {}", KERNEL.replace("SPACE", "global")));
    directory.write("blur.hip", format!("__attribute__((global)) {}", KERNEL.replace("SPACE", "")));
    for (form, file) in
        [("-c", "blur.bc"), ("-c", "kernel.bc"), ("-S", "kernel.ll"), ("-S", "softmax.llir")]
    {
        let arguments = format!(
            "-target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -gline-tables-only -emit-llvm blur.cl {form} -o {file}"
        );
        run(Command::new(clang).current_dir(directory.path("")).args(arguments.split(' ')))
            .expect_status(0);
    }
    std::fs::create_dir(directory.path("build")).unwrap();
    let entry = r#"[{"directory": "..", "file": "blur.hip", "command": "clang-22 --offload-arch=gfx90a -c blur.hip"}]"#;
    directory.write("build/compile_commands.json", entry);
    let mir = read_project_file("examples/existing-immediate.mir");
    let run_line = "# RUN: llc -mtriple=amdgcn -mcpu=gfx90a -run-pass=si-fold-operands %s -o -\n";
    directory.write("fold.mir", format!("{run_line}{run_line}{mir}"));
    directory
}

/// The test of one `share` of the commands, so that they run side by side.
fn run_the_manuals_commands(share: usize) {
    let (clang, _, _) = (require_tool("clang", 22), require_llc(22), require_llc(21));
    let pages = read_pages();
    let (directory, commands) = (create_work_directory(&clang), commands(&pages));
    assert!(commands.len() > 50, "{commands:#?}");
    for (line, shown) in commands.iter().skip(share).step_by(2) {
        let words = shell_words::split(line).unwrap();
        let words = words.into_iter().flat_map(|word| match word.strip_suffix("/*.ll") {
            Some(subdirectory) => {
                let is_ir = |path: &String| Path::new(path).extension() == Some("ll".as_ref());
                list_modules(subdirectory).into_iter().filter(is_ir).collect()
            }
            None => vec![word],
        });
        let words: Vec<String> = words.collect();
        if words[0].contains(['.', '-']) {
            let mut ui = command(PROGRAM, &words.iter().map(String::as_str).collect::<Vec<_>>());
            ui.cwd(directory.path(""));
            Terminal::start(ui, (120, 35)).wait_for(ANY_STEP);
        } else {
            let printed = run(program().current_dir(directory.path("")).args(&words));
            let may_find =
                ["compare", "run", "lit", "trace", "emit", "check"].contains(&&*words[0]);
            let has_worked = printed.status == 0 || printed.status == 1 && may_find;
            assert!(has_worked && !printed.stdout.is_empty(), "gfxstep {line}: {}", printed.stderr);
            let whole = collapse_whitespace(&printed.stdout);
            for part in shown.split(['\n', '…']).map(collapse_whitespace) {
                assert!(
                    whole.contains(&part),
                    "gfxstep {line} lacks `{part}`:\n{}",
                    printed.stdout
                );
            }
        }
    }
}

#[apply(test!)]
fn half_of_the_manuals_commands_work() {
    run_the_manuals_commands(0);
}

#[apply(test!)]
fn the_other_half_of_the_manuals_commands_work() {
    run_the_manuals_commands(1);
}

#[apply(test!)]
fn the_manuals_commands_of_llvms_own_tools_work() {
    let (clang, _) = (require_tool("clang", 22), require_tool("llvm-reduce", 22));
    let pages = read_pages();
    let directory = create_work_directory(&clang);
    let program_directory = Path::new(PROGRAM).parent().unwrap();
    let path = format!("{}:{}", program_directory.display(), std::env::var("PATH").unwrap());
    let mut lines: Vec<String> = pages.iter().flat_map(|page| shell_lines(page)).collect();
    lines.retain(|line| regex!("^(clang|llvm-)").is_match(line));
    assert_eq!(lines.len(), 2, "{lines:?}");
    for line in lines {
        // A whole reduction runs gfxstep hundreds of times.
        let line = line.replace("llvm-reduce-22", "llvm-reduce-22 --delta-passes=arguments");
        let mut shell = Command::new("sh");
        shell.args(["-c", &line]).current_dir(directory.path("")).env("PATH", &path);
        run(shell.env("XDG_CONFIG_HOME", "/nonexistent")).expect_status(0);
    }
    let reduced = std::fs::read_to_string(directory.path("reduced.ll")).unwrap();
    assert!(reduced.contains("%sample") && !reduced.contains("%muted"), "{reduced}");
}

#[apply(test!)]
fn the_picker_has_the_examples_of_the_symptoms_first_and_in_their_order() {
    let pages = read_pages();
    let rows = regex!(r"\]\((docs/symptoms/[^)]+)\).*examples/(\S+\.ll)").captures_iter(&pages[0]);
    let rows: Vec<_> = rows.collect();
    assert_eq!(rows.len(), 7);
    for (row, example) in rows.iter().zip(EXAMPLES) {
        let page = Path::new(env!("CARGO_MANIFEST_DIR")).join(&row[1]);
        assert_eq!(&row[2], example.name);
        assert!(std::fs::read_to_string(page).unwrap().contains(example.name));
    }
}

#[apply(test!)]
fn the_manual_lists_every_rule_with_its_defaults() {
    read_pages();
    let manual = read_project_file("docs/rules.md");
    for rule in gfxstep::steppers::rules() {
        let defaults: Vec<_> = (19..=23).map(|release| rule.default_for(release)).collect();
        let row =
            format!("| `{}` | {} | {} |", rule.name, rule.values.join(", "), defaults.join(" | "));
        assert!(manual.contains(&row), "{row}");
    }
}
