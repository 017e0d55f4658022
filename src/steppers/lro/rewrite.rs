//! Acting on what a root collected: packing values, giving PHIs twins, and unpacking for users.

use rustc_hash::FxHashMap;

use super::Run;
use super::convert::Packing;
use crate::code::ir::{InstId, Place, Value};
use crate::trace::{Fault, List, Set};

impl Run<'_> {
    pub(super) fn pack_defs(&mut self) -> Result<(), Fault> {
        for def in self.defs.iter().copied().collect::<Vec<_>>() {
            self.code.trace.may_go_on()?;
            let name = self.code.name(def);
            if let Some(&packed) = self.val_map.get(&def) {
                let text = format!("{name} is packed already, as {}", self.code.name(packed));
                self.code.step(&[def, packed], text);
            } else if self.code.func.is_terminator(def) {
                self.code.leave_gap(format!("{name} ends its block, so nothing can follow it"));
            } else if let Some(packed) = self.pack(def, Place::After(def), "") {
                self.note_packed(def, packed);
                self.code.amend();
            }
        }
        Ok(())
    }

    fn pack(&mut self, value: InstId, place: Place, why: &str) -> Option<InstId> {
        let packing = Packing::new(&self.code.func, value)?;
        let packed = packing.pack(&mut self.code.func, value, place);
        let (name, packed_name) = (self.code.name(value), self.code.name(packed));
        let text = format!("pack {name} into the {} {packed_name}{why}", packing.packed_type());
        self.code.step(&[value, packed], text);
        if let Some(misfit) = packing.misfit() {
            self.note_invalid(packed, format!("{packed_name} is an invalid bitcast: {misfit}"));
        }
        Some(packed)
    }

    fn note_packed(&mut self, original: InstId, packed: InstId) {
        let label = format!("{} → {}", self.code.name(original), self.code.name(packed));
        self.val_map.insert(&mut self.code.trace, original, packed, label);
    }

    fn packed(&self, value: Value) -> Option<InstId> {
        self.val_map.get(&value.inst()?).copied()
    }

    /// All twins exist before any is filled, since they refer to each other.
    pub(super) fn rebuild_phis(&mut self) -> Result<(), Fault> {
        let phis: Vec<_> = self.phi_nodes.iter().copied().collect();
        let mut twins = Vec::new();
        for phi in phis {
            self.code.trace.may_go_on()?;
            twins.extend(self.add_twin(phi));
        }
        let originals = twins.iter().map(|&(phi, twin, _)| (twin, phi)).collect();
        for (phi, twin, packing) in twins {
            self.code.trace.may_go_on()?;
            if let Some(cause) = self.fill_twin(phi, twin, packing) {
                self.give_up(twin, &originals, &cause);
            } else {
                self.dead_insts.push(&mut self.code.trace, phi, self.code.func.name(phi));
                let text = format!(
                    "{} is complete, so {} joins DeadInsts",
                    self.code.name(twin),
                    self.code.name(phi)
                );
                self.code.step(&[phi, twin], text);
            }
        }
        Ok(())
    }

    fn add_twin(&mut self, phi: InstId) -> Option<(InstId, InstId, Packing)> {
        let packing = Packing::new(&self.code.func, phi)?;
        let (name, ty) = (self.code.func.derived_name(phi, ".tc"), packing.packed_type());
        let twin = self.code.func.insert_phi(Place::Before(phi), Some(&name), &ty);
        self.note_packed(phi, twin);
        let text = format!(
            "give the PHI {} an empty {ty} twin, {}",
            self.code.name(phi),
            self.code.name(twin)
        );
        self.code.step(&[phi, twin], text);
        Some((phi, twin, packing))
    }

    /// Returns why an entry is missing, if one is.
    fn fill_twin(&mut self, phi: InstId, twin: InstId, packing: Packing) -> Option<String> {
        let mut first_cause = None;
        for (input, source) in self.code.func.incoming(phi).collect::<Vec<_>>() {
            let packed = match input {
                Value::ZEROS => Some(self.code.func.constant(&packing.zero())),
                _ => self.packed(input).or_else(|| self.pack_left_phi(input)).map(Value::from),
            };
            let (name, source_name) = (self.code.name(twin), self.code.name(source));
            if let Some(packed) = packed {
                self.code.func.add_incoming(twin, packed, source);
                let text = format!("{name} takes {} from {source_name}", self.code.name(packed));
                self.code.step(&[twin.into(), phi.into(), input], text);
                continue;
            }
            let text = format!(
                "the chain is broken: ValMap lacks {}, which {name} needs",
                self.code.name(input)
            );
            self.code.step(&[twin.into(), phi.into(), input], text);
            let cause = self.why_unpacked(input);
            self.invalid.push((
                twin,
                self.code.trace.last_step(),
                format!("{name} is left without an entry for {source_name}: {cause}"),
            ));
            first_cause.get_or_insert(cause);
        }
        first_cause
    }

    /// LLVM takes or leaves a web of PHIs as a whole. A flip can leave out just one, whose result is
    /// then packed like any other value.
    fn pack_left_phi(&mut self, input: Value) -> Option<InstId> {
        let phi = self.code.func.as_phi(input).filter(|_| self.code.has_flipped)?;
        self.pack(
            phi,
            Place::AfterPhis(self.code.func.block_of(phi)),
            ": after a flip it has no twin",
        )
    }

    fn why_unpacked(&self, input: Value) -> String {
        let name = self.code.name(input);
        if let Some(cause) = input.inst().and_then(|phi| self.given_up.get(&phi)) {
            return cause.clone();
        }
        let root = input.inst().and_then(|phi| self.marked_by.get(&phi));
        match root.and_then(|root| Some((self.code.name(*root), self.abandoned.get(root)?))) {
            Some((root, at)) => format!(
                "root {root} was abandoned at {at} but left its mark on {name} in the shared \
                 Visited set, so {name} never got a twin (fixed by PR 147522)"
            ),
            None => format!("{name} has no packed form"),
        }
    }

    /// Gives up a twin that lacks an entry, and every twin that depends on it.
    fn give_up(&mut self, broken: InstId, originals: &FxHashMap<InstId, InstId>, cause: &str) {
        let mut worklist = List::new(&mut self.code.trace, "PHIWorklist");
        let mut seen = Set::new(&mut self.code.trace, "VisitedPhis");
        worklist.push(&mut self.code.trace, broken, self.code.func.name(broken));
        self.code.step(
            &[broken],
            format!("give up {} and the twins that use it", self.code.name(broken)),
        );
        self.code.trace.enter();
        while let Some(twin) = worklist.pop(&mut self.code.trace) {
            let (trace, func) = (&mut self.code.trace, &self.code.func);
            let Some(&phi) = originals.get(&twin) else { continue };
            if !seen.insert(trace, twin, func.name(twin)) {
                continue;
            }
            self.val_map.remove(trace, &phi);
            self.given_up.entry(phi).or_insert_with(|| cause.to_owned());
            self.dead_insts.push(trace, twin, func.name(twin));
            for user in func.users(twin).filter(|user| !seen.contains(user)) {
                worklist.push(trace, user, func.name(user));
            }
            let text = format!(
                "pop {}: it joins DeadInsts, and {} leaves ValMap",
                func.name(twin),
                func.name(phi)
            );
            self.code.step(&[twin, phi], text);
        }
        self.code.trace.leave();
        seen.clear(&mut self.code.trace);
    }

    pub(super) fn rewrite_uses(&mut self) -> Result<(), Fault> {
        for user in self.uses.iter().copied().collect::<Vec<_>>() {
            self.code.trace.may_go_on()?;
            for index in 0..self.code.func.operands(user).len() {
                self.rewrite_operand(user, index);
            }
        }
        Ok(())
    }

    fn rewrite_operand(&mut self, user: InstId, index: usize) -> Option<()> {
        let original = self.code.func.operands(user)[index].inst()?;
        let packed = self.packed(original.into())?;
        let func = &mut self.code.func;
        let block = func.block_of(user);
        let [user_name, name, packed_name] =
            [user, original, packed].map(|inst| func.name(inst).to_owned());
        let block_name = func.name(block).to_owned();
        let (value, text) = if let Some(&copy) = self.bb_use_val_map.get(&(block, packed)) {
            (
                copy,
                format!(
                    "{user_name} takes {} for {name}: unpacked in {block_name} already",
                    func.name(copy)
                ),
            )
        } else if !func.is_phi(original) && func.block_of(original) == block {
            (original, format!("{user_name} keeps {name}: it is defined in the same block"))
        } else {
            let copy = Packing::new(func, original)?.unpack(func, packed, Place::AfterPhis(block));
            let label = format!("{block_name}, {packed_name} → {}", func.name(copy));
            self.bb_use_val_map.insert(&mut self.code.trace, (block, packed), copy, label);
            (copy, format!("unpack {packed_name} at the top of {block_name}, for {user_name}"))
        };
        func.set_operand(user, index, value.into());
        self.code.step(&[user, original, packed, value], text);
        Some(())
    }
}
