//! The uniformity stepper against real LLVM.

use crate::generators::memory::divergent_graphs;
use crate::steppers::support::{
    assert_matches, differs_from_llvm, find_decision_id, steps, warnings,
};
use crate::support::samples::VECTOR_LOAD;
use crate::support::{
    EMBEDDED, TempDir, assert_text_snapshot, gfxstep, instructions, list_llvms, phrases,
};

const SEEDS: &str = "src/tests/fixtures/ir/seeds.ll";
const DIVERGENT_MASK: &str = "src/tests/fixtures/ir/divergent-mask.ll";
const OVERRIDES: &str = "src/tests/fixtures/uniformity/overrides.ll";
const UNEVEN: &str = "src/tests/fixtures/ir/uneven-arms.ll";

fn divergent(file: &str, options: &str) -> Vec<String> {
    let steps = steps(file, "uniformity", &format!("--mode isolated {options}"));
    let changes = steps.iter().filter_map(|step| step["changes"].as_array()).flatten();
    let marked = changes.filter(|change| change["collection"] == "DivergentValues");
    marked.map(|change| change["item"].as_str().unwrap().to_owned()).collect()
}

#[apply(test!)]
fn random_graphs_and_every_kind_of_seed_match_every_release() {
    let directory = TempDir::new();
    for (release, llc) in list_llvms() {
        let options = format!("--llvm {llc} --mode isolated");
        let file = directory.write("random.ll", divergent_graphs(release.into(), 120));
        assert_matches(&file, "uniformity", &options);
        assert_matches(SEEDS, "uniformity", &options);
    }
}

#[apply(test!)]
fn the_tables_are_those_of_the_llvm_in_use() {
    for (release, llvm) in list_llvms() {
        let values = divergent(SEEDS, &format!("--llvm {llvm} --function rows"));
        assert_eq!(values.contains(&"%row".to_owned()), release < 22, "LLVM {release}");
    }
}

#[apply(test!)]
fn a_shuffle_is_divergent_only_if_both_operands_are() {
    let options = format!("--llvm {EMBEDDED} --function shuffles");
    let found = warnings(OVERRIDES, "uniformity", &format!("{options} --mode isolated"));
    assert_text_snapshot("shuffle", found.join("\n"));
    let mut values = divergent(OVERRIDES, &options);
    values.sort();
    assert_eq!(values, ["%both", "%done", "%lane", "%neighbor", "%temporal"]);
}

#[apply(test!)]
fn a_divergent_operand_of_an_always_uniform_value_warns() {
    for (release, llvm) in list_llvms() {
        let options = format!("--llvm {llvm} --mode isolated");
        let found = warnings(DIVERGENT_MASK, "uniformity", &options);
        assert_eq!(found.len(), 1, "LLVM {release}: {found:?}");
        assert_text_snapshot("divergent-mask", &found[0]);
        if release >= 22 {
            let found =
                warnings(OVERRIDES, "uniformity", &format!("{options} --function pure_call"));
            assert_eq!(found.len(), usize::from(release == 22), "LLVM {release}: {found:?}");
        }
    }
    for (value, expected) in [("%wrong", true), ("%element", true), ("%right", false)] {
        let answer = gfxstep(&["why", DIVERGENT_MASK, value, "--llvm", EMBEDDED]).stdout;
        assert_eq!(answer.contains(phrases::WRONG_CODE_WARNING), expected, "{answer}");
    }
}

#[apply(test!)]
fn an_invariant_load_is_scalar_even_if_flat_or_volatile() {
    let directory = TempDir::new();
    for (load, expected) in [
        ("load i32, ptr %flat, align 4", "scalar"),
        ("load volatile i32, ptr addrspace(1) %global, align 4", "scalar"),
        ("load atomic i32, ptr addrspace(1) %global monotonic, align 4", "vector"),
    ] {
        let file = directory.write(
            "load.ll",
            format!(
                "define i32 @f(ptr inreg %flat, ptr addrspace(1) inreg %global) {{\n\
                 %value = {load}, !invariant.load !{{}}\n ret i32 %value\n}}\n"
            ),
        );
        let options = ["--llvm", EMBEDDED, "--mcpu", "gfx90a"];
        let rows = gfxstep(&[&["why", &file, "%value", "--json"], &options[..]].concat()).json();
        let row = rows.iter().find(|row| row["answer"]["topic"] == "load").unwrap();
        assert_eq!(row["answer"]["result"], expected, "{row}");
        let assembly = gfxstep(&[&["emit", &file, "--asm"], &options[..]].concat()).stdout;
        let is_scalar = instructions(&assembly).iter().any(|line| line.starts_with("s_load"));
        assert_eq!(is_scalar, expected == "scalar", "{assembly}");
    }
}

#[apply(test!)]
fn the_old_search_misses_a_join_and_says_so() {
    let floor = "--llvm embedded --rule uniformity.join-search=floor";
    assert!(divergent(UNEVEN, "--llvm embedded").contains(&"%side".to_owned()));
    assert!(!divergent(UNEVEN, floor).contains(&"%side".to_owned()));
    assert!(differs_from_llvm(UNEVEN, "uniformity", &format!("{floor} --mode isolated")));
    let warnings = |file, options: &str| {
        let steps = steps(file, "uniformity", &format!("{options} --mode isolated"));
        steps.iter().filter(|step| step["warning"].is_string()).count()
    };
    assert_eq!((warnings(UNEVEN, floor), warnings(UNEVEN, "--llvm embedded")), (1, 0));
    assert_eq!(warnings(VECTOR_LOAD, floor), 0);
}

#[apply(test!)]
fn a_flipped_source_takes_all_that_follows_from_it_along() {
    let id = find_decision_id(
        &steps(UNEVEN, "uniformity", "--llvm embedded --mode isolated"),
        "source",
        "%lane",
    );
    assert_eq!(divergent(UNEVEN, &format!("--llvm embedded --flip {id}")), Vec::<String>::new());
}
