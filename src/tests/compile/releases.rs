//! Each release has the passes that gfxstep looks for, and two releases can be compared.

use gfxstep::llvm::PassRole;
use strum::IntoEnumIterator;

use crate::support::samples::{BYTE_LOOP, MAKERS, SCRATCH_ARRAY, pad_module};
use crate::support::{
    EMBEDDED, TempDir, assert_text_snapshot, gfxstep, list_llvms, open, phrases, read_project_file,
    require_llc,
};

#[apply(test!)]
fn every_release_has_a_pass_for_each_role_and_each_stepper() {
    for (release, llvm) in list_llvms() {
        let module = open(BYTE_LOOP, &llvm);
        for role in PassRole::iter() {
            assert_eq!(module.pipeline.describe_missing_role(role), None, "{release}");
        }
        assert_eq!(module.find_missing_stepped_passes().count(), 0, "{release}");
        for name in ["prologepilog", "prolog-epilog", "virt-reg-rewriter,1"] {
            module.find_pass(name).unwrap();
        }
    }
}

#[apply(test!)]
fn a_section_whose_pass_is_not_recognised_says_so() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let renames = "s/prologepilog/lower-frame/g; s/si-insert-waitcnts/insert-waits/g";
    let script = format!("{{ {llc} \"$@\" 2>&1 1>&3 | sed '{renames}' >&2; }} 3>&1");
    let renamed = directory.script("llc", &script);

    let report = &gfxstep(&["report", SCRATCH_ARRAY, "--llvm", &renamed, "--json"]).json()[0];
    assert_text_snapshot("missing-role", report["notes"].to_string());
    let spilling = gfxstep(&["report", MAKERS, "--function", "crowded", "--llvm", &renamed]).stdout;
    assert!(
        spilling.contains(phrases::SPILLED_TO_SCRATCH)
            && !spilling.contains(phrases::SPILLED_TO_AGPRS),
        "{spilling}"
    );
    let check = gfxstep(&["check", BYTE_LOOP, "--llvm", &renamed]);
    assert_text_snapshot("missing-stepped-pass", check.stderr);
}

#[apply(test!)]
fn newer_syntax_is_downgraded_to_the_same_meaning() {
    let directory = TempDir::new();
    let file = directory.write(
        "newer.ll",
        r#"target triple = "amdgpu9.00-amd-amdhsa"
define float @blend(float %a, float %b, half %h) denormal_fpenv(float: preservesign) {
  %scaled = fmul float %a, 1.000000e-01
  %sum = fadd float %scaled, %b
  %half = fmul half %h, f0x3555
  %wide = fpext half %half to float
  %is.finite = fcmp one float %wide, +inf
  %result = select i1 %is.finite, float %sum, float -qnan
  ret float %result
}
"#,
    );
    let newest = gfxstep(&["emit", &file, "--asm", "--llvm", EMBEDDED]).expect_status(0).stdout;
    assert!(newest.contains("v_mac_f32") || newest.contains("v_mad"), "{newest}");
    let llc = require_llc(22);
    let printed = gfxstep(&["compare", &file, "--llvm", EMBEDDED, "--against", &llc]);
    assert!(printed.expect_status(0).stderr.contains("denormal_fpenv"));
}

#[apply(test!)]
fn an_attribute_that_a_newer_release_ignores_is_upgraded() {
    let directory = TempDir::new();
    let file = directory.write(
        "older.ll",
        r#"target triple = "amdgcn-amd-amdhsa"
define float @blend(float %a, float %b, float %c) #0 {
  %scaled = fmul float %a, %b
  %sum = fadd float %scaled, %c
  ret float %sum
}
attributes #0 = { "denormal-fp-math"="ieee,ieee" "denormal-fp-math-f32"="preserve-sign,preserve-sign" "target-cpu"="gfx900" }
"#,
    );
    let plain = gfxstep(&["emit", &file, "--asm", "--llvm", EMBEDDED]).expect_status(0);
    assert!(plain.stdout.contains("v_mul_f32") && plain.stderr.contains("denormal-fp-math"));
    let llc = require_llc(22);
    for (left, right) in [(EMBEDDED, llc.as_str()), (&llc, EMBEDDED)] {
        let printed = gfxstep(&["compare", &file, "--llvm", left, "--against", right]);
        assert!(printed.expect_status(0).stderr.contains(phrases::IR_TRANSLATED));
    }
}

#[apply(test!)]
fn an_attribute_that_an_older_release_lacks_is_not_dropped() {
    let llc = require_llc(19);
    let directory = TempDir::new();
    let text = "declare i32 @get() #0\ndefine i32 @f() {\n  %a = call i32 @get()\n  ret i32 %a\n}\n\
                attributes #0 = { nounwind nodivergencesource }\n";
    let file = directory.write("uniform.ll", text);
    let arguments = ["compare", &file, "--mcpu", "gfx900", "--llvm", EMBEDDED, "--against", &llc];
    let printed = gfxstep(&arguments).expect_status(2);
    assert_text_snapshot("unknown-attribute", printed.stderr);
}

#[apply(test!)]
fn a_wait_is_the_same_as_a_symbol_and_as_a_number() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let body = "---\nname: f\nbody: |\n  bb.0:\n    $sgpr0 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 0, 0\n    \
                $sgpr1 = S_MOV_B32 $sgpr0\n    S_ENDPGM 0\n...\n";
    let run_line = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-insert-waitcnts %s -o -\n";
    let file = directory.write("wait.mir", format!("{run_line}{body}"));
    gfxstep(&["compare", &file, "--llvm", EMBEDDED, "--against", &llc]).expect_status(0);
}

#[apply(test!)]
fn comments_do_not_change_a_report() {
    let directory = TempDir::new();
    for file in ["examples/vector-load.ll", MAKERS] {
        let large = directory.write("large.ll", pad_module(&read_project_file(file)));
        let [expected, actual] = [file, &large]
            .map(|file| gfxstep(&["report", file, "--llvm", EMBEDDED, "--json"]).json());
        assert!(
            expected
                .iter()
                .any(|row| row["causes"].is_array() || row["without_the_budget"].is_object())
        );
        assert_eq!(actual, expected);
    }
}
