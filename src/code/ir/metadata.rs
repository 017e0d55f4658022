//! The metadata attached to an instruction or a global.

use super::references::body;
use super::syntax::{fields, words};
use super::{Function, InstId, Module, Type};

const WEIGHTS_OPEN: &str = "!{!\"branch_weights\"";

impl Function {
    /// Each attached kind (`!dbg`) with its node (`!7`).
    pub fn attachments(&self, inst: InstId) -> impl Iterator<Item = (&str, &str)> {
        fields(&self.insts[inst].attachments).filter_map(|field| field.split_once(' '))
    }

    pub fn attachment(&self, inst: InstId, kind: &str) -> Option<&str> {
        self.attachments(inst).find(|(attached, _)| *attached == kind).map(|(_, node)| node)
    }

    /// Attaches `node` as `kind`, or with `None` takes that kind off.
    pub fn set_attachment(&mut self, inst: InstId, kind: &str, node: Option<&str>) {
        let mut attached: Vec<_> =
            self.attachments(inst).filter(|(other, _)| *other != kind).collect();
        attached.extend(node.map(|node| (kind, node)));
        attached.sort_by_key(|(kind, _)| *kind != "!dbg");
        let text: String =
            attached.iter().flat_map(|(kind, node)| [", ", kind, " ", node]).collect();
        self.insts[inst].attachments = text.into();
        self.journal.rewrote(inst);
    }

    /// Attaches a node that says nothing more.
    pub fn mark(&mut self, inst: InstId, kind: &str) {
        self.set_attachment(inst, kind, Some("!{}"));
    }

    /// Replaces the attachments of `inst` with those of `model` whose kind passes `is_copied`.
    pub fn copy_attachments(
        &mut self,
        inst: InstId,
        model: InstId,
        is_copied: impl Fn(&str) -> bool,
    ) {
        let text: String =
            (self.attachments(model).filter(|&(kind, _): &(&str, &str)| is_copied(kind)))
                .flat_map(|(kind, node): (&str, &str)| [", ", kind, " ", node])
                .collect();
        self.insts[inst].attachments = text.into();
        self.journal.rewrote(inst);
    }

    /// Gives `inst` the debug location of `model`.
    pub fn copy_location(&mut self, inst: InstId, model: InstId) {
        if let Some(location) = self.attachment(model, "!dbg").map(str::to_owned) {
            self.set_attachment(inst, "!dbg", Some(&location));
        }
    }

    /// The `!prof` weights of a two-way branch, true first.
    pub fn branch_weights(&self, branch: InstId, module: &Module) -> Option<[u32; 2]> {
        let node = body(module, self.attachment(branch, "!prof")?);
        let list = node.strip_prefix(WEIGHTS_OPEN)?.strip_suffix('}')?;
        let weights =
            fields(list).filter_map(|field: &str| Type::leading(field)?.1.parse::<i64>().ok());
        weights.map(|weight| weight as u32).collect::<Vec<_>>().try_into().ok()
    }

    pub fn set_branch_weights(&mut self, branch: InstId, weights: [u32; 2]) {
        let [on_true, on_false] = weights.map(u32::cast_signed);
        let node = format!("{WEIGHTS_OPEN}, i32 {on_true}, i32 {on_false}}}");
        self.set_attachment(branch, "!prof", Some(&node));
    }
}

impl Module {
    /// The integers of a node such as `!3`.
    pub fn numbers_in(&self, node: &str) -> Option<Vec<i128>> {
        let list = body(self, node).strip_prefix("!{")?.strip_suffix('}')?;
        fields(list).map(|field| Type::leading(field)?.1.parse().ok()).collect()
    }

    /// The integers that are attached to a function or a variable as `kind`.
    pub fn attached_numbers(&self, global: &str, kind: &str) -> Option<Vec<i128>> {
        let line = self.entity(&format!("@{global}"))?;
        let node = words(line).skip_while(|word| *word != kind).nth(1)?;
        self.numbers_in(node.trim_end_matches(','))
    }
}
