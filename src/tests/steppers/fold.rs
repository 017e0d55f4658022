//! The si-fold-operands stepper against real LLVM.

use gfxstep::code::{ir, mir};
use gfxstep::steppers::{Code, Outcome, Stepped, Unsteppable};
use gfxstep::trace::{DecisionId, Kind};

use crate::generators::mir as random_mir;
use crate::steppers::support::{
    assert_matches, differs_from_llvm, join_step_texts, run_on_pass, step_cancelled,
    step_without_llvm, steps, warnings,
};
use crate::support::{
    EMBEDDED, TempDir, assert_text_snapshot, gfxstep, list_llvms, read_project_file, run_llc,
};

const KERNELS: &str = "src/tests/fixtures/fold/kernels.ll";
const RELEASE_DIFFERENCES: &str = "src/tests/fixtures/fold/release-differences.mir";
const GPUS_WITH_FIXTURES: [&str; 4] = ["gfx900", "gfx908", "gfx90a", "gfx1200"];

fn fixture(cpu: &str) -> String {
    format!("{}/src/tests/fixtures/fold/{cpu}.mir", env!("CARGO_MANIFEST_DIR"))
}

/// Each hand-written function, with its GPU.
fn functions() -> Vec<(&'static str, String)> {
    let of_gpu = |cpu| {
        let file = mir::File::new(read_project_file(&fixture(cpu)));
        let texts = file.functions().iter().map(|document| file.function(&document.name).unwrap());
        texts.map(|text| (cpu, text.to_owned())).collect::<Vec<_>>()
    };
    GPUS_WITH_FIXTURES.into_iter().flat_map(of_gpu).collect()
}

fn step(text: &str, cpu: &str, release: u32, flips: &[DecisionId]) -> Result<Stepped, Unsteppable> {
    step_without_llvm("fold", Code { text, module: &ir::Module::default() }, cpu, release, flips)
}

#[apply(test!)]
fn every_kind_of_fold_and_refusal_is_narrated() {
    for gpu in GPUS_WITH_FIXTURES {
        let mut texts = Vec::new();
        for (cpu, text) in functions().into_iter().filter(|(cpu, _)| *cpu == gpu) {
            let trace = step(&text, cpu, 22, &[]).unwrap().trace;
            assert!(!trace.steps[0].edits_code);
            texts.extend(text.lines().find(|line| line.starts_with("name:")).map(String::from));
            texts.extend(trace.steps.iter().map(|step| format!("  {}", step.text)));
        }
        assert_text_snapshot(&format!("steps-{gpu}"), texts.join("\n"));
    }
}

#[apply(test!)]
fn the_last_listing_is_the_output() {
    for (cpu, text) in functions() {
        let Stepped { trace, outcome: Outcome::Code(output), .. } =
            step(&text, cpu, 22, &[]).unwrap()
        else {
            panic!()
        };
        let listed = trace.lines.iter().filter(|line| line.life.is_final()).map(|line| &*line.text);
        let body = output.split_once("body: |\n").unwrap().1.lines();
        let printed =
            body.filter_map(|line| line.strip_prefix("  ")).filter(|line| !line.is_empty());
        assert_eq!(listed.collect::<Vec<_>>(), printed.collect::<Vec<_>>());
    }
}

#[apply(test!)]
fn each_fold_through_a_sequence_is_shown_on_its_own_step() {
    let text = "name: f\nbody: |\n  bb.0:
    %0:vgpr_32 = V_MOV_B32_e32 7, implicit $exec
    %1:vgpr_32 = IMPLICIT_DEF
    %2:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %1, %subreg.sub1
    %3:sreg_32_xm0 = V_READFIRSTLANE_B32 %2.sub0, implicit $exec
    %4:vgpr_32 = COPY %2.sub0
    %5:vgpr_32 = COPY %2.sub0\n";
    let trace = step(text, "gfx900", 22, &[]).unwrap().trace;
    let find_step = |user: &str| {
        let mut decisions = trace.decisions();
        decisions.find(|(_, decision)| decision.id.to_string().contains(user)).unwrap().0
    };
    let lane_read = trace.lines.iter().find(|line| line.text.contains("V_READFIRSTLANE")).unwrap();
    assert_eq!(lane_read.life.removed_at(), Some(find_step("%3")));
    let changes = trace.changes(&trace.steps[find_step("%4")]);
    let entries: Vec<_> = changes.map(|(_, _, entry)| &*entry.text).collect();
    assert_text_snapshot("candidate-through-a-sequence", entries.join("\n"));
}

#[apply(test!)]
fn every_kind_of_fold_matches_every_release() {
    for (_, llc) in list_llvms() {
        for cpu in GPUS_WITH_FIXTURES {
            assert_matches(&fixture(cpu), "fold", &format!("--llvm {llc}"));
        }
        assert_matches(RELEASE_DIFFERENCES, "fold", &format!("--llvm {llc}"));
    }
}

#[apply(test!)]
fn both_runs_match_on_each_generation() {
    for llvm in list_llvms().map(|(_, llc)| llc) {
        for cpu in ["tahiti", "gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
            assert_matches(KERNELS, "fold", &format!("--mcpu {cpu} --llvm {llvm}"));
        }
        let wave64 = format!("--mcpu gfx1030 --mattr +wavefrontsize64 --llvm {llvm}");
        assert_matches(KERNELS, "fold", &wave64);
    }
}

#[apply(test!)]
fn what_llc_prints_comes_back_byte_for_byte() {
    for (_, llc) in list_llvms() {
        let printed = run_llc(&llc, &[KERNELS, "-mcpu=gfx1100", "-stop-before=si-fold-operands"]);
        let file = mir::File::new(printed.expect_status(0).stdout);
        assert_eq!(file.functions().len(), 3);
        for document in file.functions() {
            let text = file.function(&document.name).unwrap();
            assert_eq!(mir::Function::parse(text).unwrap().print(), text);
        }
    }
}

#[apply(test!)]
fn each_release_rule_changes_a_result() {
    for rule in [
        "frame-index-add",
        "simplify-after-fold",
        "shared-literal",
        "narrow-classes",
        "constant-registers",
    ] {
        let options = format!("--llvm {EMBEDDED} --rule fold.{rule}=off");
        assert!(differs_from_llvm(&fixture("gfx900"), "fold", &options), "{rule}");
    }
    for rule in ["scalar-additions=off", "or-all-ones=operand"] {
        let options = format!("--llvm {EMBEDDED} --rule fold.{rule}");
        assert!(differs_from_llvm(RELEASE_DIFFERENCES, "fold", &options), "{rule}");
    }
}

#[apply(test!)]
fn existing_immediates_fold_only_under_their_rule() {
    let run = |command, rule| {
        let options = format!("--llvm embedded --rule {rule}");
        run_on_pass(command, "examples/existing-immediate.mir", "fold", &options)
            .expect_status(0)
            .stdout
    };
    let (off, on) = ("fold.existing-immediates=off", "fold.existing-immediates=on");
    assert_eq!(run("trace", off).matches("EXISTING_IMMEDIATE").count(), 2);
    assert!(run("emit", off).contains("V_SUB_U32_e64 %4, %5,"));
    assert!(run("emit", on).contains("%4:vgpr_32 = COPY %1\n    %5:vgpr_32 = COPY %0\n"));
}

#[apply(test!)]
fn or_with_all_ones_is_wrong_as_in_llvm_and_says_so() {
    let emit = |rule| {
        run_on_pass("emit", &fixture("gfx900"), "fold", &format!("--llvm embedded --rule {rule}"))
            .stdout
    };
    assert!(emit("fold.or-all-ones=operand").contains("%7:vgpr_32 = V_MOV_B32_e32 %0,"));
    assert!(emit("fold.or-all-ones=constant").contains("%7:vgpr_32 = V_MOV_B32_e32 -1,"));
    let warnings = |release| {
        let traces = functions()
            .into_iter()
            .map(|(cpu, text)| step(&text, cpu, release, &[]).unwrap().trace);
        traces.flat_map(|trace| trace.steps).filter(|step| step.warning.is_some()).count()
    };
    assert_eq!((warnings(22), warnings(23)), (1, 0));
}

#[apply(test!)]
fn folds_that_give_invalid_code_have_warnings_on_the_releases_that_make_them() {
    for (release, llvm) in list_llvms() {
        let trace = steps(RELEASE_DIFFERENCES, "fold", &format!("--llvm {llvm}"));
        let warnings = trace.iter().filter_map(|step| step["warning"].as_str());
        let dpp_count = warnings.filter(|warning| warning.contains("DPP")).count();
        assert_eq!(dpp_count, if release <= 22 { 2 } else { 0 });
    }
    let text = "name: f\nbody: |\n  bb.0:\n    %0:sreg_32 = S_MOV_B32 1\n    %1:av_32 = COPY %0\n    S_ENDPGM 0, implicit %1\n";
    let has_warning = |release| {
        let trace = step(text, "gfx90a", release, &[]).unwrap().trace;
        trace.steps.iter().any(|step| step.warning.is_some())
    };
    assert_eq!([20, 21].map(has_warning), [true, false]);
}

#[apply(test!)]
fn a_clamp_that_loses_a_modifier_has_a_warning() {
    let directory = TempDir::new();
    let clamp = |modifier: u32| {
        let text = format!(
            "---\nname: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = IMPLICIT_DEF\n    \
             %1:vgpr_32 = nofpexcept V_ADD_F32_e64 0, %0, 0, %0, 0, 0, implicit $mode, implicit $exec\n    \
             %2:vgpr_32 = nofpexcept V_MAX_F32_e64 {modifier}, %1, 0, %1, 1, 0, implicit $mode, implicit $exec\n    \
             S_ENDPGM 0, implicit %2\n...\n"
        );
        warnings(
            &directory.write("clamp.mir", text),
            "fold",
            &format!("--llvm {EMBEDDED} --mode isolated"),
        )
        .len()
    };
    assert_eq!((clamp(1), clamp(0)), (1, 0));
}

#[apply(test!)]
fn a_shared_tuple_faults_without_the_subregister_check() {
    let trace =
        ["trace", "examples/agpr-phi.mir", "--pass", "fold", "--llvm", "embedded", "--json"];
    assert_eq!(gfxstep(&trace).expect_status(0).field("fault"), [""; 0]);
    let output = gfxstep(&[&trace[..], &["--rule", "fold.agpr-phi-needs-subreg=off"]].concat());
    let faults = output.expect_status(1).field("fault");
    assert_text_snapshot("shared-tuple-fault", &faults[0]);
}

#[apply(test!)]
fn the_constant_bus_example_is_refused_with_no_llc() {
    let steps = steps("examples/constant-bus.ll", "fold", "--llvm embedded");
    assert_eq!(steps[0]["verdict"], "match");
    assert_text_snapshot(
        "constant-bus",
        join_step_texts(&steps, |step| step["decision"]["refusal"] == "CONSTANT_BUS"),
    );
}

#[apply(test!)]
fn forcing_a_fold_breaks_the_rule_that_refused_it() {
    let file = "examples/constant-bus.ll";
    let steps = steps(file, "fold", &format!("--llvm {EMBEDDED}"));
    let refusal = steps.iter().find(|step| step["decision"]["kind"] == "legality").unwrap();
    let flip = refusal["decision"]["id"].as_str().unwrap();
    let output =
        gfxstep(&["emit", file, "--asm", "--flip", flip, "--llvm", EMBEDDED]).expect_status(1);
    assert!(output.stderr.contains("violates constant bus restriction"), "{}", output.stderr);
}

#[apply(test!)]
fn what_the_rules_do_not_know_is_a_gap() {
    let text = "name: f\nbody: |\n  bb.0:\n    %0:sreg_32 = S_MOV_B32 1\n    %1:vgpr_32 = V_NOT_B32_e32 %0\n";
    let gap = |text: &str, cpu| step(text, cpu, 22, &[]).unwrap().gap;
    assert_eq!(gap(text, "gfx900"), None);
    assert!(gap(text, "gfx1250").unwrap().contains("gfx1250"));
    assert!(gap(&text.replace("NOT", "KNOT"), "gfx900").unwrap().contains("V_KNOT_B32_e32"));
}

#[apply(test!)]
fn malformed_mir_is_reported_at_its_line_and_column() {
    let directory = TempDir::new();
    let text =
        "# A note.\n---\nname: f\nbody: |\n  bb.0:\n    %0:sreg_32 = S_MOV_B32 %0.top\n...\n";
    let path = directory.write("bad.mir", text);
    let output =
        gfxstep(&["trace", &path, "--pass", "fold", "--llvm", "embedded"]).expect_status(2);
    assert!(output.stderr.contains("bad.mir:6:31"), "{}", output.stderr);
}

#[apply(test!)]
fn any_flip_runs_to_an_end_and_a_heuristic_one_gives_valid_mir() {
    let directory = TempDir::new();
    for gpu in GPUS_WITH_FIXTURES {
        let mut outputs = Vec::new();
        for (cpu, text) in functions().into_iter().filter(|(cpu, _)| *cpu == gpu) {
            let plain = step(&text, cpu, 23, &[]).unwrap();
            for (_, decision) in plain.trace.decisions() {
                let flipped = step(&text, cpu, 23, std::slice::from_ref(&decision.id)).unwrap();
                assert!(flipped.trace.decisions().any(|(_, decision)| decision.flipped));
                if decision.question.kind == Kind::Heuristic {
                    assert!(flipped.trace.fault().is_none());
                    outputs.push(flipped.code().unwrap().replacen(
                        "name: ",
                        &format!("name: n{}_", outputs.len()),
                        1,
                    ));
                }
            }
        }
        let path = directory.write("flipped.mir", outputs.concat());
        let (triple, cpu) = ("-mtriple=amdgcn-amd-amdhsa", format!("-mcpu={gpu}"));
        run_llc(EMBEDDED, &[triple, &cpu, "-run-pass=none", "-verify-machineinstrs", &path])
            .expect_status(0);
    }
}

#[apply(test!)]
fn random_functions_match_every_release() {
    let directory = TempDir::new();
    for (release, llc) in list_llvms() {
        for seed in 0..random_mir::GPUS.len() as u64 {
            let path = directory.write("random.mir", random_mir::folds(seed, 8));
            let changed = assert_matches(&path, "fold", &format!("--llvm {llc}"));
            assert!(changed > 5, "LLVM {release} changed only {changed} of seed {seed}");
        }
    }
}

#[apply(test!)]
fn random_flips_of_random_functions_end_in_mir_that_can_be_read() {
    let mut random = fastrand::Rng::with_seed(7);
    for (seed, cpu) in (0..).zip(random_mir::GPUS) {
        let file = mir::File::new(random_mir::folds(seed, 20));
        for document in file.functions() {
            let (text, release) = (file.function(&document.name).unwrap(), random.u32(19..=23));
            let plain = step(text, cpu, release, &[]).unwrap();
            let decisions = plain.trace.decisions().filter(|_| random.u8(..8) == 0);
            let flips: Vec<_> = decisions.map(|(_, decision)| decision.id.clone()).collect();
            let flipped = step(text, cpu, release, &flips).unwrap();
            assert!(!flipped.trace.is_cut_short, "{text}");
            assert!(mir::Function::parse(flipped.code().unwrap()).is_ok(), "{text}");
        }
    }
}

#[apply(test!)]
fn a_switched_feature_is_followed_or_else_unchecked() {
    let verdicts = |file: &str, options: String| {
        run_on_pass("check", file, "fold", &format!("--json {options}")).field("verdict")
    };
    for (release, llc) in list_llvms() {
        // LLVM 19 drops the function, as one that the GPU cannot run.
        if release > 19 {
            assert_matches(
                "examples/constant-bus.ll",
                "fold",
                &format!("--llvm {llc} --mattr=-vop3-literal"),
            );
        }
        for options in [
            "--mcpu gfx900 --mattr=+vop3-literal",
            "--mcpu gfx906 --mattr=+mfma-inline-literal-bug,-sramecc",
            "--mcpu fiji --mattr=+wavefrontsize64,-flat-for-global",
            "--mcpu gfx10-3-generic -- -amdhsa-code-object-version=6",
        ] {
            assert_matches(KERNELS, "fold", &format!("--llvm {llc} {options}"));
        }
        let halves = "src/tests/fixtures/fold/no-inline-halves.mir";
        assert_eq!(assert_matches(halves, "fold", &format!("--llvm {llc} --mode isolated")), 0);
        let unmodelled = verdicts(&fixture("gfx908"), format!("--llvm {llc} --mattr=-mai-insts"));
        assert!(unmodelled.contains(&"unchecked".to_owned()), "{unmodelled:?}");
        assert!(!unmodelled.iter().any(|verdict| verdict == "match" || verdict == "differs"));
    }
}

#[apply(test!)]
fn a_cancelled_run_stops_before_its_first_move() {
    let (cpu, text) = &functions()[0];
    let input = Code { text, module: &ir::Module::default() };
    let trace = step_cancelled("fold", input, cpu).unwrap().trace;
    assert!(trace.is_cut_short && trace.steps.len() == 1);
}
