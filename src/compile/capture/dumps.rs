//! Indexing LLVM's dumps by function and pass.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use rustc_hash::{FxHashMap, FxHashSet};

use super::request::DumpSelection;
use crate::code::ir;
use crate::llvm::{Dump, Format, Lines, Pass, Scope, Side};
use crate::timeline::{FunctionState, ModuleContext, PassEvent, Snapshot, get_language};

/// A dump that matches only a pass further on than this is from an analysis that LLVM ran again.
const MAX_PASSES_WITHOUT_DUMP: usize = 6;
const MAX_MESSAGE_COUNT: usize = 50_000;

/// The events that one dump has added.
pub struct Progress {
    /// The index of the pass of `events[0]`.
    pub first_pass: usize,
    pub events: Vec<PassEvent>,
    /// Every pass before this index has run.
    pub next_pass: usize,
}

struct FunctionDumps {
    /// One for each pass of the pipeline.
    events: Vec<PassEvent>,
    /// The index of the pass whose dump should come next.
    next_pass: usize,
    latest: Option<Snapshot>,
    /// The latest body and globals, and the context that was parsed from them.
    context: Option<([Lines; 2], Arc<ModuleContext>)>,
}

pub struct DumpIndex<'a> {
    passes: &'a [Pass],
    pub selection: DumpSelection,
    /// The function of the latest dump.
    pub latest_function: Option<String>,
    pub progress_sender: Option<Sender<Progress>>,
    pass_range: Range<usize>,
    functions: FxHashMap<String, FunctionDumps>,
    /// The globals that the code of any function has referred to.
    used_globals: FxHashSet<String>,
    /// The module's globals when `used_globals` was last extended.
    globals: Lines,
    /// What LLVM printed since the last dump that matched a pass.
    messages: Vec<String>,
}

impl<'a> DumpIndex<'a> {
    /// `passes` is the whole pipeline.
    pub fn new(passes: &'a [Pass], selection: DumpSelection) -> Self {
        Self {
            passes,
            selection,
            latest_function: None,
            progress_sender: None,
            pass_range: 0..0,
            functions: FxHashMap::default(),
            used_globals: FxHashSet::default(),
            globals: Lines::default(),
            messages: Vec::new(),
        }
    }

    /// Prepares for the dumps of an invocation that runs `pass_range`.
    pub fn start_segment(&mut self, pass_range: Range<usize>) {
        self.functions.values_mut().for_each(|dumps| dumps.next_pass = pass_range.start);
        self.pass_range = pass_range;
    }

    pub fn add_dump(&mut self, mut dump: Dump) {
        self.messages.append(&mut dump.messages);
        if self.messages.len() > MAX_MESSAGE_COUNT {
            self.messages.truncate(MAX_MESSAGE_COUNT);
            self.messages
                .push(format!("… the lines after the first {MAX_MESSAGE_COUNT} were dropped"));
        }
        // From 23 on `-print-changed` repeats IR dumps that were requested by name.
        if dump.format == Format::Ir && dump.function.is_some() {
            return;
        }
        self.collect_used_globals(&dump);
        let omitted = (dump.scope == Scope::Omitted).then_some(None);
        let mut has_used_messages: bool = false;
        for body in omitted.into_iter().chain(dump.bodies.iter().map(Some)) {
            let function = dump.function.clone().or_else(|| ir::defined_function(body?.first()?));
            let filters = [&self.selection.function, &dump.subject];
            let is_selected =
                |name: &String| filters.iter().copied().flatten().all(|only| only == name);
            if let Some(function) = function.filter(is_selected) {
                has_used_messages |= self.add_body(function, body, &dump);
            }
        }
        if has_used_messages {
            self.messages.clear();
        }
    }

    pub fn is_global_used(&self, global: &str) -> bool {
        self.used_globals.contains(global)
    }

    /// Removes and returns the events of `function`, one for each pass of the pipeline.
    pub fn take_events(&mut self, function: &str) -> Vec<PassEvent> {
        let dumps: Option<FunctionDumps> = self.functions.remove(function);
        dumps.map_or_else(|| vec![PassEvent::default(); self.passes.len()], |dumps| dumps.events)
    }

    fn collect_used_globals(&mut self, dump: &Dump) {
        let globals: Option<&Lines> = dump.globals.as_ref().filter(|_| dump.subject.is_none());
        if let Some(globals) = globals.filter(|globals| !Arc::ptr_eq(globals, &self.globals)) {
            self.globals = Arc::clone(globals);
            let lines = dump.bodies.iter().flat_map(|body: &Lines| body.iter());
            let names = lines.flat_map(|line: &Arc<str>| ir::global_names(line));
            self.used_globals.extend(names.map(String::from));
        }
    }

    /// Returns whether the pending messages were assigned to a pass. A `body` of `None` is
    /// unchanged since the last dump.
    fn add_body(&mut self, function: String, body: Option<&Lines>, dump: &Dump) -> bool {
        let (passes, Range { start, end }) = (self.passes, self.pass_range.clone());
        let is_known: bool = self.functions.contains_key(&function);
        self.latest_function = Some(function.clone());
        let dumps = self.functions.entry(function).or_insert_with(|| FunctionDumps {
            events: vec![PassEvent::default(); passes.len()],
            next_pass: start,
            latest: None,
            context: None,
        });
        let is_selected = |pass: &&Pass| self.selection.includes(pass);
        let matches_dump = |pass: &&Pass| {
            pass.name == dump.pass
                && dump.format == if dump.side == Side::After { pass.writes } else { pass.reads }
        };
        let lookahead: usize = if is_known { MAX_PASSES_WITHOUT_DUMP + 1 } else { passes.len() };
        let candidates = passes[dumps.next_pass.min(end)..end].iter().filter(is_selected);
        let pass: Option<&Pass> = candidates.take(lookahead).find(matches_dump);

        // An analysis may change flags in machine code, which the next pass then shows.
        if let Some(body) = body.filter(|_| pass.is_some() || dump.format == Format::Mir) {
            dumps.update(body, dump, self.selection.has_module_scope);
        }
        let Some(&Pass { index, .. }) = pass else { return false };
        let context = dumps.context.as_ref().map(|(_, context)| Arc::clone(context));
        let state = dumps.latest.clone().map(|code: Snapshot| FunctionState { code, context });
        let next_pass: usize = index + usize::from(dump.side == Side::After);
        let first_pass: usize = std::mem::replace(&mut dumps.next_pass, next_pass);
        dumps.events[first_pass..next_pass].iter_mut().for_each(|event| event.has_run = true);
        let event: &mut PassEvent = &mut dumps.events[index];
        *(if dump.side == Side::After { &mut event.after } else { &mut event.before }) = state;
        let logging_pass: Option<&Pass> = passes[first_pass..next_pass].iter().rfind(is_selected);
        if let Some(pass) = logging_pass {
            dumps.events[pass.index].messages.extend_from_slice(&self.messages);
        }
        if let Some(sender) = &self.progress_sender {
            let events: Vec<PassEvent> = dumps.events[first_pass..=index].to_vec();
            // A receiver that has gone needs no more events.
            let _ = sender.send(Progress { first_pass, events, next_pass });
        }
        logging_pass.is_some()
    }
}

impl FunctionDumps {
    fn update(&mut self, body: &Lines, dump: &Dump, has_module_scope: bool) {
        let lines: Lines = if dump.locations.is_empty() {
            Arc::clone(body)
        } else {
            ir::annotate_locations(body, dump.locations.iter().map(Arc::as_ref))
        };
        // The snapshots of passes that change nothing share one list of lines.
        let code: Snapshot = Snapshot { language: get_language(dump.format), lines };
        if self.latest.as_ref().is_none_or(|latest: &Snapshot| !latest.is_same_code(&code)) {
            self.latest = Some(code);
        }
        self.context = dump.globals.as_ref().filter(|_| has_module_scope).map(|globals| {
            let is_current = |([old_body, old_globals], _): &([Lines; 2], _)| {
                Arc::ptr_eq(old_body, body) && Arc::ptr_eq(old_globals, globals)
            };
            self.context.take().filter(is_current).unwrap_or_else(|| {
                let context: ModuleContext = ModuleContext::new(body, Arc::clone(globals));
                ([Arc::clone(body), Arc::clone(globals)], Arc::new(context))
            })
        });
    }
}
