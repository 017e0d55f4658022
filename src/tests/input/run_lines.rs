//! A test opens as its RUN lines compile it.

use std::process::Command;

use crate::support::{
    EMBEDDED, TempDir, assert_text_snapshot, find_llc, gfxstep, instructions, phrases, program,
    require_llc, require_tool, run,
};

const HALVES: &str = "define i32 @halves(i32 %word, i32 %base) {
  %high = lshr i32 %word, 16
  %sum = add i32 %high, %base
  ret i32 %sum
}
";
const UNIFORM_DIAMOND: &str = "define amdgpu_kernel void @pick(i1 %flag, ptr addrspace(1) %out) {
  br i1 %flag, label %left, label %right
left:
  store volatile i32 1, ptr addrspace(1) %out
  br label %end
right:
  store volatile i32 2, ptr addrspace(1) %out
  br label %end
end:
  ret void
}
";
const MASK: &str = "---
name: mask
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_MOV_B32_e32 9, implicit $exec
    %2:vgpr_32 = V_AND_B32_e64 %1, %0, implicit $exec
    $vgpr0 = COPY %2
    SI_RETURN implicit $vgpr0
...
";
const LLC: &str = "llc -mtriple=amdgcn-amd-amdhsa";

/// A test with these RUN and CHECK lines.
fn test(directory: &TempDir, lines: &[&str], code: &str) -> String {
    let (name, comment) = if code.starts_with("---") { ("t.mir", '#') } else { ("t.ll", ';') };
    let header: Vec<String> = lines.iter().map(|line| format!("{comment} {line}\n")).collect();
    directory.write(name, header.concat() + code)
}

/// What LLVM 22 prints for `command`, which has no quotes.
fn real(command: &str, file: &str) -> String {
    let mut words = command.split(' ');
    let program = require_tool(words.next().unwrap(), 22);
    run(Command::new(program).args(words).args([file, "-o", "-"])).expect_status(0).stdout
}

/// Without the lines that say which file was read.
fn strip_non_code(module: &str) -> Vec<&str> {
    module
        .lines()
        .filter(|line| !line.contains("ModuleID") && !line.contains("source_filename"))
        .collect()
}

#[apply(test!)]
fn each_line_gives_its_own_assembly() {
    let llc = require_llc(22);
    let commands = [
        format!("{LLC} -mcpu=gfx900 -amdgpu-sdwa-peephole=0"),
        format!("{LLC} -mcpu gfx900"),
        format!("{LLC} -O0 -global-isel -mcpu=gfx1100 -mattr=+wavefrontsize64"),
        "llc -mtriple=amdgcn".to_owned(),
    ];
    let lines = commands.each_ref().map(|command| format!("RUN: {command} < %s"));
    let directory = TempDir::new();
    let file = test(&directory, &lines.each_ref().map(String::as_str), HALVES);
    for (command, number) in commands.iter().zip(["1", "2", "3", "4"]) {
        let actual = gfxstep(&["emit", &file, "--asm", "--llvm", &llc, "--run-line", number]);
        assert_eq!((actual.stdout, &*actual.stderr), (real(command, &file), ""), "{command}");
    }
    assert_eq!(
        gfxstep(&["emit", &file, "--asm", "--llvm", &llc]).stdout,
        real(&commands[0], &file)
    );
    gfxstep(&["emit", &file, "--asm", "--run-line", "5"]).expect_status(2);

    let own_gpu = gfxstep(&["emit", &file, "--asm", "--llvm", &llc, "--mcpu", "gfx900"]);
    assert_eq!(own_gpu.stdout, real(&commands[1], &file));
    assert_text_snapshot("overridden-gpu", own_gpu.stderr);
}

#[apply(test!)]
fn the_lines_gpu_outranks_a_functions_own() {
    let directory = TempDir::new();
    let other = "define void @other() \"target-cpu\"=\"gfx1030\" {\n  ret void\n}\n";
    let file =
        test(&directory, &[&format!("RUN: {LLC} -mcpu=gfx1100 < %s")], &format!("{other}{HALVES}"));
    assert!(gfxstep(&["emit", &file, "--asm"]).stdout.contains("-gfx1100\""));
}

#[apply(test!)]
fn a_list_of_passes_is_the_whole_timeline() {
    let llc = require_llc(22);
    let opt = "opt -S -mtriple=amdgcn -mcpu=gfx900";
    let cases = [
        (
            format!("{LLC} -mcpu=gfx900 -run-pass=si-fold-operands,si-shrink-instructions"),
            MASK,
            &["si-fold-operands", "si-shrink-instructions"][..],
        ),
        (format!("{LLC} -mcpu=gfx900 -passes=si-fold-operands"), MASK, &["si-fold-operands"]),
        (
            format!("{opt} -passes=function(sink,structurizecfg)"),
            UNIFORM_DIAMOND,
            &["sink", "structurizecfg"],
        ),
        (
            format!("{opt} -passes=structurizecfg<skip-uniform-regions>"),
            UNIFORM_DIAMOND,
            &["structurizecfg"],
        ),
        (
            format!("{opt} -unify-loop-exits -structurizecfg"),
            UNIFORM_DIAMOND,
            &["unify-loop-exits", "structurizecfg"],
        ),
        (
            "opt -S -passes=structurizecfg,instcombine".to_owned(),
            UNIFORM_DIAMOND,
            &["structurizecfg", "instcombine"],
        ),
    ];
    for (command, code, passes) in cases {
        let directory = TempDir::new();
        let file = test(
            &directory,
            &[&format!("RUN: {} %s", shell_words::join(command.split(' ')))],
            code,
        );
        let actual = |words: &[&str]| {
            gfxstep(&[words, &[&file, "--llvm", &llc, "--run-line", "1"]].concat()).expect_status(0)
        };
        assert_eq!(actual(&["passes", "--all", "--json"]).field("pass"), passes, "{command}");
        assert_eq!(actual(&["check", "--json"]).field("verdict"), ["match"], "{command}");
        assert_eq!(
            strip_non_code(&actual(&["emit"]).stdout),
            strip_non_code(&real(&command, &file)),
            "{command}"
        );
        // A stepper writes new metadata in place, where LLVM numbers it.
        let emitted = actual(&["emit", "--pass", passes[passes.len() - 1]]).stdout;
        let emitted = if code == MASK {
            emitted
        } else {
            real("opt -S", &directory.write("ours.ll", emitted))
        };
        assert_eq!(strip_non_code(&emitted), strip_non_code(&real(&command, &file)), "{command}");
    }
}

#[apply(test!)]
fn a_line_starts_and_stops_where_it_says() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let late = format!("{LLC} -mcpu=gfx900 -start-before=machine-scheduler");
    let file = test(&directory, &[&format!("RUN: {late} %s -o -")], MASK);
    assert_eq!(
        gfxstep(&["passes", &file, "--all", "--json", "--llvm", &llc]).field("pass")[0],
        "machine-scheduler"
    );
    assert_eq!(gfxstep(&["emit", &file, "--asm", "--llvm", &llc]).stdout, real(&late, &file));

    let early = format!(
        "{LLC} -mcpu=gfx900 -amdgpu-sdwa-peephole=0 -verify-machineinstrs -stop-after=si-fold-operands"
    );
    let file = test(&directory, &[&format!("RUN: {early} < %s")], HALVES);
    let passes = gfxstep(&["passes", &file, "--all", "--json", "--llvm", &llc]).field("pass");
    assert_eq!(passes.last().unwrap(), "si-fold-operands");
    assert_eq!(
        strip_non_code(&gfxstep(&["emit", &file, "--llvm", &llc]).stdout),
        strip_non_code(&real(&early, &file))
    );
    assert_eq!(gfxstep(&["check", &file, "--json", "--llvm", &llc]).field("verdict"), ["match"; 5]);
    let beyond = gfxstep(&["emit", &file, "--asm", "--llvm", &llc]).expect_status(0);
    assert!(
        beyond.stdout.contains("_sdwa") && beyond.stderr.contains("-stop-after=si-fold-operands")
    );
}

#[apply(test!)]
fn opt_runs_in_front_of_llc() {
    let directory = TempDir::new();
    let code = "define i32 @twice(i32 %x) {\n  %slot = alloca i32, addrspace(5)\n  store i32 %x, ptr addrspace(5) %slot\n  %y = load i32, ptr addrspace(5) %slot\n  ret i32 %y\n}\n";
    let lines = [
        "RUN: opt -mtriple=amdgcn-amd-amdhsa -passes=mem2reg %s \\",
        &format!("RUN: | {LLC} -O0 -mcpu=gfx1030"),
    ];
    let file = test(&directory, &lines, code);
    for llvm in find_llc(22).iter().map(String::as_str).chain(["embedded"]) {
        let assembly = gfxstep(&["emit", &file, "--asm", "--llvm", llvm]).expect_status(0).stdout;
        assert!(
            assembly.contains("gfx1030") && !instructions(&assembly).concat().contains("buffer_"),
            "{assembly}"
        );
    }
}

#[apply(test!)]
fn lit_checks_each_line_against_its_check_lines() {
    let (llc, _) = (require_llc(22), require_tool("FileCheck", 22));
    let directory = TempDir::new();
    let lines = [
        &format!("RUN: {LLC} -mcpu=gfx900 < %s | FileCheck --check-prefix=SDWA %s"),
        &format!("RUN: {LLC} -mcpu=gfx1100 < %s | FileCheck --check-prefixes SDWA %s"),
        &format!("RUN: {LLC} -mcpu=gfx900 < %s | sed s/a/b/ | FileCheck %s"),
        "RUN: cat %s | grep halves",
        &format!("RUN: {LLC} -amdgpu-sdwa-peephole=maybe < %s"),
        "SDWA: halves:",
        "SDWA: v_add_u32_sdwa",
    ];
    let listed = gfxstep(&["lit", &test(&directory, &lines, HALVES), "--json", "--llvm", &llc])
        .expect_status(1);
    assert_eq!(listed.field("checks"), ["pass", "fail", "unchecked", "unchecked", "unchecked"]);
    let rows = listed.json();
    assert_eq!(
        rows.iter().map(|row| row["usable"] == true).collect::<Vec<_>>(),
        [true, true, true, false, false]
    );
    assert_eq!(
        (&rows[1]["failed_line"], &rows[2]["left_out"][0]),
        (&7.into(), &"| sed s/a/b/".into())
    );
}

#[apply(test!)]
fn a_line_loads_no_plugin_and_writes_no_file() {
    let (llc, _) = (require_llc(22), require_tool("FileCheck", 22));
    let directory = TempDir::new();
    let target = "-mtriple=amdgcn -mcpu=gfx900";
    let lines = [
        &format!(
            "RUN: llc {target} -load=plugin.so --load plugin.so -pass-remarks-output 1 -time-trace -o a %s > b"
        ),
        &format!(
            "RUN: llc {target} -stats -info-output-file=c -split-dwarf-output=d < %s; touch e"
        ),
        &format!(
            "RUN: opt {target} -load-pass-plugin=plugin.so -passes=dot-cfg,sink -debugify-export=f -dot-callgraph %s -o g"
        ),
        &format!("RUN: llc {target} < %s | FileCheck -load=plugin.so %s"),
        &format!("RUN: ./llc {target} @arguments %s"),
    ];
    let file = test(&directory, &lines.map(String::as_str), HALVES);
    directory.script("llc", "touch h");
    let here = |words: &[&str]| {
        run(program().current_dir(directory.path("")).args(words).args([&file, "--llvm", &llc]))
    };
    let rows = here(&["lit", "--json"]).expect_status(0).json();
    assert_eq!(
        rows[0]["left_out"],
        serde_json::json!([
            "-load=plugin.so",
            "-load=plugin.so",
            "-pass-remarks-output=1",
            "-time-trace"
        ])
    );
    assert!(rows[3]["checks"] == "unchecked" && rows[4]["usable"] == false);
    for number in ["1", "2", "3"] {
        let opened = here(&["passes", "--run-line", number]).expect_status(0);
        assert!(
            opened.stderr.contains(phrases::LEFT_OUT) && !opened.stderr.contains("Error opening")
        );
    }
    assert_eq!(directory.files().len(), 2);
}

#[apply(test!)]
fn an_option_or_pass_that_is_not_on_the_allow_list_is_left_out() {
    let directory = TempDir::new();
    let target = "-mtriple=amdgcn -mcpu=gfx900";
    let lines = [
        format!("RUN: llc {target} -save-stats=cwd -enable-misched=0 < %s"),
        format!("RUN: opt {target} -S -O3 -polly -polly-dump-before < %s"),
        format!(
            "RUN: opt {target} -S -passes='cgscc(function(dot-dom)),insert-gcov-profiling,sink' %s"
        ),
    ];
    let file = test(&directory, &lines.each_ref().map(String::as_str), HALVES);
    for llvm in find_llc(22).iter().map(String::as_str).chain([EMBEDDED]) {
        let mut command = program();
        command.current_dir(directory.path("")).args(["lit", &file, "--json", "--llvm", llvm]);
        let rows = run(&mut command).expect_status(0).json();
        assert_eq!(
            rows.iter().map(|row| &row["left_out"]).collect::<Vec<_>>(),
            [
                &serde_json::json!(["-save-stats=cwd"]),
                &serde_json::json!(["-polly", "-polly-dump-before"]),
                &serde_json::json!(["cgscc(function(dot-dom))", "insert-gcov-profiling"]),
            ]
        );
        assert_eq!(directory.files().len(), 1);
    }
}
