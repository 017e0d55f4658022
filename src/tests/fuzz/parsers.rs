//! Seeded mutation of what LLVM prints, fed to everything that reads it. Nothing may panic.
//!
//! `FUZZ_SECONDS=600 cargo test fuzz -- --nocapture` goes on for that long with each reader.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::time::{Duration, Instant};

use fastrand::Rng;
use gfxstep::analysis::{IncrementalPressure, Kind};
use gfxstep::code::{Language, line};
use gfxstep::code::{asm, ir, mir};
use gfxstep::compile::{DumpIndex, DumpSelection};
use gfxstep::gpu::{Bank, PhysReg};
use gfxstep::input::{BuildCommand, Hints, RunLine};
use gfxstep::llvm::{DumpReader, ListSyntax, PassList, Pipeline};
use gfxstep::query::{
    self,
    registers::{RegisterAnalysis, ValueNames, find_live_range, find_live_values},
};
use gfxstep::timeline::{
    self, Diff, InstructionHistory, InstructionProvenance, Snapshot, TimelineBuilder,
};
use regex::regex;

use crate::generators::ir::{byte_vectors, random_cfgs};
use crate::support::{CommandOutput, TempDir, list_modules, require_llc, run};

const MAX_PANICS: usize = 30;

const MUTATION_TOKENS: [&str; 24] = [
    "%",
    "\"",
    "<",
    ">",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    ",",
    ";",
    ":",
    "!",
    "$",
    "@",
    "ü",
    " ",
    "\r",
    "\\",
    "-",
    "0",
    "4294967295",
    "99999999999999999999",
];

/// Those at which widths, counts and offsets tend to go wrong.
pub const EDGE_CASE_NUMBERS: [i64; 16] =
    [0, 1, 2, 3, -1, -4, 7, 33, 64, 128, 1024, 65536, 1 << 30, 0xffff_ffff, i64::MAX, i64::MIN];

fn mutate_text(random: &mut Rng, text: &str) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for _ in 0..[1, 1, 2, 4][random.usize(..4)] {
        let (at, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
        let (line, donor) = (lines[at].clone(), lines[other].clone());
        let cut = line.floor_char_boundary(random.usize(..=line.len()));
        let mut swap = |pieces: fn(&str) -> Vec<&str>| match (
            random.choice(pieces(&line)),
            random.choice(pieces(&donor)),
        ) {
            (Some(old), Some(new)) => line.replacen(old, new, 1),
            _ => line.clone(),
        };
        let (other_name, other_word) = (
            swap(|line| line::names(line).collect()),
            swap(|line| line.split_whitespace().collect()),
        );
        let number = random.choice(regex!("[0-9]+").find_iter(&line).collect::<Vec<_>>());
        match random.u32(..13) {
            0 => lines.swap(at, other),
            1 => lines[at].clear(),
            2 => lines[at].truncate(cut),
            3 => lines.insert(at, donor),
            4 | 5 => lines[at].insert_str(cut, random.choice(MUTATION_TOKENS).unwrap()),
            6 | 7 => lines[at] = other_name,
            8 | 9 => lines[at] = other_word,
            _ => lines[at].replace_range(
                number.map_or(0..0, |number| number.range()),
                &random.choice(EDGE_CASE_NUMBERS).unwrap().to_string(),
            ),
        }
    }
    lines.join("\n")
}

/// `read` says whether it accepted the input, as it must some.
pub fn fuzz(
    what: &str,
    seeds: &[String],
    quick_rounds: u64,
    read: impl Fn(&mut Rng, &str, &str) -> bool,
) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let (mut rounds, mut accepted, mut panics) = (0, 0, Vec::new());
    while panics.len() < MAX_PANICS && (rounds < quick_rounds || Instant::now() < deadline) {
        let mut random = Rng::with_seed(rounds);
        let seed = random.choice(seeds).unwrap();
        let mutated = mutate_text(&mut random, seed);
        if let Ok(is_accepted) =
            catch_unwind(AssertUnwindSafe(|| read(&mut random, seed, &mutated)))
        {
            accepted += u64::from(is_accepted);
        } else {
            let new = mutated.lines().filter(|line| !seed.lines().any(|intact| intact == *line));
            panics.push(format!("round {rounds}, with {:#?}", new.collect::<Vec<_>>()));
        }
        rounds += 1;
    }
    println!("{what}: {rounds} inputs, {accepted} accepted");
    assert!(panics.is_empty(), "{what}: {}", panics.join("\n"));
    assert!(accepted > 0);
}

/// What llc-22 does with each of `files` that it can compile.
pub fn print_dumps_of(
    files: impl IntoIterator<Item = String>,
    options: &[&str],
) -> Vec<CommandOutput> {
    let llc = require_llc(22);
    let runs = files
        .into_iter()
        .map(|file| run(Command::new(&llc).args([&file, "-mcpu=gfx90a", "-o", "-"]).args(options)));
    runs.filter(|output| output.status == 0).collect()
}

/// The same, of the project's IR modules and some random ones.
pub fn printed(options: &[&str]) -> Vec<CommandOutput> {
    let files = ["examples", "src/tests/fixtures/pipeline", "src/tests/fixtures/ir"]
        .into_iter()
        .flat_map(list_modules);
    let directory = TempDir::new();
    let files = files.chain([
        directory.write("a.ll", byte_vectors(3, 6)),
        directory.write("b.ll", random_cfgs(3, 12)),
    ]);
    print_dumps_of(files, options)
}

#[apply(test!)]
fn dumps() {
    let some_passes = "-print-after=sink,loop-reduce,structurizecfg,lcssa,DummyCGSCCPass,amdgpu-isel,greedy,stack-frame-layout";
    let runs = printed(&[some_passes, "-debug-pass=Structure", "-print-module-scope"]);
    let seeds: Vec<String> =
        runs.iter().map(|output| output.stderr.clone()).filter(|log| log.len() < 90_000).collect();
    let assembly = asm::functions(&runs[0].stdout).remove(0);
    fuzz("dumps", &seeds, 40, |random, _, mutated| {
        let pipeline = Pipeline::from_log(mutated);
        let selection = DumpSelection { has_module_scope: true, ..DumpSelection::default() };
        let mut dumps = DumpIndex::new(&pipeline.passes, selection);
        dumps.start_segment(0..pipeline.passes.len());
        let mut reader = DumpReader::new(|dump| dumps.add_dump(dump));
        for line in mutated.lines() {
            reader.read(line);
        }
        reader.finish();
        let events =
            dumps.take_events(&mutated.lines().find_map(ir::defined_function).unwrap_or_default());
        let history = TimelineBuilder::new(timeline::FunctionState {
            code: Snapshot::from_text(Language::Ir, ""),
            context: None,
        })
        .finish(pipeline.passes.iter().zip(events), &|_| false);
        for entry in history.entries.iter().filter(|entry| entry.changed) {
            timeline::build_observed_trace(entry);
            timeline::differs_canonically(&entry.before, &entry.after);
        }
        let lineage = InstructionProvenance::new(history.into(), None, Vec::new());
        InstructionHistory::from_assembly(
            &lineage,
            &assembly,
            random.usize(..assembly.lines.len()),
        );
        lineage.timeline.entries.iter().any(|entry| entry.changed)
    });
}

#[apply(test!)]
fn assembly() {
    let runs = printed(&[]);
    let seeds: Vec<String> =
        runs.into_iter().map(|output| output.stdout).filter(|text| text.len() < 20_000).collect();
    fuzz("assembly", &seeds, 300, |_, seed, mutated| {
        let functions = asm::functions(mutated);
        for code in &functions {
            query::find_loops(code);
            code.lines.iter().for_each(|line| asm::register_spans(&line.text).for_each(drop));
        }
        for (code, intact) in functions.iter().zip(asm::functions(seed)) {
            code.has_same_instructions(&intact);
            let rows = Diff::between_assemblies(&intact, code).rows;
            for (row, partner) in rows.iter().filter_map(|row| Some((row, row.partner?))) {
                timeline::find_changed_words(&row.text, &rows[partner].text);
            }
        }
        !functions.is_empty()
    });
}

#[apply(test!)]
fn machine_dumps_and_their_pressure() {
    let runs = printed(&["-print-after=amdgpu-isel,machine-scheduler,prologepilog"]);
    let mut seeds: Vec<String> = Vec::new();
    let mut reader =
        DumpReader::new(|dump| seeds.extend(dump.bodies.iter().map(|body| body.join("\n"))));
    for line in runs.iter().flat_map(|output| output.stderr.lines()) {
        reader.read(line);
    }
    reader.finish();
    fuzz("machine dumps", &seeds, 300, |random, _, mutated| {
        let code =
            Snapshot { language: Language::Mir, lines: mutated.lines().map(Into::into).collect() };
        mir::frame_objects(&code.lines);
        IncrementalPressure::default().compute_peaks(&code.lines);
        let Some(registers) = RegisterAnalysis::compute(&code) else { return false };
        let line = random.usize(..=code.lines.len());
        for kind in Kind::ALL {
            find_live_values(&registers, &ValueNames::default(), line, kind);
        }
        let reg = PhysReg::new(Bank::Vgpr, random.u16(..8), 64);
        find_live_range(&registers, &ValueNames::default(), line, reg, random.bool());
        registers.compute_loop_depths()(line);
        true
    });
}

#[apply(test!)]
fn run_lines() {
    let seeds = [
        "; RUN: opt -S -mtriple=amdgcn-- -passes='function(structurizecfg<skip-uniform-regions>,sink)' %s -o - \\\n; RUN:   | llc -mcpu=gfx90a:xnack+ -O 1 2>&1 | FileCheck --check-prefixes=A,B %s\n",
        "# RUN: not --crash llc -march amdgcn -run-pass=si-fold-operands,dead-mi-elimination -o /dev/null %s && cat %t\n# RUN: llc -start-before=greedy,1 < %s > %t; \"a b\" 'c\n",
    ];
    fuzz("RUN lines", &seeds.map(str::to_owned), 2000, |_, _, mutated| {
        let lines = RunLine::all_in(mutated);
        for call in lines.iter().flat_map(|line| &line.calls) {
            Hints::from_call(call);
            for list in call.values(&["passes", "run-pass"]) {
                for spelling in [ListSyntax::OptPasses, ListSyntax::RunPass] {
                    let list = PassList::parse(spelling, list);
                    let count = Pipeline::from_list(list.clone()).passes.len();
                    (0..=count).for_each(|end| drop(list.slice(0..end)));
                }
            }
        }
        lines.iter().any(|line| line.compilers().next().is_some())
    });
}

#[apply(test!)]
fn build_commands() {
    let seeds = [
        "ccache /opt/rocm/bin/hipcc -O2 --offload-arch=gfx90a -mllvm -amdgpu-sdwa-peephole=0 -I 'my headers' -c blur.hip -o blur.o -MF blur.d",
        "cd build && HIP_PATH=/x clang++-22 -x hip -DTAPS=\"3\" \\\n  ../src/blur.cpp other.cu -save-temps > log; echo $(done)",
    ];
    fuzz("build commands", &seeds.map(str::to_owned), 2000, |_, _, mutated| {
        BuildCommand::parse(mutated).map(|command| command.path()).is_ok()
    });
}
