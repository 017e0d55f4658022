//! The program in a pseudo-terminal: keys in, screens out. It waits for text, never for a time.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_mins(1);
const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";

/// Columns and rows.
pub type Size = (u16, u16);

/// `program` in the project's root, out of reach of the user's own settings.
pub fn command(program: &str, arguments: &[&str]) -> CommandBuilder {
    let mut command = CommandBuilder::new(program);
    command.args(arguments);
    command.cwd(env!("CARGO_MANIFEST_DIR"));
    command.env("XDG_CONFIG_HOME", "/nonexistent");
    command.env("TERM", "xterm-256color");
    command.env_remove("NO_COLOR");
    command.env_remove("VISUAL");
    command
}

fn nonzero(length: u16) -> NonZeroU16 {
    length.try_into().unwrap()
}

/// Dropping it hangs up on the program.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    /// All that the program has written.
    pub bytes: Vec<u8>,
}

impl Terminal {
    pub fn start(command: CommandBuilder, (cols, rows): Size) -> Self {
        let pair =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                drop(sender.send(buffer[..count].to_vec()));
            }
        });
        let (keyboard, parser) = (
            pair.master.take_writer().unwrap(),
            vt100::Parser::new(nonzero(rows), nonzero(cols), 0),
        );
        Self { child, pty: pair.master, keyboard, output, parser, bytes: Vec::new() }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, (cols, rows): Size) {
        self.parser.screen_mut().set_size(nonzero(rows), nonzero(cols));
        self.pty.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn text(&self) -> String {
        let rows = self.screen().rows(0, self.screen().size().1.get());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    pub fn process_id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Waits for a whole frame that `is_wanted`, and returns its text.
    #[track_caller]
    pub fn wait_until(&mut self, description: &str, predicate: impl Fn(&Self) -> bool) -> String {
        let deadline = Instant::now() + TIMEOUT;
        while self.is_mid_frame() || !predicate(self) {
            assert!(self.read(deadline), "never saw {description}:\n{}", self.text());
        }
        self.text()
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_until(text, |terminal| terminal.text().contains(text))
    }

    /// Waits for `text` on a screen whose header says that no work is under way.
    #[track_caller]
    pub fn wait_until_idle(&mut self, text: &str) -> String {
        self.wait_until(text, |terminal| {
            let screen = terminal.text();
            let header = screen.lines().next().unwrap();
            screen.contains(text) && (header.ends_with("watching") || header.ends_with("ready"))
        })
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let deadline = Instant::now() + TIMEOUT;
        while self.read(deadline) {}
        assert!(Instant::now() < deadline, "it did not exit:\n{}", self.text());
        self.child.wait().unwrap()
    }

    /// Whether the terminal is as a shell expects it.
    pub fn is_restored(&self) -> bool {
        let (screen, modes) = (self.screen(), self.pty.get_termios().unwrap().local_flags.bits());
        let cooked = libc::ICANON | libc::ECHO;
        !screen.alternate_screen()
            && !screen.hide_cursor()
            && !screen.bracketed_paste()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
            && modes & cooked == cooked
    }

    fn read(&mut self, deadline: Instant) -> bool {
        let timeout = deadline.checked_duration_since(Instant::now());
        let Some(bytes) = timeout.and_then(|timeout| self.output.recv_timeout(timeout).ok()) else {
            return false;
        };
        self.parser.process(&bytes);
        self.bytes.extend(bytes);
        true
    }

    fn is_mid_frame(&self) -> bool {
        let mut marks = self.bytes.windows(FRAME_END.len());
        marks.rfind(|mark| [FRAME_START, FRAME_END].contains(mark)) == Some(FRAME_START)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            drop(self.child.kill());
            drop(self.child.wait());
        }
    }
}
