//! Compiling a tiny module, which shows the pipeline and any mistake in the target or the options.

use super::driver::Driver;
use crate::cancel::CancellationToken;
use crate::compile::error::{Error, format_suggestion};
use crate::llvm::{
    Action, Format, HOW_TO_GET_NEWER, Invocation, ModuleBuffer, Pipeline, Probe, Target,
};

pub fn probe_pipeline(
    driver: &Driver,
    base: &Invocation,
    name: &str,
    cancel: &CancellationToken,
) -> Result<Pipeline, Error> {
    let compile_with = |module: &str, options: &[&str]| {
        let (input, task) = (
            ModuleBuffer::from_text(Format::Ir, module),
            Action::Compile { start: None, stop: None },
        );
        let mut probe = Invocation { input, action: task, ..base.clone() };
        probe.options.extend(options.iter().map(|&option| option.to_owned()));
        driver.invocations.run(&probe, cancel)
    };
    let compile = |module: &str| compile_with(module, &Probe::OPTIONS);
    let finished = compile(Probe::MODULE)?;
    let (log, llvm, Target { triple, cpu, .. }) =
        (&finished.output.log, base.toolchain.get_label(), &base.target);
    let find_diagnostic = |words: &str| log.lines().find(|line| line.contains(words));
    let mut pipeline = Pipeline::from_log(log);
    let cause = if find_diagnostic("is not a recognized processor").is_some() {
        let target = Target { cpu: "help".to_owned(), ..base.target.clone() };
        let help = driver.invocations.run(&Invocation { target, ..base.clone() }, cancel)?;
        let known = help
            .output
            .log
            .lines()
            .filter_map(|line| Some(line.split_once(" - Select the")?.0.trim()));
        format!(
            "{llvm} knows no GPU `{cpu}`{}\nif the GPU is newer than this LLVM, {HOW_TO_GET_NEWER}",
            format_suggestion(cpu, known)
        )
    } else if let Some(line) =
        find_diagnostic("is not a recognized feature").or_else(|| find_diagnostic(" option: "))
    {
        format!("{llvm} says: {line}")
    } else if let Some(failure) = &finished.output.failure {
        if failure.timed_out {
            return Err(Error::Llvm(failure.message.clone()));
        }
        if !pipeline.passes.is_empty() {
            // These options may well do for the user's module. Each probe shows what it reaches.
            let plain = compile(Probe::PLAINEST_MODULE)?;
            pipeline = Pipeline::from_log(&format!("{log}{}", plain.output.log));
            if pipeline.reaches_machine_code() {
                return Ok(pipeline);
            }
        }
        // Its message would otherwise end in the requested dumps.
        let quiet = compile_with(Probe::MODULE, &[])?;
        let failure = quiet.output.failure.as_ref().unwrap_or(failure);
        if failure.running.is_some() {
            return Err(Error::Llvm(failure.message.clone()));
        }
        let hint = if triple.starts_with("amdgpu") {
            format!("\nthis triple needs a newer LLVM: {HOW_TO_GET_NEWER}")
        } else {
            String::new()
        };
        format!("{llvm} cannot compile for {triple}, {cpu}: {}{hint}", failure.message)
    } else if pipeline.reaches_machine_code() {
        return Ok(pipeline);
    } else {
        format!(
            "cannot read the pipeline of {llvm}, which may be using the new pass manager; name another LLVM with --llvm"
        )
    };
    Err(Error::usage(format!("{name}: {cause}")))
}
