//! Why follows a value as the file numbers it, to its heirs and its registers.

use gfxstep::compile::Compilation;
use gfxstep::query::why::{NameLocation, ValueHistory, explain_value};
use gfxstep::query::{Answer, Event, Explanation};
use serde_json::json;

use crate::support::samples::HEIRS;
use crate::support::{assert_text_snapshot, compile_default, gfxstep, list_llvms, open, phrases};

fn compute_history(compilation: &Compilation, function: &str, value: &str) -> ValueHistory {
    ValueHistory::compute(compilation, function, value, None).unwrap().unwrap()
}

#[apply(test!)]
fn a_replacement_value_is_what_the_users_read_afterwards() {
    for (release, llc) in list_llvms().filter(|(release, _)| [19, 22].contains(release)) {
        let compilation = compile_default(&open(HEIRS, &llc));
        let fate = |function, value| {
            let answer =
                Answer::from(&compute_history(&compilation, function, value).removal.unwrap());
            (answer.pass.name, answer.result, answer.because, answer.text)
        };
        let (_, result, because, _) = fate("heirs", "%11");
        assert_eq!((&*result, &*because), ("replaced", &["%10".to_owned()][..]), "{release}");
        let (_, result, because, _) = fate("heirs", "%12");
        assert!(result == "deleted" && because.is_empty());
        let (pass, _, because, _) = fate("heirs", "%13");
        assert!(
            pass == "load-store-vectorizer" && because[0].contains("extractelement"),
            "{because:?}"
        );
        let (pass, _, because, _) = fate("heirs", "%17");
        assert!(pass == "codegenprepare" && because == ["%sunkaddr", "%sunkaddr1"], "{because:?}");
        // The comparison reads another counter now, and so another quantity.
        let (pass, _, because, text) = fate("counted", "%next");
        assert!(pass == "loop-reduce" && because.is_empty(), "{text}");
        assert_text_snapshot(&format!("rewritten-counter-{release}"), text);
        assert!(compute_history(&compilation, "heirs", "%16").removal.is_none());
    }
}

#[apply(test!)]
fn a_value_is_followed_to_the_register_that_the_assembly_has() {
    let compilation = compile_default(&open(HEIRS, "embedded"));
    let code = compilation.get_function_assembly("heirs").unwrap();
    for (value, mnemonic) in [("%16", "v_mul_f32_e32 "), ("%11", "v_mul_lo_u32 ")] {
        let operands =
            code.lines.iter().find_map(|line| line.code().strip_prefix(mnemonic)).unwrap();
        let register = operands.split(',').next().unwrap();
        let events = compute_history(&compilation, "heirs", value).events;
        let text = Event::from(events.last().unwrap()).text;
        assert!(text.ends_with(&format!(" {register}")), "{text}");
    }
}

#[apply(test!)]
fn a_number_on_the_screen_is_that_passs_own() {
    let module = open(HEIRS, "embedded");
    let compilation = compile_default(&module);
    let pass = module.find_pass("lro").unwrap();
    let there = compute_history(&compilation, "heirs", "%16").get_name_at(pass).unwrap().to_owned();
    let traced = compilation.get_trace("heirs", pass).unwrap();
    let line = traced.trace.lines.iter().find(|line| line.text.contains("fmul")).unwrap();
    assert!(there != "%16" && line.text.trim().starts_with(&format!("{there} =")));
    let sighted = NameLocation { pass: pass.clone(), line: line.text.to_string() };
    let explanation = explain_value(&compilation, "heirs", &there, Some(&sighted)).unwrap();
    let note = Explanation::from(&explanation).note.unwrap();
    assert!(note.starts_with(&there), "{note}");
    assert_text_snapshot("renumbered-value", note);
}

#[apply(test!)]
fn the_rows_about_mirs_register_of_that_number_are_marked() {
    let ask = ["why", HEIRS, "%17", "--function", "heirs", "--json", "--llvm", "embedded"];
    let rows = gfxstep(&ask).expect_status(0).json();
    let answer = &rows.iter().find(|row| row["answer"]["topic"] == "fate").unwrap()["answer"];
    assert_eq!(
        (&answer["result"], &answer["because"]),
        (&json!("replaced"), &json!(["%sunkaddr", "%sunkaddr1"]))
    );
    let marked: Vec<_> = rows.iter().filter(|row| row["about"] == "mir").collect();
    assert_ne!(marked, [] as [&serde_json::Value; 0]);
    assert!(
        marked
            .iter()
            .all(|row| row["text"].as_str().unwrap().starts_with(phrases::MIR_REGISTER_17))
    );
}
