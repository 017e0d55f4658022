//! The IR model and its steppers on text that LLVM printed.

use std::fmt::Write;

use fastrand::Rng;
use gfxstep::code::ir::{Function, Module, Opcode};
use gfxstep::code::mir;
use gfxstep::code::{IgnoreFlags, line, normalize_line};
use gfxstep::steppers::{Code, Outcome, Stepped};
use gfxstep::trace::{DecisionId, Mark};

use crate::generators::ir::{byte_vectors, random_cfgs};
use crate::steppers::support::{step_cancelled, step_without_llvm};
use crate::support::{EMBEDDED, TempDir, list_llvms, list_modules, run_llc};

const PASSES: [&str; 2] = ["lro", "structurize"];

pub fn print_with_llvm(llvm: &str, file: &str) -> Module {
    let output = run_llc(llvm, &[file, "-start-before=verify", "-stop-after=verify"]);
    Module::new(mir::File::new(output.expect_status(0).stdout).ir())
}

/// The fixtures and some random functions, as `llvm` prints them.
fn printed_modules(llvm: &str) -> Vec<Module> {
    let directory = TempDir::new();
    let mut files = list_modules("src/tests/fixtures/ir");
    files.extend([
        directory.write("a.ll", byte_vectors(3, 12)),
        directory.write("b.ll", random_cfgs(3, 24)),
    ]);
    files.iter().map(|file| print_with_llvm(llvm, file)).collect()
}

fn functions(module: &Module) -> impl Iterator<Item = Code<'_>> {
    let texts =
        module.definitions().iter().map(|definition| &module.text()[definition.range.clone()]);
    texts.map(|text| Code { text, module })
}

fn step(pass: &str, input: Code, release: u32, flips: &[DecisionId]) -> Stepped {
    step_without_llvm(pass, input, "gfx900", release, flips).unwrap()
}

/// Each function with each pass that takes it. A few have what a stepper refuses, such as a switch.
fn steppable(modules: &[Module]) -> Vec<(Code<'_>, &'static str)> {
    let all = modules.iter().flat_map(functions).flat_map(|code| PASSES.map(|pass| (code, pass)));
    let (taken, refused): (Vec<_>, Vec<_>) =
        all.partition(|&(code, pass)| step_without_llvm(pass, code, "gfx900", 23, &[]).is_ok());
    assert!(refused.len() * 10 <= taken.len(), "{} of the runs were refused", refused.len());
    taken
}

#[apply(test!)]
fn parse_then_print_gives_the_same_bytes() {
    for module in list_llvms().flat_map(|(_, llvm)| printed_modules(&llvm)) {
        for code in functions(&module) {
            let func = Function::parse(code.text, &module).unwrap();
            assert_eq!(func.to_string(), code.text);
            let is_typed = |inst| !func.is_opaque(inst) || func.opcode(inst) == Opcode::CallBr;
            assert!(func.all_insts().all(is_typed), "{}", code.text);
            assert_eq!(func.into_renumbered_text(), code.text);
        }
    }
}

#[apply(test!)]
fn the_listing_starts_as_the_input_and_ends_as_the_output() {
    for (code, pass) in steppable(&printed_modules(EMBEDDED)) {
        let Stepped { trace, outcome: Outcome::Code(output), .. } = step(pass, code, 23, &[])
        else {
            panic!("{pass} gave no code")
        };
        let listing = |step| {
            let lines = trace.code_at(step).filter(|(_, mark)| *mark != Mark::Removed);
            lines.map(|(line, _)| &*line.text).collect::<Vec<_>>()
        };
        let blind = |line: &str| {
            normalize_line(&format!("%{}", line::code(line)), IgnoreFlags::VALUE_NUMBERS)
                .into_owned()
        };
        assert!(listing(0).into_iter().map(line::code).eq(code.text.lines().map(line::code)));
        let last: Vec<_> = listing(trace.steps.len() - 1).into_iter().map(blind).collect();
        assert_eq!(last, output.lines().map(blind).collect::<Vec<_>>());
    }
}

#[apply(test!)]
fn any_decisions_can_be_flipped_together() {
    let mut random = Rng::with_seed(6);
    for (code, pass) in steppable(&printed_modules(EMBEDDED)) {
        let release = random.u32(19..=23);
        let plain = step(pass, code, release, &[]);
        for _ in 0..4 {
            let ids = plain.trace.decisions().map(|(_, decision)| decision.id.clone());
            let flips: Vec<_> = ids.filter(|_| random.u32(..3) == 0).collect();
            let flipped = step(pass, code, release, &flips);
            assert_eq!(
                flipped.trace.decisions().any(|(_, decision)| decision.flipped),
                !flips.is_empty()
            );
            Function::parse(flipped.code().unwrap(), code.module).unwrap();
        }
    }
}

#[apply(test!)]
fn a_cancelled_run_stops_at_once() {
    for (code, pass) in steppable(&printed_modules(EMBEDDED)) {
        let trace = step_cancelled(pass, code, "gfx900").unwrap().trace;
        assert!(trace.is_cut_short && trace.steps.len() == 1);
    }
}

#[apply(test!)]
fn deeply_nested_guards_need_no_stack() {
    const DEPTH: usize = 500;
    let mut text = "define void @f(i1 %c) {\n".to_owned();
    for level in 0..DEPTH {
        writeln!(text, "b{level}:\n  br i1 %c, label %b{}, label %exit", level + 1).unwrap();
    }
    writeln!(text, "b{DEPTH}:\n  br label %exit\nexit:\n  ret void\n}}").unwrap();
    let run =
        move || step("structurize", Code { text: &text, module: &Module::default() }, 23, &[]);
    let stepped =
        std::thread::Builder::new().stack_size(96 << 10).spawn(run).unwrap().join().unwrap();
    assert_eq!(stepped.code().unwrap().matches("\nFlow").count(), DEPTH - 1);
}
