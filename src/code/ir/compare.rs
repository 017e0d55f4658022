//! Whether two functions are the same, up to names and the orders that a pass leaves open.
//!
//! Instructions of both are sorted into classes: by block and text, then by position, then again
//! and again by the classes of their operands. The functions are the same if every class always has
//! as many members in one as in the other, and if the headers and the paired instructions agree in all
//! that they refer to. Debug records are not compared.

use std::fmt::Write;
use std::hash::Hash;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::references::{References, body, without_numbers};
use super::{BlockId, Function, InstId, Module, Value};
use crate::code::ParseError;
use crate::parallel::join;

/// The lines of each side that a report shows.
const LINES_SHOWN: usize = 3;
/// A function of this many bytes is worth a second thread.
const SHARED_OUT_FROM: usize = 100_000;

/// The instructions at the top of a block whose order does not count. PHIs are always among them.
pub type Freedom = fn(&Function, InstId) -> bool;

struct Side<'a> {
    func: Function,
    module: &'a Module,
    bytes: usize,
    insts: Vec<InstId>,
    /// Of each of `insts`, without the names of values.
    texts: Vec<String>,
    positions: SecondaryMap<BlockId, usize>,
    classes: SecondaryMap<InstId, usize>,
}

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Operand {
    Inst(usize),
    Argument(usize),
    Block(usize),
    Constant(String),
}

/// Says in a few lines how our text of a function, in its module, differs from LLVM's.
pub fn difference(
    ours: (&str, &Module),
    llvms: (&str, &Module),
    is_free: Freedom,
) -> Option<String> {
    let mut sides = match for_both([ours, llvms], ours.0.len(), Side::new) {
        [Ok(ours), Ok(llvms)] => [ours, llvms],
        [Err(error), _] => return Some(format!("the stepper's output cannot be read: {error}")),
        [_, Err(error)] => return Some(format!("LLVM's output cannot be read: {error}")),
    };
    let [our_blocks, llvm_blocks] = sides.each_ref().map(|side| side.func.blocks().count());
    if our_blocks != llvm_blocks {
        return Some(format!("the stepper has {our_blocks} blocks and LLVM has {llvm_blocks}"));
    }
    compare(&mut sides, is_free).and_then(|()| compare_references(&sides)).err()
}

/// `bytes` is the length of the function.
fn for_both<T: Send, R: Send>(
    [ours, llvms]: [T; 2],
    bytes: usize,
    work: impl Fn(T) -> R + Sync,
) -> [R; 2] {
    if bytes < SHARED_OUT_FROM {
        return [ours, llvms].map(work);
    }
    join(|| work(ours), || work(llvms)).into()
}

fn compare_references(sides: &[Side; 2]) -> Result<(), String> {
    let mut references = References::between(sides[0].module, sides[1].module);
    references.compare_headers(sides.each_ref().map(|side| side.func.header.as_str()))?;
    let [ours, llvms] = sides.each_ref().map(|side| {
        let mut insts: Vec<_> = side.insts.iter().copied().zip(&side.texts).collect();
        insts.sort_by_key(|&(inst, _)| side.classes[inst]);
        insts
    });
    for ((our, our_text), (llvm, llvm_text)) in ours.into_iter().zip(llvms) {
        let pair = [(&sides[0], our), (&sides[1], llvm)];
        let [our_nodes, llvm_nodes] = pair.map(|(side, inst)| side.attachments(inst));
        let nodes = our_nodes.into_iter().zip(llvm_nodes).map(|(our, llvm)| [our.1, llvm.1]);
        let [our_inputs, llvm_inputs] = pair.map(|(side, inst)| side.constant_inputs(inst));
        let inputs = our_inputs.into_iter().zip(llvm_inputs).map(|(our, llvm)| [our.1, llvm.1]);
        for texts in nodes.chain(inputs).chain([[our_text.as_str(), llvm_text]]) {
            references.compare(texts).map_err(|found| {
                let line = sides[1].func.inst_lines(llvm);
                format!("a difference in what this refers to: {}{found}", line.trim())
            })?;
        }
    }
    Ok(())
}

fn compare(sides: &mut [Side; 2], is_free: Freedom) -> Result<(), String> {
    refine(sides, "instructions", |side| {
        side.insts.iter().zip(&side.texts).map(|(&inst, text)| side.shape(inst, text)).collect()
    })?;
    let mut count = refine(sides, "the order of instructions", |side| side.ranks(is_free))?;
    loop {
        let finer = refine(sides, "operands", |side| {
            side.insts.iter().map(|&inst| side.operands(inst)).collect()
        })?;
        if finer == std::mem::replace(&mut count, finer) {
            return Ok(());
        }
    }
}

/// Splits the classes by a key for each instruction, and returns how many there are then.
fn refine<K: Hash + Eq + Send>(
    sides: &mut [Side; 2],
    aspect: &str,
    keys: impl Fn(&Side) -> Vec<K> + Sync,
) -> Result<usize, String> {
    let keys = for_both(sides.each_ref(), sides[0].bytes, keys);
    let mut classes: FxHashMap<(usize, K), usize> = FxHashMap::default();
    classes.reserve(keys[0].len());
    let mut members: Vec<[usize; 2]> = Vec::new();
    for (which, (side, keys)) in sides.iter_mut().zip(keys).enumerate() {
        for (key, &inst) in keys.into_iter().zip(&side.insts) {
            let class = *classes.entry((side.classes[inst], key)).or_insert(members.len());
            members.resize(classes.len(), [0, 0]);
            members[class][which] += 1;
            side.classes[inst] = class;
        }
    }
    let mut report = String::new();
    for (which, (side, owner)) in sides.iter().zip(["stepper", "LLVM"]).enumerate() {
        let is_unmatched = |inst: &&InstId| {
            let counts = members[side.classes[**inst]];
            counts[which] > counts[1 - which]
        };
        for &inst in side.insts.iter().filter(is_unmatched).take(LINES_SHOWN) {
            let block = side.func.name(side.func.block_of(inst));
            let _ = write!(report, "\n{owner}, in {block}: {}", side.func.inst_lines(inst).trim());
        }
    }
    if report.is_empty() {
        Ok(members.len())
    } else {
        Err(format!("a difference in {aspect}{report}"))
    }
}

impl<'a> Side<'a> {
    fn new((text, module): (&str, &'a Module)) -> Result<Self, ParseError> {
        let func = Function::parse(text, module)?;
        let positions = func.blocks().zip(0..).collect();
        let insts: Vec<InstId> = func.all_insts().collect();
        let texts = insts.iter().map(|&inst| func.unnamed_text(inst)).collect();
        let bytes = text.len();
        Ok(Self { func, module, bytes, insts, texts, positions, classes: SecondaryMap::new() })
    }

    fn shape(&self, inst: InstId, text: &str) -> (usize, String, Vec<String>) {
        let outline = |(kind, node)| format!("{kind} {}", without_numbers(body(self.module, node)));
        let attachments = self.attachments(inst).into_iter().map(outline).collect();
        (self.positions[self.func.block_of(inst)], without_numbers(text), attachments)
    }

    /// The constants that a PHI takes, by the position of their blocks.
    fn constant_inputs(&self, phi: InstId) -> Vec<(usize, &str)> {
        let inputs = self.func.incoming(phi).filter(|(value, _)| value.is_constant());
        let mut inputs: Vec<_> =
            inputs.map(|(value, source)| (self.positions[source], self.func.name(value))).collect();
        inputs.sort_unstable();
        inputs
    }

    fn attachments(&self, inst: InstId) -> Vec<(&str, &str)> {
        let mut attachments: Vec<_> = self.func.attachments(inst).collect();
        attachments.sort_by_key(|&(kind, _)| kind);
        attachments
    }

    /// Each instruction's position in its block; 0 for those whose order is free.
    fn ranks(&self, is_free: Freedom) -> Vec<usize> {
        let in_block = |block| {
            self.func.insts(block).scan(0, |rank, inst| {
                *rank += usize::from(
                    *rank > 0 || !(self.func.is_phi(inst) || is_free(&self.func, inst)),
                );
                Some(*rank)
            })
        };
        self.func.blocks().flat_map(in_block).collect()
    }

    /// Each operand with its position, or in a PHI with the position of its block.
    fn operands(&self, inst: InstId) -> Vec<(usize, Operand)> {
        let operand = |(index, &value): (usize, &Value)| {
            let source = self.func.insts[inst].sources.get(index);
            let operand = match value {
                Value::Inst(inst) => Operand::Inst(self.classes[inst]),
                Value::Argument(argument) => Operand::Argument(argument.index()),
                Value::Block(block) => Operand::Block(self.positions[block]),
                Value::Constant(_) => Operand::Constant(without_numbers(self.func.name(value))),
            };
            (source.map_or(index, |&source| self.positions[source]), operand)
        };
        let mut operands: Vec<_> =
            self.func.operands(inst).iter().enumerate().map(operand).collect();
        operands.sort();
        operands
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOP: &str = "define i32 @f(i32 %n) {\nentry:\n  br label %loop\n\nloop:\n\
        \x20 %a = phi i32 [ 0, %entry ], [ %x, %loop ]\n  %b = phi i32 [ 0, %entry ], [ %a, %loop ]\n\
        \x20 %x = add i32 %a, %n\n  %y = sub i32 %x, %b, !note !0\n  br label %loop\n}\n";

    fn against(text: &str, nodes: &str) -> Option<String> {
        difference((LOOP, &Module::new("!0 = !{i32 1}\n")), (text, &Module::new(nodes)), |_, _| {
            false
        })
    }

    #[test]
    fn names_phi_order_and_node_numbers_do_not_count() {
        let mut lines: Vec<_> = LOOP.lines().collect();
        lines[5] = "  %a = phi i32 [ %x, %loop ], [ 0, %entry ]";
        lines.swap(5, 6);
        let text = lines.join("\n").replace("%x", "%7").replace("!0", "!4");
        assert_eq!(against(&text, "!4 = !{i32 1}\n"), None);
    }

    #[test]
    fn everything_else_does() {
        let nodes = "!0 = !{i32 1}\n";
        for (old, new) in
            [("%x, %b", "%x, %a"), ("[ %a,", "[ %b,"), ("add", "add nsw"), ("[ 0,", "[ undef,")]
        {
            assert!(against(&LOOP.replace(old, new), nodes).is_some(), "{new}");
        }
        assert!(against(LOOP, "!0 = !{i32 2}\n").unwrap().contains("LLVM, in %loop: %y = sub"));
    }
}
