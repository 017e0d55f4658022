//! The code at any boundary under a what-if.
//!
//! A what-if cuts the pipeline at each pass whose result it changes. LLVM runs the segments between
//! the cuts, each on the stepper's output at the cut before it. Stopping and resuming can change the
//! code by itself, so IR is handed over with the order of each value's uses. The functions here are
//! mutually recursive: a cut depends on the segment in front of it.

use std::sync::Arc;

use super::execute::PassStepper;
use crate::code::asm;
use crate::code::mir::copy_register_masks;
use crate::compile::capture::{
    Capture, CaptureRequest, InvocationOutput, PassBoundary, Product, Segment, needs_complete_run,
};
use crate::compile::context::CompileContext;
use crate::compile::error::Error;
use crate::compile::module_state::ModuleState;
use crate::compile::what_if::WhatIf;
use crate::llvm::{Format, Output, Pass, PassRole, Side};
use crate::parallel::join;
use crate::steppers::Stepper;

type ModuleResult = Result<Arc<ModuleState>, Error>;

/// The segment that leads up to the pass at `index`.
pub fn find_segment(context: &CompileContext, index: usize) -> Result<Segment, Error> {
    let (module, resumed_at) = (&context.module, context.config.resumed_at);
    let entry: usize = resumed_at.unwrap_or(module.first_pass);
    let cut: Option<&Pass> = list_cuts_before(context, index).next_back();
    let first = module.pipeline.find_transform_from(cut.map_or(entry, |cut: &Pass| cut.index + 1));
    let first_pass: usize = first.map_or(index, |first: &Pass| first.index);
    if let Some(cut) = cut {
        let input = restore_register_masks(context, cut)?.get_buffer().clone();
        return Ok(Segment { input, start: Some(cut.get_point(Side::After)), first_pass });
    }
    let start = (module.start.clone().filter(|_| resumed_at.is_none()))
        .or_else(|| first.filter(|_| entry > 0).map(|first: &Pass| first.get_point(Side::Before)));
    Ok(Segment { input: context.get_input_buffer()?, start, first_pass })
}

/// The request for the last segment, which is the whole pipeline unless the what-if cuts it.
pub fn build_assembly_request(context: &CompileContext) -> Result<CaptureRequest, Error> {
    let segment: Segment = find_segment(context, context.get_pipeline_end()?)?;
    Ok(context.build_request(segment, Product::Assembly))
}

/// The invocation that ends in assembly. It may have failed. Extracted functions get the labels
/// that they have in the whole module.
pub fn capture_assembly(context: &CompileContext) -> Result<Arc<InvocationOutput>, Error> {
    let capture = context.get_runner().run_capture(&build_assembly_request(context)?)?;
    let Capture { finished, .. } =
        capture.ok_or_else(|| Error::Unavailable("LLVM gave no assembly".to_owned()))?;
    if context.config.extracted.is_empty() {
        return Ok(finished);
    }
    context.module.caches.renumbered.get(&context.config, &context.cancel, || {
        let numbers = context.module.source_module.get_call_graph().number_functions();
        let Output { text, log, failure, .. } = &finished.output;
        let text: Arc<str> =
            asm::renumber_functions(text, |name| numbers.get(name).copied()).into();
        let (log, failure) = (log.clone(), failure.clone());
        Ok(Arc::new(InvocationOutput::new(Output { text, parts: Vec::new(), log, failure })))
    })
}

/// Captures `product` on one side of `pass`. Returns `None` if LLVM cannot stop there.
pub fn capture_stop(
    context: &CompileContext,
    (pass, side): (&Pass, Side),
    product: fn(PassBoundary) -> Product,
) -> Result<Option<Capture>, Error> {
    let boundary: PassBoundary = PassBoundary::new(&context.module.pipeline, pass, side);
    let segment: Segment = find_segment(context, boundary.index)?;
    context.get_runner().run_capture(&context.build_request(segment, product(boundary)))
}

/// The module that LLVM has on one side of `pass`.
pub fn capture_module(context: &CompileContext, pass: &Pass, side: Side) -> ModuleResult {
    match capture_stop(context, (pass, side), Product::Module)?.and_then(|capture| capture.module) {
        Some(module) => module.map_err(|failure| Error::Unattributed(failure.into(), pass.index)),
        None => Err(Error::Unavailable(format!(
            "LLVM cannot stop at {}, which it runs only on behalf of another pass",
            pass.id
        ))),
    }
}

/// The input of `pass`. IR has the order of each value's uses.
pub fn capture_ordered_input(context: &CompileContext, pass: &Pass) -> ModuleResult {
    capture_ordered(context, pass, Side::Before)
}

fn capture_ordered(context: &CompileContext, pass: &Pass, side: Side) -> ModuleResult {
    let format: Format = if side == Side::Before { pass.reads } else { pass.writes };
    if format == Format::Ir
        && let Some(Capture { module: Some(Ok(module)), .. }) =
            capture_stop(context, (pass, side), Product::OrderedStop)?
    {
        return Ok(module);
    }
    capture_module(context, pass, side)
}

pub fn create_stepper<'a>(
    context: &'a CompileContext,
    stepper: &'a dyn Stepper,
    pass: &'a Pass,
) -> Result<PassStepper<'a>, Error> {
    let first_pass: usize = find_segment(context, pass.index)?.first_pass;
    Ok(PassStepper { context, stepper, pass, first_pass, capture_module })
}

/// The module after `pass` under the what-if: its stepper's output, or its input if it is skipped.
pub fn get_pass_result(context: &CompileContext, pass: &Pass) -> ModuleResult {
    let compute = || match context.find_code_stepper(pass) {
        _ if context.may_be_cut_at(pass) => Ok(get_cut_result(context, pass)?.without_use_order()),
        Some(stepper) => {
            let input: Arc<ModuleState> = capture_module(context, pass, Side::Before)?;
            create_stepper(context, stepper, pass)?.step_module(context.what_if(), &input)
        }
        None if context.skips(pass) => capture_module(context, pass, Side::Before),
        None => capture_module(context, pass, Side::After),
    };
    let key = (context.config.clone(), pass.index);
    context.module.caches.results.get(&key, &context.cancel, compute)
}

/// Whether LLVM does not run `pass` itself. For a candidate, this compiles up to `pass`.
pub fn is_cut_at(context: &CompileContext, pass: &Pass) -> bool {
    let is_changed = || {
        let key = (context.config.clone(), pass.index);
        let compute = || changes_result(context, pass);
        // An error recurs, and is reported, when the result of the pass is requested.
        context.module.caches.cuts.get(&key, &context.cancel, compute).unwrap_or(true)
    };
    context.config.forced_cuts.contains(&pass.index) || context.may_be_cut_at(pass) && is_changed()
}

/// The passes before the index `end` at which the pipeline is cut. Each is decided on demand.
pub fn list_cuts_before(
    context: &CompileContext,
    end: usize,
) -> impl DoubleEndedIterator<Item = &Pass> {
    let passes = context.module.pipeline.passes.iter().take(end);
    passes.filter(|pass: &&Pass| is_cut_at(context, pass))
}

fn changes_result(context: &CompileContext, pass: &Pass) -> Result<bool, Error> {
    let (left, right): (ModuleResult, ModuleResult) = if context.skips(pass) {
        join(
            || capture_module(context, pass, Side::Before),
            || capture_module(context, pass, Side::After),
        )
    } else {
        join(|| get_cut_result(context, pass), || apply_pass(context, &WhatIf::default(), pass))
    };
    Ok(left?.without_use_order().get_buffer() != right?.without_use_order().get_buffer())
}

/// The result of `pass` under the what-if. IR has the order of each value's uses.
fn get_cut_result(context: &CompileContext, pass: &Pass) -> ModuleResult {
    let key = (context.config.clone(), pass.index);
    let compute = || apply_pass(context, context.what_if(), pass);
    context.module.caches.cut_results.get(&key, &context.cancel, compute)
}

/// The result of `pass` on its input in `context`, under the rules and flips of `overrides`.
fn apply_pass(context: &CompileContext, overrides: &WhatIf, pass: &Pass) -> ModuleResult {
    let input: Arc<ModuleState> = capture_ordered_input(context, pass)?;
    match context.find_code_stepper(pass) {
        Some(stepper) => create_stepper(context, stepper, pass)?.step_module(overrides, &input),
        None if context.skips(pass) => Ok(input),
        // The baseline of a what-if that skips this pass.
        None => capture_ordered(context, pass, Side::After),
    }
}

/// The result of `cut`, with the register mask that each call has in the uninterrupted compile.
///
/// LLVM's parser marks all that a call's mask clobbers as used, which changes the allocation even
/// though the mask is replaced before that. It is still replaced, so a changed callee is safe.
fn restore_register_masks(context: &CompileContext, cut: &Pass) -> ModuleResult {
    let (module, result) = (&context.module, get_cut_result(context, cut)?);
    let applies: bool = cut.writes == Format::Mir
        && module.has_calls()
        && module.base.get_capabilities().has_worker
        && !needs_complete_run(&module.pipeline, cut);
    let propagation = module.pipeline.find_role(PassRole::RegisterUsagePropagation);
    let Some(&Pass { index, .. }) = propagation.filter(|_| applies) else { return Ok(result) };
    let boundary: PassBoundary = PassBoundary { index, side: Side::After };
    let segment: Segment = find_segment(context, cut.index.min(index))?;
    let request: CaptureRequest = CaptureRequest {
        shared_boundaries: vec![boundary],
        ..context.build_request(segment, Product::Module(boundary))
    };
    Ok(match context.get_runner().run_capture(&request)?.and_then(|capture| capture.module) {
        Some(Ok(propagated)) => {
            let text: String = copy_register_masks(&propagated.get_text(), &result.get_text());
            Arc::new(ModuleState::from_mir_file(Format::Mir, text))
        }
        _ => result,
    })
}
