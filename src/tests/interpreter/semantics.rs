//! The interpreter by itself: machine code against the ISA manuals, scalar IR against `lli`, and
//! IR that LLVM would refuse.

use std::fmt::Write;
use std::process::Command;

use gfxstep::cancel::CancellationToken;
use gfxstep::code::{Language, ir, mir};
use gfxstep::exec::{
    Compared, Fixed, Listing, Modules, Program, Search, Stop, Subject, Target, Trial,
};
use gfxstep::gpu::Gpu;
use gfxstep::timeline::Snapshot;
use regex::{Captures, regex};

use crate::generators::programs::scalar_programs;
use crate::support::{TempDir, require_tool, run};

/// The LLVM release whose operand forms the hand-written instructions use.
pub const RELEASE: u32 = 23;

pub fn target(cpu: &str) -> Target {
    let (triple, gpu) = ("amdgcn-amd-amdhsa".to_owned(), Gpu::new(cpu, "", RELEASE));
    Target { gpu, triple, features: String::new(), options: Vec::new() }
}

/// A row's instructions as MIR, with its short names spelled out.
pub fn document(instructions: &str) -> String {
    let spelled =
        regex!(r"\b([vs])(\d\d?)(?::(\d\d?))?\b").replace_all(instructions, |name: &Captures| {
            let [first, last] =
                [2, name.get(3).map_or(2, |_| 3)].map(|at| name[at].parse::<u32>().unwrap());
            format!(
                "${}",
                (first..=last)
                    .map(|number| format!("{}gpr{number}", &name[1]))
                    .collect::<Vec<_>>()
                    .join("_")
            )
        });
    let body = spelled.replace('+', "implicit-def $").replace("; ", "\n    ");
    format!(
        "name: f\nbody: |\n  bb.0:\n    liveins: $vgpr0, $vgpr1, $vgpr2, $vgpr3, $sgpr0, $sgpr1, $sgpr2, $sgpr3
    $vgpr8 = V_MBCNT_LO_U32_B32_e64 -1, 0\n    $vgpr8 = V_MBCNT_HI_U32_B32_e64 -1, $vgpr8\n    {body}\n"
    )
}

fn decoded(cpu: &str, instructions: &str) -> Result<(Subject, Program), Stop> {
    let (text, module) = (document(instructions), ir::Module::default());
    let modules = Modules::new(&module, None);
    let subject =
        Subject::from_mir("f", &modules, &mir::Function::parse(&text).unwrap(), target(cpu));
    let code = Snapshot::from_text(Language::Mir, &text);
    let listing = Listing { function: "f", lines: &code.lines };
    let program = Program::new(&subject, &modules, Language::Mir, &[listing], false)?;
    Ok((subject, program))
}

/// The values of the last instruction.
fn machine_values(
    cpu: &str,
    instructions: &str,
    inputs: &str,
    lane: usize,
) -> Result<Vec<u128>, Stop> {
    let (subject, program) = decoded(cpu, instructions)?;
    let inputs: Vec<String> =
        inputs.split_whitespace().chain(["0"; 4]).take(4).map(str::to_owned).collect();
    let fixed = Fixed::parse(&[inputs.clone(), inputs].concat(), &subject).unwrap();
    let (recording, stop) = Trial::unjudged(&subject, 0, &fixed)?.record(&subject, &program);
    let last = recording.steps.iter().max_by_key(|step| step.line).unwrap();
    stop.map_or(Ok(last.values.iter().flat_map(|value| value.bits(lane).flatten()).collect()), Err)
}

#[apply(test!)]
fn each_group_of_opcodes_computes_what_the_manuals_say() {
    let number = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16).unwrap(),
        None if text.contains('.') => text.parse::<f32>().unwrap().to_bits().into(),
        None => text.parse().unwrap(),
    };
    let (mut cpu, mut mistakes) = ("", Vec::new());
    for row in include_str!("../fixtures/run/opcodes.txt")
        .lines()
        .filter(|row| !row.is_empty() && !row.starts_with('#'))
    {
        let [instructions, inputs, values] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            cpu = row.strip_prefix("gpu ").unwrap();
            continue;
        };
        let (lane, values) =
            values.strip_prefix('@').map_or(("0", values), |rest| rest.split_once(' ').unwrap());
        let got = machine_values(cpu, instructions, inputs, lane.parse().unwrap());
        let is_right = match &got {
            Ok(got) => {
                values != "unknown" && *got == values.split(' ').map(number).collect::<Vec<_>>()
            }
            Err(stop) => values == "unknown" && matches!(stop, Stop::Unknown(_)),
        };
        mistakes.extend((!is_right).then(|| format!("{cpu}: {row}\n  gives {got:x?}")));
    }
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

/// What lane 0 returns from a function of `body`, whose `%x` is 5 and whose `%r` is its result.
fn ir_result(body: &str) -> Result<Option<u128>, Stop> {
    let body = body.replace("; ", "\n  ");
    let module =
        ir::Module::new(format!("define i32 @f(i32 %x) {{\nentry:\n  {body}\n  ret i32 %r\n}}\n"));
    let modules = Modules::new(&module, None);
    let subject = Subject::from_ir("f", &modules, None, target("gfx900"))?;
    let fixed = Fixed::parse(&["5".to_owned()], &subject).unwrap();
    let program = Program::reference(&subject, &modules)?;
    let (recording, stop) = Trial::unjudged(&subject, 0, &fixed)?.record(&subject, &program);
    stop.map_or_else(|| Ok(recording.steps.last().unwrap().values[0].bits(0).next().flatten()), Err)
}

#[apply(test!)]
fn an_operand_that_is_mistyped_empty_or_missing_is_refused_by_name() {
    for (body, what) in [
        ("%r = extractelement <2 x i32> %x, i32 1", "%x as <2 x i32>"),
        ("%wide = zext i32 %x to i64; %r = add i32 %wide, 1", "%wide as i32"),
        ("%none = freeze {} zeroinitializer; %r = select i1 %none, i32 1, i32 2", "%none as i1"),
        ("br label %next\nnext:; %r = phi float [ %x, %entry ]", "%x as float"),
        ("call void @llvm.assume({} zeroinitializer); %r = add i32 %x, 1", "@llvm.assume"),
        ("%r = call i1 @llvm.amdgcn.class.f32(float 1.0)", "@llvm.amdgcn.class.f32"),
    ] {
        assert_eq!(ir_result(body), Err(Stop::unknown(what)), "{body}");
    }
}

#[apply(test!)]
fn an_instruction_with_nothing_to_compute_is_passed_over() {
    for idle in [
        "%none = extractelement <2 x {}> zeroinitializer, i32 %x",
        "%none = atomicrmw xchg ptr addrspace(1) null, {} zeroinitializer monotonic",
        "call void @llvm.stacksave()",
        "%none = call i32 @llvm.amdgcn.strict.wwm.i32()",
    ] {
        assert_eq!(ir_result(&format!("{idle}; %r = add i32 %x, 1")), Ok(Some(6)), "{idle}");
    }
}

#[apply(test!)]
fn a_byte_type_keeps_its_bits() {
    let result = ir_result("%bytes = bitcast i32 %x to b32; %r = bitcast b32 %bytes to i32");
    assert_eq!(result, Ok(Some(5)));
}

#[apply(test!)]
fn the_widest_exponent_gives_infinity() {
    let scaled = format!("%y = call float @llvm.ldexp.f32.i128(float 3.0, i128 {})", i128::MAX);
    let result = ir_result(&format!("{scaled}; %r = bitcast float %y to i32"));
    assert_eq!(result, Ok(Some(f32::INFINITY.to_bits().into())));
}

#[apply(test!)]
fn scalar_ir_computes_what_lli_does() {
    const FUNCTIONS: usize = 60;
    let lli = require_tool("lli", 22);
    let (text, mut random) = (scalar_programs(1, FUNCTIONS), fastrand::Rng::with_seed(1));
    let module = ir::Module::new(text.as_str());
    let (modules, mut calls, mut actual) = (Modules::new(&module, None), String::new(), Vec::new());
    for function in (0..FUNCTIONS).map(|index| format!("f{index}")) {
        let subject = Subject::from_ir(&function, &modules, None, target("gfx1100")).unwrap();
        let reference = Program::reference(&subject, &modules).unwrap();
        for _ in 0..4 {
            let [a, b] =
                [(); 2].map(|()| random.i64(..) >> random.choice([0, 31, 48, 60]).unwrap());
            let fixed = Fixed::parse(&[a.to_string(), b.to_string()], &subject).unwrap();
            let mut input = Trial::unjudged(&subject, 0, &fixed).unwrap().input;
            input.exec = 1;
            // Only a result that the language fixes can be compared.
            let Some(trial) = Trial::new(&subject, &reference, input, 10_000)
                .ok()
                .filter(|trial| trial.bytes == Compared { all: 8, inexact: 0 })
            else {
                continue;
            };
            let (recording, call) =
                (trial.record(&subject, &reference).0, format!("@{function}(i64 {a}, i64 {b})"));
            let result =
                recording.steps.last().unwrap().values[0].bits(0).next().flatten().unwrap();
            writeln!(
                calls,
                "  %r{0} = call i64 {call}\n  call i32 (ptr, ...) @printf(ptr @line, i64 %r{0})",
                actual.len()
            )
            .unwrap();
            actual.push((call, format!("{result:x}")));
        }
    }
    let main = format!(
        "@line = constant [5 x i8] c\"%lx\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\ndefine i32 @main() {{\n{calls}  ret i32 0\n}}\n"
    );
    let directory = TempDir::new();
    let printed = run(Command::new(lli).args(["-O0", &directory.write("all.ll", text + &main)]))
        .expect_status(0)
        .stdout;
    assert!(
        actual.len() > 2 * FUNCTIONS && printed.lines().count() == actual.len(),
        "{} results",
        actual.len()
    );
    for ((call, actual), expected) in actual.iter().zip(printed.lines()) {
        assert_eq!(actual, expected, "{call}");
    }
}

#[apply(test!)]
fn only_code_that_runs_alike_is_equal() {
    let is_equal = |other| {
        let [plain, other] =
            ["v4 = V_ADD_F32_e32 v0, v1", other].map(|text| decoded("gfx900", text).unwrap().1);
        plain == other
    };
    assert!(is_equal("S_WAITCNT 0; v4 = V_ADD_F32_e64 0, killed v0, 0, v1, 0, 0"));
    for other in [
        "v4 = V_SUB_F32_e32 v0, v1",
        "v4 = V_ADD_F32_e32 v0, v2",
        "v4 = V_ADD_F32_e64 1, v0, 0, v1, 0, 0",
        "v4 = V_ADD_F32_e64 0, v0, 0, v1, 1, 0",
    ] {
        assert!(!is_equal(other), "{other}");
    }
}

#[apply(test!)]
fn the_search_finds_the_same_inputs_on_any_number_of_threads() {
    let module = ir::Module::new(include_str!("../fixtures/run/odd.ll"));
    let modules = Modules::new(&module, None);
    let subject = Subject::from_ir("countdown", &modules, None, target("gfx1100")).unwrap();
    let reference = Program::reference(&subject, &modules).unwrap();
    let [alone, shared] = [1, 4].map(|count| {
        let at_once = |work: &(dyn Fn() + Sync)| {
            std::thread::scope(|threads| (0..count).for_each(|_| drop(threads.spawn(work))));
        };
        let search = Search::new(
            &subject,
            &reference,
            0,
            &Fixed::default(),
            &CancellationToken::default(),
            at_once,
        );
        search.trials.into_iter().map(|trial| trial.input).collect::<Vec<_>>()
    });
    assert!(alone.len() > 3 && alone == shared);
}
