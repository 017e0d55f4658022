//! Expanding response files (`@FILE`) and clang's configuration files (`--config=FILE`).

use std::path::{Path, PathBuf};

use regex::{Captures, regex};

use super::{InputError, Source};

/// Bounds a cycle of files, and files that include each other many times.
const MAX_EXPANSION_COUNT: usize = 256;

/// One argument of a command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    /// It was read from a file, not typed by the user, so the allow lists apply to it.
    pub is_from_file: bool,
}

impl Word {
    pub fn from_user(text: String) -> Self {
        Self { text, is_from_file: false }
    }

    pub fn from_file(text: String) -> Self {
        Self { text, is_from_file: true }
    }
}

/// A command line in which each response file is replaced with its contents.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExpandedWords {
    pub words: Vec<Word>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
}

impl ExpandedWords {
    /// Appends `words`. A relative path starts in `directory`, in a nested response file too.
    pub fn append_words(
        &mut self,
        words: impl IntoIterator<Item = Word>,
        directory: &Path,
    ) -> Result<(), InputError> {
        for word in words {
            match word.text.strip_prefix('@') {
                Some(name) => {
                    let text: String = self.read_file(&directory.join(name))?;
                    self.append_words(split_words(&text), directory)?;
                }
                None => self.words.push(word),
            }
        }
        Ok(())
    }

    /// Moves the contents of each configuration file that is named by path to the front, as clang
    /// does. clang finds a name with no slash in its own installation.
    pub fn expand_config_files(&mut self, directory: &Path) -> Result<(), InputError> {
        let mut remaining: Vec<Word> = Vec::new();
        let mut words = std::mem::take(&mut self.words).into_iter();
        while let Some(mut word) = words.next() {
            if word.text == "--config"
                && let Some(value) = words.next()
            {
                word.text = format!("--config={}", value.text);
                word.is_from_file |= value.is_from_file;
            }
            match word.text.strip_prefix("--config=").filter(|name: &&str| name.contains('/')) {
                Some(name) => self.append_config_file(&directory.join(name))?,
                None => remaining.push(word),
            }
        }
        self.words.append(&mut remaining);
        Ok(())
    }

    fn append_config_file(&mut self, path: &Path) -> Result<(), InputError> {
        let text: String = self.read_file(path)?;
        let directory: PathBuf = std::path::absolute(path).unwrap_or_default().with_file_name("");
        for word in split_words(&regex!(r"(?m)^\s*#.*$|\\\n").replace_all(&text, "")) {
            let text: String = word.text.replace("<CFGDIR>", &directory.to_string_lossy());
            let config_path = text.strip_prefix("--config=").filter(|it: &&str| it.contains('/'));
            match text.strip_prefix('@').or(config_path) {
                Some(name) => self.append_config_file(&directory.join(name))?,
                // `$` marks an option that applies only when linking.
                None if text.starts_with('$') => {}
                None => self.words.push(Word::from_file(text)),
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<String, InputError> {
        let cause: &str = if self.files.len() == MAX_EXPANSION_COUNT {
            &format!("more than {MAX_EXPANSION_COUNT} response files; does one include itself?")
        } else if path.is_file() {
            self.files.push(path.to_owned());
            return Source::File(path.to_owned()).text();
        } else {
            "no such response file or configuration file"
        };
        Err(InputError::new(format!("{}: {cause}", path.display())))
    }
}

/// LLVM's rules differ from a shell's: `#` starts no comment, and `\` escapes inside any quotes.
fn split_words(text: &str) -> Vec<Word> {
    let word = regex!(r#"(?s)(?:\\.|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[^ \t\r\n"'\\])+"#);
    let quoted = regex!(r#"(?s)(\\.)|"((?:\\.|[^"\\])*)"?|'((?:\\.|[^'\\])*)'?"#);
    let unquote = |found: regex::Match| -> String {
        let escaped = quoted.replace_all(found.as_str(), "$1$2$3");
        regex!(r"(?s)\\(.)").replace_all(&escaped, |it: &Captures| it[1].to_owned()).into_owned()
    };
    word.find_iter(text)
        .map(unquote)
        .filter(|text: &String| !text.is_empty())
        .map(Word::from_file)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_file_is_split_as_llvm_splits_it() {
        let words = split_words("-DA='x \\'y' \"-I my dir\"\n #b \\\"c\\ d \"\"");
        let texts: Vec<_> = words.iter().map(|word| &word.text).collect();
        assert_eq!(texts, ["-DA=x 'y", "-I my dir", "#b", "\"c d"]);
    }
}
