//! `gfxstep passes`.

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::json;

use super::context::Context;
use super::output::{Output, Tone};
use super::status::Status;
use crate::analysis::Kind;
use crate::compile::{Compilation, LoadedModule};
use crate::query::passes::{for_each_pass_list, text};
use crate::query::registers::Peak;
use crate::timeline::Timeline;

pub fn execute(context: &Context, shows_all: bool, out: &mut Output) -> Result<Status> {
    let compilation: Compilation = context.compile("following the pipeline", out)?;
    let (mut failures, mut incomplete_count): (IndexSet<String>, usize) = Default::default();
    for_each_pass_list(
        &compilation,
        context.get_function(&compilation.module)?,
        |function, timeline, peaks| {
            failures.extend(timeline.failure.as_ref().map(|failure| failure.message.clone()));
            incomplete_count += usize::from(timeline.lacks_module_context);
            print_timeline(&compilation.module, function, timeline, peaks, shows_all, out)
        },
    )?;
    if incomplete_count > 0 {
        out.warn(text::format_missing_context(incomplete_count))?;
    }
    failures.iter().try_for_each(|failure| out.warn(failure))?;
    Ok(Status::from_finding(!failures.is_empty()))
}

fn print_timeline(
    module: &LoadedModule,
    function: &str,
    timeline: &Timeline,
    peaks: &[Option<Peak>],
    shows_all: bool,
    out: &mut Output,
) -> Result<()> {
    let failing_pass = timeline.failure.as_ref().and_then(|failure| failure.failing_pass.as_ref());
    out.print(Tone::Heading, text::format_heading(function, timeline))?;
    for (index, (entry, peak)) in timeline.entries.iter().zip(peaks).enumerate() {
        let (pass, has_failed) = (&entry.pass, failing_pass == Some(&entry.pass.id));
        if !(shows_all || entry.changed || has_failed) {
            continue;
        }
        let [vgprs, agprs, sgprs] = Kind::ALL.map(|kind| peak.map(|peak| peak.counts[kind]));
        out.print_json(json!({
            "function": function, "pass": pass.id, "title": pass.title, "changed": entry.changed, "stepper": module.has_stepper(pass),
            "optional": pass.is_optional, "added": entry.added, "removed": entry.removed, "moved": entry.moved,
            "instructions": entry.instructions, "culprit?": has_failed.then_some(true), "messages?": entry.messages,
            "vgpr_pressure?": vgprs, "agpr_pressure?": agprs, "sgpr_pressure?": sgprs, "upper_bound?": peak.map(|peak| peak.is_upper_bound),
        }))?;
        let format_count = |sign: char, count: usize| {
            format!("{:>7}", if entry.changed { format!("{sign}{count}") } else { String::new() })
        };
        let pressure: String = peak.map_or_default(|Peak { counts, is_upper_bound, .. }| {
            let format_peak =
                |kind: Kind| format!("{}{}", if is_upper_bound { "≤" } else { "" }, counts[kind]);
            format!("{:>6} V{:>5} S", format_peak(Kind::Vgpr), format_peak(Kind::Sgpr))
        });
        let moved: String = format!("  ↕{} moved", entry.moved);
        let tone: Tone = if entry.changed { Tone::Plain } else { Tone::Faint };
        let rise: Option<[u32; 2]> = Peak::find_rise(peaks, index, Kind::Vgpr);
        let mark: char = if module.has_stepper(pass) { '◆' } else { ' ' };
        out.print_spans(&[
            (tone, &format!("  {mark} {:<40}", pass.id)),
            (Tone::Good, &format_count('+', entry.get_change_counts().added)),
            (Tone::Bad, &format_count('-', entry.get_change_counts().removed)),
            (Tone::Faint, &format!("{:>7} instr{pressure}", entry.instructions)),
            (Tone::Plain, if entry.moved > 0 { &moved } else { "" }),
            (Tone::Notable, &rise.map_or_default(text::format_rise)),
            (Tone::Bad, if has_failed { text::FAILURE_MARK } else { "" }),
        ])?;
    }
    Ok(())
}
