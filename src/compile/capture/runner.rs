//! Executing planned invocations, through the cache of their outputs.

use std::sync::Arc;

use super::output::InvocationOutput;
use super::plan::{Acceptance, PlannedInvocation, plan_invocations};
use super::request::{CaptureRequest, PassBoundary, Product};
use crate::cancel::CancellationToken;
use crate::compile::cache::Cache;
use crate::compile::error::Error;
use crate::compile::module_state::ModuleState;
use crate::llvm::{
    Dump, DumpReader, Failure, Invocation, Output, Pipeline, Side, parse_pass_arguments,
};

/// A stepped pass needs its input, its output and the analyses that LLVM prints for the stepper.
const MIN_CACHED_INVOCATIONS: usize = 8;

/// The outputs of recent invocations. Clones share them.
#[derive(Clone)]
pub struct InvocationCache(Arc<Cache<Invocation, Arc<InvocationOutput>>>);

impl Default for InvocationCache {
    fn default() -> Self {
        Self(Arc::new(Cache::new(64, MIN_CACHED_INVOCATIONS, |invocation, output| {
            invocation.input.get_byte_count() + output.get_byte_count()
        })))
    }
}

impl InvocationCache {
    pub fn run(
        &self,
        invocation: &Invocation,
        cancel: &CancellationToken,
    ) -> Result<Arc<InvocationOutput>, Error> {
        let execute = || Ok(Arc::new(InvocationOutput::new(invocation.execute(cancel)?)));
        self.0.get(invocation, cancel, execute)
    }

    pub fn evict_failures(&self) {
        self.0.evict_failures(|finished| finished.output.failure.is_some());
    }
}

/// The accepted output for a request.
pub struct Capture {
    pub finished: Arc<InvocationOutput>,
    /// The requested module, or the failure that prevented it. Assembly has no module.
    pub module: Option<Result<Arc<ModuleState>, Failure>>,
}

pub struct Runner<'a> {
    pub cache: &'a InvocationCache,
    /// The toolchain, target and options that every invocation has.
    pub base: &'a Invocation,
    pub pipeline: &'a Pipeline,
    pub cancel: &'a CancellationToken,
}

impl Runner<'_> {
    /// Returns `None` if LLVM cannot stop at the boundary, since it adds that pass for another.
    pub fn run_capture(&self, request: &CaptureRequest) -> Result<Option<Capture>, Error> {
        let boundary: Option<PassBoundary> = match request.product {
            Product::Module(boundary)
            | Product::OrderedStop(boundary)
            | Product::VerifiedStop(boundary) => Some(boundary),
            Product::PassOutput(index) => Some(PassBoundary { index, side: Side::After }),
            Product::Assembly | Product::Dumps { .. } => None,
        };
        let format = boundary.map(|boundary: PassBoundary| boundary.get_format(self.pipeline));
        for (invocation, acceptance) in self.plan(request) {
            let finished: Arc<InvocationOutput> = self.cache.run(&invocation, self.cancel)?;
            let Output { failure, log, .. } = &finished.output;
            let is_accepted: bool = match acceptance {
                Acceptance::Always => true,
                Acceptance::IfSuccessful => failure.is_none(),
                Acceptance::IfPrinted { index, allows_failure } => {
                    let format = format.filter(|_| allows_failure || failure.is_none());
                    match format.and_then(|format| finished.get_printed_module(index, format)) {
                        Some(module) => {
                            return Ok(Some(Capture { finished, module: Some(Ok(module)) }));
                        }
                        None => false,
                    }
                }
                Acceptance::IfScheduled(counts) => match parse_pass_arguments(log) {
                    Some(scheduled) => counts.iter().all(|(name, count)| {
                        scheduled.iter().filter(|pass| *pass == name).count() == *count
                    }),
                    None => !log.contains("is not registered"),
                },
            };
            if is_accepted {
                let module = format.map(|format| {
                    failure.clone().map_or_else(|| Ok(finished.get_module(format)), Err)
                });
                return Ok(Some(Capture { finished, module }));
            }
        }
        Ok(None)
    }

    /// Runs a request for [`Product::Dumps`], which is not cached, and calls `on_dump` for each
    /// dump. Also returns the lines that LLVM printed after the last one.
    pub fn stream_dumps(
        &self,
        request: &CaptureRequest,
        on_dump: impl FnMut(Dump) + Send,
    ) -> Result<(Output, Vec<String>), Error> {
        let mut reader = DumpReader::new(on_dump);
        if let Product::Dumps { selection, .. } = &request.product {
            reader.keeps_locations = selection.has_locations;
            reader.keeps_slots = selection.has_identities;
        }
        let invocation: Invocation = self.get_invocation(request);
        let output: Output = invocation.stream(self.cancel, |line: &str| reader.read(line))?;
        Ok((output, reader.finish()))
    }

    /// The last resort for `request`, which needs no more than llc has.
    pub fn get_invocation(&self, request: &CaptureRequest) -> Invocation {
        self.plan(request).last().map_or_else(|| self.base.clone(), |(invocation, _)| invocation)
    }

    fn plan(&self, request: &CaptureRequest) -> impl Iterator<Item = (Invocation, Acceptance)> {
        let plan = plan_invocations(request, self.pipeline, self.base.get_capabilities());
        plan.into_iter().map(|PlannedInvocation { action, options, use_worker, acceptance }| {
            let invocation: Invocation = Invocation {
                input: request.segment.input.clone(),
                action,
                options: [self.base.options.clone(), options].concat(),
                use_worker,
                ..self.base.clone()
            };
            (invocation, acceptance)
        })
    }
}
