//! Switching the terminal to raw mode, and restoring it on every exit path.

use std::io::{self, BufWriter, Stdout, stdout};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::process::Command;

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::Show;
use crossterm::event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste};
use crossterm::style::{Print, force_color_output};
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, getpgrp, getsid, kill_current_process_group};
use signal_hook::consts::SIGSTOP;

/// Buttons and the wheel only. crossterm's own command also reports every movement of the pointer.
const ENABLE_MOUSE_BUTTONS: &str = "\x1b[?1000h\x1b[?1006h";

/// Editors that take `+LINE` before the file.
const KNOWN_EDITORS: [&str; 9] =
    ["vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "hx"];

pub struct Screen {
    /// Dropping it would print to a terminal that may be gone, and panic if it is.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    has_mouse: bool,
}

impl Screen {
    pub fn open(has_mouse: bool) -> io::Result<Self> {
        let (default_hook, ui_thread) = (std::panic::take_hook(), std::thread::current().id());
        // A task's panic is caught and shown as an error, so it must not write over the screen.
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() == ui_thread {
                restore_terminal();
                default_hook(panic);
            }
        }));
        // The theme applies `NO_COLOR`. crossterm would apply it to a `--theme` too.
        force_color_output(true);
        let output = BufWriter::with_capacity(1 << 16, stdout());
        let mut screen: Self = Self {
            terminal: ManuallyDrop::new(Terminal::new(CrosstermBackend::new(output))?),
            has_mouse,
        };
        screen.enter()?;
        Ok(screen)
    }

    /// Enters raw mode and the alternate screen, from any state. The next frame is drawn in full.
    pub fn enter(&mut self) -> io::Result<()> {
        // crossterm skips enabling if it believes that raw mode is still on.
        disable_raw_mode()?;
        enable_raw_mode()?;
        execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste, Clear(ClearType::All))?;
        self.terminal.swap_buffers();
        if self.has_mouse { execute!(stdout(), Print(ENABLE_MOUSE_BUTTONS)) } else { Ok(()) }
    }

    /// Uses synchronized output where the terminal supports it.
    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(draw)?;
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)
    }

    pub fn set_mouse(&mut self, has_mouse: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.has_mouse, has_mouse) == has_mouse {
            return Ok(());
        }
        execute!(stdout(), DisableMouseCapture)?;
        self.enter()
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        restore_terminal();
        signal_hook::low_level::raise(SIGSTOP)?;
        self.enter()
    }

    /// Stops the whole process group, as the terminal would for `ctrl-z`. The shell waits for the
    /// process that it started, which may be a wrapper script.
    pub fn suspend_job(&mut self) -> io::Result<()> {
        restore_terminal();
        kill_current_process_group(Signal::STOP)?;
        self.enter()
    }

    /// Runs the user's editor until it ends. The inner error is the editor's.
    pub fn edit_file(
        &mut self,
        path: &Path,
        line: Option<usize>,
    ) -> io::Result<Result<(), String>> {
        restore_terminal();
        let outcome: Result<(), String> = run_editor(path, line);
        self.enter()?;
        Ok(outcome)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            restore_terminal();
        }
    }
}

/// Whether a shell started us as a job of its own, and so could bring us back from a stop.
pub fn has_job_control() -> bool {
    getsid(None).is_ok_and(|session| session != getpgrp())
}

/// Returns once the terminal is closed. Only a shell that passes it on would tell us by a signal.
pub fn wait_for_hang_up() {
    let output = stdout();
    while poll(&mut [PollFd::new(&output, PollFlags::empty())], None).is_err() {}
}

pub fn copy_to_clipboard(text: &str) -> io::Result<()> {
    execute!(stdout(), CopyToClipboard::to_clipboard_from(text))
}

/// Errors are dropped: after a hang-up there is no terminal left to restore.
fn restore_terminal() {
    let _ =
        execute!(stdout(), DisableMouseCapture, DisableBracketedPaste, LeaveAlternateScreen, Show);
    let _ = disable_raw_mode();
}

fn run_editor(path: &Path, line: Option<usize>) -> Result<(), String> {
    let read_variable = |name: &'static str| -> Option<(&str, String)> {
        Some((name, std::env::var(name).ok().filter(|value: &String| !value.trim().is_empty())?))
    };
    let (variable, editor): (&str, String) = read_variable("VISUAL")
        .or_else(|| read_variable("EDITOR"))
        .unwrap_or_else(|| ("EDITOR", "vi".to_owned()));
    let format_error = |cause: &dyn std::fmt::Display| format!("${variable} ({editor}): {cause}");
    let words: Vec<String> = shell_words::split(&editor).map_err(|error| format_error(&error))?;
    let (program, arguments) =
        words.split_first().ok_or_else(|| format_error(&"it names no program"))?;
    let is_known: bool = KNOWN_EDITORS.iter().any(|known| Path::new(program).ends_with(known));
    let position: Option<String> = line.filter(|_| is_known).map(|line| format!("+{line}"));
    // Made absolute, a name that starts with `-` or `+` cannot pass for an option.
    let path = std::path::absolute(path).map_err(|error| format_error(&error))?;
    match Command::new(program).args(arguments).args(position).arg(path).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format_error(&status)),
        Err(error) => Err(format_error(&error)),
    }
}
