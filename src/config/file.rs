//! Reading a RON file, and saying where in it a mistake is.

use std::io::Read;
use std::path::{Path, PathBuf};

use ron::extensions::Extensions;
use serde::de::DeserializeOwned;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ConfigError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{}:{line}:{column}: {message}", path.display())]
    Mistake { path: PathBuf, line: usize, column: usize, message: String },
    /// A mistake on the command line, which has no position.
    #[error("{0}")]
    Usage(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RonFile {
    pub path: PathBuf,
    text: String,
}

impl RonFile {
    pub fn built_in(name: &str, text: &str) -> Self {
        Self { path: name.into(), text: text.to_owned() }
    }

    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let unreadable = |cause| ConfigError::Unreadable { path: path.to_owned(), cause };
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| unreadable(error.to_string()))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(unreadable("larger than 1 MiB, so it is no config or theme".to_owned()));
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        Ok(Self { path: path.to_owned(), text })
    }

    /// A file of nothing but comments names nothing.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        let text = if self.iter_settings().next().is_none() { "()" } else { &self.text };
        let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
        options.from_str(text).map_err(|error| ConfigError::Mistake {
            path: self.path.clone(),
            line: error.span.start.line,
            column: error.span.start.col,
            message: format_error(&error.code),
        })
    }

    /// A mistake in the string `value` that could only be seen after parsing.
    pub fn locate_error(&self, value: &str, message: String) -> ConfigError {
        let quoted = format!("{value:?}");
        let found = self.iter_settings().find_map(|(number, line)| {
            Some((number, line[..line.find(&quoted)?].chars().count() + 1))
        });
        let (line, column) = found.unwrap_or((1, 1));
        ConfigError::Mistake { path: self.path.clone(), line, column, message }
    }

    /// The lines that are neither blank nor a comment, with their numbers.
    fn iter_settings(&self) -> impl Iterator<Item = (usize, &str)> {
        let lines = (1..).zip(self.text.lines());
        lines.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with("//"))
    }
}

fn format_error(error: &ron::Error) -> String {
    let unknown = |kind: &str, found: &str, known: &[&str]| {
        let nearest = known.iter().min_by_key(|name| strsim::damerau_levenshtein(name, found));
        format!("unknown {kind} `{found}`; the nearest is `{}`", nearest.unwrap_or(&""))
    };
    match error {
        ron::Error::NoSuchStructField { expected, found, .. } => unknown("field", found, expected),
        ron::Error::NoSuchEnumVariant { expected, found, .. } => unknown("action", found, expected),
        ron::Error::ExpectedNamedStructLike(_) | ron::Error::ExpectedDifferentStructName { .. } => {
            "expected `(`, then fields such as `name: value`".to_owned()
        }
        other => other.to_string(),
    }
}
