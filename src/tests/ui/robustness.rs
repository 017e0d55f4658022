//! What the world may do to a running UI: clean builds, killed children, hang-ups and pastes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use portable_pty::{PtySize, native_pty_system};

use crate::support::samples::{BYTE_LOOP, append_filler, byte_loop_starting_at};
use crate::support::terminal::{Terminal, command};
use crate::support::{PROGRAM, TempDir, phrases, program, require_llc, signal, wait_until};
use crate::ui::support::{ESCAPE, LARGE, SMALL, build_ui_command, open};

/// As the kernel spells it: `T` is stopped, and `Z` has ended.
fn get_process_state(process: &str) -> char {
    let status = fs::read_to_string(format!("/proc/{}/stat", process.trim())).unwrap_or_default();
    status.rsplit_once(") ").and_then(|(_, rest)| rest.chars().next()).unwrap_or('Z')
}

/// An `llc` that hangs on the plain compile while the file `hang` exists, and adds its id to `hung`.
fn write_hanging_llc(directory: &TempDir, real: &str) -> String {
    let root = directory.path("");
    directory.write("hang", "");
    directory.script(
        "llc",
        &format!(
            "cd '{root}'; cat > input.$$\n\
             case \"$*\" in *-stop-*|*-print-*) ;; *) if [ -e hang ] && grep -q blend_rows input.$$\n\
             then echo $$ >> hung; exec sleep 600; fi;; esac\n\
             exec '{real}' \"$@\" < input.$$"
        ),
    )
}

fn wait_for_hung_children(directory: &TempDir) -> Vec<String> {
    let listed = || fs::read_to_string(directory.path("hung")).unwrap_or_default();
    wait_until("a child that hangs", || listed().ends_with('\n'));
    listed().lines().map(str::to_owned).collect()
}

#[apply(test!)]
fn watching_goes_on_through_clean_builds() {
    let directory = TempDir::new();
    let build = |subdirectory: &str, first| {
        fs::create_dir_all(directory.path(&format!("{subdirectory}/gpu"))).unwrap();
        directory.write(&format!("{subdirectory}/gpu/k.ll"), byte_loop_starting_at(first))
    };
    let mut terminal = open(&[&build("build", 70)], LARGE);
    let mut shows = |text: &str| terminal.wait_until_idle(text);

    fs::remove_dir_all(directory.path("build")).unwrap();
    shows("STALE");
    build("build", 71);
    assert!(!shows("[ 71, %entry ]").contains("STALE"));
    for first in 72..75 {
        fs::remove_dir_all(directory.path("build")).unwrap();
        build("build", first);
        shows(&format!("[ {first}, %entry ]"));
    }
    fs::rename(directory.path("build"), directory.path("old")).unwrap();
    build("other", 75);
    symlink("other", directory.path("build")).unwrap();
    shows("[ 75, %entry ]");
    build("other", 76);
    assert!(shows("[ 76, %entry ]").contains("watching"));
}

#[apply(test!)]
fn a_text_command_is_run_again_after_a_clean_build() {
    let directory = TempDir::new();
    let build = |first| {
        fs::create_dir(directory.path("build")).unwrap();
        directory.write("build/k.ll", byte_loop_starting_at(first))
    };
    let arguments = ["emit", &build(70), "--pass", "lro", "--watch"];
    let mut terminal = Terminal::start(build_ui_command(&arguments), (160, 200));
    terminal.wait_for(phrases::WATCHING_FOR_CHANGES);
    fs::remove_dir_all(directory.path("build")).unwrap();
    terminal.wait_for("No such file");
    build(71);
    terminal.wait_for("[ 71, %entry ]");
}

#[apply(test!)]
fn the_header_says_watching_only_when_a_save_would_be_seen() {
    let directory = TempDir::new();
    let file = directory.write("k.ll", byte_loop_starting_at(0));
    let says_watching = |arguments: &[&str]| open(arguments, SMALL).text().contains("watching");
    assert!(says_watching(&[&file]) && !says_watching(&[&file, "--no-watch"]));
    // Only a directory that can be listed can be watched, and the superuser can list any.
    let set_mode = |mode| fs::set_permissions(directory.path(""), fs::Permissions::from_mode(mode));
    set_mode(0o300).unwrap();
    assert_eq!(says_watching(&[&file]), fs::read_dir(directory.path("")).is_ok());
    set_mode(0o700).unwrap();
}

#[apply(test!)]
fn a_reload_tries_again_what_was_killed_timed_out_or_stopped() {
    let real = require_llc(22);
    for ending in ["SIGKILL", "time limit", "cancelled"] {
        let directory = TempDir::new();
        let seconds = if ending == "time limit" { 5 } else { 300 };
        let config = directory.write("config.ron", format!("(limits: (seconds: {seconds}))"));
        let arguments =
            [BYTE_LOOP, "--llvm", &write_hanging_llc(&directory, &real), "--config", &config];
        let mut terminal = Terminal::start(command(PROGRAM, &arguments), LARGE);
        let hung = wait_for_hung_children(&directory);
        fs::remove_file(directory.path("hang")).unwrap();
        match ending {
            "SIGKILL" => signal("-KILL", &hung[0]),
            "cancelled" => drop(terminal.press(ESCAPE)),
            _ => {}
        }
        terminal.wait_for(phrases::NO_ASSEMBLY);
        terminal.press("\x12").wait_for("VGPRs");
    }
}

#[apply(test!)]
fn closing_the_terminal_ends_the_program_quietly_with_all_its_children() {
    let real = require_llc(22);
    // Without a controlling terminal no signal tells of the hang-up.
    for is_controlling in [true, false] {
        let directory = TempDir::new();
        let (llc, errors) = (write_hanging_llc(&directory, &real), directory.path("errors"));
        let line = format!("exec '{PROGRAM}' {BYTE_LOOP} --llvm '{llc}' 2> '{errors}'");
        let mut shell = command("sh", &["-c", &line]);
        shell.set_controlling_tty(is_controlling);
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut child = pair.slave.spawn_command(shell).unwrap();
        let hung = wait_for_hung_children(&directory);
        drop(pair);
        let own = child.process_id().unwrap().to_string();
        wait_until("the end", || hung.iter().chain([&own]).all(|id| get_process_state(id) == 'Z'));
        child.wait().unwrap();
        let errors = fs::read_to_string(errors).unwrap();
        assert!(!errors.contains("panicked"), "{errors}");
    }
}

#[apply(test!)]
fn a_hang_up_with_errors_going_to_the_closed_terminal_is_no_panic() {
    let pair = native_pty_system().openpty(PtySize::default()).unwrap();
    let tty = || fs::File::options().read(true).write(true).open(pair.master.tty_name().unwrap());
    let [input, output, errors] = [(); 3].map(|()| Stdio::from(tty().unwrap()));
    let mut ui = program();
    ui.args([BYTE_LOOP, "--llvm", "embedded"]).stdin(input).stdout(output).stderr(errors);
    let mut child = ui.spawn().unwrap();
    let screen = BufReader::new(pair.master.try_clone_reader().unwrap());
    screen.split(b'@').next().unwrap().unwrap();
    drop((pair, ui));
    wait_until("the end", || get_process_state(&child.id().to_string()) == 'Z');
    assert_ne!(child.wait().unwrap().code(), Some(101));
}

#[apply(test!)]
fn a_stop_from_outside_restores_the_terminal_and_going_on_redraws() {
    let mut terminal = open(&[BYTE_LOOP], SMALL);
    let (before, process) = (terminal.text(), terminal.process_id().to_string());
    signal("-TSTP", &process);
    wait_until("the stop", || get_process_state(&process) == 'T');
    terminal.wait_until("a sound terminal", Terminal::is_restored);
    signal("-CONT", &process);
    assert_eq!(terminal.wait_until_idle(phrases::MATCHES_LLVM), before);
    terminal.press("\x1a").wait_for(phrases::CANNOT_SUSPEND);
}

#[apply(test!)]
fn pasted_text_is_text_and_never_keys() {
    let pasted = |text: &str| format!("\x1b[200~{text}\x1b[201~");
    let mut terminal = open(&[BYTE_LOOP], LARGE);
    assert!(terminal.screen().bracketed_paste());
    let screen = terminal.press(&pasted("ssxq\r")).wait_for(phrases::PASTE_IGNORED);
    assert!(screen.contains("step 1/") && !screen.contains("what-if"), "{screen}");
    terminal.press("/").press(&pasted("icmp\rult\n")).wait_for("/icmp ult\n");
    terminal.press("\r").wait_for(phrases::ONLY_MATCH);
    terminal.press(":").press(&pasted("structurizecfg\r")).wait_for("> structurizecfg");
}

#[apply(test!)]
fn the_figures_of_an_extracted_function_are_the_whole_modules() {
    let module = "\
define amdgpu_kernel void @jump(ptr %target) {\n  call void %target()\n  ret void\n}
define void @wide() {\n  call void asm sideeffect \"\", \"~{v76}\"()\n  ret void\n}\n";
    let (llc, directory) = (require_llc(22), TempDir::new());
    let file = directory.write("large.ll", append_filler(module));
    let mut terminal = Terminal::start(command(PROGRAM, &[&file, "--llvm", &llc]), LARGE);
    assert!(terminal.wait_for("  VGPRs ").contains("VGPRs 77"), "{}", terminal.text());
    let compared = terminal
        .press("=-amdgpu-load-store-vectorizer=0\r")
        .wait_until_idle(phrases::COMPARISON_DIFFERS);
    assert!(!compared.contains("VGPRs 77 →"), "{compared}");
}

#[apply(test!)]
fn a_slow_compile_lists_its_passes_as_they_finish() {
    let directory = TempDir::new();
    let file = directory.write("wide.ll", crate::generators::large_modules::module(1, 40, 8));
    let mut terminal = Terminal::start(command(PROGRAM, &[&file, "--llvm", "embedded"]), LARGE);
    terminal.wait_for(phrases::PASSES_IN_PROGRESS);
    terminal.wait_for(phrases::PASSES_FINISHED);
}
