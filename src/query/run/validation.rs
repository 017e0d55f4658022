//! Runs every snapshot of a function, and assigns each its status.

use std::cell::OnceCell;
use std::sync::LazyLock;

use super::checking::check_snapshots;
use super::miscompile::locate_miscompile;
use super::result::{Caveat, CheckStatus, Coverage, RunOptions, RunReport, UncheckedReason};
use super::stages::{EntryModules, Stages, find_failing_entry, parse_arguments};
use crate::compile::{Compilation, Error, for_each_timeline};
use crate::exec::{Compared, Judgement, Modules, Search, Stop};
use crate::parallel::join;
use crate::timeline::Timeline;

/// Receives the completed fraction of one function, from 0 to 1.
type OnProgress<'a> = &'a (dyn Fn(f64) + Sync);

pub fn run_function(
    compilation: &Compilation,
    function: &str,
    options: &RunOptions,
    on_progress: OnProgress,
) -> Result<RunReport, Error> {
    let compilation: &Compilation = &compilation.for_function(function);
    let (timeline, entry) =
        join(|| compilation.get_timeline(function), || EntryModules::load(compilation));
    let (entry, timeline) = (entry?, timeline?);
    let modules: Modules = entry.parse();
    let stages = Stages::new(compilation, &entry, &modules, function, &timeline, options)?;
    validate(function, &timeline, stages, options, on_progress)
}

/// Calls `consume` for every function. The arguments go to those that they fit, and must fit one.
pub fn for_each_run<E: From<Error>>(
    compilation: &Compilation,
    options: &RunOptions,
    on_progress: OnProgress,
    mut consume: impl FnMut(RunReport) -> Result<(), E>,
) -> Result<(), E> {
    // These are loaded beside the first timelines, unless the arguments need them sooner.
    let (entry, modules) = (LazyLock::new(|| EntryModules::load(compilation)), OnceCell::new());
    let prepare = || -> Result<(&EntryModules, &Modules), Error> {
        let entry: &EntryModules = entry.as_ref().map_err(Error::clone)?;
        Ok((entry, modules.get_or_init(|| entry.parse())))
    };
    let mut errors: Vec<Option<Error>> = Vec::new();
    for function in compilation.module.functions.iter().filter(|_| !options.arguments.is_empty()) {
        let (entry, modules) = prepare()?;
        let subject = entry.build_subject(compilation, modules, function).ok();
        errors.push(subject.and_then(|(subject, _)| parse_arguments(&subject, options).err()));
    }
    if let Some(Some(error)) = errors.first().filter(|_| errors.iter().all(Option::is_some)) {
        return Err(error.clone().into());
    }
    let generated: RunOptions = RunOptions { arguments: Vec::new(), ..options.clone() };
    let mut errors = errors.iter();
    let validate_each = || {
        for_each_timeline(compilation, |function, timeline| {
            let (entry, modules) = prepare()?;
            let options =
                if errors.next().is_some_and(Option::is_some) { &generated } else { options };
            let stages = Stages::new(compilation, entry, modules, function, &timeline, options)?;
            consume(validate(function, &timeline, stages, options, on_progress)?)
        })
    };
    join(|| LazyLock::force(&entry), validate_each).1
}

fn validate(
    function: &str,
    timeline: &Timeline,
    stages: Result<Stages, Stop>,
    options: &RunOptions,
    on_progress: OnProgress,
) -> Result<RunReport, Error> {
    let failing = find_failing_entry(timeline).map(|index| timeline.entries[index].pass.id.clone());
    let has_failed: bool = failing.is_some() || timeline.failure.is_some();
    let snapshots: usize = timeline.entries.iter().filter(|entry| entry.changed).count();
    let passes =
        timeline.entries.iter().map(|entry| (entry.pass.id.clone(), CheckStatus::Unchecked));
    let mut report: RunReport = RunReport {
        function: function.to_owned(),
        status: CheckStatus::Unchecked,
        miscompile: None,
        coverage: Coverage { snapshots, ..Coverage::default() },
        passes: passes.collect(),
        caveats: Vec::from_iter(has_failed.then_some(Caveat::LlvmFailed(failing))),
        example: None,
    };
    match stages {
        Ok(stages) => run_stages(&stages, options, on_progress, &mut report)?,
        Err(stop) => report.caveats.push(Caveat::InputNotRunnable(stop)),
    }
    Ok(report)
}

fn run_stages(
    stages: &Stages,
    options: &RunOptions,
    on_progress: OnProgress,
    report: &mut RunReport,
) -> Result<(), Error> {
    let search: Search = stages.generate_test_cases(options.seed);
    report.coverage = Coverage {
        snapshots: stages.all.len(),
        snapshots_run: 0,
        blocks: search.blocks.len(),
        blocks_reached: search.blocks.iter().filter(|is_reached| **is_reached).count(),
        inputs: search.trials.len(),
        bytes: search.bytes(),
    };
    report.example = search.example().cloned();
    let find_unknown = || search.refusals.iter().find(|stop| matches!(stop, Stop::Unknown(_)));
    let unknown: Option<&Stop> = stages.reference.unknown().or_else(find_unknown);
    report.caveats.extend(unknown.cloned().map(Caveat::InputPartlyRunnable));
    if report.coverage.bytes.all == 0 {
        let (has_test_cases, stops) = (!search.trials.is_empty(), search.refusals.clone());
        report.caveats.extend(
            unknown.is_none().then_some(Caveat::NothingToCompare { has_test_cases, stops }),
        );
        return stages.check_cancelled();
    }
    let results: Vec<Vec<Judgement>> = check_snapshots(stages, &search.trials, on_progress)?;
    report.miscompile = locate_miscompile(stages, &search, &results, options)?;
    let (mut statuses, mut is_miscompiled): (Vec<CheckStatus>, bool) = (Vec::new(), false);
    for (stage, row) in stages.all.iter().zip(&results) {
        is_miscompiled |=
            report.miscompile.as_ref().is_some_and(|found| found.pass == stage.pass.id);
        let stop: Option<&Stop> = row.iter().find_map(|result| match result {
            Judgement::Unchecked(stop) => Some(stop),
            _ => None,
        });
        let mut cases = row.iter().zip(&search.trials);
        let has_run: bool =
            stop.is_none() && cases.any(|(result, case)| result.has_run() && case.bytes.all > 0);
        report.coverage.snapshots_run += usize::from(has_run);
        let has_mismatch: bool = row.iter().any(Judgement::is_plainly_bad);
        statuses.push(if is_miscompiled && row.iter().any(Judgement::is_bad) {
            CheckStatus::Wrong
        } else if has_run && !has_mismatch {
            CheckStatus::Agrees
        } else {
            let reason: UncheckedReason = match stop {
                Some(stop) => UncheckedReason::Stopped(stop.clone()),
                None if has_mismatch => UncheckedReason::TransientMismatch,
                None => UncheckedReason::RoundingDiverged,
            };
            add_unchecked_pass(&mut report.caveats, reason, stage.pass.id.clone());
            CheckStatus::Unchecked
        });
    }
    // The reference's bytes count as compared only if some snapshot produced a result.
    if !results.iter().flatten().any(Judgement::has_run) {
        report.coverage.bytes = Compared::default();
    }
    // A pass that changes nothing has the status of the last one that did.
    for (entry, (_, status)) in report.passes.iter_mut().enumerate().take(stages.entry_count) {
        let end: usize = stages.all.partition_point(|stage| stage.entry <= entry);
        let best: CheckStatus =
            if unknown.is_some() { CheckStatus::Unchecked } else { CheckStatus::Agrees };
        *status = statuses[..end].last().map_or(best, |&last| last.max(best));
    }
    if let Some(miscompile) = &report.miscompile {
        (report.status, report.example) = (CheckStatus::Wrong, Some(miscompile.input.clone()));
        return Ok(());
    } else if report.caveats.is_empty() {
        report.status = CheckStatus::Agrees;
    }
    let is_poison = |result: &Judgement| result.is_bad() && !result.is_plainly_bad();
    let poisoned: Option<usize> = results.iter().position(|row| row.iter().any(is_poison));
    report.caveats.extend(poisoned.map(|stage| Caveat::Poison(stages.all[stage].pass.id.clone())));
    Ok(())
}

fn add_unchecked_pass(caveats: &mut Vec<Caveat>, new_reason: UncheckedReason, pass: String) {
    for caveat in caveats.iter_mut() {
        if let Caveat::Unchecked { reason, passes } = caveat
            && *reason == new_reason
        {
            return passes.push(pass);
        }
    }
    caveats.push(Caveat::Unchecked { reason: new_reason, passes: vec![pass] });
}
