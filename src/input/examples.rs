//! The files of `examples/`, built into the program.

use super::Source;

pub struct Example {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! examples {
    ($($name:literal,)*) => {
        &[$(Example { name: $name, text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/", $name)) },)*]
    };
}

/// One for each symptom, in the README's order, and then those that are about a pass.
pub static EXAMPLES: &[Example] = examples![
    "one-more-wave.ll",
    "scratch-array.ll",
    "wait-counts.ll",
    "vector-load.ll",
    "wrong-byte.ll",
    "arm-order.ll",
    "failing-check.ll",
    "byte-loop.ll",
    "constant-bus.ll",
    "same-block-user.ll",
    "abandoned-root.ll",
    "widened-load.ll",
    "existing-immediate.mir",
    "agpr-phi.mir",
];

impl Example {
    /// The comment on its first line.
    pub fn question(&self) -> &'static str {
        self.text.lines().next().unwrap_or("").trim_start_matches([';', '#', ' '])
    }

    pub fn source(&self) -> Source {
        Source::Memory { name: self.name.to_owned(), bytes: self.text.as_bytes().into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_lists_the_folder_and_each_example_asks_a_question() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
        let mut files: Vec<_> =
            folder.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        let mut listed: Vec<_> = EXAMPLES.iter().map(|example| example.name).collect();
        files.sort();
        listed.sort_unstable();
        assert_eq!(files, listed);
        for example in EXAMPLES {
            assert!(example.question().ends_with('?'), "{}", example.name);
        }
    }
}
