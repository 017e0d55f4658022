//! The terminal stays sound at any size, under any key, and on every way out.

use crate::support::samples::{ARM_ORDER, BYTE_LOOP};
use crate::support::terminal::{Terminal, command};
use crate::support::{PROGRAM, TempDir, gfxstep, phrases, signal};
use crate::ui::support::{ANY_STEP, ESCAPE, LARGE, SMALL, build_ui_command, open};

#[apply(test!)]
fn random_keys_at_random_sizes_never_bring_it_down() {
    const KEYS: &str = "s s s n o p P d D ] [ { } ! r . , v a b c C w W x u U y i ; ' k j h l H L G \
        1 2 3 4 5 6 z t K < > + - T M f ? : / # \r \r \r \t \x02 \x04 \x15 \x7f";
    let keys: Vec<&str> = KEYS.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(5);
    let mut terminal = open(&[ARM_ORDER], SMALL);
    for size in [(2, 2), (7, 3), (200, 2), (2, 60), (20, 8), (40, 12), (119, 29), (120, 30), SMALL]
    {
        terminal.resize(size);
        for _ in 0..60 {
            let (button, column, row) =
                ([0, 64, 65][random.usize(..3)], random.u16(1..=size.0), random.u16(1..=size.1));
            let click = format!("\x1b[<{button};{column};{row}M");
            let input = match random.u8(..8) {
                0 => &click,
                // Escape, spelled so that it cannot join the next key.
                1 => "\x1b[27u",
                _ => keys[random.usize(..keys.len())],
            };
            let written = terminal.bytes.len();
            terminal.press(input).wait_until("a frame", |terminal| terminal.bytes.len() > written);
        }
    }
    assert!(terminal.press("\x03").wait_for_exit().success(), "{}", terminal.text());
    assert!(terminal.is_restored());
}

#[apply(test!)]
fn no_colour_is_used_under_no_color() {
    let mut program = build_ui_command(&[BYTE_LOOP]);
    program.env("NO_COLOR", "1");
    let mut terminal = Terminal::start(program, LARGE);
    terminal.press("]").wait_until_idle("+  %mixed.bc = bitcast");
    let cells = (0..LARGE.1).flat_map(|row| (0..LARGE.0).map(move |column| (row, column)));
    for cell in cells.map(|(row, column)| terminal.screen().cell(row, column).unwrap()) {
        assert_eq!([cell.fgcolor(), cell.bgcolor()], [vt100::Color::Default; 2]);
    }
}

#[apply(test!)]
fn ctrl_z_hands_the_shell_a_restored_terminal_and_fg_redraws() {
    let mut shell = Terminal::start(command("sh", &["-i"]), SMALL);
    let before = shell
        .press(&format!("'{PROGRAM}' --llvm embedded {BYTE_LOOP}\r"))
        .wait_until_idle(ANY_STEP);
    shell.press("\x1a").wait_for("Stopped");
    assert!(!shell.screen().alternate_screen() && !shell.screen().hide_cursor());
    assert_eq!(shell.press("fg\r").wait_until_idle(ANY_STEP), before);
    shell.press("{s").wait_for("step 2/");
    shell.press("q").wait_until("the shell", |shell| !shell.screen().alternate_screen());
}

#[apply(test!)]
fn ctrl_z_stops_a_wrapper_script_too() {
    let directory = TempDir::new();
    let wrapper = directory.script("wrapper", &format!("'{PROGRAM}' \"$@\"\necho wrapper ended"));
    let mut shell = Terminal::start(command("sh", &["-i"]), SMALL);
    let before = shell
        .press(&format!("'{wrapper}' --llvm embedded {BYTE_LOOP}\r"))
        .wait_until_idle(ANY_STEP);
    shell.press("\x1a").wait_for("Stopped");
    assert_eq!(shell.press("fg\r").wait_until_idle(ANY_STEP), before);
    shell.press("q").wait_for("wrapper ended");
}

#[apply(test!)]
fn the_theme_option_overrides_no_color() {
    let mut program = build_ui_command(&[BYTE_LOOP, "--theme", "dark"]);
    program.env("NO_COLOR", "1");
    let mut terminal = Terminal::start(program, SMALL);
    terminal.wait_for(phrases::QUIT_HINT);
    assert_ne!(terminal.screen().cell(0, 1).unwrap().bgcolor(), vt100::Color::Default);
}

#[apply(test!)]
fn visual_overrides_editor() {
    let mut program = build_ui_command(&[BYTE_LOOP]);
    program.env("VISUAL", "absent-visual");
    program.env("EDITOR", "absent-editor");
    let mut terminal = Terminal::start(program, LARGE);
    terminal.wait_until_idle(ANY_STEP);
    terminal.press("e").wait_for("$VISUAL (absent-visual)");
}

#[apply(test!)]
fn a_signal_restores_the_terminal() {
    for name in ["-TERM", "-HUP", "-INT"] {
        let mut terminal = Terminal::start(build_ui_command(&[BYTE_LOOP]), SMALL);
        terminal.wait_for(phrases::QUIT_HINT);
        assert!(!terminal.is_restored());
        signal(name, &terminal.process_id().to_string());
        assert!(terminal.wait_for_exit().signal().is_some() && terminal.is_restored(), "{name}");
    }
}

#[apply(test!)]
fn keys_come_from_the_terminal_when_the_module_is_piped_in() {
    let line = format!("'{PROGRAM}' --llvm embedded - < {BYTE_LOOP}");
    let mut terminal = Terminal::start(command("sh", &["-c", &line]), SMALL);
    terminal.press("{s").wait_for("step 2/");
    terminal.press("e").wait_for(phrases::NOTHING_TO_EDIT);
}

#[apply(test!)]
fn a_file_that_never_loads_ends_with_its_error_and_status_2() {
    let directory = TempDir::new();
    let broken = directory.write("broken.ll", "define void @f() {\n  oops\n}\n");
    for (arguments, message) in [
        (vec![&*broken], "broken.ll:2:3"),
        (vec![BYTE_LOOP, "--function", "blend_row"], "blend_rows"),
        (vec![BYTE_LOOP, "--pass", "structurise"], phrases::UNKNOWN_PASS),
    ] {
        let mut terminal = Terminal::start(build_ui_command(&arguments), LARGE);
        assert_eq!(terminal.wait_for_exit().exit_code(), 2);
        assert!(terminal.is_restored() && terminal.text().contains(message), "{}", terminal.text());
    }
    assert!(gfxstep(&[BYTE_LOOP]).expect_status(2).stderr.contains(phrases::NEEDS_TERMINAL));
}

#[apply(test!)]
fn escape_sequences_in_names_never_reach_the_terminal() {
    let directory = TempDir::new();
    let module = "define void @\"f\\1B]0;title\\07\"() {\n  ret void ; \x1b]0;title\x07\n}\n";
    let mut terminal = open(&[&directory.write("k\x1b]0;title\x07.ll", module)], LARGE);
    terminal.press("f").wait_for("Functions");
    terminal.press(ESCAPE).wait_for(phrases::QUIT_HINT);
    assert!(
        !terminal.bytes.contains(&7) && !terminal.bytes.windows(2).any(|pair| pair == b"\x1b]")
    );
}
