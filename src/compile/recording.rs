//! Recording the dumps of a compile, segment by segment.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use super::capture::{DumpIndex, DumpSelection, Product, Progress, Segment};
use super::context::CompileContext;
use super::error::Error;
use super::step::{find_segment, list_cuts_before};
use crate::code::asm;
use crate::llvm::{Dump, Failure};

/// To show attributes and globals, LLVM prints the module for each function that a pass changes.
/// Past this many bytes for one pass, they are left out.
const MAX_MODULE_SCOPE_BYTES: usize = 32 << 20;

pub struct Recording<'a> {
    pub dumps: DumpIndex<'a>,
    pub outcome: Outcome,
    /// The index of the pass before which LLVM was to stop.
    pub end: usize,
}

pub enum Outcome {
    /// With LLVM's standard output.
    Finished(Arc<str>),
    /// With what LLVM printed after its last dump.
    Failed(Failure, Vec<String>),
    /// LLVM could not be resumed after the cut at this index.
    ResumeFailed(usize, Error),
}

impl<'a> Recording<'a> {
    /// Records the passes before the index `end`.
    pub fn record(
        context: &'a CompileContext,
        selection: DumpSelection,
        end: usize,
        progress_sender: Option<Sender<Progress>>,
    ) -> Result<Self, Error> {
        let has_locations: bool = context.config.input_override.is_some();
        let selection: DumpSelection = DumpSelection { has_locations, ..selection };
        let mut dumps: DumpIndex = DumpIndex::new(&context.module.pipeline.passes, selection);
        dumps.progress_sender = progress_sender;
        let mut outcome: Outcome = Outcome::Finished(Arc::default());
        let mut last_cut: usize = context.module.first_pass;
        for segment_end in list_cuts_before(context, end).map(|cut| cut.index).chain([end]) {
            outcome = match record_segment(context, &mut dumps, segment_end) {
                Err(error @ (Error::Fault(_) | Error::Unavailable(_) | Error::PastLimit(_))) => {
                    Outcome::ResumeFailed(last_cut, error)
                }
                other => other?,
            };
            if !matches!(outcome, Outcome::Finished(_)) {
                break;
            }
            last_cut = segment_end;
        }
        dumps.progress_sender = None;
        Ok(Self { dumps, outcome, end })
    }

    /// It has no functions if LLVM did not reach the end.
    pub fn parse_assembly(&self) -> asm::File {
        asm::File::new(if let Outcome::Finished(text) = &self.outcome { text } else { "" })
    }
}

/// Selects every pass, for `function` or else for all functions.
pub fn select_all_passes(context: &CompileContext, function: Option<&str>) -> DumpSelection {
    let module = &context.module;
    let has_module_scope: bool = function.is_some()
        || !context.config.extracted.is_empty()
        || module.functions.len() * module.source_module.module.text().len()
            <= MAX_MODULE_SCOPE_BYTES;
    let function: Option<String> = function.map(str::to_owned);
    DumpSelection { function, has_module_scope, ..DumpSelection::default() }
}

fn record_segment(
    context: &CompileContext,
    dumps: &mut DumpIndex,
    end: usize,
) -> Result<Outcome, Error> {
    let segment: Segment = find_segment(context, end)?;
    if segment.first_pass >= end {
        return Ok(Outcome::Finished(Arc::default()));
    }
    dumps.start_segment(segment.first_pass..end);
    let stop = context.module.stop.clone().filter(|_| end == context.module.end_pass);
    let product: Product = Product::Dumps { end, stop, selection: dumps.selection.clone() };
    let (output, trailing_lines) = context.get_runner().stream_dumps(
        &context.build_request(segment, product),
        |dump: Dump| {
            dumps.add_dump(dump);
        },
    )?;
    Ok(match output.failure {
        Some(failure) => Outcome::Failed(failure, trailing_lines),
        None => Outcome::Finished(output.text),
    })
}
