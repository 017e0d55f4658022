//! The command line's grammar.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, Parser, Subcommand};

use crate::compile::{Mode, Requirement};
use crate::steppers::short_names;
use crate::ui::Breakpoint;

const AFTER_HELP: &str = "\
FILE is OpenCL (.cl), HIP (.hip, .cu, .cpp), IR text, bitcode or MIR (.mir), or - for standard input.
Arguments after -- go to LLVM as they are: gfxstep k.ll -- -O3 -global-isel

Exit status: 0 done; 1 a finding (a verdict of differs or llvm-failed, a fault, wrong code, a difference, a failing CHECK line, LLVM crashing); 2 bad usage or input.";

/// A debugger for LLVM's AMDGPU back end
///
/// With no command it opens the terminal UI on FILE, or offers the built-in examples.
#[derive(Parser)]
#[command(name = "gfxstep", version, after_help = AFTER_HELP)]
#[command(
    override_usage = "gfxstep [OPTIONS] [FILE] [-- ARGS]\n       gfxstep <COMMAND> [OPTIONS] [-- ARGS]"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The module to debug
    pub file: Option<PathBuf>,
    #[arg(long = "break", value_name = "WHAT", help = format!("A breakpoint to start the UI with: {}", Breakpoint::FORMS))]
    pub breakpoints: Vec<Breakpoint>,
    #[command(flatten)]
    pub options: Options,
    #[arg(skip)]
    pub llvm_args: Vec<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// What each function costs, what limits it, and where that arose
    Report { file: Option<PathBuf> },
    /// The timeline: the passes that changed each function
    Passes {
        file: Option<PathBuf>,
        /// Every pass, changed or not
        #[arg(long)]
        all: bool,
    },
    /// The steps of one pass
    Trace { file: Option<PathBuf> },
    /// The module after a pass, or the assembly
    #[command(group(ArgGroup::new("what").args(["asm", "before"])))]
    Emit {
        file: Option<PathBuf>,
        /// The assembly, as llc prints it
        #[arg(long)]
        asm: bool,
        /// The input of the pass
        #[arg(long)]
        before: bool,
    },
    /// Compare every stepper with real LLVM, on every function
    Check {
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Why a value, or a line of source or assembly, is as it is, and each decision that involved it
    #[command(
        override_usage = "gfxstep why [OPTIONS] FILE VALUE\n       gfxstep why [OPTIONS] [FILE] SOURCE:LINE\n       gfxstep why [OPTIONS] FILE --line N"
    )]
    Why {
        /// The file, and then the value as the code spells it (%acc, %12) or a line of source (blur.cl:12)
        #[arg(value_names = ["FILE", "VALUE"], num_args = 1..=2, required_unless_present = "line")]
        words: Vec<PathBuf>,
        /// In place of VALUE, a line of what `emit --asm` prints with the same options, from 1
        #[arg(long, value_name = "N")]
        line: Option<usize>,
    },
    /// The pass that decided that a line of the assembly should exist, and its history
    Blame {
        file: Option<PathBuf>,
        /// A line of what `emit --asm` prints with the same options, from 1
        #[arg(long, value_name = "N")]
        line: usize,
    },
    /// Where two LLVMs, two sets of flags or two files differ, and the passes behind the cost
    Compare {
        /// One file, with --against, or two
        #[arg(value_name = "FILE", num_args = 0..=2)]
        files: Vec<PathBuf>,
    },
    /// Run each function after every pass, and name the first pass that changes its result
    Run {
        file: Option<PathBuf>,
        #[command(flatten)]
        arguments: RunArguments,
    },
    /// Try options, attributes and flips, and show the trade-offs that nothing else beats
    Tune {
        file: Option<PathBuf>,
        /// How many candidates to compile for each function [default: the configured number]
        #[arg(long, value_name = "N")]
        budget: Option<usize>,
    },
    /// A test's RUN lines: which can be opened, and whether their CHECK lines pass
    Lit { file: Option<PathBuf> },
    /// The rules, their values, and the defaults for this LLVM
    Rules,
    /// List the built-in examples, or print one
    Examples { name: Option<String> },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Args, Clone)]
pub struct RunArguments {
    /// The scalar arguments, the same in every lane; `_` leaves one to be generated
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', allow_hyphen_values = true)]
    pub args: Vec<String>,
    /// The seed of the other arguments and of memory
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// For llvm-reduce: status 0 only if P is the first wrong pass
    #[arg(long, value_name = "P")]
    pub wrong_in: Option<String>,
    /// How many decisions of the wrong pass to flip [default: 200, or fewer in a long function]
    #[arg(long, value_name = "N")]
    pub max_flips: Option<usize>,
}

#[derive(Args)]
pub struct Options {
    /// `embedded`, the name or path of an llc or a libLLVM, or an LLVM's directory [default: clang's own, else the newest llc, else embedded]
    #[arg(long, global = true, value_name = "L")]
    pub llvm: Option<String>,
    /// The target triple [default: the file's, else its RUN line's, else the configured one]
    #[arg(long, global = true, value_name = "T")]
    pub mtriple: Option<String>,
    /// The GPU, such as gfx90a or gfx90a:xnack+
    #[arg(long, global = true, value_name = "C")]
    pub mcpu: Option<String>,
    /// Target features, such as +wavefrontsize64
    #[arg(long, global = true, value_name = "A", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
    /// [default: isolated where the first RUN line runs a single pass, else pipeline]
    #[arg(long, global = true)]
    pub mode: Option<Mode>,
    /// Compile as the test's Nth RUN line does [default: the first that is for AMDGPU]
    #[arg(long, global = true, value_name = "N")]
    pub run_line: Option<usize>,
    /// The clang or hipcc for a source file [default: beside the LLVM in use, in ROCm or on the PATH]
    #[arg(long, global = true, value_name = "C")]
    pub clang: Option<String>,
    /// One more argument for clang
    #[arg(long, global = true, value_name = "F", allow_hyphen_values = true)]
    pub cflag: Vec<String>,
    /// In place of FILE: a clang or hipcc command line
    #[arg(
        long = "command",
        global = true,
        value_name = "CMD",
        conflicts_with = "compile_commands"
    )]
    pub build_command: Option<String>,
    /// Take FILE's command from this compile_commands.json
    #[arg(long, global = true, value_name = "PATH")]
    pub compile_commands: Option<PathBuf>,
    /// One function [default: all of them; the UI opens the first]
    #[arg(long, global = true, value_name = "F")]
    pub function: Option<String>,
    #[arg(long, global = true, value_name = "P")]
    #[arg(help = format!("LLVM's name for a pass, or one of {}; P,1 is its second run", short_names()))]
    pub pass: Option<String>,
    /// What if a rule were set otherwise; see `gfxstep rules`
    #[arg(long, global = true, value_name = "NAME=VALUE")]
    pub rule: Vec<String>,
    /// What if a decision had gone the other way; `trace` prints the ids
    #[arg(long, global = true, value_name = "ID")]
    pub flip: Vec<String>,
    /// What if an optional pass were turned off
    #[arg(long, global = true, value_name = "P")]
    pub skip: Vec<String>,
    /// What if the function had this attribute; NAME= removes it [default: every function]
    #[arg(long, global = true, value_name = "NAME=VALUE")]
    pub attr: Vec<String>,
    /// Expect the behaviour of this LLVM release, for a build that lies between two
    #[arg(long, global = true, value_name = "RELEASE")]
    pub rules_of: Option<u32>,
    /// The other side of a comparison: an LLVM, flags, or both ("llc-21 -O1")
    #[arg(long, global = true, value_name = "L", allow_hyphen_values = true)]
    pub against: Option<String>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Stop a run of LLVM after this long
    #[arg(long, global = true, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    pub time_limit: Option<u64>,
    /// Settings to use instead of your own config.ron
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A theme's name or file
    #[arg(long, global = true, value_name = "NAME")]
    pub theme: Option<String>,
    /// Run the command again whenever the file, the config or LLVM changes
    #[arg(long, global = true, overrides_with = "no_watch")]
    pub watch: bool,
    /// Do not reload in the UI
    #[arg(long, global = true)]
    pub no_watch: bool,
}

impl Arguments {
    /// Parses this process's arguments, or exits with a usage message.
    pub fn from_environment() -> Self {
        let mut words = std::env::args_os();
        let own_words: Vec<OsString> =
            words.by_ref().take_while(|word| word != "--").map(normalize_llc_option).collect();
        let llvm_args = words.map(|word| word.to_string_lossy().into_owned()).collect();
        let mut parsed = Self { llvm_args, ..Self::parse_from(own_words) };
        // `why blur.cl:12` names the file too.
        if let Some(Command::Why { words, line: None }) = &mut parsed.command
            && let [only] = &words[..]
            && let Some((source, _)) = only.to_str().and_then(parse_source_line)
            && parsed.options.build_command.is_none()
        {
            words.insert(0, source.to_owned());
        }
        parsed
    }
}

/// Parses `blur.cl:12`.
pub fn parse_source_line(word: &str) -> Option<(&Path, u32)> {
    let (source, number) = word.rsplit_once(':').filter(|_| !word.starts_with(['%', '$']))?;
    Some((Path::new(source), number.parse().ok()?))
}

/// Adds the second dash to llc's form of a target option, such as `-mcpu=gfx90a`.
fn normalize_llc_option(word: OsString) -> OsString {
    match word.to_str().filter(|word| {
        ["-mtriple", "-mcpu", "-mattr"].contains(&word.split('=').next().unwrap_or(""))
    }) {
        Some(option) => format!("-{option}").into(),
        None => word,
    }
}

impl Command {
    pub fn get_needs(&self) -> Requirement {
        match self {
            Self::Check { .. } | Self::Why { line: None, .. } => Requirement::Stepper,
            Self::Emit { asm: true, .. }
            | Self::Why { .. }
            | Self::Blame { .. }
            | Self::Compare { .. }
            | Self::Report { .. }
            | Self::Tune { .. } => Requirement::Assembly,
            _ => Requirement::AnyPass,
        }
    }

    pub fn get_files(&self) -> &[PathBuf] {
        match self {
            Self::Passes { file, .. }
            | Self::Report { file }
            | Self::Trace { file }
            | Self::Emit { file, .. }
            | Self::Blame { file, .. }
            | Self::Lit { file }
            | Self::Run { file, .. }
            | Self::Tune { file, .. } => file.as_slice(),
            Self::Why { words, line: None } => words.split_last().map_or(&[], |(_, file)| file),
            Self::Why { words: files, .. } | Self::Check { files } | Self::Compare { files } => {
                files
            }
            Self::Rules | Self::Examples { .. } | Self::Completions { .. } | Self::Man => &[],
        }
    }
}
