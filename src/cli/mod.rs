//! The command line: parses arguments, calls a query, and prints its result as text or JSON.

mod arguments;
mod blame;
mod check;
mod compare;
mod context;
mod emit;
mod lit;
mod manual;
mod output;
mod passes;
mod report;
mod run;
mod status;
mod trace;
mod tune;
mod watch;
mod why;

use std::process::ExitCode;

use anyhow::{Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::cancel::CancellationToken;
use crate::compile::Driver;
use crate::llvm::{self, Side};
use crate::ui::{self, Launch};
use arguments::{Arguments, Command, Options};
use context::Context;
use output::Output;
use status::{Status, report_result};

pub fn main() -> ExitCode {
    llvm::keep_freed_memory();
    if let Some(status) = llvm::worker::serve() {
        return status;
    }
    let arguments: Arguments = Arguments::from_environment();
    let result: Result<Status> = match &arguments.command {
        None => open_ui(&arguments),
        Some(command) => install_signal_handler().and_then(|()| {
            let execute = |driver: Driver, cancel: CancellationToken| {
                execute(command, &arguments, driver, cancel)
            };
            if arguments.options.watch {
                watch::watch(&arguments, execute)
            } else {
                execute(Driver::default(), CancellationToken::default())
            }
        }),
    };
    llvm::kill_children();
    ExitCode::from(report_result(result) as u8)
}

fn open_ui(arguments: &Arguments) -> Result<Status> {
    let context: Context =
        Context::new(arguments, Driver::default(), CancellationToken::default())?;
    let options: &Options = context.options;
    ui::run(Launch {
        request: context.build_request(context.files.first().map(AsRef::as_ref))?,
        pick_example: context.files.is_empty(),
        function: options.function.clone(),
        what_if: context.what_if,
        breakpoints: arguments.breakpoints.clone(),
        against: options.against.clone(),
        watch: options.watch || (context.config.watch && !options.no_watch),
        config: context.config,
        config_path: options.config.clone(),
        theme: options.theme.clone(),
    })?;
    Ok(Status::Done)
}

fn execute(
    command: &Command,
    arguments: &Arguments,
    driver: Driver,
    cancel: CancellationToken,
) -> Result<Status> {
    if let Some(file) = &arguments.file {
        bail!("`{}` must come after the command", file.display());
    }
    let context: &Context = &Context::new(arguments, driver, cancel)?;
    let out: &mut Output = &mut Output::new(arguments.options.json);
    let status: Result<Status> = match command {
        Command::Report { .. } => report::execute(context, out),
        Command::Passes { all, .. } => passes::execute(context, *all, out),
        Command::Trace { .. } => trace::execute(context, out),
        Command::Emit { before: true, .. } => emit::execute(context, false, Side::Before, out),
        Command::Emit { asm, .. } => emit::execute(context, *asm, Side::After, out),
        Command::Check { .. } => check::execute(context, out),
        Command::Why { line: Some(line), .. } => why::explain_line(context, *line, out),
        Command::Why { words, .. } => why::execute(context, words, out),
        Command::Blame { line, .. } => blame::execute(context, *line, out),
        Command::Compare { .. } => compare::execute(context, out),
        Command::Tune { budget, .. } => tune::execute(context, *budget, out),
        Command::Run { arguments, .. } => run::execute(context, arguments, out),
        Command::Lit { .. } => lit::execute(context, out),
        Command::Rules => manual::print_rules(context, out),
        Command::Examples { name } => manual::print_examples(name.as_deref(), out),
        Command::Completions { shell } => manual::print_completions(*shell, out),
        Command::Man => manual::print_man_page(out),
    };
    if matches!(status, Ok(Status::Done)) {
        context.report_later_failure(out)?;
    }
    out.flush()?;
    status
}

/// Kills the LLVM processes on a signal. They run in their own process groups, which it does not reach.
fn install_signal_handler() -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            llvm::kill_children();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
