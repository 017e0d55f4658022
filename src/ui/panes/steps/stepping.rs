//! Requesting the selected pass's trace, and moving through it by step or by breakpoint.

use std::sync::Arc;

use crate::cancel::Priority;
use crate::compile::Error;
use crate::config::Action;
use crate::llvm::Pass;
use crate::session::{Task, TaskQueue};
use crate::trace::{DecisionId, Step, Trace};
use crate::ui::model::{Command, Model, QueryTask, Replay, ReplayData, Revisions, StepIndex};
use crate::ui::navigation::{
    BreakpointHit, BreakpointSearch, Direction, find_initial_pass, find_nearest_step,
};

const MAX_DEFERRED_ACTIONS: usize = 64;

pub struct Stepping {
    /// Keyed by the pass's revision.
    trace: QueryTask<ReplayData, u64>,
    breakpoint_search: QueryTask<Option<BreakpointHit>>,
    /// As of the last update.
    revisions: Revisions,
    /// Whether the pending trace opens on its suggested step, and not on its first.
    uses_suggested_step: bool,
    /// The last trace, while an error is shown instead.
    interrupted: Option<Replay>,
    /// Keys that were pressed while the trace or the next breakpoint was pending.
    deferred_actions: Vec<Action>,
    pub only_refusals: bool,
}

impl Stepping {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            trace: Task::new(tasks, "steps"),
            breakpoint_search: Task::new(tasks, "breakpoints"),
            revisions: Revisions::default(),
            uses_suggested_step: false,
            interrupted: None,
            deferred_actions: Vec::new(),
            only_refusals: false,
        }
    }

    pub fn update(&mut self, model: &mut Model) {
        let previous: Revisions = std::mem::replace(&mut self.revisions, model.revisions);
        let is_new_pass: bool = previous.pass != model.revisions.pass;
        if is_new_pass {
            self.breakpoint_search.reset();
            self.deferred_actions.clear();
        }
        self.interrupted.take_if(|_| is_new_pass || previous.function != model.revisions.function);
        let Some(target) = &model.target else { return };
        let pass: Option<Pass> = model.passes.selected.clone();
        let is_started: bool = target.request(
            &mut self.trace,
            model.revisions.pass,
            Priority::Interactive,
            |compilation, function| {
                ReplayData::compute(
                    compilation,
                    function,
                    &pass.map_or_else(|| find_initial_pass(compilation, function), Ok)?,
                )
            },
        );
        if is_started {
            self.uses_suggested_step = !is_new_pass && model.may_choose_initial_step();
        }
        match self.trace.poll().and_then(|result| model.validate(result)) {
            Some(Ok(data)) => self.publish_trace(data, model),
            Some(Err(error)) => self.publish_error(error, model),
            None => {}
        }
        if let Some(result) = self.breakpoint_search.poll() {
            match result.as_deref() {
                Ok(Some(hit)) => go_to_hit(hit, StepIndex::InTrace(hit.step), model),
                Ok(None) => model.show_notice("no breakpoint stops that way, in any pass"),
                Err(error) => model.show_notice(format!("no breakpoint was reached: {error}")),
            }
            self.resume_deferred(model);
        }
    }

    pub fn stop(&mut self, model: &mut Model) {
        self.deferred_actions.clear();
        if self.trace.is_pending() {
            self.publish_error(Error::Cancelled, model);
        }
    }

    /// Stays on the corresponding step if `data` is a new trace of the pass on screen.
    fn publish_trace(&mut self, data: Arc<ReplayData>, model: &mut Model) {
        let interrupted: Option<Replay> = self.interrupted.take();
        model.shows_diff &= interrupted.is_none();
        let old: Option<&Replay> = model
            .replay
            .get()
            .or(interrupted.as_ref())
            .filter(|old| old.traced.pass.id == data.traced.pass.id);
        let initial_step: usize = old
            .map_or(if self.uses_suggested_step { data.suggested_step } else { 0 }, |old| {
                old.initial_step
            });
        let step: usize = (model.requested_step.take().map(|step| data.resolve_step(step)))
            .or_else(|| {
                old.map(|old| find_nearest_step(old.get_trace(), old.step, data.get_trace()))
            })
            .or(data.refusals.first().copied().filter(|_| self.only_refusals))
            .unwrap_or(initial_step)
            .min(data.get_last_step());
        model.listings.code.is_moved &= old.is_some() || model.shows_diff;
        (model.passes.selected, model.listings.links) = (Some(data.traced.pass.clone()), None);
        // The code listing may hold these lines longer than the trace is held.
        model.tasks.retain(&data.lines);
        model.replay.publish(Ok(Replay { data, step, initial_step }));
        self.resume_deferred(model);
    }

    fn publish_error(&mut self, error: Error, model: &mut Model) {
        self.interrupted = model.replay.get().cloned().or(self.interrupted.take());
        self.deferred_actions.clear();
        model.replay.publish(Err(error));
        // LLVM's own snapshots are all that is left to show.
        model.shows_diff = true;
    }

    fn resume_deferred(&mut self, model: &mut Model) {
        model.commands.extend(self.deferred_actions.drain(..).map(Command::Perform));
    }

    /// Returns true if there is no step to perform `action` from. If one is pending, `action` is
    /// performed when it arrives.
    pub fn defer(&mut self, action: Action, model: &Model) -> bool {
        let is_pending: bool = self.breakpoint_search.is_pending()
            || (model.replay.result.is_none() && model.is_busy());
        if is_pending && self.deferred_actions.len() < MAX_DEFERRED_ACTIONS {
            self.deferred_actions.push(action);
        }
        is_pending || model.replay.get().is_none()
    }

    /// Performs `action` if it is one that needs the current step.
    pub fn perform(&mut self, action: Action, model: &mut Model) {
        use Action as A;
        let handler: fn(&mut Self, Action, &Replay, &mut Model) = match action {
            A::StepInto
            | A::StepOver
            | A::StepOut
            | A::StepBack
            | A::BackOver
            | A::FirstStep
            | A::LastStep
            | A::NextDecision
            | A::PreviousDecision
            | A::NextEdit
            | A::PreviousEdit
            | A::NextWarning => Self::step,
            A::RunForwards | A::RunBackwards => Self::run_to_breakpoint,
            A::Flip => |_, _, _, model| flip_decision(model),
            _ => return,
        };
        if !self.defer(action, model)
            && let Some(replay) = model.replay.get().cloned()
        {
            handler(self, action, &replay, model);
        }
    }

    fn step(&mut self, action: Action, replay: &Replay, model: &mut Model) {
        // From the whole diff, the first key only enters the pass.
        if model.shows_diff
            && matches!(action, Action::StepInto | Action::StepOver | Action::StepBack)
        {
            return model.go_to_step(replay.step);
        }
        match find_destination(replay, action, self.only_refusals && !replay.refusals.is_empty()) {
            (Some(step), _) => model.go_to_step(step),
            (None, missing) => {
                let [previous, next]: [String; 2] =
                    [Action::PreviousPass, Action::NextPass].map(|action| model.get_key(action));
                model.show_notice(format!(
                    "no {missing} in this pass; {previous} and {next} change pass"
                ));
            }
        }
    }

    fn run_to_breakpoint(&mut self, action: Action, replay: &Replay, model: &mut Model) {
        let is_forwards: bool = action == Action::RunForwards;
        let search: BreakpointSearch = BreakpointSearch {
            breakpoints: model.breakpoints.iter_enabled().cloned().collect(),
            direction: if is_forwards { Direction::Forwards } else { Direction::Backwards },
        };
        if search.breakpoints.is_empty() {
            model.show_notice(format!(
                "no breakpoint is set; {} sets one",
                model.get_key(Action::ToggleBreakpoint)
            ));
            return model.go_to_step(if is_forwards { usize::MAX } else { 0 });
        }
        let pass: Pass = replay.traced.pass.clone();
        let is_before_first_step: bool = model.shows_diff && replay.step == 0 && is_forwards;
        if let Some(hit) = search.search_trace(
            &pass,
            replay.get_trace(),
            (!is_before_first_step).then_some(replay.step),
        ) {
            go_to_hit(&hit, StepIndex::OnScreen(hit.step), model);
        } else if let Some(target) = &model.target {
            target.request_once(&mut self.breakpoint_search, move |compilation, function| {
                search.search_other_passes(compilation, function, &pass)
            });
        }
    }
}

fn go_to_hit(hit: &BreakpointHit, step: StepIndex, model: &mut Model) {
    model.show_notice(format!("stopped at the breakpoint on {}", hit.breakpoint));
    model.select_pass(hit.pass.clone(), Some(step));
}

fn flip_decision(model: &mut Model) {
    let id: Option<DecisionId> = model
        .get_stepping_replay()
        .and_then(|replay| Some(replay.get_current_step().decision.as_ref()?.id.clone()));
    if let Some(id) = id {
        return model.edit_what_if(|what_if| what_if.toggle_flip(&id));
    }
    let [next, rules]: [String; 2] =
        [Action::NextDecision, Action::Rules].map(|action| model.get_key(action));
    model.show_notice(format!(
        "this step decides nothing; {next} goes to the next decision, {rules} switches rules"
    ));
}

/// Returns the step that `action` leads to, and a description of what it looked for.
fn find_destination(
    replay: &Replay,
    action: Action,
    lists_refusals: bool,
) -> (Option<usize>, &'static str) {
    let (trace, from, last): (&Trace, usize, usize) =
        (replay.get_trace(), replay.step, replay.get_last_step());
    let check_later = |step: usize| ((step > from && step <= last).then_some(step), "later step");
    let is_decision = |step: &Step| -> bool { step.decision.is_some() };
    let is_edit = |step: &Step| -> bool { step.edits_code };
    let mut refusals = replay.refusals.iter().copied();
    match action {
        Action::StepInto | Action::StepOver if lists_refusals => {
            (refusals.find(|&step| step > from), "later refusal")
        }
        Action::StepBack | Action::BackOver if lists_refusals => {
            (refusals.rfind(|&step| step < from), "earlier refusal")
        }
        Action::StepInto => check_later(from + 1),
        Action::StepOver => check_later(trace.step_over(from)),
        Action::StepOut => check_later(trace.step_out(from)),
        Action::StepBack => (from.checked_sub(1), "earlier step"),
        Action::BackOver => (
            trace.previous_where(from, |step| step.depth <= trace.steps[from].depth),
            "earlier step",
        ),
        Action::NextDecision => (trace.next_where(from, is_decision), "later decision"),
        Action::PreviousDecision => (trace.previous_where(from, is_decision), "earlier decision"),
        Action::NextEdit => (trace.next_where(from, is_edit), "later edit"),
        Action::PreviousEdit => (trace.previous_where(from, is_edit), "earlier edit"),
        Action::NextWarning => (replay.find_next_warning(), "fault or known bug"),
        Action::LastStep => (Some(last), "last step"),
        _ => (Some(0), "first step"),
    }
}
