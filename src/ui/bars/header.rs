//! The top line: the input, the GPU and the LLVM in use, and the pending work.

use crate::compile::{GpuSource, LoadedModule, Mode, Provenance};
use crate::config::{Action, Theme};
use crate::query::lit::FileCheckOutcome;
use crate::trace::counted;
use crate::ui::model::Model;
use crate::ui::text::draw::style_if;
use crate::ui::text::{Lines, Styled, elide_middle, pack_rows};

const IDLE_WIDTH: usize = " watching ".len();
const SPINNER: [char; 4] = ['|', '/', '-', '\\'];

/// On a narrow screen the header may take a second line.
pub fn format_header(model: &Model, width: u16) -> Lines {
    let width: usize = usize::from(width).saturating_sub(IDLE_WIDTH + 1);
    let file: String = if model.session.has_input {
        model.session.request.source.name()
    } else {
        "gfxstep".to_owned()
    };
    let function: Option<String> =
        (!model.function.is_empty()).then(|| format!("@{}", model.function));
    let names = [file.rsplit('/').next(), function.as_deref()].into_iter().flatten().map(|name| {
        Styled::new(elide_middle(name, (width / 2).saturating_sub(1)), model.settings.theme.title)
    });
    let details = model.session.module.iter().flat_map(|module| describe_module(module, model));
    pack_rows(names.chain(details), width)
        .iter()
        .map(|row| Styled::plain(" ").concat(row).to_line())
        .collect()
}

fn describe_module(module: &LoadedModule, model: &Model) -> Vec<Styled> {
    let theme: &Theme = &model.settings.theme;
    let Provenance { gpu, run_line, notes, .. }: &Provenance = &module.provenance;
    let cpu: &str = if module.get_cpu().is_empty() { "no GPU" } else { module.get_cpu() };
    let check_sign: &str = match model.checks {
        Some(FileCheckOutcome::Pass) => " ✓",
        Some(FileCheckOutcome::Fail { .. }) => " ✗",
        Some(_) => " ?",
        None => "",
    };
    let mode: Option<String> = match run_line {
        Some(line) => Some(format!("RUN {}{check_sign}", line.number)),
        None => (module.mode == Mode::Isolated).then(|| module.mode.name().to_owned()),
    };
    let mut parts: Vec<Styled> = vec![Styled::new(
        format!("{cpu} ({})", gpu.name()),
        style_if(*gpu == GpuSource::Assumed, theme.warning),
    )];
    parts.extend(
        [
            Some(module.get_optimization_level().to_owned()),
            mode,
            Some(module.get_toolchain_label()),
        ]
        .into_iter()
        .flatten()
        .map(Styled::plain),
    );
    if !notes.is_empty() {
        let key: String = model.get_key(Action::Messages);
        parts.push(Styled::new(format!("{} ({key})", counted(notes.len(), "note")), theme.warning));
    }
    parts
}

pub fn format_activity(model: &Model) -> Styled {
    let theme: &Theme = &model.settings.theme;
    let stale: Styled =
        Styled::new(if model.session.stale_reason.is_some() { " STALE" } else { "" }, theme.error);
    let Some((label, age)) = model.tasks.get_progress() else {
        return stale.append(
            if model.session.is_watching() { " watching " } else { " ready " },
            theme.good,
        );
    };
    let spinner: char = SPINNER[age.as_millis() as usize / 100 % SPINNER.len()];
    let seconds: String =
        if age.as_secs() > 0 { format!(" {} s", age.as_secs()) } else { String::new() };
    stale.append(format!(" {spinner} {label}{seconds} "), theme.warning)
}
