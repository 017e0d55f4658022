//! `gfxstep why`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use serde_json::{Value, json};

use super::arguments::parse_source_line;
use super::context::Context;
use super::output::{Output, Tone};
use super::status::Status;
use super::trace::StepPrinter;
use crate::code::WaitCounts;
use crate::compile::{Compilation, LoadedModule};
use crate::llvm::Pass;
use crate::query::assembly::{Instruction, find_instruction, get_wait_counts};
use crate::query::why::{self, ValueExplanation, text};
use crate::query::{Answer, Event, Explanation};

/// The last of `words` is the value, or the source line.
pub fn execute(context: &Context, words: &[PathBuf], out: &mut Output) -> Result<Status> {
    let (Some(subject), Ok(_)) =
        (words.last().map(|word| word.to_string_lossy()), context.get_file())
    else {
        bail!(
            "`why` takes a FILE, and then a VALUE such as %acc, a line of source such as blur.cl:12, or --line N"
        );
    };
    let compilation: Compilation = context.compile("stepping", out)?;
    context.check_in_background(&compilation);
    let functions: Vec<&str> = context.get_shown_functions(&compilation.module, out)?;
    match parse_source_line(&subject) {
        Some(line) => explain_source_line(&compilation, &functions, line, out)?,
        None => explain_value(context, &compilation, &functions, &why::add_sigil(&subject), out)?,
    }
    Ok(Status::Done)
}

fn explain_source_line(
    compilation: &Compilation,
    functions: &[&str],
    line: (&Path, u32),
    out: &mut Output,
) -> Result<()> {
    let mut has_code: bool = false;
    compilation.compile_partial_assembly()?;
    for function in functions {
        let Some(result) = why::explain_source_line(compilation, function, line)? else { continue };
        let Explanation { answers, note, .. } = Explanation::from(&result);
        print_answers(compilation, function, &answers, out)?;
        out.print_note(note.map(|note| format!("@{function}: {note}")))?;
        has_code = true;
    }
    anyhow::ensure!(has_code, text::format_unknown_source_line(&compilation.module, line));
    Ok(())
}

fn explain_value(
    context: &Context,
    whole: &Compilation,
    functions: &[&str],
    typed: &str,
    out: &mut Output,
) -> Result<()> {
    let module: &LoadedModule = &whole.module;
    let pass: Option<&Pass> =
        context.options.pass.as_ref().map(|name| module.find_pass(name)).transpose()?;
    let mut is_known: bool = false;
    for (function, value) in why::resolve_value(whole, functions, typed) {
        let note = (value != typed).then(|| text::format_substitution(function, typed, value));
        out.warn_about_file(&module.name, note);
        let compilation: &Compilation = &whole.for_function(function);
        let mut result: ValueExplanation = why::explain_value(compilation, function, value, None)?;
        is_known |= !result.events.is_empty() || !result.causes.is_empty();
        pass.inspect(|pass| result.restrict_to_pass(module, pass));
        let explanation: Explanation = Explanation::from(&result);
        print_answers(compilation, function, &explanation.answers, out)?;
        for events in explanation.events.chunk_by(|left, right| left.pass.id == right.pass.id) {
            print_pass_events(compilation, function, events, out)?;
        }
        for event @ Event { pass, step, .. } in &explanation.mir_register_events {
            let text: String = text::format_mir_register_event(value, event);
            let mut row: Value = json!({"function": function, "pass": pass.id});
            if let Some(step) = *step {
                row = StepPrinter::new(
                    compilation,
                    function,
                    &*compilation.get_trace(function, pass)?,
                )
                .convert_step(step);
            }
            (row["text"], row["about"]) = (json!(text), json!("mir"));
            out.print_json(row)?;
            let step: String = step.map_or_default(|step| format!(", step {}", step + 1));
            out.print(Tone::Faint, format!("@{function}: {}{step}: {text}", pass.id))?;
        }
        out.print_note(explanation.note.filter(|_| !explanation.events.is_empty()))?;
    }
    if !is_known {
        let similar: Vec<String> = why::find_similar_names(module, functions, typed);
        bail!(text::format_unknown_value(module, typed, &similar));
    }
    Ok(())
}

pub fn explain_line(context: &Context, line: usize, out: &mut Output) -> Result<Status> {
    if let [_, value] = &context.files[..] {
        bail!("--line takes the place of VALUE, so leave out `{}`", value.display());
    }
    let whole: Compilation = context.compile("stepping", out)?;
    let Instruction { function, index, code } =
        find_instruction(&whole, context.get_function(&whole.module)?, line)?;
    context.check_in_background(&whole);
    let compilation: &Compilation = &whole.for_function(function);
    let explanation = Explanation::from(&why::explain_assembly_line(compilation, function, index)?);
    out.print(Tone::Heading, format!("@{function}: {code}"))?;
    print_answers(compilation, function, &explanation.answers, out)?;
    let counts: WaitCounts = get_wait_counts(&compilation.module, function);
    for Event { pass, step, text } in &explanation.events {
        out.print_json(json!({"function": function, "pass": pass.id, "step?": step.map(|index| index + 1), "text": text}))?;
        let label: String = format!("  {}: ", pass.id);
        out.print_spans(&[(Tone::Notable, &label), (Tone::Plain, &counts.annotate(text))])?;
    }
    out.print_note(explanation.note)?;
    Ok(Status::Done)
}

/// `events` all belong to one pass.
fn print_pass_events(
    compilation: &Compilation,
    function: &str,
    events: &[Event],
    out: &mut Output,
) -> Result<()> {
    let (pass, has_steps): (&Pass, bool) =
        (&events[0].pass, events.iter().any(|event| event.step.is_some()));
    let traced = has_steps.then(|| compilation.get_trace(function, pass)).transpose()?;
    let verdict: String =
        traced.as_ref().map_or_default(|traced| format!("  ({})", traced.format_summary()));
    let heading: String = format!("@{function}: {}", pass.id);
    out.print_spans(&[(Tone::Heading, &heading), (Tone::Faint, &verdict)])?;
    let printer = traced.as_deref().map(|traced| StepPrinter::new(compilation, function, traced));
    for Event { step, text, .. } in events {
        if let Some((printer, index)) = printer.as_ref().zip(*step) {
            printer.print_step(index, out)?;
        } else {
            out.print_json(json!({"function": function, "pass": pass.id, "text": text}))?;
            out.print(Tone::Plain, format!("      {text}"))?;
        }
    }
    Ok(())
}

fn print_answers(
    compilation: &Compilation,
    function: &str,
    answers: &[Answer],
    out: &mut Output,
) -> Result<()> {
    for Answer { pass, step, topic, result, code, because, text, details } in answers {
        let traced = step.map(|_| compilation.get_trace(function, pass)).transpose()?;
        let lines: Vec<&String> =
            [text].into_iter().chain(details.iter().map(|detail| &detail.text)).collect();
        out.print_json(json!({
            "function": function, "pass": pass.id, "step?": step.map(|index| index + 1), "text": lines.iter().join("\n"),
            "answer": {"topic": topic.to_string(), "result": result, "code": code, "because": because},
            "verdict?": traced.as_ref().map(|traced| traced.verdict.name()),
        }))?;
        out.print_spans(&[(Tone::Heading, &format!("@{function}: ")), (Tone::Notable, text)])?;
        out.print_indented(6, &lines[1..])?;
        let step = step.zip(traced).map_or_default(|(step, traced)| {
            format!(", step {}  ({})", step + 1, traced.format_summary())
        });
        out.print(Tone::Faint, format!("      in {}{step}", pass.id))?;
    }
    Ok(())
}
