//! Telling a stepper's mistake from state that LLVM's pass kept from an earlier function.

use super::validator::validate_stepper;
use crate::code::ir::exclude_other_definitions;
use crate::compile::context::CompileContext;
use crate::compile::error::Error;
use crate::compile::step::capture_module;
use crate::compile::verdict::Verdict;
use crate::llvm::{Format, ModuleBuffer, Pass, Side};
use crate::steppers::Stepper;

/// Whether LLVM, given `function` alone, makes something else of the same input to `pass`, and the
/// stepper matches that.
pub fn matches_when_alone(
    context: &CompileContext,
    stepper: &dyn Stepper,
    function: &str,
    pass: &Pass,
) -> Result<bool, Error> {
    let input: ModuleBuffer = context.get_input_buffer()?;
    if input.format != Format::Ir {
        return Ok(false);
    }
    let extracted: ModuleBuffer =
        context.with_extracted(vec![function.to_owned()]).get_input_buffer()?;
    let Some(text) = extracted.as_text() else { return Ok(false) };
    let isolated: ModuleBuffer =
        ModuleBuffer::from_text(Format::Ir, exclude_other_definitions(text, function));
    if isolated == input {
        return Ok(false);
    }
    let alone: CompileContext = context.with_input(isolated);
    let is_same = |side: Side| -> Result<bool, Error> {
        let left = capture_module(context, pass, side)?.get_snapshot(function);
        let right = capture_module(&alone, pass, side)?.get_snapshot(function);
        Ok(left.zip(right).is_some_and(|(left, right)| left.is_same_code(&right)))
    };
    Ok(is_same(Side::Before)?
        && !is_same(Side::After)?
        && validate_stepper(&alone, stepper, function, pass)?.verdict == Verdict::Match)
}
