//! How soon a flip has its assembly, beside plain llc, and how much of the assembly has a link:
//! `cargo bench --bench questions [-- FILE[@GPU]...]`. With no files it takes the IR examples.
#![allow(clippy::unwrap_used, clippy::panic)]

mod given;
#[path = "../tests/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
mod support;

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gfxstep::cancel::CancellationToken;
use gfxstep::code::Language;
use gfxstep::compile::{Compilation, Driver, LoadedModule, Request, WhatIf, open_module};
use gfxstep::llvm::Pass;
use gfxstep::query;
use gfxstep::trace::Kind;

const ROUNDS: usize = 7;

fn main() {
    let llc = std::env::var("LLC").unwrap_or_else(|_| "llc-22".to_owned());
    let mut files: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if files.is_empty() {
        files = support::list_modules("examples");
    }
    let (mut ratios, mut linked, mut instructions) = (Vec::new(), 0, 0);
    for (file, gpu) in files.iter().map(|it| given::file_and_gpu(it)) {
        let request = Request { cpu: gpu.map(str::to_owned), ..support::request(file, &llc) };
        let module =
            open_module(&Driver::default(), &request, &CancellationToken::default()).unwrap();
        if module.language == Language::Mir {
            continue;
        }
        let plain = Compilation::new(&module, &WhatIf::default(), &CancellationToken::default());
        if plain.compile_to_assembly().is_err() {
            eprintln!(
                "{file}: left out, as it does not compile for {}; FILE@GPU names another",
                module.get_cpu()
            );
            continue;
        }
        for function in &module.functions {
            instructions +=
                query::get_assembly(&plain, function).unwrap().code.resources.instructions as usize;
            linked += plain
                .get_locations(function)
                .map_or_default(|locations| locations.linked_lines())
                .iter()
                .filter(|&&has_link| has_link)
                .count();
        }
        let mut compile = Command::new(&llc);
        compile.args([file, "-o=-", &format!("-mcpu={}", module.get_cpu())]);
        let mut time_llc = || time(|| drop(support::run(&mut compile).expect_status(0)));
        for pass in module.list_stepped_passes() {
            // Each time anew, and against the runs of llc on either side, since the machine's speed drifts.
            let rounds = std::iter::repeat_with(|| {
                let module =
                    open_module(&Driver::default(), &request, &CancellationToken::default())
                        .unwrap();
                let flip = first_flip(&module, pass)?;
                let (before, ours, after) = (time_llc(), time(flip), time_llc());
                Some(ours.div_duration_f64((before + after) / 2))
            });
            if let Some(mut rounds) = rounds.take(ROUNDS).collect::<Option<Vec<f64>>>() {
                rounds.sort_by(f64::total_cmp);
                ratios.push((rounds[ROUNDS / 2], format!("{} in {file}", pass.id)));
            }
        }
    }
    if ratios.is_empty() {
        return eprintln!("no file has a decision to flip");
    }
    ratios.sort_by(|one, other| other.0.total_cmp(&one.0));
    let (count, median) = (ratios.len(), ratios[ratios.len() / 2].0);
    println!("{count} flips, each the median of {ROUNDS}: median {median:.2} x llc; the slowest:");
    for (ratio, place) in ratios.iter().take(3) {
        println!("  {ratio:.2} x llc  {place}");
    }
    println!(
        "{linked} of {instructions} instructions have a link: {:.1}%",
        100.0 * linked as f64 / instructions as f64
    );
}

/// With the steps of `pass` at hand, the work from flipping its first heuristic to the new assembly
/// and its baseline.
fn first_flip(module: &Arc<LoadedModule>, pass: &Pass) -> Option<impl FnOnce()> {
    let (function, cancel) = (&module.functions[0], CancellationToken::default());
    let traced =
        Compilation::new(module, &WhatIf::default(), &cancel).get_trace(function, pass).unwrap();
    let (_, decision) =
        traced.trace.decisions().find(|(_, decision)| decision.question.kind == Kind::Heuristic)?;
    let what_if = WhatIf { flips: vec![decision.id.clone()], ..WhatIf::default() };
    Some(move || {
        drop(query::get_assembly(&Compilation::new(module, &what_if, &cancel), function).unwrap());
    })
}

fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}
