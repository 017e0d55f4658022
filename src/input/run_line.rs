//! A lit test's RUN lines, split into calls of tools. Nothing here runs them.

use regex::regex;

/// One `RUN:` line, with the lines that continue it.
#[derive(Clone, Debug)]
pub struct RunLine {
    /// Among the file's RUN lines, from 1.
    pub number: usize,
    pub text: String,
    /// The commands of its first pipe.
    pub calls: Vec<Call>,
    /// What follows a `&&`, `||` or `;`.
    pub rest: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    /// Without its folder and release: `llc` for `/bin/llc-22`.
    pub tool: String,
    pub options: Vec<Argument>,
    /// The files that it reads, by name or through `<`.
    pub inputs: Vec<String>,
    /// It stands behind `not`.
    pub must_fail: bool,
    /// `2>&1`.
    pub merges_errors: bool,
    /// Its standard output goes to a file.
    pub is_redirected: bool,
    pub text: String,
}

/// `-name`, `-name=value` or `-name value`, with one dash or two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub value: Option<String>,
}

impl std::fmt::Display for Argument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "-{}", self.name)?;
        self.value.as_ref().map_or(Ok(()), |value| write!(f, "={value}"))
    }
}

impl Argument {
    /// A word that is no option is the value of the option before it, or else left over.
    pub fn parse_all(words: impl IntoIterator<Item = String>) -> (Vec<Self>, Vec<String>) {
        let (mut options, mut others): (Vec<Self>, Vec<String>) = Default::default();
        let mut is_open = false;
        for word in words {
            let is_file = word == "-" || word.starts_with('%') || word.starts_with('@');
            let option =
                word.strip_prefix('-').filter(|it| !it.starts_with(|c: char| c.is_ascii_digit()));
            match (options.last_mut().filter(|_| is_open), option.filter(|_| !is_file)) {
                (Some(last), None) if !is_file || ["o", "input-file"].contains(&&*last.name) => {
                    last.value = Some(word);
                }
                (_, Some(option)) => {
                    let option = option.trim_start_matches('-');
                    let (name, value) = option.split_once('=').unzip();
                    options.push(Self {
                        name: name.unwrap_or(option).to_owned(),
                        value: value.map(str::to_owned),
                    });
                    is_open = value.is_none();
                    continue;
                }
                _ => others.push(word),
            }
            is_open = false;
        }
        (options, others)
    }
}

impl RunLine {
    pub fn all_in(text: &str) -> Vec<Self> {
        let comments = text.lines().filter(|line| line.trim_start().starts_with([';', '#']));
        let mut commands: Vec<String> = Vec::new();
        let mut continues = false;
        for (_, part) in comments.filter_map(|line| line.split_once("RUN:")) {
            let start = if continues { commands.pop() } else { None };
            continues = part.trim_end().ends_with('\\');
            let part = part.trim_end().trim_end_matches('\\').trim();
            commands.push(start.map_or_else(|| part.to_owned(), |start| format!("{start} {part}")));
        }
        commands.iter().zip(1..).map(|(text, number)| Self::parse(text, number)).collect()
    }

    fn parse(text: &str, number: usize) -> Self {
        let token = regex!(
            r#"&&|\|\||[;|<]|2>&1|[0-9&]?>>?|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;|<>&'"\\])+"#
        );
        let mut line = Self { number, text: text.to_owned(), calls: Vec::new(), rest: None };
        let (mut call, mut words, mut start) = (Call::default(), Vec::new(), 0);
        let mut tokens = token.find_iter(text);
        loop {
            let next = tokens.next();
            match next.map_or("", |token| token.as_str()) {
                "2>&1" => call.merges_errors = true,
                "<" => call.inputs.extend(tokens.next().map(|file| unquoted(file.as_str()))),
                redirection if redirection.ends_with('>') && !redirection.ends_with("\\>") => {
                    call.is_redirected |= !redirection.starts_with('2');
                    tokens.next();
                }
                end @ ("" | "|" | "&&" | "||" | ";") => {
                    let (before, after) =
                        next.map_or((text.len(), text.len()), |it| (it.start(), it.end()));
                    text[start..before].trim().clone_into(&mut call.text);
                    line.calls
                        .push(std::mem::take(&mut call).with_words(std::mem::take(&mut words)));
                    start = after;
                    if end != "|" {
                        line.rest = (!text[after..].trim().is_empty())
                            .then(|| text[before..].trim().to_owned());
                        return line;
                    }
                }
                word => words.push(unquoted(word)),
            }
        }
    }

    /// The calls of `llc` and `opt`.
    pub fn compilers(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.calls.iter().filter(|call| call.is_compiler())
    }
}

impl Call {
    fn with_words(mut self, words: Vec<String>) -> Self {
        let mut words = words.into_iter().peekable();
        while words.next_if(|word| word == "not" || word == "--crash").is_some() {
            self.must_fail = true;
        }
        let program = words.next().unwrap_or_default();
        let name = program.rsplit('/').next().unwrap_or("");
        self.tool = regex!("-[0-9]+$").replace(name, "").into_owned();
        let (options, inputs) = Argument::parse_all(words);
        self.options = options;
        self.inputs.extend(inputs.into_iter().filter(|input| input != "-"));
        self
    }

    pub fn is_compiler(&self) -> bool {
        self.tool == "llc" || self.tool == "opt"
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|option| option.name == name)
    }

    /// The values given under any of `names`.
    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let named = self.options.iter().filter(|option| names.contains(&option.name.as_str()));
        named.filter_map(|option| option.value.as_deref())
    }
}

fn unquoted(word: &str) -> String {
    shell_words::split(word).ok().and_then(|words| words.into_iter().next()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_at_pipes_and_redirections_but_not_in_quotes() {
        let lines = RunLine::all_in(
            "; RUN: not --crash /bin/opt-22 -passes='a<x;y>,b' \\\n; RUN: --mcpu gfx900 -n -1<%s 2>&1|FileCheck %s && rm x\n\
             ; CHECK: a\n# RUN: llc -o - %s >%t",
        );
        let [opt, check] = &lines[0].calls[..] else { panic!("{lines:?}") };
        let options: Vec<String> = opt.options.iter().map(ToString::to_string).collect();
        assert_eq!(options, ["-passes=a<x;y>,b", "-mcpu=gfx900", "-n=-1"]);
        assert_eq!((&*opt.tool, opt.must_fail, opt.merges_errors), ("opt", true, true));
        assert_eq!([&opt.inputs, &check.inputs], [&["%s"]; 2]);
        assert_eq!(lines[0].rest.as_deref(), Some("&& rm x"));
        let llc = &lines[1].calls[0];
        assert!(lines[1].number == 2 && llc.is_redirected && llc.inputs == ["%s"]);
    }
}
