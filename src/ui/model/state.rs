//! The selection, and the operations that keep it consistent.

use std::collections::VecDeque;
use std::sync::Arc;

use regex::Regex;

use super::breakpoints::Breakpoints;
use super::command::{Command, Effect};
use super::listing::Listing;
use super::listings::{ListingKind, Listings};
use super::passes::Passes;
use super::published::Published;
use super::replay::{Replay, StepIndex};
use super::rows::Row;
use super::settings::Settings;
use super::target::{Target, TargetKey};
use super::what_ifs::WhatIfs;
use crate::code::Line;
use crate::compile::{Error, LoadedModule, WhatIf};
use crate::config::Action;
use crate::input::Example;
use crate::llvm::Pass;
use crate::query::lit::FileCheckOutcome;
use crate::query::occupancy::Occupancy;
use crate::query::{Assembly, NameLocation, RunReport};
use crate::session::{Session, TaskQueue};
use crate::trace::Step;
use crate::ui::navigation::Breakpoint;
use crate::ui::text::{Scroll, Styled, elide_middle};

pub struct AssemblyOutput {
    pub assembly: Assembly,
    /// What LLVM printed while compiling.
    pub diagnostics: String,
    /// How LLVM failed, although it produced assembly.
    pub failure: Option<String>,
}

/// What the focused pane reports about its cursor.
#[derive(Default)]
pub struct CursorInfo {
    pub line: Option<Arc<str>>,
    /// The stepper's terms to explain, if the cursor is on terms and not on a line or step.
    pub terms: Option<Vec<&'static str>>,
    /// Replaces the step's sentence.
    pub description: Option<Styled>,
    /// The actions that the footer suggests.
    pub actions: &'static [Action],
}

impl CursorInfo {
    pub fn new(line: Option<Arc<str>>, actions: &'static [Action]) -> Self {
        Self { line, actions, ..Self::default() }
    }
}

/// Counters that components compare, or use in task keys, to notice a change of the selection.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Revisions {
    pub target: u64,
    pub function: u64,
    /// Incremented when another pass is selected.
    pub pass: u64,
    /// Incremented when any pass is selected, including the current one.
    pub pass_view: u64,
    pub step: u64,
}

#[expect(clippy::struct_excessive_bools, reason = "the flags are independent")]
pub struct Model {
    pub settings: Settings,
    pub session: Session,
    pub tasks: TaskQueue,

    pub function: String,
    pub what_ifs: WhatIfs,
    /// The module, function and what-if together. `None` until a module is loaded.
    pub target: Option<Target>,
    pub passes: Passes,
    /// Whether the pass's whole diff is shown instead of one step.
    pub shows_diff: bool,
    /// The step to go to when the trace arrives.
    pub requested_step: Option<StepIndex>,
    pub selected_value: Option<String>,
    pub search: Option<Regex>,
    pub breakpoints: Breakpoints,
    pub listings: Listings,
    /// The path and line number that an editor should open.
    pub source_location: Option<(Arc<str>, usize)>,
    pub revisions: Revisions,

    pub replay: Published<Replay>,
    pub assembly: Published<Arc<AssemblyOutput>>,
    pub occupancy: Option<Arc<Occupancy>>,
    pub run_report: Published<Arc<RunReport>>,
    /// The result of the RUN line's CHECK lines.
    pub checks: Option<FileCheckOutcome>,
    /// Where this compile may differ from the user's toolchain.
    pub caveats: Vec<String>,
    /// The module before the last save that changed it.
    pub previous_module: Option<Arc<LoadedModule>>,
    /// What the last save changed.
    pub reload_summary: Option<String>,

    /// Panes and overlays are identified by the action that shows them.
    pub focus: Action,
    pub selected_tab: Option<Action>,
    pub overlay: Option<Action>,
    pub is_zoomed: bool,
    pub cursor: CursorInfo,
    /// The response to the last key. It covers the footer.
    pub notice: Option<String>,
    /// Whether a key or the mouse has been used.
    pub has_user_input: bool,
    /// Whether to go to a failing CHECK: no position was requested since the RUN line was chosen.
    pub seeks_failing_check: bool,

    pub commands: VecDeque<Command>,
    pub effect: Option<Effect>,
}

impl Model {
    pub fn new(settings: Settings, session: Session, tasks: TaskQueue) -> Self {
        Self {
            settings,
            session,
            tasks,
            function: String::new(),
            what_ifs: WhatIfs::default(),
            target: None,
            passes: Passes::default(),
            shows_diff: false,
            requested_step: None,
            selected_value: None,
            search: None,
            breakpoints: Breakpoints::default(),
            listings: Listings::default(),
            source_location: None,
            revisions: Revisions::default(),
            replay: Published::default(),
            assembly: Published::default(),
            occupancy: None,
            run_report: Published::default(),
            checks: None,
            caveats: Vec::new(),
            previous_module: None,
            reload_summary: None,
            focus: ListingKind::default().to_pane(),
            selected_tab: None,
            overlay: None,
            is_zoomed: false,
            cursor: CursorInfo::default(),
            notice: None,
            has_user_input: false,
            seeks_failing_check: false,
            commands: VecDeque::new(),
            effect: None,
        }
    }

    pub fn emit(&mut self, command: Command) {
        self.commands.push_back(command);
    }

    pub fn perform(&mut self, action: Action) {
        self.emit(Command::Perform(action));
    }

    pub fn show_notice(&mut self, notice: impl Into<String>) {
        self.notice = Some(notice.into());
    }

    /// Returns the key of `action` as a sentence names it.
    pub fn get_key(&self, action: Action) -> String {
        self.settings.config.keys.format_key(action)
    }

    pub fn is_busy(&self) -> bool {
        self.tasks.get_progress().is_some()
    }

    pub fn copy_to_clipboard(&mut self, text: String) {
        // The terminal does not confirm the copy.
        self.show_notice(format!("sent to the terminal's clipboard: {}", elide_middle(&text, 400)));
        self.effect = Some(Effect::Copy(text));
    }

    pub fn update_watcher(&mut self) {
        if let Err(error) = self.session.watch_paths(self.settings.list_paths()) {
            self.show_notice(format!("cannot watch for saves: {error}"));
        }
    }

    pub fn start_load(&mut self) {
        self.tasks.cancel_all();
        self.session.start_load();
    }

    pub fn open_example(&mut self, example: &'static Example) {
        if self.session.has_input {
            self.function.clear();
            self.what_ifs.clear_module_specific();
        }
        (self.previous_module, self.seeks_failing_check) = (None, true);
        self.session.select_example(example);
        self.select_function(self.function.clone());
        self.start_load();
    }

    /// Returns `result` unless it shows that the newly loaded input is invalid.
    pub fn validate<T>(&mut self, result: Result<T, Error>) -> Option<Result<T, Error>> {
        let Err(error) = self.session.validate(&result) else { return Some(result) };
        self.tasks.cancel_all();
        self.emit(Command::RejectInput(error));
        None
    }

    /// Rebuilds the target, which restarts every query. Results stay visible until they are replaced.
    pub fn refresh_target(&mut self) {
        if !self.session.load_task.is_pending() {
            self.tasks.cancel_all();
        }
        self.revisions.target += 1;
        let module: Option<&Arc<LoadedModule>> = self.session.module.as_ref();
        self.passes.selected =
            self.passes.selected.take().and_then(|pass| module?.find_pass(&pass.id).ok().cloned());
        self.target = module.map(|module| Target {
            key: TargetKey { revision: self.revisions.target, excludes_crashing_functions: false },
            module: Arc::clone(module),
            function: self.function.as_str().into(),
            what_if: Arc::new(self.what_ifs.current.clone()),
        });
        self.replay.is_current = false;
        self.assembly.is_current = false;
        self.passes.timeline.is_current = false;
        self.run_report.clear();
        (self.listings.links, self.listings.links_revision) = (None, 0);
        (self.caveats, self.checks) = (Vec::new(), None);
    }

    /// Restarts the queries on the module without the functions that crash LLVM.
    pub fn exclude_crashing_functions(&mut self) {
        if let Some(target) = &mut self.target {
            target.key.excludes_crashing_functions = true;
            (self.replay.is_current, self.passes.timeline.is_current) = (false, false);
        }
    }

    pub fn select_function(&mut self, function: String) {
        self.function = function;
        self.revisions.function += 1;
        self.replay.clear();
        self.assembly.clear();
        self.passes.timeline.clear();
        self.listings.code.clear();
        self.listings.assembly.clear();
        self.breakpoints.unresolved.clear();
        (self.passes.partial_timeline, self.passes.peaks) = (None, Arc::default());
        (self.selected_value, self.occupancy, self.reload_summary) = (None, None, None);
        self.shows_diff = false;
        self.refresh_target();
    }

    pub fn edit_what_if(&mut self, edit: impl FnOnce(&mut WhatIf)) {
        let before: WhatIf = self.what_ifs.current.clone();
        edit(&mut self.what_ifs.current);
        if self.what_ifs.current != before {
            self.what_ifs.history.push(before);
            self.reload_summary = None;
            self.refresh_target();
        }
    }

    pub fn undo_what_if(&mut self) {
        let Some(previous) = self.what_ifs.history.pop() else {
            return self.show_notice("there is no what-if to undo");
        };
        (self.what_ifs.current, self.reload_summary) = (previous, None);
        self.refresh_target();
    }

    pub fn has_stepper(&self, pass: &Pass) -> bool {
        self.session.module.as_ref().is_some_and(|module| module.has_stepper(pass))
    }

    /// Whether the command line names neither a pass nor a breakpoint to start from.
    pub fn may_choose_initial_step(&self) -> bool {
        self.session.request.pass.is_none() && self.breakpoints.all.is_empty()
    }

    /// Shows `step` of `pass`, or its whole diff if `step` is `None`.
    pub fn select_pass(&mut self, pass: Pass, step: Option<StepIndex>) {
        if self.passes.selected.replace(pass) != self.passes.selected {
            self.revisions.pass += 1;
            self.replay.clear();
            self.listings.links = None;
        }
        self.revisions.pass_view += 1;
        (self.shows_diff, self.listings.code.is_moved) = (step.is_none(), false);
        self.requested_step = step.filter(|_| !self.replay.is_current);
        if let Some((step, replay)) = step.zip(self.replay.get()) {
            self.go_to_step(replay.resolve_step(step));
        }
    }

    pub fn go_to_step(&mut self, step: usize) {
        if let Some(Ok(replay)) = &mut self.replay.result {
            replay.step = step.min(replay.get_last_step());
            (self.shows_diff, self.listings.code.is_moved) = (false, false);
            self.revisions.step += 1;
        }
    }

    /// Returns the replay if one of its steps is shown, and not the whole diff.
    pub fn get_stepping_replay(&self) -> Option<&Replay> {
        self.replay.get().filter(|_| !self.shows_diff)
    }

    pub fn add_breakpoint(&mut self, breakpoint: Breakpoint) {
        let [forwards, backwards, list]: [String; 3] =
            [Action::RunForwards, Action::RunBackwards, Action::ListBreakpoints]
                .map(|action| self.get_key(action));
        self.show_notice(format!(
            "breakpoint on {breakpoint}: {forwards} continues, {backwards} runs back, {list} lists"
        ));
        self.breakpoints.remove(&breakpoint);
        self.breakpoints.all.push((breakpoint, true));
    }

    pub fn toggle_breakpoint(&mut self, breakpoint: Breakpoint) {
        if self.breakpoints.remove(&breakpoint) {
            self.show_notice(format!("removed the breakpoint on {breakpoint}"));
        } else {
            self.add_breakpoint(breakpoint);
        }
    }

    pub fn focus_pane(&mut self, pane: Action) {
        self.focus = pane;
        match ListingKind::from_pane(pane) {
            Some(kind) => self.listings.last_focused = kind,
            None => self.selected_tab = Some(pane),
        }
        self.update_links();
    }

    pub fn is_focused(&self, kind: ListingKind) -> bool {
        self.focus == kind.to_pane()
    }

    pub fn update_links(&mut self) {
        let step: Option<&Step> =
            self.replay.get().filter(|_| !self.shows_diff).map(Replay::get_current_step);
        self.listings.update_links(self.is_focused(ListingKind::Assembly), step);
    }

    /// Makes the assembly follow the code again, if the code has a link to follow.
    pub fn follow_links(&mut self) {
        let was_moved: bool = std::mem::take(&mut self.listings.assembly.is_moved);
        let scroll: Scroll = self.listings.assembly.scroll;
        self.update_links();
        let assembly: &mut Listing = &mut self.listings.assembly;
        if was_moved && assembly.linked.is_empty() {
            (assembly.scroll, assembly.is_moved) = (scroll, true);
        }
    }

    pub fn move_cursor(&mut self, kind: ListingKind, row: usize) {
        self.listings[kind].move_to(row);
        if kind == ListingKind::Code { self.follow_links() } else { self.update_links() }
    }

    pub fn focus_row(&mut self, kind: ListingKind, row: usize) {
        self.focus_pane(kind.to_pane());
        self.move_cursor(kind, row);
    }

    /// Returns the selected value, or else the one that the code's current line is about.
    pub fn get_value_at_cursor(&self) -> Option<String> {
        let code: &Listing = &self.listings.code;
        self.selected_value.clone().or_else(|| {
            Line::new(code.rows.get_language()?, &code.get_current_row()?.text).subject()
        })
    }

    /// `value` is numbered as in the code on screen.
    pub fn explain_visible_value(&mut self, value: &str) {
        let row: Option<&Row> = self.listings.code.get_current_row();
        let sighted: Option<NameLocation> = self
            .passes
            .selected
            .clone()
            .zip(row)
            .map(|(pass, row)| NameLocation { pass, line: row.text.to_string() });
        self.emit(Command::explain_value(value, sighted));
    }

    pub fn explain_missing_pressure(&self) -> &'static str {
        if self.is_busy() {
            "what is live is still being worked out"
        } else {
            "what is live is not known here: it takes machine code whose registers all have a class"
        }
    }
}
