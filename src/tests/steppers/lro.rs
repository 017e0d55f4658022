//! The LiveRegOptimizer stepper against real LLVM.

use serde_json::Value;

use crate::generators::ir::byte_vectors;
use crate::steppers::support::{
    assert_flips_stay_valid, assert_matches, assert_valid, differs_from_llvm, find_decision_id,
    join_step_texts, run_on_pass, steps, vgprs,
};
use crate::support::samples::SPELLINGS;
use crate::support::{EMBEDDED, TempDir, assert_text_snapshot, list_llvms};

const LOADS: &str = "src/tests/fixtures/ir/loads.ll";
const SAME_BLOCK: &str = "examples/same-block-user.ll";
const ABANDONED: &str = "examples/abandoned-root.ll";

fn fault(file: &str, options: &str) -> Option<String> {
    Some(steps(file, "lro", options).last()?["fault"].as_str()?.to_owned())
}

/// A function that loads a `ty` from byte 1 of a constant dword, and stores it in another block.
fn format_copy_function(ty: &str, space: u32) -> String {
    format!(
        "target triple = \"amdgcn-amd-amdhsa\"\n\
         define void @copy(ptr addrspace({space}) inreg align 4 %in, ptr addrspace(1) %out) #0 {{\n\
         %at = getelementptr i8, ptr addrspace({space}) %in, i64 1\n\
         %value = load {ty}, ptr addrspace({space}) %at, align 1\n  br label %next\n\
         next:\n  store {ty} %value, ptr addrspace(1) %out\n  ret void\n}}\n\
         attributes #0 = {{ \"target-cpu\"=\"gfx900\" }}\n"
    )
}

#[apply(test!)]
fn random_functions_match_every_release() {
    let directory = TempDir::new();
    for (release, llc) in list_llvms() {
        let file = directory.write("random.ll", byte_vectors(release.into(), 150));
        let changed = assert_matches(&file, "lro", &format!("--llvm {llc} --mode isolated"));
        assert!(changed > 75, "LLVM {release} changed only {changed}");
    }
}

#[apply(test!)]
fn loads_and_odd_spellings_match_every_release() {
    for (release, llc) in list_llvms() {
        let options = format!("--llvm {llc} --mode isolated");
        assert_eq!(assert_matches(LOADS, "lro", &options), 3);
        // Only LLVM 21 finds no sink in it.
        assert_eq!(assert_matches(SPELLINGS, "lro", &options), usize::from(release != 21));
    }
}

#[apply(test!)]
fn element_widths_and_load_metadata_match_every_release() {
    let directory = TempDir::new();
    let triples = directory.write("triples.ll", format_copy_function("<4 x i24>", 1));
    let metadata = ", align 1, !noundef !{}, !invariant.load !{}, !range !{i8 0, i8 9}\n";
    let annotated =
        directory.write("load.ll", format_copy_function("i8", 4).replace(", align 1\n", metadata));
    for (release, llvm) in list_llvms() {
        let options = format!("--llvm {llvm} --mode isolated");
        assert_eq!(assert_matches(&triples, "lro", &options), usize::from(release < 23));
        assert_eq!(assert_matches(&annotated, "lro", &options), 1);
    }
    let options = format!("--llvm {EMBEDDED} --mode isolated --rule lro.widen-metadata=copy");
    assert!(differs_from_llvm(&annotated, "lro", &options));
}

#[apply(test!)]
fn an_optnone_function_is_left_alone() {
    let file = "src/tests/fixtures/ir/left-alone.ll";
    assert_eq!(assert_matches(file, "lro", "--llvm embedded --mode isolated"), 0);
}

#[apply(test!)]
fn a_long_search_ends_in_one_step() {
    let link = |n: u32| format!("%v{} = insertelement <4 x i8> %v{n}, i8 1, i32 0\n", n + 1);
    let chain: String = (0..100).map(link).collect();
    let text =
        format_copy_function("<4 x i8>", 1).replace("%value =", "%v0 =").replace("%value", "%v100");
    let directory = TempDir::new();
    let file = directory.write("long.ll", text.replace("next:\n", &format!("next:\n{chain}")));
    let options = "--llvm embedded --mode isolated";
    assert_eq!(assert_matches(&file, "lro", options), 1);
    let texts = join_step_texts(&steps(&file, "lro", options), |step| {
        step["text"].to_string().contains(" 61 ")
    });
    assert_text_snapshot("long-search", texts);
}

#[apply(test!)]
fn the_output_is_valid_ir() {
    for file in [LOADS, SPELLINGS] {
        let emitted =
            run_on_pass("emit", file, "lro", &format!("--llvm {EMBEDDED} --mode isolated"));
        assert_valid(EMBEDDED, &emitted.expect_status(0).stdout);
    }
}

#[apply(test!)]
fn each_wrong_rule_is_told_apart_from_llvm() {
    let directory = TempDir::new();
    let file = directory.write("random.ll", byte_vectors(22, 150));
    for rule in ["visited=shared", "profitability=off", "same-block-filter=def", "sdwa-sink=off"] {
        let options = format!("--llvm {EMBEDDED} --mode isolated --rule lro.{rule}");
        assert!(differs_from_llvm(&file, "lro", &options), "{rule}");
    }
}

#[apply(test!)]
fn each_refusal_to_widen_names_its_reason() {
    let steps = steps(LOADS, "lro", "--llvm embedded --mode isolated");
    let is_refusal_of = |step: &Value, value: &str, code: &str| {
        step["decision"]["refusal"] == code
            && step["subjects"].as_array().unwrap().contains(&value.into())
    };
    for (value, code) in [
        ("%volatile", "NOT_SIMPLE"),
        ("%aggregate", "AGGREGATE"),
        ("%wide", "TOO_WIDE"),
        ("%misaligned", "MISALIGNED"),
        ("%divergent", "DIVERGENT"),
        ("%anywhere", "BASE_UNALIGNED"),
        ("%byte", "SUBWORD_LOADS"),
    ] {
        assert!(steps.iter().any(|step| is_refusal_of(step, value, code)), "{value}");
    }
    assert_text_snapshot(
        "refusals",
        join_step_texts(&steps, |step| step["decision"]["refusal"].is_string()),
    );
}

#[apply(test!)]
fn only_an_alignment_that_nothing_states_is_observed() {
    let steps = steps(LOADS, "lro", "--llvm embedded --mode isolated");
    let observed = steps.iter().filter(|step| step["observed"] == true);
    let decisions: Vec<_> =
        observed.map(|step| [&step["decision"]["question"], &step["subjects"][0]]).collect();
    assert_eq!(decisions, ["%c", "%b", "%d"].map(|load| ["base-aligned", load]));
}

#[apply(test!)]
fn a_shared_visited_set_ends_in_an_explained_fault() {
    assert_eq!(fault(ABANDONED, "--llvm embedded"), None);
    let story = fault(ABANDONED, "--llvm embedded --rule lro.visited=shared").unwrap();
    assert_text_snapshot("shared-visited-fault", &story);
    let steps = steps(ABANDONED, "lro", "--llvm embedded --rule lro.visited=shared");
    let warned = steps.iter().find(|step| step["warning"] == story).unwrap();
    assert_text_snapshot("shared-visited-warning-step", warned["text"].as_str().unwrap());
}

#[apply(test!)]
fn invalid_casts_end_in_a_fault() {
    let directory = TempDir::new();
    let options = "--llvm embedded --mode isolated";
    let odd = directory.write("odd.ll", format_copy_function("<3 x i5>", 1));
    assert_eq!(assert_matches(&odd, "lro", options), 0);
    let any_width = format!("{options} --rule lro.element-width=any");
    assert_text_snapshot("element-width-fault", fault(&odd, &any_width).unwrap());
    let flag = directory.write("flag.ll", format_copy_function("i1", 4));
    assert_eq!(fault(&flag, options), None);
    let story = fault(&flag, &format!("{options} --rule lro.widen-i1=bitcast")).unwrap();
    assert_text_snapshot("widen-i1-fault", story);
}

#[apply(test!)]
fn the_old_filter_and_one_flip_cost_the_same_registers() {
    let options = format!("--llvm {EMBEDDED}");
    let id = find_decision_id(&steps(SAME_BLOCK, "lro", &options), "profitable", "%codes");
    let flipped = vgprs(SAME_BLOCK, &format!("{options} --flip {id}"));
    assert_eq!(flipped, vgprs(SAME_BLOCK, &format!("{options} --rule lro.same-block-filter=def")));
    assert!(flipped > vgprs(SAME_BLOCK, &options));
}

#[apply(test!)]
fn flipped_heuristics_give_valid_ir() {
    let directory = TempDir::new();
    let file = directory.write("random.ll", byte_vectors(1, 60));
    assert_flips_stay_valid(&file, "lro", EMBEDDED, "--mode isolated");
}
