//! A loaded module under one configuration: its input, and invocations of LLVM on it.

use std::sync::Arc;

use super::attributes::apply_attributes;
use super::capture::{CaptureRequest, InvocationOutput, Product, Runner, Segment};
use super::config::CompileConfig;
use super::error::Error;
use super::load::LoadedModule;
use super::module_state::ModuleState;
use super::what_if::WhatIf;
use crate::cancel::CancellationToken;
use crate::llvm::{Action, Invocation, ModuleBuffer, Pass};
use crate::steppers::{Judge, Settings, Stepper};

#[derive(Clone)]
pub struct CompileContext {
    pub module: Arc<LoadedModule>,
    pub(super) config: CompileConfig,
    pub cancel: CancellationToken,
}

impl CompileContext {
    pub fn what_if(&self) -> &WhatIf {
        &self.config.what_if
    }

    /// Whether the what-if requests anything in this pipeline, which may yet leave the code as it is.
    pub fn is_what_if(&self) -> bool {
        !self.what_if().attributes.is_empty()
            || self.module.pipeline.passes.first().is_some_and(|pass| self.has_override_from(pass))
    }

    /// Whether the what-if requests anything in `pass` or a later one.
    pub fn has_override_from(&self, pass: &Pass) -> bool {
        let mut passes = self.module.pipeline.passes[pass.index..].iter();
        !self.what_if().options.is_empty()
            || passes.any(|pass: &Pass| self.skips(pass) || self.may_be_cut_at(pass))
    }

    /// False for a function that is not among the extracted ones.
    pub fn contains_function(&self, function: &str) -> bool {
        let extracted: &[String] = &self.config.extracted;
        extracted.is_empty() || extracted.iter().any(|name: &String| name == function)
    }

    /// The stepper of `pass`, unless the what-if disables that pass.
    pub fn find_stepper(&self, pass: &Pass) -> Option<&'static dyn Stepper> {
        self.module.find_stepper(pass).filter(|_| !self.skips(pass))
    }

    /// The module as LLVM reads it.
    pub fn read_input(&self) -> Result<Arc<ModuleState>, Error> {
        let input = self.module.read_module(&self.get_input_buffer()?, &self.cancel);
        if input.is_err() {
            // Only the whole file has the user's line numbers.
            self.module.read_module(&self.module.full_module, &self.cancel)?;
        }
        input
    }

    /// The stepper of `pass`, if its outcome is code from which LLVM can resume.
    pub(super) fn find_code_stepper(&self, pass: &Pass) -> Option<&'static dyn Stepper> {
        self.find_stepper(pass).filter(|stepper| matches!(stepper.judge(), Judge::Code(_)))
    }

    pub(super) fn skips(&self, pass: &Pass) -> bool {
        pass.is_optional && self.what_if().skipped.contains(&pass.name)
    }

    pub(super) fn overrides_rule_of(&self, stepper: &dyn Stepper) -> bool {
        let settings: Settings = self.get_settings(self.what_if());
        stepper.rules().iter().any(|rule| settings.departs_from_default(rule))
    }

    pub(super) fn get_settings(&self, overrides: &WhatIf) -> Settings {
        Settings { release: self.module.release, overrides: overrides.rules.clone() }
    }

    /// Whether the pipeline can be cut at `pass`. Only a compile up to `pass` tells whether it is.
    pub(super) fn may_be_cut_at(&self, pass: &Pass) -> bool {
        let module: &LoadedModule = &self.module;
        if self.config.forced_cuts.contains(&pass.index) {
            return true;
        }
        if pass.index < self.config.resumed_at.unwrap_or(module.first_pass) {
            return false;
        }
        if self.skips(pass) {
            return !module.can_disable_passes() || module.pipeline.list.is_some();
        }
        let mut flips = self.what_if().flips.iter().filter_map(|flip| module.locate_flip(flip));
        self.find_code_stepper(pass).is_some_and(|stepper: &dyn Stepper| {
            self.overrides_rule_of(stepper) || flips.any(|(_, flipped)| flipped == pass)
        })
    }

    /// A copy whose configuration `edit` has changed.
    pub(super) fn with_config(&self, edit: impl FnOnce(&mut CompileConfig)) -> Self {
        let mut context: Self = self.clone();
        context.config.shared_boundaries.clear();
        edit(&mut context.config);
        context
    }

    /// Only `functions` and their callees, in a module of their own.
    pub(super) fn with_extracted(&self, functions: Vec<String>) -> Self {
        self.with_config(|config| config.extracted = functions)
    }

    pub(super) fn with_input(&self, input: ModuleBuffer) -> Self {
        self.with_config(|config| config.input_override = Some(input))
    }

    /// The passes from `pass` on, run on `input`.
    pub(super) fn resume_at(&self, pass: &Pass, input: ModuleBuffer) -> Self {
        self.with_config(|config| {
            config.forced_cuts.retain(|&cut: &usize| cut >= pass.index);
            (config.input_override, config.resumed_at) = (Some(input), Some(pass.index));
        })
    }

    /// The module that LLVM is given.
    pub(super) fn get_input_buffer(&self) -> Result<ModuleBuffer, Error> {
        let CompileConfig { input_override, extracted, what_if, .. } = &self.config;
        match input_override {
            Some(input) => Ok(input.clone()),
            None if what_if.attributes.is_empty() => self.module.extract(extracted, &self.cancel),
            None => apply_attributes(&self.module, &self.config, &self.cancel),
        }
    }

    pub(super) fn get_runner(&self) -> Runner<'_> {
        let LoadedModule { driver, base, pipeline, .. } = &*self.module;
        Runner { cache: &driver.invocations, base, pipeline, cancel: &self.cancel }
    }

    pub(super) fn build_request(&self, segment: Segment, product: Product) -> CaptureRequest {
        CaptureRequest {
            segment,
            product,
            options: self.what_if().options.iter().cloned().collect(),
            skipped_passes: self.what_if().skipped.iter().cloned().collect(),
            shared_boundaries: self.config.shared_boundaries.clone(),
            has_calls: self.module.has_calls(),
        }
    }

    pub(super) fn run(&self, invocation: &Invocation) -> Result<Arc<InvocationOutput>, Error> {
        self.module.driver.invocations.run(invocation, &self.cancel)
    }

    /// Runs `action` on `input` for this target, with `options` in place of the user's.
    pub(super) fn run_tool(
        &self,
        input: &ModuleBuffer,
        action: Action,
        options: &[&str],
    ) -> Result<Arc<InvocationOutput>, Error> {
        let options: Vec<String> = options.iter().map(ToString::to_string).collect();
        self.run(&Invocation { options, ..self.module.create_invocation(input, action) })
    }

    /// The index past the last pass of llc's pipeline.
    pub(super) fn get_pipeline_end(&self) -> Result<usize, Error> {
        let reason: &str = "this RUN line runs a list of passes, which gives no assembly; pipeline mode runs all of llc";
        match self.module.pipeline.list {
            None => Ok(self.module.pipeline.passes.len()),
            Some(_) => Err(Error::Unavailable(reason.to_owned())),
        }
    }
}
