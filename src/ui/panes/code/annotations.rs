//! Requesting the register pressure and the divergence of the code on screen.

use std::sync::Arc;

use crate::cancel::Priority;
use crate::config::Action;
use crate::llvm::{Format, Pass};
use crate::query::{self, Divergence};
use crate::session::{Task, TaskQueue};
use crate::timeline::{Snapshot, Timeline};
use crate::ui::model::{Model, PressureColumn, QueryTask, ReplayData, Target};

/// Where the pass's output on screen comes from.
#[derive(Clone)]
enum PassOutput {
    Diff(Arc<Timeline>),
    Steps(Arc<ReplayData>),
}

impl PassOutput {
    fn to_snapshot(&self, pass: &Pass) -> Option<Snapshot> {
        match self {
            Self::Diff(timeline) => Some(timeline.find_entry(pass)?.after.clone()),
            Self::Steps(replay) => {
                let lines = replay.traced.trace.lines.iter().filter(|line| line.life.is_final());
                Some(Snapshot {
                    language: replay.traced.trace.language,
                    lines: lines.map(|line| Arc::clone(&line.text)).collect(),
                })
            }
        }
    }
}

pub struct Annotations {
    /// Keyed by whether names are cheap to compute.
    pressure_task: QueryTask<PressureColumn, bool>,
    divergence_task: QueryTask<Divergence>,
    /// Identifies the annotated code: whether it is a diff, and the revisions of its pass and source.
    annotated: Option<(bool, u64, u64)>,
    shows_divergence: bool,
    pub divergence: Option<Arc<Divergence>>,
}

impl Annotations {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            pressure_task: Task::new(tasks, "pressure"),
            divergence_task: Task::new(tasks, "divergence"),
            annotated: None,
            shows_divergence: false,
            divergence: None,
        }
    }

    pub fn toggle_divergence(&mut self, model: &mut Model) {
        self.shows_divergence ^= true;
        self.divergence = None;
        self.divergence_task.reset();
        model.show_notice(match model.passes.selected.as_ref().map(|pass| pass.reads) {
            _ if !self.shows_divergence => "divergent values are no longer tinted".to_owned(),
            Some(Format::Ir) => {
                format!(
                    "~ marks what LLVM's analysis calls divergent in this code; {} says why",
                    model.get_key(Action::Why)
                )
            }
            _ => "divergent values are tinted in IR, which this pass does not have".to_owned(),
        });
    }

    pub fn update(&mut self, is_diff_pending: bool, model: &mut Model) {
        let (output, revision): (Option<PassOutput>, u64) = if model.shows_diff {
            let timeline = model.passes.timeline.get_current().filter(|_| !is_diff_pending);
            (timeline.cloned().map(PassOutput::Diff), model.passes.timeline.revision)
        } else {
            (
                model
                    .replay
                    .get_current()
                    .map(|replay| PassOutput::Steps(Arc::clone(&replay.data))),
                model.replay.revision,
            )
        };
        let identity: Option<(bool, u64, u64)> =
            output.as_ref().map(|_| (model.shows_diff, model.revisions.pass, revision));
        if std::mem::replace(&mut self.annotated, identity) != identity {
            self.pressure_task.reset();
            self.divergence_task.reset();
            (model.listings.code.pressure, self.divergence) = (None, None);
        }
        if let (Some(target), Some(pass), Some(output)) =
            (&model.target, &model.passes.selected, output)
        {
            self.request(target, pass, output, model);
        }
        if let Some(result) = self.pressure_task.poll() {
            model.listings.code.pressure = result.ok();
        }
        match self.divergence_task.poll() {
            Some(Ok(divergence)) => self.divergence = Some(divergence),
            Some(Err(error)) => model.show_notice(format!("nothing is tinted: {error}")),
            None => {}
        }
    }

    fn request(&mut self, target: &Target, pass: &Pass, output: PassOutput, model: &Model) {
        if Format::Mir == if model.shows_diff { pass.writes } else { pass.reads } {
            let (pass, output, with_names): (Pass, PassOutput, bool) =
                (pass.clone(), output.clone(), model.listings.links_revision > 0);
            target.request(
                &mut self.pressure_task,
                with_names,
                Priority::Normal,
                move |compilation, function| {
                    let code: Snapshot = output
                        .to_snapshot(&pass)
                        .ok_or_else(PressureColumn::create_unavailable_error)?;
                    PressureColumn::compute(compilation, function, &pass, &code, with_names)
                },
            );
        }
        if self.shows_divergence && pass.reads == Format::Ir {
            let (is_stepped, pass): (bool, Pass) =
                (!model.shows_diff && model.has_stepper(pass), pass.clone());
            target.request(
                &mut self.divergence_task,
                (),
                Priority::Interactive,
                move |compilation, function| {
                    let stepped: Option<Snapshot> =
                        output.to_snapshot(&pass).filter(|_| is_stepped);
                    query::compute_divergence(
                        compilation,
                        function,
                        &pass,
                        stepped.map(|code| code.lines.join("\n")),
                    )
                },
            );
        }
    }
}
