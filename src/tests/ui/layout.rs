//! The screen can be read at a glance: it opens on something, marks every cut, and shows moves as moves.

use std::collections::BTreeSet;
use std::process::Command;

use crate::support::samples::{ARM_ORDER, BYTE_LOOP, BYTE_LOOP_TEXT};
use crate::support::terminal::{Terminal, command};
use crate::support::{
    PROGRAM, TempDir, compile_default, gfxstep, list_modules, phrases, require_llc, run,
};
use crate::ui::support::{
    ANY_STEP, LARGE, SMALL, collapse_whitespace, find_step_number, get_steps, is_marked, open,
    start,
};

/// `%late` is needed on one side of the branch only, so it sinks past three lines.
const SINKS: &str = "\
define void @sinks(ptr addrspace(1) %out, i32 %x, i32 %y) {
entry:
  %late = mul i32 %x, %y
  %mixed = xor i32 %x, %y
  %odd = icmp ult i32 %mixed, 77
  br i1 %odd, label %used, label %done
used:
  store i32 %late, ptr addrspace(1) %out
  br label %done
done:
  ret void
}
";

/// The marks, the pressure and one loop.
const GUTTER: usize = 6;

/// The rows of the assembly pane, without their marks.
fn list_assembly_rows(screen: &str) -> Vec<String> {
    let title = screen.lines().position(|line| line.contains("3 Assembly")).unwrap();
    let rows = screen.lines().skip(title + 1).map_while(|line| line.split_once('│'));
    rows.map(|(_, row)| row.chars().skip(GUTTER).collect()).collect()
}

#[apply(test!)]
fn a_line_of_assembly_is_whole_or_ends_in_a_mark_at_any_width() {
    let assembly = gfxstep(&["emit", BYTE_LOOP, "--asm", "--llvm", "embedded"]).stdout;
    let lines: Vec<String> = assembly.lines().map(collapse_whitespace).collect();
    let mut terminal = open(&[BYTE_LOOP], (50, 28));
    let mut cuts = 0;
    for width in 51..90 {
        terminal.resize((width, 28));
        let screen = terminal.wait_until("the new width", |terminal| {
            terminal.text().lines().next().unwrap().chars().count() == usize::from(width) - 1
        });
        let rows = list_assembly_rows(&screen);
        let is_wrapped =
            |index: usize| rows.get(index + 1).is_some_and(|row| row.starts_with("   "));
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.starts_with(" v_")) {
            match row.trim().strip_suffix('…') {
                Some(_) => cuts += 1,
                None => {
                    assert!(
                        is_wrapped(index) || lines.contains(&collapse_whitespace(row)),
                        "{row}\n{screen}"
                    );
                }
            }
        }
    }
    assert!(cuts > 0);
}

#[apply(test!)]
fn details_are_hidden_until_asked_for_or_found_or_changed() {
    let mut terminal = open(&[BYTE_LOOP], (200, 50));
    assert!(!terminal.text().contains(", align"));
    terminal.press("t").wait_for(", align 4");
    terminal.press("t").wait_for(phrases::BRIEF_MODE);
    terminal.press("/align 4\r").wait_for(", align 4");
    // All that this pass does is to attach metadata.
    terminal.press("t:amdgpu-annotate-uniform\r").wait_until_idle("!amdgpu.uniform");
    assert!(terminal.text().contains(phrases::BRIEF_MODE));
}

#[apply(test!)]
fn the_selected_line_is_whole_however_long() {
    let name = ["part"; 30].join(".") + ".end";
    let directory = TempDir::new();
    let file = directory.write("long.ll", BYTE_LOOP_TEXT.replace("%pixel", &format!("%{name}")));
    let mut terminal = open(&[&file], SMALL);
    let screen = terminal.press("/= xor\r").wait_for(phrases::FIRST_MATCH_OF);
    let code: String =
        screen.lines().filter_map(|row| Some(row.split_once('│')?.0.trim())).collect();
    assert!(code.contains(&format!("%mix,%{name}")), "{screen}");
    assert!(
        terminal.press("K").wait_for("Explanation").replace([' ', '│', '\n'], "").contains(&name)
    );
}

#[apply(test!)]
fn the_state_takes_room_only_when_it_has_something_to_show() {
    let steps_width = |screen: &str| {
        let titles = screen.lines().find(|line| line.contains("4 Steps")).unwrap();
        titles.split("4 Steps").nth(1).unwrap().chars().take_while(|c| !"┬┼".contains(*c)).count()
    };
    let mut terminal = open(&[BYTE_LOOP], LARGE);
    let empty = steps_width(&terminal.text());
    let filled = steps_width(&terminal.press("#22\r").wait_for("step 22/"));
    let none = steps_width(&terminal.press(",").wait_until_idle(phrases::WHOLE_DIFF));
    assert!(filled < empty && empty < none, "{filled} {empty} {none}");
}

#[apply(test!)]
fn it_opens_on_the_kernel_at_the_decision_that_leads_to_an_edit() {
    let directory = TempDir::new();
    let helper = "define i32 @helper(i32 %x) {\n  ret i32 %x\n}\ndefine ";
    let file = directory.write("two.ll", BYTE_LOOP_TEXT.replacen("define ", helper, 1));
    let deciding =
        find_step_number(&get_steps(BYTE_LOOP, "lro"), "/decision/id", ":profitable:%mixed:");
    let terminal = start(&[&file], SMALL);
    let screen = terminal.text();
    assert!(
        screen.contains("@blend_rows") && screen.contains(&format!("step {deciding}/")),
        "{screen}"
    );
    assert!(is_marked(&terminal, "▌", "v_xor_b32"), "{screen}");
    for asked in [["--pass", "lro"], ["--break", "refusal"]] {
        assert!(start(&[&file, asked[0], asked[1]], SMALL).text().contains("step 1/"));
    }
}

#[apply(test!)]
fn a_move_is_counted_and_shown_as_a_move() {
    let directory = TempDir::new();
    let file = directory.write("sinks.ll", SINKS);
    let passes = gfxstep(&["passes", &file, "--json", "--llvm", "embedded"]).json();
    let sink = passes.iter().find(|row| row["pass"] == "sink").unwrap();
    assert_eq!([&sink["added"], &sink["removed"], &sink["moved"]], [1, 1, 1]);

    let mut terminal = open(&[&file], LARGE);
    for (keys, title) in [(":sink\r", phrases::WHOLE_DIFF_WITH_MOVE), ("ss", phrases::IR_WITH_MOVE)]
    {
        let screen = terminal.press(keys).wait_until_idle(title);
        for sign in ["↕1", "·  %late = mul", "↓  %late = mul"] {
            assert!(screen.contains(sign), "{sign}\n{screen}");
        }
    }
}

#[apply(test!)]
fn instruction_selection_sets_each_instruction_over_its_mir() {
    let directory = TempDir::new();
    let mut terminal = open(&[&directory.write("sinks.ll", SINKS)], (200, 90));
    terminal.press(":amdgpu-isel\r").wait_until_idle(phrases::ISEL_INTRODUCTION);
    let screen = terminal.press("s}").wait_until_idle(phrases::ISEL_TITLE);
    for (ir, mir) in
        [("%mixed = xor", "V_XOR_B32"), ("%late = mul", "V_MUL_LO"), ("store i32", "GLOBAL_STORE")]
    {
        let below = screen.lines().skip_while(|line| !line.contains(ir)).skip(1);
        assert!(
            below.take_while(|line| line.contains('↳')).any(|line| line.contains(mir)),
            "{ir}\n{screen}"
        );
    }
    terminal.press("3/v_xor\ri").wait_until_idle("Blame v_xor");
    terminal.press("\r").wait_until_idle(phrases::XOR_SELECTED);
}

#[apply(test!)]
fn the_order_is_numbered_as_it_will_run() {
    let file = ARM_ORDER;
    let steps = get_steps(file, "structurize");
    let mut terminal = open(&[file, "--pass", "structurize"], LARGE);
    let mut at =
        |step: usize| terminal.press(&format!("#{step}\r")).wait_for(&format!("step {step}/"));
    assert!(at(find_step_number(&steps, "/changes/0/item", "%hold")).contains("%hold #3"));
    let screen = at(find_step_number(&steps, "/decision/question", "arm-order"));
    assert!(
        ["%entry #1", "%decay #2", "%hold #3"].iter().all(|label| screen.contains(label)),
        "{screen}"
    );
    terminal.press("w").wait_until_idle("%hold #2");
}

#[apply(test!)]
fn the_functions_are_listed_with_their_figures_and_sorted_by_them() {
    let function = |name: &str, last: u32| {
        format!(
            "define void @{name}() {{\n  call void asm sideeffect \"\", \"~{{v{last}}}\"()\n  ret void\n}}\n"
        )
    };
    let directory = TempDir::new();
    let module = function("small", 4) + &function("large", 20) + &function("middle", 9);
    let mut terminal = open(&[&directory.write("three.ll", module)], LARGE);
    let listed = |screen: String| {
        let rows =
            screen.lines().skip(3).filter_map(|line| line.split_once(" @")?.1.split_once("VGPRs"));
        let first_word = |text: &str| text.split_whitespace().next().unwrap().to_owned();
        rows.map(|(name, figure)| format!("{} {}", first_word(name), first_word(figure)))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        listed(terminal.press("f").wait_until_idle("VGPRs 21")),
        ["small 5", "large 21", "middle 10"]
    );
    assert_eq!(
        listed(terminal.press("\t\t").wait_for(phrases::SORTED_BY_VGPRS)),
        ["large 21", "middle 10", "small 5"]
    );
    terminal.press("\r").wait_until_idle("three.ll  @large");
}

#[apply(test!)]
fn the_reproducer_gives_the_assembly_of_the_what_if() {
    let llc = require_llc(22);
    let file = format!("{}/examples/arm-order.ll", env!("CARGO_MANIFEST_DIR"));
    let assembly = |options: &[&str]| {
        gfxstep(&[&["emit", &file, "--asm", "--llvm", &llc], options].concat()).stdout
    };
    let registers = |assembly: &str| {
        assembly.lines().find(|line| line.contains("NumVgprs")).unwrap().to_owned()
    };
    for what_if in [["--rule", "structurize.hoist=off"], ["--skip", "si-fold-operands"]] {
        let directory = TempDir::new();
        let arguments = [&file, "--llvm", &llc, "--pass", "structurize", what_if[0], what_if[1]];
        let mut program = command(PROGRAM, &arguments);
        program.cwd(directory.path(""));
        let mut terminal = Terminal::start(program, LARGE);
        terminal.wait_until_idle(ANY_STEP);
        terminal.press("R").wait_for(phrases::REPRODUCER_OF_WHAT_IF);
        let written = directory.files().remove(0);
        let text = std::fs::read_to_string(written).unwrap();
        let words = shell_words::split(&text.lines().next().unwrap()[2..]).unwrap();
        let replayed =
            run(Command::new(&words[0]).args(&words[1..]).current_dir(directory.path("")));
        let code = |assembly: &str| {
            let instructions = assembly
                .lines()
                .filter(|line| line.starts_with("\tv_") || line.starts_with("\ts_"));
            (instructions.map(str::to_owned).collect::<Vec<_>>(), registers(assembly))
        };
        assert_eq!(code(&replayed.stdout), code(&assembly(&what_if)));
        assert_ne!(code(&replayed.stdout), code(&assembly(&[])));
    }
}

#[apply(test!)]
fn a_stepper_opens_with_its_purpose_and_a_key_explains_the_selected_term() {
    let mut terminal = start(&[BYTE_LOOP], SMALL);
    assert!(terminal.text().contains(phrases::LRO_INTRODUCTION));
    assert!(
        terminal
            .press("K")
            .wait_for(phrases::PROFITABLE_DEFINITION)
            .contains(phrases::HEURISTIC_DEFINITION)
    );
    assert!(
        !terminal
            .press("Ks")
            .wait_for(phrases::ADDED_TO_USES)
            .contains(phrases::LRO_INTRODUCTION_START)
    );
    terminal.press("5j").wait_for(">Defs");
    terminal.press("K").wait_for(phrases::DEFS_DEFINITION);
}

#[apply(test!)]
fn every_term_of_every_trace_is_explained() {
    let (mut unexplained, mut traced_passes) = (BTreeSet::new(), BTreeSet::new());
    let llc = require_llc(22);
    let directories = ["examples", "src/tests/fixtures/fold", "src/tests/fixtures/ir"];
    for file in directories.into_iter().flat_map(list_modules) {
        let module = crate::support::open(&file, &llc);
        let compilation = compile_default(&module);
        for pass in module.list_stepped_passes() {
            let guide = compilation.find_stepper(pass).unwrap().guide();
            assert!(guide.introduction.iter().all(|line| line.chars().count() < 79));
            for function in &module.functions {
                let Ok(traced) = compilation.get_trace(function, pass) else { continue };
                traced_passes.insert(compilation.find_stepper(pass).unwrap().short_name());
                let decisions = traced.trace.decisions();
                let terms = decisions.flat_map(|(_, decision)| {
                    [Some(decision.question.name), decision.finding.refusal]
                });
                let terms = terms
                    .flatten()
                    .chain(traced.trace.collections.iter().map(|collection| collection.name));
                unexplained.extend(terms.filter(|term| guide.explain(term).is_none()));
            }
        }
    }
    assert!(unexplained.is_empty(), "{unexplained:?}");
    assert_eq!(traced_passes.len(), gfxstep::steppers::STEPPERS.len());
}
