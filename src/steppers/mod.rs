//! The steppers: instrumented implementations of single LLVM passes.
//!
//! A stepper is pure. It gets one function and answers to its needs, and touches no process,
//! file or clock. Nothing outside this folder names a particular pass.

mod alloca;
mod editor;
mod fold;
mod guide;
mod known_bits;
mod lro;
mod needs;
mod printouts;
mod rules;
mod structurize;
mod uniformity;
mod upstream;
mod waits;

pub use guide::Guide;
pub use needs::{Answers, Need};
pub use printouts::{UNIFORMITY, divergent_values};
pub use rules::{NEWEST_RULES, Rule, Settings};

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::cancel::CancellationToken;
use crate::code::{Language, ParseError, ir};
use crate::trace::{DecisionId, LineId, Recorder, Topic, Trace};

/// Every stepper, in pipeline order.
pub static STEPPERS: &[&dyn Stepper] = &[
    &lro::Lro,
    &structurize::Structurize,
    &fold::Fold,
    &uniformity::Uniformity,
    &alloca::Alloca,
    &waits::Waits,
];

/// For a sentence: `lro, structurize, …`.
pub fn short_names() -> String {
    STEPPERS.iter().map(|stepper| stepper.short_name()).join(", ")
}

/// The stepper for `pass`, given by LLVM's argument name or the short form.
pub fn stepper(pass: &str) -> Option<&'static dyn Stepper> {
    STEPPERS
        .iter()
        .copied()
        .find(|stepper| stepper.site().name() == pass || stepper.short_name() == pass)
}

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    STEPPERS.iter().flat_map(|stepper| stepper.rules().iter().copied())
}

/// Where in the pipeline a stepper works. Passes go by LLVM's argument names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// Every run of this pass.
    Pass(&'static str),
    /// The one run of an analysis whose result the pass `before` reads.
    Analysis { name: &'static str, before: &'static str },
}

impl Site {
    pub fn name(self) -> &'static str {
        let (Self::Pass(name) | Self::Analysis { name, .. }) = self;
        name
    }
}

/// What a run comes to. It is judged on this alone.
pub enum Outcome {
    /// The function after the pass, in the form of [`Code::text`], fit to take the input's place in
    /// its module. After a fault, the function as the fault left it.
    Code(String),
    Facts(Facts),
}

/// What was found out about each value or block, by its name. LLVM cannot be handed these.
pub type Facts = BTreeMap<String, String>;

/// The kind of a stepper's [`Outcome`], and how to hold it against LLVM. It shares no logic with
/// the stepper.
#[derive(Clone, Copy)]
pub enum Judge {
    /// Says how our code differs from LLVM's, beyond names and harmless orders.
    Code(fn(Code, Code) -> Option<String>),
    /// Reads LLVM's own facts from its answers, or from its code before and after the site.
    Facts(fn([Code; 2], &Answers) -> Option<Facts>),
}

pub trait Stepper: Sync {
    fn site(&self) -> Site;

    fn short_name(&self) -> &'static str;

    fn guide(&self) -> &'static Guide;

    fn rules(&self) -> &'static [&'static Rule];

    /// What its runs conclude on, for `why` to answer with.
    fn topics(&self) -> &'static [Topic] {
        &[]
    }

    /// What it must be told by LLVM to step this function. Each need may cost a run of LLVM.
    fn needs(&self, _job: &Job) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, job: &Job, answers: &Answers) -> Result<Stepped, Unsteppable>;

    fn judge(&self) -> Judge;

    /// What the pass of this release wrongly keeps from one function to the next, as a clause. A
    /// stepper sees one function, and so cannot follow that.
    fn leak(&self, _release: u32) -> Option<&'static str> {
        None
    }

    /// What a run achieved, one short phrase each: "%bytes is coerced". Comparing two runs' lists
    /// tells the user what an edit of the file changed.
    fn achievements(&self, _trace: &Trace) -> Vec<String> {
        Vec::new()
    }
}

/// One function in its module.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    /// IR from `define` to the closing brace, or one YAML document of MIR from `---` to `...`.
    pub text: &'a str,
    /// For MIR, the file's IR part, which may be empty.
    pub module: &'a ir::Module,
}

impl Code<'_> {
    fn parse_ir(self) -> Result<ir::Function, ParseError> {
        ir::Function::parse(self.text, self.module)
    }
}

/// One run of a pass on one function.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub function: &'a str,
    /// As `--pass` takes it: `si-fold-operands,1`.
    pub pass_run: &'a str,
    pub input: Code<'a>,
    /// The function's own `target-cpu` if it has one, else the run's.
    pub cpu: &'a str,
    /// The function's own `target-features`, then the run's: `+wavefrontsize64,-xnack`.
    pub features: &'a str,
    /// The user's arguments to LLVM, some of which are options of the pass.
    pub llvm_args: &'a [String],
    /// The passes that the same run of LLVM has done before, whose analyses may still be there.
    pub earlier_passes: &'a [&'a str],
    pub settings: &'a Settings,
    pub flips: &'a [DecisionId],
    /// How many of its steps are wanted.
    pub kept_steps: usize,
    pub cancel: &'a CancellationToken,
}

impl Job<'_> {
    /// A recorder for this run. `lines` is the input, top to bottom.
    pub fn recorder(
        &self,
        language: Language,
        lines: impl IntoIterator<Item = (LineId, String)>,
    ) -> Recorder {
        Recorder::new(language, lines)
            .deciding(self.function, self.pass_run, self.flips)
            .keeping(self.kept_steps)
            .stopped_by(self.cancel)
    }

    /// What follows the `=` where the user last set LLVM's option `name`.
    pub fn option_value(&self, name: &str) -> Option<&str> {
        let mut arguments = self.llvm_args.iter().rev();
        arguments.find_map(|it| it.trim_start_matches('-').strip_prefix(name)?.strip_prefix('='))
    }

    /// The function's `!reqd_work_group_size`, as it can stand in the header of a probe.
    fn required_size(&self) -> String {
        let header = self.input.text.lines().next().unwrap_or("");
        let node =
            header.split_once(" !reqd_work_group_size ").and_then(|(_, it)| it.split(' ').next());
        let body = node.and_then(|node| self.input.module.entity(node)?.split_once(" = "));
        body.map_or_default(|(_, body)| format!(" !reqd_work_group_size {body}"))
    }

    /// The value that the user gave LLVM's boolean option `name`, if any.
    pub fn option(&self, name: &str) -> Option<bool> {
        self.llvm_args.iter().rev().find_map(|argument| {
            match argument.trim_start_matches('-').strip_prefix(name)? {
                "" | "=1" | "=true" | "=True" | "=TRUE" => Some(true),
                "=0" | "=false" | "=False" | "=FALSE" => Some(false),
                _ => None,
            }
        })
    }
}

pub struct Stepped {
    pub trace: Trace,
    pub outcome: Outcome,
    /// What the run had to assume or leave out. With a gap it never counts as a match.
    pub gap: Option<String>,
}

impl Stepped {
    pub fn code(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Code(code) => Some(code),
            Outcome::Facts(_) => None,
        }
    }
}

/// Why a stepper cannot run on a function at all.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unsteppable {
    /// Its position counts within [`Code::text`].
    #[error(transparent)]
    Malformed(#[from] ParseError),
    /// Well-formed code that the pass does not accept.
    #[error("{0}")]
    NotAccepted(String),
}
