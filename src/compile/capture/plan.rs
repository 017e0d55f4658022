//! Choosing the LLVM invocations for a request. This is pure: it starts no process.

use super::request::{CaptureRequest, DumpSelection, PassBoundary, Product};
use crate::llvm::{
    Action, Capabilities, Format, Pass, PassKind, PassPoint, PassRole, Pipeline, PrinterPoint, Side,
};

/// The pass that makes LLVM compile each callee in front of its callers.
const CALL_GRAPH_ORDER: &str = "DummyCGSCCPass";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedInvocation {
    pub action: Action,
    /// LLVM options after the user's own.
    pub options: Vec<String>,
    /// Use the worker even if there is an llc.
    pub use_worker: bool,
    pub acceptance: Acceptance,
}

/// When the output of an invocation answers the request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Acceptance {
    Always,
    IfSuccessful,
    /// If the module at the printer with this index was printed.
    IfPrinted {
        index: usize,
        allows_failure: bool,
    },
    /// If LLVM scheduled each named pass so often. A stop that it never reaches is no error to LLVM.
    IfScheduled(Vec<(String, usize)>),
}

/// The invocations to try for `request`, in order, until one is accepted.
pub fn plan_invocations(
    request: &CaptureRequest,
    pipeline: &Pipeline,
    capabilities: Capabilities,
) -> Vec<PlannedInvocation> {
    let planner: Planner = Planner { request, pipeline, capabilities };
    match &request.product {
        Product::Assembly => {
            let shared = planner.plan_shared(Format::Mir, |_| Some(Acceptance::IfSuccessful));
            shared.into_iter().chain([planner.plan_compile(Vec::new(), None)]).collect()
        }
        &Product::Module(boundary) => planner.plan_module(boundary),
        &Product::OrderedStop(boundary) => {
            let mut stops: Vec<PlannedInvocation> = planner.plan_stops(boundary);
            for planned in &mut stops {
                if let Action::Compile { start, stop: Some(stop) } = planned.action.clone()
                    && boundary.get_format(pipeline) == Format::Ir
                {
                    planned.action = Action::OrderedIr { start, stop };
                    planned.use_worker = capabilities.has_worker;
                }
            }
            stops
        }
        &Product::VerifiedStop(boundary) => {
            let stops = planner.plan_stops(boundary).into_iter();
            stops.map(|planned| planned.with_option("-verify-machineinstrs")).collect()
        }
        &Product::PassOutput(index) => {
            vec![planner.plan_action(pipeline.get_isolated_action(&pipeline.passes[index]))]
        }
        Product::Dumps { end, stop, selection } => {
            vec![planner.plan_dumps(*end, stop.clone(), selection)]
        }
    }
}

/// Whether only a run to the end of the pipeline has the real compile's code at `pass`.
///
/// LLVM allocates a caller's registers knowing which ones each callee uses. It learns that near the
/// end of the callee's pipeline, so a run that stops early allocates other registers.
pub fn needs_complete_run(pipeline: &Pipeline, pass: &Pass) -> bool {
    pipeline.find_role(PassRole::Allocator).is_some_and(|first: &Pass| first.index <= pass.index)
}

impl PlannedInvocation {
    fn with_option(mut self, option: &str) -> Self {
        self.options.push(option.to_owned());
        self
    }
}

struct Planner<'a> {
    request: &'a CaptureRequest,
    pipeline: &'a Pipeline,
    capabilities: Capabilities,
}

impl Planner<'_> {
    fn plan_action(&self, action: Action) -> PlannedInvocation {
        let CaptureRequest { options, skipped_passes, .. } = self.request;
        let mut options: Vec<String> = options.clone();
        if !skipped_passes.is_empty() && self.capabilities.disables_passes {
            options.push(format!("-opt-disable={}", skipped_passes.join(",")));
            let is_verbose: bool = self.capabilities.logs_optional_passes;
            options.extend(is_verbose.then(|| "-opt-bisect-verbose=0".to_owned()));
        }
        PlannedInvocation { action, options, use_worker: false, acceptance: Acceptance::Always }
    }

    fn plan_compile(
        &self,
        printers: Vec<PassBoundary>,
        stop: Option<PassPoint>,
    ) -> PlannedInvocation {
        let start: Option<PassPoint> = self.request.segment.start.clone();
        let leading_passes: Vec<String> = self.list_leading_passes();
        let to_printer = |boundary: PassBoundary| PrinterPoint {
            point: self.get_point(boundary),
            format: boundary.get_format(self.pipeline),
        };
        let printers: Vec<PrinterPoint> = printers.into_iter().map(to_printer).collect();
        self.plan_action(if leading_passes.is_empty() && printers.is_empty() {
            Action::Compile { start, stop }
        } else {
            Action::Instrumented { start, leading_passes, printers, stop }
        })
    }

    /// One invocation that prints the module at each shared boundary whose code is in `format`.
    fn plan_shared(
        &self,
        format: Format,
        get_acceptance: impl FnOnce(&[PassBoundary]) -> Option<Acceptance>,
    ) -> Option<PlannedInvocation> {
        let mut boundaries: Vec<PassBoundary> = self.request.shared_boundaries.clone();
        boundaries.retain(|boundary| boundary.get_format(self.pipeline) == format);
        if boundaries.is_empty() || !self.capabilities.has_worker {
            return None;
        }
        let acceptance: Acceptance = get_acceptance(&boundaries)?;
        let isel = self.pipeline.passes.iter().find(|pass| pass.reads != pass.writes);
        let stop = isel.filter(|_| format == Format::Ir).map(|pass| pass.get_point(Side::Before));
        Some(PlannedInvocation { acceptance, ..self.plan_compile(boundaries, stop) })
    }

    fn plan_module(&self, boundary: PassBoundary) -> Vec<PlannedInvocation> {
        let find_printer = |boundaries: &[PassBoundary]| {
            let index: usize = boundaries.iter().position(|shared| *shared == boundary)?;
            Some(Acceptance::IfPrinted { index, allows_failure: false })
        };
        let shared = self.plan_shared(boundary.get_format(self.pipeline), find_printer);
        let pass: &Pass = &self.pipeline.passes[boundary.index];
        let complete =
            (self.needs_complete_run(pass) && self.pipeline.runs_once(pass)).then(|| {
                let sides =
                    [Side::Before, Side::After].map(|side| PassBoundary { side, ..boundary });
                let index: usize = usize::from(boundary.side == Side::After);
                let acceptance: Acceptance = Acceptance::IfPrinted { index, allows_failure: true };
                PlannedInvocation { acceptance, ..self.plan_compile(sides.into(), None) }
            });
        shared.into_iter().chain(complete).chain(self.plan_stops(boundary)).collect()
    }

    fn plan_stops(&self, boundary: PassBoundary) -> Vec<PlannedInvocation> {
        let (pipeline, segment) = (self.pipeline, &self.request.segment);
        let (pass, end): (&Pass, usize) = (&pipeline.passes[boundary.index], boundary.get_end());
        if let Some(list) = &pipeline.list {
            let action: Action = Action::List(list.slice(segment.first_pass.min(end)..end));
            return vec![PlannedInvocation { options: Vec::new(), ..self.plan_action(action) }];
        }
        if segment.input.format == Format::Mir && segment.first_pass == pass.index {
            let is_input: bool = boundary.side == Side::Before;
            let action: Action =
                if is_input { Action::Normalize } else { pipeline.get_isolated_action(pass) };
            return vec![self.plan_action(action)];
        }
        let expected: &[Pass] = pipeline.passes.get(segment.first_pass..end).unwrap_or_default();
        // The last pass is scheduled wherever LLVM stops, and so are instances of the verifier.
        let late_pass = pipeline.list_transforms().rev().skip(1).find(|late| late.id == late.name);
        let count_instances = |pass: &Pass| {
            (pass.name.clone(), expected.iter().filter(|other| other.name == pass.name).count())
        };
        let counts: Vec<_> = [pass].into_iter().chain(late_pass).map(count_instances).collect();
        // llc numbers only the instances that it adds itself, so the number may be lower there.
        let instances = pipeline.passes[..=pass.index].iter().rev();
        let plan_stop = |instance: &Pass| PlannedInvocation {
            acceptance: Acceptance::IfScheduled(counts.clone()),
            ..self
                .plan_compile(Vec::new(), Some(instance.get_point(boundary.side)))
                .with_option("-debug-pass=Arguments")
        };
        instances.filter(|instance| instance.name == pass.name).map(plan_stop).collect()
    }

    fn plan_dumps(
        &self,
        end: usize,
        stop: Option<PassPoint>,
        selection: &DumpSelection,
    ) -> PlannedInvocation {
        let next = self.pipeline.passes.get(end).filter(|pass| !self.needs_complete_run(pass));
        let stop: Option<PassPoint> =
            stop.or_else(|| next.map(|pass| pass.get_point(Side::Before)));
        let use_worker: bool = self.capabilities.has_worker;
        let mut planned = PlannedInvocation { use_worker, ..self.plan_compile(Vec::new(), stop) };

        let passes = self.pipeline.passes[self.request.segment.first_pass..end].iter();
        let passes: Vec<&Pass> = passes.filter(|pass| selection.includes(pass)).collect();
        let has_every_pass: bool = selection.pass_names.is_none();
        let has_dump = |pass: &&Pass| pass.kind != PassKind::NoDump;
        // llc writes a few bytes at a time, so it prints machine code only where that has changed.
        let (on_change, after): (Vec<&Pass>, Vec<&Pass>) = (passes.iter().copied())
            .filter(has_dump)
            .partition(|pass| !use_worker && has_every_pass && pass.writes == Format::Mir);
        // The result of a pass with no dump is the next one's input. Next to a module pass, the
        // other functions have been processed, and their edits of globals are not this pass's.
        let successors = passes.array_windows().filter(|[left, right]| left.kind != right.kind);
        let before = passes.first().into_iter().chain(successors.map(|[_, right]| right));
        let before: Vec<&Pass> =
            before.copied().filter(|pass| has_dump(pass) && has_every_pass).collect();
        let format_list = |option: &str, passes: &[&Pass]| {
            let names: Vec<&str> = passes.iter().map(|pass| pass.name.as_str()).collect();
            (!names.is_empty()).then(|| format!("{option}={}", names.join(",")))
        };
        // The filter is a list, so it cannot hold a comma. `*` makes a module pass print it whole.
        let function = selection.function.as_ref().filter(|name| !name.contains(','));
        let has_addresses: bool = selection.has_identities && self.capabilities.prints_addresses;
        let options: [Option<String>; 7] = [
            has_addresses.then(|| "-print-mi-addrs".to_owned()),
            has_addresses.then(|| "-print-inst-addrs".to_owned()),
            format_list("-print-after", &after),
            format_list("-print-before", &before),
            (!on_change.is_empty()).then(|| "-print-changed".to_owned()),
            selection.has_module_scope.then(|| "-print-module-scope".to_owned()),
            function.map(|name| format!("-filter-print-funcs={name},*")),
        ];
        planned.options.extend(options.into_iter().flatten());
        planned
    }

    /// The passes to repeat when machine code is resumed, so that callers are compiled after their
    /// callees and know the registers that those use.
    fn list_leading_passes(&self) -> Vec<String> {
        let first_pass: usize = self.request.segment.first_pass;
        let first: Option<&Pass> = self.pipeline.passes.get(first_pass);
        if !self.preserves_calls() || first.is_none_or(|pass| pass.reads != Format::Mir) {
            return Vec::new();
        }
        let find_earlier =
            |role: PassRole| self.pipeline.find_role(role).filter(|pass| pass.index < first_pass);
        let propagation: Option<&Pass> = find_earlier(PassRole::RegisterUsagePropagation)
            .filter(|_| find_earlier(PassRole::Allocator).is_none());
        let names = [CALL_GRAPH_ORDER].into_iter().chain(propagation.map(|pass| &*pass.name));
        names.map(str::to_owned).collect()
    }

    fn needs_complete_run(&self, pass: &Pass) -> bool {
        self.preserves_calls() && needs_complete_run(self.pipeline, pass)
    }

    fn preserves_calls(&self) -> bool {
        self.request.has_calls && self.capabilities.has_worker
    }

    fn get_point(&self, boundary: PassBoundary) -> PassPoint {
        self.pipeline.passes[boundary.index].get_point(boundary.side)
    }
}

#[cfg(test)]
#[path = "plan_tests.rs"]
mod tests;
