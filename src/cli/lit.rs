//! `gfxstep lit`.

use anyhow::{Result, bail};
use serde_json::json;

use super::context::Context;
use super::output::{Output, Tone};
use super::status::Status;
use crate::compile::Request;
use crate::input::RunLine;
use crate::query::lit::{FileCheckOutcome, RunLineReport, check_run_line, read_run_lines, text};

pub fn execute(context: &Context, out: &mut Output) -> Result<Status> {
    let request: Request = context.build_request(Some(context.get_file()?))?;
    let mut lines: Vec<RunLine> = read_run_lines(&request)?;
    lines.retain(|line| request.run_line.is_none_or(|number| number == line.number));
    if lines.is_empty() {
        let number: String = request.run_line.map_or_default(|number| format!(" {number}"));
        bail!("{}: there is no RUN line{number}", request.source.name());
    }
    // Without any LLVM, every line would be unusable for the same reason.
    context.driver.describe_toolchain(&request, &context.cancel)?;
    let mut status: Status = Status::Done;
    for line in lines {
        out.show_spinner(&line.text)?;
        let report: RunLineReport =
            check_run_line(&context.driver, &request, line, &context.cancel)?;
        let RunLineReport { line, is_usable, omitted, outcome } = &report;
        let (tone, failed_line, function, detail) = match outcome {
            FileCheckOutcome::Pass => (Tone::Good, None, None, None),
            FileCheckOutcome::Skipped(reason) => {
                (Tone::Notable, None, None, Some(reason.to_string()))
            }
            FileCheckOutcome::Fail { check, function, .. } => {
                status = Status::Finding;
                (Tone::Bad, check.line, function.as_ref(), Some(check.message.clone()))
            }
        };
        let name: &str = outcome.into();
        out.print_json(json!({
            "run_line": line.number, "text": line.text, "usable": is_usable, "left_out": omitted,
            "checks": name, "failed_line?": failed_line, "function?": function, "detail?": detail,
        }))?;
        out.print_spans(&[
            (Tone::Faint, &format!("{:>2} ", line.number)),
            (tone, &format!("{:<10}", if *is_usable { name } else { "unusable" })),
            (Tone::Plain, &line.text),
        ])?;
        out.print_indented(13, &text::format_details(&report))?;
    }
    Ok(status)
}
