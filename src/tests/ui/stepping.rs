//! Stepping, finding things and asking what if, through the real binary in a pseudo-terminal.

use crate::support::samples::{ARM_ORDER, BYTE_LOOP, BYTE_LOOP_TEXT};
use crate::support::terminal::{Terminal, command};
use crate::support::{PROGRAM, TempDir, phrases, require_llc};
use crate::ui::support::{
    ANY_STEP, LARGE, SMALL, build_ui_command, collapse_whitespace, find_step_number, get_steps,
    is_marked, open,
};

#[apply(test!)]
fn a_small_screen_shows_each_step_in_full_and_going_back_restores_it() {
    for (file, pass) in [(BYTE_LOOP, "lro"), (ARM_ORDER, "structurize")] {
        let mut terminal = open(&[file, "--pass", pass], SMALL);
        let mut screens = Vec::new();
        for (step, number) in get_steps(file, pass).iter().zip(1..) {
            let sentence = step["text"].as_str().unwrap();
            let screen = terminal
                .press(if number == 1 { "" } else { "s" })
                .wait_for(&format!("step {number}/"));
            assert!(
                collapse_whitespace(&screen).contains(&collapse_whitespace(sentence)),
                "{sentence}\n{screen}"
            );
            assert!(screen.contains(phrases::MATCHES_LLVM) && screen.contains("VGPRs"), "{screen}");
            screens.push(screen);
        }
        for (index, screen) in screens.iter().enumerate().rev().skip(1) {
            assert_eq!(terminal.press("p").wait_for(&format!("step {}/", index + 1)), *screen);
        }
    }
}

#[apply(test!)]
fn with_no_file_the_examples_are_offered_and_the_footer_leads_on() {
    let mut terminal = Terminal::start(build_ui_command(&[]), SMALL);
    assert!(terminal.wait_for("byte-loop.ll").contains(phrases::OPEN_HINT));
    let screen = terminal.press("j\r").wait_until_idle(phrases::FLIP_HINT);
    assert!(screen.contains("[heuristic") && screen.contains(phrases::DECISION_HINT), "{screen}");
    terminal.press("?").wait_for(phrases::STEP_OVER_HELP);
    terminal.press("q").wait_for(phrases::FLIP_HINT);
    assert!(terminal.press("q").wait_for_exit().success() && terminal.is_restored());
}

#[apply(test!)]
fn a_pass_shows_its_whole_diff_and_one_with_no_stepper_plays_its_edits() {
    let mut terminal = open(&[BYTE_LOOP], LARGE);
    let diff = terminal.press("v").wait_until_idle(phrases::WHOLE_DIFF_OF_STEPPED_PASS);
    assert!(
        diff.contains("+  %mix.tc = phi i32") && diff.contains("-  %mix = phi <4 x i8>"),
        "{diff}"
    );
    terminal.press(":amdgpu-isel\r").wait_until_idle(phrases::MIR_WHOLE_DIFF);
    assert!(terminal.press("s").wait_for("step 1/").contains("observed"));
}

#[apply(test!)]
fn breakpoints_stop_forwards_backwards_and_in_other_passes() {
    let steps = get_steps(BYTE_LOOP, "lro");
    let mut terminal = open(&[BYTE_LOOP, "--break", "ValMap+=%top"], LARGE);
    let packing =
        format!("step {}/{}", find_step_number(&steps, "/edits/0/line", "%top.bc ="), steps.len());
    terminal.press("c").wait_for(&packing);
    terminal.press("}C").wait_for(phrases::STOPPED_AT_BREAKPOINT);
    terminal.wait_for(&packing);

    terminal.press("Bnot one\r").wait_for(phrases::INVALID_BREAKPOINT);
    terminal.press("\x15edit\r}c").wait_until_idle("structurizecfg  ●2");
    terminal.press("C").wait_until_idle("amdgpu-late-codegenprepare  ●2");
    terminal.press("\x02j\r").wait_for("[ ] edit");
    terminal.press("q}c").wait_until_idle(phrases::NO_BREAKPOINT_REACHED);
    terminal.press("\x02\x7f").wait_until("one breakpoint", |terminal| {
        terminal.text().contains("[ ] edit") && !terminal.text().contains("] ValMap+=%top")
    });
}

#[apply(test!)]
fn a_mistyped_breakpoint_is_named_with_the_nearest_that_exists() {
    let mut terminal = open(&[BYTE_LOOP, "--break", "profitble", "--break", "%mix.tc"], LARGE);
    terminal.wait_until_idle("`profitable`?");
    for (typed, nearest) in [("ValMpa+=", "valmap"), ("%mixde", "%mixed"), ("refsual", "refusal")] {
        terminal.press(&format!("B{typed}\r")).wait_until_idle(&format!("`{nearest}`?"));
    }
    let screen = terminal.press("B$exec\rBNO_SINK\r\x02\x7fq").wait_until_idle("●6");
    assert_eq!(screen.matches(phrases::UNKNOWN_BREAKPOINT).count(), 3, "{screen}");
}

#[apply(test!)]
fn keys_pressed_during_a_run_to_another_pass_each_count() {
    let arguments = [BYTE_LOOP, "--pass", "structurize", "--break", "ValMap+="];
    let steps = get_steps(BYTE_LOOP, "lro");
    let mut one_by_one = open(&arguments, LARGE);
    let mut screen = one_by_one.press("C").wait_until_idle(&format!("/{} ", steps.len()));
    for key in ["C", "C", "p"] {
        screen = one_by_one.press(key).wait_until("a move", |terminal| terminal.text() != screen);
    }
    let position = screen.lines().find_map(|line| line.strip_prefix(" step ")?.split(' ').next());
    open(&arguments, LARGE).press("CCCp").wait_until_idle(&format!("step {} ", position.unwrap()));
}

#[apply(test!)]
fn a_step_can_be_asked_for_before_its_trace_arrives() {
    let screen =
        open(&[BYTE_LOOP], LARGE).press(":structurizecfg\r#3\r").wait_until_idle("step 3/");
    assert!(screen.contains("  structurizecfg  "), "{screen}");
}

#[apply(test!)]
fn search_reaches_code_assembly_and_steps() {
    let mut terminal = open(&[BYTE_LOOP], LARGE);
    assert!(
        terminal.press("/icmp ult\r").wait_for(phrases::MATCH_COUNTS).contains(">   %again = icmp")
    );
    assert!(
        terminal
            .press("lly\r")
            .wait_until_idle("Why %below")
            .contains(phrases::VALUE_WITHOUT_DECISIONS)
    );
    terminal
        .press("q/s_endpgm\r")
        .wait_until("the match", |terminal| is_marked(terminal, ">", "s_endpgm"));
    let twin = find_step_number(&get_steps(BYTE_LOOP, "lro"), "/text", phrases::WORD_OF_A_STEP);
    terminal.press(&format!("/{}\r", phrases::WORD_OF_A_STEP)).wait_for(&format!("step {twin}/"));
    terminal.press("/no such text\r").wait_for(phrases::NO_MATCH);
}

#[apply(test!)]
fn code_and_assembly_mark_each_other_and_blame_jumps_to_a_pass() {
    let mut terminal = open(&[BYTE_LOOP], LARGE);
    terminal
        .press("/%mixed = xor\r")
        .wait_until("the link", |terminal| is_marked(terminal, "▌", "v_xor_b32"));
    terminal.press("3/global_store\r").wait_for("▌   store <4 x i8>");
    terminal.press("i").wait_until_idle("Blame global_store");
    terminal.press("\r").wait_until_idle(phrases::OBSERVED_IN_DUMPS);
}

#[apply(test!)]
fn what_ifs_stack_show_their_cost_and_are_undone() {
    let deciding =
        find_step_number(&get_steps(BYTE_LOOP, "lro"), "/decision/id", ":profitable:%mixed:");
    let mut terminal = open(&[BYTE_LOOP], LARGE);
    let plain =
        terminal.press(&format!("#{deciding}\r")).wait_until_idle(&format!("step {deciding}/"));
    let flipped = terminal.press("w").wait_until_idle("(flipped)");
    assert!(flipped.contains("what-if: 1 flipped") && flipped.contains(" what-if +"), "{flipped}");
    terminal.press("W\rq").wait_until_idle("lro.visited=shared, 1 flipped");
    terminal.press("u").wait_until_idle("what-if: 1 flipped");
    assert_eq!(terminal.press("u").wait_until_idle(phrases::MATCHES_LLVM), plain);
    terminal
        .press(":load-store-vectorizer\rx")
        .wait_until_idle("what-if: load-store-vectorizer off");
}

#[apply(test!)]
fn the_picture_follows_the_wiring_and_the_scores_fill_in() {
    let file = ARM_ORDER;
    let steps = get_steps(file, "structurize");
    let mut terminal = open(&[file, "--pass", "structurize"], LARGE);
    let mut at = |pointer, text| {
        let step = find_step_number(&steps, pointer, text);
        terminal.press(&format!("#{step}\r")).wait_for(&format!("step {step}/"))
    };
    let scored = at("/decision/question", "arm-order");
    assert!(scored.contains("total") && scored.contains("■ %entry #1"), "{scored}");
    assert!(at("/edits/0/line", "br i1 %frozen").contains("-→%hold -→%decay"));
    let added = at("/edits/0/line", "Flow:");
    assert!(added.contains("+%Flow new ◂") && !added.contains("%decay new"), "{added}");
}

#[apply(test!)]
fn only_the_refusals_can_be_listed() {
    let mut terminal = open(&[BYTE_LOOP], LARGE);
    let screen = terminal.press("rz").wait_for(phrases::ZOOM_HINT);
    let listed: Vec<_> = screen.lines().skip(2).take_while(|line| !line.is_empty()).collect();
    assert!(screen.contains(&format!("{}: {}", phrases::ONLY_REFUSALS, listed.len())), "{screen}");
    assert!(!listed.is_empty() && listed.iter().all(|line| line.contains('✗')), "{screen}");
}

#[apply(test!)]
fn a_comparison_names_the_first_pass_that_differs() {
    let arguments = [BYTE_LOOP, "--against", "-amdgpu-load-store-vectorizer=0"];
    let mut terminal = Terminal::start(build_ui_command(&arguments), LARGE);
    terminal.wait_until_idle(phrases::FIRST_DIFFERENCE);
    terminal.press("\t").wait_for("s_load_dword");
}

#[apply(test!)]
fn a_failed_comparison_offers_only_the_way_out() {
    let screen =
        open(&[BYTE_LOOP], SMALL).press("=llc-99\r").wait_until_idle(phrases::LLVM_NOT_FOUND);
    assert!(
        screen.ends_with(phrases::CLOSE_FOOTER) && screen.contains(phrases::AGAINST_USAGE),
        "{screen}"
    );
}

#[apply(test!)]
fn a_pass_that_is_turned_off_says_once_that_it_is_observed() {
    let screen =
        open(&[BYTE_LOOP], LARGE).press("x").wait_until_idle(phrases::PASS_CHANGED_NOTHING);
    assert!(screen.contains(phrases::OBSERVED_PASS_TITLE), "{screen}");
}

#[apply(test!)]
fn a_fault_says_why_there_is_no_assembly() {
    let arguments = [
        "examples/abandoned-root.ll",
        "--pass",
        "lro",
        "--rule",
        "lro.visited=shared",
        "--break",
        "fault",
    ];
    let screen = open(&arguments, LARGE).press("c").wait_for(" fault: ");
    assert!(screen.contains(phrases::NO_ASSEMBLY_REASON), "{screen}");
}

#[apply(test!)]
fn the_step_is_kept_through_a_what_if_that_never_reaches_its_pass() {
    let mut terminal = open(&["examples/abandoned-root.ll", "--pass", "structurize"], LARGE);
    terminal.press("sss").wait_for("step 4/");
    terminal.press("W\x1b[H\rq").wait_until_idle(phrases::NO_STEPS);
    terminal.press("u").wait_until_idle("step 4/");
}

#[apply(test!)]
fn a_reproducer_is_written_and_a_line_is_copied() {
    let (directory, file) = (TempDir::new(), format!("{}/{BYTE_LOOP}", env!("CARGO_MANIFEST_DIR")));
    let mut program = build_ui_command(&[&file]);
    program.cwd(directory.path(""));
    let mut terminal = Terminal::start(program, LARGE);
    terminal.wait_until_idle(ANY_STEP);
    terminal.press("R").wait_for("-start-before=amdgpu-late-codegenprepare");
    let written = directory.files().remove(0);
    assert!(std::fs::read_to_string(written).unwrap().contains("%mix = phi <4 x i8>"));
    terminal.press("/ret void\rY").wait_for(phrases::COPIED_LINE);
    assert!(String::from_utf8_lossy(&terminal.bytes).contains("\x1b]52;c;cmV0IHZvaWQ="));
}

#[apply(test!)]
fn the_mouse_opens_tabs_and_scrolls() {
    let mut terminal = open(&[BYTE_LOOP], SMALL);
    let tabs = terminal.text().lines().position(|line| line.contains("1 Passes")).unwrap() + 1;
    terminal.press(&format!("\x1b[<0;5;{tabs}M")).wait_for("[1 Passes]");
    terminal.press(&"\x1b[<64;5;5M".repeat(12)).wait_for("define amdgpu_kernel");
}

#[apply(test!)]
fn a_pass_that_leaves_invalid_code_is_marked_and_still_steps() {
    let directory = TempDir::new();
    let module = BYTE_LOOP_TEXT.replace("<4 x i8>", "<5 x i7>");
    let llc = require_llc(22);
    let arguments = [&directory.write("odd.ll", module), "--pass", "lro", "--llvm", &llc];
    let mut terminal = Terminal::start(command(PROGRAM, &arguments), LARGE);
    terminal.wait_until_idle("step 1/");
    let screen = terminal.press("}").wait_for(" fault: ");
    let culprit = screen.lines().find(|line| line.contains(phrases::FAILED_MARK)).unwrap();
    assert!(culprit.starts_with("▸◆ amdgpu-l") && screen.contains("llvm-failed"), "{screen}");
    terminal.press(",").wait_until_idle(phrases::IR_WHOLE_DIFF_WITH_MOVES);
}
