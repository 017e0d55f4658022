//! A libLLVM alone gives what the llc that links it gives.

use crate::support::samples::BYTE_LOOP;
use crate::support::{
    EMBEDDED, TempDir, find_toolchain, gfxstep, list_llvms, report_missing, run_llc,
};

const MIR: &str = "examples/existing-immediate.mir";
const TARGET: [&str; 2] = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900"];

/// Each llc, with the path of the library that it links.
fn list_libraries() -> impl Iterator<Item = (String, String)> {
    list_llvms().filter(|(_, llvm)| llvm != EMBEDDED).filter_map(|(_, llc)| {
        let library = find_toolchain(&llc).library.clone().or_else(|| {
            report_missing(&format!("a libLLVM for {llc}"));
            None
        })?;
        Some((llc, library.to_str()?.to_owned()))
    })
}

#[apply(test!)]
fn mir_and_llcs_own_options_give_the_same_bytes() {
    let directory = TempDir::new();
    let fusible = directory.write(
        "fusible.ll",
        "define float @f(float %a, float %b) {\n  %p = fmul float %a, %b\n  \
         %s = fadd float %p, %b\n  ret float %s\n}\n",
    );
    for (llc, library) in list_libraries() {
        let stopped = run_llc(&llc, &[BYTE_LOOP, TARGET[1], "-stop-before=machine-scheduler"]);
        let with_ir = directory.write("stopped.mir", stopped.expect_status(0).stdout);
        for options in [
            &[MIR, "-run-pass=none"][..],
            &[MIR, "-run-pass=si-fold-operands,dead-mi-elimination", "-verify-machineinstrs"],
            &[MIR, "-start-before=si-fold-operands"],
            &[&with_ir, "-start-before=machine-scheduler"],
            &[&fusible, "-fp-contract=fast"],
            &[&fusible, "-denormal-fp-math-f32=preserve-sign"],
        ] {
            let [expected, actual] = [&llc, &library].map(|llvm| {
                let printed = run_llc(llvm, &[options, &TARGET[..]].concat()).expect_status(0);
                printed.stdout.replace(options[0], "<stdin>")
            });
            assert_eq!(actual, expected, "{options:?} on {llc}");
        }
    }
}

#[apply(test!)]
fn an_error_in_mir_has_its_location() {
    let directory = TempDir::new();
    let file = directory.write("bad.mir", "---\nname: f\nbody: |\n  bb.0:\n    S_NOTHING 0\n...\n");
    let printed = gfxstep(&["check", &file, "--llvm", EMBEDDED]).expect_status(2);
    assert!(printed.stderr.contains("bad.mir:5:5"), "{}", printed.stderr);
    assert!(printed.stderr.contains("S_NOTHING"), "{}", printed.stderr);
}

#[apply(test!)]
fn the_verifier_runs_between_named_passes() {
    let directory = TempDir::new();
    let body = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    \
                %0:sreg_32 = S_MOV_B32 $sgpr9\n    S_ENDPGM 0\n...\n";
    let file = directory.write("undefined.mir", body);
    let options = [&file, "-run-pass=si-fold-operands", "-verify-machineinstrs"];
    let printed = run_llc(EMBEDDED, &[&options[..], &TARGET].concat()).expect_status(1);
    assert!(printed.stderr.contains("Using an undefined physical register"), "{}", printed.stderr);
}
