//! Opening a file: finding the compile that it stands for, and refusing what LLVM would get wrong
//! in silence.

use std::borrow::Cow;
use std::sync::Arc;

use super::caches::{Caches, MIN_ENTRIES};
use super::command::{CompileCommand, GpuSource, ModuleText, PassRequest, describe_omissions};
use super::driver::Driver;
use super::extraction::MAX_UNSPLIT_INSTRUCTIONS;
use super::module::LoadedModule;
use super::pass_selection::{PassSelection, select_passes};
use super::probe::probe_pipeline;
use super::reading::read_bitcode;
use super::request::{Request, Requirement};
use super::retarget::Retargeting;
use super::{from_run_line, from_source};
use crate::cancel::CancellationToken;
use crate::compile::cache::Cache;
use crate::compile::error::Error;
use crate::compile::module_state::ModuleState;
use crate::input::{self, Content, Hints, RunLine, TritonEntry};
use crate::llvm::{
    Action, Format, Invocation, ModuleBuffer, Pipeline, Probe, Target, Tool, Toolchain,
};
use crate::parallel::join;
use crate::timeline::get_language;

pub fn open_module(
    driver: &Driver,
    request: &Request,
    cancel: &CancellationToken,
) -> Result<Arc<LoadedModule>, Error> {
    open_input(driver, request, cancel).map(Arc::new)
}

/// The source file of `module`, compiled again with more `flags` for clang.
pub fn reopen_with_flags(
    module: &LoadedModule,
    flags: &[String],
    cancel: &CancellationToken,
) -> Result<Arc<LoadedModule>, Error> {
    let mut request: Request = module.request.clone();
    request.build.flags.extend_from_slice(flags);
    open_module(&module.driver, &request, cancel)
}

fn open_input(
    driver: &Driver,
    request: &Request,
    cancel: &CancellationToken,
) -> Result<LoadedModule, Error> {
    let name = request.source.name();
    if let Some(path) = request.get_source_file() {
        if request.run_line.is_some() {
            return Err(Error::usage(format!("{name}: --run-line is for tests in IR or MIR")));
        }
        return load_command(
            driver,
            request,
            from_source::build_command(driver, request, path, cancel)?,
            cancel,
        );
    }
    let content = request.source.read()?;
    let engine = driver.find_toolchain(request, cancel)?;
    let code = match content {
        Content::Ir(text) => ModuleText { format: Format::Ir, text: text.into(), bitcode: None },
        Content::Mir(text) => ModuleText { format: Format::Mir, text: text.into(), bitcode: None },
        Content::Bitcode(bytes) => read_bitcode(driver, request, &engine, bytes, cancel)?,
    };
    let lines = RunLine::all_in(&code.text);
    let mut module = open_with_run_lines(driver, request, engine, code, &lines, cancel)?;
    let compiling = lines.iter().filter(|line| line.compilers().next().is_some());
    module.provenance.run_lines = compiling.map(|line| line.number).collect();
    Ok(module)
}

/// As one of its RUN `lines` compiles it, if that will do, and otherwise as the request asks.
fn open_with_run_lines(
    driver: &Driver,
    request: &Request,
    engine: Arc<Toolchain>,
    code: ModuleText,
    lines: &[RunLine],
    cancel: &CancellationToken,
) -> Result<LoadedModule, Error> {
    let name = request.source.name();
    let as_written = |line: &RunLine| {
        load_command(
            driver,
            request,
            from_run_line::build_command(driver, request, &engine, code.clone(), line, cancel)?,
            cancel,
        )
    };
    if let Some(number) = request.run_line {
        let absent = || {
            Error::usage(format!(
                "{name}: there is no RUN line {number}; the file has {}",
                lines.len()
            ))
        };
        return as_written(lines.iter().find(|line| line.number == number).ok_or_else(absent)?);
    }
    let reason = match from_run_line::find_default_line(lines, &Hints::from_module(&code.text)) {
        None => "no RUN line compiles for AMDGPU".to_owned(),
        Some(_) if request.overrides_run_line() => {
            "the command line has options of its own".to_owned()
        }
        Some(line) => match as_written(line) {
            Ok(module) if satisfies_request(&module, request) => return Ok(module),
            Ok(_) => format!("RUN line {} does not reach what was asked for", line.number),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => format!(
                "RUN line {} cannot be run as it is written ({})",
                line.number,
                error.to_string().lines().next().unwrap_or("")
            ),
        },
    };
    let hints = lines.first().and_then(|line| line.compilers().next()).map(Hints::from_call);
    let triton = request.source.path().map(TritonEntry::beside).transpose()?.flatten();
    let mut command =
        CompileCommand::from_module(request, engine, code, hints.unwrap_or_default(), triton);
    add_triton_options(driver, &mut command, cancel)?;
    if lines.is_empty() && has_unknown_level(request, &command) {
        let note: &str =
            "no -O level named; -O2 was assumed; give the build's after `--`, as in `-- -O3`";
        command.provenance.notes.push(note.to_owned());
    }
    let mut module = load_command(driver, request, command, cancel)?;
    if let Some(line) = lines.first() {
        let isolated = module.get_passes().first().filter(|_| module.get_passes().len() == 1);
        let left_out = from_run_line::list_non_target_options(
            line,
            isolated.map(|pass| &*pass.name).as_slice(),
        );
        module
            .provenance
            .notes
            .extend(describe_omissions(&format!("RUN line 1, since {reason}"), &left_out));
    }
    Ok(module)
}

fn satisfies_request(module: &LoadedModule, request: &Request) -> bool {
    let has_required_pass: bool = match request.needs {
        Requirement::AnyPass => true,
        Requirement::Stepper => module.list_stepped_passes().next().is_some(),
        Requirement::Assembly => module.ends_in_assembly(),
    };
    let mut names = request.pass.iter().chain(&request.what_if_passes);
    has_required_pass && names.all(|name: &String| module.find_pass(name).is_ok())
}

/// Adds those of Triton's options that are on the allow list and that the engine has.
fn add_triton_options(
    driver: &Driver,
    command: &mut CompileCommand,
    cancel: &CancellationToken,
) -> Result<(), Error> {
    let Some(triton) = &command.provenance.triton else { return Ok(()) };
    let mut left_out: Vec<String> = Vec::new();
    for option in triton.list_options(&command.target.cpu) {
        let is_usable: bool = input::is_allowed_llvm_option(&option.name)
            && driver.get_options(&command.engine, Some(Tool::Llc), cancel)?.contains(&option.name);
        if is_usable { &mut command.options } else { &mut left_out }.push(option.to_string());
    }
    command.provenance.notes.extend(describe_omissions("Triton's options", &left_out));
    Ok(())
}

/// Whether the module comes from a build whose `-O` level nothing states. IR that was written by
/// hand has no level other than llc's default.
fn has_unknown_level(request: &Request, command: &CompileCommand) -> bool {
    let ModuleText { format, text, bitcode } = &command.code;
    let is_from_build: bool = bitcode.is_some()
        || input::is_frontend_output(text)
        || request.source.path().and_then(TritonEntry::files_beside).is_some();
    let mut options = command.options.iter().chain(&request.llvm_args);
    *format == Format::Ir
        && is_from_build
        && !options.any(|option: &String| option.starts_with("-O"))
}

fn load_command(
    driver: &Driver,
    request: &Request,
    mut command: CompileCommand,
    cancel: &CancellationToken,
) -> Result<LoadedModule, Error> {
    let name = request.source.name();
    let base = build_base_invocation(driver, request, &mut command, cancel)?;
    let CompileCommand {
        code: ModuleText { format, text, bitcode },
        pass_request,
        mut provenance,
        ..
    } = command;
    let adapted: Cow<str> = adapt_module(&text, format, request, &mut provenance.notes);
    provenance.notes.extend(describe_ignored_attributes(&adapted, &base.toolchain));
    let is_untouched = matches!(adapted, Cow::Borrowed(_));
    let written = match format {
        Format::Ir => ModuleState::from_ir(adapted),
        Format::Mir => ModuleState::from_mir_file(format, adapted),
    };
    let full_module =
        bitcode.filter(|_| is_untouched).unwrap_or_else(|| written.get_buffer().clone());
    let is_whole_compile = match &pass_request {
        PassRequest::Default(passes) => passes.is_empty(),
        PassRequest::Llc { start, stop } => start.is_none() && stop.is_none(),
        PassRequest::List(_) => false,
    };
    // Reading a large module can cost more than all the work on one function, so it is read on demand.
    let is_read_lazily: bool = format == Format::Ir
        && (is_whole_compile || matches!(pass_request, PassRequest::Default(_)))
        && written.get_call_graph().count_instructions(&written.list_functions())
            > MAX_UNSPLIT_INSTRUCTIONS;

    let check = Invocation { input: full_module.clone(), use_worker: false, ..base.clone() };
    if request.compiles_at_once && format == Format::Ir && is_whole_compile {
        let compile =
            Invocation { action: Action::Compile { start: None, stop: None }, ..check.clone() };
        let (driver, cancel) = (driver.clone(), cancel.clone());
        std::thread::spawn(move || driver.invocations.run(&compile, &cancel));
    }
    let may_use_llc = base.target.is_amdgpu()
        && !matches!(&pass_request, PassRequest::List(list) if list.list_transforms().count() != 1);
    let (pipeline, _) = join(
        || {
            if may_use_llc {
                probe_pipeline(driver, &base, &name, cancel)
            } else {
                Ok(Pipeline::default())
            }
        },
        || (may_use_llc && !is_read_lazily).then(|| driver.invocations.run(&check, cancel)),
    );
    // opt has options that llc lacks.
    let pipeline = match (pipeline, &pass_request) {
        (Err(Error::Input { .. }), PassRequest::List(list)) if list.get_format() == Format::Ir => {
            Pipeline::default()
        }
        (pipeline, _) => pipeline?,
    };
    let PassSelection { mode, pipeline, passes, start, stop } =
        select_passes(request, pass_request, format, pipeline, driver.steppers)?;
    let mut module = LoadedModule {
        name,
        functions: Vec::new(),
        mode,
        language: get_language(format),
        release: request.rules_of.unwrap_or(base.toolchain.release),
        pipeline: Arc::new(pipeline),
        provenance,
        request: request.clone(),
        loaded_at: std::time::SystemTime::now(),
        driver: driver.clone(),
        base,
        source_module: Arc::new(written),
        full_module,
        rebuilds: Cache::new(32, MIN_ENTRIES, |_, module| module.source_module.get_byte_count()),
        first_pass: passes.start,
        end_pass: passes.end,
        start,
        stop,
        caches: Caches::default(),
    };
    let read = if is_read_lazily {
        Arc::clone(&module.source_module)
    } else {
        module.read_module(&module.full_module, cancel)?
    };
    module.functions = read.list_functions().into_iter().map(str::to_owned).collect();
    if module.functions.is_empty() {
        return Err(Error::usage(format!("{}: the file defines no functions", module.name)));
    }
    Ok(module)
}

/// What every run has in common. The command's notes gain what was assumed or left out for it.
fn build_base_invocation(
    driver: &Driver,
    request: &Request,
    command: &mut CompileCommand,
    cancel: &CancellationToken,
) -> Result<Invocation, Error> {
    let (name, CompileCommand { engine, target, options, pass_request, provenance, .. }) =
        (request.source.name(), command);
    let mut target: Target = target.clone().with_target_id_resolved();
    if let Some(retargeting) =
        Retargeting::from_request(request).filter(|_| request.triple.is_none())
    {
        target.triple = retargeting.rewrite_triple(&target.triple);
    }
    // A test may run opt for no target at all.
    let has_no_target = target.triple.is_empty()
        && matches!(pass_request, PassRequest::List(list) if list.get_format() == Format::Ir);
    if !target.is_amdgpu() && !has_no_target {
        let triple = if target.triple.is_empty() { "this machine" } else { &target.triple };
        return Err(Error::usage(format!(
            "{name}: the target is `{triple}`, and gfxstep debugs only amdgcn; --mtriple overrides it"
        )));
    }
    if provenance.gpu == GpuSource::Assumed {
        provenance.notes.insert(
            0,
            format!(
                "no GPU named; {} was assumed; give --mcpu",
                if target.cpu.is_empty() { "none" } else { &target.cpu }
            ),
        );
    }
    // llc takes one level only, and the user's wins.
    let is_level = |option: &String| option.starts_with("-O");
    options.retain(|option| !(is_level(option) && request.llvm_args.iter().any(is_level)));
    options.extend_from_slice(&request.llvm_args);
    Ok(Invocation {
        use_worker: driver.worker_accepts(engine, options, cancel)?,
        toolchain: Arc::clone(engine),
        input: ModuleBuffer::from_text(Format::Ir, Probe::MODULE),
        target,
        action: Action::Normalize,
        options: options.clone(),
        timeout: request.timeout,
    })
}

/// The note for a module with attributes of an older release, which `engine` ignores as llc does.
fn describe_ignored_attributes(text: &str, engine: &Toolchain) -> Option<String> {
    let labels: Vec<&str> = input::find_outdated_attributes(text, 0, engine.release);
    (!labels.is_empty()).then(|| {
        let (release, names): (u32, String) = (engine.release, labels.join(" and "));
        format!("LLVM {release} ignores the older attribute {names} here; --llvm names the LLVM that wrote this module")
    })
}

/// Our copy of the module `text`. `notes` gains the features that `--mcpu` could not keep.
fn adapt_module<'a>(
    text: &'a str,
    format: Format,
    request: &Request,
    notes: &mut Vec<String>,
) -> Cow<'a, str> {
    let mut retargeting: Option<Retargeting> = Retargeting::from_request(request);
    let text: Cow<str> = retargeting
        .as_mut()
        .map_or(Cow::Borrowed(text), |retargeting| retargeting.rewrite_attributes(text));
    notes.extend(
        retargeting.and_then(Retargeting::into_note).filter(|note: &String| !notes.contains(note)),
    );
    match input::name_unnamed_functions(&text) {
        Cow::Owned(named) if format == Format::Ir => Cow::Owned(named),
        _ => text,
    }
}
