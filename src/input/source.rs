//! From a path or bytes to clean text or bitcode, within the stated limits.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::containers::how_to_unpack;

const MAX_FILE_MIB: u64 = 128;
/// LLVM's parser recurses on brackets.
const MAX_NESTING_DEPTH: usize = 512;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct InputError {
    pub message: String,
    pub line: Option<usize>,
}

impl InputError {
    pub(super) fn new(message: String) -> Self {
        Self { message, line: None }
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    /// What can be read only once, or is built in.
    Memory {
        name: String,
        bytes: Arc<[u8]>,
    },
}

pub enum Content {
    Ir(String),
    Mir(String),
    Bitcode(Arc<[u8]>),
}

impl Source {
    const STANDARD_INPUT: &str = "<stdin>";

    /// `-` is standard input. That, and any other pipe, is read here and now.
    pub fn from_argument(path: &Path) -> Result<Self, InputError> {
        let file = Self::File(path.to_owned());
        if path == Path::new("-") {
            let name = Self::STANDARD_INPUT.to_owned();
            Ok(Self::Memory { bytes: read_within_limit(&name, std::io::stdin())?, name })
        } else if path.is_file() {
            Ok(file)
        } else {
            Ok(Self::Memory { name: file.name(), bytes: file.bytes()? })
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Memory { name, .. } => name.clone(),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Memory { .. } => None,
        }
    }

    pub fn read(&self) -> Result<Content, InputError> {
        let (name, bytes) = (self.name(), self.bytes()?);
        if bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B") {
            return Ok(Content::Bitcode(bytes));
        }
        if let Some(advice) = how_to_unpack(&name, &bytes) {
            return Err(refusal(&name, &advice));
        }
        let text = decoded(&bytes);
        if text.trim().is_empty() {
            return Err(refusal(&name, "the file is empty"));
        }
        if text.contains('\0') {
            return Err(refusal(&name, "this is binary data, not IR text, bitcode or MIR"));
        }
        let is_mir = if name == Self::STANDARD_INPUT {
            text.lines().any(|line| line.starts_with("body:"))
        } else {
            Path::new(&name)
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("mir"))
        };
        if let Some(line) = nested_too_deeply(&text, is_mir) {
            let message = format!(
                "{name}:{line}: brackets are nested deeper than the limit of {MAX_NESTING_DEPTH}"
            );
            return Err(InputError { message, line: Some(line) });
        }
        Ok(if is_mir { Content::Mir(text) } else { Content::Ir(text) })
    }

    pub fn text(&self) -> Result<String, InputError> {
        Ok(decoded(&self.bytes()?))
    }

    pub fn is_utf16(&self) -> Result<bool, InputError> {
        let mark = encoding_rs::Encoding::for_bom(&self.bytes()?);
        Ok(mark.is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8))
    }

    fn bytes(&self) -> Result<Arc<[u8]>, InputError> {
        match self {
            Self::File(path) => {
                let file =
                    File::open(path).map_err(|error| refusal(&self.name(), &error.to_string()))?;
                read_within_limit(&self.name(), file)
            }
            Self::Memory { bytes, .. } => Ok(Arc::clone(bytes)),
        }
    }
}

fn decoded(bytes: &[u8]) -> String {
    let mut text = with_line_feeds(&encoding_rs::UTF_8.decode(bytes).0);
    // LLVM cannot read MIR whose last line has no end.
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    text
}

/// LLVM and clang take a lone carriage return for the end of a line too.
pub(super) fn with_line_feeds(text: &str) -> String {
    regex::regex!(r"\r+\n|\r").replace_all(text, "\n").into_owned()
}

fn read_within_limit(name: &str, reader: impl Read) -> Result<Arc<[u8]>, InputError> {
    let limit = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    reader
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| refusal(name, &error.to_string()))?;
    if bytes.len() as u64 > limit {
        return Err(refusal(
            name,
            &format!("the file is larger than the limit of {MAX_FILE_MIB} MiB"),
        ));
    }
    Ok(bytes.into())
}

fn refusal(name: &str, cause: &str) -> InputError {
    InputError::new(format!("{name}: {cause}"))
}

/// The line, from 1, at which the nesting passes the limit.
fn nested_too_deeply(text: &str, is_mir: bool) -> Option<usize> {
    let mut depth = 0_usize;
    let mut in_comment: bool = false;
    let lines = text
        .lines()
        .map(|line| if is_mir && line.trim_start().starts_with('#') { "" } else { line });
    for (index, line) in lines.enumerate() {
        let mut in_quotes: bool = false;
        let mut bytes = line.bytes().peekable();
        while let Some(byte) = bytes.next() {
            match byte {
                b'*' if in_comment => in_comment = bytes.next_if_eq(&b'/').is_none(),
                _ if in_comment => {}
                b'"' => in_quotes = !in_quotes,
                _ if in_quotes => {}
                b'/' => in_comment = bytes.next_if_eq(&b'*').is_some(),
                b';' => break,
                b'(' | b'[' | b'{' | b'<' if depth == MAX_NESTING_DEPTH => return Some(index + 1),
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
    }
    None
}
