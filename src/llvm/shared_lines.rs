//! Storing dumps cheaply. Nine lines in ten repeat, and most dumps repeat the one before whole.

use std::sync::Arc;

use rustc_hash::FxHashSet;

pub type Lines = Arc<[Arc<str>]>;

/// How far an edit may shift lines, and they still be found without a look at all that are known.
const MAX_SHIFT: usize = 32;

/// Builds one function's lines after another's.
#[derive(Default)]
pub(super) struct SharedLines {
    known: FxHashSet<Arc<str>>,
    previous: Lines,
    previous_text: Text,
    text: Text,
}

/// Lines side by side in memory, where they are compared many times faster than shared ones.
#[derive(Default, PartialEq, Eq)]
struct Text {
    ends: Vec<usize>,
    joined: String,
}

impl Text {
    fn line(&self, index: usize) -> Option<&str> {
        let end = *self.ends.get(index)?;
        Some(&self.joined[index.checked_sub(1).map_or(0, |above| self.ends[above])..end])
    }
}

impl SharedLines {
    pub fn push(&mut self, line: &str) {
        self.text.joined.push_str(line);
        self.text.ends.push(self.text.joined.len());
    }

    /// Blank lines at the end are dropped.
    pub fn finish(&mut self) -> Lines {
        while self.text.line(self.text.ends.len().wrapping_sub(1)) == Some("") {
            self.text.ends.pop();
        }
        if self.text != self.previous_text {
            self.previous = self.shared();
            std::mem::swap(&mut self.text, &mut self.previous_text);
        }
        self.text.ends.clear();
        self.text.joined.clear();
        Arc::clone(&self.previous)
    }

    fn shared(&mut self) -> Lines {
        let mut next: usize = 0;
        let lines = (0..self.text.ends.len()).map(|index| {
            let (line, expected) = (self.text.line(index).unwrap_or_default(), next);
            next += 1;
            if self.previous_text.line(expected) == Some(line) {
                return Arc::clone(&self.previous[expected]);
            }
            let Some(known) = self.known.get(line) else {
                let new: Arc<str> = line.into();
                self.known.insert(Arc::clone(&new));
                return new;
            };
            let around = (0..MAX_SHIFT).flat_map(|by| [expected + by, expected.wrapping_sub(by)]);
            let mut found = around.filter(|&index| {
                self.previous.get(index).is_some_and(|line| Arc::ptr_eq(line, known))
            });
            next = found.next().map_or(next, |index| index + 1);
            Arc::clone(known)
        });
        lines.collect()
    }
}
