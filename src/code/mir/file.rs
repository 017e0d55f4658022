//! A MIR file split into its YAML documents: an optional IR module, then one for each function.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use regex::{Captures, regex};
use rustc_hash::FxHashMap;

use crate::code::splice;

#[derive(Clone, Debug)]
pub struct Document {
    pub name: String,
    /// From `---` to the end of `...`, or to the next document.
    pub range: Range<usize>,
    /// The file's line that holds the `---`, counted from 1.
    pub first_line: usize,
}

#[derive(Debug, Default)]
pub struct File {
    text: Arc<str>,
    ir_part: Range<usize>,
    functions: Vec<Document>,
    positions: FxHashMap<String, usize>,
}

impl File {
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        let text: Arc<str> = text.into();
        let mut file = Self { text: Arc::clone(&text), ..Self::default() };
        // YAML lets the first document do without its `---`.
        let mut open = Some(Document { name: String::new(), range: 0..0, first_line: 1 });
        let mut start = 0;
        for (index, line) in text.split_inclusive('\n').enumerate() {
            let end = start + line.len();
            if line.starts_with("---") {
                file.close(open.take());
                open = Some(Document {
                    name: String::new(),
                    range: start..end,
                    first_line: index + 1,
                });
            } else if let Some(document) = &mut open {
                document.range.end = end;
                if line.trim_end() == "..." {
                    file.close(open.take());
                }
            }
            start = end;
        }
        file.close(open);
        file
    }

    fn close(&mut self, document: Option<Document>) {
        let Some(mut document) = document else { return };
        let text = &self.text[document.range.clone()];
        if text
            .strip_prefix("---")
            .is_some_and(|rest| rest.trim_start_matches(' ').starts_with('|'))
        {
            self.ir_part = document.range;
        } else if let Some(name) = name_in(text) {
            document.name = name;
            self.positions.insert(document.name.clone(), self.functions.len());
            self.functions.push(document);
        }
    }

    pub fn functions(&self) -> &[Document] {
        &self.functions
    }

    pub fn document(&self, name: &str) -> Option<&Document> {
        self.positions.get(name).map(|&position| &self.functions[position])
    }

    pub fn function(&self, name: &str) -> Option<&str> {
        self.document(name).map(|document| &self.text[document.range.clone()])
    }

    /// The IR module as a `.ll` file; empty if there is none.
    pub fn ir(&self) -> String {
        let lines = self.text[self.ir_part.clone()].split_inclusive('\n').skip(1);
        let lines = lines.filter(|line| line.trim_end() != "...");
        lines.map(|line| line.strip_prefix("  ").unwrap_or(line)).collect()
    }

    /// The file's text as llc accepts it. In wave32 code llc prints an opcode's implicit `$vcc` as
    /// `$vcc_lo`, and then refuses to read that. It also numbers stack objects with gaps, and reads
    /// `scavengeFI` as if there were none.
    pub fn readable(&self) -> String {
        let readable = |line: &str| {
            let has_implicit_vcc = line.contains("$vcc_lo")
                && (line.contains(" V_") || line.contains("S_CBRANCH_VCC"));
            match line
                .find(" implicit")
                .filter(|_| has_implicit_vcc && !line.trim_start().starts_with(';'))
            {
                Some(implicit) => {
                    line[..implicit].to_owned() + &line[implicit..].replace("$vcc_lo", "$vcc")
                }
                None => line.to_owned(),
            }
        };
        let text: String = self.text.split_inclusive('\n').map(readable).collect();
        renumber_scavenge_slots(&text).into_owned()
    }

    /// The file's text with some functions replaced.
    pub fn replacing<'a>(&self, replacement: impl Fn(&str) -> Option<&'a str>) -> String {
        let edits =
            self.functions.iter().filter_map(|old| Some((&old.range, replacement(&old.name)?)));
        splice(&self.text, edits)
    }
}

/// The name of the function in a document.
pub fn name_in(document: &str) -> Option<String> {
    document.lines().find_map(|line| line.strip_prefix("name:")).map(|name| scalar(name.trim()))
}

/// The string that a one-line YAML scalar stands for.
fn scalar(yaml: &str) -> String {
    if let Some(single) = yaml.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        single.replace("''", "'")
    } else if yaml.starts_with('"') {
        serde_json::from_str(&yaml.replace("\\x", "\\u00").replace("\\e", "\\u001b"))
            .unwrap_or_else(|_| yaml.to_owned())
    } else {
        yaml.split(" #").next().unwrap_or(yaml).trim_end().to_owned()
    }
}

/// Makes each `scavengeFI` the position of its object in the function's `stack` list.
fn renumber_scavenge_slots(text: &str) -> Cow<'_, str> {
    regex!(r"(?m)^( +scavengeFI: +'%stack\.)(\d+)").replace_all(text, |found: &Captures| {
        let above: &str = &text[..found.get_match().start()];
        let objects: &str = above.rsplit_once("\nstack:").map_or("", |(_, objects)| objects);
        let mut ids = regex!(r"- \{ id: (\d+),").captures_iter(objects);
        match ids.position(|id: Captures| id[1] == found[2]) {
            Some(position) => format!("{}{position}", &found[1]),
            None => found[0].to_owned(),
        }
    })
}

/// The lines of the body of a function's `document`, indented as in a dump.
pub fn iter_body_lines(document: &str) -> impl Iterator<Item = &str> {
    let body = document.lines().skip_while(|line| !line.starts_with("body:")).skip(1);
    body.take_while(|line| line.is_empty() || line.starts_with(' '))
        .map(|line| line.trim_prefix("  ").trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_documents_with_and_without_an_end_marker() {
        let file = File::new(
            "# note\n--- |\n  define void @a() {\n  }\n...\n---\nname: a\n---\nname: 'b c'\n...\n",
        );
        assert_eq!(file.ir(), "define void @a() {\n}\n");
        assert_eq!(file.function("a"), Some("---\nname: a\n"));
        assert_eq!(file.document("b c").map(|document| document.first_line), Some(8));
    }
}
