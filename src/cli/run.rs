//! `gfxstep run`.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use indicatif::ProgressBar;
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::json;

use super::arguments::RunArguments;
use super::context::Context;
use super::output::{Output, Tone};
use super::status::Status;
use crate::compile::{Compilation, LoadedModule};
use crate::llvm::Pass;
use crate::query::names::resolve_passes;
use crate::query::run::{
    CheckStatus, Miscompile, RunOptions, RunReport, for_each_run, run_function, text,
};

const TICKS_PER_FUNCTION: usize = 100;

pub fn execute(context: &Context, arguments: &RunArguments, out: &mut Output) -> Result<Status> {
    let start: Instant = Instant::now();
    let compilation: Compilation = context.compile("compiling", out)?;
    let module: &LoadedModule = &compilation.module;
    let RunArguments { args, seed, wrong_in, max_flips } = arguments.clone();
    let expected: Option<Vec<&Pass>> =
        wrong_in.map(|name| resolve_passes(module, &name)).transpose()?;
    let options = RunOptions { seed, arguments: args, is_brief: expected.is_some(), max_flips };
    let total: usize = context.get_functions(module)?.len();
    let show_bar = |out: &mut Output, done: usize| -> Result<(ProgressBar, u64)> {
        let task: String =
            format!("function {} of {total} in {}", total.min(done + 1), module.name);
        let bar: ProgressBar =
            out.show_progress(&task, total * TICKS_PER_FUNCTION, "{percent}%")?;
        let offset: u64 = (done * TICKS_PER_FUNCTION) as u64;
        Ok((bar.with_elapsed(start.elapsed()).with_position(offset), offset))
    };
    let progress: Mutex<(ProgressBar, u64)> = Mutex::new(show_bar(out, 0)?);
    let on_progress = |fraction: f64| {
        let (bar, offset) = &*progress.lock();
        bar.set_position(offset + (fraction * TICKS_PER_FUNCTION as f64) as u64);
    };
    let mut counts: BTreeMap<CheckStatus, usize> = BTreeMap::new();
    let (mut has_finding, mut is_expected): (bool, bool) = (false, false);
    let mut consume = |report: RunReport| -> Result<()> {
        *counts.entry(report.status).or_default() += 1;
        has_finding |= report.is_finding();
        let failing: Option<&String> = report.miscompile.as_ref().map(|found| &found.pass);
        is_expected |= expected.iter().flatten().any(|pass| Some(&pass.id) == failing);
        print_report(&report, out)?;
        *progress.lock() = show_bar(out, counts.values().sum())?;
        Ok(())
    };
    match context.get_function(module)? {
        Some(function) => consume(run_function(&compilation, function, &options, &on_progress)?)?,
        None => for_each_run(&compilation, &options, &on_progress, consume)?,
    }
    if total > 1 {
        out.print(Tone::Heading, counts.iter().map(|(name, n)| format!("{n} {name}")).join(", "))?;
    }
    if counts.contains_key(&CheckStatus::Agrees) {
        out.print(Tone::Faint, text::NOT_CHECKED)?;
    }
    Ok(Status::from_finding(if expected.is_some() { !is_expected } else { has_finding }))
}

fn print_report(report: &RunReport, out: &mut Output) -> Result<()> {
    let (found, coverage): (Option<&Miscompile>, _) =
        (report.miscompile.as_ref(), &report.coverage);
    let in_kernel: Option<&Miscompile> = found.filter(|found| found.is_kernel);
    let (output, expected) = found.and_then(text::format_expected).unzip();
    let (actual, last_actual) = found.map(text::format_actual).unzip();
    let first_value = found.and_then(|found| found.first_value.as_ref());
    let details: Vec<String> = text::format_details(report);
    out.print_json(json!({
        "function": report.function, "verdict": report.status.to_string(), "pass?": found.map(|found| &found.pass),
        "unchecked_before?": found.map(|found| &found.unchecked_before),
        "decisions?": found.map(|found| found.decisions.iter().map(|decision| decision.id.as_str()).collect_vec()),
        "untried_flips?": found.map(|found| found.untried_flip_count).filter(|&count| count > 0),
        "inputs?": found.map(|found| found.arguments.iter().map(|[.., bits]| bits).collect_vec()),
        "lane?": found.map(|found| found.lane), "thread?": in_kernel.map(|found| found.thread),
        "workgroup?": in_kernel.map(|found| json!({"size": found.input.group, "id": found.input.group_id})),
        "output?": output, "expected?": expected, "got?": actual, "got_at_end?": last_actual,
        "first_value?": first_value.map(|first| json!({"name": first.name, "code": first.code, "value": first.value, "was": first.before})),
        "snapshots": coverage.snapshots, "snapshots_run": coverage.snapshots_run,
        "blocks": coverage.blocks, "blocks_reached": coverage.blocks_reached,
        "bytes_compared": coverage.bytes.all, "bytes_inexact": coverage.bytes.inexact,
        "inputs_run": coverage.inputs, "detail": details.join("\n"),
    }))?;
    let tone: Tone = match report.status {
        CheckStatus::Agrees => Tone::Good,
        CheckStatus::Unchecked => Tone::Notable,
        CheckStatus::Wrong => Tone::Bad,
    };
    out.print_spans(&[
        (tone, &format!("{:<11}", report.status)),
        (Tone::Plain, &format!("@{}", report.function)),
        (Tone::Heading, &found.map_or_default(|found| format!("  {}", found.pass))),
    ])?;
    Ok(out.print_indented(11, &details)?)
}
