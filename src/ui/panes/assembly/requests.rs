//! Requesting the assembly and everything that is derived from it.

use std::sync::Arc;

use super::rows::AssemblyView;
use crate::cancel::{CancellationToken, Priority};
use crate::code::Line;
use crate::code::asm::{AsmFunction, Resources};
use crate::compile::{Compilation, Error, LoadedModule};
use crate::query::lit::{FileCheckOutcome, SkipReason, run_file_check};
use crate::query::occupancy::{Occupancy, compute_occupancies};
use crate::query::report::JumpTarget;
use crate::query::{self, WaitNote};
use crate::session::{Task, TaskQueue};
use crate::timeline::{Links, Timeline, TimelineEntry, map_compiled_lines};
use crate::ui::model::{Command, Listing, Model, PressureColumn, QueryTask, Target, TargetKey};

pub struct Requests {
    assembly: QueryTask<AssemblyView>,
    occupancy: QueryTask<Occupancy>,
    /// The caveats of the compile, and the result of the CHECK lines.
    checks: QueryTask<(Vec<String>, FileCheckOutcome)>,
    /// Keyed by the trace's revision.
    links: QueryTask<Links, u64>,
    /// Keyed by whether names are cheap to compute.
    pressure: QueryTask<PressureColumn, bool>,
    wait_notes: QueryTask<Vec<WaitNote>>,
    view: Option<Arc<AssemblyView>>,
    notes: Arc<Vec<WaitNote>>,
    /// The line that a failing CHECK comes nearest to.
    pub failing_line: Option<u32>,
}

impl Requests {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            assembly: Task::new(tasks, "assembly"),
            occupancy: Task::new(tasks, "occupancy"),
            checks: Task::new(tasks, "checks"),
            links: Task::new(tasks, "links"),
            pressure: Task::new(tasks, "pressure"),
            wait_notes: Task::new(tasks, "waits"),
            view: None,
            notes: Arc::default(),
            failing_line: None,
        }
    }

    pub fn get_loop_change(&self) -> Option<&str> {
        self.view.as_ref()?.loop_change.as_deref()
    }

    /// Returns the lines that the wait on `line` is for.
    pub fn iter_awaited_lines(&self, line: u32) -> impl Iterator<Item = u32> {
        let notes = self.notes.iter().filter(move |note| note.line == line as usize);
        notes.flat_map(|note| &note.awaited).map(|&line| line as u32)
    }

    pub fn stop(&mut self, model: &mut Model) {
        if self.assembly.is_pending() {
            self.publish_assembly(Err(Error::Cancelled), model);
        }
    }

    pub fn update(&mut self, model: &mut Model) {
        let Some(target) = model.target.clone() else { return };
        // The assembly reports LLVM's crashes, so it is compiled with the functions that cause them.
        let unfiltered: Target = Target {
            key: TargetKey { excludes_crashing_functions: false, ..target.key },
            ..target.clone()
        };
        unfiltered.request(&mut self.assembly, (), Priority::Normal, AssemblyView::compute);
        if let Some(result) = self.assembly.poll().and_then(|result| model.validate(result)) {
            return self.publish_assembly(result, model);
        }
        self.update_links(&target, model);
        if model.assembly.is_current {
            self.update_annotations(&target, model);
            self.update_checks(&target, model);
        }
    }

    fn publish_assembly(&mut self, result: Result<Arc<AssemblyView>, Error>, model: &mut Model) {
        let listing: &mut Listing = &mut model.listings.assembly;
        if let Ok(view) = &result {
            model.tasks.retain(&view.rows);
            listing.replace_rows(Arc::clone(&view.rows));
            listing.brackets.clone_from(&view.brackets);
            (listing.comments, listing.pressure) = Default::default();
            if view.excludes_crashing_functions {
                model.exclude_crashing_functions();
            }
        } else {
            listing.clear();
        }
        (self.view, self.notes, self.failing_line, model.occupancy) =
            (result.clone().ok(), Arc::default(), None, None);
        model.assembly.publish(result.map(|view| Arc::clone(&view.output)));
        model.update_links();
    }

    fn update_links(&mut self, target: &Target, model: &mut Model) {
        let Some(replay) = model.replay.get_current().cloned() else { return self.links.reset() };
        target.request(
            &mut self.links,
            model.replay.revision,
            Priority::Background,
            move |compilation, function| {
                query::compute_links(compilation, function, &replay.traced)
            },
        );
        // On an error nothing is highlighted, which is all that a message could say.
        if let Some(Ok(links)) = self.links.poll() {
            model.listings.links = Some(links);
            model.listings.links_revision += 1;
            model.update_links();
        }
    }

    fn update_annotations(&mut self, target: &Target, model: &mut Model) {
        let Some(output) = model.assembly.get().cloned() else { return };
        target.request(&mut self.occupancy, (), Priority::Normal, move |compilation, function| {
            let resources: &Resources = &output.assembly.code.resources;
            let occupancy: Option<Occupancy> =
                compute_occupancies(compilation, &[(function, resources)])?.pop().flatten();
            occupancy.ok_or_else(|| Error::Unavailable(format!("@{function} has no occupancy")))
        });
        if model.passes.timeline.is_current {
            let with_names: bool = model.listings.links_revision > 0;
            target.request(
                &mut self.pressure,
                with_names,
                Priority::Normal,
                move |compilation, function| compute_pressure(compilation, function, with_names),
            );
            target.request(
                &mut self.wait_notes,
                (),
                Priority::Background,
                query::compute_wait_notes,
            );
        }
        if let Some(result) = self.occupancy.poll() {
            model.occupancy = result.ok();
        }
        if let Some(result) = self.pressure.poll() {
            model.listings.assembly.pressure = result.ok();
        }
        if let Some(Ok(notes)) = self.wait_notes.poll() {
            model.listings.assembly.comments = notes
                .iter()
                .map(|note| (note.line as u32, format!(" ; for {}", note.text)))
                .collect();
            self.notes = notes;
        }
    }

    fn update_checks(&mut self, target: &Target, model: &mut Model) {
        target.request(&mut self.checks, (), Priority::Normal, |compilation, _| {
            let (module, cancel): (&Arc<LoadedModule>, &CancellationToken) =
                (&compilation.module, &compilation.cancel);
            let checks: FileCheckOutcome = if compilation.is_what_if() {
                FileCheckOutcome::Skipped(SkipReason::WhatIf)
            } else {
                run_file_check(module, cancel)?
            };
            let caveats = query::compare_with_triton(&Compilation::new(
                module,
                compilation.what_if(),
                cancel,
            ))?;
            Ok((caveats.iter().map(ToString::to_string).collect(), checks))
        });
        let Some(Ok(result)) = self.checks.poll() else { return };
        let (caveats, checks): &(Vec<String>, FileCheckOutcome) = &result;
        self.failing_line = model
            .assembly
            .get()
            .and_then(|output| find_failing_line(checks, &output.assembly.code));
        model.caveats.clone_from(caveats);
        model.checks = target.module.provenance.run_line.as_ref().map(|_| checks.clone());
        match &model.checks {
            Some(FileCheckOutcome::Fail { function: Some(function), .. })
                if model.seeks_failing_check && *function != model.function =>
            {
                model.select_function(function.clone());
            }
            Some(_) if std::mem::take(&mut model.seeks_failing_check) => {
                model.commands.extend(
                    self.failing_line
                        .map(|line| Command::GoTo(JumpTarget::Assembly(line as usize))),
                );
            }
            _ => {}
        }
    }
}

/// Returns the index of the line that a failing CHECK comes nearest to, if it is in `code`.
fn find_failing_line(checks: &FileCheckOutcome, code: &AsmFunction) -> Option<u32> {
    let FileCheckOutcome::Fail { check, found, .. } = checks else { return None };
    let mnemonic: &str = Line::ir(found.as_ref()?).mnemonic();
    let mut lines = code.lines.iter();
    Some(lines.position(|line| {
        Some(line.number) == check.output_line && line.text.trim_start().starts_with(mnemonic)
    })? as u32)
}

fn compute_pressure(
    compilation: &Compilation,
    function: &str,
    with_names: bool,
) -> Result<PressureColumn, Error> {
    let timeline: Arc<Timeline> = compilation.get_timeline_to_assembly(function)?;
    let last: &TimelineEntry =
        timeline.entries.last().ok_or_else(PressureColumn::create_unavailable_error)?;
    let lines: Vec<Option<usize>> =
        map_compiled_lines(&last.after, &*compilation.get_function_assembly(function)?);
    if lines.is_empty() {
        return Err(PressureColumn::create_unavailable_error());
    }
    let pressure: PressureColumn =
        PressureColumn::compute(compilation, function, &last.pass, &last.after, with_names)?;
    Ok(PressureColumn { machine_lines: Some(lines), ..pressure })
}
