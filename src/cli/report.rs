//! `gfxstep report`.

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::context::Context;
use super::output::{Output, Tone, omit_empty};
use super::status::Status;
use crate::compile::{Compilation, LoadedModule};
use crate::query::allocation::text::format_relaxation;
use crate::query::allocation::{Access, Allocation};
use crate::query::occupancy::text::format_budget_source;
use crate::query::occupancy::{Budget, NextWave};
use crate::query::registers::{self, format_source_line};
use crate::query::report::text::{self, Line};
use crate::query::report::{Report, compute_reports};
use crate::query::{Answer, format_function_title};

pub fn execute(context: &Context, out: &mut Output) -> Result<Status> {
    let compilation: Compilation = context.compile("following register allocation", out)?;
    let module: &LoadedModule = &compilation.module;
    let (mut reports, failure) =
        compute_reports(&compilation, &context.get_shown_functions(module, out)?)?;
    if reports.is_empty() {
        context
            .get_function(module)?
            .map(|name| compilation.get_function_assembly(name))
            .transpose()?;
        failure.clone().map_or(Ok(()), Err)?;
    }
    // In text, kernels come first.
    reports.sort_by_key(|report| !out.is_json && report.occupancy.is_none());
    for report in &reports {
        out.print_json(convert_report(report))?;
        let finding: String = text::format_finding(report).text;
        let title: String = format_function_title(&report.allocation.function);
        out.print_wrapped(Tone::Heading, "", &format!("{title}: {finding}"))?;
        for Line { heading, count, text, .. } in text::format_lines(report) {
            out.print_wrapped(Tone::Plain, &format!("  {heading:9}{count}"), &text)?;
        }
        out.print(Tone::Plain, "")?;
    }
    for line in text::format_footer(module) {
        out.print_wrapped(Tone::Faint, "", &line)?;
    }
    failure.map_or(Ok(Status::Done), |failure| Err(failure.into()))
}

fn convert_report(report: &Report) -> Value {
    let (occupancy, allocation): (_, &Allocation) = (report.occupancy.as_ref(), &report.allocation);
    let next_wave = occupancy.map(|found| found.next_wave).filter(|next| *next != NextWave::default()).map(|next| {
        omit_empty(json!({"vgprs?": next.vgprs, "agprs?": next.agprs, "sgprs?": next.sgprs, "lds_bytes?": next.lds_bytes, "waves?": next.waves}))
    });
    let peak = allocation.peak.as_ref().map(|peak| {
        let live = peak.live.iter().map(|live| add_value(json!({"register": live.register, "vgprs": live.size}), &live.value));
        let raised_by: Option<&String> = peak.raised_by.as_ref().map(|(pass, _)| &pass.id);
        omit_empty(json!({"vgprs": peak.vgprs, "block": peak.block, "raised_by?": raised_by, "live": live.collect_vec()}))
    });
    let get_blocks = |accesses: &[Access]| {
        accesses.iter().map(|access| access.block.clone()).unique().collect_vec()
    };
    let spilled = allocation.spilled.iter().map(|slot| {
        let fields: Value = json!({
            "dwords": slot.dwords, "kind": if slot.is_scalar { "sgpr" } else { "vgpr" }, "loaded_from?": slot.loaded_from,
            "saved_in": get_blocks(&slot.saves), "reloaded_in": get_blocks(&slot.reloads), "loop_depth": slot.get_loop_depth(), "pass": slot.pass.id,
        });
        add_value(fields, &slot.value)
    });
    let convert_budget = |budget: &Budget| {
        omit_empty(
            json!({"registers": budget.registers, "agprs?": budget.agprs, "source": format_budget_source(budget)}),
        )
    };
    let scratch = allocation.scratch.iter().map(|part| {
        omit_empty(json!({"cause": part.cause, "value?": part.value, "bytes": part.bytes, "detail?": part.detail.map(|detail| detail.to_string())}))
    });
    let causes = report.causes.iter().flat_map(|group| &group.remarks).map(Answer::from).map(|cause| {
        json!({"topic": cause.topic.to_string(), "result": cause.result, "code": cause.code, "because": cause.because, "text": cause.text})
    });
    let omitted_count: usize = report.causes.iter().map(|group| group.omitted_count).sum();
    let notes = occupancy.iter().flat_map(|found| &found.caveats).map(ToString::to_string);
    json!({
        "function": allocation.function, "text": text::format_finding(report).text, "cost": report.get_resources(),
        "limited_by": occupancy.map_or(&[][..], |found| &found.limited_by), "next_wave?": next_wave, "peak?": peak,
        "spilled": spilled.collect_vec(),
        "budgets?": allocation.budgets.as_ref().map(|[vgprs, sgprs]| json!({"vgprs": convert_budget(vgprs), "sgprs": convert_budget(sgprs)})),
        "without_the_budget?": allocation.relaxed_resources.as_ref().map(|cost| json!({"change": format_relaxation(allocation), "cost": cost})),
        "scratch": scratch.collect_vec(), "loops": report.loops,
        "causes?": causes.collect_vec(), "omitted_causes?": (omitted_count > 0).then_some(omitted_count),
        "notes?": notes.chain(report.caveats.iter().map(ToString::to_string)).collect_vec(),
    })
}

fn add_value(mut object: Value, value: &registers::Value) -> Value {
    object["value?"] = json!(value.name);
    object["detail?"] = json!(value.detail.as_ref().map(ToString::to_string));
    object["source?"] = json!(value.source.as_ref().map(format_source_line));
    omit_empty(object)
}
