//! The sentences of `why`.

use std::fmt;
use std::path::Path;

use itertools::Itertools;

use super::result::{
    Cause, EventKind, LineExplanation, LinesExplanation, PassEvent, ValueExplanation, ValueNote,
    ValueRef,
};
use crate::code::line;
use crate::compile::{LoadedModule, format_suggestion};
use crate::llvm::{Pass, PassRole};
use crate::query::allocation::text::{
    format_budget, format_peak, format_peak_cause, format_relaxed_compile, format_spill,
};
use crate::query::allocation::{Allocation, Spilled};
use crate::query::explanation::{Answer, Event, Explanation};
use crate::query::phrases::{format_if, format_list, quote_line, shorten_line};
use crate::trace::{Topic, counted};

/// The number of answers that are shown for one source line.
const MAX_ANSWERS: usize = 8;

impl From<&ValueExplanation> for Explanation {
    fn from(result: &ValueExplanation) -> Self {
        let ValueExplanation { function, value, .. } = result;
        let note: Option<String> = result.note.as_ref().map(|note| match note {
            ValueNote::NotFound(similar) => {
                let hint: String = format_suggestion(value, similar.iter().map(String::as_str));
                format!("no stepped pass sees a {value} in @{function}{hint}")
            }
            ValueNote::Renumbered(name) => format!("{value} there is the file's {name}"),
            ValueNote::NotInFile(name) => {
                format!(
                    "this is no value of the file: {name} is as the pass that made it numbers it"
                )
            }
        });
        Self {
            answers: result.causes.iter().map(Answer::from).collect(),
            events: result.events.iter().map(Event::from).collect(),
            mir_register_events: result.mir_register_events.iter().map(Event::from).collect(),
            note,
        }
    }
}

impl From<&LineExplanation> for Explanation {
    fn from(result: &LineExplanation) -> Self {
        match result {
            LineExplanation::Causes(causes) => {
                Self { answers: causes.iter().map(Answer::from).collect(), ..Self::default() }
            }
            LineExplanation::Nop { pass, is_certain, previous, next } => {
                let position: String = match (previous, next) {
                    (Some(previous), Some(next)) => format!("between `{previous}` and `{next}`"),
                    (Some(previous), None) => format!("after `{previous}`"),
                    (None, _) => "at the start".to_owned(),
                };
                let text: String =
                    format!("{} {}put it {position}", pass.id, format_doubt(*is_certain));
                Self { events: vec![Event::new(pass, None, text)], ..Self::default() }
            }
            LineExplanation::Blame(blame) => blame.into(),
        }
    }
}

impl From<&LinesExplanation> for Explanation {
    fn from(result: &LinesExplanation) -> Self {
        let answers = result.causes.iter().map(|(cause, instruction)| {
            let mut answer: Answer = cause.into();
            answer.add_details([format!("in the assembly: {instruction}")]);
            answer
        });
        let mut distinct = answers.unique_by(|answer| answer.text.clone());
        let answers: Vec<Answer> = distinct.by_ref().take(MAX_ANSWERS).collect();
        let count: String = counted(result.instruction_count, "instruction");
        let note: Option<String> = if answers.is_empty() && !result.is_truncated {
            Some(format!("it gives {count}, and no answer on a load, a wait, scratch or a spill"))
        } else {
            (result.is_truncated || distinct.next().is_some()).then(|| {
                format!("it gives {count}, and these answers are only about the first; `why` on a line of the assembly answers for any other")
            })
        };
        Self { answers, note, ..Self::default() }
    }
}

impl From<&Cause> for Answer {
    fn from(cause: &Cause) -> Self {
        match cause {
            Cause::Remark(remark) => remark.as_ref().into(),
            Cause::SpilledValue { allocation, index } => {
                let spilled: &Spilled = &allocation.spilled[*index];
                let name: &str = spilled.value.name.as_deref().unwrap_or("");
                format_spilled(allocation, spilled, "save", name)
            }
            Cause::SpillInstruction { pass, is_save, is_certain, slot } => {
                let action: &str = if *is_save { "save" } else { "reload" };
                let verb: String = format!("it {}{action}s", format_doubt(*is_certain));
                let text: String = match slot {
                    Some((allocation, index)) => {
                        let spilled: &Spilled = &allocation.spilled[*index];
                        let subject: String = format!("{verb} {}, which", spilled.value);
                        return format_spilled(allocation, spilled, action, &subject);
                    }
                    None if pass.has_role(PassRole::Allocator) => {
                        format!("{verb} a value that {} spilled", pass.id)
                    }
                    None => format!(
                        "{verb} a register that {} sets aside, for the caller or to free it for a moment",
                        pass.id
                    ),
                };
                Self::new(pass, Topic::Spill, action, text)
            }
            Cause::Removal { event, missed_pass, replacements } => {
                let PassEvent { pass, is_certain, kind, .. } = &**event;
                let consequence: String = format_missed(missed_pass.as_ref());
                let text: String =
                    format!("{} {}{kind}{consequence}", pass.id, format_doubt(*is_certain));
                let because = replacements.iter().map(|value| match value {
                    ValueRef::Definition(line) => shorten_line(line),
                    value => value.to_string(),
                });
                let result: &str = if replacements.is_empty() { "deleted" } else { "replaced" };
                Self { because: because.collect(), ..Self::new(pass, Topic::Fate, result, text) }
            }
        }
    }
}

fn format_doubt(is_certain: bool) -> &'static str {
    format_if(!is_certain, "probably ")
}

fn format_missed(pass: Option<&Pass>) -> String {
    pass.map_or_default(|pass| format!(", so it never reaches {}", pass.id))
}

fn format_spilled(
    allocation: &Allocation,
    spilled: &Spilled,
    result: &str,
    subject: &str,
) -> Answer {
    let budget = format_budget(allocation, spilled)
        .map_or_default(|budget| format!(" to stay within {budget}"));
    let mut answer =
        Answer::new(&spilled.pass, Topic::Spill, result, format!("{subject} is spilled{budget}"));
    answer.because.extend(spilled.value.name.clone());
    answer.add_details([format_spill(allocation, spilled)]);
    if let Some(peak) = allocation.peak.as_ref().filter(|_| !spilled.is_scalar) {
        answer.add_details([format_peak(peak), format_peak_cause(peak)]);
    }
    answer.add_details(format_relaxed_compile(allocation, spilled));
    answer
}

impl From<&PassEvent> for Event {
    fn from(PassEvent { pass, step, is_certain, kind }: &PassEvent) -> Self {
        Self::new(pass, *step, format!("{}{kind}", format_if(!is_certain, "(likely) ")))
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(text) => f.write_str(text),
            Self::StepperFailed(error) => write!(f, "could not be stepped: {error}"),
            Self::Renamed { file_name, name } => write!(f, "{file_name} is {name} here"),
            Self::NotVisited(value) => write!(f, "never looked at {value}"),
            Self::MoreDecisions { count, registers } => {
                write!(f, "and {count} more decisions about {}", registers.join(", "))
            }
            Self::Created(line) => write!(f, "made {}", quote_line(line)),
            Self::Redefined([old, new]) => {
                write!(f, "changed {} into {}", quote_line(old), quote_line(new))
            }
            Self::Removed { value, replacements, missed_pass } => {
                let list: String = format!(", and has {} in its place", format_list(replacements));
                let list: &str = format_if(!replacements.is_empty(), &list);
                write!(f, "removed {value}{list}{}", format_missed(missed_pass.as_ref()))
            }
            Self::BlockRemoved(block) => {
                write!(f, "removed the block {block}, or merged it into another")
            }
            Self::Deleted { value, users, is_rewritten } => {
                match (format_list(users), is_rewritten) {
                    _ if users.is_empty() => write!(f, "removed {value}, which nothing read"),
                    (users, true) => {
                        write!(f, "removed {value}: it was rewritten with what read it, {users}")
                    }
                    (users, false) => {
                        write!(f, "removed {value}, together with what read it, {users}")
                    }
                }
            }
            Self::Replaced { value, is_kept, replacements } => {
                let list = replacements
                    .iter()
                    .map(|(new, users)| format!("{new} (read by {})", format_list(users)));
                let (verb, conjunction) =
                    if *is_kept { ("kept", "but") } else { ("removed", "and") };
                write!(f, "{verb} {value}, {conjunction} has {} in its place", format_list(list))
            }
            Self::Rebuilt(value, line) => write!(f, "rebuilt {value} as {}", quote_line(line)),
            Self::MovedToBlock(value, block) => {
                let prefix: &str = format_if(line::is_numbered(block), "the block that is now ");
                write!(f, "moved {value} to {prefix}{block}")
            }
            Self::Selected(value, lines) if lines.is_empty() => {
                write!(
                    f,
                    "left no instruction of its own for {value}: it is part of another's, or free"
                )
            }
            Self::Selected(value, lines) => {
                let quoted = lines.iter().map(|line| quote_line(line));
                write!(f, "selected for {value}: {}", format_list(quoted))
            }
            Self::Merged(value, line) => write!(f, "merged {value} into {}", quote_line(line)),
            Self::Spilled(slots) => {
                write!(f, "spilled a register that holds it to {}", format_list(slots))
            }
            Self::Assigned(registers) => {
                let names = registers.iter().map(|reg| reg.in_assembly());
                write!(f, "put it in {}", format_list(names))
            }
        }
    }
}

impl fmt::Display for ValueRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::LocalNumber(name) => write!(f, "an unnamed value ({name} here)"),
            Self::Definition(line) => f.write_str(&quote_line(line)),
            Self::Opcode(opcode) => write!(f, "a `{opcode}`"),
        }
    }
}

pub fn format_mir_register_event(value: &str, event: &Event) -> String {
    format!("MIR's {value}, which is another value: {}", event.text)
}

pub fn format_substitution(function: &str, typed: &str, value: &str) -> String {
    format!("@{function} has no {typed}, so this is about {value}")
}

pub fn format_unknown_value(module: &LoadedModule, value: &str, similar: &[String]) -> String {
    let hint: String = format_suggestion(value, similar.iter().map(String::as_str));
    let advice: String = module.provenance.source.as_ref().map_or_default(|source| {
        format!(
            "\nclang keeps few names of variables: ask about a line, as in `gfxstep why {}:12`",
            source.display()
        )
    });
    let name: &str = &module.name;
    format!("{name}: no stepped pass sees a {value}, and no earlier pass removed one{hint}{advice}")
}

pub fn format_unknown_source_line(module: &LoadedModule, (file, number): (&Path, u32)) -> String {
    let reason = format_if(
        !module.source_module.module.has_line_tables(),
        ": the module has no line tables",
    );
    let (name, file) = (&module.name, file.display());
    format!("{name}: no instruction is marked as coming from {file}:{number}{reason}")
}
