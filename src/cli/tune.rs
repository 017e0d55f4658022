//! `gfxstep tune`.

use std::sync::mpsc::channel;

use anyhow::Result;
use indicatif::ProgressBar;
use itertools::Itertools;
use serde_json::json;

use super::context::Context;
use super::output::{Output, Tone};
use super::status::Status;
use crate::compile::{Compilation, escape_control_characters};
use crate::query::fix::text::format_for_source;
use crate::query::tune::{Row, Tuning, assign_budgets, text, tune_function};

pub fn execute(context: &Context, budget: Option<usize>, out: &mut Output) -> Result<Status> {
    let compilation: Compilation = context.compile("compiling", out)?;
    let budget: usize = budget.unwrap_or(context.config.limits.candidates.into());
    let functions: Vec<&str> = context.get_shown_functions(&compilation.module, out)?;
    for (function, budget) in assign_budgets(&compilation, &functions, budget)? {
        let tuning: Tuning = search(&compilation, function, budget, out)?;
        for (rows, heading) in
            [(&tuning.patches, text::PATCHES_HEADING), (&tuning.failures, text::FAILURES_HEADING)]
        {
            if !rows.is_empty() {
                out.print(Tone::Heading, heading)?;
                print_rows(function, rows, out)?;
            }
        }
        for caveat in &tuning.caveats {
            let prefix: &str = if out.is_json { &format!("@{function}: ") } else { "" };
            out.print_note(Some(format!("{prefix}{caveat}")))?;
        }
        out.print(Tone::Faint, text::format_footer(&tuning))?;
    }
    Ok(Status::Done)
}

/// Prints the baseline and the fixes as soon as they are final. Until then a terminal shows the best.
fn search(
    compilation: &Compilation,
    function: &str,
    budget: usize,
    out: &mut Output,
) -> Result<Tuning> {
    let (sender, updates) = channel::<Tuning>();
    std::thread::scope(|scope| {
        let search = scope.spawn(move || {
            tune_function(compilation, function, budget, &|state| drop(sender.send(state.clone())))
        });
        let (mut progress, mut has_printed_fixes): (Option<ProgressBar>, bool) = (None, false);
        for tuning in updates {
            if progress.is_none() {
                out.print(Tone::Heading, format!("@{function}"))?;
                print_rows(function, std::slice::from_ref(&tuning.baseline), out)?;
            }
            if tuning.has_all_fixes && !std::mem::replace(&mut has_printed_fixes, true) {
                print_rows(function, &tuning.fixes, out)?;
                out.print_indented(2, tuning.fixes.is_empty().then_some(text::NO_FIX).as_slice())?;
            }
            let bar: &ProgressBar = match progress.take().filter(|bar| !bar.is_finished()) {
                Some(bar) => progress.insert(bar),
                None => progress.insert(out.show_progress("", budget, "{pos}/{len}")?),
            };
            let pending: &[Row] = if has_printed_fixes { &tuning.patches } else { &tuning.fixes };
            let best: String = pending.first().map_or_default(|row| format!("best so far: {row}"));
            bar.set_message(escape_control_characters(&best).into_owned());
            bar.set_position(tuning.compile_count as u64);
        }
        Ok(search.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}

fn print_rows(function: &str, rows: &[Row], out: &mut Output) -> Result<()> {
    for row @ Row { trial, what_if, fix, .. } in rows {
        let usage = trial.outcome.as_ref().ok();
        out.print_json(json!({
            "function": function, "cost?": usage.map(|usage| &usage.resources), "innermost_instructions?": usage.map(|usage| usage.innermost_instructions),
            "llc_cost?": trial.llc_usage.as_ref().map(|usage| &usage.resources), "failure?": trial.outcome.as_ref().err(),
            "llc_args": fix.llc_args, "attributes": fix.attributes, "flips": what_if.flips.iter().map(ToString::to_string).collect_vec(),
            "rules": what_if.rules.iter().map(|(name, value)| format!("{name}={value}")).collect_vec(),
            "text": row.to_string(), "source": format_for_source(fix).join("\n"), "clang_args?": fix.clang_args,
            "source_attributes?": fix.source_attributes, "upstream?": fix.upstream_changes.iter().map(ToString::to_string).collect_vec(),
            "needs_source_edit?": fix.needs_source_edit.then_some(true),
        }))?;
        if trial.changes.is_empty() {
            out.print(Tone::Plain, format!("  {row}"))?;
            continue;
        }
        out.print(Tone::Notable, format!("  {}", text::format_label(row)))?;
        let tone: Tone = if usage.is_some() { Tone::Good } else { Tone::Bad };
        out.print(tone, format!("      {}", text::format_effect(row)))?;
        for line in text::format_instructions(row) {
            out.print(Tone::Faint, format!("      {line}"))?;
        }
    }
    Ok(out.flush()?)
}
