//! An explanation names the pass that acted, and says what it cannot vouch for.

use std::fmt::Write;

use gfxstep::llvm::PassRole;
use gfxstep::query;
use gfxstep::query::blame::blame_instruction;
use gfxstep::query::why::explain_value;

use crate::support::{
    EMBEDDED, TempDir, assert_text_snapshot, compile_default, find_llc, gfxstep, list_llvms, open,
    phrases, read_project_file, require_llc, run_llc,
};

/// `sink` moves three instructions past the two that stay in `%entry`.
const SINKING: &str = r#"target triple = "amdgcn-amd-amdhsa"
define void @late(ptr addrspace(1) %out, i32 %a, i32 %b, i32 %limit) "target-cpu"="gfx942" {
entry:
  %product = mul i32 %a, %b
  %square = mul i32 %product, %product
  %cube = mul i32 %square, %product
  %is.inside = icmp ult i32 %a, %limit
  br i1 %is.inside, label %write, label %done
write:
  store i32 %cube, ptr addrspace(1) %out
  br label %done
done:
  ret void
}
"#;

#[apply(test!)]
fn a_move_belongs_to_the_instructions_that_changed_their_block() {
    let directory = TempDir::new();
    let file = directory.write("sinking.ll", SINKING);
    for (release, llvm) in list_llvms() {
        let compilation = compile_default(&open(&file, &llvm));
        let code = compilation.get_function_assembly("late").unwrap();
        for (mnemonic, is_moved) in [("v_mul_lo", true), ("v_cmp_", false)] {
            let line = code.lines.iter().position(|line| line.text.contains(mnemonic)).unwrap();
            let history = blame_instruction(&compilation, "late", line).unwrap().history;
            let names_sink = history.iter().any(|entry| entry.pass.name == "sink");
            assert_eq!(names_sink, is_moved, "{mnemonic} on {release}");
        }
        let events = explain_value(&compilation, "late", "%square", None).unwrap().events;
        assert!(events.iter().any(|event| event.pass.name == "sink"), "{release}");
        let steps = gfxstep(&["trace", &file, "--pass", "sink", "--llvm", &llvm, "--json"]);
        let steps = steps.field("text");
        assert_text_snapshot("sink-steps", steps.join("\n"));
    }
}

/// Scalar values of several widths that are spilled from, and twice reloaded into, the same SGPRs.
fn format_scalar_spills() -> String {
    let types = ["i32", "i32", "<2 x i32>", "<4 x i32>", "i32", "<2 x i32>"];
    let clobbers: Vec<_> = (0..42).map(|index| format!("~{{s{index}}}")).collect();
    let mut body = String::new();
    for (index, ty) in types.iter().enumerate() {
        writeln!(body, r#"%v{index} = call {ty} asm sideeffect "; $0", "=s"()"#).unwrap();
    }
    for _ in 0..2 {
        writeln!(body, r#"call void asm sideeffect "", "{}"()"#, clobbers.join(",")).unwrap();
        for (index, ty) in types.iter().enumerate() {
            writeln!(body, r#"call void asm sideeffect "; $0", "s"({ty} %v{index})"#).unwrap();
        }
    }
    let attributes = r#""target-cpu"="gfx90a" "amdgpu-num-sgpr"="48""#;
    format!("define amdgpu_kernel void @scalars() {attributes} {{\n{body}ret void\n}}\n")
}

#[apply(test!)]
fn every_sgpr_spill_and_reload_is_the_allocators() {
    let directory = TempDir::new();
    let file = directory.write("scalars.ll", format_scalar_spills());
    for (release, llvm) in list_llvms() {
        let compilation = compile_default(&open(&file, &llvm));
        let code = compilation.get_function_assembly("scalars").unwrap();
        let spills: Vec<_> =
            (0..code.lines.len()).filter(|&index| code.lines[index].spill.is_some()).collect();
        assert!(spills.len() > 20, "{release}");
        for line in spills {
            let blame = blame_instruction(&compilation, "scalars", line).unwrap();
            let origin = &blame.history[blame.origin.unwrap()];
            assert!(origin.pass.has_role(PassRole::Allocator), "{release}: {}", origin.pass.id);
        }
    }
}

#[apply(test!)]
fn why_names_the_machine_pass_that_merges_or_rewrites_a_value() {
    let directory = TempDir::new();
    let loads = directory.write(
        "pair.ll",
        "define i32 @pair(ptr addrspace(3) %p) {\n  %q = getelementptr i32, ptr addrspace(3) %p, i32 5\n  \
         %low = load i32, ptr addrspace(3) %p\n  %high = load i32, ptr addrspace(3) %q\n  \
         %both = xor i32 %low, %high\n  ret i32 %both\n}\n",
    );
    let copy = directory.write(
        "copy.mir",
        "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-fix-sgpr-copies %s -o -\n---\nname: f\n\
         body: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0\n    %1:sreg_32 = COPY %0\n    \
         %2:sreg_32 = S_BREV_B32 %1\n    %3:vgpr_32 = COPY %2\n    S_ENDPGM 0, implicit %3\n...\n",
    );
    for (file, value, pass) in
        [(&loads, "%high", "si-load-store-opt"), (&copy, "%1", "si-fix-sgpr-copies")]
    {
        let printed = gfxstep(&["why", file, value, "--llvm", EMBEDDED, "--json"]).expect_status(0);
        assert!(printed.field("pass").contains(&pass.to_owned()), "{}", printed.stdout);
    }
}

#[apply(test!)]
fn an_answer_that_rests_on_a_differing_stepper_opens_with_that() {
    let directory = TempDir::new();
    let file = directory.write(
        "array.ll",
        "define amdgpu_kernel void @f(i32 %i, ptr addrspace(1) %out) \"amdgpu-flat-work-group-size\"=\"1,64\" {\n  \
         %array = alloca [24 x i32], addrspace(5)\n  \
         %p = getelementptr [24 x i32], ptr addrspace(5) %array, i32 0, i32 %i\n  \
         store i32 %i, ptr addrspace(5) %p\n  %first = load i32, ptr addrspace(5) %array\n  \
         store i32 %first, ptr addrspace(1) %out\n  ret void\n}\n",
    );
    // LLVM 19 promotes at most 16 elements, and the real LLVM promotes this array.
    let options = ["--llvm", EMBEDDED, "--mcpu", "gfx90a", "--rules-of", "19", "--json"];
    let rows = gfxstep(&[&["why", &file, "%array"], &options[..]].concat()).json();
    let answer = rows.iter().find(|row| row["answer"]["topic"] == "alloca").unwrap();
    assert_eq!(answer["verdict"], "differs");
    assert_text_snapshot("differing-stepper", answer["text"].as_str().unwrap());
}

const ODD_LANES: &str = "src/tests/fixtures/failures/odd-lanes.ll";

#[apply(test!)]
fn a_reproducer_fails_as_the_compile_does() {
    let directory = TempDir::new();
    let cannot_select = "src/tests/fixtures/failures/cannot-select.ll";
    let invalid_ir = find_llc(22).map(|llc| (ODD_LANES, llc, "Invalid bitcast"));
    for (file, llvm, message) in
        invalid_ir.into_iter().chain([(cannot_select, EMBEDDED.into(), "Cannot select")])
    {
        let compilation = compile_default(&open(file, &llvm));
        let failure = compilation.find_failure().unwrap().unwrap();
        let pass = compilation.module.find_pass(&failure.failing_pass.unwrap()).unwrap();
        let reproducer = query::build_reproducer(&compilation, "f", pass).unwrap();
        let mut words = shell_words::split(&reproducer.command).unwrap();
        words.retain(|word| word.starts_with('-') && word.contains('='));
        words.push(directory.write(&reproducer.file_name, &reproducer.input));
        let printed = run_llc(&llvm, &words);
        assert!(printed.status != 0 && printed.stderr.contains(message), "{}", printed.stderr);
    }
}

#[apply(test!)]
fn one_functions_crash_costs_no_other_its_verdicts() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let text = read_project_file(ODD_LANES) + "define i32 @other(i32 %a) {\n  ret i32 %a\n}\n";
    let file = directory.write("two.ll", text);
    let printed = gfxstep(&["check", &file, "--function", "other", "--llvm", &llc, "--json"]);
    assert_eq!(printed.expect_status(0).field("verdict"), ["match"; 7]);
}

#[apply(test!)]
fn check_names_a_function_that_llvm_removes() {
    let directory = TempDir::new();
    let text = "define void @newer() \"target-features\"=\"+gfx11-insts\" {\n  ret void\n}\n";
    let file = directory.write("removed.ll", text);
    let printed = gfxstep(&["check", &file, "--mcpu", "gfx900", "--llvm", EMBEDDED]);
    assert_text_snapshot("removed-function", printed.stderr);
}

#[apply(test!)]
fn a_report_marks_a_dynamic_stack_and_knows_a_budget_past_256_vgprs() {
    let directory = TempDir::new();
    let recursive = directory.write(
        "recursive.ll",
        "define void @again() {\n  call void @again()\n  store volatile i32 0, ptr addrspace(1) null\n  ret void\n}\n\
         define amdgpu_kernel void @k() {\n  call void @again()\n  ret void\n}\n",
    );
    for (release, llvm) in list_llvms() {
        let rows =
            gfxstep(&["report", &recursive, "--function", "k", "--llvm", &llvm, "--json"]).json();
        assert!(
            rows[0]["notes"].to_string().contains(phrases::LOWER_BOUND),
            "{release}: {}",
            rows[0]
        );
    }
    let wide = directory.write(
        "wide.ll",
        "define amdgpu_kernel void @k(ptr addrspace(1) %p) \"amdgpu-flat-work-group-size\"=\"1,256\" {\n  \
         %v = load volatile <520 x i32>, ptr addrspace(1) %p\n  \
         store volatile <520 x i32> %v, ptr addrspace(1) %p\n  ret void\n}\n",
    );
    let rows =
        gfxstep(&["report", &wide, "--mcpu", "gfx1250", "--llvm", EMBEDDED, "--json"]).json();
    assert_eq!(rows[0]["budgets"]["vgprs"]["registers"], 512, "{}", rows[0]);
}
