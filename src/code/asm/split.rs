//! Reading an assembly file into each function's labels, instructions and figures.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::resources::{Resources, Symbols};
use crate::code::{IgnoreFlags, normalize_line};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub struct AsmLine {
    /// Without tabs.
    pub text: Arc<str>,
    pub is_instruction: bool,
    /// Written by the user, in an `asm` statement.
    pub is_inline: bool,
    /// Its line in the whole file, from 1.
    pub number: usize,
    /// From the module's own debug information.
    pub source: Option<SourceLine>,
    /// It saves or reloads a spilled register.
    pub spill: Option<Spill>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spill {
    Save { dwords: u32 },
    Reload,
}

impl AsmLine {
    /// Without indentation and comment.
    pub fn code(&self) -> &str {
        self.text.split(';').next().unwrap_or("").trim()
    }
}

#[derive(Debug)]
pub struct AsmFunction {
    pub name: String,
    /// Labels and instructions.
    pub lines: Vec<AsmLine>,
    pub resources: Resources,
    /// Its stack grows at run time, so the scratch in `resources` is a lower bound.
    pub has_dynamic_stack: bool,
    /// Its lines in the whole file, from 1, with the comments that give its figures.
    pub span: RangeInclusive<usize>,
}

impl AsmFunction {
    /// Whether the instructions are the same, whatever the function's position in its file.
    pub fn has_same_instructions(&self, other: &Self) -> bool {
        self.instructions().eq(other.instructions())
    }

    /// If not, it is a kernel whose figures depend on no other function.
    pub fn calls_or_returns(&self) -> bool {
        self.lines
            .iter()
            .any(|line| regex::regex!("^s_((swap|set)_?pc|call)").is_match(line.code()))
    }

    fn instructions(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let instructions = self.lines.iter().filter(|line| line.is_instruction);
        instructions.map(|line| normalize_line(line.code(), IgnoreFlags::FUNCTION_NUMBERS))
    }
}

#[derive(Default)]
struct Reader<'a> {
    symbols: Symbols<'a>,
    functions: Vec<AsmFunction>,
    in_body: bool,
    in_inline: bool,
    /// The VGPRs whose lanes hold the function's spilled SGPRs.
    lane_holders: Vec<String>,
    files: FxHashMap<u32, Arc<str>>,
    source: Option<SourceLine>,
}

pub fn functions(assembly: &str) -> Vec<AsmFunction> {
    let (code, metadata) = assembly.split_once("\t.amdgpu_metadata\n").unwrap_or((assembly, ""));
    let mut reader = Reader { symbols: Symbols::parse(code), ..Reader::default() };
    for (index, line) in code.lines().enumerate() {
        reader.read(line, index + 1);
    }
    let kernels: FxHashMap<&str, &str> = metadata
        .split("\n  - ")
        .filter_map(|entry| Some((get_field(entry, "name")?.trim_matches(['\'', '"']), entry)))
        .collect();
    for function in &mut reader.functions {
        let entry: &str = kernels.get(function.name.as_str()).copied().unwrap_or_default();
        function.resources.spills = count_kernel_spills(entry).or(function.resources.spills);
        function.has_dynamic_stack = get_field(entry, "uses_dynamic_stack") == Some("true")
            || reader.symbols.has_dynamic_stack(&function.name);
    }
    reader.functions
}

impl Reader<'_> {
    fn read(&mut self, line: &str, number: usize) {
        let content = line.trim();
        if let Some((_, name)) = line.split_once("; -- Begin function ") {
            // A GPU without AGPRs has no line for them, and only a kernel has one for LDS.
            let resources = Resources {
                agprs: Some(0),
                spills: Some(0),
                lds_bytes: Some(0),
                ..Resources::default()
            };
            self.functions.push(AsmFunction {
                name: name.to_owned(),
                lines: Vec::new(),
                resources,
                has_dynamic_stack: false,
                span: number..=number,
            });
            (self.in_body, self.source, self.lane_holders) = (true, None, Vec::new());
        } else if let Some(holder) = content.strip_suffix(" : SGPR spill to VGPR lane") {
            self.lane_holders.extend(holder.split_once("$vgpr").map(|(_, it)| format!("v{it}")));
        } else if content.starts_with(".Lfunc_end") {
            self.in_body = false;
        } else if let Some(file) = content.strip_prefix(".file\t") {
            self.files.extend(numbered_file(file));
        } else if let Some(location) = content.strip_prefix(".loc\t") {
            self.source = self.source_line(location);
        } else if content.starts_with(";;#ASM") {
            self.in_inline = content == ";;#ASMSTART";
        } else if self.in_body {
            self.read_body(line, number);
        } else if let (Some(comment), Some(function)) =
            (line.strip_prefix("; "), self.functions.last_mut())
        {
            function.resources.read_comment(comment, &self.symbols);
            function.span = *function.span.start()..=number;
        }
    }

    fn read_body(&mut self, line: &str, number: usize) {
        let code = line.split(';').next().unwrap_or("").trim();
        let is_label = code.ends_with(':') && (!code.starts_with('.') || code.starts_with(".LBB"));
        let is_instruction =
            !code.ends_with(':') && code.starts_with(|c: char| c.is_ascii_alphabetic());
        if !(is_instruction || is_label || line.starts_with("; %bb.")) {
            return;
        }
        let words: Vec<&str> = line.split_whitespace().collect();
        let text = format!("{}{}", if is_instruction { "  " } else { "" }, words.join(" ")).into();
        let (source, spill) = (self.source.clone().filter(|_| is_instruction), self.spill(&words));
        let Some(function) = self.functions.last_mut() else { return };
        function.lines.push(AsmLine {
            text,
            is_instruction,
            is_inline: self.in_inline,
            number,
            source,
            spill,
        });
        function.resources.instructions += u32::from(is_instruction);
        if let (Some(Spill::Save { dwords }), Some(spills)) =
            (spill, &mut function.resources.spills)
        {
            *spills = spills.saturating_add(dwords);
        }
    }

    /// LLVM marks a spill to memory or to an AGPR with a comment, and one to a lane by its VGPR.
    fn spill(&self, words: &[&str]) -> Option<Spill> {
        let holds_lanes =
            |word: &str| self.lane_holders.iter().any(|it| it == word.trim_end_matches(','));
        match words {
            _ if self.in_inline => None,
            [.., size, "Folded", "Spill"] | [.., size, "Spill"] => {
                let bytes = size.strip_suffix("-byte").and_then(|it| it.parse::<u32>().ok());
                Some(Spill::Save { dwords: bytes.map_or(1, |bytes| bytes.div_ceil(4)) })
            }
            [write, .., "Reload", "Reuse"] if write.starts_with("v_accvgpr_write") => {
                Some(Spill::Save { dwords: 1 })
            }
            [.., "Reload"] | [.., "Reload", "Reuse"] => Some(Spill::Reload),
            ["v_writelane_b32", holder, ..] if holds_lanes(holder) => {
                Some(Spill::Save { dwords: 1 })
            }
            ["v_readlane_b32", _, holder, ..] if holds_lanes(holder) => Some(Spill::Reload),
            _ => None,
        }
    }

    fn source_line(&self, location: &str) -> Option<SourceLine> {
        let mut numbers = location.split_whitespace().map_while(|word| word.parse::<u32>().ok());
        let file = Arc::clone(self.files.get(&numbers.next()?)?);
        Some(SourceLine { file, line: numbers.next().filter(|&line| line != 0)? })
    }
}

/// `1 "folder" "name"` or `1 "path"`.
fn numbered_file(directive: &str) -> Option<(u32, Arc<str>)> {
    let strings = regex::regex!(r#""((?:[^"\\]|\\.)*)""#).captures_iter(directive).take(2);
    let path: std::path::PathBuf =
        strings.map(|string: regex::Captures| decode_escapes(&string[1])).collect();
    Some((directive.split(' ').next()?.parse().ok()?, path.to_str()?.into()))
}

/// Decodes the escapes of an assembler string, such as `\303` and `\"`.
fn decode_escapes(string: &str) -> String {
    let escapes: &regex::bytes::Regex = regex::bytes::regex!(r"\\([0-3][0-7]{2}|.)");
    let decode = |escape: &regex::bytes::Captures| match escape[1] {
        [high, middle, low] => [(high & 3) << 6 | (middle & 7) << 3 | low & 7],
        [b't'] => *b"\t",
        [b'n'] => *b"\n",
        _ => [escape[1][0]],
    };
    String::from_utf8_lossy(&escapes.replace_all(string.as_bytes(), decode)).into_owned()
}

/// The value of `key` in a kernel's entry in the code object's metadata.
fn get_field<'a>(entry: &'a str, key: &str) -> Option<&'a str> {
    let find_value =
        |line: &'a str| line.strip_prefix("    .")?.strip_prefix(key)?.strip_prefix(':');
    entry.lines().find_map(find_value).map(str::trim)
}

fn count_kernel_spills(entry: &str) -> Option<u32> {
    let parse_count = |key: &str| get_field(entry, key)?.parse::<u32>().ok();
    Some(parse_count("sgpr_spill_count")?.saturating_add(parse_count("vgpr_spill_count")?))
}
