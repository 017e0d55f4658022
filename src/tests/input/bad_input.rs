//! Files as people save them, and files that are no good.

use std::io::Write;
use std::process::{Command, Stdio};

use gfxstep::compile::Verdict;
use gfxstep::trace::FIRST_STEPS;

use crate::support::samples::{BYTE_LOOP, BYTE_LOOP_TEXT, CALLS};
use crate::support::{
    TempDir, assert_text_snapshot, compile_default, find_llc, gfxstep, phrases, program,
    require_llc, require_tool, run,
};

fn steps(file: &str) -> String {
    gfxstep(&["trace", file, "--pass", "lro", "--json", "--llvm", "embedded"])
        .expect_status(0)
        .stdout
}

#[apply(test!)]
fn a_file_gives_the_same_result_however_it_was_saved() {
    let (directory, text) = (TempDir::new(), BYTE_LOOP_TEXT);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let variants = [
        ("crlf-bom.ll", windows.clone().into_bytes()),
        ("utf16.LL", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf16be.llir", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("latin1", [b"; caf\xe9\n", text.as_bytes()].concat()),
        ("a b $(touch x) 'ü'.ll", text.trim_end().into()),
        ("indented.ll", text.replace('\n', "\n\t").into()),
    ];
    let expected = steps(BYTE_LOOP);
    for (name, bytes) in variants {
        let file = directory.write(name, &bytes);
        assert_eq!(steps(&file), expected, "{name}");
        assert_eq!(std::fs::read(file).unwrap(), bytes);
    }
    let piped = std::fs::File::open(directory.path("crlf-bom.ll")).unwrap();
    assert_eq!(
        run(program()
            .args(["trace", "-", "--pass", "lro", "--json", "--llvm", "embedded"])
            .stdin(piped))
        .stdout,
        expected
    );
}

#[apply(test!)]
fn mir_needs_no_final_newline() {
    let llc = require_llc(22);
    let (directory, text) =
        (TempDir::new(), include_str!("../../../examples/existing-immediate.mir"));
    let steps = |text: &str| {
        gfxstep(&["trace", &directory.write("f.mir", text), "--llvm", &llc]).expect_status(0).stdout
    };
    assert_eq!(steps(text.trim_end()), steps(text));
}

#[apply(test!)]
fn bitcode_is_read_and_cut_off_bitcode_is_refused() {
    let (assembler, directory) = (require_tool("llvm-as", 19), TempDir::new());
    run(Command::new(assembler).args([BYTE_LOOP, "-o", &directory.path("k.bc")])).expect_status(0);
    assert_eq!(steps(&directory.path("k.bc")), steps(BYTE_LOOP));

    let cut = directory.write("cut.bc", &std::fs::read(directory.path("k.bc")).unwrap()[..600]);
    assert!(
        gfxstep(&["passes", &cut, "--llvm", "embedded"]).expect_status(2).stderr.contains("cut.bc")
    );
}

#[apply(test!)]
fn a_bad_file_is_refused_with_its_name_and_the_cause() {
    let (directory, text) = (TempDir::new(), BYTE_LOOP_TEXT);
    let cases: [(&str, Vec<u8>); 8] = [
        ("empty", b"".into()),
        ("no-functions", b"declare void @f()\n".into()),
        ("binary", b"\x7fELF\x02\x01\x00\x00".into()),
        ("syntax-error", b"define void @f() {\n  %x = addd i32 1, 2\n}\n".into()),
        ("address-space", b"define void @f() {\n  %x = alloca i8\n  ret void\n}\n".into()),
        ("other-target", text.replace("amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda").into()),
        ("misspelled-gpu", text.replace("gfx90a", "gfx9a").into()),
        ("deep-nesting", format!("@g = global {}", "[1 x ".repeat(100_000)).into()),
    ];
    for (release, llvm) in
        find_llc(22).iter().map(|llc| (22, llc.as_str())).chain([(23, "embedded")])
    {
        let mut messages = Vec::new();
        for (name, bytes) in &cases {
            let refused = gfxstep(&["passes", &directory.write("bad.ll", bytes), "--llvm", llvm])
                .expect_status(2);
            assert!(refused.stderr.contains("bad.ll"), "{}", refused.stderr);
            assert_eq!(refused.stdout, "");
            messages.push(format!("# {name}\n{}", refused.stderr));
        }
        assert_text_snapshot(&format!("bad-files-{release}"), messages.concat());
    }
    assert_text_snapshot("size-limit", gfxstep(&["passes", "/dev/zero"]).expect_status(2).stderr);
}

#[apply(test!)]
fn a_mistake_in_a_large_module_is_found_although_it_is_not_read_up_front() {
    let text = crate::generators::large_modules::module(40, 3, 1)
        .replace("define amdgpu_kernel void @k39(", "define nonsense void @k39(");
    let line = text.lines().position(|line| line.contains("nonsense")).unwrap() + 1;
    let directory = TempDir::new();
    let file = directory.write("large.ll", text);
    for command in [&["passes"][..], &["check"], &["emit", "--asm"], &["trace", "--pass", "fold"]] {
        let refused =
            run(program().args(command).args([&file, "--llvm", "embedded"])).expect_status(2);
        assert!(
            refused.stderr.contains(&format!("large.ll:{line}:8:")),
            "{command:?}: {}",
            refused.stderr
        );
    }
}

#[apply(test!)]
fn a_function_too_long_to_step_is_refused() {
    let directory = TempDir::new();
    let body = "    S_NOP 0\n".repeat(500_000);
    let file = directory.write("long.mir", format!("name: long\nbody: |\n  bb.0:\n{body}"));
    let refused =
        gfxstep(&["trace", &file, "--pass", "fold", "--llvm", "embedded"]).expect_status(2).stderr;
    assert_text_snapshot("line-limit", refused);
}

#[apply(test!)]
fn newer_ir_is_told_to_use_a_newer_llvm() {
    let llc = require_llc(19);
    let directory = TempDir::new();
    for (name, text) in [
        ("attribute", "define void @f(ptr captures(none) %p) {\n  ret void\n}\n".to_owned()),
        ("triple", BYTE_LOOP_TEXT.replace("amdgcn-amd", "amdgpu9.42-amd")),
    ] {
        let refused =
            gfxstep(&["passes", &directory.write("new.ll", text), "--llvm", &llc]).expect_status(2);
        assert_text_snapshot(&format!("newer-{name}"), refused.stderr);
    }
}

#[apply(test!)]
fn an_unknown_name_gets_the_nearest_known_one() {
    let mut messages = Vec::new();
    for flags in [
        "--pass structurise",
        "--pass fold,2",
        "--pass lro -- -O0",
        "--pass lro --function blend_row",
        "--pass lro --rule lro.visted=shared",
        "--pass lro --rule lro.visited=no",
        "--pass lro --flip nothing",
        "--pass lro --skip structurize",
    ] {
        let refused =
            run(program().args(["trace", BYTE_LOOP, "--llvm", "embedded"]).args(flags.split(' ')))
                .expect_status(2);
        messages.push(format!("# {flags}\n{}", refused.stderr));
    }
    assert_text_snapshot("unknown-names", messages.concat());
    assert!(
        gfxstep(&["passes", BYTE_LOOP, "--llvm", "llc-none"])
            .expect_status(2)
            .stderr
            .contains("rustup component add llvm-tools")
    );
}

#[apply(test!)]
fn no_control_character_is_printed() {
    let directory = TempDir::new();
    let broken = directory.write("\x1b[2J.ll", "define \x1b]0;title\x07");
    for command in [
        &["passes", CALLS][..],
        &["check", CALLS, "--json"],
        &["trace", CALLS, "--pass", "fold"],
        &["emit", CALLS, "--asm"],
        &["passes", &broken],
    ] {
        let output = run(program().args(command).args(["--llvm", "embedded"]));
        let printed = output.stdout + &output.stderr;
        assert!(
            printed.contains("[2J")
                && !printed.contains(|c: char| c.is_control() && !"\n\t".contains(c)),
            "{command:?}"
        );
    }
}

#[apply(test!)]
fn a_closed_pipe_ends_the_command_quietly() {
    let mut command = program();
    command
        .args(["passes", "-", "--all", "--llvm", "embedded"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(BYTE_LOOP_TEXT.as_bytes()).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[apply(test!)]
fn a_trace_past_its_limit_is_refused_after_its_first_steps() {
    let directory = TempDir::new();
    let file = directory.write("chain.ll", crate::generators::large_modules::abandoned_chain(300));
    let printed =
        gfxstep(&["trace", &file, "--pass", "lro", "--llvm", "embedded"]).expect_status(2);
    assert_text_snapshot("step-limit", printed.stderr);
    assert!(
        printed.stdout.contains(phrases::FIRST_STEPS_ONLY) && printed.stdout.contains("%bytes300")
    );
    assert!(printed.stdout.contains("verdict: unchecked"));
}

#[apply(test!)]
fn a_long_trace_within_the_limit_is_whole() {
    let directory = TempDir::new();
    let file = directory.write("chain.ll", crate::generators::large_modules::abandoned_chain(90));
    let module = crate::support::open(&file, "embedded");
    let compilation = compile_default(&module);
    let traced = compilation.get_trace("chain", module.find_pass("lro").unwrap()).unwrap();
    assert!(traced.trace.steps.len() > FIRST_STEPS, "{}", traced.trace.steps.len());
    assert_eq!((traced.trace.unkept_steps, &traced.verdict), (0, &Verdict::Match));
}
