//! PHIs of AGPR values: moving them out of VGPRs, and sparing gfx908 its costly AGPR copies.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::legality::Refusal;
use super::pass::{Pass, TO_AGPR};
use super::rules::AGPR_PHI_NEEDS_SUBREG;
use crate::code::mir::{BlockId, Inst, InstId, Operand, RegId, RegOperand, Use};
use crate::gpu::{Class, Feature, Lanes, Trait};
use crate::trace::{Fault, Question};

static PHI_TO_AGPR: Question = TO_AGPR.in_function("SIFoldOperandsImpl::tryFoldPhiAGPR");
static CACHE_PHI_INPUT: Question = TO_AGPR.in_function("SIFoldOperandsImpl::tryOptimizeAGPRPhis");

fn incoming(phi: &Inst) -> impl Iterator<Item = (usize, &RegOperand)> {
    (1..phi.explicit_count()).step_by(2).filter_map(|index| Some((index, phi.reg(index)?)))
}

impl Pass<'_> {
    /// Turns a VGPR PHI with an input from an AGPR into an AGPR PHI.
    pub fn move_phi_to_agprs(&mut self, phi: InstId) -> Result<(), Fault> {
        let inst = self.func[phi].clone();
        let Some(result) = self.vgpr_result(phi) else { return Ok(()) };
        let agprs = incoming(&inst).filter_map(|(_, input)| self.copied_agpr(input.id()?));
        let class_of =
            |agpr: RegOperand| self.func.class_read_by(&agpr).or(self.func.class_of(&agpr));
        let classes: Vec<Class> = agprs.filter_map(class_of).collect();
        let proposal = self.propose(&[phi], format!("keep PHI {} in AGPRs?", self.name(phi)));
        let Some(&class) = classes.last() else {
            let is_agpr_copy = |at: Use| {
                self.func[at.inst]
                    .reg(0)
                    .is_some_and(|reg| reg.is_def() && self.is_in_bank(reg, Class::is_agpr))
            };
            if self.gpu.has(Feature::Agprs) && self.func.uses(result).any(is_agpr_copy) {
                self.refuse(
                    proposal,
                    Refusal::new("NO_AGPR_INPUT", "none of its inputs is a copy of an AGPR"),
                )?;
            }
            return Ok(());
        };
        if let Some([one, other]) =
            classes.array_windows().find(|[one, other]| !one.contains(*other))
        {
            return self.refuse(
                proposal,
                Refusal::new("MIXED_CLASSES", format!("its inputs mix {one} and {other}")),
            );
        }
        if self.choose(&PHI_TO_AGPR, &proposal, format!("an input is a copy from {class}")) {
            self.rewrite_phi(phi, result, class);
            self.amend();
        }
        Ok(())
    }

    /// The AGPR, or part of one, that `reg` copies directly or by way of one more copy.
    fn copied_agpr(&self, reg: RegId) -> Option<RegOperand> {
        let source_of = |reg| {
            let copy = &self.func[self.func.def(reg)?];
            let source = copy.reg(1).filter(|_| copy.is("COPY"))?;
            Some((source.id()?, source.lanes))
        };
        let is_agpr = |reg: RegId| self.func[reg].class.is_some_and(Class::is_agpr);
        let (source, lanes) = source_of(reg)?;
        let whole = if is_agpr(source) {
            source
        } else {
            source_of(source).filter(|&(reg, lanes)| lanes.is_none() && is_agpr(reg))?.0
        };
        Some(RegOperand::read(whole, lanes))
    }

    fn rewrite_phi(&mut self, phi: InstId, result: RegId, class: Class) {
        let old = self.func[phi].clone();
        let mut new = old.clone();
        let mut repointed = FxHashSet::default();
        for (index, input) in incoming(&old) {
            let Some(reg) = input.id() else { continue };
            let source = self.copied_agpr(reg).unwrap_or_else(|| {
                let is_first = repointed.insert(reg);
                RegOperand::read(
                    self.copy_input_to_agprs(&old, index, reg, class, is_first),
                    input.lanes,
                )
            });
            new.repoint(index, &source);
        }
        let in_agprs = self.new_register(class);
        new.repoint(0, &RegOperand::read(in_agprs, None));
        self.func.replace(phi, new);
        let last_phi = self.last_phi_from(phi);
        let copy =
            Inst::new("COPY", [Operand::write(result), Operand::read(in_agprs)]).located_at(&old);
        self.editor.func.insert(self.editor.func.block_of(phi), Some(last_phi), copy);
    }

    /// The end of the run of PHIs that `phi` is in. A block may have thousands, so it is found once.
    fn last_phi_from(&mut self, phi: InstId) -> InstId {
        let function = &self.editor.func;
        let find = || {
            function.below(phi).take_while(|&inst| function[inst].is("PHI")).last().unwrap_or(phi)
        };
        *self.last_phis.entry(function.block_of(phi)).or_insert_with(find)
    }

    fn copy_input_to_agprs(
        &mut self,
        phi: &Inst,
        index: usize,
        reg: RegId,
        class: Class,
        is_first: bool,
    ) -> RegId {
        let copy = self.new_register(class);
        let mut inst =
            Inst::new("COPY", [Operand::write(copy), Operand::read(reg)]).located_at(phi);
        let def = self.func.def(reg);
        let def =
            def.map(|def| if self.func[def].is("PHI") { self.last_phi_from(def) } else { def });
        let function = &self.func;
        let place = if let Some(def) = def {
            let copies_sgpr = function[def].is("COPY")
                && function[def]
                    .reg(1)
                    .is_some_and(|source| self.is_in_bank(source, Class::is_scalar));
            let is_shared = function.uses(reg).len() > 1 || !is_first;
            // As a copy it would be folded into one from the SGPR, which gfx908 cannot do directly.
            if class == Class::agpr(32) && !self.gpu.has_unified_agprs() && copies_sgpr && is_shared
            {
                inst.opcode = "V_ACCVGPR_WRITE_B32_e64".into();
                inst.add_implicit_reads(self.gpu.release);
            }
            let skipped = function.below(def).take_while(|&inst| function[inst].is_debug());
            Some((function.block_of(def), skipped.last().or(Some(def))))
        } else {
            self.end_of_predecessor(phi, index)
        };
        if let Some((block, after)) = place {
            self.func.insert(block, after, inst);
        }
        copy
    }

    fn end_of_predecessor(&self, phi: &Inst, index: usize) -> Option<(BlockId, Option<InstId>)> {
        let &Operand::Block(number) = phi.operands.get(index + 1)? else { return None };
        let block = self.func.block_numbered(number)?;
        let is_in_body = |&inst: &InstId| !self.func[inst].opcode.has(Trait::Terminator);
        Some((block, self.func.insts(block).take_while(is_in_body).last()))
    }

    /// Before gfx90a a copy between AGPRs goes through a VGPR, so an input that several PHIs share
    /// is read into one just once.
    pub fn cache_shared_phi_inputs(&mut self, block: BlockId) -> Result<(), Fault> {
        if self.gpu.has_unified_agprs() {
            return Ok(());
        }
        let mut groups: IndexMap<(RegId, Option<Lanes>), Vec<Use>> = IndexMap::new();
        for phi in self.func.insts(block).take_while(|&inst| self.func[inst].is("PHI")) {
            let inst = &self.func[phi];
            for (index, input) in incoming(inst)
                .filter(|_| inst.reg(0).is_some_and(|reg| self.is_in_bank(reg, Class::is_agpr)))
            {
                if let Some(reg) = input.id() {
                    groups.entry((reg, input.lanes)).or_default().push(Use { inst: phi, index });
                }
            }
        }
        self.trace.set_root(None);
        for ((reg, lanes), uses) in groups.into_iter().filter(|(_, uses)| uses.len() > 1) {
            self.trace.may_go_on()?;
            self.cache_in_vgpr(RegOperand::read(reg, lanes), &uses)?;
        }
        Ok(())
    }

    fn cache_in_vgpr(&mut self, input: RegOperand, uses: &[Use]) -> Result<(), Fault> {
        let def = input.id().and_then(|reg| self.func.def(reg));
        let Some((def, class)) = def.zip(self.func.class_read_by(&input)) else {
            return Ok(());
        };
        let name = self.spell(&Operand::Reg(input.clone()));
        let insts: Vec<InstId> = [def].into_iter().chain(uses.iter().map(|at| at.inst)).collect();
        let proposal = self.propose(&insts, format!("cache {name} in a VGPR?"));
        let legality = if input.lanes.is_none() && self.is_on(&AGPR_PHI_NEEDS_SUBREG) {
            let reason =
                format!("{} PHI inputs read all of it ({class}), not a subregister", uses.len());
            Err(Refusal::new("NO_SUBREG", reason))
        } else {
            Ok(format!("{} PHI inputs read it", uses.len()))
        };
        if !self.choose_or_force(&CACHE_PHI_INPUT, proposal, legality) {
            return Ok(());
        }
        let (vgpr, agpr) = (self.new_register(Class::vgpr(class.bits)), self.new_register(class));
        let mut read =
            Inst::new("V_ACCVGPR_READ_B32_e64", [Operand::write(vgpr), Operand::Reg(input)])
                .located_at(&self.func[def]);
        read.add_implicit_reads(self.gpu.release);
        let copy = Inst::new("COPY", [Operand::write(agpr), Operand::read(vgpr)]).located_at(&read);
        let block = self.func.block_of(def);
        let read = self.func.insert(block, Some(def), read);
        self.func.insert(block, Some(read), copy);
        for at in uses {
            self.func.edit(at.inst, |inst| {
                inst.repoint(at.index, &RegOperand::read(agpr, None));
            });
        }
        self.amend();
        if class.bits == 32 {
            return Ok(());
        }
        let text = format!(
            "V_ACCVGPR_READ_B32_e64 reads 32 bits, but {name} has {}: the verifier rejects this",
            class.bits
        );
        Err(self.fault(&[read, def], text))
    }
}
