//! `lit`: which RUN lines of a test can be opened, and whether their CHECK lines pass.

mod result;
pub mod text;

pub use result::{FileCheckOutcome, RunLineReport, SkipReason};

use std::sync::Arc;

use crate::cancel::CancellationToken;
use crate::code::ir::defined_function;
use crate::code::line::parse_function_heading;
use crate::compile::{Driver, Error, LoadedModule, Request, open_module};
use crate::input::{Call, Content, RunLine};
use crate::llvm::{FailedCheck, is_file_check_option};
use result::FileCheckOutcome::{Fail, Pass, Skipped};

pub fn read_run_lines(request: &Request) -> Result<Vec<RunLine>, Error> {
    Ok(match request.get_source_file().is_none().then(|| request.source.read()).transpose()? {
        Some(Content::Ir(text) | Content::Mir(text)) => RunLine::all_in(&text),
        Some(Content::Bitcode(_)) | None => Vec::new(),
    })
}

pub fn check_run_line(
    driver: &Driver,
    request: &Request,
    line: RunLine,
    cancel: &CancellationToken,
) -> Result<RunLineReport, Error> {
    let compiler: Option<usize> = line.calls.iter().rposition(Call::is_compiler);
    let filters = compiler.iter().flat_map(|index| &line.calls[index + 1..]);
    let filters =
        filters.filter(|call| call.tool != "FileCheck").map(|call| format!("| {}", call.text));
    let mut omitted: Vec<String> = filters.chain(line.rest.clone()).collect();
    let request: Request = Request { run_line: Some(line.number), ..request.clone() };
    let (is_usable, outcome): (bool, FileCheckOutcome) = match open_module(driver, &request, cancel)
    {
        Ok(module) => {
            omitted.splice(..0, module.provenance.left_out.clone());
            (true, run_file_check(&module, cancel)?)
        }
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(error) => (false, Skipped(SkipReason::Error(error))),
    };
    Ok(RunLineReport { line, is_usable, omitted, outcome })
}

/// Runs the FileCheck of the RUN line that `module` follows on LLVM's output.
pub fn run_file_check(
    module: &Arc<LoadedModule>,
    cancel: &CancellationToken,
) -> Result<FileCheckOutcome, Error> {
    let (compiler, checker, options) = match parse_file_check(module) {
        Ok(parts) => parts,
        Err(reason) => return Ok(Skipped(reason)),
    };
    let (stdout, finished) = module.run_listed_passes(cancel)?;
    let failure: Option<&str> = finished.output.failure.as_ref().map(|error| &*error.message);
    if failure.is_some() != compiler.must_fail {
        return Ok(FileCheckOutcome::fail_with(failure.unwrap_or(text::UNEXPECTED_LLVM_SUCCESS)));
    }
    let is_silent: bool = compiler.is_redirected
        || compiler.has("disable-output")
        || compiler.values(&["o"]).any(|file| file != "-")
        || compiler.values(&["filetype"]).any(|kind| kind == "null");
    let stderr: &str = if compiler.merges_errors { &finished.output.log } else { "" };
    let output: String = format!("{stderr}{}", if is_silent { "" } else { &stdout });
    let test = module.request.source.text()?;
    let get_line = |text: &str, number: Option<usize>| {
        Some(text.lines().nth(number?.checked_sub(1)?)?.trim().to_owned())
    };
    let result: Result<Option<FailedCheck>, Error> =
        module.run_file_check(&options, [&test, &output], cancel);
    Ok(match result {
        Ok(failed) if failed.is_some() == checker.must_fail => Pass,
        Ok(None) => FileCheckOutcome::fail_with(text::UNEXPECTED_FILE_CHECK_SUCCESS),
        Ok(Some(check)) => Fail {
            text: get_line(&test, check.line),
            found: get_line(&output, check.output_line),
            function: check.output_line.and_then(|line| find_function(module, &output, line)),
            check,
        },
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(error) => Skipped(SkipReason::Error(error)),
    })
}

/// Returns the calls of the compiler and of FileCheck, and the options to pass to FileCheck.
fn parse_file_check(module: &LoadedModule) -> Result<(&Call, &Call, Vec<String>), SkipReason> {
    let line: &RunLine = module.provenance.run_line.as_ref().ok_or(SkipReason::NoRunLine)?;
    let [.., compiler, checker] = line.calls.as_slice() else {
        return Err(SkipReason::NoFileCheck);
    };
    if checker.tool != "FileCheck" || checker.inputs != ["%s"] {
        return Err(SkipReason::OtherLastCommand);
    }
    let unsupported = checker.options.iter().find(|option| {
        !is_file_check_option(&option.name) && option.name != "dump-input"
            || option.to_string().contains('%')
    });
    let omitted: Option<String> = (!compiler.is_compiler())
        .then(|| compiler.text.clone())
        .or(unsupported.map(ToString::to_string))
        .or(module.provenance.left_out.first().cloned());
    let options = checker.options.iter().filter(|option| option.name != "dump-input");
    let options: Vec<String> = options.map(ToString::to_string).collect();
    omitted.map_or(Ok((compiler, checker, options)), |part| Err(SkipReason::Omitted(part)))
}

/// Returns the function that contains line `number` of `output`, which is assembly, IR or MIR.
fn find_function(module: &LoadedModule, output: &str, number: usize) -> Option<String> {
    let lines = output.lines().take(number);
    let names = lines.filter_map(|text| {
        defined_function(text).or_else(|| Some(parse_function_heading(text)?.to_owned()))
    });
    names.filter(|name| module.functions.contains(name)).last()
}
