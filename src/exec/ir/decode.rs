//! From a function's text to its steps: rows for its values, its blocks and its edges.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::access::{Access, Kind};
use super::order::Order;
use super::pure::{Pure, excluded_classes};
use super::{CONSTANT, Edge, Function, Op, Row, Shown, Step, ZERO};
use crate::code::ir::{self, Attributes, BlockId, Constant, Flags, InstId, Opcode, Type, Value};
use crate::exec::cell::{Cell, ones};
use crate::exec::random::mix;
use crate::exec::shape::{Leaf, Scalar, Shapes};
use crate::exec::{Listing, Modules, Produced, Stop, Subject, launch};

/// A value's scalars, each with its row.
pub type Rows = Vec<(Row, Leaf)>;

pub struct Decoder<'a> {
    pub subject: &'a Subject,
    pub modules: &'a Modules<'a>,
    pub shapes: Shapes<'a>,
    pub func: &'a ir::Function,
    pub is_reference: bool,
    out: Function,
    values: FxHashMap<Value, Result<Rows, Stop>>,
    is_whole_wave: bool,
}

pub fn function(
    subject: &Subject,
    modules: &Modules,
    listing: &Listing,
    is_reference: bool,
) -> Result<Function, Stop> {
    let end = listing.lines.iter().position(|line| line.starts_with('}')).map_or(0, |at| at + 1);
    let text: String = listing.lines[..end].iter().flat_map(|line| [line, "\n"]).collect();
    let func = ir::Function::parse(&text, &modules.types).map_err(Stop::unreadable)?;
    let order = Order::compute(&func);
    let out = Function {
        address: subject.globals.address(listing.function)?,
        steps: Vec::new(),
        constants: vec![Cell::known(0)],
        rows: 0,
        results: 0,
        slots: Vec::new(),
        blocks: func.blocks().count(),
        has_open_convergence: order.is_open,
        roundings: 0,
    };
    let shapes = Shapes::new(&modules.types);
    let mut decoder = Decoder {
        subject,
        modules,
        shapes,
        func: &func,
        is_reference,
        out,
        values: FxHashMap::default(),
        is_whole_wave: false,
    };
    decoder.body(&order, subject.is_kernel() && listing.function == subject.name)?;
    Ok(decoder.out)
}

impl Decoder<'_> {
    fn body(&mut self, order: &Order, is_kernel: bool) -> Result<(), Stop> {
        let func = self.func;
        let heading = func.heading().ok_or_else(|| Stop::unknown("its signature"))?;
        let result = self.new_rows(&heading.result)?;
        self.out.results = result.len() as u32;
        for value in func.arguments() {
            let rows = self.new_rows(
                func.as_argument(value).ok_or_else(|| Stop::unknown(func.name(value)))?.0,
            )?;
            self.values.insert(value, Ok(rows));
        }
        for inst in func.all_insts().filter(|&inst| func.has_result(inst)) {
            let rows = func
                .type_of(inst)
                .ok_or_else(|| self.unknown(inst))
                .and_then(|ty| self.new_rows(ty));
            self.values.insert(inst.into(), rows);
        }
        if is_kernel {
            self.load_kernel_arguments()?;
        }
        let (whole_wave, mut starts) = (self.whole_wave_slice(), FxHashMap::default());
        for (position, block) in func.blocks().enumerate() {
            starts.insert(block, (if position == 0 { 0 } else { self.out.steps.len() }, position));
            for inst in func.insts(block) {
                let first = self.out.steps.len();
                self.is_whole_wave = whole_wave.contains(&inst);
                let decoded = match func.opcode(inst) {
                    _ if func.is_opaque(inst) => Err(self.unknown(inst)),
                    Opcode::Br | Opcode::Switch => self.jump(inst, order),
                    Opcode::Ret => self.leave(inst, &result, &heading.keywords),
                    _ if func.is_terminator(inst) && func.opcode(inst) != Opcode::Unreachable => {
                        Err(self.unknown(inst))
                    }
                    _ => self.instruction(inst).and_then(|()| self.keep_promises(inst)),
                };
                if let Err(stop) = decoded {
                    self.out.steps.truncate(first);
                    self.effect(Op::Stop(stop), &[]);
                }
                self.show(inst, first);
            }
        }
        self.out.slots = order.slots.iter().map(|block| starts[block]).collect();
        Ok(())
    }

    /// Lowering turns a kernel's arguments into loads, and adds hidden ones, so all come from memory.
    fn load_kernel_arguments(&mut self) -> Result<(), Stop> {
        let addresses = launch::lay_out_arguments(self.func, &self.shapes, &self.subject.target)?;
        for (value, address) in self.func.arguments().zip(addresses) {
            let (rows, pointer) = (self.values[&value].clone()?, self.number(address.into()));
            let is_referenced =
                self.func.as_argument(value).is_some_and(|(_, it)| it.type_in("byref").is_some());
            for (row, leaf) in rows {
                let access = Access {
                    kind: Kind::Load,
                    space: 4,
                    scalar: leaf.scalar,
                    offset: leaf.offset.unwrap_or(0),
                    alignment: 1,
                };
                self.step(
                    if is_referenced { Op::Pure(Pure::Copy) } else { Op::Access(access) },
                    row,
                    &[pointer],
                );
            }
        }
        Ok(())
    }

    /// The instructions that feed a `strict.wwm`, back to where the inactive lanes are set.
    fn whole_wave_slice(&self) -> FxHashSet<InstId> {
        let func = self.func;
        let calls = |inst, name: &str| {
            func.callee(inst).is_some_and(|callee| callee.name().starts_with(name))
        };
        let roots = func.all_insts().filter(|&inst| {
            calls(inst, "llvm.amdgcn.strict.wwm") || calls(inst, "llvm.amdgcn.wwm")
        });
        let (mut open, mut slice): (Vec<InstId>, _) =
            (roots.flat_map(|root| func.operand_insts(root)).collect(), FxHashSet::default());
        while let Some(inst) = open.pop() {
            if !calls(inst, "llvm.amdgcn.set.inactive") && slice.insert(inst) {
                open.extend(func.operand_insts(inst));
            }
        }
        slice
    }

    fn jump(&mut self, inst: InstId, order: &Order) -> Result<(), Stop> {
        let (func, mut edges) = (self.func, Vec::new());
        let (condition, cases, otherwise) = match *func.operands(inst) {
            [only] => (ZERO, Vec::new(), only),
            [_, yes, no] if func.opcode(inst) == Opcode::Br => {
                (self.scalar(inst, 0)?, vec![(1, yes)], no)
            }
            [_, otherwise, ..] => {
                let cases = (2..func.operands(inst).len()).step_by(2);
                let case = |at: usize| Ok((self.immediate(inst, at)?, func.operands(inst)[at + 1]));
                let cases = cases.map(case).collect::<Result<_, Stop>>()?;
                (self.scalar(inst, 0)?, cases, otherwise)
            }
            [] => return Err(self.unknown(inst)),
        };
        for (value, target) in cases.into_iter().chain([(0, otherwise)]) {
            let target = target.block().ok_or_else(|| self.unknown(inst))?;
            edges.push((value, self.edge(func.block_of(inst), target, order)?));
        }
        self.effect(Op::Jump(edges.into()), &[condition]);
        Ok(())
    }

    fn edge(&mut self, from: BlockId, to: BlockId, order: &Order) -> Result<Edge, Stop> {
        let (func, mut moves) = (self.func, Vec::new());
        for phi in func.phis(to) {
            let incoming = func.type_of(phi).zip(func.incoming_from(phi, from));
            let (ty, value) =
                incoming.ok_or_else(|| Stop::unknown("a `phi` without an entry for its edge"))?;
            let pairs = self.results(phi)?.into_iter().zip(self.rows_of(ty, value)?);
            moves.extend(pairs.map(|((to, _), (from, _))| (to, from)));
        }
        Ok(Edge { slot: order.slot(from, to), moves })
    }

    fn leave(&mut self, inst: InstId, result: &Rows, attributes: &Attributes) -> Result<(), Stop> {
        if !self.func.operands(inst).is_empty() {
            let value = self.operand(inst, 0)?;
            self.copy(result, &value);
            self.restrict(result, attributes.range(), attributes);
        }
        self.effect(Op::Return, &[]);
        Ok(())
    }

    /// Only the reference's metadata is at hand, and only its promises excuse anything.
    fn keep_promises(&mut self, inst: InstId) -> Result<(), Stop> {
        if self.is_reference && self.func.has_result(inst) {
            let none = Attributes::default();
            let attributes = self.func.call(inst).map_or(&none, |call| &call.result);
            let listed = self
                .func
                .attachment(inst, "!range")
                .and_then(|node| self.modules.input.numbers_in(node));
            let listed = listed.and_then(|ends| Some([*ends.first()?, *ends.get(1)?]));
            self.restrict(&self.results(inst)?, listed.or(attributes.range()), attributes);
        }
        Ok(())
    }

    fn restrict(&mut self, rows: &Rows, range: Option<[i128; 2]>, attributes: &Attributes) {
        for &(row, leaf) in rows.iter().filter(|_| self.is_reference).collect::<Vec<_>>() {
            let check = match (leaf.scalar, range, attributes.excluded_floats()) {
                (Scalar::Int(bits), Some(range), _) => {
                    Pure::Within(range.map(|end| end as u128), bits)
                }
                (Scalar::Float(format), _, Some(words)) => {
                    Pure::NotOfClass(format, excluded_classes(words))
                }
                _ => continue,
            };
            self.step(Op::Pure(check), row, &[row]);
        }
    }

    /// Hangs what a recording shows of `inst` on its last step, which is `first` or a later one.
    fn show(&mut self, inst: InstId, first: usize) {
        if self.out.steps.len() == first {
            self.effect(Op::Nothing, &[]);
        }
        let func = self.func;
        let (name, rows) = match func.opcode(inst) {
            _ if func.has_result(inst) => (func.name(inst), self.results(inst)),
            Opcode::Store => (Produced::STORED, self.operand(inst, 0)),
            Opcode::Ret => (Produced::RETURNED, self.operand(inst, 0)),
            _ => ("", Ok(Vec::new())),
        };
        let rows = rows.unwrap_or_default().iter().map(|(row, leaf)| (*row, leaf.scalar)).collect();
        // A call's result is there only once the callee has returned.
        if self.out.steps.last().is_some_and(|step| matches!(step.op, Op::Call { .. })) {
            self.effect(Op::Nothing, &[]);
        }
        if let Some(last) = self.out.steps.last_mut() {
            last.shown = Some(Box::new(Shown {
                line: func.line_of(inst) as usize,
                name: name.into(),
                rows,
            }));
        }
    }

    pub fn unknown(&self, inst: InstId) -> Stop {
        match self.func.callee(inst) {
            Some(callee) => Stop::unknown(format_args!("@{}", callee.name())),
            None => Stop::unknown(format_args!("this `{}`", self.func.opcode_name(inst))),
        }
    }

    pub fn new_row(&mut self) -> Row {
        self.out.rows += 1;
        self.out.rows - 1
    }

    fn new_rows(&mut self, ty: &Type) -> Result<Rows, Stop> {
        Ok(self.shapes.leaves(ty)?.into_iter().map(|leaf| (self.new_row(), leaf)).collect())
    }

    pub fn constant(&mut self, cell: Cell) -> Row {
        self.out.constants.push(cell);
        CONSTANT | (self.out.constants.len() as u32 - 1)
    }

    pub fn number(&mut self, bits: u128) -> Row {
        self.constant(Cell::known(bits))
    }

    pub fn poison(&mut self, scalar: Scalar) -> Row {
        self.constant(Cell::known(0).poisoned_if(true, scalar.bits()))
    }

    pub fn step(&mut self, op: Op, result: Row, sources: &[Row]) {
        let is_lone = matches!(op, Op::Access(_) | Op::Call { .. } | Op::ThreadId(_));
        let op = if self.is_whole_wave && is_lone {
            Op::Stop(Stop::unknown("an access in whole-wave mode"))
        } else {
            op
        };
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(ZERO));
        self.out.steps.push(Step {
            op,
            result,
            sources,
            is_whole_wave: self.is_whole_wave,
            shown: None,
        });
    }

    /// A step with no result.
    pub fn effect(&mut self, op: Op, sources: &[Row]) {
        self.step(op, 0, sources);
    }

    /// A step whose result has no name.
    pub fn temporary(&mut self, op: Op, sources: &[Row]) -> Row {
        let row = self.new_row();
        self.step(op, row, sources);
        row
    }

    pub fn copy(&mut self, to: &[(Row, Leaf)], from: &[(Row, Leaf)]) {
        for ((to, _), (from, _)) in to.iter().zip(from) {
            self.step(Op::Pure(Pure::Copy), *to, &[*from]);
        }
    }

    /// Notes an operation whose rounding a pass might choose anew.
    pub fn count_rounding(&mut self, what: impl Hash) {
        self.out.roundings = self.out.roundings.wrapping_add(mix(0, FxBuildHasher.hash_one(what)));
    }

    pub fn flags(&self, inst: InstId) -> Flags {
        let blanket = if self.is_reference { self.subject.blanket_flags } else { Flags::empty() };
        self.func.operation(inst).flags | blanket
    }

    pub fn results(&self, inst: InstId) -> Result<Rows, Stop> {
        self.values.get(&inst.into()).cloned().unwrap_or(Ok(Vec::new()))
    }

    pub fn operand(&mut self, inst: InstId, index: usize) -> Result<Rows, Stop> {
        let (ty, value) = self.func.typed_operand(inst, index).ok_or_else(|| self.unknown(inst))?;
        self.rows_of(ty, value)
    }

    /// An operand that is no vector or aggregate.
    pub fn scalar(&mut self, inst: InstId, index: usize) -> Result<Row, Stop> {
        if let [(row, _)] = self.operand(inst, index)?[..] {
            Ok(row)
        } else {
            Err(self.unknown(inst))
        }
    }

    /// An operand that has to be a constant integer.
    pub fn immediate(&self, inst: InstId, index: usize) -> Result<u128, Stop> {
        let found = self
            .func
            .typed_operand(inst, index)
            .and_then(|(ty, it)| Some((ty, self.func.as_constant(it)?)));
        match found {
            Some((Type::Int(bits), Constant::Int(number))) => Ok(*number as u128 & ones(*bits)),
            Some((_, Constant::Bool(truth))) => Ok((*truth).into()),
            _ => Err(self.unknown(inst)),
        }
    }

    fn rows_of(&mut self, ty: &Type, value: Value) -> Result<Rows, Stop> {
        let Some(constant) = self.func.as_constant(value) else {
            let argument = || self.func.as_argument(value).map(|(ty, _)| ty);
            let own = value.inst().map_or_else(argument, |inst| self.func.type_of(inst));
            if own.is_some_and(|own| own != ty) {
                return Err(Stop::unknown(format_args!("{} as {ty}", self.func.name(value))));
            }
            return self
                .values
                .get(&value)
                .cloned()
                .unwrap_or_else(|| Err(Stop::unknown(self.func.name(value))));
        };
        let (leaves, mut parts) = (self.shapes.leaves(ty)?, Vec::new());
        self.flatten(ty, constant, &mut parts)?;
        let mut rows = Vec::new();
        for (leaf, part) in leaves.into_iter().zip(parts) {
            let mut cell = self.subject.globals.evaluate(leaf.scalar, part, &self.shapes)?;
            // A pass may put `undef` where any value will do, and that is no poison.
            if *part == Constant::Undef && !self.is_reference {
                cell.poison = 0;
            }
            rows.push((self.constant(cell), leaf));
        }
        Ok(rows)
    }

    fn flatten<'c>(
        &self,
        ty: &Type,
        constant: &'c Constant,
        parts: &mut Vec<&'c Constant>,
    ) -> Result<(), Stop> {
        let count = self.shapes.member_count(ty);
        if count == 0 && !ty.is_aggregate() {
            parts.push(constant);
        }
        (0..count).try_for_each(|index| {
            let part = constant.part(index).zip(ty.member(index, self.shapes.types));
            let (part, ty) =
                part.ok_or_else(|| Stop::unknown(format_args!("the constant {constant}")))?;
            self.flatten(&ty, part, parts)
        })
    }
}
