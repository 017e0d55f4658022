//! The size of a module may change how it is compiled, and never the result.

use gfxstep::code::ir::{CallGraph, Module};
use gfxstep::compile::Compilation;

use crate::generators::large_modules;
use crate::support::samples::{BYTE_LOOP_TEXT, SCRATCH_ARRAY, append_filler};
use crate::support::{TempDir, compile_default, gfxstep, list_llvms, open, read_project_file};

const DEPENDENCIES: &str = "src/tests/fixtures/extraction/dependencies.ll";

fn count_compiled_functions(compilation: &Compilation) -> usize {
    compilation.compile_to_assembly().unwrap().output.text.matches("Begin function").count()
}

#[apply(test!)]
fn a_function_depends_on_those_that_can_affect_its_code() {
    let text = read_project_file(DEPENDENCIES);
    let without_lds = text.replacen("store i32 %value, ptr addrspace(3) @shared", "", 1);
    let callable = "plain_caller tail_caller local uses_lds calls_external hungry";
    for (text, function, inherits_attributes, expected) in [
        (&text, "loops", false, Some("loops")),
        (&text, "tail_caller", false, Some("tail_caller local")),
        (&text, "tail_caller", true, Some("plain_caller tail_caller local")),
        (&text, "plain_caller", false, Some("plain_caller tail_caller local")),
        (&text, "local", false, Some("plain_caller tail_caller local")),
        (&text, "shares_lds", false, None),
        (&text, "uses_lds", false, None),
        (&text, "calls_external", false, None),
        (&without_lds, "calls_external", false, Some(callable)),
    ] {
        let graph = CallGraph::new(&Module::new(text.as_str()));
        let actual = graph.find_dependencies(&[function], inherits_attributes);
        assert_eq!(actual.map(|names| names.join(" ")).as_deref(), expected, "{function}");
    }
}

#[apply(test!)]
fn an_extracted_function_has_the_assembly_labels_and_resources_of_the_whole_module() {
    let (directory, text) = (TempDir::new(), read_project_file(DEPENDENCIES));
    let without_lds = text.replacen("store i32 %value, ptr addrspace(3) @shared", "", 1);
    for (text, llvm) in
        list_llvms().flat_map(|(_, llvm)| [(&text, llvm.clone()), (&without_lds, llvm)])
    {
        let module = open(&directory.write("large.ll", append_filler(text)), &llvm);
        let whole = compile_default(&module);
        for function in module.functions.iter().filter(|name| *name != "filler") {
            let [actual, expected] = [&whole.for_function(function), &whole].map(|compilation| {
                let code = compilation.get_function_assembly(function).unwrap();
                let lines: Vec<_> = code.lines.iter().map(|line| line.code().to_owned()).collect();
                (lines, code.resources.clone())
            });
            assert_eq!(actual, expected, "{llvm} {function}");
        }
        assert_eq!(count_compiled_functions(&whole.for_function("loops")), 1);
    }
}

#[apply(test!)]
fn batches_give_the_results_of_the_whole_module() {
    let directory = TempDir::new();
    let text = append_filler(&large_modules::module(12, 1, 1));
    let file = directory.write("module.ll", text);
    for command in ["passes", "check", "report"] {
        // A debug counter counts through the whole module, so with one nothing is extracted.
        let [batched, whole] = [&[][..], &["--", "-print-debug-counter=false"]].map(|options| {
            let arguments = [&[command, &file, "--json", "--llvm", "embedded"], options].concat();
            gfxstep(&arguments).expect_status(0).json()
        });
        assert!(batched.len() > 12);
        assert_eq!(batched, whole, "{command}");
    }
}

#[apply(test!)]
fn an_invalid_function_is_rejected_alike_in_a_small_and_a_large_module() {
    let directory = TempDir::new();
    for replacement in ["  nonsense", "  %x = add i8 %x, 1\n  ret void"] {
        let invalid = BYTE_LOOP_TEXT.replacen("  ret void", replacement, 1);
        for command in
            ["check", "check --function blend_rows", "trace --pass lro", "passes", "report"]
        {
            let [small, large] = [invalid.clone(), append_filler(&invalid)].map(|text| {
                let file = directory.write("invalid.ll", text);
                let arguments: Vec<_> = command.split(' ').chain([&*file]).collect();
                gfxstep(&arguments).expect_status(2).stderr
            });
            assert_eq!(small, large, "{command}");
        }
    }
}

#[apply(test!)]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "only x86 faults on a division by zero")]
fn a_crash_is_reported_alike_in_a_small_and_a_large_module() {
    let directory = TempDir::new();
    // promote-alloca divides by it.
    let ratio = "\"amdgpu-promote-alloca-to-vector-vgpr-ratio\"=\"0\"";
    let crashing = read_project_file(SCRATCH_ARRAY).replace("nounwind", ratio);
    for command in ["check --pass alloca", "check --pass lro", "passes"] {
        let [small, large] = [crashing.clone(), append_filler(&crashing)].map(|text| {
            let file = directory.write("crash.ll", text);
            let arguments: Vec<_> = command.split(' ').chain([&*file, "--json"]).collect();
            let mut rows = gfxstep(&arguments).expect_status(1).json();
            rows.retain(|row| row["function"] != "filler");
            rows
        });
        assert!(format!("{small:?}").contains("amdgpu-promote-alloca"), "{small:?}");
        assert_eq!(small, large, "{command}");
    }
}
