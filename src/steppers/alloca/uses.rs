//! All that is done with an alloca, and the score that this gives it.

use indexmap::IndexSet;

use super::promote::Promoter;
use crate::analysis::Cycles;
use crate::code::ir::{BlockId, Constant, InstId, Opcode, Use, Value};
use crate::trace::{List, counted};

const LOOP_WEIGHT: &str = "promote-alloca-vector-loop-user-weight";
/// The uses that get a place in the list that is shown.
const USES_SHOWN: usize = 200;

/// A use that stands in the way, and the rest of a sentence that starts with it.
pub struct BadUse {
    pub inst: InstId,
    pub code: &'static str,
    pub reason: String,
}

impl BadUse {
    pub fn new(inst: InstId, code: &'static str, reason: impl Into<String>) -> Self {
        Self { inst, code, reason: reason.into() }
    }
}

impl Promoter<'_> {
    /// The uses of `alloca`, and of each result that `is_followed` makes of it, in LLVM's order.
    pub fn uses_through(&self, alloca: InstId, is_followed: impl Fn(Opcode) -> bool) -> Vec<Use> {
        let func = &self.editor.func;
        let (mut worklist, mut seen, mut uses) =
            (vec![alloca], IndexSet::from([alloca]), Vec::new());
        while let Some(pointer) = worklist.pop() {
            for used in func.uses(pointer) {
                uses.push(used);
                worklist.extend(
                    Some(used.user).filter(|&it| is_followed(func.opcode(it)) && seen.insert(it)),
                );
            }
        }
        uses
    }

    pub fn score(&mut self, alloca: InstId, loops: &Cycles<BlockId>) -> (u64, String) {
        let is_recent = self.job.settings.release >= 22;
        let derives = |it| {
            it == Opcode::GetElementPtr || is_recent && matches!(it, Opcode::Select | Opcode::Phi)
        };
        let weight =
            self.job.option_value(LOOP_WEIGHT).and_then(|it| it.parse().ok()).unwrap_or(4_u64);
        let (mut shown, mut score) = (List::new(&mut self.editor.trace, "Uses"), 0_u64);
        let (mut outside, mut inside) = (0, 0);
        for Use { user, .. } in self.uses_through(alloca, derives) {
            let func = &self.editor.func;
            let depth = loops.innermost(func.block_of(user)).map_or(0, |it| loops[it].depth);
            let mut label = func.name(user).to_owned();
            if !derives(func.opcode(user)) {
                let points = weight.saturating_mul(depth.into()).saturating_add(1);
                (score, label) = (score.saturating_add(points), format!("{label} +{points}"));
                *(if depth == 0 { &mut outside } else { &mut inside }) += 1;
            }
            if shown.len() < USES_SHOWN {
                shown.push(&mut self.editor.trace, user, label);
            }
        }
        let in_loops = if inside > 0 {
            format!(", and {inside} in loops at 1 + {weight} for each level")
        } else {
            String::new()
        };
        (score, format!("{} at 1{in_loops}", counted(outside, "use")))
    }

    /// Whether both pointers that a `select`, PHI or `icmp` chooses from or compares are into `alloca`.
    pub fn has_one_object(&self, alloca: InstId, used: Use) -> bool {
        let func = &self.editor.func;
        let steps = if self.job.settings.release >= 21 { 10 } else { 6 };
        let pointers =
            &func.operands(used.user)[usize::from(func.opcode(used.user) == Opcode::Select)..];
        let own = func.operands(used.user)[used.index];
        pointers.iter().filter(|&&other| other != own).all(|&other| {
            func.as_constant(other).is_some_and(Constant::is_null_value)
                || func.base_of(other, steps) == Value::Inst(alloca)
        })
    }

    /// The intrinsic that `inst` calls, without `llvm.` and its types: `memcpy`, `lifetime.start`.
    pub fn intrinsic(&self, inst: InstId) -> Option<String> {
        let name = self.editor.func.callee(inst)?.name();
        let words = name
            .strip_prefix("llvm.")?
            .split('.')
            .take_while(|word| !word.contains(|c: char| c.is_ascii_digit()));
        Some(words.collect::<Vec<_>>().join("."))
    }

    /// What neither a vector nor LDS can take, in words for both.
    pub fn escape(&self, used: Use) -> BadUse {
        let (func, inst) = (&self.editor.func, used.user);
        match func.opcode(inst) {
            Opcode::Call => BadUse::new(inst, "ESCAPES", "passes its address to a call"),
            Opcode::Store => BadUse::new(inst, "ESCAPES", "stores its address"),
            Opcode::AddrSpaceCast => BadUse::new(inst, "ESCAPES", "makes a flat pointer of it"),
            Opcode::PtrToInt => BadUse::new(inst, "ESCAPES", "makes an integer of its address"),
            _ => BadUse::new(inst, "OTHER_USE", "is no plain load, store or offset"),
        }
    }
}
