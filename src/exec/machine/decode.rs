//! From a function's lines to its steps: its blocks, its PHIs and its whole-wave code.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::operands::SCRATCH_OF_A_LANE;
use super::registers::{Kind, Operand, Place};
use super::{Function, Name, Op, Shown, Step};
use crate::code::mir::{
    self, BlockId, Bundling, Flags, FrameObject, InstId, Reg, RegId, RegOperand,
};
use crate::exec::{Listing, Stop, Subject};
use crate::gpu::{Bank, Gpu, Trait};

pub struct Decoder<'a> {
    pub subject: &'a Subject,
    pub gpu: &'a Gpu,
    pub wave: usize,
    pub function: &'a mir::Function,
    pub is_just_selected: bool,
    /// A pass has put its whole-wave code between changes of exec.
    pub has_whole_wave_regions: bool,
    pub is_whole_wave: bool,
    /// What the instruction in hand stores.
    pub stored: Option<Place>,
    /// Copies for PHIs, of what the terminator in hand defines.
    pub before_branch: Vec<(Place, Operand)>,
    /// The size of the code since the last `S_GETPC`, which up to the literal is one word each.
    pub bytes_since_pc: u64,
    pub out: Function,
    pub places: SecondaryMap<RegId, Option<Place>>,
    pub positions: FxHashMap<u32, usize>,
    pub stack: Vec<FrameObject>,
    pub addresses: FxHashMap<String, Place>,
    pub spill_slots: FxHashMap<String, Place>,
    lines: SecondaryMap<InstId, usize>,
}

pub fn function(
    subject: &Subject,
    listing: &Listing,
    is_just_selected: bool,
) -> Result<Function, Stop> {
    let (function, lines) = mir::Function::parse_dump(listing.lines).map_err(Stop::unreadable)?;
    let mut stack = mir::frame_objects(listing.lines);
    if stack.is_empty() && listing.function == subject.name {
        stack.clone_from(&subject.stack);
    }
    stack.retain(|object| object.bytes.unwrap_or(0).max(object.alignment) < SCRATCH_OF_A_LANE);
    let mut decoder = Decoder {
        subject,
        gpu: &subject.target.gpu,
        wave: subject.wave(),
        function: &function,
        is_just_selected,
        has_whole_wave_regions: function
            .all_insts()
            .any(|inst| function[inst].is("ENTER_STRICT_WWM")),
        is_whole_wave: false,
        stored: None,
        before_branch: Vec::new(),
        bytes_since_pc: 0,
        out: Function {
            address: subject.globals.address(listing.function)?,
            steps: Vec::new(),
            blocks: Vec::new(),
            registers: Vec::new(),
            locals: Vec::new(),
            stack: [0, 0, 1],
        },
        places: SecondaryMap::new(),
        positions: function.blocks().map(|block| function[block].number).zip(0..).collect(),
        stack,
        addresses: FxHashMap::default(),
        spill_slots: FxHashMap::default(),
        lines,
    };
    decoder.body()?;
    Ok(decoder.out)
}

impl Decoder<'_> {
    /// A PHI is two copies: into a hidden register at the end of each predecessor, under the exec of
    /// that moment, and from there at the top of its block.
    fn body(&mut self) -> Result<(), Stop> {
        let function = self.function;
        let (mut hidden, mut leaving) = (FxHashMap::default(), FxHashMap::<u32, Vec<_>>::default());
        for id in function.all_insts().filter(|&id| function[id].is("PHI")) {
            let result = self.place(&function[id], 0)?;
            let carrier = self.temporary(result.kind, result.bits);
            hidden.insert(id, (result, carrier));
            for (at, pair) in (1..).step_by(2).zip(function[id].operands[1..].as_chunks::<2>().0) {
                let mir::Operand::Block(from) = pair[1] else {
                    return Err(Stop::unknown("this PHI"));
                };
                // LLVM emits no copy for an undefined input. A waterfall loop relies on that to keep
                // the values of the lanes that wait for a later iteration.
                if pair[0].reg().is_some_and(|reg: &RegOperand| reg.flags.has(Flags::UNDEF)) {
                    continue;
                }
                leaving.entry(from).or_default().push((
                    carrier,
                    self.operand(&function[id], at)?,
                    function[id].id(at),
                ));
            }
        }
        let whole_wave = self.whole_wave_slice();
        for (position, block) in function.blocks().enumerate() {
            self.out.blocks.push(self.out.steps.len());
            self.step(Op::Enter(position));
            let phis: Vec<_> =
                function.insts(block).filter_map(|id| Some((id, *hidden.get(&id)?))).collect();
            self.arrive(&phis, true);
            let (hoisted, saved) = self.restore_exec(block)?;
            self.arrive(&phis, false);
            let mut copies = leaving.remove(&function[block].number).unwrap_or_default();
            for id in
                function.insts(block).filter(|id| !hidden.contains_key(id) && !hoisted.contains(id))
            {
                let inst = &function[id];
                if !copies.is_empty() && inst.opcode.has(Trait::Terminator) {
                    let is_late = |source: Option<RegId>| {
                        source.and_then(|reg| function.def(reg)).is_some_and(|def| {
                            function.block_of(def) == block
                                && function[def].opcode.has(Trait::Terminator)
                        })
                    };
                    for (to, from, _) in
                        copies.extract_if(.., |(.., source)| !is_late(*source)).collect::<Vec<_>>()
                    {
                        self.copy(to, from);
                    }
                    self.before_branch = copies
                        .extract_if(.., |(.., source)| *source == inst.result())
                        .map(|(to, from, _)| (to, from))
                        .collect();
                }
                self.is_whole_wave = whole_wave.contains(&id);
                self.instruction(id, saved);
                self.is_whole_wave = false;
                if inst.is("SI_END_CF") {
                    self.arrive(&phis, false);
                }
            }
            for (to, from, _) in copies {
                self.copy(to, from);
            }
        }
        Ok(())
    }

    fn arrive(&mut self, phis: &[(InstId, (Place, Place))], scalars: bool) {
        for &(id, (result, carrier)) in
            phis.iter().filter(|(_, (result, _))| scalars == (result.kind == Kind::Scalar))
        {
            self.copy(result, carrier.into());
            self.show(id, self.out.steps.len() - 1);
        }
    }

    /// Lowering switches lanes back on at the top of the block, wherever the pseudo stands. Returns
    /// the instructions that are done with, and the exec that an `SI_ELSE` arrived with.
    fn restore_exec(&mut self, block: BlockId) -> Result<(Vec<InstId>, Option<Place>), Stop> {
        let (function, exec) = (self.function, Place::exec(self.wave));
        let (mut hoisted, mut saved) = (Vec::new(), None);
        for id in function.insts(block).filter(|&id| function[id].is_any(&["SI_END_CF", "SI_ELSE"]))
        {
            let inst = &function[id];
            let mask = inst.reg(inst.result_count()).map(|mask| &mask.reg);
            let defines_it = |above: InstId| {
                !function[above].is("PHI")
                    && function[above].regs().any(|reg| reg.is_def() && Some(&reg.reg) == mask)
            };
            if inst.is("SI_ELSE") {
                let arrived = *saved.insert(self.temporary(Kind::Scalar, exec.bits));
                self.copy(arrived, exec.into());
            } else if function.above(id).any(defines_it) {
                continue;
            }
            let mask = self.operand(inst, inst.result_count())?;
            self.mask_op("OR", exec, exec.into(), mask)?;
            if inst.is("SI_END_CF") {
                self.show(id, self.out.steps.len() - 1);
                hoisted.push(id);
            }
        }
        Ok((hoisted, saved))
    }

    /// Until `si-wqm`, `STRICT_WWM` only marks the instructions that feed it as needing every lane.
    fn whole_wave_slice(&self) -> FxHashSet<InstId> {
        let function = self.function;
        let feeding = |id: InstId| {
            let inst = &function[id];
            let skipped = if inst.opcode.text().starts_with("V_SET_INACTIVE") {
                inst.explicit_count() / 2 + 1
            } else {
                0
            };
            let read = inst
                .operands
                .iter()
                .skip(skipped)
                .filter_map(mir::Operand::reg)
                .filter(|reg| !reg.is_def());
            read.filter_map(RegOperand::id).flat_map(|reg| function.defs(reg)).copied()
        };
        let mut open: Vec<InstId> = function
            .all_insts()
            .filter(|&id| function[id].is("STRICT_WWM"))
            .flat_map(feeding)
            .collect();
        let (mut seen, mut slice) = (FxHashSet::default(), FxHashSet::default());
        while let Some(id) = open.pop() {
            if seen.insert(id) {
                open.extend(feeding(id));
                slice.extend(
                    (!function[id].opcode.text().starts_with("V_SET_INACTIVE")).then_some(id),
                );
            }
        }
        slice
    }

    fn instruction(&mut self, id: InstId, saved_exec: Option<Place>) {
        let (inst, first) = (&self.function[id], self.out.steps.len());
        if inst.is_debug() || inst.bundling == Bundling::Closes || inst.is("BUNDLE") {
            return;
        }
        self.stored = None;
        let decoded = (|| {
            Ok(self.movement(inst)?
                || self.control(inst, saved_exec)?
                || self.access(inst)?
                || self.operation(inst)?)
        })();
        if decoded != Ok(true) {
            self.out.steps.truncate(first);
            self.step(Op::Stop(decoded.err().unwrap_or_else(|| Stop::unknown(&inst.opcode))));
        }
        self.bytes_since_pc =
            if inst.opcode.text().starts_with("S_GETPC") { 0 } else { self.bytes_since_pc + 4 };
        self.copy_for_phis();
        self.show(id, first);
    }

    pub fn copy_for_phis(&mut self) {
        for (to, from) in std::mem::take(&mut self.before_branch) {
            self.copy(to, from);
        }
    }

    /// Hangs what a recording shows of an instruction on its last step, which is `first` or a later one.
    fn show(&mut self, id: InstId, first: usize) {
        if self.out.steps.len() == first
            || self.out.steps.last().is_some_and(|step| matches!(step.op, Op::Call { .. }))
        {
            self.step(Op::Nothing);
        }
        let (inst, mut values) = (&self.function[id], Vec::new());
        let is_flag = |reg: &RegOperand| {
            reg.physical().is_some_and(|reg| matches!(reg.bank, Bank::Vcc | Bank::Scc))
        };
        let is_shown = |reg: &&RegOperand| {
            reg.is_def()
                && !reg.flags.has(Flags::DEAD)
                && (!reg.is_implicit() || is_flag(reg) || inst.is_call())
        };
        for operand in inst.regs().filter(is_shown) {
            let name = match operand.reg {
                Reg::Virtual(reg) => Name::Virtual(self.function[reg].name.clone(), operand.lanes),
                Reg::Physical(reg) => Name::Physical(reg),
                Reg::Other(_) => continue,
            };
            values.extend(self.register(operand).ok().map(|place| (name, place)));
        }
        values.extend(self.stored.take().map(|place| (Name::Stored, place)));
        if let Some(last) = self.out.steps.last_mut() {
            last.shown = Some(Box::new(Shown { line: self.lines[id], values }));
        }
    }

    pub fn step(&mut self, op: Op) {
        self.out.steps.push(Step { op, is_whole_wave: self.is_whole_wave, shown: None });
    }

    pub fn copy(&mut self, to: Place, from: Operand) {
        self.step(if from == to.into() { Op::Nothing } else { Op::Copy { to, from } });
    }

    /// Runs `decode` with every lane on.
    pub fn in_all_lanes<T>(&mut self, decode: impl FnOnce(&mut Self) -> T) -> T {
        let was = std::mem::replace(&mut self.is_whole_wave, true);
        let result = decode(self);
        self.is_whole_wave = was;
        result
    }
}
