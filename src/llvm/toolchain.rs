//! An LLVM that is known to work: an `llc`, a libLLVM for the worker to load, or both.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use super::process::run_to_completion;
use super::worker::{WorkerCommand, WorkerRequest};
use super::{Error, Options, Tool};
use crate::cancel::CancellationToken;
use crate::parallel::join;

const OLDEST_RELEASE: u32 = 19;

/// What a toolchain can do with given options. Code asks for these, not for a release.
#[derive(Clone, Copy, Debug, Default)]
#[allow(clippy::struct_excessive_bools, reason = "the capabilities are independent")]
pub struct Capabilities {
    /// It has a libLLVM that knows all the options, so the worker can run the compile.
    pub has_worker: bool,
    /// It has `-opt-disable`.
    pub disables_passes: bool,
    /// With that option it logs every optional pass, unless it is told not to.
    pub logs_optional_passes: bool,
    /// It can print the address of each instruction.
    pub prints_addresses: bool,
    /// It can print IR with the order of each value's uses.
    pub prints_use_order: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Toolchain {
    /// As LLVM gives it: `22.1.8`, `23.0.0git`.
    pub version: String,
    pub release: u32,
    /// What the user calls it: `llc-22`, `embedded`.
    pub name: String,
    pub llc: Option<PathBuf>,
    /// For an `llc`, the libLLVM that it links.
    pub library: Option<PathBuf>,
    /// This program, which becomes the worker when started again.
    pub(super) worker: PathBuf,
    /// When its files were written, so that a rebuilt LLVM is another engine.
    built: Vec<Option<SystemTime>>,
}

impl Toolchain {
    pub(super) fn from_llc(
        llc: &Path,
        worker: &Path,
        cancel: &CancellationToken,
    ) -> Result<Self, Error> {
        let mut command = Command::new(llc);
        command.arg("--version");
        let (library, banner) =
            join(|| find_linked_library(llc, cancel), || run_to_completion(command, cancel));
        let banner = banner?;
        let create_error = |reason: &str| Error::Unavailable(format!("{} {reason}", llc.display()));
        let version = banner
            .output
            .split_once("LLVM version ")
            .and_then(|(_, rest)| rest.split_whitespace().next());
        let version = version.ok_or_else(|| {
            create_error(format!("is not a working llc\n{}", banner.errors).trim_end())
        })?;
        if !banner.output.contains("amdgcn") && !banner.output.contains("amdgpu") {
            return Err(create_error("was built without the AMDGPU target"));
        }
        let name = llc.file_name().unwrap_or_default().to_string_lossy();
        Self::new(version, &name, Some(llc.to_owned()), library, worker)
    }

    pub(super) fn from_library(
        library: &Path,
        name: &str,
        worker: &Path,
        cancel: &CancellationToken,
    ) -> Result<Self, Error> {
        let output = run_to_completion(
            WorkerRequest::new(library, WorkerCommand::Version).command(worker),
            cancel,
        )?;
        if !output.succeeded {
            return Err(Error::Unavailable(format!(
                "cannot use {}: {}",
                library.display(),
                output.errors.trim()
            )));
        }
        Self::new(output.output.trim(), name, None, Some(library.to_owned()), worker)
    }

    fn new(
        version: &str,
        name: &str,
        llc: Option<PathBuf>,
        library: Option<PathBuf>,
        worker: &Path,
    ) -> Result<Self, Error> {
        let release = version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0);
        if release < OLDEST_RELEASE {
            return Err(Error::Unavailable(format!(
                "{name} is LLVM {version}; gfxstep needs {OLDEST_RELEASE} or newer"
            )));
        }
        let (version, name, worker) = (version.to_owned(), name.to_owned(), worker.to_owned());
        let mut engine = Self { version, release, name, llc, library, worker, built: Vec::new() };
        engine.built = engine.get_build_times();
        Ok(engine)
    }

    pub fn get_label(&self) -> String {
        format!("LLVM {} ({})", self.version, self.name)
    }

    /// Whether llc and the library take [`KEEP_USE_ORDER`]. opt always does.
    pub fn can_keep_use_order(&self) -> bool {
        self.release >= 22
    }

    pub fn list_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.llc.iter().chain(&self.library)
    }

    pub fn has_been_rebuilt(&self) -> bool {
        self.built != self.get_build_times()
    }

    fn get_build_times(&self) -> Vec<Option<SystemTime>> {
        self.list_files()
            .map(|file| file.metadata().and_then(|about| about.modified()).ok())
            .collect()
    }

    /// The `opt`, `clang` or `FileCheck` that was installed with the `llc`.
    pub fn find_tool(&self, tool: &str) -> Option<PathBuf> {
        let llc = self.llc.as_ref()?;
        if tool == "llc" {
            return Some(llc.clone());
        }
        let beside = |llc: PathBuf| {
            let name = llc.file_name()?.to_str().filter(|name| name.contains("llc"))?;
            Some(llc.with_file_name(name.replacen("llc", tool, 1))).filter(|tool| tool.is_file())
        };
        beside(llc.canonicalize().ok()?).or_else(|| beside(llc.clone()))
    }

    /// Any FileCheck will do where this LLVM has none.
    pub fn find_file_check(&self) -> Option<PathBuf> {
        let versioned =
            (OLDEST_RELEASE..=self.release + 4).rev().map(|release| format!("FileCheck-{release}"));
        let mut names = versioned.chain(["FileCheck".to_owned()]);
        self.find_tool("FileCheck").or_else(|| names.find_map(|name| which::which(name).ok()))
    }

    /// The options that `tool` understands, or the library if there is no such tool. The library
    /// ignores all others in silence.
    pub fn list_options(
        &self,
        tool: Option<Tool>,
        cancel: &CancellationToken,
    ) -> Result<Options, Error> {
        const HELP: &str = "--help-list-hidden";
        let program =
            tool.and_then(
                |tool| if tool == Tool::Opt { self.find_tool("opt") } else { self.llc.clone() },
            );
        let command = match (program, &self.library) {
            (Some(program), _) => {
                let mut command = Command::new(program);
                command.arg(HELP);
                command
            }
            (None, Some(library)) => {
                let mut request = WorkerRequest::new(library, WorkerCommand::Version);
                request.options.push(HELP.to_owned());
                request.command(&self.worker)
            }
            (None, None) => return Ok(Options::default()),
        };
        Ok(Options::from_help(&run_to_completion(command, cancel)?.output))
    }
}

pub(super) fn find_linked_library(llc: &Path, cancel: &CancellationToken) -> Option<PathBuf> {
    // The loader then lists the libraries, as for `ldd`, and a program without one gives its version.
    let mut command = Command::new(llc);
    command.arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1");
    let listing = run_to_completion(command, cancel).ok()?.output;
    listing.lines().find_map(|line| {
        let (name, location) = line.trim_start().split_once(" => ")?;
        let is_whole_llvm = name.starts_with("libLLVM.") || name.starts_with("libLLVM-");
        Path::new(location.rsplit_once(" (").filter(|_| is_whole_llvm)?.0).canonicalize().ok()
    })
}
