//! Building a timeline from pass events.

use std::sync::Arc;

use super::align::Aligner;
use super::events::{FunctionState, PassEvent, Timeline, TimelineEntry};
use super::module_context::{IsGlobalUsed, ModuleContext};
use super::snapshot::Snapshot;
use crate::llvm::{Pass, PassKind};

pub struct TimelineBuilder {
    aligner: Aligner,
    /// The result of the last pass.
    pub state: FunctionState,
    pub timeline: Timeline,
    /// An earlier build from the same events, whose changes need not be counted again.
    partial: Timeline,
}

impl TimelineBuilder {
    pub fn new(input: FunctionState) -> Self {
        let (timeline, partial): (Timeline, Timeline) = Default::default();
        Self { aligner: Aligner::default(), state: input, timeline, partial }
    }

    pub fn with_partial(self, partial: Timeline) -> Self {
        Self { partial, ..self }
    }

    pub fn finish<'a>(
        mut self,
        events: impl IntoIterator<Item = (&'a Pass, PassEvent)>,
        is_used: IsGlobalUsed,
    ) -> Timeline {
        events.into_iter().for_each(|(pass, event)| self.push(pass, event, is_used));
        self.timeline
    }

    pub fn push(&mut self, pass: &Pass, event: PassEvent, is_used: IsGlobalUsed) {
        let FunctionState { code, context } = &mut self.state;
        let old_code: Snapshot = code.clone();
        let old_context = event.before.map_or(context.take(), |before| before.context);
        context.clone_from(&old_context);
        if let Some(after) = event.after {
            if !after.code.is_same_code(code) {
                *code = after.code;
            }
            *context = after.context;
        }
        let [removed, added] = old_context.zip(context.as_ref()).map_or_default(|(old, new)| {
            let is_used = (pass.kind == PassKind::Module).then_some(is_used);
            ModuleContext::find_changes([(&old_code, &old), (code, new)], is_used)
        });
        let (before, after) = (old_code.followed_by(removed), code.followed_by(added));
        let changed: bool = !Arc::ptr_eq(&before.lines, &after.lines);
        let entries: &mut Vec<TimelineEntry> = &mut self.timeline.entries;
        let counted = self.partial.entries.get(entries.len()).filter(|entry| {
            Arc::ptr_eq(&entry.before.lines, &before.lines)
                && Arc::ptr_eq(&entry.after.lines, &after.lines)
        });
        let [removed, added, moved]: [usize; 3] = match counted {
            Some(entry) => [entry.removed, entry.added, entry.moved],
            None if changed => self.aligner.count_changes(&before, &after),
            None => [0; 3],
        };
        let instructions: usize = (counted.or(entries.last().filter(|_| !changed)))
            .map_or_else(|| code.iter_instructions().count(), |entry| entry.instructions);
        let (pass, messages) = (pass.clone(), event.messages);
        entries.push(TimelineEntry {
            pass,
            before,
            after,
            changed,
            added,
            removed,
            moved,
            instructions,
            messages,
        });
    }
}
