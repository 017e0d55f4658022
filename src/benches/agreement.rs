//! How often each stepper matches real LLVM, as the table of `docs/measurements.md`.
#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../tests/generators/ir.rs"]
mod random_ir;
#[path = "../tests/generators/memory.rs"]
mod random_memory;
#[path = "../tests/generators/mir.rs"]
mod random_mir;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use gfxstep::steppers::STEPPERS;
use serde_json::Value;

/// A crash of LLVM ends its whole module, so generated functions go in many small ones.
const FUNCTIONS_IN_A_MODULE: usize = 50;

/// cargo bench --bench agreement -- [FOLDER]...
#[derive(Parser)]
struct Arguments {
    /// Folders of .ll, .bc and .mir files, a row each [default: the seeded generators]
    folders: Vec<PathBuf>,
    /// The LLVMs to check against, each as gfxstep's --llvm takes it
    #[arg(long, default_values = ["llc-19", "llc-20", "llc-21", "llc-22", "embedded"])]
    llvm: Vec<String>,
    /// Only this stepper, by its short name
    #[arg(long)]
    pass: Option<String>,
    /// Compile the folders' files from the start for each of these GPUs, and not for their own
    #[arg(long)]
    mcpu: Vec<String>,
    /// How many functions each generator writes
    #[arg(long, default_value_t = 1000)]
    count: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The build to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_gfxstep"))]
    gfxstep: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// One row of the table for each LLVM.
struct Input {
    name: String,
    files: Vec<PathBuf>,
    options: Vec<String>,
}

#[derive(Default)]
struct Tally {
    /// For each pass: the runs that match, and all that LLVM finished.
    runs: BTreeMap<String, (usize, usize)>,
    llvm_failed: usize,
    refused_files: usize,
    misses: Vec<String>,
}

fn main() {
    let arguments = Arguments::parse();
    let scratch = tempfile::tempdir().unwrap();
    let inputs: Vec<Input> = if arguments.folders.is_empty() {
        generated(&arguments, scratch.path())
    } else {
        arguments.folders.iter().flat_map(|folder| found_in(folder, &arguments)).collect()
    };
    let names: Vec<String> = STEPPERS.iter().map(|it| format!("`{}`", it.short_name())).collect();
    println!("| input | LLVM | {} | left out |", names.join(" | "));
    println!("|{}", "---|".repeat(names.len() + 3));
    let mut misses: Vec<String> = Vec::new();
    for input in &inputs {
        for llvm in &arguments.llvm {
            let tally = check(&arguments.gfxstep, input, llvm);
            println!("| {} | {llvm} | {} |", input.name, tally.cells().join(" | "));
            misses.extend(tally.misses);
        }
    }
    for miss in misses {
        eprintln!("{miss}");
    }
}

fn generated(arguments: &Arguments, folder: &Path) -> Vec<Input> {
    type Generator = fn(u64, usize) -> String;
    let generators: [(&str, &str, Generator, &str, &str); 12] = [
        ("allocas", "ll", random_memory::allocas, "alloca", "isolated"),
        ("byte offsets", "ll", random_ir::byte_offsets, "alloca", "isolated"),
        ("byte vectors", "ll", random_ir::byte_vectors, "lro", "isolated"),
        ("control flow", "ll", random_ir::random_cfgs, "structurize", "pipeline"),
        ("divergent graphs", "ll", random_memory::divergent_graphs, "uniformity", "isolated"),
        ("machine code", "mir", random_mir::folds, "fold", "isolated"),
        ("byte vectors, compiled", "ll", random_ir::byte_vectors, "fold", "pipeline"),
        ("control flow, compiled", "ll", random_ir::random_cfgs, "fold", "pipeline"),
        ("byte vectors, compiled", "ll", random_ir::byte_vectors, "waits", "pipeline"),
        ("control flow, compiled", "ll", random_ir::random_cfgs, "waits", "pipeline"),
        ("memory loops", "ll", random_memory::memory_loops, "waits", "pipeline"),
        (
            "memory loops with global DMA",
            "ll",
            random_memory::global_dma_loops,
            "waits",
            "pipeline",
        ),
    ];
    let input = |(name, extension, generate, pass, mode): (&str, &str, Generator, &str, &str)| {
        let options = vec![format!("--pass={pass}"), format!("--mode={mode}")];
        let starts = (0..arguments.count).step_by(FUNCTIONS_IN_A_MODULE);
        let files = starts.zip(arguments.seed..).map(|(start, seed)| {
            let file = folder.join(format!("{name}, seed {seed}.{extension}"));
            let count = FUNCTIONS_IN_A_MODULE.min(arguments.count - start);
            std::fs::write(&file, generate(seed, count)).unwrap();
            file
        });
        Input { name: format!("random {name}"), files: files.collect(), options }
    };
    let is_wanted = |pass: &str| arguments.pass.as_ref().is_none_or(|only| only == pass);
    generators.into_iter().filter(|it| is_wanted(it.3)).map(input).collect()
}

fn found_in(folder: &Path, arguments: &Arguments) -> Vec<Input> {
    let is_module = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| ["ll", "llir", "bc", "mir"].iter().any(|ours| it == *ours))
    };
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let files: Vec<PathBuf> = entries.map(|it| it.unwrap().into_path()).filter(is_module).collect();
    assert!(!files.is_empty(), "no modules in {}", folder.display());
    let name = folder.file_name().unwrap_or_default().display();
    let pass = arguments.pass.iter().map(|pass| format!("--pass={pass}"));
    let input = |cpu: Option<&String>| {
        let mut files = files.clone();
        // Machine code is for one GPU already.
        files.retain(|file| cpu.is_none() || file.extension().is_some_and(|it| it != "mir"));
        let target =
            cpu.into_iter().flat_map(|cpu| [format!("--mcpu={cpu}"), "--mode=pipeline".to_owned()]);
        let gpu = cpu.map_or_default(|cpu| format!(", {cpu}"));
        Input {
            name: format!("{name}, {} files{gpu}", files.len()),
            files,
            options: pass.clone().chain(target).collect(),
        }
    };
    match &arguments.mcpu[..] {
        [] => vec![input(None)],
        all => all.iter().map(Some).map(input).collect(),
    }
}

fn check(gfxstep: &Path, input: &Input, llvm: &str) -> Tally {
    let mut tally = Tally::default();
    for file in &input.files {
        let mut command = Command::new(gfxstep);
        // Away from the user's own config, whose rules would make every run a what-if.
        command.env("XDG_CONFIG_HOME", "/nonexistent").args(["check", "--json", "--llvm", llvm]);
        let output = command.args(&input.options).arg(file).output().unwrap();
        // A panic too, or its file would be missing from the table without a word.
        if !matches!(output.status.code(), Some(0 | 1)) {
            let complaint = String::from_utf8_lossy(&output.stderr);
            tally.refused_files += 1;
            tally.misses.push(format!("{llvm}: {}", complaint.lines().next().unwrap_or("")));
        }
        for row in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
            tally.count(&row.unwrap(), llvm);
        }
    }
    tally
}

impl Tally {
    fn count(&mut self, row: &Value, llvm: &str) {
        let [file, function, pass, verdict] =
            ["file", "function", "pass", "verdict"].map(|field| row[field].as_str().unwrap_or(""));
        if verdict == "llvm-failed" {
            self.llvm_failed += 1;
            return;
        }
        let name = pass.split(',').next().unwrap_or(pass);
        let (matches, all) = self.runs.entry(name.to_owned()).or_default();
        *all += 1;
        if verdict == "match" {
            *matches += 1;
        } else {
            self.misses.push(format!("{llvm}: {verdict}: {file} @{function} {pass}"));
        }
    }

    fn cells(&self) -> Vec<String> {
        let shares = STEPPERS.iter().map(|stepper| {
            let runs = self.runs.get(stepper.site().name());
            runs.map_or_default(|(matches, all)| format!("{matches}/{all}"))
        });
        let left_out = [(self.refused_files, "refused"), (self.llvm_failed, "`llvm-failed`")];
        let left_out = left_out.iter().filter(|(count, _)| *count > 0);
        let left_out: Vec<String> = left_out.map(|(count, why)| format!("{count} {why}")).collect();
        shares.chain([left_out.join(", ")]).collect()
    }
}
