//! Compiling with a change that a stepper has suggested.

use std::sync::Arc;

use super::context::CompileContext;
use super::error::Error;
use super::module_state::ModuleState;
use super::step::capture_module;
use super::what_if::WhatIf;
use crate::llvm::{Format, ModuleBuffer, Pass, Side};
use crate::trace::{Adjustment, Lever};

/// An edit applies to the input of `pass`, so the compile then starts there.
pub fn apply_suggestion(
    context: &CompileContext,
    function: &str,
    pass: &Pass,
    suggestion: &Lever,
) -> Result<CompileContext, Error> {
    let mut what_if: WhatIf = context.what_if().clone();
    let mut edits: Vec<(usize, &str)> = Vec::new();
    for adjustment in suggestion {
        match adjustment {
            Adjustment::Attribute { name, value } => {
                what_if.set_attribute(Some(function), &format!("{name}={value}"))?;
            }
            Adjustment::Option(option) => drop(what_if.options.insert(option.clone())),
            Adjustment::Edit { line, text } => edits.push((line.0 as usize, text)),
        }
    }
    let adjusted: CompileContext = context.with_config(|config| config.what_if = what_if);
    if edits.is_empty() {
        return Ok(adjusted);
    }
    let before: Arc<ModuleState> = capture_module(&adjusted, pass, Side::Before)?;
    let code = before.get_code(function).ok_or_else(|| Error::missing_function(function, pass))?;
    let edit_line = |(index, old): (usize, &str)| {
        let edit = edits.iter().find(|(edited, _)| *edited == index);
        edit.map_or(format!("{old}\n"), |(_, new)| format!("  {new}\n"))
    };
    let edited: String = code.text.lines().enumerate().map(edit_line).collect();
    let module: ModuleState = before.replace_functions(&[(function, edited)].into_iter().collect());
    Ok(adjusted.resume_at(pass, ModuleBuffer::from_text(Format::Ir, module.get_text())))
}
