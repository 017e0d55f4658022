//! The one-sentence answers of `why`, on the embedded engine unless a release is named.

use serde_json::{Value, json};

use crate::support::samples::{SCRATCH_ARRAY, VECTOR_LOAD, WAIT_COUNTS};
use crate::support::{TempDir, assert_text_snapshot, gfxstep, read_project_file, require_llc};

fn rows(file: &str, question: &[&str], llvm: &str) -> Vec<Value> {
    gfxstep(&[&["why", file, "--json", "--llvm", llvm], question].concat()).expect_status(0).json()
}

#[track_caller]
fn find_answer(rows: &[Value], topic: &str) -> (Value, String) {
    let row = rows
        .iter()
        .find(|row| row["answer"]["topic"] == topic)
        .unwrap_or_else(|| panic!("{rows:#?}"));
    (row["answer"].clone(), row["text"].as_str().unwrap().to_owned())
}

/// The rows about each line of the assembly that has `words`.
fn query_assembly_lines(file: &str, words: &str, llvm: &str) -> impl Iterator<Item = Vec<Value>> {
    let assembly = gfxstep(&["emit", file, "--asm", "--llvm", llvm]).expect_status(0).stdout;
    let lines: Vec<usize> = assembly
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.contains(words))
        .map(|line| line.1)
        .collect();
    lines.into_iter().map(move |line| rows(file, &["--line", &line.to_string()], llvm))
}

#[apply(test!)]
fn a_load_has_its_first_obstacle_and_a_value_its_chain() {
    let picked = rows(VECTOR_LOAD, &["%picked"], "embedded");
    let because = json!(["%picked.at", "%column", "%is.low", "%lane"]);
    let answer = |topic, result, code| json!({"topic": topic, "result": result, "code": code, "because": because});
    assert_eq!(find_answer(&picked, "load").0, answer("load", "vector", "divergent"));
    assert_eq!(find_answer(&picked, "uniformity").0, answer("uniformity", "divergent", "sync"));
    let late = rows(VECTOR_LOAD, &["%late"], "embedded");
    assert_eq!(find_answer(&late, "uniformity").0["result"], "uniform");
    let (load, _) = find_answer(&late, "load");
    assert_eq!(
        (&load["code"], &load["because"]),
        (&json!("clobbered"), &json!(["store i32 %first, ptr addrspace(1) %mine"]))
    );
    let mut codes: Vec<_> = query_assembly_lines(VECTOR_LOAD, "global_load", "embedded")
        .map(|rows| find_answer(&rows, "load").0["code"].to_string())
        .collect();
    codes.sort();
    assert_eq!(codes, ["\"clobbered\"", "\"divergent\""]);
}

#[apply(test!)]
fn an_answer_is_in_the_files_own_numbers() {
    let directory = TempDir::new();
    let file = directory.write(
        "numbered.ll",
        "define amdgpu_kernel void @f(ptr addrspace(4) %0, ptr addrspace(1) %1) \"target-cpu\"=\"gfx90a\" {\n\
         %3 = call i32 @llvm.amdgcn.workitem.id.x()\nbr label %4\n4:\n%5 = phi i32 [ 0, %2 ], [ %8, %4 ]\n\
         %6 = getelementptr i32, ptr addrspace(4) %0, i32 %5\n%7 = load i32, ptr addrspace(4) %6\n%8 = add i32 %7, %5\n\
         %9 = icmp ult i32 %7, %3\nbr i1 %9, label %4, label %10\n10:\n%11 = mul i32 %7, %7\n\
         store i32 %11, ptr addrspace(1) %1\nret void\n}\n",
    );
    let (answer, text) = find_answer(&rows(&file, &["%11"], "embedded"), "uniformity");
    assert_eq!(
        (&answer["code"], answer["because"].as_array().unwrap().last()),
        (&json!("temporal"), Some(&json!("%3")))
    );
    assert_text_snapshot("numbered-values", text);
}

#[apply(test!)]
fn an_alloca_has_every_failed_test_and_levers_that_were_compiled() {
    let (answer, text) = find_answer(&rows(SCRATCH_ARRAY, &["%limits"], "embedded"), "alloca");
    assert_eq!((&answer["result"], &answer["because"]), (&json!("scratch"), &json!(["%counts"])));
    assert_text_snapshot("alloca-in-scratch", &text);
    let access = query_assembly_lines(SCRATCH_ARRAY, "buffer_store", "embedded").next().unwrap();
    assert_eq!(find_answer(&access, "alloca"), (answer, text));
}

#[apply(test!)]
fn an_index_in_bytes_is_fixed_by_an_edit_and_an_escape_by_nothing() {
    let directory = TempDir::new();
    let file = directory.write(
        "bytes.ll",
        "declare void @sink(ptr addrspace(5))\ndefine float @f(i32 %i, float %x) \"target-cpu\"=\"gfx1030\" {\n\
         %row = alloca [6 x float], addrspace(5)\n%lent = alloca [2 x i8], addrspace(5)\nstore float %x, ptr addrspace(5) %row\n\
         %offset = mul i32 %i, 8\n%at = getelementptr i8, ptr addrspace(5) %row, i32 %offset\n\
         %y = load float, ptr addrspace(5) %at\ncall void @sink(ptr addrspace(5) %lent)\nret float %y\n}\n",
    );
    // LLVM 23 accepts this offset by its known bits.
    let llc = require_llc(22);
    let text = |value| find_answer(&rows(&file, &[value], &llc), "alloca").1;
    assert_text_snapshot("byte-offset", text("%row"));
    assert_text_snapshot("escaping-alloca", text("%lent"));
}

const TO_VECTOR: &str = "amdgpu-promote-alloca-to-vector";

fn explain_limits_array(file: &str, settings: &[&str]) -> String {
    let ask = ["why", file, "%limits", "--json", "--llvm", "embedded"];
    find_answer(&gfxstep(&[&ask, settings].concat()).expect_status(0).json(), "alloca").1
}

#[apply(test!)]
fn a_functions_own_attribute_that_refuses_an_alloca_is_named_and_overridden() {
    let directory = TempDir::new();
    let with = |attribute: &str| {
        let text = read_project_file(SCRATCH_ARRAY).replace("nounwind", attribute);
        explain_limits_array(&directory.write("own.ll", text), &[])
    };
    // The higher cap lets %counts in too, which then takes the budget.
    for (name, value) in [("max-regs", 8), ("vgpr-ratio", 100_000)] {
        assert_text_snapshot(
            &format!("attribute-{name}"),
            with(&format!("\"{TO_VECTOR}-{name}\"=\"{value}\"")),
        );
    }

    assert_text_snapshot("attribute-optnone", with("noinline optnone"));
}

#[apply(test!)]
fn a_users_own_option_that_refuses_an_alloca_is_named_and_overridden() {
    for option in [
        &format!("-{TO_VECTOR}-max-regs=8"),
        &format!("-{TO_VECTOR}-vgpr-ratio=64"),
        &format!("-{TO_VECTOR}-limit=4"),
        "-disable-promote-alloca-to-vector",
    ] {
        let text = explain_limits_array(SCRATCH_ARRAY, &["--", option]);

        assert_text_snapshot(&format!("option{option}"), text);
    }
    // LLVM 23 has no such feature.
    let llc = require_llc(22);
    let text =
        gfxstep(&["why", SCRATCH_ARRAY, "%limits", "--mattr=-promote-alloca", "--llvm", &llc])
            .stdout;
    assert_text_snapshot("disabled-feature", text.lines().next().unwrap());
}

#[apply(test!)]
fn a_wait_says_what_it_is_for_and_why_its_count_is_no_higher() {
    let [_, operand, flush] = &query_assembly_lines(WAIT_COUNTS, "s_waitcnt", "embedded")
        .map(|rows| find_answer(&rows, "wait"))
        .collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    assert_eq!((&operand.0["result"], &operand.0["code"]), (&json!("vmcnt(2)"), &json!("operand")));
    let awaited = operand.0["because"][0].as_str().unwrap();
    assert!(awaited.starts_with("global_load_dword") && awaited.ends_with("%base"), "{awaited}");
    assert_text_snapshot("wait-for-an-operand", &operand.1);
    assert_eq!((&flush.0["result"], &flush.0["code"]), (&json!("vmcnt(0)"), &json!("preheader")));
    let trace = gfxstep(&["trace", WAIT_COUNTS, "--pass", "waits", "--llvm", "embedded"]).stdout;
    assert!(trace.contains("+ S_WAITCNT .Vmcnt_0"), "{trace}");
}

#[apply(test!)]
fn a_nop_and_a_spill_are_answered_from_their_lines() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let file = directory.write(
        "tight.ll",
        "define amdgpu_kernel void @f(ptr addrspace(1) %p) \"target-cpu\"=\"gfx900\" \"amdgpu-num-vgpr\"=\"12\" {\n\
         %id = call i32 @llvm.amdgcn.workitem.id.x()\n%q = getelementptr <8 x i32>, ptr addrspace(1) %p, i32 %id\n\
         %kept = load volatile <8 x i32>, ptr addrspace(1) %q\n%other = load volatile <8 x i32>, ptr addrspace(1) %q\n\
         store volatile <8 x i32> %other, ptr addrspace(1) %q\nstore volatile <8 x i32> %kept, ptr addrspace(1) %q\nret void\n}\n",
    );
    for (words, result) in [("Folded Spill", "save"), ("Folded Reload", "reload")] {
        let (answer, text) =
            find_answer(&query_assembly_lines(&file, words, &llc).next().unwrap(), "spill");
        assert!(answer["result"] == result && text.contains("%kept"), "{text}");
    }
    let nop = query_assembly_lines(&file, "s_nop", &llc).next().unwrap();
    let [row] = &nop[..] else { panic!("{nop:?}") };
    assert!(row["answer"].is_null(), "{row}");
    assert_text_snapshot("nop", row["text"].as_str().unwrap());
}
