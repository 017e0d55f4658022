//! Comparing two versions of a function, up to a renaming of virtual registers.

use indexmap::IndexMap;
use regex::regex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::yaml::words;
use super::{Block, Function, Inst, Operand, RegId, RegOperand};

/// The first place where the documents `ours` and `llvms` differ. Layout, the names of virtual
/// registers, the order of live-ins and the entries of registers that nothing names do not count.
/// Nor does any order that `settle` takes out of both.
pub fn difference(ours: &str, llvms: &str, settle: fn(Function) -> Function) -> Option<String> {
    // Nearly always so, and reading the two costs as much as stepping.
    if ours == llvms {
        return None;
    }
    // LLVM prints metadata that has no number by its address, which varies between runs.
    let parse =
        |text: &str| Function::parse(&regex!("<0x[0-9a-f]+>").replace_all(text, "<address>"));
    let (ours, llvms) = &match [ours, llvms].map(|text: &str| parse(text).map(settle)) {
        [Ok(ours), Ok(llvms)] => (ours, llvms),
        [Err(error), _] => return Some(format!("the stepper's output cannot be read: {error}")),
        [_, Err(error)] => return Some(format!("LLVM's output cannot be read: {error}")),
    };
    let mut renaming =
        Renaming { ours, llvms, forward: IndexMap::default(), back: FxHashMap::default() };
    renaming.in_body().or_else(|| renaming.in_yaml())
}

fn report(place: &str, ours: &str, llvms: &str) -> String {
    format!("in {place}:\nstepper: {}\nLLVM:    {}", ours.trim(), llvms.trim())
}

/// A block's label, successors with their probabilities, and live-ins.
fn header(block: &Block) -> Vec<&str> {
    let mut items: Vec<&str> = block.attributes.iter().flat_map(|line| words(line)).collect();
    items.sort_unstable();
    items.push(&block.label);
    items
}

/// The line of `text` that holds `word`, which is a slice of it.
fn line_with<'a>(text: &'a str, word: Option<&str>) -> &'a str {
    let Some(word) = word else { return "(nothing more)" };
    let at = word.as_ptr().addr() - text.as_ptr().addr();
    text[text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or("")
}

fn shown(function: &Function, inst: Option<&Inst>) -> String {
    inst.map_or("(the end of the block)".into(), |inst| function.line(inst).trim_start().into())
}

struct Renaming<'a> {
    ours: &'a Function,
    llvms: &'a Function,
    forward: IndexMap<RegId, RegId, FxBuildHasher>,
    back: FxHashMap<RegId, RegId>,
}

impl Renaming<'_> {
    fn in_body(&mut self) -> Option<String> {
        let Self { ours, llvms, .. } = *self;
        let (our_count, llvm_count) = (ours.blocks().count(), llvms.blocks().count());
        if our_count != llvm_count {
            return Some(format!("the stepper has {our_count} blocks and LLVM has {llvm_count}"));
        }
        for block in ours.blocks() {
            let name = format!("bb.{}", ours[block].number);
            if ours[block].successors != llvms[block].successors {
                return Some(format!("{name} has other successors in LLVM"));
            } else if header(&ours[block]) != header(&llvms[block]) {
                let shown =
                    |block: &Block| format!("{} {}", block.label, block.attributes.join("; "));
                return Some(report(&name, &shown(&ours[block]), &shown(&llvms[block])));
            }
            let mut our_insts = ours.insts(block).map(|inst| &ours[inst]);
            let mut llvm_insts = llvms.insts(block).map(|inst| &llvms[inst]);
            loop {
                match (our_insts.next(), llvm_insts.next()) {
                    (None, None) => break,
                    (Some(our), Some(llvm)) if self.same_inst(our, llvm) => {}
                    (our, llvm) => {
                        return Some(report(&name, &shown(ours, our), &shown(llvms, llvm)));
                    }
                }
            }
        }
        None
    }

    /// Every key but the body, then the entry of each register that has been met.
    fn in_yaml(&mut self) -> Option<String> {
        let both = [self.ours, self.llvms];
        let names: [FxHashMap<&str, RegId>; 2] =
            both.map(|side| side.registers().map(|reg| (&*side[reg].name, reg)).collect());
        let in_text = |renaming: &mut Self, place: &str, [ours, llvms]: [&str; 2]| {
            if ours == llvms && !ours.contains('%') {
                return None;
            }
            let (mut our_words, mut llvm_words) = (words(ours), words(llvms));
            loop {
                let (our, llvm) = (our_words.next(), llvm_words.next());
                let named = |side: usize, word| names[side].get(word?).copied();
                match named(0, our).zip(named(1, llvm)) {
                    Some((our, llvm)) if renaming.pair(our, llvm) => {}
                    None if our.is_none() && llvm.is_none() => return None,
                    None if our == llvm => {}
                    _ => return Some(report(place, line_with(ours, our), line_with(llvms, llvm))),
                }
            }
        };
        let sections = both.map(|side| side.yaml.sections());
        for key in sections.iter().flat_map(IndexMap::keys).filter(|key| **key != "registers") {
            let texts = sections.each_ref().map(|side| side.get(key).copied().unwrap_or(""));
            if let Some(found) = in_text(self, key, texts) {
                return Some(found);
            }
        }
        // A hint can name another register, so the pairs may grow meanwhile.
        let entries = both.map(Function::register_details);
        (0..)
            .map_while(|next| {
                let (&our, &llvm) = self.forward.get_index(next)?;
                let place = format!("the entry of {}", self.ours[our].name);
                Some(in_text(self, &place, [entries[0][our], entries[1][llvm]]))
            })
            .flatten()
            .next()
    }

    /// Whether the two can be one register under two names.
    fn pair(&mut self, our: RegId, llvm: RegId) -> bool {
        *self.forward.entry(our).or_insert(llvm) == llvm
            && *self.back.entry(llvm).or_insert(our) == our
    }

    fn same_inst(&mut self, our: &Inst, llvm: &Inst) -> bool {
        // LLVM 21 pads an attachment that follows an operand.
        let [our_attachments, llvm_attachments] =
            [our, llvm].map(|inst| inst.attachments.iter().map(|text| text.trim_start()));
        (&our.opcode, &our.flags, &our.memory) == (&llvm.opcode, &llvm.flags, &llvm.memory)
            && our.bundling == llvm.bundling
            && our_attachments.eq(llvm_attachments)
            && our.operands.len() == llvm.operands.len()
            && our.operands.iter().zip(&llvm.operands).all(|pair| match pair {
                (Operand::Reg(our), Operand::Reg(llvm)) => self.same_register(our, llvm),
                (our, llvm) => our == llvm,
            })
    }

    fn same_register(&mut self, our: &RegOperand, llvm: &RegOperand) -> bool {
        let Some((our_id, llvm_id)) = our.id().zip(llvm.id()) else { return our == llvm };
        // A class is compared where it is printed, so that the lines reported show the difference.
        let shows_class = our.is_def() || self.ours.def(our_id).is_none();
        (our.lanes, our.flags, our.tied_to) == (llvm.lanes, llvm.flags, llvm.tied_to)
            && (!shows_class || self.ours[our_id].class_name == self.llvms[llvm_id].class_name)
            && self.ours[our_id].ty == self.llvms[llvm_id].ty
            && self.pair(our_id, llvm_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_renaming_is_harmless() {
        let text = "name: f\nbody: |\n  bb.0:\n    %0:sreg_32 = S_MOV_B32 1
    %1:sreg_32 = S_MOV_B32 2\n    S_ENDPGM 0, implicit killed %0\n";
        let differs = |old, new| {
            let changed = &text.replace(old, new);
            difference(text, changed, |as_read| as_read).is_some()
        };
        assert!(!differs("%0", "%9"));
        let [ours, llvms] =
            ["10", "30"].map(|address| format!("{text}    DBG_VALUE %0, <0x{address}>\n"));
        assert_eq!(difference(&ours, &llvms, |as_read| as_read), None);
        assert!(differs("killed %0", "killed %1"));
        assert!(differs("killed ", ""));
        assert!(differs("%1:sreg_32", "%1:sgpr_32"));
        assert!(differs("B32 2", "B32 3"));
        assert!(differs("%0\n", "%0\n    S_NOP 0\n"));
    }
}
