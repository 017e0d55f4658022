//! The compile that a test's RUN line describes. We start LLVM's tools ourselves, with those of the
//! line's options and passes that are on the allow lists.

use std::sync::Arc;

use super::command::{
    CompileCommand, GpuSource, ModuleText, PassRequest, Provenance, describe_omissions,
};
use super::driver::Driver;
use super::probe::probe_pipeline;
use super::request::Request;
use super::retarget::Retargeting;
use crate::cancel::CancellationToken;
use crate::compile::error::{Error, optional};
use crate::input::{
    Argument, Call, Hints, RunLine, find_unlisted_passes, gpu_in_triple, is_allowed_llvm_option,
};
use crate::llvm::{
    Action, Format, Invocation, KEEP_USE_ORDER, ListSyntax, ModuleBuffer, Pass, PassList,
    PassPoint, Pipeline, Side, Target, Tool, Toolchain,
};

/// These only say where the output goes, and in what form.
const OUTPUT_OPTIONS: [&str; 5] = ["o", "S", "x", "f", "disable-output"];
/// These only turn IR into bitcode and back.
const CONVERTERS: [&str; 2] = ["llvm-as", "llvm-dis"];

/// One call of llc or opt, as far as we honour it.
struct SanitizedCommand {
    target: Target,
    options: Vec<String>,
    pass_request: PassRequest,
    left_out: Vec<String>,
}

/// The first RUN line that runs llc or opt for AMDGPU.
pub fn find_default_line<'a>(lines: &'a [RunLine], module: &Hints) -> Option<&'a RunLine> {
    lines.iter().find(|line| {
        line.compilers().next().is_some() && {
            let named = line.compilers().rev().find_map(|call| Hints::from_call(call).triple);
            let triple = named.or_else(|| module.triple.clone()).unwrap_or_default();
            Target { triple, ..Target::default() }.is_amdgpu()
        }
    })
}

/// What `line` does beyond giving a target and `passes`.
pub fn list_non_target_options(line: &RunLine, passes: &[&str]) -> Vec<String> {
    let is_kept = |option: &&Argument| {
        ["mtriple", "march", "mcpu", "mattr"]
            .iter()
            .chain(&OUTPUT_OPTIONS)
            .chain(passes)
            .any(|name| *name == option.name)
            || option.value.as_deref().is_some_and(|value| passes.contains(&value))
    };
    let mut compilers = line.compilers();
    let first = compilers.next().into_iter().flat_map(|call| &call.options);
    first
        .filter(|option| !is_kept(option))
        .map(ToString::to_string)
        .chain(compilers.map(|call| format!("| {}", call.text)))
        .collect()
}

pub fn build_command(
    driver: &Driver,
    request: &Request,
    engine: &Arc<Toolchain>,
    mut code: ModuleText,
    line: &RunLine,
    cancel: &CancellationToken,
) -> Result<CompileCommand, Error> {
    let create_error = |reason: String| {
        Error::usage(format!("{}: RUN line {} {reason}", request.source.name(), line.number))
    };
    let last = line
        .calls
        .iter()
        .rposition(Call::is_compiler)
        .ok_or_else(|| create_error("runs neither llc nor opt".to_owned()))?;
    let calls = &line.calls[..=last];
    if let Some(other) =
        calls.iter().find(|call| !call.is_compiler() && !CONVERTERS.contains(&&*call.tool))
    {
        return Err(create_error(format!(
            "needs `{}`, and only LLVM's compilers are run",
            other.tool
        )));
    }
    if let Some(file) = calls.iter().flat_map(|call| &call.inputs).find(|file| *file != "%s") {
        return Err(create_error(format!("reads `{file}`, which is not this file")));
    }
    let mut provenance = Provenance { run_line: Some(line.clone()), ..Provenance::default() };
    let mut left_out: Vec<String> = Vec::new();
    for call in calls[..last].iter().filter(|call| call.is_compiler()) {
        let sanitized = sanitize_run_line(driver, request, engine, call, &code, cancel)?;
        left_out.extend_from_slice(&sanitized.left_out);
        code = run_command(driver, request, engine, sanitized, call, &code, cancel)?;
        provenance.notes.push(format!("the timeline starts from the output of `{}`", call.text));
    }
    let SanitizedCommand { mut target, options, mut pass_request, left_out: more } =
        sanitize_run_line(driver, request, engine, &calls[last], &code, cancel)?;
    left_out.extend(more);
    provenance.gpu = match (&request.cpu, target.cpu.is_empty()) {
        (Some(_), _) => GpuSource::CommandLine,
        (None, false) => GpuSource::RunLine,
        (None, true) if gpu_in_triple(&target.triple).is_some() => GpuSource::Triple,
        (None, true) => GpuSource::Nowhere,
    };
    target = target.with_target_id_resolved();
    if let Some(mut retargeting) = Retargeting::from_request(request)
        && !target.cpu.is_empty()
        && target.cpu != retargeting.get_cpu()
    {
        target.features = retargeting.filter_features(&target.features);
        provenance.notes.extend(retargeting.into_note());
    }
    target.cpu = request
        .cpu
        .clone()
        .or_else(|| gpu_in_triple(&target.triple).filter(|_| target.cpu.is_empty()))
        .unwrap_or(target.cpu);
    target.triple = request.triple.clone().unwrap_or(target.triple);
    target.add_features(request.features.as_deref().unwrap_or(""));
    if request.mode.is_some() {
        left_out.push("its choice of passes, for --mode".to_owned());
        pass_request = PassRequest::Default(Hints::from_call(&calls[last]).passes);
    }
    provenance.notes.extend(describe_omissions(&format!("RUN line {}", line.number), &left_out));
    provenance.left_out = left_out;
    Ok(CompileCommand {
        engine: Arc::clone(engine),
        code,
        target,
        options,
        pass_request,
        provenance,
    })
}

fn sanitize_run_line(
    driver: &Driver,
    request: &Request,
    engine: &Arc<Toolchain>,
    call: &Call,
    input: &ModuleText,
    cancel: &CancellationToken,
) -> Result<SanitizedCommand, Error> {
    let tool = if call.tool == "opt" { Tool::Opt } else { Tool::Llc };
    let Hints { triple, cpu, features, .. } = Hints::from_call(call);
    let [triple, cpu, features] =
        [triple.or_else(|| Hints::from_module(&input.text).triple), cpu, features]
            .map(Option::unwrap_or_default);
    let target: Target = Target { triple, cpu, features };
    let is_allowed_pipeline = |pipeline: &str| -> Result<bool, Error> {
        for pass in find_unlisted_passes(pipeline) {
            if !is_in_llc_pipeline(driver, request, engine, &target, pass, cancel)? {
                return Ok(false);
            }
        }
        Ok(true)
    };
    let (mut options, mut left_out, mut flags) = (Vec::new(), Vec::new(), Vec::new());
    let (mut start, mut stop, mut list) = (None, None, None::<PassList>);
    for option @ Argument { name, value } in &call.options {
        let point = |side| Some(PassPoint { side, pass: value.clone()? });
        match (name.as_str(), value.as_deref()) {
            (_, Some(value)) if value.contains('%') && name != "o" => {
                left_out.push(option.to_string());
            }
            ("mtriple" | "march" | "mcpu" | "mattr", _) | ("filetype", Some("asm" | "null")) => {}
            _ if OUTPUT_OPTIONS.contains(&name.as_str()) => {}
            ("start-before", _) => start = point(Side::Before),
            ("start-after", _) => start = point(Side::After),
            ("stop-before", _) => stop = point(Side::Before),
            ("stop-after", _) => stop = point(Side::After),
            ("run-pass" | "passes" | "p", Some(passes)) => {
                let spelling = match (tool, name.as_str()) {
                    (Tool::Opt, _) => ListSyntax::OptPasses,
                    (Tool::Llc, "run-pass") => ListSyntax::RunPass,
                    (Tool::Llc, _) => ListSyntax::LlcPasses,
                };
                let list: &mut PassList =
                    list.get_or_insert(PassList { syntax: spelling, items: Vec::new() });
                for item in PassList::parse(spelling, passes).items {
                    if is_allowed_pipeline(&item)? { &mut list.items } else { &mut left_out }
                        .push(item);
                }
            }
            ("O0" | "O1" | "O2" | "O3" | "Os" | "Oz", None) if tool == Tool::Opt => {
                list = Some(PassList::parse(ListSyntax::OptPasses, &format!("default<{name}>")));
            }
            ("O0" | "O1" | "O2" | "O3", None) | ("O", Some("0" | "1" | "2" | "3")) => {
                options.push(format!("-{name}{}", value.as_deref().unwrap_or("")));
            }
            (name, value) => {
                let known = driver.get_options(engine, Some(tool), cancel)?;
                // The library's help lists no passes, and no other flag is missing from it.
                let is_pass = known.is_pass(name)
                    || (tool == Tool::Opt
                        && engine.find_tool("opt").is_none()
                        && value.is_none()
                        && !known.contains(name));
                if is_pass && is_allowed_pipeline(name)? {
                    flags.push(name.to_owned());
                } else if is_allowed_llvm_option(name) {
                    options.push(option.to_string());
                } else {
                    left_out.push(option.to_string());
                }
            }
        }
    }
    let list = list.or_else(|| {
        (tool == Tool::Opt).then_some(PassList { syntax: ListSyntax::OptFlags, items: flags })
    });
    let pass_request = match list {
        Some(list) if list.items.is_empty() => {
            let nothing = if tool == Tool::Opt {
                (ListSyntax::OptPasses, "verify")
            } else {
                (ListSyntax::RunPass, "none")
            };
            PassRequest::List(PassList::parse(nothing.0, nothing.1))
        }
        Some(list) => PassRequest::List(list),
        None => PassRequest::Llc { start, stop },
    };
    Ok(SanitizedCommand { target, options, pass_request, left_out })
}

/// Whether `engine` runs `pass` in every compile for `target`, as it may a pass that is too new to be
/// on the allow list. Naming such a pass runs nothing that opening the module would not.
fn is_in_llc_pipeline(
    driver: &Driver,
    request: &Request,
    engine: &Arc<Toolchain>,
    target: &Target,
    pass: &str,
    cancel: &CancellationToken,
) -> Result<bool, Error> {
    let run: Invocation = Invocation {
        toolchain: Arc::clone(engine),
        input: ModuleBuffer::from_text(Format::Ir, ""),
        target: target.clone(),
        action: Action::Normalize,
        options: vec!["-O3".to_owned()],
        use_worker: true,
        timeout: request.timeout,
    };
    let pipeline: Option<Pipeline> = optional(probe_pipeline(driver, &run, "", cancel))?;
    Ok(pipeline.is_some_and(|pipeline: Pipeline| {
        pipeline.passes.iter().any(|known: &Pass| known.has_any_name(&[pass]))
    }))
}

/// What a call in front of the last one hands on.
fn run_command(
    driver: &Driver,
    request: &Request,
    engine: &Arc<Toolchain>,
    SanitizedCommand { target, mut options, pass_request, .. }: SanitizedCommand,
    call: &Call,
    input: &ModuleText,
    cancel: &CancellationToken,
) -> Result<ModuleText, Error> {
    let (task, format) = match pass_request {
        PassRequest::List(list) => {
            let format = list.get_format();
            (Action::List(list), format)
        }
        PassRequest::Llc { start, stop } => (Action::Compile { start, stop }, Format::Mir),
        PassRequest::Default(_) => (Action::Normalize, Format::Mir),
    };
    // Without `-S` opt hands on bitcode, which keeps the order of uses.
    let keeps_order = format == Format::Ir && !call.has("S") && engine.find_tool("opt").is_some();
    options.extend(keeps_order.then(|| KEEP_USE_ORDER.to_owned()));
    let input = input
        .bitcode
        .clone()
        .unwrap_or_else(|| ModuleBuffer::from_text(input.format, Arc::clone(&input.text)));
    let run = Invocation {
        toolchain: Arc::clone(engine),
        input,
        target,
        action: task,
        options,
        use_worker: false,
        timeout: request.timeout,
    };
    let finished = driver.invocations.run(&run, cancel)?;
    match &finished.output.failure {
        Some(failure) => Err(Error::Llvm(format!("`{}` failed:\n{}", call.text, failure.message))),
        None => Ok(ModuleText { format, text: Arc::clone(&finished.output.text), bitcode: None }),
    }
}
