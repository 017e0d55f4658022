//! Blame names the pass that decided, and says when it guesses.

use gfxstep::cancel::CancellationToken;
use gfxstep::compile::{Compilation, WhatIf};
use gfxstep::query::blame::text::{format_note, format_summary};
use gfxstep::query::blame::{Blame, blame_instruction};
use gfxstep::trace::Kind;

use crate::support::samples::{BYTE_LOOP, MAKERS};
use crate::support::{
    assert_text_snapshot, compile_default, gfxstep, list_llvms, open, require_llc,
};

fn blame(compilation: &Compilation, function: &str, words: &str) -> Blame {
    let code = compilation.get_function_assembly(function).unwrap();
    let line = code.lines.iter().position(|line| line.is_instruction && line.text.contains(words));
    blame_instruction(compilation, function, line.unwrap()).unwrap()
}

fn origin(blame: &Blame) -> (&str, bool) {
    let entry = &blame.history[blame.origin.unwrap()];
    (&entry.pass.name, entry.is_certain)
}

#[apply(test!)]
fn the_origin_is_the_pass_that_decided_and_a_guess_says_so() {
    for (release, llc) in list_llvms().filter(|(release, _)| [20, 23].contains(release)) {
        let compilation = compile_default(&open(MAKERS, &llc));
        let mut texts = Vec::new();
        for (function, words, maker) in [
            ("crowded", "Spill", "greedy"),
            ("crowded", "Reload", "greedy"),
            ("crowded", "global_store", "amdgpu-isel"),
            ("crowded", "s_addc_u32", "prologepilog"),
            ("swap", "v_mov_b32", "phi-node-elimination"),
            ("swap", "v_sub_f32", "amdgpu-isel"),
            ("overwritten", "v_mov_b32", "twoaddressinstruction"),
        ] {
            let blame = blame(&compilation, function, words);
            let (pass, is_certain) = origin(&blame);
            assert_eq!(
                pass.replace("prolog-epilog", "prologepilog"),
                maker,
                "{words} on {release}"
            );
            assert!(is_certain || release < 21, "{words}");
            assert!(format_summary(&blame).starts_with(pass));
            assert!(is_certain || format_note(&blame).is_some(), "{}", format_summary(&blame));
            texts.push(format_summary(&blame));
            texts.extend(format_note(&blame).filter(|_| !is_certain));
        }
        assert_text_snapshot(&format!("origins-{release}"), texts.join("\n"));
    }
}

#[apply(test!)]
fn each_line_of_an_asm_statement_leads_to_its_statement() {
    let compilation = compile_default(&open(MAKERS, "embedded"));
    assert!(format_summary(&blame(&compilation, "not_scalar", "s_nop 2")).contains("s_nop 1"));
    // LLVM 23 reads the first lane instead.
    let llc = require_llc(22);
    let compilation = compile_default(&open(MAKERS, &llc));
    let sentence = format_summary(&blame(&compilation, "not_scalar", "s_mov_b32 m0"));
    assert_text_snapshot("asm-with-vgprs", sentence);
}

#[apply(test!)]
fn the_sentence_comes_first_and_the_history_has_only_what_changed() {
    let flags = ["--llvm", "embedded", "--function", "swap"];
    let assembly = gfxstep(&[&["emit", MAKERS, "--asm"], &flags[..]].concat()).stdout;
    let line =
        (assembly.lines().position(|line| line.contains("v_sub_f32")).unwrap() + 1).to_string();
    let ask =
        |more: &[&str]| gfxstep(&[&["blame", MAKERS, "--line", &line], &flags[..], more].concat());
    let text = ask(&[]).expect_status(0).stdout;
    assert_text_snapshot("first-sentence", text.lines().nth(1).unwrap());
    let rows = ask(&["--json"]).json();
    assert!(rows.iter().all(|row| row["certain"] == true));
    assert_eq!(rows.iter().filter(|row| row["origin"] == true).count(), 1);
    let rewriter =
        rows.iter().rfind(|row| row["pass"].as_str().unwrap().starts_with("virtregrewriter"));
    let change = rewriter.unwrap()["text"].as_str().unwrap();
    assert!(change.contains("$vgpr") && !change.contains("V_SUB"), "{change}");
}

#[apply(test!)]
fn the_trail_goes_through_the_cuts_of_a_what_if() {
    let llc = require_llc(22);
    let (module, cancel) = (open(BYTE_LOOP, &llc), CancellationToken::default());
    let plain = Compilation::new(&module, &WhatIf::default(), &cancel);
    let flips = ["lro", "fold"].map(|pass| {
        let traced = plain.get_trace("blend_rows", module.find_pass(pass).unwrap()).unwrap();
        let mut decisions = traced.trace.decisions().map(|(_, decision)| decision);
        decisions
            .find(|decision| decision.question.kind == Kind::Heuristic && decision.taken())
            .unwrap()
            .id
            .clone()
    });
    let flipped =
        Compilation::new(&module, &WhatIf { flips: flips.into(), ..WhatIf::default() }, &cancel);
    let blame = blame(&flipped, "blend_rows", "global_store");
    assert_eq!(origin(&blame).0, "amdgpu-isel");
    assert!(blame.input.unwrap().contains("store <"));
}
