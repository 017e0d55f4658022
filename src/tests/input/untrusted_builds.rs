//! A compilation database, a response file or a configuration file never chooses what runs.

use std::path::Path;

use crate::input::sources::{compile_with_clang, create_project, run_in_directory};
use crate::support::{CommandOutput, TempDir, assert_text_snapshot, instructions, program, run};

const OPTIONS: &str = "-xhip -nogpuinc -nogpulib --offload-arch=gfx1030 -O2";

fn write_database(directory: &TempDir, file: &str, compiler: &str, extra: &[&str]) {
    let arguments =
        [&[compiler], &OPTIONS.split(' ').collect::<Vec<_>>()[..], extra, &["-c", file]].concat();
    let entry = serde_json::json!([{"directory": ".", "file": file, "arguments": arguments}]);
    directory.write("compile_commands.json", entry.to_string());
}

fn emit_assembly(directory: &TempDir, extra: &[&str]) -> CommandOutput {
    run_in_directory(
        directory,
        &[&["emit", "smooth.hip", "--asm", "--compile-commands", "."], extra].concat(),
    )
}

fn count_files(directory: &TempDir) -> usize {
    walkdir::WalkDir::new(directory.path("")).into_iter().count()
}

#[apply(test!)]
fn a_database_runs_only_an_installed_compiler_or_the_one_that_the_user_names() {
    let (directory, clang) = create_project();
    let wrapper = directory.script("clang", &format!("touch was-run; exec '{clang}' \"$@\""));
    for compiler in ["./clang", &wrapper, "sh"] {
        write_database(&directory, "smooth.hip", compiler, &[]);
        let stderr = emit_assembly(&directory, &[]).expect_status(2).stderr;
        assert!(stderr.contains(&format!("`{compiler}`")) && stderr.contains("--clang"));
    }
    emit_assembly(&directory, &["--clang", &clang]).expect_status(0);

    // A relative entry of the PATH is no installation.
    write_database(&directory, "smooth.hip", "clang", &[]);
    let mut command = program();
    command.current_dir(directory.path("")).env("PATH", ".");
    run(command.args(["passes", "smooth.hip", "--compile-commands", "."]));
    assert!(!Path::new(&directory.path("was-run")).exists());

    let real_path = Path::new(&clang).canonicalize().unwrap();
    for compiler in ["clang-22", real_path.to_str().unwrap()] {
        write_database(&directory, "smooth.hip", compiler, &[]);
        emit_assembly(&directory, &[]).expect_status(0);
    }
    emit_assembly(&directory, &["--clang", "./clang"]).expect_status(0);
    assert!(Path::new(&directory.path("was-run")).exists());
}

#[apply(test!)]
fn unlisted_options_are_left_out_and_named_and_the_others_apply() {
    let (directory, clang) = create_project();
    directory.write("outer.rsp", "-fplugin=absent.so\n@inner.rsp");
    directory.write("inner.rsp", "'-DTAPS=1 + 2' -Xclang -load -Xclang absent.so");
    directory.write("own.cfg", "# -O0\n-mwavefrontsize64 \\\n -fpass-plugin=<CFGDIR>/absent.so");
    let unlisted = [
        "-fmodules",
        "-fmodules-cache-path=cache",
        "-B .",
        "-Wp,-MD,written.d",
        "-Xarch_device -ftime-trace=written.json",
        "-mllvm -info-output-file=written.txt",
        "--target=./own",
        "-I@inner.rsp",
    ];
    let mut extra = vec!["@outer.rsp", "--config=./own.cfg"];
    extra.extend(unlisted.iter().flat_map(|option| option.split(' ')));
    write_database(&directory, "smooth.hip", &clang, &extra);
    let file_count = count_files(&directory);
    let expected = compile_with_clang(
        &directory,
        &clang,
        &format!("{OPTIONS} --offload-device-only -mwavefrontsize64 -DTAPS=3 smooth.hip"),
    );

    let actual = emit_assembly(&directory, &[]).expect_status(0);
    assert_eq!(instructions(&actual.stdout), instructions(&expected));
    for option in unlisted.iter().chain(&["-fplugin=", "-Xclang -load", "-fpass-plugin=/"]) {
        assert!(actual.stderr.contains(option), "{option}: {}", actual.stderr);
    }

    // The user's own command may name the same files, but their contents are still a file's.
    let line = format!("{clang} {OPTIONS} @outer.rsp --config ./own.cfg -c smooth.hip");
    let typed =
        run_in_directory(&directory, &["emit", "--asm", "--command", &line]).expect_status(0);
    assert_eq!(instructions(&typed.stdout), instructions(&expected));
    assert_eq!(count_files(&directory), file_count);

    let plugin = emit_assembly(&directory, &["--cflag=-fplugin=absent.so"]).expect_status(2);
    assert!(plugin.stderr.contains("unable to load plugin"), "{}", plugin.stderr);
}

#[apply(test!)]
fn a_response_file_that_is_missing_or_includes_itself_is_an_error() {
    let directory = TempDir::new();
    directory.write("cycle.rsp", "@cycle.rsp @cycle.rsp");
    for file in ["cycle.rsp", "absent.rsp"] {
        let line = format!("clang @{file} k.hip");
        let stderr =
            run_in_directory(&directory, &["passes", "--command", &line]).expect_status(2).stderr;
        assert_text_snapshot(file, stderr);
    }
}

#[apply(test!)]
fn the_shell_of_hipcc_interprets_nothing_from_a_database() {
    let (directory, clang) = create_project();
    // hipcc joins its arguments into a shell command too.
    let hipcc = directory.script("hipcc", &format!("eval \"exec '{clang}' $*\""));
    let file = "my $(touch written) é.hip";
    std::fs::copy(directory.path("smooth.hip"), directory.path(file)).unwrap();
    let extra =
        ["-DTAPS=(1 + 2)", "-DA=\"`touch written`\"", "--rocm-path=/", "--offload-arch=a;b"];
    write_database(&directory, file, "hipcc", &extra);
    let file_count = count_files(&directory);
    let arguments = ["emit", file, "--asm", "--compile-commands", ".", "--clang", &hipcc];
    let actual = run_in_directory(&directory, &arguments).expect_status(0);
    let reference = format!("{OPTIONS} --offload-device-only -DTAPS=3 smooth.hip");
    assert_eq!(
        instructions(&actual.stdout),
        instructions(&compile_with_clang(&directory, &clang, &reference))
    );
    assert!(actual.stderr.contains("--rocm-path=/, --offload-arch=a;b"), "{}", actual.stderr);
    assert_eq!(count_files(&directory), file_count);
}

#[apply(test!)]
fn a_pragma_in_the_source_leaves_no_temporary_file() {
    let (directory, clang) = create_project();
    let pragmas = "#pragma clang module build m\nmodule m {}\n#pragma clang module endbuild\n";
    let file = directory.write("k.cl", format!("{pragmas}kernel void k() {{}}\n"));
    let file_count = count_files(&directory);
    let mut command = program();
    command.env("TMPDIR", directory.path("")).args(["passes", &file, "--clang", &clang]);
    assert!(run(&mut command).expect_status(2).stderr.contains("module compilation requires"));
    assert_eq!(count_files(&directory), file_count);
}
