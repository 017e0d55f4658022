//! Taking the waves of a workgroup through their steps, each up to its next barrier in turn.

use std::ops::Range;

use super::exchange::{Exchange, Lanes};
use super::frame::{Frame, Sources, Values};
use super::pure::{Pure, Rules, derived, picked};
use super::{Edge, FirstRead, Function, Op, Program, Row, Seen, Step, integers};
use crate::exec::cell::{Cell, Marks, ones, signed};
use crate::exec::globals::cast_address;
use crate::exec::lanes::{all_lanes, lanes_of};
use crate::exec::launch::Shared;
use crate::exec::memory::Memory;
use crate::exec::outcome::{Outcome, Returned};
use crate::exec::program::Run;
use crate::exec::races::{Races, Watcher};
use crate::exec::record::Part;
use crate::exec::subject::Extension;
use crate::exec::{Executed, MAX_CALL_DEPTH, Produced, Recording, Stop, Turn};

/// For all the frames that are open at once: about 300 MB.
const MAX_CELLS: usize = 6 << 20;

pub(super) struct Wave<'a> {
    pub index: usize,
    pub frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    pub allocas: Vec<Range<u64>>,
}

pub(super) struct World<'a> {
    program: &'a Program,
    pub run: Run<'a>,
    /// The lanes of a wave.
    pub size: usize,
    rules: Rules,
    pub memory: Memory<'a>,
    pub shared: Shared,
    pub steps: u64,
    cells: usize,
    /// How many barriers have been passed.
    pub round: u32,
    blocks: Vec<bool>,
    recording: Option<&'a mut Recording>,
    /// Those known from an earlier run. It is `Some` just in the reference, as all that follows is.
    pub races: Option<&'a Races>,
    pub watcher: Watcher,
    pub first_reads: Vec<FirstRead>,
    is_weak: bool,
    /// The lanes that have no defined result, and why the first has none.
    refused: Option<(u64, &'static str)>,
}

pub(super) fn workgroup<'a>(
    program: &'a Program,
    run: Run<'a>,
    races: Option<&'a Races>,
    recording: Option<&'a mut Recording>,
) -> Result<Seen, Stop> {
    let (subject, function) = (run.subject, &program.0[0]);
    let rules = Rules {
        mode: subject.mode,
        required_denormals: subject.required_denormals,
        is_reference: races.is_some(),
        widens_halves: subject.target.gpu.generation < 8,
    };
    let mut world = World {
        program,
        run,
        size: subject.wave(),
        rules,
        memory: Memory::new(run.image, &subject.globals),
        shared: Shared::new(subject),
        steps: 0,
        cells: 0,
        round: 0,
        blocks: vec![false; function.blocks],
        recording,
        races,
        watcher: Watcher::default(),
        first_reads: Vec::new(),
        is_weak: false,
        refused: None,
    };
    let mut waves = Vec::new();
    for (index, exec) in run.input.waves(world.size).enumerate() {
        let mut frame = world.open(function, exec)?;
        let arguments = run.input.values.iter().flatten().filter(|_| !subject.is_kernel());
        for (row, values) in (function.results..function.rows).zip(arguments) {
            let is_alike = values.iter().all(|value| *value == values[0]);
            frame.set(row, exec, Values::from_fn(exec, is_alike, |lane| Cell::known(values[lane])));
        }
        waves.push(Wave { index, frame, callers: Vec::new(), allocas: Vec::new() });
    }
    loop {
        let turns = waves.iter_mut().map(|wave| world.turn(wave)).collect::<Result<Vec<_>, _>>()?;
        if !turns.contains(&Turn::AtBarrier) {
            break;
        }
        world.round += 1;
    }
    if let Some((lanes, why)) = world.refused {
        return Err(Stop::Undefined { why, lanes });
    }
    let returned = (0..function.results).zip(&subject.result).map(|(row, leaf)| {
        let (own, bits) = (leaf.scalar.bits(), subject.returned_bits(leaf));
        let extended = |lane| {
            let cell = waves[0].frame.get(row, lane);
            let value = if subject.result_extension == Extension::Sign {
                signed(cell.bits, own) as u128
            } else {
                cell.bits
            };
            Cell { bits: value & ones(bits), ..*cell }
                .poisoned_if(cell.is_poison() && bits > own, bits)
        };
        Returned { bits, lanes: (0..world.size).map(extended).collect() }
    });
    let returned = returned.collect();
    let World { memory, shared, steps, blocks, watcher, first_reads, is_weak, .. } = world;
    Ok(Seen {
        outcome: Outcome::new(returned, memory, shared, steps, blocks),
        first_reads,
        races: watcher.found,
        is_weak,
    })
}

impl<'a> World<'a> {
    fn open(&mut self, function: &'a Function, lanes: u64) -> Result<Frame<'a>, Stop> {
        self.cells += function.rows as usize * self.size;
        if self.cells > MAX_CELLS {
            return Err(Stop::TooLarge);
        }
        // Calls of a large function cost their time, however early they return.
        self.steps += u64::from(function.rows / 16);
        Ok(Frame::new(function, lanes))
    }

    /// Takes a lane of the reference out of the run.
    pub fn refuse(&mut self, lane: usize, why: &'static str) {
        if self.rules.is_reference {
            self.refused.get_or_insert((0, why)).0 |= 1 << lane;
        }
    }

    /// Notes that what `lane` does next depends on `cell`.
    pub fn hangs_on(&mut self, cell: &Cell, lane: usize) {
        if cell.is_poison() {
            self.refuse(lane, "a branch or an address is poison or undefined");
        } else if !cell.marks.is_comparable() {
            self.refuse(lane, "a branch or an address hangs on a race or a free choice");
        }
        self.is_weak |= cell.marks.contains(Marks::INEXACT);
    }

    fn turn(&mut self, wave: &mut Wave<'a>) -> Result<Turn, Stop> {
        loop {
            if let Some((lanes, why)) = self.refused {
                if self.run.subject.is_kernel() {
                    return Err(Stop::Undefined { why, lanes });
                }
                wave.frame.active &= !lanes;
            }
            if wave.frame.active == 0 {
                if !self.move_on(wave) {
                    return Ok(Turn::Ended);
                }
                continue;
            }
            self.steps += 1;
            if self.steps > self.run.most_steps {
                return Err(Stop::OutOfSteps(
                    wave.frame.active | self.refused.map_or(0, |(lanes, _)| lanes),
                ));
            }
            let (step, active) = (&wave.frame.function.steps[wave.frame.next], wave.frame.active);
            wave.frame.next += 1;
            self.take(wave, step)?;
            if let (Some(recording), Some(shown), true) =
                (&mut self.recording, &step.shown, wave.callers.is_empty())
            {
                let part = |&(row, scalar)| {
                    let cells = (0..self.size).map(|lane| wave.frame.get(row, lane));
                    Part::new(
                        scalar,
                        cells.map(|cell| {
                            (cell.poison & ones(scalar.bits()) == 0).then_some(cell.bits)
                        }),
                    )
                };
                let value = || Produced {
                    name: shown.name.clone(),
                    parts: shown.rows.iter().map(part).collect(),
                };
                let values = || (!shown.rows.is_empty()).then(value).into_iter().collect();
                recording.add(|| Executed {
                    line: shown.line,
                    wave: wave.index,
                    exec: active,
                    values: values(),
                });
            }
            if matches!(step.op, Op::Barrier) {
                return Ok(Turn::AtBarrier);
            }
        }
    }

    /// Goes to the first slot with lanes, or back to the caller. False if the wave has ended.
    fn move_on(&mut self, wave: &mut Wave<'a>) -> bool {
        if let Some((slot, lanes)) = wave.frame.waiting.pop_first() {
            let (first, block) = wave.frame.function.slots[slot as usize];
            (wave.frame.next, wave.frame.active) = (first, lanes);
            if wave.callers.is_empty() {
                self.blocks[block] = true;
            }
            return true;
        }
        let Some(caller) = wave.callers.pop() else { return false };
        let callee = std::mem::replace(&mut wave.frame, caller);
        self.cells -= callee.function.rows as usize * self.size;
        let first = wave.frame.function.steps[wave.frame.next - 1].result;
        for row in 0..callee.function.results {
            wave.frame.set(first + row, wave.frame.active, callee.values(row));
        }
        true
    }

    fn take(&mut self, wave: &mut Wave<'a>, step: &'a Step) -> Result<(), Stop> {
        let lanes = if step.is_whole_wave { all_lanes(self.size) } else { wave.frame.active };
        if let Some(values) = self.compute(wave, step, lanes)? {
            wave.frame.set(step.result, lanes, values);
            return Ok(());
        }
        let frame = &mut wave.frame;
        match &step.op {
            Op::Assume => lanes_of(lanes)
                .filter(|&lane| frame.get(step.sources[0], lane).bits == 0)
                .for_each(|lane| self.refuse(lane, "an assumption does not hold")),
            &Op::Exchange(exchange, bits) => self.exchange(frame, step, lanes, exchange, bits),
            &Op::Access(access) => self.access(wave, step, access)?,
            Op::Call { arguments, results } => self.call(wave, step, arguments, *results)?,
            Op::Jump(edges) => self.jump(frame, step, edges),
            Op::Return => frame.active = 0,
            Op::Stop(Stop::Trap) if self.rules.is_reference => {
                lanes_of(lanes).for_each(|lane| self.refuse(lane, "it traps"));
            }
            Op::Unreachable => lanes_of(std::mem::take(&mut frame.active))
                .for_each(|lane| self.refuse(lane, "it reaches `unreachable`")),
            Op::Stop(stop) => return Err(stop.clone()),
            _ => {}
        }
        Ok(())
    }

    /// The result of a step in which each lane needs only what is its own. `None` for any other.
    fn compute(&mut self, wave: &Wave, step: &Step, lanes: u64) -> Result<Option<Values>, Stop> {
        let (rules, frame) = (self.rules, &wave.frame);
        let sources = frame.sources(step, lanes);
        Ok(Some(match step.op {
            Op::Pure(Pure::Copy) => frame.values(step.sources[0]),
            Op::Pure(ref pure) => pure.apply(sources, rules),
            Op::Repack(ref pieces) => {
                let is_alike = pieces.iter().all(|&(row, ..)| frame.is_alike(row, lanes));
                Values::from_fn(lanes, is_alike, |lane| {
                    let (mut whole, mut width) = (Cell::default(), 0);
                    for &(row, from, bits, to) in pieces {
                        let part = frame.get(row, lane).part(from, bits);
                        whole = Cell {
                            bits: whole.bits | part.bits << to,
                            poison: whole.poison | part.poison << to,
                            marks: whole.marks | part.marks,
                        };
                        width = to + bits;
                    }
                    // LLVM's passes pad vectors with poison, and mean no more than those bits.
                    whole.poisoned_if(rules.is_reference && whole.is_poison(), width)
                })
            }
            Op::Pick(ref rows, bits) => sources.map_with_lane(false, |[index, ..], lane| {
                let chosen = rows
                    .get(index.bits.min(u32::MAX.into()) as usize)
                    .map(|&row| *frame.get(row, lane));
                let cell =
                    chosen.unwrap_or(Cell { poison: ones(bits), ..*frame.get(rows[0], lane) });
                cell.marked(if index.marks.is_empty() { Marks::empty() } else { Marks::LOOSE })
                    .poisoned_if(index.is_poison(), bits)
            }),
            Op::Replace { position, count, bits } => {
                sources.map_with_lane(false, |[index, new, old], lane| {
                    // Machine code would write to whatever register lies there.
                    if index.bits >= count || index.is_poison() || !index.marks.is_empty() {
                        self.refuse(
                            lane,
                            "it inserts an element at an index that is out of range or undefined",
                        );
                    }
                    picked(if index.bits == position { new } else { old }, old, index, bits, false)
                        .poisoned_if(index.bits >= count, bits)
                })
            }
            Op::Divide { is_signed, is_remainder, is_exact, bits } => {
                sources.map_with_lane(self.one_lane_will_do(&sources), |sources, lane| {
                    let divided =
                        integers::divided(sources[0].bits, sources[1].bits, bits, is_signed);
                    if divided.is_none() || sources[1].is_poison() {
                        self.refuse(lane, "a division overflows, or is by zero");
                    }
                    let (quotient, remainder) = divided.unwrap_or_default();
                    derived(
                        if is_remainder { remainder } else { quotient },
                        bits,
                        divided.is_none() || is_exact && remainder != 0,
                        sources,
                    )
                })
            }
            Op::CastSpace { from, to } if cast_address(0, from, to).is_none() => {
                return Err(Stop::unknown(format_args!(
                    "a cast from address space {from} to {to}"
                )));
            }
            Op::CastSpace { from, to } => sources.map(|[cell, ..]| {
                let cast = cast_address(cell.bits as u64, from, to);
                let bits = cast.map_or(cell.bits & ones(32), u128::from);
                Cell { bits, poison: 0, ..*cell }
                    .poisoned_if(cell.is_poison() || cast.is_none(), 64)
            }),
            Op::ThreadId(axis) => Values::from_fn(lanes, false, |lane| {
                Cell::known(self.run.input.thread_id(wave.index * self.size + lane, axis).into())
            }),
            Op::GroupId(axis) => {
                Values::alike(lanes, Cell::known(self.run.input.group_id[axis].into()))
            }
            _ => return Ok(None),
        }))
    }

    /// Whether the first lane can stand for all in a step that may refuse it. In a kernel one
    /// refusal ends the run; any other reference has to know each lane that has no result.
    pub fn one_lane_will_do(&self, sources: &Sources) -> bool {
        sources.are_alike() && (!self.rules.is_reference || self.run.subject.is_kernel())
    }

    fn exchange(&self, frame: &mut Frame, step: &Step, exec: u64, exchange: Exchange, bits: u32) {
        let source = |index: usize, lane| *frame.get(step.sources[index], lane);
        let wave = Lanes {
            source,
            exec,
            size: self.size,
            permute_span: self.run.subject.permute_span(),
            is_reference: self.rules.is_reference,
        };
        let written =
            if matches!(exchange, Exchange::SetInactive) { all_lanes(self.size) } else { exec };
        let marks = if frame.function.has_open_convergence { Marks::LOOSE } else { Marks::empty() };
        let cell = |lane| wave.apply(exchange, lane, bits).marked(marks);
        let values = Values::from_fn(written, exchange.is_uniform(), cell);
        frame.set(step.result, written, values);
    }

    fn jump(&mut self, frame: &mut Frame, step: &Step, edges: &[(u128, Edge)]) {
        let (mut rest, condition) = (std::mem::take(&mut frame.active), step.sources[0]);
        if self.rules.is_reference {
            lanes_of(rest).for_each(|lane| self.hangs_on(frame.get(condition, lane), lane));
        }
        for (index, (value, edge)) in edges.iter().enumerate() {
            let takes_it = |lane: &usize| frame.get(condition, *lane).bits == *value;
            let lanes = if index + 1 == edges.len() {
                rest
            } else {
                lanes_of(rest).filter(takes_it).fold(0, |lanes, lane| lanes | 1 << lane)
            };
            frame.follow(edge, lanes);
            rest &= !lanes;
        }
    }

    fn call(
        &mut self,
        wave: &mut Wave<'a>,
        step: &Step,
        arguments: &[Row],
        results: u32,
    ) -> Result<(), Stop> {
        let active = wave.frame.active;
        let address = |lane| wave.frame.get(step.sources[0], lane).bits;
        let is_callee = |function: &&Function| {
            function.results == results
                && lanes_of(active).all(|lane| address(lane) == function.address.into())
        };
        let callee = self.program.0.iter().find(is_callee).ok_or_else(Stop::no_callee)?;
        if wave.callers.len() >= MAX_CALL_DEPTH {
            return Err(Stop::OutOfSteps(active));
        }
        let mut frame = self.open(callee, active)?;
        for (row, &argument) in (callee.results..callee.rows).zip(arguments) {
            frame.set(row, active, wave.frame.values(argument));
        }
        wave.callers.push(std::mem::replace(&mut wave.frame, frame));
        Ok(())
    }
}
