//! Collects what passes did to a value or register, and each decision about it.

use std::sync::Arc;

use itertools::Itertools;

use super::history::{NameLocation, ValueHistory};
use super::lookup::{add_sigil, find_similar_names, resolve_value};
use super::memory::find_merged_load;
use super::result::{Cause, EventKind, PassEvent, ValueExplanation, ValueNote, ValueRef};
use super::spills::explain_spilled_value;
use crate::code::{Language, Line, line};
use crate::compile::{Compilation, Error, PassTrace, optional};
use crate::llvm::{Format, Pass};
use crate::parallel::join;
use crate::query::remarks::{ExplainedRemark, FunctionContext, explain_remark};
use crate::timeline::{InstructionProvenance, TimelineEntry, find_definition};
use crate::trace::{Conclusion, Step, Topic};

/// The number of events that one machine pass gets for a value's registers. A wide value has dozens.
const MAX_REGISTER_EVENTS: usize = 5;

/// As [`explain_value`], for a name that may lack its sigil or a suffix.
pub fn explain_typed_value(
    compilation: &Compilation,
    function: &str,
    typed: &str,
    location: Option<&NameLocation>,
) -> Result<ValueExplanation, Error> {
    let typed: String = add_sigil(typed);
    let (_, value): (&str, &str) = resolve_value(compilation, &[function], &typed)[0];
    explain_value(compilation, function, value, location)
}

/// `value` is in the numbering of `location`, or else in that of the input file.
pub fn explain_value(
    compilation: &Compilation,
    function: &str,
    value: &str,
    location: Option<&NameLocation>,
) -> Result<ValueExplanation, Error> {
    let context: FunctionContext = FunctionContext { compilation, function };
    let trace_pass = |pass| (pass, compilation.get_trace(function, pass));
    let (history, traces) = join(
        || optional(ValueHistory::compute(compilation, function, value, location)),
        || compilation.module.list_stepped_passes().map(trace_pass).collect_vec(),
    );
    let (history, is_numbered): (Option<ValueHistory>, bool) =
        (history?.flatten(), line::is_numbered(value));
    let [mut events, mut mir_events]: [Vec<PassEvent>; 2] = Default::default();
    let (mut remarks, mut missed_passes): (Vec<ExplainedRemark>, Vec<&Pass>) = Default::default();
    for (pass, traced) in traces {
        let traced: Arc<PassTrace> = match traced {
            Ok(traced) => traced,
            Err(error @ (Error::Cancelled | Error::Input { .. })) => return Err(error),
            Err(error) => {
                events.push(PassEvent::new(pass, EventKind::StepperFailed(error)));
                continue;
            }
        };
        let is_ir: bool = traced.trace.language == Language::Ir;
        // A pass may create a named value and erase it again.
        let may_be_temporary =
            is_ir && !is_numbered && history.as_ref().is_none_or(|h| !h.is_in_file);
        let name: Option<&str> = history.as_ref().and_then(|history| history.get_name_at(pass));
        let name: Option<&str> = name.or(may_be_temporary.then_some(value));
        let derived: Vec<&str> =
            history.as_ref().map_or_default(|history| history.get_derived_at(pass));
        if let Some(name) = name.filter(|name| mentions(&traced, name)) {
            if let Some(history) = history.as_ref().filter(|history| history.name != name) {
                let (file_name, name) = (history.name.clone(), name.to_owned());
                events.push(PassEvent::new(pass, EventKind::Renamed { file_name, name }));
            }
            events.extend(find_involvement(&traced, name));
        }
        events.extend(find_derived_decisions(&traced, &derived, &events));
        if is_ir {
            remarks.extend(explain_remarks(context, &traced, name, derived.first().copied())?);
        // A number that was read from IR on the screen does not denote a MIR register.
        } else if history.is_none() || is_numbered && location.is_none() {
            if mentions(&traced, value) {
                mir_events.extend(find_involvement(&traced, value));
            } else {
                missed_passes.push(pass);
            }
        }
    }
    if is_numbered {
        let mut observed: Vec<PassEvent> = find_observed_events(context, value, &missed_passes)?;
        // A stepper's steps are more detailed.
        observed.retain(|event| mir_events.iter().all(|stepped| stepped.pass != event.pass));
        mir_events.extend(observed);
    }
    mir_events.sort_by_key(|event| event.pass.index);
    let has_alloca: bool = remarks.iter().any(|remark| remark.get_remark().topic == Topic::Alloca);
    remarks.retain(|remark| !has_alloca || remark.get_remark().topic != Topic::Uniformity);
    let mut causes: Vec<Cause> = remarks.into_iter().map(Box::new).map(Cause::Remark).collect();
    let mut note: Option<ValueNote> = None;
    if let Some(ValueHistory { name, is_in_file, events: changes, removal, .. }) = history {
        causes.splice(..0, explain_spilled_value(context, &name)?);
        causes.extend(removal);
        events.extend(changes);
        note = if is_in_file {
            (name != value).then_some(ValueNote::Renumbered(name))
        } else {
            is_numbered.then_some(ValueNote::NotInFile(name))
        };
    } else {
        events.append(&mut mir_events);
    }
    if events.is_empty() {
        note =
            Some(ValueNote::NotFound(find_similar_names(&compilation.module, &[function], value)));
    }
    events.sort_by_key(|event| event.pass.index);
    let (function, value): (String, String) = (function.to_owned(), value.to_owned());
    Ok(ValueExplanation { function, value, causes, events, mir_register_events: mir_events, note })
}

/// Explains the remarks on the value `name` of the pass's input, or else on its `replacement`.
fn explain_remarks(
    context: FunctionContext,
    traced: &Arc<PassTrace>,
    name: Option<&str>,
    replacement: Option<&str>,
) -> Result<Vec<ExplainedRemark>, Error> {
    let Some(subject) = name.or(replacement) else { return Ok(Vec::new()) };
    let remarks: &[Conclusion] = &traced.trace.conclusions;
    let mut indices: Vec<usize> =
        remarks.iter().positions(|r| *r.subject.name == *subject).collect();
    if name.is_none() && indices.iter().all(|&index| remarks[index].topic != Topic::Load) {
        indices.extend(find_merged_load(context, traced, subject));
    }
    // Whether a load is scalar matters more than its uniformity.
    indices.sort_by_key(|&index| remarks[index].topic == Topic::Uniformity);
    let explain = |index: usize| {
        let mut explained: ExplainedRemark = explain_remark(context, traced, index, false)?;
        explained.is_about_replacement = name.is_none();
        Ok(explained)
    };
    indices.into_iter().map(explain).collect()
}

fn mentions(PassTrace { trace, .. }: &PassTrace, value: &str) -> bool {
    trace.lines.iter().any(|line| line::mentions(trace.language, &line.text, value))
}

fn find_steps(traced: &PassTrace, names: &[&str], filter: fn(&Step) -> bool) -> Vec<PassEvent> {
    let steps = traced.trace.steps.iter().enumerate().filter(|(_, step)| {
        filter(step) && step.subjects.iter().any(|subject| names.contains(&&*subject.name))
    });
    let to_event = |(index, step): (usize, &Step)| PassEvent {
        step: Some(index),
        ..PassEvent::new(&traced.pass, EventKind::Step(step.text.clone()))
    };
    steps.map(to_event).collect()
}

/// Returns the decisions about `value` with their edits and faults, or else all steps about it.
fn find_involvement(traced: &PassTrace, value: &str) -> Vec<PassEvent> {
    let mut events: Vec<PassEvent> =
        if find_steps(traced, &[value], |step| step.decision.is_some()).is_empty() {
            find_steps(traced, &[value], |_| true)
        } else {
            find_steps(traced, &[value], |step| {
                step.decision.is_some() || step.edits_code || step.is_fault
            })
        };
    if events.is_empty() {
        events.push(PassEvent::new(&traced.pass, EventKind::NotVisited(value.to_owned())));
    }
    events
}

/// Returns the decisions about the values in `derived` that are not among `known`.
fn find_derived_decisions(
    traced: &PassTrace,
    derived: &[&str],
    known: &[PassEvent],
) -> Vec<PassEvent> {
    let mut events: Vec<PassEvent> = find_steps(traced, derived, |step| step.decision.is_some());
    events.retain(|new| !known.iter().any(|old| old.pass == new.pass && old.step == new.step));
    if traced.trace.language == Language::Mir && events.len() > MAX_REGISTER_EVENTS {
        let count: usize = events.drain(MAX_REGISTER_EVENTS - 1..).count();
        let registers: Vec<String> = derived.iter().map(ToString::to_string).collect();
        events.push(PassEvent::new(&traced.pass, EventKind::MoreDecisions { count, registers }));
    }
    events
}

/// Returns the removals of `register` before one of `missed_passes`. For a MIR file, returns every
/// removal, and every change of the defining opcode.
fn find_observed_events(
    FunctionContext { compilation, function }: FunctionContext,
    register: &str,
    missed_passes: &[&Pass],
) -> Result<Vec<PassEvent>, Error> {
    let is_mir_file: bool = compilation.module.language == Language::Mir;
    let lineage = (is_mir_file || !missed_passes.is_empty())
        .then(|| optional(compilation.get_provenance(function)));
    let Some(lineage) = lineage.transpose()?.flatten() else { return Ok(Vec::new()) };
    let events = lineage.iter_changed_entries().filter_map(|(index, entry)| {
        let TimelineEntry { pass, before, after, .. } = entry;
        if is_mir_file && !compilation.module.get_passes().contains(pass) {
            return None;
        }
        if pass.reads == Format::Mir && before.mentions(register) && !after.mentions(register) {
            let missed_pass =
                missed_passes.iter().find(|later| later.index > pass.index).copied().cloned();
            let replacement: Option<&str> = find_replacement(&lineage, index, register);
            let replacements =
                Vec::from_iter(replacement.map(|name| ValueRef::Name(name.to_owned())));
            let value: ValueRef = ValueRef::Name(register.to_owned());
            return (is_mir_file || missed_pass.is_some()).then(|| {
                PassEvent::new(pass, EventKind::Removed { value, replacements, missed_pass })
            });
        }
        let [old, new] =
            [before, after].map(|code| Some(&code.lines[find_definition(code, register)?]));
        let (old, new): (&Arc<str>, &Arc<str>) = old.zip(new).filter(|_| is_mir_file)?;
        (Line::mir(old).mnemonic() != Line::mir(new).mnemonic())
            .then(|| PassEvent::new(pass, EventKind::Redefined([Arc::clone(old), Arc::clone(new)])))
    });
    Ok(events.collect())
}

/// Returns the operand that a user of `register` has instead after the entry at `index`.
fn find_replacement<'a>(
    lineage: &'a InstructionProvenance,
    index: usize,
    register: &str,
) -> Option<&'a str> {
    let entry: &TimelineEntry = &lineage.timeline.entries[index];
    entry.before.iter_instructions().find_map(|(old_index, old)| {
        let position: usize = old.names().position(|name| name == register)?;
        let (new_index, link) = lineage.get_mappings(index).find_kept(old_index)?;
        let new_names: Vec<&str> = entry.after.line(new_index).names().collect();
        (link.is_certain && new_names.len() == old.names().count())
            .then(|| new_names[position])
            .filter(|name| !old.names().contains(name))
    })
}
