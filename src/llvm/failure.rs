//! What went wrong inside LLVM, read from how it ended and what it printed.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use regex::regex;

use super::process::ProcessExit;

const MAX_LINE_COUNT: usize = 24;
const MAX_LINE_LENGTH: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunningPass {
    /// The long name: "Module Verifier".
    pub title: String,
    pub function: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// LLVM's own words, without its stack dump, then how it ended if it crashed or hung.
    pub message: String,
    /// The innermost pass of the crash report.
    pub running: Option<RunningPass>,
    /// The function that the crash report or the error names.
    pub function: Option<String>,
    pub crashed: bool,
    /// It only reported errors, and did the rest of its work.
    pub is_recoverable: bool,
    pub timed_out: bool,
}

impl Failure {
    pub(super) fn from_exit(exit: &ProcessExit, log: &str, time_limit: Duration) -> Option<Self> {
        if exit.status.success() && !exit.timed_out {
            return None;
        }
        let running = log.lines().rev().find_map(parse_running_pass);
        let mut lines = extract_diagnostic(log);
        let location = running.as_ref().map_or_else(String::new, |pass| match &pass.function {
            Some(function) => format!(" in pass '{}' on @{function}", pass.title),
            None => format!(" in pass '{}'", pass.title),
        });
        if exit.timed_out {
            lines = vec![format!(
                "LLVM hit the time limit of {} s and was stopped{location}",
                time_limit.as_secs_f32()
            )];
        } else if let Some(signal) = exit.status.signal() {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            lines.push(format!("LLVM crashed with {name}{location}"));
        } else if lines.is_empty() {
            lines.push(format!("LLVM failed without a message ({})", exit.status));
        }
        let crashed = exit.status.signal().is_some();
        let message = lines.join("\n");
        let named = regex!(r"(?:in function:? |- function: +)'?([^\s')]+)").captures(&message);
        let function = running.as_ref().and_then(|pass| pass.function.clone());
        let function = function.or(named.map(|found| found[1].to_owned()));
        let is_fatal =
            crashed || exit.timed_out || log.lines().any(|line| line.starts_with("LLVM ERROR"));
        let went_on = !is_fatal && !exit.stdout.is_empty();
        Some(Self {
            message,
            running,
            function,
            crashed,
            is_recoverable: went_on,
            timed_out: exit.timed_out,
        })
    }

    /// Whether the IR verifier stopped the run, which means that an earlier pass is at fault.
    pub fn is_invalid_ir(&self) -> bool {
        self.message.contains("Broken function found")
            || self.message.contains("Broken module found")
    }

    pub fn is_invalid_mir(&self) -> bool {
        self.message.contains("Bad machine code")
    }
}

fn parse_running_pass(line: &str) -> Option<RunningPass> {
    let (title, rest) = line.split_once("Running pass '")?.1.split_once("' on ")?;
    let function = rest
        .strip_prefix("function '@")
        .map(|name| name.trim_end_matches(['\'', '.']).trim_matches('"').to_owned());
    Some(RunningPass { title: title.to_owned(), function })
}

/// The last things that LLVM said before its stack dump, less any listing of code.
fn extract_diagnostic(log: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut in_listing = false;
    for line in log
        .lines()
        .take_while(|line| !line.starts_with("PLEASE submit") && !line.starts_with("Stack dump"))
    {
        in_listing |= line.starts_with("# Machine code for function")
            || line.starts_with("********** INTERVALS");
        if !in_listing && !line.trim().is_empty() && !line.starts_with("Pass Arguments:") {
            lines.push(strip_program_name(line));
        }
        in_listing &= !line.starts_with("# End machine code");
    }
    // The machine verifier reports the first broken instruction first.
    let first = lines
        .iter()
        .position(|line| line.starts_with("# After ") || line.starts_with("*** Bad machine code"));
    let shown = lines
        .iter()
        .skip(first.unwrap_or(lines.len().saturating_sub(MAX_LINE_COUNT)))
        .take(MAX_LINE_COUNT);
    shown.map(|line| line.chars().take(MAX_LINE_LENGTH).collect()).collect()
}

/// llc opens its errors with `llc-22: error: llc-22: `.
fn strip_program_name(line: &str) -> &str {
    match line.split_once(": error: ") {
        Some((program, rest)) if !program.contains([':', ' ']) && !program.starts_with('<') => {
            rest.strip_prefix(program).and_then(|rest| rest.strip_prefix(": ")).unwrap_or(rest)
        }
        _ => {
            line.strip_prefix("error: ").filter(|rest| rest.starts_with("<stdin>")).unwrap_or(line)
        }
    }
}
