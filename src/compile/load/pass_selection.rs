//! The pass that a name stands for, and where in the pipeline a file enters.

use std::ops::Range;

use super::command::PassRequest;
use super::request::{Mode, Request};
use crate::compile::error::{Error, format_suggestion};
use crate::llvm::{Format, ListSyntax, Pass, PassPoint, Pipeline, Side};
use crate::steppers::{Site, Stepper};

type Steppers = &'static [&'static dyn Stepper];

/// The passes that run on a file.
pub struct PassSelection {
    pub mode: Mode,
    pub pipeline: Pipeline,
    pub passes: Range<usize>,
    /// Where a RUN line tells llc to start and to stop.
    pub start: Option<PassPoint>,
    pub stop: Option<PassPoint>,
}

/// `pipeline` is llc's, or empty where it was not needed.
pub fn select_passes(
    request: &Request,
    pass_request: PassRequest,
    format: Format,
    pipeline: Pipeline,
    steppers: Steppers,
) -> Result<PassSelection, Error> {
    let (name, end) = (request.source.name(), pipeline.passes.len());
    let plain =
        |mode, pipeline, passes| PassSelection { mode, pipeline, passes, start: None, stop: None };
    let selection = match pass_request {
        PassRequest::Default(mentioned) => {
            match find_entry_point(request, &mentioned, format, &pipeline, steppers)? {
                (Mode::Isolated, first) => plain(Mode::Isolated, pipeline, first..first + 1),
                (Mode::Pipeline, first) => plain(Mode::Pipeline, pipeline, first..end),
            }
        }
        PassRequest::Llc { start, stop } => {
            let index = |point: &PassPoint| {
                let pass = find_pass(&name, &pipeline, steppers, &point.pass)?;
                Ok::<_, Error>(pass.index + usize::from(point.side == Side::After))
            };
            let passes =
                start.as_ref().map_or(Ok(0), index)?..stop.as_ref().map_or(Ok(end), index)?;
            PassSelection { mode: Mode::Pipeline, pipeline, passes, start, stop }
        }
        PassRequest::List(list) => {
            // One plain pass of llc's own is stepped in its place there, which gives it an assembly.
            let own = match list.list_transforms().collect::<Vec<_>>().as_slice() {
                [(pass, parameters)]
                    if parameters.is_empty() && list.syntax != ListSyntax::LlcPasses =>
                {
                    pipeline
                        .list_transforms()
                        .find(|known| known.id == *pass && known.reads == list.get_format())
                        .map(|known| known.index)
                }
                _ => None,
            };
            let count = list.items.len();
            match own {
                Some(index) => plain(Mode::Isolated, pipeline, index..index + 1),
                None => plain(Mode::Isolated, Pipeline::from_list(list), 0..count),
            }
        }
    };
    match selection.pipeline.passes.get(selection.passes.clone()).and_then(<[Pass]>::first) {
        Some(first) if first.reads == format => Ok(selection),
        Some(first) => Err(describe_wrong_format(request, format, first)),
        None => Err(Error::usage(format!("{name}: llc is told to stop before it runs any pass"))),
    }
}

fn describe_wrong_format(request: &Request, format: Format, first: &Pass) -> Error {
    let (file, pass) =
        if format == Format::Ir { ("IR", "MIR; use --mode pipeline") } else { ("MIR", "IR") };
    Error::usage(format!(
        "{}: the file is {file}, and {} works on {pass}",
        request.source.name(),
        first.id
    ))
}

/// The mode, and the index of the pass at which the file enters the pipeline.
fn find_entry_point(
    request: &Request,
    mentioned: &[String],
    format: Format,
    pipeline: &Pipeline,
    steppers: Steppers,
) -> Result<(Mode, usize), Error> {
    let takes_file = |pass: &&Pass| pass.reads == format;
    let requested = request
        .pass
        .as_deref()
        .map(|name| find_pass(&request.source.name(), pipeline, steppers, name))
        .transpose()?;
    let of_run_line = match mentioned {
        // In opt's old spelling, any flag may look like an analysis.
        [name] => pipeline.list_transforms().find(|pass| pass.id == *name).filter(takes_file),
        _ => None,
    };
    let could_isolate = of_run_line.is_some() && requested.is_none_or(|pass| takes_file(&pass));
    let mode = request.mode.unwrap_or(if could_isolate { Mode::Isolated } else { Mode::Pipeline });
    let first_stepped = || {
        steppers
            .iter()
            .filter_map(|stepper| find_first_pass(stepper.site(), pipeline))
            .find(takes_file)
    };
    let first = match (mode, format) {
        (Mode::Pipeline, Format::Ir) => return Ok((mode, 0)),
        (Mode::Pipeline, Format::Mir) => {
            requested.filter(|pass| !takes_file(pass)).or(of_run_line).or_else(|| {
                // Hand-written MIR is usually meant for a stepped pass; a later one is reached from there.
                requested.into_iter().chain(first_stepped()).min_by_key(|pass| pass.index)
            })
        }
        (Mode::Isolated, _) => requested.or(of_run_line),
    };
    let first =
        first.ok_or_else(|| Error::usage("say with --pass which pass to run on this file"))?;
    Ok((mode, first.index))
}

/// Whether a stepper with this site steps `pass`.
pub fn matches_site(site: Site, pass: &Pass, pipeline: &Pipeline) -> bool {
    match site {
        Site::Pass(name) => pass.name == name,
        Site::Analysis { .. } => find_first_pass(site, pipeline) == Some(pass),
    }
}

fn find_first_pass(site: Site, pipeline: &Pipeline) -> Option<&Pass> {
    match site {
        Site::Pass(name) => pipeline.find(name),
        Site::Analysis { name, before } => {
            pipeline.passes[..pipeline.find(before)?.index].iter().rfind(|pass| pass.name == name)
        }
    }
}

/// `name` is `P` or `P,N`, where P may be a stepper's short name.
pub fn find_pass<'a>(
    file: &str,
    pipeline: &'a Pipeline,
    steppers: Steppers,
    name: &str,
) -> Result<&'a Pass, Error> {
    let (pass, run) = name.split_once(',').unwrap_or((name, ""));
    let stepper = steppers
        .iter()
        .find(|stepper| stepper.short_name() == pass || stepper.site().name() == pass);
    let pass = stepper.map_or(pass, |stepper| stepper.site().name());
    let id = if run.is_empty() { pass.to_owned() } else { format!("{pass},{run}") };
    let found = match stepper.filter(|_| run.is_empty()) {
        Some(stepper) => find_first_pass(stepper.site(), pipeline),
        None => pipeline.find(&id),
    };
    found.ok_or_else(|| {
        let passes = pipeline.passes.iter();
        let runs: Vec<&str> =
            passes.clone().filter(|known| known.name == pass).map(|known| &*known.id).collect();
        let known = passes
            .map(|known| known.id.as_str())
            .chain(steppers.iter().map(|stepper| stepper.short_name()));
        let cause = if !runs.is_empty() {
            format!("there is no run `{id}`; this pipeline has {}", runs.join(" and "))
        } else if stepper.is_some() {
            format!("{pass} is not in the pipeline that these options give")
        } else {
            format!("the pipeline has no pass `{name}`{}", format_suggestion(name, known))
        };
        Error::usage(format!("{file}: {cause}"))
    })
}
