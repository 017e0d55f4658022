//! The structurizecfg stepper against real LLVM.

use serde_json::json;

use crate::generators::ir::random_cfgs;
use crate::steppers::support::{
    assert_flips_stay_valid, assert_matches, differs_from_llvm, find_decision_id, run_on_pass,
    steps, vgprs, warnings,
};
use crate::support::samples::{ARM_ORDER, SPELLINGS};
use crate::support::{EMBEDDED, TempDir, assert_text_snapshot, list_llvms, phrases};

const PASS: &str = "structurize";
const WRONG_PATH: &str = "src/tests/fixtures/ir/wrong-path.ll";

#[apply(test!)]
fn random_functions_match_every_release() {
    let directory = TempDir::new();
    for (release, llc) in list_llvms() {
        let file = directory.write("random.ll", random_cfgs(release.into(), 90));
        let changed = assert_matches(&file, PASS, &format!("--llvm {llc}"));
        assert!(changed > 45, "LLVM {release} changed only {changed}");
    }
}

#[apply(test!)]
fn odd_spellings_and_endless_loops_match_every_release() {
    for (_, llc) in list_llvms() {
        assert_eq!(assert_matches(SPELLINGS, PASS, &format!("--llvm {llc}")), 2);
        assert_matches(
            SPELLINGS,
            PASS,
            &format!("--llvm {llc} --mode isolated --function endless"),
        );
    }
}

#[apply(test!)]
fn condition_phis_are_simplified_from_the_deepest_up() {
    let file = "src/tests/fixtures/ir/chained-conditions.ll";
    for (_, llvm) in list_llvms() {
        assert_matches(file, PASS, &format!("--llvm {llvm} --mode isolated"));
    }
    let trace =
        run_on_pass("trace", file, PASS, &format!("--llvm {EMBEDDED} --mode isolated")).stdout;
    assert_eq!(trace.matches(phrases::PHI_REPLACED_BY_FLAG).count(), 2, "{trace}");
}

#[apply(test!)]
fn uniform_regions_are_skipped_as_llvm_skips_them() {
    let directory = TempDir::new();
    let file = directory.write("random.ll", random_cfgs(2, 60));
    let skipping = format!("--llvm {EMBEDDED} -- -structurizecfg-skip-uniform-regions");
    assert_matches(&file, PASS, &skipping);
    assert_matches(&file, PASS, &format!("{skipping} -structurizecfg-relaxed-uniform-regions=0"));
    assert!(
        steps(&file, PASS, &skipping)
            .iter()
            .any(|step| step["decision"]["outcome"] == phrases::REGION_SKIPPED)
    );
}

#[apply(test!)]
fn each_wrong_rule_is_told_apart_from_llvm() {
    let directory = TempDir::new();
    let file = directory.write("random.ll", random_cfgs(777, 60));
    for rule in [
        "hoist=off",
        "hoist=on",
        "filler=undef",
        "phi-sharing=off",
        "weights=off",
        "flow-location=inherit",
    ] {
        assert!(
            differs_from_llvm(&file, PASS, &format!("--llvm {EMBEDDED} --rule structurize.{rule}")),
            "{rule}"
        );
    }
}

#[apply(test!)]
fn scores_are_shown_once_under_every_rule() {
    for rule in ["off", "copies", "zero-cost"] {
        let steps = steps(
            ARM_ORDER,
            PASS,
            &format!("--llvm embedded --rule structurize.order-by-score={rule}"),
        );
        let scored: Vec<_> = steps.iter().filter(|step| step["scores"].is_object()).collect();
        assert_eq!(scored.len(), 1);
        assert_eq!(scored[0]["scores"], json!({"then": 3, "else": 0}));
        assert_eq!(scored[0]["decision"]["outcome"], if rule == "off" { "Else" } else { "Then" });
    }
}

#[apply(test!)]
fn either_hoisting_or_the_other_order_saves_registers() {
    let neither = format!("--llvm {EMBEDDED} --rule structurize.hoist=off");
    let id = find_decision_id(&steps(ARM_ORDER, PASS, &neither), "arm-order", "%entry");
    let scored =
        vgprs(ARM_ORDER, &format!("{neither} --rule structurize.order-by-score=zero-cost"));
    assert_eq!(scored, vgprs(ARM_ORDER, &format!("{neither} --flip {id}")));
    assert!(
        vgprs(ARM_ORDER, &neither) > scored.max(vgprs(ARM_ORDER, &format!("--llvm {EMBEDDED}")))
    );
}

#[apply(test!)]
fn only_a_hoisted_value_on_a_wrong_path_gets_a_warning() {
    let options = format!("--llvm {EMBEDDED} --mode isolated --rule structurize.hoist=on");
    for (release, llvm) in list_llvms() {
        let found = warnings(WRONG_PATH, PASS, &format!("--llvm {llvm} --mode isolated"));
        assert_eq!(found.len(), usize::from(release == 22), "LLVM {release}");
    }
    let list_warnings =
        |file| run_on_pass("trace", file, PASS, &format!("{options} --json")).field("warning");
    assert_text_snapshot("wrong-path", list_warnings(WRONG_PATH).join("\n"));
    assert_eq!(list_warnings(ARM_ORDER), [""; 0]);
    assert!(
        run_on_pass("trace", ARM_ORDER, PASS, &options)
            .stdout
            .contains(phrases::HOISTED_VALUE_USED)
    );
}

#[apply(test!)]
fn an_ignored_own_predicate_warns_in_llvm_20_only() {
    let directory = TempDir::new();
    let file = directory.write(
        "constant.ll",
        "target triple = \"amdgcn-amd-amdhsa\"\n\
         define void @f(ptr %p) {\nentry:\n br i1 false, label %never, label %always\n\
         never:\n store i32 1, ptr %p\n br label %done\n\
         always:\n store i32 2, ptr %p\n br label %done\ndone:\n ret void\n}\n",
    );
    for (release, llvm) in list_llvms() {
        let found = warnings(&file, PASS, &format!("--llvm {llvm} --mode isolated"));
        assert_eq!(found.len(), usize::from(release == 20), "LLVM {release}: {found:?}");
    }
    let options =
        format!("--llvm {EMBEDDED} --mode isolated --rule structurize.own-predicate=sole");
    let warnings = run_on_pass("trace", &file, PASS, &format!("{options} --json")).field("warning");
    assert_text_snapshot("ignored-predicate", warnings.join("\n"));
}

#[apply(test!)]
fn a_callbr_is_passed_over_or_ends_in_a_fault() {
    let (file, options) =
        ("src/tests/fixtures/ir/left-alone.ll", "--llvm embedded --mode isolated");
    assert_matches(file, PASS, options);
    let steps = steps(file, PASS, &format!("{options} --rule structurize.callbr=crash"));
    assert_eq!(steps.iter().filter(|step| step["fault"].is_string()).count(), 2);
}

#[apply(test!)]
fn a_switch_in_a_region_is_refused() {
    let output = run_on_pass("trace", SPELLINGS, PASS, "--llvm embedded --mode isolated");
    assert!((output.stdout + &output.stderr).contains(phrases::BLOCK_ENDS_IN_SWITCH));
}

#[apply(test!)]
fn flipped_heuristics_give_valid_ir() {
    let directory = TempDir::new();
    assert_flips_stay_valid(&directory.write("random.ll", random_cfgs(1, 80)), PASS, EMBEDDED, "");
}
