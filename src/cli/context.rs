//! Turns the options and the config into a request and a what-if.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};

use super::arguments::{Arguments, Command, Options};
use super::output::Output;
use crate::cancel::CancellationToken;
use crate::code::ir::global_names;
use crate::compile::{
    Compilation, Driver, Error, LoadedModule, Request, Requirement, WhatIf, open_module, optional,
};
use crate::config::Config;
use crate::input::{Build, BuildCommand, Source};
use crate::llvm::{Pass, Target};
use crate::query::check::CheckNote;
use crate::query::{self, names};
use crate::steppers::short_names;
use crate::trace::DecisionId;

pub struct Context<'a> {
    pub options: &'a Options,
    pub config: Config,
    pub driver: Driver,
    pub cancel: CancellationToken,
    pub what_if: WhatIf,
    /// The files to work on: those named, or that of `--command`.
    pub files: Vec<PathBuf>,
    build: Build,
    /// See [`Self::check_in_background`].
    checked: OnceLock<Compilation>,
    arguments: &'a Arguments,
}

impl<'a> Context<'a> {
    pub fn new(
        arguments: &'a Arguments,
        driver: Driver,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let options = &arguments.options;
        let config = Config::load(options.config.as_deref())?;
        if options.theme.is_some() {
            config.load_theme(options.theme.as_deref())?;
        }
        let mut what_if = WhatIf {
            flips: options.flip.iter().map(DecisionId::new).collect(),
            ..WhatIf::default()
        };
        for (name, value) in &config.rules {
            what_if
                .set_rule(name, value)
                .map_err(|error| config.locate_error(name, error.to_string()))?;
        }
        for rule in &options.rule {
            let Some((name, value)) = rule.split_once('=') else {
                bail!("--rule takes NAME=VALUE, not `{rule}`; see `gfxstep rules`")
            };
            what_if.set_rule(name, value)?;
        }
        for pass in &options.skip {
            what_if.skip(pass);
        }
        let function = options.function.as_deref().map(|name| {
            let parsed = global_names(name).next().filter(|_| name.starts_with('@'));
            parsed.unwrap_or(name.into())
        });
        for attribute in &options.attr {
            what_if.set_attribute(function.as_deref(), attribute)?;
        }
        let build = Build {
            clang: options.clang.clone(),
            flags: options.cflag.clone(),
            command: options.build_command.clone(),
            compile_commands: options.compile_commands.clone(),
        };
        let named =
            arguments.command.as_ref().map_or(arguments.file.as_slice(), Command::get_files);
        let files = match (&build.command, named) {
            (Some(command), []) => vec![BuildCommand::parse(command)?.path()],
            (Some(_), [file, ..]) => {
                bail!("--command takes the place of FILE, so leave out `{}`", file.display())
            }
            (None, named) => named.to_vec(),
        };
        let checked: OnceLock<Compilation> = OnceLock::new();
        Ok(Self { options, config, driver, cancel, what_if, files, build, checked, arguments })
    }

    pub fn get_file(&self) -> Result<&Path> {
        Ok(self.files.first().context("name a FILE, or give a build command with --command")?)
    }

    /// Without `file`, the request only serves to select the toolchain.
    pub fn build_request(&self, file: Option<&Path>) -> Result<Request, Error> {
        let (options, config) = (self.options, &self.config);
        let mut request = Request {
            source: file.map_or_else(|| Ok(Source::File("".into())), Source::from_argument)?,
            build: self.build.clone(),
            run_line: options.run_line,
            needs: self.arguments.command.as_ref().map_or(Requirement::AnyPass, Command::get_needs),
            what_if_passes: self.what_if.list_passes(),
            llvm: options.llvm.clone().or_else(|| config.llvm.clone()),
            triple: options.mtriple.clone(),
            cpu: options.mcpu.clone(),
            features: (!options.mattr.is_empty()).then(|| options.mattr.join(",")),
            default_target: Target {
                triple: config.target.triple.clone(),
                cpu: config.target.cpu.clone(),
                features: config.target.features.clone(),
            },
            mode: options.mode,
            pass: options.pass.clone(),
            llvm_args: Vec::new(),
            rules_of: options.rules_of,
            compiles_at_once: false,
            timeout: Duration::from_secs(options.time_limit.unwrap_or(config.limits.seconds)),
            worker_program: std::env::current_exe().map_err(|error| {
                Error::Unavailable(format!("cannot find this program: {error}"))
            })?,
        };
        request.add_llvm_args(self.arguments.llvm_args.iter().cloned())?;
        Ok(request)
    }

    /// Shows `task`, opens the file, and restricts it to what `--function` needs.
    pub fn compile(&self, task: &str, out: &mut Output) -> Result<Compilation> {
        let request: Request = self.build_request(Some(self.get_file()?))?;
        out.show_spinner(task)?;
        let whole: Compilation = self.compile_module(&request, out)?;
        let function: Option<&str> = self.get_function(&whole.module)?;
        Ok(function.map_or(whole.clone(), |function| whole.for_function(function)))
    }

    /// Opens a file, and rejects a what-if that does not apply to it.
    pub fn compile_module(&self, request: &Request, out: &Output) -> Result<Compilation, Error> {
        let compilation =
            self.apply_what_if(&open_module(&self.driver, request, &self.cancel)?, out)?;
        reject_stale_flips(&query::find_stale_flips(&compilation)?)?;
        Ok(compilation)
    }

    /// Also prints what was assumed or omitted for `module`.
    pub fn apply_what_if(
        &self,
        module: &Arc<LoadedModule>,
        out: &Output,
    ) -> Result<Compilation, Error> {
        self.get_function(module)?;
        module.check_what_if(&self.what_if)?;
        let what_if: WhatIf = names::resolve_attribute_functions(module, &self.what_if);
        let compilation: Compilation = Compilation::new(module, &what_if, &self.cancel);
        let caveat =
            module.get_assembly_caveat().filter(|_| module.request.needs == Requirement::Assembly);
        out.warn_about_file(&module.name, module.provenance.notes.iter().chain(&caveat));
        out.warn_about_file(&module.name, query::compare_with_triton(&compilation)?);
        out.warn_about_file(&module.name, query::find_ignored_attributes(&compilation));
        Ok(compilation)
    }

    /// Runs `compilation` to its end beside a command that only needs its first passes.
    pub fn check_in_background(&self, compilation: &Compilation) {
        let compilation: Compilation = self.checked.get_or_init(|| compilation.clone()).clone();
        std::thread::spawn(move || compilation.find_failure());
    }

    pub fn report_later_failure(&self, out: &mut Output) -> Result<()> {
        if let Some(compilation) = self.checked.get()
            && let Some(failure) = optional(compilation.find_failure())?.flatten()
        {
            out.warn(CheckNote::CompileFails(failure.message))?;
        }
        Ok(())
    }

    /// Returns the function of `--function`.
    pub fn get_function<'m>(&self, module: &'m LoadedModule) -> Result<Option<&'m str>, Error> {
        self.options.function.as_ref().map(|name| names::resolve_function(module, name)).transpose()
    }

    pub fn get_functions<'m>(&self, module: &'m LoadedModule) -> Result<Vec<&'m str>, Error> {
        let all = || module.functions.iter().map(String::as_str).collect();
        Ok(self.get_function(module)?.map_or_else(all, |function| vec![function]))
    }

    /// As [`Self::get_functions`], but text output omits clang's uncalled copies of kernels.
    pub fn get_shown_functions<'m>(
        &self,
        module: &'m LoadedModule,
        out: &Output,
    ) -> Result<Vec<&'m str>, Error> {
        let omits_copies: bool = !out.is_json && self.options.function.is_none();
        let is_omitted = |name: &&str| omits_copies && names::is_uncalled_copy(module, name);
        let (copies, shown): (Vec<&str>, Vec<&str>) =
            self.get_functions(module)?.into_iter().partition(is_omitted);
        if let [first, others @ ..] = &copies[..] {
            let more: &str =
                if others.is_empty() { "" } else { &format!(" and {} like it", others.len()) };
            out.warn_about_file(&module.name, [format!("left out: @{first}{more}, clang's uncalled copy of the kernel; --function shows it")]);
        }
        Ok(shown)
    }

    /// Returns the pass of `--pass`, or else the last one if the compile ends before the assembly.
    pub fn get_pass<'m>(&self, module: &'m LoadedModule) -> Result<&'m Pass, Error> {
        match (&self.options.pass, module.get_passes()) {
            (Some(name), _) => module.find_pass(name),
            (None, [.., last]) if !module.ends_in_assembly() => Ok(last),
            (None, [only]) => Ok(only),
            (None, _) => Err(Error::usage(format!(
                "name a pass with --pass: {}, or any that `gfxstep passes` lists",
                short_names()
            ))),
        }
    }
}

pub fn reject_stale_flips(flips: &[DecisionId]) -> Result<(), Error> {
    let Some(flip) = flips.first() else { return Ok(()) };
    Err(Error::usage(format!("--flip {flip} names no decision; `gfxstep trace` prints the ids")))
}
