//! What the user asked to open, and with which LLVM, target and options.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::compile::error::Error;
use crate::input::{Build, ExpandedWords, Source, SourceLanguage, Word, is_allowed_llvm_option};
use crate::llvm::Target;

/// llc's options that would conflict with those that gfxstep sets.
const RESERVED_OPTIONS: [&str; 17] = [
    "enable-new-pm",
    "passes",
    "run-pass",
    "start-before",
    "start-after",
    "stop-before",
    "stop-after",
    "o",
    "x",
    "filetype",
    "print-after",
    "print-after-all",
    "print-before",
    "print-before-all",
    "print-changed",
    "print-module-scope",
    "filter-print-funcs",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// The whole of llc, each pass on the input that it really gets
    Pipeline,
    /// One pass on the file as written, as a regression test runs it
    Isolated,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pipeline => "pipeline",
            Self::Isolated => "isolated",
        }
    }
}

/// What a command cannot do without. A RUN line that does not reach it gives only its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requirement {
    AnyPass,
    Stepper,
    Assembly,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub source: Source,
    pub build: Build,
    /// The RUN line to follow, from 1.
    pub run_line: Option<usize>,
    pub needs: Requirement,
    /// The passes that the what-if names.
    pub what_if_passes: Vec<String>,
    pub llvm: Option<String>,
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub features: Option<String>,
    /// For whatever neither the user nor the file names.
    pub default_target: Target,
    pub mode: Option<Mode>,
    /// The pass to open on, and the isolated pass.
    pub pass: Option<String>,
    pub llvm_args: Vec<String>,
    /// The release whose rules apply, if not the engine's.
    pub rules_of: Option<u32>,
    /// The plain assembly is needed, so start on it while the file is still being checked.
    pub compiles_at_once: bool,
    /// For one run of LLVM.
    pub timeout: Duration,
    /// This program.
    pub worker_program: PathBuf,
}

impl Request {
    /// Adds arguments for LLVM. Those that name the target are taken for what they are.
    pub fn add_llvm_args(
        &mut self,
        arguments: impl IntoIterator<Item = String>,
    ) -> Result<(), Error> {
        let mut arguments = expand_response_files(arguments)?.into_iter();
        while let Some(argument) = arguments.next() {
            let name = parse_option_name(&argument).unwrap_or("");
            let field = match name {
                "mtriple" => &mut self.triple,
                "mcpu" => &mut self.cpu,
                "mattr" => &mut self.features,
                "O" | "O0" | "O1" | "O2" | "O3" => {
                    // llc takes `--O1`, `-O=1` and `-O 1` too.
                    let level = argument.trim_start_matches(['-', 'O', '=']).to_owned();
                    let level =
                        Some(level).filter(|level| !level.is_empty()).or_else(|| arguments.next());
                    self.llvm_args.retain(|earlier| !earlier.starts_with("-O"));
                    self.llvm_args.push(format!("-O{}", level.unwrap_or_default()));
                    continue;
                }
                _ if is_reserved(name) => {
                    return Err(Error::usage(format!(
                        "`{argument}` cannot be passed to LLVM: gfxstep itself decides what llc runs and prints"
                    )));
                }
                _ => {
                    self.llvm_args.push(argument);
                    continue;
                }
            };
            *field = argument
                .split_once('=')
                .map(|(_, value)| value.to_owned())
                .or_else(|| arguments.next());
        }
        Ok(())
    }

    /// The other side of a comparison: another file; or another LLVM, more flags, or both, as in
    /// `llc-21 -O1`.
    pub fn parse_other_side(&self, other: &str) -> Result<Self, Error> {
        let path = Path::new(other);
        let is_module: bool = regex::regex!(r"(?i)\.(ll|llir|bc|mir)$").is_match(other);
        if is_module || SourceLanguage::from_path(path).is_some() {
            return Ok(Self { source: Source::File(path.to_owned()), ..self.clone() });
        }
        let words =
            if path.exists() { Ok(vec![other.to_owned()]) } else { shell_words::split(other) };
        let mut words = words
            .map_err(|error| Error::usage(format!("--against {other}: {error}")))?
            .into_iter()
            .peekable();
        let mut request = self.clone();
        if let Some(llvm) = words.next_if(|word| !word.starts_with('-')) {
            (request.llvm, request.rules_of) = (Some(llvm), None);
        }
        request.add_llvm_args(words)?;
        Ok(request)
    }

    /// The file, if it is one for clang.
    pub fn get_source_file(&self) -> Option<&Path> {
        self.source
            .path()
            .filter(|path| self.build.is_given() || SourceLanguage::from_path(path).is_some())
    }

    /// Whether a RUN line that the user did not name is to give no more than its target and pass.
    pub fn overrides_run_line(&self) -> bool {
        [&self.triple, &self.cpu, &self.features].iter().any(|choice| choice.is_some())
            || self.mode.is_some()
            || !self.llvm_args.is_empty()
    }
}

/// Replaces each `@FILE` with its arguments, which must be on the allow list. LLVM would not check.
fn expand_response_files(
    arguments: impl IntoIterator<Item = String>,
) -> Result<Vec<String>, Error> {
    let mut expanded: ExpandedWords = ExpandedWords::default();
    expanded.append_words(arguments.into_iter().map(Word::from_user), Path::new(""))?;
    let is_unlisted = |word: &&Word| -> bool {
        let is_allowed = |name: &str| -> bool {
            is_allowed_llvm_option(name)
                || regex::regex!("^(mtriple|mcpu|mattr|O[0-3])$").is_match(name)
        };
        word.is_from_file
            && parse_option_name(&word.text).is_some_and(|name: &str| !is_allowed(name))
    };
    match expanded.words.iter().find(is_unlisted) {
        Some(Word { text, .. }) => Err(Error::usage(format!(
            "a response file may not give LLVM `{text}`; put it on the command line"
        ))),
        None => Ok(expanded.words.into_iter().map(|word: Word| word.text).collect()),
    }
}

pub fn is_reserved(option: &str) -> bool {
    RESERVED_OPTIONS.contains(&option)
}

/// `name` in `-name=value` or `--name`.
pub fn parse_option_name(argument: &str) -> Option<&str> {
    let name = argument.strip_prefix('-')?.trim_start_matches('-').split('=').next()?;
    name.starts_with(char::is_alphabetic).then_some(name)
}
