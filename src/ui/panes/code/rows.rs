//! Filling the code listing from the input file, the current step, or the selected pass's diff.

use std::sync::Arc;

use crate::cancel::Priority;
use crate::code::WaitCounts;
use crate::compile::{Error, ModuleState, Request};
use crate::input::Content;
use crate::llvm::{Format, Pass};
use crate::query::get_wait_counts;
use crate::session::{Task, TaskQueue};
use crate::timeline::{Diff, Snapshot, TimelineEntry};
use crate::trace::{Mark, StepRange, Subject, Trace};
use crate::ui::model::{
    Command, Listing, Model, QueryTask, Replay, Row, Rows, remove_local_move_origins,
};
use crate::ui::navigation::find_initial_function;

pub struct RowSource {
    /// Keyed by the function's revision.
    preview: Task<u64, Rows>,
    /// Keyed by the revisions of the selection, the timeline and the trace.
    diff: QueryTask<Rows, [u64; 3]>,
    /// The revisions of the trace and of the step that were last shown.
    shown_step: [u64; 2],
    /// The rows are the input file's, which LLVM has not read yet.
    pub is_preview: bool,
    /// The index of the instruction to go to when the diff arrives.
    pub requested_instruction: Option<usize>,
}

impl RowSource {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            preview: Task::new(tasks, None),
            diff: Task::new(tasks, "diff"),
            shown_step: [0; 2],
            is_preview: false,
            requested_instruction: None,
        }
    }

    pub fn is_diff_pending(&self) -> bool {
        self.diff.is_pending()
    }

    pub fn update(&mut self, model: &mut Model) {
        self.update_preview(model);
        match (model.shows_diff, model.replay.get().cloned()) {
            (true, _) if model.passes.get_selected_entry().is_some() => {
                return self.update_diff(model);
            }
            (false, Some(replay)) => self.update_step(&replay, model),
            // Another pass's code must not be shown under this one's name.
            _ if !self.is_preview && !model.listings.code.rows.is_empty() => {
                model.listings.code.clear();
                model.update_links();
            }
            _ => {}
        }
        self.diff.reset();
    }

    fn update_preview(&mut self, model: &mut Model) {
        if model.session.has_input && model.session.module.is_none() {
            let (request, function): (Request, String) =
                (model.session.request.clone(), model.function.clone());
            self.preview.request(model.revisions.function, Priority::Interactive, move |_| {
                read_preview(&request, &function)
            });
        }
        if let Some(Ok(rows)) = self.preview.poll().filter(|_| model.listings.code.rows.is_empty())
        {
            (model.listings.code.rows, self.is_preview) = (rows, true);
        }
        self.is_preview &= !model.listings.code.rows.is_empty();
    }

    fn update_step(&mut self, replay: &Replay, model: &mut Model) {
        let current: [u64; 2] = [model.replay.revision, model.revisions.step];
        let previous: [u64; 2] = std::mem::replace(&mut self.shown_step, current);
        if previous != current {
            self.is_preview = false;
            show_step(replay, &mut model.listings.code);
            model.update_links();
        }
        if previous[1] != current[1] {
            model.follow_links();
        }
    }

    fn update_diff(&mut self, model: &mut Model) {
        let (Some(target), Some(timeline), Some(pass)) =
            (&model.target, model.passes.get_timeline_so_far().cloned(), &model.passes.selected)
        else {
            return;
        };
        let (pass, replay): (Pass, Option<Replay>) = (pass.clone(), model.replay.get().cloned());
        let key: [u64; 3] =
            [model.revisions.pass_view, model.passes.timeline.revision, model.replay.revision];
        target.request(&mut self.diff, key, Priority::Interactive, move |compilation, function| {
            let counts: WaitCounts = get_wait_counts(&compilation.module, function);
            let trace: Option<&Trace> = replay.as_ref().map(|replay| &replay.traced.trace);
            Ok(timeline
                .find_entry(&pass)
                .map_or_default(|entry| build_diff_rows(entry, &counts, trace)))
        });
        let Some(Ok(rows)) = self.diff.poll() else { return };
        self.is_preview = false;
        let code: &mut Listing = &mut model.listings.code;
        code.replace_rows(rows);
        (code.subjects, code.subject_row) = Default::default();
        if !code.is_moved {
            code.jump_to(code.rows.find_first_change().unwrap_or(0));
        }
        model.update_links();
        let row: Option<usize> = self.requested_instruction.take().and_then(|index| {
            let (line, _): (usize, _) =
                model.passes.get_selected_entry()?.after.iter_instructions().nth(index)?;
            model.listings.code.rows.find_by_line(line)
        });
        model.commands.extend(row.map(Command::ShowVgprsAt));
    }
}

/// Returns `function` as the input file has it, or the initial function if `function` is empty.
/// Bitcode and source files give no rows.
fn read_preview(request: &Request, function: &str) -> Result<Rows, Error> {
    let state: ModuleState =
        match request.get_source_file().is_none().then(|| request.source.read()).transpose()? {
            Some(Content::Ir(text)) => ModuleState::from_ir(text),
            Some(Content::Mir(text)) => ModuleState::from_mir_file(Format::Mir, text),
            Some(Content::Bitcode(_)) | None => return Ok(Rows::default()),
        };
    let initial: Option<&str> = find_initial_function(&state).filter(|_| function.is_empty());
    let code: Option<Snapshot> = state.get_snapshot(initial.unwrap_or(function));
    Ok(code.map_or_default(|code| {
        Rows::new(Some(code.language), code.lines.iter().cloned().map(Row::plain).collect())
    }))
}

fn show_step(replay: &Replay, code: &mut Listing) {
    let (trace, subjects): (&Trace, &[Subject]) =
        (replay.get_trace(), &replay.get_current_step().subjects);
    code.replace_rows(Arc::new(Rows::at_step(&replay.lines, trace, replay.step)));
    code.subjects = subjects.iter().map(|subject| subject.line.0).collect();
    let subject: Option<&Subject> =
        trace.steps[..=replay.step].iter().rev().find_map(|step| step.subjects.first());
    code.subject_row = subject.and_then(|subject| {
        code.rows.find_by_id(subject.line.0).min_by_key(|&row| code.rows[row].mark == Mark::Removed)
    });
    if !code.is_moved {
        let subject_row: usize = code.subject_row.unwrap_or(0);
        // A step of instruction selection is about the IR above its edits.
        let nearest_change: Option<usize> =
            (code.rows.iter_changed().min_by_key(|row| row.abs_diff(subject_row)))
                .filter(|row| !code.rows.is_selected_for_ir(*row) || subjects.is_empty());
        code.jump_to(nearest_change.unwrap_or(subject_row));
    }
}

fn build_diff_rows(entry: &TimelineEntry, counts: &WaitCounts, trace: Option<&Trace>) -> Rows {
    let mut diff: Diff = entry.compute_diff();
    for row in &mut diff.rows {
        counts.annotate_in_place(&mut row.text);
    }
    // Links use the trace's line ids, which fit the diff only if both have the same lines.
    let collect_ids = |is_on_side: fn(StepRange) -> bool, expected_count: usize| -> Vec<u32> {
        let lines = trace.into_iter().flat_map(|trace| &trace.lines);
        let ids: Vec<u32> =
            lines.filter(|line| is_on_side(line.life)).map(|line| line.id.0).collect();
        if ids.len() == expected_count { ids } else { Vec::new() }
    };
    let before: Vec<u32> =
        collect_ids(StepRange::is_initial, diff.rows.iter().filter_map(|row| row.before).count());
    let after: Vec<u32> =
        collect_ids(StepRange::is_final, diff.rows.iter().filter_map(|row| row.after).count());
    let rows: Vec<Row> = Row::from_diff(&diff, |row| {
        row.after.and_then(|line| after.get(line)).or_else(|| before.get(row.before?)).copied()
    });
    // A selector that crashed leaves IR, although the pass normally writes MIR.
    Rows::new(Some(entry.after.language), remove_local_move_origins(entry.after.language, rows))
}
