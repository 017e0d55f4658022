//! Follows one IR value through renumbering, replacement and instruction selection to its registers.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::result::{Cause, EventKind, PassEvent, ValueRef};
use crate::code::ir::Opcode;
use crate::code::{IgnoreFlags, Language, Line, line, normalize_line};
use crate::compile::{Compilation, Error, LoadedModule};
use crate::llvm::Pass;
use crate::query::numbering::{InputNumbering, find_instruction};
use crate::timeline::{
    Merge, Snapshot, TimelineEntry, ValueChange, find_definition, find_merge,
    find_result_registers, track_registers,
};

const MAX_TRACKED_VALUES: usize = 8;

/// The line on the screen that a name was read from. Each pass numbers values differently.
#[derive(Clone, Debug)]
pub struct NameLocation {
    pub pass: Pass,
    pub line: String,
}

#[derive(Default)]
pub struct ValueHistory {
    /// The name in the input file, or else in the output of the pass that created the value.
    pub name: String,
    pub is_in_file: bool,
    /// What passes did to the value and to its replacements.
    pub events: Vec<PassEvent>,
    /// Why the value does not reach instruction selection.
    pub removal: Option<Cause>,
    /// By pass index: what represents the value in that pass's input.
    tracked: FxHashMap<usize, Vec<TrackedValue>>,
}

type TrackedValue = (String, Relation);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    Itself,
    /// A replacement that a pass created, or a register that holds the value.
    Derived,
    /// A replacement that is a value of the input file, and so has its own history.
    Existing,
}

/// An `index` is that of a timeline entry, and selects its input.
struct Tracker<'a> {
    module: &'a LoadedModule,
    numbering: &'a InputNumbering,
    entries: &'a [TimelineEntry],
    history: ValueHistory,
}

impl ValueHistory {
    /// Returns `None` if `value` is no IR value or block.
    pub fn compute(
        compilation: &Compilation,
        function: &str,
        value: &str,
        location: Option<&NameLocation>,
    ) -> Result<Option<Self>, Error> {
        let numbering: &InputNumbering = &InputNumbering::new(compilation, function)?;
        let entries: &[TimelineEntry] = &numbering.lineage.timeline.entries;
        let start: Option<(usize, String)> = match location.filter(|_| line::is_numbered(value)) {
            Some(location) => find_start_from_screen(numbering, value, location),
            None => find_start(entries, numbering.convert_to_input(value)),
        };
        let Some((index, name)) = start else { return Ok(None) };
        let history: Self = Self {
            name: if index == 0 { numbering.convert_to_file(&name) } else { name.clone() },
            is_in_file: index == 0,
            ..Self::default()
        };
        let mut tracker: Tracker =
            Tracker { module: &compilation.module, numbering, entries, history };
        tracker.track(index, name);
        Ok(Some(tracker.history))
    }

    /// Returns the value's name in the input of `pass`, if it reaches that pass.
    pub fn get_name_at(&self, pass: &Pass) -> Option<&str> {
        self.iter_tracked(pass, Relation::Itself).next()
    }

    /// Returns the new values or virtual registers that represent it in the input of `pass`.
    pub fn get_derived_at(&self, pass: &Pass) -> Vec<&str> {
        self.iter_tracked(pass, Relation::Derived).collect()
    }

    fn iter_tracked(&self, pass: &Pass, relation: Relation) -> impl Iterator<Item = &str> {
        let tracked = self.tracked.get(&pass.index).into_iter().flatten();
        tracked.filter(move |value| value.1 == relation).map(|(name, _)| name.as_str())
    }
}

fn defines(code: &Snapshot, name: &str) -> bool {
    code.language == Language::Ir && code.lines.iter().any(|text| Line::ir(text).defines(name))
}

/// Returns the first index at which `name` exists.
fn find_start(entries: &[TimelineEntry], name: &str) -> Option<(usize, String)> {
    let find_creator =
        || entries.iter().position(|entry| entry.changed && defines(&entry.after, name));
    let index: usize =
        if defines(&entries.first()?.before, name) { 0 } else { find_creator()? + 1 };
    Some((index, name.to_owned()))
}

/// Returns the first index at which the value `name` of `location` exists, and its name there.
fn find_start_from_screen(
    numbering: &InputNumbering,
    name: &str,
    location: &NameLocation,
) -> Option<(usize, String)> {
    let mut entries = numbering.lineage.timeline.entries.iter();
    let (index, entry) = entries.find_position(|entry| entry.pass.id == location.pass.id)?;
    let normalize = |text: &str| normalize_line(text, IgnoreFlags::COSMETIC).trim().to_owned();
    let expected: String = normalize(&location.line);
    let has_line = |code: &Snapshot| code.lines.iter().any(|text| normalize(text) == expected);
    let is_after =
        !has_line(&entry.before) && has_line(&entry.after) || !defines(&entry.before, name);
    let index: usize = index + usize::from(is_after);
    let code: &Snapshot = Some(numbering.get_snapshot(index)).filter(|code| defines(code, name))?;
    // An argument has no defining line, and exists from the start.
    let fallback = || (find_definition(code, name).map_or(0, |_| index), name.to_owned());
    Some(numbering.find_first_definition(index, name).unwrap_or_else(fallback))
}

fn get_definition(code: &Snapshot, name: &str) -> Option<Arc<str>> {
    find_definition(code, name).map(|line| Arc::clone(&code.lines[line]))
}

impl Tracker<'_> {
    fn record(&mut self, pass: &Pass, is_certain: bool, kind: EventKind) {
        if self.module.get_passes().iter().any(|selected| selected.id == pass.id) {
            self.history.events.push(PassEvent { is_certain, ..PassEvent::new(pass, kind) });
        }
    }

    fn track(&mut self, start: usize, name: String) {
        if let Some(creator) = self.entries[..start].last()
            && let Some(line) = get_definition(&creator.after, &name)
        {
            self.record(&creator.pass, true, EventKind::Created(line));
        }
        let mut tracked: Vec<TrackedValue> = vec![(name, Relation::Itself)];
        for (index, entry) in self.entries.iter().enumerate().skip(start) {
            self.history.tracked.insert(entry.pass.index, tracked.clone());
            if entry.after.language == Language::Mir {
                return self.track_registers(index, &tracked);
            } else if entry.changed {
                let next = tracked.iter().flat_map(|value| self.advance(index, value));
                tracked = next.unique_by(|(name, _)| name.clone()).collect();
                tracked.truncate(MAX_TRACKED_VALUES);
            }
        }
    }

    fn refer_to(&self, index: usize, name: &str) -> ValueRef {
        match self.numbering.find_file_value(index, name) {
            None if line::is_numbered(name) => ValueRef::LocalNumber(name.to_owned()),
            file_name => ValueRef::Name(file_name.unwrap_or_else(|| name.to_owned())),
        }
    }

    fn refer_to_tracked(&self, index: usize, (name, relation): &TrackedValue) -> ValueRef {
        match relation {
            Relation::Itself => ValueRef::Name(self.history.name.clone()),
            _ => self.refer_to(index, name),
        }
    }

    /// As [`Self::refer_to`], but a value that a pass created is given by its definition.
    fn refer_to_definition(&self, index: usize, name: &str) -> ValueRef {
        match (
            self.numbering.find_file_value(index, name),
            get_definition(self.numbering.get_snapshot(index), name),
        ) {
            (None, Some(line)) => ValueRef::Definition(line),
            (file_name, _) => ValueRef::Name(file_name.unwrap_or_else(|| name.to_owned())),
        }
    }

    fn refer_to_users(&self, index: usize, lines: &[usize]) -> Vec<ValueRef> {
        let users = lines.iter().map(|&line| self.numbering.get_snapshot(index).line(line));
        let refer = |user: Line| match user.result() {
            Some(name) => self.refer_to(index, name),
            None => ValueRef::Opcode(user.mnemonic().to_owned()),
        };
        users.map(refer).collect()
    }

    /// Records what the IR pass at `index` does to `tracked`, and returns what represents it then.
    fn advance(&mut self, index: usize, tracked: &TrackedValue) -> Vec<TrackedValue> {
        let (TimelineEntry { pass, before, after, .. }, (name, relation)) =
            (&self.entries[index], tracked);
        let fate: ValueChange = ValueChange::compute(
            &self.numbering.lineage,
            index,
            name,
            &self.module.source_module.module,
        );
        let value: ValueRef = self.refer_to_tracked(index, tracked);
        if fate.name.is_none()
            && find_definition(before, name).is_some_and(|at| !before.line(at).is_instruction())
        {
            self.record(pass, true, EventKind::BlockRemoved(value));
            return Vec::new();
        }
        let kept: Option<&String> =
            fate.name.as_ref().filter(|_| fate.is_still_used || fate.replacements.is_empty());
        // A phi that only carries a kept value out of a loop or across a join is no replacement.
        let is_phi = |name: &str| {
            find_definition(after, name)
                .is_some_and(|at| after.line(at).ir_opcode() == Some(Opcode::Phi))
        };
        let new_names: Vec<&String> =
            fate.replacements.keys().filter(|name| kept.is_none() || !is_phi(name)).collect();
        let replacements = new_names.iter().map(|&name| {
            let users: Vec<ValueRef> = self.refer_to_users(index + 1, &fate.replacements[name]);
            (self.refer_to_definition(index + 1, name), users.into_iter().dedup().collect())
        });
        let change: Option<EventKind> = match kept {
            _ if !new_names.is_empty() => {
                let replacements = replacements.collect();
                Some(EventKind::Replaced { value, is_kept: kept.is_some(), replacements })
            }
            None => {
                let users: Vec<ValueRef> = self.refer_to_users(index, &fate.lost_users);
                let is_rewritten: bool = !fate.rewritten_users.is_empty();
                Some(EventKind::Deleted { value, users, is_rewritten })
            }
            Some(name) if fate.is_rebuilt => {
                get_definition(after, name).map(|line| EventKind::Rebuilt(value, line))
            }
            Some(_) => fate.new_block.clone().map(|block| EventKind::MovedToBlock(value, block)),
        };
        match (change, relation) {
            (Some(change), Relation::Itself) if kept.is_none() => {
                self.record_removal(index, &fate, change);
            }
            (Some(change), Relation::Itself | Relation::Derived) => {
                self.record(pass, fate.is_certain, change);
            }
            _ => {}
        }
        let new_values = new_names.into_iter().filter(|name| name.starts_with('%')).map(|name| {
            let is_existing: bool = *relation == Relation::Existing
                || self.numbering.find_file_value(index + 1, name).is_some();
            (name.clone(), if is_existing { Relation::Existing } else { Relation::Derived })
        });
        kept.map(|name| (name.clone(), *relation)).into_iter().chain(new_values).collect()
    }

    fn record_removal(&mut self, index: usize, fate: &ValueChange, change: EventKind) {
        let pass: &Pass = &self.entries[index].pass;
        let value: ValueRef = ValueRef::Name(self.history.name.clone());
        let replacements =
            fate.replacements.keys().map(|name| self.refer_to(index + 1, name)).collect();
        let removed: EventKind = EventKind::Removed { value, replacements, missed_pass: None };
        self.record(pass, fate.is_certain, removed);
        let missed_pass: Option<&Pass> = self.module.get_passes().iter().find(|later| {
            (later.index > pass.index && later.reads == pass.writes)
                && (self.module.has_stepper(later) || later.writes != later.reads)
        });
        // A local number would be mistaken for the input file's.
        let replacements =
            fate.replacements.keys().map(|name| match self.refer_to(index + 1, name) {
                ValueRef::LocalNumber(_) => self.refer_to_definition(index + 1, name),
                named => named,
            });
        self.history.removal = Some(Cause::Removal {
            event: Box::new(PassEvent {
                is_certain: fate.is_certain,
                ..PassEvent::new(pass, change)
            }),
            missed_pass: missed_pass.cloned(),
            replacements: replacements.collect(),
        });
    }

    /// Follows `tracked` from instruction selection, at `index`, to the end of the pipeline.
    fn track_registers(&mut self, index: usize, tracked: &[TrackedValue]) {
        let (lineage, TimelineEntry { pass, before, after, .. }) =
            (&*self.numbering.lineage, &self.entries[index]);
        let mut registers: Vec<String> = Vec::new();
        for value in tracked.iter().filter(|_| !lineage.isel_mappings.is_empty()) {
            let Some(ir_line) = find_instruction(before, &value.0) else { continue };
            let selected = lineage.isel_mappings.iter().filter(|link| link.ir == ir_line);
            let is_certain: bool = selected.clone().all(|link| link.ambiguous_count == 0);
            let lines: Vec<usize> = selected.map(|link| link.machine).collect();
            let is_copy = |at: usize| matches!(after.line(at).mnemonic(), "COPY" | "REG_SEQUENCE");
            let has_only_copies: bool = lines.iter().all(|&at| is_copy(at));
            let shown = lines.iter().filter(|&&at| has_only_copies || !is_copy(at));
            let shown: Vec<Arc<str>> = shown.map(|&at| Arc::clone(&after.lines[at])).collect();
            let value: ValueRef = self.refer_to_tracked(index, value);
            self.record(pass, is_certain, EventKind::Selected(value.clone(), shown));
            if let Some(Merge { entry, line }) =
                lines.iter().find_map(|&at| find_merge(lineage, index, at))
            {
                let merged: Arc<str> = Arc::clone(&entry.after.lines[line]);
                self.record(&entry.pass, is_certain, EventKind::Merged(value, merged));
            }
            registers.extend(find_result_registers(after, &lines));
        }
        for assignment in track_registers(lineage, index, &registers) {
            let (pass, is_certain): (&Pass, bool) = (&assignment.entry.pass, assignment.is_certain);
            let tracked =
                assignment.virtual_registers.into_iter().map(|name| (name, Relation::Derived));
            self.history.tracked.insert(pass.index, tracked.collect());
            if !assignment.spill_slots.is_empty() {
                self.record(pass, is_certain, EventKind::Spilled(assignment.spill_slots));
            }
            if !assignment.physical_registers.is_empty() {
                self.record(pass, is_certain, EventKind::Assigned(assignment.physical_registers));
            }
        }
    }
}
