//! What `gfxstep run` says of many functions, as the tables of `docs/measurements.md`, and with
//! `--speed` how long it takes beside plain llc.
#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../tests/generators/programs.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod random_programs;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use clap::Parser;
use gfxstep::input::Hints;
use serde_json::Value;
use wait4::Wait4;

/// A crash of LLVM ends its whole module, and LLVM prints the module once for each function and pass.
const FUNCTIONS_IN_A_MODULE: usize = 10;
/// Generated modules take these in turn.
const GPUS: [&str; 7] =
    ["gfx900", "gfx1100", "gfx90a", "gfx1030", "gfx942", "gfx1201", "gfx1100 +wavefrontsize64"];

/// cargo bench --bench running -- [FILE | FOLDER]...
#[derive(Parser)]
struct Arguments {
    /// Modules, or folders of them, a row each [default: generated functions, at -O0 and -O3 in turn]
    paths: Vec<PathBuf>,
    #[arg(long, default_value = "embedded")]
    llvm: String,
    /// Compile for this GPU, and not for each module's own
    #[arg(long)]
    mcpu: Option<String>,
    /// How many functions to generate
    #[arg(long, default_value_t = 1000)]
    count: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Write the generated modules here, and keep them
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Time each module beside plain llc
    #[arg(long)]
    speed: bool,
    /// The build to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_gfxstep"))]
    gfxstep: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// A module, and the options that both llc and gfxstep take for it.
type Job = (PathBuf, Vec<String>);

fn main() {
    let arguments = Arguments::parse();
    let scratch = tempfile::tempdir().unwrap();
    let rows = if arguments.paths.is_empty() {
        generated(&arguments, arguments.keep.as_deref().unwrap_or(scratch.path()))
    } else {
        arguments.paths.iter().map(|path| found_in(path, &arguments)).collect()
    };
    if arguments.speed {
        return rows.iter().flat_map(|(_, jobs)| jobs).for_each(|job| time(&arguments, job));
    }
    println!(
        "| input | functions | `agrees` | `wrong` | `unchecked` | snapshots run | blocks reached | modules refused |\n|{}",
        "---|".repeat(8)
    );
    for (name, jobs) in rows {
        let mut sums: BTreeMap<String, u64> = BTreeMap::new();
        for job in &jobs {
            count(&arguments, job, &mut sums);
        }
        let sum = |key: &str| sums.get(key).copied().unwrap_or(0);
        let cells = ["functions", "agrees", "wrong", "unchecked"]
            .map(|key| sum(key).to_string())
            .join(" | ");
        let [snapshots, blocks] = [["snapshots_run", "snapshots"], ["blocks_reached", "blocks"]]
            .map(|[part, all]| format!("{}/{}", sum(part), sum(all)));
        println!("| {name} | {cells} | {snapshots} | {blocks} | {} |", sum("refused"));
    }
}

fn generated(arguments: &Arguments, folder: &Path) -> Vec<(String, Vec<Job>)> {
    let mut rows = ["-O0", "-O3"].map(|level| (level.to_owned(), Vec::new()));
    for (start, seed) in (0..arguments.count).step_by(FUNCTIONS_IN_A_MODULE).zip(arguments.seed..) {
        let (level, jobs) = &mut rows[seed as usize % 2];
        let gpu = arguments.mcpu.as_deref().unwrap_or(GPUS[seed as usize % GPUS.len()]);
        let target = gpu
            .split(' ')
            .zip(["-mcpu", "-mattr"])
            .map(|(value, option)| format!("{option}={value}"));
        let file = folder.join(format!("seed-{seed}.ll"));
        std::fs::write(
            &file,
            random_programs::programs(seed, FUNCTIONS_IN_A_MODULE.min(arguments.count - start)),
        )
        .unwrap();
        jobs.push((file, target.chain([level.clone()]).collect()));
    }
    rows.map(|(level, jobs)| (format!("generated, {level}"), jobs)).into()
}

fn found_in(path: &Path, arguments: &Arguments) -> (String, Vec<Job>) {
    let is_module = |path: &PathBuf| path.extension().is_some_and(|it| it == "ll" || it == "mir");
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
    let options: Vec<String> = arguments.mcpu.iter().map(|cpu| format!("-mcpu={cpu}")).collect();
    let files = entries.map(|entry| entry.unwrap().into_path()).filter(is_module);
    (
        path.file_name().unwrap_or_default().display().to_string(),
        files.map(|file| (file, options.clone())).collect(),
    )
}

fn ours(arguments: &Arguments, (file, options): &Job) -> Command {
    let mut command = Command::new(&arguments.gfxstep);
    // Away from the user's own config, whose rules would make every run a what-if.
    command.env("XDG_CONFIG_HOME", "/nonexistent").args([
        "run",
        "--json",
        "--llvm",
        &arguments.llvm,
    ]);
    command.arg(file).arg("--").args(options);
    command
}

/// All that does not agree goes to standard error.
fn count(arguments: &Arguments, job: &Job, sums: &mut BTreeMap<String, u64>) {
    let (output, place) = (
        ours(arguments, job).output().unwrap(),
        format!("{} {}", job.0.display(), job.1.join(" ")),
    );
    let mut add = |key: &str, count| *sums.entry(key.to_owned()).or_default() += count;
    if output.stdout.is_empty() || !matches!(output.status.code(), Some(0 | 1)) {
        add("refused", 1);
        eprintln!(
            "refused: {place}: {}",
            String::from_utf8_lossy(&output.stderr).trim().lines().last().unwrap_or("")
        );
    }
    let rows = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map(Result::unwrap);
    for row in rows.filter(|row| !arguments.paths.is_empty() || row["function"] != "helper") {
        let [function, verdict, pass, detail] =
            ["function", "verdict", "pass", "detail"].map(|key| row[key].as_str().unwrap_or(""));
        add("functions", 1);
        add(verdict, 1);
        for key in ["snapshots", "snapshots_run", "blocks", "blocks_reached"] {
            add(key, row[key].as_u64().unwrap());
        }
        if verdict != "agrees" {
            eprintln!("{verdict}: {place} @{function} {pass}: {}", detail.replace('\n', "; "));
        }
    }
}

/// The median of three rounds, each against the llc of its own round.
fn time(arguments: &Arguments, (file, options): &Job) {
    let own = Hints::from_module(&std::fs::read_to_string(file).unwrap())
        .cpu
        .unwrap_or_else(|| "gfx942".to_owned());
    let job = (
        file.clone(),
        if options.is_empty() { vec![format!("-mcpu={own}")] } else { options.clone() },
    );
    let cost = |command: &mut Command| {
        let started = Instant::now();
        let quiet = command.stdout(Stdio::null()).stderr(Stdio::null());
        let ended = quiet.spawn().unwrap().wait4().unwrap();
        // A run that is refused would look fast. Ours ends with 1 when it finds wrong code.
        let has_found =
            command.get_program() == arguments.gfxstep && ended.status.code() == Some(1);
        assert!(ended.status.success() || has_found, "{command:?} ended with {}", ended.status);
        let usage = ended.rusage;
        [
            started.elapsed().as_secs_f64(),
            (usage.utime + usage.stime).as_secs_f64(),
            usage.maxrss as f64 / f64::from(1 << 20),
        ]
    };
    let rounds = [(); 3].map(|()| {
        [
            cost(Command::new(&arguments.llvm).arg(file).args(&job.1).arg("-o=-")),
            cost(&mut ours(arguments, &job)),
        ]
    });
    let [clock, processor] = [0, 1].map(|kind| {
        let mut ratios = rounds.map(|[llc, ours]| ours[kind] / llc[kind]);
        ratios.sort_by(f64::total_cmp);
        ratios[1]
    });
    let ([seconds, _, mebibytes], name) = (rounds[0][1], file.file_name().unwrap().display());
    println!(
        "{name:<26}{seconds:>6.2} s{clock:>6.1} x llc{processor:>6.1} x its processor time{mebibytes:>5.0} MiB"
    );
}
