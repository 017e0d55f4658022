//! A source file or a build command gives the compile that clang gives.

use std::path::Path;
use std::process::Command;

use crate::support::samples::BYTE_LOOP;
use crate::support::{
    CommandOutput, TempDir, assert_text_snapshot, gfxstep, instructions, phrases, program,
    require_llc, require_tool, run,
};

pub const OPENCL: &str = "#include \"taps.h\"
kernel void smooth(global float *out, global const float *in, int rows) {
  int x = __builtin_amdgcn_workitem_id_x();
  float total = 0, last = 0;
  for (int row = 0; row < rows; row++)
    for (int tap = 0; tap < TAPS; tap++) {
      float sample = in[row * 64 + x + tap];
      float weighted = sample * last;
      total = total + weighted;
      last = sample > 0 ? sample : last;
    }
  out[x] = total;
}
";
const HIP: &str = "#include \"taps.h\"
extern \"C\" __attribute__((global)) void smooth(float *out, const float *in) {
  int x = __builtin_amdgcn_workitem_id_x();
  float total = 0;
  for (int tap = 0; tap < TAPS; tap++) total += in[x + tap] * in[tap];
  out[x] = total;
}
";

/// A directory with both kernels, and their clang.
pub fn create_project() -> (TempDir, String) {
    let (clang, directory) = (require_tool("clang", 22), TempDir::new());
    directory.write("taps.h", "#ifndef TAPS\n#define TAPS 5\n#endif\n");
    directory.write("smooth.cl", OPENCL);
    directory.write("smooth.hip", HIP);
    (directory, clang)
}

pub fn run_in_directory(directory: &TempDir, arguments: &[&str]) -> CommandOutput {
    run(program().current_dir(directory.path("")).args(arguments))
}

pub fn compile_with_clang(directory: &TempDir, clang: &str, arguments: &str) -> String {
    let mut command = Command::new(clang);
    command.current_dir(directory.path("")).args(arguments.split(' ')).args([
        "-nogpulib",
        "-S",
        "-o",
        "-",
    ]);
    run(&mut command).expect_status(0).stdout
}

#[apply(test!)]
fn a_source_file_compiles_at_level_three_and_says_what_was_added() {
    let (directory, clang) = create_project();
    for (file, arguments) in [
        ("smooth.cl", "-target amdgcn-amd-amdhsa -mcpu=gfx942 -O3 smooth.cl"),
        ("smooth.hip", "--offload-arch=gfx942 --offload-device-only -nogpuinc -O3 smooth.hip"),
    ] {
        let nowhere = "--rocm-path=/nonexistent";
        let actual = run_in_directory(
            &directory,
            &["emit", file, "--asm", "--mcpu", "gfx942", "--clang", &clang, "--cflag", nowhere],
        )
        .expect_status(0);
        assert_eq!(
            instructions(&actual.stdout),
            instructions(&compile_with_clang(&directory, &clang, arguments))
        );
        assert!(actual.stderr.contains("-nogpulib") && !actual.stderr.contains(phrases::ASSUMED));
        assert_eq!(actual.stderr.contains("-nogpuinc"), file == "smooth.hip");
    }
    let named = run_in_directory(&directory, &["emit", "smooth.cl", "--pass", "lro", "--before"])
        .expect_status(0);
    assert!(named.stdout.contains("%total") && named.stdout.contains("!DILocation"));
    assert!(["gfx900", phrases::ASSUMED, "--mcpu"].iter().all(|word| named.stderr.contains(word)));
}

#[apply(test!)]
fn a_build_command_gives_its_level_gpu_features_and_options_and_writes_nothing() {
    let (directory, clang) = create_project();
    let hip = "-nogpuinc --offload-arch=gfx90a:xnack+";
    for (arguments, only_ours) in [
        ("-target amdgcn-amd-amdhsa -mcpu=gfx1030 -mwavefrontsize64 -Os -ffp-contract=fast smooth.cl".to_owned(), "-c -o k.o -save-temps"),
        ("-target amdgcn-amd-amdhsa -mcpu=gfx908 -O1 -mllvm -enable-misched=0 -DTAPS=9 smooth.cl".to_owned(), "-MD -MF k.d -ftime-trace -fsave-optimization-record -c"),
        (format!("{hip} --offload-device-only smooth.hip"), "-o k.s -S"),
        (format!("{hip} -O2 -g smooth.hip --offload-device-only"), "--offload-arch=gfx1100 -MMD -c"),
    ] {
        let command = format!("{clang} {arguments} {only_ours}");
        let actual = run_in_directory(&directory, &["emit", "--asm", "--command", &command]).expect_status(0).stdout;
        let expected = compile_with_clang(&directory, &clang, &arguments);
        assert_eq!(instructions(&actual), instructions(&expected), "{arguments}");
        let target = |text: &str| text.lines().find(|line| line.contains(".amdgcn_target")).map(str::to_owned);
        assert_eq!(target(&actual), target(&expected));
        assert_eq!(directory.files().len(), 3, "{command}");
    }
}

#[apply(test!)]
fn an_entry_of_a_compilation_database_runs_in_its_own_directory() {
    let (directory, clang) = create_project();
    let odd = "a \"b\" $(touch c).hip";
    directory.write(odd, HIP);
    let arguments = [&clang, "-xhip", "--offload-arch=gfx1100", "-O2", "-DTAPS=2", "-c", odd];
    let entry =
        serde_json::json!([{"directory": directory.path(""), "file": odd, "arguments": arguments}]);
    let database = directory.write("compile_commands.json", entry.to_string());
    let actual = gfxstep(&["emit", &directory.path(odd), "--asm", "--compile-commands", &database]);
    let expected = "-nogpuinc --offload-arch=gfx1100 --offload-device-only -O2 -DTAPS=2 smooth.hip";
    assert_eq!(
        instructions(&actual.expect_status(0).stdout),
        instructions(&compile_with_clang(&directory, &clang, expected))
    );
    let absent =
        gfxstep(&["passes", &directory.path("smooth.cl"), "--compile-commands", &database]);
    assert_text_snapshot("missing-entry", absent.expect_status(2).stderr);
    assert_eq!(directory.files().len(), 5);
}

#[apply(test!)]
fn a_compile_error_is_reported_as_clang_prints_it() {
    let (directory, _) = create_project();
    directory.write("smooth.cl", OPENCL.replace("= total;", "= totl;"));
    let stderr = run_in_directory(&directory, &["check", "smooth.cl"]).expect_status(2).stderr;
    assert!(
        stderr.contains("smooth.cl:12:12: error: use of undeclared identifier 'totl'"),
        "{stderr}"
    );
}

#[apply(test!)]
fn with_no_clang_it_says_what_to_install() {
    let directory = TempDir::new();
    let file = directory.write("smooth.cl", OPENCL);
    let stderr = run(program().env("PATH", "").args(["passes", &file, "--llvm", "embedded"]));
    // ROCm's is found off the PATH too.
    if !Path::new("/opt/rocm").exists() {
        assert!(stderr.expect_status(2).stderr.contains("apt install clang-22"));
    }
    gfxstep(&["passes", &file, "--clang", "no-such-clang"]).expect_status(2);
}

#[apply(test!)]
fn a_bundle_or_a_fat_object_gets_the_command_that_unpacks_it() {
    require_tool("clang-offload-bundler", 22);
    let (directory, clang) = create_project();
    directory.write("smooth.hip", "__attribute__((device)) int twice(int x) { return 2 * x; }\n");
    let both = "-nogpuinc -nogpulib --offload-arch=gfx900 --offload-arch=gfx90a -fgpu-rdc -c smooth.hip -o packed";
    for more in [
        "--offload-device-only --gpu-bundle-output",
        "--no-offload-new-driver",
        "--offload-new-driver",
    ] {
        let mut build = Command::new(&clang);
        run(build.current_dir(directory.path("")).args(both.split(' ')).args(more.split(' ')))
            .expect_status(0);
        let stderr = run_in_directory(&directory, &["passes", "packed"]).expect_status(2).stderr;
        let mut first = stderr.lines().nth(1).unwrap().split_whitespace();
        let unpacker =
            Path::new(&clang).canonicalize().unwrap().with_file_name(first.next().unwrap());
        let listed = run(Command::new(unpacker).current_dir(directory.path("")).args(first));
        assert!(listed.expect_status(0).stdout.contains("gfx90a"), "{stderr}");
    }
}

#[apply(test!)]
fn a_module_from_tritons_cache_is_compiled_as_its_json_says_and_compared_with_its_assembly() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let module = directory.write(
        "axpy.llir",
        "target triple = \"amdgcn-amd-amdhsa\"
define amdgpu_kernel void @axpy(float %a, float %x, float %y, ptr %to) \"amdgpu-flat-work-group-size\"=\"1,256\" {
  %scaled = fmul float %a, %x\n  %sum = fadd float %scaled, %y\n  store float %sum, ptr %to\n  ret void\n}\n",
    );
    directory.write("axpy.json", r#"{"target": {"arch": "gfx942", "warp_size": 64}, "num_warps": 4, "enable_fp_fusion": true, "shared": 32768}"#);
    let real = |fusion| {
        run(Command::new(&llc).args([&module, "-O3", "-mcpu=gfx942", fusion, "-o=-"])).stdout
    };
    for fusion in ["-fp-contract=fast", "-fp-contract=off"] {
        directory.write("axpy.amdgcn", real(fusion));
        let actual = gfxstep(&["emit", &module, "--asm", "--llvm", &llc]).expect_status(0);
        assert_eq!(actual.stdout, real("-fp-contract=fast"));
        assert_text_snapshot(&format!("triton{fusion}"), actual.stderr);
        let report = gfxstep(&["report", "--json", &module, "--llvm", &llc])
            .expect_status(0)
            .json()
            .remove(0);
        assert_eq!(report["cost"]["lds_bytes"], 32768);
        assert_eq!(report["limited_by"], serde_json::json!(["lds"]), "{report}");
    }
}

#[apply(test!)]
fn targets_and_levels_are_read_as_llvms_own_tools_spell_them() {
    let assembly =
        gfxstep(&["emit", BYTE_LOOP, "--asm", "--mcpu", "gfx90a:xnack+"]).expect_status(0).stdout;
    assert!(assembly.contains("gfx90a:xnack+"));
    let passes = |level: &[&str]| {
        let arguments =
            [&["passes", BYTE_LOOP, "--all", "--llvm", "embedded", "--"], level].concat();
        gfxstep(&arguments).expect_status(0).stdout
    };
    let first_level = passes(&["-O1"]);
    assert_eq!([passes(&["--O1"]), passes(&["-O", "1"])], [&*first_level; 2]);
    assert_ne!(first_level, passes(&[]));

    let directory = TempDir::new();
    let file = directory.write(
        "new.ll",
        "target triple = \"amdgpu9.42-amd-amdhsa\"\ndefine void @f() {\n  ret void\n}\n",
    );
    let llc = require_llc(22);
    let install_root =
        Path::new(&llc).canonicalize().unwrap().ancestors().nth(2).unwrap().display().to_string();
    let too_old =
        gfxstep(&["emit", &file, "--asm", "--llvm", &install_root]).expect_status(2).stderr;
    assert!(
        too_old.contains(phrases::NEEDS_NEWER_LLVM) && too_old.contains("apt.llvm.org"),
        "{too_old}"
    );
    let retargeted = gfxstep(&[
        "emit",
        &file,
        "--asm",
        "--llvm",
        &install_root,
        "--mtriple",
        "amdgcn-amd-amdhsa",
    ]);
    assert!(retargeted.expect_status(0).stdout.contains("amdhsa--gfx942"));
}

#[apply(test!)]
fn an_llc_whose_pipeline_cannot_be_read_is_an_error() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let future = directory.script("llc", &format!("exec '{llc}' \"$@\" -enable-new-pm"));
    let stderr = gfxstep(&["passes", BYTE_LOOP, "--llvm", &future]).expect_status(2).stderr;
    assert!(stderr.contains(phrases::UNREADABLE_PIPELINE), "{stderr}");
}

#[apply(test!)]
fn a_pass_that_llvm_was_told_to_skip_is_unchecked() {
    for option in ["-opt-bisect-limit=10", "-opt-disable=si-fold-operands"] {
        let checked = gfxstep(&[
            "check", BYTE_LOOP, "--json", "--llvm", "embedded", "--pass", "fold", "--", option,
        ]);
        assert_eq!(checked.expect_status(0).field("verdict"), ["unchecked"; 2], "{option}");
    }
}
