//! What if, why, blame, compare and links, on the project's examples.

use gfxstep::cancel::CancellationToken;
use gfxstep::compile::{Compilation, WhatIf};
use gfxstep::query;
use gfxstep::trace::{Kind, Mark};

use crate::support::samples::{BYTE_LOOP, CALLS};
use crate::support::{
    TempDir, assert_text_snapshot, compile_default, find_llc, gfxstep, instructions, list_modules,
    open, program, require_llc, run, run_llc,
};

#[apply(test!)]
fn flipping_any_one_heuristic_in_the_examples_gives_code_that_llvm_accepts() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let mut flips = 0;
    for example in list_modules("examples") {
        let module = open(&example, &llc);
        for (function, pass) in module
            .functions
            .iter()
            .flat_map(|f| module.list_stepped_passes().map(move |pass| (f, pass)))
        {
            let traced = compile_default(&module).get_trace(function, pass).unwrap();
            for (_, decision) in traced
                .trace
                .decisions()
                .filter(|(_, decision)| decision.question.kind == Kind::Heuristic)
            {
                let flipped = Compilation::new(
                    &module,
                    &WhatIf { flips: vec![decision.id.clone()], ..WhatIf::default() },
                    &CancellationToken::default(),
                );
                let emitted = flipped
                    .emit_module(pass, gfxstep::llvm::Side::After)
                    .unwrap_or_else(|error| panic!("{}: {error}", decision.id));
                let (name, only_verify) = if emitted.starts_with("---") {
                    ("m.mir", "-run-pass=none")
                } else {
                    ("m.ll", "-stop-before=pre-isel-intrinsic-lowering")
                };
                let (file, cpu) =
                    (directory.write(name, &*emitted), format!("-mcpu={}", module.get_cpu()));
                let verified =
                    run_llc(&llc, &[&file, only_verify, "-mtriple=amdgcn-amd-amdhsa", &cpu]);
                assert_eq!(verified.status, 0, "{}: {}", decision.id, verified.stderr);
                flips += 1;
            }
        }
    }
    assert!(flips > 20);
}

#[apply(test!)]
fn a_flip_changes_the_assembly_and_one_that_changes_nothing_shows_no_difference() {
    let module = open(BYTE_LOOP, "embedded");
    let traced =
        compile_default(&module).get_trace("blend_rows", module.find_pass("lro").unwrap()).unwrap();
    let packs = traced
        .trace
        .decisions()
        .filter(|(_, decision)| decision.question.name == "profitable" && decision.taken());
    let unpacked = WhatIf {
        flips: packs.map(|(_, decision)| decision.id.clone()).collect(),
        ..WhatIf::default()
    };
    let assembly = query::get_assembly(
        &Compilation::new(&module, &unpacked, &CancellationToken::default()),
        "blend_rows",
    )
    .unwrap();
    assert!(
        assembly.code.resources.instructions
            > assembly.baseline.as_ref().unwrap().resources.instructions
    );
    assert!(!assembly.may_be_wrong);

    let mut idle = WhatIf::default();
    idle.set_rule("lro.widen-i1", "bitcast").unwrap();
    idle.set_rule("structurize.weights", "off").unwrap();
    let diff = query::get_assembly(
        &Compilation::new(&module, &idle, &CancellationToken::default()),
        "blend_rows",
    )
    .unwrap()
    .compute_diff()
    .unwrap();
    assert!(diff.rows.len() > 10 && diff.rows.iter().all(|row| row.mark == Mark::Kept));
}

#[apply(test!)]
fn a_pass_can_be_turned_off_with_or_without_opt_disable() {
    for llvm in find_llc(21).iter().map(String::as_str).chain(["embedded"]) {
        let flags = ["--llvm", llvm, "--skip", "si-shrink-instructions"];
        let changed = run(program().args(["passes", BYTE_LOOP, "--json"]).args(flags))
            .expect_status(0)
            .field("pass");
        assert!(
            changed.contains(&"si-insert-waitcnts".to_owned())
                && !changed.iter().any(|pass| pass.starts_with("si-shrink"))
        );
        let [with, without] = [&flags[..2], &flags].map(|flags| {
            run(program().args(["emit", BYTE_LOOP, "--asm"]).args(flags)).expect_status(0).stdout
        });
        assert_ne!(instructions(&with), instructions(&without));
    }
}

#[apply(test!)]
fn why_lists_decisions_and_names_the_pass_that_removed_a_value() {
    let steps = gfxstep(&["why", BYTE_LOOP, "%mix", "--json", "--llvm", "embedded"])
        .expect_status(0)
        .json();
    assert!(steps.iter().any(|step| step["decision"]["question"] == "profitable"
        && step["decision"]["reason"].is_string()));

    let events =
        gfxstep(&["why", CALLS, "%same", "--json", "--llvm", "embedded"]).expect_status(0).json();
    let text = events[0]["text"].as_str().unwrap();
    assert_eq!(events[0]["pass"], "early-cse");
    assert_text_snapshot("removed-value", text);
    gfxstep(&["why", CALLS, "%absent", "--llvm", "embedded"]).expect_status(2);
}

#[apply(test!)]
fn blame_leads_from_the_assembly_back_to_the_ir_and_to_a_step() {
    let flags = ["--llvm", "embedded", "--function", "__unnamed_1"];
    let assembly = run(program().args(["emit", CALLS, "--asm"]).args(flags)).stdout;
    let blame = |mnemonic: &str| {
        let line = assembly.lines().position(|line| line.contains(mnemonic)).unwrap() + 1;
        run(program().args(["blame", CALLS, "--json", "--line", &line.to_string()]).args(flags))
    };
    let events = blame("v_xor_b32").expect_status(0).json();
    assert!(
        events[0]["pass"] == "amdgpu-isel"
            && events[0]["text"].as_str().unwrap().contains("xor i32 %n, 4096"),
        "{events:?}"
    );
    assert!(events[1]["pass"] == "si-fold-operands" && events[1]["step"].is_u64(), "{events:?}");
    assert_eq!(blame("s_waitcnt").expect_status(0).field("pass")[0], "si-insert-waitcnts");
    blame("NumVgprs").expect_status(2);
}

#[apply(test!)]
fn compare_names_the_first_pass_that_differs() {
    let same =
        gfxstep(&["compare", CALLS, "--llvm", "embedded", "--against", "embedded", "--json"])
            .expect_status(0)
            .json();
    assert!(
        same.len() == 4
            && same
                .iter()
                .all(|row| row["first_difference"].is_null() && row["left"] == row["right"])
    );

    let flags = gfxstep(&[
        "compare",
        BYTE_LOOP,
        "--llvm",
        "embedded",
        "--against",
        "-amdgpu-load-store-vectorizer=0",
        "--json",
    ]);
    assert_eq!(flags.expect_status(1).field("first_difference"), ["load-store-vectorizer"]);

    let (old, new) = (require_llc(21), require_llc(22));
    let releases = gfxstep(&[
        "compare",
        BYTE_LOOP,
        "--llvm",
        &new,
        "--against",
        &old,
        "--json",
        "--mode",
        "isolated",
        "--pass",
        "lro",
    ]);
    let row = &releases.expect_status(1).json()[0];
    assert!(
        row["first_difference"] == "amdgpu-late-codegenprepare"
            && row["first_decision"]["left"].is_string(),
        "{row}"
    );
}

#[apply(test!)]
fn code_and_assembly_are_linked_both_ways_in_every_kind_of_pass() {
    let module = open("src/tests/fixtures/pipeline/with-source-lines.ll", "embedded");
    let compilation = compile_default(&module);
    let code = query::get_assembly(&compilation, "scale").unwrap().code;
    let multiply = code.lines.iter().position(|line| line.code().starts_with("v_mul_f32")).unwrap();
    assert_eq!(
        code.lines[multiply].source.as_ref().map(|place| (&*place.file, place.line)),
        Some(("kernels/scale.cl", 11))
    );

    for (pass, opcode) in
        [("lro", "fmul"), ("sink", "fmul"), ("fold", "V_MUL_F32"), ("postmisched", "V_MUL_F32")]
    {
        let traced = compilation.get_trace("scale", module.find_pass(pass).unwrap()).unwrap();
        let links = query::compute_links(&compilation, "scale", &traced).unwrap();
        let line = traced.trace.lines.iter().find(|line| line.text.contains(opcode)).unwrap().id;
        assert_eq!(
            (links.find_assembly_lines(line), links.find_code_lines(multiply)),
            (vec![multiply], vec![line]),
            "{pass}"
        );
    }
}

#[apply(test!)]
fn a_reproducer_replays_its_pass() {
    let llc = require_llc(22);
    let (module, directory) = (open(BYTE_LOOP, &llc), TempDir::new());
    for (pass, sign) in
        [("lro", "%mix.tc = phi i32"), ("si-shrink-instructions", "V_LSHLREV_B32_e32")]
    {
        let reproducer = query::build_reproducer(
            &compile_default(&module),
            "blend_rows",
            module.find_pass(pass).unwrap(),
        )
        .unwrap();
        reproducer.write(directory.path("").as_ref()).unwrap();
        let replayed = run(std::process::Command::new("sh")
            .args(["-c", &reproducer.command])
            .current_dir(directory.path("")))
        .expect_status(0);
        assert!(replayed.stdout.contains(sign) && !reproducer.input.contains(sign), "{pass}");
    }
}

#[apply(test!)]
fn an_observed_trace_ends_at_llvms_own_output() {
    let module = open(BYTE_LOOP, "embedded");
    let compilation = compile_default(&module);
    for entry in compilation
        .get_timeline("blend_rows")
        .unwrap()
        .entries
        .iter()
        .filter(|entry| !module.has_stepper(&entry.pass))
    {
        let traced = compilation.get_trace("blend_rows", &entry.pass).unwrap();
        let last = traced
            .trace
            .code_at(traced.trace.steps.len() - 1)
            .filter(|(_, mark)| *mark != Mark::Removed);
        assert_eq!(
            last.map(|(line, _)| line.text.clone()).collect::<Vec<_>>(),
            *entry.after.lines,
            "{}",
            entry.pass.id
        );
    }
}
