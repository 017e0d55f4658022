//! `gfxstep trace`.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::{Value, json};

use super::context::Context;
use super::output::{Output, Tone};
use super::status::Status;
use crate::code::{WaitCounts, line};
use crate::compile::{Compilation, Error, PassTrace, Verdict};
use crate::llvm::Pass;
use crate::query::get_wait_counts;
use crate::query::trace::{for_each_trace, group_edits_by_step, text};
use crate::trace::{Mark, Step};

pub fn execute(context: &Context, out: &mut Output) -> Result<Status> {
    let compilation: Compilation = context.compile("stepping", out)?;
    context.check_in_background(&compilation);
    let pass: &Pass = context.get_pass(&compilation.module)?;
    let (mut status, mut errors): (Status, IndexSet<String>) = (Status::Done, IndexSet::new());
    let mut consume = |function: &str, traced: Result<Arc<PassTrace>, Error>| match traced {
        Ok(traced) => {
            let has_failed =
                traced.trace.fault().is_some() || matches!(traced.verdict, Verdict::LlvmFailed(_));
            status = status.max(Status::from_finding(has_failed));
            StepPrinter::new(&compilation, function, &traced).print_trace(out)
        }
        Err(error @ (Error::Cancelled | Error::Input { .. })) => Err(error.into()),
        Err(error) => {
            if let Error::PastLimit(_) = error
                && let Ok(truncated) = compilation.get_truncated_trace(function, pass)
            {
                StepPrinter::new(&compilation, function, &truncated).print_trace(out)?;
            }
            status = status.max(Status::from_error(&error));
            errors.insert(error.to_string());
            Ok(())
        }
    };
    match context.get_function(&compilation.module)? {
        Some(function) => consume(function, compilation.get_trace(function, pass))?,
        None => for_each_trace(&compilation, pass, consume)?,
    }
    errors.iter().try_for_each(|error| out.warn(error))?;
    Ok(status)
}

pub struct StepPrinter<'a> {
    function: &'a str,
    traced: &'a PassTrace,
    edits: Vec<Vec<(Mark, &'a str)>>,
    counts: WaitCounts,
}

impl<'a> StepPrinter<'a> {
    pub fn new(compilation: &Compilation, function: &'a str, traced: &'a PassTrace) -> Self {
        let counts: WaitCounts = get_wait_counts(&compilation.module, function);
        Self { function, traced, edits: group_edits_by_step(&traced.trace), counts }
    }

    fn print_trace(&self, out: &mut Output) -> Result<()> {
        let PassTrace { trace, verdict, .. } = self.traced;
        out.print(Tone::Heading, text::format_heading(self.function, self.traced))?;
        (0..trace.steps.len()).try_for_each(|index| self.print_step(index, out))?;
        let detail: String = match verdict.get_detail() {
            Some(detail) => format!(": {detail}\n"),
            None => format!(" ({})\n", self.traced.format_summary()),
        };
        let name: String = format!("verdict: {}", verdict.name());
        Ok(out.print_spans(&[(verdict.into(), &name), (Tone::Plain, &detail)])?)
    }

    pub fn print_step(&self, index: usize, out: &mut Output) -> Result<()> {
        if out.is_json {
            return Ok(out.print_json(self.convert_step(index))?);
        }
        let step: &Step = &self.traced.trace.steps[index];
        let indent: String = "  ".repeat(usize::from(step.depth));
        let (tone, mark) = if step.is_fault { (Tone::Bad, "FAULT: ") } else { (Tone::Plain, "") };
        out.print_spans(&[
            (Tone::Faint, &format!("{:>5} {indent}", index + 1)),
            (tone, &format!("{mark}{}", self.counts.annotate(&step.text))),
            (Tone::Notable, if self.is_diverging(index) { text::DIVERGENCE_MARK } else { "" }),
        ])?;
        let warning = step.warning.iter().map(|warning| (Tone::Bad, format!("warning: {warning}")));
        let edits = self.edits[index].iter().map(|(mark, line)| {
            let (tone, sign) =
                if *mark == Mark::Added { (Tone::Good, '+') } else { (Tone::Bad, '-') };
            (tone, format!("{sign} {}", self.counts.annotate(line::code(line))))
        });
        let decision: Option<String> = step.decision.as_deref().map(text::format_decision);
        let notes: [Option<String>; 2] = [text::format_changes(&self.traced.trace, step), decision];
        for (tone, text) in
            warning.chain(edits).chain(notes.into_iter().flatten().map(|note| (Tone::Faint, note)))
        {
            out.print(tone, format!("        {indent}{text}"))?;
        }
        Ok(())
    }

    fn is_diverging(&self, index: usize) -> bool {
        self.traced.diverging.binary_search(&index).is_ok()
    }

    pub fn convert_step(&self, index: usize) -> Value {
        let PassTrace { pass, trace, verdict, .. } = self.traced;
        let step: &Step = &trace.steps[index];
        let changes = trace.changes(step).map(|(collection, op, entry)| json!({"collection": collection.name, "op": op.name(), "item": &*entry.text}));
        let edits = self.edits[index].iter().map(|(mark, line)| json!({"op": if *mark == Mark::Added { "add" } else { "remove" }, "line": line}));
        let decision = step.decision.as_ref().map(|decision| json!({
            "id": decision.id.as_str(), "question": decision.question.name, "kind": decision.question.kind.name(), "outcome": decision.outcome(),
            "reason": decision.finding.reason, "refusal": decision.refusal(), "flipped": decision.flipped,
        }));
        json!({
            "function": self.function, "pass": pass.id, "step": index + 1, "depth": step.depth, "text": step.text,
            "subjects?": step.subjects.iter().map(|subject| &*subject.name).collect_vec(),
            "changes?": changes.collect_vec(), "edits?": edits.collect_vec(), "decision?": decision,
            "scores?": (!step.figures.is_empty()).then(|| step.figures.iter().copied().collect::<Value>()),
            "fault?": step.is_fault.then_some(&step.text), "warning?": step.warning, "observed?": step.observed.then_some(true),
            "diverges?": self.is_diverging(index).then_some(true), "verdict": verdict.name(),
        })
    }
}
