//! The tests that an alloca must pass to move to LDS.

use super::limits::{Lds, NO_LDS};
use super::places::{self, LDS};
use super::promote::{Candidate, Promoter};
use super::uses::BadUse;
use crate::code::ir::{Flags, InstId, Opcode, Use};
use crate::steppers::{Code, Need};
use crate::trace::Finding;

/// The calls that the pass can redo for another address space.
const REWRITABLE: [&str; 10] = [
    "memcpy",
    "memmove",
    "memset",
    "lifetime.start",
    "lifetime.end",
    "invariant.start",
    "invariant.end",
    "launder.invariant.group",
    "strip.invariant.group",
    "objectsize",
];

impl Promoter<'_> {
    /// Whether this function may use LDS for allocas at all.
    pub fn lds_finding(&self) -> Finding {
        let refuse = |reason: String| Finding::refuse("NO_LDS", reason);
        match (&self.limits.lds, self.limits.room) {
            _ if self.job.option(NO_LDS) == Some(true) => {
                refuse(format!("the option -{NO_LDS} turns that off"))
            }
            _ if !self.editor.func.is_kernel() => {
                refuse("only a kernel knows its workgroup, and this is none".into())
            }
            (Lds::Unbounded(cause), _) => refuse(format!("{cause}, and may take all of it")),
            (Lds::Bytes(bytes), None) => {
                refuse(format!("the kernel's own {bytes} bytes leave none at its occupancy"))
            }
            (_, Some(_)) => Finding::new(true, "this is a kernel with LDS to spare"),
        }
    }

    /// The usage with `candidate` in LDS, the finding, and whether that was read off LLVM's output.
    pub fn room_finding(
        &self,
        candidate: &Candidate,
        lanes: u64,
        limit: u64,
    ) -> (u64, Finding, bool) {
        let (bytes, used) = (candidate.bytes, self.lds_used);
        let slices = bytes.saturating_mul(lanes);
        let needed = used.next_multiple_of(candidate.alignment).saturating_add(slices);
        let takers = self.takers(&self.in_lds);
        let sums = format!(
            "{bytes} bytes × {lanes} lanes is {slices}, and {} of {limit} are free at this occupancy{takers}",
            limit.saturating_sub(used)
        );
        // The probe finds the limit to a byte for each lane. Only padding can fall in between.
        let observed = (limit < needed && needed < limit + lanes)
            .then(|| self.real_place(candidate.inst))
            .flatten();
        let finding = if observed.as_deref().map_or(needed <= limit, |place| place == LDS) {
            Finding::new(true, sums)
        } else {
            Finding::refuse("NO_ROOM", sums)
        };
        (needed, finding, observed.is_some())
    }

    fn real_place(&self, alloca: InstId) -> Option<String> {
        let after = Code { text: self.answers.get(&Need::RealOutput)?, ..self.job.input };
        places::in_llvm([self.job.input, after], self.answers)?
            .remove(self.editor.func.name(alloca))
    }

    pub fn bad_lds_uses(&self, alloca: InstId) -> Vec<BadUse> {
        let release = self.job.settings.release;
        let is_followed = |it| {
            matches!(it, Opcode::GetElementPtr | Opcode::Select | Opcode::Phi)
                || release < 22 && matches!(it, Opcode::ExtractElement)
                || release < 20 && it == Opcode::BitCast
        };
        let uses = self.uses_through(alloca, is_followed).into_iter();
        let mut bad: Vec<_> = uses.filter_map(|used| self.test_for_lds(alloca, used)).collect();
        bad.dedup_by_key(|it| it.inst);
        bad
    }

    fn test_for_lds(&self, alloca: InstId, used: Use) -> Option<BadUse> {
        let (func, inst) = (&self.editor.func, used.user);
        let (flags, is_old) = (func.operation(inst).flags, self.job.settings.release < 20);
        let bad = |code, reason: &str| Some(BadUse::new(inst, code, reason));
        match func.opcode(inst) {
            Opcode::Store if func.address_index(inst) != Some(used.index) => {
                Some(self.escape(used))
            }
            _ if flags.contains(Flags::VOLATILE) => bad("NOT_SIMPLE", "is volatile"),
            Opcode::GetElementPtr if !flags.contains(Flags::INBOUNDS) => {
                bad("NOT_INBOUNDS", "lacks inbounds, and so could reach another lane's slice")
            }
            Opcode::Phi if func.operands(inst).len() > 2 => {
                bad("CHOICE", "chooses among more than two pointers")
            }
            Opcode::Select | Opcode::Phi | Opcode::ICmp if !self.has_one_object(alloca, used) => {
                bad("CHOICE", "pairs it with a pointer to something else")
            }
            Opcode::Load
            | Opcode::Store
            | Opcode::AtomicRmw
            | Opcode::CmpXchg
            | Opcode::GetElementPtr
            | Opcode::Select
            | Opcode::Phi
            | Opcode::ICmp
            | Opcode::ExtractElement => None,
            Opcode::Call
                if self.intrinsic(inst).is_some_and(|name| REWRITABLE.contains(&&*name)) =>
            {
                None
            }
            Opcode::AddrSpaceCast if is_old && !self.is_captured(inst) => None,
            Opcode::BitCast if is_old => None,
            _ => Some(self.escape(used)),
        }
    }

    /// Whether a pointer, or one made of it, may be kept somewhere.
    fn is_captured(&self, pointer: InstId) -> bool {
        let func = &self.editor.func;
        let derives = |it| {
            matches!(
                it,
                Opcode::GetElementPtr
                    | Opcode::Select
                    | Opcode::Phi
                    | Opcode::BitCast
                    | Opcode::AddrSpaceCast
            )
        };
        let is_promised = |Use { user, index }| {
            let declared = func
                .callee(user)
                .and_then(|it| self.job.input.module.signature(it))
                .map(|it| it.parameters);
            let lists = declared.iter().chain(func.call(user).map(|call| &call.arguments));
            index > 0 && lists.filter_map(|list| list.get(index - 1)).any(|it| it.has("nocapture"))
        };
        self.uses_through(pointer, derives).into_iter().any(|used| {
            let is_access = func.address_index(used.user) == Some(used.index)
                && !func.operation(used.user).flags.contains(Flags::VOLATILE);
            !(is_access || derives(func.opcode(used.user)) || is_promised(used))
        })
    }
}
