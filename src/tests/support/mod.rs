//! Running the built program and real LLVM from tests.

pub mod phrases;
pub mod requirements;
pub mod samples;
mod snapshot;
pub mod terminal;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gfxstep::cancel::CancellationToken;
use gfxstep::compile::{
    Compilation, Driver, LoadedModule, Request, Requirement, WhatIf, open_module,
};
use gfxstep::input::{Build, Hints, Source};
use gfxstep::llvm::{
    Action, Format, Invocation, ListSyntax, ModuleBuffer, PassList, Target, Toolchain,
};
use parking_lot::Mutex;
use regex::regex;
use serde_json::Value;

pub use requirements::{find_llc, report_missing, require, require_llc, require_tool, skip_test};
pub use snapshot::assert_text_snapshot;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_gfxstep");

/// What a command printed, and its status.
pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Standard output as JSON Lines.
    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One string field of every JSON object that has it.
    pub fn field(&self, name: &str) -> Vec<String> {
        self.json().iter().filter_map(|object| Some(object[name].as_str()?.to_owned())).collect()
    }

    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(
            self.status, status,
            "stdout:\n{:.4000}\nstderr:\n{:.4000}",
            self.stdout, self.stderr
        );
        self
    }
}

pub fn run(command: &mut Command) -> CommandOutput {
    let output = command.output().unwrap();
    CommandOutput {
        status: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// The program, started in the project's root and out of reach of the user's own config.
pub fn program() -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env("XDG_CONFIG_HOME", "/nonexistent");
    command
}

pub fn gfxstep(arguments: &[&str]) -> CommandOutput {
    run(program().args(arguments))
}

/// A file of the project, opened without a front end.
pub fn open(file: &str, llvm: &str) -> Arc<LoadedModule> {
    open_module(&Driver::default(), &request(file, llvm), &CancellationToken::default()).unwrap()
}

/// With no what-if.
pub fn compile_default(module: &Arc<LoadedModule>) -> Compilation {
    Compilation::new(module, &WhatIf::default(), &CancellationToken::default())
}

pub fn request(file: &str, llvm: &str) -> Request {
    Request {
        source: Source::File(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)),
        build: Build::default(),
        run_line: None,
        needs: Requirement::AnyPass,
        what_if_passes: Vec::new(),
        llvm: Some(llvm.to_owned()),
        triple: None,
        cpu: None,
        features: None,
        default_target: Target {
            triple: "amdgcn-amd-amdhsa".into(),
            cpu: "gfx90a".into(),
            features: String::new(),
        },
        mode: None,
        pass: None,
        llvm_args: Vec::new(),
        rules_of: None,
        compiles_at_once: false,
        timeout: Duration::from_mins(2),
        worker_program: PROGRAM.into(),
    }
}

/// The value of `--llvm` for the Rust toolchain's own libLLVM.
pub const EMBEDDED: &str = "embedded";

/// Each supported release that is installed, with its value for `--llvm`. The newest is [`EMBEDDED`].
pub fn list_llvms() -> impl Iterator<Item = (u32, String)> {
    let embedded = (find_toolchain(EMBEDDED).release, EMBEDDED.to_owned());
    (19..=22).filter_map(|release| Some((release, find_llc(release)?))).chain([embedded])
}

/// Cached, since each search starts LLVM.
pub fn find_toolchain(llvm: &str) -> Arc<Toolchain> {
    static CACHE: Mutex<BTreeMap<String, Arc<Toolchain>>> = Mutex::new(BTreeMap::new());
    let find = || {
        gfxstep::llvm::find(Some(llvm), PROGRAM.as_ref(), &CancellationToken::default())
            .unwrap()
            .into()
    };
    Arc::clone(CACHE.lock().entry(llvm.to_owned()).or_insert_with(find))
}

/// Runs plain llc with `arguments`, which name the input file, and with its output on stdout.
/// A libLLVM has no llc, so there the same compile runs in one process of the host.
pub fn run_llc(llvm: &str, arguments: &[impl AsRef<str>]) -> CommandOutput {
    let arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
    let engine = find_toolchain(llvm);
    if let Some(llc) = &engine.llc {
        let mut command = Command::new(llc);
        return run(command.current_dir(env!("CARGO_MANIFEST_DIR")).args(arguments).arg("-o=-"));
    }
    let file = *arguments.iter().find(|argument| !argument.starts_with('-')).unwrap();
    let text = read_project_file(file);
    let get_value = |name: &str| {
        arguments.iter().find_map(|argument| Some(argument.strip_prefix(name)?.to_owned()))
    };
    let target = Target {
        triple: get_value("-mtriple=").or(Hints::from_module(&text).triple).unwrap(),
        cpu: get_value("-mcpu=").unwrap_or_default(),
        features: get_value("-mattr=").unwrap_or_default(),
    };
    let task = get_value("-run-pass=")
        .map_or(Action::Compile { start: None, stop: None }, |passes| {
            Action::List(PassList::parse(ListSyntax::RunPass, &passes))
        });
    let is_library_option =
        |argument: &&&str| !regex!("^([^-]|-(mtriple|mcpu|mattr|run-pass)=)").is_match(argument);
    let is_mir = Path::new(file).extension().is_some_and(|extension| extension == "mir");
    let invocation = Invocation {
        toolchain: engine,
        input: ModuleBuffer::from_text(if is_mir { Format::Mir } else { Format::Ir }, text),
        target,
        action: task,
        options: arguments.iter().filter(is_library_option).map(ToString::to_string).collect(),
        use_worker: true,
        timeout: Duration::from_mins(2),
    };
    let output = invocation.execute(&CancellationToken::default()).unwrap();
    let status = output.failure.is_some().into();
    CommandOutput { status, stdout: output.text.to_string(), stderr: output.log }
}

/// The text of a file of the project.
pub fn read_project_file(file: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap()
}

/// The instructions of assembly, without their comments.
pub fn instructions(assembly: &str) -> Vec<&str> {
    let lines = assembly.lines().filter_map(|line| line.strip_prefix('\t')?.split(';').next());
    lines.filter(|line| line.starts_with(char::is_lowercase)).map(str::trim).collect()
}

/// Waits for what another process brings about.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_mins(1), "never saw {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// `name` is spelled as in `-TERM`.
pub fn signal(name: &str, process: &str) {
    run(Command::new("sh").args(["-c", &format!("kill {name} {process}")])).expect_status(0);
}

/// The `.ll` and `.mir` files in a directory of the project.
pub fn list_modules(directory: &str) -> Vec<String> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension == "ll" || extension == "mir")
    });
    paths.sort();
    assert!(!paths.is_empty(), "no modules in {directory}");
    paths.iter().map(|path| path.to_str().unwrap().to_owned()).collect()
}

/// A directory that is removed with the value.
pub struct TempDir(tempfile::TempDir);

impl TempDir {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// The paths of all that it holds.
    pub fn files(&self) -> Vec<PathBuf> {
        self.0.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// Writes a shell script and returns its path.
    pub fn script(&self, name: &str, body: &str) -> String {
        let path = self.path(name);
        // Written by a child: a file that one of our threads holds open may be busy when it is run.
        let write = "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\" && chmod +x \"$0\"";
        run(Command::new("sh").args(["-c", write, &path, body])).expect_status(0);
        path
    }

    /// Writes a file and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }
}
