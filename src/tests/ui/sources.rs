//! Working in a source file and in a test, on the screen.

use std::process::Command;

use crate::input::sources::{OPENCL, create_project};
use crate::support::terminal::{Size, Terminal, command};
use crate::support::{PROGRAM, TempDir, gfxstep, phrases, require_tool, run};
use crate::ui::support::{ANY_STEP, LARGE, SMALL, is_marked, start};

fn start_on_llc(arguments: &[&str], size: Size) -> Terminal {
    let mut terminal = Terminal::start(command(PROGRAM, arguments), size);
    terminal.wait_until_idle(ANY_STEP);
    terminal
}

#[apply(test!)]
fn the_source_is_linked_both_ways_and_a_saved_header_keeps_the_position() {
    let (directory, clang) = create_project();
    let mut terminal = start_on_llc(
        &[&directory.path("smooth.cl"), "--clang", &clang, "--pass", "lro"],
        (200, 50),
    );
    let screen = terminal.wait_until_idle("8 Source smooth.cl");
    assert!(
        screen.lines().next().unwrap().contains(phrases::ASSUMED_GPU_HEADER)
            && screen.contains("-nogpulib"),
        "{screen}"
    );
    let is_linked = |terminal: &Terminal| {
        is_marked(terminal, "▌", "v_cndmask") && is_marked(terminal, "▌", "%cond")
    };
    terminal.press("8/last = sample\r").wait_until("its code", is_linked);
    terminal
        .press("3/global_store\r")
        .wait_until("its source", |terminal| is_marked(terminal, "▌", "out[x] = total"));

    terminal.press("8/out[x]\r").wait_for(phrases::ONE_MATCHING_LINE);
    directory.write("taps.h", "#define TAPS 2\n");
    terminal.wait_until_idle(phrases::RELOADED_WITH_INSTRUCTION_COUNT);
    assert!(is_marked(&terminal, ">", "out[x] = total"), "{}", terminal.text());
}

#[apply(test!)]
fn a_compile_error_stands_over_the_last_good_view_whose_source_is_marked() {
    let (directory, clang) = create_project();
    let mut terminal = start_on_llc(&[&directory.path("smooth.cl"), "--clang", &clang], LARGE);
    terminal.wait_until_idle("8 Source");
    directory.write("smooth.cl", OPENCL.replace("out[x] = total", "out[x] = sum"));
    let screen = terminal.wait_until_idle(phrases::STALE_SOURCE);
    assert!(
        screen.contains("error: use of undeclared identifier 'sum'")
            && screen.contains("instructions "),
        "{screen}"
    );
    directory.write("smooth.cl", OPENCL);
    terminal.wait_until("no mark", |terminal| {
        !terminal.text().contains("STALE") && terminal.text().contains("8 Source")
    });
}

#[apply(test!)]
fn source_that_changed_after_its_module_was_made_is_never_shown_as_current() {
    let (directory, clang) = create_project();
    let arguments =
        "-target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -g -S -emit-llvm smooth.cl";
    run(Command::new(clang).current_dir(directory.path("")).args(arguments.split(' ')))
        .expect_status(0);
    let module = directory.path("smooth.ll");
    let screen = start(&[&module], LARGE).press("3").wait_until_idle("8 Source");
    assert!(!screen.contains("STALE") && !screen.contains(phrases::SOURCE_CHANGED), "{screen}");
    directory.write("smooth.cl", format!("// A new first line.\n{OPENCL}"));
    let screen = start(&[&module], LARGE).wait_until_idle(phrases::STALE_SOURCE);
    assert!(screen.contains(phrases::SOURCE_CHANGED_COMMENT), "{screen}");
}

#[apply(test!)]
fn a_key_switches_between_run_lines_and_goes_to_the_failing_check() {
    let (llc, _, directory) =
        (require_tool("llc", 22), require_tool("FileCheck", 22), TempDir::new());
    let test = "; RUN: llc -mtriple=amdgcn -mcpu=gfx900 -O1 < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn -mcpu=gfx1100 < %s | FileCheck %s
; CHECK-LABEL: sum:
; CHECK: v_add_u32_e32 v0, v0, v1
define void @idle() {
  ret void
}
define i32 @sum(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
";
    let mut terminal = start_on_llc(&[&directory.write("sum.ll", test), "--llvm", &llc], SMALL);
    terminal.wait_until_idle("@idle  gfx900 (RUN line)  -O1  RUN 1 ✓");
    let screen = terminal.press("N").wait_until_idle(">✗");
    assert!(
        screen.contains("@sum  gfx1100")
            && screen.contains(phrases::CHECK_LINE_FAILS)
            && is_marked(&terminal, "✗", "v_add_nc_u32"),
        "{screen}"
    );
    terminal.press("N").wait_until_idle("RUN 1 ✓");

    let failing = [&directory.path("sum.ll"), "--llvm", &llc, "--run-line", "2"];
    start_on_llc(&failing, SMALL).wait_until_idle(">✗");
    start_on_llc(&[&failing[..], &["--function", "idle"]].concat(), SMALL)
        .wait_until_idle(phrases::NEAREST_CHECK_MATCH);
    assert_eq!(gfxstep(&[&["lit", "--json"], &failing[..]].concat()).field("function"), ["sum"]);
}
