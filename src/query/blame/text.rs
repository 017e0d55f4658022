//! The sentences of `blame`.

use itertools::Itertools;

use super::result::{BankChange, Blame, BlameEntry};
use super::token_diff::{TokenDiff, diff_tokens};
use crate::code::Line;
use crate::gpu::Opcode;
use crate::query::explanation::{Event, Explanation};
use crate::query::phrases::{format_if, quote_line};
use crate::timeline::ChangeKind;

const MAX_REPLACED_LINES: usize = 3;
const MAX_TOKEN_EDITS: usize = 6;

impl From<&Blame> for Explanation {
    fn from(blame: &Blame) -> Self {
        let to_event = |entry: &BlameEntry, text: String| Event::new(&entry.pass, entry.step, text);
        let summary =
            blame.origin.map(|index| to_event(&blame.history[index], format_summary(blame)));
        let history = blame.history.iter().map(|entry| {
            to_event(entry, format!("{}{}", format_doubt(entry), format_entry(entry)))
        });
        let notes =
            summary.is_none().then(|| format_summary(blame)).into_iter().chain(format_note(blame));
        let note: Option<String> = notes.reduce(|left, right| format!("{left}; {right}"));
        Self { events: summary.into_iter().chain(history).collect(), note, ..Self::default() }
    }
}

/// Returns the prefix of an entry that is not certain.
pub fn format_doubt(entry: &BlameEntry) -> &'static str {
    format_if(!entry.is_certain, "(likely) ")
}

pub fn format_summary(blame: &Blame) -> String {
    let (earlier, later) = blame.history.split_at(blame.origin.unwrap_or(0));
    let origin: String = match blame.origin {
        Some(index) => format_creation(&blame.history[index], earlier),
        None if !blame.is_matched => "no pass can be named".to_owned(),
        None if blame.is_certain => "no pass made it: it is in the input".to_owned(),
        None => "it is likely to be in the input already".to_owned(),
    };
    let bank_change: Option<String> = later.iter().find_map(|entry| {
        let change: &str = match entry.find_bank_change()? {
            BankChange::Instruction => "moved it from the scalar unit to the vector unit",
            BankChange::InlineAsmOperand => "gave it VGPRs for an operand that it had in SGPRs",
        };
        Some(format!("{} {change}", entry.pass.id))
    });
    let expansion = later.iter().find(|entry| entry.kind == ChangeKind::Expanded);
    let expansion: Option<String> =
        expansion.map(|entry| format!("{} expanded that", entry.pass.id));
    [origin].into_iter().chain(bank_change).chain(expansion).join("; ")
}

fn format_creation(origin: &BlameEntry, earlier: &[BlameEntry]) -> String {
    let pass: String = format!("{}{}", origin.pass.id, format_if(!origin.is_certain, " probably"));
    let new: String = quote_line(&origin.after);
    match (origin.kind, &origin.before) {
        (ChangeKind::Selected { ambiguous_count }, Some(source)) => {
            let creator = earlier.iter().rfind(|entry| entry.is_creation() && entry.is_certain);
            let creator: String =
                creator.map_or_default(|entry| format!(", which {} made", entry.pass.id));
            let ambiguity: &str = format_if(ambiguous_count > 0, " or an instruction near it");
            format!("{pass} selected it for {}{creator}{ambiguity}", quote_line(source))
        }
        (ChangeKind::Selected { .. }, None) => format!("{pass} selected it, as {new}"),
        _ => {
            let opcode = Line::mir(&origin.after).mir_opcode();
            let role: &str = match opcode.as_ref().and_then(Opcode::spill) {
                Some(spill) if spill.is_save => "the spill ",
                Some(_) => "the reload ",
                None => format_if(opcode.is_some_and(|opcode| opcode.is("COPY")), "the copy "),
            };
            format!("{pass} made it, as {role}{new}{}", format_replaced(origin))
        }
    }
}

fn format_replaced(entry: &BlameEntry) -> String {
    let mut lines: Vec<String> =
        entry.before.iter().chain(&entry.others).map(|old| quote_line(old)).collect();
    if lines.len() > MAX_REPLACED_LINES {
        let omitted_count: usize = lines.drain(MAX_REPLACED_LINES..).count();
        lines.push(format!("{omitted_count} more"));
    }
    match entry.is_guess {
        _ if lines.is_empty() => String::new(),
        true => format!("; or it only replaces {}", lines.join(" or ")),
        false => format!(", in place of {}", lines.join(" and ")),
    }
}

/// Says where the history ends, and why it is uncertain.
pub fn format_note(blame: &Blame) -> Option<String> {
    let end: Option<String> = match (&blame.input, blame.history.first()) {
        _ if !blame.is_matched => Some(
            "the trail is lost: this line cannot be matched with one machine instruction"
                .to_owned(),
        ),
        (Some(input), _) => {
            let verb: &str = if blame.is_certain { "goes" } else { "is likely to go" };
            Some(format!("it {verb} back to this line of the input: {}", quote_line(input)))
        }
        (None, Some(BlameEntry { kind: ChangeKind::Selected { .. }, pass, .. })) => {
            Some(format!("no debug location leads from {} back to the IR", pass.id))
        }
        (None, Some(BlameEntry { is_guess: true, pass, .. })) => {
            Some(format!("the trail ends at {}, since nothing tells what it comes from", pass.id))
        }
        (None, _) => None,
    };
    let reason = (!blame.has_addresses && blame.history.iter().any(|entry| !entry.is_certain)).then(|| {
        "before 21 LLVM prints no addresses of instructions, so some lines are paired by likeness".to_owned()
    });
    end.into_iter().chain(reason).reduce(|end, reason| format!("{end}; {reason}"))
}

pub fn format_entry(entry: &BlameEntry) -> String {
    let (old, new) = (entry.before.as_deref().map_or_default(quote_line), quote_line(&entry.after));
    let change: String = match (entry.kind, &entry.before) {
        (ChangeKind::Selected { .. }, None) => format!("selected {new}"),
        (ChangeKind::Selected { ambiguous_count: 0 }, _) => format!("selected {new} for {old}"),
        (ChangeKind::Selected { ambiguous_count: count }, _) => {
            format!("selected {new} for {old}, or for one of {count} more with its debug location")
        }
        (ChangeKind::Created, _) | (_, None) => format!("made {new}{}", format_replaced(entry)),
        (ChangeKind::Moved, _) => "moved it".to_owned(),
        (ChangeKind::Expanded, _) => format!("expanded {old}; this part is {new}"),
        _ if old == new && entry.is_guess => "kept it, or an equal line".to_owned(),
        (_, Some(before)) => match diff_tokens(before, &entry.after) {
            TokenDiff::OnlyImplicitOperands => "changed only its implicit operands".to_owned(),
            TokenDiff::Reordered => "changed the order of its operands".to_owned(),
            TokenDiff::Edits(edits) if edits.len() > MAX_TOKEN_EDITS => {
                format!("changed {old} into {new}")
            }
            TokenDiff::Edits(edits) => {
                let quote = |code: &String| {
                    if code.is_empty() { "nothing".into() } else { format!("`{code}`") }
                };
                let edits = edits.iter().map(|edit| edit.iter().map(quote).join(" to "));
                format!("changed {}", edits.format(", "))
            }
        },
    };
    let Some((index, step)) = entry.step.zip(entry.stepper_step.as_ref()) else { return change };
    let warning: String = step.warning.as_ref().map_or_default(|warning| format!("; {warning}"));
    format!("{change}; step {}: {}{warning}", index + 1, step.text)
}
