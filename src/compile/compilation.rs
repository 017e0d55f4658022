//! One module under one what-if: its code at any boundary, its timelines, traces and assembly.
//!
//! This is the interface that queries use. Nothing below it calls back into it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use itertools::Itertools;

use super::capture::{InvocationOutput, PassBoundary, Product};
use super::config::CompileConfig;
use super::context::CompileContext;
use super::error::{Error, optional};
use super::failure::{self, PartialAssembly};
use super::load::{self, Batch, LoadedModule, MAX_UNSPLIT_INSTRUCTIONS, parse_option_name};
use super::module_state::ModuleState;
use super::observe::{self, AllocationDumps};
use super::pass_trace::PassTrace;
use super::what_if::WhatIf;
use super::{crossing, step, suggestions, validate};
use crate::cancel::CancellationToken;
use crate::code::asm::{self, AsmFunction};
use crate::llvm::{Action, Format, Invocation, ModuleBuffer, Pass, ProbeKernel, Side, Tool};
use crate::steppers::{Answers, Need};
use crate::timeline::{Failure, InstructionProvenance, Locations, Timeline};
use crate::trace::Lever;

#[derive(Clone)]
pub struct Compilation(CompileContext);

impl Deref for Compilation {
    type Target = CompileContext;

    fn deref(&self) -> &CompileContext {
        &self.0
    }
}

impl DerefMut for Compilation {
    fn deref_mut(&mut self) -> &mut CompileContext {
        &mut self.0
    }
}

impl Compilation {
    /// The whole module under `what_if`.
    pub fn new(module: &Arc<LoadedModule>, what_if: &WhatIf, cancel: &CancellationToken) -> Self {
        let config = CompileConfig { what_if: what_if.clone(), ..CompileConfig::default() };
        Self(CompileContext { module: Arc::clone(module), config, cancel: cancel.clone() })
    }

    /// The same what-if on a module that gives `function` the same code, and costs little more.
    pub fn for_function(&self, function: &str) -> Self {
        let functions: [&str; 1] = [function];
        let batch: Option<Batch> = self.plan_batches(&functions, MAX_UNSPLIT_INSTRUCTIONS).pop();
        batch.map_or_else(|| self.clone(), |batch: Batch| self.with_batch(batch))
    }

    /// The same compilation, which takes both sides of all `passes` from one compile if it can.
    pub fn with_shared_capture(&self, passes: &[&Pass]) -> Self {
        let module: &LoadedModule = &self.module;
        // LLVM counts the instances of a pass from where it starts.
        let is_uninterrupted: bool = module.ends_in_assembly()
            && module.first_pass == 0
            && self.config.resumed_at.is_none()
            && !module.pipeline.passes.iter().any(|pass: &Pass| self.may_be_cut_at(pass));
        let sides = passes.iter().filter(|_| is_uninterrupted).flat_map(|pass: &&Pass| {
            [Side::Before, Side::After].map(|side| PassBoundary::new(&module.pipeline, pass, side))
        });
        Self(self.with_config(|config| config.shared_boundaries = sides.unique().collect()))
    }

    /// No what-if, but stopped and resumed at the same passes, which can itself change the code.
    pub fn get_baseline(&self) -> Self {
        self.with_what_if_and_cuts(&WhatIf::default(), self)
    }

    /// The same what-if, stopped and resumed wherever `other` is.
    pub fn with_cuts_of(&self, other: &Self) -> Self {
        other.with_what_if_and_cuts(self.what_if(), other)
    }

    /// Itself, but stopped and resumed wherever `other` is if the two differ only in their what-ifs.
    /// Then a comparison shows the effect of the what-if, and not that of resuming.
    pub fn cut_for_comparison_with(&self, other: &Self) -> Self {
        if self.module.is_same_compile(&other.module) {
            self.with_what_if_and_cuts(self.what_if(), other)
        } else {
            self.clone()
        }
    }

    /// The same what-if as llc alone can apply it, on the IR that clang gives without it.
    pub fn without_middle_end(&self) -> Self {
        Self(self.with_config(|config| config.skips_middle_end = true))
    }

    /// Itself, or if LLVM crashes on other functions than `function`, the module without those.
    pub fn without_crashing_functions(&self, function: &str) -> Result<Self, Error> {
        let compiled = optional(self.compile_partial_assembly())?
            .and_then(|partial: PartialAssembly| partial.compiled_functions);
        let compiled = compiled.filter(|names| names.iter().any(|name: &String| name == function));
        Ok(compiled.map_or_else(|| self.clone(), |names| Self(self.with_extracted(names))))
    }

    /// The compilation with a change that a stepper has suggested for `function` in `pass`.
    pub fn apply_suggestion(
        &self,
        function: &str,
        pass: &Pass,
        suggestion: &Lever,
    ) -> Result<Self, Error> {
        self.attribute(suggestions::apply_suggestion(self, function, pass, suggestion)).map(Self)
    }

    /// The passes that LLVM does not run itself, because the what-if changes their result.
    pub fn get_cuts(&self) -> impl Iterator<Item = &Pass> {
        step::list_cuts_before(self, usize::MAX)
    }

    /// Whether some stepper gives other code than under `other`'s what-if. It costs no compile.
    pub fn has_other_stepper_output(&self, other: &Self) -> Result<bool, Error> {
        let other: Self = other.with_cuts_of(self);
        if !other.get_cuts().eq(self.get_cuts()) {
            return Ok(true);
        }
        for pass in self.get_cuts() {
            if self.get_pass_result(pass)?.get_buffer() != other.get_pass_result(pass)?.get_buffer()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The assembly that `other` makes, from `entry` on, of this one's code before `exit`. `None`
    /// if either cannot stop or start there, or `other` rejects the code.
    pub fn compile_mixed_pipeline(
        &self,
        exit: &Pass,
        other: &Self,
        entry: &Pass,
    ) -> Result<Option<Arc<asm::File>>, Error> {
        self.attribute(crossing::compile_mixed_pipeline((self, exit), (other, entry)))
    }

    /// All arguments with which plain llc compiles the file so, and those that the what-if adds.
    pub fn get_llc_arguments(&self) -> Result<(Vec<String>, Vec<String>), Error> {
        let segment = self.attribute(step::find_segment(self, self.module.first_pass))?;
        let request = self.build_request(segment, Product::Assembly);
        let invocation: Invocation = self.get_runner().get_invocation(&request);
        let (mut arguments, level) =
            (invocation.get_arguments(), self.module.get_optimization_level().to_owned());
        arguments.extend((!arguments.contains(&level)).then_some(level));
        Ok((arguments, invocation.options[self.module.base.options.len()..].to_vec()))
    }

    /// Whether this LLVM knows `option`, and has not been given it yet.
    pub fn can_add_option(&self, option: &str) -> Result<bool, Error> {
        let (LoadedModule { driver, base, .. }, name) = (&*self.module, parse_option_name(option));
        let mut given = base.options.iter().chain(&self.what_if().options);
        let known = driver.get_options(&base.toolchain, Some(Tool::Llc), &self.cancel)?;
        Ok(!given.any(|option: &String| parse_option_name(option) == name)
            && name.is_some_and(|name: &str| known.contains(name)))
    }

    /// The module that LLVM has on one side of `pass`.
    pub fn capture_module(&self, pass: &Pass, side: Side) -> Result<Arc<ModuleState>, Error> {
        self.attribute(step::capture_module(self, pass, side))
    }

    /// The module on one side of any pass, as LLVM can read it back. After a pass whose stepper
    /// edits code, it is the stepper's output.
    pub fn emit_module(&self, pass: &Pass, side: Side) -> Result<Arc<str>, Error> {
        let is_input: bool = side == Side::Before;
        let module =
            if is_input { self.capture_module(pass, side) } else { self.get_pass_result(pass) };
        let module = module.or_else(|error: Error| {
            if !matches!(step::capture_stop(self, (pass, side), Product::Module), Ok(None)) {
                return Err(error);
            }
            observe::replay_passes(self, pass.index + usize::from(!is_input))?.ok_or(error)
        });
        Ok(self.attribute(module)?.get_text())
    }

    /// The invocation for the last segment: the whole pipeline, unless the what-if cuts it.
    pub fn get_assembly_invocation(&self) -> Result<Invocation, Error> {
        Ok(self.get_runner().get_invocation(&self.attribute(step::build_assembly_request(self))?))
    }

    /// The output of the invocation that ends in assembly.
    pub fn compile_to_assembly(&self) -> Result<Arc<InvocationOutput>, Error> {
        failure::compile_to_assembly(self)
    }

    /// The same, or if LLVM fails, as much assembly as it can still give.
    pub fn compile_partial_assembly(&self) -> Result<PartialAssembly, Error> {
        self.attribute(failure::compile_partial_assembly(self))
    }

    /// It may exist although LLVM fails.
    pub fn get_function_assembly(&self, function: &str) -> Result<Arc<AsmFunction>, Error> {
        let PartialAssembly { finished, failure, .. } = self.compile_partial_assembly()?;
        let code: Option<Arc<AsmFunction>> = finished.get_assembly().function(function).cloned();
        code.ok_or_else(|| failure.unwrap_or_else(|| Error::missing_assembly(function)))
    }

    /// The failure in the listed passes or after them, on the way to the assembly.
    pub fn find_failure(&self) -> Result<Option<Failure>, Error> {
        self.attribute(failure::find_failure(self))
    }

    /// The shortest invocation that fails as this compile does, if `pass` is at fault.
    pub fn find_failing_invocation(&self, pass: &Pass) -> Result<Option<Invocation>, Error> {
        self.attribute(failure::find_failing_invocation(self, pass))
    }

    /// Compiles `kernels` for this target. They need none of the user's options, and might fail
    /// with them.
    pub fn compile_probe_kernels(
        &self,
        kernels: &[ProbeKernel],
    ) -> Result<Arc<InvocationOutput>, Error> {
        let module: ModuleBuffer =
            ModuleBuffer::from_text(Format::Ir, ProbeKernel::module(kernels));
        self.run_tool(&module, Action::Compile { start: None, stop: None }, &[])
    }

    /// The results of LLVM's analyses for `function` in `before`, which is the input of `pass`.
    pub fn collect_analyses(
        &self,
        requests: &[Need],
        before: &ModuleState,
        function: &str,
        pass: &Pass,
    ) -> Result<Answers, Error> {
        let capture_output = || self.capture_module(pass, Side::After);
        step::collect_analyses(self, requests, (before, &capture_output), function, pass)
    }

    /// A crash or hang is part of the timeline, not an error.
    pub fn get_timeline(&self, function: &str) -> Result<Arc<Timeline>, Error> {
        self.stream_timeline(function, |_| {})
    }

    /// The same. Unless it is cached, `show` gets each partial timeline.
    pub fn stream_timeline(
        &self,
        function: &str,
        show: impl FnMut(&Timeline) + Send,
    ) -> Result<Arc<Timeline>, Error> {
        let timeline = observe::get_timeline(self, function, self.module.end_pass, show);
        self.complete_timeline(function, self.attribute(timeline)?)
    }

    /// Wherever the listed passes end, this continues to the end of the pipeline.
    pub fn get_timeline_to_assembly(&self, function: &str) -> Result<Arc<Timeline>, Error> {
        self.attribute(observe::get_timeline(self, function, self.get_pipeline_end()?, |_| {}))
    }

    /// What each instruction comes from, at every pass to the end of the pipeline.
    pub fn get_provenance(&self, function: &str) -> Result<Arc<InstructionProvenance>, Error> {
        self.attribute(observe::get_provenance(self, function))
    }

    pub fn get_locations(&self, function: &str) -> Result<Arc<Locations>, Error> {
        self.attribute(observe::get_locations(self, function))
    }

    /// The output of the selector `pass`, had each IR instruction a debug location of its own.
    pub fn select_with_locations(&self, pass: &Pass) -> Result<Arc<ModuleState>, Error> {
        self.attribute(observe::select_with_locations(self, pass))
    }

    /// The machine code of each of `functions` around register allocation.
    pub fn capture_allocations(&self, functions: &[&str]) -> Result<Vec<AllocationDumps>, Error> {
        self.attribute(observe::capture_allocations(self, functions))
    }

    /// The steps of a pass: its stepper's, or else the edits that it was seen to make.
    pub fn get_trace(&self, function: &str, pass: &Pass) -> Result<Arc<PassTrace>, Error> {
        let traced: Arc<PassTrace> = self.get_truncated_trace(function, pass)?;
        if traced.trace.is_cut_short {
            return Err(Error::too_many_steps(&self.module.name, function, pass));
        }
        Ok(traced)
    }

    /// The same, but a trace past the limit is truncated and `unchecked`.
    pub fn get_truncated_trace(
        &self,
        function: &str,
        pass: &Pass,
    ) -> Result<Arc<PassTrace>, Error> {
        let compute = || match self.find_stepper(pass) {
            Some(stepper) => self.attribute(validate::trace_pass(self, stepper, function, pass)),
            None => PassTrace::from_timeline(&*self.get_timeline(function)?, function, pass),
        };
        let key = (self.config.clone(), function.to_owned(), pass.index);
        self.module.caches.traces.get(&key, &self.cancel, || compute().map(Arc::new))
    }

    /// For a caller that needs many traces once each.
    pub fn evict_trace(&self, function: &str, pass: &Pass) {
        self.module.caches.traces.evict(&(self.config.clone(), function.to_owned(), pass.index));
    }

    /// A compilation that is already extracted, or has another input, is not split further.
    pub(super) fn plan_batches<'a>(&self, functions: &'a [&str], size: usize) -> Vec<Batch<'a>> {
        let is_file: bool =
            self.config.extracted.is_empty() && self.config.input_override.is_none();
        let size: usize = if is_file { size } else { usize::MAX };
        load::plan_batches(&self.module, self.what_if(), functions, size)
    }

    pub(super) fn with_batch(&self, batch: Batch) -> Self {
        if batch.extracted.is_empty() {
            self.clone()
        } else {
            Self(self.with_extracted(batch.extracted))
        }
    }

    pub(super) fn record_timelines(&self, functions: &[&str]) -> Result<Vec<Arc<Timeline>>, Error> {
        let timelines = self.attribute(observe::record_timelines(self, functions))?;
        let timelines = functions.iter().zip(timelines);
        timelines.map(|(function, timeline)| self.complete_timeline(function, timeline)).collect()
    }

    /// If a crash in another function has truncated `timeline`, records it without that function.
    /// So it does not depend on which functions are compiled together.
    fn complete_timeline(
        &self,
        function: &str,
        timeline: Arc<Timeline>,
    ) -> Result<Arc<Timeline>, Error> {
        let is_truncated: bool = timeline.entries.len() < self.module.get_passes().len();
        let is_unrelated = |failure: &Failure| {
            failure.failing_pass.is_none()
                && failure.function.as_ref().is_some_and(|f| f != function)
        };
        if !is_truncated || !timeline.failure.as_ref().is_some_and(is_unrelated) {
            return Ok(timeline);
        }
        let rest: Self = self.without_crashing_functions(function)?;
        if rest.config == self.config {
            return Ok(timeline);
        }
        let complete: Timeline = Arc::unwrap_or_clone(rest.get_timeline(function)?);
        Ok(Arc::new(Timeline { failure: timeline.failure.clone(), ..complete }))
    }

    fn get_pass_result(&self, pass: &Pass) -> Result<Arc<ModuleState>, Error> {
        self.attribute(step::get_pass_result(self, pass))
    }

    fn with_what_if_and_cuts(&self, what_if: &WhatIf, cut: &Self) -> Self {
        let forced_cuts: Vec<usize> = cut.get_cuts().map(|pass: &Pass| pass.index).collect();
        Self(self.with_config(|config: &mut CompileConfig| {
            (config.what_if, config.forced_cuts) = (what_if.clone(), forced_cuts);
        }))
    }

    /// Every error of the layers below passes through here, so that it names its cause.
    fn attribute<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error: Error| failure::attribute_error(self, error))
    }
}
