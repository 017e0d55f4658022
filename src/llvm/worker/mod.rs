//! The worker: this program, started again as a child, loading a libLLVM and standing in for llc and opt.
//!
//! It reads a module from standard input and writes the result to standard output. LLVM's options
//! are global and can be set once, so one process does one invocation.
#![allow(unsafe_code)]

mod checkpoints;
mod compiler;
mod dump_filter;
mod fingerprint;
mod hooks;
mod library;
mod mir_parser;
mod pass_manager;
mod printers;
mod run_pass;
mod target_machine;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use serde::{Deserialize, Serialize};

use super::{Format, KEEP_USE_ORDER, PrinterPoint, Purpose, Target};
use compiler::{Compiler, PassSelection};
use library::Handle;
use mir_parser::MirParser;
use pass_manager::FileType;
use target_machine::TargetMachine;

/// The first argument of a worker.
const MARKER: &str = "--as-llvm-worker";
/// It stands between the parts of an output.
pub(super) const SEPARATOR: u8 = 0;

#[derive(Serialize, Deserialize)]
pub(super) enum WorkerCommand {
    Version,
    Compile,
    /// Runs the pipeline up to a stop at an IR pass, and prints the IR.
    CompileToIr,
    Disassemble,
    Passes(String, Purpose),
}

#[derive(Serialize, Deserialize)]
pub(super) struct WorkerRequest {
    #[serde(skip)]
    library: PathBuf,
    pub work: WorkerCommand,
    pub target: Target,
    pub options: Vec<String>,
    pub printers: Vec<PrinterPoint>,
    pub input_format: Format,
    /// As llc's `-run-pass`: the machine passes to run instead of the pipeline.
    pub run_passes: Vec<String>,
    /// The passes to run in front of the pipeline.
    pub leading_passes: Vec<String>,
}

impl WorkerRequest {
    pub fn new(library: &Path, work: WorkerCommand) -> Self {
        let (library, target) = (library.to_owned(), Target::default());
        Self {
            library,
            work,
            target,
            options: Vec::new(),
            printers: Vec::new(),
            input_format: Format::Ir,
            run_passes: Vec::new(),
            leading_passes: Vec::new(),
        }
    }

    pub fn command(&self, worker: &Path) -> Command {
        let mut command = Command::new(worker);
        command.arg(MARKER).arg(&self.library).arg(serde_json::to_string(self).unwrap_or_default());
        command
    }

    fn execute(&self) -> Result<(), String> {
        let options: Vec<String> =
            [TargetMachine::get_options(&self.target), self.options.clone()].concat();
        let compiler = Compiler::load(&self.library, &options)?;
        let mut input = Vec::new();
        std::io::stdin().read_to_end(&mut input).map_err(|error| error.to_string())?;
        match &self.work {
            WorkerCommand::Version => println!("{}", compiler.version()?),
            WorkerCommand::Disassemble => self.print_module(&compiler, compiler.parse(&input)?)?,
            WorkerCommand::Compile | WorkerCommand::CompileToIr | WorkerCommand::Passes(..) => {
                self.transform(&compiler, &self.create_target_machine()?, &input)?;
            }
        }
        compiler.finish()
    }

    fn create_target_machine(&self) -> Result<TargetMachine, String> {
        let level =
            self.options.iter().rev().find_map(|option| option.strip_prefix("-O")?.parse().ok());
        TargetMachine::new(&self.target, level.unwrap_or(2))
    }

    fn transform(
        &self,
        compiler: &Compiler,
        machine: &TargetMachine,
        input: &[u8],
    ) -> Result<(), String> {
        let parser: Option<MirParser> = (self.input_format == Format::Mir)
            .then(|| compiler.parse_mir(input, machine))
            .transpose()?;
        // Bitcode's magic number is never valid UTF-8.
        let module: Handle = match (&parser, str::from_utf8(input)) {
            (Some(parser), _) => parser.module,
            (None, Ok(text)) => {
                let text: String = replace_target_lines(text, machine);
                compiler
                    .parse(text.as_bytes())
                    .map_err(|message| decrement_line_number(&message))?
            }
            (None, Err(_)) => compiler.parse(input)?,
        };
        machine.retarget_module(module)?;
        compiler.verify(module)?;
        let input: (Handle, Option<&MirParser>) = (module, parser.as_ref());
        let passes: PassSelection = PassSelection {
            only: &self.run_passes,
            leading: &self.leading_passes,
            printers: &self.printers,
            options: &self.options,
        };
        match &self.work {
            WorkerCommand::Passes(passes, purpose) => {
                if *purpose == Purpose::StrippedModule {
                    compiler.strip_debug_info(module)?;
                }
                compiler.run_passes(module, machine, passes)?;
                if *purpose == Purpose::Printout {
                    Ok(())
                } else {
                    self.print_module(compiler, module)
                }
            }
            WorkerCommand::CompileToIr => {
                compiler.generate_code(input, machine, FileType::Null, &passes)?;
                self.print_module(compiler, module)
            }
            _ => compiler
                .generate_code(input, machine, FileType::Assembly, &passes)?
                .iter()
                .try_for_each(|text| write_part(text)),
        }
    }

    fn print_module(&self, compiler: &Compiler, module: Handle) -> Result<(), String> {
        compiler.print(module, self.options.iter().any(|option| option == KEEP_USE_ORDER))
    }
}

fn write_part(text: &[u8]) -> Result<(), String> {
    let mut output = std::io::stdout().lock();
    let written = output.write_all(&[SEPARATOR]).and_then(|()| output.write_all(text));
    written.and_then(|()| output.flush()).map_err(|error| error.to_string())
}

/// Does the worker's work, if this process was started as one.
pub fn serve() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == MARKER)?;
    let library = PathBuf::from(arguments.next()?);
    let request =
        WorkerRequest { library, ..serde_json::from_str(arguments.next()?.to_str()?).ok()? };
    Some(request.execute().map_or_else(
        |message| {
            eprintln!("{}", message.trim_end());
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

/// The parser fills in alignments from the layout, so the target's must come first and stand alone.
fn replace_target_lines(text: &str, machine: &TargetMachine) -> String {
    let (triple, layout) = (machine.triple.to_string_lossy(), machine.layout.to_string_lossy());
    let header = format!("target datalayout = \"{layout}\" target triple = \"{triple}\"\n");
    let lines = text.split_inclusive('\n').map(|line| {
        let mut words = line.split([' ', '\t', '=']).filter(|word| !word.is_empty());
        let is_replaced =
            words.next() == Some("target") && matches!(words.next(), Some("triple" | "datalayout"));
        if is_replaced { "\n" } else { line }
    });
    std::iter::once(header.as_str()).chain(lines).collect()
}

/// Takes the line that [`replace_target_lines`] added off a parser's `<stdin>:LINE:`.
fn decrement_line_number(message: &str) -> String {
    let location = message.strip_prefix("<stdin>:").and_then(|rest| rest.split_once(':'));
    match location.and_then(|(line, rest)| Some((line.parse::<usize>().ok()?, rest))) {
        Some((line, rest)) => format!("<stdin>:{}:{rest}", line.saturating_sub(1).max(1)),
        None => message.to_owned(),
    }
}
