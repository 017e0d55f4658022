//! The calling conventions: what a wave's registers hold at the start, and where its result is.

use super::registers::{Place, Registers};
use crate::exec::Stop;
use crate::exec::cell::{Cell, signed};
use crate::exec::float::Format;
use crate::exec::lanes::lanes_of;
use crate::exec::memory::{self, DISPATCH, KERNEL_ARGUMENTS, Memory, QUEUE, STACK};
use crate::exec::outcome::Returned;
use crate::exec::program::Run;
use crate::exec::shape::{Leaf, Scalar};
use crate::exec::subject::{Convention, Extension, Subject};
use crate::gpu::Bank;

/// The last VGPR of a function's arguments holds the work-item ids.
const ARGUMENT_VGPRS: u32 = 31;
const ARGUMENT_SGPRS: u32 = 30;
const RESULT_VGPRS: u32 = 32;
const USER_SGPRS: u32 = 16;
const SYSTEM_SGPRS: [&str; 3] = ["workGroup", "privateSegmentWave", "LDSKernelId"];

/// Up to 32 bits of a scalar, on their way in or out.
struct Piece {
    leaf: usize,
    /// Where they start in the scalar.
    from: u32,
    /// The register, counted from the value's first, and where in it.
    register: u32,
    shift: u32,
    bits: u32,
}

/// Two 16-bit elements of a vector share a register. Anything else has its own.
fn pieces(leaves: &[Leaf], subject: &Subject) -> Result<Vec<Piece>, Stop> {
    let (mut pieces, mut next) = (Vec::new(), 0);
    for (index, leaf) in leaves.iter().enumerate() {
        let bits = leaf.scalar.bits();
        if bits == 16
            && subject.target.gpu.generation < 8
            && (leaf.element.is_some() || leaf.scalar != Scalar::Int(16))
        {
            return Err(Stop::unknown("how this GPU passes 16-bit values"));
        }
        let is_upper = bits == 16 && leaf.element.is_some_and(|element| element % 2 == 1);
        for from in (0..bits).step_by(32) {
            next += u32::from(!is_upper);
            pieces.push(Piece {
                leaf: index,
                from,
                register: next - 1,
                shift: if is_upper { 16 } else { 0 },
                bits: (bits - from).min(32),
            });
        }
    }
    Ok(pieces)
}

pub fn registers(run: Run, wave: usize, exec: u64, memory: &mut Memory) -> Result<Registers, Stop> {
    let (subject, size) = (run.subject, run.subject.wave());
    let mut registers = Registers::new(size, run.junk);
    registers.set(Place::exec(size), exec, 0);
    let stack = match subject.convention {
        Convention::Kernel | Convention::Shader => 0,
        // What hangs on the stack's place is then left open.
        Convention::Bare => STACK + run.junk * 0x1100,
        Convention::Function | Convention::Graphics => STACK,
    };
    registers.set(Place::STACK_POINTER, stack * subject.stack_scale(), 0);
    if subject.is_kernel() {
        preload_arguments(subject, &mut registers, memory);
    }
    preload(run, wave, &mut registers);
    match subject.convention {
        Convention::Kernel => {}
        Convention::Bare => pass_live_ins(run, &mut registers),
        _ => pass_arguments(run, exec, &mut registers, memory)?,
    }
    Ok(registers)
}

/// A kernel's first arguments may follow the other user SGPRs.
fn preload_arguments(subject: &Subject, registers: &mut Registers, memory: &mut Memory) {
    let user = subject.preloaded.iter().filter(|it| {
        it.reg.bank == Bank::Sgpr && !SYSTEM_SGPRS.iter().any(|name| it.name.starts_with(name))
    });
    let user = user.filter(|it| !it.name.starts_with("firstKernArg"));
    let first = user.map(|it| u32::from(it.reg.first() + it.reg.bits / 32)).max().unwrap_or(0);
    for (number, at) in (first..USER_SGPRS).zip((KERNEL_ARGUMENTS..).step_by(4)) {
        registers.set(Place::sgpr(number), memory.read(at, 4) as u64, 0);
    }
}

fn preload(run: Run, wave: usize, registers: &mut Registers) {
    let (Run { subject, input, .. }, size) = (run, registers.wave);
    let [x, y, z] = input.group_id.map(u64::from);
    if subject.target.gpu.generation >= 12 {
        for (number, value) in [(9, x), (7, z << 16 | y), (8, (wave as u64) << 25)] {
            registers.set(Place::ttmp(number), value, 0);
        }
    }
    let places = || {
        subject.preloaded.iter().filter_map(|it| Some((it, Place::from_physical(it.reg, size)?)))
    };
    for (_, place) in places().filter(|(it, _)| it.name.starts_with("workItemID")) {
        registers.set(place, 0, registers.all);
    }
    for (preloaded, place) in places() {
        let value = match preloaded.name.as_str() {
            "dispatchPtr" => DISPATCH,
            "queuePtr" => QUEUE,
            "kernargSegmentPtr" => KERNEL_ARGUMENTS,
            "implicitArgPtr" => subject.implicit_arguments(),
            "workGroupIDX" => x,
            "workGroupIDY" => y,
            "workGroupIDZ" => z,
            name => {
                if let Some(axis) =
                    ["workItemIDX", "workItemIDY", "workItemIDZ"].iter().position(|it| *it == name)
                {
                    let id = |lane| {
                        u64::from(input.thread_id(wave * size + lane, axis)) << preloaded.shift
                    };
                    let ids =
                        std::array::from_fn(|lane| registers.get(place.into(), lane) | id(lane));
                    registers.write(place, &ids, registers.all);
                }
                continue;
            }
        };
        registers.set(place, value, 0);
    }
}

fn pass_live_ins(run: Run, registers: &mut Registers) {
    let size = registers.wave;
    for (parameter, values) in run.subject.parameters.iter().zip(&run.input.values) {
        let Some(place) = parameter.register.and_then(|reg| Place::from_physical(reg, size)) else {
            continue;
        };
        if place == Place::scc(size) {
            registers.set(place, (values[0][0] as u64).wrapping_neg(), 0);
            continue;
        }
        for (word, lanes) in
            place.words().zip(values).filter(|(word, _)| *word != Place::STACK_POINTER)
        {
            if parameter.is_uniform {
                registers.set(word, lanes[0] as u64, 0);
            } else {
                registers.write(
                    word,
                    &std::array::from_fn(|lane| lanes[lane % size] as u64),
                    registers.all,
                );
            }
        }
    }
}

fn pass_arguments(
    run: Run,
    exec: u64,
    registers: &mut Registers,
    memory: &mut Memory,
) -> Result<(), Stop> {
    let (subject, size) = (run.subject, registers.wave);
    let is_shader = subject.convention == Convention::Shader;
    let is_free = |number: &u32| {
        let taken = subject.preloaded.iter().filter(|it| it.reg.bank == Bank::Sgpr);
        is_shader
            || !taken
                .map(|it| u32::from(it.reg.first())..u32::from(it.reg.first() + it.reg.bits / 32))
                .any(|range| range.contains(number))
    };
    let sgprs: Vec<u32> = (0..ARGUMENT_SGPRS).filter(is_free).collect();
    let (mut next, mut has_skipped) = ([0, 0], false);
    for (parameter, values) in subject.parameters.iter().zip(&run.input.values) {
        // The hardware leaves out those inputs of a pixel shader that are not asked for.
        let may_be_skipped = subject.is_pixel_shader && !parameter.is_uniform;
        if may_be_skipped && has_skipped && parameter.is_used
            || parameter.is_uniform && subject.convention == Convention::Graphics
        {
            return Err(Stop::unknown(format_args!("where {} is passed", parameter.name)));
        }
        has_skipped |= may_be_skipped && !parameter.is_used;
        let (pieces, first) =
            (pieces(&parameter.leaves, subject)?, &mut next[usize::from(parameter.is_uniform)]);
        for piece in &pieces {
            let (leaf, number) = (&parameter.leaves[piece.leaf], *first + piece.register);
            let is_extended = parameter.extension != Extension::Junk && leaf.element.is_none();
            let bits = if is_extended { 32 } else { piece.bits };
            let words = std::array::from_fn(|lane| {
                let value = values[piece.leaf][lane % size];
                (if parameter.extension == Extension::Sign {
                    signed(value, leaf.scalar.bits()) as u128
                } else {
                    value
                } >> piece.from) as u64
            });
            if parameter.is_uniform {
                let sgpr = sgprs
                    .get(number as usize)
                    .ok_or_else(|| Stop::unknown("so many `inreg` arguments"))?;
                registers.set(Place::sgpr(*sgpr).part(piece.shift, bits), words[0], 0);
            } else if number < ARGUMENT_VGPRS {
                registers.write(Place::vgpr(number).part(piece.shift, bits), &words, exec);
            } else if subject.convention == Convention::Function && leaf.scalar.bits() >= 32 {
                let address = STACK + 4 * u64::from(number - ARGUMENT_VGPRS);
                lanes_of(exec).for_each(|lane| {
                    memory.store(
                        memory::scratch_key(address, lane),
                        4,
                        &Cell::known(words[lane].into()),
                        lane,
                    );
                });
            } else {
                return Err(Stop::unknown(format_args!("where {} is passed", parameter.name)));
            }
        }
        *first += pieces.last().map_or(0, |last| last.register + 1);
    }
    Ok(())
}

/// `named` are the registers that the last instruction named, which is all that bare MIR returns.
pub fn returned(
    subject: &Subject,
    registers: &Registers,
    named: &[Place],
) -> Result<Vec<Returned>, Stop> {
    let lanes = |place: Place| {
        (0..registers.wave).map(move |lane| u128::from(registers.get(place.into(), lane)))
    };
    if subject.convention == Convention::Bare {
        let words = named.iter().flat_map(|place| place.words());
        return Ok(words
            .map(|word| Returned { bits: word.bits, lanes: lanes(word).map(Cell::known).collect() })
            .collect());
    }
    let blank = |leaf| Returned {
        bits: subject.returned_bits(leaf),
        lanes: vec![Cell::default(); registers.wave],
    };
    let mut returned: Vec<Returned> = subject.result.iter().map(blank).collect();
    for piece in pieces(&subject.result, subject)? {
        let is_float = matches!(
            subject.result[piece.leaf].scalar,
            Scalar::Float(Format::Half | Format::Single)
        );
        if piece.register >= RESULT_VGPRS || subject.convention == Convention::Shader && !is_float {
            return Err(Stop::unknown("where the result is passed"));
        }
        let part = &mut returned[piece.leaf];
        let place = Place::vgpr(piece.register).part(piece.shift, (part.bits - piece.from).min(32));
        part.lanes
            .iter_mut()
            .zip(lanes(place))
            .for_each(|(cell, word)| cell.bits |= word << piece.from);
    }
    Ok(returned)
}
