//! Writes results and diagnostics. No control character from a file or from LLVM gets through.

use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::time::Duration;

use crossterm::style::{Color, Stylize};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

use crate::compile::{Verdict, escape_control_characters};

const PAGE_WIDTH: usize = 100;

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Heading,
    Faint,
    Good,
    Bad,
    Notable,
}

impl From<&Verdict> for Tone {
    fn from(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Match => Self::Good,
            _ if verdict.is_finding() => Self::Bad,
            _ => Self::Notable,
        }
    }
}

/// Standard output has either text or JSON: the methods for the other format print nothing.
pub struct Output {
    pub is_json: bool,
    stdout: BufWriter<Stdout>,
    has_color: bool,
    /// Drawn on standard error, if that is a terminal, until there is something to print.
    progress: ProgressBar,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        let has_color: bool = io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let stdout: BufWriter<Stdout> = BufWriter::new(io::stdout());
        Self { is_json, stdout, has_color, progress: ProgressBar::hidden() }
    }

    pub fn show_spinner(&mut self, task: &str) -> io::Result<ProgressBar> {
        self.show_progress(task, 0, "")
    }

    /// Shows a bar followed by `counter`, which is a template of indicatif, unless that is empty.
    pub fn show_progress(
        &mut self,
        task: &str,
        length: usize,
        counter: &str,
    ) -> io::Result<ProgressBar> {
        self.flush()?;
        self.progress = ProgressBar::new(length as u64)
            .with_message(escape_control_characters(task).into_owned());
        let bar: &str = if counter.is_empty() { "" } else { &format!("[{{bar:30}}] {counter} ") };
        if let Ok(style) =
            ProgressStyle::with_template(&format!("{{spinner}} {{elapsed}} {bar}{{wide_msg}}"))
        {
            self.progress.set_style(style.progress_chars("=> "));
        }
        self.progress.enable_steady_tick(Duration::from_millis(120));
        Ok(self.progress.clone())
    }

    pub fn print(&mut self, tone: Tone, text: impl Display) -> io::Result<()> {
        self.print_spans(&[(tone, &text.to_string())])
    }

    /// Prints each line of each of `texts` after `indent` spaces.
    pub fn print_indented(&mut self, indent: usize, texts: &[impl AsRef<str>]) -> io::Result<()> {
        let mut lines = texts.iter().flat_map(|text| text.as_ref().lines());
        lines.try_for_each(|line| self.print(Tone::Plain, format!("{:indent$}{line}", "")))
    }

    pub fn print_spans(&mut self, spans: &[(Tone, &str)]) -> io::Result<()> {
        if self.is_json {
            return Ok(());
        }
        self.end_progress();
        for (tone, text) in spans {
            let text = escape_control_characters(text);
            match if self.has_color { *tone } else { Tone::Plain } {
                Tone::Plain => write!(self.stdout, "{text}"),
                Tone::Heading => write!(self.stdout, "{}", text.bold()),
                Tone::Faint => write!(self.stdout, "{}", text.dim()),
                Tone::Good => write!(self.stdout, "{}", text.with(Color::DarkGreen)),
                Tone::Bad => write!(self.stdout, "{}", text.with(Color::DarkRed)),
                Tone::Notable => write!(self.stdout, "{}", text.with(Color::DarkYellow)),
            }?;
        }
        writeln!(self.stdout)
    }

    /// Prints `text` after `prefix`, wrapped to the terminal or to `PAGE_WIDTH` with a hanging indent.
    pub fn print_wrapped(&mut self, tone: Tone, prefix: &str, text: &str) -> io::Result<()> {
        // Without a terminal, `size` would start `tput` on each call.
        let size = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
        let width: usize = size.map_or(PAGE_WIDTH, |(columns, _)| PAGE_WIDTH.min(columns.into()));
        let options = textwrap::Options::new(width.saturating_sub(prefix.len()).max(40))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let indent: String = " ".repeat(prefix.len());
        for (index, line) in textwrap::wrap(text, options).iter().enumerate() {
            let start: &str = if index == 0 { prefix } else { &indent };
            self.print_spans(&[(Tone::Faint, start), (tone, line)])?;
        }
        Ok(())
    }

    /// Prints `text` in either format.
    pub fn print_raw(&mut self, text: &str) -> io::Result<()> {
        self.end_progress();
        self.stdout.write_all(escape_control_characters(text).as_bytes())
    }

    /// Prints one object, after [`omit_empty`].
    pub fn print_json(&mut self, object: Value) -> io::Result<()> {
        if !self.is_json {
            return Ok(());
        }
        // JSON itself only escapes the control characters below the space.
        let mut line: String = String::new();
        for c in omit_empty(object).to_string().chars() {
            let _ = if c.is_control() {
                write!(line, "\\u{:04x}", u32::from(c))
            } else {
                line.write_char(c)
            };
        }
        self.print_raw(&(line + "\n"))
    }

    /// Prints `message` on standard error, in order with the results.
    pub fn warn(&mut self, message: impl Display) -> io::Result<()> {
        self.flush().map(|()| print_error(&message.to_string()))
    }

    /// Prints a note as text, or with JSON on standard error.
    pub fn print_note(&mut self, note: Option<impl Display>) -> io::Result<()> {
        note.map_or(Ok(()), |note| {
            if self.is_json { self.warn(note) } else { self.print(Tone::Faint, note) }
        })
    }

    /// Prints on standard error what was assumed or omitted for `file`. The progress bar stays.
    pub fn warn_about_file(&self, file: &str, notes: impl IntoIterator<Item = impl Display>) {
        for note in notes {
            self.progress.suspend(|| print_error(&format!("{file}: {note}")));
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.end_progress();
        self.stdout.flush()
    }

    fn end_progress(&self) {
        if !self.progress.is_finished() {
            self.progress.finish_and_clear();
        }
    }
}

/// A field of `object` whose name ends in `?` is optional: drops it if it is null or an empty array,
/// and otherwise drops the `?`.
pub fn omit_empty(object: Value) -> Value {
    let Value::Object(fields) = object else { return object };
    let kept = fields.into_iter().filter_map(|(name, value)| match name.strip_suffix('?') {
        Some(_) if value.is_null() || value.as_array().is_some_and(Vec::is_empty) => None,
        optional => Some((optional.unwrap_or(&name).to_owned(), value)),
    });
    kept.collect()
}

pub fn print_error(message: &str) {
    // If standard error is closed, the failure cannot be reported either.
    let _ = writeln!(io::stderr(), "gfxstep: {}", escape_control_characters(message.trim_end()));
}
