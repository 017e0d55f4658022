//! An invocation: one use of LLVM, described by a value that is also its cache key.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::action::{ANY_PASS, Action, Purpose};
use super::worker::{SEPARATOR, WorkerCommand, WorkerRequest};
use super::{
    Capabilities, Error, Failure, Format, HOW_TO_GET_LLC, KEEP_USE_ORDER, ListSyntax, ModuleBuffer,
    Target, Tool, Toolchain, process,
};
use crate::cancel::CancellationToken;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    pub toolchain: Arc<Toolchain>,
    pub input: ModuleBuffer,
    pub target: Target,
    pub action: Action,
    /// `-O2` and the like is understood by both engines.
    pub options: Vec<String>,
    /// Use the library even though there is an `llc`: it prints dumps many times faster.
    pub use_worker: bool,
    pub timeout: Duration,
}

#[derive(Debug, Default)]
pub struct Output {
    pub text: Arc<str>,
    /// One for each printer of a [`Action::Instrumented`], empty where LLVM did not reach it.
    pub parts: Vec<Arc<str>>,
    /// Standard error.
    pub log: String,
    pub failure: Option<Failure>,
}

impl Invocation {
    pub fn execute(&self, cancel: &CancellationToken) -> Result<Output, Error> {
        self.stream(cancel, |_| true)
    }

    /// `on_line` gets each line of standard error as it comes, and says whether the log keeps it.
    pub fn stream(
        &self,
        cancel: &CancellationToken,
        mut on_line: impl FnMut(&str) -> bool + Send,
    ) -> Result<Output, Error> {
        let mut log = String::new();
        let exit =
            process::run(self.command()?, &self.input.bytes, self.timeout, cancel, &mut |line| {
                if on_line(line) {
                    log.extend([line, "\n"]);
                }
            })?;
        let failure = Failure::from_exit(&exit, &log, self.timeout);
        let count: usize = match &self.action {
            Action::Instrumented { printers, .. } => printers.len(),
            _ => 0,
        };
        let mut parts = exit
            .stdout
            .splitn(count + 1, |&byte| byte == SEPARATOR)
            .map(|part| Arc::from(encoding_rs::UTF_8.decode_without_bom_handling(part).0));
        let mut next = || parts.next().unwrap_or_default();
        let text = next();
        Ok(Output { text, parts: std::iter::repeat_with(next).take(count).collect(), log, failure })
    }

    pub fn get_capabilities(&self) -> Capabilities {
        let (has_worker, release) =
            (self.use_worker && self.toolchain.library.is_some(), self.toolchain.release);
        Capabilities {
            has_worker,
            disables_passes: release >= 22,
            logs_optional_passes: release >= 23,
            prints_addresses: release >= 21,
            prints_use_order: has_worker || self.toolchain.can_keep_use_order(),
        }
    }

    fn uses_worker(&self) -> bool {
        let is_better = match &self.action {
            Action::Disassemble | Action::Instrumented { .. } => true,
            // The worker cannot work for no target, as opt can.
            Action::IrPasses(..) => !self.target.triple.is_empty(),
            Action::List(list) => match list.syntax {
                ListSyntax::OptPasses | ListSyntax::OptFlags => {
                    self.toolchain.find_tool("opt").is_none()
                }
                ListSyntax::RunPass => self.toolchain.llc.is_none(),
                ListSyntax::LlcPasses => false,
            },
            _ => self.toolchain.llc.is_none() || self.use_worker,
        };
        self.toolchain.library.is_some() && is_better
    }

    pub fn get_tool(&self) -> Tool {
        match &self.action {
            Action::IrPasses(..) => Tool::Opt,
            Action::List(list) => list.get_tool(),
            _ => Tool::Llc,
        }
    }

    /// The arguments with which its tool does this run, less input and output.
    pub fn get_arguments(&self) -> Vec<String> {
        let Target { triple, cpu, features } = &self.target;
        let target = [("mtriple", triple), ("mcpu", cpu), ("mattr", features)];
        let target = target
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("-{name}={value}"));
        target.chain(self.get_action_options()).chain(self.options.iter().cloned()).collect()
    }

    fn get_action_options(&self) -> Vec<String> {
        match &self.action {
            Action::Compile { start, stop } | Action::Instrumented { start, stop, .. } => {
                let start = start.iter().map(|point| point.format_option("start"));
                start.chain(stop.iter().map(|point| point.format_option("stop"))).collect()
            }
            Action::OrderedIr { start, stop } => {
                let keeps_order: bool = self.uses_worker() || self.toolchain.can_keep_use_order();
                let start = start.iter().map(|point| point.format_option("start"));
                let flag: Option<String> = keeps_order.then(|| KEEP_USE_ORDER.to_owned());
                start.chain([stop.format_option("stop")]).chain(flag).collect()
            }
            Action::Normalize if self.input.format == Format::Mir => {
                vec!["-run-pass=none".to_owned()]
            }
            Action::Normalize | Action::Disassemble => {
                vec![format!("-start-before={ANY_PASS}"), format!("-stop-before={ANY_PASS}")]
            }
            Action::List(list) => list.options(),
            Action::IrPasses(passes, purpose) => {
                let manner: &[&str] = match purpose {
                    Purpose::Printout => &["-disable-output"],
                    Purpose::Module => &["-S"],
                    Purpose::StrippedModule => &["-strip-debug", "-S"],
                };
                manner
                    .iter()
                    .map(|&option| option.to_owned())
                    .chain([format!("-passes={passes}")])
                    .collect()
            }
        }
    }

    fn command(&self) -> Result<Command, Error> {
        if let Some(library) = self.toolchain.library.as_ref().filter(|_| self.uses_worker()) {
            let mut request = WorkerRequest::new(library, WorkerCommand::Compile);
            match &self.action {
                Action::IrPasses(passes, purpose) => {
                    request.work = WorkerCommand::Passes(passes.clone(), *purpose);
                }
                Action::Normalize if self.input.format == Format::Mir => {
                    request.run_passes = vec!["none".to_owned()];
                }
                Action::List(list) if list.get_tool() == Tool::Llc => {
                    request.run_passes = [&list.items[..], &["none".to_owned()]].concat();
                }
                Action::List(list) => {
                    let passes = list.items.iter().map(String::as_str).chain(["verify"]);
                    request.work = WorkerCommand::Passes(
                        passes.collect::<Vec<_>>().join(","),
                        Purpose::Module,
                    );
                }
                Action::Disassemble => request.work = WorkerCommand::Disassemble,
                Action::OrderedIr { .. } => {
                    (request.work, request.options) =
                        (WorkerCommand::CompileToIr, self.get_action_options());
                }
                Action::Instrumented { printers, leading_passes, .. } => {
                    request.leading_passes.clone_from(leading_passes);
                    (request.options, request.printers) =
                        (self.get_action_options(), printers.clone());
                }
                _ => request.options = self.get_action_options(),
            }
            (request.target, request.input_format) = (self.target.clone(), self.input.format);
            request.options.extend(self.options.iter().cloned());
            return Ok(request.command(&self.toolchain.worker));
        }
        let program = if self.get_tool() == Tool::Opt {
            self.toolchain
                .find_tool("opt")
                .ok_or_else(|| format!("{} has no opt beside it", self.toolchain.name))
        } else {
            let lack = || {
                format!(
                    "{} cannot run llc's -passes, which needs an llc: {HOW_TO_GET_LLC}",
                    self.toolchain.get_label()
                )
            };
            self.toolchain.llc.clone().ok_or_else(lack)
        };
        let mut command = Command::new(program.map_err(Error::Unavailable)?);
        command.args(self.get_arguments()).args(["-o", "-"]);
        if self.get_tool() == Tool::Llc {
            // A later release may default to the new pass manager, whose dumps and options differ.
            command.arg("-enable-new-pm=false");
        }
        if self.input.format == Format::Mir {
            command.args(["-x", "mir"]);
        }
        Ok(command)
    }
}
