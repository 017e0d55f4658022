//! The UI while its input, config and theme are being saved.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::samples::{BYTE_LOOP, BYTE_LOOP_TEXT, byte_loop_starting_at};
use crate::support::terminal::{Terminal, command};
use crate::support::{PROGRAM, TempDir, phrases, require_llc};
use crate::ui::support::{ANY_STEP, LARGE, build_ui_command, find_step_number, get_steps, open};

#[apply(test!)]
fn every_way_of_saving_reloads_and_keeps_the_step() {
    let directory = TempDir::new();
    let (file, link) = (directory.write("kernel.ll", BYTE_LOOP_TEXT), directory.path("link.ll"));
    symlink(&file, &link).unwrap();
    let mut terminal = open(&[&link], LARGE);
    let position = format!(
        "step {}/",
        find_step_number(&get_steps(BYTE_LOOP, "lro"), "/text", phrases::WORD_OF_A_STEP)
    );
    terminal.press(&format!("/{}\r", phrases::WORD_OF_A_STEP)).wait_for(&position);

    let in_place = |text| fs::write(&file, text).unwrap();
    let by_rename = |text| fs::rename(directory.write("new", text), &file).unwrap();
    let by_recreation =
        |text| fs::remove_file(&file).and_then(|()| fs::write(&file, text)).unwrap();
    let ten_times = |text| (20..29).map(byte_loop_starting_at).chain([text]).for_each(in_place);
    let saves: [&dyn Fn(String); 4] = [&in_place, &by_rename, &by_recreation, &ten_times];
    for (first, save) in (71..).zip(saves) {
        save(byte_loop_starting_at(first));
        let screen = terminal.wait_until_idle(&format!("[ {first}, %entry ]"));
        assert!(screen.contains(&position) && screen.contains(phrases::RELOADED), "{screen}");
    }
}

#[apply(test!)]
fn a_broken_save_keeps_the_view_and_the_next_says_what_changed() {
    let directory = TempDir::new();
    let file = directory.write("kernel.ll", BYTE_LOOP_TEXT.replace("<4 x i8>", "i32"));
    let mut terminal = open(&[&file, "--pass", "lro"], LARGE);
    directory.write("kernel.ll", BYTE_LOOP_TEXT.replace("= xor", "= xyz"));
    let line = BYTE_LOOP_TEXT.lines().position(|line| line.contains("= xor")).unwrap() + 1;
    let screen = terminal.wait_until_idle(&format!("kernel.ll:{line}:"));
    assert!(screen.contains("STALE") && screen.contains("%mixed = xor i32"), "{screen}");

    directory.write("kernel.ll", BYTE_LOOP_TEXT);
    let screen = terminal.wait_until_idle(phrases::DECISION_CHANGED);
    assert!(!screen.contains("STALE") && screen.contains("%mixed = xor <4 x i8>"), "{screen}");
}

#[apply(test!)]
fn a_saved_config_or_theme_applies_at_once_and_an_error_has_its_position() {
    let directory = TempDir::new();
    directory.write("own.ron", "()");
    let config = directory.write("config.ron", r#"(theme: "own.ron")"#);
    let mut terminal = open(&[BYTE_LOOP, "--config", &config], LARGE);
    directory.write("own.ron", r#"(bar: "on 99")"#);
    terminal.wait_until("the new colour", |terminal| {
        terminal.screen().cell(0, 0).unwrap().bgcolor() == vt100::Color::Idx(99)
    });
    directory.write("config.ron", "(\n  keys: {step_into: [\"ctrl-nothing\"]})");
    terminal.wait_for("config.ron:2:");
    directory
        .write("config.ron", r#"(keys: {step_into: ["X"]}, rules: {"lro.visited": "shared"})"#);
    assert!(terminal.wait_until_idle("lro.visited=shared").contains("X step"));
    terminal.press("X").wait_for("step 2/");
}

#[apply(test!)]
fn a_config_in_a_directory_made_after_the_start_applies() {
    let directory = TempDir::new();
    let mut program = build_ui_command(&[BYTE_LOOP]);
    program.env("XDG_CONFIG_HOME", directory.path("config"));
    let mut terminal = Terminal::start(program, LARGE);
    terminal.wait_until_idle(ANY_STEP);
    fs::create_dir_all(directory.path("config/gfxstep")).unwrap();
    for key in ["X", "Z"] {
        directory.write("config/gfxstep/config.ron", format!("(keys: {{step_into: [{key:?}]}})"));
        terminal.wait_for(&format!("{key} step"));
    }
}

#[apply(test!)]
fn a_reload_by_key_applies_the_mouse_setting() {
    let directory = TempDir::new();
    let config = directory.write("config.ron", "()");
    let mut terminal = open(&[BYTE_LOOP, "--config", &config, "--no-watch"], LARGE);
    assert_ne!(terminal.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    directory.write("config.ron", "(mouse: false)");
    terminal.press("\x12").wait_until("the mouse let go", |terminal| {
        terminal.screen().mouse_protocol_mode() == vt100::MouseProtocolMode::None
    });
}

#[apply(test!)]
fn the_editor_gets_the_file_and_the_keyboard() {
    let directory = TempDir::new();
    let file = directory.write("a $(kernel).ll", BYTE_LOOP_TEXT);
    let script = r#"echo editing; read first; sed -i "s/\[ 1, /[ $first, /" "$1""#;
    let mut program = build_ui_command(&[&file, "--no-watch"]);
    program.env("EDITOR", format!("sh {}", directory.write("editor", script)));
    let mut terminal = Terminal::start(program, LARGE);
    terminal.wait_until_idle(ANY_STEP);
    terminal.press("e").wait_for("editing");
    assert!(terminal.is_restored());
    terminal.press("77\r").wait_until_idle("[ 77, %entry ]");
}

#[apply(test!)]
fn replacing_the_llc_reloads_with_the_new_one() {
    let (old, new) = (require_llc(21), require_llc(22));
    let directory = TempDir::new();
    let link = directory.path("llc");
    symlink(old, &link).unwrap();
    let program = command(PROGRAM, &[BYTE_LOOP, "--llvm", &link]);
    let mut terminal = Terminal::start(program, LARGE);
    terminal.wait_until_idle("LLVM 21.");
    symlink(new, directory.path("built")).unwrap();
    fs::rename(directory.path("built"), &link).unwrap();
    assert!(terminal.wait_until_idle("LLVM 22.").contains(phrases::RELOADED_WITH_CHANGES));
}

#[apply(test!)]
fn stacked_what_ifs_survive_a_reload_and_are_then_undone_in_turn() {
    let directory = TempDir::new();
    let mut terminal = open(&[&directory.write("k.ll", byte_loop_starting_at(0))], LARGE);
    terminal.press("dw").wait_until_idle("what-if: 1 flipped");
    terminal.press(":machine-sink\rx").wait_until_idle("1 flipped, machine-sink off");
    directory.write("k.ll", byte_loop_starting_at(77));
    let screen = terminal.wait_until_idle(phrases::RELOADED);
    assert!(screen.contains("what-if: 1 flipped, machine-sink off"), "{screen}");
    terminal.press("u").wait_until_idle(phrases::FLIP_AGREES);
    terminal.press("u").wait_until("no what-if", |terminal| !terminal.text().contains("what-if"));
}
