//! Damaged and odd code, run by the interpreter. It may refuse any, but must end and never panic.

use fastrand::Rng;
use gfxstep::code::{Language, ir, mir};
use gfxstep::exec::{Fixed, Follower, Listing, Modules, Program, Stop, Subject, Trial};
use gfxstep::gpu::{Bank, Classes, Opcode, PhysReg, Takes};
use gfxstep::timeline::Snapshot;

use crate::fuzz::parsers::{EDGE_CASE_NUMBERS, fuzz};
use crate::generators::programs::programs;
use crate::interpreter::semantics::{RELEASE, document, target};
use crate::support::{EMBEDDED, TempDir, run_llc};

const GPUS: [&str; 5] = ["gfx803", "gfx900", "gfx942", "gfx1100", "gfx1201"];
const MOST_STEPS: u64 = 1000;

/// Each function of our own modules, with all that it refers to.
fn modules() -> Vec<String> {
    let texts = [
        &programs(5, 8),
        include_str!("../fixtures/run/open.ll"),
        include_str!("../fixtures/run/beyond.ll"),
        include_str!("../fixtures/run/odd.ll"),
    ];
    let apart = |text| {
        let module = ir::Module::new(text);
        module
            .definitions()
            .iter()
            .map(|definition| module.extract(&[&definition.name]))
            .collect::<Vec<_>>()
    };
    texts.into_iter().flat_map(apart).collect()
}

/// Runs `reference`, and then `later` as a snapshot after it. False if the first has no result.
fn compare(
    random: &mut Rng,
    subject: &Subject,
    reference: &Program,
    later: Option<Program>,
) -> bool {
    let Ok(mut first) = Trial::unjudged(subject, random.u64(..), &Fixed::default()) else {
        return false;
    };
    // A few lanes find nearly as much as all, in far less time.
    if random.u32(..10) > 0 {
        first.input.group = if subject.is_kernel() { [3, 1, 1] } else { first.input.group };
        first.input.exec &= if subject.is_kernel() { u64::MAX } else { 3 | 1 << random.u32(..64) };
    }
    let trial = Trial::new(subject, reference, first.input.clone(), MOST_STEPS);
    let is_endless = matches!(trial, Err(Stop::OutOfSteps(_)));
    match (&trial, later.filter(|_| !is_endless)) {
        (Ok(trial), Some(later)) if random.u32(..4) > 0 => {
            Follower::new(subject, trial).judge(&later);
        }
        (_, Some(later)) => drop(first.record(subject, &later)),
        (_, None) => {}
    }
    trial.is_ok()
}

fn program(
    subject: &Subject,
    modules: &Modules,
    language: Language,
    texts: &[(&str, &str)],
) -> Option<Program> {
    let codes: Vec<_> = texts.iter().map(|(_, text)| Snapshot::from_text(language, text)).collect();
    let listings: Vec<_> = std::iter::zip(texts, &codes)
        .map(|((function, _), code)| Listing { function, lines: &code.lines })
        .collect();
    Program::new(subject, modules, language, &listings, texts[0].1.contains("SI_IF")).ok()
}

#[apply(test!)]
fn ir() {
    fuzz("running IR", &modules(), 100, |random, _, mutated| {
        let module = ir::Module::new(mutated);
        let (modules, target) = (Modules::new(&module, None), target(random.choice(GPUS).unwrap()));
        // The function that the module was made for comes after its callees.
        let texts: Vec<_> = module
            .definitions()
            .iter()
            .rev()
            .map(|definition| (&*definition.name, &mutated[definition.range.clone()]))
            .collect();
        let Some(Ok(subject)) =
            texts.first().map(|(name, _)| Subject::from_ir(name, &modules, None, target))
        else {
            return false;
        };
        let later = program(&subject, &modules, Language::Ir, &texts);
        Program::reference(&subject, &modules)
            .is_ok_and(|reference| compare(random, &subject, &reference, later))
    });
}

#[apply(test!)]
fn machine_code() {
    let directory = TempDir::new();
    let text = programs(6, 4) + include_str!("../fixtures/run/odd.ll");
    let (file, module) = (directory.write("all.ll", &text), ir::Module::new(text));
    let stops = [
        ("gfx900", "-O3", "amdgpu-isel"),
        ("gfx942", "-O0", "si-lower-sgpr-spills"),
        ("gfx1100", "-O3", "si-insert-waitcnts"),
    ];
    let files = stops.map(|(cpu, level, pass)| {
        let options: [&str; 4] =
            [&file, &format!("-mcpu={cpu}"), level, &format!("-stop-after={pass}")];
        let printed = run_llc(EMBEDDED, &options).expect_status(0).stdout;
        (cpu, mir::File::new(printed))
    });
    let documents = files.iter().flat_map(|(cpu, file)| {
        file.functions().iter().map(move |document| {
            (*cpu, file, &*document.name, file.function(&document.name).unwrap())
        })
    });
    // Most lines of a document say nothing to the interpreter.
    let is_read = |line: &&str| {
        !line.contains("preferred-register")
            && !line.ends_with(['\'', ']'])
            && !line.ends_with(" false")
    };
    let seeds: Vec<String> = documents
        .clone()
        .map(|(.., text)| text.lines().filter(is_read).flat_map(|line| [line, "\n"]).collect())
        .collect();
    let modules = Modules::new(&module, None);
    fuzz("running MIR", &seeds, 100, |random, seed, mutated| {
        let position = seeds.iter().position(|text| text == seed).unwrap();
        let (cpu, file, name, _) = documents.clone().nth(position).unwrap();
        let Ok(function) = mir::Function::parse(mutated) else { return false };
        let from_ir = Subject::from_ir(name, &modules, Some(&function), target(cpu))
            .ok()
            .filter(|_| random.bool());
        let is_bare = from_ir.is_none();
        let subject =
            from_ir.unwrap_or_else(|| Subject::from_mir(name, &modules, &function, target(cpu)));
        let callees =
            subject.callees().iter().map(|callee| (&**callee, file.function(callee).unwrap()));
        let texts: Vec<_> = [(name, mutated)].into_iter().chain(callees).collect();
        let machine = || program(&subject, &modules, Language::Mir, &texts);
        let reference =
            if is_bare { machine() } else { Program::reference(&subject, &modules).ok() };
        reference.is_some_and(|reference| compare(random, &subject, &reference, machine()))
    });
}

/// An instruction with as many operands as its opcode takes, and any values in them.
fn instruction(random: &mut Rng, opcode: &Opcode) -> String {
    let form = opcode.form(RELEASE).unwrap();
    let operand = |(index, field): (usize, &gfxstep::gpu::Field)| {
        let is_odd = random.u32(..12) == 0;
        match field.takes {
            Takes::Register(Classes { plain, .. }) | Takes::Value(Classes { plain, .. }, ..)
                if !is_odd || index < form.results =>
            {
                let bank = if plain.is_scalar() { Bank::Sgpr } else { Bank::Vgpr };
                let bits = if is_odd { 16 << random.u32(..4) } else { plain.bits.max(16) };
                PhysReg::new(bank, random.u16(..4), bits).to_string()
            }
            _ if index < form.results || is_odd && random.bool() => "$vgpr1".to_owned(),
            _ if is_odd || random.u32(..4) == 0 => {
                random.choice(EDGE_CASE_NUMBERS).unwrap().to_string()
            }
            _ => "0".to_owned(),
        }
    };
    let operands: Vec<String> = form.fields.iter().enumerate().map(operand).collect();
    let (results, sources) = operands.split_at(form.results);
    let equals = if results.is_empty() { "" } else { " = " };
    format!("{}{equals}{opcode} {}", results.join(", "), sources.join(", "))
}

#[apply(test!)]
fn any_opcode() {
    let mut opcodes: Vec<Opcode> =
        Opcode::listed().filter(|opcode| opcode.form(RELEASE).is_some()).collect();
    opcodes.sort_by_key(ToString::to_string);
    let rows =
        include_str!("../fixtures/run/opcodes.txt").lines().filter(|row| !row.starts_with('#'));
    let seeds: Vec<String> =
        rows.filter_map(|row| Some(row.split_once('|')?.0.trim().to_owned())).collect();
    let module = ir::Module::default();
    let modules = Modules::new(&module, None);
    fuzz("running any opcode", &seeds, 400, |random, _, mutated| {
        let opcode = random.choice(&opcodes).unwrap();
        let code = if random.u32(..4) == 0 {
            mutated.replace('\n', "; ")
        } else {
            instruction(random, opcode)
        };
        let text = document(&code);
        let Ok(function) = mir::Function::parse(&text) else { return false };
        let subject =
            Subject::from_mir("f", &modules, &function, target(random.choice(GPUS).unwrap()));
        let machine = || program(&subject, &modules, Language::Mir, &[("f", &text)]);
        machine().is_some_and(|reference| compare(random, &subject, &reference, machine()))
    });
}
