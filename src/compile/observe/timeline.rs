//! Building timelines from a recording, and supplying the results that no dump shows.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use super::isolated::record_isolated;
use crate::code::ir::annotate_locations;
use crate::compile::capture::Progress;
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::failure::{FailureAttribution, attribute_in_timeline};
use crate::compile::load::Mode;
use crate::compile::module_state::ModuleState;
use crate::compile::recording::{Outcome, Recording, select_all_passes};
use crate::compile::step::{capture_module, get_pass_result, is_cut_at};
use crate::llvm::{Format, Pass, PassKind, Side};
use crate::parallel::join;
use crate::timeline::{Failure, FunctionState, PassEvent, Timeline, TimelineBuilder};

/// The timeline of `function` up to the index `end`. Unless it is cached, `show` gets each partial
/// timeline, on another thread.
pub fn get_timeline(
    context: &CompileContext,
    function: &str,
    end: usize,
    show: impl FnMut(&Timeline) + Send,
) -> Result<Arc<Timeline>, Error> {
    if context.module.mode == Mode::Isolated && end == context.module.end_pass {
        return record_isolated(context, function).map(Arc::new);
    }
    let compute = || {
        let (sender, receiver) = mpsc::channel();
        let selection = select_all_passes(context, Some(function));
        let (partial, recording) = join(
            || build_partial_timeline(context, function, receiver, show),
            || Recording::record(context, selection, end, Some(sender)),
        );
        let partial: Timeline = optional(partial)?.unwrap_or_default();
        build_timeline(context, &mut recording?, function, partial).map(Arc::new)
    };
    let key = (context.config.clone(), function.to_owned(), end);
    context.module.caches.timelines.get(&key, &context.cancel, compute)
}

/// The timelines of `functions`, from one recording.
pub fn record_timelines(
    context: &CompileContext,
    functions: &[&str],
) -> Result<Vec<Arc<Timeline>>, Error> {
    let end: usize = context.module.end_pass;
    if context.module.mode == Mode::Isolated || functions.len() == 1 {
        return functions.iter().map(|name| get_timeline(context, name, end, |_| {})).collect();
    }
    let mut recording = Recording::record(context, select_all_passes(context, None), end, None)?;
    let build = |name: &&str| build_timeline(context, &mut recording, name, Timeline::default());
    functions.iter().map(build).map(|timeline| timeline.map(Arc::new)).collect()
}

/// Calls `show` each time that the timeline has grown, and returns it when `receiver` ends.
fn build_partial_timeline(
    context: &CompileContext,
    function: &str,
    receiver: Receiver<Progress>,
    mut show: impl FnMut(&Timeline),
) -> Result<Timeline, Error> {
    let (module, passes) = (&context.module, &context.module.pipeline.passes);
    let mut events: Vec<PassEvent> = vec![PassEvent::default(); passes.len()];
    let (mut builder, mut built): (Option<TimelineBuilder>, usize) = (None, module.first_pass);
    for Progress { first_pass, events: new_events, next_pass } in receiver {
        events.splice(first_pass..first_pass + new_events.len(), new_events);
        let builder: &mut TimelineBuilder = match &mut builder {
            Some(builder) => builder,
            empty => {
                let Some(input) = find_dumped_input(context, &events) else { break };
                empty.insert(TimelineBuilder::new(input))
            }
        };
        let finished: Range<usize> = std::mem::replace(&mut built, next_pass)..next_pass;
        fill_missing_results(context, function, &builder.state, &mut events, finished.clone())?;
        for index in finished {
            let is_used = |global: &str| module.source_module.is_global_used(global);
            builder.push(&passes[index], std::mem::take(&mut events[index]), &is_used);
        }
        show(&builder.timeline);
    }
    Ok(builder.map_or_default(|builder: TimelineBuilder| builder.timeline))
}

fn find_dumped_input(context: &CompileContext, events: &[PassEvent]) -> Option<FunctionState> {
    events[context.module.pipeline.find_transform_from(context.module.first_pass)?.index]
        .before
        .clone()
}

/// Takes the events of `function` out of `recording`. The counts of `partial` are reused.
pub fn build_timeline(
    context: &CompileContext,
    recording: &mut Recording,
    function: &str,
    partial: Timeline,
) -> Result<Timeline, Error> {
    let (module, passes) = (&context.module, &context.module.pipeline.passes);
    let first: usize = module.first_pass;
    let mut events: Vec<PassEvent> = recording.dumps.take_events(function);
    let input: FunctionState = match find_dumped_input(context, &events) {
        Some(input) => input,
        None => get_function_state(context, &*context.read_input()?, function)
            .ok_or_else(|| Error::missing_function(function, &passes[first]))?,
    };
    let reached = events.iter().rposition(|event| event.has_run).map_or(first, |last| last + 1);
    let (end, failure): (usize, Option<Failure>) = match &recording.outcome {
        Outcome::Finished(_) => {
            // Only analyses and the assembly printer follow the last dump of a complete timeline.
            let is_complete: bool =
                module.pipeline.find_transform_from(reached).is_none_or(|next| {
                    next.index >= recording.end
                        || next.kind == PassKind::NoDump && recording.end < passes.len()
                });
            (if is_complete { recording.end } else { reached }, None)
        }
        Outcome::ResumeFailed(cut, error) => {
            let culprit = matches!(error, Error::Fault(_)).then(|| passes[*cut].id.clone());
            (
                cut + 1,
                Some(Failure { failing_pass: culprit, function: None, message: error.to_string() }),
            )
        }
        Outcome::Failed(failure, trailing_lines) => {
            let FailureAttribution { failing_pass, message, crashing_pass } =
                attribute_in_timeline(context, function, failure, &events, reached)?;
            if let Some(pass) = failing_pass.filter(|pass: &&Pass| pass.index >= reached) {
                let lines =
                    trailing_lines.iter().take_while(|line| !line.contains("PLEASE submit"));
                events[pass.index].messages.extend(lines.cloned());
            }
            let culprit: Option<String> = failing_pass.map(|pass: &Pass| pass.id.clone());
            let end = crashing_pass.or(failing_pass).map_or(reached, |pass: &Pass| pass.index + 1);
            (
                end,
                Some(Failure {
                    failing_pass: culprit,
                    function: failure.function.clone(),
                    message,
                }),
            )
        }
    };
    fill_missing_results(context, function, &input, &mut events, first..end)?;
    let events = passes.iter().zip(events).take(end).skip(first);
    let dumps = &recording.dumps;
    let is_used =
        |name: &str| dumps.is_global_used(name) || module.source_module.is_global_used(name);
    let lacks_surroundings: bool = !dumps.selection.has_module_scope;
    let builder: TimelineBuilder = TimelineBuilder::new(input).with_partial(partial);
    Ok(Timeline {
        failure,
        lacks_module_context: lacks_surroundings,
        ..builder.finish(events, &is_used)
    })
}

/// Supplies the result of each pass in `pass_range` that has no dump: an IR pass that was cut, or
/// one that prints only a loop or a region.
fn fill_missing_results(
    context: &CompileContext,
    function: &str,
    input: &FunctionState,
    events: &mut [PassEvent],
    pass_range: Range<usize>,
) -> Result<(), Error> {
    let passes: &[Pass] = &context.module.pipeline.passes;
    let get_state =
        |module: Option<Arc<ModuleState>>| get_function_state(context, &*module?, function);
    let mut current: FunctionState = input.clone();
    for pass in &passes[pass_range] {
        if pass.writes == Format::Ir && is_cut_at(context, pass) {
            let result = get_state(optional(get_pass_result(context, pass))?);
            events[pass.index].after = result.map(|state| FunctionState { context: None, ..state });
        } else if pass.kind == PassKind::NoDump && could_change(pass, &current) {
            let mut later = passes.iter().zip(&*events).skip(pass.index + 1);
            let next_dump: Option<&FunctionState> =
                later.clone().find_map(|(_, event)| event.before.as_ref().or(event.after.as_ref()));
            // The input of the next pass that could change anything is the result of this one.
            let next_input: Option<FunctionState> = later
                .find(|(other, event)| event.before.is_some() || could_change(other, &current))
                .and_then(|(_, event)| event.before.clone());
            let is_changed = |next: &FunctionState| next.differs_from(&current);
            if next_input.is_some() {
                events[pass.index].after = next_input;
            } else if next_dump.map_or(context.module.stop.is_some(), is_changed) {
                events[pass.index].after =
                    get_state(optional(capture_module(context, pass, Side::After))?);
            }
        }
        current = events[pass.index].after.clone().unwrap_or(current);
    }
    Ok(())
}

fn could_change(pass: &Pass, state: &FunctionState) -> bool {
    pass.could_change(&state.code.lines)
}

pub fn get_function_state(
    context: &CompileContext,
    module: &ModuleState,
    function: &str,
) -> Option<FunctionState> {
    let mut state: FunctionState = module.get_function_state(function)?;
    if context.config.input_override.is_some() {
        state.code.lines = annotate_locations(&state.code.lines, module.module.text().lines());
    }
    Some(state)
}
