//! `gfxstep check`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::context::{Context, reject_stale_flips};
use super::output::{Output, Tone};
use super::status::Status;
use crate::compile::{Compilation, Error, LoadedModule, open_module};
use crate::llvm::Pass;
use crate::query::check::{Check, check_functions, select_passes, text};
use crate::query::find_stale_flips;
use crate::trace::DecisionId;

pub fn execute(context: &Context, out: &mut Output) -> Result<Status> {
    context.get_file()?;
    let (mut status, mut counts): (Status, BTreeMap<&str, usize>) = (Status::Done, BTreeMap::new());
    // A flip must match a decision in one of the files.
    let mut stale: Vec<DecisionId> = context.what_if.flips.clone();
    for (index, file) in context.files.iter().enumerate() {
        let mut check_file = || -> Result<()> {
            let opened =
                open_module(&context.driver, &context.build_request(Some(file))?, &context.cancel)?;
            let compilation: Compilation = context.apply_what_if(&opened, out)?;
            let stale_here: Vec<DecisionId> = find_stale_flips(&compilation)?;
            stale.retain(|flip| stale_here.contains(flip));
            reject_stale_flips(if index + 1 == context.files.len() { &stale } else { &[] })?;
            let (module, pass): (&LoadedModule, _) =
                (&compilation.module, context.options.pass.as_deref());
            let functions: Vec<&str> = context.get_functions(module)?;
            let passes: Vec<&Pass> = select_passes(module, pass)?;
            let bar =
                out.show_progress(&module.name, functions.len() * passes.len(), "{pos}/{len}")?;
            let (checks, notes) =
                check_functions(&compilation, &functions, &passes, pass.is_some(), || bar.inc(1))?;
            out.warn_about_file(&module.name, notes);
            for check in checks {
                status = status.max(Status::from_finding(check.verdict.is_finding()));
                *counts.entry(check.verdict.name()).or_default() += 1;
                print_check(file, &check, out)?;
            }
            Ok(())
        };
        // One bad file does not hide the verdicts on the others.
        if let Err(error) = check_file() {
            match error.downcast_ref::<Error>() {
                None | Some(Error::Cancelled) => return Err(error),
                Some(error) => status = status.max(Status::from_error(error)),
            }
            out.warn(error)?;
        }
    }
    if !counts.is_empty() {
        out.print(Tone::Heading, counts.iter().map(|(name, n)| format!("{n} {name}")).join(", "))?;
    }
    Ok(status)
}

fn print_check(file: &Path, check: &Check, out: &mut Output) -> Result<()> {
    let (file, Check { function, pass, verdict, .. }) = (file.display().to_string(), check);
    out.print_json(json!({
        "file": file, "function": function, "pass": pass.id, "verdict": verdict.name(), "detail?": verdict.get_detail(),
        "observed": check.observed_count, "note?": check.version_warning, "changed?": check.changed,
        "same_as_llvm?": check.is_same_as_llvm(),
    }))?;
    let [result, caveats]: [String; 2] = text::format_annotations(check);
    out.print_spans(&[
        (verdict.into(), &format!("{:<12}", verdict.name())),
        (Tone::Plain, &format!("{file}  @{function}  {}", pass.id)),
        (Tone::Faint, &result),
        (Tone::Notable, &caveats),
    ])?;
    Ok(out.print_indented(12, verdict.get_detail().as_slice())?)
}
