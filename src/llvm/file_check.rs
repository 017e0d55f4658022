//! Holding an output against a test's CHECK lines, with the real FileCheck.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use regex::regex;

use super::{Error, process};
use crate::cancel::CancellationToken;

/// The first CHECK line that does not hold.
#[derive(Clone, Debug)]
pub struct FailedCheck {
    /// In the test, from 1. `None` if FileCheck's complaint is about no line.
    pub line: Option<usize>,
    /// FileCheck's own words.
    pub message: String,
    /// The line of the output, from 1, that comes nearest or from which FileCheck searched.
    pub output_line: Option<usize>,
}

/// FileCheck is LLVM's too, and so would load a plugin.
pub fn is_file_check_option(name: &str) -> bool {
    name.starts_with('D')
        || regex!(
            "^((check|comment)-prefix(es)?|implicit-check-not|enable-var-scope|match-full-lines|\
             strict-whitespace|ignore-case|allow-(empty|unused-prefixes|deprecated-dag-overlap))$"
        )
        .is_match(name)
}

pub fn file_check(
    program: &Path,
    options: &[String],
    [test, output]: [&str; 2],
    time_limit: Duration,
    cancel: &CancellationToken,
) -> Result<Option<FailedCheck>, Error> {
    // Standard input is taken by the output, and the user's file may not be in UTF-8.
    let checks = tempfile::NamedTempFile::new()
        .and_then(|mut file| file.write_all(test.as_bytes()).map(|()| file))
        .map_err(|error| Error::Unavailable(format!("cannot write a temporary file: {error}")))?;
    let mut command = Command::new(program);
    command.env_remove("FILECHECK_OPTS").arg(checks.path()).args(options).arg("--dump-input=never");
    let mut log = String::new();
    let mut keep = |line: &str| log.extend([line, "\n"]);
    let exit = process::run(command, output.as_bytes(), time_limit, cancel, &mut keep)?;
    if exit.status.success() {
        return Ok(None);
    }
    if exit.status.code() != Some(1) {
        return Err(Error::Unavailable(format!("FileCheck says: {}", log.trim())));
    }
    let test_name = format!("{}:", checks.path().display());
    let location =
        |line: &str, file: &str| line.strip_prefix(file)?.split(':').next()?.parse::<usize>().ok();
    // Each block of CHECK lines under a label fails by itself.
    let mut errors = log
        .match_indices(": error: ")
        .map(|(at, _)| log[..at].rfind('\n').map_or(0, |end| end + 1));
    let first = &log[errors.next().unwrap_or(0)..errors.next().unwrap_or(log.len())];
    Ok(Some(FailedCheck {
        line: first.lines().find_map(|line| location(line, &test_name)),
        message: first
            .lines()
            .next()
            .and_then(|line| line.split_once(": error: "))
            .map_or(first, |(_, message)| message)
            .to_owned(),
        output_line: first.lines().rev().find_map(|line| location(line, "<stdin>:")),
    }))
}
