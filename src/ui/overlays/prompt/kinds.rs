//! The actions that prompt for text, and what each does with it.

use anyhow::{Result, anyhow};

use crate::compile::WhatIf;
use crate::config::Action;
use crate::query::{STRATEGY, WAVES_PER_EU, WORKGROUP_SIZE};
use crate::ui::model::{Command, Model, StepIndex};
use crate::ui::navigation::Breakpoint;

const ATTRIBUTE_ALIASES: [(&str, &str); 3] =
    [("waves", WAVES_PER_EU), ("workgroup", WORKGROUP_SIZE), ("strategy", STRATEGY)];

/// An error says what is wrong with the text, and keeps the prompt open.
pub type Submit = fn(&str, &mut Model) -> Result<()>;

/// Returns the label, the hint and the handler of the prompt that `action` opens.
pub fn get_prompt(action: Action) -> Option<(&'static str, &'static str, Submit)> {
    Some(match action {
        Action::Search => ("/", "", submit_search),
        Action::AddBreakpoint => ("break on: ", Breakpoint::FORMS, submit_breakpoint),
        Action::GoToStep => ("go to step: ", "", submit_step),
        Action::Why => {
            ("why: ", "a value or register, also one that is no longer in the code", submit_value)
        }
        Action::Arguments => (
            "arguments: ",
            "the scalar ones, in order: 3, -1, 0x80, 0.5; _ leaves one to be generated",
            submit_arguments,
        ),
        Action::SetAttribute => (
            "attribute: ",
            "waves=8, workgroup=1,256, strategy=max-ilp, or any NAME=VALUE; NAME= removes it",
            submit_attribute,
        ),
        Action::Compare => (
            "compare with: ",
            "another LLVM, flags or file: llc-21, embedded, -O1, llc-21 -O1, old.ll",
            submit_comparison,
        ),
        _ => return None,
    })
}

#[expect(clippy::unnecessary_wraps, reason = "it is a `Submit`")]
fn submit_search(text: &str, model: &mut Model) -> Result<()> {
    model.emit(Command::Search(text.to_owned()));
    Ok(())
}

#[expect(clippy::unnecessary_wraps, reason = "it is a `Submit`")]
fn submit_arguments(text: &str, model: &mut Model) -> Result<()> {
    model.emit(Command::SetArguments(text.to_owned()));
    Ok(())
}

#[expect(clippy::unnecessary_wraps, reason = "it is a `Submit`")]
fn submit_value(text: &str, model: &mut Model) -> Result<()> {
    if model.get_value_at_cursor().as_deref() == Some(text) {
        model.explain_visible_value(text);
    } else {
        model.emit(Command::explain_value(text, None));
    }
    Ok(())
}

fn submit_breakpoint(text: &str, model: &mut Model) -> Result<()> {
    model.add_breakpoint(text.parse()?);
    Ok(())
}

fn submit_step(text: &str, model: &mut Model) -> Result<()> {
    let number: usize = text.parse().map_err(|_| anyhow!("`{text}` is no step number"))?;
    let step: Option<StepIndex> = Some(StepIndex::OnScreen(number.saturating_sub(1)));
    // The trace may still be pending, and even the choice of pass.
    match model.passes.selected.clone() {
        Some(pass) => model.select_pass(pass, step),
        None => model.requested_step = step,
    }
    Ok(())
}

fn submit_attribute(text: &str, model: &mut Model) -> Result<()> {
    let expanded: Option<String> = ATTRIBUTE_ALIASES.iter().find_map(|(alias, name)| {
        Some(format!("{name}={}", text.strip_prefix(alias)?.strip_prefix('=')?))
    });
    let mut changed: WhatIf = model.what_ifs.current.clone();
    changed.set_attribute(Some(&model.function), expanded.as_deref().unwrap_or(text))?;
    if let Some(module) = &model.session.module {
        module.check_what_if(&changed)?;
    }
    model.edit_what_if(|what_if| *what_if = changed);
    Ok(())
}

fn submit_comparison(text: &str, model: &mut Model) -> Result<()> {
    model.session.request.parse_other_side(text)?;
    model.emit(Command::Compare(text.to_owned()));
    Ok(())
}
