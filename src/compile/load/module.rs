//! One load of the file. It never changes; a reload makes another.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use regex::regex;

use super::caches::Caches;
use super::command::Provenance;
use super::driver::Driver;
use super::pass_selection::{find_pass, matches_site};
use super::reading::describe_rejection;
use super::request::{Mode, Request};
use crate::cancel::CancellationToken;
use crate::code::{IgnoreFlags, Language, ir, normalize_line};
use crate::compile::cache::Cache;
use crate::compile::capture::InvocationOutput;
use crate::compile::error::{Error, format_suggestion};
use crate::compile::module_state::ModuleState;
use crate::compile::what_if::{Attributes, WhatIf};
use crate::gpu::Gpu;
use crate::input::{Hints, downgrade_code, downgrade_triple, upgrade_code};
use crate::llvm::{
    self, Action, FailedCheck, Format, Invocation, ModuleBuffer, Pass, PassPoint, Pipeline, Target,
};
use crate::steppers::{Site, Stepper};
use crate::trace::DecisionId;

pub struct LoadedModule {
    pub name: String,
    pub functions: Vec<String>,
    pub mode: Mode,
    pub language: Language,
    /// The release whose behaviour is each rule's default.
    pub release: u32,
    pub pipeline: Arc<Pipeline>,
    pub provenance: Provenance,
    pub request: Request,
    pub loaded_at: SystemTime,
    pub(in crate::compile) driver: Driver,
    /// What every run has in common.
    pub(in crate::compile) base: Invocation,
    /// The file before LLVM has read it.
    pub source_module: Arc<ModuleState>,
    pub(in crate::compile) full_module: ModuleBuffer,
    pub(in crate::compile) first_pass: usize,
    pub(in crate::compile) end_pass: usize,
    /// Where a RUN line tells llc to start and to stop.
    pub(in crate::compile) start: Option<PassPoint>,
    pub(in crate::compile) stop: Option<PassPoint>,
    pub(in crate::compile) caches: Caches,
    /// The source file, compiled again with the attributes of a what-if.
    pub(in crate::compile) rebuilds: Cache<Attributes, Arc<Self>>,
}

impl LoadedModule {
    pub fn get_cpu(&self) -> &str {
        &self.base.target.cpu
    }

    pub fn get_toolchain_label(&self) -> String {
        self.base.toolchain.get_label()
    }

    /// The release of the LLVM itself, whichever's rules apply.
    pub fn get_toolchain_release(&self) -> u32 {
        self.base.toolchain.release
    }

    /// Whether an option turns a pass off.
    pub fn can_disable_passes(&self) -> bool {
        self.base.get_capabilities().disables_passes
    }

    /// The GPU that our copy of the file was given in place of its own.
    pub fn get_retargeted_cpu(&self) -> Option<&str> {
        self.request.cpu.as_ref().filter(|_| self.provenance.source.is_none())?;
        let cpu = Hints::from_module(&self.request.source.text().ok()?).cpu?;
        (cpu != self.get_cpu()).then(|| self.get_cpu())
    }

    /// The engine, the GPU and any options: what tells the two sides of a comparison apart.
    pub fn describe(&self) -> String {
        let parts = [
            self.get_toolchain_label(),
            self.get_cpu().to_owned(),
            self.base.target.features.clone(),
        ];
        parts
            .iter()
            .chain(&self.base.options)
            .filter(|part| !part.is_empty())
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Refuses what LLVM would pass over without a word: attributes with no IR to take them, or turning
    /// off an unknown or required pass.
    pub fn check_what_if(&self, what_if: &WhatIf) -> Result<(), Error> {
        if !what_if.attributes.is_empty() && self.source_module.module.definitions().is_empty() {
            let name = &self.name;
            return Err(Error::usage(format!(
                "{name}: attributes belong to IR, and the file has none"
            )));
        }
        what_if.skipped.iter().try_for_each(|name| {
            match find_pass(&self.name, &self.pipeline, self.driver.steppers, name)? {
                pass if pass.name != *name => Err(Error::usage(format!(
                    "a pass is turned off in all its runs: name it as `{}`",
                    pass.name
                ))),
                pass if !pass.is_optional => {
                    Err(Error::usage(format!("{name} cannot be turned off: LLVM requires it")))
                }
                _ => Ok(()),
            }
        })
    }

    /// What the timeline lists.
    pub fn get_passes(&self) -> &[Pass] {
        &self.pipeline.passes[self.first_pass..self.end_pass]
    }

    pub fn ends_in_assembly(&self) -> bool {
        self.mode == Mode::Pipeline && self.stop.is_none()
    }

    /// What to say beside an assembly that the RUN line itself does not get to.
    pub fn get_assembly_caveat(&self) -> Option<String> {
        let line = self
            .provenance
            .run_line
            .as_ref()
            .filter(|_| !self.ends_in_assembly() && self.pipeline.list.is_none())?;
        Some(format!(
            "RUN line {} ends early; the assembly is what the rest of llc makes of its result",
            line.number
        ))
    }

    /// As llc takes it: `-O2`.
    pub fn get_optimization_level(&self) -> &str {
        self.base
            .options
            .iter()
            .rfind(|option| option.starts_with("-O"))
            .map_or("-O2", String::as_str)
    }

    /// What LLVM prints when it does all that the timeline lists in one run, and that run.
    pub fn run_listed_passes(
        &self,
        cancel: &CancellationToken,
    ) -> Result<(Arc<str>, Arc<InvocationOutput>), Error> {
        let task = match (&self.pipeline.list, self.mode) {
            (Some(list), _) => Action::List(list.clone()),
            (None, Mode::Isolated) => self.pipeline.get_isolated_action(&self.get_passes()[0]),
            (None, Mode::Pipeline) => {
                Action::Compile { start: self.start.clone(), stop: self.stop.clone() }
            }
        };
        let finished = self
            .driver
            .invocations
            .run(&self.create_invocation(&self.full_module, task), cancel)?;
        // Where we stand in for opt, llc has wrapped the IR.
        let is_ir = self.mode == Mode::Isolated && self.language == Language::Ir;
        let text = if is_ir {
            finished.get_module(Format::Ir).get_text()
        } else {
            Arc::clone(&finished.output.text)
        };
        Ok((text, finished))
    }

    /// `texts` are the test and the output.
    pub fn run_file_check(
        &self,
        options: &[String],
        texts: [&str; 2],
        cancel: &CancellationToken,
    ) -> Result<Option<FailedCheck>, Error> {
        let program = self.base.toolchain.find_file_check().ok_or_else(|| {
            Error::Unavailable(
                "there is no FileCheck (Debian and Ubuntu: `apt install llvm-22-tools`)".to_owned(),
            )
        })?;
        Ok(llvm::file_check(&program, options, texts, self.base.timeout, cancel)?)
    }

    pub fn has_stepper(&self, pass: &Pass) -> bool {
        self.find_stepper(pass).is_some()
    }

    /// The listed passes that have a stepper.
    pub fn list_stepped_passes(&self) -> impl Iterator<Item = &Pass> + Clone {
        self.get_passes().iter().filter(|pass| self.has_stepper(pass))
    }

    /// The passes with a stepper that llc's whole pipeline lacks, although its level has them all.
    pub fn find_missing_stepped_passes(&self) -> impl Iterator<Item = &'static str> {
        let is_complete: bool =
            self.pipeline.list.is_none() && self.get_optimization_level() != "-O0";
        let is_missing = move |site: &Site| {
            is_complete
                && !self
                    .pipeline
                    .passes
                    .iter()
                    .any(|pass| matches_site(*site, pass, &self.pipeline))
        };
        self.driver.steppers.iter().map(|stepper| stepper.site()).filter(is_missing).map(Site::name)
    }

    pub fn find_stepper(&self, pass: &Pass) -> Option<&'static dyn Stepper> {
        let mut steppers = self.driver.steppers.iter().copied();
        steppers.find(|stepper| {
            stepper.site().name() == pass.name && matches_site(stepper.site(), pass, &self.pipeline)
        })
    }

    /// The function and the pass run that a flip is meant for.
    pub fn locate_flip(&self, flip: &DecisionId) -> Option<(&str, &Pass)> {
        let passes = self.pipeline.passes[self.first_pass..].iter();
        let mut pairs = passes
            .filter(|pass| self.has_stepper(pass))
            .flat_map(|pass| self.functions.iter().map(move |function| (function.as_str(), pass)));
        pairs.find(|(function, pass)| flip.belongs_to(function, &pass.id))
    }

    pub fn find_pass(&self, name: &str) -> Result<&Pass, Error> {
        let pass = find_pass(&self.name, &self.pipeline, self.driver.steppers, name)?;
        let outside = || {
            Error::usage(format!(
                "{}: {} does not run on this file {}",
                self.name,
                pass.id,
                self.provenance.run_line.as_ref().map_or_else(
                    || format!("in {} mode", self.mode.name()),
                    |line| format!("under RUN line {}", line.number)
                )
            ))
        };
        self.get_passes().iter().find(|listed| listed.id == pass.id).ok_or_else(outside)
    }

    /// `name` may have its `@` and quotes.
    pub fn find_function(&self, name: &str) -> Result<&str, Error> {
        let unquoted = crate::code::ir::global_names(name).next().filter(|_| name.starts_with('@'));
        let known = || self.functions.iter().map(String::as_str);
        let found =
            known().find(|function| *function == name || Some(*function) == unquoted.as_deref());
        found.ok_or_else(|| {
            let hint = format_suggestion(name, known());
            Error::usage(format!("{}: there is no function `{name}`{hint}", self.name))
        })
    }

    /// The files whose change calls for a reload.
    pub fn list_watched_paths(&self) -> Vec<PathBuf> {
        self.driver
            .list_input_files(&self.request)
            .into_iter()
            .chain(self.base.toolchain.list_files().cloned())
            .collect()
    }

    /// What `function` is compiled for, given its attributes in `module`.
    pub fn get_target(&self, function: &str, module: &ir::Module) -> crate::exec::Target {
        let (cpu, features): (&str, String) = self.get_cpu_and_features(function, module);
        crate::exec::Target {
            gpu: Gpu::new(cpu, &features, self.get_toolchain_release()),
            triple: self.base.target.triple.clone(),
            features,
            options: self.base.options.clone(),
        }
    }

    /// The function's own attributes in `module` take precedence over the command line's target.
    pub(in crate::compile) fn get_cpu_and_features<'a>(
        &'a self,
        function: &str,
        module: &'a ir::Module,
    ) -> (&'a str, String) {
        let get_attribute =
            |name: &str| module.string_attribute(function, name).filter(|value| !value.is_empty());
        let given = Some(self.base.target.features.as_str()).filter(|list| !list.is_empty());
        let features: Vec<&str> =
            get_attribute("target-features").into_iter().chain(given).collect();
        (get_attribute("target-cpu").unwrap_or(self.get_cpu()), features.join(","))
    }

    pub fn has_same_target(&self, other: &Self) -> bool {
        let [left, right]: [Target; 2] = [self, other].map(|module: &Self| Target {
            triple: downgrade_triple(&module.base.target.triple),
            ..module.base.target.clone()
        });
        left == right
    }

    /// Whether the two are one file, but for what was translated for another LLVM.
    pub fn has_same_input(&self, other: &Self) -> bool {
        let [left, right]: [u32; 2] = [self, other].map(Self::get_toolchain_release);
        let (older, newer): (u32, u32) = (left.min(right), left.max(right));
        let get_code = |side: &Self| -> String {
            let text: Arc<str> = Arc::clone(&side.source_module).without_use_order().get_text();
            let text: String = downgrade_code(&upgrade_code(&text, older, newer).text, older).text;
            // Reading bitcode back for the downgrade adds the target to the attributes.
            let is_code =
                |line: &&str| !regex!("^(attributes |target |source_filename|;)").is_match(line);
            text.lines()
                .filter(is_code)
                .map(|line| normalize_line(line, IgnoreFlags::NODE_NUMBERS))
                .collect()
        };
        self.full_module == other.full_module || older != newer && get_code(self) == get_code(other)
    }

    /// Whether the two have the same LLVM, input, target, options and passes.
    pub(in crate::compile) fn is_same_compile(&self, other: &Self) -> bool {
        self.base.toolchain.version == other.base.toolchain.version
            && (&self.full_module, &self.base.target) == (&other.full_module, &other.base.target)
            && self.base.options == other.base.options
            && self.get_passes() == other.get_passes()
    }

    /// Whether it is IR that is compiled to assembly, and its functions refer to each other.
    pub(in crate::compile) fn has_calls(&self) -> bool {
        self.language == Language::Ir
            && self.ends_in_assembly()
            && self.source_module.get_call_graph().has_references()
    }

    /// `functions` and their callees in a module of their own, or with none, the whole module.
    pub(in crate::compile) fn extract(
        &self,
        functions: &[String],
        cancel: &CancellationToken,
    ) -> Result<ModuleBuffer, Error> {
        if functions.is_empty() {
            return Ok(self.full_module.clone());
        }
        self.caches.extracts.get(&functions.to_vec(), cancel, || {
            let names: Vec<&str> = functions.iter().map(String::as_str).collect();
            let text: String = match self.full_module.as_text() {
                Some(_) => self.source_module.module.extract(&names),
                None => self.read_with_use_order(cancel)?.module.extract(&names),
            };
            let module: ModuleBuffer =
                ModuleBuffer::from_text(Format::Ir, ir::remove_global_use_order(&text));
            // LLVM 20 cannot read all the `uselistorder` directives that it prints.
            let is_readable: bool = !ir::has_use_order(&text)
                || self.normalize(&module, cancel)?.output.failure.is_none();
            Ok(if is_readable { module } else { self.full_module.clone() })
        })
    }

    pub fn create_invocation(&self, input: &ModuleBuffer, task: Action) -> Invocation {
        Invocation { input: input.clone(), action: task, use_worker: false, ..self.base.clone() }
    }

    /// The whole module as text that compiles to the same code. Bitcode holds the order of each
    /// value's uses, and text without that order often compiles otherwise.
    pub fn disassemble_with_use_order(
        &self,
        cancel: &CancellationToken,
    ) -> Result<Arc<str>, Error> {
        match self.full_module.as_text() {
            Some(text) => Ok(text.into()),
            None => Ok(self.read_with_use_order(cancel)?.get_text()),
        }
    }

    fn read_with_use_order(&self, cancel: &CancellationToken) -> Result<Arc<ModuleState>, Error> {
        let task: Action = Action::print_with_use_order();
        let invocation: Invocation =
            Invocation { input: self.full_module.clone(), action: task, ..self.base.clone() };
        self.get_parsed_module(&*self.driver.invocations.run(&invocation, cancel)?)
    }

    /// `input` as LLVM reads it, or why it cannot.
    pub fn read_module(
        &self,
        input: &ModuleBuffer,
        cancel: &CancellationToken,
    ) -> Result<Arc<ModuleState>, Error> {
        self.get_parsed_module(&*self.normalize(input, cancel)?)
    }

    pub fn normalize(
        &self,
        input: &ModuleBuffer,
        cancel: &CancellationToken,
    ) -> Result<Arc<InvocationOutput>, Error> {
        let task = self
            .pipeline
            .list
            .as_ref()
            .map_or(Action::Normalize, |list| Action::List(list.slice(0..0)));
        self.driver.invocations.run(&self.create_invocation(input, task), cancel)
    }

    fn get_parsed_module(&self, finished: &InvocationOutput) -> Result<Arc<ModuleState>, Error> {
        match &finished.output.failure {
            Some(failure) if failure.timed_out => Err(Error::Llvm(failure.message.clone())),
            Some(failure) => Err(describe_rejection(
                &self.name,
                &failure.message,
                self.source_module.module.text(),
                &self.base.toolchain,
            )),
            None => Ok(finished.get_module(self.source_module.get_format())),
        }
    }
}
