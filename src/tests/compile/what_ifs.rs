//! A what-if shows its own effect, and no effect of stopping, resuming or printing.

use std::process::Command;

use gfxstep::code::asm;

use crate::support::{
    EMBEDDED, TempDir, gfxstep, instructions, list_llvms, phrases, read_project_file, require_tool,
    run, run_llc,
};

const TARGET: [&str; 5] = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O3"];

/// Its code depends on a `uselistorder` directive.
const USE_ORDER: &str = "src/tests/fixtures/pipeline/use-order.ll";

fn emit_assembly(file: &str, options: &[&str]) -> String {
    gfxstep(&[&["emit", file, "--asm"], options].concat()).expect_status(0).stdout
}

#[apply(test!)]
fn a_what_if_that_changes_nothing_gives_the_plain_assembly() {
    for (release, llvm) in list_llvms() {
        let plain = run_llc(&llvm, &[USE_ORDER]).expect_status(0).stdout;
        let widen = if release == 19 { "lro.widen-i1=trunc" } else { "lro.widen-i1=bitcast" };
        for what_if in [
            ["--attr", "unused=1"],
            ["--rule", widen],
            ["--rule", "fold.agpr-phi-needs-subreg=off"],
            ["--skip", "partially-inline-libcalls"],
        ] {
            let actual = emit_assembly(USE_ORDER, &[&["--llvm", &llvm], &what_if[..]].concat());
            assert_eq!(instructions(&actual), instructions(&plain), "{what_if:?} on {release}");
        }
    }
    let compare = ["compare", USE_ORDER, "--llvm", EMBEDDED, "--against", EMBEDDED];
    gfxstep(&[&compare[..], &["--rule", "lro.widen-i1=bitcast"]].concat()).expect_status(0);
}

#[apply(test!)]
fn a_cut_for_one_function_leaves_the_others_as_they_are() {
    for (release, llvm) in list_llvms() {
        let rule = if release < 22 { "user" } else { "def" };
        let rule = format!("lro.same-block-filter={rule}");
        let directory = TempDir::new();
        let other = read_project_file("examples/same-block-user.ll");
        let other = other.replace("#0", "#9").replace("target triple", "; target triple");
        let file = directory.write("two.ll", read_project_file(USE_ORDER) + &other);
        let options = ["--llvm", &llvm, "--rule", &rule, "--rule", "lro.profitability=on"];
        let [plain, changed] =
            [&options[..2], &options].map(|options| asm::File::new(&emit_assembly(&file, options)));
        assert!(plain.agrees_on(&changed, "gather"), "{release}");
        assert!(!plain.agrees_on(&changed, "unmask") || release < 21, "{release}");
    }
}

#[apply(test!)]
fn an_ignored_attribute_keeps_the_use_order_of_bitcode() {
    let assembler = require_tool("llvm-as", 19);
    let directory = TempDir::new();
    let bitcode = directory.path("order.bc");
    let mut assemble = Command::new(assembler);
    assemble.current_dir(env!("CARGO_MANIFEST_DIR")).args([USE_ORDER, "-o", &bitcode]);
    run(&mut assemble).expect_status(0);
    for (release, llvm) in list_llvms() {
        let plain = emit_assembly(&bitcode, &["--llvm", &llvm]);
        let attributed = emit_assembly(&bitcode, &["--llvm", &llvm, "--attr", "unused=1"]);
        assert_eq!(instructions(&attributed), instructions(&plain), "{release}");
    }
}

#[apply(test!)]
fn the_fixture_depends_on_its_use_order() {
    let directory = TempDir::new();
    let text = read_project_file(USE_ORDER);
    let lines = text.lines().filter(|line| !line.contains("uselistorder"));
    let unordered = directory.write("unordered.ll", lines.collect::<Vec<_>>().join("\n"));
    let [with, without] = [USE_ORDER, &unordered].map(|file| run_llc(EMBEDDED, &[file]).stdout);
    assert_ne!(instructions(&with), instructions(&without));
}

/// A kernel with `attribute`, whose registers are those of a callee.
fn format_kernel_with_callee(attribute: &str) -> String {
    format!(
        "__attribute__((noinline)) static int fold(volatile global int16 *p) {{
           int16 a = p[0], b = p[1], c = p[2], d = p[3], e = p[4];
           p[0] = e; p[1] = d; p[2] = c; p[3] = b; p[4] = a;
           return a.x;
         }}
         {attribute} kernel void k(volatile global int16 *p, global int *out) {{
           *out = fold(p + __builtin_amdgcn_workitem_id_x());
         }}"
    )
}

#[apply(test!)]
fn on_source_an_attribute_replaces_the_kernels_own_and_reaches_its_callees() {
    let clang = require_tool("clang", 22);
    let directory = TempDir::new();
    let compile = |attribute: &str| {
        let file = directory.write("written.cl", format_kernel_with_callee(attribute));
        let printed = run(Command::new(&clang).args(TARGET).args([&file, "-S", "-o", "-"]));
        asm::File::new(&printed.expect_status(0).stdout)
    };
    let [none, two, eight] = ["", "2", "8"].map(|waves| match waves {
        "" => String::new(),
        waves => format!("__attribute__((amdgpu_waves_per_eu({waves})))"),
    });
    for (own, value, written) in [(&none, "8", &eight), (&two, "8", &eight), (&eight, "", &none)] {
        let file = directory.write("own.cl", format_kernel_with_callee(own));
        let setting = format!("amdgpu-waves-per-eu={value}");
        let options =
            ["--clang", &clang, "--mcpu", "gfx90a", "--function", "k", "--attr", &setting];
        let rows = gfxstep(&[&["report", &file, "--json"], &options[..]].concat()).json();
        let [before, expected] = [own, written].map(|attribute| {
            serde_json::to_value(&compile(attribute).function("k").unwrap().resources).unwrap()
        });
        assert_ne!(before["vgprs"], expected["vgprs"]);
        for metric in ["instructions", "vgprs", "scratch_bytes"] {
            assert_eq!(rows[0]["cost"][metric], expected[metric], "{metric} with {setting}");
        }
    }
}

#[apply(test!)]
fn tune_replaces_an_attribute_of_the_source_and_offers_no_argument_that_it_overrides() {
    let clang = require_tool("clang", 22);
    let directory = TempDir::new();
    let source = "__attribute__((amdgpu_waves_per_eu(8))) kernel void k(volatile global int16 *p) {
      p += __builtin_amdgcn_workitem_id_x();
      int16 a = p[0], b = p[1], c = p[2], d = p[3];
      p[0] = d; p[1] = c; p[2] = b; p[3] = a;
    }";
    let file = directory.write("waves.cl", source);
    let options = ["--clang", &clang, "--mcpu", "gfx90a", "--function", "k", "--budget", "2"];
    let rows = gfxstep(&[&["tune", &file, "--json"], &options[..]].concat()).json();
    assert_ne!(rows[0]["cost"]["spills"], 0);
    let remedy = rows.iter().find(|row| row["cost"]["spills"] == 0).unwrap();
    assert!(remedy["source_attributes"][0].is_string() && remedy["clang_args"].is_null());
    assert_eq!(remedy["needs_source_edit"], true);

    let text = gfxstep(&[&["tune", &file], &options[..]].concat()).stdout;
    let command = text.lines().map(str::trim).find(|line| line.starts_with("llc ")).unwrap();
    assert!(command.split(' ').skip(1).all(|word| word.starts_with('-')), "{command}");
}

#[apply(test!)]
fn each_upstream_patch_has_a_verdict_and_assembly_with_no_llc() {
    for (example, rule, pass) in [
        ("same-block-user.ll", "lro.same-block-filter=def", "lro"),
        ("arm-order.ll", "structurize.order-by-score=zero-cost", "structurize"),
        ("existing-immediate.mir", "fold.existing-immediates=on", "fold"),
        ("abandoned-root.ll", "lro.visited=shared", "lro"),
        ("agpr-phi.mir", "fold.agpr-phi-needs-subreg=off", "fold"),
    ] {
        let file = format!("examples/{example}");
        let check = ["check", &file, "--llvm", EMBEDDED, "--pass", pass, "--json"];
        assert_eq!(gfxstep(&check).field("verdict")[0], "match", "{example}");
        let rows = gfxstep(&[&check[..], &["--rule", rule]].concat()).json();
        assert_eq!(rows[0]["same_as_llvm"], false, "{example}");
        let plain = emit_assembly(&file, &["--llvm", EMBEDDED]);
        let changed = gfxstep(&["emit", &file, "--asm", "--llvm", EMBEDDED, "--rule", rule]);
        // Two of the rules bring back a bug that leaves invalid code.
        if changed.stderr.contains(phrases::ENDS_IN_FAULT) {
            assert!(["abandoned-root.ll", "agpr-phi.mir"].contains(&example));
        } else {
            assert_ne!(instructions(&changed.expect_status(0).stdout), instructions(&plain));
        }
    }
}

/// `@middle` keeps a value in a caller-saved VGPR across the call, since `@leaf` does not use it.
const CALLER: &str = r#"target triple = "amdgcn-amd-amdhsa"
define i32 @middle(ptr addrspace(1) %p, i32 %kept) #0 {
  %loaded = call i32 @leaf(ptr addrspace(1) %p)
  %sum = add i32 %loaded, %kept
  ret i32 %sum
}
define internal i32 @leaf(ptr addrspace(1) %p) noinline #0 {
  %value = load volatile i32, ptr addrspace(1) %p
  %scaled = add i32 %value, 1234
  ret i32 %scaled
}
attributes #0 = { nounwind "target-cpu"="gfx90a" }
"#;

#[apply(test!)]
fn a_flip_in_a_callee_leaves_its_caller_the_registers_of_the_real_compile() {
    let directory = TempDir::new();
    let file = directory.write("caller.ll", CALLER);
    for (release, llvm) in list_llvms().filter(|(release, _)| release % 2 == 1) {
        let plain = asm::File::new(&emit_assembly(&file, &["--llvm", &llvm]));
        let trace = |function, pass| {
            gfxstep(&[
                "trace",
                &file,
                "--llvm",
                &llvm,
                "--json",
                "--function",
                function,
                "--pass",
                pass,
            ])
        };
        for pass in ["fold", "waits"] {
            let steps = trace("leaf", pass).json();
            let id = steps.iter().find_map(|step| step["decision"]["id"].as_str()).unwrap();
            let flipped = asm::File::new(&emit_assembly(&file, &["--llvm", &llvm, "--flip", id]));
            assert!(plain.agrees_on(&flipped, "middle"), "{pass} on {release}");
        }
        let stepped = gfxstep(&["emit", &file, "--llvm", &llvm, "--pass", "waits"]).stdout;
        assert!(!stepped.contains("$vgpr40 ="), "{release}");
    }
}
