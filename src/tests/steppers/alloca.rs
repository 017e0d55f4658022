//! The stepper of alloca promotion against real LLVM.

use serde_json::Value;

use crate::generators::ir::byte_offsets;
use crate::generators::memory::allocas;
use crate::steppers::support::{
    assert_matches, differs_from_llvm, join_step_texts, run_on_pass, steps, warnings,
};
use crate::support::samples::SCRATCH_ARRAY;
use crate::support::{
    EMBEDDED, TempDir, assert_text_snapshot, find_llc, gfxstep, list_llvms, read_project_file,
};

#[apply(test!)]
fn random_allocas_match_every_release() {
    let directory = TempDir::new();
    for (release, llc) in list_llvms() {
        let file = directory.write("random.ll", allocas(release.into(), 10));
        let changed = assert_matches(&file, "alloca", &format!("--llvm {llc} --mode isolated"));
        assert!(changed > 3, "LLVM {release} changed only {changed}");
    }
}

#[apply(test!)]
fn byte_offsets_are_accepted_by_their_known_bits() {
    let directory = TempDir::new();
    let file = directory.write("offsets.ll", byte_offsets(1, 120));
    let options = format!("--llvm {EMBEDDED} --mode isolated");
    let promoted_count = assert_matches(&file, "alloca", &options);
    assert!((20..100).contains(&promoted_count), "{promoted_count} of 120 were promoted");
    assert!(differs_from_llvm(
        &file,
        "alloca",
        &format!("{options} --rule alloca.byte-offsets=off")
    ));
}

#[apply(test!)]
fn an_offset_whose_known_bits_are_not_modelled_is_unchecked() {
    let directory = TempDir::new();
    let file = directory.write(
        "reversed.ll",
        "define i32 @f(i32 %i) {\n%array = alloca [4 x i32], addrspace(5)\n\
         %low = and i32 %i, 255\n%offset = call i32 @llvm.bitreverse.i32(i32 %low)\n\
         %at = getelementptr i8, ptr addrspace(5) %array, i32 %offset\n\
         %x = load i32, ptr addrspace(5) %at\nret i32 %x\n}\n",
    );
    let output =
        run_on_pass("check", &file, "alloca", &format!("--llvm {EMBEDDED} --mode isolated --json"));
    assert_eq!(output.field("verdict"), ["unchecked"]);
    assert_text_snapshot("unmodelled-offset", output.field("detail").concat());
}

#[apply(test!)]
fn null_vectors_and_the_disabling_feature_match_every_release() {
    let directory = TempDir::new();
    let text = "define amdgpu_kernel void @f(<2 x i32> %i) \"target-cpu\"=\"gfx90a\" {\n\
         %array = alloca [4 x i32], addrspace(5)\n\
         %at = getelementptr inbounds i32, ptr addrspace(5) %array, <2 x i32> %i\n\
         %is.null = icmp eq <2 x ptr addrspace(5)> zeroinitializer, %at\nret void\n}\n";
    let nulls = directory.write("nulls.ll", text);
    let disabled = directory
        .write("disabled.ll", text.replace(" {", " \"target-features\"=\"-promote-alloca\" {"));
    for (release, llvm) in list_llvms().filter(|(release, _)| *release >= 20) {
        let options = format!("--llvm {llvm} --mode isolated");
        assert_eq!(assert_matches(&nulls, "alloca", &options), 1);
        assert_eq!(assert_matches(&disabled, "alloca", &options), usize::from(release >= 23));
    }
}

#[apply(test!)]
fn a_negative_offset_warns_in_llvm_21_only() {
    let directory = TempDir::new();
    let file = directory.write(
        "negative.ll",
        "define i32 @f(i32 %i, <4 x i32> %v) {\n%array = alloca [4 x i32], addrspace(5)\n\
         store <4 x i32> %v, ptr addrspace(5) %array\n\
         %next = getelementptr i32, ptr addrspace(5) %array, i32 %i\n\
         %at = getelementptr i32, ptr addrspace(5) %next, i32 -2\n\
         %x = load i32, ptr addrspace(5) %at\nret i32 %x\n}\n",
    );
    for (release, llvm) in list_llvms() {
        let options = format!("--llvm {llvm} --mode isolated");
        let has_wrong_index =
            run_on_pass("trace", &file, "alloca", &options).stdout.contains("1073741822");
        assert_eq!(has_wrong_index, release == 21, "LLVM {release}");
        assert_eq!(warnings(&file, "alloca", &options).len(), usize::from(has_wrong_index));
    }
}

#[apply(test!)]
fn a_refused_alloca_keeps_its_room_in_lds_up_to_21() {
    let directory = TempDir::new();
    let file = directory.write(
        "kept.ll",
        "define amdgpu_kernel void @f() \"target-cpu\"=\"gfx90a\" {\n\
         %refused = alloca { [24 x i8] }, addrspace(5)\n%second = alloca { [24 x i8] }, addrspace(5)\n\
         store volatile i8 0, ptr addrspace(5) %refused\nstore i8 0, ptr addrspace(5) %second\nret void\n}\n",
    );
    let options = "--llvm embedded --mode isolated";
    let kept = format!("{options} --rule alloca.refused-keeps-lds=on");
    for (name, options) in [("lds-released", options), ("lds-kept", &kept)] {
        let is_about_second =
            |step: &Value| step["subjects"][0] == "%second" && step["edits"].is_null();
        assert_text_snapshot(
            name,
            join_step_texts(&steps(&file, "alloca", options), is_about_second),
        );
    }
    assert!(differs_from_llvm(&file, "alloca", &kept));
    if let Some(llc) = find_llc(21) {
        assert_eq!(assert_matches(&file, "alloca", &format!("--llvm {llc} --mode isolated")), 0);
    }
}

#[apply(test!)]
fn the_decisions_are_ours_and_the_rewrite_is_observed() {
    let steps = steps(SCRATCH_ARRAY, "alloca", "--llvm embedded");
    let (observed, own): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step["observed"] == true);
    assert!(
        observed
            .iter()
            .any(|step| step["text"].as_str().unwrap().contains("insertelement <12 x i32>"))
    );
    assert!(
        observed.iter().all(|step| step["decision"].is_null())
            && own.iter().all(|step| step["edits"].is_null())
    );
    let refusals: Vec<_> =
        own.iter().filter_map(|step| step["decision"]["refusal"].as_str()).collect();
    assert_eq!(
        (refusals, steps[0]["verdict"].as_str()),
        (vec!["OVER_BUDGET", "NO_ROOM"], Some("match"))
    );
}

#[apply(test!)]
fn a_stride_that_wraps_below_zero_is_named_by_its_size() {
    let directory = TempDir::new();
    let file = directory.write(
        "backwards.ll",
        "define i32 @f(i32 %i) {\n%row = alloca [4 x i32], addrspace(5)\n\
         %far = getelementptr [9223372036854775807 x i8], ptr addrspace(5) %row, i32 %i\n\
         %at = getelementptr [9223372036854775807 x i8], ptr addrspace(5) %far, i32 %i\n\
         %x = load i32, ptr addrspace(5) %at\nret i32 %x\n}\n",
    );
    let steps = steps(&file, "alloca", "--llvm embedded --mode isolated");
    assert_text_snapshot(
        "wrapped-stride",
        join_step_texts(&steps, |step| step["decision"]["refusal"].is_string()),
    );
}

#[apply(test!)]
fn a_huge_ratio_or_cap_counts_by_its_low_32_bits() {
    let (directory, text) = (TempDir::new(), read_project_file(SCRATCH_ARRAY));
    for (name, low) in [("vgpr-ratio", 4_u64), ("max-regs", 8)] {
        let attribute = format!("\"amdgpu-promote-alloca-to-vector-{name}\"=\"{}\"", 1 << 63 | low);
        let file = directory.write("huge.ll", text.replace("nounwind", &attribute));
        assert_matches(&file, "alloca", "--llvm embedded");
        let why =
            gfxstep(&["why", &file, "%limits", "--llvm", "embedded", "--json"]).expect_status(0);
        assert_text_snapshot(&format!("huge-{name}"), &why.field("text")[0]);
    }
}

#[apply(test!)]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "only x86 faults on a division by zero")]
fn where_llvm_fails_on_the_probe_no_limit_is_made_up() {
    // LLVM divides by it.
    let ratio = "amdgpu-promote-alloca-to-vector-vgpr-ratio=0";
    let why = ["why", SCRATCH_ARRAY, "%limits", "--llvm", "embedded"];
    let with_attribute = gfxstep(&[&why[..], &["--attr", ratio]].concat()).stdout;
    assert_text_snapshot("failed-probe", with_attribute);

    let with_option = gfxstep(&[&why[..], &["--", &format!("-{ratio}")]].concat()).stderr;
    assert_text_snapshot("crash-on-the-probe", with_option.lines().next().unwrap());
}
