//! `gfxstep blame`.

use anyhow::Result;
use serde_json::json;

use super::context::Context;
use super::output::{Output, Tone};
use super::status::Status;
use crate::code::WaitCounts;
use crate::compile::Compilation;
use crate::query::assembly::{Instruction, find_instruction, get_wait_counts};
use crate::query::blame::{Blame, blame_instruction, text};

pub fn execute(context: &Context, line: usize, out: &mut Output) -> Result<Status> {
    let compilation: Compilation = context.compile("following the pipeline", out)?;
    context.check_in_background(&compilation);
    let Instruction { function, index, code } =
        find_instruction(&compilation, context.get_function(&compilation.module)?, line)?;
    let blame: Blame = blame_instruction(&compilation.for_function(function), function, index)?;
    let counts: WaitCounts = get_wait_counts(&compilation.module, function);
    let summary: String = text::format_summary(&blame);
    out.print(Tone::Heading, format!("@{function}: {code}"))?;
    out.print(Tone::Notable, counts.annotate(&summary))?;
    for (index, entry) in blame.history.iter().enumerate() {
        let (is_origin, change): (bool, String) =
            (blame.origin == Some(index), text::format_entry(entry));
        out.print_json(json!({
            "function": function, "pass": entry.pass.id, "step?": entry.step.map(|index| index + 1), "text": change,
            "certain": entry.is_certain, "origin": is_origin, "sentence?": is_origin.then_some(&summary),
        }))?;
        out.print_spans(&[
            (Tone::Notable, &format!("{} {}: ", if is_origin { '▸' } else { ' ' }, entry.pass.id)),
            (Tone::Faint, text::format_doubt(entry)),
            (Tone::Plain, &counts.annotate(&change)),
        ])?;
    }
    out.print_note(text::format_note(&blame))?;
    Ok(Status::Done)
}
