//! The compile that clang gives a source file: its bitcode, and what its back end is told.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use regex::regex;

use super::command::{CompileCommand, GpuSource, PassRequest, Provenance, describe_omissions};
use super::driver::Driver;
use super::reading::read_bitcode;
use super::request::{Request, is_reserved};
use super::retarget::Retargeting;
use crate::cancel::CancellationToken;
use crate::compile::error::{Error, optional};
use crate::input::{Argument, BuildCommand, ClangArguments, ExpandedWords, SourceLanguage, Word};
use crate::llvm::{self, Clang, ClangJob, Compiled, Target, Toolchain};

/// What the driver says that it lacks, and the option that does without it.
const FALLBACK_OPTIONS: [(&str, &str, &str); 2] = [
    ("cannot find HIP runtime", "-nogpuinc", "HIP headers"),
    ("cannot find ROCm device library", "-nogpulib", "ROCm device libraries"),
];

pub fn build_command(
    driver: &Driver,
    request: &Request,
    path: &Path,
    cancel: &CancellationToken,
) -> Result<CompileCommand, Error> {
    let name = request.source.name();
    let stand_in = require_utf8(request, path)?;
    let mut command: BuildCommand =
        request.build.find_command(path)?.unwrap_or_else(|| build_default_command(request, path));
    command.append_flags(&request.build.flags)?;
    driver.record_headers(path, command.arguments.files.clone(), false);
    // A line break in a path could forge a job in the output of `-###`.
    let real_directory: PathBuf = command.directory.canonicalize().unwrap_or_default();
    if format!("{}{}", real_directory.display(), command.file).contains(['\n', '\r']) {
        return Err(Error::usage(format!("{name}: the build command has a line break in a path")));
    }
    let program: PathBuf = find_clang(driver, request, &command, cancel)?;
    let clang = Clang {
        program: &program,
        directory: &command.directory,
        time_limit: request.timeout,
        cancel,
    };
    // hipcc runs the clang under that path, while clang only reads headers and bitcode from it.
    let is_allowed_rocm_path = |root: &str| -> bool {
        !llvm::is_hipcc(&program) || llvm::is_installed_rocm(Path::new(root))
    };
    let ClangArguments { allowed, left_out: unlisted } =
        ClangArguments::filter_words(&command.arguments.words, &is_allowed_rocm_path);
    let unlisted_note: Option<String> = (!unlisted.is_empty()).then(|| {
        format!("left out, since a file may not give them (--cflag can): {}", unlisted.join(", "))
    });
    // An option that was left out may be why the compile fails.
    let append_unlisted_note = |error: Error| -> Error {
        match (error, &unlisted_note) {
            (Error::Input { message, line }, Some(note)) => {
                Error::Input { message: format!("{}\n{note}", message.trim_end()), line }
            }
            (error, _) => error,
        }
    };
    let mut provenance = Provenance { source: Some(path.to_owned()), ..Provenance::default() };
    provenance.notes.extend(unlisted_note.clone());
    let mut job: ClangJob = plan_clang_job(&clang, request, &command, &allowed, &mut provenance)
        .map_err(append_unlisted_note)?;
    let engine = select_toolchain(driver, request, &job, &mut provenance.notes, cancel)?;

    let (kept, refused): (Vec<String>, Vec<String>) = remove_reserved_options(&mut job);
    let left_out: Vec<String> = command.left_out.iter().cloned().chain(refused).collect();
    provenance.notes.extend(describe_omissions("the build command", &left_out));

    let remap = stand_in.iter().flat_map(|file| {
        ["-remap-file".to_owned(), format!("{};{}", command.file, file.path().display())]
    });
    let mut more: Vec<String> = remap.collect();
    let mut compiled = clang.compile(&job, &more)?;
    let names_standard: bool = allowed.iter().any(|argument: &String| argument.contains("std="));
    if compiled.bitcode.is_none()
        && command.program.is_none()
        && !names_standard
        && SourceLanguage::from_path(path) == Some(SourceLanguage::OpenCl)
    {
        more.extend(["-cl-std=CL2.0".to_owned()]);
        let newer = clang.compile(&job, &more)?;
        if newer.bitcode.is_some() {
            provenance
                .notes
                .push("-cl-std=CL2.0 was added: it does not compile as OpenCL 1.2".to_owned());
            compiled = newer;
        }
    }
    let Compiled { bitcode, diagnostics, mut headers } = compiled;
    headers.extend_from_slice(&command.arguments.files);
    driver.record_headers(path, headers, bitcode.is_some());
    let bitcode = bitcode
        .ok_or_else(|| {
            let lacks_header = diagnostics.contains("' file not found");
            let explanation =
                provenance.notes.iter().find(|note| lacks_header && note.starts_with("-nogpuinc"));
            describe_compile_error(
                &name,
                &command.file,
                &format!("{diagnostics}{}", explanation.map_or("", |note| note)),
            )
        })
        .map_err(append_unlisted_note)?;
    provenance
        .notes
        .extend(Some(diagnostics.trim_end().to_owned()).filter(|text| !text.is_empty()));
    if job.leaves_code_to_the_linker() {
        provenance.notes.push("this command leaves code generation to the linker, which may inline and optimise further: what is shown is this file's code by itself".to_owned());
    }

    let mut target = job.target();
    target.triple = request.triple.clone().unwrap_or(target.triple);
    target.add_features(request.features.as_deref().unwrap_or(""));
    let code = read_bitcode(driver, request, &engine, bitcode.into(), cancel)?;
    let options = job.llc_options().into_iter().chain(kept).collect();
    Ok(CompileCommand {
        engine,
        code,
        target,
        options,
        pass_request: PassRequest::Default(Vec::new()),
        provenance,
    })
}

/// clang reads no UTF-16, so it is shown a copy.
fn require_utf8(request: &Request, path: &Path) -> Result<Option<tempfile::NamedTempFile>, Error> {
    if !request.source.is_utf16()? {
        return Ok(None);
    }
    let text = request.source.text()?;
    let copy = tempfile::NamedTempFile::new()
        .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
    copy.map(Some)
        .map_err(|error| Error::Unavailable(format!("cannot copy {}: {error}", path.display())))
}

/// The compiler that the user named, else the database's if it is installed, else the best one here.
fn find_clang(
    driver: &Driver,
    request: &Request,
    command: &BuildCommand,
    cancel: &CancellationToken,
) -> Result<PathBuf, Error> {
    let found: Result<PathBuf, String> = match (&request.build.clang, &command.program) {
        (Some(name), _) | (None, Some(Word { text: name, is_from_file: false })) => llvm::named_clang(name),
        (None, Some(Word { text: name, .. })) => {
            llvm::find_installed_clang(name, &command.directory).ok_or_else(|| {
                format!("the compilation database's compiler `{name}` was not run: it is not a clang or hipcc on the PATH or in ROCm's directories; name the compiler to run with --clang")
            })
        }
        (None, None) => llvm::find_clang(optional(driver.find_toolchain(request, cancel))?.as_deref()),
    };
    found.map_err(|reason| Error::usage(format!("{}: {reason}", request.source.name())))
}

fn build_default_command(request: &Request, path: &Path) -> BuildCommand {
    let triple = request.triple.as_ref().unwrap_or(&request.default_target.triple);
    let arguments: &[&str] = match SourceLanguage::from_path(path) {
        Some(SourceLanguage::OpenCl) => &["-x", "cl", "-target", triple, "-O3"],
        _ => &["-x", "hip", "-O3"],
    };
    // A name that starts with a dash would be taken for an option.
    let file = if path.to_string_lossy().starts_with(['-', '@']) {
        Path::new(".").join(path)
    } else {
        path.to_owned()
    };
    let words: Vec<Word> =
        arguments.iter().map(|argument: &&str| Word::from_user(argument.to_string())).collect();
    BuildCommand {
        program: None,
        arguments: ExpandedWords { words, files: Vec::new() },
        directory: PathBuf::new(),
        file: file.to_string_lossy().into_owned(),
        left_out: Vec::new(),
    }
}

/// The GPUs that `arguments` build for, in order, each with its target id settings.
fn list_target_ids(arguments: &[String], is_offloaded: bool) -> Vec<&str> {
    let mut target_ids: Vec<&str> = Vec::new();
    for (option, value) in arguments.iter().filter_map(|argument: &String| argument.split_once('='))
    {
        match option {
            "-mcpu" if !is_offloaded => target_ids = vec![value],
            "--offload-arch" | "--cuda-gpu-arch" | "--amdgpu-target" => {
                target_ids.extend(value.split(','));
            }
            "--no-offload-arch" | "--no-cuda-gpu-arch" => {
                target_ids.retain(|id: &&str| {
                    value != "all" && !value.split(',').any(|other: &str| other == *id)
                });
            }
            _ => {}
        }
    }
    target_ids
}

fn strip_settings(target_id: &str) -> &str {
    target_id.split(':').next().unwrap_or(target_id)
}

/// The target id for the GPU that `--mcpu` names: the command's own for that GPU, else one with the
/// settings of `target_ids[0]`. Removes from `arguments` the modes that the GPU lacks.
fn retarget_arguments(
    retargeting: &mut Retargeting,
    requested_id: &str,
    target_ids: &[&str],
    arguments: &mut Vec<String>,
) -> String {
    let own_id: Option<&&str> =
        target_ids.iter().find(|id: &&&str| strip_settings(id) == retargeting.get_cpu());
    let cpu: String = own_id.or(target_ids.first()).map_or_else(String::new, ToString::to_string);
    let features: String = Target { cpu, ..Target::default() }.with_target_id_resolved().features;
    let kept: String = retargeting.filter_features(&features);
    let settings = kept.split(',').filter_map(|feature: &str| feature.split_at_checked(1));
    let target_id: String = settings
        .fold(requested_id.to_owned(), |id: String, (sign, name): (&str, &str)| {
            format!("{id}:{name}{sign}")
        });
    if own_id.is_none() && !target_ids.is_empty() {
        let mut is_forwarded: bool = false;
        arguments.retain(|argument: &String| {
            let mode = regex!("^-m(no-)?(wavefrontsize64|cumode|tgsplit|xnack|sramecc)$")
                .captures(argument);
            std::mem::replace(&mut is_forwarded, argument.starts_with("-X"))
                || mode.is_none_or(|found: regex::Captures| {
                    let sign: char = if found.get(1).is_some() { '-' } else { '+' };
                    retargeting.keep_feature(&format!("{sign}{}", &found[2]))
                })
        });
    }
    target_id
}

/// Asks the driver for its job for one GPU.
fn plan_clang_job(
    clang: &Clang,
    request: &Request,
    command: &BuildCommand,
    own: &[String],
    provenance: &mut Provenance,
) -> Result<ClangJob, Error> {
    let has_gpu_triple: bool =
        regex!("(^|\0)(--target=|-target\0)amd(gcn|gpu)").is_match(&own.join("\0"));
    let is_offloaded = !has_gpu_triple
        && SourceLanguage::from_path(&command.path()) != Some(SourceLanguage::OpenCl);
    let target_ids: Vec<&str> = list_target_ids(own, is_offloaded);
    let named: Option<String> = target_ids.first().map(|id: &&str| strip_settings(id).to_owned());
    // Neither names nor line tables change the code. The user's own `-g` comes later, and wins.
    let mut arguments: Vec<String> = [&["-gline-tables-only".to_owned()], own].concat();
    let mut chosen_id: Option<String> =
        (named.is_none() && command.program.is_none()).then(|| request.default_target.cpu.clone());
    if let Some((mut retargeting, cpu)) =
        Retargeting::from_request(request).zip(request.cpu.as_ref())
    {
        chosen_id = Some(retarget_arguments(&mut retargeting, cpu, &target_ids, &mut arguments));
        provenance.notes.extend(retargeting.into_note());
    }
    match &chosen_id {
        Some(id) if is_offloaded => {
            // `--no-offload-arch=all` would not do: hipcc reorders these options.
            arguments.retain(|argument: &String| {
                !regex!("^--(no-)?(offload-arch|cuda-gpu-arch|amdgpu-target)=").is_match(argument)
            });
            arguments.push(format!("--offload-arch={id}"));
        }
        Some(id) => arguments.push(format!("-mcpu={id}")),
        None => {}
    }
    arguments.push("-fno-discard-value-names".to_owned());

    let (mut jobs, mut said) = clang.plan(&arguments, &command.file)?;
    let lacking: Vec<_> =
        FALLBACK_OPTIONS.iter().filter(|(complaint, ..)| said.contains(complaint)).collect();
    if !lacking.is_empty() {
        for (_, option, what) in lacking {
            arguments.push((*option).to_owned());
            provenance.notes.push(format!("{option} was added: clang finds no {what}; `--cflag --rocm-path=DIR` names ROCm's directory"));
        }
        (jobs, said) = clang.plan(&arguments, &command.file)?;
    }
    // From clang 23 on, a job that is built with its host code defaults to LTO, and so stops before
    // the passes that infer which inputs a kernel needs. A device-only job runs them all.
    if is_offloaded && jobs.iter().any(ClangJob::leaves_code_to_the_linker) {
        arguments.push("--cuda-device-only".to_owned());
        (jobs, said) = clang.plan(&arguments, &command.file)?;
        if command.program.is_some() && !jobs.iter().any(ClangJob::leaves_code_to_the_linker) {
            provenance.notes.push("--offload-device-only was added: without it this clang leaves code generation to the linker, whose code may differ".to_owned());
        }
    }
    let errors: Vec<&str> = said.lines().filter(|line| line.contains("error: ")).collect();
    let name = request.source.name();
    if !errors.is_empty() {
        return Err(Error::usage(format!("{name}: {}", errors.join("\n"))));
    }
    if jobs.is_empty() {
        return Err(Error::usage(format!(
            "{name}: {} compiles nothing for an AMD GPU with this command",
            clang.program.display()
        )));
    }
    let get_job_id = |job: &ClangJob| -> String {
        let Target { cpu, features, .. } = job.target();
        let settings = regex!(r"([+-])(sramecc|xnack)\b").captures_iter(&features);
        settings.fold(cpu, |id: String, argument: regex::Captures| {
            format!("{id}:{}{}", &argument[2], &argument[1])
        })
    };
    let first_id: Option<&str> = chosen_id.as_deref().or(target_ids.first().copied());
    let is_first = |job: &ClangJob| -> bool {
        first_id.is_some_and(|id: &str| {
            strip_settings(id) == job.target().cpu
                && id.split(':').all(|part: &str| get_job_id(job).contains(part))
        })
    };
    let job: ClangJob = jobs.remove(jobs.iter().position(is_first).unwrap_or(0));
    if !jobs.is_empty() {
        let others: Vec<String> = jobs.iter().map(get_job_id).collect();
        provenance
            .notes
            .push(format!("the command also builds for {}; --mcpu chooses", others.join(", ")));
    }
    provenance.gpu = match (&request.cpu, named) {
        (Some(_), _) => GpuSource::CommandLine,
        (None, Some(_)) => GpuSource::BuildCommand,
        (None, None) => GpuSource::Assumed,
    };
    Ok(job)
}

/// The LLVM that the user chose, else clang's own, else the best one here.
fn select_toolchain(
    driver: &Driver,
    request: &Request,
    job: &ClangJob,
    notes: &mut Vec<String>,
    cancel: &CancellationToken,
) -> Result<Arc<Toolchain>, Error> {
    let own = llvm::llvm_of(&job.program, cancel).map(|path| path.to_string_lossy().into_owned());
    let own = own.map(|llvm| {
        driver.find_toolchain(&Request { llvm: Some(llvm), ..request.clone() }, cancel)
    });
    let own = own.map(optional).transpose()?.flatten();
    let engine = match own.clone().filter(|_| request.llvm.is_none()) {
        Some(own) => own,
        None => driver.find_toolchain(request, cancel)?,
    };
    if own.is_none_or(|own| own.version != engine.version) {
        notes.push(format!(
            "{} is not the LLVM of {}, so the assembly may not be what that gives",
            engine.get_label(),
            job.program.display()
        ));
    }
    Ok(engine)
}

fn describe_compile_error(name: &str, file: &str, diagnostics: &str) -> Error {
    let mut errors = diagnostics.lines().filter(|line| line.contains("error: "));
    let line = errors.find_map(|line| line.strip_prefix(file)?.split(':').nth(1)?.parse().ok());
    let message = match diagnostics.trim_end() {
        "" => format!("{name}: clang failed without a message"),
        said => said.to_owned(),
    };
    Error::Input { message, line }
}

/// Removes the LLVM options of `job` that gfxstep sets itself, and returns the remaining ones and the
/// removed ones, the latter as clang takes them.
fn remove_reserved_options(job: &mut ClangJob) -> (Vec<String>, Vec<String>) {
    let (given_options, positional_words) = Argument::parse_all(job.llvm_options());
    let (refused, kept): (Vec<&Argument>, Vec<&Argument>) =
        given_options.iter().partition(|option: &&Argument| is_reserved(&option.name));
    let kept: Vec<String> = kept.iter().map(ToString::to_string).collect();
    job.set_llvm_options(&kept);
    let refused = refused
        .iter()
        .map(ToString::to_string)
        .chain(positional_words)
        .map(|option| format!("-mllvm {option}"));
    (kept, refused.collect())
}
