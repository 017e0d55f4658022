//! Decoding the packed immediate of a wait: `S_WAITCNT 3952` is `vmcnt(0)`.

use std::borrow::Cow;
use std::sync::Arc;

use regex::{Captures, Regex, regex};

use crate::gpu::{Gpu, Wait};

/// Decodes waits with the bit layout of one GPU.
#[derive(Clone)]
pub struct WaitCounts(Gpu);

impl WaitCounts {
    pub fn new(gpu: Gpu) -> Self {
        Self(gpu)
    }

    /// Returns `text` with the counts in a comment after each packed immediate.
    pub fn annotate<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.rewrite(text, |found, counts| format!("{} /* {counts} */", &found[0]))
    }

    pub fn annotate_in_place(&self, line: &mut Arc<str>) {
        if let Cow::Owned(annotated) = self.annotate(line) {
            *line = annotated.into();
        }
    }

    /// Returns `text` with each packed immediate replaced by its counts.
    pub fn decode<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.rewrite(text, |found, counts| format!("{} {counts}", &found[1]))
    }

    fn rewrite<'a>(
        &self,
        text: &'a str,
        format: impl Fn(&Captures, String) -> String,
    ) -> Cow<'a, str> {
        let packed: &Regex =
            regex!(r"(?-u)\b(S_WAIT(?:CNT|_LOADCNT_DSCNT|_STORECNT_DSCNT)(?:_soft)?) (-?\d+)\b");
        packed.replace_all(text, |found: &Captures| {
            match Wait::named(&found[1]).zip(found[2].parse().ok()) {
                Some((wait, immediate)) => format(found, wait.spell(immediate, &self.0)),
                None => found[0].to_owned(),
            }
        })
    }

    /// Returns the counts of a wait in MIR or assembly, in assembly syntax; `None` for other `code`.
    pub fn parse_wait(&self, code: &str) -> Option<String> {
        let (name, operands) = code.trim().split_once(' ')?;
        let wait: Wait = Wait::named(name)?;
        if let Some(immediate) = wait.read_symbol(operands.split(',').next()?, &self.0) {
            return Some(wait.spell(immediate, &self.0));
        }
        let number: &Regex = regex!(r"^(?:undef )?(?:\$sgpr_null, |null, )?(0x)?(-?[0-9a-f]+)\b");
        let Some(found) = number.captures(operands) else { return Some(operands.to_owned()) };
        let radix: u32 = if found.get(1).is_some() { 16 } else { 10 };
        Some(wait.spell(i64::from_str_radix(&found[2], radix).ok()?, &self.0))
    }
}
