//! One description of a compile, whatever it was read from, and where each part of it came from.

use std::path::PathBuf;
use std::sync::Arc;

use super::request::Request;
use super::retarget::Retargeting;
use crate::input::{Hints, RunLine, TritonEntry, gpu_in_triple};
use crate::llvm::{Format, ModuleBuffer, PassList, PassPoint, Target, Toolchain};

#[derive(Clone)]
pub struct CompileCommand {
    pub engine: Arc<Toolchain>,
    pub code: ModuleText,
    pub target: Target,
    pub options: Vec<String>,
    pub pass_request: PassRequest,
    pub provenance: Provenance,
}

#[derive(Clone)]
pub struct ModuleText {
    pub format: Format,
    pub text: Arc<str>,
    /// What `text` was printed from. Unlike the text, it has the order of each value's uses.
    pub bitcode: Option<ModuleBuffer>,
}

/// Which passes run.
#[derive(Clone, Debug)]
pub enum PassRequest {
    /// Those that the request asks for, given the passes that a RUN line mentions.
    Default(Vec<String>),
    Llc {
        start: Option<PassPoint>,
        stop: Option<PassPoint>,
    },
    List(PassList),
}

#[derive(Clone, Debug, Default)]
pub struct Provenance {
    pub gpu: GpuSource,
    /// The RUN line that is followed as it is written.
    pub run_line: Option<RunLine>,
    /// The numbers of all the RUN lines that call llc or opt.
    pub run_lines: Vec<usize>,
    /// The parts of its calls of LLVM that are not honoured.
    pub left_out: Vec<String>,
    /// All that was assumed, added or left out, a sentence each.
    pub notes: Vec<String>,
    /// The source file, if we compiled it.
    pub source: Option<PathBuf>,
    pub triton: Option<TritonEntry>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GpuSource {
    CommandLine,
    BuildCommand,
    Triton,
    File,
    Triple,
    RunLine,
    /// A RUN line names none, and so LLVM is given none.
    Nowhere,
    #[default]
    Assumed,
}

impl GpuSource {
    pub fn name(self) -> &'static str {
        match self {
            Self::CommandLine => "--mcpu",
            Self::BuildCommand => "build command",
            Self::Triton => "Triton's JSON",
            Self::File => "file",
            Self::Triple => "triple",
            Self::RunLine | Self::Nowhere => "RUN line",
            Self::Assumed => "assumed",
        }
    }
}

impl CompileCommand {
    /// The user's choice, else Triton's, else the module's own, else its RUN line's, else the default.
    pub fn from_module(
        request: &Request,
        engine: Arc<Toolchain>,
        code: ModuleText,
        run_line: Hints,
        triton: Option<TritonEntry>,
    ) -> Self {
        let (own, default) = (Hints::from_module(&code.text), &request.default_target);
        let triples = [&request.triple, &own.triple, &run_line.triple].into_iter().flatten();
        let named = [
            (request.cpu.clone(), GpuSource::CommandLine),
            (triton.as_ref().map(|entry| entry.gpu.clone()), GpuSource::Triton),
            (own.cpu.clone(), GpuSource::File),
            (run_line.cpu.clone(), GpuSource::RunLine),
            (triples.clone().find_map(|triple| gpu_in_triple(triple)), GpuSource::Triple),
        ];
        let (cpu, gpu) = named.into_iter().find_map(|(cpu, source)| Some((cpu?, source))).unzip();
        let mut target: Target = Target {
            triple: triples.clone().next().unwrap_or(&default.triple).clone(),
            features: if cpu.is_none() && request.features.is_none() {
                default.features.clone()
            } else {
                String::new()
            },
            cpu: cpu.unwrap_or_else(|| default.cpu.clone()),
        };
        let mut retargeting: Retargeting = Retargeting::new(&target.cpu, request);
        if let Some(entry) = &triton {
            target.add_features(entry.get_features(retargeting.get_cpu()));
            if let Some(lanes) = entry.wave_size.filter(|_| entry.gpu != retargeting.get_cpu()) {
                target
                    .add_features(&retargeting.filter_features(&format!("+wavefrontsize{lanes}")));
            }
        }
        let Target { cpu: line_cpu, features: line_features, .. } = Target {
            cpu: run_line.cpu.unwrap_or_default(),
            features: run_line.features.unwrap_or_default(),
            triple: String::new(),
        }
        .with_target_id_resolved();
        target.add_features(&if line_cpu.is_empty() || line_cpu == retargeting.get_cpu() {
            retargeting.remove_overridden(&line_features)
        } else {
            retargeting.filter_features(&line_features)
        });
        target.add_features(request.features.as_deref().unwrap_or(""));
        let notes: Vec<String> = retargeting.into_note().into_iter().collect();
        Self {
            options: triton.iter().map(|_| "-O3".to_owned()).collect(),
            pass_request: PassRequest::Default(run_line.passes),
            provenance: Provenance {
                gpu: gpu.unwrap_or_default(),
                triton,
                notes,
                ..Provenance::default()
            },
            engine,
            code,
            target,
        }
    }
}

/// "left out of X: `a`, `b`", if there is anything.
pub fn describe_omissions(what: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!("left out of {what}: {}", items.join(", ")))
}
