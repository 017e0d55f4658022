//! Loading the input and the settings, keeping the selection across a reload, and reporting what a
//! save changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::cancel::Priority;
use crate::code::asm::Resources;
use crate::compile::{Error, LoadedModule};
use crate::config::Action;
use crate::query::names::{resolve_attribute_functions, resolve_function};
use crate::session::{Rejection, Task, TaskQueue};
use crate::ui::component::Component;
use crate::ui::model::{Command, Effect, Model};
use crate::ui::navigation::find_initial_function;
use crate::ui::text::Highlighter;

const MAX_SUMMARY_LINES: usize = 3;

pub struct Reloader {
    highlighter: Task<(), Highlighter>,
    /// The state before the save that is being loaded.
    before_save: Option<Summary>,
}

impl Reloader {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self { highlighter: Task::new(tasks, None), before_save: None }
    }

    fn reload_after_save(&mut self, model: &mut Model) {
        if model.session.has_input {
            self.before_save.get_or_insert_with(|| Summary::from_model(model));
            model.reload_summary = None;
            model.start_load();
        }
    }

    fn report_save(&mut self, model: &mut Model) {
        let is_loaded: bool = !model.session.load_task.is_pending()
            && model.assembly.is_current
            && model.replay.is_current
            && model.session.stale_reason.is_none();
        let Some(before) = self.before_save.take_if(|_| is_loaded) else { return };
        let after: Summary = Summary::from_model(model);
        // Results for another function or what-if say nothing about the save.
        if before.selection == after.selection {
            model.reload_summary = Some(after.format_changes(&before));
        }
    }
}

impl Component for Reloader {
    fn update(&mut self, model: &mut Model) {
        self.highlighter.request((), Priority::Normal, |_| Ok(Highlighter::load()));
        if let Some(highlighter) = self.highlighter.poll() {
            model.settings.highlighter = highlighter.ok();
        }
        match model.session.load_task.poll() {
            Some(Ok(module)) => adopt_module(module, model),
            Some(Err(error)) => reject_input(error, model),
            None => {}
        }
        self.report_save(model);
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        match command {
            Command::Perform(Action::Reload) => {
                reload_settings(model);
                self.reload_after_save(model);
            }
            Command::Perform(Action::SwitchMode)
                if model
                    .session
                    .switch_mode(model.passes.selected.as_ref().map(|pass| pass.id.clone())) =>
            {
                model.start_load();
            }
            Command::Perform(Action::NextRunLine) if model.session.switch_run_line() => {
                (model.checks, model.seeks_failing_check) = (None, true);
                model.start_load();
            }
            Command::Perform(Action::NextRunLine) => {
                model.show_notice("this file has no other RUN line that calls llc or opt");
            }
            Command::Perform(Action::Edit) => open_editor(model),
            Command::EditorClosed if !model.session.is_watching() => self.reload_after_save(model),
            Command::FilesSaved(paths) => {
                let inputs: Vec<PathBuf> = model.session.list_input_paths();
                let is_input = |path: &PathBuf| -> bool { inputs.contains(path) };
                if (!paths.iter().all(is_input) && reload_settings(model))
                    || paths.iter().any(is_input)
                {
                    self.reload_after_save(model);
                }
            }
            Command::RejectInput(error) => reject_input(error.clone(), model),
            Command::Stop if model.session.load_task.is_pending() => {
                model.session.stale_reason = Some(Error::Cancelled);
            }
            _ => {}
        }
    }
}

fn adopt_module(module: Arc<LoadedModule>, model: &mut Model) {
    let old: Option<Arc<LoadedModule>> = model.session.module.clone();
    if old.is_none() {
        let function: Result<&str, Error> = match model.function.as_str() {
            "" => Ok(find_initial_function(&module.source_module).unwrap_or("")),
            name => resolve_function(&module, name),
        };
        match module.check_what_if(&model.what_ifs.current).and(function) {
            Ok(function) => model.function = function.to_owned(),
            Err(error) => return reject_input(error, model),
        }
        model.what_ifs.current = resolve_attribute_functions(&module, &model.what_ifs.current);
    }
    if !module.functions.contains(&model.function) {
        let old_index: Option<usize> = old
            .as_ref()
            .and_then(|old| old.functions.iter().position(|name| *name == model.function));
        let nearest: Option<&String> =
            module.functions.get(old_index.unwrap_or(0)).or(module.functions.last());
        model.function = nearest.cloned().unwrap_or_default();
    }
    if let Some(old) = old.filter(|old| !old.has_same_input(&module)) {
        model.previous_module = Some(old);
    }
    model.session.module = Some(module);
    model.update_watcher();
    model.refresh_target();
}

fn reject_input(error: Error, model: &mut Model) {
    match model.session.reject(error) {
        Rejection::Fatal(error) => return model.effect = Some(Effect::Fail(error)),
        Rejection::Reverted(error) => model.show_notice(error.to_string()),
        Rejection::Stale => {}
    }
    // The reload may have cancelled work on the valid module.
    match model.session.module.clone() {
        Some(module) => adopt_module(module, model),
        None => model.refresh_target(),
    }
}

/// Returns whether a setting changed that LLVM's output depends on.
fn reload_settings(model: &mut Model) -> bool {
    let affects_llvm: bool =
        model.settings.reload(&mut model.session.request, &mut model.what_ifs.current);
    model.update_watcher();
    affects_llvm
}

fn open_editor(model: &mut Model) {
    let Some(path) = model.session.get_input_path().map(Path::to_owned) else {
        return model.show_notice("this input is no file, so there is nothing to edit");
    };
    let line: Option<usize> = match model.session.stale_reason {
        Some(Error::Input { line, .. }) => line,
        _ => model.source_location.as_ref().and_then(|(source, line)| {
            (Path::new(&**source).canonicalize().ok()? == path.canonicalize().ok()?)
                .then_some(*line)
        }),
    };
    model.effect = Some(Effect::Edit { path, line });
}

/// The results that a save is reported against.
struct Summary {
    /// The function's revision and the length of the what-if history.
    selection: (u64, usize),
    resources: Option<Resources>,
    /// The id of the selected pass, and its summary lines.
    pass: Option<(String, Vec<String>)>,
}

impl Summary {
    fn from_model(model: &Model) -> Self {
        Self {
            selection: (model.revisions.function, model.what_ifs.history.len()),
            resources: model.assembly.get().map(|output| output.assembly.code.resources.clone()),
            pass: model
                .replay
                .get()
                .map(|replay| (replay.traced.pass.id.clone(), replay.traced.summary_lines.clone())),
        }
    }

    fn format_changes(&self, before: &Self) -> String {
        let resources: Option<(&Resources, &Resources)> =
            self.resources.as_ref().zip(before.resources.as_ref());
        let mut changes: Vec<String> =
            resources.map_or_default(|(after, before)| after.changes_from(before));
        if let Some(((after_id, after), (before_id, before))) =
            self.pass.as_ref().zip(before.pass.as_ref())
            && after_id == before_id
        {
            let lines: Vec<String> =
                [format_missing(after, before, "now"), format_missing(before, after, "no longer")]
                    .concat();
            let omitted: usize = lines.len().saturating_sub(MAX_SUMMARY_LINES);
            changes.extend(lines.into_iter().take(MAX_SUMMARY_LINES));
            changes.extend((omitted > 0).then(|| format!("and {omitted} more")));
        }
        match (changes.is_empty(), resources) {
            (false, _) => format!("reloaded: {}", changes.join("; ")),
            (true, Some(_)) => "reloaded: the figures are the same".to_owned(),
            (true, None) => "reloaded".to_owned(),
        }
    }
}

/// Returns the `lines` that `other` lacks, with `adverb` inserted: "%bytes is now coerced".
fn format_missing(lines: &[String], other: &[String], adverb: &str) -> Vec<String> {
    let other: FxHashSet<&String> = other.iter().collect();
    let missing = lines.iter().filter(|line| !other.contains(line));
    missing
        .map(|line| match line.split_once(" is ") {
            Some((subject, rest)) => format!("{subject} is {adverb} {rest}"),
            None => format!("{adverb}: {line}"),
        })
        .collect()
}
