//! What one IR pass does with one value.
//!
//! A value's replacement (as by RAUW) is what its remaining users have in that operand afterwards.
//! The line at its old position is no evidence.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::events::TimelineEntry;
use super::provenance::{InstructionProvenance, MappingKind, PassMappings};
use super::snapshot::Snapshot;
use crate::code::ir::{self, InstId, Opcode, Value};
use crate::code::line::is_numbered;
use crate::code::{Line, LineKind};

#[derive(Debug, Default)]
pub struct ValueChange {
    /// Its name after the pass, if it still exists.
    pub name: Option<String>,
    /// A new instruction has taken its name.
    pub is_rebuilt: bool,
    /// The block that it was moved to.
    pub new_block: Option<String>,
    pub is_still_used: bool,
    /// Each replacement value, with the lines after the pass of the users that read it.
    pub replacements: IndexMap<String, Vec<usize>>,
    /// The lines, before the pass, of the users that were erased or compute their result otherwise.
    pub lost_users: Vec<usize>,
    /// Those of `lost_users` that still exist in another form.
    pub rewritten_users: Vec<usize>,
    pub is_certain: bool,
}

/// Returns the index of the line that has `name` as a result or as its label.
pub fn find_definition(code: &Snapshot, name: &str) -> Option<usize> {
    code.iter_lines().position(|line| line.defines(name) && line.kind() != LineKind::FunctionHeader)
}

/// Returns the label of the block that contains `line`. IR's entry block may have none.
fn find_block(code: &Snapshot, line: usize) -> Option<String> {
    code.iter_lines().take(line + 1).rev().find_map(Line::label)
}

fn iter_users(code: &Snapshot, name: &str) -> impl Iterator<Item = usize> {
    code.iter_instructions().filter(|(_, line)| line.uses(name)).map(|(index, _)| index)
}

impl ValueChange {
    /// Follows `name` through the IR pass at `entry_index`. `module` supplies the named types.
    pub fn compute(
        provenance: &InstructionProvenance,
        entry_index: usize,
        name: &str,
        module: &ir::Module,
    ) -> Self {
        let (entry, mappings) =
            (&provenance.timeline.entries[entry_index], provenance.get_mappings(entry_index));
        let TimelineEntry { before, after, .. } = entry;
        let mut change: Self = Self { is_certain: true, ..Self::default() };
        match find_definition(before, name) {
            Some(label) if !before.line(label).is_instruction() => {
                return Self::from_block(entry, mappings, label, name);
            }
            Some(line) => change.follow_definition(entry, mappings, line, name),
            None => change.name = Some(name.to_owned()),
        }
        let mut redirected: Vec<(usize, usize)> = Vec::new();
        for user in iter_users(before, name) {
            match mappings.find_kept(user) {
                Some((line, _))
                    if change.name.as_ref().is_some_and(|name| after.line(line).mentions(name)) => {
                }
                Some((line, mapping)) => {
                    change.is_certain &= mapping.is_certain;
                    redirected.push((user, line));
                }
                None => {
                    change.rewritten_users.extend(mappings.iter_derived(user).next().map(|_| user));
                    change.lost_users.push(user);
                }
            }
        }
        change.is_still_used =
            change.name.as_ref().is_some_and(|name| iter_users(after, name).next().is_some());
        if !redirected.is_empty() {
            change.collect_replacements(entry, mappings, name, &redirected, module);
        }
        change
    }

    fn follow_definition(
        &mut self,
        entry: &TimelineEntry,
        mappings: &PassMappings,
        line: usize,
        name: &str,
    ) {
        if let Some((new, mapping)) = mappings.find_kept(line) {
            (self.name, self.is_certain) =
                (entry.after.line(new).result().map(str::to_owned), mapping.is_certain);
            let blocks = (find_block(&entry.before, line), find_block(&entry.after, new));
            let has_left: bool = mapping.kind == MappingKind::Moved && blocks.0 != blocks.1;
            self.new_block = has_left.then(|| blocks.1.unwrap_or_else(|| "the entry".to_owned()));
        } else if !is_numbered(name) && find_definition(&entry.after, name).is_some() {
            (self.name, self.is_rebuilt) = (Some(name.to_owned()), true);
        }
    }

    /// A numbered block is identified by its first instruction that is neither erased nor moved.
    fn from_block(
        entry: &TimelineEntry,
        mappings: &PassMappings,
        label: usize,
        name: &str,
    ) -> Self {
        let name = if is_numbered(name) {
            let lines = (label + 1..entry.before.lines.len())
                .take_while(|&line| entry.before.line(line).kind() != LineKind::Label);
            let mut kept = lines.filter_map(|line| mappings.find_kept(line));
            kept.find(|(_, mapping)| mapping.kind == MappingKind::Same)
                .and_then(|(line, _)| find_block(&entry.after, line))
        } else {
            find_definition(&entry.after, name).map(|_| name.to_owned())
        };
        Self { name, is_still_used: true, is_certain: true, ..Self::default() }
    }

    fn collect_replacements(
        &mut self,
        entry: &TimelineEntry,
        mappings: &PassMappings,
        name: &str,
        redirected: &[(usize, usize)],
        module: &ir::Module,
    ) {
        let sides = ParsedFunction::new(&entry.before, module)
            .zip(ParsedFunction::new(&entry.after, module));
        let Some((old, new)) = sides else {
            self.is_certain = false;
            return self.lost_users.extend(redirected.iter().map(|(user, _)| user));
        };
        let sides = Sides { old, new, mappings };
        for &(user, line) in redirected {
            let replacements: Vec<Value> = sides.find_replacements(name, user, line);
            if replacements.is_empty() {
                self.rewritten_users.push(user);
                self.lost_users.push(user);
            }
            for replacement in replacements {
                let users = self
                    .replacements
                    .entry(sides.new.func.name(replacement).to_owned())
                    .or_default();
                users.extend((!users.contains(&line)).then_some(line));
            }
        }
    }
}

struct ParsedFunction {
    func: ir::Function,
    inst_by_line: FxHashMap<usize, InstId>,
}

impl ParsedFunction {
    fn new(code: &Snapshot, module: &ir::Module) -> Option<Self> {
        let end: usize = code.iter_lines().position(|line| line.kind() == LineKind::FunctionEnd)?;
        let func: ir::Function =
            ir::Function::parse(&code.lines[..=end].join("\n"), module).ok()?;
        let inst_by_line =
            func.all_insts().map(|inst| (func.line_of(inst) as usize, inst)).collect();
        Some(Self { func, inst_by_line })
    }
}

struct Sides<'a> {
    old: ParsedFunction,
    new: ParsedFunction,
    mappings: &'a PassMappings,
}

impl Sides<'_> {
    /// Returns what the user reads instead of `name`; nothing if the operand has another meaning now.
    fn find_replacements(&self, name: &str, old_line: usize, new_line: usize) -> Vec<Value> {
        let (old, new) = (&self.old.func, &self.new.func);
        let (Some(&old_inst), Some(&new_inst), Some(value)) = (
            self.old.inst_by_line.get(&old_line),
            self.new.inst_by_line.get(&new_line),
            old.value_named(name),
        ) else {
            return Vec::new();
        };
        let (before, after): (&[Value], &[Value]) =
            (old.operands(old_inst), new.operands(new_inst));
        if old.is_phi(old_inst) && before.len() != after.len() {
            let sources = old.incoming(old_inst).filter(|(incoming, _)| *incoming == value);
            let block = |(_, block)| new.value_named(old.name(block))?.block();
            let named = sources.filter(|(_, block)| !is_numbered(old.name(*block)));
            return named
                .filter_map(block)
                .filter_map(|block| new.incoming_from(new_inst, block))
                .collect();
        }
        let is_compatible: bool = before.len() == after.len()
            && (old.type_of(old_inst), old.predicate(old_inst))
                == (new.type_of(new_inst), new.predicate(new_inst))
            && (old.opcode(old_inst) != Opcode::GetElementPtr
                || old.operation(old_inst).detail == new.operation(new_inst).detail)
            && (0..before.len()).all(|index| {
                old.operand_type(old_inst, index) == new.operand_type(new_inst, index)
                    && (old.is_phi(old_inst)
                        || before[index] == value
                        || self.is_equivalent(before[index], after[index]))
            });
        let pairs =
            before.iter().zip(after).filter(|(before, _)| is_compatible && **before == value);
        pairs.map(|(_, after)| *after).collect()
    }

    /// Whether another operand of a user is unchanged, or was replaced by an equal value.
    fn is_equivalent(&self, before: Value, after: Value) -> bool {
        let (old, new) = (&self.old.func, &self.new.func);
        match (before, after) {
            (Value::Block(_), _) => true,
            (Value::Constant(_), _) => old.name(before) == new.name(after),
            (Value::Argument(_), _) => {
                let argument = new.value_named(old.name(before));
                argument == Some(after)
                    || argument.is_none_or(|argument| new.users(argument).next().is_none())
            }
            (Value::Inst(old_inst), Value::Inst(new_inst))
                if old.opcode(old_inst) == new.opcode(new_inst) =>
            {
                true
            }
            (Value::Inst(old_inst), _) => {
                self.mappings.find_kept(old.line_of(old_inst) as usize).is_none()
            }
        }
    }
}
