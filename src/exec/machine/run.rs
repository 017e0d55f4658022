//! Taking the waves of a workgroup through their steps, each up to its next barrier in turn.

use super::registers::{Kind, Place, Registers};
use super::{Function, Name, Op, Program, Shown, entry};
use crate::exec::float::Mode;
use crate::exec::lanes::{addressed_lane, first_lane, has_lane, lanes_of};
use crate::exec::launch::Shared;
use crate::exec::memory::Memory;
use crate::exec::outcome::Outcome;
use crate::exec::program::Run;
use crate::exec::record::Part;
use crate::exec::shape::Scalar;
use crate::exec::{Executed, MAX_CALL_DEPTH, Produced, Recording, Stop, Turn};

/// One call of a function by one wave.
///
/// A callee works on a copy of the registers, and only its results come back. Until its prologue is
/// inserted it does not save the registers that its caller counts on.
struct Frame<'a> {
    function: &'a Function,
    registers: Registers,
    next: usize,
    incoming_stack: u64,
}

struct Wave<'a> {
    index: usize,
    frame: Frame<'a>,
    /// Each with the registers that its call returns.
    callers: Vec<(Frame<'a>, &'a [Place])>,
    mode: Mode,
    /// Once it has ended, the registers that its last instruction named.
    left: Option<&'a [Place]>,
}

struct World<'a> {
    program: &'a Program,
    run: Run<'a>,
    memory: Memory<'a>,
    steps: u64,
    blocks: Vec<bool>,
    recording: Option<&'a mut Recording>,
}

pub(super) fn workgroup<'a>(
    program: &'a Program,
    run: Run<'a>,
    recording: Option<&'a mut Recording>,
) -> Result<Outcome, Stop> {
    let (subject, function) = (run.subject, &program.0[0]);
    let memory = Memory::new(run.image, &subject.globals);
    let mut world = World {
        program,
        run,
        memory,
        steps: 0,
        blocks: vec![false; function.blocks.len()],
        recording,
    };
    let mut waves = Vec::new();
    for (index, exec) in run.input.waves(subject.wave()).enumerate() {
        let registers = entry::registers(run, index, exec, &mut world.memory)?;
        waves.push(Wave {
            index,
            frame: world.open(function, &registers),
            callers: Vec::new(),
            mode: subject.mode,
            left: None,
        });
    }
    while waves
        .iter_mut()
        .map(|wave| world.turn(wave))
        .collect::<Result<Vec<_>, _>>()?
        .contains(&Turn::AtBarrier)
    {}
    let returned =
        entry::returned(subject, &waves[0].frame.registers, waves[0].left.unwrap_or(&[]))?;
    Ok(Outcome::new(returned, world.memory, Shared::new(subject), world.steps, world.blocks))
}

impl<'a> World<'a> {
    /// Until the frame is laid out, the locals go above the incoming arguments and the stack pointer above them.
    fn open(&self, function: &'a Function, incoming: &Registers) -> Frame<'a> {
        let (mut registers, scale) =
            (incoming.for_function(&function.registers), self.run.subject.stack_scale());
        let incoming_stack = registers.get(Place::STACK_POINTER.into(), 0);
        let ([arguments, locals, alignment], start) = (function.stack, incoming_stack / scale);
        let first_local = (start + arguments).next_multiple_of(alignment);
        for local in &function.locals {
            registers.set(
                local.place,
                if local.is_argument { start } else { first_local }
                    .wrapping_add(local.offset as u64),
                0,
            );
        }
        if !function.locals.is_empty() {
            registers.set(
                Place::STACK_POINTER,
                (first_local + locals).next_multiple_of(16) * scale,
                0,
            );
        }
        Frame { function, registers, next: 0, incoming_stack }
    }

    fn turn(&mut self, wave: &mut Wave<'a>) -> Result<Turn, Stop> {
        while wave.left.is_none() {
            let Some(step) = wave.frame.function.steps.get(wave.frame.next) else {
                wave.leave(&[]);
                continue;
            };
            wave.frame.next += 1;
            self.steps += 1;
            let registers = &wave.frame.registers;
            let exec = if step.is_whole_wave { registers.all } else { registers.exec() };
            if self.steps > self.run.most_steps {
                return Err(Stop::OutOfSteps(u64::MAX));
            }
            let is_own = self.is_in_the_subject(wave);
            self.take(wave, &step.op, exec)?;
            if let (Some(recording), Some(shown), true) = (&mut self.recording, &step.shown, is_own)
            {
                recording.add(|| executed(shown, wave));
            }
            if matches!(step.op, Op::Barrier) {
                return Ok(Turn::AtBarrier);
            }
        }
        Ok(Turn::Ended)
    }

    fn take(&mut self, wave: &mut Wave<'a>, op: &'a Op, exec: u64) -> Result<(), Stop> {
        let registers = &mut wave.frame.registers;
        let scalar = |registers: &Registers, operand| registers.get(operand, first_lane(exec));
        match *op {
            Op::Nothing | Op::Barrier => {}
            Op::Enter(block) => {
                if exec != 0 && self.is_in_the_subject(wave) {
                    self.blocks[block] = true;
                }
            }
            Op::Copy { to, from } => registers.copy(to, from, exec),
            Op::Compute(ref compute) => compute.take(registers, exec, wave.mode),
            Op::Access(ref access) => {
                access.take(registers, &mut self.memory, exec, wave.index * registers.wave)?;
            }
            Op::ReadLane { to, from, lane } => {
                let lane = lane.map_or(first_lane(exec), |lane| {
                    scalar(registers, lane) as usize % registers.wave
                });
                registers.set(to, registers.get(from, lane), exec);
            }
            Op::WriteLane { to, from, lane } => {
                let lane = scalar(registers, lane) as usize % registers.wave;
                registers.write(to, &[scalar(registers, from); 64], 1 << lane);
            }
            Op::Permute { to, from, address, offset, scatters } => {
                let (data, addresses, mut values) =
                    (registers.read(from), registers.read(address), [0; 64]);
                for lane in lanes_of(exec) {
                    let other = addressed_lane(
                        addresses[lane].wrapping_add(offset),
                        lane,
                        self.run.subject.permute_span(),
                    );
                    let (from, to) = if scatters { (lane, other) } else { (other, lane) };
                    values[to] = if has_lane(exec, from) { data[from] } else { 0 };
                }
                registers.write(to, &values, exec);
            }
            Op::Indexed(ref indexed) => indexed.take(registers, exec),
            Op::Branch { mask, wants_any, target } => {
                let (bits, is_scc) =
                    (registers.mask(mask), mask == Place::scc(registers.wave).into());
                if wants_any
                    == if is_scc { bits == registers.all || bits & exec != 0 } else { bits != 0 }
                {
                    wave.frame.next = wave.frame.function.blocks[target];
                }
            }
            Op::Call { callee, ref results } => {
                if wave.callers.len() > MAX_CALL_DEPTH {
                    return Err(Stop::TooLarge);
                }
                let frame = self.open(self.function_at(scalar(registers, callee))?, registers);
                self.steps += frame.registers.len() as u64 / 64;
                wave.callers.push((std::mem::replace(&mut wave.frame, frame), results));
            }
            Op::TailCall(callee) => {
                registers.set(Place::STACK_POINTER, wave.frame.incoming_stack, 0);
                wave.frame = self.open(self.function_at(scalar(registers, callee))?, registers);
                self.steps += wave.frame.registers.len() as u64 / 64;
            }
            Op::Return(ref named) => wave.leave(named),
            Op::EndProgram(ref named) => wave.left = Some(named),
            Op::SetMode { from, shift, bits } => {
                let mask = (((1_u64 << bits) - 1) << shift) as u32;
                wave.mode.register =
                    wave.mode.register & !mask | (scalar(registers, from) as u32) << shift & mask;
                if wave.mode.register & Mode::ROUNDING != 0 {
                    return Err(Stop::unknown("a rounding mode other than to nearest"));
                }
            }
            Op::GetMode { to, shift, bits } => {
                registers.set(to, u64::from(wave.mode.register >> shift) & ((1 << bits) - 1), exec);
            }
            Op::Stop(Stop::Trap) if exec == 0 => {}
            Op::Stop(ref stop) => return Err(stop.clone()),
        }
        Ok(())
    }

    fn is_in_the_subject(&self, wave: &Wave) -> bool {
        wave.callers.is_empty() && wave.frame.function.address == self.program.0[0].address
    }

    fn function_at(&self, address: u64) -> Result<&'a Function, Stop> {
        let found = self.program.0.iter().find(|function| function.address == address);
        found.ok_or_else(Stop::no_callee)
    }
}

impl<'a> Wave<'a> {
    fn leave(&mut self, named: &'a [Place]) {
        let Some((caller, results)) = self.callers.pop() else {
            self.left = Some(named);
            return;
        };
        let callee = std::mem::replace(&mut self.frame, caller).registers;
        for &place in results.iter().chain(&[Place::exec(callee.wave)]) {
            self.frame.registers.receive(&callee, place);
        }
    }
}

fn executed(shown: &Shown, wave: &Wave) -> Executed {
    let registers = &wave.frame.registers;
    let produced = |(name, place): &(Name, Place)| {
        let name = match name {
            Name::Virtual(name, None) => name.clone(),
            Name::Virtual(name, Some(lanes)) => format!("{name}.{lanes}").into(),
            Name::Physical(reg) => reg.to_string().into(),
            Name::Stored => Produced::STORED.into(),
        };
        let lanes = || 0..registers.wave;
        let whole = |part: Place| {
            Part::new(
                Scalar::Int(part.bits),
                lanes().map(|lane| Some(registers.get(part.into(), lane).into())),
            )
        };
        let parts = if place.kind == Kind::LaneBits || *place == Place::scc(registers.wave) {
            let mask = registers.mask((*place).into());
            vec![Part::new(Scalar::Int(1), lanes().map(|lane| Some(has_lane(mask, lane).into())))]
        } else if place.bits <= 64 {
            vec![whole(*place)]
        } else {
            place.words().map(whole).collect()
        };
        Produced { name, parts }
    };
    Executed {
        line: shown.line,
        wave: wave.index,
        exec: registers.exec(),
        values: shown.values.iter().map(produced).collect(),
    }
}
