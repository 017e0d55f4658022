//! `gfxstep compare`.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::context::{Context, reject_stale_flips};
use super::output::{Output, Tone};
use super::status::Status;
use crate::compile::{Compilation, Error, Opened, Request, WhatIf, open_pair};
use crate::query::compare::{
    Cause, Comparison, compare_all, compare_function, find_causes, find_unmatched_functions,
    select_for_cause_search, text,
};
use crate::query::error::QueryError;
use crate::query::find_stale_flips;
use crate::trace::{Mark, counted};

/// The first difference is seldom the one that matters, so it gets fewer lines beside causes.
const MAX_DIFF_LINES: usize = 24;
const MAX_DIFF_LINES_WITH_CAUSES: usize = 8;

pub fn execute(context: &Context, out: &mut Output) -> Result<Status> {
    let [left, right]: [Compilation; 2] = open_sides(context, context.get_file()?, out)?;
    let function: Option<&str> = context.get_function(&left.module)?;
    let mut comparisons: Vec<Comparison> = match function {
        Some(function) => vec![compare_function(&left, &right, function)?],
        None => compare_all(&left, &right)?,
    };
    let mut differs: bool = comparisons.iter().any(Comparison::has_difference);
    for (side, other) in [(&left.module, &right.module), (&right.module, &left.module)] {
        let unmatched: Vec<&String> = find_unmatched_functions(&side.functions, &other.functions);
        for name in unmatched.into_iter().filter(|_| function.is_none()) {
            out.warn_about_file(&side.name, [format!("@{name} is not in {}", other.name)]);
            differs = true;
        }
    }
    if comparisons.is_empty() {
        bail!(Error::from(QueryError::NoCommonFunction(&left.module.name, &right.module.name)));
    }
    let shown: Vec<&str> = context.get_shown_functions(&left.module, out)?;
    let is_shown = |comparison: &Comparison| shown.contains(&&*comparison.functions[0]);
    // An uncalled copy is shown too if nothing else explains the exit status.
    if !differs || comparisons.iter().any(|found| found.has_difference() && is_shown(found)) {
        comparisons.retain(is_shown);
    }
    let [left_title, right_title]: [String; 2] = [&left.module, &right.module].map(|module| {
        let file: &str =
            if left.module.name == right.module.name { "" } else { &format!("{}, ", module.name) };
        format!("{file}{}", module.describe())
    });
    let what_if: &str = if left.is_what_if() { ", with the what-if" } else { "" };
    out.print(Tone::Bad, format!("left  (-) {left_title}{what_if}"))?;
    out.print(Tone::Good, format!("right (+) {right_title}"))?;
    let (searched, deferred): (Vec<usize>, Vec<usize>) = select_for_cause_search(&comparisons);
    for (index, comparison) in comparisons.iter().enumerate() {
        let mut causes: Vec<Cause> = Vec::new();
        if searched.contains(&index) {
            out.show_spinner(&format!("seeking the causes in @{}", comparison.functions[0]))?;
            causes = find_causes(comparison, [&left, &right])?;
        }
        out.print_json(convert_comparison(comparison, &causes, deferred.contains(&index)))?;
        print_text(comparison, &causes, out)?;
    }
    if !deferred.is_empty() {
        out.warn(text::format_deferred(searched.len(), deferred.len()))?;
    }
    Ok(Status::from_finding(differs))
}

fn open_sides(context: &Context, file: &Path, out: &mut Output) -> Result<[Compilation; 2]> {
    let (other_file, against) = (context.files.get(1), context.options.against.as_deref());
    if other_file.is_none() && against.is_none() {
        bail!("compare needs a second file, or --against: another LLVM, or flags such as -O1")
    }
    out.show_spinner("following both pipelines")?;
    let request: Request = context.build_request(Some(file))?;
    let other: Request =
        other_file.map_or(Ok(request.clone()), |file| context.build_request(Some(file)))?;
    let other: Request =
        against.map_or(Ok(other.clone()), |against| other.parse_other_side(against))?;
    let opened: [Opened; 2] = open_pair(&context.driver, [&request, &other], &context.cancel)?;
    let left: Compilation = context.apply_what_if(&opened[0].module, out)?;
    reject_stale_flips(&find_stale_flips(&left)?)?;
    let right: Compilation =
        Compilation::new(&opened[1].module, &WhatIf::default(), &context.cancel);
    if left.module.name != right.module.name {
        out.warn_about_file(&right.module.name, &right.module.provenance.notes);
    }
    for Opened { module, note } in &opened {
        out.warn_about_file(&module.name, note);
    }
    let right: Compilation = right.cut_for_comparison_with(&left);
    Ok([left, right])
}

fn convert_comparison(comparison: &Comparison, causes: &[Cause], is_deferred: bool) -> Value {
    let [left, right] = [&comparison.left, &comparison.right].map(Result::as_ref);
    let causes = causes.iter().map(|cause| json!({
        "figure": cause.metric, "passes": cause.passes, "share": (100.0 * cause.share).round() / 100.0,
        "method": text::format_method(cause), "certain": cause.is_certain, "text": cause.to_string(),
    }));
    json!({
        "function": comparison.functions[0], "causes": Vec::from_iter(causes), "causes_deferred?": is_deferred.then_some(true),
        "first_difference": comparison.first_difference.as_ref().map(|pass| &pass.id),
        "first_decision?": text::format_first_decision(comparison).map(|[left, right]| json!({"left": left, "right": right})),
        "left": left.ok().map(|code| &code.resources), "left_error?": left.err().map(ToString::to_string),
        "right": right.ok().map(|code| &code.resources), "right_error?": right.err().map(ToString::to_string),
    })
}

fn print_text(comparison: &Comparison, causes: &[Cause], out: &mut Output) -> Result<()> {
    let (finding, first_pass): (String, Option<String>) = text::format_finding(comparison);
    out.print(Tone::Heading, format!("@{}: {finding}", comparison.functions[0]))?;
    for cause in causes {
        let tone: Tone = if cause.is_certain { Tone::Heading } else { Tone::Notable };
        out.print(tone, format!("  {cause}"))?;
        out.print(Tone::Faint, format!("      {}", text::format_method(cause)))?;
    }
    for (side, code) in [("left: ", &comparison.left), ("right:", &comparison.right)] {
        let usage =
            code.as_ref().map_or_else(ToString::to_string, |code| code.resources.to_string());
        out.print(Tone::Plain, format!("  {side} {usage}"))?;
    }
    out.print_indented(2, first_pass.as_slice())?;
    if let Some([left, right]) = text::format_first_decision(comparison) {
        out.print_indented(2, &[text::FIRST_DECISION_HEADING])?;
        out.print(Tone::Plain, format!("    left:  {left}\n    right: {right}"))?;
    }
    let max_count: usize =
        if causes.is_empty() { MAX_DIFF_LINES } else { MAX_DIFF_LINES_WITH_CAUSES };
    let edits: Vec<(Mark, &str)> = comparison.get_edits();
    for (mark, code) in edits.iter().take(max_count) {
        let (tone, sign) = if *mark == Mark::Added { (Tone::Good, '+') } else { (Tone::Bad, '-') };
        out.print(tone, format!("  {sign} {code}"))?;
    }
    if edits.len() > max_count {
        out.print(Tone::Faint, format!("  and {}", counted(edits.len() - max_count, "more line")))?;
    }
    Ok(())
}
