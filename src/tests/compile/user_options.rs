//! The wave size, modes, target id, options and level of the user's compile are kept, or named.

use gfxstep::compile::open_module;
use std::process::Command;

use crate::input::sources::{compile_with_clang, create_project, run_in_directory};
use crate::support::{
    CommandOutput, EMBEDDED, TempDir, assert_text_snapshot, find_llc, gfxstep, instructions,
    phrases, run, run_llc,
};

const KERNEL: &str = "target triple = \"amdgcn-amd-amdhsa\"
define amdgpu_kernel void @axpy(ptr addrspace(1) %values, half %a, half %b) #0 {
  %index = call i32 @llvm.amdgcn.workitem.id.x()
  %address = getelementptr half, ptr addrspace(1) %values, i32 %index
  %x = load half, ptr addrspace(1) %address
  %scaled = fmul half %x, %a
  %sum = fadd half %scaled, %b
  store half %sum, ptr addrspace(1) %address
  ret void
}
";
const PLAIN_ATTRIBUTES: &str = "attributes #0 = { nounwind }\n";

fn emit_assembly(file: &str, extra: &[&str]) -> CommandOutput {
    gfxstep(&[&["emit", file, "--asm", "--llvm", EMBEDDED], extra].concat()).expect_status(0)
}

/// Returns the features that `stderr` lists as not carried over to the GPU of `--mcpu`.
fn find_dropped_features(stderr: &str) -> &str {
    let note = stderr.lines().find(|line| line.contains(phrases::FEATURES_DROPPED));
    note.map_or("", |note| note.rsplit_once(": ").unwrap().1)
}

/// The instructions, and the directives that hold the target id, wave size and CU mode.
fn extract_code_and_modes(assembly: &str) -> Vec<&str> {
    let directive = regex::regex!("amdgcn_target|wavefront_size|workgroup_processor_mode");
    let directives = assembly.lines().filter(|line| directive.is_match(line));
    directives.chain(instructions(assembly)).collect()
}

#[apply(test!)]
fn mcpu_keeps_the_modes_of_a_module_or_a_run_line_and_names_those_it_drops() {
    let directory = TempDir::new();
    let plain = directory.write("plain.ll", format!("{KERNEL}{PLAIN_ATTRIBUTES}"));
    for (old_cpu, old_features, mcpu, expected_features, dropped) in [
        ("gfx1030", "+cumode,+wavefrontsize64", "gfx1100", "+cumode,+wavefrontsize64", ""),
        ("gfx90a", "+sramecc,-xnack", "gfx942", "+sramecc,-xnack", ""),
        ("gfx90a", "+sramecc,-xnack", "gfx942:xnack+", "+sramecc,+xnack", ""),
        ("gfx90a", "+sramecc,-xnack", "gfx900", "-xnack", "+sramecc"),
        ("gfx1030", "+cumode,+wavefrontsize32", "gfx90a", "", "+wavefrontsize32"),
    ] {
        let cpu = mcpu.split(':').next().unwrap();
        let expected = run_llc(
            EMBEDDED,
            &[plain.clone(), format!("-mcpu={cpu}"), format!("-mattr={expected_features}")],
        );
        for text in [
            format!(
                "{KERNEL}attributes #0 = {{ nounwind \"target-features\"=\"+dot7-insts,{old_features}\" \"target-cpu\"=\"{old_cpu}\" }}\n"
            ),
            format!(
                "; RUN: llc -mcpu={old_cpu} -mattr={old_features} < %s\n{KERNEL}{PLAIN_ATTRIBUTES}"
            ),
        ] {
            let actual = emit_assembly(&directory.write("old.ll", &text), &["--mcpu", mcpu]);
            assert_eq!(
                extract_code_and_modes(&actual.stdout),
                extract_code_and_modes(&expected.stdout),
                "{mcpu}: {text}"
            );
            assert_eq!(find_dropped_features(&actual.stderr), dropped);
        }
    }
}

#[apply(test!)]
fn tune_lists_the_features_that_mcpu_kept() {
    let directory = TempDir::new();
    let attributes = r#"attributes #0 = { "target-features"="+cumode" "target-cpu"="gfx1030" }"#;
    let file = directory.write("k.ll", format!("{KERNEL}{attributes}\n"));
    let rows =
        run_in_directory(&directory, &["tune", &file, "--mcpu=gfx1100", "--budget=1", "--json"]);
    let baseline = &rows.expect_status(0).json()[0];
    assert!(baseline["attributes"]["target-features"].as_str().unwrap().contains("+cumode"));
}

#[apply(test!)]
fn mcpu_keeps_the_wave_size_that_clang_compiled_for_unless_mattr_sets_one() {
    let directory = TempDir::new();
    let ident = "!llvm.ident = !{!0}\n!0 = !{!\"clang version 23.1.0\"}\n";
    let kernel = KERNEL.replace("amdgcn-amd", "amdgpu9.0a-amd");
    let text = format!("{kernel}attributes #0 = {{ \"target-cpu\"=\"gfx90a\" }}\n{ident}");
    let file = directory.write("k.ll", text);
    assert!(emit_assembly(&file, &["--mcpu=gfx1100"]).stdout.contains(".wavefront_size: 64"));
    let overridden = emit_assembly(&file, &["--mcpu=gfx1100", "--mattr=+wavefrontsize32"]);
    assert!(overridden.stdout.contains(".wavefront_size: 32"));
}

#[apply(test!)]
fn mcpu_keeps_the_target_id_and_modes_of_a_build_command() {
    let (directory, clang) = create_project();
    let common = "-nogpuinc --offload-device-only -O3 smooth.hip";
    directory.write("gpus.rsp", "--offload-arch=gfx90a:xnack+ --offload-arch=gfx942:xnack-\n");
    for (own, mcpu, reference, dropped) in [
        ("@gpus.rsp", "gfx942", "gfx942:xnack-", ""),
        ("@gpus.rsp", "gfx908", "gfx908:xnack+", ""),
        ("@gpus.rsp -mtgsplit", "gfx1100", "gfx1100", "+xnack, +tgsplit"),
        (
            "--offload-arch=gfx1030 -mcumode -mwavefrontsize64",
            "gfx1100",
            "gfx1100 -mcumode -mwavefrontsize64",
            "",
        ),
    ] {
        let line = format!("{clang} {own} {common}");
        let actual =
            run_in_directory(&directory, &["emit", "--asm", "--command", &line, "--mcpu", mcpu]);
        let expected =
            compile_with_clang(&directory, &clang, &format!("--offload-arch={reference} {common}"));
        assert_eq!(
            extract_code_and_modes(&actual.stdout),
            extract_code_and_modes(&expected),
            "{}",
            actual.stderr
        );
        assert_eq!(find_dropped_features(&actual.stderr), dropped);
    }
    let line = format!("{clang} @gpus.rsp {common}");
    let first =
        run_in_directory(&directory, &["emit", "--asm", "--command", &line]).expect_status(0);
    assert!(first.stdout.contains("gfx90a:xnack+") && !first.stderr.contains(phrases::ASSUMED));
    assert!(first.stderr.contains("gfx942:xnack-"), "{}", first.stderr);
}

#[apply(test!)]
fn contraction_is_that_of_clang_in_a_directory_with_a_non_ascii_name() {
    let (directory, clang) = create_project();
    std::fs::create_dir(directory.path("josé 例")).unwrap();
    directory.write("josé 例/é.h", "#define SCALE 3.5f\n");
    directory.write(
        "josé 例/ü.cl",
        "#include \"é.h\"\nkernel void k(global float *v) {\n#pragma OPENCL FP_CONTRACT ON\n  v[0] = v[1] * v[2] + SCALE;\n}\n",
    );
    let mut reference = Command::new(&clang);
    reference.current_dir(directory.path("")).args(
        "-target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O3 -ffp-contract=off -S -o -".split(' '),
    );
    let expected = run(reference.arg("josé 例/ü.cl")).expect_status(0).stdout;
    let arguments = [
        "emit",
        "josé 例/ü.cl",
        "--asm",
        "--mcpu=gfx90a",
        "--cflag=-ffp-contract=off",
        "--clang",
        &clang,
    ];
    let actual = run_in_directory(&directory, &arguments).expect_status(0);
    assert!(expected.contains("v_fma"));
    assert_eq!(instructions(&actual.stdout), instructions(&expected));
    let question = ["why", "josé 例/ü.cl:4", "--mcpu=gfx90a", "--clang", &clang];
    let answer = run_in_directory(&directory, &question).expect_status(0).stdout;
    assert!(answer.contains(phrases::WAITS_FOR), "{answer}");

    let (driver, mut request) = (
        gfxstep::compile::Driver::default(),
        crate::support::request(&directory.path("josé 例/ü.cl"), EMBEDDED),
    );
    request.build.clang = Some(clang);
    open_module(&driver, &request, &gfxstep::cancel::CancellationToken::default()).unwrap();
    assert!(driver.list_input_files(&request).contains(&directory.path("josé 例/é.h").into()));
}

#[apply(test!)]
fn each_release_of_triton_gets_its_own_options() {
    let directory = TempDir::new();
    let module = directory.write("K.LLIR", format!("{KERNEL}{PLAIN_ATTRIBUTES}"));
    let own_options = serde_json::json!([["amdgpu-enable-delay-alu", "false"], ["load", "a.so"]]);
    for llvm in find_llc(22).iter().map(String::as_str).chain([EMBEDDED]) {
        for (version, options, expected_option) in [
            ("3.8.0", serde_json::json!([]), "-mattr=-real-true16"),
            ("3.10.0", own_options.clone(), "-amdgpu-enable-delay-alu=false"),
        ] {
            let metadata = serde_json::json!({
                "target": {"arch": "gfx1100", "warp_size": 32},
                "enable_fp_fusion": true, "triton_version": version, "llvm_cl_opts": options,
            });
            directory.write("K.json", metadata.to_string());
            let actual = gfxstep(&["emit", &module, "--asm", "--llvm", llvm]).expect_status(0);
            let expected = run_llc(
                llvm,
                &[&module, "-O3", "-mcpu=gfx1100", "-fp-contract=fast", expected_option],
            );
            assert!(actual.stdout.contains("v_fma"), "{llvm} {version}");
            assert_eq!(instructions(&actual.stdout), instructions(&expected.stdout));
            assert_eq!(actual.stderr.contains("-load=a.so"), version == "3.10.0");
        }
    }
}

#[apply(test!)]
fn an_assumed_level_is_said_for_a_module_from_a_build() {
    let directory = TempDir::new();
    let handwritten = format!("{KERNEL}{PLAIN_ATTRIBUTES}");
    let built =
        format!("{handwritten}!llvm.ident = !{{!0}}\n!0 = !{{!\"clang version 23.1.0\"}}\n");
    let with_run_line = format!("; RUN: llc < %s\n{built}");
    for (text, llvm_args, is_said) in [
        (&built, &[][..], true),
        (&built, &["--", "-O3"], false),
        (&handwritten, &[], false),
        (&with_run_line, &[], false),
    ] {
        let arguments = [&["--mcpu=gfx90a"], llvm_args].concat();
        let stderr = emit_assembly(&directory.write("k.ll", text), &arguments).stderr;
        assert_eq!(stderr.contains("-O2"), is_said, "{stderr}");
    }
}

#[apply(test!)]
fn a_response_file_for_llvm_may_give_only_listed_options() {
    let directory = TempDir::new();
    let file = directory.write("k.ll", format!("{KERNEL}{PLAIN_ATTRIBUTES}"));
    let listed = format!("@{}", directory.write("a.rsp", "-mcpu=gfx1100 -O0\n-enable-misched=0"));
    assert_eq!(
        emit_assembly(&file, &["--", &listed]).stdout,
        emit_assembly(&file, &["--mcpu=gfx1100", "--", "-O0", "-enable-misched=0"]).stdout
    );
    let unlisted = format!("@{}", directory.write("b.rsp", "-load=absent.so"));
    let stderr = gfxstep(&["emit", &file, "--", &unlisted]).expect_status(2).stderr;
    assert_text_snapshot("unlisted-option", stderr);
}

#[apply(test!)]
fn an_upper_case_extension_names_a_module_and_comments_have_no_nesting() {
    let directory = TempDir::new();
    let comments = "/* [0, n) :-( <\n ; ( */\n".repeat(600);
    let file = directory.write("A.LL", format!("{comments}{KERNEL}{PLAIN_ATTRIBUTES}"));
    gfxstep(&["compare", &file, "--against", &file, "--llvm", EMBEDDED]).expect_status(0);
    let nested = directory.write("b.ll", format!("/* a */ @g = global {}", "[1 x ".repeat(600)));
    assert_text_snapshot("nesting-limit", gfxstep(&["passes", &nested]).expect_status(2).stderr);
}
