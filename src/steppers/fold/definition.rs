//! One move or copy: offer its source to each use, apply the FoldList, erase what is left unread.

use rustc_hash::FxHashSet;

use super::apply::Entry;
use super::pass::Pass;
use super::rules::{CONSTANT_REGISTERS, EXISTING_IMMEDIATES, SIMPLIFY_AFTER_FOLD};
use super::sweep::SweepNotes;
use super::uses::Offer;
use crate::code::mir::{Inst, InstId, Operand, RegId, RegOperand, Use};
use crate::gpu::{Class, PhysReg};
use crate::trace::{Fault, List, counted};

const MOVES: [&str; 16] = [
    "COPY",
    "WWM_COPY",
    "S_MOV_B32",
    "S_MOV_B64",
    "S_MOV_B64_IMM_PSEUDO",
    "V_MOV_B16_t16_e32",
    "V_MOV_B32_e32",
    "V_MOV_B32_e64",
    "V_MOV_B64_e32",
    "V_MOV_B64_e64",
    "V_MOV_B64_PSEUDO",
    "V_ACCVGPR_READ_B32_e64",
    "V_ACCVGPR_WRITE_B32_e64",
    "V_ACCVGPR_MOV_B32",
    "AV_MOV_B32_IMM_PSEUDO",
    "AV_MOV_B64_IMM_PSEUDO",
];

/// Where a move or copy has its source; `None` for any other instruction.
pub fn source_index(inst: &Inst) -> Option<usize> {
    if inst.is("V_MOV_B16_t16_e64") { Some(2) } else { inst.is_any(&MOVES).then_some(1) }
}

/// The work on one definition.
pub struct Round {
    pub fold_list: List<Entry>,
    pub queued: FxHashSet<Use>,
    pub queued_readers: FxHashSet<InstId>,
    /// The readers to which a REG_SEQUENCE has been offered as one constant.
    pub offered_splat: FxHashSet<Use>,
    /// How the use in hand ended, for the list of uses.
    pub outcome: &'static str,
    pub has_changed: bool,
}

impl Pass<'_> {
    pub fn fold_definition(&mut self, def: InstId, notes: &mut SweepNotes) -> Result<(), Fault> {
        let inst = &self.func[def];
        if inst.reg(0).is_some_and(|reg| reg.physical() == Some(PhysReg::M0)) {
            self.track_m0(def, notes);
            return Ok(());
        }
        let Some(source) = source_index(inst).and_then(|index| inst.operands.get(index)) else {
            return Ok(());
        };
        let is_constant = |reg: PhysReg| reg.is_constant() && self.is_on(&CONSTANT_REGISTERS);
        let is_steady =
            |reg: &RegOperand| reg.id().is_some() || reg.physical().is_some_and(is_constant);
        let Some(reg) = inst.result().filter(|_| source.reg().is_none_or(is_steady)) else {
            notes.physical.push(def);
            return Ok(());
        };
        let is_value = !matches!(
            source,
            Operand::Other(_) | Operand::Block(_) | Operand::Lanes(_) | Operand::RegMask(_)
        );
        let has_modifiers =
            inst.is("V_MOV_B16_t16_e64") && (inst.imm(1), inst.imm(3)) != (Some(0), Some(0));
        if !is_value || has_modifiers {
            let why = if is_value {
                "it has modifiers"
            } else {
                "its source is no register, constant or address"
            };
            self.step(&[def], format!("{} is left alone: {why}", self.name(def)));
            return Ok(());
        }
        self.drop_scalar_half(def, reg);
        self.set_root(def);
        // Later releases give the scalar result the first chance to fold.
        let is_early = self.gpu.release == 20;
        if self.copy_sequence_to_agprs(def)
            || (is_early && self.move_frame_arithmetic_to_valu(def)?)
        {
            return Ok(());
        }
        self.offer_definition(def, reg)
    }

    /// SGPRs have no halves of their own, so a 32-bit copy of `.lo16` copies the whole register.
    fn drop_scalar_half(&mut self, def: InstId, reg: RegId) {
        let inst = &self.func[def];
        let Some(source) = inst.reg(1).and_then(|source| source.lanes.and(source.id())) else {
            return;
        };
        let is_scalar = |reg: RegId| self.func[reg].class == Some(Class::scalar(32));
        if self.since(21) && inst.is("COPY") && is_scalar(reg) && is_scalar(source) {
            self.func.edit(def, |inst| {
                inst.repoint(1, &RegOperand::read(source, None));
            });
            self.step(
                &[def],
                format!("{} copies a whole SGPR, so its .lo16 is dropped", self.name(def)),
            );
        }
    }

    fn offer_definition(&mut self, def: InstId, reg: RegId) -> Result<(), Fault> {
        let inst = &self.func[def];
        let Some(value) = source_index(inst).and_then(|index| inst.operands.get(index)).cloned()
        else {
            return Ok(());
        };
        let (name, source) = (self.name(def), self.spell(&value));
        let definition = format!("{name} = {} {source}", inst.opcode);
        List::new(&mut self.editor.trace, "Def").push(
            &mut self.editor.trace,
            def,
            definition.as_str(),
        );
        let mut uses = self.list_uses(reg);
        let mut round = Round {
            fold_list: List::new(&mut self.trace, "FoldList"),
            queued: FxHashSet::default(),
            queued_readers: FxHashSet::default(),
            offered_splat: FxHashSet::default(),
            outcome: "",
            has_changed: false,
        };
        if uses.is_empty() {
            self.erase_unread(def);
            return Ok(());
        }
        self.step(
            &[def],
            format!("{definition}: offer {source} to {}", counted(uses.len(), "use")),
        );
        self.nested(|pass| {
            if value.imm().is_some()
                && !pass.is_on(&EXISTING_IMMEDIATES)
                && pass.simplify_readers(&uses)
            {
                round.has_changed = true;
                uses = pass.list_uses(reg);
                pass.amend();
            }
            for position in 0..uses.len() {
                let at = uses[position];
                let label = pass.use_name(at);
                let slice = pass.func.operand(at).and_then(|operand| operand.reg()?.lanes);
                pass.offer(&Offer { def, value: value.clone(), slice }, at, &mut round)?;
                uses.replace(&mut pass.trace, position, at, format!("{label}: {}", round.outcome));
                pass.amend();
            }
            let received = pass.apply_fold_list(&mut round)?;
            if pass.is_on(&SIMPLIFY_AFTER_FOLD) {
                pass.simplify_readers(&received);
            }
            if !pass.erase_unread(def) && !round.has_changed && pass.gpu.release != 20 {
                pass.move_frame_arithmetic_to_valu(def)?;
            }
            Ok(())
        })
    }

    fn list_uses(&mut self, reg: RegId) -> List<Use> {
        let mut uses = List::new(&mut self.trace, "UsesToProcess");
        for at in self.editor.func.uses(reg) {
            let label = self.use_name(at);
            uses.push(&mut self.editor.trace, at, label);
        }
        uses
    }

    fn simplify_readers(&mut self, uses: &[Use]) -> bool {
        let mut seen = FxHashSet::default();
        let readers = uses.iter().filter(|at| seen.insert(at.inst));
        readers.filter(|at| self.simplify(at.inst)).count() > 0
    }

    /// Erases `def` if nothing reads it, and then the moves that only it read.
    fn erase_unread(&mut self, def: InstId) -> bool {
        let mut erased: Vec<InstId> = Vec::new();
        let mut next = Some(def);
        while let Some(id) = next {
            let inst = &self.func[id];
            let is_move = source_index(inst).is_some();
            // Once a chain reaches something other than a move, only a sequence goes with it.
            if inst.result().is_none_or(|reg| self.func.uses(reg).len() > 0)
                || !(is_move || inst.is("REG_SEQUENCE"))
            {
                break;
            }
            let source = inst.id(1).filter(|_| is_move);
            self.func.erase(id);
            erased.push(id);
            next = source.and_then(|source| self.func.def(source));
        }
        let names: Vec<_> = erased.iter().map(|&inst| self.name(inst)).collect();
        match &names[..] {
            [] => return false,
            [name] => self.step(&erased, format!("erase {name}: nothing reads it")),
            [name, rest @ ..] => self.step(
                &erased,
                format!("erase {name}: nothing reads it, and then {}", rest.join(", ")),
            ),
        }
        true
    }
}
