//! From source to bitcode, with the user's own clang.
//!
//! The driver only says what it would do (`-###`). We then run its job for the GPU ourselves, with
//! every output taken away but the bitcode, which comes through a pipe.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use regex::regex;
use tempfile::TempDir;

use super::discover::{find_gpu_detector, list_absolute_directories};
use super::shell_safe::{Substitutes, is_hipcc};
use super::{Error, Target, process};
use crate::cancel::CancellationToken;

/// For a job's option that chooses an action or an output, whether its value is the next argument.
fn classify_output_option(word: &str) -> Option<bool> {
    let joined = regex!(
        r"(?x) ^( -[SE] | -emit-(obj|llvm|llvm-bc|llvm-uselists) | -M[PGV] | -sys-header-deps | -f(color|ansi)-.*
        | -(ftime-trace|stats-file|fthin-link-bitcode|coverage-notes-file|fmodule-output).* | -discard-value-names )$"
    );
    let apart = regex!(
        r"(?x) ^-( o | MT | dumpdir | dependency-(file|dot) | module-dependency-dir | split-dwarf-output
        | (header-include|opt-record|serialize-diagnostic|diagnostic-log|stack-usage)-file )$"
    );
    apart.is_match(word).then_some(true).or_else(|| joined.is_match(word).then_some(false))
}

fn remove_output_options(words: &[String]) -> Vec<String> {
    let mut words = words.iter();
    let mut kept: Vec<String> = Vec::new();
    while let Some(word) = words.next() {
        match classify_output_option(word) {
            Some(true) => drop(words.next()),
            Some(false) => {}
            None if word == "-mllvm" => {
                kept.extend([word].into_iter().chain(words.next()).cloned());
            }
            None => kept.push(word.clone()),
        }
    }
    kept
}

/// A clang or hipcc, and where and for how long it runs.
pub struct Clang<'a> {
    pub program: &'a Path,
    pub directory: &'a Path,
    pub time_limit: Duration,
    pub cancel: &'a CancellationToken,
}

/// One run of the compiler proper, for one GPU.
#[derive(Clone, Debug)]
pub struct ClangJob {
    pub program: PathBuf,
    arguments: Vec<String>,
}

pub struct Compiled {
    /// `None` if it failed.
    pub bitcode: Option<Vec<u8>>,
    /// Errors and warnings, as clang gives them.
    pub diagnostics: String,
    /// Those that are not the system's.
    pub headers: Vec<PathBuf>,
}

impl Clang<'_> {
    /// The jobs for AMD GPUs that `arguments` give for `source`, and all else that the driver said.
    pub fn plan(
        &self,
        arguments: &[String],
        source: &str,
    ) -> Result<(Vec<ClangJob>, String), Error> {
        // Otherwise the driver would also look for this program under `--sysroot` and `--gcc-toolchain`.
        let detector: String =
            format!("--amdgpu-arch-tool={}", find_gpu_detector(self.program).display());
        let mut arguments: Vec<String> = [&[detector], arguments].concat();
        let mut input: String = source.to_owned();
        let mut substitutes: Substitutes = Substitutes::default();
        if is_hipcc(self.program) {
            let to_error = |error: std::io::Error| {
                Error::Unavailable(format!("cannot write a temporary file: {error}"))
            };
            for argument in &mut arguments {
                *argument = substitutes.protect_argument(argument).map_err(to_error)?;
            }
            input = substitutes.protect_source(source).map_err(to_error)?;
        }
        let mut command: Command = self.command(self.program);
        command.args(arguments).args([&input, "-S", "-###", "-Qunused-arguments"]);
        let (mut jobs, mut said) = (Vec::new(), String::new());
        let mut read = |line: &str| match shell_words::split(line).as_deref() {
            Ok([_, first, ..]) if line.starts_with(" \"") && first != "-cc1" => {}
            Ok([program, arguments @ ..]) if line.starts_with(" \"") => {
                jobs.push(ClangJob::from_arguments(program, arguments, &input, source));
            }
            _ => said.extend([line, "\n"]),
        };
        process::run(command, b"", self.time_limit, self.cancel, &mut read)?;
        jobs.retain(|job| job.target().is_amdgpu());
        Ok((jobs, said))
    }

    pub fn compile(&self, job: &ClangJob, more: &[String]) -> Result<Compiled, Error> {
        let mut command = self.command(&job.program);
        // `#pragma clang module build` makes temporary files, which clang does not remove.
        let temporary_directory: TempDir =
            tempfile::tempdir().map_err(|error: std::io::Error| {
                Error::Unavailable(format!("cannot create a temporary directory: {error}"))
            })?;
        command.env("TMPDIR", temporary_directory.path());
        // Without the order of uses, the back end gives other code.
        command.args(&job.arguments).args(more).args([
            "-emit-llvm-bc",
            "-emit-llvm-uselists",
            "-H",
            "-o",
            "-",
        ]);
        let mut diagnostics = String::new();
        let mut headers: Vec<PathBuf> =
            job.values("-include").map(|path| self.directory.join(path)).collect();
        let mut read = |line: &str| match regex!(r"^\.+ (.+)").captures(line) {
            Some(found) => {
                headers.push(
                    self.directory.join(found[1].replace("\\\\", "\\").replace("\\\"", "\"")),
                );
            }
            None => diagnostics.extend([line, "\n"]),
        };
        let exit = process::run(command, b"", self.time_limit, self.cancel, &mut read)?;
        if exit.timed_out {
            diagnostics = format!("clang hit the time limit of {} s", self.time_limit.as_secs());
        }
        headers.retain(|header| header.is_file());
        Ok(Compiled { bitcode: exit.status.success().then_some(exit.stdout), diagnostics, headers })
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(Path::new(".").join(self.directory));
        // A relative or empty entry would search the directory that a compilation database chose.
        for variable in ["PATH", "LD_LIBRARY_PATH"] {
            match std::env::join_paths(list_absolute_directories(variable)) {
                Ok(value) if !value.is_empty() => command.env(variable, value),
                _ => command.env_remove(variable),
            };
        }
        command
    }
}

impl ClangJob {
    /// The driver planned `arguments` for `input`, which may be a substitute for `source`.
    fn from_arguments(program: &str, arguments: &[String], input: &str, source: &str) -> Self {
        let mut arguments: Vec<String> = remove_output_options(arguments);
        let mut is_main_file_name: bool = false;
        for argument in &mut arguments {
            if std::mem::replace(&mut is_main_file_name, argument == "-main-file-name") {
                source.rsplit('/').next().unwrap_or(source).clone_into(argument);
            } else if argument == input {
                source.clone_into(argument);
            }
            // The frontend would expand it as a response file.
            if argument.starts_with('@') {
                argument.insert_str(0, "./");
            }
        }
        Self { program: program.into(), arguments }
    }

    pub fn target(&self) -> Target {
        let last = |option| self.values(option).last().unwrap_or("").to_owned();
        let features: Vec<&str> = self.values("-target-feature").collect();
        Target { triple: last("-triple"), cpu: last("-target-cpu"), features: features.join(",") }
    }

    /// What llc must be told to do as this job's back end does. The rest travels in the bitcode.
    pub fn llc_options(&self) -> Vec<String> {
        let level = match self.last_with("-O") {
            None | Some("0") => 0,
            Some("" | "1" | "g") => 1,
            Some("2" | "s" | "z") => 2,
            Some(_) => 3,
        };
        // For `off` too, clang's back end fuses what the frontend contracted, which is llc's default.
        let contraction: Option<String> = (self.last_with("-ffp-contract=") == Some("fast"))
            .then(|| "-fp-contract=fast".to_owned());
        std::iter::once(format!("-O{level}")).chain(contraction).collect()
    }

    pub fn llvm_options(&self) -> Vec<String> {
        self.values("-mllvm").map(str::to_owned).collect()
    }

    /// Replaces the `-mllvm` options.
    pub fn set_llvm_options(&mut self, options: &[String]) {
        let mut words = std::mem::take(&mut self.arguments).into_iter();
        while let Some(word) = words.next() {
            if word == "-mllvm" { drop(words.next()) } else { self.arguments.push(word) }
        }
        self.arguments
            .extend(options.iter().flat_map(|option| ["-mllvm".to_owned(), option.clone()]));
    }

    /// Whether the linker, and not this job, will run the back end.
    pub fn leaves_code_to_the_linker(&self) -> bool {
        self.arguments.iter().any(|word| word == "-fgpu-rdc" || word.starts_with("-flto="))
    }

    fn values(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.arguments.windows(2).filter(move |pair| pair[0] == option).map(|pair| pair[1].as_str())
    }

    fn last_with(&self, start: &str) -> Option<&str> {
        self.arguments.iter().rev().find_map(|word| word.strip_prefix(start))
    }
}
