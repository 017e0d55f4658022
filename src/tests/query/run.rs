//! `gfxstep run`: miscompiles are found and explained, and right code raises no alarm.

use serde_json::{Value, json};

use crate::generators::programs::programs;
use crate::support::samples::WRONG_BYTE;
use crate::support::{
    EMBEDDED, TempDir, assert_text_snapshot, gfxstep, list_llvms, phrases, require_llc,
};

/// Up to LLVM 22, si-fold-operands moves the other operand in place of the -1, and rightly leaves the `S_XOR_B32`.
const TWO_FOLDS: &str = "\
# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-fold-operands -o - %s
---
name: all_ones
body: |
  bb.0:
    liveins: $vgpr0
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_32 = S_MOV_B32 -1
    %2:vgpr_32 = V_OR_B32_e64 %1, %0, implicit $exec
    S_ENDPGM 0, implicit %2
...
---
name: live_flag
tracksRegLiveness: true
body: |
  bb.0:
    S_CMP_EQ_U32 0, 1, implicit-def $scc
    %0:sreg_32 = S_MOV_B32 5
    %1:sreg_32 = S_MOV_B32 3
    %2:sreg_32 = S_XOR_B32 %0, %1, implicit-def $scc
    %3:sreg_32 = S_CSELECT_B32 1, 2, implicit $scc
    %4:vgpr_32 = IMPLICIT_DEF
    S_ENDPGM 0, implicit %2, implicit %3, implicit %4
...
";

/// si-fold-operands takes `max(x, -x)` for a plain clamp of `x`, and folds it into the addition.
const NEGATED_CLAMP: &str = "\
# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-fold-operands -o - %s
---
name: distance
body: |
  bb.0:
    liveins: $vgpr0, $vgpr1
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = COPY $vgpr1
    %2:vgpr_32 = nofpexcept V_ADD_F32_e64 0, %0, 1, %1, 0, 0, implicit $mode, implicit $exec
    %3:vgpr_32 = nofpexcept V_MAX_F32_e64 1, %2, 0, %2, 1, 0, implicit $mode, implicit $exec
    S_ENDPGM 0, implicit %3
...
";

fn rows(llc: &str, arguments: &[&str], status: i32) -> Vec<Value> {
    gfxstep(&[&["run", "--json", "--llvm", llc], arguments].concat()).expect_status(status).json()
}

#[apply(test!)]
fn a_miscompile_gets_its_pass_a_small_input_and_its_first_wrong_value() {
    for (release, llvm) in list_llvms() {
        let found = rows(&llvm, &[WRONG_BYTE], 1).remove(0);
        assert_eq!([&found["verdict"], &found["pass"]], ["wrong", "amdgpu-isel"], "{release}");
        assert_eq!(found["inputs"], json!(["0x0", "0x100", "0x0", "0x1", "0x0"]), "{found}");
        assert_eq!(found["lane"], 0);
        assert!(
            found["first_value"]["code"].as_str().unwrap().contains("V_DOT4_U32_U8"),
            "{found}"
        );
    }
}

#[apply(test!)]
fn a_miscompile_is_reported_only_on_the_releases_that_have_it() {
    for (release, llvm) in list_llvms() {
        let has_bug = release < 23;
        let found = rows(&llvm, &["src/tests/fixtures/run/signed-byte.ll"], has_bug.into());
        if has_bug {
            let first_value = &found[0]["first_value"];
            assert_eq!(found[0]["pass"], "si-peephole-sdwa", "{release}");
            assert!(first_value["code"].as_str().unwrap().contains("V_ADD_U32_sdwa"), "{release}");
            assert_eq!([&first_value["value"], &first_value["was"]], ["-128", "0xff80"]);
        } else {
            assert_eq!(found[0]["verdict"], "agrees");
        }
    }
}

#[apply(test!)]
fn arguments_are_fixed_by_hand_and_those_that_do_not_fit_are_refused() {
    let found = rows(EMBEDDED, &[WRONG_BYTE, "--args", "-1,0x123,0,2,false"], 1).remove(0);
    assert_eq!([&found["expected"], &found["got"]], ["0x245", "0x45"]);
    assert_eq!(rows(EMBEDDED, &[WRONG_BYTE, "--args", "_,255,7"], 0)[0]["verdict"], "agrees");
    for (name, arguments) in [("too-many", "1,2,3,4,0,6"), ("too-large", "1,0x100000000")] {
        let refused =
            gfxstep(&["run", WRONG_BYTE, "--llvm", EMBEDDED, "--args", arguments]).expect_status(2);
        assert_text_snapshot(&format!("arguments-{name}"), refused.stderr);
    }
}

#[apply(test!)]
fn wrong_in_succeeds_only_for_the_miscompiling_pass() {
    rows(EMBEDDED, &[WRONG_BYTE, "--wrong-in", "amdgpu-isel"], 0);
    rows(EMBEDDED, &[WRONG_BYTE, "--wrong-in", "fold"], 1);
    rows(EMBEDDED, &[WRONG_BYTE, "--wrong-in", "amdgpu-isel", "--mcpu", "gfx900"], 1);
    rows(EMBEDDED, &[WRONG_BYTE, "--wrong-in", "no-such-pass"], 2);
}

/// Asserts that `pass` miscompiles a function of `file`, and that the reported flip corrects it.
fn assert_flip_corrects(llvm: &str, file: &str, pass: &str) {
    let alone = [file, "--mode", "isolated", "--pass", pass];
    let found = rows(llvm, &alone, 1).into_iter().find(|row| row["verdict"] == "wrong").unwrap();
    assert_eq!(found["pass"], pass);
    let flip = found["decisions"].as_array().unwrap().last().unwrap().as_str().unwrap();
    let what_if = ["--flip", flip, "--function", found["function"].as_str().unwrap()];
    assert_eq!(rows(llvm, &[&alone[..], &what_if].concat(), 0)[0]["verdict"], "agrees");
}

#[apply(test!)]
fn a_named_decision_fixes_the_code_when_it_is_flipped() {
    let directory = TempDir::new();
    let file = directory.write("clamp.mir", NEGATED_CLAMP);
    assert_flip_corrects(EMBEDDED, &file, "si-fold-operands");
    let arguments = [&file, "--mode", "isolated", "--pass", "fold", "--max-flips", "0"];
    let found = rows(EMBEDDED, &arguments, 1).remove(0);
    assert!(found["decisions"].is_null() && found["untried_flips"].as_u64() > Some(0), "{found}");
}

#[apply(test!)]
fn a_named_decision_corrects_the_bugs_of_llvm_22() {
    let (llc, directory) = (require_llc(22), TempDir::new());
    assert_flip_corrects(&llc, "src/tests/fixtures/ir/wrong-path.ll", "structurizecfg");
    assert_flip_corrects(&llc, &directory.write("folds.mir", TWO_FOLDS), "si-fold-operands");
}

#[apply(test!)]
fn a_flipped_legality_check_shows_its_counter_example() {
    let directory = TempDir::new();
    let file = directory.write("folds.mir", TWO_FOLDS);
    let own = [&*file, "--function", "live_flag"];
    assert_eq!(rows(EMBEDDED, &own, 0)[0]["verdict"], "agrees");
    let steps = gfxstep(&[&["trace", "--json", "--llvm", EMBEDDED], &own[..]].concat()).json();
    let refusal = steps
        .iter()
        .map(|step| &step["decision"])
        .find(|decision| decision["refusal"].as_str().is_some_and(|code| code.contains("SCC")));
    let found = rows(
        EMBEDDED,
        &[&own[..], &["--flip", refusal.unwrap()["id"].as_str().unwrap()]].concat(),
        1,
    )
    .remove(0);
    assert_eq!([&found["expected"], &found["got"]], ["0x1", "0x2"]);
}

#[apply(test!)]
fn what_the_language_leaves_open_raises_no_alarm() {
    let found = rows(EMBEDDED, &["src/tests/fixtures/run/open.ll", "--mcpu", "gfx90a"], 0);
    for row in &found {
        assert!(row["verdict"] == "agrees" && row["snapshots_run"] == row["snapshots"], "{row}");
        assert!(
            row["blocks_reached"] == row["blocks"] && row["bytes_compared"].as_u64() > Some(0),
            "{row}"
        );
    }
    assert!(found.len() == 5 && found[0]["bytes_inexact"].as_u64() > Some(0));
}

#[apply(test!)]
fn what_cannot_be_run_is_unchecked_and_named() {
    let found = rows(EMBEDDED, &["src/tests/fixtures/run/beyond.ll"], 0);
    assert!(found.iter().all(|row| row["verdict"] == "unchecked"), "{found:?}");
    let reasons: Vec<_> =
        found.iter().map(|row| format!("{}: {}", row["function"], row["detail"])).collect();
    assert_text_snapshot("unchecked-reasons", reasons.join("\n"));
}

/// Asserts that `run` finds `function_count` functions, and that each agrees.
fn assert_all_agree(llvm: &str, arguments: &[&str], function_count: usize) {
    let found = rows(llvm, arguments, 0);
    assert_eq!(found.len(), function_count);
    for row in found {
        assert_eq!(row["verdict"], "agrees", "{llvm} {arguments:?}: {row}");
    }
}

#[apply(test!)]
fn generated_functions_agree_on_each_generation() {
    let directory = TempDir::new();
    let configurations =
        [(1, "gfx900", "-O0"), (2, "gfx1030", "-O3"), (3, "gfx1100", "-O3"), (4, "gfx1201", "-O0")];
    for (release, llvm) in list_llvms() {
        // To bound the test's duration, each older release gets one configuration.
        let is_selected = |seed| llvm == EMBEDDED || seed == u64::from(release) - 18;
        for (seed, cpu, level) in
            configurations.into_iter().filter(|configuration| is_selected(configuration.0))
        {
            // LLVM 19 crashes on an internal function that has no caller.
            let text = programs(seed, 1).replace("define internal", "define");
            let file = directory.write("generated.ll", text);
            assert_all_agree(&llvm, &[&file, "--function", "f0", "--mcpu", cpu, "--", level], 1);
        }
    }
}

#[apply(test!)]
fn a_denormal_that_may_be_flushed_is_not_compared() {
    let directory = TempDir::new();
    for (release, llvm) in list_llvms().filter(|(release, _)| *release >= 22) {
        let [preserve_sign, positive_zero] = if release >= 23 {
            ["denormal_fpenv(float: preservesign)", "denormal_fpenv(positivezero)"]
        } else {
            [r#""denormal-fp-math-f32"="preserve-sign""#, r#""denormal-fp-math"="positive-zero""#]
        };
        let text = format!(
            "{}attributes #0 = {{ {preserve_sign} }}\nattributes #1 = {{ {positive_zero} }}\n",
            include_str!("../fixtures/run/float-modes.ll")
        );
        assert_all_agree(&llvm, &[&directory.write("modes.ll", text), "--mcpu", "gfx90a"], 3);
    }
}

#[apply(test!)]
fn a_buffer_access_is_range_checked_for_each_dword() {
    assert_all_agree(EMBEDDED, &["src/tests/fixtures/run/buffers.ll", "--mcpu", "gfx1100"], 3);
}

#[apply(test!)]
fn a_float_remainder_must_be_exact() {
    let directory = TempDir::new();
    let file = directory.write(
        "remainder.ll",
        "define float @wrap(float %angle, float %period) {
           %remainder = frem float %angle, %period
           ret float %remainder
         }",
    );
    for (release, llvm) in list_llvms() {
        // Before 22, LLVM computes `x - trunc(x / y) * y`.
        let has_bug = release < 22;
        let found = rows(&llvm, &[&file, "--mcpu", "gfx90a", "--args", "1e9,7.0"], has_bug.into());
        if has_bug {
            assert_eq!(found[0]["expected"], format!("{:#x}", 6_f32.to_bits()), "{release}");
        } else {
            assert_eq!(found[0]["verdict"], "agrees", "{release}");
        }
    }
}

#[apply(test!)]
fn a_failure_of_llvm_gives_status_1_and_compared_bytes_require_a_snapshot() {
    let directory = TempDir::new();
    // The GPU has no 64-bit logarithm. The interpreter cannot run the second function either.
    for parameter in ["", "ptr addrspace(5) byval(i32) %unused, "] {
        let text = format!(
            "define double @count_bits({parameter}double %range) #0 {{
               %bits = call double @llvm.log2.f64(double %range)
               ret double %bits
             }}"
        );
        let attributes = r#"attributes #0 = { "target-cpu"="gfx90a" }"#;
        let file = directory.write("logarithm.ll", format!("{text}\n{attributes}\n"));
        for (release, llvm) in list_llvms() {
            let found = rows(&llvm, &[&file, "--mcpu", "gfx90a"], 1).remove(0);
            let detail = found["detail"].as_str().unwrap();
            assert_eq!(found["verdict"], "unchecked", "{release}");
            assert!(detail.contains("amdgpu-isel"), "{release}: {detail}");
            let has_run = found["snapshots_run"] != 0;
            assert_eq!(found["bytes_compared"] != 0, has_run, "{found}");
            assert_eq!(detail.contains(phrases::BYTES_WERE_COMPARED), has_run, "{found}");
        }
    }
}
