//! Splitting LLVM's standard error, line by line, into dumps of code and other messages.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::shared_lines::{Lines, SharedLines};
use super::{Format, Side};

/// The line with which the worker replaces IR that is as in the last dump of the same subject.
pub(super) const UNCHANGED_IR: &str = "; Unchanged";

/// How much of the program a dump shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Functions,
    /// Only a loop or a region.
    Blocks,
    /// `-print-changed` saw no change.
    Omitted,
}

#[derive(Clone, Debug)]
pub struct Dump {
    pub side: Side,
    pub pass: String,
    pub title: String,
    pub format: Format,
    pub scope: Scope,
    /// The function, where the banner or a machine dump's heading names it.
    pub function: Option<String>,
    /// The function that the pass ran on, where the whole module is printed for its sake.
    pub subject: Option<String>,
    /// The lines of each function shown. Equal lines are shared between all dumps.
    pub bodies: Vec<Lines>,
    /// The globals and attribute groups of a whole module.
    pub globals: Option<Lines>,
    /// The `!N = !DILocation(...)` lines of a whole module, if the reader keeps them.
    pub locations: Vec<Arc<str>>,
    /// What LLVM printed between the last dump and this one.
    pub messages: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ParserState {
    Outside,
    BetweenFunctions,
    IrFunction,
    /// One that is printed only because it is in the same module.
    OtherFunction,
    MachineHeading,
    MachineBody,
    Blocks,
}

pub struct DumpReader<F> {
    on_dump: F,
    open: Option<Dump>,
    state: ParserState,
    /// The open dump is of a whole module.
    in_module: bool,
    pub keeps_locations: bool,
    /// The slot index of an instruction then follows it, as a comment.
    pub keeps_slots: bool,
    /// The last dump of a whole module for each subject.
    last_dumps: FxHashMap<Option<String>, Dump>,
    messages: Vec<String>,
    body: SharedLines,
    outline: SharedLines,
}

impl<F: FnMut(Dump)> DumpReader<F> {
    pub fn new(on_dump: F) -> Self {
        Self {
            on_dump,
            open: None,
            state: ParserState::Outside,
            in_module: false,
            messages: Vec::new(),
            keeps_locations: false,
            keeps_slots: false,
            last_dumps: FxHashMap::default(),
            body: SharedLines::default(),
            outline: SharedLines::default(),
        }
    }

    /// Takes the next line. Returns whether it is a message rather than part of a dump.
    pub fn read(&mut self, line: &str) -> bool {
        if let Some(banner) = line.strip_prefix("# ").unwrap_or(line).strip_prefix("*** IR ") {
            self.close();
            // A call-graph pass prints no newline after its banner.
            let (banner, rest) = banner.split_once(" ***").unwrap_or((banner, ""));
            let subject = rest.strip_prefix(" (function: ").and_then(|rest| rest.strip_suffix(')'));
            self.begin(banner, subject);
            return !matches!(rest, "" | ":") && !rest.starts_with(" (") && self.read(rest);
        }
        // A crash can cut a dump short at any point.
        if line.ends_with('.') && line.contains("PLEASE submit a bug report")
            || line.starts_with("Stack dump:")
            || line.starts_with("LLVM ERROR")
        {
            self.close();
        }
        let is_message = !self.take(line);
        if is_message && !line.is_empty() {
            self.messages.push(line.to_owned());
        }
        is_message
    }

    /// Ends the input, and returns what was printed after the last dump.
    pub fn finish(mut self) -> Vec<String> {
        self.close();
        self.messages
    }

    fn begin(&mut self, banner: &str, subject: Option<&str>) {
        let (side, banner) = match banner.strip_prefix("Dump After ") {
            Some(banner) => (Side::After, banner),
            None => (Side::Before, banner.strip_prefix("Dump Before ").unwrap_or("")),
        };
        let (banner, function) = match banner.split_once(") on ") {
            Some((banner, function)) => (banner, Some(function)),
            None => (banner.trim_end_matches(')'), None),
        };
        let Some((title, pass)) = banner.rsplit_once(" (") else { return };
        let unchanged =
            function.and_then(|function| function.strip_suffix(" omitted because no change"));
        self.state =
            if unchanged.is_some() { ParserState::Outside } else { ParserState::BetweenFunctions };
        self.open = Some(Dump {
            side,
            pass: pass.to_owned(),
            title: title.to_owned(),
            format: if unchanged.is_some() { Format::Mir } else { Format::Ir },
            scope: if unchanged.is_some() { Scope::Omitted } else { Scope::Functions },
            function: unchanged.or(function).map(str::to_owned),
            subject: subject.map(str::to_owned),
            bodies: Vec::new(),
            globals: None,
            locations: Vec::new(),
            messages: std::mem::take(&mut self.messages),
        });
    }

    fn close(&mut self) {
        if matches!(
            self.state,
            ParserState::IrFunction
                | ParserState::OtherFunction
                | ParserState::MachineHeading
                | ParserState::MachineBody
        ) {
            // It was cut short.
            self.body.finish();
            self.open = None;
        }
        let outline = self.in_module.then(|| self.outline.finish());
        if let Some(dump) = self.open.take() {
            let dump: Dump = Dump { globals: outline.or(dump.globals), ..dump };
            if self.in_module {
                self.last_dumps.insert(dump.subject.clone(), dump.clone());
            }
            (self.on_dump)(dump);
        }
        (self.state, self.in_module) = (ParserState::Outside, false);
    }

    /// Adds `line` to the open dump, if it belongs there.
    fn take(&mut self, line: &str) -> bool {
        match self.state {
            ParserState::Outside => return false,
            ParserState::OtherFunction if line == "}" => self.state = ParserState::BetweenFunctions,
            ParserState::Blocks | ParserState::OtherFunction => {}
            ParserState::BetweenFunctions => return self.take_top_level(line),
            ParserState::IrFunction => {
                self.body.push(line);
                if line == "}" {
                    self.end_function(ParserState::BetweenFunctions);
                }
            }
            ParserState::MachineHeading | ParserState::MachineBody => {
                let code = strip_slot_index(line);
                let slot = || line[..line.len() - code.len()].trim_end();
                if self.keeps_slots && !slot().is_empty() && code.starts_with(' ') {
                    self.take_machine_line(&format!("{code} ; {}", slot()));
                } else {
                    self.take_machine_line(code);
                }
            }
        }
        true
    }

    fn take_top_level(&mut self, line: &str) -> bool {
        const ENTITIES: [&str; 10] = [
            "@",
            "%",
            "$",
            "!",
            "declare ",
            "attributes ",
            "target ",
            "source_filename",
            "module asm",
            "uselistorder",
        ];
        let Some(dump) = &mut self.open else { return false };
        let is_label = || {
            line.split(';').next().is_some_and(|code| {
                code.trim_end().ends_with(':') && !code.trim_end().contains(' ')
            })
        };
        if line.starts_with("define ") {
            // A name in quotes is spelled otherwise in the banner.
            let lacks =
                |name: &String| !line.contains(&format!("@{name}(")) && !line.contains("@\"");
            if dump.subject.as_ref().is_some_and(lacks) {
                self.state = ParserState::OtherFunction;
                return true;
            }
            self.state = ParserState::IrFunction;
            self.body.push(line);
        } else if let Some(heading) =
            line.strip_prefix("# Machine code for function ").filter(|_| dump.bodies.is_empty())
        {
            dump.function = heading.rsplit_once(": ").map(|(name, _)| name.to_owned());
            dump.format = Format::Mir;
            self.state = ParserState::MachineHeading;
        } else if dump.bodies.is_empty()
            && (line.starts_with("; Preheader") || line.starts_with("; Loop") || is_label())
        {
            dump.scope = Scope::Blocks;
            self.state = ParserState::Blocks;
        } else if line == UNCHANGED_IR
            && let Some(last) = self.last_dumps.get(&dump.subject)
        {
            (dump.bodies, dump.globals) = (last.bodies.clone(), last.globals.clone());
            dump.locations.clone_from(&last.locations);
        } else if line.starts_with("; ModuleID") {
            self.in_module = true;
        } else if self.in_module && ENTITIES.iter().any(|start| line.starts_with(start)) {
            if is_global_line(line) {
                self.outline.push(line);
            } else if self.keeps_locations && line.contains("!DILocation(") {
                dump.locations.push(line.into());
            }
        } else if !(line.is_empty()
            || line.starts_with("; ")
            || line.starts_with("Printing <null>"))
        {
            // The next pass has begun to talk, and may print code of its own.
            self.close();
            return false;
        }
        true
    }

    fn take_machine_line(&mut self, line: &str) {
        if line.starts_with("# End machine code") {
            self.end_function(ParserState::Outside);
            self.close();
        } else if self.state == ParserState::MachineBody || line.starts_with("bb.") {
            self.state = ParserState::MachineBody;
            self.body.push(line);
        } else if !line.is_empty() {
            // Frame objects and live-ins are kept as comments, not to be taken for instructions.
            self.body.push(&format!("; {line}"));
        }
    }

    fn end_function(&mut self, then: ParserState) {
        let body = self.body.finish();
        if let Some(dump) = &mut self.open {
            dump.bodies.push(body);
        }
        self.state = then;
    }
}

/// Whether a line of a module belongs in [`Dump::outline`].
pub fn is_global_line(line: &str) -> bool {
    line.starts_with('@') || line.starts_with("attributes ")
}

/// While slot indexes exist, LLVM puts `112B` and a tab before each line.
fn strip_slot_index(line: &str) -> &str {
    let rest = &line[line.bytes().take_while(u8::is_ascii_digit).count()..];
    rest.strip_prefix("B\t").or_else(|| rest.strip_prefix('\t')).unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(log: &str) -> (Vec<Dump>, Vec<String>) {
        let mut dumps = Vec::new();
        let mut reader = DumpReader::new(|dump| dumps.push(dump));
        for line in log.lines() {
            reader.read(line);
        }
        let trailing_lines = reader.finish();
        (dumps, trailing_lines)
    }

    #[test]
    fn code_that_a_pass_prints_for_debugging_is_no_dump() {
        let chatter = [
            "=== f",
            "%x = add i32 1, 2",
            "# Machine code for function f: IsSSA",
            "define void @g() {",
        ];
        let (dumps, messages) = read(&format!(
            "*** IR Dump After Sink (sink) ***\ndefine void @f() {{\n}}\n{}",
            chatter.join("\n")
        ));
        assert_eq!((dumps.len(), dumps[0].bodies.len(), dumps[0].format), (1, 1, Format::Ir));
        assert_eq!(messages, chatter);
    }

    #[test]
    fn tells_dumps_from_messages() {
        let (dumps, trailing_lines) = read(
            "*** IR Dump After Walk (calls) ***define void @f() {\n  ret void\n}\nremark: hello\n\
             # *** IR Dump After Greedy (really) (greedy) ***:\n# Machine code for function a: b: NoPHIs\n\
             Function Live Ins: $vgpr0\n\n0B\tbb.0:\n16B\t  S_ENDPGM 0\n# End machine code for function a: b.\n\
             *** IR Dump After Sink (sink) ***\ndefine void @f() {\n  ret voStack dump:\nStack dump:",
        );
        assert_eq!(dumps.iter().map(|dump| &dump.pass).collect::<Vec<_>>(), ["calls", "greedy"]);
        assert_eq!(dumps[0].bodies[0].len(), 3);
        assert_eq!(dumps[1].function.as_deref(), Some("a: b"));
        assert_eq!(dumps[1].messages, ["remark: hello"]);
        assert_eq!(
            *dumps[1].bodies[0],
            ["; Function Live Ins: $vgpr0".into(), "bb.0:".into(), "  S_ENDPGM 0".into()]
        );
        assert_eq!(trailing_lines, ["Stack dump:"]);
    }
}
