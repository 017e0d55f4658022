//! A build command: pasted, from `compile_commands.json`, or ours for a source file with none.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use regex::regex;
use serde::Deserialize;

use super::allow_list::takes_separate_value;
use super::source::with_line_feeds;
use super::{ExpandedWords, InputError, Source, Word};

/// Programs that stand in front of the compiler and change nothing.
const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

/// How a source file is to be built.
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub clang: Option<String>,
    /// These come last, so they win.
    pub flags: Vec<String>,
    /// The value of `--command`.
    pub command: Option<String>,
    pub compile_commands: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildCommand {
    /// `None` if the user gave only a source file.
    pub program: Option<Word>,
    /// Without any source file.
    pub arguments: ExpandedWords,
    /// The working directory; empty for the current one.
    pub directory: PathBuf,
    /// As the command spells it.
    pub file: String,
    /// The words that we do not honour.
    pub left_out: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceLanguage {
    OpenCl,
    Hip,
}

impl SourceLanguage {
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "cl" => Some(Self::OpenCl),
            "hip" | "cu" | "cpp" | "cc" | "cxx" => Some(Self::Hip),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct DatabaseEntry {
    directory: PathBuf,
    file: String,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl Build {
    /// The user's own command for `file`, if there is one.
    pub fn find_command(&self, file: &Path) -> Result<Option<BuildCommand>, InputError> {
        let Some(database) = self.database() else {
            return self.command.as_deref().map(BuildCommand::parse).transpose();
        };
        let refusal = |why: String| InputError::new(format!("{}: {why}", database.display()));
        let entries: Vec<DatabaseEntry> =
            serde_json::from_str(&Source::File(database.clone()).text()?)
                .map_err(|error| refusal(format!("this is no compilation database: {error}")))?;
        let real = |path: &Path| path.canonicalize().ok();
        let requested = real(file);
        let get_directory =
            |entry: &DatabaseEntry| database.with_file_name("").join(&entry.directory);
        let mut own = entries.into_iter().filter(|entry| {
            Path::new(&entry.file).file_name() == file.file_name()
                && real(&get_directory(entry).join(&entry.file)) == requested
        });
        let entry =
            own.next().ok_or_else(|| refusal(format!("it has no entry for {}", file.display())))?;
        let directory: PathBuf = get_directory(&entry);
        let words = match (entry.arguments, entry.command) {
            (Some(words), _) => words,
            (None, Some(line)) => split(&line).map_err(refusal)?,
            (None, None) => {
                return Err(refusal(format!("its entry for {} has no command", entry.file)));
            }
        };
        let words: Vec<Word> = words.into_iter().map(Word::from_file).collect();
        let mut command: BuildCommand =
            BuildCommand::from_words(words, directory, Some(&entry.file)).map_err(refusal)?;
        command.left_out.extend(own.next().map(|_| "the file's later entries".to_owned()));
        Ok(Some(command))
    }

    pub fn database(&self) -> Option<PathBuf> {
        let path = self.compile_commands.as_ref()?;
        Some(if path.is_dir() { path.join("compile_commands.json") } else { path.clone() })
    }

    pub fn is_given(&self) -> bool {
        self.command.is_some() || self.compile_commands.is_some()
    }
}

impl BuildCommand {
    pub fn parse(line: &str) -> Result<Self, InputError> {
        let parse_words = |words: Vec<String>| -> Result<Self, String> {
            Self::from_words(words.into_iter().map(Word::from_user).collect(), PathBuf::new(), None)
        };
        split(line)
            .and_then(parse_words)
            .map_err(|why: String| InputError::new(format!("--command: {why}")))
    }

    pub fn path(&self) -> PathBuf {
        self.directory.join(&self.file)
    }

    /// Appends the `flags` that the user typed, and expands all configuration files.
    pub fn append_flags(&mut self, flags: &[String]) -> Result<(), InputError> {
        self.arguments.append_words(flags.iter().cloned().map(Word::from_user), &self.directory)?;
        // These would make clang read configuration files that no allow list was applied to.
        let is_search_path =
            |word: &mut Word| regex!("^--config-(user|system)-dir=").is_match(&word.text);
        self.left_out.extend(
            self.arguments.words.extract_if(.., is_search_path).map(|word: Word| word.text),
        );
        self.arguments.expand_config_files(&self.directory)
    }

    /// `file` is the source that a compilation database says the command compiles.
    fn from_words(
        words: Vec<Word>,
        directory: PathBuf,
        file: Option<&str>,
    ) -> Result<Self, String> {
        let get_name = |path: &str| -> String { path.rsplit('/').next().unwrap_or("").to_owned() };
        let mut words = words.into_iter().peekable();
        let is_setting = |word: &Word| regex!("^[A-Za-z_][A-Za-z0-9_]*=").is_match(&word.text);
        let mut left_out: Vec<String> =
            std::iter::from_fn(|| Some(words.next_if(is_setting)?.text)).collect();
        let program: Word = words
            .find(|word: &Word| !LAUNCHERS.contains(&&*get_name(&word.text)))
            .ok_or("the command is empty")?;
        if !program.is_from_file && !regex!("clang|hipcc").is_match(&get_name(&program.text)) {
            return Err(format!(
                "the command must start with clang or hipcc, not `{}`",
                program.text
            ));
        }
        let is_argument = |word: &Word| !regex!(r"^(&&|\|\|?|;|[0-9]?>.*)$").is_match(&word.text);
        let mut arguments: ExpandedWords = ExpandedWords::default();
        arguments
            .append_words(std::iter::from_fn(|| words.next_if(is_argument)), &directory)
            .map_err(|error: InputError| error.message)?;
        left_out
            .extend(words.map(|word: Word| word.text).reduce(|a: String, b: String| a + " " + &b));

        let mut is_value: bool = false;
        let is_input = |word: &mut Word| -> bool {
            let text: &str = &word.text;
            let is_source: bool = SourceLanguage::from_path(Path::new(text)).is_some()
                || Path::new(text).extension().is_some_and(|extension: &OsStr| extension == "c")
                || file == Some(text);
            let takes_value: bool =
                takes_separate_value(text) || regex!("^-(o|M[FTQJ]|Xclang)$").is_match(text);
            !std::mem::replace(&mut is_value, takes_value) && is_source && !text.starts_with('-')
        };
        let mut sources: Vec<String> =
            arguments.words.extract_if(.., is_input).map(|word: Word| word.text).collect();
        let index: usize = sources
            .iter()
            .position(|source: &String| {
                file.is_none_or(|it: &str| get_name(it) == get_name(source))
            })
            .ok_or("the command names no source file")?;
        let file: String = sources.remove(index);
        left_out.append(&mut sources);
        Ok(Self { program: Some(program), arguments, directory, file, left_out })
    }
}

fn split(line: &str) -> Result<Vec<String>, String> {
    shell_words::split(&with_line_feeds(line)).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_split_with_no_shell() {
        let line = "A=1 ccache /rocm/clang++ -include x.cpp '-DN=$(id) \"a\"' 'my k.hip' b.hip -o k.o && rm k.o";
        let command = BuildCommand::parse(line).unwrap();
        assert_eq!(
            (&*command.program.unwrap().text, &*command.file),
            ("/rocm/clang++", "my k.hip")
        );
        let arguments: Vec<_> = command.arguments.words.iter().map(|word| &word.text).collect();
        assert_eq!(arguments, ["-include", "x.cpp", "-DN=$(id) \"a\"", "-o", "k.o"]);
        assert_eq!(command.left_out, ["A=1", "&& rm k.o", "b.hip"]);
        assert!(BuildCommand::parse("gcc k.hip").is_err() && BuildCommand::parse("clang").is_err());
    }

    #[test]
    fn a_command_pasted_from_windows_is_the_same() {
        let line = "clang -O2 \\\n  k.hip\n";
        let [plain, pasted] = [line, &line.replace('\n', "\r\n")].map(BuildCommand::parse);
        assert_eq!(plain.unwrap(), pasted.unwrap());
    }
}
