//! Which LDS DMA loads an access of LDS has to wait for.

use regex::regex;

use super::brackets::Holder;
use super::demands::{Clash, Hazard};
use super::events::{FLAT, LDS};
use super::pass::{Pass, Spot};
use super::rules::{DMA_FALLBACK, DMA_SLOTS};
use crate::code::ir::Module;
use crate::code::mir::{Function, InstId, MemoryOperand};
use crate::gpu::{Counter, Trait, Wait};
use crate::trace::{Finding, Kind, Question};

static ALIASES: Question = Question::new("aliases", Kind::Legality, "it may", "it cannot");

/// The pass does not ask for alias analysis. It has one only if one of these ran before it.
const ALIAS_USERS: [&str; 3] = ["machine-scheduler", "postmisched", "post-RA-sched"];

/// Whether `!alias.scope` on one side and `!noalias` on the other show that two accesses are apart.
fn scopes_differ(module: &Module, one: MemoryOperand, other: MemoryOperand) -> bool {
    let members = |node: &str| -> Vec<&str> {
        let body = module.entity(node).and_then(|line| line.split_once("!{")).map_or("", |it| it.1);
        regex!(r#"!"[^"]*"|![0-9]+"#).find_iter(body).map(|member| member.as_str()).collect()
    };
    let domain = |scope: &str| members(scope).get(1).copied();
    let excludes = |inside: MemoryOperand, outside: MemoryOperand| {
        let scopes = members(inside.tag("!alias.scope").unwrap_or(""));
        let excluded = members(outside.tag("!noalias").unwrap_or(""));
        scopes.iter().any(|first| {
            scopes.iter().filter(|it| domain(it) == domain(first)).all(|it| excluded.contains(it))
        })
    };
    excludes(one, other) || excludes(other, one)
}

impl Pass<'_> {
    fn lds_operands(&self, id: InstId) -> impl Iterator<Item = MemoryOperand<'_>> + Clone {
        self.editor.func[id].memory_operands().filter(|it| matches!(it.space(), FLAT | LDS))
    }

    fn is_apart(&self, access: InstId, write: InstId) -> bool {
        let module = self.job.input.module;
        self.lds_operands(access).all(|one| {
            let mut written = self.lds_operands(write).filter(|it| it.stores());
            written.all(|other| {
                one.pointer().and(other.pointer()).is_some() && scopes_differ(module, one, other)
            })
        })
    }

    /// Gives the LDS that `id` writes the score of its event on `counter`.
    pub fn score_lds(&mut self, id: InstId, counter: Counter) {
        let tags = |write| {
            let mut written =
                self.lds_operands(write).filter(|it| it.stores() && it.space() == LDS);
            written
                .next()
                .filter(|it| it.tag("!alias.scope").is_some())
                .map(MemoryOperand::alias_tags)
        };
        let (own, writes) = (tags(id), &self.brackets.lds_writes);
        let mut slot = writes.iter().position(|&write| tags(write) == own);
        let has_room = self.job.settings.value(&DMA_SLOTS) == "all" || writes.len() < 8;
        if own.is_some() && slot.is_none() && has_room {
            slot = Some(writes.len());
            self.brackets.lds_writes.push(id);
        }
        for holder in slot.map(Holder::PartOfLds).into_iter().chain([Holder::AllOfLds]) {
            self.brackets[counter].score(holder, id);
        }
    }

    pub fn lds_hazards(&mut self, id: InstId, hazards: &mut Vec<Hazard>) {
        let counter = Counter::Load;
        let Some(last) = self.brackets[counter].pending(Holder::AllOfLds) else { return };
        if self.op(id).is_dma() {
            return;
        }
        let is_tagged = |operand: MemoryOperand| {
            operand.pointer().is_some()
                && if self.gpu.release >= 22 {
                    operand.alias_tags().iter().any(Option::is_some)
                } else {
                    operand.tag("!alias.scope").is_some()
                }
        };
        let tagged: Vec<bool> = self.lds_operands(id).map(is_tagged).collect();
        if tagged.contains(&false) {
            hazards.push(Hazard { counter, pending: last, clash: Clash::Lds });
        }
        if !tagged.contains(&true) {
            return;
        }
        // Where LLVM falls back on waiting for all the loads, a count that low shows no alias.
        let falls_back = DMA_FALLBACK.default_for(self.gpu.release) == "on";
        let is_spared = |count: Option<u32>| count.is_none_or(|it| it > last.younger);
        let (mut aliases_any, mut finished) = (false, Vec::new());
        for (slot, write) in self.brackets.lds_writes.clone().into_iter().enumerate() {
            let Some(pending) = self.brackets[counter].pending(Holder::PartOfLds(slot)) else {
                finished.push(write);
                continue;
            };
            let is_awaited = |count: Option<u32>| {
                count.is_some_and(|it| it <= pending.younger)
                    && (!falls_back || pending.younger == last.younger || is_spared(count))
            };
            if self.may_alias(id, write, is_awaited) {
                aliases_any = true;
                hazards.push(Hazard { counter, pending, clash: Clash::Lds });
            }
        }
        if aliases_any || !self.is_on(&DMA_FALLBACK) {
            return;
        }
        // An alias with a write that has nothing in flight shows as no wait for all the loads.
        let mut certain = finished.iter().filter_map(|&write| self.known_alias(id, write));
        if certain.any(|finding| finding.holds) {
            return;
        }
        let doubtful = finished.into_iter().find(|&write| self.known_alias(id, write).is_none());
        if !doubtful.is_some_and(|write| self.may_alias(id, write, is_spared)) {
            hazards.push(Hazard { counter, pending: last, clash: Clash::AnyLds });
        }
    }

    fn has_alias_analysis(&self) -> bool {
        self.job.earlier_passes.iter().any(|pass| ALIAS_USERS.contains(pass))
    }

    fn known_alias(&self, access: InstId, write: InstId) -> Option<Finding> {
        let pointers = |id| self.lds_operands(id).filter_map(MemoryOperand::pointer);
        let is_same = pointers(access).any(|one| pointers(write).any(|other| one == other));
        if !self.has_alias_analysis() {
            Some(Finding::new(true, "LLVM has no alias analysis when it starts this late"))
        } else if self.is_apart(access, write) {
            Some(Finding::new(false, "their alias scopes keep them apart"))
        } else {
            is_same.then(|| Finding::new(true, "they have the same pointer"))
        }
    }

    /// `shows_it` tells the answer from the count that LLVM put in front of `access`.
    fn may_alias(
        &mut self,
        access: InstId,
        write: InstId,
        shows_it: impl Fn(Option<u32>) -> bool,
    ) -> bool {
        let computed = self.known_alias(access, write);
        let observed = computed.is_none().then(|| self.real_count(access)).flatten().map(|count| {
            let there = count.map_or_else(|| "no wait".to_owned(), |it| format!("a wait for {it}"));
            Finding::new(
                shows_it(count),
                format!("their scopes do not keep them apart, and LLVM's output has {there} here"),
            )
        });
        let is_observed = observed.is_some();
        let finding = computed.or(observed).unwrap_or_else(|| {
            self.editor.leave_gap(
                "only LLVM's alias analysis can tell whether an LDS DMA load is waited for",
            );
            Finding::new(true, "their scopes do not keep them apart")
        });
        let asked =
            format!("can the {} touch what the {} fills?", self.label(access), self.label(write));
        let aliases = self.editor.decide(&ALIASES, &[access, write], &asked, finding);
        if is_observed {
            self.editor.trace.mark_observed();
        }
        aliases
    }

    /// The count on the load counter that LLVM put in front of `id`, if its output is there to read.
    #[expect(clippy::option_option, reason = "no output is not the same as no wait")]
    fn real_count(&self, id: InstId) -> Option<Option<u32>> {
        let (ours, real) = (&self.editor.func, self.real_output.as_ref()?);
        let is_work = |func: &Function, id: InstId| !func[id].opcode.text().starts_with("S_WAIT");
        let position = ours.above(id).filter(|&it| is_work(ours, it)).count();
        let block = real.block_numbered(ours[ours.block_of(id)].number)?;
        let twin = real.insts(block).filter(|&it| is_work(real, it)).nth(position)?;
        let waits = real
            .above(twin)
            .take_while(|&it| !is_work(real, it) || real[it].opcode.has(Trait::Meta));
        let count = |wait: InstId| {
            let immediate = self.immediate_of(
                Wait::Packed,
                real[wait].operands.first().filter(|_| real[wait].is("S_WAITCNT"))?,
            )?;
            Some(Wait::Packed.count(Counter::Load, immediate, &self.gpu))
        };
        Some(waits.filter_map(count).min())
    }

    /// LLVM forgets a DMA load that has no slot, and then nothing may wait for it.
    pub fn warn_of_missed_dma(&mut self, spot: Spot, id: InstId) {
        let queue = &self.brackets[Counter::Load];
        if queue.pending(Holder::AllOfLds).is_none()
            || !self.op(id).is_ds()
            || self.editor.has_flipped
        {
            return;
        }
        let tags =
            |write| self.lds_operands(write).find(|it| it.stores()).map(MemoryOperand::alias_tags);
        let is_tracked =
            |dma| self.brackets.lds_writes.iter().any(|&write| tags(write) == tags(dma));
        let is_missed = |&dma: &InstId| {
            self.op(dma).is_dma()
                && !self.op(dma).is_async_dma()
                && !is_tracked(dma)
                && !self.is_apart(id, dma)
        };
        let Some(dma) = queue.issuers(0).find(is_missed) else { return };
        let cause = if self.lds_operands(dma).all(|it| it.tag("!alias.scope").is_none()) {
            "it has no alias scope"
        } else if self.brackets.lds_writes.len() == 8
            && self.job.settings.value(&DMA_SLOTS) == "eight"
        {
            "eight other writes of LDS fill the slots (issue 170660)"
        } else {
            "LDSDMAStores is not merged between paths"
        };
        let (access, load) = (self.label(id), self.label(dma));
        self.editor.step(
            &[id, dma],
            format!("the {access} does not wait for the {load}, which is not tracked"),
        );
        let warning = format!(
            "wrong code if they overlap: nothing waits for the {load} before the {access}, because {cause}"
        );
        self.warnings.insert(spot, (self.editor.trace.last_step(), warning));
    }
}
